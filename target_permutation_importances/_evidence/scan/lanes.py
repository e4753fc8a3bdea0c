"""The residual and its shuffles, laid out for the kernels. Lane 0 of block 0 is the residual as it is."""

import math
from functools import cached_property

import numpy as np

from ..._data.shuffles import Shuffle
from ..._utils.arrays import Floats, Integers, aligned_zeros
from ..._utils.seeds import SCAN_STREAM, run_rng
from .kernels import Block, sum_by_level
from .vectors import LANES

# From this many independent rows per lane, the shuffles are shifts along one random order of the rows. They are
# then as good as independent, and cost neither time nor memory: a row's lanes are the values that follow it.
_ROWS_PER_LANE_TO_SLIDE = 6
_MOST_ORDERS_KEPT = 2**25


class Lanes:
    """The shuffles of one call. Every round of the scan uses the same ones."""

    def __init__(self, shuffle: Shuffle, n_lanes: int, factors: Floats, seed: int) -> None:
        n_rows = shuffle.n_rows
        self.count = min(n_lanes, n_rows) if shuffle.kind == "circular" else n_lanes
        self.n_blocks = math.ceil(self.count / LANES)
        self.slides = shuffle.kind == "rows" and n_rows >= _ROWS_PER_LANE_TO_SLIDE * n_lanes
        rng = run_rng(seed, SCAN_STREAM)
        self.places = np.arange(n_rows, dtype=np.int32)
        self.row_at = rng.permutation(self.places) if self.slides else self.places  # Per place
        self.row_factors = np.ascontiguousarray(factors, np.float32)
        self.factors = self.row_factors[self.row_at]
        self._shuffle, self._seed = shuffle, seed
        self._orders: dict[int, Integers] = {}
        if shuffle.kind == "circular":  # A series has few rotations, so none is drawn twice.
            self._offsets = np.resize(np.r_[0, 1 + rng.permutation(n_rows - 1)], self.n_blocks * LANES)

    @cached_property
    def place_of(self) -> Integers:
        """Per row."""
        return np.argsort(self.row_at).astype(np.int32)

    def arrange(self, residual: Floats) -> Floats:
        """What `block` takes: the dimensions x rows of a residual in the order of the places."""
        rows = np.r_[self.row_at, self.row_at[: self.n_blocks * LANES]] if self.slides else self.row_at
        return np.take(residual.astype(np.float32, copy=False), rows, axis=1)

    def block(self, number: int, arranged: Floats, skews: Floats) -> Block:
        n_rows = len(self.places)
        if self.slides:
            stride = 1
            values = np.ascontiguousarray(arranged[:, number * LANES : (number + 1) * LANES + n_rows])
        else:
            stride = LANES
            values = aligned_zeros(len(arranged) * n_rows * LANES, np.float32).reshape(len(arranged), -1)
            np.take(arranged, self._orders_of(number).ravel(), axis=1, out=values, mode="clip")
        totals = np.zeros((len(values), LANES), np.float32)
        one_level = np.zeros(n_rows, np.int32)
        for total, dimension in zip(totals, values, strict=True):
            sum_by_level(total, one_level, self.places, dimension, stride, self.factors)
        return Block(values=values, stride=stride, factors=self.factors, totals=totals, skews=skews)

    def _orders_of(self, number: int) -> Integers:
        """Rows x LANES: the row whose residual each row gets."""
        if number in self._orders:
            return self._orders[number]
        n_rows = len(self.places)
        if self._shuffle.kind == "circular":
            orders = (self.places[:, np.newaxis] + self._offsets[number * LANES : (number + 1) * LANES]) % n_rows
        else:
            rng = run_rng(self._seed, SCAN_STREAM, number)
            orders = np.array([self._shuffle.draw(rng).astype(np.int32) for _ in range(LANES)]).T.copy()
            if number == 0:
                orders[:, 0] = self.places
        if n_rows * self.count <= _MOST_ORDERS_KEPT:
            self._orders[number] = orders
        return np.asarray(orders)
