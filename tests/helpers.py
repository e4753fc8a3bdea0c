"""Small real models, and one way to ask each entry point which columns matter."""

import copy
import itertools
import pkgutil
from functools import partial

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

# By name, so that a worker process imports only the framework that its job uses.
FRAMEWORKS = {
    "sklearn": ("sklearn.ensemble:RandomForest", {"max_features": 0.6}),
    "lightgbm": ("lightgbm:LGBM", {"min_child_samples": 5, "importance_type": "gain", "n_jobs": 1}),
    "xgboost": ("xgboost:XGB", {"enable_categorical": True}),
    "catboost": ("catboost:CatBoost", {"learning_rate": 0.3, "thread_count": 1}),
}
BOOSTERS = ["lightgbm", "xgboost", "catboost"]
QUICK = {"alpha": 0.1, "n_trials": 9, "progress": False}


def small(framework, regression=False, **params):
    stem, own = FRAMEWORKS[framework]
    model_class = pkgutil.resolve_name(stem + ("Regressor" if regression else "Classifier"))
    return model_class(**{"n_estimators": 6, "max_depth": 3, **own, **params})


def _best(labels, values):
    return [label for label, value in zip(labels, values, strict=True) if value > max(values) / 2]


def _compute(X, y, model, fit_params, **options):
    table = tpi.compute(lambda: copy.deepcopy(model), {}, fit_params, X, y, 1, 3, progress=False, **options)
    return _best(table["feature"], table["importance"])


def _wrapper(X, y, model, fit_params, groups=None, **options):
    wrapper = tpi.TargetPermutationImportancesWrapper(lambda: copy.deepcopy(model), {}, 1, 3, progress=False, **options)
    wrapper.fit(X, y, groups, **fit_params)
    return _best(wrapper.feature_names_in_, wrapper.feature_importances_df["raw_importance"])


def _select(X, y, model, fit_params, **options):
    return tpi.select(X, y, model, fit_params=fit_params, **QUICK, **options).accepted


def _boruta(X, y, model, fit_params, **options):
    return tpi.boruta(X, y, model, fit_params=fit_params, max_trials=20, progress=False, **options).accepted


def _shadow_selector(X, y, model, fit_params, groups=None, **options):
    selector = tpi.ShadowSelector(model, fit_params=fit_params, **QUICK, **options)
    return selector.fit(X, y, groups=groups).selection_.accepted


def _boruta_selector(X, y, model, fit_params, groups=None, **options):
    selector = tpi.BorutaSelector(model, fit_params=fit_params, max_trials=20, **options)
    return selector.fit(X, y, groups=groups).selection_.accepted


def _boruta_shap(X, y, model, fit_params):
    return tpi.BorutaShap(model, "gini").fit(X, y, n_trials=8, verbose=False, **fit_params).accepted


_ENTRY_POINTS = {
    "compute": _compute,
    "wrapper": _wrapper,
    "select": _select,
    "boruta": _boruta,
    "ShadowSelector": _shadow_selector,
    "BorutaSelector": _boruta_selector,
    "BorutaShap": _boruta_shap,
}
EVERY = list(_ENTRY_POINTS)
GENERAL = EVERY[:-1]  # BorutaShap takes only pandas frames, and none of the shared options.
WITH_SHADOWS = ["select", "boruta", "ShadowSelector", "BorutaSelector"]
FUNCTIONS = ["compute", "select", "boruta"]


def each_once(*choices):
    """Cases in which every value of every choice appears, in place of their cross product."""
    return list(itertools.islice(zip(*map(itertools.cycle, choices), strict=True), max(map(len, choices))))


def chosen(entry, X, y, model=None, fit_params=None, **options):
    """The columns that an entry point accepts, or that it ranks far above the rest."""
    if entry == "default":
        return tpi.select(X, y, fit_params=fit_params, progress=False, **options).accepted
    return _ENTRY_POINTS[entry](X, y, tpi.Forest() if model is None else model, fit_params or {}, **options)


class LeastSquares:
    """Only `fit` and `predict`, and quick. It knows which rows it saw."""

    def fit(self, X, y):
        self.weights = np.linalg.lstsq(with_ones(X), y, rcond=None)[0]
        self.seen = getattr(X, "index", None)

    def predict(self, X):
        return with_ones(X) @ self.weights


class LeastSquaresWithCoefficients(LeastSquares):
    """Its importances spare `shortlist` the forest that would else stand in."""

    def fit(self, X, y):
        super().fit(X, y)
        self.coef_ = self.weights[:-1]


def recording_scorer(scored):
    """For `LeastSquares`. It adds to `scored` the rows that each fit saw, and those that score it."""

    def score(model, X, y):
        if hasattr(model, "seen"):
            scored.append((model.seen, X.index))
        return -np.mean((y - model.predict(X)) ** 2)

    return score


def with_ones(X):
    return np.column_stack([np.asarray(X), np.ones(len(X))])


class Correlation:
    """A model that is nothing but `fit`, and that records its calls in this process."""

    calls = []  # noqa: RUF012

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, **keywords):
        Correlation.calls.append({"X": X, "y": y, "seed": self.random_state, **keywords})
        numbers = pd.DataFrame(X).apply(lambda column: column if column.dtype.kind == "f" else pd.factorize(column)[0])
        target = pd.Series(np.reshape(y, (len(y), -1))[:, 0], index=numbers.index, dtype=float)
        with np.errstate(invalid="ignore"):
            self.feature_importances_ = numbers.astype(float).corrwith(target).fillna(0).to_numpy()

    @classmethod
    def record(cls):
        cls.calls = []
        return cls.calls


SUBTRACTION = tpi.compute_permutation_importance_by_subtraction


def native_lightgbm(X, y, log=None, **options):
    """`lightgbm.train`, with builders that share one generator and shuffle one array in place."""
    import lightgbm

    rng, shuffled, log = np.random.default_rng(0), y.copy(), [] if log is None else log

    def build_y(is_random_run, run_idx):
        log.append((is_random_run, run_idx))
        if is_random_run:
            rng.shuffle(shuffled)
        return shuffled

    def read(booster, X, y):
        table = pd.DataFrame({"feature": list(X.columns), "importance": booster.feature_importance("gain")})
        return table.sort_values("importance")

    return tpi.generic_compute(
        lambda is_random_run, run_idx: {"objective": "binary", "seed": run_idx, "verbose": -1, "num_threads": 1},
        lambda params, X, y: lightgbm.train(params, lightgbm.Dataset(X.to_numpy(), y), 5),
        read,
        SUBTRACTION,
        lambda is_random_run, run_idx: X,
        build_y,
        progress=False,
        **options,
    )


JOBS = {
    "compute": lambda X, y, **options: tpi.compute(
        partial(small, "xgboost", subsample=0.7), {}, {}, X, y, progress=False, **options
    ),
    "generic_compute": native_lightgbm,
    "select": lambda X, y, **options: (
        tpi.select(X.assign(text=(X["a"] * 2).round().astype(str)), y, tpi.Forest(), progress=False, **options).table
    ),
    "select with a model": lambda X, y, **options: tpi.select(X, y, small("sklearn"), **QUICK, **options).table,
    "boruta": lambda X, y, **options: tpi.boruta(X, y, max_trials=20, progress=False, **options).table,
}


def shortlist(X, y, model=None, **options):
    return tpi.shortlist(X, y, model, progress=False, **options)
