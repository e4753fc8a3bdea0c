"""`y` and the other per-row inputs, checked against `X` and turned into arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array, Booleans, Floats, Integers, Label, UserData
from .codes import value_codes
from .features import Features
from .frames import is_foreign, is_frame, is_odd_arrow, off_arrow, to_pandas
from .named_columns import title_of
from .ordered_values import as_dates, as_floats, kind_of, name_of_zone, zone_of

_FEW_CLASSES = 10
_SMALLEST_SCALE_OF_WEIGHTS = 1e-290  # Below it, their shares underflow.


@dataclass(frozen=True)
class Target:
    values: Array  # One-dimensional unless there are several outputs
    is_categorical: tuple[bool, ...]  # Per output: what the array no longer shows
    order: tuple[Label, ...] = ()  # Of the classes of one output, if they were declared with one
    names: tuple[Label, ...] = ()  # Of the outputs, if they came with any
    zone: str | None = None  # Of dates, whose values are in UTC

    def take(self, rows: Integers) -> "Target":
        return replace(self, values=self.values[rows])

    def as_given(self) -> UserData:
        """A `y` from which `as_target` makes this target again."""
        if not any(self.is_categorical):
            return self.values
        declared = np.flatnonzero(
            np.broadcast_to(self.is_categorical, self.values[0].size if self.values.ndim > 1 else 1)
        )
        kind = pd.CategoricalDtype(self.order, ordered=True) if self.order and self.values.ndim == 1 else "category"
        return pd.DataFrame(self.values).infer_objects().astype(dict.fromkeys(declared, kind))

    @property
    def is_reversed(self) -> bool:
        """Whether the declared order of the classes runs against the one in which they sort, as "low", "high" does."""
        if not self.order or self.values.ndim > 1:
            return False
        classes = pd.factorize(self.values, sort=True)[1]
        return self.order.index(classes[0]) > self.order.index(classes[-1])

    def row_codes(self) -> Integers:
        """A number per row, equal where the targets are equal."""
        frame = pd.DataFrame(self.values)
        return np.asarray(frame.groupby(list(frame.columns), sort=False).ngroup())


def as_target(y: UserData, features: Features, *, may_be_constant: bool = False) -> Target:
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    title = title_of("y", y)
    y = to_pandas(y) if is_foreign(y) else y
    zones = [name_of_zone(zone_of(dtype)) for dtype in _dtypes_of(y)]
    y = _with_plain_columns(y)
    dtypes = _dtypes_of(y)
    values = per_row("y", y, features)
    if values.ndim > 2 or values.size == 0:
        raise ValueError(f"y must be one column, or one column per output; its shape is {values.shape}.")
    values = values.astype(object) if values.dtype.kind == "S" else values  # pandas has no fixed-width bytes.
    values = values.astype(np.float32) if values.dtype == np.float16 else values  # Nor does it index float16.
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    frame = pd.DataFrame(values).infer_objects()
    bad = frame.isna().any(axis=1) | np.isinf(frame.select_dtypes("floating")).any(axis=1)
    if bad.any():
        raise ValueError(
            f"{title} has missing (NaN) or infinite values in {bad.sum()} of its rows, first at position "
            f"{bad.argmax()}. Drop those rows from X and y."
        )
    if values.dtype == object and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        values = frame.to_numpy(np.result_type(*frame.dtypes)).reshape(values.shape)
    elif pd.api.types.infer_dtype(values.ravel()) == "decimal":
        values = values.astype(np.float64)
    order = tuple(getattr(dtypes[0], "categories", ())) if getattr(dtypes[0], "ordered", False) else ()
    target = Target(
        values,
        tuple(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes),
        order,
        tuple(y.columns) if isinstance(y, pd.DataFrame) else (getattr(y, "name", None),),
        next(filter(None, zones), None),
    )
    if features.is_part:
        return target
    if not may_be_constant:
        check_varies(target)
    for _, output in frame.items():
        if pd.api.types.infer_dtype(output) == "string":
            check_classes_repeat(output)
    return target


def _dtypes_of(y: UserData) -> list[Any]:
    return list(y.dtypes) if isinstance(y, pd.DataFrame) else [getattr(y, "dtype", None)]


def _with_plain_columns(y: UserData) -> UserData:
    if isinstance(y, pd.Series):
        return _without_intervals(_as_times(off_arrow(y)))
    if not isinstance(y, pd.DataFrame):
        return _without_intervals(y)
    y = y.copy(deep=False)
    for position, dtype in enumerate(y.dtypes):
        if dtype.kind not in "biuf" or is_odd_arrow(dtype):
            y.isetitem(position, _with_plain_columns(y.iloc[:, position]))
    return y


def _as_times(y: pd.Series) -> pd.Series:
    """Dates and times of day in NumPy's types, whichever a container gave them."""
    is_plain = y.dtype.kind in "biuf" or y.dtype == "category" or (isinstance(y.dtype, np.dtype) and y.dtype != object)
    kind = None if is_plain else kind_of(y)
    if kind == "date":
        return as_dates(y.dt.to_timestamp() if isinstance(y.dtype, pd.PeriodDtype) else y).dt.tz_localize(None)
    if kind == "duration" and y.dtype.kind != "m":
        return pd.Series(pd.to_timedelta(as_floats(y), "s"), y.index, name=y.name)
    return y


