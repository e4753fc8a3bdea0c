"""One way to go through the batches of a polars LazyFrame, a pyarrow Dataset or a Dask DataFrame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.arrays import UserData
from ..._utils.imports import require
from ..frames import is_arrow_dataset, is_dask_frame, to_pandas

Result = TypeVar("Result")
_CELLS_PER_BATCH = 2**23
_PARTITIONS_AT_ONCE = 16
_ROWS_OF_A_HEAD = 1000
# Reading ahead would fill the memory faster than the batches are binned.
_WITHOUT_READING_AHEAD = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}


class Source(ABC):
    n_rows: int
    schema: dict[Any, Any]  # narwhals' type of each column

    def index(self) -> pd.Index | None:
        """The rows' labels, if they have any."""
        return None

    @abstractmethod
    def head(self) -> pd.DataFrame:
        """Some of the first rows."""

    @abstractmethod
    def map(self, function: Callable[[pd.DataFrame, int], Result]) -> Iterator[Result]:
        """In order, `function(batch, the number of its first row)` for each batch that has rows."""


class _LocalSource(Source):
    @abstractmethod
    def _batches(self, n_rows: int) -> Iterator[UserData]: ...

    def map(self, function: Callable[[pd.DataFrame, int], Result]) -> Iterator[Result]:
        start = 0
        for batch in self._batches(max(_CELLS_PER_BATCH // len(self.schema), 1)):
            if len(batch):
                yield function(to_pandas(batch), start)
            start += len(batch)


class _Polars(_LocalSource):
    def __init__(self, frame: UserData) -> None:
        self._frame = frame
        self.schema = dict(nw.from_native(frame).collect_schema())
        self.n_rows = int(nw.from_native(frame).select(nw.len()).collect().item())

    def head(self) -> pd.DataFrame:
        return to_pandas(self._frame.head(_ROWS_OF_A_HEAD).collect())

    def _batches(self, n_rows: int) -> Iterator[UserData]:
        if hasattr(self._frame, "collect_batches"):  # From polars 1.34
            yield from self._frame.collect_batches(chunk_size=n_rows, maintain_order=True)
        else:
            yield from (self._frame.slice(start, n_rows).collect() for start in range(0, self.n_rows, n_rows))


class _Arrow(_LocalSource):
    def __init__(self, dataset: UserData) -> None:
        self._dataset = dataset
        self.schema = dict(nw.from_native(dataset.schema.empty_table()).schema)
        self.n_rows = int(dataset.count_rows())

    def head(self) -> pd.DataFrame:
        return to_pandas(self._dataset.head(_ROWS_OF_A_HEAD, **_WITHOUT_READING_AHEAD))

    def _batches(self, n_rows: int) -> Iterator[UserData]:
        pyarrow = require("pyarrow", "A pyarrow Dataset")
        batches = self._dataset.to_batches(batch_size=n_rows, **_WITHOUT_READING_AHEAD)
        waiting: list[UserData] = []
        n_waiting = 0
        for batch in batches:  # Each batch costs some time, however few its rows.
            waiting, n_waiting = [*waiting, batch], n_waiting + len(batch)
            if 4 * n_waiting >= n_rows:
                yield pyarrow.Table.from_batches(waiting)
                waiting, n_waiting = [], 0
        if waiting:
            yield pyarrow.Table.from_batches(waiting)
        pyarrow.default_memory_pool().release_unused()  # It would else hold hundreds of megabytes during the test.


class DaskSource(Source):
    def __init__(self, frame: UserData) -> None:
        self._frame = frame
        empty = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in frame.dtypes.items()})
        self.schema = dict(nw.from_native(empty).schema)
        # Dask may fuse its reads in another way for each query, so the sizes must come from these very parts.
        self._dask, self.parts = require("dask", "A Dask DataFrame"), frame.to_delayed()
        self.sizes = np.array(self._dask.compute(*map(self._dask.delayed(len), self.parts)))
        self.n_rows = int(self.sizes.sum())

    def head(self) -> pd.DataFrame:
        return self.parts[int(np.flatnonzero(self.sizes)[0])].head(_ROWS_OF_A_HEAD).compute()

    def index(self) -> pd.Index | None:
        labels = self._frame.index.compute()
        return labels if labels.is_unique else None  # Else each partition counts from 0.

    def map(self, function: Callable[[pd.DataFrame, int], Result]) -> Iterator[Result]:
        """The function runs where the partition is, and only its result travels."""
        dask = self._dask
        starts = np.cumsum(self.sizes) - self.sizes
        parts = zip(self.parts, starts.tolist(), self.sizes, strict=True)
        tasks = [dask.delayed(function, pure=False)(part, start) for part, start, size in parts if size]
        for first in range(0, len(tasks), _PARTITIONS_AT_ONCE):
            yield from dask.compute(*tasks[first : first + _PARTITIONS_AT_ONCE])


def open_source(table: UserData) -> Source:
    if is_arrow_dataset(table):
        return _Arrow(table)
    return DaskSource(table) if is_dask_frame(table) else _Polars(table)
