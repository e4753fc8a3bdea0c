"""Effects in dependent rows: inside the groups where they lie there, with intervals that allow for the structure."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._data.shuffles import Shuffle
from ..._data.strata import Strata
from ..._utils.arrays import Floats, Integers
from ..waves.fit import line_in_time, of_variance_1
from ..waves.layout import Layout
from ..waves.power import Power
from ..waves.transform import BETWEEN, PERIODS, ROWS, WITHIN, Waves
from ..waves.whitening import orthonormalising
from .effect import Effect

_SHARE_OF_THE_EVIDENCE = 0.5  # With so much inside the groups, an effect is shown there.
_BEYOND_DOUBT = 100  # As it is with such a chi-squared
_ROWS_OF_A_SAMPLE, _FEWEST_ROWS_OF_A_BIN = 50_000, 200
_MOST_LEVERAGE = 0.7
_WAVES_OF_THE_LEVEL = 3  # The slowest stand in for the error of a series' mean.


class Binning(NamedTuple):
    codes: Integers  # Per row: its bin of the effect
    values: Floats | None  # Per row, of a column with an order


class _Estimate(NamedTuple):
    shifts: Floats  # Dimensions x bins
    covariances: Floats
    evidence: float


@dataclass(frozen=True, kw_only=True)
class DependentEffects:
    """In a large table they are measured on whole groups or long stretches, unless those lack a bin."""

    shuffle: Shuffle
    strata: Strata | None
    targets: Floats  # Dimensions x rows, on the scale of the effects
    mass: Floats
    given: Floats | None  # Terms x rows

    def __call__(self, effect: Effect, binning: Binning, *, is_within: bool | None = None) -> tuple[Effect, bool]:
        """The effect, and whether it is the one inside the groups. By default that goes by where its evidence lies."""
        if self.shuffle.n_rows > 2 * _ROWS_OF_A_SAMPLE:
            rows = self._sampled_rows
            sizes = np.bincount(binning.codes[rows], minlength=len(effect.rows))
            if (sizes >= _FEWEST_ROWS_OF_A_BIN * (effect.rows > 0)).all():
                some = Binning(binning.codes[rows], None if binning.values is None else binning.values[rows])
                return self._on_sample(effect, some, is_within)
        return self._on_all_rows(effect, binning, is_within)

    @cached_property
    def _sampled_rows(self) -> Integers:
        return self.shuffle.sample_of(_ROWS_OF_A_SAMPLE)

    @cached_property
    def _on_sample(self) -> "_Regression":
        rows = self._sampled_rows
        strata = None if self.strata is None else self.strata.take(rows)
        given = None if self.given is None else self.given[:, rows]
        return _Regression(strata, self.shuffle.take(rows), self.targets[:, rows], self.mass[rows], given)

    @cached_property
    def _on_all_rows(self) -> "_Regression":
        return _Regression(self.strata, self.shuffle, self.targets, self.mass, self.given)


class _Regression:
    """Least squares on the bins' flags, with the variance that the waves of its errors show."""

    def __init__(
        self, strata: Strata | None, shuffle: Shuffle, targets: Floats, mass: Floats, given: Floats | None
    ) -> None:
        centred = targets - np.average(targets, axis=1, weights=mass, keepdims=True)
        sizes = np.abs(centred).max(axis=1) + 1e-300
        self._units = sizes * (
            np.sqrt(np.average(np.square(centred / sizes[:, np.newaxis]), axis=1, weights=mass)) + 1e-9
        )
        standard = (centred / self._units[:, np.newaxis]).astype(np.float32)
        self._strata, self._shuffle = strata, shuffle
        self._waves = Waves(Layout(shuffle), mass, standard[0])
        self._targets = self._split(standard, is_target=True)
        terms = np.vstack([line_in_time(shuffle), *([] if given is None else [of_variance_1(given)])])
        self._terms = self._split(terms)

    def __call__(self, effect: Effect, binning: Binning, is_within: bool | None) -> tuple[Effect, bool]:
        n_bins, weights = len(effect.rows), self._waves.weights
        rows = [*(binning.codes == np.arange(n_bins)[:, np.newaxis])]
        if binning.values is not None:  # A column also moves inside its bins, and a smooth one does little else.
            rows.append(_inside_bins(binning, weights))
        design = np.vstack([self._split(np.array(rows, np.float32)), self._terms])
        shares = np.bincount(binning.codes, weights, n_bins) / weights.sum(dtype=np.float64)
        contrasts = (np.eye(n_bins, len(design)) - np.pad(shares, (0, len(design) - n_bins))) * (shares > 0)[:, None]

        parts = [name for name in self._waves.parts if name != BETWEEN or not self._shuffle.is_within]
        inside = [name for name in parts if name in (ROWS, WITHIN)]
        varies_inside = any(design[:n_bins, self._waves.parts[name].span].any() for name in inside)
        if self._shuffle.groups is None or not varies_inside or is_within is False:
            estimate, is_within = self._estimate(design, contrasts, parts), False
        else:
            estimate = self._estimate(design, contrasts, inside)
            if is_within is None and estimate.evidence > _BEYOND_DOUBT:
                is_within = True
            elif is_within is None:
                overall = self._estimate(design, contrasts, self._waves.parts)
                is_within = estimate.evidence >= _SHARE_OF_THE_EVIDENCE * overall.evidence
                is_within = is_within or (self._shuffle.is_within and estimate.evidence > 0)
                estimate = estimate if is_within else overall
        return replace(effect, shifts=estimate.shifts, covariances=estimate.covariances), is_within

    def _split(self, rows: Floats, *, is_target: bool = False) -> Floats:
        rows = rows if self._strata is None else self._strata.remove(rows, self._waves.weights)
        return self._waves.split(rows, is_target=is_target)

    def _estimate(self, design: Floats, contrasts: Floats, parts: Collection[str]) -> _Estimate:
        power = Power(self._waves, parts, groups_differ=False)
        design = design * power.plain_gains
        rotation = orthonormalising(design)
        basis = rotation @ design
        influences = (contrasts @ rotation.T).astype(np.float32) @ basis  # Bins x waves
        leverages = np.minimum(np.einsum("ij,ij->j", basis, basis), _MOST_LEVERAGE)
        shifts, covariances, evidence = self._targets @ influences.T, [], 0.0
        for target, own in zip(self._targets, shifts, strict=True):
            errors = (target - basis @ target @ basis) * np.sqrt(power.inflation) / (1 - leverages)
            gains = power.gains(errors)
            products = influences * errors
            scatters = [products, influences * (gains > 0) / np.maximum(gains, 1e-30)]
            scatters += [np.add.reduceat(products, starts, axis=1) for starts in self._waves.clusterings]
            covariance = max(((scatter @ scatter.T).astype(np.float64) for scatter in scatters), key=np.trace)
            evidence += max(own @ np.linalg.pinv(covariance, rcond=1e-4, hermitian=True) @ own - len(own), 0)
            covariances.append(covariance + self._variance_of_level(target))
        units = self._units[:, np.newaxis]
        with np.errstate(over="ignore", invalid="ignore"):  # Near the largest float, the intervals are unknown.
            return _Estimate(shifts * units, np.array(covariances) * units[:, :, np.newaxis] ** 2, evidence)

    def _variance_of_level(self, target: Floats) -> float:
        """All bins share the error of the overall mean."""
        waves, variance = self._waves, 0.0
        if BETWEEN in waves.parts:
            variance += float(np.square(target[waves.parts[BETWEEN].span]).sum()) / waves.parts[BETWEEN].n_free
        if waves.layout.is_in_time:
            part = waves.parts[PERIODS if PERIODS in waves.parts else WITHIN]
            is_slowest = waves.frequencies[part.span] * part.size < _WAVES_OF_THE_LEVEL + 0.5
            variance += float(np.square(target[part.span][is_slowest]).sum()) / _WAVES_OF_THE_LEVEL
        return variance / waves.layout.n_rows


def _inside_bins(binning: Binning, weights: Floats) -> Floats:
    assert binning.values is not None
    is_finite = np.isfinite(binning.values)
    values = np.where(is_finite, binning.values, 0).astype(np.float64)
    values /= np.abs(values).max() or 1
    sizes = np.maximum(np.bincount(binning.codes, weights * is_finite), 1e-30)
    inside = (values - (np.bincount(binning.codes, weights * values) / sizes)[binning.codes]) * is_finite
    return np.asarray(inside / max(inside.std(), 1e-6 * values.std(), 1e-30))
