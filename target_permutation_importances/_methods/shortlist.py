"""`shortlist`: the fewest columns that keep the score."""

from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from .._data.encoded_target import Task
from .._data.folds import Splitter
from .._data.named_columns import Arguments
from .._data.notices import Notice, warn
from .._data.shuffles import ShuffleKind
from .._data.units import Blocks, Units, make_units, positions_of
from .._evidence.subsets.problem import Problem, pose_problem
from .._execution.checkpoint import open_checkpoint
from .._execution.engine import Engine, Folder
from .._models.estimators import own_copy
from .._models.rows import dataset_for
from .._models.scoring import Scoring
from .._models.types import Keywords, Model
from .._results.shortlist import Choice, Shortlist, best_within
from .._stats.significance import ACCEPTED, REJECTED
from .._utils.arrays import Label, UserData
from .._utils.checks import check_count
from .._utils.seeds import resolve_random_state
from .._utils.text import counted, listed
from .caveats import input_notices, outlier_notices, trap_notices
from .describing import describe_call
from .intake import check_task_agrees, with_events

if TYPE_CHECKING:
    from .._evidence.subsets.choice import Searched

# Part of a checkpoint's identity: raise it whenever a fit would store other numbers.
_SEARCH_VERSION = 1
_ROWS_FOR_ASSOCIATIONS = 5000


