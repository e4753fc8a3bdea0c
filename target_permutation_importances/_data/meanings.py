"""Dates, durations and huge or nullable integers as plain floats, and what those floats stand for."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.arrays import Floats
from .codes import declared_order, has_order
from .ordered_values import as_floats, kind_of, name_of_zone, zone_of

ROWS_OF_A_HEAD = 1000
_LARGEST_EXACT_INTEGER = 2**52
_STEP_OF_AN_ORIGIN = 10**12  # So that it is no row's value


class Meaning(NamedTuple):
    """What a column's dtype says, and its codes and floats no longer do."""

    kind: str = "number"  # As in `kind_of`
    zone: str | None = None
    origin: Any = None  # Taken off the values that a float could not tell apart
    declared: list[Any] | None = None  # The levels, if they have an order

    @classmethod
    def of(cls, column: pd.Series) -> "Meaning":
        head = column.iloc[:ROWS_OF_A_HEAD]
        kind = kind_of(column if head.isna().all() else head)
        return cls(kind, name_of_zone(zone_of(column.dtype)), _origin(head.dropna()), declared_order(column))


def _origin(present: pd.Series) -> Any:
    """If these are huge whole numbers, or times that are nanoseconds apart."""
    if len(present) == 0:
        return None
    first = present.iloc[0]
    if present.dtype.kind == "M":
        has_nanoseconds = "ns" in str(present.dtype) and present.dt.nanosecond.any()
        return first if has_nanoseconds else None
    if not isinstance(first, int | np.integer) or abs(int(first)) <= _LARGEST_EXACT_INTEGER:
        return None
    return abs(int(first)) // _STEP_OF_AN_ORIGIN * _STEP_OF_AN_ORIGIN * (1 if first > 0 else -1)


def less_origin(column: pd.Series, origin: Any) -> Floats:
    if origin is None:
        return as_floats(column)
    if column.dtype.kind == "M":
        return np.asarray(((column - origin) / pd.Timedelta(seconds=1)).to_numpy(np.float64, na_value=np.nan))
    codes, distinct = pd.factorize(column)  # Python's integers cannot overflow.
    differences = np.array([*(value - origin for value in distinct.tolist()), np.nan], np.float64)
    return np.asarray(differences[codes])


def with_plain_floats(X: pd.DataFrame) -> pd.DataFrame:
    """As a lazy table gives its columns, so that both get the same bins."""
    dtypes = X.dtypes.tolist()
    is_plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "bfciu" for dtype in dtypes])
    whole = np.flatnonzero(is_plain & [dtype.kind in "iu" for dtype in dtypes])
    is_plain[whole] = np.abs(X.iloc[:1, whole].to_numpy(np.float64)[0]) <= _LARGEST_EXACT_INTEGER
    X = X if is_plain.all() else X.copy(deep=False)
    for position in np.flatnonzero(~is_plain).tolist():
        column = X.iloc[:, position]
        if not isinstance(column.dtype, pd.SparseDtype) and has_order(column):
            X.isetitem(position, less_origin(column, Meaning.of(column).origin))
    return X
