"""Keywords of `fit` that are tied to rows. They are known by name, never by length."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset, make_dataset
from .._data.features import Features
from .._data.named_columns import Arguments
from .._data.target import as_groups, check_weights, per_row
from .._utils.arrays import Array, Integers
from .columns import base_name, check_no_reserved_names
from .frameworks import (
    FIXED_ROW_PARAMS,
    QUERY_LABEL_PARAMS,
    QUERY_SIZE_PARAM,
    ROW_PAIR_PARAMS,
    ROW_PARAMS,
    VALIDATION_PARAMS,
    framework_of,
)
from .types import Estimator, Keywords
from .wrappers import final_estimator

VALIDATION_PROBLEM = (
    "With validation data, early stopping ends a fit on noise after a tree or two, so that all noise looks "
    "significant. Fix the number of trees instead, and leave out {}."
)


@dataclass(frozen=True)
class FitParams:
    params: Keywords
    with_target: tuple[str, ...]  # The keys that move with y
    queries: Integers | None  # A ranker's query of each row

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

    def with_weights(self, model: Estimator, weights: Array) -> "FitParams":
        """In place of any that it has."""
        key = next((key for key in self.with_target if base_name(key) == "sample_weight"), None)
        key = key or f"{final_estimator(model)[1]}sample_weight"
        return replace(self, params={**self.params, key: weights}, with_target=tuple({*self.with_target, key}))

    def move_with_target(self, order: Integers) -> "FitParams":
        return replace(self, params={**self.params, **{key: self.params[key][order] for key in self.with_target}})

    def take(self, rows: Integers) -> "FitParams":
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


def as_fit_params(given: Keywords, model: Estimator, features: Features) -> FitParams:
    """Check the per-row keywords against `X`, and turn them into arrays."""
    params, with_target = as_keywords(given), []
    present = {key: base_name(key) for key, value in given.items() if value is not None}
    queries = None
    for key, name in present.items():
        if name in ROW_PAIR_PARAMS:
            raise ValueError(
                f"{key} ties rows together by number, so no shuffle could undo what it says. "
                "Leave it out, and give the relevance as y."
            )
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


def dataset_for(model: Estimator, arguments: Arguments, fit_params: Keywords | None) -> tuple[Dataset, FitParams]:
    """The rows that count, and the keywords of the model's `fit` for them, the weights included."""
    keywords = {} if fit_params is None else as_keywords(fit_params)
    estimator, prefix = final_estimator(model)
    is_ranker = any(base_name(key) in (QUERY_SIZE_PARAM, *QUERY_LABEL_PARAMS) for key in keywords)
    sample_weight = arguments.sample_weight
    row_weights = None if is_ranker and framework_of(estimator).weighs_queries else sample_weight
    dataset = make_dataset(**arguments._replace(sample_weight=row_weights)._asdict())
    check_no_reserved_names(model, dataset.features.labels)
    if sample_weight is not None:
        key = f"{prefix}sample_weight"
        if keywords.get(key) is not None:
            raise ValueError(f"The weights are given twice. Leave {key} out of fit_params.")
        keywords[key] = sample_weight if dataset.weights is None else dataset.weights
    params = as_fit_params(keywords, model, dataset.features)
    if params.validation_key:
        raise ValueError(VALIDATION_PROBLEM.format(params.validation_key))

    dataset, kept = replace(dataset, weights=params.weights).without_weightless_rows()
    if kept is None:
        return dataset, params
    dataset.check_has_signal("row with a weight above 0")
    return dataset, params.take(kept)
