"""An honest curve: each fold gets a search of its own, which never sees the rows that score it."""

from typing import NamedTuple

import numpy as np

from ..._execution.engine import Engine, Stored
from ..._utils.arrays import Floats
from .fits import Request, Subset, SubsetFits
from .search import Search, Steps, Tried

_FITS_PER_SIZE = 4  # Roughly, for the progress display


class Curve(NamedTuple):
    lists: list[Tried]  # From the search on all rows, by rising size
    scores: Floats  # Lists x folds, of the folds' own lists of that size


class Fitter:
    """Runs fits through the engine, none twice."""

    def __init__(self, engine: Engine, job: SubsetFits) -> None:
        self._engine, self._job = engine, job
        self._done: dict[Request, Stored] = {}

    def __call__(self, requests: list[Request]) -> list[Stored]:
        new = [request for request in dict.fromkeys(requests) if request not in self._done]
        if new:
            self._engine.progress.expect_at_least(len(new))
            self._done.update(zip(new, self._engine.map(self._job, map(Request.as_run, new)), strict=True))
        return [self._done[request] for request in requests]

    def scores(self, subsets: list[list[Subset]]) -> Floats:
        """From rows that hold a subset for each fold, rows of their scores on those folds."""
        results = self([Request(fold, subset) for row in subsets for fold, subset in enumerate(row)])
        return np.array([float(result["score"]) for result in results]).reshape(len(subsets), -1)


def trace_curve(engine: Engine, fitter: Fitter, whole: Search, by_fold: list[Search]) -> Curve:
    engine.progress.expect(2 * len(by_fold) * _FITS_PER_SIZE * len(whole.sizes))
    final, *found = _run_together(fitter, [search.run() for search in (whole, *by_fold)])
    scores = fitter.scores([[best[size].subset for best in found] for size in whole.sizes])
    return Curve([final[size] for size in whole.sizes], scores)


def fill_in(fitter: Fitter, whole: Search, by_fold: list[Search], size: int) -> tuple[Tried, Floats]:
    """One more point of the curve: the list, and each fold's score."""
    final, *found = _run_together(fitter, [search.fill_in(size) for search in (whole, *by_fold)])
    return final[size], fitter.scores([[best[size].subset for best in found]])[0]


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
