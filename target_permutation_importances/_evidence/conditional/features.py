"""What is tested of each column: its values, smooth functions of its ranks, and flags for its levels and gaps."""

import numpy as np
import pandas as pd

from ..._data.binned import BINS, Binned
from ..._data.binning import as_block
from ..._stats.contrasts import N_SMOOTH, smooth_contrasts
from ..._utils.arrays import Array, Booleans, Floats, Integers, Table
from ..scan.sums import sheets_of
from .terms import GivenColumn

VALUE, RANK, BEND, LEVEL, GAP = range(5)  # Kinds of feature
_FEW_BINS = 8  # With no more, the bins are the values.
_ROWS_TO_TRY = 2000
_ROWS_PER_VALUE = 3


class Features:
    """Columns of more than BINS levels have none."""

    def __init__(self, X: Table, binned: Binned, columns: Integers) -> None:
        self._X, self._codes = X, binned.codes
        counts = np.zeros((len(binned.n_bins), BINS))
        for sheet in sheets_of(binned):
            if sheet.width <= BINS:
                counts[sheet.columns, : sheet.width] = sheet.sum_by_bin([np.ones(len(sheet.rows))])[0]
        is_tested = np.isin(np.arange(len(counts)), columns) & counts.any(axis=1)
        is_category = binned.level_slot >= 0
        present = counts * (is_tested & ~is_category)[:, np.newaxis]
        present[binned.has_missing, 0] = 0
        n_present = np.count_nonzero(present, axis=1)
        smooth = smooth_contrasts(present, present) * np.sqrt(binned.codes.shape[1])

        dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * len(counts)
        with_values = np.flatnonzero((n_present > _FEW_BINS) & np.array([dtype.kind in "iuf" for dtype in dtypes]))
        with_gaps = np.flatnonzero(is_tested & binned.has_missing)
        with_levels, levels = np.nonzero(counts * (is_tested & is_category)[:, np.newaxis])
        parts = [(with_values, VALUE, np.zeros((len(with_values), BINS)))]
        for term in range(N_SMOOTH):
            own = np.flatnonzero(n_present > term + 1)
            parts.append((own, BEND if term else RANK, smooth[term, own]))
        parts += [(with_levels, LEVEL, np.eye(BINS)[levels]), (with_gaps, GAP, np.eye(BINS)[0 * with_gaps])]

        owners = np.concatenate([own for own, _, _ in parts])
        order = np.argsort(owners, kind="stable")
        self.owners: Integers = owners[order]  # Rising
        self.kinds: Integers = np.concatenate([np.full(len(own), kind) for own, kind, _ in parts])[order]
        self._tables = np.concatenate([tables for _, _, tables in parts], dtype=np.float32)[order]

    def values(self, features: Integers) -> Floats:
        """Features x rows."""
        values = np.empty((len(features), self._codes.shape[1]), np.float32)
        is_value = self.kinds[features] == VALUE
        for place in np.flatnonzero(~is_value).tolist():
            feature = features[place]
            np.take(self._tables[feature], self._codes[self.owners[feature]], out=values[place], mode="clip")
        if is_value.any():
            values[is_value] = _standard(as_block(self._X, self.owners[features[is_value]]))
        return values


def _standard(block: Floats) -> Floats:
    """With mean 0 and variance 1, and 0 in place of what is not finite."""
    is_finite = np.isfinite(block)
    block = np.where(is_finite, block, 0)
    block = np.ldexp(block, -np.frexp(np.abs(block).max(axis=1, keepdims=True))[1])  # Exact, and keeps squares finite.
    means = block.sum(axis=1, keepdims=True, dtype=np.float64) / is_finite.sum(axis=1, keepdims=True)
    block = (block - means.astype(block.dtype)) * is_finite
    return np.asarray(block / np.maximum(np.sqrt((block * block).mean(axis=1, keepdims=True)), 1e-30))


def functions_of(column: GivenColumn, binned: Binned, columns: Integers) -> Integers:
    """Those of the columns that the given one determines: recodings of it, and what only rises or falls with it."""
    n_rows = len(column.codes)
    for rows in (np.arange(0, n_rows, n_rows // _ROWS_TO_TRY + 1), np.arange(n_rows)):
        rows = rows[np.argsort(column.codes[rows], kind="stable")]
        is_new_value = np.diff(column.codes[rows]) != 0
        repeats = column.n_values * _ROWS_PER_VALUE <= n_rows
        is_kept = np.zeros(len(columns), bool)
        for places in np.array_split(np.arange(len(columns)), len(columns) * len(rows) // 2**22 + 1):
            changes = np.diff(_codes(binned, columns[places], rows), axis=1) != 0
            is_monotone = np.count_nonzero(changes, axis=1) < binned.n_bins[columns[places]]
            is_kept[places] = ~(changes & ~is_new_value).any(axis=1) & (is_monotone & column.is_ordered | repeats)
        columns = columns[is_kept]
        if len(columns) == 0:
            break
    return columns


def _codes(binned: Binned, columns: Integers, rows: Integers) -> Array:
    codes: Array = binned.codes[np.ix_(columns, rows)]
    is_category: Booleans = binned.level_slot[columns] >= 0
    if is_category.any():
        codes = codes.astype(np.int32)
        codes[is_category] = binned.levels[np.ix_(binned.level_slot[columns[is_category]], rows)]
    return codes