def _without_intervals(y: UserData) -> UserData:
    """The classes of `pd.cut` as text, in their order. No model takes intervals."""
    dtype = getattr(y, "dtype", None)
    if not (isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories, pd.IntervalIndex)):
        return y
    return (y.cat if isinstance(y, pd.Series) else y).rename_categories(str)


def check_classes_repeat(labels: pd.Series) -> None:
    sizes = labels.value_counts()
    n_alone = int((sizes == 1).sum())
    if len(sizes) > _FEW_CLASSES and n_alone > len(sizes) / 2:
        raise ValueError(
            f"y has {len(sizes):,} classes, and {n_alone:,} of them have only one row, so there is nothing to learn. "
            "If y holds quantities, convert it to numbers (pandas.to_numeric) and use regression. Else merge the rare "
            "classes."
        )


def _index_codes(ours: pd.Index, theirs: pd.Index) -> list[Integers]:
    codes, _ = pd.factorize(ours.to_flat_index().append(theirs.to_flat_index()))
    return np.split(codes, 2)


def check_varies(target: Target, rows: str = "row") -> None:
    if (target.values == target.values[0]).all():
        raise ValueError(
            f"y is constant: every {rows} has the same value (one class), so no column can matter. "
            "Check that y is the right column."
        )


def per_row(name: str, given: UserData, features: Features) -> Array:
    """An input with one entry per row of `X`, as an array. Rows pair by position."""
    if is_foreign(given):
        values = np.asarray(to_pandas(given))
    elif np.ma.isMaskedArray(given) and given.dtype.names is None and given.mask.any():
        values = np.where(given.mask, np.nan, given.data.astype(object))
    elif isinstance(given, list | tuple):  # NumPy would turn a NaN beside text into the word "nan".
        values = np.asarray(given)
        values = np.asarray(given, dtype=object) if values.dtype.kind in "US" else values
    else:
        values = np.asarray(given.toarray() if sparse.issparse(given) else given)
    if values.ndim == 0 or len(values) != features.n_rows:
        length = f"length {len(values)}" if values.ndim else "a single value"
        is_short_list = name == "y" and features.is_named and values.ndim == 1 and len(values) < len(features.labels)
        other_cure = ", or only names that are columns of X" if is_short_list else ""
        raise ValueError(f"X has {features.n_rows} rows, but {name} has {length}. Give one entry per row{other_cure}.")
    if features.index is not None and isinstance(given, pd.Series | pd.DataFrame):
        check_aligned(name, features.index, given.index)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def check_aligned(name: str, ours: pd.Index, theirs: pd.Index) -> None:
    if ours.equals(theirs):
        return
    first, second = _index_codes(ours, theirs)
    if n_moved := np.count_nonzero((first != second) & np.isin(first, second)):
        raise ValueError(
            f"{n_moved:,} index labels of X sit at other positions in {name}, so the rows can be paired in two ways. "
            f"To pair them by label, align them first: X.align({name}, join='inner', axis=0). To pair them by "
            f"position, pass {name}.to_numpy()."
        )


