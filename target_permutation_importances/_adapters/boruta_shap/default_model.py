"""Raw data as scikit-learn's forests need it. They are `BorutaShap`'s default model."""

import numpy as np
import pandas as pd

from ..._data.codes import value_codes
from ..._forest.outliers import without_dominating_outliers
from ..._utils.arrays import Array
from ..._utils.private_apis import sklearn_is_at_least

# The trees take differences below fixed tolerances for none.
_SMALLEST_SPREAD = 1e-3


def as_numbers(X: pd.DataFrame) -> pd.DataFrame:
    """Columns of any type as numbers that float32 tells apart, with missing values kept."""
    X = X.copy(deep=False)
    for position, (_, column) in enumerate(X.items()):
        if column.dtype.kind not in "biuf" or not _suits_float32(column.dropna().to_numpy(np.float64)):
            codes, _, is_ordered = value_codes(column)
            n_levels = codes.max() + 1
            # Levels get random numbers: in order of appearance they would reveal a sorted target.
            numbers = np.arange(n_levels) if is_ordered else np.random.default_rng(position).permutation(n_levels)
            X.isetitem(position, np.append(numbers, np.nan)[codes])
        if column.hasnans and not sklearn_is_at_least(1, 4):  # Its forests refuse NaN, which becomes the lowest rank.
            X.isetitem(position, value_codes(X.iloc[:, position])[0])
    return X


def _suits_float32(values: Array) -> bool:
    distinct = np.unique(values)
    with np.errstate(over="ignore"):
        narrow = np.unique(distinct.astype(np.float32))
    if len(narrow) == 0 or not np.isfinite(narrow).all():
        return False
    return bool(len(narrow) > 0.99 * len(distinct) and distinct[-1] - distinct[0] > _SMALLEST_SPREAD)


def as_regression_target(y: Array) -> Array:
    """`y` without outliers or an offset that would swamp its variance, and in larger units if it barely varies."""
    if y.dtype.kind not in "iuf":
        return y
    tamed = without_dominating_outliers(y.astype(np.float64)) if y.ndim == 1 else None
    if tamed is not None:
        return tamed[0] if len(tamed) == 1 else tamed.T
    centred = y - y.mean(axis=0)
    spread = centred.std()
    if spread < _SMALLEST_SPREAD:
        return np.asarray(centred / spread)
    return centred if np.abs(y).max() * _SMALLEST_SPREAD > spread else y
