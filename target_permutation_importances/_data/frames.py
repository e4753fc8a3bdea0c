"""Frames and series of libraries other than pandas, such as polars and pyarrow, read through narwhals."""

import sys

import narwhals as nw
import numpy as np
import pandas as pd

from .._utils.arrays import Label, UserData

LAZY_ADVICE = (
    "A lazy {} can be read in batches only as the X of select or boruta, without a model of your own. Collect it or "
    "a sample of it first: .collect() in polars, .to_table() in pyarrow, .compute() in Dask."
)
UNSTABLE_ROWS = (
    "The table gave other rows, or another order, when it was read a second time. Sort the query, call .persist() on "
    "a Dask frame, or write the result to a file and scan that."
)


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
    # narwhals is moving its support for Dask to another package.
    return value if is_dask_frame(value) else nw.from_native(value, allow_series=True, pass_through=True)


def is_lazy(value: UserData) -> bool:
    """A polars LazyFrame, a pyarrow Dataset or a Dask DataFrame."""
    if is_arrow_dataset(value) or is_dask_frame(value):
        return True
    wrapped = _wrapped(value)
    return isinstance(wrapped, nw.LazyFrame) and str(wrapped.implementation) == "polars"


def is_dask_frame(value: UserData) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(value, module.DataFrame)


def is_arrow_dataset(value: UserData) -> bool:
    module = sys.modules.get("pyarrow.dataset")
    return module is not None and isinstance(value, module.Dataset)


def column_names(frame: UserData) -> list[Label]:
    if is_arrow_dataset(frame):
        return list(frame.schema.names)
    if isinstance(frame, pd.DataFrame) or is_dask_frame(frame):
        return list(frame.columns)
    return list(nw.from_native(frame).collect_schema().names())


def stored_index(table: UserData) -> list[Label]:
    """The columns of an Arrow table or Dataset in which pandas stored its index. They are no features."""
    is_arrow = is_arrow_dataset(table) or library_of(table) == "pyarrow"
    metadata = (getattr(table.schema, "pandas_metadata", None) if is_arrow else None) or {}
    return [name for name in metadata.get("index_columns", ()) if isinstance(name, str) and name in table.schema.names]


def select_columns(frame: UserData, positions: list[int]) -> UserData:
    """Some columns, in the frame's own type."""
    if is_arrow_dataset(frame):
        return _narrowed_dataset(frame, positions)
    if is_dask_frame(frame):
        return frame[list(frame.columns[positions])]
    return nw.from_native(frame).select(nw.nth(*positions) if positions else []).to_native()


def _narrowed_dataset(dataset: UserData, positions: list[int]) -> UserData:
    pyarrow = sys.modules["pyarrow"]
    narrowed = dataset.replace_schema(pyarrow.schema([dataset.schema[position] for position in positions]))
    try:
        narrowed.scanner()
    except pyarrow.ArrowInvalid as error:
        raise ValueError(
            "This Dataset is filtered by a column that is not kept. Read it with dataset.to_table(columns=...)."
        ) from error
    return narrowed


def to_pandas(data: UserData, *, copy: bool = True) -> pd.DataFrame | pd.Series:
    """Unlike the libraries' own conversions, this needs no pyarrow. Without `copy`, it is only for reading."""
    wrapped = _wrapped(data)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(LAZY_ADVICE.format(type(data).__name__))
    if isinstance(wrapped, nw.Series):
        return _series_to_pandas(wrapped).copy(deep=copy)
    return pd.DataFrame({column.name: _series_to_pandas(column) for column in wrapped.iter_columns()}, copy=copy)


def _series_to_pandas(series: UserData) -> pd.Series:
    dtype = series.dtype
    if dtype == nw.Categorical and str(series.implementation) == "pyarrow":  # narwhals loses the order and the type.
        return series.to_native().to_pandas().rename(series.name)
    if dtype in (nw.Categorical, nw.Enum):
        kind = pd.CategoricalDtype(dtype.categories, ordered=True) if dtype == nw.Enum else "category"
        return pd.Series(series.cast(nw.String).to_numpy(), name=series.name).astype(kind)
    if (
        dtype in (nw.Int64, nw.UInt64)
        and 0 < series.null_count() < len(series)
        and max(series.max(), -series.min()) > 2**53
    ):
        whole = series.fill_null(0).to_numpy()  # As floats, they would be rounded.
        return pd.Series(
            pd.arrays.IntegerArray(np.array(whole), np.array(series.is_null().to_numpy())), name=series.name
        )
    if dtype == nw.Time and str(series.implementation) == "pyarrow":  # Python's times have no nanoseconds.
        return series.to_native().cast(sys.modules["pyarrow"].time64("us"), safe=False).to_pandas().rename(series.name)
    values = series.to_list() if dtype in (nw.Array, nw.Struct, nw.Int128, nw.UInt128) else series.to_numpy()
    column = pd.Series(values, name=series.name, copy=False)
    if column.dtype == np.float16:  # pandas can neither sort nor count those.
        return column.astype(np.float32)
    if zone := getattr(dtype, "time_zone", None):
        return pd.to_datetime(column, utc=True).dt.tz_convert(zone)
    return column.astype("boolean") if dtype == nw.Boolean and series.null_count() else column


def off_arrow(column: pd.Series) -> pd.Series:
    """pandas takes Arrow's dictionaries for no categories, and can sort neither those nor its narrowest floats."""
    if not is_odd_arrow(column.dtype):
        return column
    plain = sys.modules["pyarrow"].array(column).to_pandas().set_axis(column.index).rename(column.name)
    return plain.astype(np.float32) if plain.dtype == np.float16 else plain


def is_odd_arrow(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith(("dictionary", "halffloat"))


def collected(table: UserData) -> UserData:
    """A lazy table in memory. Any other comes back as it is."""
    if is_arrow_dataset(table):
        return table.to_table()
    if is_dask_frame(table):
        return table.compute()
    return table.collect() if is_lazy(table) else table


def library_of(frame: UserData) -> str | None:
    """Such as "polars", for a frame that is not pandas'."""
    return str(_wrapped(frame).implementation) if is_foreign_frame(frame) else None
