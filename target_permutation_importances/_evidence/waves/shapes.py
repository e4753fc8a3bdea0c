"""The shapes in which a column may matter, each a value per bin and a test of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._data.binned import Binned
from ..._data.given import ColumnReader
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import smooth_contrasts, standardised
from ..._utils.arrays import Array, Booleans, Floats, Integers
from ..scan.sums import Sheet, sheets_of

# Of a column with an order: its values, its ranks, a bend, a wave, five steps and its gaps
_NAMES = np.array(["trend"] * 2 + ["curve"] * 2 + ["step"] * 5 + ["missing"], object)
_PRIORS = np.array([0.45, 0.25, 0.1, 0.05, *[0.03] * 5, 0.2])
_CUTS = np.array([0.04, 0.15, 0.5, 0.85, 0.96])
VALUES, RANKS = 0, 1
PRIOR_OF_ALL_LEVELS = 0.8  # The rest of a category's is that of its single levels.
_MOST_LEVELS = 64  # Beyond them, the rarer half of these shapes each stand for several levels.


@dataclass(frozen=True, kw_only=True)
class Shapes:
    """Of some columns of one sheet, which all have an order or all have none."""

    sheet: Sheet
    tables: Floats  # Columns x shapes x bins, each with mean 0 and variance 1
    log_priors: Floats  # Columns x shapes; -inf where a column lacks one
    has_order: bool

    @property
    def names(self) -> Array:
        return _NAMES if self.has_order else np.full(self.tables.shape[1], "levels", object)

    @property
    def is_used(self) -> Booleans:
        return np.asarray(np.isfinite(self.log_priors))

    @property
    def is_straight(self) -> Booleans:
        """Per shape. These alone are also tried on the slow waves."""
        return np.arange(self.tables.shape[1]) <= (RANKS if self.has_order else np.inf)

    def take(self, places: Integers | slice) -> "Shapes":
        return replace(
            self, sheet=self.sheet.take(places), tables=self.tables[places], log_priors=self.log_priors[places]
        )

    def only(self, columns: Integers) -> "Shapes":
        return self.take(np.flatnonzero(np.isin(self.sheet.columns, columns)))

    def sums(self, values: Floats, read: ColumnReader | None) -> Floats:
        """Series x columns x shapes, of series x rows times the shapes. `read` gives a column's real values."""
        sums = np.einsum("dcb,csb->dcs", self.sheet.sum_by_bin(list(values)), self.tables)
        if self.has_order and read is not None:
            for place in np.flatnonzero(self.is_used[:, VALUES]).tolist():
                sums[:, place, VALUES] = values @ _standard(read(int(self.sheet.columns[place])))
        return np.asarray(sums)

    def rows(self, is_chosen: Booleans, n_rows: int, read: ColumnReader | None) -> Floats:
        """The chosen shapes x rows, column by column."""
        rows, done = np.empty((np.count_nonzero(is_chosen), n_rows), np.float32), 0
        for place in np.flatnonzero(is_chosen.any(axis=1)).tolist():
            tables = self.tables[place, is_chosen[place]]
            np.take(
                tables, self.sheet.dense_codes(place, n_rows), axis=1, out=rows[done : done + len(tables)], mode="clip"
            )
            if self.has_order and is_chosen[place, VALUES] and read is not None:
                rows[done] = _standard(read(int(self.sheet.columns[place])))
            done += len(tables)
        return rows


def shapes_of(binned: Binned | SparseBinned, weights: Floats, *, has_values: bool) -> Iterator[Shapes]:
    for sheet in sheets_of(binned):
        masses = sheet.sum_by_bin([weights])[0] / weights.sum(dtype=np.float64)
        has_order = sheet.is_ordered | (np.count_nonzero(masses, axis=1) <= 2)
        if len(places := np.flatnonzero(has_order)):
            yield _of_ordered(sheet.take(places), masses[places], has_values)
        if len(places := np.flatnonzero(~has_order)):
            yield _of_levels(sheet.take(places), masses[places])


def _of_ordered(sheet: Sheet, masses: Floats, has_values: bool) -> Shapes:
    is_gap = np.outer(sheet.has_missing, np.arange(sheet.width) == 0)
    ranked = masses * ~is_gap
    n_ranked = np.count_nonzero(ranked, axis=1)
    smooth = smooth_contrasts(ranked, ranked)
    shares = ranked.cumsum(axis=1) / np.maximum(ranked.sum(axis=1, keepdims=True), 1e-30)
    is_inside = (shares > 0) & (shares < 1 - 1e-9)
    cuts = np.array([np.where(is_inside, np.abs(shares - share), 2).argmin(axis=1) for share in _CUTS])
    steps = [standardised(np.arange(sheet.width) > cut[:, np.newaxis], ranked, ranked) for cut in cuts]
    tables = np.stack([smooth[0], *smooth, *steps, standardised(is_gap, masses, masses)], axis=1, dtype=np.float32)

    is_used = np.asarray(tables.any(axis=2))
    is_used[:, VALUES] &= has_values & sheet.is_ordered & (n_ranked > 2)
    is_used[:, _NAMES == "step"] &= (np.diff(cuts, axis=0, prepend=-1) != 0).T & (n_ranked > 2)[:, np.newaxis]
    priors = _PRIORS * is_used
    priors[:, RANKS] += _PRIORS[VALUES] * (is_used[:, RANKS] & ~is_used[:, VALUES])
    return Shapes(sheet=sheet, tables=tables, log_priors=_log_shares(priors), has_order=True)


def _of_levels(sheet: Sheet, masses: Floats) -> Shapes:
    places = np.argsort(np.argsort(-masses, axis=1, kind="stable"), axis=1)
    half = _MOST_LEVELS // 2
    places = np.where(places < _MOST_LEVELS, places, half + places % half)
    n_shapes = min(int(np.count_nonzero(masses, axis=1).max()), _MOST_LEVELS)
    flags = [standardised(places == place, masses, masses) for place in range(n_shapes)]
    tables = np.stack(flags, axis=1, dtype=np.float32)
    log_priors = _log_shares(np.asarray(tables.any(axis=2))) + np.log(1 - PRIOR_OF_ALL_LEVELS)
    return Shapes(sheet=sheet, tables=tables, log_priors=log_priors, has_order=False)


def _log_shares(priors: Array) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(priors / np.maximum(priors.sum(axis=1, keepdims=True), 1e-30)))


def _standard(values: Floats) -> Floats:
    """A gap is at the mean."""
    is_finite = np.isfinite(values)
    finite = np.where(is_finite, values, 0).astype(np.float64)
    finite /= np.abs(finite).max() or 1
    centred = (finite - finite.sum() / max(is_finite.sum(), 1)) * is_finite
    return np.asarray(centred / (centred.std() or 1), np.float32)
