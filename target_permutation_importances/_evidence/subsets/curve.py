"""An honest curve: each fold gets a search of its own, which never sees the rows that score it."""

from typing import NamedTuple

import numpy as np

from ..._execution.engine import Engine, Stored
from .fits import FitRequest, Subset, SubsetFits
from .noise import FoldScores
from .search import Steps, SubsetSearch, Tried


class Point(NamedTuple):
    units: list[int]  # From the search on all rows, the most important first
    by_fold: list[Subset]  # The folds' own lists
    scores: FoldScores  # Of those


class Fitter:
    """Runs fits through the engine, none twice."""

    def __init__(self, engine: Engine, job: SubsetFits) -> None:
        self._engine, self._job = engine, job
        self._done: dict[FitRequest, Stored] = {}

    def __call__(self, requests: list[FitRequest]) -> list[Stored]:
        new = [request for request in dict.fromkeys(requests) if request not in self._done]
        if new:
            self._done.update(zip(new, self._engine.map(self._job, map(FitRequest.as_run, new)), strict=True))
        return [self._done[request] for request in requests]

    def scores(self, subsets: list[list[Subset]]) -> list[FoldScores]:
        """For each row of a subset for each fold, their scores on those folds."""
        is_slow = self._job.problem.scorer.function is not None
        rows = [[FitRequest(fold, subset, is_slow) for fold, subset in enumerate(row)] for row in subsets]
        self([request for row in rows for request in row])
        return [
            FoldScores(np.array([fit["score"] for fit in fits]), np.array([fit["replicates"] for fit in fits]))
            for fits in map(self, rows)
        ]


def trace_curve(fitter: Fitter, whole: SubsetSearch, by_fold: list[SubsetSearch]) -> dict[int, Point]:
    """By size."""
    return _points(fitter, whole.sizes, _run_together(fitter, [search.run() for search in (whole, *by_fold)]))


def fill_in(fitter: Fitter, whole: SubsetSearch, by_fold: list[SubsetSearch], size: int) -> Point:
    """One more point of the curve."""
    return _points(fitter, [size], _run_together(fitter, [search.fill_in(size) for search in (whole, *by_fold)]))[size]


def _points(fitter: Fitter, sizes: list[int], found: list[dict[int, Tried]]) -> dict[int, Point]:
    final, *by_fold = found
    subsets = [[best[size].subset for best in by_fold] for size in sizes]
    return {
        size: Point(
            [final[size].subset[place] for place in np.argsort(-final[size].importances, kind="stable")], own, scores
        )
        for size, own, scores in zip(sizes, subsets, fitter.scores(subsets), strict=True)
    }


def _run_together(fitter: Fitter, searches: list[Steps[dict[int, Tried]]]) -> list[dict[int, Tried]]:
    """Take the next step of every search in one batch of fits."""
    finished: dict[int, dict[int, Tried]] = {}
    waiting = {number: next(search) for number, search in enumerate(searches)}
    while waiting:
        fitter([request for requests in waiting.values() for request in requests])
        for number, requests in list(waiting.items()):
            try:
                waiting[number] = searches[number].send(fitter(requests))
            except StopIteration as stop:
                finished[number] = stop.value
                del waiting[number]
    return [finished[number] for number in range(len(searches))]
