"""The kinds of target. Given a fit, each says what is left of every row, and how much that varies.

A target holds no rows, so the same object serves every shard. `fitted` is always dimensions x rows: the fit's value, or
the log of its relative risk.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from ..._data.hazards import Hazards
from ..._data.sharded.shards import Shard
from ..._data.strata import Strata
from ..._utils.arrays import Array, Floats

PerRow: TypeAlias = Callable[[Shard], Floats]

_CAP_OF_HEAVY_TAILS = 1.5  # Deviations
_LARGEST_STEP = 5.0  # As a factor of the rate, up or down
_ROWS_FOR_VARIANCE = 30_000
_SQUARE_TERMS = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 100])
_KNOTS_OF_TIME = 1000
_TINY = 1e-30


class Encoded(NamedTuple):
    """The target in one shard's rows."""

    values: Floats  # Dimensions x rows: the target, or its events
    weights: Floats
    sizes: Floats  # What else a kind needs of each row: the weight that stays with it, its exposure, or its time
    strata: Strata | None


class Errors(NamedTuple):
    """What a fit leaves in one shard's rows, on any scale."""

    values: Floats  # Dimensions x rows: observed less expected, times the rows' weights
    weights: Floats  # A bin's sum of values over its sum of these is what the fit misses there.
    mass: Floats  # The part of those weights that a shuffle leaves in place
    variance: Floats  # What the fit expects of the squared values
    floor: Floats | None = None  # How far a value could lie below 0, if the question is about the mean


def ones(n_rows: int) -> Floats:
    return np.broadcast_to(np.float32(1), n_rows)


def weights_of(shard: Shard) -> Floats:
    return ones(shard.n_rows) if shard.weights is None else shard.weights.astype(np.float32)


def _with_factors(weights: Floats, shard: Shard) -> Floats:
    return weights if shard.weight_factors is None else weights * shard.weight_factors


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """One view of `y`. A call scans one or several, and a column keeps its best score."""

    is_about_mean: ClassVar[bool] = True  # The null lets a column change the spread. There is then one dimension.
    is_additive: ClassVar[bool] = True  # A step of the fit takes just as much off the errors.
    has_random_variance: ClassVar[bool] = False  # A row's variance depends on its outcome.
    prior: float = 1  # Its weight among the views
    sign: int = 1  # 1 if its one dimension rises with `y`, -1 if it falls, 0 if it has several
    is_tail: bool = False
    is_tamed: bool = False  # A second view of the mean of a number with a heavy tail

    @abstractmethod
    def encode(self, shard: Shard) -> Encoded: ...

    @abstractmethod
    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        """Sums that add up over shards, and give the level that the fit leaves open."""

    @abstractmethod
    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors: ...

    def errors_alone(self, encoded: Encoded, fitted: Floats) -> Errors:
        """The errors against the baseline of these rows alone."""
        return self.errors(encoded, fitted, self.baseline(encoded, fitted))

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        """A copy that suits the errors of this fit, of which these rows are a sample."""
        return self

    def as_steps(self, effects: Floats) -> Floats:
        """From errors per unit of weight to the scale of `fitted`."""
        return effects

    @staticmethod
    def explained(sums: Floats, mass: Floats) -> Floats:
        """The fall in deviance if rows with this sum of residuals and this mass got a level of their own."""
        return np.asarray(sums * sums / np.maximum(mass, _TINY))


@dataclass(frozen=True, kw_only=True)
class Numbers(Target):
    """Numbers, or classes as points in space, under the null that a column is independent of them."""

    is_about_mean: ClassVar[bool] = False
    parts: tuple[PerRow, ...]  # Each gives some dimensions.
    weights: PerRow = weights_of
    has_heavy_tails: bool = False
    cap: float | None = None

    def encode(self, shard: Shard) -> Encoded:
        values = np.concatenate([part(shard) for part in self.parts], dtype=np.float32)
        weights, staying = _with_factors(self.weights(shard), shard), _with_factors(self._staying(shard), shard)
        return Encoded(values, weights, staying, shard.strata)

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        if encoded.strata is not None:  # They hold the level.
            return np.zeros(1)
        sums = (self._left(encoded, fitted) * encoded.weights).sum(axis=1, dtype=np.float64)
        return np.append(sums, encoded.weights.sum(dtype=np.float64))

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        left = self._left(encoded, fitted)
        if encoded.strata is None:
            left -= (baseline[:-1, np.newaxis] / baseline[-1]).astype(np.float32)
        elif self.cap is not None:
            left = encoded.strata.remove(left, encoded.weights)
        left *= encoded.weights
        return Errors(left, encoded.weights, encoded.sizes, self._variance(encoded.sizes))

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        if not (self.has_heavy_tails and fitted.any()):  # A fit narrows the bulk, and leaves the tails.
            return self
        return replace(self, cap=_CAP_OF_HEAVY_TAILS * float(self._left(encoded, fitted).std()))

    def _left(self, encoded: Encoded, fitted: Floats) -> Floats:
        left: Floats = encoded.values - fitted
        if encoded.strata is not None:
            left = encoded.strata.remove(left, encoded.weights)
        return left if self.cap is None else np.clip(left, -self.cap, self.cap)

    def _staying(self, shard: Shard) -> Floats:
        return ones(shard.n_rows)

    def _variance(self, sizes: Floats) -> Floats:
        return sizes if sizes.strides == (0,) else sizes * sizes  # Ones are kept as one number.


