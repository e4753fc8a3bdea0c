"""Sums by column and bin: of the real residual, and of LANES null draws in one pass over a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.jit import kernel
from ..._utils.threads import Spread, in_turn
from .vectors import LANES, QUARTET, add_quartet, add_scaled

_ROWS_PER_PASS = 2**14  # Their values stay in the cache while every column reads them.
_ENTRIES_PER_TASK = 2**24


@dataclass(frozen=True)
class Sums:
    """All that the statistics need of some rows. Those of two sets of rows add up to those of both."""

    mass: Floats  # Columns x bins, like the next
    variance: Floats  # What the fit expects of the squared residuals
    residuals: Floats  # Dimensions x columns x bins, like the next
    squares: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(own + vars(other)[name] for name, own in vars(self).items()))

    def take(self, columns: Integers) -> "Sums":
        return Sums(*(own[..., columns, :] for own in vars(self).values()))


class Block(NamedTuple):
    """LANES null draws. The row at place i has its lanes from `values[dimension, i * stride]` on."""

    values: Floats
    stride: int
    factors: Floats  # Per place

    def by_row(self) -> Floats:
        """Places x LANES, of a block with one dimension whose lanes do not overlap."""
        return self.values.reshape(len(self.factors), LANES) * self.factors[:, np.newaxis]


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """The codes of some columns that have at most `width` bins, dense or sparse, in the form that the kernels take."""

    columns: Integers  # Positions in X, rising
    width: int
    has_missing: Booleans  # Per column, like the next five
    is_ordered: Booleans
    starts: Integers  # In `codes`
    lengths: Integers
    first_rows: Integers  # Where a column starts in `rows`. Dense columns all share one list.
    implied_bins: Integers | None  # Of sparse columns: the bin of the rows without a code
    codes: Integers
    rows: Integers

    def take(self, places: Integers | slice) -> Self:
        """Some of the columns. No code is copied."""
        return replace(
            self,
            columns=self.columns[places],
            has_missing=self.has_missing[places],
            is_ordered=self.is_ordered[places],
            starts=self.starts[places],
            lengths=self.lengths[places],
            first_rows=self.first_rows[places],
            implied_bins=None if self.implied_bins is None else self.implied_bins[places],
        )

    def with_rows(self, row_at: Integers) -> Self:
        """With the row `row_at[i]` at place i. A sparse sheet must keep all its rows."""
        if self.implied_bins is not None:
            return replace(self, rows=np.argsort(row_at).astype(np.int32)[self.rows])
        codes = np.empty((len(self.columns), len(row_at)), self.codes.dtype)
        for own, start in zip(codes, self.starts.tolist(), strict=True):
            np.take(self.codes[start:], row_at, out=own, mode="clip")
        return replace(
            self,
            starts=np.arange(len(codes)) * len(row_at),
            lengths=np.full(len(codes), len(row_at)),
            codes=codes.ravel(),
        )

    def sum_by_bin(self, values: Sequence[Floats], spread: Spread = in_turn) -> Floats:
        """For each array of a value per row, columns x bins of its sums."""
        n_tasks = min(int(self.lengths.sum()) // _ENTRIES_PER_TASK + 1, len(self.columns))
        parts = [self.take(places) for places in np.array_split(np.arange(len(self.columns)), n_tasks)]
        sums = []
        for first in range(0, len(values), QUARTET):
            quartets = np.zeros((len(values[0]), QUARTET))
            for place, own in enumerate(values[first : first + QUARTET]):
                quartets[:, place] = own
            sums.append(np.concatenate(spread(lambda part, quartets=quartets: part._sum_quartets(quartets), parts)))  # type: ignore[misc]
        return np.ascontiguousarray(np.concatenate(sums, axis=2).transpose(2, 0, 1)[: len(values)])

    def _sum_quartets(self, quartets: Floats) -> Floats:
        sums = np.zeros((len(self.columns), self.width, QUARTET))
        longest = int(self.lengths.max())
        for done in range(0, longest, _ROWS_PER_PASS):
            lengths = np.clip(self.lengths - done, 0, _ROWS_PER_PASS)
            _add_quartets(sums, self.codes, self.starts + done, lengths, self.rows, self.first_rows + done, quartets)
        if self.implied_bins is not None:
            has_zeros = (self.lengths < len(quartets))[:, np.newaxis]
            sums[np.arange(len(sums)), self.implied_bins] = (quartets.sum(axis=0) - sums.sum(axis=1)) * has_zeros
        return sums

    def sum_lanes(self, block: Block, totals: Floats | None, out: Floats) -> Floats:
        """Columns x dimensions x bins x LANES, in the memory of `out`. Sparse columns need the lanes' `totals`."""
        shape = (len(self.columns), len(block.values), self.width, LANES)
        sums = out[: shape[0] * shape[1] * shape[2] * LANES].reshape(shape)
        sums.fill(0)
        _add_lanes(sums, self.codes, self.starts, self.lengths, self.rows, self.first_rows, *block)
        if self.implied_bins is not None and totals is not None:
            sums[np.arange(len(sums)), :, self.implied_bins] = totals - np.einsum("cdbl->cdl", sums)
        return sums


