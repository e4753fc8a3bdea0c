"""One way to go through the batches of a polars LazyFrame, a pyarrow Dataset or a Dask DataFrame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.arrays import Label, UserData
from ..._utils.imports import require
from ..frames import is_arrow_dataset, is_dask_frame, select_columns, to_pandas
from ..meanings import ROWS_OF_A_HEAD

Result = TypeVar("Result")
_CELLS_PER_BATCH = 2**23
_PARTITIONS_AT_ONCE = 16
# Reading ahead would fill the memory faster than the batches are binned.
_WITHOUT_READING_AHEAD = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}


class Source(ABC):
    n_rows: int
    schema: dict[Any, Any]  # narwhals' type of each column

    def index(self) -> pd.Index | None:
        """The rows' labels, if they have any."""
        return None

    @abstractmethod
    def head(self, names: list[Label]) -> pd.DataFrame:
        """Some of the first rows of these columns."""

    @abstractmethod
    def map(
        self, function: Callable[[pd.DataFrame, int], Result], names: list[Label] | None = None
    ) -> Iterator[Result]:
        """In order, `function(batch, the number of its first row)` for each batch that has rows.

        The batches have only the columns `names`, if those are given.
        """


class _LocalSource(Source):
    @abstractmethod
    def _batches(self, n_rows: int, names: list[Label]) -> Iterator[UserData]: ...

    def map(
        self, function: Callable[[pd.DataFrame, int], Result], names: list[Label] | None = None
    ) -> Iterator[Result]:
        start, names = 0, names or list(self.schema)
        for batch in self._batches(max(_CELLS_PER_BATCH // len(names), 1), names):
            if len(batch):
                yield function(to_pandas(batch, copy=False), start)
            start += len(batch)


class _Polars(_LocalSource):
    def __init__(self, frame: UserData) -> None:
        self._frame = frame
        self.schema = dict(nw.from_native(frame).collect_schema())
        self.n_rows = int(nw.from_native(frame).select(nw.len()).collect().item())

    def head(self, names: list[Label]) -> pd.DataFrame:
        return to_pandas(self._frame.head(ROWS_OF_A_HEAD).collect()[names])

    def _batches(self, n_rows: int, names: list[Label]) -> Iterator[UserData]:
        frame = select_columns(self._frame, [position for position, name in enumerate(self.schema) if name in names])
        if hasattr(frame, "collect_batches"):  # From polars 1.34. Kaggle and Colab have an earlier one.
            yield from frame.collect_batches(chunk_size=n_rows, maintain_order=True)
        else:
            yield from (frame.slice(start, n_rows).collect() for start in range(0, self.n_rows, n_rows))


class _Arrow(_LocalSource):
    def __init__(self, dataset: UserData) -> None:
        self._dataset = dataset
        self.schema = dict(nw.from_native(dataset.schema.empty_table()).schema)
        self.n_rows = int(dataset.count_rows())

    def head(self, names: list[Label]) -> pd.DataFrame:
        options = _WITHOUT_READING_AHEAD | {"use_threads": True}  # Without threads, it goes on to read every file.
        return to_pandas(self._dataset.head(ROWS_OF_A_HEAD, columns=names, batch_size=ROWS_OF_A_HEAD, **options))

    def _batches(self, n_rows: int, names: list[Label]) -> Iterator[UserData]:
        pyarrow = require("pyarrow", "A pyarrow Dataset")
        waiting: list[UserData] = []
        n_waiting = 0
        for batch in self._dataset.to_batches(columns=names, batch_size=n_rows // 2 + 1, **_WITHOUT_READING_AHEAD):
            waiting, n_waiting = [*waiting, batch], n_waiting + len(batch)
            if 4 * n_waiting >= n_rows:  # Each batch costs some time, however few its rows.
                yield pyarrow.Table.from_batches(waiting)
                waiting, n_waiting = [], 0
                pyarrow.default_memory_pool().release_unused()  # It would else hold hundreds of megabytes.
        if waiting:
            yield pyarrow.Table.from_batches(waiting)


class DaskSource(Source):
    def __init__(self, frame: UserData) -> None:
        self._frame = frame
        empty = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in frame.dtypes.items()})
        self.schema = dict(nw.from_native(empty).schema)
        # Dask may fuse its reads in another way for each query, so the sizes must come from these very parts.
        self._dask, self.parts = require("dask", "A Dask DataFrame"), frame.to_delayed()
        self.sizes = np.array(self._dask.compute(*map(self._dask.delayed(len), self.parts)))
        self.n_rows = int(self.sizes.sum())

    def head(self, names: list[Label]) -> pd.DataFrame:
        return self.parts[int(np.flatnonzero(self.sizes)[0])].head(ROWS_OF_A_HEAD).compute()[names]

    def index(self) -> pd.Index | None:
        labels = self._frame.index.compute()
        return labels if labels.is_unique else None  # Else each partition counts from 0.

    def map(
        self, function: Callable[[pd.DataFrame, int], Result], names: list[Label] | None = None
    ) -> Iterator[Result]:
        """The function runs where the partition is, and only its result travels."""
        dask = self._dask
        starts = np.cumsum(self.sizes) - self.sizes
        narrowed = self.parts if names is None else [part[names] for part in self.parts]
        parts = zip(narrowed, starts.tolist(), self.sizes, strict=True)
        tasks = [dask.delayed(function, pure=False)(part, start) for part, start, size in parts if size]
        for first in range(0, len(tasks), _PARTITIONS_AT_ONCE):
            yield from dask.compute(*tasks[first : first + _PARTITIONS_AT_ONCE])


def open_source(table: UserData) -> Source:
    if is_arrow_dataset(table):
        return _Arrow(table)
    return DaskSource(table) if is_dask_frame(table) else _Polars(table)
