"""How a column of text is written."""

from typing import NamedTuple

NEARLY_ALL = 0.9  # Of the distinct values, which must have one form


class Form(NamedTuple):
    """Plain values only, since results store it."""

    kind: str  # "number", "date", "duration" or "flag"
    decimal: str | None = None  # None if no value had a mark, like the next for a day and a month in digits
    is_day_first: bool | None = None
    unit: str = ""


class UnclearTextError(ValueError):
    """The values can be read in two ways. The message goes on from the column's name."""
