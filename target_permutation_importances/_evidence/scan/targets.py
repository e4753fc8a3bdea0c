"""The target: for a fit so far, each row's residual and its variance. It knows nothing of columns."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..._data.strata import Strata
from ..._utils.arrays import Floats

NOTHING_LEFT = 1e-9
CAP_OF_HEAVY_TAILS = 1.5  # Deviations
_ROWS_FOR_VARIANCE = 30_000
_SQUARE_TERMS = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 100])


class Residual(NamedTuple):
    values: Floats  # Dimensions x rows, uncorrelated, each with the variance below
    mass: Floats  # Per row: a bin's sum of values over its mass is what the fit misses there
    weights: Floats  # Per row, of any scale: how its value moves with the target's level
    variance: Floats  # Per row, with mean 1
    skews: Floats  # Per dimension: the third and the fourth cumulant, over the variance
    kurtoses: Floats
    is_about_mean: bool  # The null lets a column change the residual's spread. It then has one dimension.
    prior: float  # The weight of this view of the target among the others
    sign: int  # 1 if its one dimension rises with the target, -1 if it falls, 0 if it has several


class Target(ABC):
    """One view of the target, and a fit to it."""

    mass: Floats  # Per row
    fitted: Floats  # Dimensions x rows
    is_tail = False

    @property
    @abstractmethod
    def errors(self) -> Floats:
        """Dimensions x rows: observed less expected, times the rows' weights."""

    @abstractmethod
    def advance(self, steps: Floats) -> None:
        """Improve the fit, by dimensions x rows of errors per unit of mass."""

    @abstractmethod
    def settle(self) -> None:
        """After some steps, fit the baseline again."""

    @abstractmethod
    def residual(self, link: Floats | None = None) -> Residual | None:
        """`None` if nothing is left to explain. `link` is one more step, taken for this residual alone."""

    def shift(self, steps: Floats) -> None:
        """`advance` by a step of Newton's method in the linear predictor, and `settle`."""
        self.advance(steps)
        self.settle()

    @staticmethod
    def explained(sums: Floats, mass: Floats) -> Floats:
        """The fall in deviance if rows with this sum of residuals and this mass got a level of their own."""
        return np.asarray(sums * sums / np.maximum(mass, 1e-30))

    def deviance(self, residual: Residual) -> float:
        return float(self.explained(residual.values, residual.mass).sum(dtype=np.float64))


class Numbers(Target):
    """Numbers, or classes as points in space, under the null that a column is independent of them.

    A row's weight is the product of `moving`, which is shuffled with the target, and `staying`.
    """

    def __init__(
        self,
        values: Floats,
        *,
        moving: Floats,
        staying: Floats,
        baseline: Strata,
        prior: float,
        sign: int,
        is_tail: bool = False,
        has_heavy_tails: bool = False,
    ) -> None:
        self._moving, self._staying, self._baseline = moving, staying, baseline
        self._prior, self._sign, self._has_heavy_tails = prior, sign, has_heavy_tails
        self.is_tail = is_tail
        weights = moving * staying
        self.mass = (weights / weights.mean(dtype=np.float64)).astype(np.float32)
        self._target = baseline.remove(values, self.mass)
        self._left, self._steps = self._target.copy(), np.zeros_like(self._target)

    @property
    def fitted(self) -> Floats:  # type: ignore[override]
        # Not the target less what is left: its rounding would depend on the target, and part rows with equal fits.
        return self._baseline.remove(self._steps, self.mass)

    @property
    def errors(self) -> Floats:
        return self._left * self.mass

    def advance(self, steps: Floats) -> None:
        self._left -= steps
        self._steps += steps

    def settle(self) -> None:
        self._left = self._baseline.remove(self._left, self.mass)

    def residual(self, link: Floats | None = None) -> Residual | None:
        left = self._left if link is None else self._left - link
        if self._has_heavy_tails and link is not None:  # The fit has narrowed the bulk, and left the tails.
            cap = CAP_OF_HEAVY_TAILS * left.std()
            left = np.clip(left, -cap, cap)
        values = _whitened(self._baseline.remove(left, self._moving) * self._moving)
        if len(values) == 0:
            return None
        deviations = self._staying / np.sqrt(np.mean(self._staying**2, dtype=np.float64)).astype(np.float32)
        skews, kurtoses = shape_of_values(values, np.ones(1))
        return Residual(
            values=values * deviations,
            mass=deviations,
            weights=deviations,
            variance=deviations * deviations,
            skews=skews,
            kurtoses=kurtoses,
            is_about_mean=False,
            prior=self._prior,
            sign=self._sign,
        )


