"""Null importances for a model with no scikit-learn interface: `lightgbm.train`."""

import lightgbm
import numpy as np
import pandas as pd

import target_permutation_importances as tpi

X, y = tpi.load_data("regression")
X["noise"] = np.random.default_rng(2026).normal(size=len(X))


def build_model(is_random_run, run_idx):
    """The "model" can be anything that `fit` understands. Here it is the parameters."""
    return {"objective": "l2", "num_leaves": 8, "feature_fraction": 0.7, "seed": run_idx, "verbose": -1}


def fit(params, X, y):
    return lightgbm.train(params, lightgbm.Dataset(X, y), num_boost_round=50)


def get_importances(booster, X, y):
    return pd.DataFrame({"feature": X.columns, "importance": booster.feature_importance("gain")})


def build_y(is_random_run, run_idx):
    return np.random.default_rng(run_idx).permutation(y) if is_random_run else y


table = tpi.generic_compute(
    model_builder=build_model,
    model_fitter=fit,
    importance_getter=get_importances,
    permutation_importance_calculator=tpi.compute_permutation_importance_by_subtraction,
    X_builder=lambda is_random_run, run_idx: X,
    y_builder=build_y,
)
print(table.sort_values("importance", ascending=False).iloc[:, :4].round().to_string(index=False))
