"""Columns made from a window of the target that includes the row itself, such as a rolling mean that is not shifted."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._utils.arrays import Booleans, Floats
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import column_of, take_rows
from .sample import Sample

_MOST_ROWS, _MOST_LAGS, _ROWS_PER_LAG = 600, 32, 5
_MOST_COLUMNS, _LEAST_CORRELATION = 10, 0.15
_EXACT = 0.998  # Of what the past leaves of a column. Rounding takes a little.


def find_windows(dataset: Dataset, sample: Sample, target: Output) -> Booleans:
    """Given its own last value and the target's past, such a column is the target. An honest lag is constant."""
    is_window = np.zeros(len(sample.labels), bool)
    correlations = np.abs(sample.ranks @ sample.target_ranks[0]) / len(sample.rows)
    candidates = np.argsort(-correlations)[:_MOST_COLUMNS]
    candidates = candidates[(correlations[candidates] > _LEAST_CORRELATION) & (sample.binned.n_bins[candidates] > 2)]
    if target.values.dtype.kind not in "biuf" or len(candidates) == 0:
        return is_window
    rows = np.arange(min(dataset.n_rows, _MOST_ROWS))
    head, n_lags = take_rows(dataset.table, rows), min(len(rows) // _ROWS_PER_LAG, _MOST_LAGS)
    history = sliding_window_view(target.values.to_numpy(np.float64)[rows], n_lags + 1)
    for position in candidates.tolist():
        column = column_of(head, dataset.features.labels.index(sample.labels[position]))
        if column.dtype.kind in "iuf":
            values = column.to_numpy(np.float64, na_value=np.nan)
            is_window[position] = _is_window(values[n_lags:], values[n_lags - 1 : -1], history)
    return is_window


def _is_window(values: Floats, before: Floats, history: Floats) -> bool:
    table = np.column_stack([values, history[:, -1], before, history[:, :-1]])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2 * table.shape[1]:
        return False
    table = table / np.maximum(np.abs(table).max(axis=0), 1e-300)
    table -= table.mean(axis=0)
    now, past = table[:, :2], table[:, 2:]
    gram = past.T @ past
    left = now - past @ np.linalg.solve(gram + 1e-12 * (np.trace(gram) + 1e-30) * np.eye(len(gram)), past.T @ now)
    (own, shared), (_, of_target) = left.T @ left
    return bool(
        min(own / (now[:, 0] @ now[:, 0] + 1e-30), of_target / (now[:, 1] @ now[:, 1] + 1e-30)) > 1e-6
        and shared**2 > _EXACT * own * of_target
    )
