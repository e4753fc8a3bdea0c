"""Sum the target by readable bin: on the rows that were scanned, or on later ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._data.binned import Binned
from ..._data.given import ColumnReader
from ..._data.readable_bins import Bins
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Array, Floats, Integers
from ..given.adjustment import Adjustment
from ..scan.sums import sheets_of
from ..scan.targets import Encoded, Survival, Target
from .adjusting import FineBins, adjust_effects
from .dependent import DependentEffects
from .effect import Effect, Scale
from .scales import dimensions_of

_N_SIZES = 5


class Addends:
    """What each row adds to the sums of its bin."""

    def __init__(self, dimensions: list[Floats], weights: Floats | None, mass: Floats | None) -> None:
        """The weights have mean 1, and `mass` includes them. `None` stands for ones."""
        ones = np.ones(len(dimensions[0]))
        weights = ones if weights is None else weights
        mass = weights if mass is None else mass
        observed = [own if weights is ones else own * weights for own in dimensions]
        with np.errstate(over="ignore"):  # Near the largest float, the intervals are unknown.
            by_dimension = [(own, own * own, own if mass is ones else own * mass) for own in observed]
        sizes = [ones] * _N_SIZES if mass is ones else [ones, weights, mass, mass * mass, weights * mass]
        values = [*sizes, *(own for sums in by_dimension for own in sums)]
        # Without weights, most are the same array, and are summed once.
        self._values = list({id(own): own for own in values}.values())
        self._places = [[id(own) for own in self._values].index(id(own)) for own in values]

    def by_code(self, binned: Binned | SparseBinned, columns: Integers) -> dict[int, Floats]:
        """For each column, addends x its codes."""
        by_column: dict[int, Floats] = {}
        for whole in sheets_of(binned):
            sheet = whole.only(columns)
            if len(sheet.columns):
                sums = sheet.sum_by_bin(self._values)[self._places]
                by_column |= dict(zip(sheet.columns.tolist(), sums.transpose(1, 0, 2), strict=True))
        return by_column

    def by_cell(self, codes: Integers, n_cells: int) -> Floats:
        return np.asarray(np.array([np.bincount(codes, values, n_cells) for values in self._values])[self._places])


def effect_of(positions: list[int], bins: list[Bins], sums: Array) -> Effect:
    """From addends x bins."""
    return Effect(
        positions=positions, bins=bins, sizes=sums[:_N_SIZES], sums=sums[_N_SIZES:].reshape(-1, 3, sums.shape[1])
    )


@dataclass(frozen=True)
class _Adding:
    """What a shard does for a tally."""

    scales: list[Scale]
    mean_weight: float
    survival: Survival | None
    baseline: Floats

    def by_code(self, columns: Integers, shard: Shard) -> dict[int, Floats]:
        return self._addends(shard).by_code(shard.binned, columns)

    def by_cell(self, cells: list[tuple[Callable[[Shard], Integers], int]], shard: Shard) -> list[Floats]:
        addends = self._addends(shard)
        return [addends.by_cell(codes(shard), size) for codes, size in cells]

    def baseline_of(self, shard: Shard) -> Floats:
        assert self.survival is not None
        return self.survival.baseline(self._encode(shard), np.zeros((1, shard.n_rows)))

    def _encode(self, shard: Shard) -> Encoded:
        assert self.survival is not None
        return self.survival.encode(replace(shard, strata=None, weight_factors=None))

    def _addends(self, shard: Shard) -> Addends:
        return Addends(*self.per_row(shard))

    def per_row(self, shard: Shard) -> tuple[list[Floats], Floats | None, Floats | None]:
        """As `Addends` takes them."""
        weights = None if shard.weights is None else shard.weights / self.mean_weight
        if self.survival is not None:
            encoded = self._encode(shard)
            expected = self.survival.expected(encoded, np.zeros((1, shard.n_rows)), self.baseline)
            return [encoded.values[0].astype(np.float64)], weights, expected / self.mean_weight
        mass = shard.exposure if shard.exposure is None or weights is None else shard.exposure * weights
        return dimensions_of(shard.outputs, self.scales), weights, mass


@dataclass(frozen=True)
class Tally:
    """The sums of the effects, over all rows of a table."""

    table: ShardedTable
    scales: list[Scale]
    adjustment: Adjustment | None  # With given columns
    read_sample: ColumnReader
    shuffle: Shuffle

    def by_code(self, columns: Integers) -> dict[int, Floats]:
        return self.table.shards.total(partial(self._adding.by_code, columns), activity="Measuring the effects")

    def by_cell(self, cells: list[tuple[Callable[[Shard], Integers], int]]) -> list[Floats]:
        """For each way to give the rows codes, and the number of those, addends x codes."""
        return self.table.shards.total(partial(self._adding.by_cell, cells)) if cells else []

    def adjusted(self, effects: list[Effect], bins: Callable[[], list[FineBins]]) -> list[Effect]:
        """With the given columns held fixed, if there are any."""
        if self.is_dependent or self.adjustment is None or not effects or not self.adjustment.residuals.scalings:
            return effects
        units, is_ratio = self.units_of(self.adjustment.residuals.targets), self.table.examples.event is not None
        return adjust_effects(effects, bins(), self.adjustment, units, is_ratio=is_ratio)

    def units_of(self, targets: list[Target]) -> Floats:
        """Per target, on the scale of its effects. Targets are standardised, and may flag the other class."""
        if self.scales[0].kind not in ("mean", "share"):
            return np.ones(1)
        examples = self.table.examples
        both = zip(dimensions_of(examples.outputs, self.scales), targets, strict=True)
        return np.array([_slope(dimension, target.encode(examples).values[0]) for dimension, target in both])

    @property
    def is_dependent(self) -> bool:
        return self.shuffle.kind != "rows"

    @cached_property
    def in_dependent_rows(self) -> DependentEffects:
        """Such a table is one shard. The effects on a rate are shares of the overall rate."""
        shard = self.table.examples
        dimensions, weights, mass = self._adding.per_row(shard)
        targets = np.array(dimensions)
        weights = np.ones(shard.n_rows) if weights is None else weights
        if mass is not None:
            mass = np.maximum(mass, 1e-12 * mass.mean())
            targets = targets * weights / mass * (mass.sum() / max(float(targets[0] @ weights), 1e-30))
        given = None if self.adjustment is None else self.adjustment.basis_in(shard).values
        return DependentEffects(
            shuffle=self.shuffle,
            strata=shard.strata,
            targets=targets,
            mass=weights if mass is None else mass,
            given=given,
        )

    @cached_property
    def _adding(self) -> _Adding:
        table, examples = self.table, self.table.examples
        mean_weight = 1.0 if examples.weights is None else table.shards.total(_weight) / table.n_rows
        survival = None if examples.event is None else Survival.of(examples, is_whole_table=table.is_one_shard)
        adding = _Adding(self.scales, mean_weight, survival, np.empty(0))
        return adding if survival is None else replace(adding, baseline=table.shards.total(adding.baseline_of))


def _weight(shard: Shard) -> float:
    assert shard.weights is not None
    return float(shard.weights.sum())


def _slope(values: Floats, standardised: Floats) -> float:
    return float(np.mean((values - values.mean()) * standardised))
