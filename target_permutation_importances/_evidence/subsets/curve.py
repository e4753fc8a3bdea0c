"""An honest curve: each fold gets a search of its own, which never sees the rows that score it."""

from typing import NamedTuple

import numpy as np

from ..._execution.engine import Engine, Stored
from ..._utils.arrays import Floats
from .fits import FitRequest, Subset, SubsetFits
from .noise import FoldScores
from .search import Search


class Point(NamedTuple):
    units: list[int]  # From the search on all rows, the most important first
    scores: FoldScores  # Of the folds' own lists


class Curve:
    """The searches take each step together, as one batch of fits."""

    def __init__(self, engine: Engine, job: SubsetFits, searches: list[Search]) -> None:
        """There is a search for each of the job's splits. The last has all rows."""
        self._engine, self._job, self._searches = engine, job, searches
        self._lists: dict[int, list[tuple[Subset, Floats]]] = {}  # By size and search, with their importances
        self.points: dict[int, Point] = {}

    def add(self, size: int) -> None:
        """The size of all units comes first. Each later list is made from the next longer one."""
        subsets = [tuple(range(size))] * len(self._searches)
        if self._lists:
            longer = self._lists[min(known for known in self._lists if known > size)]
            subsets = [search.shorten(*own, size) for search, own in zip(self._searches, longer, strict=True)]
        requests = [FitRequest(split, subset, with_importances=True) for split, subset in enumerate(subsets)]
        fits = self._engine.map(self._job, map(FitRequest.as_run, requests))
        self._lists[size] = [(subset, fit["importances"]) for subset, fit in zip(subsets, fits, strict=True)]
        self.points[size] = Point(self.lists_of(size)[0], _as_scores(fits[:-1]))

    def lists_of(self, size: int) -> list[list[int]]:
        """That of the search on all rows, and then the folds'. Each has its most important unit first."""
        return [
            [subset[place] for place in np.argsort(-importances, kind="stable")]
            for subset, importances in reversed(self._lists[size])
        ]

    def scores(self) -> dict[int, FoldScores]:
        """By rising size."""
        return {size: self.points[size].scores for size in sorted(self.points)}


def score_lists(engine: Engine, job: SubsetFits, lists: list[list[int]]) -> list[FoldScores]:
    """Each list on every fold."""
    n_folds = len(job.problem.folds)
    requests = [FitRequest(fold, tuple(sorted(units))) for units in lists for fold in range(n_folds)]
    fits = engine.map(job, map(FitRequest.as_run, requests))
    return [_as_scores(fits[start : start + n_folds]) for start in range(0, len(fits), n_folds)]


def _as_scores(fits: list[Stored]) -> FoldScores:
    return FoldScores(np.array([fit["score"] for fit in fits]), np.array([fit["replicates"] for fit in fits]))
