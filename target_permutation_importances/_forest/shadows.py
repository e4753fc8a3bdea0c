"""Put binned columns beside their shadows."""

from collections.abc import Iterable

import numpy as np

from .._data.binned import Binned
from .._utils.arrays import Integers
from .._utils.jit import kernel, new_random_state, random_below
from .columns import Columns, copy_columns


def with_joint_shadows(binned: Binned, columns: Integers, order: Integers) -> Columns:
    """The columns, then a copy of them with all rows in one `order`."""
    both, offsets, levels = _with_copies(binned, columns, columns)
    _reorder_each(offsets, order)
    levels[:] = np.take(levels, order, axis=1)
    return both


def with_separate_shadows(binned: Binned, columns: Integers, sources: Integers, orders: Iterable[Integers]) -> Columns:
    """The columns, then a copy of each of `sources` with its own order of rows."""
    both, offsets, _ = _with_copies(binned, columns, sources)
    for slot, column, order in zip(both.level_slot[len(columns) :], offsets, orders, strict=True):
        values = both.levels[slot] if slot >= 0 else column
        values[:] = values[order]
    return both


def with_free_shadows(binned: Binned, columns: Integers, sources: Integers, rng: np.random.Generator) -> Columns:
    """`with_separate_shadows` for a free shuffle, which is faster without orders from Python."""
    both, offsets, levels = _with_copies(binned, columns, sources)
    _shuffle_each(offsets, new_random_state(rng))
    rng.permuted(levels, axis=1, out=levels)
    return both


def _with_copies(binned: Binned, columns: Integers, sources: Integers) -> tuple[Columns, Integers, Integers]:
    """Columns and copies together, and views of the copies' offsets and levels."""
    both = copy_columns(binned, np.concatenate([columns, sources]))
    return both, both.offsets[len(columns) :], both.levels[np.count_nonzero(binned.level_slot[columns] >= 0) :]


@kernel
def _reorder_each(columns: Integers, order: Integers) -> None:
    before = np.empty(len(order), np.uint8)
    for column in columns:
        for row in range(len(order)):
            before[row] = column[row]
        for row in range(len(order)):
            column[row] = before[np.uint64(order[row])]


@kernel
def _shuffle_each(columns: Integers, state: Integers) -> None:
    for column in columns:
        for row in range(1, len(column)):
            other = random_below(state, row + 1)
            column[row], column[other] = column[other], column[row]
