"""Everything that is particular to LightGBM, XGBoost and CatBoost."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array, Table
from .types import Estimator, Keywords

SEED_PARAMS = ("random_state", "random_seed", "seed")
CATEGORICAL_PARAMS = (
    "categorical_features",
    "categorical_feature",
    "cat_feature",
    "categorical_column",
    "cat_column",
    "cat_features",
    "text_features",
    "embedding_features",
)
# One entry per column, each of which a shadow can share.
COLUMN_TYPE_PARAMS = ("feature_types",)
# One entry per column, or a dict by column.
COLUMN_VALUE_PARAMS = (
    "monotonic_cst",
    "monotone_constraints",
    "monotone_constraint",
    "mc",
    "feature_contri",
    "feature_contrib",
    "fc",
    "fp",
    "feature_penalty",
    "feature_weights",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
    "first_feature_use_penalties",
    "per_object_feature_penalties",
    "feature_name",
)
# Lists of columns, or lists of such lists.
COLUMN_LIST_PARAMS = (
    "interaction_cst",
    "interaction_constraints",
    "ignored_features",
)
# They speak of column positions in a form that cannot be followed.
FIXED_COLUMN_PARAMS = (
    "forcedsplits_filename",
    "forced_splits_filename",
    "forced_splits_file",
    "forced_splits",
    "fs",
    "forcedbins_filename",
    "per_float_feature_quantization",
)
# They hold row numbers, and with them the true target, which no shuffle or split can follow.
ROW_PAIR_PARAMS = ("pairs", "graph")
ROW_PARAMS = ("sample_weight", "init_score", "base_margin", "baseline")
QUERY_SIZE_PARAM = "group"
QUERY_LABEL_PARAMS = ("qid", "group_id")
# Tied to rows of X, not to y: they stay in place in a random run.
FIXED_ROW_PARAMS = (*QUERY_LABEL_PARAMS, "groups", "group_weight", "subgroup_id")
VALIDATION_PARAMS = ("eval_set", "eval_X", "X_val")


def _attribute_importances(model: Estimator) -> Any:
    return getattr(model, "feature_importances_", None)


@dataclass(frozen=True)
class Framework:
    thread_params: tuple[str, ...] = ()  # The first is the one to set
    # The aliases of a setting, and the value that the first gets if the user set none
    quiet_params: Mapping[tuple[str, ...], Any] = field(default_factory=dict)
    quiet_fit_params: Mapping[tuple[str, ...], Any] = field(default_factory=dict)
    shadow_params: Callable[[Keywords], Keywords] = lambda _: {}
    # With shadows and importance="model": what to set so that importances measure the gain
    gain_params: Callable[[Keywords], Keywords] = lambda _: {}
    refused_name: re.Pattern[str] | None = None
    stored_name: Callable[[Any], str] = str
    reserved_names: tuple[str, ...] = ()  # Columns that a ranker takes for something else
    weighs_queries: bool = False
    needs_class_codes: bool = False
    refuses_constant_data: bool = False
    importances: Callable[[Any], Any] = _attribute_importances
    shap_values: Callable[[Any, Any], Array] | None = None  # Rows x outputs x (columns + bias)


def _lightgbm_shap(model: Estimator, X: Table) -> Array:
    values = model.predict(X, pred_contrib=True)
    if isinstance(values, list):
        values = sparse.hstack(values)
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def _lightgbm_gain_params(params: Keywords) -> Keywords:
    # The default counts splits, and a column with few values needs few.
    return {"importance_type": "gain"} if params.get("importance_type") == "split" else {}


def _xgboost_shap(model: Estimator, X: Table) -> Array:
    import xgboost

    matrix = xgboost.DMatrix(
        X,
        missing=model.missing,
        enable_categorical=True,
        feature_types=model.feature_types,
        nthread=model.n_jobs,
    )
    rounds = (0, getattr(model, "best_iteration", -1) + 1)
    return np.asarray(model.get_booster().predict(matrix, pred_contribs=True, iteration_range=rounds))


def _xgboost_importances(model: Estimator) -> Any:
    return model.feature_importances_.T  # A linear booster has classes last.


def _xgboost_shadow_params(params: Keywords) -> Keywords:
    # The default, mean gain, favours columns that are rarely split on, and hides weak ones.
    is_default = params.get("importance_type") is None and params.get("booster") != "gblinear"
    return {"importance_type": "total_gain"} if is_default else {}


def _catboost_shap(model: Estimator, X: Table) -> Array:
    import catboost

    if model.get_embedding_feature_indices():
        raise ValueError("SHAP values are not available with embedding_features. Use importance='permutation'.")
    pool = catboost.Pool(
        X,
        cat_features=model.get_cat_feature_indices(),
        text_features=model.get_text_feature_indices() or None,
    )
    threads = model.get_params().get("thread_count", -1)
    return np.asarray(model.get_feature_importance(pool, type="ShapValues", thread_count=threads))


def _catboost_importances(model: Estimator) -> Any:
    values = model.feature_importances_
    return values if np.ndim(values) else model.get_feature_importance(type="PredictionValuesChange")


_CATBOOST_VERBOSITY = ("verbose", "silent", "logging_level", "verbose_eval")
_FRAMEWORKS = {
    "lightgbm": Framework(
        thread_params=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
        quiet_params={("verbose", "verbosity"): -1},
        refused_name=re.compile(r'[",:\[\]{}\n\r]|^$'),
        stored_name=lambda label: re.sub(r"\s", "_", str(label)),
        gain_params=_lightgbm_gain_params,
        shap_values=_lightgbm_shap,
    ),
    "xgboost": Framework(
        thread_params=("n_jobs", "nthread"),
        quiet_fit_params={("verbose",): False},
        shadow_params=_xgboost_shadow_params,
        refused_name=re.compile(r"[\[\]<]"),
        reserved_names=("qid",),
        weighs_queries=True,
        needs_class_codes=True,
        importances=_xgboost_importances,
        shap_values=_xgboost_shap,
    ),
    "catboost": Framework(
        thread_params=("thread_count",),
        quiet_params={
            ("allow_writing_files", "train_dir", "save_snapshot"): False,
            _CATBOOST_VERBOSITY: False,
        },
        quiet_fit_params={_CATBOOST_VERBOSITY: False},
        refused_name=re.compile(r"^$"),
        refuses_constant_data=True,
        importances=_catboost_importances,
        shap_values=_catboost_shap,
    ),
}
_OTHER = Framework()


def comes_from(model: Estimator, module: str) -> bool:
    """Whether one of a model's base classes is defined in a package or module."""
    return any(f"{base.__module__}.".startswith(f"{module}.") for base in type(model).__mro__)


def framework_of(model: Estimator) -> Framework:
    return next((known for package, known in _FRAMEWORKS.items() if comes_from(model, package)), _OTHER)


def declare_categories(model: Estimator, X: pd.DataFrame) -> pd.DataFrame:
    """Tell a CatBoost model of the text and category columns, and return `X` as it needs them."""
    if not comes_from(model, "catboost") or model.get_params().get("cat_features") is not None:
        return X
    text = set(model.get_params().get("text_features") or ())
    positions = [
        position
        for position, (label, column) in enumerate(X.items())
        if column.dtype.kind in "OSU"
        and not {label, position} & text
        and pd.api.types.infer_dtype(column) not in ("floating", "mixed-integer-float", "decimal")
    ]
    X = X.copy(deep=False)
    for position in positions:  # It refuses missing values and floats as categories.
        X.isetitem(position, X.iloc[:, position].astype(object).map(str))
    if positions:
        model.set_params(cat_features=positions)
    return X
