"""Values and names as they are shown to people."""

import math
from collections.abc import Sequence

from .arrays import Label

_NAMES_LISTED = 8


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
