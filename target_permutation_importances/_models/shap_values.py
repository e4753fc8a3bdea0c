"""Mean absolute SHAP values: from a booster's own routine, else from the `shap` package."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array, Floats, Table
from .._utils.imports import require
from .._utils.private_apis import shap_unsupported_model_error
from .frameworks import comes_from, framework_of
from .types import Estimator

_PURPOSE = "importance='shap' with this model"


def check_shap_is_available(estimator: Estimator) -> None:
    if framework_of(estimator).shap_values is None:
        require("shap", _PURPOSE)


def mean_absolute_shap(estimator: Estimator, X: Table, weights: Floats | None) -> Array:
    """One number per column, averaged over rows, and over classes or outputs."""
    n_rows, n_columns = X.shape
    native = framework_of(estimator).shap_values
    if native is not None:
        values = native(estimator, X).reshape(n_rows, -1, n_columns + 1)[:, :, :-1]
    else:  # The package puts outputs last. Axes go by the route and never by their sizes, which may coincide.
        values = _from_package(estimator, X).reshape(n_rows, n_columns, -1).transpose(0, 2, 1)
    return np.asarray(np.average(np.abs(values).mean(axis=1), axis=0, weights=weights))


def _from_package(estimator: Estimator, X: Table) -> Array:
    shap = require("shap", _PURPOSE)
    if getattr(estimator, "is_categorical_", None) is not None:  # It moves them to the front, unknown to shap.
        raise ValueError(
            f"SHAP misreads a {type(estimator).__name__} with categorical columns. Use importance='permutation'."
        )
    X = X.toarray() if sparse.issparse(X) else X
    if isinstance(X, pd.DataFrame) and comes_from(estimator, "sklearn"):  # shap cannot convert pd.NA.
        X = X.to_numpy(np.float64, na_value=np.nan)
    if hasattr(estimator, "coef_"):
        X = np.asarray(X, np.float64)
        coefficients = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
        background = shap.maskers.Independent(X, max_samples=len(X))
        return _outputs_last(shap.LinearExplainer((coefficients, estimator.intercept_), background).shap_values(X))
    try:
        explainer = shap.TreeExplainer(estimator)
    except shap_unsupported_model_error(shap) as error:
        raise ValueError(
            f"SHAP has no fast method for {type(estimator).__name__}. Use importance='permutation'."
        ) from error
    return _outputs_last(explainer.shap_values(X, check_additivity=False))


def _outputs_last(values: Array | list[Array]) -> Array:
    """Before release 0.45, the package returns a list with an array for each class or output."""
    return np.stack(values, axis=-1) if isinstance(values, list) else np.asarray(values)
