"""How well one column can stand in for another."""

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._utils.arrays import Floats, Integers

_SHARED_ROWS = 0.25  # A column stands in for another only if it is present in this share of the other's rows.


def ranked(columns: Floats) -> Floats:
    """Columns x rows. Gaps come first."""
    return np.asarray(pd.DataFrame(columns.T).rank(na_option="top").to_numpy().T)


def standardised(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-12))


def _ranks_of_bins(binned: Binned) -> Floats:
    """A category's levels are in no meaningful order."""
    codes = binned.codes.astype(np.float32)
    codes[binned.level_slot >= 0] = binned.levels
    return standardised(ranked(codes)).astype(np.float32)


def associations(binned: Binned, kept: Integers) -> Floats:
    """Kept x all columns, from 0 to 1: the absolute rank correlation or, with a category, the correlation ratio."""
    is_category = binned.level_slot >= 0
    # A gap is no value, unless a column has little else to tell.
    has_gaps = binned.has_missing & ~is_category & (binned.n_bins > 2)
    is_present = ((binned.codes > 0) | ~has_gaps[:, np.newaxis]).astype(np.float32)
    ranks = _ranks_of_bins(binned)
    means = (ranks * is_present).sum(axis=1, keepdims=True) / np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    ranks = (ranks - means) * is_present
    ranks /= np.maximum(ranks.std(axis=1, keepdims=True), 1e-12)

    shared_squares = (ranks[kept] ** 2 @ is_present.T) * (is_present[kept] @ ranks.T**2)
    result = np.abs(ranks[kept] @ ranks.T) / np.sqrt(np.maximum(shared_squares, 1e-12))
    result *= is_present[kept] @ is_present.T >= _SHARED_ROWS * is_present.sum(axis=1)
    for column in np.flatnonzero(is_category).tolist():
        result[:, column] = _correlation_ratio(binned.column(column)[0], ranks[kept])
    for place in np.flatnonzero(is_category[kept]):
        result[place] = _correlation_ratio(binned.column(kept[place])[0], ranks)
    return np.asarray(np.clip(result, 0, 1), np.float64)


def _correlation_ratio(levels: Integers, ranks: Floats) -> Floats:
    """Corrected for the number of levels, which would otherwise explain anything."""
    sizes = np.bincount(levels)
    explained = np.array([np.bincount(levels, row) ** 2 @ (1 / np.maximum(sizes, 1)) for row in ranks]) / len(levels)
    unexplained = (1 - explained) * (len(levels) - 1) / max(len(levels) - np.count_nonzero(sizes), 1)
    return np.asarray(np.sqrt(np.maximum(1 - unexplained, 0)))
