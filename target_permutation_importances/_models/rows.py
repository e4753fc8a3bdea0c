"""Keywords of `fit` that are tied to rows. They are known by name, never by length."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.features import Features
from .._data.target import as_groups, check_weights, per_row
from .._utils.arrays import Array
from .columns import base_name
from .frameworks import (
    FIXED_ROW_PARAMS,
    QUERY_LABEL_PARAMS,
    QUERY_SIZE_PARAM,
    ROW_PARAMS,
    VALIDATION_PARAMS,
    framework_of,
)
from .wrappers import final_estimator

VALIDATION_PROBLEM = (
    "With validation data, early stopping ends a fit on noise after a tree or two, so that all noise looks "
    "significant. Fix the number of trees instead, and leave out {}."
)


@dataclass(frozen=True)
class FitParams:
    params: Mapping[str, Any]
    with_target: tuple[str, ...]  # The keys that move with y
    queries: Array | None  # A ranker's query of each row

    @property
    def weights(self) -> Array | None:
        return next((self.params[key] for key in self.with_target if base_name(key) == "sample_weight"), None)

    @property
    def offset_key(self) -> str | None:
        return next((key for key in self.with_target if base_name(key) != "sample_weight"), None)

    @property
    def validation_key(self) -> str | None:
        given = (key for key, value in self.params.items() if value is not None)
        return next((key for key in given if base_name(key) in VALIDATION_PARAMS), None)

    def move_with_target(self, order: Array) -> "FitParams":
        return replace(self, params={**self.params, **{key: self.params[key][order] for key in self.with_target}})

    def take(self, rows: Array) -> "FitParams":
        """For a fit on some of the rows, in their order."""
        params = dict(self.move_with_target(rows).params)
        queries = None if self.queries is None else self.queries[rows]
        for key, value in self.params.items():
            name = base_name(key)
            if value is None or key in self.with_target:
                continue
            if name in FIXED_ROW_PARAMS:
                params[key] = value[rows]
            elif queries is not None and name in (QUERY_SIZE_PARAM, "sample_weight"):
                kept, sizes = np.unique(queries, return_counts=True)
                params[key] = sizes if name == QUERY_SIZE_PARAM else value[kept]
        return FitParams(params, self.with_target, queries)


def as_keywords(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise TypeError(f"The keywords of fit must be a dict, such as {{}}; got {type(given).__name__}.")
    return dict(given)


def as_fit_params(given: Mapping[str, Any], model: Any, features: Features) -> FitParams:
    """Check the per-row keywords against `X`, and turn them into arrays."""
    params, with_target = as_keywords(given), []
    present = {key: base_name(key) for key, value in given.items() if value is not None}
    queries = None
    for key, name in present.items():
        if name in QUERY_LABEL_PARAMS:
            queries = as_groups(given[key], features, key)
        elif name == QUERY_SIZE_PARAM:
            sizes = np.asarray(given[key], np.int64)
            if sizes.sum() != features.n_rows:
                raise ValueError(
                    f"{key} must hold the queries' sizes, which add up to the {features.n_rows} rows of X."
                )
            queries = np.repeat(np.arange(len(sizes)), sizes)
    weighs_queries = queries is not None and framework_of(final_estimator(model)[0]).weighs_queries
    for key, name in present.items():
        if name == "sample_weight" and weighs_queries:
            params[key] = check_weights(key, given[key])
        elif name in FIXED_ROW_PARAMS:
            params[key] = per_row(key, given[key], features)
        elif name in ROW_PARAMS:
            values = per_row(key, given[key], features)
            params[key] = check_weights(key, values) if name == "sample_weight" else values
            with_target.append(key)
    return FitParams(params, tuple(with_target), queries)