class Means(Numbers):
    """One number, or the flag of one class, under the null that a column says nothing of its weighted mean."""

    def residual(self, link: Floats | None = None) -> Residual | None:
        left = self._left if link is None else self._baseline.remove(self._left - link, self.mass)
        errors = left[0] * self.mass
        if np.mean(errors * errors, dtype=np.float64) < NOTHING_LEFT * np.mean((self._target * self.mass) ** 2):
            return None
        variance = variance_by_size(errors, self._staying)
        residual = about_mean(errors, self._staying, variance, prior=self._prior, sign=self._sign)
        return residual._replace(weights=self.mass)


def about_mean(errors: Floats, mass: Floats, variance: Floats, *, prior: float, sign: int) -> Residual:
    """`variance` is scaled up to the errors' mean square, if that is larger."""
    mean_variance = np.mean(variance, dtype=np.float64)
    deviation = np.sqrt(max(np.mean(np.square(errors, dtype=np.float64)), mean_variance))
    values, variance = (errors / deviation)[np.newaxis], variance / mean_variance
    skews, kurtoses = shape_of_values(values, variance)
    mass = (mass / deviation).astype(np.float32)
    return Residual(
        values=values.astype(np.float32),
        mass=mass,
        weights=mass,
        variance=variance.astype(np.float32),
        skews=skews,
        kurtoses=kurtoses,
        is_about_mean=True,
        prior=prior,
        sign=sign,
    )


def variance_by_size(errors: Floats, sizes: Floats) -> Floats:
    sizes = sizes / sizes.mean(dtype=np.float64)
    scale, square_term = fit_variance(errors, sizes)
    return np.asarray(scale * (sizes + square_term * sizes * sizes))


def fit_variance(errors: Floats, sizes: Floats) -> tuple[np.float64, np.float64]:
    """The c and k with which c x (size + k x size²) fits the squared errors best, for sizes of mean 1.

    The first term is that of a Poisson count, or of a weight that is a precision. The second is that of
    overdispersion, or of a weight that multiplies the error. The fit is by the normal likelihood (Carroll and Ruppert,
    1988), weighed so that neither the few largest rows nor the many smallest decide.
    """
    rows = slice(None, None, len(sizes) // _ROWS_FOR_VARIANCE + 1)
    own, squares = np.maximum(sizes[rows], 1e-12), errors[rows] ** 2
    weights = np.sqrt(own) / np.sqrt(own).sum()
    variances = own + _SQUARE_TERMS[:, np.newaxis] * own * own
    scales = np.maximum((squares / variances) @ weights, 1e-300)
    best = np.argmin(np.log(variances) @ weights + np.log(scales))
    return scales[best], _SQUARE_TERMS[best]


def shape_of_values(values: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """For each dimension of values with a mean variance of 1: its skewness, and its excess kurtosis or 0."""
    squares = values * values
    skews = (squares * values).mean(axis=1, dtype=np.float64)
    kurtoses = (squares * squares).mean(axis=1, dtype=np.float64) - 3 * np.mean(variance * variance, dtype=np.float64)
    return skews.astype(np.float32), np.maximum(kurtoses, 0).astype(np.float32)


def _whitened(values: Floats) -> Floats:
    covariance = np.einsum("ij,kj->ik", values, values, dtype=np.float64) / values.shape[1]
    return np.asarray(whitening(covariance, NOTHING_LEFT) @ values)


def whitening(covariance: Floats, least_variance: float) -> Floats:
    """It makes uncorrelated dimensions of variance 1, the largest first, without those that hold nothing."""
    variances, directions = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > least_variance + 1e-6 * variances.max())[::-1]
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T, np.float32)