def as_weights(given: UserData, features: Features, name: str = "sample_weight") -> Floats | None:
    return None if given is None else check_weights(name, per_row(name, given, features), is_part=features.is_part)


def check_weights(name: str, given: UserData, *, is_part: bool = False) -> Floats:
    if np.ndim(given) != 1:
        raise ValueError(f"{name} must be one number per row; its shape is {np.shape(given)}.")
    weights = np.array(pd.to_numeric(pd.Series(given), errors="coerce").to_numpy(np.float64, na_value=np.nan))
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{name} has negative, missing (NaN) or infinite values, or text. Use 0 to leave a row out.")
    if is_part:
        return weights
    if not weights.any():
        raise ValueError(f"{name} is zero for every row. At least some weights must be positive.")
    if weights.max() < _SMALLEST_SCALE_OF_WEIGHTS:
        raise ValueError(f"{name} is too small to compute with: at most {weights.max():.0e}. Divide it by its maximum.")
    return weights


def as_flags(role: str, given: UserData, features: Features) -> Booleans:
    title = title_of(role, given)
    values = per_row(title, given, features)
    if values.size != len(values):
        raise ValueError(f"{title} must be one flag per row; its shape is {values.shape}.")
    flags = pd.Series(values.ravel()).infer_objects()
    if flags.isna().any():
        raise ValueError(f"{title} is missing in {flags.isna().sum():,} of its rows. Give every row True or False.")
    if flags.dtype != bool and len(others := flags[~flags.isin([0, 1])].head(1).tolist()):
        raise ValueError(
            f"{title} must be True or False, or 1 or 0, in every row, but holds {others[0]!r}. Pass a comparison, such "
            "as column == value."
        )
    return np.array(flags, bool)


def group_labels(given: UserData, features: Features, name: str = "groups") -> Array:
    if is_frame(given) and given.shape[1] > 1:
        each = [as_groups(column, features, name) for column in _columns_of(given)]
        return _combined(each)
    if isinstance(given, list):
        given = pd.Series(given).array  # Tuples are labels, not rows.
    values = per_row(name, given, features)
    if values.size != len(values):
        raise ValueError(f"{name} must be one label per row; its shape is {values.shape}.")
    return values.ravel()


def as_groups(given: UserData, features: Features, name: str = "groups") -> Integers:
    """Group labels as codes 0..k-1."""
    codes, _ = pd.factorize(group_labels(given, features, name))
    if (codes < 0).any():
        raise ValueError(
            f"{name} has a missing label at position {codes.argmin()}. Give every row a group, or drop it."
        )
    return np.asarray(codes)


def as_periods(given: UserData, features: Features) -> Integers:
    """Times as codes 0..k-1, in their order."""
    if is_frame(given) and given.shape[1] > 1:
        return _combined([as_periods(column, features) for column in _columns_of(given)])
    title = title_of("order", given)
    values = per_row(title, given, features)
    if values.size != len(values):
        raise ValueError(f"{title} must be one time per row; its shape is {values.shape}.")
    given = _with_plain_columns(to_pandas(given) if is_foreign(given) else given)
    is_declared = getattr(getattr(given, "dtype", None), "ordered", False)
    column = (
        pd.Series(pd.Categorical(given).codes).where(pd.notna(values)) if is_declared else pd.Series(values.ravel())
    )
    codes, distinct, is_ordered = value_codes(column)
    if (codes < 0).any():
        raise ValueError(f"{title} is missing at position {codes.argmin()}. Give every row a time, or drop it.")
    if not is_ordered:
        raise ValueError(f"{title} holds text such as {distinct[0]!r}, whose order is unknown. Pass numbers or dates.")
    return codes


def _columns_of(frame: UserData) -> list[pd.Series]:
    return [column for _, column in (to_pandas(frame) if is_foreign(frame) else frame).items()]


def _combined(each: list[Integers]) -> Integers:
    """A code for each combination, in their order."""
    return np.asarray(pd.DataFrame(np.transpose(each)).groupby(list(range(len(each)))).ngroup())
