"""The null: residuals without a link to the columns, laid out in lanes for the kernels.

Every round of a scan gets the same draws, so a column's null scores are as alike over rounds as its real ones.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # Its `fft` loads on first use.

from ..._data.shuffles import Shuffle
from ..._data.strata import Projection, Strata, centred
from ..._utils.arrays import Floats, Integers, aligned_zeros
from ..._utils.seeds import SCAN_STREAM, run_rng
from .sums import Block
from .targets import Residual, shape_of_values
from .vectors import LANES

# From this many independent rows per lane, the shuffles are shifts along one random order of the rows. They are
# then as good as independent, and cost neither time nor memory: a row's lanes are the values that follow it.
_ROWS_PER_LANE_TO_SLIDE = 6
_MOST_ORDERS_KEPT = 2**25
# A rotation has a seam that the real series lacks, which narrows the null. Simulation chose this allowance.
_SEAM_ALLOWANCE = 0.6
_LARGEST_DEVIATION = 3  # Of a residual that moves to a row with another variance
_MOST_LEVERAGE = 0.75
_NORMAL_STREAM, _TRACE_STREAM, THIN_STREAM = range(2**20, 2**20 + 3)  # Beyond any block's number
_TRACE = 1e-3


class Draw(NamedTuple):
    """What the lanes shuffle, in the order of the places."""

    values: Floats  # Dimensions x places, of variance 1
    factors: Floats  # Per place: the deviation that stays with the row
    skews: Floats  # Per dimension, like the next
    kurtoses: Floats
    projection: Projection | None = None  # In a panel


class Null:
    """Lane 0 of block 0 is the residual as it is. The real statistics take its place."""

    def __init__(self, shuffle: Shuffle, n_lanes: int, seed: int) -> None:
        self.n_lanes = min(n_lanes, shuffle.n_distinct)
        self.n_blocks = math.ceil(self.n_lanes / LANES)
        self.rows_are_free = shuffle.kind == "rows"
        self.allowance = -math.log(_SEAM_ALLOWANCE) if shuffle.is_one_series else 0.0  # Added to null scores
        self._shuffle, self.seed = shuffle, seed
        self._orders: dict[int, Integers] = {}
        self._directions: list[tuple[Floats, Floats]] = []
        rng = run_rng(seed, SCAN_STREAM)
        slides = self.rows_are_free and shuffle.n_rows >= _ROWS_PER_LANE_TO_SLIDE * n_lanes
        self.row_at: Integers | None = rng.permutation(shuffle.n_rows) if slides else None  # Per place
        if shuffle.is_one_series:  # It has few rotations, so none is drawn twice.
            self._offsets = np.resize(np.r_[0, 1 + rng.permutation(shuffle.n_rows - 1)], self.n_blocks * LANES)

    def draw(self, residual: Residual) -> Draw:
        deviations = np.sqrt(residual.variance)
        values: Floats
        if not residual.is_about_mean:
            values = residual.values / deviations
            skews, kurtoses = residual.skews, residual.kurtoses
        elif self.rows_are_free:
            values = self._normal_twin(residual.values[0])[np.newaxis]
            skews = kurtoses = np.zeros(1, np.float32)
        else:
            values = self._evened(residual.values / np.maximum(deviations, 1e-15))
            skews, kurtoses = shape_of_values(values, np.ones(1))
        return self._placed(values, deviations, skews, kurtoses)

    def normal_draw(self, residual: Residual) -> Draw:
        """Normal noise in every dimension, for a null that is drawn on a sample of the rows."""
        # The sample may lack a rare class or event, and so a dimension. A trace of noise stands in for it.
        rng = run_rng(self.seed, SCAN_STREAM, _TRACE_STREAM, int(residual.prior * 1000))
        values = residual.values + _TRACE * rng.standard_normal(residual.values.shape)
        directions, scales = np.linalg.qr((values - values.mean(axis=1, keepdims=True)).T)
        twins = np.array([self._normal_twin(own) for own in (directions * np.sign(np.diag(scales))).T])
        shape = np.zeros(len(twins), np.float32)
        return self._placed(twins, np.sqrt(residual.variance), shape, shape)

    def _placed(self, values: Floats, deviations: Floats, skews: Floats, kurtoses: Floats) -> Draw:
        values, deviations = values.astype(np.float32, copy=False), deviations.astype(np.float32, copy=False)
        if self.row_at is None:
            return Draw(values, deviations, skews, kurtoses)
        rows = np.r_[self.row_at, self.row_at[: self.n_blocks * LANES]]
        return Draw(np.take(values, rows, axis=1), deviations[self.row_at], skews, kurtoses)

    def _normal_twin(self, values: Floats) -> Floats:
        """Normal noise, as correlated with the earlier twins as these residuals are with the earlier residuals.

        Where only the mean is in question, a row's residual has a shape of its own, and cannot stand in for another's.
        """
        rest = values / np.linalg.norm(values)
        twin = np.zeros(len(values))
        for direction, noise in self._directions:
            share = rest @ direction
            rest = rest - share * direction
            twin += share * noise
        if (length := np.linalg.norm(rest)) > 1e-4:
            noise = run_rng(self.seed, SCAN_STREAM, _NORMAL_STREAM, len(self._directions)).standard_normal(len(values))
            self._directions.append(((rest / length).astype(np.float32), noise.astype(np.float32)))
            twin += length * noise
        return np.asarray((twin - twin.mean()) / twin.std())

    def _evened(self, values: Floats) -> Floats:
        """Dependent rows need the residuals themselves, which keep their link to each other."""
        values = np.clip(values, -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        values = centred(values, np.ones(values.shape[1], np.float32), self._shuffle.blocks)
        return np.asarray(values / max(values.std(), 1e-15))

    def block(self, number: int, draw: Draw) -> Block:
        n_rows = len(draw.factors)
        if self.row_at is not None:
            window = draw.values[:, number * LANES : (number + 1) * LANES + n_rows]
            return Block(np.ascontiguousarray(window), 1, draw.factors)
        values = aligned_zeros(len(draw.values) * n_rows * LANES, np.float32).reshape(len(draw.values), -1)
        np.take(draw.values, self._orders_of(number).ravel(), axis=1, out=values, mode="clip")
        return Block(values, LANES, draw.factors)

    def _orders_of(self, number: int) -> Integers:
        """Rows x LANES: the row whose residual each row gets."""
        if number in self._orders:
            return self._orders[number]
        rows = np.arange(self._shuffle.n_rows)
        if self._shuffle.is_one_series:
            orders = self._shuffle.rotated(self._offsets[number * LANES : (number + 1) * LANES, np.newaxis]).T.copy()
        else:
            rng = run_rng(self.seed, SCAN_STREAM, number)
            orders = np.array([self._shuffle.draw(rng) for _ in range(LANES)]).T.copy()
            if number == 0:
                orders[:, 0] = rows
        if len(rows) * self.n_lanes <= _MOST_ORDERS_KEPT:
            self._orders[number] = orders
        return np.asarray(orders)


class PanelNull(Null):
    """Each group's series keeps the size of each of its cosine waves, and gets a random sign for each.

    A rotation would not do. The seam that it leaves in a slow series halves the variance of its sum with another, and
    in a panel that adds up over the groups. The cosine transform reflects a series at its ends, and has no seam.
    """

    def __init__(self, shuffle: Shuffle, baseline: Strata, n_lanes: int, seed: int) -> None:
        super().__init__(shuffle, n_lanes, seed)
        self._baseline = baseline
        sizes = np.bincount(shuffle.blocks)
        starts = np.cumsum(sizes) - sizes
        # For each length, groups x times of rows
        self._series = [
            shuffle.in_order[starts[sizes == size, np.newaxis] + np.arange(size)] for size in np.unique(sizes)
        ]

    def draw(self, residual: Residual) -> Draw:
        """Its values are the waves, in their rows' places. Sums of waves are about normal."""
        draw = super().draw(residual)
        # Taking out the baseline has shrunk the residuals by their leverage, and would shrink the draws again.
        periods = self._baseline.periods
        values = draw.values
        if periods is not None:
            shares = residual.mass / np.maximum(np.bincount(periods, residual.mass), 1e-30)[periods]
            values = values / np.sqrt(1 - np.minimum(shares, _MOST_LEVERAGE)).astype(np.float32)
        waves = np.empty_like(values)
        for rows in self._series:
            powers = (scipy.fft.dct(course[rows], norm="ortho") ** 2 for course in self._baseline.common)
            leverage = sum(power / np.maximum(power.sum(axis=1, keepdims=True), 1e-30) for power in powers)
            waves[:, rows] = scipy.fft.dct(values[:, rows], norm="ortho") / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        return Draw(waves, draw.factors, 0 * draw.skews, 0 * draw.kurtoses, Projection(self._baseline, residual.mass))

    def block(self, number: int, draw: Draw) -> Block:
        n_dimensions, n_rows = draw.values.shape
        bits = np.frombuffer(run_rng(self.seed, SCAN_STREAM, number).bytes(n_rows * LANES // 8), np.uint8)
        signs = (2 * np.unpackbits(bits).view(np.int8) - 1).reshape(n_rows, LANES)
        values = aligned_zeros(n_dimensions * n_rows * LANES, np.float32).reshape(n_dimensions, n_rows, LANES)
        done = 0
        for rows in self._series:  # The signs follow this order, so that of the table's rows changes nothing.
            own = signs[done : done + rows.size].reshape(*rows.shape, LANES)
            values[:, rows] = scipy.fft.idct(draw.values[:, rows, np.newaxis] * own, axis=2, norm="ortho")
            done += rows.size
        values *= draw.factors[:, np.newaxis]
        # The real residual has no part that the baseline explains. If a draw had, seasons would cost power.
        assert draw.projection is not None
        for lanes in values:
            draw.projection.apply(lanes)
        return Block(values.reshape(n_dimensions, -1), LANES, np.ones(n_rows, np.float32))


def null_for(shuffle: Shuffle, baseline: Strata, n_lanes: int, seed: int) -> Null:
    return PanelNull(shuffle, baseline, n_lanes, seed) if shuffle.is_panel else Null(shuffle, n_lanes, seed)
