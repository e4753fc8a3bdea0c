"""The null of independent rows: sums by bin of shuffled residuals, a block of LANES draws at a time.

`Null.draw` turns a residual into what is shuffled, and `Null.lane_sums` gives any columns' sums. Every round of a scan
gets the same draws, so a column's null scores are as alike over rounds as its real ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._data.shuffles import Shuffle
from ..._data.strata import centred
from ..._stats.contrasts import Shape
from ..._utils.arrays import Floats, Integers, aligned_zeros
from ..._utils.seeds import SCAN_STREAM, run_rng
from .residuals import Residual
from .statistics import Sums
from .sums import Block, Sheet
from .vectors import LANES

# From this many independent rows per lane, the shuffles are shifts along one random order of the rows. They are
# then as good as independent, and cost neither time nor memory: a row's lanes are the values that follow it.
_ROWS_PER_LANE_TO_SLIDE = 6
_MOST_ORDERS_KEPT = 2**25
_LARGEST_DEVIATION = 3  # Of a residual that moves to a row with another variance
_NORMAL_STREAM, _TRACE_STREAM, _THIN_STREAM = range(2**20, 2**20 + 3)  # Beyond any block's number
_TRACE = 1e-3
_FEWEST_ROWS_OF_A_BIN = 10  # In a sample. A thinner bin gets noise of its own, which can only widen the null.


class DrawProjection(Protocol):
    def apply(self, errors: Floats) -> None:
        """Take out of rows x lanes of weighted errors, in place, what a fit took out of the real ones."""


class Draw(NamedTuple):
    """What the lanes shuffle, in the order of the places."""

    residual: Residual
    values: Floats  # Dimensions x places, of variance 1
    deviations: Floats  # Per row: what stays with it
    shape: Shape
    projections: Sequence[DrawProjection]


class LaneSums(NamedTuple):
    """The null's sums of some columns."""

    # From a block's number to a few columns at a time: their places, and columns x dimensions x bins x LANES
    of_block: Callable[[int], Iterator[tuple[slice, Floats]]]
    # Columns x bins, if the rows are a sample: the factor that made its sums stand for all rows, or 0 in a thin bin
    scales: Floats | None = None


