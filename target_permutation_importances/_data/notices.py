"""Warnings about the data, as results keep them and as they are raised."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from .._utils.arrays import Label

_PACKAGE = __name__.partition(".")[0]
_IS_SILENCED = ContextVar("is_silenced", default=False)
# With these, the rows are not what the shuffle assumes. Only results of earlier releases have "odd_rows".
KINDS_THAT_VOID_THE_RATE = ("repeated_rows", "time_order", "groups", "odd_rows", "weights", "few_rows", "panel")


class DataWarning(UserWarning):
    """Something in the data may make a result misleading. The message names the columns and the cure.

    Examples:
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", DataWarning)  # Results still list them, in `.warnings`.
    """


class Notice(NamedTuple):
    kind: str
    columns: list[Label]
    message: str


@contextmanager
def silenced() -> Iterator[None]:
    """Unlike a warning filter, this holds for one thread alone."""
    token = _IS_SILENCED.set(True)
    try:
        yield
    finally:
        _IS_SILENCED.reset(token)


def is_silenced() -> bool:
    """Whether this call is on a part of data that has been checked whole."""
    return _IS_SILENCED.get()


def warn(notices: Iterable[Notice]) -> None:
    """Raise each as a `DataWarning`, at the first line outside this package."""
    if is_silenced():
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] == _PACKAGE:
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice.message, DataWarning, stacklevel=level)


class UnclearRowsError(ValueError):
    """The rows depend on each other in a way that cannot be allowed for. The message names the cure."""