def sheets_of(binned: Binned | SparseBinned) -> list[Sheet]:
    """One for all ordinary columns, and one for each column of more than BINS levels."""
    n_columns = len(binned.n_bins)
    if isinstance(binned, SparseBinned):
        everything = Sheet(
            columns=np.arange(n_columns),
            width=int(binned.n_bins.max()),
            has_missing=binned.has_missing,
            is_ordered=binned.is_ordered,
            starts=binned.bounds[:-1].copy(),
            lengths=np.diff(binned.bounds),
            first_rows=binned.bounds[:-1].copy(),
            implied_bins=binned.zero_bin,
            codes=binned.stored_codes,
            rows=binned.rows.astype(np.int32),
        )
        return [everything]

    rows = np.arange(binned.codes.shape[1], dtype=np.int32)
    categories = np.flatnonzero(binned.level_slot >= 0)
    wide = categories[binned.n_levels[binned.level_slot[categories]] > BINS]

    def dense(codes: Integers, columns: Integers, slots: Integers, width: int) -> Sheet:
        return Sheet(
            columns=columns,
            width=width,
            has_missing=binned.has_missing[columns],
            is_ordered=binned.is_ordered[columns],
            starts=slots * len(rows),
            lengths=np.full(len(columns), len(rows)),
            first_rows=np.zeros(len(columns), np.int64),
            implied_bins=None,
            codes=np.require(codes, requirements=["C", "W"]).ravel(),
            rows=rows,
        )

    narrow = np.setdiff1d(np.arange(n_columns), wide)
    sheets = [dense(binned.codes, narrow, narrow, int(binned.n_bins[narrow].max()))] if len(narrow) else []
    for column in wide.tolist():
        levels, n_levels = binned.column(column)
        sheets.append(dense(levels, np.array([column]), np.zeros(1, np.int64), n_levels))
    return sheets


def lane_totals(block: Block) -> Floats:
    """Dimensions x LANES: the sums over all rows."""
    n_rows, zero = len(block.factors), np.zeros(1, np.int64)
    totals = np.zeros((1, len(block.values), 1, LANES), np.float32)
    rows = np.arange(n_rows, dtype=np.int32)
    _add_lanes(totals, np.zeros(n_rows, np.uint8), zero, zero + n_rows, rows, zero, *block)
    return totals[0, :, 0]


@kernel
def _add_quartets(
    sums: Floats,
    codes: Integers,
    starts: Integers,
    lengths: Integers,
    rows: Integers,
    first_rows: Integers,
    quartets: Floats,
) -> None:
    for column in range(len(starts)):
        first_bin, start, first_row = column * sums.shape[1], starts[column], first_rows[column]
        for entry in range(lengths[column]):
            code, row = codes[np.uint64(start + entry)], rows[np.uint64(first_row + entry)]
            add_quartet(sums, (first_bin + code) * QUARTET, quartets, row * QUARTET)


@kernel
def _add_lanes(
    sums: Floats,
    codes: Integers,
    starts: Integers,
    lengths: Integers,
    places: Integers,
    first_places: Integers,
    values: Floats,
    stride: int,
    factors: Floats,
) -> None:
    _, n_dimensions, width, _ = sums.shape
    for column in range(len(starts)):
        start, first_place = starts[column], first_places[column]
        for dimension in range(n_dimensions):
            first_bin, first_value = (column * n_dimensions + dimension) * width, dimension * values.shape[1]
            for entry in range(lengths[column]):
                code, place = codes[np.uint64(start + entry)], places[np.uint64(first_place + entry)]
                to, source = (first_bin + code) * LANES, first_value + place * stride
                add_scaled(sums, to, values, source, factors[np.uint64(place)])
