"""What a fit leaves in every shard, centred and scaled by all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ..._data.sharded.shards import Shard, Shards
from ..._data.sharded.table import ShardedTable
from ..._utils.arrays import Floats
from .targets import Encoded, Errors, Target

# A fit as any shard can apply it. It gives dimensions x rows for each target.
Predictor: TypeAlias = Callable[[Shard], list[Floats]]

_NOTHING_LEFT = 1e-9  # Of the variance before any fit


class Residual(NamedTuple):
    """One target's errors in some rows, on the scale of the statistics."""

    values: Floats  # Dimensions x rows, uncorrelated, each with the variance below
    mass: Floats  # Per row: a bin's sum of values over its mass is what the fit misses there
    weights: Floats  # Per row, of any scale: how its value moves with the target's level
    variance: Floats  # Per row, with mean 1
    floor: Floats | None  # As in `Errors`


class Scaling(NamedTuple):
    """The constants that turn any row's errors into its residual."""

    target: Target
    whitening: Floats  # Dimensions of the residual x those of the errors
    mean_variance: float

    def __call__(self, errors: Errors) -> Residual:
        values = self.whitening @ errors.values if self.whitening.size > 1 else self.whitening * errors.values
        variance = _scaled(errors.variance, 1 / self.mean_variance)
        if errors.floor is None:
            mass = _scaled(errors.mass, self.mean_variance**-0.5)
            return Residual(values, mass, mass, variance, None)
        factor = float(self.whitening[0, 0])
        return Residual(values, _scaled(errors.mass, factor), errors.weights, variance, errors.floor * factor)


def _scaled(values: Floats, factor: float) -> Floats:
    return values if factor == 1 else values * np.float32(factor)


@dataclass(frozen=True, kw_only=True)
class Residuals:
    """Each list has an entry for each target, and so have the values of the shards."""

    table: ShardedTable
    targets: list[Target]
    predictor: Predictor
    baselines: list[Floats]
    fitted: Shards[list[Floats]]
    errors: Shards[list[Errors]]
    variances: list[float]  # Of the errors
    scalings: dict[int, Scaling]  # By the target's number, if anything is left of it

    @classmethod
    def of(
        cls,
        table: ShardedTable,
        encoded: Shards[list[Encoded]],
        targets: list[Target],
        predictor: Predictor,
        first_variances: list[float] | None = None,
    ) -> Self:
        """`first_variances` are those before any fit."""
        fitted = table.shards.derive(predictor)
        baselines = encoded.total(partial(_baselines, targets), fitted)
        errors = encoded.derive(partial(_errors, targets, baselines), fitted)
        scalings, variances = {}, []
        for number, (products, sums) in enumerate(errors.total(_moments)):
            covariance, mean_variance = products / table.n_rows, float(sums[0] / table.n_rows)
            variances.append(float(np.trace(covariance)))
            least = _NOTHING_LEFT * (first_variances or variances)[number]
            target = targets[number]
            if target.is_about_mean and not target.has_random_variance and variances[number] > least:
                # A few rows of large variance may all be quiet by chance, so the smaller rows have a say too.
                covariance = np.maximum(covariance, mean_variance * sums[1] / sums[2])
            if len(whitening := _whitening(covariance, least)):
                scalings[number] = Scaling(target, whitening, mean_variance)
        return cls(
            table=table,
            targets=targets,
            predictor=predictor,
            baselines=baselines,
            fitted=fitted,
            errors=errors,
            variances=variances,
            scalings=scalings,
        )

    @property
    def main_scalings(self) -> dict[int, Scaling]:
        return {number: scaling for number, scaling in self.scalings.items() if not scaling.target.is_tail}

    def fitted_in(self, sample: Shard) -> list[Floats]:
        return self.fitted.only() if self._is_the_table(sample) else self.predictor(sample)

    def errors_in(self, sample: Shard) -> list[Errors]:
        if self._is_the_table(sample):
            return self.errors.only()
        return _errors(self.targets, self.baselines, encode_all(self.targets, sample), self.predictor(sample))

    def _is_the_table(self, sample: Shard) -> bool:
        return self.table.is_one_shard and sample.n_rows == self.table.n_rows

    def in_sample(self, sample: Shard) -> dict[int, Residual]:
        errors = self.errors_in(sample)
        return {number: scaling(errors[number]) for number, scaling in self.scalings.items()}


def encode_all(targets: list[Target], shard: Shard) -> list[Encoded]:
    return [target.encode(shard) for target in targets]


def _baselines(targets: list[Target], encoded: list[Encoded], fitted: list[Floats]) -> list[Floats]:
    return [target.baseline(encoded[number], fitted[number]) for number, target in enumerate(targets)]


def _errors(
    targets: list[Target], baselines: list[Floats], encoded: list[Encoded], fitted: list[Floats]
) -> list[Errors]:
    return [target.errors(encoded[number], fitted[number], baselines[number]) for number, target in enumerate(targets)]


def _moments(errors: list[Errors]) -> list[list[Floats]]:
    """For each target: the errors' cross products, and the sums of the variance, errors² / deviation and deviation."""
    moments: list[list[Floats]] = []
    for left in errors:
        values, sums = left.values.astype(np.float64), np.zeros(3)
        sums[0] = left.variance.sum(dtype=np.float64)
        if left.floor is not None:
            deviations = np.sqrt(left.variance, dtype=np.float64)
            sums[1:] = np.sum(values[0] ** 2 / np.maximum(deviations, 1e-15)), deviations.sum()
        moments.append([values @ values.T, sums])
    return moments


def _whitening(covariance: Floats, least_variance: float) -> Floats:
    """It makes uncorrelated dimensions of variance 1, the largest first, without those that hold nothing."""
    variances, directions = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > least_variance + 1e-6 * variances.max())[::-1]
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T, np.float32)
