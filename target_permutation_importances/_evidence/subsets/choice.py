"""Run the searches of `shortlist`, and read the size off the honest curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
from .search import SubsetSearch
from .sizing import Curve, SizeRule, best_of

_WIDE_GAP, _MOST_SIZES_ADDED = 1.2, 4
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
    whole: Start  # Of the search on all rows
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
    n_units = problem.units.count
    fitter, binned, (whole, *by_fold) = _start(engine, problem, keep=keep, most=max_features, n_jobs=n_jobs, seed=seed)
    searches = [start.search for start in by_fold]
    engine.progress.expect(_most_fits(whole.search, searches, has_limit=max_features is not None))
    points = trace_curve(fitter, whole.search, searches)

    accepted, *accepted_by_fold = (_accepted(start.decisions, keep) for start in (whole, *by_fold))
    of_constant, of_accepted = fitter.scores([[()] * len(by_fold), accepted_by_fold])
    rival = points.get(len(accepted), points[n_units])
    if len(keep) < len(accepted) < n_units and of_accepted.mean > rival.scores.mean:
        ranked = [unit for unit in points[n_units].units if unit in set(accepted)]
        points[len(accepted)] = Point(ranked, accepted_by_fold, of_accepted)

    needs_one = bool(accepted) and not keep and tolerance is None and not _constant_is_clearly_best(_curve(points))
    rule = SizeRule(
        tolerance=tolerance,
        fewest=1 if needs_one else len(keep),
        n_supported=min(size for size in points if size >= whole.n_supported),
        must_be_clear=bool(keep) or not accepted,
    )
    size = _refined_size(points, rule, partial(fill_in, fitter, whole.search, searches))
    curve = _curve(points)

    def pruned(size: int) -> Point:
        shorter = _without_doubted(fitter, points[size], accepted, accepted_by_fold, n_units - len(accepted))
        return shorter if _agrees_with_curve(shorter, curve, size) else points[size]

    chosen = unlimited = pruned(size)
    if max_features is not None and len(chosen.units) > max_features:
        chosen = pruned(max((own for own in points if own <= max_features), key=lambda own: points[own].scores.mean))
    measured = chosen.units[: None if len(chosen.units) <= _LONG_LIST else _LOSSES_OF_A_LONG_LIST]
    losses = _losses_without(fitter, chosen, measured)
    ranked = sorted(chosen.units, key=lambda unit: -losses[unit].mean if unit in losses else np.inf)
    points[len(ranked)] = chosen._replace(units=ranked)
    return Searched(
        points=dict(sorted(points.items())),
        size=len(ranked),
        size_without_limit=len(unlimited.units),
        losses=[losses.get(unit) for unit in ranked],
        score_to_reach=rule.to_reach(curve),
        of_constant=of_constant,
        whole=whole,
        binned=binned,
    )


def score_held_out(problem: Problem, lists: list[list[int]], seed: int) -> list[FoldScores]:
    """Of a problem whose one fold is the holdout. Nothing is stored, since that is not part of a search's identity."""
    job = SubsetFits.of(problem, problem.folds, bin_columns(problem.dataset.table), seed)
    with Engine(n_jobs=1, progress=False) as engine:
        return Fitter(engine, job).scores([[tuple(sorted(units))] for units in lists])


def _start(
    engine: Engine, problem: Problem, *, keep: Subset, most: int | None, n_jobs: int | None, seed: int
) -> tuple[Fitter, Binned, list[Start]]:
    """The search on all rows, which compares on the folds, and each fold's, which compares on its own inner splits."""
    dataset, all_splits = problem.dataset, list(problem.folds)
    plans = [(np.arange(dataset.n_rows), dict(enumerate(problem.folds)))]
    for fold, inner in zip(problem.folds, problem.inner_splits, strict=True):
        plans.append((np.sort(fold.train), dict(enumerate(inner, start=len(all_splits)))))
        all_splits += inner
    with engine.progress.doing("Scanning"), Engine(n_jobs=n_jobs, progress=False, is_compiled=True) as compiled:
        binned = bin_columns(dataset.table, compiled.spread)
        start = partial(start_search, compiled, problem, binned, most=most, keep=keep, seed=seed)
        starts = [start(rows=rows, splits=splits) for rows, splits in plans]
    return Fitter(engine, SubsetFits.of(problem, all_splits, binned, seed)), binned, starts


def _most_fits(whole: SubsetSearch, by_fold: list[SubsetSearch], *, has_limit: bool) -> int:
    n_units, n_folds = whole.sizes[-1], len(by_fold)
    of_searches = sum(search.most_fits + _MOST_SIZES_ADDED for search in (whole, *by_fold))
    n_points = len(whole.sizes) + _MOST_SIZES_ADDED + 2
    n_doubted = (1 + has_limit) * (sum(range(min(_MOST_DOUBTED_TRIED, n_units) + 2)) + 1)
    return of_searches + n_folds * (n_points + n_doubted + min(n_units, _LONG_LIST) + 1)


def _curve(points: dict[int, Point]) -> Curve:
    return {size: point.scores for size, point in points.items()}


def _constant_is_clearly_best(curve: Curve) -> bool:
    """A narrow lead is none: the folds train on fewer rows than the user will, which costs every list but the empty."""
    return difference(curve[0], best_of(curve, 1)).interval()[0] > 0


def _refined_size(points: dict[int, Point], rule: SizeRule, at_size: Callable[[int], Point]) -> int:
    """If the answer lies after a large step, `points` gets sizes inside that step."""
    for _ in range(_MOST_SIZES_ADDED):
        enough = rule.size(_curve(points))
        too_few = max((size for size in points if size < enough), default=enough)
        if enough <= max(too_few + 1, _WIDE_GAP * too_few):
            break
        points[(too_few + enough) // 2] = at_size((too_few + enough) // 2)
    return rule.size(_curve(points))


def _agrees_with_curve(pruned: Point, curve: Curve, size: int) -> bool:
    """Pruning may not clearly lower the score, nor leave columns that have lost most of the list's gain."""
    gain, left = (scores.mean - curve[min(curve)].mean for scores in (curve[size], pruned.scores))
    has_lost_most = len(pruned.units) > min(curve) and gain > 0 and left < gain / 2
    return not has_lost_most and difference(curve[size], pruned.scores).interval()[0] <= 0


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


def _accepted(decisions: Integers, keep: Subset) -> Subset:
    return tuple(sorted({*np.flatnonzero(decisions == ACCEPTED).tolist(), *keep}))
