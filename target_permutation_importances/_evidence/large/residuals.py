"""What a fit leaves in every shard, centred and scaled by all rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._data.sharded.shards import Shard, Shards
from ..._utils.arrays import Floats
from ..scan.targets import NOTHING_LEFT, Residual, whitening
from .fit import Formula
from .views import Encoded, Errors, View


class Leftover(NamedTuple):
    """One view of the target with its fit, and the constants that turn any row's error into its residual."""

    view: View
    formula: Formula
    baseline: Floats
    whitening: Floats  # It has no rows if nothing is left.
    mean_variance: float

    def residual(self, errors: Errors) -> Residual:
        view, shape = self.view, np.zeros(len(self.whitening), np.float32)  # Its sums tell the shape.
        return Residual(
            values=self.whitening @ errors.values if self.whitening.size > 1 else self.whitening * errors.values,
            mass=errors.mass * self.whitening[0] if view.is_about_mean else errors.mass,
            weights=errors.weights if view.is_about_mean else errors.mass,
            variance=errors.variance / self.mean_variance if view.is_about_mean else errors.variance,
            skews=shape,
            kurtoses=shape,
            is_about_mean=view.is_about_mean,
            prior=view.prior,
            sign=view.sign,
        )

    def of_sample(self, sample: Shard) -> Residual:
        return self.residual(self.view.errors(self.view.encode(sample), self.formula(sample.binned), self.baseline))


@dataclass(frozen=True)
class Residuals:
    """The values of the shards have an entry for each view."""

    leftovers: dict[int, Leftover]  # By view, if anything is left of it
    fitted: Shards[list[Floats]]
    errors: Shards[list[Errors]]
    variances: list[float]  # Of the errors


def encode_all(views: list[View], shard: Shard) -> list[Encoded]:
    return [view.encode(shard) for view in views]


def take_residuals(
    shards: Shards[Shard],
    encoded: Shards[list[Encoded]],
    fits: list[tuple[View, Formula]],
    first_variances: list[float] | None,
) -> Residuals:
    views, formulas = [view for view, _ in fits], [formula for _, formula in fits]
    fitted = shards.derive(partial(_fitted, formulas))
    baselines = encoded.total(partial(_baselines, views), fitted)
    errors = encoded.derive(partial(_errors, views, baselines), fitted)
    leftovers, variances = {}, []
    for number, (n_rows, products, variance) in enumerate(errors.total(_moments)):
        variances.append(float(np.trace(products) / n_rows))
        own = whitening(products / n_rows, NOTHING_LEFT * (first_variances or variances)[number])
        if len(own):
            leftovers[number] = Leftover(*fits[number], baselines[number], own, float(variance / n_rows))
    return Residuals(leftovers, fitted, errors, variances)


def _fitted(formulas: list[Formula], shard: Shard) -> list[Floats]:
    return [formula(shard.binned) for formula in formulas]


def _baselines(views: list[View], encoded: list[Encoded], fitted: list[Floats]) -> list[Floats]:
    return [view.baseline(encoded[number], fitted[number]) for number, view in enumerate(views)]


def _errors(views: list[View], baselines: list[Floats], encoded: list[Encoded], fitted: list[Floats]) -> list[Errors]:
    return [view.errors(encoded[number], fitted[number], baselines[number]) for number, view in enumerate(views)]


def _moments(errors: list[Errors]) -> list[list[Floats]]:
    def of(own: Errors) -> list[Floats]:
        values = own.values.astype(np.float64)
        return [np.array(values.shape[1]), values @ values.T, np.asarray(own.variance.sum(dtype=np.float64))]

    return [of(own) for own in errors]
