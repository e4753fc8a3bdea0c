"""A column's distinct values, and a code for each row."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.arrays import Integers
from .ordered_values import as_dates

_DATE_KINDS = {"datetime", "datetime64", "date"}
_ORDERED_KINDS = _DATE_KINDS | {
    "boolean",
    "decimal",
    "empty",
    "floating",
    "integer",
    "interval",
    "mixed-integer-float",
    "period",
    "time",
    "timedelta",
}


def value_codes(column: pd.Series) -> tuple[Integers, pd.Index, bool]:
    """A code per row, -1 if missing; the distinct values; and whether the codes follow an order."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":  # A Series takes three times as long.
        codes, numbers = pd.factorize(column.to_numpy())
        order = np.argsort(numbers)
        return np.append(np.argsort(order), -1)[codes], pd.Index(numbers[order], copy=False), True
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind == "c":
        raise ValueError(f"Column {column.name!r} holds complex numbers. Pass its two parts as columns.")
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in _DATE_KINDS and column.dtype == object:
        column = as_dates(column)
    if str(column.dtype) == "time64[ns][pyarrow]":  # Python's times have no nanoseconds.
        column = column.astype("int64[pyarrow]").astype("duration[ns][pyarrow]")
    is_ordered = column.dtype.kind in "biufmM" or kind in _ORDERED_KINDS
    return *factorize(column, sort=is_ordered), is_ordered


def has_order(column: pd.Series) -> bool:
    return column.dtype.kind in "biufmM" or pd.api.types.infer_dtype(column, skipna=True) in _ORDERED_KINDS


def factorize(column: pd.Series, *, sort: bool = False) -> tuple[Integers, pd.Index]:
    try:
        codes, distinct = pd.factorize(column, sort=sort)
    except (TypeError, NotImplementedError) as error:  # pyarrow raises the second.
        raise TypeError(
            f"Column {column.name!r} holds lists, dicts or the like. Each value of the X argument must be "
            "a string, a date or a number: expand the column, or drop it."
        ) from error
    return codes, distinct


def declared_order(column: pd.Series) -> list[Any] | None:
    """The levels of an ordered category."""
    return list(column.dtype.categories) if getattr(column.dtype, "ordered", False) else None
