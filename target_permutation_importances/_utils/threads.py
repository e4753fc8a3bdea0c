"""How a pure function is offered threads without knowing about workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# Calls a function on every item, perhaps on several at once, and returns the results in order.
Spread: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def in_turn(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]
