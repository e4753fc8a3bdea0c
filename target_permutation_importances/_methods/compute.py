"""`compute`: what a model gives each column, against what it gives when the target is shuffled."""

from collections.abc import Callable
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd
from beartype import beartype
from beartype.roar import BeartypeCallHintParamViolation
from beartype.vale import Is

from .._data.dataset import make_dataset
from .._data.frames import column_names, is_frame, is_lazy
from .._data.notices import warn
from .._evidence.null_runs import plan_null_runs
from .._evidence.shadows.study import checked_task
from .._execution.checkpoint import open_checkpoint
from .._execution.engine import Engine, Folder
from .._forest.estimator import Forest
from .._models.types import Importance
from .._results.calculators import (
    compute_permutation_importance_by_subtraction,
)
from .._utils.labels import label_index
from .._utils.seeds import resolve_random_state
from ..typing import (
    ModelFitParamsBuilderType,
    PositiveInt,
    XType,
    YType,
)
from .caveats import input_notices, no_split_notices
from .null_importances import Calculators, Integer, Tables, calculate, run_all

ColumnName = str | Integer
LazyTable = Annotated[object, Is[lambda table: is_lazy(table)]]  # Let through, so that its refusal names the cure.


class _NoSuchColumnError(BeartypeCallHintParamViolation, ValueError):
    """Release 2.1.0 raised the first for such a `y`, and later ones the second."""

    def __init__(self, message: str) -> None:
        super().__init__(message, culprits=(message,))
        self._text = message

    def __str__(self) -> str:
        return self._text  # beartype would capitalise the name of the argument.


@beartype
def compute(
    model_cls: Any,
    model_cls_params: dict[str, Any],
    model_fit_params: ModelFitParamsBuilderType | dict[str, Any],
    X: XType | LazyTable,
    y: YType | ColumnName,
    num_actual_runs: PositiveInt = 2,
    num_random_runs: PositiveInt = 10,
    shuffle_feature_order: bool | np.bool_ = False,
    permutation_importance_calculator: Calculators = compute_permutation_importance_by_subtraction,
    *,
    importance: str | Callable[..., Any] = "model",
    shuffle: str = "rows",
    groups: YType | range | ColumnName | None = None,
    random_state: Integer | None = 0,
    n_jobs: Integer | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Tables:
    """Correct a model's importances by those that it gives when the target is shuffled.

    Args:
        model_cls: A model class, or any function that returns a model.
        model_cls_params: Its keywords. A seed among them, under any alias, is replaced by the run's.
        model_fit_params: The keywords of `fit`, or a function that returns them for a run's column names
            (`None` for an array). Weights and offsets move with `y`.
        X: A pandas or polars frame, an array, a sparse matrix or a list of rows.
        y: The target, with one column or several. Labels are passed on as they are. It, `groups` and a
            `sample_weight` among the keywords of `fit` may be names of columns of `X`.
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
    seed = resolve_random_state(random_state, checkpoint)
    weights = None if callable(model_fit_params) else model_fit_params.get("sample_weight")
    named_weights = weights if isinstance(weights, str) else None
    if pd.api.types.is_scalar(y) and not ((is_frame(X) or is_lazy(X)) and y in column_names(X)):
        raise _NoSuchColumnError(f"y is {y!r}, which is not a column of X. Give a column's name, or one entry per row.")
    dataset = make_dataset(X, y, groups=groups, sample_weight=named_weights)
    if named_weights is not None and not callable(model_fit_params):
        model_fit_params = model_fit_params | {"sample_weight": dataset.weights}
    job, runs = plan_null_runs(
        model_cls,
        model_cls_params,
        model_fit_params,
        dataset,
        n_actual=n_actual,
        n_random=n_random,
        shuffles_columns=bool(shuffle_feature_order),
        importance=cast(Importance, importance),
        shuffle=shuffle,
        random_state=seed,
    )

    notices = job.checkpoint_notices(checkpoint)
    model = job.model(seed=0, threads=None)
    warn([*notices, *input_notices(dataset, model, checked_task(model, dataset))])

    store = None if checkpoint is None else open_checkpoint(checkpoint, job.identity())
    engine = Engine(n_jobs=n_jobs, progress=progress, checkpoint=store, is_compiled=model_cls is Forest)
    results = run_all(engine, job, runs, n_actual=n_actual, n_random=n_random, progress=progress)

    warn(no_split_notices(dataset, *(result["importance"] for result in results)))

    features = label_index(dataset.features.labels)
    frames = [pd.DataFrame({"feature": features, "importance": result["importance"]}) for result in results]
    return calculate(permutation_importance_calculator, frames, n_actual)
