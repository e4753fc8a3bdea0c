"""How well one column can stand in for another."""

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._utils.arrays import Floats, Integers


def rank_matrix(binned: Binned) -> Floats:
    """Columns x rows of standardised ranks of the bins. A category's levels are in no meaningful order."""
    codes = binned.codes.astype(np.float32)
    codes[binned.level_slot >= 0] = binned.levels
    ranks = pd.DataFrame(codes.T).rank().to_numpy(np.float32).T
    centred = ranks - ranks.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-12))


def associations(binned: Binned, kept: Integers) -> Floats:
    """Kept x all columns, from 0 to 1: the absolute rank correlation or, with a category, the correlation ratio."""
    ranks = rank_matrix(binned)
    result = np.abs(ranks[kept] @ ranks.T) / ranks.shape[1]
    is_category = binned.level_slot >= 0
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
