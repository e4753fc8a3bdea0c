"""`compute` as an estimator for `SelectFromModel`. It neither needs nor imports scikit-learn."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from ._data.features import as_features
from ._data.named_columns import Arguments, take_named_columns
from ._utils.arrays import Array
from ._utils.estimator_protocol import Parameters
from ._utils.labels import label_index
from .functional import (
    compute,
    compute_permutation_importance_by_boruta_hits,
    compute_permutation_importance_by_p_value,
    compute_permutation_importance_by_subtraction,
)
from .typing import PermutationImportanceCalculatorType, XType, YType

__all__ = ["TargetPermutationImportancesWrapper"]

_SATURATING = (compute_permutation_importance_by_boruta_hits, compute_permutation_importance_by_p_value)


class TargetPermutationImportancesWrapper(Parameters):
    """An estimator whose `feature_importances_` are those of `compute`, which describes the arguments.

    Attributes:
        feature_importances_df: The calculator's table, in input order. `raw_importance` is the calculator's
            value. `importance` is that, shifted up if any is negative so that the least is 0, because
            `SelectFromModel` ranks by absolute value. With the hits and p-value calculators, which saturate, ties are
            broken by actual - random in the last digits.
        feature_importances_: The column `importance`.
        feature_names_in_: The column names; for an array, 0..p-1.
        n_features_in_: The number of columns.

    Examples:
        >>> from sklearn.feature_selection import SelectFromModel
        >>> from target_permutation_importances import Forest
        >>> X = np.random.default_rng(1).normal(size=(200, 3))
        >>> wrapper = TargetPermutationImportancesWrapper(Forest, {}, progress=False)
        >>> SelectFromModel(wrapper, max_features=1).fit(X, X[:, 1] > 0).get_support().tolist()
        [False, True, False]
    """

    def __init__(
        self,
        model_cls: Any,
        model_cls_params: dict[str, Any],
        num_actual_runs: int = 2,
        num_random_runs: int = 10,
        shuffle_feature_order: bool = False,
        permutation_importance_calculator: PermutationImportanceCalculatorType = (
            compute_permutation_importance_by_subtraction
        ),
        *,
        importance: str | Callable[..., Any] = "model",
        shuffle: str = "rows",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.model_cls = model_cls
        self.model_cls_params = model_cls_params
        self.num_actual_runs = num_actual_runs
        self.num_random_runs = num_random_runs
        self.shuffle_feature_order = shuffle_feature_order
        self.permutation_importance_calculator = permutation_importance_calculator
        self.importance = importance
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def model(self) -> Any:
        """A new, unfitted model."""
        return self.model_cls(**self.model_cls_params)

    def fit(self, X: XType, y: YType | str, groups: Any = None, **fit_params: Any) -> Self:
        """Run `compute`. Other keywords go to the model's `fit`."""
        X, y, weights, groups = take_named_columns(Arguments(X, y, fit_params.get("sample_weight"), groups))[:4]
        fit_params |= {} if weights is None else {"sample_weight": weights}
        result = compute(X=X, y=y, groups=groups, model_fit_params=fit_params, **self.get_params(deep=False))
        table = result[0] if isinstance(result, list) else result
        labels = label_index(as_features(X).labels)
        table = table.iloc[label_index(list(table["feature"])).get_indexer(labels)].reset_index(drop=True)
        if not label_index(list(table["feature"])).equals(labels):
            raise ValueError("The calculator's table must have a row for every column of X.")
        raw = table["importance"]
        table = table.assign(importance=raw - min(raw.min(), 0), raw_importance=raw)
        if self.permutation_importance_calculator in _SATURATING:
            table["importance"] = _without_ties(table)
        self.feature_importances_df = table
        self.feature_importances_ = table["importance"].to_numpy(np.float64, copy=True)
        self.feature_names_in_ = labels.to_numpy()
        self.n_features_in_ = len(labels)
        return self

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's metadata routing on, ask for the weights and groups rather than miss them."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=True)
        if self.shuffle.endswith("_groups"):
            request.fit.add_request(param="groups", alias=True)
        return request


def _without_ties(table: pd.DataFrame) -> Array:
    """The importances, with equal ones moved a few rounding steps apart in the order of actual - random.

    `SelectFromModel(max_features=...)` would otherwise pick among saturated features by their position.
    """
    values = table["importance"].to_numpy(np.float64, copy=True)
    gap = table["mean_actual_importance"] - table["mean_random_importance"]
    steps = gap.groupby(values).rank(method="dense").to_numpy() - 1
    return np.asarray(values + steps * np.spacing(values))
