"""Dense or sparse codes in the one form that the kernels take."""

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import BinSizes
from ..._utils.arrays import Integers
from ..._utils.threads import Spread
from .kernels import Entries, add_powers_by_bin
from .lanes import Lanes

_CELLS_PER_TASK = 2**20


def entries_of(binned: Binned | SparseBinned, columns: Integers, lanes: Lanes, spread: Spread) -> Entries:
    """With the rows at their places in the lanes."""
    if isinstance(binned, SparseBinned):
        entries = _sparse_entries(binned, columns)
        return entries._replace(places=lanes.place_of[entries.places])
    codes = binned.codes[columns]

    def reorder(column: Integers) -> None:
        column[:] = np.take(column, lanes.row_at)

    if lanes.slides:
        spread(reorder, list(codes))
    return _dense_entries(codes, binned.n_bins[columns], lanes.places)


def bin_sizes(binned: Binned | SparseBinned, lanes: Lanes, spread: Spread) -> BinSizes:
    n_columns = len(binned.n_bins)
    sizes = np.zeros((n_columns, BINS, 3))
    if isinstance(binned, SparseBinned):
        add_powers_by_bin(sizes, _sparse_entries(binned, np.arange(n_columns)), lanes.row_factors)
        totals = np.array([np.sum(lanes.row_factors.astype(np.float64) ** power) for power in (1, 2, 3)])
        has_zeros = np.diff(binned.bounds) < binned.n_rows
        sizes[np.arange(n_columns), binned.zero_bin] = (
            np.maximum(totals - sizes.sum(axis=1), 0) * has_zeros[:, np.newaxis]
        )
        return BinSizes(*sizes.transpose(2, 0, 1))

    def add(part: slice) -> None:
        codes = np.require(binned.codes[part], requirements=["C", "W"])
        add_powers_by_bin(
            sizes[part], _dense_entries(codes, binned.n_bins[part].copy(), lanes.places), lanes.row_factors
        )

    width = max(_CELLS_PER_TASK // len(lanes.places), 1)
    spread(add, [slice(start, start + width) for start in range(0, n_columns, width)])
    return BinSizes(*sizes.transpose(2, 0, 1))


def _dense_entries(codes: Integers, n_bins: Integers, places: Integers) -> Entries:
    return Entries(
        codes=codes.ravel(),
        bounds=np.arange(len(codes) + 1) * len(places),
        places=places,
        first_place=np.zeros(len(codes), np.int64),
        implied_bin=np.full(len(codes), -1),
        n_bins=n_bins,
    )


def _sparse_entries(binned: SparseBinned, columns: Integers) -> Entries:
    lengths = np.diff(binned.bounds)[columns]
    bounds = np.r_[0, lengths.cumsum()]
    stored = np.arange(bounds[-1]) + np.repeat(binned.bounds[columns] - bounds[:-1], lengths)
    return Entries(
        codes=binned.stored_codes[stored],
        bounds=bounds,
        places=binned.rows[stored].astype(np.int32),
        first_place=bounds[:-1].copy(),
        implied_bin=binned.zero_bin[columns],
        n_bins=binned.n_bins[columns],
    )
