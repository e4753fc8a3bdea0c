"""Rows that are no observations: totals, or a placeholder such as -9999 in every cell."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Floats, Integers
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import stretches, take_rows

_FEWEST_ROWS = 2  # One such row does no harm.
_LARGEST_SHARE = 0.1
# They lie this many times as far from the middle as any other row does.
_GAP = 3
_SHARE_OF_COLUMNS, _FEWEST_COLUMNS, _MOST_COLUMNS = 0.6, 2, 200
_ROWS_TO_COMPARE = 500


def find_odd_rows(dataset: Dataset, target: Output) -> Integers:
    """The rows that stand far apart in the target, if they do so in most numeric columns too."""
    nothing = np.empty(0, np.int64)
    if target.values.dtype.kind not in "iuf" or sparse.issparse(dataset.features.values):
        return nothing
    rows = _beyond_a_gap(target.values.to_numpy(np.float64))
    if len(rows) < _FEWEST_ROWS:
        return nothing
    others = np.setdiff1d(stretches(dataset.n_rows, _ROWS_TO_COMPARE), rows)
    odd, usual = (_numbers(dataset, part) for part in (rows[:_ROWS_TO_COMPARE], others))
    middle = usual.median()
    is_far = (odd - middle).abs().median() > (usual - middle).abs().max()
    return rows if is_far.sum() >= max(_SHARE_OF_COLUMNS * len(is_far), _FEWEST_COLUMNS) else nothing


def _beyond_a_gap(values: Floats) -> Integers:
    halves = values / 2  # Their differences stay finite.
    distances = np.abs(halves - np.median(halves))
    falling = np.sort(distances)[::-1][: int(_LARGEST_SHARE * len(values)) + 1]
    gaps = np.flatnonzero((falling[:-1] / _GAP > falling[1:]) & (falling[1:] > 0))
    return np.flatnonzero(distances >= (falling[gaps[-1]] if len(gaps) else np.inf))


def _numbers(dataset: Dataset, rows: Integers) -> pd.DataFrame:
    frame = pd.DataFrame(take_rows(dataset.features.values, rows))
    positions = np.flatnonzero([dtype.kind in "iuf" for dtype in frame.dtypes])[:_MOST_COLUMNS]
    return pd.DataFrame(frame.iloc[:, positions].to_numpy(np.float64, na_value=np.nan))
