"""Fit a model and get one checked number per column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.features import as_features, take_rows
from .._data.shuffles import Shuffle
from .._data.target import Target
from .._utils.arrays import Array, Integers, Table
from .._utils.checks import check_choice
from .estimators import unset, walk
from .frameworks import comes_from, framework_of
from .linear import in_ordinary_units, is_bare_linear, spreads
from .permutation import permutation_importances
from .refusals import check_custom_objective, check_predicts_the_target
from .rows import FitParams
from .shap_values import check_shap_is_available, mean_absolute_shap
from .types import Estimator, Importance
from .wrappers import Final, final_estimator, finals, fits_one_per_output, task_of

_MAX_SHAP_ROWS = 512


def at_most_512_rows(rows: Integers, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(rows, _MAX_SHAP_ROWS, replace=False)) if len(rows) > _MAX_SHAP_ROWS else rows


@dataclass(frozen=True)
class Measure:
    """Which importance to take, and on which rows."""

    importance: Importance
    holds_out: bool  # Fit on 70% of the rows and measure on the rest
    strata: Integers | None = None
    rows_to_explain: Callable[[Array, np.random.Generator], Array] = at_most_512_rows
    ignores_units: bool = False

    def __call__(
        self, model: Estimator, X: Table, y: Array, fit_params: FitParams, shuffle: Shuffle, rng: np.random.Generator
    ) -> tuple[Array, Any]:
        """The importances, and the fitted model."""
        if self.importance == "permutation" and fit_params.offset_key:
            raise ValueError(
                f"Predictions leave out {fit_params.offset_key}, so their loss would be wrong. "
                "Use importance='shap' or 'model' in place of 'permutation'."
            )
        if self.ignores_units and is_bare_linear(model):
            X = in_ordinary_units(X)
        measured: Integers = np.arange(len(y))
        weights = fit_params.weights
        if self.holds_out:
            strata = self.strata
            if strata is None and task_of(model) == "classification" and y.ndim == 1:  # The fit must see every class.
                strata = Target(y, ()).row_codes()
            train, measured = shuffle.split(rng, strata)
            fitted = fit_model(model, take_rows(X, train), y[train], fit_params.take(train))
        else:
            fitted = fit_model(model, X, y, fit_params)
        if weights is not None:
            measured = measured[weights[measured] > 0]
        if fitted is None or len(measured) == 0:
            return np.zeros(X.shape[1]), model

        if callable(self.importance):
            values = _in_column_order(self.importance(fitted, X, y), X)
        elif self.importance == "model":
            values = model_importances(fitted, X, ignores_units=self.ignores_units)
        else:
            if self.importance == "shap":
                measured = self.rows_to_explain(measured, rng)
            X, weights = take_rows(X, measured), None if weights is None else weights[measured]
            if self.importance == "shap":
                values = _over_finals(
                    fitted, X, lambda final: mean_absolute_shap(final.estimator, final.transform(X), weights)
                )
            else:
                check_custom_objective(fitted, X, y[measured])
                values = permutation_importances(fitted, X, y[measured], weights, _order(shuffle, measured, rng))
        return _checked(values, X.shape[1]), fitted


def make_measure(importance: Importance, model: Estimator) -> Measure:
    check_can_measure(importance, model)
    return Measure(importance, holds_out=importance == "permutation")


def check_can_measure(importance: Importance, model: Estimator) -> None:
    """Check, before any fit, that a model can give this importance."""
    if not callable(importance):
        check_choice("importance", importance, ("model", "shap", "permutation"))
    if importance in ("shap", "permutation") and not any(hasattr(model, name) for name in ("predict", "predict_proba")):
        raise ValueError(
            f"importance={importance!r} needs a model that can predict, and {type(model).__name__} cannot. "
            "Pass a model, such as LightGBM or a scikit-learn forest."
        )
    if importance == "permutation":
        check_predicts_the_target(model)
    if importance == "shap":
        check_shap_is_available(final_estimator(model)[0])


def fit_model(model: Estimator, X: Table, y: Array, fit_params: FitParams) -> Any:
    """The fitted model, or `None` if it would refuse only because there is nothing to split on."""
    framework = framework_of(final_estimator(model)[0])
    quiet = unset(framework_of(model).quiet_fit_params, fit_params.params)
    if y.ndim == 1 and any(map(fits_one_per_output, walk(model))):
        y = y[:, np.newaxis]
    if framework.refuses_constant_data and as_features(X).is_constant().all():
        return None
    fitted = model.fit(X, y, **fit_params.params, **quiet)
    # `fit` may return a new model, but also nothing, or a log.
    return fitted if any(hasattr(fitted, name) for name in ("fit", "feature_importances_", "coef_")) else model


def _order(shuffle: Shuffle, rows: Integers, rng: np.random.Generator) -> Array:
    """Held-out rows are shuffled freely, unless only what happens inside a group is asked about."""
    return shuffle.take(rows).draw(rng) if shuffle.kind == "within_groups" else rng.permutation(len(rows))


def model_importances(fitted: Estimator, X: Table, *, ignores_units: bool) -> Array:
    """The model's own. With `ignores_units`, each coefficient is weighed by its column's spread."""

    def read(final: Final) -> Array:
        values = _own_importances(final.estimator)
        if not ignores_units or hasattr(final.estimator, "feature_importances_"):
            return values
        spread = spreads(final.transform(X))
        return np.asarray(_checked(values, len(spread)) * spread)

    return _over_finals(fitted, X, read)


def _own_importances(estimator: Estimator) -> Array:
    try:
        values = framework_of(estimator).importances(estimator)
    except NotImplementedError:  # How scikit-survival's forests say that they have none
        values = None
    if values is None:
        values = getattr(estimator, "coef_", None)
        if (
            comes_from(estimator, "sksurv") and values is not None and np.ndim(values) == 2
        ):  # Coxnet's path. It predicts by the last step.
            values = np.asarray(values)[:, -1]
    if values is None:
        raise ValueError(
            f"{type(estimator).__name__} has neither feature_importances_ nor coef_. Use "
            "importance='permutation', importance='shap', or a function (fitted_model, X, y)."
        )
    values = np.abs(np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64))
    return np.asarray(values.mean(axis=0) if values.ndim > 1 else values)


def _over_finals(fitted: Estimator, X: Table, read: Callable[[Any], Array]) -> Array:
    """The mean over a model's final estimators, in the order of the columns of `X`."""
    per_estimator = []
    for final in finals(fitted):
        sources = final.sources(X) if final.steps else np.arange(X.shape[1])
        per_estimator.append(_checked(read(final), len(sources))[np.argsort(sources)])
    return np.asarray(np.mean(per_estimator, axis=0))


def _in_column_order(values: Any, X: Table) -> Any:
    """A function may return a Series by column name, in any order."""
    if isinstance(values, pd.Series) and isinstance(X, pd.DataFrame) and set(values.index) == set(X.columns):
        return values.reindex(X.columns)
    return values


def _checked(given: Any, n_columns: int) -> Array:
    values = np.array(given, np.float64)
    if values.shape != (n_columns,):
        raise ValueError(
            f"The importances have the wrong length: shape {values.shape}, for {n_columns} columns. "
            "Give one number per column, or use importance='permutation'."
        )
    if not np.isfinite(values).all():
        positions = np.flatnonzero(~np.isfinite(values))[:5].tolist()
        raise ValueError(f"The importances at positions {positions} are NaN or infinite. Check the model's fit.")
    return values
