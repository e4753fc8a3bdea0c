"""The kinds of target of `scan/`, row by row, so that a shard needs only a fit and a few sums to know its residuals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from ..._data.sharded.shards import Shard
from ..._utils.arrays import Array, Floats
from ..scan.events import Events, factors_of_risk
from ..scan.targets import CAP_OF_HEAVY_TAILS, Target, fit_variance

PerRow: TypeAlias = Callable[[Shard], Floats]
_TINY = 1e-30
_KNOTS_OF_TIME = 1000


class Encoded(NamedTuple):
    values: Floats  # Dimensions x rows: the target, or its events
    weights: Floats
    sizes: Floats  # What else a kind needs of each row


class Errors(NamedTuple):
    values: Floats  # Dimensions x rows: observed less expected, times the weights
    weights: Floats  # A bin's sum of values over its sum of these is what the fit misses there.
    mass: Floats  # As in `Residual`, like the next, but of any scale
    variance: Floats


def ones(n_rows: int) -> Floats:
    return np.broadcast_to(np.float32(1), n_rows)


def weights_of(shard: Shard) -> Floats:
    return ones(shard.n_rows) if shard.weights is None else shard.weights.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class View(ABC):
    """`fitted` is always dimensions x rows: the fit's value, or the log of its relative risk."""

    is_about_mean: ClassVar[bool] = True
    explained = staticmethod(Target.explained)
    prior: float = 1
    sign: int = 1
    is_tail: bool = False

    @abstractmethod
    def encode(self, shard: Shard) -> Encoded: ...

    @abstractmethod
    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        """Sums that add up over shards, and give the level that the fit leaves open."""

    @abstractmethod
    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors: ...

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        """For the residuals of this fit, of which these rows are a sample."""
        return self

    def as_steps(self, effects: Floats) -> Floats:
        """From errors per unit of weight, to the scale of `fitted`."""
        return effects

    def own_errors(self, encoded: Encoded, fitted: Floats) -> Errors:
        """With the baseline of these rows alone."""
        return self.errors(encoded, fitted, self.baseline(encoded, fitted))


@dataclass(frozen=True, kw_only=True)
class Numbers(View):
    is_about_mean: ClassVar[bool] = False
    parts: tuple[PerRow, ...]  # Each gives some dimensions.
    weights: PerRow = weights_of
    has_heavy_tails: bool = False
    cap: float | None = None

    def encode(self, shard: Shard) -> Encoded:
        values = np.concatenate([part(shard) for part in self.parts], dtype=np.float32)
        return Encoded(values, self.weights(shard), ones(shard.n_rows))

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        sums = (self._left(encoded, fitted) * encoded.weights).sum(axis=1, dtype=np.float64)
        return np.append(sums, encoded.weights.sum(dtype=np.float64))

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        levels = (baseline[:-1, np.newaxis] / baseline[-1]).astype(np.float32)
        values = (self._left(encoded, fitted) - levels) * encoded.weights
        return Errors(values, encoded.weights, encoded.sizes, self._variance(encoded.sizes))

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        if not (self.has_heavy_tails and fitted.any()):  # A fit narrows the bulk, and leaves the tails.
            return self
        return replace(self, cap=CAP_OF_HEAVY_TAILS * float((encoded.values - fitted).std()))

    def _left(self, encoded: Encoded, fitted: Floats) -> Floats:
        left = encoded.values - fitted
        return left if self.cap is None else np.clip(left, -self.cap, self.cap)

    def _variance(self, sizes: Floats) -> Floats:
        return sizes


@dataclass(frozen=True, kw_only=True)
class Means(Numbers):
    is_about_mean: ClassVar[bool] = True
    staying: PerRow  # The part of the weights that does not follow the target
    square_term: float = 0

    def encode(self, shard: Shard) -> Encoded:
        return super().encode(shard)._replace(sizes=self.staying(shard))

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        return replace(self, square_term=_square_term(self.own_errors(encoded, fitted).values[0], encoded.sizes))

    def _variance(self, sizes: Floats) -> Floats:
        return np.asarray(sizes + self.square_term * sizes * sizes)


