"""All that the scan knows of a table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Floats, Integers, Table
from ..._utils.seeds import SAMPLE_STREAM, run_rng
from ..._utils.threads import Spread
from ..binned import Binned, CodedTable
from ..binning import bin_by_sample, bin_columns
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import take_rows
from ..fine_codes import with_fine_codes
from ..given import CodedTableWithGiven, ColumnReader, GivenCoder, GivenValues, reader_of
from ..meanings import with_plain_floats
from ..sparse_binning import SparseBinned, as_large_sparse, bin_sparse
from .examples import sampled_rows
from .shards import Display, Shard, Shards, ShardsInMemory

FEWEST_ROWS = 50_000  # Of a table in several shards
# No power of two, with which the same row of many arrays would fall in one set of the cache
_CELLS_PER_SHARD, _FEWEST_ROWS_PER_SHARD, _MOST_ROWS_PER_SHARD = 8_000_000, 4000, 32_000
_ROWS_FOR_A_FIT, _ROWS_FOR_THE_NULL = 30_000, 4096


@dataclass(frozen=True, kw_only=True)
class ShardedTable:
    """In a table of one shard, the examples and the two random samples are that shard."""

    shards: Shards[Shard]
    n_rows: int
    examples: Shard  # An even sample, and the rows that show what else the target holds
    sampled: Integers | None = None  # The examples of the even sample, whose real values can be read. By default, all.
    is_one_shard: bool = False
    seed: int = 0

    @classmethod
    def of_one_shard(cls, shard: Shard, display: Display, sampled: Integers | None = None) -> Self:
        shards = ShardsInMemory([shard], [shard.n_rows], display)
        return cls(shards=shards, n_rows=shard.n_rows, examples=shard, sampled=sampled, is_one_shard=True)

    def with_shard(self, **changes: Any) -> Self:
        """A table of one shard, with other values in that shard's fields."""
        assert self.is_one_shard
        return self.of_one_shard(replace(self.examples, **changes), self.shards.display, self.sampled)

    def even_sample(self) -> Shard:
        if self.sampled is None or len(self.sampled) == self.examples.n_rows:
            return self.examples
        return self.examples.take(self.sampled)

    @cached_property
    def fit_sample(self) -> Shard:
        return self._sample(_ROWS_FOR_A_FIT)

    @cached_property
    def null_sample(self) -> Shard:
        return self._sample(_ROWS_FOR_THE_NULL)

    def _sample(self, most: int) -> Shard:
        if self.is_one_shard or self.sampled is None:
            return self.examples
        rows, rng = self.sampled, run_rng(self.seed, SAMPLE_STREAM, most)
        return self.examples.take(np.sort(rng.choice(rows, min(most, len(rows)), replace=False)))


@dataclass(frozen=True)
class Sharding:
    """What every shard must agree on, from rows that hold the table's extremes."""

    is_classes: list[bool]  # Per output, like the next
    origins: list[Any]  # Of dates and durations
    largest_weight: float

    @classmethod
    def of(cls, dataset: Dataset, outputs: list[Output]) -> Self:
        origins = [
            None if output.is_classes or output.values.dtype.kind not in "mM" else output.values.min()
            for output in outputs
        ]
        largest_weight = 1.0 if dataset.weights is None else float(dataset.weights.max())
        return cls([output.is_classes for output in outputs], origins, largest_weight)

    def __call__(
        self, dataset: Dataset, outputs: list[Output], binned: Binned | SparseBinned, given: GivenValues | None
    ) -> Shard:
        return Shard(
            binned=binned._replace(binner=None) if isinstance(binned, Binned) else binned,
            outputs=[
                Output(output.values if origin is None else (output.values - origin).dt.total_seconds(), is_classes)
                for output, origin, is_classes in zip(outputs, self.origins, self.is_classes, strict=True)
            ],
            weights=None if dataset.weights is None else dataset.weights / self.largest_weight,
            exposure=dataset.exposure,
            event=dataset.event,
            given=given,
        )


@dataclass(frozen=True, kw_only=True)
class CodedRows:
    """All rows of a table in this process, coded."""

    binned: Binned | SparseBinned
    given: GivenValues | None
    sampled: Integers  # The rows of the even sample
    read_sample: ColumnReader


def code_rows(
    dataset: Dataset,
    given: list[int],
    spread: Spread,
    *,
    by_sample: bool,
    is_fine: bool = False,
) -> CodedRows:
    """With `by_sample`, the bins' edges come from an even sample of the rows."""
    X = dataset.clear_table()
    if isinstance(X, CodedTable):
        values = X.given if isinstance(X, CodedTableWithGiven) else None
        read_sample = reader_of(X.sample)
        return CodedRows(binned=X.binned, given=values, sampled=X.sample_rows, read_sample=read_sample)

    if isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.dtype.kind not in "biuf"):
        X = with_plain_floats(pd.DataFrame(X))
    sampled = sampled_rows(*X.shape) if by_sample else np.arange(X.shape[0])
    X = X.tocsc() if sparse.issparse(X) else X
    read = reader_of(X)

    def read_sampled(position: int) -> Floats:
        return np.asarray(read(position)[sampled])

    if (by_column := as_large_sparse(X)) is not None:
        stored = bin_sparse(by_column)
        values = GivenCoder.of_given_alone(read, given)(read, stored.take(np.array(given))) if given else None
        return CodedRows(binned=stored, given=values, sampled=sampled, read_sample=read_sampled)
    binned = bin_by_sample(X, sampled, spread) if by_sample else bin_columns(X, spread, for_scan=True)
    binned = with_fine_codes(binned, X, sampled, spread) if is_fine else binned
    values = _code_given(X, binned, given, sampled, spread) if given else None
    return CodedRows(binned=binned, given=values, sampled=sampled, read_sample=read_sampled)


def _code_given(X: Table, binned: Binned, given: list[int], sampled: Integers, spread: Spread) -> GivenValues:
    n_rows = X.shape[0]
    sample = X if len(sampled) == n_rows else take_rows(X, sampled)
    coder = GivenCoder.fit(reader_of(sample), binned.take_rows(sampled), given)
    del sample
    values = coder.empty(n_rows)

    def code(start: int) -> None:
        rows = slice(start, start + _MOST_ROWS_PER_SHARD)
        values.put(rows, coder(reader_of(take_rows(X, rows)), binned.take_rows(rows)))

    spread(code, range(0, n_rows, _MOST_ROWS_PER_SHARD))
    return values


def split_into_shards(table: ShardedTable, telling: Integers, spread: Spread, seed: int) -> ShardedTable:
    """Views of a table's one shard. Its sampled rows and the `telling` ones become the examples."""
    whole = table.examples
    size = int(np.clip(_CELLS_PER_SHARD // len(whole.binned.n_bins), _FEWEST_ROWS_PER_SHARD, _MOST_ROWS_PER_SHARD))
    shards = [whole.take(slice(start, start + size)) for start in range(0, whole.n_rows, size)]
    is_example, is_sampled = np.zeros((2, whole.n_rows), bool)
    is_sampled[table.sampled] = is_example[table.sampled] = is_example[telling] = True
    return ShardedTable(
        shards=ShardsInMemory(shards, [shard.n_rows for shard in shards], table.shards.display, spread),
        n_rows=whole.n_rows,
        examples=whole.take(np.flatnonzero(is_example)),
        sampled=np.flatnonzero(is_sampled[is_example]),
        seed=seed,
    )
