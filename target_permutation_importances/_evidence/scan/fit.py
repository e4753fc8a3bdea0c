"""Explain the target by the columns that were found, so that weaker ones show in what is left.

The fit may be as rough or as overfitted as it likes. So long as it sees no irrelevant column, it can cost power, but
cannot raise the error rate.
"""

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import smooth_contrasts
from ..._utils.arrays import Array, Booleans, Floats, Integers
from .targets import Residual, Target

_NOTHING = 1e-30
_ROWS_FOR_QUANTILES = 10_000


class Fit:
    """An additive fit to one view of the target, improved a column at a time."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._is_fitted = False
        self._bins: dict[int, tuple[Floats, Floats]] = {}
        self._mass_of_bins = target.mass

    @property
    def squared_error(self) -> float:
        return float(np.square(self.target.errors).sum(dtype=np.float64))

    def add_columns(self, binned: Binned | SparseBinned, columns: Integers) -> None:
        """Take out of the residual what each column's bins still explain."""
        noise = self._noise()
        for column in columns.tolist():
            codes, n_bins = binned.column(column)
            codes = codes.astype(np.intp)
            if self._mass_of_bins is not self.target.mass:  # Expected events move with the fit.
                self._bins, self._mass_of_bins = {}, self.target.mass
            if column not in self._bins:
                self._bins[column] = describe_bins(codes, self.target.mass, ranked_bins(binned, column, n_bins))
            steps = [
                bin_effects(np.bincount(codes, errors, n_bins), *self._bins[column], own_noise)
                for errors, own_noise in zip(self.target.errors, noise, strict=True)
            ]
            self.target.advance(np.take(np.array(steps, np.float32), codes, axis=1))
        self.target.settle()
        self._is_fitted = True

    def add_term(self, term: Floats) -> None:
        """Take out a straight line in one value per row."""
        mass = self.target.mass
        term = term - np.float32(np.average(term, weights=mass))
        slopes = self.target.errors @ term / max(float(term * term @ mass), _NOTHING)
        self.target.advance(np.outer(slopes, term).astype(np.float32))
        self.target.settle()

    def residual(self) -> Residual | None:
        return self.target.residual(self._link() if self._is_fitted else None)

    def _link(self) -> Floats:
        steps = []
        for errors, fitted, noise in zip(self.target.errors, self.target.fitted, self._noise(), strict=True):
            _, codes, effects = link_of(fitted, errors, self.target.mass, noise)
            steps.append(effects.astype(np.float32)[codes])
        return np.array(steps)

    def _noise(self) -> Floats:
        return noise_of(self.target.errors, self.target.mass)


def noise_of(errors: Floats, mass: Floats) -> Floats:
    """Per dimension: the variance of a sum of errors, for each unit of mass."""
    squares = np.square(errors).sum(axis=1, dtype=np.float64)
    return np.asarray(np.maximum(squares / max(mass.sum(dtype=np.float64), _NOTHING), _NOTHING))


def link_of(fitted: Floats, errors: Floats, mass: Floats, noise: float) -> tuple[Floats, Integers, Floats]:
    """A curve in the fitted value, which stands in for a link function and for some interactions.

    Returns the edges of its bins, each row's bin, and each bin's effect.
    """
    edges = np.quantile(fitted[:: max(len(fitted) // _ROWS_FOR_QUANTILES, 1)], np.linspace(0, 1, BINS + 1)[1:-1])
    codes = np.searchsorted(edges, fitted)
    return (
        edges,
        codes,
        bin_effects(np.bincount(codes, errors, BINS), *describe_bins(codes, mass, np.ones(BINS)), noise),
    )


def ranked_bins(binned: Binned | SparseBinned, column: int, n_bins: int) -> Booleans:
    return np.asarray(binned.is_ordered[column] & (np.arange(n_bins) >= binned.has_missing[column]))


def describe_bins(codes: Integers, mass: Floats, is_ranked: Array) -> tuple[Floats, Floats]:
    """The bins' mass, and N_SMOOTH x bins of smooth terms."""
    of_bins = np.bincount(codes, mass, len(is_ranked)).astype(np.float64)
    ranked = (of_bins * is_ranked)[np.newaxis]
    return of_bins, smooth_contrasts(ranked, ranked)[:, 0]


def bin_effects(sums: Array, mass: Floats, smooth: Floats, noise: float) -> Floats:
    """Each bin's effect: smooth terms and what the bins add to them, shrunk as far as they look like noise."""
    terms = smooth @ sums
    shrunk = terms * np.maximum(1 - noise / np.maximum(terms**2, _NOTHING), 0)
    rest = sums / np.maximum(mass, _NOTHING) - terms @ smooth
    n_free = np.count_nonzero(mass) - np.count_nonzero(terms)
    signal = max(mass @ rest**2 - (n_free + np.sqrt(2 * n_free)) * noise, 0) / mass.sum()
    return np.asarray(shrunk @ smooth + rest * signal * mass / (signal * mass + noise))
