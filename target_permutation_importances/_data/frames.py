"""Frames and series of libraries other than pandas, such as polars and pyarrow, read through narwhals."""

import narwhals.stable.v2 as nw
import pandas as pd

from .._utils.arrays import UserData


def is_foreign_frame(value: UserData) -> bool:
    return not isinstance(value, pd.DataFrame) and isinstance(_wrapped(value), nw.DataFrame)


def is_frame(value: UserData) -> bool:
    return isinstance(value, pd.DataFrame) or is_foreign_frame(value)


def is_foreign(value: UserData) -> bool:
    """Whether this is a frame, lazy or not, or a series, of another library."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return False
    return isinstance(_wrapped(value), nw.DataFrame | nw.LazyFrame | nw.Series)


def _wrapped(value: UserData) -> UserData:
    return nw.from_native(value, allow_series=True, pass_through=True)


def column_names(frame: UserData) -> list[str]:
    return list(nw.from_native(frame).collect_schema().names())


def select_columns(frame: UserData, positions: list[int]) -> UserData:
    """Some columns, in the frame's own type."""
    return nw.from_native(frame).select(nw.nth(*positions) if positions else []).to_native()


def to_pandas(data: UserData) -> pd.DataFrame | pd.Series:
    """Unlike the libraries' own conversions, this needs no pyarrow."""
    wrapped = _wrapped(data)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"A {type(data).__name__} holds no data yet. Call .collect() first.")
    if isinstance(wrapped, nw.Series):
        return _series_to_pandas(wrapped)
    return pd.DataFrame({column.name: _series_to_pandas(column) for column in wrapped.iter_columns()})


def _series_to_pandas(series: UserData) -> pd.Series:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        kind = pd.CategoricalDtype(dtype.categories, ordered=True) if dtype == nw.Enum else "category"
        return pd.Series(series.cast(nw.String).to_numpy(), name=series.name).astype(kind)
    values = series.to_list() if dtype in (nw.Array, nw.Struct, nw.Int128, nw.UInt128) else series.to_numpy()
    column = pd.Series(values, name=series.name)
    return column.astype("boolean") if dtype == nw.Boolean and series.null_count() else column


def library_of(frame: UserData) -> str | None:
    """Such as "polars", for a frame that is not pandas'."""
    return str(_wrapped(frame).implementation) if is_foreign_frame(frame) else None
