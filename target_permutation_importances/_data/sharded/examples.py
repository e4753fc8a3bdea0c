"""The few rows that the caller looks at: an even sample, and the rows that show what else the target holds."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers
from ..dataset import Dataset
from ..features import stretches

_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS, _FEWEST_SAMPLED_ROWS = 100_000, 10_000_000, 5000
_EXTREMES = 100  # At each end
_VALUES_OF_A_NUMBER = 11  # With so many, it is not read as classes.
_MOST_CLASSES = 10_000
_FIRST_ROWS = 1000


def sampled_rows(n_rows: int, n_columns: int) -> Integers:
    return stretches(n_rows, int(np.clip(_MOST_SAMPLED_CELLS // n_columns, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS)))


def telling_rows(dataset: Dataset, task: str) -> Integers:
    """Two rows of every class, and the extremes of every number. Those of a table are among those of its parts."""
    target = dataset.target
    outputs = [pd.Series(values).infer_objects() for values in target.values.reshape(dataset.n_rows, -1).T]
    rows = [
        _extremes(pd.Series(values))
        for values in (dataset.weights, dataset.exposure, dataset.event)
        if values is not None
    ]
    for output, is_declared in zip(outputs, np.broadcast_to(target.is_categorical, len(outputs)), strict=True):
        is_number = output.dtype.kind in "iufmM"
        if is_number:
            rows.append(_extremes(output))
        if is_declared or task == "classification" or not is_number:
            rows.append(_ends_of_values(output, _MOST_CLASSES))
        else:
            head = output.iloc[:_FIRST_ROWS]
            rows.append(_ends_of_values(head if head.nunique() >= _VALUES_OF_A_NUMBER else output, _VALUES_OF_A_NUMBER))
    return np.unique(np.concatenate(rows))


def _extremes(column: pd.Series) -> Integers:
    if len(column) <= 2 * _EXTREMES:
        return np.arange(len(column))
    values = column.to_numpy() if column.dtype.kind in "iuf" else column.astype(np.int64).to_numpy()
    ordered = np.sort(values)  # Faster than a partition where values are tied
    low, high = ordered[_EXTREMES - 1], ordered[-_EXTREMES]
    at_bounds = (np.flatnonzero(values == bound)[:_EXTREMES] for bound in (low, high))
    return np.concatenate([np.flatnonzero((values < low) | (values > high)), *at_bounds])


def _ends_of_values(column: pd.Series, most: int) -> Integers:
    """The first and the last row of each of so many values."""
    codes = pd.factorize(column, use_na_sentinel=False, size_hint=most)[0]  # In order of appearance
    firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(min(codes.max() + 1, most)))
    lasts = np.zeros(codes.max() + 1, np.int64)
    np.maximum.at(lasts, codes, np.arange(len(codes)))
    return np.concatenate([firsts, lasts[:most]])
