"""Values and names as they are shown to people."""

import difflib
import math
from collections.abc import Sequence

from .arrays import Label

_NAMES_LISTED = 8
_NEARLY_THE_SAME = 0.8


def printable(label: Label) -> str:
    """A name with its control characters spelled out, so that it cannot break a line, a CSV row or an SVG."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(label))


def as_text(value: object) -> str:
    """A cell of a printed table."""
    if not isinstance(value, float):
        return "" if value is None else printable(value)
    if math.isnan(value):
        return ""
    return f"{value:.3f}" if value == 0 or 0.0005 <= abs(value) < 1e6 else f"{value:.1e}"


def listed(labels: Sequence[Label]) -> str:
    """The first few names, for a message."""
    names = ", ".join(map(repr, labels[:_NAMES_LISTED]))
    return names + (f" and {len(labels) - _NAMES_LISTED:,} more" if len(labels) > _NAMES_LISTED else "")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def hint_among(name: Label, columns: Sequence[Label]) -> str:
    """For a name that is not among the columns: its near match, or else the first columns and why they may be wrong."""
    by_key = {str(column).strip("\ufeff \xa0").casefold(): column for column in columns}
    if near := difflib.get_close_matches(str(name).strip().casefold(), by_key, n=1, cutoff=_NEARLY_THE_SAME):
        return f"Did you mean {by_key[near[0]]!r}?"
    hint = f"Its columns are {listed(columns)}."
    if any(separator in key for key in list(by_key)[:1] for separator in ";\t|"):
        return f"{hint} If it was read from a file, check the separator (sep=)."
    if len(columns) == 1 or any(key.startswith("unnamed: ") for key in list(by_key)[1:]):
        return f"{hint} If the file has a title or empty rows above its header, skip them (skiprows=)."
    return hint
