"""Sums by column and bin: of the real residual, and of LANES null draws in one pass over a column."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ..._data.binned import BINS, Binned
from ..._data.sharded.far_codes import FarCodes
from ..._data.sharded.shards import Shard
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Booleans, Floats, Integers, aligned_zeros
from ..._utils.jit import kernel
from .vectors import LANES, QUARTET, add_quartet, add_scaled

_ROWS_PER_PASS = 1024  # Their values stay in the cache while every column reads them.
_BINS_PER_PIECE = 2**11  # Their lanes stay in the cache between being summed and being scored.


class Block(NamedTuple):
    """LANES values for each row. The row at place i has its lanes from `values[dimension, i * stride]` on."""

    values: Floats
    stride: int
    factors: Floats  # Per place

    @classmethod
    def of_rows(cls, lanes: Floats) -> "Block":
        """From dimensions x rows x LANES."""
        return cls(lanes.reshape(len(lanes), -1), LANES, np.ones(lanes.shape[1], np.float32))

    def by_row(self, row_at: Integers | None) -> Floats:
        """A copy as dimensions x rows x LANES. `row_at` has each place's row, unless that is the place itself."""
        n_rows = len(self.factors)
        windows = sliding_window_view(self.values, LANES, axis=1)[:, :: self.stride][:, :n_rows]
        lanes = aligned_zeros(windows.size, np.float32).reshape(windows.shape)
        lanes[:, slice(None) if row_at is None else row_at] = windows * self.factors[:, np.newaxis]
        return lanes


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

    @classmethod
    def of_codes(cls, codes: Integers, width: int) -> Self:
        """From columns x rows, which may be a stretch of a longer table's rows. That is not copied."""
        n_columns, n_rows = codes.shape
        if codes.strides[1] != codes.itemsize or codes.strides[0] <= 0 or not codes.flags.writeable:
            codes = codes.copy()
        step = codes.strides[0] // codes.itemsize
        return cls(
            columns=np.arange(n_columns),
            width=width,
            has_missing=np.zeros(n_columns, bool),
            is_ordered=np.zeros(n_columns, bool),
            starts=np.arange(n_columns) * step,
            lengths=np.full(n_columns, n_rows),
            first_rows=np.zeros(n_columns, np.int64),
            implied_bins=None,
            codes=as_strided(codes, ((n_columns - 1) * step + n_rows,), (codes.itemsize,)),
            rows=np.arange(n_rows, dtype=np.int32),
        )

    def only(self, columns: Integers) -> Self:
        """Those of its columns that have one of these positions in X."""
        return self.take(np.flatnonzero(np.isin(self.columns, columns)))

    def dense_codes(self, place: int, n_rows: int) -> Integers:
        """Of one column, a code for each row."""
        stored = self.codes[self.starts[place] :][: self.lengths[place]]
        if self.implied_bins is None:
            return stored
        codes = np.full(n_rows, self.implied_bins[place], stored.dtype)
        codes[self.rows[self.first_rows[place] :][: len(stored)]] = stored
        return codes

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
        for placed, start in zip(codes, self.starts.tolist(), strict=True):
            np.take(self.codes[start:], row_at, out=placed, mode="clip")
        return replace(
            self,
            starts=np.arange(len(codes)) * len(row_at),
            lengths=np.full(len(codes), len(row_at)),
            codes=codes.ravel(),
        )

    def sum_by_bin(self, values: Sequence[Floats]) -> Floats:
        """For each array of a value per row, columns x bins of its sums."""
        sums = []
        for first in range(0, len(values), QUARTET):
            quartets = np.zeros((len(values[0]), QUARTET))
            for place, per_row in enumerate(values[first : first + QUARTET]):
                quartets[:, place] = per_row
            sums.append(self._sum_quartets(quartets))
        return np.ascontiguousarray(np.concatenate(sums, axis=2).transpose(2, 0, 1)[: len(values)])

    def _sum_quartets(self, quartets: Floats) -> Floats:
        sums = aligned_zeros(len(self.columns) * self.width * QUARTET, np.float64).reshape(-1, self.width, QUARTET)
        if self.implied_bins is None:
            _add_dense_quartets(sums, self.codes, self.starts, quartets)
        else:
            _add_sparse_quartets(sums, self.codes, self.starts, self.lengths, self.rows, self.first_rows, quartets)
            has_zeros = (self.lengths < len(quartets))[:, np.newaxis]
            sums[np.arange(len(sums)), self.implied_bins] = (quartets.sum(axis=0) - sums.sum(axis=1)) * has_zeros
        return sums

    def sum_lanes(self, block: Block) -> Iterator[tuple[slice, Floats]]:
        """A few columns at a time: their places, and columns x dimensions x bins x LANES, in memory that is reused."""
        shape = (len(block.values), self.width, LANES)
        n_columns = min(max(_BINS_PER_PIECE // (shape[0] * shape[1]), 1), len(self.columns))
        memory = aligned_zeros(n_columns * math.prod(shape), np.float32).reshape(n_columns, *shape)
        totals = None if self.implied_bins is None else _lane_totals(block)
        for start in range(0, len(self.columns), n_columns):
            piece = slice(start, start + n_columns)
            sums = memory[: len(self.columns[piece])]
            sums.fill(0)
            _add_lanes(
                sums, self.codes, self.starts[piece], self.lengths[piece], self.rows, self.first_rows[piece], *block
            )
            if self.implied_bins is not None:
                sums[np.arange(len(sums)), :, self.implied_bins[piece]] = totals - np.einsum("cdbl->cdl", sums)
            yield piece, sums

    def sum_many(self, values: Floats) -> Floats:
        """Columns x bins x arrays, from arrays x rows. It is `sum_by_bin` for dozens of arrays, in float32."""
        n_arrays, n_rows = values.shape
        sums = np.zeros((len(self.columns), self.width, n_arrays))
        n_at_once = n_rows if self.implied_bins is not None else min(2 * _ROWS_PER_PASS, n_rows)
        lanes = aligned_zeros(n_at_once * LANES, np.float32).reshape(1, n_at_once, LANES)
        for start in range(0, n_rows, n_at_once):
            part = self if n_at_once == n_rows else self._stretch(start, n_at_once)
            for first in range(0, n_arrays, LANES):
                taken = values[first : first + LANES, start : start + n_at_once].T
                lanes[0, : len(taken), : taken.shape[1]] = taken
                for piece, by_lane in part.sum_lanes(Block.of_rows(lanes)):
                    sums[piece, :, first : first + LANES] += by_lane[:, 0, :, : taken.shape[1]]
        return sums

    def _stretch(self, start: int, n_rows: int) -> Self:
        """Of a dense sheet: so many rows from `start` on, numbered from 0."""
        return replace(self, starts=self.starts + start, lengths=np.minimum(self.lengths - start, n_rows))


@dataclass(frozen=True, kw_only=True)
class FarSheet(Sheet):
    """Its codes are on Dask's workers, and `starts` has its columns' places in them. It gives no lanes."""

    far: FarCodes

    def dense_codes(self, place: int, n_rows: int) -> Integers:
        return np.asarray(self.far[int(self.starts[place])])

    def sum_by_bin(self, values: Sequence[Floats]) -> Floats:
        if len(self.columns) == 0:
            return np.zeros((len(values), 0, self.width))
        own = replace(self.far, places=self.far.places[self.starts])
        return own.total(partial(_sum_by_bin, self.width), np.array(values))


def _sum_by_bin(width: int, codes: Integers, values: Floats) -> Floats:
    return Sheet.of_codes(codes, width).sum_by_bin(list(values))


def _sheet_of(codes: Integers | FarCodes, width: int) -> Sheet:
    if not isinstance(codes, FarCodes):
        return Sheet.of_codes(codes, width)
    return FarSheet(**vars(Sheet.of_codes(np.zeros((codes.shape[0], 1), np.uint8), width)), far=codes)


def sheets_of_shard(shard: Shard) -> list[Sheet]:
    """Those of its columns and, last, one of the remainders that stand for the columns that given ones explain."""
    sheets = sheets_of(shard.binned)
    if shard.given is None or len(shard.given.related) == 0:
        return sheets
    remainders = Sheet.of_codes(shard.given.remainders, BINS)
    is_true = np.ones(len(shard.given.related), bool)
    return [*sheets, replace(remainders, columns=shard.given.related, has_missing=is_true, is_ordered=is_true)]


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

    categories = np.flatnonzero(binned.level_slot >= 0)
    wide = categories[binned.n_levels[binned.level_slot[categories]] > BINS]
    narrow = np.setdiff1d(np.arange(n_columns), wide)

    def described(sheet: Sheet, columns: Integers) -> Sheet:
        return replace(
            sheet, columns=columns, has_missing=binned.has_missing[columns], is_ordered=binned.is_ordered[columns]
        )

    sheets = []
    if len(narrow):
        sheets.append(described(_sheet_of(binned.codes, int(binned.n_bins[narrow].max())).take(narrow), narrow))
    for column in wide.tolist():
        slot = int(binned.level_slot[column])
        levels = _sheet_of(binned.levels[slot : slot + 1], int(binned.n_levels[slot]))
        sheets.append(described(levels, np.array([column])))
    return sheets


def _lane_totals(block: Block) -> Floats:
    """Dimensions x LANES: the sums over all rows."""
    one_bin = Sheet.of_codes(np.zeros((1, len(block.factors)), np.uint8), 1)
    return np.asarray(next(one_bin.sum_lanes(block))[1][0, :, 0])


@kernel
def _add_dense_quartets(sums: Floats, codes: Integers, starts: Integers, quartets: Floats) -> None:
    n_columns, width = sums.shape[:2]
    for done in range(0, len(quartets), _ROWS_PER_PASS):
        stop = min(done + _ROWS_PER_PASS, len(quartets))
        for column in range(0, n_columns - 3, 4):  # Four at once, so that no addition waits for the one before
            first, second, third, fourth = starts[column], starts[column + 1], starts[column + 2], starts[column + 3]
            for row in range(done, stop):
                source = row * QUARTET
                add_quartet(sums, (column * width + codes[np.uint64(first + row)]) * QUARTET, quartets, source)
                add_quartet(sums, ((column + 1) * width + codes[np.uint64(second + row)]) * QUARTET, quartets, source)
                add_quartet(sums, ((column + 2) * width + codes[np.uint64(third + row)]) * QUARTET, quartets, source)
                add_quartet(sums, ((column + 3) * width + codes[np.uint64(fourth + row)]) * QUARTET, quartets, source)
        for column in range(n_columns - n_columns % 4, n_columns):
            for row in range(done, stop):
                code = codes[np.uint64(starts[column] + row)]
                add_quartet(sums, (column * width + code) * QUARTET, quartets, row * QUARTET)


@kernel
def _add_sparse_quartets(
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
