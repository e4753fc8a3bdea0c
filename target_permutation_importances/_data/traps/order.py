"""What the order of the rows gives away: a file sorted by target, and a series."""

import numpy as np
import pandas as pd
from scipy import special

from ..._utils.arrays import Booleans, Floats, Integers
from ..encoded_target import as_floats
from ..features import column_of
from .sample import Sample, standard

_TARGET_LEVEL, _COLUMNS_LEVEL = 0.005, 0.001  # Of the tests for serial dependence
_IN_STEP = 0.97  # A rank correlation with the row number
# Dependence widens the null by about twice the product of the target's and the column's autocorrelations.
_HARMFUL_PRODUCT = 0.08
# Under a sorted target, a column counts if it is this like its past, and this share of its steps goes the other way.
_WANDERING, _TURNS, _FEWEST_WANDERING = 0.9, 0.1, 2
_FEWEST_INDEPENDENT_ROWS = 12


def is_sorted_by_target(sample: Sample) -> bool:
    values, is_classes = sample.outputs[0]
    if not is_classes:
        return bool(abs(sample.target_ranks[0] @ sample.positions) > _IN_STEP * len(values)) or bool(
            values.is_monotonic_increasing or values.is_monotonic_decreasing
        )
    codes = pd.factorize(values)[0]
    n_changes = np.count_nonzero(np.diff(codes))
    n_by_chance = len(codes) * (1 - ((np.bincount(codes) / len(codes)) ** 2).sum())
    return bool(n_changes <= codes.max() + 1 and n_by_chance > 4 * n_changes)


def find_row_numbers(sample: Sample) -> Booleans:
    """In a file sorted by target: the columns that count the rows, as against copies of the target."""
    values, is_classes = sample.outputs[0]
    is_counter: Booleans = sample.binned.is_ordered & (np.abs(sample.ranks @ sample.positions) > _IN_STEP * len(values))
    for position in np.flatnonzero(is_counter).tolist():
        column = column_of(sample.table, position)
        if is_classes:
            is_counter[position] = column.nunique() > values.nunique()
        elif column.dtype.kind in "iuf":
            numbers = pd.Series(column.to_numpy(np.float64, na_value=np.nan))
            with_rows, with_target = (
                abs(numbers.corr(pd.Series(other))) for other in (sample.rows, as_floats(values)[0])
            )
            is_counter[position] = with_rows > with_target
    return is_counter


def is_serial(sample: Sample, target: Floats) -> bool:
    """Whether each row of `target`, dimensions x rows, is like the one before."""
    return bool(_autocorrelations(sample, target).mean() * np.sqrt(len(sample.follows)) > -special.ndtri(_TARGET_LEVEL))


def find_series(sample: Sample, is_sorted: bool) -> Booleans:
    """The columns that depend on their past, if the target does too.

    A target with a trend looks sorted. Sorting can make one column look like a series, but hardly several wander.
    """
    target = sample.target_ranks
    if not is_serial(sample, target):
        return np.zeros(len(sample.labels), bool)
    # Without their part that follows the target, which has the target's dependence whatever its cause.
    own = sample.ranks - sample.ranks @ np.linalg.pinv(target) @ target
    likeness = _autocorrelations(sample, standard(own))
    is_significant = likeness * np.sqrt(len(sample.follows)) > -special.ndtri(_COLUMNS_LEVEL / len(own))
    is_harmful = likeness * _autocorrelations(sample, target).mean() > _HARMFUL_PRODUCT
    steps = sample.ranks[:, sample.follows] - sample.ranks[:, sample.follows - 1]
    n_up, n_down = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    turns = np.minimum(n_up, n_down) / np.maximum(n_up + n_down, 1)
    is_series: Booleans = is_significant & is_harmful & (turns > 0)  # Sorting by a column makes no series.
    if is_sorted:
        is_in_step = np.abs(sample.ranks @ sample.positions) > _IN_STEP * len(sample.rows)
        is_series &= (likeness > _WANDERING) & (turns > _TURNS) & ~is_in_step
        is_series &= is_series.sum() >= _FEWEST_WANDERING
    return is_series


def _autocorrelations(sample: Sample, values: Floats) -> Floats:
    """Of values with mean 0 and variance 1. One or two products cannot make it: rare values meet by chance."""
    products = values[:, sample.follows] * values[:, sample.follows - 1]
    return np.asarray(np.clip(products, -4, 4).sum(axis=1) / max(len(sample.follows), 1))


def find_shared_swings(sample: Sample, in_order: Integers) -> Booleans:
    """Columns that move with so few of the target's waves that a chance match is as good as a real one.

    This is Bartlett's (1935) number of independent rows behind a correlation, from the two spectra.
    """

    def shares_of_waves(ranks: Floats) -> Floats:
        power = np.abs(np.fft.rfft(ranks[:, in_order])[:, 1:]) ** 2
        return np.asarray(power / np.maximum(power.sum(axis=1, keepdims=True), 1e-30))

    overlap = shares_of_waves(sample.ranks) @ shares_of_waves(sample.target_ranks).T
    return np.asarray(overlap.max(axis=1) > 2 / _FEWEST_INDEPENDENT_ROWS)  # A wave has a size and a phase.
