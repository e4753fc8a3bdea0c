"""Linear models beside shadows. A coefficient depends on its column's units, and a comparison of columns must not."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Floats, Table
from .estimators import walk
from .frameworks import comes_from
from .types import Estimator
from .wrappers import final_estimator

_MODULES = ("sklearn.linear_model", "sklearn.svm", "sklearn.discriminant_analysis", "sklearn.cross_decomposition")
# A penalty would erase a column that varies less, however well it predicts.
_SMALLEST_SPREAD = 0.1


def is_unscaled_linear(model: Estimator) -> bool:
    """Whether a model's importances are coefficients of columns in the user's units."""
    estimator, _ = final_estimator(model)
    sets_coefficients = "coef_" in getattr(getattr(estimator.fit, "__code__", None), "co_names", ())
    is_linear = sets_coefficients or any(comes_from(estimator, module) for module in _MODULES)
    return is_linear and not any(type(step).__name__.endswith("Scaler") for step in walk(model))


def spreads(X: Table) -> Floats:
    """Each column's standard deviation, over the values that are present."""
    if sparse.issparse(X):
        X = X.astype(np.float64)
        variances = np.asarray(X.multiply(X).mean(axis=0)) - np.asarray(X.mean(axis=0)) ** 2
        return np.asarray(np.sqrt(np.maximum(variances.ravel(), 0)))
    numbers = pd.DataFrame(X)
    if not all(dtype.kind in "biuf" for dtype in numbers.dtypes):
        numbers = numbers.apply(pd.to_numeric, errors="coerce")
    return np.asarray(numbers.astype(np.float64).std(ddof=0).fillna(1).to_numpy())


def in_larger_units(X: Table) -> Table:
    """`X`, with the columns that barely vary scaled to a deviation of 1."""
    spread = spreads(X)
    small = np.flatnonzero((spread > 0) & (spread < _SMALLEST_SPREAD))
    if len(small) == 0:
        return X
    factors = np.ones(len(spread))
    factors[small] = 1 / spread[small]
    if sparse.issparse(X):
        return (X @ sparse.diags(factors)).asformat(X.format)
    if not isinstance(X, pd.DataFrame):
        return X.astype(np.float64) * factors
    X = X.copy(deep=False)
    for position in small:
        X.isetitem(position, X.iloc[:, position].astype(np.float64) * factors[position])
    return X
