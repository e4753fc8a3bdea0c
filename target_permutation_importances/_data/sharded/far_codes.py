"""Codes that stay on Dask's workers, for work that needs all rows at once but only a few columns at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..binned import Binned

if TYPE_CHECKING:
    from .on_dask import ShardsOnDask

_MOST_ROWS_FETCHED = 100_000  # With all their columns


@dataclass(frozen=True)
class FarCodes:
    """It stands in for an array of columns x rows. One column, or a few rows, come back as a real array."""

    shards: "ShardsOnDask[Binned]"
    field: str  # Of `Binned`
    places: Integers  # Of its columns in that field
    sizes: list[int]
    rows: Integers | None = None  # Rising, if it has not all rows of the shards

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.places), sum(self.sizes) if self.rows is None else len(self.rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return self if key[1] == slice(None) else self.take(np.arange(self.shape[1])[key[1]])
        if isinstance(key, slice):
            return replace(self, places=self.places[key])
        fetched = replace(self, places=np.atleast_1d(self.places[key]))._fetch()
        return fetched if np.ndim(key) else fetched[0]

    def take(self, rows: Integers, **_: Any) -> Any:
        """`np.take` calls it, along the rows."""
        some = replace(self, rows=rows if self.rows is None else self.rows[rows])
        return some._fetch() if len(rows) <= _MOST_ROWS_FETCHED else some

    def total(self, function: Callable[[Integers, Floats], Floats], values: Floats) -> Floats:
        """The sum over the shards of a function of their codes, and of their part of series x rows."""
        if self.rows is not None:
            values, own = np.zeros((len(values), sum(self.sizes)), values.dtype), values
            values[:, self.rows] = own
        parts = self.shards.with_values(np.split(values, np.cumsum(self.sizes)[:-1], axis=1))
        return self.shards.total(partial(_on_codes, function, self.field, self.places), parts)

    def _fetch(self) -> Integers:
        ends = np.cumsum(self.sizes)
        rows: list[Integers | slice] = [slice(None)] * len(ends)
        if self.rows is not None:
            by_shard = np.split(self.rows, np.searchsorted(self.rows, ends[:-1]))
            rows = [own - start for own, start in zip(by_shard, ends - self.sizes, strict=True)]
        return np.hstack(self.shards.collect(partial(_codes, self.field, self.places), self.shards.with_values(rows)))


def is_far(binned: object) -> bool:
    return isinstance(binned, Binned) and isinstance(cast(Any, binned.codes), FarCodes)


def _codes(field: str, places: Integers, binned: Binned, rows: Integers | slice) -> Integers:
    return np.asarray(getattr(binned, field)[:, rows][places])


def _on_codes(
    function: Callable[[Integers, Floats], Floats], field: str, places: Integers, binned: Binned, values: Floats
) -> Floats:
    return function(getattr(binned, field)[places], values)
