"""How far a fitted model's predictions are from the target, row by row."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._utils.arrays import Array, Floats, Table
from .types import Estimator

_SMALLEST_PROBABILITY = 1e-15


def row_losses(fitted: Estimator, X: Table, y: Array, weights: Floats | None = None, *, for_zero: float = 0) -> Floats:
    """Each row's log loss if the model gives probabilities, its error if only classes, else squared error.

    `for_zero` stands in for a probability of exactly 0.
    """
    outputs = y.reshape(len(y), -1)
    if hasattr(fitted, "predict_proba"):
        truths = np.array(list(_probabilities_of_truth(fitted, X, outputs)))
        truths[truths == 0] = for_zero
        return np.asarray(-np.log(np.maximum(truths, _SMALLEST_PROBABILITY)).mean(axis=0))
    predicted = np.asarray(fitted.predict(X)).reshape(outputs.shape)
    if (hasattr(fitted, "classes_") and _has_any(fitted.classes_)) or outputs.dtype.kind not in "biuf":
        return np.asarray((predicted != outputs).mean(axis=1))
    residuals = outputs - predicted.astype(np.float64)
    return np.asarray((residuals**2).mean(axis=1))


def units_of_outputs(y: Array) -> Floats:
    """Without them, the output in the largest units would decide."""
    spreads = y.std(axis=0)
    return np.where(spreads > 0, spreads, 1)


def losses_in_units(units: Floats, fitted: Estimator, X: Table, y: Array, weights: Floats | None) -> Floats:
    residuals = (y - np.asarray(fitted.predict(X), np.float64).reshape(y.shape)) / units
    return np.asarray((residuals**2).mean(axis=1))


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


def _has_any(classes: Array | list[Array]) -> bool:
    return isinstance(classes, list) or bool(np.size(classes))