@dataclass(frozen=True, kw_only=True)
class Means(Numbers):
    """One number, or the flag of one class, under the null that a column says nothing of its weighted mean."""

    is_about_mean: ClassVar[bool] = True
    staying: PerRow  # The part of the weights that does not follow the target
    lowest: float
    square_term: float = 0

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        errors = super().errors(encoded, fitted, baseline)
        return errors._replace(floor=(encoded.values[0] - np.float32(self.lowest)) * errors.weights - errors.values[0])

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        if np.ptp(encoded.sizes) == 0:
            return self
        return replace(self, square_term=_square_term(self.errors_alone(encoded, fitted).values[0], encoded.sizes))

    def _staying(self, shard: Shard) -> Floats:
        return self.staying(shard)

    def _variance(self, sizes: Floats) -> Floats:
        return np.asarray(sizes + self.square_term * sizes * sizes) if self.square_term else sizes


@dataclass(frozen=True, kw_only=True)
class _Events(Target):
    """An error is a row's observed less its expected events. By bin, that gives Poisson's or the log-rank test."""

    is_additive: ClassVar[bool] = False

    def as_steps(self, effects: Floats) -> Floats:
        return np.asarray(np.log(np.clip(1 + effects, 1 / _LARGEST_STEP, _LARGEST_STEP)))

    @staticmethod
    def explained(sums: Floats, mass: Floats) -> Floats:
        observed = np.maximum(mass + sums, _TINY)
        return np.asarray(2 * (observed * np.log(observed / np.maximum(mass, _TINY)) - (observed - mass)))

    @staticmethod
    def _risks(fitted: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(fitted[0], -20, 20)))

    @staticmethod
    def _errors(encoded: Encoded, expected: Floats, variance: Floats) -> Errors:
        """`expected` includes the weights, and each group's own baseline."""
        expected = expected.astype(np.float32, copy=False)
        values: Floats = encoded.values * encoded.weights - expected
        if encoded.strata is not None and encoded.strata.crossed is not None:
            values = encoded.strata.remove(values / np.maximum(expected, _TINY), expected) * expected
        return Errors(values, expected, expected, variance.astype(np.float32, copy=False), floor=expected)


@dataclass(frozen=True, kw_only=True)
class Counts(_Events):
    largest_count: float
    largest_exposure: float
    # With overdispersion, a long exposure says less than its length, as in a negative binomial model. Weighing it down
    # also keeps a few huge rows from deciding the test.
    overdispersion: float = 0
    square_term: float = 0

    @classmethod
    def of(cls, examples: Shard, sample: Shard) -> "Counts":
        assert examples.exposure is not None
        plain = cls(largest_count=examples.outputs[0].values.max(), largest_exposure=examples.exposure.max())
        without_fit = plain.tuned(plain.encode(sample), np.zeros((1, sample.n_rows)))
        return replace(plain, overdispersion=without_fit.square_term)

    def encode(self, shard: Shard) -> Encoded:
        assert shard.exposure is not None
        counts = (shard.outputs[0].values.to_numpy() / self.largest_count).astype(np.float32)
        exposure = (shard.exposure / self.largest_exposure).astype(np.float32)
        weights = _with_factors(weights_of(shard), shard) / (1 + self.overdispersion * exposure)
        return Encoded(counts[np.newaxis], weights, exposure, shard.strata)

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        """The events and the exposure at risk, each by group."""
        per_row = np.array([encoded.values[0], encoded.sizes * self._risks(fitted)]) * encoded.weights
        if encoded.strata is None:
            return np.asarray(per_row.sum(axis=1, keepdims=True, dtype=np.float64))
        return np.array([np.bincount(encoded.strata.groups, values) for values in per_row])

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        rates = (baseline[0] / np.maximum(baseline[1], 1e-300)).astype(np.float32)
        expected = encoded.sizes * self._risks(fitted) * rates[0 if encoded.strata is None else encoded.strata.groups]
        variance = encoded.weights**2 * (expected + self.square_term * expected * expected)
        return self._errors(encoded, expected * encoded.weights, variance)

    def tuned(self, encoded: Encoded, fitted: Floats) -> Self:
        errors, weights = self.errors_alone(encoded, fitted), np.maximum(encoded.weights, _TINY)
        square_term = _square_term(errors.values[0] / weights, errors.weights / weights)
        return replace(self, square_term=square_term)


