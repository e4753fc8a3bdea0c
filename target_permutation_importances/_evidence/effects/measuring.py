"""The effects of the columns that a scan has found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.few_rows import FEWEST_ROWS_SHOWN, hosts_by_rows
from ..._data.readable_bins import Bins
from ..._data.sharded.shards import Shard
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Floats, Integers
from ..scan.fit import ColumnCells
from .adjusting import FineBins
from .dependent import Binning
from .effect import Effect, Effects
from .merging import readable_bins, without_small_bins
from .summing import Tally, effect_of

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 4, 10, 30
_BINS_IN_A_PAIR = 4


@dataclass(frozen=True)
class Cells:
    """The readable bins of a column, or all combinations of those of two."""

    positions: list[int]
    bins: list[Bins]
    bin_of_code: list[Integers]
    hosts: Integers | None = None  # Of a pair: for each cell, the one that holds its rows

    @property
    def size(self) -> int:
        return int(np.prod([own.count for own in self.bins]))

    def __call__(self, shard: Shard) -> Integers:
        """Each row's cell."""
        by_column = zip(self.positions, self.bin_of_code, strict=True)
        each = [bin_of_code[shard.binned.column(position)[0]] for position, bin_of_code in by_column]
        cells = np.asarray(np.ravel_multi_index(each, [bins.count for bins in self.bins]))
        return cells if self.hosts is None else self.hosts[cells]

    def without_small_cells(self, sums: Floats) -> tuple["Cells", Effect]:
        """From addends x cells."""
        hosts = hosts_by_rows(sums[0].reshape([bins.count for bins in self.bins]))
        joined = np.array([np.bincount(hosts, own, self.size) for own in sums])
        return replace(self, hosts=hosts), effect_of(self.positions, self.bins, joined)


def measure_plain_effects(
    dataset: Dataset, binned: Binned | SparseBinned, tally: Tally, *, columns: Integers, partners: Integers
) -> tuple[list[tuple[Cells, Effect]], list[tuple[Cells, Effect]]]:
    """Those of the columns and of the pairs, with nothing held fixed.

    `partners` has one for each of `columns`, or -1. `dataset` and `binned` only tell what the codes stand for.
    """
    if tally.table.n_rows < FEWEST_ROWS_SHOWN:
        return [], []
    by_code = tally.by_code(np.r_[columns, partners]) if len(columns) else {}

    def cells_of(positions: list[int], most: int) -> Cells:
        cells = Cells(positions, [], [])
        for position in positions:
            width = binned.n_bins[position] if binned.level_slot[position] < 0 else None
            rows = by_code[position][0, :width]
            bins, bin_of_code = readable_bins(dataset, binned, tally.read_sample, position, rows, most)
            if len(positions) == 1:
                bins, bin_of_code = without_small_bins(bins, bin_of_code, rows)
            cells.bins.append(bins)
            cells.bin_of_code.append(bin_of_code)
        return cells

    most = int(np.clip(dataset.n_rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    singles, effects = [cells_of([position], most) for position in columns.tolist()], []
    for cells in singles:
        bin_of_code = cells.bin_of_code[0]
        sums = [np.bincount(bin_of_code, own[: len(bin_of_code)], cells.size) for own in by_code[cells.positions[0]]]
        effects.append(effect_of(cells.positions, cells.bins, np.array(sums)))

    pairs = [cells_of(pair, _BINS_IN_A_PAIR) for pair in np.column_stack([columns, partners])[partners >= 0].tolist()]
    by_cell = tally.by_cell([(cells, cells.size) for cells in pairs])
    joined = [cells.without_small_cells(sums) for cells, sums in zip(pairs, by_cell, strict=True)]
    return list(zip(singles, effects, strict=True)), joined


def measure_effects(
    dataset: Dataset,
    binned: Binned | SparseBinned,
    tally: Tally,
    *,
    columns: Integers,
    partners: Integers,
    given: Sequence[int],
    keys: Collection[int],
) -> tuple[Effects, list[int]]:
    """The effects, and the columns for which they are those inside the groups.

    `keys` hold the groups or the time, and keep their plain means.
    """
    plain, pairs = measure_plain_effects(dataset, binned, tally, columns=columns, partners=partners)
    singles = [cells for cells, _ in plain]

    def fine_bins(cells: Cells) -> FineBins:
        (position,) = cells.positions
        if binned.is_ordered[position]:
            return FineBins(ColumnCells(position), cells.bin_of_code[0], tally.read_sample(position))
        return FineBins(cells, np.arange(cells.size), None)

    effects = tally.adjusted([effect for _, effect in plain], lambda: [fine_bins(cells) for cells in singles])
    within: dict[int, bool] = {}

    def allowing_for_structure(cells: Cells, effect: Effect) -> Effect:
        position, shard = cells.positions[0], tally.table.examples
        if not tally.is_dependent or position in keys:
            return effect
        values = tally.read_sample(position) if len(cells.positions) == 1 and binned.is_ordered[position] else None
        binning = Binning(cells(shard), values if values is not None and len(values) == shard.n_rows else None)
        effect, within[position] = tally.in_dependent_rows(effect, binning)
        return effect

    effects = [allowing_for_structure(*both) for both in zip(singles, effects, strict=True)]
    of_pairs = [allowing_for_structure(*both) for both in pairs]
    measured = Effects.of(tally.scales, effects, of_pairs, given=given)
    return measured, [position for position, is_within in within.items() if is_within]
