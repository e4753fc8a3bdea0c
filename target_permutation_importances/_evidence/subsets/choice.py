"""Run the searches of `shortlist`, and read the size off the honest curve."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._data.binned import Binned
from ..._data.binning import bin_columns
from ..._execution.engine import Engine
from ..._models.columns import has_column_params
from ..._models.linear import is_unscaled_linear
from ..._models.wrappers import needs_codes
from ..._stats.significance import ACCEPTED
from ..._utils.arrays import Floats, Integers
from .curve import Fitter, fill_in, trace_curve
from .fits import Subset, SubsetFits
from .plan import start_search
from .problem import Problem
from .search import Tried, sizes_to_try

_WIDE_GAP = 1.2
_LONG_LIST, _LOSSES_OF_A_LONG_LIST = 32, 5  # Each loss takes a fit of the whole list on every fold.


class Searched(NamedTuple):
    lists: list[list[int]]  # By rising size, of units, each with its most important one first
    scores: Floats  # Lists x (score, lower end, upper end)
    reference: float  # The score of all columns, or of `select`'s if that is better
    score_to_reach: float
    score_of_constant: float
    decisions: Integers  # `select`'s
    binned: Binned
    fitter: Fitter


def search_lists(
    engine: Engine,
    problem: Problem,
    *,
    keep: Subset,
    tolerance: float,
    max_features: int | None,
    n_jobs: int | None,
    seed: int,
) -> Searched:
    dataset, folds, n_units = problem.dataset, problem.folds, problem.units.count
    sizes = sizes_to_try(n_units, len(keep), max_features)
    # The search on all rows compares on the folds. A fold's search compares on its own inner splits.
    all_splits = list(folds)
    plans = [(np.arange(dataset.n_rows), dict(enumerate(folds)))]
    for fold, inner in zip(folds, problem.inner_splits, strict=True):
        plans.append((np.sort(fold.train), dict(enumerate(inner, start=len(all_splits)))))
        all_splits += inner
    with engine.progress.doing("Scanning"), Engine(n_jobs=n_jobs, progress=False, is_compiled=True) as compiled:
        binned = bin_columns(dataset.text_columns.read(dataset.features.values), compiled.spread)
        whole, *by_fold = (
            start_search(
                compiled,
                dataset,
                binned,
                problem.outputs,
                problem.shuffle,
                units=problem.units,
                rows=rows,
                splits=splits,
                sizes=sizes,
                keep=keep,
                seed=seed,
            )
            for rows, splits in plans
        )

    job = SubsetFits(
        model=problem.model,
        has_column_params=has_column_params(problem.model),
        is_linear=is_unscaled_linear(problem.model),
        needs_codes=needs_codes(problem.model, problem.y),
        units=problem.units,
        X=problem.X,
        labels=dataset.features.labels,
        names=problem.names,
        y=problem.y,
        fit_params=problem.fit_params,
        scorer=problem.scorer,
        splits=all_splits,
        binned=binned,
        targets=problem.targets(),
        seed=seed,
    )
    fitter = Fitter(engine, job)
    searches = [start.search for start in by_fold]
    curve = trace_curve(engine, fitter, whole.search, searches)
    lists = {len(tried.subset): _by_importance(tried) for tried in curve.lists}
    scores = dict(zip(lists, curve.scores, strict=True))
    of_all = scores[n_units]

    accepted, *accepted_by_fold = (_accepted(start.decisions, keep) for start in (whole, *by_fold))
    of_constant, of_accepted = fitter.scores([[()] * len(folds), accepted_by_fold])
    size, reference = len(accepted), of_all.mean()
    if of_accepted.mean() > reference and len(keep) < size < n_units:
        reference = of_accepted.mean()
        if size not in scores or scores[size].mean() < reference:
            lists[size] = [column for column in lists[n_units] if column in set(accepted)]
            scores[size] = of_accepted
    elif size == len(keep):  # `select` adds nothing, and its list is the shortest of the curve.
        reference = max(reference, scores[size].mean())

    if size == 0 and _may_be_luck(of_all - of_constant):
        reference = of_constant.mean()  # By a score such as AUC, noise beats a constant half of the time.

    score_to_reach = reference - tolerance * abs(reference)
    while (middle := _size_in_the_gap(scores, score_to_reach)) is not None:
        tried, scores[middle] = fill_in(fitter, whole.search, searches, middle)
        lists[middle] = _by_importance(tried)
    return Searched(
        lists=[lists[size] for size in sorted(lists)],
        scores=_with_intervals(np.array([scores[size] for size in sorted(scores)]), of_all),
        reference=float(reference),
        score_to_reach=float(score_to_reach),
        score_of_constant=float(of_constant.mean()),
        decisions=whole.decisions,
        binned=binned,
        fitter=fitter,
    )


def losses_without(fitter: Fitter, columns: list[int], n_folds: int) -> Floats:
    """The fall in score without each column; NaN beyond the first ones of a long list."""
    measured = columns if len(columns) <= _LONG_LIST else columns[:_LOSSES_OF_A_LONG_LIST]
    subsets = [sorted(set(columns) - {column}) for column in (None, *measured)]
    scores = fitter.scores([[tuple(subset)] * n_folds for subset in subsets]).mean(axis=1)
    losses = np.full(len(columns), np.nan)
    losses[: len(measured)] = scores[0] - scores[1:]
    return losses


def _by_importance(tried: Tried) -> list[int]:
    return [tried.subset[place] for place in np.argsort(-tried.importances, kind="stable")]


def _size_in_the_gap(scores: dict[int, Floats], score_to_reach: float) -> int | None:
    """Between the first size that is good enough and the one before, if they are far apart."""
    enough = min(size for size, own in scores.items() if own.mean() >= score_to_reach)
    too_few = max((size for size in scores if size < enough), default=enough)
    is_wide = enough > max(too_few + 1, _WIDE_GAP * too_few)
    return (too_few + enough) // 2 if is_wide else None


def _accepted(decisions: Integers, keep: Subset) -> Subset:
    return tuple(sorted({*np.flatnonzero(decisions == ACCEPTED).tolist(), *keep}))


def _may_be_luck(gains: Floats) -> bool:
    """A strict level, since folds share their training rows, and agree more than they would by chance."""
    return len(gains) > 1 and bool(gains.mean() <= stats.t.ppf(0.995, len(gains) - 1) * stats.sem(gains))


def _with_intervals(scores: Floats, of_all: Floats) -> Floats:
    means, n_folds = scores.mean(axis=1), scores.shape[1]
    half = stats.t.ppf(0.975, n_folds - 1) * stats.sem(scores - of_all, axis=1) if n_folds > 1 else np.nan
    return np.column_stack([means, means - half, means + half])