@dataclass(frozen=True, kw_only=True)
class Survival(_Events):
    """The baseline hazard is constant between knots, and has a step of its own at each, for tied times."""

    has_random_variance: ClassVar[bool] = True
    knots: Floats

    @classmethod
    def of(cls, examples: Shard, *, is_whole_table: bool) -> "Survival":
        times, shares = examples.outputs[0].values.to_numpy(), np.linspace(0, 1, _KNOTS_OF_TIME)
        if is_whole_table:  # Every time is a knot, which gives Breslow's estimate exactly.
            return cls(knots=np.unique(np.r_[-1, times]))
        knots = np.concatenate([np.quantile(some, shares, method="lower") for some in (times, times[examples.event])])
        # Nothing happens before time 0, and every row is at risk from then on.
        return cls(knots=np.unique(np.r_[-1, 0, knots, np.nextafter(knots[knots > 0], 0)]))

    def encode(self, shard: Shard) -> Encoded:
        """A row's size is its time, counted in knots."""
        assert shard.event is not None
        places = np.interp(shard.outputs[0].values.to_numpy(), self.knots, np.arange(len(self.knots)))
        events = shard.event.astype(np.float32)[np.newaxis]
        return Encoded(events, _with_factors(weights_of(shard), shard), places, shard.strata)

    def baseline(self, encoded: Encoded, fitted: Floats) -> Floats:
        """By step: its events, the risk of the rows that end in it, and what those miss of the step."""
        steps, risks = np.ceil(encoded.sizes).astype(np.intp), self._risks(fitted) * encoded.weights
        per_row = encoded.values[0] * encoded.weights, risks, risks * (steps - encoded.sizes)
        return np.array([np.bincount(steps, values, len(self.knots)) for values in per_row])

    def errors(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Errors:
        expected = self.expected(encoded, fitted, baseline)
        return self._errors(encoded, expected, expected * encoded.weights)

    def expected(self, encoded: Encoded, fitted: Floats, baseline: Floats) -> Floats:
        """Each row's expected events, times its weight."""
        risks = self._risks(fitted) * encoded.weights
        if encoded.strata is not None:  # Each group has a hazard of its own.
            return Hazards(encoded.sizes, encoded.strata.groups).expected(encoded.values[0] * encoded.weights, risks)
        events, ending, missed = baseline
        hazards = events / np.maximum(ending[::-1].cumsum()[::-1] - missed, _TINY)
        steps = np.ceil(encoded.sizes).astype(np.intp)
        cumulative = hazards.cumsum()[steps] - hazards[steps] * (steps - encoded.sizes)
        return np.asarray(risks * np.maximum(cumulative, 0))


def _square_term(errors: Array, sizes: Array) -> float:
    """The k with which a multiple of size + k x size² fits the squared errors best.

    The first term is that of a Poisson count, or of a weight that is a precision. The second is that of
    overdispersion, or of a weight that multiplies the error. The fit is by the normal likelihood (Carroll and Ruppert,
    1988), weighed so that neither the few largest rows nor the many smallest decide.
    """
    mean = float(sizes.mean(dtype=np.float64))
    if mean == 0:  # The sample has no event.
        return 0
    rows = slice(None, None, len(sizes) // _ROWS_FOR_VARIANCE + 1)
    sizes, squares = np.maximum(sizes[rows] / np.float64(mean), 1e-12), np.square(errors[rows], dtype=np.float64)
    weights = np.sqrt(sizes) / np.sqrt(sizes).sum()
    variances = sizes + _SQUARE_TERMS[:, np.newaxis] * sizes * sizes
    scales = np.maximum((squares / variances) @ weights, 1e-300)
    return float(_SQUARE_TERMS[np.argmin(np.log(variances) @ weights + np.log(scales))]) / mean
