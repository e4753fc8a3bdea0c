"""Explain the target by the accepted columns, so that weaker ones show in what is left.

The fit may be as rough or as overfitted as it likes: it never sees an irrelevant column, so it can cost power, but
cannot raise the error rate.
"""

from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import BinSizes, smooth_contrasts
from ..._utils.arrays import Floats, Integers
from .targets import RowWeights, View

_NOTHING_LEFT = 1e-9
_CAP_OF_HEAVY_TAILS = 1.5  # Deviations


class Residual(NamedTuple):
    values: Floats  # Dimensions x rows: uncorrelated, of variance 1, and times the moving weights
    skews: Floats  # Per dimension
    # The variance of a real sum over that of a shuffled one; above 1 if large weights meet large residuals
    real_width: float
    prior: float
    sign: int  # As in the view


class Explanation:
    """An additive fit to one view of the target, improved a column at a time."""

    def __init__(self, view: View, weights: RowWeights, blocks: Integers) -> None:
        self._view, self._row_weights, self._blocks = view, weights, blocks
        self._weights = (weights.moving * weights.staying).astype(np.float32, copy=False)
        self._weights /= self._weights.mean(dtype=np.float64)
        self._is_weighted = bool(np.ptp(self._weights))
        self._left = self._centred(view.values, self._weights)
        self.target = self._left.copy()
        self._is_fitted = False
        self._bins: dict[int, tuple[Floats, Floats]] = {}

    @property
    def fitted(self) -> Floats:
        return self.target - self._left

    @property
    def share_left(self) -> float:
        """Of the target's variance."""
        left, whole = (np.sum((values * self._weights) ** 2, dtype=np.float64) for values in (self._left, self.target))
        return float(min(left / whole, 1))

    def fit_columns(self, binned: Binned | SparseBinned, columns: Integers) -> None:
        """Take out of the residual what each column's bins still explain."""
        noise = self._noise()
        for column in columns.tolist():
            codes, n_bins = binned.column(column)
            codes = codes.astype(np.intp)
            if column not in self._bins:
                self._bins[column] = self._describe_bins(
                    codes, n_bins, binned.is_ordered[column], binned.has_missing[column]
                )
            for left, variance in zip(self._left, noise, strict=True):
                left -= self._effects(codes, left, *self._bins[column], variance).astype(np.float32)[codes]
        self._left = self._centred(self._left, self._weights)
        self._is_fitted = True

    def fit_term(self, term: Floats) -> None:
        """Take out a straight line in one value per row."""
        term = term - np.average(term, weights=self._weights)
        weighted = term * self._weights
        slopes = self._left @ weighted / max(float(term @ weighted), _NOTHING_LEFT)
        self._left -= np.outer(slopes, term)

    def residual(self) -> Residual | None:
        """`None` if nothing is left to explain."""
        moving, staying = self._row_weights
        values = self._centred(self._left_after_link() if self._is_fitted else self._left, moving) * moving

        variances, directions = np.linalg.eigh(np.einsum("ij,kj->ik", values, values, dtype=np.float64) / len(moving))
        kept = np.flatnonzero(variances > _NOTHING_LEFT + 1e-6 * variances.max())[::-1]
        if len(kept) == 0:
            return None
        values = (directions[:, kept] / np.sqrt(variances[kept])).T.astype(np.float32) @ values
        squares = values * values
        skews = (squares * values).mean(axis=1).astype(np.float32)
        real_width = max(float((squares * staying**2).mean() / (staying**2).mean()), 1)
        return Residual(values, skews, real_width, self._view.prior, self._view.sign)

    def _left_after_link(self) -> Floats:
        """A curve in the fitted value stands in for a link function, and for some interactions."""
        left = self._left.copy()
        for own, fitted, variance in zip(left, self.fitted, self._noise(), strict=True):
            edges = np.quantile(fitted[:: max(len(fitted) // 10_000, 1)], np.linspace(0, 1, BINS + 1)[1:-1])
            codes = np.searchsorted(edges, fitted)
            mass, smooth = self._describe_bins(codes, BINS, is_ordered=True, has_missing=False)
            own -= self._effects(codes, own, mass, smooth, variance).astype(np.float32)[codes]
        if self._view.has_heavy_tails:  # The fit has narrowed the bulk, and left the tails.
            cap = _CAP_OF_HEAVY_TAILS * left.std()
            np.clip(left, -cap, cap, out=left)
        return left

    def _noise(self) -> Floats:
        return np.asarray(np.maximum(((self._left * self._weights) ** 2).mean(axis=1, dtype=np.float64), _NOTHING_LEFT))

    def _centred(self, values: Floats, weights: Floats) -> Floats:
        """Without the mean of each block, which no shuffle could move."""
        if not self._blocks.any():
            means = np.einsum("ij,j->i", values, weights, dtype=np.float64) / weights.sum(dtype=np.float64)
            return np.asarray(values - means[:, np.newaxis].astype(np.float32), np.float32)
        sums = np.array([np.bincount(self._blocks, dimension * weights) for dimension in values])
        return np.asarray(
            values - (sums / np.maximum(np.bincount(self._blocks, weights), 1e-300))[:, self._blocks], np.float32
        )

    def _describe_bins(
        self, codes: Integers, n_bins: int, is_ordered: bool, has_missing: bool
    ) -> tuple[Floats, Floats]:
        """The bins' weights, and N_SMOOTH x bins of smooth terms."""
        mass = np.bincount(codes, self._weights if self._is_weighted else None, n_bins).astype(np.float64)
        ordered = (mass * is_ordered * (np.arange(n_bins) >= has_missing))[np.newaxis]
        return mass, smooth_contrasts(BinSizes(ordered, ordered, ordered))[:, 0]

    def _effects(self, codes: Integers, left: Floats, mass: Floats, smooth: Floats, noise: float) -> Floats:
        """Each bin's effect: smooth terms and what the bins add to them, shrunk as far as they look like noise."""
        sums = np.bincount(codes, left * self._weights if self._is_weighted else left, len(mass))
        terms = smooth @ sums
        shrunk = terms * np.maximum(1 - noise / np.maximum(terms**2, 1e-300), 0)
        rest = sums / np.maximum(mass, 1e-300) - terms @ smooth
        n_free = np.count_nonzero(mass) - np.count_nonzero(terms)
        signal = max(mass @ rest**2 - (n_free + np.sqrt(2 * n_free)) * noise, 0) / mass.sum()
        return np.asarray(shrunk @ smooth + rest * signal * mass / (signal * mass + noise))
