"""Run the searches of `shortlist`, and read the size off the honest curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._data.binned import Binned
from ..._data.binning import bin_columns
from ..._execution.engine import Engine
from ..._stats.significance import ACCEPTED
from .batches import Batches
from .curve import Curve, Point
from .fits import Subset, SubsetFits
from .noise import Difference, FoldScores, difference
from .plan import Start, start_search
from .problem import Problem
from .search import Search, sizes_to_try
from .sizing import SizeRule

_WIDE_GAP, _MOST_SIZES_ADDED = 1.2, 4
_LONG_LIST, _LOSSES_OF_A_LONG_LIST = 32, 5  # Each loss takes a fit of the whole list on every fold.


@dataclass(frozen=True, kw_only=True)
class Searched:
    points: dict[int, Point]  # By rising size
    size: int  # The chosen one
    size_without_limit: int  # If there were no `max_features`
    losses: list[Difference | None]  # Without each unit of the chosen list
    score_to_reach: float
    alike: list[int]  # The sizes that the data cannot tell from the best
    of_constant: FoldScores
    whole: Start  # Of the search on all rows
    binned: Binned


def search_lists(
    engine: Engine,
    compiled: Engine,
    problem: Problem,
    *,
    keep: Subset,
    tolerance: float | None,
    max_features: int | None,
    seed: int,
) -> Searched:
    """`engine` runs the model's fits, and `compiled` the scans."""
    with engine.progress.doing("Scanning"):
        job = SubsetFits.of(problem, bin_columns(problem.dataset.table, compiled.spread), seed)
        start = partial(start_search, compiled, problem, job.binned, keep=keep, seed=seed)
        starts = [start(rows=np.sort(split.train)) for split in job.splits]
    whole, n_units = starts[-1], problem.units.count
    n_supported = len(keep) + len(whole.search.leaders)
    sizes = sizes_to_try(n_units, len(keep), also=[n_supported, *([] if max_features is None else [max_features])])
    n_scored_lists = len(starts) + min(n_units, _LONG_LIST) + 1  # Rivals, losses and the constant
    engine.progress.expect((len(sizes) + _MOST_SIZES_ADDED) * len(starts) + n_scored_lists * len(problem.folds))

    batches = Batches(engine, job)
    curve = Curve(batches, [start.search for start in starts])
    for size in reversed(sizes):
        curve.add(size)

    def rule_so_far() -> SizeRule:
        points = curve.points()
        return SizeRule(
            scores={size: point.scores for size, point in points.items()},
            tolerance=tolerance,
            n_supported=n_supported,
            trusted=[size for size, point in points.items() if whole.search.bears_out(point.units)],
            must_be_clear=bool(keep) or ACCEPTED not in whole.search.decisions,
        )

    rule = _with_gap_filled(curve, rule_so_far)
    size = unlimited = rule.size()
    if max_features is not None and size > max_features:
        size = max((own for own in rule.scores if own <= max_features), key=lambda own: rule.scores[own].mean)

    units, scores = _best_rival(batches, curve.lists_of(size), whole.search)
    losses = _losses_without(batches, units, scores)
    ranked = sorted(units, key=lambda unit: -losses[unit].mean if unit in losses else np.inf)
    return Searched(
        points=curve.points() | {size: Point(ranked, rule.scores[size])},
        size=size,
        size_without_limit=unlimited,
        losses=[losses.get(unit) for unit in ranked],
        score_to_reach=rule.to_reach(),
        alike=rule.alike(),
        of_constant=batches.score([[]])[0],
        whole=whole,
        binned=job.binned,
    )


def score_held_out(problem: Problem, lists: list[list[int]], seed: int) -> list[FoldScores]:
    """Of a problem whose one fold is the holdout. Nothing is stored, since that is not part of a search's identity."""
    job = SubsetFits.of(problem, bin_columns(problem.dataset.table), seed)
    with Engine(n_jobs=1, progress=False) as engine:
        return Batches(engine, job).score(lists)


def _with_gap_filled(curve: Curve, rule_so_far: Callable[[], SizeRule]) -> SizeRule:
    """If the answer lies after a large step, the curve gets sizes inside that step."""
    for _ in range(_MOST_SIZES_ADDED):
        rule = rule_so_far()
        enough = rule.size()
        too_few = max((size for size in rule.scores if size < enough), default=enough)
        if enough <= max(too_few + 1, _WIDE_GAP * too_few):
            break
        curve.add((too_few + enough) // 2)
    return rule_so_far()


def _best_rival(batches: Batches, lists: list[list[int]], search: Search) -> tuple[list[int], FoldScores]:
    """Of the searches' lists of one size, the first is that of all rows. Another must lead it by a standard error."""
    rivals = [units for units in lists if search.n_doubted(units) <= search.n_doubted(lists[0])]
    scores = batches.score(rivals)
    leads = [difference(own, scores[0]) for own in scores]
    best = int(np.argmax([max(lead.mean - lead.deviation, 0) for lead in leads]))
    return rivals[best], scores[best]


def _losses_without(batches: Batches, units: list[int], scores: FoldScores) -> dict[int, Difference]:
    measured = units[: None if len(units) <= _LONG_LIST else _LOSSES_OF_A_LONG_LIST]
    others = batches.score([[other for other in units if other != unit] for unit in measured])
    return {unit: difference(scores, own) for unit, own in zip(measured, others, strict=True)}
