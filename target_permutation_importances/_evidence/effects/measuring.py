"""The effects of the columns that a scan has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.readable_bins import Bins
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Floats, Integers
from ..._utils.threads import Spread
from .effect import Effect, Effects, Scale
from .merging import readable_bins
from .summing import Summer, effect_of

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 4, 10, 30
_BINS_IN_A_PAIR = 4


class Cells(NamedTuple):
    """The readable bins of a column, or all combinations of those of two."""

    positions: list[int]
    bins: list[Bins]
    bin_of_code: list[Integers]

    @property
    def size(self) -> int:
        return int(np.prod([own.count for own in self.bins]))

    def codes(self, binned: Binned | SparseBinned) -> Integers:
        each = [own[binned.column(position)[0]] for position, own in zip(self.positions, self.bin_of_code, strict=True)]
        return np.asarray(np.ravel_multi_index(each, [own.count for own in self.bins]))


class Tally(Protocol):
    """Sums over all rows, wherever those are."""

    def by_code(self, columns: Integers) -> dict[int, Floats]: ...

    def by_cell(self, pairs: list[Cells]) -> list[Floats]: ...

    def adjusted(self, effect: Effect, cells: Cells) -> Effect: ...


@dataclass(frozen=True)
class TallyInMemory:
    summer: Summer
    binned: Binned | SparseBinned
    spread: Spread

    def by_code(self, columns: Integers) -> dict[int, Floats]:
        return self.summer.addends.by_code(self.binned, columns, self.spread)

    def by_cell(self, pairs: list[Cells]) -> list[Floats]:
        return [self.summer.addends.by_cell(cells.codes(self.binned), cells.size) for cells in pairs]

    def adjusted(self, effect: Effect, cells: Cells) -> Effect:
        return effect if self.summer.adjustment is None else self.summer.adjusted(effect, cells.codes(self.binned))


def measure_effects(
    dataset: Dataset,
    binned: Binned | SparseBinned,
    scales: list[Scale],
    tally: Tally,
    *,
    columns: Integers,
    partners: Integers,
    given: Sequence[int],
) -> Effects:
    """`partners` has one for each of `columns`, or -1. `dataset` and `binned` only tell what the codes stand for."""
    by_code = tally.by_code(np.r_[columns, partners]) if len(columns) else {}

    def cells_of(positions: list[int], most: int) -> Cells:
        cells = Cells(positions, [], [])
        for position in positions:
            width = binned.n_bins[position] if binned.level_slot[position] < 0 else None
            rows = by_code[position][0, :width]
            bins, bin_of_code = readable_bins(dataset.features.values, binned, position, rows, most)
            cells.bins.append(bins)
            cells.bin_of_code.append(bin_of_code)
        return cells

    def effect_from(cells: Cells, sums: Floats) -> Effect:
        return tally.adjusted(effect_of(cells.positions, cells.bins, sums), cells)

    of_columns = {}
    for position in columns.tolist():
        cells = cells_of([position], int(np.clip(dataset.n_rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)))
        bin_of_code = cells.bin_of_code[0]
        sums = [np.bincount(bin_of_code, own[: len(bin_of_code)], cells.size) for own in by_code[position]]
        of_columns[position] = effect_from(cells, np.array(sums))
    pairs = [cells_of(pair, _BINS_IN_A_PAIR) for pair in np.column_stack([columns, partners])[partners >= 0].tolist()]
    of_pairs = {
        cells.positions[0]: effect_from(cells, sums) for cells, sums in zip(pairs, tally.by_cell(pairs), strict=True)
    }
    is_binary = len(scales) == 1 and scales[0].kind == "share"
    return Effects(scales=scales, of_columns=of_columns, of_pairs=of_pairs, given=list(given), is_binary=is_binary)
