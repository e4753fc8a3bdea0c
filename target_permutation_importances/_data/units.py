"""What stands or falls together: a block of columns, or a column by itself. And the columns that are given."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._utils.arrays import Array, Integers, Label
from .._utils.labels import label_index
from .._utils.text import hint_among, listed

Blocks: TypeAlias = Mapping[Label, Iterable[Label]]


@dataclass(frozen=True)
class Units:
    of_column: Integers  # Units are numbered in the order of their first columns.
    block_of_column: Array  # Its name, or `None`

    @property
    def count(self) -> int:
        return int(self.of_column.max()) + 1

    @property
    def has_blocks(self) -> bool:
        return any(name is not None for name in self.block_of_column)

    @cached_property
    def members(self) -> list[Integers]:
        order = np.argsort(self.of_column, kind="stable")
        return np.split(order, np.bincount(self.of_column).cumsum()[:-1])

    def columns_of(self, units: Iterable[int]) -> Integers:
        """Unit after unit."""
        return np.concatenate([np.empty(0, np.int64), *(self.members[unit] for unit in units)])


def listed_once(columns: Label | Iterable[Label]) -> Label | Iterable[Label]:
    """A generator would be used up by its first reader."""
    return list(columns) if isinstance(columns, Iterator) else columns


def positions_of(argument: str, wanted: Label | Iterable[Label], labels: list[Label]) -> list[int]:
    """The positions of one column or several, rising."""
    return _positions_in(label_index(labels), argument, wanted)


def _positions_in(labels: pd.Index, argument: str, wanted: Label | Iterable[Label]) -> list[int]:
    is_one = not pd.api.types.is_list_like(wanted) or (isinstance(wanted, tuple) and wanted in list(labels))
    names = [wanted] if is_one else list(wanted)
    if not all(map(pd.api.types.is_hashable, names)):
        raise TypeError(f"{argument} must list names of columns of X, and not their values.")
    positions = labels.get_indexer(label_index(names))
    if unknown := [name for name, position in zip(names, positions, strict=True) if position < 0]:
        hint = hint_among(unknown[0], list(labels))
        raise ValueError(f"{argument} names {listed(unknown)}, which X does not have among its features. {hint}")
    return sorted(set(positions.tolist()))


def make_units(blocks: Blocks | None, labels: list[Label], given: Iterable[int] = ()) -> Units:
    if blocks is not None and (not isinstance(blocks, Mapping) or None in blocks):
        raise TypeError("blocks must be a dict from each block's name to its columns, such as {'region': ['n', 's']}.")
    firsts, names = np.arange(len(labels)), np.full(len(labels), None)
    index, given = label_index(labels), set(given)
    for name, columns in (blocks or {}).items():
        positions = _positions_in(index, f"The block {name!r}", columns)
        if not positions:
            raise ValueError(f"The block {name!r} has no columns. Name some, or leave it out.")
        if shared := [position for position in positions if names[position] is not None]:
            raise ValueError(
                f"The blocks {names[shared[0]]!r} and {name!r} overlap in {listed([labels[own] for own in shared])}. "
                "A column can be in only one."
            )
        if both := sorted(set(positions) & given):
            raise ValueError(
                f"The block {name!r} has {listed([labels[own] for own in both])}, which is given and so not tested. "
                "Leave it out of the block, or of given."
            )
        firsts[positions] = positions[0]
        for position in positions:
            names[position] = name
    return Units(np.unique(firsts, return_inverse=True)[1], names)
