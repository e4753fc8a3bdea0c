"""Settings of a model that would make a result wrong without any error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils.arrays import Array, Table
from .._utils.estimator_protocol import params_of
from .estimators import walk
from .frameworks import comes_from
from .types import Estimator

_LOSS_PARAMS = ("objective", "loss_function", "loss")
# Parts of the names of losses whose predictions are no estimate of the target.
_OTHER_SCALES = ("survival", "cox", "quantile", "expectile", "logitraw", "uncertainty")
_QUANTILE_PARAMS = ("quantile", "quantile_alpha", "alpha")
_ROWS_FOR_AUTOMATIC_STOPPING = 10_000  # HistGradientBoosting's
_OTHER_SCALE = "{measure} compares predictions with y, but with {setting} they are not on its scale. {cure}"
_PERMUTATION = "importance='permutation'"
_OTHER_IMPORTANCES = "Use importance='shap' or 'model', or a function that applies the right loss."


def check_predicts_the_target(model: Estimator, measure: str = _PERMUTATION, cure: str = _OTHER_IMPORTANCES) -> None:
    for estimator in walk(model):
        params = params_of(estimator)
        losses = {name: params[name] for name in _LOSS_PARAMS if isinstance(params.get(name), str)}
        if type(estimator).__name__ == "QuantileRegressor":
            losses = {"quantile": f"quantile {params['quantile']}"}
        quantile = next((params[name] for name in _QUANTILE_PARAMS if params.get(name) is not None), None)
        is_median = np.isscalar(quantile) and quantile == 0.5
        for name, loss in losses.items():
            if any(part in loss.lower() for part in _OTHER_SCALES) and not (is_median and "quantile" in loss):
                raise ValueError(_OTHER_SCALE.format(measure=measure, setting=f"{name}={params[name]!r}", cure=cure))


def check_custom_objective(fitted: Estimator, X: Table, y: Array) -> None:
    """Only a fit can tell whether a loss of the user's own leaves the predictions as raw scores."""
    custom = [
        name
        for estimator in walk(fitted)
        for name, value in params_of(estimator).items()
        if name in _LOSS_PARAMS and not isinstance(value, str | None)
    ]
    if not custom:
        return
    if hasattr(fitted, "predict_proba"):
        predicted = np.asarray(fitted.predict_proba(X))
        is_on_scale = predicted.ndim > 1 and predicted.min() >= 0 and predicted.max() <= 1
    else:
        predicted = np.asarray(fitted.predict(X))
        is_on_scale = predicted.size == y.size and np.mean((predicted.reshape(y.shape) - y) ** 2) <= 1.1 * y.var()
    if not is_on_scale:
        raise ValueError(
            _OTHER_SCALE.format(measure=_PERMUTATION, setting=f"this custom {custom[0]}", cure=_OTHER_IMPORTANCES)
        )


def early_stopping_params(model: Estimator, n_rows: int) -> Iterator[str]:
    """The settings with which a model holds out validation rows of its own."""
    for estimator in walk(model):
        params: Any = params_of(estimator)
        stopping = params.get("early_stopping") if comes_from(estimator, "sklearn.base") else None
        if stopping is True or (stopping == "auto" and n_rows > _ROWS_FOR_AUTOMATIC_STOPPING):
            yield "early stopping (set early_stopping=False)"
        elif params.get("n_iter_no_change") and "early_stopping" not in params and "validation_fraction" in params:
            yield "n_iter_no_change"
        elif params.get("eval_fraction"):
            yield "eval_fraction"
