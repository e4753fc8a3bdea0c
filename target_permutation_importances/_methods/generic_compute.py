"""`generic_compute`: null importances for a model with its own interface."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from beartype import beartype
from scipy import sparse

from .._data.dataset import make_dataset
from .._data.frames import is_foreign, is_frame
from .._evidence.null_runs import named_run, run_numbers
from .._execution.checkpoint import open_checkpoint
from .._execution.engine import Engine, Folder, Run, Stored
from .._results.calculators import (
    read_importances,
)
from .._utils.json_values import decode_frame, encode_frame
from ..typing import (
    ModelBuilderType,
    ModelFitterType,
    ModelImportanceGetter,
    PositiveInt,
    XBuilderType,
    YBuilderType,
)
from .null_importances import Calculators, Integer, Tables, calculate, run_all


@beartype
def generic_compute(
    model_builder: ModelBuilderType,
    model_fitter: ModelFitterType,
    importance_getter: ModelImportanceGetter,
    permutation_importance_calculator: Calculators,
    X_builder: XBuilderType,
    y_builder: YBuilderType,
    num_actual_runs: PositiveInt = 2,
    num_random_runs: PositiveInt = 10,
    *,
    n_jobs: Integer | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Tables:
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
        >>> from target_permutation_importances import compute_permutation_importance_by_subtraction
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
    store = open_checkpoint(checkpoint, "generic_compute")
    job = partial(_generic_run, model_fitter, importance_getter, store is not None)
    engine = Engine(n_jobs=n_jobs, progress=progress, checkpoint=store)

    def runs() -> Iterator[Run]:
        for is_random, number in run_numbers(n_actual, n_random):
            model = model_builder(is_random_run=is_random, run_idx=number)
            X = X_builder(is_random_run=is_random, run_idx=number)
            y = y_builder(is_random_run=is_random, run_idx=number)
            _check_built(X, y, is_actual=not is_random)
            if engine.is_parallel:  # A builder may shuffle one array in place while an earlier run waits.
                X, y = (data.copy() if isinstance(data, _MUTABLE) else data for data in (X, y))
            yield named_run(is_random, number, model, X, y)

    results = run_all(engine, job, runs(), n_actual=n_actual, n_random=n_random, progress=progress)
    frames = [result["frame"] if store is None else decode_frame(result["frame"]) for result in results]
    return calculate(permutation_importance_calculator, frames, n_actual)


_MUTABLE = (np.ndarray, pd.DataFrame, pd.Series, list)


def _check_built(X: Any, y: Any, is_actual: bool) -> None:
    """Check an actual run's data if it is a table and a target. Builders may also return other things."""
    is_table = (is_frame(X) or sparse.issparse(X) or isinstance(X, np.ndarray)) and len(X.shape) == 2
    if is_actual and is_table and (isinstance(y, _MUTABLE) or is_foreign(y)):
        make_dataset(X, y)


def _generic_run(
    fit: ModelFitterType,
    read: ModelImportanceGetter,
    is_stored: bool,
    model: Any,
    X: Any,
    y: Any,
    *,
    threads: int | None,
) -> Stored:
    frame = read(fit(model, X, y), X, y)
    read_importances(frame, "this run")
    return {"frame": encode_frame(frame) if is_stored else frame.copy()}
