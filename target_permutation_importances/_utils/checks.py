"""Checks of plain options."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

_SMALLEST_LEVEL = 1e-100


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}; got {value!r}.")
    return int(value)


def check_level(name: str, value: Any, *, may_be_zero: bool = False) -> float:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (may_be_zero and value == 0)):
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.05; got {value!r}.")
    if 0 < float(value) < _SMALLEST_LEVEL:
        raise ValueError(f"{name} must be at least {_SMALLEST_LEVEL}; got {value!r}.")
    return float(value)


def check_percentile(percentile: Any) -> float:
    if not isinstance(percentile, Real) or not 0 < float(percentile) <= 100:
        raise ValueError(f"percentile must be above 0 and at most 100; got {percentile!r}.")
    return float(percentile)