def shortlist(
    X: UserData,
    y: UserData,
    model: Model | None = None,
    *,
    tolerance: float = 0.01,
    max_features: int | None = None,
    keep: Iterable[Label] = (),
    blocks: Blocks | None = None,
    task: Task = "auto",
    exposure: UserData = None,
    event: UserData = None,
    scoring: Scoring | None = None,
    cv: int | Splitter | None = None,
    sample_weight: UserData = None,
    fit_params: Keywords | None = None,
    shuffle: ShuffleKind = "rows",
    groups: UserData = None,
    order: UserData = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Shortlist:
    """Find the fewest columns on which a model scores as well as on all of them.

    It takes several hundred fits, most of them on few columns. Beyond 20,000 rows, it searches on a sample.
    `select` describes the arguments that are not listed here.

    Args:
        model: Any unfitted object with `fit` and `predict`. By default LightGBM, sized for the data, which takes
            raw frames.
        tolerance: With s the score of all columns, or of `select`'s if that is better, the answer is the shortest
            list that reaches s - tolerance * abs(s).
        max_features: A hard limit, which wins over `tolerance`.
        keep: Columns that stay, whatever they add.
        blocks: Names for sets of columns that are kept or dropped whole, and count as one in `max_features`.
        scoring: A scikit-learn scorer or its name. By default negative log loss, squared error or Poisson
            deviance. For survival it is Cox's partial likelihood, or the concordance if the model is no Cox model.
        cv: A number of folds or a scikit-learn splitter. By default three folds, which follow `shuffle`:
            stratified, whole groups, or earlier rows against later ones.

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
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= tolerance < np.inf:
        raise ValueError(f"tolerance must be a share of the score, at least 0, such as 0.01; got {tolerance!r}.")
    max_features = None if max_features is None else check_count("max_features", max_features, least=0)
    seed = resolve_random_state(random_state, checkpoint)
    own_model = None if model is None else own_copy(model)
    arguments = with_events(Arguments(X, y, sample_weight, groups, exposure, event, order), task)
    if own_model is not None:
        check_task_agrees(own_model, task)
    dataset, params = dataset_for(own_model, arguments, fit_params)
    labels = dataset.features.labels
    units = make_units(blocks, labels)
    asked_for = _units_to_keep(keep, labels, units, blocks, max_features)
    problem = pose_problem(
        dataset, own_model, params, units=units, scoring=scoring, task=task, cv=cv, shuffle=shuffle, seed=seed
    )

    from .._evidence.subsets.choice import search_lists  # It loads numba.

    kind = dataset.kind_of_events or ("classification" if problem.scorer.is_classification else "regression")
    store = open_checkpoint(checkpoint, _identity(problem, seed))
    with Engine(n_jobs=n_jobs, progress=progress, checkpoint=store) as engine:
        notices = input_notices(dataset, own_model, kind) + trap_notices(dataset, kind, problem.shuffle.kind)
        notices += outlier_notices(dataset, kind) if own_model is None else []
        warn(notices)
        searched = search_lists(
            engine,
            problem,
            keep=tuple(asked_for),
            tolerance=float(tolerance),
            max_features=max_features,
            n_jobs=n_jobs,
            seed=seed,
        )
        choice = _choose(problem, searched, asked_for, max_features=max_features)
    warn(late := _constant_notices(searched, labels, units))

    options = {
        "tolerance": tolerance,
        "max_features": max_features,
        "keep": [labels[position] for position in units.columns_of(asked_for)],
        "task": task,
        "scoring": problem.scorer.name,
        "cv": len(problem.folds) if cv is None else cv,
        "fit_params": fit_params,
        "shuffle": shuffle,
        "random_state": seed,
        "n_rows_searched": problem.dataset.n_rows,
    }
    summary = _score_lines(problem, choice)
    if problem.dataset.n_rows < dataset.n_rows:
        bias = ", with more than their share of the rare classes" if problem.favours_rare_classes else ""
        summary.append(f"Searched and scored on a sample of {problem.dataset.n_rows:,} rows{bias}")
    if problem.n_unscored:
        summary.append(f"Not scored: {counted(problem.n_unscored, 'row')} of a class that their fold never trained on")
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
    return Shortlist(context, choice)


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
        problem.scorer.function,
        problem.folds,
        problem.inner_splits,
        seed,
        *([problem.units.of_column] if problem.units.has_blocks else []),
    ]


def _choose(problem: Problem, searched: "Searched", asked_for: list[int], *, max_features: int | None) -> Choice:
    from .._evidence.subsets.association import associations
    from .._evidence.subsets.choice import losses_without

    lists, scores = list(searched.lists), searched.scores[:, 0]
    chosen = int(np.flatnonzero(scores >= searched.score_to_reach)[0])
    if max_features is not None and len(lists[chosen]) > max_features:
        chosen = best_within([len(own) for own in lists], scores, max_features)

    losses = losses_without(searched.fitter, lists[chosen], len(problem.folds))
    order = np.argsort(-losses, kind="stable")
    lists[chosen] = [lists[chosen][place] for place in order]
    units = problem.units
    kept = units.columns_of(lists[chosen])

    n_rows, n_columns = problem.dataset.n_rows, problem.dataset.n_columns
    closest_kept, closeness = np.full(n_columns, -1), np.full(n_columns, np.nan)
    if len(kept):
        matrix = associations(
            searched.binned.take_rows(np.arange(0, n_rows, n_rows // _ROWS_FOR_ASSOCIATIONS + 1)), kept
        )
        closest_kept, closeness = kept[matrix.argmax(axis=0)], matrix.max(axis=0)
    return Choice(
        lists=[units.columns_of(own).tolist() for own in lists],
        blocks=units.block_of_column if units.has_blocks else None,
        scores=searched.scores,
        chosen=chosen,
        metric=problem.scorer.name,
        score_of_all=float(scores[-1]),
        score_to_reach=searched.score_to_reach,
        asked_for=units.columns_of(asked_for).tolist(),
        losses_without=losses[order].repeat([len(units.members[unit]) for unit in lists[chosen]]),
        is_related=searched.decisions[units.of_column] != REJECTED,
        closest_kept=closest_kept,
        associations=closeness,
    )


def _constant_notices(searched: "Searched", labels: list[Label], units: Units) -> list[Notice]:
    if searched.reference > searched.score_of_constant:
        return []
    accepted = [labels[position] for position in np.flatnonzero(searched.decisions[units.of_column] == ACCEPTED)]
    verdict = (
        f"But select finds signal that this model misses, in {listed(accepted)}. Try another model, or a simpler one."
        if accepted
        else "select finds no signal either."
    )
    return [Notice("no_better_than_constant", accepted, f"The model does not beat a constant prediction. {verdict}")]


def _score_lines(problem: Problem, choice: Choice) -> list[str]:
    score = choice.scores[choice.chosen, 0]
    change = f" ({(score - choice.score_of_all) / abs(choice.score_of_all):+.1%})" if choice.score_of_all else ""
    lines = [
        f"Score ({choice.metric}): {score:.4g}, against {choice.score_of_all:.4g} with all columns{change}",
        f"Model: {type(problem.model).__name__}, {counted(len(problem.folds), 'fold')}",
    ]
    if score < choice.score_to_reach:
        needed = int(np.flatnonzero(choice.scores[:, 0] >= choice.score_to_reach)[0])
        cost = choice.scores[needed, 0] - score
        lines.insert(
            1,
            f"max_features cost {cost:.4g}; without it, {choice.sizes[needed]:,} would be kept",
        )
    return lines
