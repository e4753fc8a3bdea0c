"""All that the scan knows of a large table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._utils.arrays import Booleans
from ..._utils.threads import Spread
from ..binned import Binned, CodedTable
from ..binning import bin_by_sample
from ..dataset import Dataset
from ..encoded_target import Output
from .examples import sampled_rows, telling_rows
from .shards import Display, Shard, Shards, ShardsInMemory

FEWEST_ROWS = 50_000  # Of a large table
_CELLS_PER_SHARD, _FEWEST_ROWS_PER_SHARD, _MOST_ROWS_PER_SHARD = 2**23, 2**12, 2**16


@dataclass(frozen=True, kw_only=True)
class LargeTable:
    shards: Shards[Shard]
    n_rows: int
    examples: Shard
    is_sampled: Booleans  # Per example. The others were picked for their target.

    def sample(self, most: int, rng: np.random.Generator) -> Shard:
        rows = np.flatnonzero(self.is_sampled)
        return self.examples.take(np.sort(rng.choice(rows, min(most, len(rows)), replace=False)))


@dataclass(frozen=True)
class Sharding:
    """What every shard must agree on, from rows that hold the table's extremes."""

    is_classes: list[bool]  # Per output, like the next
    origins: list[Any]  # Of dates and durations
    largest_weight: float

    @classmethod
    def of(cls, dataset: Dataset, outputs: list[Output]) -> Self:
        origins = [None if own.is_classes or own.values.dtype.kind not in "mM" else own.values.min() for own in outputs]
        largest_weight = 1.0 if dataset.weights is None else float(dataset.weights.max())
        return cls([own.is_classes for own in outputs], origins, largest_weight)

    def __call__(self, dataset: Dataset, outputs: list[Output], binned: Binned) -> Shard:
        return Shard(
            binned=binned._replace(binner=None),
            outputs=[
                Output(own.values if origin is None else (own.values - origin).dt.total_seconds(), is_classes)
                for own, origin, is_classes in zip(outputs, self.origins, self.is_classes, strict=True)
            ],
            weights=None if dataset.weights is None else dataset.weights / self.largest_weight,
            exposure=dataset.exposure,
            event=dataset.event,
        )


def in_memory(
    dataset: Dataset, outputs: list[Output], task: str, spread: Spread, display: Display
) -> tuple[LargeTable, Binned]:
    """With the codes of all rows, of which the shards are views."""
    X = dataset.text_columns.read(dataset.features.values)
    if isinstance(X, CodedTable):
        sampled, binned = X.sample_rows, X.binned
    else:
        sampled = sampled_rows(*X.shape)
        binned = bin_by_sample(X, sampled, spread)
    whole = Sharding.of(dataset, outputs)(dataset, outputs, binned)
    size = int(np.clip(_CELLS_PER_SHARD // dataset.n_columns, _FEWEST_ROWS_PER_SHARD, _MOST_ROWS_PER_SHARD))
    shards = [whole.take(slice(start, start + size)) for start in range(0, dataset.n_rows, size)]
    is_example, is_sampled = np.zeros((2, dataset.n_rows), bool)
    is_sampled[sampled] = is_example[sampled] = is_example[telling_rows(dataset, task)] = True
    table = LargeTable(
        shards=ShardsInMemory(shards, [shard.n_rows for shard in shards], display, spread),
        n_rows=dataset.n_rows,
        examples=whole.take(np.flatnonzero(is_example)),
        is_sampled=is_sampled[is_example],
    )
    return table, binned
