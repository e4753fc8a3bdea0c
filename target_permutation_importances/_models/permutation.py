"""Permutation importance: how much the loss on held-out rows grows when one column is shuffled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.features import take_rows
from .._utils.arrays import Array, Floats, Integers, Table
from .types import Estimator

_SMALLEST_PROBABILITY = 1e-15
# Several shuffled copies are predicted in one call, since a call costs more than a few hundred rows do.
_VALUES_PER_CALL = 2**21


def permutation_importances(fitted: Estimator, X: Table, y: Array, weights: Floats | None, order: Integers) -> Array:
    n_rows, n_columns = X.shape
    per_call = max(_VALUES_PER_CALL // (n_rows * n_columns), 1)
    baseline = _losses(fitted, X, y)
    increases = []
    for first in range(0, n_columns, per_call):
        columns = range(first, min(first + per_call, n_columns))
        losses = _losses(fitted, _shuffled_copies(X, columns, order), np.concatenate([y] * len(columns)))
        increases.append(np.average(losses.reshape(-1, n_rows) - baseline, axis=1, weights=weights))
    return np.concatenate(increases)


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


def _losses(fitted: Estimator, X: Table, y: Array) -> Array:
    """Each row's log loss if the model gives probabilities, its error if only classes, else squared error."""
    outputs = y.reshape(len(y), -1)
    if hasattr(fitted, "predict_proba"):
        truths = np.array(list(_probabilities_of_truth(fitted, X, outputs)))
        return np.asarray(-np.log(np.maximum(truths, _SMALLEST_PROBABILITY)).mean(axis=0))
    predicted = np.asarray(fitted.predict(X)).reshape(outputs.shape)
    if (hasattr(fitted, "classes_") and np.size(fitted.classes_)) or outputs.dtype.kind not in "biuf":
        return np.asarray((predicted != outputs).mean(axis=1))
    return np.asarray(((predicted.astype(np.float64) - outputs) ** 2).mean(axis=1))


def _probabilities_of_truth(fitted: Estimator, X: Table, outputs: Array) -> Iterator[Array]:
    probabilities = fitted.predict_proba(X)
    if isinstance(probabilities, list):
        tables = list(zip(probabilities, fitted.classes_, strict=True))
    elif outputs.shape[1] > 1:  # Multi-label: the probability of each label.
        tables = [(np.column_stack([1 - label, label]), [0, 1]) for label in np.asarray(probabilities).T]
    else:
        tables = [(probabilities, fitted.classes_ if hasattr(fitted, "classes_") else np.unique(outputs))]
    for (table, classes), truth in zip(tables, outputs.T, strict=True):
        columns = pd.Index(np.asarray(classes), dtype=object).get_indexer(truth.astype(object))
        yield np.where(columns < 0, 0, np.asarray(table, np.float64)[np.arange(len(truth)), columns])
