"""Run the fits of `shortlist` in batches, and none of them twice."""

import numpy as np

from ..._execution.engine import Engine, Stored
from .fits import FitRequest, Subset, SubsetFits
from .noise import FoldScores


class Batches:
    def __init__(self, engine: Engine, job: SubsetFits) -> None:
        self._engine, self.job = engine, job
        self._done: dict[tuple[int, Subset], Stored] = {}  # By split and subset

    def fit(self, requests: list[FitRequest]) -> list[Stored]:
        fits = self._engine.map(self.job, map(FitRequest.as_run, requests))
        self._done |= {(request.split, request.subset): fit for request, fit in zip(requests, fits, strict=True)}
        return fits

    def score(self, lists: list[list[int]]) -> list[FoldScores]:
        """Each list on every fold."""
        folds, subsets = range(len(self.job.problem.folds)), [tuple(sorted(units)) for units in lists]
        missing = [(fold, own) for own in dict.fromkeys(subsets) for fold in folds if (fold, own) not in self._done]
        self.fit([FitRequest(fold, subset) for fold, subset in missing])
        return [as_scores([self._done[fold, subset] for fold in folds]) for subset in subsets]


def as_scores(fits: list[Stored]) -> FoldScores:
    """From a fit on each fold."""
    return FoldScores(np.array([fit["score"] for fit in fits]), np.array([fit["replicates"] for fit in fits]))
