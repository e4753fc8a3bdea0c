"""`X`, checked and in one of three containers: a pandas frame, a NumPy array or a sparse matrix."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array, Booleans, Integers, Label, Table, UserData
from .._utils.labels import label_index
from .._utils.text import hint_among
from .binned import CodedTable
from .frames import (
    LAZY_ADVICE,
    column_names,
    is_foreign,
    is_foreign_frame,
    is_frame,
    is_lazy,
    is_odd_arrow,
    library_of,
    off_arrow,
    select_columns,
    to_pandas,
)

MOST_DENSE_CELLS = 500_000_000  # Of a sparse matrix
_STRETCH = 50


@dataclass(frozen=True)
class Features:
    values: Table
    labels: list[Label]  # The user's column names, or 0..p-1
    is_named: bool
    index: pd.Index | None  # The user's row labels, if X was a pandas frame
    library: str | None = None  # Of a frame that was converted to pandas
    is_part: bool = False  # Of a larger table, so that these rows need show no event, class or weight

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    def is_constant(self) -> Booleans:
        """Per column."""
        X = self.values
        if isinstance(X, CodedTable):
            return np.asarray((X.binned.n_bins == 1) & ~np.isin(np.arange(X.shape[1]), X.text.untested))
        if sparse.issparse(X):
            return np.asarray((X.max(axis=0).toarray() == X.min(axis=0).toarray()).ravel())
        first_rows = pd.DataFrame(take_rows(X, np.arange(min(self.n_rows, 8))))
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(first_rows.dtypes)):
            is_constant = ~(first_rows.to_numpy().min(axis=0) < first_rows.to_numpy().max(axis=0))
        else:
            is_constant = np.array([_look_alike(column) for column in first_rows.to_numpy(object).T])
        for position in np.flatnonzero(is_constant).tolist():  # Most columns have shown two values by now.
            column = column_of(X, position)
            values = column.astype(str) if column.dtype.kind == "O" else column
            is_constant[position] = values.nunique(dropna=False) == 1
        return np.asarray(is_constant)

    def take_rows(self, rows: Integers) -> "Features":
        return replace(self, values=take_rows(self.values, rows), index=None)


def as_features(X: UserData) -> Features:
    """Check `X`. A frame, an array or a CSR or CSC matrix is not copied."""
    if isinstance(X, CodedTable):
        return Features(X, list(X.sample.columns), is_named=True, index=X.index)
    values = _as_container(X)
    if len(values.shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {values.shape}. Reshape your data: for one "
            "feature, pass X.to_frame() or X.reshape(-1, 1)."
        )
    if 0 in values.shape:
        raise ValueError(f"X has no {'rows' if values.shape[0] == 0 else 'columns'}: its shape is {values.shape}.")
    if not is_frame(X):
        return Features(values, list(range(values.shape[1])), is_named=False, index=None)
    check_unique(values.columns)
    return Features(values, list(values.columns), True, X.index if isinstance(X, pd.DataFrame) else None, library_of(X))


def _as_container(X: UserData) -> Table:
    if isinstance(X, pd.DataFrame):
        return _with_plain_dtypes(X)
    if is_lazy(X):
        raise TypeError(LAZY_ADVICE.format(type(X).__name__))
    if is_foreign(X):
        return to_pandas(X)
    if sparse.issparse(X):
        # The matrix classes, because CatBoost refuses the array ones.
        return X if X.ndim != 2 else _canonical(sparse.csc_matrix(X) if X.format == "csc" else sparse.csr_matrix(X))
    if isinstance(X, str | os.PathLike):
        raise TypeError(
            "X is a path, but must be the data. Pass pl.scan_parquet(path), which is read in batches, or "
            "pd.read_csv(path)."
        )
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if not hasattr(X, "__array__"):
        raise TypeError(f"X must be a data frame, an array, a sparse matrix or a list of rows; got {type(X).__name__}.")
    values = np.asarray(X)
    return values.astype(_native(values.dtype), copy=False)


def _with_plain_dtypes(X: pd.DataFrame) -> pd.DataFrame:
    odd = {
        position: dtype for position, dtype in enumerate(X.dtypes) if _native(dtype) is not dtype or is_odd_arrow(dtype)
    }
    X = X.copy(deep=False) if odd else X
    for position, dtype in odd.items():
        column = X.iloc[:, position]
        X.isetitem(position, off_arrow(column) if is_odd_arrow(dtype) else column.astype(_native(dtype)))
    return X


def _native(dtype: Any) -> Any:
    """pandas can neither sort nor count numbers in another byte order, or of half precision."""
    if not isinstance(dtype, np.dtype) or (dtype.isnative and dtype != np.float16):
        return dtype
    return np.dtype(np.float32) if dtype.kind == "f" and dtype.itemsize == 2 else dtype.newbyteorder("=")


def _canonical(X: Table) -> Table:
    """Sorted, summed and writable, in a copy if need be. SciPy would else mend the user's own buffers."""
    if X.has_canonical_format and all(part.flags.writeable for part in (X.data, X.indices, X.indptr)):
        return X
    X = X.copy()
    X.sum_duplicates()
    return X


