"""Turn the user's columns into small codes, once per call. Only the order of the values matters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array
from .._utils.jit import kernel
from .features import take_columns, value_codes

BINS = 32
LANES = 8
_VALUES_PER_BLOCK = 2**17


class Binned(NamedTuple):
    """Codes for numbers and levels for categories, both as columns x rows.

    A category column has no codes until a tree orders its levels.
    """

    codes: Array
    n_bins: Array  # per column; 1 means that it is constant
    level_slot: Array  # per column: its row of `levels`, or -1 for a number
    levels: Array
    n_levels: Array  # per row of `levels`

    def take(self, columns: Array) -> "Binned":
        """A copy of some columns."""
        is_category = self.level_slot[columns] >= 0
        slots = self.level_slot[columns][is_category]
        level_slot = np.where(is_category, np.cumsum(is_category) - 1, -1)
        return Binned(self.codes[columns], self.n_bins[columns], level_slot, self.levels[slots], self.n_levels[slots])


def bin_columns(X: Any) -> Binned:
    """Bin a frame, a two-dimensional array or a sparse matrix."""
    n_rows, n_columns = X.shape
    codes = np.zeros((n_columns, n_rows), np.uint8)
    n_bins = np.ones(n_columns, np.int64)
    level_slot = np.full(n_columns, -1)
    levels: list[Array] = []
    # Cuts lie closer together in the tails, where a few extreme rows can carry the signal.
    even = np.linspace(0, 1, BINS + 1)[1:-1]
    quantiles = (even + (1 - np.cos(np.pi * even)) / 2) / 2
    for positions, block in _blocks(X):
        if block.dtype == np.int32:
            n_bins[positions] = min(block.max() + 1, BINS)
            level_slot[positions] = len(levels)
            levels.append(block)
        else:
            _bin_block(block, np.sort(block, axis=1), quantiles, positions, codes, n_bins)
    stacked = np.array(levels, np.int32).reshape(len(levels), n_rows)
    return Binned(codes, n_bins, level_slot, stacked, stacked.max(axis=1).astype(np.int64) + 1)


def _blocks(X: Any) -> Iterator[tuple[Array, Array]]:
    """Column positions with their values: floats as columns x rows, or one column's int32 levels."""
    n_rows, n_columns = X.shape
    if sparse.issparse(X):
        X = X.tocsc()
    is_frame = isinstance(X, pd.DataFrame)
    dtypes = list(X.dtypes) if is_frame else [X.dtype] * n_columns
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes])

    def one_by_one(position: Any) -> tuple[Array, Array]:
        column = X.iloc[:, position] if is_frame else pd.Series(_dense(X[:, [position]])[:, 0])
        return np.array([position]), _encode(column)

    numeric = np.flatnonzero(plain)
    width = max(_VALUES_PER_BLOCK // n_rows, 1)
    for start in range(0, len(numeric), width):
        positions = numeric[start : start + width]
        part = X if len(positions) == n_columns else take_columns(X, positions)
        block = _narrowest((part.to_numpy(np.float64) if is_frame else _dense(part)).T)
        yield positions, block
        # float64 merges neighbouring integers beyond 2**53, so such columns are binned again, exactly.
        if any(dtypes[position].kind in "iu" for position in positions):
            huge = (block.max(axis=1) >= 2**53) | (block.min(axis=1) <= -(2**53))
            yield from map(one_by_one, positions[huge])
    yield from map(one_by_one, np.flatnonzero(~plain))


def _narrowest(values: Array) -> Array:
    """A copy in float32, which is sorted and compared twice as fast, unless that would round a value."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = values.astype(np.float32, order="C")
    if np.can_cast(values.dtype, np.float32) or ((narrow == values) | np.isnan(narrow)).all():
        return narrow
    return values.astype(np.float64, order="C")


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def _encode(column: pd.Series) -> Array:
    """One column of any type, as a block of ranks if its values have an order, else as levels."""
    codes, is_ordered = value_codes(column)
    if is_ordered:
        return np.where(codes < 0, np.nan, codes)[np.newaxis]
    # A level with one row is never both in and out of a bag, so all such levels are one.
    codes = codes + 1
    levels, distinct = pd.factorize(np.where((np.bincount(codes)[codes] == 1) & (codes > 0), -1, codes))
    return np.asarray(levels.astype(np.int32) if len(distinct) > 2 else levels[np.newaxis].astype(np.float64))


@kernel
def _bin_block(block: Array, ordered: Array, quantiles: Array, positions: Array, codes: Array, n_bins: Array) -> None:
    """Code each column by how many of its cuts a value reaches. NaN reaches none, and has bin 0 to itself."""
    n_rows = block.shape[1]
    cuts, starts = np.empty(BINS, block.dtype), np.empty(n_rows + 1, np.int64)
    for column in range(len(block)):
        values = ordered[column]
        n_present = n_rows
        while n_present and np.isnan(values[n_present - 1]):
            n_present -= 1
        n_cuts = 0
        if 0 < n_present < n_rows:
            cuts[0], n_cuts = values[0], 1
        n_starts = 0  # The places where a new value starts are the only ones to cut at.
        for i in range(1, n_present):
            starts[n_starts] = i
            n_starts += values[i] != values[i - 1]
        if n_cuts + n_starts < BINS:
            for i in range(n_starts):
                cuts[n_cuts + i] = values[starts[i]]
            n_cuts += n_starts
        else:
            i = 0
            for quantile in quantiles[n_cuts:]:
                wanted = quantile * n_present
                while i + 1 < n_starts and starts[i + 1] - wanted < wanted - starts[i]:
                    i += 1
                if n_cuts == 0 or values[starts[i]] != cuts[n_cuts - 1]:
                    cuts[n_cuts] = values[starts[i]]
                    n_cuts += 1
        cuts[n_cuts:] = np.nan
        raw, out = block[column], codes[positions[column]]
        out[:] = 0
        for cut in range(0, n_cuts, 4):  # With the rows innermost, this compiles to vector instructions.
            a, b, c, d = cuts[cut], cuts[cut + 1], cuts[cut + 2], cuts[cut + 3]
            for row in range(n_rows):
                value = raw[row]
                out[row] += ((value >= a) + (value >= b) + (value >= c) + (value >= d)) * LANES
        n_bins[positions[column]] = n_cuts + 1
