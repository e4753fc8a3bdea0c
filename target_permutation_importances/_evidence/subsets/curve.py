"""An honest curve: each fold gets a search of its own, which never sees the rows that score it."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats
from .batches import Batches, as_scores
from .fits import FitRequest, Subset
from .noise import FoldScores
from .search import Search


class Point(NamedTuple):
    units: list[int]  # From the search on all rows, the most important first
    scores: FoldScores  # Of the folds' own lists


class Curve:
    """The searches take each step together, as one batch of fits."""

    def __init__(self, batches: Batches, searches: list[Search]) -> None:
        """There is a search for each of the job's splits. The last has all rows."""
        self._batches, self._searches = batches, searches
        self._lists: dict[int, list[tuple[Subset, Floats]]] = {}  # By size and search, with their importances
        self._scores: dict[int, FoldScores] = {}

    def add(self, size: int) -> None:
        """The size of all units comes first. Each later list is made from the next longer one."""
        subsets = [tuple(range(size))] * len(self._searches)
        if self._lists:
            longer = self._lists[min(known for known in self._lists if known > size)]
            subsets = [search.shorten(*own, size) for search, own in zip(self._searches, longer, strict=True)]
        *of_folds, of_all_rows = (
            FitRequest(split, subset, with_importances=True) for split, subset in enumerate(subsets)
        )
        # A fit on all rows gives only importances. One unit needs none, and the folds' fits of its list have them.
        is_known = size <= 1 or (len(set(subsets)) == 1 and self._batches.job.folds_train_on_every_row())
        fits = self._batches.fit(of_folds if is_known else [*of_folds, of_all_rows])
        importances = [fit["importances"] for fit in fits]
        if is_known:
            importances.append(np.mean(importances, axis=0))
        self._lists[size] = list(zip(subsets, importances, strict=True))
        self._scores[size] = as_scores(fits[: len(of_folds)])

    def lists_of(self, size: int) -> list[list[int]]:
        """That of the search on all rows, and then the folds'. Each has its most important unit first."""
        return [
            [subset[place] for place in np.argsort(-importances, kind="stable")]
            for subset, importances in reversed(self._lists[size])
        ]

    def points(self) -> dict[int, Point]:
        """By rising size."""
        return {size: Point(self.lists_of(size)[0], self._scores[size]) for size in sorted(self._scores)}
