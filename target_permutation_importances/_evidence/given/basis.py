"""A fit's terms in one shard's rows, and their cross products with the flags of any columns' bins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.sharded.shards import Shard
from ..._data.strata import StrataProjection
from ..._utils.arrays import Floats
from ..scan.sums import Sheet
from .terms import Rows, Term, cross_products, orthonormalising

_MOST_LEVERAGE = 0.9


class Basis:
    """The terms in some rows, orthonormal under the weights of all rows, or of these rows alone."""

    def __init__(
        self, terms: list[Term], rotation: Floats, shard: Shard, weights: Floats, *, alone: bool = False
    ) -> None:
        rows = Rows(shard)
        self.shard, self.weights = shard, weights
        self.values: Floats = rotation.astype(np.float32) @ rows.without_strata(rows.evaluate(terms), weights)
        if alone:
            gram = cross_products(self.values, weights)
            self.values = (
                orthonormalising(gram, np.full(len(gram), np.diag(gram).max())).astype(np.float32) @ self.values
            )

    @cached_property
    def leverage(self) -> Floats:
        """Per row: the share of its noise that the fit has taken."""
        leverage = np.einsum("ij,ij,j->j", self.values, self.values, self.weights)
        if self.shard.strata is not None:
            leverage = leverage + self.shard.strata.leverage(self.weights)
        return np.asarray(np.minimum(leverage, _MOST_LEVERAGE), np.float32)

    @cached_property
    def strata(self) -> StrataProjection | None:
        return None if self.shard.strata is None else StrataProjection(self.shard.strata, self.weights)

    def without_strata(self, series: Floats) -> Floats:
        return Rows(self.shard).without_strata(series, self.weights)

    def remove(self, values: Floats) -> Floats:
        """A value per row, less what the terms explain of it."""
        left = self.without_strata(values[np.newaxis].astype(np.float32))[0]
        return np.asarray(left - self.values @ (left * self.weights) @ self.values)

    def apply(self, errors: Floats) -> None:
        """Take the terms out of rows x lanes of null draws. The real errors had lost as much, so the size stays."""
        before = np.vdot(errors, errors)
        if self.strata is not None:
            self.strata.apply(errors)
        errors -= (self.values * self.weights).T @ (self.values @ errors)
        errors *= np.sqrt(before / max(np.vdot(errors, errors), 1e-6 * before, 1e-30))

    def sums(self, sheet: Sheet, variances: list[Floats], series: Floats) -> "CrossProducts":
        """Under the fit's weights and then under each of the variances. `series` x rows are summed as errors are."""
        weightings = np.array([self.weights, *variances], np.float32)
        weighted = (weightings[:, np.newaxis] * self.values).reshape(-1, weightings.shape[1])
        by_bin = sheet.sum_by_bin([*weightings, *series])
        flags = by_bin[: len(weightings), :, :, np.newaxis] * np.eye(sheet.width)
        mixed = (
            sheet.sum_many(weighted) if self.strata is None else self._within_strata(sheet, weightings, weighted, flags)
        )
        return CrossProducts(
            flags=flags,
            mixed=np.moveaxis(mixed.reshape(*mixed.shape[:2], len(weightings), -1), 2, 0),
            terms=(weighted @ self.values.T).reshape(len(weightings), len(self.values), -1).astype(np.float64),
            series_by_bin=by_bin[len(weightings) :],
            series_by_term=(series @ self.values.T).astype(np.float64),
        )

    def _within_strata(self, sheet: Sheet, weightings: Floats, weighted: Floats, flags: Floats) -> Floats:
        """Without their strata's means, the flags are no longer 0 or 1. Their products replace those in `flags`."""
        assert self.strata is not None
        weights = np.maximum(self.weights, 1e-30)[:, np.newaxis].astype(np.float32)
        mixed = np.empty((len(sheet.columns), sheet.width, len(weighted)))
        for place in range(len(sheet.columns)):
            centred = np.eye(sheet.width, dtype=np.float32)[sheet.dense_codes(place, len(weights))] * weights
            self.strata.apply(centred)
            centred /= weights
            flags[:, place] = [(centred.T * weighting) @ centred for weighting in weightings]
            mixed[place] = (weighted @ centred).T
        return mixed


@dataclass(frozen=True, kw_only=True)
class CrossProducts:
    """Of some columns' flags and the terms, under several weightings. The first is the fit's own."""

    flags: Floats  # Weightings x columns x bins x bins
    mixed: Floats  # Weightings x columns x bins x terms
    terms: Floats  # Weightings x terms x terms
    series_by_bin: Floats
    series_by_term: Floats

    def __add__(self, other: "CrossProducts") -> "CrossProducts":
        return CrossProducts(**{name: sums + vars(other)[name] for name, sums in vars(self).items()})

    def covariance(self, weighting: int) -> Floats:
        """Columns x bins x bins, of what the terms leave of the flags."""
        slopes = self.mixed[0]
        explained = (slopes.reshape(-1, slopes.shape[2]) @ self.terms[weighting]).reshape(slopes.shape)
        half = (self.mixed[weighting] - explained / 2) @ slopes.transpose(0, 2, 1)
        return np.asarray(self.flags[weighting] - half - half.transpose(0, 2, 1))

    def beyond_terms(self, series: slice) -> Floats:
        explained = self.mixed[0] @ self.series_by_term[series].T
        return np.asarray(self.series_by_bin[series] - np.moveaxis(explained, 2, 0))
