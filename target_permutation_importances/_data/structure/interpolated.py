"""Rows that were made up between two others of their class, as by SMOTE."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers, Table
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import take_columns, take_rows
from ..notices import UnclearRowsError

_FEWEST_ROWS, _MOST_ROWS_ALWAYS_TRIED, _MOST_ROWS = 20, 20_000, 30_000  # Of a class, of the table, and of a class
_MOST_CLASSES, _MOST_COLUMNS, _ROWS_TO_TELL_COLUMNS = 10, 32, 100
_PROBES, _FEWEST_HITS, _NEIGHBOURS = 8, 2, 24
_ANGLES = {2: 1e-6, 3: 1e-4}  # By the number of dimensions: what is still a straight line
_WIDEST_ANGLE = 1e-3
_MOST_PASSES, _VALUES_PER_BLOCK = 6, 2**22


def interpolated_rows(dataset: Dataset, target: Output) -> Integers:
    """In three dimensions or more, no measured row lies on the line between two others."""
    found: list[Integers] = [np.empty(0, np.int64)]
    if not target.is_classes or not _may_be_oversampled(target.values):
        return found[0]
    floats = _floats_of(dataset)
    if floats.shape[1] < 2:
        return found[0]
    classes = pd.factorize(target.values)[0]
    for level in np.argsort(np.bincount(classes), kind="stable")[:_MOST_CLASSES].tolist():
        rows = np.flatnonzero(classes == level)
        values = _fine_columns(floats[rows]) if len(rows) >= _FEWEST_ROWS else None
        if values is None or (points := _whitened(values)).shape[1] < 2:
            continue
        probes = np.linspace(len(rows) // 2, len(rows) - 1, _PROBES).astype(np.int64)
        if _are_between(points, probes).sum() < _FEWEST_HITS:
            continue
        is_new = _have_new_values(values)
        if (_are_between(points, probes) & is_new[probes]).sum() < _FEWEST_HITS:
            continue
        if len(rows) > _MOST_ROWS:
            raise UnclearRowsError(
                f"Rows of the class {target.values.iloc[rows[0]]!r} lie on lines between other rows, as after SMOTE, "
                f"and beyond {_MOST_ROWS:,} in a class they cannot be told from the real ones. Select on the real "
                "rows, and oversample afterwards."
            )
        for _ in range(_MOST_PASSES):  # With fewer rows left, the ends of a line come among the neighbours.
            is_made_up = _are_between(points, np.arange(len(rows))) & is_new
            found.append(rows[is_made_up])
            rows, points, is_new = rows[~is_made_up], points[~is_made_up], is_new[~is_made_up]
            if not is_made_up.any():
                break
    return np.sort(np.concatenate(found))


def _may_be_oversampled(classes: pd.Series) -> bool:
    """A large table is only tried if it ends in a run of one class, or two classes have one size."""
    if len(classes) <= _MOST_ROWS_ALWAYS_TRIED or classes.iloc[-len(classes) // 20 :].nunique() == 1:
        return True
    return bool(classes.value_counts().duplicated().any())


def _floats_of(dataset: Dataset) -> Floats:
    """Rows x the columns that hold fine fractions."""
    X = dataset.table
    if not isinstance(X, pd.DataFrame | np.ndarray):
        return np.empty((0, 0))
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    columns = np.flatnonzero([dtype.kind == "f" for dtype in dtypes])[: 4 * _MOST_COLUMNS]

    def as_floats(table: Table) -> Floats:
        return np.asarray(
            table.to_numpy(np.float64, na_value=np.nan) if isinstance(table, pd.DataFrame) else table, float
        )

    some = as_floats(take_columns(take_rows(X, slice(None, None, len(X) // _ROWS_TO_TELL_COLUMNS + 1)), columns))
    is_fine = np.isfinite(some).all(axis=0) & (np.modf(np.nan_to_num(some).clip(-1e9, 1e9) * 4)[0] != 0).any(axis=0)
    return as_floats(take_columns(X, columns[is_fine][:_MOST_COLUMNS]))


def _fine_columns(values: Floats) -> Floats | None:
    """Those with many values in these rows, if there are two."""
    some = np.sort(values[:: len(values) // _ROWS_TO_TELL_COLUMNS + 1], axis=0)
    is_fine = np.isfinite(values).all(axis=0) & ((some[1:] != some[:-1]).mean(axis=0) > 0.5)
    return values[:, is_fine] if is_fine.sum() >= 2 else None


def _whitened(values: Floats) -> Floats:
    """Rows x dimensions that are uncorrelated, and of variance 1."""
    values = values / np.abs(values).max(axis=0)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    sizes, directions = np.linalg.eigh(values.T @ values / len(values))
    is_kept = sizes > 1e-4
    return np.asarray(values @ (directions[:, is_kept] / np.sqrt(sizes[is_kept])))


def _have_new_values(values: Floats) -> Booleans:
    """Rounded values meet on lines by chance. A row that was made up has values that no other row has."""
    n_new = np.sum([~pd.Series(column).duplicated(keep=False).to_numpy() for column in values.T], axis=0)
    return np.asarray(n_new >= max(2, values.shape[1] / 2))


def _are_between(points: Floats, probes: Integers) -> Booleans:
    """Whether two of a probe's neighbours lie in opposite directions."""
    angle, squares = _ANGLES.get(points.shape[1], _WIDEST_ANGLE), np.square(points).sum(axis=1)
    n_neighbours, found = min(_NEIGHBOURS * (1 if len(points) > 200 else 4), len(points) - 1), []
    for block in np.array_split(probes, len(probes) * len(points) // _VALUES_PER_BLOCK + 1):
        nearest = np.argpartition(squares - 2 * points[block] @ points.T, n_neighbours, axis=1)[:, : n_neighbours + 1]
        steps = points[nearest] - points[block, np.newaxis]
        steps /= np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-9)
        found.append((steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)) < angle * angle / 2 - 1)
    return np.concatenate(found)
