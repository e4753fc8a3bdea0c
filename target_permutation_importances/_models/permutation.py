"""What shuffling one column does to a fitted model: to its loss on held-out rows, or to its predictions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.features import take_rows
from .._utils.arrays import Array, Floats, Integers, Table
from .losses import row_losses, units_of_outputs
from .types import Estimator

# Several shuffled copies are predicted in one call, since a call costs more than a few hundred rows do.
_VALUES_PER_CALL = 2**21


def permutation_importances(fitted: Estimator, X: Table, y: Array, weights: Floats | None, order: Integers) -> Array:
    n_rows, n_columns = X.shape
    per_call = max(_VALUES_PER_CALL // (n_rows * n_columns), 1)
    baseline = row_losses(fitted, X, y)
    increases = []
    for first in range(0, n_columns, per_call):
        columns = range(first, min(first + per_call, n_columns))
        losses = row_losses(fitted, _shuffled_copies(X, columns, order), np.concatenate([y] * len(columns)))
        increases.append(np.average(losses.reshape(-1, n_rows) - baseline, axis=1, weights=weights))
    return np.concatenate(increases)


def sensitivities(fitted: Estimator, X: Table, y: Array) -> Floats:
    """The mean squared change in the predictions. The rows are in random order, and `y` gives each output its unit."""
    n_rows, n_columns = X.shape
    shuffled = _shuffled_copies(X, range(n_columns), np.roll(np.arange(n_rows), 1))
    before, after = (_predictions(fitted, own, y) for own in (X, shuffled))
    after = after.reshape(n_columns, *before.shape)
    changes = after - before if before.dtype.kind == "f" else after != before
    return np.asarray(np.nan_to_num(np.square(changes, dtype=np.float64).mean(axis=1).sum(axis=1), posinf=0))


def _predictions(fitted: Estimator, X: Table, y: Array) -> Array:
    """Rows x dimensions."""
    if hasattr(fitted, "predict_proba"):
        probabilities = fitted.predict_proba(X)
        return np.hstack(probabilities if isinstance(probabilities, list) else [probabilities]).astype(np.float64)
    predict = getattr(fitted, "decision_function", fitted.predict)
    values = np.asarray(predict(X)).reshape(X.shape[0], -1)
    if y.ndim > 1 and y.dtype.kind in "iuf" and values.dtype.kind == "f":
        return np.asarray(values / units_of_outputs(y))
    return values


def _shuffled_copies(X: Table, columns: range, order: Integers) -> Any:
    """A copy of `X` for each of the columns, one below the other, with that column's rows in `order`."""
    n_rows = X.shape[0]
    if sparse.issparse(X):
        by_column = X.tocsc()
        parts = ([by_column[:, :j], by_column[:, [j]][order], by_column[:, j + 1 :]] for j in columns)
        return sparse.vstack([sparse.hstack(part) for part in parts], format="csr")
    unchanged = np.tile(np.arange(n_rows), len(columns))
    copies = take_rows(X, unchanged)
    if isinstance(X, pd.DataFrame):
        copies = copies.reset_index(drop=True)
    for i, column in enumerate(columns):
        rows = unchanged.copy()
        rows[i * n_rows : (i + 1) * n_rows] = order
        if isinstance(X, pd.DataFrame):
            copies.isetitem(column, X.iloc[rows, column].set_axis(copies.index))
        else:
            copies[:, column] = X[rows, column]
    return copies
