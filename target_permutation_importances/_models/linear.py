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
# A penalty would erase a column that varies less, however well it predicts. One that varies more stalls the solver.
_SMALLEST_SPREAD, _LARGEST_SPREAD = 0.1, 100


def is_linear(model: Estimator) -> bool:
    estimator, _ = final_estimator(model)
    sets_coefficients = "coef_" in getattr(getattr(estimator.fit, "__code__", None), "co_names", ())
    return sets_coefficients or is_bare_linear(estimator)


def is_unscaled_linear(model: Estimator) -> bool:
    """Whether a model's importances are coefficients of columns in the user's units."""
    return is_linear(model) and not any(type(step).__name__.endswith("Scaler") for step in walk(model))


def is_bare_linear(model: Estimator) -> bool:
    return any(comes_from(model, module) for module in _MODULES)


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


def in_ordinary_units(X: Table) -> Table:
    """`X`, with the columns that vary very little or very much scaled to a deviation of 1."""
    spread = spreads(X)
    is_odd = (spread > 0) & ((spread < _SMALLEST_SPREAD) | (spread > _LARGEST_SPREAD))
    if not is_odd.any():
        return X
    factors = 1 / np.where(is_odd, spread, 1)
    if sparse.issparse(X):
        return (X @ sparse.diags(factors)).asformat(X.format)
    frame = pd.DataFrame(X).copy(deep=False)
    for position in np.flatnonzero(is_odd):
        scaled = frame.iloc[:, position].astype(np.float64) * factors[position]
        # A far origin, as timestamps have, stalls a solver too.
        frame.isetitem(position, scaled - max(scaled.min() - 1, 0))
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(np.float64)
