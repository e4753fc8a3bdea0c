"""One scan: every column's score against a residual, and its scores against the residual's shuffles."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import BinSizes
from ..._stats.significance import Scores
from ..._utils.arrays import Array, Floats, Integers, aligned_zeros
from ..._utils.threads import Spread
from . import kernels
from .entries import bin_sizes, entries_of
from .kernels import LEVELS, N_STATISTICS, SIGNED_TREND, TREND, Block, Entries
from .lanes import Lanes
from .recipes import NAMES, Recipes, level_numbers, make_recipes, surprises
from .residuals import Residual
from .vectors import LANES

# Limits on a batch of columns, which bound the memory that a scan needs.
_ENTRIES_PER_BATCH = 2**26
_LANE_VALUES_PER_BATCH, _SPARSE_LANE_VALUES_PER_BATCH = 2**19, 2**22
_COLUMNS_PER_PIECE = 32  # Few enough for the arithmetic on their lanes to stay in the cache
# Sums in float32 that differ by less are equal, and a tie counts against the column.
_TOLERANCE = 1e-3
# A finding is called a trend if the trend has this share of its square, and has a direction from the smaller share.
_MOSTLY_TREND, _PARTLY_TREND = 0.8, 0.4


class Scan(NamedTuple):
    """An entry for each column scanned."""

    columns: Integers  # Positions in X, rising
    surprises: Scores
    found_by: Array
    signs: Integers  # Of the trend, or 0 if there is none to speak of

    def take_better_of(self, earlier: "Scan", prior: float) -> None:
        """Give each column, in each lane, the larger of its surprises in two scans, less what the prior charges."""
        places = np.searchsorted(earlier.columns, self.columns)
        charge = np.float32(-np.log(prior))
        score = earlier.surprises.score[places] - charge
        is_better = score > self.surprises.score
        self.surprises.score[is_better] = score[is_better]
        self.found_by[is_better] = earlier.found_by[places[is_better]]
        self.signs[is_better] = earlier.signs[places[is_better]]
        for lane, earlier_lane in zip(self.surprises.null, earlier.surprises.null, strict=True):
            np.maximum(lane, earlier_lane[places] - charge, out=lane)


class Scanner:
    def __init__(self, binned: Binned | SparseBinned, lanes: Lanes, spread: Spread, *, rows_are_free: bool) -> None:
        self._binned, self._lanes, self._spread, self._rows_are_free = binned, lanes, spread, rows_are_free
        self._many_levels = {
            column: self._level_sizes(column)
            for column in np.flatnonzero(binned.level_slot >= 0).tolist()
            if binned.column(column)[1] > BINS
        }
        self.sizes = bin_sizes(binned, lanes, spread)
        n_filled = np.count_nonzero(self.sizes.mass, axis=1)
        for column, sizes in self._many_levels.items():
            n_filled[column] = sizes.mass.size
        self._recipes = make_recipes(self.sizes, binned.has_missing, binned.is_ordered, n_filled)
        self.varies = n_filled > 1

    def __call__(self, columns: Integers, residuals: list[Residual]) -> Scan:
        """Each column keeps its largest surprise over the statistics and the residuals."""
        best = np.full((self._lanes.count, len(columns)), -np.inf, np.float32)
        found_by = np.zeros(len(columns), np.int64)
        signs = np.zeros(len(columns), np.int64)
        arranged = [self._lanes.arrange(residual.values) for residual in residuals]
        for batch in self._batches(len(columns)):
            entries = entries_of(self._binned, columns[batch], self._lanes, self._spread)
            recipes = self._recipes.take(columns[batch])
            for residual, values in zip(residuals, arranged, strict=True):
                work = partial(self._squares, columns[batch], entries, recipes, values, residual.skews)
                blocks = self._spread(work, range(self._lanes.n_blocks))
                real = blocks[0][:, :, 0]
                real[:SIGNED_TREND] /= residual.real_width
                judge = partial(self._judge, blocks, recipes, residual)
                pieces = [
                    slice(start, start + _COLUMNS_PER_PIECE) for start in range(0, real.shape[1], _COLUMNS_PER_PIECE)
                ]
                judged = self._spread(judge, pieces)
                largest = np.concatenate([piece[0] for piece in judged])
                winners = np.concatenate([piece[1] for piece in judged])
                is_better = largest[:, 0] > best[0, batch]
                kinds, own_signs = _describe(real, winners)
                found_by[batch] = np.where(is_better, kinds, found_by[batch])
                signs[batch] = np.where(is_better, own_signs * residual.sign, signs[batch])
                best[:, batch] = np.maximum(best[:, batch], largest.T)
        is_ordered = self._binned.is_ordered[columns]
        centred = Scores(best[0].astype(np.float64), best[1:], _TOLERANCE, np.zeros(len(columns), bool))
        names = np.array(NAMES, object)[np.where(is_ordered, found_by, LEVELS)]
        return Scan(columns, centred, names, signs * is_ordered)

    def _judge(
        self, blocks: list[Floats], recipes: Recipes, residual: Residual, piece: slice
    ) -> tuple[Floats, Integers]:
        """Columns x lanes of the largest surprise, and which statistic gave it for the real target."""
        squares = np.concatenate([block[:SIGNED_TREND, piece] for block in blocks], axis=2)[:, :, : self._lanes.count]
        each = surprises(squares, recipes.take(piece), len(residual.values), self._rows_are_free)
        return each.max(axis=0) + np.float32(np.log(residual.prior)), each[:, :, 0].argmax(axis=0)

    def _batches(self, n_columns: int) -> Iterator[slice]:
        by_entries = _ENTRIES_PER_BATCH // len(self._lanes.places)
        width = max(min(by_entries, _LANE_VALUES_PER_BATCH // self._lanes.count), 1)
        if isinstance(self._binned, SparseBinned):  # Its columns cost less than laying out the lanes for a batch.
            width = max(_SPARSE_LANE_VALUES_PER_BATCH // self._lanes.count, 1)
        return (slice(start, start + width) for start in range(0, n_columns, width))

    def _level_sizes(self, column: int) -> BinSizes:
        levels, n_levels = self._binned.column(column)
        factors = self._lanes.row_factors.astype(np.float64)
        return BinSizes._make(np.bincount(levels, factors**power, n_levels)[np.newaxis] for power in (1, 2, 3))

    def _squares(
        self, columns: Integers, entries: Entries, recipes: Recipes, arranged: Floats, skews: Floats, number: int
    ) -> Floats:
        """Statistics x columns x the lanes of one block."""
        block = self._lanes.block(number, arranged, skews)
        out = aligned_zeros(len(columns) * N_STATISTICS * LANES, np.float32).reshape(len(columns), -1)
        kernels.scan_block(out, kernels.new_scratch(), entries, recipes.numbers, recipes.dampings, block)
        squares = out.reshape(len(columns), N_STATISTICS, LANES).transpose(1, 0, 2)
        for place, column in enumerate(columns.tolist()):
            if column in self._many_levels:
                squares[LEVELS, place] = self._level_squares(column, block)
        return squares

    def _level_squares(self, column: int, block: Block) -> Floats:
        """What the kernel does for LEVELS, for a column with more levels than it has bins."""
        levels, n_levels = self._binned.column(column)
        levels = np.take(levels, self._lanes.row_at)
        share, weight, damping = (numbers.T.astype(np.float32) for numbers in level_numbers(self._many_levels[column]))
        squares = np.zeros(LANES)
        for values, total, skew in zip(block.values, block.totals, block.skews, strict=True):
            sums = aligned_zeros(n_levels * LANES, np.float32)
            kernels.sum_by_level(sums, levels, self._lanes.places, values, block.stride, block.factors)
            excess = sums.reshape(n_levels, LANES) - share * total
            squares += (weight * excess**2 / (1 + np.maximum(damping * skew * excess, 0))).sum(axis=0)
        return squares


def _describe(squares: Floats, winner: Integers) -> tuple[Integers, Integers]:
    """Which statistic to credit for each column, and the sign of its trend."""
    winning = np.take_along_axis(squares, winner[np.newaxis], axis=0)[0]
    kinds = np.where(squares[TREND] >= _MOSTLY_TREND * winning, TREND, winner)
    has_direction = (squares[TREND] >= _PARTLY_TREND * winning) | (winner == kernels.STEP)
    return kinds, (np.sign(squares[SIGNED_TREND]) * has_direction).astype(np.int64)
