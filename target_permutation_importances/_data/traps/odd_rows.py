"""Rows that are no observations: totals, or a placeholder such as -9999 in every cell."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Floats, Integers
from ..._utils.text import listed
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import stretches, take_rows

_FEWEST_ROWS = 2  # One such row does no harm.
_LARGEST_SHARE = 0.1
# They lie this many times as far from the middle as any other row does.
_GAP = 3
_SHARE_OF_COLUMNS, _FEWEST_COLUMNS, _MOST_COLUMNS = 0.6, 2, 200
_ROWS_TO_COMPARE = 500
_ROUNDING_OF_A_TOTAL = 1e-4
_GAP_OF_A_CODE = 10  # Times the range of the other values
_LIGHT_TAILS = 12  # That range, in their standard deviations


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


def refuse_stray_rows(dataset: Dataset, outputs: list[Output], *, has_all_rows: bool) -> None:
    """For a question about the mean, which one such row would decide. A heavy tail is no such row."""
    for output in (output for output in outputs if output.values.dtype.kind in "iuf"):
        values = output.values.to_numpy(np.float64)
        rows = _beyond_a_gap(values)
        if dataset.weights is not None:  # A rate is often huge where its weight is tiny, and then decides nothing.
            pulls = (values / 2 - np.median(values / 2)) * (dataset.weights / dataset.weights.max())
            rows = np.intersect1d(rows, _beyond_a_gap(pulls))
        if len(rows) == 0:
            continue
        if has_all_rows and _are_totals(values, rows):
            cause = "the sum of the other rows"
        elif len(rows := _placeholders(values, rows)):
            cause = "far from all other values, as a code for a gap is"
        else:
            continue
        positions = rows if dataset.is_kept is None else np.flatnonzero(dataset.is_kept)[rows]
        where = f"at position {listed(positions.tolist())}" if has_all_rows else "in some rows"
        raise ValueError(
            f"y is {listed(output.values.iloc[rows].unique().tolist())} {where}, which is {cause}. The question is "
            "about the mean of y, and such a row would decide it. Drop it, or give it a sample_weight of 0."
        )


def _are_totals(values: Floats, rows: Integers) -> bool:
    """One total, subtotals, or both."""
    with np.errstate(over="ignore", invalid="ignore"):
        ratio = values[rows].sum() / (np.delete(values, rows).sum() or np.nan)
    return bool(np.isclose(ratio, [1, 2], rtol=_ROUNDING_OF_A_TOTAL).any())


def _placeholders(values: Floats, rows: Integers) -> Integers:
    """The far rows that are all nines, or all of them if they share one whole number and the rest has no tail."""
    is_nines = np.isin(np.abs(values[rows]), 10.0 ** np.arange(2, 16) - 1)
    if is_nines.any() or np.ptp(values[rows]):
        return np.asarray(rows[is_nines])
    rest = np.delete(values, rows)
    is_alone = abs(values[rows[0]] - np.median(rest)) > _GAP_OF_A_CODE * np.ptp(rest)
    return rows if is_alone and values[rows[0]] % 1 == 0 and np.ptp(rest) < _LIGHT_TAILS * rest.std() else rows[:0]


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