def _from_rows(rows: Sequence[Any]) -> Any:
    if not all(pd.api.types.is_list_like(row) for row in rows):
        return np.asarray(rows, dtype=object)
    if any(isinstance(row, dict) for row in rows):
        raise TypeError("X is a list of dicts. Pass pandas.DataFrame(X).")
    if len({len(row) for row in rows}) > 1:
        raise ValueError("The rows of X differ in length. Give every row a value, or None, for each column.")
    frame = pd.DataFrame([list(row) for row in rows])  # Keeps numbers beside text as numbers.
    return frame.to_numpy() if all(dtype.kind in "iuf" for dtype in frame.dtypes) else frame


def check_unique(columns: pd.Index) -> None:
    if not columns.is_unique:
        repeated = list(columns[columns.duplicated()].unique())
        raise ValueError(f"X has duplicate column names: {repeated}. Rename or drop them.")


def take_rows(values: Table, rows: Integers | slice) -> Table:
    if isinstance(values, CodedTable):
        assert not isinstance(rows, slice)
        return values.take_rows(rows)
    return values.iloc[rows] if isinstance(values, pd.DataFrame) else values[rows]


def take_columns(values: Table, columns: Integers | list[int]) -> Table:
    return values.iloc[:, columns] if isinstance(values, pd.DataFrame) else values[:, columns]


def pick_columns(X: UserData, labels: Sequence[Label], is_named: bool, chosen: Sequence[int]) -> Any:
    """The `chosen` positions among the fitted `labels`, from any `X`, in its own container type."""
    positions = list(chosen)
    if is_lazy(X) and not is_named:
        raise TypeError("This selection was made without column names, which a lazy table needs. Collect it first.")
    if (is_frame(X) or is_lazy(X)) and is_named:
        if isinstance(X, pd.DataFrame):
            check_unique(X.columns)
        wanted = [labels[position] for position in chosen]
        positions = list(label_index(column_names(X)).get_indexer(label_index(wanted)))
        missing = [label for label, position in zip(wanted, positions, strict=True) if position < 0]
        if missing:
            hint = hint_among(missing[0], column_names(X))
            raise ValueError(f"X lacks the selected columns {missing}. Pass a frame that has them. {hint}")
    elif (width := as_features(X).values.shape[1]) != len(labels):
        raise ValueError(
            f"X has {width} columns, but the selection was made on {len(labels)}, and without names on both "
            "sides they are picked by position. Pass the same columns in the same order."
        )
    if isinstance(X, list | tuple):
        return type(X)([row[position] for position in positions] for row in X)
    if sparse.issparse(X):
        return X.tocsc()[:, positions].asformat(X.format)
    if is_foreign_frame(X) or is_lazy(X):
        return select_columns(X, [int(position) for position in positions])
    return take_columns(X if hasattr(X, "shape") else np.asarray(X), positions)


def column_of(X: Table, position: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    return pd.Series(
        (X[:, [position]].toarray()[:, 0] if sparse.issparse(X) else X[:, position]), name=position, copy=False
    )


def stretches(n_rows: int, most: int) -> Integers:
    """At most `most` rows, in short runs spread evenly over the data, so that neighbours stay neighbours."""
    if n_rows <= most:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - _STRETCH, most // _STRETCH).astype(np.int64)
    return (starts[:, np.newaxis] + np.arange(_STRETCH)).ravel()


def check_can_be_dense(X: Table, *, bytes_per_cell: int, purpose: str) -> None:
    n_cells = X.shape[0] * X.shape[1]
    if sparse.issparse(X) and n_cells > MOST_DENSE_CELLS:
        raise ValueError(
            f"{purpose} would make this sparse {X.shape[0]:,} x {X.shape[1]:,} matrix dense, in about "
            f"{n_cells * bytes_per_cell / 1e9:,.1f} GB. The limit is {MOST_DENSE_CELLS:,} cells. "
            "Call select(X, y) without a model, which keeps it sparse, and go on with the columns that it accepts."
        )


def _look_alike(values: Array) -> bool:
    """As text, which any value has, and without the sign, since -0.0 is 0."""
    texts = (str(value).lstrip("-") for value in values)
    first = next(texts)
    return all(text == first for text in texts)
