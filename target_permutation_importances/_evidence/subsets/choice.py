"""Run the searches of `shortlist`, and read the size off the honest curve."""

from dataclasses import dataclass

import numpy as np

from ..._data.binned import Binned
from ..._data.binning import bin_columns
from ..._execution.engine import Engine
from ..._stats.significance import ACCEPTED
from ..._utils.arrays import Integers
from .curve import Fitter, Point, fill_in, trace_curve
from .fits import Subset, SubsetFits
from .noise import Difference, FoldScores, difference
from .plan import Start, start_search
from .problem import Problem
from .search import sizes_to_try

DEFAULT_TOLERANCE = 0.01
_GAIN_GIVEN_UP = 0.03  # At most, if the caller sets no tolerance
_WIDE_GAP = 1.2
_LONG_LIST, _LOSSES_OF_A_LONG_LIST = 32, 5  # Each loss takes a fit of the whole list on every fold.
_MOST_DOUBTED_TRIED = 6


@dataclass(frozen=True, kw_only=True)
class Searched:
    points: dict[int, Point]  # By rising size
    size: int  # The chosen one
    size_without_limit: int  # If there were no `max_features`
    losses: list[Difference | None]  # Without each unit of the chosen list
    score_to_reach: float
    of_constant: FoldScores
    decisions: Integers  # `select`'s
    binned: Binned


def search_lists(
    engine: Engine,
    problem: Problem,
    *,
    keep: Subset,
    tolerance: float | None,
    max_features: int | None,
    n_jobs: int | None,
    seed: int,
) -> Searched:
    fitter, binned, (whole, *by_fold) = _start(engine, problem, keep=keep, most=max_features, n_jobs=n_jobs, seed=seed)
    searches = [start.search for start in by_fold]
    points = trace_curve(engine, fitter, whole.search, searches)
    accepted, *accepted_by_fold = (_accepted(start.decisions, keep) for start in (whole, *by_fold))
    of_constant, of_accepted = fitter.scores([[()] * len(by_fold), accepted_by_fold])
    n_units = problem.units.count
    if (
        len(keep) < len(accepted) < n_units
        and of_accepted.mean > points.get(len(accepted), points[n_units]).scores.mean
    ):
        ranked = [unit for unit in points[n_units].units if unit in set(accepted)]
        points[len(accepted)] = Point(ranked, accepted_by_fold, of_accepted)

    fewest = 1 if accepted and not keep and tolerance is None and not _constant_is_clearly_best(points) else len(keep)
    score_to_reach = _score_to_reach(points, tolerance, fewest, must_be_clear=bool(keep) or not accepted)
    while (middle := _size_in_the_gap(points, score_to_reach, fewest)) is not None:
        points |= fill_in(fitter, whole.search, searches, middle)
    size = _first_size_to_reach(points, score_to_reach, fewest)

    def pruned(size: int) -> Point:
        return _without_doubted(fitter, points[size], accepted, accepted_by_fold, n_units - len(accepted))

    chosen = unlimited = pruned(size)
    if max_features is not None and len(chosen.units) > max_features:
        chosen = pruned(max((own for own in points if own <= max_features), key=lambda own: points[own].scores.mean))
    losses = _losses_without(
        fitter, chosen, chosen.units[: None if len(chosen.units) <= _LONG_LIST else _LOSSES_OF_A_LONG_LIST]
    )
    ranked = sorted(chosen.units, key=lambda unit: -losses[unit].mean if unit in losses else np.inf)
    points[len(ranked)] = chosen._replace(units=ranked)
    return Searched(
        points=dict(sorted(points.items())),
        size=len(ranked),
        size_without_limit=len(unlimited.units),
        losses=[losses.get(unit) for unit in ranked],
        score_to_reach=score_to_reach,
        of_constant=of_constant,
        decisions=whole.decisions,
        binned=binned,
    )


def score_held_out(problem: Problem, lists: list[list[int]], seed: int) -> list[FoldScores]:
    """Of a problem whose one fold is the holdout. Nothing is stored, since that is not part of a search's identity."""
    dataset = problem.dataset
    job = SubsetFits.of(problem, problem.folds, bin_columns(dataset.table), seed)
    with Engine(n_jobs=1, progress=False) as engine:
        return Fitter(engine, job).scores([[tuple(sorted(units))] for units in lists])