class Null:
    """Permutations of the residuals.

    Lane 0 of block 0 is the residual as it is. The real statistics take its place.
    """

    is_sampled = False

    def __init__(self, rows: Shard, n_lanes: int, seed: int) -> None:
        self.rows, self.n_lanes, self.seed = rows, n_lanes, seed
        self.n_blocks = math.ceil(n_lanes / LANES)
        self._orders: dict[int, Integers] = {}
        slides = rows.n_rows >= _ROWS_PER_LANE_TO_SLIDE * n_lanes
        self._row_at = run_rng(seed, SCAN_STREAM).permutation(rows.n_rows) if slides else None  # Per place

    def draw(self, residual: Residual, shape: Shape, projections: Sequence[DrawProjection] = ()) -> Draw:
        """`residual` is that of the null's own `rows`, and `shape` that of all rows."""
        deviations = np.sqrt(residual.variance, dtype=np.float32)
        values, shape = self._standard_values(residual, residual.values / np.maximum(deviations, 1e-15), shape)
        if self._row_at is not None:
            values = np.take(values, np.r_[self._row_at, self._row_at[: self.n_blocks * LANES]], axis=1)
        return Draw(residual, values.astype(np.float32, copy=False), deviations, shape, projections)

    def lane_sums(self, draw: Draw, sheet: Sheet, real: Sums) -> LaneSums:
        """`sheet` has some columns of the null's own `rows`, and `real` their sums over all rows."""
        if self._row_at is not None and not draw.projections:
            sheet = sheet.with_rows(self._row_at)
        return LaneSums(lambda number: sheet.sum_lanes(self._projected_block(number, draw)))

    def _standard_values(self, residual: Residual, values: Floats, shape: Shape) -> tuple[Floats, Shape]:
        """Dimensions x rows that may go to any row, and their shape."""
        if residual.floor is None:
            return values, shape
        # Where only the mean is in question, a row's residual has a shape of its own.
        values = np.clip(values, -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        values = centred(values, np.ones(values.shape[1], np.float32), np.zeros(1, np.int64))
        values /= max(values.std(), 1e-15)
        kurtoses = np.maximum((values**4).mean(axis=1) - 3, 0)
        return values, Shape((values**3).mean(axis=1), kurtoses)

    def _projected_block(self, number: int, draw: Draw) -> Block:
        block = self._block(number, draw)
        if not draw.projections:
            return block
        lanes = block.by_row(self._row_at)
        for dimension in lanes:
            for projection in draw.projections:
                projection.apply(dimension)
        return Block.of_rows(lanes)

    def _block(self, number: int, draw: Draw) -> Block:
        n_rows = len(draw.deviations)
        if self._row_at is not None:
            window = draw.values[:, number * LANES : (number + 1) * LANES + n_rows]
            return Block(np.ascontiguousarray(window), 1, draw.deviations[self._row_at])
        values = aligned_zeros(len(draw.values) * n_rows * LANES, np.float32).reshape(len(draw.values), -1)
        np.take(draw.values, self._orders_of(number).ravel(), axis=1, out=values, mode="clip")
        return Block(values, LANES, draw.deviations)

    def _orders_of(self, number: int) -> Integers:
        """Rows x LANES: the row whose residual each row gets."""
        if number in self._orders:
            return self._orders[number]
        rows, rng = np.arange(self.rows.n_rows), run_rng(self.seed, SCAN_STREAM, number)
        orders = Shuffle("rows", len(rows)).draw_many(rng, LANES).T.copy()
        if number == 0:
            orders[:, 0] = rows
        if len(rows) * self.n_lanes <= _MOST_ORDERS_KEPT:
            self._orders[number] = orders
        return np.asarray(orders)


class SampledNull(Null):
    """For a large table: normal noise with each row's variance, in a sample that tells how the columns vary together.

    The real statistics are damped for the residual's skewness and kurtosis, so their tails are no heavier than those of
    normal sums.
    """

    is_sampled = True

    def __init__(self, rows: Shard, n_lanes: int, seed: int) -> None:
        super().__init__(rows, n_lanes, seed)
        self._twins: list[tuple[Floats, Floats]] = []  # A direction among the residuals so far, and its noise
        self._n_calls = 0

    def _standard_values(self, residual: Residual, values: Floats, shape: Shape) -> tuple[Floats, Shape]:
        # A sample may lack a rare class or event, and so a dimension. A trace of noise stands in for it.
        rng = run_rng(self.seed, SCAN_STREAM, _TRACE_STREAM)
        values = residual.values + _TRACE * rng.standard_normal(values.shape)
        directions, scales = np.linalg.qr((values - values.mean(axis=1, keepdims=True)).T)
        twins = np.array([self._twin(direction) for direction in (directions * np.sign(np.diag(scales))).T])
        return twins, Shape(*np.zeros((2, len(twins)), np.float32))

    def _twin(self, values: Floats) -> Floats:
        """Normal noise, as correlated with the earlier twins as these residuals are with the earlier residuals."""
        rest, twin = values, np.zeros(len(values))
        for direction, noise in self._twins:
            share = rest @ direction
            rest = rest - share * direction
            twin += share * noise
        if (length := np.linalg.norm(rest)) > 1e-4:
            noise = run_rng(self.seed, SCAN_STREAM, _NORMAL_STREAM, len(self._twins)).standard_normal(len(values))
            self._twins.append(((rest / length).astype(np.float32), noise.astype(np.float32)))
            twin += length * noise
        return np.asarray((twin - twin.mean()) / twin.std())

    def lane_sums(self, draw: Draw, sheet: Sheet, real: Sums) -> LaneSums:
        variance, squares = sheet.sum_by_bin([draw.residual.variance, draw.residual.variance**2])
        is_filled = (variance**2 > _FEWEST_ROWS_OF_A_BIN * squares) & (sheet.width <= BINS)
        scales = (is_filled * np.sqrt(real.variance / np.maximum(variance, 1e-30))).astype(np.float32)
        thin_deviations = np.sqrt(real.variance * ~is_filled)
        of_sample = super().lane_sums(draw, sheet, real).of_block
        call = self._n_calls = self._n_calls + 1

        def of_block(number: int) -> Iterator[tuple[slice, Floats]]:
            rng = run_rng(self.seed, SCAN_STREAM, _THIN_STREAM, call, number)
            for piece, sums in of_sample(number):
                sums *= scales[piece, np.newaxis, :, np.newaxis]
                columns, bins = np.nonzero(thin_deviations[piece])
                noise = rng.standard_normal((len(columns), sums.shape[1], LANES), np.float32)
                sums[columns, :, bins] = noise * thin_deviations[piece][columns, bins, np.newaxis, np.newaxis]
                yield piece, sums

        return LaneSums(of_block, scales)

    def exponential_scores(self) -> Floats:
        """1 x lanes: the null of a score that is -log p by a formula."""
        self._n_calls += 1
        rng = run_rng(self.seed, SCAN_STREAM, _THIN_STREAM, self._n_calls)
        return rng.standard_exponential((1, self.n_lanes), np.float32)
