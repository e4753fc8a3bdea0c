"""Null importances: what a model gives each column, against what it gives when the target is shuffled."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Annotated, Any, TypeAlias

import numpy as np
import pandas as pd
from beartype import beartype
from beartype.vale import Is
from scipy import sparse

from ._data.features import as_features
from ._data.frames import is_foreign, is_frame
from ._data.target import as_target
from ._evidence.null_runs import named_run, plan_null_runs, run_numbers
from ._execution.checkpoint import Checkpoint
from ._execution.engine import Engine, Result, Run
from ._forest.estimator import Forest
from ._results.calculators import (
    compute_permutation_importance_by_boruta_hits,
    compute_permutation_importance_by_division,
    compute_permutation_importance_by_p_value,
    compute_permutation_importance_by_subtraction,
    compute_permutation_importance_by_wasserstein_distance,
    read_importances,
)
from ._utils.json_values import decode_frame, encode_frame
from ._utils.labels import label_index
from ._utils.seeds import resolve_random_state
from .typing import (
    ModelBuilderType,
    ModelFitParamsBuilderType,
    ModelFitterType,
    ModelImportanceGetter,
    PermutationImportanceCalculatorType,
    PositiveInt,
    XBuilderType,
    XType,
    YBuilderType,
    YType,
)

__all__ = [
    "compute",
    "compute_permutation_importance_by_boruta_hits",
    "compute_permutation_importance_by_division",
    "compute_permutation_importance_by_p_value",
    "compute_permutation_importance_by_subtraction",
    "compute_permutation_importance_by_wasserstein_distance",
    "generic_compute",
]

# Lists of Any: to pick an item to check, beartype would draw from Python's global random state.
_Tables: TypeAlias = pd.DataFrame | list[Any]
_Calculators = PermutationImportanceCalculatorType | Annotated[list[Any], Is[lambda items: all(map(callable, items))]]
_Integer = int | np.integer[Any]


@beartype
def compute(
    model_cls: Any,
    model_cls_params: dict[str, Any],
    model_fit_params: ModelFitParamsBuilderType | dict[str, Any],
    X: XType,
    y: YType,
    num_actual_runs: PositiveInt = 2,
    num_random_runs: PositiveInt = 10,
    shuffle_feature_order: bool | np.bool_ = False,
    permutation_importance_calculator: _Calculators = compute_permutation_importance_by_subtraction,
    *,
    importance: str | Callable[..., Any] = "model",
    shuffle: str = "rows",
    groups: YType | range | None = None,
    random_state: _Integer | None = 0,
    n_jobs: _Integer | None = None,
    progress: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
) -> _Tables:
    """Correct a model's importances by those that it gives when the target is shuffled.

    Args:
        model_cls: A model class, or any function that returns a model.
        model_cls_params: Its keywords. A seed among them, under any alias, is replaced by the run's.
        model_fit_params: The keywords of `fit`, or a function that returns them for a run's column names
            (`None` for an array). Weights and offsets move with `y`.
        X: A pandas or polars frame, an array, a sparse matrix or a list of rows.
        y: The target, with one column or several. Labels are passed on as they are.
        num_actual_runs: Fits on the real target.
        num_random_runs: Fits on a shuffled target.
        shuffle_feature_order: Give each run another order of columns, since boosters favour the first.
        permutation_importance_calculator: Turns the runs into a table. A list gives a list of tables.
        importance: `"model"`, `"shap"`, `"permutation"`, or a function `(fitted_model, X, y)` that returns
            a number per column.
        shuffle: `"rows"`, `"within_groups"`, `"between_groups"`, or `"circular"` for time series.
        groups: A label per row, for the two group shuffles.
        random_state: A non-negative integer, or `None` for a fresh one. With 0, run i has the seed i.
        n_jobs: Runs at once, as in joblib. The result does not depend on it.
        progress: Show a progress bar. `False` prints nothing.
        checkpoint: A folder for finished runs, from which the same call resumes.

    Returns:
        The calculator's table, with a row per feature.

    Examples:
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> table = compute(Forest, {}, {}, X, X["b"] > 0, progress=False)
        >>> table.loc[table["importance"] > 0, "feature"].tolist()
        ['b']
    """
    n_actual, n_random = int(num_actual_runs), int(num_random_runs)
    job, runs = plan_null_runs(
        model_cls,
        model_cls_params,
        model_fit_params,
        X,
        y,
        n_actual=n_actual,
        n_random=n_random,
        shuffles_columns=bool(shuffle_feature_order),
        importance=importance,
        shuffle=shuffle,
        groups=groups,
        random_state=resolve_random_state(random_state, checkpoint),
    )
    store = None if checkpoint is None else Checkpoint(checkpoint, job.identity())
    engine = Engine(
        job,
        total=n_actual + n_random,
        n_jobs=n_jobs,
        progress=progress,
        checkpoint=store,
        releases_gil=model_cls is Forest,
    )
    features = label_index(job.features.labels)
    frames = [
        pd.DataFrame({"feature": features, "importance": result["importance"]})
        for result in _run(engine, runs, n_actual, n_random, progress)
    ]
    return _calculate(permutation_importance_calculator, frames, n_actual)


@beartype
def generic_compute(
    model_builder: ModelBuilderType,
    model_fitter: ModelFitterType,
    importance_getter: ModelImportanceGetter,
    permutation_importance_calculator: _Calculators,
    X_builder: XBuilderType,
    y_builder: YBuilderType,
    num_actual_runs: PositiveInt = 2,
    num_random_runs: PositiveInt = 10,
    *,
    n_jobs: _Integer | None = None,
    progress: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
) -> _Tables:
    """`compute` for a model with its own interface: you build, fit and read it, and shuffle the target.

    The three builders get the keywords `is_random_run` and `run_idx`. They are called in this process and
    in run order, also for runs that a checkpoint holds, so they may share one random generator.

    Args:
        model_builder: Returns a run's model.
        model_fitter: `(model, X, y)`; returns the fitted thing.
        importance_getter: `(fitted, X, y)`; returns a frame with the columns `feature` and `importance`.
        permutation_importance_calculator: Turns the runs into a table. A list gives a list of tables.
        X_builder: Returns a run's features.
        y_builder: Returns a run's target, shuffled in a random run.
        num_actual_runs: Fits on the real target.
        num_random_runs: Fits on a shuffled target.
        n_jobs: Runs at once, as in joblib.
        progress: Show a progress bar. `False` prints nothing.
        checkpoint: A folder for finished runs. Functions hide what they depend on, so the folder is the
            job's identity: use another for other data or settings.

    Returns:
        The calculator's table, with a row per feature.

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(200, 3))
        >>> y = X[:, 1] + rng.normal(size=200)
        >>> table = generic_compute(
        ...     model_builder=lambda is_random_run, run_idx: np.linalg.lstsq,
        ...     model_fitter=lambda solve, X, y: solve(X, y, rcond=None)[0],
        ...     importance_getter=lambda w, X, y: pd.DataFrame({"feature": range(3), "importance": abs(w)}),
        ...     permutation_importance_calculator=compute_permutation_importance_by_subtraction,
        ...     X_builder=lambda is_random_run, run_idx: X,
        ...     y_builder=lambda is_random_run, run_idx: rng.permutation(y) if is_random_run else y,
        ...     progress=False,
        ... )
        >>> int(table["importance"].idxmax())
        1
    """
    n_actual, n_random = int(num_actual_runs), int(num_random_runs)
    store = None if checkpoint is None else Checkpoint(checkpoint, "generic_compute")
    job = partial(_generic_run, model_fitter, importance_getter, store is not None)
    engine = Engine(job, total=n_actual + n_random, n_jobs=n_jobs, progress=progress, checkpoint=store)

    def runs() -> Iterator[Run]:
        for is_random, number in run_numbers(n_actual, n_random):
            model = model_builder(is_random_run=is_random, run_idx=number)
            X = X_builder(is_random_run=is_random, run_idx=number)
            y = y_builder(is_random_run=is_random, run_idx=number)
            _check_built(X, y, is_actual=not is_random)
            if engine.is_parallel:  # A builder may shuffle one array in place while an earlier run waits.
                X, y = (data.copy() if isinstance(data, _MUTABLE) else data for data in (X, y))
            yield named_run(is_random, number, model, X, y)

    results = _run(engine, runs(), n_actual, n_random, progress)
    frames = [result["frame"] if store is None else decode_frame(result["frame"]) for result in results]
    return _calculate(permutation_importance_calculator, frames, n_actual)


_MUTABLE = (np.ndarray, pd.DataFrame, pd.Series, list)


def _check_built(X: Any, y: Any, is_actual: bool) -> None:
    """Check an actual run's data if it is a table and a target. Builders may also return other things."""
    is_table = (is_frame(X) or sparse.issparse(X) or isinstance(X, np.ndarray)) and len(X.shape) == 2
    if is_actual and is_table and (isinstance(y, _MUTABLE) or is_foreign(y)):
        as_target(y, as_features(X))


def _generic_run(
    fit: ModelFitterType,
    read: ModelImportanceGetter,
    is_stored: bool,
    model: Any,
    X: Any,
    y: Any,
    *,
    threads: int | None,
) -> Result:
    frame = read(fit(model, X, y), X, y)
    read_importances(frame, "this run")
    return {"frame": encode_frame(frame) if is_stored else frame.copy()}


def _run(engine: Engine, runs: Iterable[Run], n_actual: int, n_random: int, progress: bool) -> list[Result]:
    if progress:
        print(f"Running {n_actual} actual runs and {n_random} random runs", flush=True)
    with engine:
        return engine.map(runs)


def _calculate(calculators: _Calculators, frames: list[pd.DataFrame], n_actual: int) -> _Tables:
    if not isinstance(calculators, list):
        return calculators(frames[:n_actual], frames[n_actual:])
    # Copies, in case a user's calculator changes its input.
    return [_calculate(calculator, [frame.copy() for frame in frames], n_actual) for calculator in calculators]
