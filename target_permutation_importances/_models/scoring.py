"""The score of a model on held-out rows, and that of a constant. Higher is better."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._utils.arrays import Array, Floats, Table
from .._utils.imports import require
from .._utils.private_apis import sklearn_score_function
from .events import EqualRisks, concordance_losses, cox_losses, poisson_losses, predicts_log_hazards
from .frameworks import comes_from
from .losses import losses_in_units, row_losses, units_of_outputs
from .types import Estimator

Scoring: TypeAlias = str | Callable[..., float]
RowLosses: TypeAlias = Callable[[Estimator, Table, Array, Floats | None], Floats]
_ENDINGS_FOR_REGRESSION = ("r2", "_error", "_pinball_loss", "_deviance", "_variance")


@dataclass(frozen=True, kw_only=True)
class Scorer:
    name: str
    function: Callable[..., float] | None  # A scikit-learn scorer; `None` for minus the mean loss
    is_classification: bool
    has_probabilities: bool
    losses: RowLosses
    is_survival: bool

    def __call__(self, fitted: Estimator, X: Table, y: Array, weights: Floats | None, losses: Floats) -> float:
        score = (
            -float(np.average(losses, weights=weights))
            if self.function is None
            else self.of_function(fitted, X, y, weights)
        )
        if np.isnan(score) and not self.is_classification and np.ptp(fitted.predict(X), axis=0).max() == 0:
            return 0  # A correlation with a constant
        if not np.isfinite(score):
            raise ValueError(f"The score, {self.name}, is {score} on a fold. Each needs all classes: try fewer folds.")
        return score

    def of_function(self, fitted: Estimator, X: Table, y: Array, weights: Floats | None) -> float:
        """As in `GridSearchCV`, a scorer that takes no weights gets none."""
        assert self.function is not None
        keywords = {"sample_weight": weights} if weights is not None and _takes_weights(self.function) else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*constant")
            return float(self.function(fitted, X, y, **keywords))

    def constant(self) -> Estimator:
        """An unfitted model that ignores the columns."""
        if self.is_survival:
            return EqualRisks()
        if self.function is not None:
            dummy = require("sklearn.dummy", "scoring")
            return _with_decisions(dummy.DummyClassifier()) if self.is_classification else dummy.DummyRegressor()
        if not self.is_classification:
            return _Mean()
        return _ClassShares() if self.has_probabilities else _CommonestClass()


def make_scorer(
    scoring: Scoring | None, model: Estimator, y: Array, *, is_classification: bool, events: str | None
) -> Scorer:
    has_probabilities = hasattr(model, "predict_proba")
    loss = "log loss" if has_probabilities else "error rate" if is_classification else "squared error"
    name = f"negative {loss}"
    # Forests and neighbours vote, so they give probabilities of 0. A few such rows would rule the score.
    losses: RowLosses = partial(row_losses, for_zero=1 / len(y) if scoring is None else 0)
    if not is_classification and y.ndim > 1 and y.dtype.kind in "biuf":
        name, losses = f"{name}, over each output's variance", partial(losses_in_units, units_of_outputs(y))
    if events == "counts":
        name, losses = "negative Poisson deviance", poisson_losses
    elif events == "survival":
        is_cox = predicts_log_hazards(model)
        name, losses = ("Cox partial log likelihood", cox_losses) if is_cox else ("concordance", concordance_losses)
    if scoring is None:
        function = None
    elif scoring == "neg_log_loss" and has_probabilities and y.ndim == 1:
        name, function = "neg_log_loss", None  # Ours does not need every class in every fold.
    elif isinstance(scoring, str):
        name, function = scoring, require("sklearn.metrics", "scoring").get_scorer(scoring)
    elif callable(scoring) and not _is_bare_metric(scoring):
        name, function = getattr(scoring, "__name__", repr(scoring)), scoring
    else:
        raise TypeError(
            f"scoring must be a scikit-learn scorer or its name; got {scoring!r}. Wrap a metric in make_scorer."
        )
    return Scorer(
        name=name,
        function=function,
        is_classification=is_classification,
        has_probabilities=has_probabilities,
        losses=losses,
        is_survival=events == "survival",
    )


def _is_bare_metric(scoring: Callable[..., float]) -> bool:
    """A function of the truth and the predictions, where a scorer takes a model, X and y."""
    if not inspect.isfunction(scoring):
        return False
    has_two_arguments = scoring.__code__.co_argcount == 2 and inspect.getfullargspec(scoring).varargs is None
    return has_two_arguments or scoring.__module__.startswith("sklearn.metrics")


def is_for_regression(scoring: Scoring | None) -> bool:
    name = scoring if isinstance(scoring, str) else repr(scoring).removeprefix("make_scorer(").partition(",")[0]
    return name.removesuffix("_score").endswith(_ENDINGS_FOR_REGRESSION)


def by_name(scoring: Scoring | None) -> Scoring | None:
    """One of scikit-learn's own scorers as its name, so that the two mean the same."""
    if not comes_from(scoring, "sklearn.metrics"):
        return scoring
    metrics = require("sklearn.metrics", "scoring")
    names = (name for name in metrics.get_scorer_names() if repr(metrics.get_scorer(name)) == repr(scoring))
    is_built_in = sklearn_score_function(scoring).__module__.startswith("sklearn.")
    return next(names, scoring) if is_built_in else scoring


def _takes_weights(scorer: Callable[..., float]) -> bool:
    parameters = inspect.signature(sklearn_score_function(scorer)).parameters
    return "sample_weight" in parameters or any(own.kind is own.VAR_KEYWORD for own in parameters.values())


def _with_decisions(constant: Estimator) -> Estimator:
    """A scorer may ask for a decision function and nothing else."""

    def decision_function(X: Table) -> Floats:
        if isinstance(constant.classes_, list):  # Several labels
            return np.zeros((X.shape[0], len(constant.classes_)))
        n_classes = len(constant.classes_)
        return np.zeros(X.shape[0] if n_classes == 2 else (X.shape[0], n_classes))

    constant.decision_function = decision_function
    return constant


class _Mean:
    def fit(self, X: Table, y: Array, sample_weight: Floats | None = None) -> None:
        self._mean = np.average(y, axis=0, weights=sample_weight)

    def predict(self, X: Table) -> Array:
        return np.tile(self._mean, (X.shape[0], 1))


class _CommonestClass:
    def fit(self, X: Table, y: Array, sample_weight: Floats | None = None) -> None:
        weights = pd.Series(np.ones(len(y)) if sample_weight is None else sample_weight)
        self._shares = [weights.groupby(output).sum() / weights.sum() for output in y.reshape(len(y), -1).T]
        self.classes_ = [shares.index.to_numpy() for shares in self._shares]

    def predict(self, X: Table) -> Array:
        return np.tile(np.array([shares.idxmax() for shares in self._shares], object), (X.shape[0], 1))


class _ClassShares(_CommonestClass):
    def predict_proba(self, X: Table) -> list[Floats]:
        return [np.tile(shares.to_numpy(), (X.shape[0], 1)) for shares in self._shares]
