"""Numbers, flags, dates and durations as floats, and what those floats stand for."""

import numpy as np
import pandas as pd

from .._utils.arrays import Floats


def kind_of(column: pd.Series) -> str:
    """ "number", "flag", "date", or "duration", which a time of day is too."""
    inferred = pd.api.types.infer_dtype(column)
    if column.dtype.kind == "M" or inferred in ("date", "datetime", "datetime64", "period"):
        return "date"
    if column.dtype.kind == "m" or inferred in ("time", "timedelta", "timedelta64"):
        return "duration"
    return "flag" if inferred == "boolean" else "number"


def as_dates(column: pd.Series) -> pd.Series:
    try:
        return pd.to_datetime(column, utc=True)
    except pd.errors.OutOfBoundsDatetime:  # pandas 2 takes Python's dates in nanoseconds, which end in 2262.
        moments = np.array([None if pd.isna(value) else value for value in column], "datetime64[us]")
        return pd.Series(moments, column.index, name=column.name).dt.tz_localize("UTC")


def as_floats(column: pd.Series) -> Floats:
    """The same floats whatever dtype a gap has given the column. Dates and durations count in seconds."""
    if column.dtype in (np.float32, np.float64):
        return np.asarray(column)
    if isinstance(column.dtype, pd.SparseDtype):
        return as_floats(column.sparse.to_dense())
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.infer_dtype(column) == "interval":
        column = pd.Series(pd.IntervalIndex(column).left)
    kind = kind_of(column)
    if kind == "date":
        column = as_dates(column).dt.as_unit("us") - pd.Timestamp(0, tz="UTC").as_unit("us")
    elif kind == "duration" and column.dtype.kind != "m":
        codes, distinct = pd.factorize(column)
        seconds = pd.to_timedelta([str(value) for value in distinct]).total_seconds()
        return np.asarray(np.append(seconds, np.nan)[codes])
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def zone_of(dtype: object) -> object:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def name_of_zone(zone: object) -> str | None:
    """As pandas takes it again."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or str(zone)
    try:
        pd.Timestamp(0, tz=name)
    except (KeyError, ValueError):  # dateutil's zones have no name, so their offset must do.
        return f"UTC{pd.Timestamp(0, tz=zone).isoformat()[-6:]}"
    return str(name)
