"""`y` and the other per-row arguments, given as names of a frame's columns."""

from typing import NamedTuple

import pandas as pd

from .._utils.arrays import Label, UserData
from .._utils.text import listed
from .features import check_unique, pick_columns
from .frames import column_names, is_frame, stored_index, to_pandas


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
            raise ValueError(
                f"{role} is {value!r}, which is not a column of X. Give a column's name, or one entry per row."
            )
        return [value]
    if role != "y" or not isinstance(value, list | tuple | pd.Index) or not 0 < len(value) < len(columns):
        return []
    is_list_of_names = all(isinstance(name, str) and name in columns for name in value)
    return list(value) if is_list_of_names and len(set(value)) == len(value) else []


def take_named_columns(arguments: Arguments) -> Arguments:
    """Replace each name by its column, which leaves the features."""
    if not is_frame(arguments.X):
        return arguments
    if isinstance(arguments.X, pd.DataFrame):
        check_unique(arguments.X.columns)
    columns = column_names(arguments.X)
    taken = {role: names_in(role, getattr(arguments, role), columns) for role in Arguments._fields[1:]}
    named = [*(name for names in taken.values() for name in names), *stored_index(arguments.X)]
    if not named:
        return arguments
    if set(columns) <= set(named):
        raise ValueError(f"X has no column but {listed(columns)}. If it was read from a file, check the separator.")

    def pick(names: list[Label]) -> UserData:
        return pick_columns(arguments.X, names, is_named=True, chosen=range(len(names)))

    values = {role: pick(names) if role == "y" else _as_series(pick(names)) for role, names in taken.items() if names}
    return arguments._replace(X=pick([name for name in columns if name not in named]), **values)


def _as_series(frame: UserData) -> pd.Series:
    return (frame if isinstance(frame, pd.DataFrame) else to_pandas(frame)).iloc[:, 0]
