"""Models of counts and of survival times in `shortlist`: what they are fitted on, and their losses."""

from typing import Any, Self

import numpy as np
from scipy import special

from .._data.hazards import Hazards
from .._utils.arrays import Array, Floats, Table
from .._utils.estimator_protocol import Parameters, params_of
from .._utils.private_apis import sksurv_predicts_risk
from .columns import base_name, searched_params
from .estimators import walk
from .frameworks import comes_from
from .types import Estimator
from .wrappers import final_estimator, finals, takes_keyword, task_of

_LIBRARIES_WITHOUT_RECORDS = ("sklearn", "lightgbm", "xgboost", "catboost", "target_permutation_importances")
_SMALLEST_SHARE_OF_RATE = 1e-3  # A linear model may predict a rate below 0, whose deviance has no bound.
_PAIRS_PER_CHUNK = 2**21


def check_fits_rates(model: Estimator) -> None:
    name = type(model).__name__
    if task_of(model) == "classification":
        raise ValueError(f"With exposure, the model predicts a rate, but {name} is a classifier. Pass a Poisson model.")
    if not takes_keyword(model, "sample_weight"):
        raise ValueError(
            f"With exposure, the model is fitted on rates with the exposure as sample_weight, which {name} does not "
            "take. Pass PoissonRegressor or a booster with a Poisson loss, or leave the model out."
        )


def check_fits_records(model: Estimator) -> None:
    estimator = final_estimator(model)[0]
    if type(estimator).__module__.partition(".")[0] in _LIBRARIES_WITHOUT_RECORDS:
        other_cure = " XGBoost takes signed times as y, without event, and a function as scoring."
        raise ValueError(
            f"{type(estimator).__name__} is not fitted on records of an event and a time. Pass a model of "
            "scikit-survival, or leave the model out." + other_cure * comes_from(estimator, "xgboost")
        )


def predicts_log_hazards(model: Estimator) -> bool:
    """Whichever of its candidates a search chooses."""
    parts = list(walk(model))
    if any(base_name(key) == "loss" for part in parts for key in searched_params(part)):
        return False
    candidates = [part for part in parts if comes_from(part, "sksurv") and hasattr(part, "predict")]
    are_cox = [type(own).__name__.startswith("Cox") or params_of(own).get("loss") == "coxph" for own in candidates]
    return isinstance(model, CoxBooster) or (bool(are_cox) and all(are_cox))


class CoxBooster(Parameters):
    """A Poisson booster, with each row's cumulative baseline hazard as its exposure. It predicts log hazard ratios."""

    def __init__(self, booster: Estimator) -> None:
        self.booster = booster

    def fit(self, X: Table, y: Array, sample_weight: Floats | None = None, **keywords: Any) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        expected = Hazards(y["time"]).expected(y["event"] * weights, weights) / weights
        offsets = np.log(np.maximum(expected, 1e-12))
        self.booster.fit(X, y["event"].astype(np.float64), sample_weight=sample_weight, init_score=offsets, **keywords)
        self.feature_importances_ = self.booster.feature_importances_
        return self

    def predict(self, X: Table) -> Floats:
        return np.asarray(self.booster.predict(X, raw_score=True))


def poisson_losses(fitted: Estimator, X: Table, rates: Array, weights: Floats | None) -> Floats:
    """With the exposure as its weight, a row's loss is its Poisson deviance."""
    weights = np.ones(len(rates)) if weights is None else weights
    predicted = np.asarray(fitted.predict(X), np.float64).ravel()
    predicted = np.maximum(predicted, max(_SMALLEST_SHARE_OF_RATE * np.average(rates, weights=weights), 1e-300))
    return np.asarray(2 * (special.xlogy(rates, rates / predicted) - rates + predicted))


def cox_losses(fitted: Estimator, X: Table, records: Array, weights: Floats | None) -> Floats:
    """The losses add up to minus the log of Cox's partial likelihood.

    Each also holds its row's expected less observed events, which add up to 0, so that it is the row's whole influence.
    """
    weights = np.ones(len(records)) if weights is None else weights / weights.mean()
    log_risks = np.asarray(fitted.predict(X), np.float64).ravel()
    log_risks = np.maximum(log_risks - log_risks.max(), -300)
    hazards, risks = Hazards(records["time"]), np.exp(log_risks) * weights
    residuals = records["event"] - hazards.expected(records["event"] * weights, risks) / weights
    return np.asarray(records["event"] * (np.log(hazards.at_risk(risks)) - log_risks) - residuals)


def concordance_losses(fitted: Estimator, X: Table, records: Array, weights: Floats | None) -> Floats:
    """The losses' mean is minus Harrell's concordance. Higher predictions are higher risks, unless they are times."""
    weights = np.ones(len(records)) if weights is None else weights
    risks = np.asarray(fitted.predict(X), np.float64).ravel()
    risks = risks if sksurv_predicts_risk(next(finals(fitted))[0]) else -risks
    events, times = np.flatnonzero(records["event"]), records["time"]
    leads, n_pairs = np.zeros(len(records)), 0.0
    for part in np.array_split(events, len(events) * len(records) // _PAIRS_PER_CHUNK + 1):
        own = times[part, np.newaxis]
        pairs = ((times > own) | ((times == own) & ~records["event"])) * weights * weights[part, np.newaxis]
        signs = pairs * np.sign(risks[part, np.newaxis] - risks)
        leads[part] += signs.sum(axis=1)
        leads += signs.sum(axis=0)
        n_pairs += pairs.sum()
    return np.asarray(-0.5 - leads / weights * weights.sum() / (4 * max(n_pairs, 1e-300)))


class EqualRisks:
    """The survival model that ignores the columns."""

    def fit(self, X: Table, y: Array, sample_weight: Floats | None = None) -> None:
        """There is nothing to learn."""

    def predict(self, X: Table) -> Floats:
        return np.zeros(X.shape[0])

    def score(self, X: Table, y: Array) -> float:
        """The concordance, as in scikit-survival."""
        return 0.5