@dataclass(frozen=True, kw_only=True)
class _Events(View):
    explained = staticmethod(Events.explained)

    def as_steps(self, effects: Floats) -> Floats:
        return np.log(factors_of_risk(effects))


@dataclass(frozen=True, kw_only=True)
class Counts(_Events):
    largest_count: float
    largest_exposure: float
    overdispersion: float = 0  # The square term before any fit, which weighs long exposures down
    square_term: float = 0

    @classmethod
    def of(cls, examples: Shard, sample: Shard) -> "Counts":
        assert examples.exposure is not None
        plain = cls(largest_count=examples.outputs[0].values.max(), largest_exposure=examples.exposure.max())
        return replace(
            plain, overdispersion=plain.tuned(plain.encode(sample), np.zeros((1, sample.n_rows))).square_term
        )

    def encode(self, shard: Shard) -> Encoded:
        assert shard.exposure is not None
        counts = (shard.outputs[0].values.to_numpy() / self.largest_count).astype(np.float32)
        exposure = (shard.exposure / self.largest_exposure).astype(np.float32)
        return Encoded(counts[np.newaxis], weights_of(shard) / (1 + self.overdispersion * exposure), exposure)

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        events_and_exposure = np.array([encoded.values[0], encoded.sizes * np.exp(fitted[0])])
        return np.asarray((events_and_exposure * encoded.weights).sum(axis=1, dtype=np.float64))

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        at_risk, weights = encoded.sizes * np.exp(fitted[0]), encoded.weights
        expected = at_risk * weights * float(baseline[0] / baseline[1])
        variance = weights * weights * (at_risk + self.square_term * at_risk * at_risk)
        return Errors(encoded.values * weights - expected, expected, expected, variance)

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        errors = self.own_errors(encoded, fitted).values[0] / np.maximum(encoded.weights, _TINY)
        return replace(self, square_term=_square_term(errors, encoded.sizes * np.exp(fitted[0])))


@dataclass(frozen=True, kw_only=True)
class Survival(_Events):
    """The baseline hazard is constant between knots, and has a step of its own at each, for tied times."""

    knots: Floats

    @classmethod
    def of(cls, examples: Shard) -> "Survival":
        times, shares = examples.outputs[0].values.to_numpy(), np.linspace(0, 1, _KNOTS_OF_TIME)
        knots = np.concatenate([np.quantile(own, shares, method="lower") for own in (times, times[examples.event])])
        # Nothing happens before time 0, and every row is at risk from then on.
        return cls(knots=np.unique(np.r_[-1, 0, knots, np.nextafter(knots[knots > 0], 0)]))

    def encode(self, shard: Shard) -> Encoded:
        """A row's size is its time, counted in knots."""
        assert shard.event is not None
        places = np.interp(shard.outputs[0].values.to_numpy(), self.knots, np.arange(len(self.knots)))
        return Encoded(shard.event.astype(np.float32)[np.newaxis], weights_of(shard), places)

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        """By step: its events, the risk of the rows that end in it, and what those miss of the step."""
        steps, risks = np.ceil(encoded.sizes).astype(np.intp), np.exp(fitted[0]) * encoded.weights
        per_row = encoded.values[0] * encoded.weights, risks, risks * (steps - encoded.sizes)
        return np.array([np.bincount(steps, own, len(self.knots)) for own in per_row])

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        events, ending, missed = baseline
        hazards = events / np.maximum(ending[::-1].cumsum()[::-1] - missed, _TINY)
        steps = np.ceil(encoded.sizes).astype(np.intp)
        cumulative = hazards.cumsum()[steps] - hazards[steps] * (steps - encoded.sizes)
        expected = (np.exp(fitted[0]) * encoded.weights * np.maximum(cumulative, 0)).astype(np.float32)
        return Errors(encoded.values * encoded.weights - expected, expected, expected, expected * encoded.weights)


def _square_term(errors: Array, sizes: Array) -> float:
    mean = float(sizes.mean(dtype=np.float64))
    return float(fit_variance(errors.astype(np.float64), sizes / mean)[1]) / mean
