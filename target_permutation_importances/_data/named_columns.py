"""`y` and the other per-row arguments, given as names of a frame's columns."""

from typing import NamedTuple

import pandas as pd

from .._utils.arrays import Label, UserData
from .._utils.text import hint_among, listed
from .features import check_unique, pick_columns
from .frames import column_names, is_frame, stored_index, to_pandas

_MAY_BE_SEVERAL = ("y", "groups", "order")


class Arguments(NamedTuple):
    X: UserData
    y: UserData
    sample_weight: UserData
    groups: UserData
    exposure: UserData = None
    event: UserData = None
    order: UserData = None
    holdout: UserData = None


def title_of(role: str, value: UserData) -> str:
    """An argument as errors call it: with its column's name, if it has one."""
    name = column_names(value)[0] if is_frame(value) and value.shape[1] == 1 else getattr(value, "name", None)
    return role if name is None or name in ("", role) else f"{role} (column {name!r})"


def names_in(role: str, value: UserData, columns: list[Label]) -> list[Label]:
    """The columns that an argument names; none if it holds values."""
    if value is None:
        return []
    if pd.api.types.is_scalar(value) or (
        isinstance(value, tuple) and pd.api.types.is_hashable(value) and value in columns
    ):
        if value not in columns:
            raise ValueError(f"{role} is {value!r}, which is not a column of X. {hint_among(value, columns)}")
        return [value]
    if (
        role not in _MAY_BE_SEVERAL
        or not isinstance(value, list | tuple | pd.Index)
        or not 0 < len(value) < len(columns)
    ):
        return []
    is_list_of_names = all(isinstance(name, str) and name in columns for name in value)
    return list(value) if is_list_of_names and len(set(value)) == len(value) else []


def index_names(X: UserData) -> list[Label]:
    """The levels of a pandas index that `groups` and `order` may name. Dates without a name are "index"."""
    if not isinstance(X, pd.DataFrame):
        return []
    is_dated = isinstance(X.index, pd.DatetimeIndex | pd.PeriodIndex) and X.index.name is None
    return [name for name in (["index"] if is_dated else X.index.names) if name is not None and name not in X.columns]


def index_level(X: pd.DataFrame, name: Label) -> pd.Series:
    level = X.index.get_level_values(X.index.names.index(name) if name in X.index.names else 0)
    return pd.Series(level, index=X.index, name=name)


def take_named_columns(arguments: Arguments) -> Arguments:
    """Replace each name by its column, which leaves the features."""
    if not is_frame(arguments.X):
        return arguments
    if isinstance(arguments.X, pd.DataFrame):
        check_unique(arguments.X.columns)
    columns = column_names(arguments.X)
    levels = index_names(arguments.X)
    taken = {
        role: names_in(role, getattr(arguments, role), columns + levels * (role in ("groups", "order")))
        for role in Arguments._fields[1:]
    }
    named = [*(name for names in taken.values() for name in names), *stored_index(arguments.X)]
    if not named:
        return arguments
    if set(columns) <= set(named):
        raise ValueError(f"X has no column but {listed(columns)}. If it was read from a file, check the separator.")

    def pick(names: list[Label]) -> UserData:
        return pick_columns(arguments.X, names, is_named=True, chosen=range(len(names)))

    def values_of(role: str, names: list[Label]) -> UserData:
        if role == "y":
            return pick(names)
        each = [index_level(arguments.X, name) if name in levels else _as_series(pick([name])) for name in names]
        return each[0] if len(each) == 1 else pd.DataFrame({own.name: own.array for own in each}, each[0].index)

    values = {role: values_of(role, names) for role, names in taken.items() if names}
    return arguments._replace(X=pick([name for name in columns if name not in named]), **values)


def _as_series(frame: UserData) -> pd.Series:
    return (frame if isinstance(frame, pd.DataFrame) else to_pandas(frame)).iloc[:, 0]
