"""Who is at risk when, in durations that may be censored."""

import numpy as np

from .._utils.arrays import Floats, Integers


class Hazards:
    """Breslow's (1974) baseline hazard, with one of its own for each stratum. Tied times share a risk set."""

    def __init__(self, times: Floats, strata: Integers | None = None) -> None:
        distinct, ranks = np.unique(times, return_inverse=True)
        self._steps, step_strata = ranks, np.zeros(len(distinct), np.int64)
        if strata is not None and strata.any():
            keys, self._steps = np.unique(strata.astype(np.int64) * len(distinct) + ranks, return_inverse=True)
            step_strata = keys // len(distinct)
        self._firsts = np.searchsorted(step_strata, step_strata)
        self._ends = np.searchsorted(step_strata, step_strata, side="right")

    def at_risk(self, risks: Floats) -> Floats:
        """For each row, the sum of the risks of the rows that lasted at least as long."""
        return np.asarray(self._at_risk_by_step(risks)[self._steps])

    def expected(self, events: Floats, risks: Floats) -> Floats:
        """For each row, its risk x the cumulative baseline hazard at its time."""
        hazards = np.bincount(self._steps, events) / self._at_risk_by_step(risks)
        cumulative = np.r_[0, hazards.cumsum()]
        return np.asarray(risks * np.maximum(cumulative[1:] - cumulative[self._firsts], 0)[self._steps])

    def _at_risk_by_step(self, risks: Floats) -> Floats:
        own = np.bincount(self._steps, risks)
        later = np.r_[own[::-1].cumsum()[::-1], 0]
        return np.asarray(np.maximum(later[:-1] - later[self._ends], np.maximum(own, 1e-300)))
