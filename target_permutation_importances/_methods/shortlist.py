"""`shortlist`: the fewest columns that keep the score."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from .._data.dataset import Dataset
from .._data.encoded_target import Task
from .._data.folds import Split, Splitter, follows, is_splitter
from .._data.named_columns import Arguments
from .._data.notices import warn
from .._data.shuffles import ShuffleKind, make_shuffle
from .._data.units import Blocks, Units, make_units, positions_of
from .._evidence.subsets.problem import Problem, pose_problem
from .._execution.checkpoint import open_checkpoint
from .._execution.engine import Engine, Folder
from .._models.estimators import own_copy
from .._models.scoring import Scoring
from .._models.types import Estimator, Keywords, Model
from .._models.wrappers import key_for_groups, task_of
from .._results.shortlist import Shortlist
from .._results.wording import COUNTS_ROWS
from .._utils.arrays import Label, UserData
from .._utils.checks import check_count
from .._utils.seeds import resolve_random_state
from .._utils.text import counted, listed
from .caveats import find_structure, input_notices, outlier_notices, trap_notices, unaware_notices
from .describing import describe_call
from .intake import check_task_agrees, observations, with_events

# Part of a checkpoint's identity: raise it whenever a fit would store other numbers.
_SEARCH_VERSION = 4


def shortlist(
    X: UserData,
    y: UserData,
    model: Model | None = None,
    *,
    tolerance: float | None = None,
    max_features: int | None = None,
    keep: Iterable[Label] = (),
    blocks: Blocks | None = None,
    task: Task = "auto",
    exposure: UserData = None,
    event: UserData = None,
    scoring: Scoring | None = None,
    cv: int | Splitter | None = None,
    holdout: UserData = None,
    sample_weight: UserData = None,
    fit_params: Keywords | None = None,
    shuffle: ShuffleKind = "auto",
    groups: UserData = None,
    order: UserData = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Shortlist:
    """Find the fewest columns on which a model scores about as well as it can.

    It takes about 60 fits, and three more for each kept column. Beyond 20,000 rows, it searches on a
    sample. `select` describes the arguments that are not listed here.

    Args:
        model: Any unfitted object with `fit` and `predict`. By default LightGBM, sized for the data, which takes
            raw frames.
        tolerance: With s the best score of any size, the answer is the shortest list that reaches
            s - tolerance * abs(s). By default it is 0.01, or 3% of what s gains over a constant or over `keep` if that
            is less. Where the data cannot tell lists apart, the size is then the one that the signals support.
        max_features: A hard limit, which wins over `tolerance`.
        keep: Columns that stay, whatever they add. The question is then what to add to them.
        blocks: Names for sets of columns that are kept or dropped whole, and count as one in `max_features`.
        scoring: A scikit-learn scorer or its name. By default negative log loss, squared error or Poisson
            deviance. For survival it is Cox's partial likelihood, or the concordance if the model is no Cox model.
        cv: A number of folds or a scikit-learn splitter. By default three folds, which follow `shuffle`:
            stratified, whole groups, or earlier rows against later ones.
        holdout: A flag per row, or the name of such a column. Those rows take no part in the search. The list, all
            columns and `keep` are each scored on them once.

    Returns:
        A `Shortlist`: the chosen columns, a reason for every column, and the score at each size.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 6))
        >>> y = 2 * X[:, 2] + X[:, 4] + rng.normal(size=300)
        >>> shortlist(X, y, LinearRegression(), progress=False).features
        [2, 4]
    """
    if tolerance is not None and (
        isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= tolerance < np.inf
    ):
        raise ValueError(f"tolerance must be a share of the score, at least 0, such as 0.01; got {tolerance!r}.")
    if isinstance(holdout, float) and 0 < holdout < 1:
        raise ValueError(f"holdout takes a flag per row, not a share. Pass np.random.rand(len(X)) < {holdout}.")
    max_features = None if max_features is None else check_count("max_features", max_features, least=0)
    seed = resolve_random_state(random_state, checkpoint)
    own_model = None if model is None else own_copy(model)
    arguments = with_events(Arguments(X, y, sample_weight, groups, exposure, event, order, holdout), task)
    if own_model is not None:
        check_task_agrees(own_model, task)
    dataset, params = observations(own_model, arguments, fit_params, task)
    labels = dataset.features.labels
    units = make_units(blocks, labels)
    asked_for = _units_to_keep(keep, labels, units, blocks, max_features)
    pose = partial(pose_problem, model=own_model, units=units, scoring=scoring, task=task, seed=seed)
    final_check = None
    if dataset.is_held_out is not None:
        split = _holdout_split(dataset)
        everything = replace(dataset, groups=None, periods=None, is_kept=None)
        final_check = pose(
            everything,
            fit_params=params,
            cv=[split],
            shuffle=make_shuffle("rows", everything, params.queries),
            may_sample=False,
        )
        dataset, params = dataset.only(split.train), params.take(split.train)
        dataset.check_has_signal("row outside the holdout")
    is_grouped_by_splitter = dataset.groups is not None and (is_splitter(cv) or key_for_groups(own_model))
    asked = (
        "between_groups"
        if is_grouped_by_splitter and shuffle in ("auto", "rows") and dataset.periods is None
        else shuffle
    )
    find = partial(find_structure, dataset, dataset.kind_of_events or _task_of(own_model, task), queries=params.queries)
    structure = find(asked)
    is_named = dataset.groups is not None or dataset.periods is not None
    is_unaware = (
        is_splitter(cv)
        and structure.was_found
        and not is_named
        and not follows(cv, structure.dataset, structure.shuffle)
    )
    if is_unaware:
        structure = find("rows")  # The caller's folds are kept.
    dataset, params = structure.dataset, params if structure.kept is None else params.take(structure.kept)
    counters = [labels.index(label) for label in structure.counters]
    counters = [position for position in counters if units.of_column[position] not in asked_for]
    problem = pose(dataset, fit_params=params, cv=cv, shuffle=structure.shuffle, counters=counters)

    from .._evidence.subsets.choice import score_held_out, search_lists  # These load numba.
    from .._evidence.subsets.effects import effects_of_list
    from .._evidence.subsets.plan import plan_all_rows
    from .shortlist_summary import as_choice, constant_notices, score_lines

    kind = dataset.kind_of_events or ("classification" if problem.scorer.is_classification else "regression")
    store = open_checkpoint(checkpoint, _identity(problem, seed))
    with (
        Engine(n_jobs=n_jobs, progress=progress, checkpoint=store) as engine,
        Engine(n_jobs=n_jobs, progress=False, is_compiled=True) as compiled,
    ):
        notices = input_notices(dataset, own_model, kind)
        notices += unaware_notices(dataset, kind) if is_unaware else trap_notices(structure, asked)
        notices += outlier_notices(dataset, kind) if own_model is None and scoring is not None else []
        warn(notices)
        plan = plan_all_rows(compiled, problem, structure, seed)  # It may refuse the data, so it precedes the fits.
        searched = search_lists(
            engine,
            compiled,
            problem,
            keep=tuple(asked_for),
            tolerance=None if tolerance is None else float(tolerance),
            max_features=max_features,
            seed=seed,
        )
        chosen = searched.points[searched.size].units
        measured = effects_of_list(plan, searched.whole.verdict, units.columns_of(chosen))
    lists = [chosen, list(range(units.count)), *[asked_for] * bool(asked_for)]
    held_out = score_held_out(final_check, lists, seed) if final_check else None
    choice = as_choice(problem, searched, asked_for, held_out, measured.evidence)
    rows = structure.settings()
    warn(late := constant_notices(searched, labels, has_tolerance=tolerance is not None))

    options = {
        "tolerance": tolerance,
        "max_features": max_features,
        "keep": [labels[position] for position in units.columns_of(asked_for)],
        "task": task,
        "scoring": problem.scorer.name,
        "cv": len(problem.folds) if cv is None else cv,
        "fit_params": fit_params,
        "shuffle": shuffle,
        "rows": rows and rows | {"within": measured.within},
        "random_state": seed,
        "n_rows_searched": problem.dataset.n_rows,
        "n_rows_held_out": len(final_check.folds[0].test) if final_check else 0,
    }
    summary = score_lines(problem, searched, choice, n_held_out=len(final_check.folds[0].test) if final_check else 0)
    summary += structure.lines()
    if problem.dataset.n_rows < dataset.n_rows:
        bias = ", with more than their share of the rare classes" if problem.favours_rare_classes else ""
        summary.append(f"Searched and scored on a sample of {problem.dataset.n_rows:,} rows{bias}")
    if counters:
        summary.append(f"Not used, since it {COUNTS_ROWS}: {listed([labels[own] for own in counters])}")
    if problem.is_clipped:
        summary.append("A few extreme values hold most of the variance of y. They were clipped, in the scores too")
    if n_unscored := problem.n_unscored + (final_check.n_unscored if final_check else 0):
        summary.append(f"Not scored: {counted(n_unscored, 'row')} of a class that their fold never trained on")
    context = describe_call(
        "shortlist",
        dataset,
        model=problem.model,
        task=kind,
        options=options,
        summary=summary,
        notices=[*notices, *late],
        reads_text=own_model is None,
    )
    return Shortlist(context, choice, measured.effects)


def _task_of(model: Estimator | None, task: str) -> str | None:
    return task if task != "auto" or model is None else task_of(model)


def _holdout_split(dataset: Dataset) -> Split:
    assert dataset.is_held_out is not None
    if dataset.is_held_out.all() or not dataset.is_held_out.any():
        raise ValueError("holdout must be true in some rows and false in the others. Flag the rows to check on.")
    return Split(np.flatnonzero(~dataset.is_held_out), np.flatnonzero(dataset.is_held_out))


def _units_to_keep(
    keep: Iterable[Label], labels: list[Label], units: Units, blocks: Blocks | None, max_features: int | None
) -> list[int]:
    """A block stays whole if `keep` has its name, or one of its columns."""
    wanted = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else list(keep)
    names = [name for name in wanted if name not in labels and name in (blocks or {})]
    positions = positions_of("keep", [label for label in wanted if label not in names], labels)
    positions += [position for position, name in enumerate(units.block_of_column) if name in names]
    kept = sorted(set(units.of_column[positions].tolist()))
    if max_features is not None and len(kept) > max_features:
        raise ValueError(f"keep has {len(kept)} columns, but max_features is {max_features}. Raise it, or keep fewer.")
    return kept


def _identity(problem: Problem, seed: int) -> list[object]:
    """All that one fit depends on. The tolerance and the limits only decide which fits are asked for."""
    return [
        ["shortlist", _SEARCH_VERSION],
        problem.model,
        problem.dataset.features.values,
        problem.y,
        problem.fit_params.params,
        [problem.scorer.name, problem.scorer.function],
        problem.shuffle.groups,
        problem.folds,
        seed,
        *([problem.units.of_column] if problem.units.has_blocks else []),
        *problem.dataset.text.found.summary(problem.dataset.features.labels),
        *problem.unused,
    ]
