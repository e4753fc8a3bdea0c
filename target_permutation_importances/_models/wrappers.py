"""See through pipelines, searches and multi-output wrappers to the estimators that weigh the columns."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.features import take_rows
from .._data.target import Target
from .._utils.arrays import Array, Table
from .._utils.private_apis import declared_estimator_type, sklearn_is_at_least
from .estimators import configure, unfitted_copy, walk
from .frameworks import comes_from, framework_of
from .types import Estimator

_ROWS_TO_MATCH = 200
PREPROCESS_FIRST = (
    "It would drop the shadow columns, and noise would then win. Preprocess first, and pass the result as X "
    "with only the final estimator as the model."
)


class Final(NamedTuple):
    """A fitted estimator at the end of a model, and the fitted steps that lead to it."""

    estimator: Estimator
    steps: tuple[Any, ...]

    def transform(self, X: Table) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def sources(self, X: Table) -> Array:
        """For each column that the estimator sees, its position in `X`."""
        positions, X = np.arange(X.shape[1]), take_rows(X, np.arange(min(X.shape[0], _ROWS_TO_MATCH)))
        for step in self.steps:
            output = step.transform(X)
            matched = _match_columns(step, X, output)
            if sorted(matched) != list(range(len(positions))):
                raise ValueError(
                    f"After the step {type(step).__name__}, importances no longer match the columns of X one "
                    "to one. Use importance='permutation', or preprocess first."
                )
            positions, X = positions[matched], output
        return positions


def _match_columns(step: Estimator, given: Any, output: Table) -> list[int]:
    """For each output column of a step, the input column of the same name, or -1."""
    inputs = list(getattr(step, "feature_names_in_", [f"x{i}" for i in range(given.shape[1])]))
    if hasattr(step, "get_feature_names_out"):
        outputs = list(step.get_feature_names_out())
    elif isinstance(given, pd.DataFrame) and isinstance(output, pd.DataFrame):
        inputs, outputs = list(given.columns), list(output.columns)
    else:
        return _match_by_ranks(given, output)
    position = {name: i for i, name in enumerate(inputs)}
    return [position.get(name, position.get(str(name).partition("__")[2], -1)) for name in outputs]


def _match_by_ranks(given: Any, output: Table) -> list[int]:
    """Without names, a column stays in its place unless it orders the rows exactly as one other column did."""
    before, after = (_rank_patterns(table) for table in (given, output))
    counts = Counter(before)
    source = {pattern: i for i, pattern in enumerate(before) if counts[pattern] == 1 and any(pattern)}
    return [source.get(pattern, i) for i, pattern in enumerate(after)]


def _rank_patterns(table: Table) -> list[bytes]:
    frame = pd.DataFrame(table.toarray() if sparse.issparse(table) else table)
    return [pd.factorize(column, sort=True)[0].tobytes() for _, column in frame.items()]


def _is_pipeline(model: Estimator) -> bool:
    return comes_from(model, "sklearn.pipeline") and hasattr(model, "steps")


def _transformers(pipeline: Estimator) -> list[Any]:
    """The steps before the last, with inner pipelines spelled out."""

    def flatten(steps: list[tuple[str, Any]]) -> Iterator[Any]:
        for _, step in steps:
            if _is_pipeline(step):
                yield from flatten(step.steps)
            elif hasattr(step, "transform"):
                yield step

    return list(flatten(pipeline.steps[:-1]))


def fits_one_per_output(model: Estimator) -> bool:
    return comes_from(model, "sklearn.multioutput")


def finals(fitted: Estimator, steps: tuple[Any, ...] = ()) -> Iterator[Final]:
    if _is_pipeline(fitted):
        yield from finals(fitted.steps[-1][1], (*steps, *_transformers(fitted)))
    elif hasattr(fitted, "best_estimator_"):
        yield from finals(fitted.best_estimator_, steps)
    elif hasattr(fitted, "regressor_"):
        yield from finals(fitted.regressor_, steps)
    elif fits_one_per_output(fitted) or comes_from(fitted, "sklearn.multiclass"):
        for estimator in fitted.estimators_:
            yield from finals(estimator, steps)
    else:
        yield Final(fitted, steps)


def final_estimator(model: Estimator) -> tuple[Any, str]:
    """The estimator at the end of an unfitted model, and the prefix that takes a `fit` keyword to it."""
    if _is_pipeline(model):
        import sklearn

        name, last = model.steps[-1]
        estimator, prefix = final_estimator(last)
        return estimator, prefix if sklearn.get_config().get("enable_metadata_routing") else f"{name}__{prefix}"
    modules = ("sklearn.model_selection", "sklearn.multioutput", "sklearn.multiclass", "sklearn.compose")
    if any(comes_from(model, module) for module in modules):
        inner = getattr(model, "estimator", None), getattr(model, "regressor", None)
        return next((final_estimator(estimator) for estimator in inner if estimator is not None), (model, ""))
    return model, ""


def task_of(model: Estimator) -> str | None:
    """`"classification"` or `"regression"`, if a model says which it does."""
    estimator, _ = final_estimator(model)
    if comes_from(estimator, "sklearn.base") and sklearn_is_at_least(1, 6):
        kind = estimator.__sklearn_tags__().estimator_type
    else:
        kind = declared_estimator_type(estimator) or ("classifier" if hasattr(estimator, "predict_proba") else None)
    return {"classifier": "classification", "regressor": "regression"}.get(kind)


def takes_keyword(model: Estimator, name: str) -> bool:
    """Whether the `fit` at the end of a model does."""
    parameters = inspect.signature(final_estimator(model)[0].fit).parameters
    return name in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def key_for_groups(model: Estimator) -> str | None:
    """The keyword of `fit` that takes the groups to a search with a group splitter, if the model has one."""
    if _is_pipeline(model):
        import sklearn

        name, last = model.steps[-1]
        key = key_for_groups(last)
        return key if key is None or sklearn.get_config().get("enable_metadata_routing") else f"{name}__{key}"
    return "groups" if "Group" in type(getattr(model, "cv", None)).__name__ else None


def may_pick_columns(model: Estimator) -> bool:
    """Whether a pipeline has a step that can tell columns by their names or positions."""
    return any(
        hasattr(step, "transformers") or hasattr(step, "func") or not type(step).__module__.startswith("sklearn.")
        for pipeline in filter(_is_pipeline, walk(model))
        for step in _transformers(pipeline)
    )


def listed_columns(model: Estimator, *, with_patterns: bool = True) -> Iterator[Any]:
    """The columns that a model's `ColumnTransformer`s name, and the patterns that they search for."""
    for estimator in walk(model):
        if comes_from(estimator, "sklearn.compose"):
            for _, _, columns in getattr(estimator, "transformers", ()):
                if isinstance(columns, slice):
                    yield from (end for end in (columns.start, columns.stop) if end is not None)
                elif not callable(columns):
                    yield from np.atleast_1d(np.asarray(columns, dtype=object))
                elif with_patterns and getattr(columns, "pattern", None):
                    yield columns.pattern


