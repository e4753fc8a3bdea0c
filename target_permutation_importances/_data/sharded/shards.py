"""A value for each stretch of a table's rows, wherever it is kept. Only sums over all of them travel."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread, in_turn
from ..binned import Binned
from ..encoded_target import Output
from ..given import GivenValues
from ..sparse_binning import SparseBinned
from ..strata import Strata

Value = TypeVar("Value")
Result = TypeVar("Result")
_SHARDS_AT_ONCE = 16
_PER_ROW = ("weights", "exposure", "event", "weight_factors")


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Some rows: their codes, and what the call gave for each."""

    binned: Binned | SparseBinned
    outputs: list[Output]  # Dates and durations are numbers here.
    weights: Floats | None = None  # At most 1
    exposure: Floats | None = None
    event: Booleans | None = None
    given: GivenValues | None = None
    # Only a table of one shard has these two, since they need all rows at once.
    strata: Strata | None = None
    weight_factors: Floats | None = None  # Per row: lower where it is noisy

    @property
    def n_rows(self) -> int:
        return len(self.outputs[0].values)

    @property
    def dense(self) -> Binned:
        """The codes, for work that large sparse data is never given."""
        assert isinstance(self.binned, Binned)
        return self.binned

    def take(self, rows: Integers | slice) -> "Shard":
        """A slice of rows is not copied."""
        per_row = {name: values[rows] for name in _PER_ROW if (values := vars(self)[name]) is not None}
        return replace(
            self,
            binned=self.dense.take_rows(rows),
            outputs=[Output(values.iloc[rows], is_classes) for values, is_classes in self.outputs],
            given=None if self.given is None else self.given.take_rows(rows),
            strata=None if self.strata is None else self.strata.take(rows),
            **per_row,
        )

    def __sizeof__(self) -> int:
        """Dask asks, to bring the work to the data and to know when to spill."""
        arrays = [
            self.dense.codes,
            self.dense.levels,
            *(self.given or ()),
            *[self.dense.codes] * (self.dense.fine is not None),
        ]
        return sum(array.nbytes for array in arrays) + 8 * (len(self.outputs) + 1) * self.n_rows


class Display(Protocol):
    def begin(self, activity: str, n_steps: int) -> None: ...

    def advance(self, n_steps: int) -> None: ...


class Shards(ABC, Generic[Value]):
    """A function gets each shard's value, and then its values in the `others`."""

    def __init__(self, values: Sequence[Any], sizes: Sequence[int], display: Display) -> None:
        self._values, self._sizes, self.display = values, sizes, display

    @abstractmethod
    def derive(self, function: Callable[..., Result], *others: "Shards[Any]") -> "Shards[Result]":
        """The results stay where the shards are."""

    def total(self, function: Callable[..., Result], *others: "Shards[Any]", activity: str | None = None) -> Result:
        """The sum of the results, in an order that no worker changes. With an `activity`, it shows its progress."""
        if activity:
            self.display.begin(activity, sum(self._sizes))
        arguments, total = self._beside(others), None
        for first in range(0, len(arguments), self._wave):
            wave = slice(first, first + self._wave)
            of_wave = self._sum(function, arguments[wave])
            total = of_wave if total is None else added(total, of_wave)
            if activity:
                self.display.advance(sum(self._sizes[wave]))
        return total  # type: ignore[return-value]

    def only(self) -> Value:
        """The value of a table of one shard, which is in this process."""
        (value,) = self._values
        return value  # type: ignore[no-any-return]

    @property
    def _wave(self) -> int:
        """So many shards are summed at once."""
        return _SHARDS_AT_ONCE

    @abstractmethod
    def _sum(self, function: Callable[..., Result], arguments: list[tuple[Any, ...]]) -> Result: ...

    def _beside(self, others: Sequence["Shards[Any]"]) -> list[tuple[Any, ...]]:
        return list(zip(self._values, *(other._values for other in others), strict=True))


class ShardsInMemory(Shards[Value]):
    def __init__(
        self, values: Sequence[Value], sizes: Sequence[int], display: Display, spread: Spread = in_turn
    ) -> None:
        super().__init__(values, sizes, display)
        self._spread = spread

    def derive(self, function: Callable[..., Result], *others: Shards[Any]) -> Shards[Result]:
        values = self._spread(lambda of_shard: function(*of_shard), self._beside(others))
        return ShardsInMemory(values, self._sizes, self.display, self._spread)

    def _sum(self, function: Callable[..., Result], arguments: list[tuple[Any, ...]]) -> Result:
        running = _RunningSum()
        self._spread(lambda place: running.put(place, function(*arguments[place])), range(len(arguments)))
        return running.total  # type: ignore[no-any-return]


class _RunningSum:
    """Adds results in the order of their places, each as soon as it can, so that few are held at once."""

    def __init__(self) -> None:
        self.total: Any = None
        self._waiting: dict[int, Any] = {}
        self._n_added = 0
        self._lock = threading.Lock()

    def put(self, place: int, result: Any) -> None:
        with self._lock:
            self._waiting[place] = result
            while self._n_added in self._waiting:
                following = self._waiting.pop(self._n_added)
                self.total = added(self.total, following) if self._n_added else following
                self._n_added += 1


def added(*values: Any) -> Any:
    """Lists and dicts are added entry by entry."""
    if isinstance(values[0], list):
        return [added(*entries) for entries in zip(*values, strict=True)]
    if isinstance(values[0], dict):
        return {key: added(*(value[key] for value in values)) for key in values[0]}
    return reduce(lambda first, second: first + second, values)
