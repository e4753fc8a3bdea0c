"""Counts and survival times. A row's residual is its observed less its expected events.

Summed by bin, that is the Poisson score test and the log-rank test.
"""

from abc import abstractmethod

import numpy as np

from ..._data.hazards import Hazards
from ..._data.strata import Strata
from ..._utils.arrays import Booleans, Floats
from .targets import Residual, Target, about_mean, variance_by_size

_LARGEST_STEP = 5.0  # As a factor of the rate, up or down
_TINY = 1e-30


def factors_of_risk(steps: Floats) -> Floats:
    """From errors per expected event."""
    return np.asarray(np.clip(1 + steps, 1 / _LARGEST_STEP, _LARGEST_STEP))


class Events(Target):
    """The fit is a relative risk for each row."""

    def __init__(self, events: Floats, weights: Floats, baseline: Strata) -> None:
        self._weights = weights / weights.mean(dtype=np.float64)
        self._observed = events * self._weights
        self._baseline = baseline
        self._risks: Floats = np.ones(len(events))
        self.settle()

    @abstractmethod
    def _expected(self, risks: Floats) -> Floats:
        """Each row's expected events, times its weight, with the baseline that fits these risks best."""

    @property
    def fitted(self) -> Floats:  # type: ignore[override]
        return np.log(self._risks)[np.newaxis]

    @property
    def errors(self) -> Floats:
        return self._errors(self.mass)[np.newaxis]

    def advance(self, steps: Floats) -> None:
        self._risks = self._stepped(steps)
        self.settle()

    def shift(self, steps: Floats) -> None:
        largest = np.quantile(np.abs(steps[0]), 0.995)
        risks = self._risks * np.exp(np.clip(steps[0] / max(largest / 2, 1), -4, 4))
        self._risks = np.clip(risks / np.median(risks), 1e-6, 1e6)
        self.settle()

    def settle(self) -> None:
        self.mass = self._expected(self._risks)

    def residual(self, link: Floats | None = None) -> Residual | None:
        mass = self.mass if link is None else self._expected(self._stepped(link))
        errors = self._errors(mass)
        if errors @ errors <= 1e-12 * (self._observed @ self._observed):
            return None
        expected = mass / self._weights
        variance = self._weights**2 * self._variance(errors / self._weights, expected)
        return about_mean(errors, mass, variance, prior=1, sign=1)

    @staticmethod
    def explained(sums: Floats, mass: Floats) -> Floats:
        observed = np.maximum(mass + sums, _TINY)
        return np.asarray(2 * (observed * np.log(observed / np.maximum(mass, _TINY)) - (observed - mass)))

    def _variance(self, errors: Floats, expected: Floats) -> Floats:
        """That of a martingale, up to a factor: with tied times it is less than the expected events."""
        return np.asarray(expected * (errors @ errors) / expected.sum())

    def _stepped(self, steps: Floats) -> Floats:
        risks = self._risks * factors_of_risk(steps[0])
        return np.asarray(risks / risks.mean())

    def _errors(self, mass: Floats) -> Floats:
        errors = self._observed - mass
        if self._baseline.periods is None:
            return np.asarray(errors)
        return np.asarray(self._baseline.remove(errors[np.newaxis] / np.maximum(mass, _TINY), mass)[0] * mass)


class Counts(Events):
    def __init__(self, counts: Floats, exposure: Floats, weights: Floats, baseline: Strata) -> None:
        self._exposure = exposure / exposure.max()
        counts = counts / counts.max()
        # With overdispersion, a long exposure says less than its length, as in a negative binomial model. These
        # weights also keep a few huge rows from deciding the test.
        expected = self._exposure * (counts @ weights) / (self._exposure @ weights)
        precisions = expected / variance_by_size((counts - expected) / expected.mean(), expected)
        super().__init__(counts, weights * precisions, baseline)

    def _expected(self, risks: Floats) -> Floats:
        at_risk, blocks = self._exposure * risks * self._weights, self._baseline.blocks
        rates = np.bincount(blocks, self._observed) / np.maximum(np.bincount(blocks, at_risk), 1e-300)
        return np.asarray(at_risk * rates[blocks])

    def _variance(self, errors: Floats, expected: Floats) -> Floats:
        return variance_by_size(errors, expected)


class Survival(Events):
    def __init__(self, times: Floats, is_event: Booleans, weights: Floats, baseline: Strata) -> None:
        self._hazards = Hazards(times, strata=baseline.blocks)
        super().__init__(is_event.astype(np.float64), weights, baseline)

    def _expected(self, risks: Floats) -> Floats:
        return self._hazards.expected(self._observed, risks * self._weights)
