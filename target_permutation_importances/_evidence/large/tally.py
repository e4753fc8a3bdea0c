"""The sums of the effects, over a table in shards."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._data.sharded.shards import Shard
from ..._data.sharded.table import LargeTable
from ..._utils.arrays import Floats, Integers
from ..._utils.threads import in_turn
from ..effects.effect import Effect, Scale
from ..effects.measuring import Cells
from ..effects.summing import Addends, dimensions_of
from .views import Survival


@dataclass(frozen=True)
class _Adding:
    scales: list[Scale]
    mean_weight: float
    survival: Survival | None
    baseline: Floats

    def by_code(self, columns: Integers, shard: Shard) -> dict[int, Floats]:
        return self._addends(shard).by_code(shard.binned, columns, in_turn)

    def by_cell(self, pairs: list[Cells], shard: Shard) -> list[Floats]:
        addends = self._addends(shard)
        return [addends.by_cell(cells.codes(shard.binned), cells.size) for cells in pairs]

    def baseline_of(self, shard: Shard) -> Floats:
        assert self.survival is not None
        return self.survival.baseline(self.survival.encode(shard), np.zeros((1, shard.n_rows)))

    def _addends(self, shard: Shard) -> Addends:
        weights = None if shard.weights is None else shard.weights / self.mean_weight
        if self.survival is not None:
            encoded = self.survival.encode(shard)
            expected = self.survival.errors(encoded, np.zeros((1, shard.n_rows)), self.baseline).mass
            return Addends([encoded.values[0].astype(np.float64)], weights, expected / np.float64(self.mean_weight))
        mass = shard.exposure if shard.exposure is None or weights is None else shard.exposure * weights
        return Addends(dimensions_of(shard.outputs, self.scales), weights, mass)


@dataclass(frozen=True)
class TallyOfShards:
    table: LargeTable
    scales: list[Scale]

    def by_code(self, columns: Integers) -> dict[int, Floats]:
        return self.table.shards.total(partial(self._adding.by_code, columns), activity="Measuring the effects")

    def by_cell(self, pairs: list[Cells]) -> list[Floats]:
        return self.table.shards.total(partial(self._adding.by_cell, pairs)) if pairs else []

    def adjusted(self, effect: Effect, cells: Cells) -> Effect:
        return effect

    @cached_property
    def _adding(self) -> _Adding:
        shards, examples = self.table.shards, self.table.examples
        mean_weight = 1.0 if examples.weights is None else shards.total(_weight) / self.table.n_rows
        adding = _Adding(
            self.scales, mean_weight, None if examples.event is None else Survival.of(examples), np.empty(0)
        )
        return adding if adding.survival is None else replace(adding, baseline=shards.total(adding.baseline_of))


def _weight(shard: Shard) -> float:
    assert shard.weights is not None
    return float(shard.weights.sum())
