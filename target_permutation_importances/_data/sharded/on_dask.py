"""Shards that stay on Dask's workers. Scheduling, spilling and the loss of a worker are Dask's job."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import dask

from .shards import Shards, added

Value = TypeVar("Value")
Result = TypeVar("Result")
_FEWEST_IN_A_WAVE, _MOST_WAVES = 32, 20  # Each wave is one step of the progress display.
_ADDED_AT_ONCE = 8


class ShardsOnDask(Shards[Value]):
    """Its values are `dask.delayed` objects."""

    def derive(self, function: Callable[..., Result], *others: Shards[Any]) -> "ShardsOnDask[Result]":
        return ShardsOnDask(dask.persist(*_calls(function, self._beside(others))), self._sizes, self.display)

    def with_values(self, values: list[Result]) -> Shards[Result]:
        """The caller's values, one beside each shard. On a cluster they go ahead, which keeps the graph small."""
        client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
        sent = client.scatter(values, hash=False) if hasattr(client, "scatter") else values
        return ShardsOnDask([dask.delayed(own, pure=False, traverse=False) for own in sent], self._sizes, self.display)

    def collect(self, function: Callable[..., Result], *others: Shards[Any]) -> list[Result]:
        """Each shard's result, in the caller."""
        return list(dask.compute(*_calls(function, self._beside(others))))

    @property
    def _wave(self) -> int:
        return max(_FEWEST_IN_A_WAVE, math.ceil(len(self._sizes) / _MOST_WAVES))

    def _sum(self, function: Callable[..., Result], arguments: list[tuple[Any, ...]]) -> Result:
        results = _calls(function, arguments)
        while len(results) > 1:
            starts = range(0, len(results), _ADDED_AT_ONCE)
            results = [dask.delayed(added, pure=False)(*results[start : start + _ADDED_AT_ONCE]) for start in starts]
        return results[0].compute()  # type: ignore[no-any-return]


class _Function:
    """Dask sends it to a worker once, and does not look for tasks inside it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def call(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def _calls(function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
    shared = dask.delayed(_Function(function), pure=False)
    return [dask.delayed(_Function.call, pure=False)(shared, *of_shard) for of_shard in arguments]
