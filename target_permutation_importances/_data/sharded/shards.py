"""A value for each stretch of a table's rows, wherever it is kept. Only sums over all of them travel."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread, in_turn
from ..binned import Binned
from ..encoded_target import Output

Value = TypeVar("Value")
Result = TypeVar("Result")
_SHARDS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Some rows: their codes, and what the call gave for each."""

    binned: Binned
    outputs: list[Output]  # Dates and durations are numbers here.
    weights: Floats | None  # At most 1
    exposure: Floats | None
    event: Booleans | None

    @property
    def n_rows(self) -> int:
        return int(self.binned.codes.shape[1])

    def take(self, rows: Integers | slice) -> "Shard":
        """A slice of rows is not copied."""
        per_row = {
            name: own[rows] for name in ("weights", "exposure", "event") if (own := vars(self)[name]) is not None
        }
        return replace(
            self,
            binned=self.binned.take_rows(rows),
            outputs=[Output(values.iloc[rows], is_classes) for values, is_classes in self.outputs],
            **per_row,
        )

    def __sizeof__(self) -> int:
        """Dask asks, to bring the work to the data and to know when to spill."""
        return self.binned.codes.nbytes + self.binned.levels.nbytes + 8 * (len(self.outputs) + 1) * self.n_rows


class Display(Protocol):
    def begin(self, activity: str, n_steps: int) -> None: ...

    def advance(self, n_steps: int) -> None: ...


class Shards(ABC, Generic[Value]):
    """A function gets each shard's value, and then its values in the `others`."""

    def __init__(self, values: Sequence[Any], sizes: Sequence[int], display: Display) -> None:
        self._values, self._sizes, self._display = values, sizes, display

    @abstractmethod
    def derive(self, function: Callable[..., Result], *others: "Shards[Any]") -> "Shards[Result]":
        """The results stay where the shards are."""

    def total(self, function: Callable[..., Result], *others: "Shards[Any]", activity: str | None = None) -> Result:
        """The sum of the results, in an order that no worker changes. With an `activity`, it shows its progress."""
        if activity:
            self._display.begin(activity, sum(self._sizes))
        arguments, total = self._beside(others), None
        for first in range(0, len(arguments), self._wave):
            wave = slice(first, first + self._wave)
            own = self._sum(function, arguments[wave])
            total = own if total is None else added(total, own)
            if activity:
                self._display.advance(sum(self._sizes[wave]))
        return total  # type: ignore[return-value]

    @property
    def _wave(self) -> int:
        """So many shards are summed at once."""
        return _SHARDS_AT_ONCE

    @abstractmethod
    def _sum(self, function: Callable[..., Result], arguments: list[tuple[Any, ...]]) -> Result: ...

    def _beside(self, others: Sequence["Shards[Any]"]) -> list[tuple[Any, ...]]:
        return list(zip(self._values, *(own._values for own in others), strict=True))


class ShardsInMemory(Shards[Value]):
    def __init__(
        self, values: Sequence[Value], sizes: Sequence[int], display: Display, spread: Spread = in_turn
    ) -> None:
        super().__init__(values, sizes, display)
        self._spread = spread

    def derive(self, function: Callable[..., Result], *others: Shards[Any]) -> Shards[Result]:
        values = self._spread(lambda own: function(*own), self._beside(others))
        return ShardsInMemory(values, self._sizes, self._display, self._spread)

    def _sum(self, function: Callable[..., Result], arguments: list[tuple[Any, ...]]) -> Result:
        return added(*self._spread(lambda own: function(*own), arguments))  # type: ignore[no-any-return]


def added(*values: Any) -> Any:
    """Lists and dicts are added entry by entry."""
    if isinstance(values[0], list):
        return [added(*entries) for entries in zip(*values, strict=True)]
    if isinstance(values[0], dict):
        return {key: added(*(own[key] for own in values)) for key in values[0]}
    return reduce(lambda first, second: first + second, values)
