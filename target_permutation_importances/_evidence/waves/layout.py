"""Where the rows lie: in cells, which lie in groups, and which may share periods with the cells of other groups."""

from typing import NamedTuple

import numpy as np

from ..._data.shuffles import Shuffle
from ..._utils.arrays import Array, Floats, Integers

_CELLS_OF_A_SHARED_PERIOD = 4  # With fewer on average, times are joined into slices of the next size.
_CELLS_OF_A_SLICE = 6
_SHORT = 1000  # So many values lose nothing by being summed in float32.


class Runs(NamedTuple):
    """Stretches of neighbouring values along the last axis."""

    starts: Integers
    sizes: Integers

    @classmethod
    def of(cls, sorted_codes: Integers) -> "Runs":
        starts = np.flatnonzero(np.r_[True, sorted_codes[1:] != sorted_codes[:-1]])
        return cls(starts, np.diff(starts, append=len(sorted_codes)))

    @property
    def count_of_runs(self) -> int:
        return len(self.starts)

    def sums(self, values: Floats) -> Floats:
        if len(self.starts) == 1:
            return np.asarray(values.sum(axis=-1, keepdims=True), np.float64)
        if self.sizes[0] * len(self.sizes) == values.shape[-1] and self.sizes[0] == self.sizes.max() <= _SHORT:
            return np.asarray(
                values.reshape(*values.shape[:-1], len(self.sizes), self.sizes[0]) @ np.ones(self.sizes[0], "f"), float
            )
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64))

    def spread(self, values: Array) -> Array:
        """From a value for each run to one for each of its members."""
        return np.repeat(values, self.sizes, axis=-1)


class Layout:
    """A cell has the rows of one group at one time, or those of one subgroup. Without either, it is one row.

    Groups of one length lie side by side, so that they are transformed together.
    """

    def __init__(self, shuffle: Shuffle) -> None:
        self.n_rows, self.is_in_time = shuffle.n_rows, shuffle.kind == "circular"
        groups = shuffle.group_codes
        inner = shuffle.times if self.is_in_time else shuffle.subgroups
        keys = groups if inner is None else groups * (int(inner.max()) + 1) + inner
        order = np.argsort(keys, kind="stable")
        is_first = np.ones(self.n_rows, bool) if inner is None else np.r_[True, np.diff(keys[order]) != 0]
        lengths = np.bincount(groups[order], is_first).astype(np.int64)
        if self.is_in_time and (np.diff(lengths) < 0).any():
            by_length = np.argsort(lengths[groups[order]], kind="stable")
            order, is_first = order[by_length], is_first[by_length]

        self.order: Integers | slice = slice(None) if (np.diff(order) == 1).all() else order
        self.cells = None if is_first.all() else Runs.of(is_first.cumsum())
        self.groups = Runs.of(groups[order[is_first]])  # Of cells
        self.n_cells = int(is_first.sum())
        self.periods: Integers | None = None  # Per cell
        if self.is_in_time and self.groups.count_of_runs > 1:
            self.periods = _shared_periods(shuffle.times[order[is_first]], self.groups)

    def in_order(self, values: Floats) -> Floats:
        return values if isinstance(self.order, slice) else np.take(values, self.order, axis=-1)

    def in_table_order(self, values: Floats) -> Floats:
        placed = np.empty_like(values)
        placed[..., self.order] = values
        return placed

    def of_one_length(self) -> list[tuple[int, int, int]]:
        """For each length of a group's series: its first cell, the one after its last, and that length."""
        lengths = Runs.of(self.groups.sizes)
        starts = self.groups.starts[lengths.starts]
        stops = np.r_[starts[1:], self.n_cells]
        return list(zip(starts.tolist(), stops.tolist(), self.groups.sizes[lengths.starts].tolist(), strict=True))


def _shared_periods(times: Integers, groups: Runs) -> Integers:
    """Where each group has times of its own, what they share shows in slices of time, or else at each one's own age."""
    sizes, enough = np.bincount(times), min(0.75 * groups.count_of_runs, _CELLS_OF_A_SHARED_PERIOD)
    if np.median(sizes[times]) >= enough:
        return times
    slices = np.unique((sizes.cumsum() - sizes) // _CELLS_OF_A_SLICE, return_inverse=True)[1][times]
    if np.count_nonzero(np.diff(slices)) >= enough * (slices.max() + 1):
        return np.asarray(slices)
    return np.asarray(np.arange(len(times)) - groups.spread(groups.starts))