def _start(
    engine: Engine, problem: Problem, *, keep: Subset, most: int | None, n_jobs: int | None, seed: int
) -> tuple[Fitter, Binned, list[Start]]:
    """The search on all rows, which compares on the folds, and each fold's, which compares on its own inner splits."""
    dataset, sizes = problem.dataset, sizes_to_try(problem.units.count, len(keep), most)
    all_splits = list(problem.folds)
    plans = [(np.arange(dataset.n_rows), dict(enumerate(problem.folds)))]
    for fold, inner in zip(problem.folds, problem.inner_splits, strict=True):
        plans.append((np.sort(fold.train), dict(enumerate(inner, start=len(all_splits)))))
        all_splits += inner
    with engine.progress.doing("Scanning"), Engine(n_jobs=n_jobs, progress=False, is_compiled=True) as compiled:
        binned = bin_columns(dataset.table, compiled.spread)
        starts = [
            start_search(compiled, problem, binned, rows=rows, splits=splits, sizes=sizes, keep=keep, seed=seed)
            for rows, splits in plans
        ]
    return Fitter(engine, SubsetFits.of(problem, all_splits, binned, seed)), binned, starts


def _best(points: dict[int, Point], fewest: int) -> FoldScores:
    return max((point.scores for size, point in points.items() if size >= fewest), key=lambda own: own.mean)


def _constant_is_clearly_best(points: dict[int, Point]) -> bool:
    """A narrow lead is none: the folds train on fewer rows than the user will, which costs every list but the empty."""
    return difference(points[0].scores, _best(points, 1)).interval()[0] > 0


def _first_size_to_reach(points: dict[int, Point], score: float, fewest: int) -> int:
    return min(size for size, point in points.items() if size >= fewest and point.scores.mean >= score)


def _score_to_reach(points: dict[int, Point], tolerance: float | None, fewest: int, *, must_be_clear: bool) -> float:
    """From the best of the curve. Where `select` has not shown that something can be gained, the scores must."""
    base, best = points[min(points)].scores, _best(points, fewest)
    if must_be_clear and difference(best, base).interval()[0] <= 0:
        best = base
    if tolerance is not None:
        return best.mean - tolerance * abs(best.mean)
    return best.mean - min(DEFAULT_TOLERANCE * abs(best.mean), _GAIN_GIVEN_UP * max(best.mean - base.mean, 0))


def _without_doubted(
    fitter: Fitter, point: Point, accepted: Subset, accepted_by_fold: list[Subset], n_doubted: int
) -> Point:
    """A unit that `select` does not accept stays only if its loss is clear, as the best of all such units'.

    The folds' lists lose their own doubted units too, so that the score is still that of lists like this one.
    """
    doubted = [unit for unit in point.units if unit not in accepted]
    if not doubted:
        return point
    dropped, doubted = set(doubted[_MOST_DOUBTED_TRIED:]), doubted[:_MOST_DOUBTED_TRIED]
    while True:
        point = point._replace(units=[unit for unit in point.units if unit not in dropped])
        losses = _losses_without(fitter, point, doubted)
        bounds = {unit: loss.interval(0.05 / n_doubted)[0] for unit, loss in losses.items()}
        if not bounds or min(bounds.values()) > 0:
            break
        dropped.add(weakest := min(bounds, key=bounds.__getitem__))  # One at a time: two may cover for each other.
        doubted.remove(weakest)
    if not dropped:
        return point
    trusted = [{*own, *point.units} for own in accepted_by_fold]
    by_fold = [tuple(unit for unit in own if unit in known) for own, known in zip(point.by_fold, trusted, strict=True)]
    by_fold = by_fold if point.units else [()] * len(by_fold)
    return Point(point.units, by_fold, fitter.scores([by_fold])[0])


def _losses_without(fitter: Fitter, point: Point, measured: list[int]) -> dict[int, Difference]:
    subsets = [tuple(sorted(set(point.units) - {unit})) for unit in (None, *measured)]
    whole, *others = fitter.scores([[subset] * len(point.by_fold) for subset in subsets])
    return {unit: difference(whole, own) for unit, own in zip(measured, others, strict=True)}


def _size_in_the_gap(points: dict[int, Point], score_to_reach: float, fewest: int) -> int | None:
    """Between the first size that is good enough and the one before, if they are far apart."""
    enough = _first_size_to_reach(points, score_to_reach, fewest)
    too_few = max((size for size in points if size < enough), default=enough)
    is_wide = enough > max(too_few + 1, _WIDE_GAP * too_few)
    return (too_few + enough) // 2 if is_wide else None


def _accepted(decisions: Integers, keep: Subset) -> Subset:
    return tuple(sorted({*np.flatnonzero(decisions == ACCEPTED).tolist(), *keep}))