def check_sees_shadows(model: Estimator, X: Table, double: Callable[[], Any], y: Array) -> None:
    """Refuse a pipeline that would not treat the two halves of `double()`, two copies of `X`, alike."""
    if next(listed_columns(model), None) is not None:
        raise ValueError(
            f"The model has a ColumnTransformer that picks columns by name or position. {PREPROCESS_FIRST}"
        )
    pipeline = next(filter(_is_pipeline, walk(model)), None)
    if pipeline is None or not may_pick_columns(pipeline):
        return
    pipeline, doubled = unfitted_copy(pipeline), double()
    configure(pipeline, 0, None)
    for step in _transformers(pipeline):
        if hasattr(step, "get_support") or hasattr(step, "n_components"):  # It narrows by the data: fair.
            return
        X = unfitted_copy(step).fit(X, y).transform(X)
        message = f"The step {type(step).__name__} picks columns by name or position. {PREPROCESS_FIRST}"
        try:
            doubled = step.fit(doubled, y).transform(doubled)
        except Exception as error:  # It took X itself, so the new columns are the cause.
            raise ValueError(message) from error
        if doubled.shape[1] < 2 * X.shape[1]:
            raise ValueError(message)


def passes_no_column(model: Estimator, X: Table, y: Array) -> bool:
    """Whether a step of the model's pipeline picks none of these columns, and leaves nothing to fit."""
    pipeline = next(filter(_is_pipeline, walk(model)), None)
    for step in [] if pipeline is None else _transformers(pipeline):
        X = unfitted_copy(step).fit(X, y).transform(X)
        if X.shape[1] == 0:
            return True
    return False


def labels_for(model: Estimator, target: Target) -> Array:
    """The target, as classes 0..k-1 for a classifier that takes no other labels."""
    return np.unique(target.values, return_inverse=True)[1] if needs_codes(model, target.values) else target.values


def needs_codes(model: Estimator, y: Array) -> bool:
    is_strict = framework_of(final_estimator(model)[0]).needs_class_codes
    return is_strict and task_of(model) == "classification" and y.ndim == 1
