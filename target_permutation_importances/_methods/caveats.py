"""The warnings of a call, and the lines that say what its data was."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._data.dataset import Dataset
from .._data.encoded_target import Output, as_floats, split_outputs
from .._data.events import survival_notices
from .._data.notices import Notice, UnclearRowsError
from .._data.text.columns import category_notices, untested_notices
from .._forest.estimator import Forest
from .._forest.outliers import without_dominating_outliers
from .._models.types import Estimator
from .._stats.weights import split_weights
from .._utils.arrays import Floats, Integers, Label

if TYPE_CHECKING:
    from .._data.structure.rows import KeyReader, Structure

_FEWEST_ROWS_FOR_SHADOWS = 50


def outputs_for(dataset: Dataset, task: str | None) -> list[Output]:
    """The target's columns as a model with this task sees them: a count's rate, a duration's flag, and no records."""
    if dataset.target.values.dtype.names:
        return []
    if dataset.exposure is not None:
        return [Output(pd.Series(dataset.target.values / dataset.exposure), is_classes=False)]
    if dataset.event is not None:
        is_censored = not dataset.event.all()
        return [Output(pd.Series(dataset.event if is_censored else dataset.target.values), is_classes=is_censored)]
    if task == "regression" and dataset.target.order:
        return split_outputs(dataset.target, task)
    outputs = split_outputs(dataset.target)
    if task == "classification":
        return [Output(output.values, is_classes=True) for output in outputs]
    return [
        Output(values, is_classes and (task != "regression" or values.dtype.kind not in "biuf"))
        for values, is_classes in outputs
    ]


def input_notices(dataset: Dataset, model: Estimator, task: str | None) -> list[Notice]:
    """What every entry point warns of. `model` is `None` for a built-in one that reads raw data."""
    if model is None or isinstance(model, Forest):
        return untested_notices(dataset.text.found.untested, dataset.features.labels)
    notices = survival_notices(dataset.target)
    notices += category_notices(dataset.features.values, dataset.text.found, dataset.features.labels)
    return notices + outlier_notices(dataset, task)


def outlier_notices(dataset: Dataset, task: str | None) -> list[Notice]:
    numbers = (as_floats(values)[0] for values, is_classes in outputs_for(dataset, task) if not is_classes)
    if task != "regression" or all(without_dominating_outliers(values) is None for values in numbers):
        return []
    message = (
        "A few extreme values hold most of the variance of y, and a model with squared error sees little else. "
        "Correct or clip them, or use a robust loss. The default select is not misled by them."
    )
    return [Notice("outliers", [], message)]


def find_structure(
    dataset: Dataset,
    task: str | None,
    kind: str,
    *,
    queries: Integers | None = None,
    read_key: "KeyReader | None" = None,
    completes_groups: bool = False,
) -> "Structure":
    from .._data.structure.rows import structure_of  # It loads numba.

    return structure_of(
        dataset,
        kind,
        lambda rows: outputs_for(rows, task),
        queries=queries,
        read_key=read_key,
        completes_groups=completes_groups,
    )


def trap_notices(structure: "Structure", kind: str) -> list[Notice]:
    """For a method that follows the structure. `kind` is the shuffle that was asked for."""
    from .._data.traps import checks

    is_named = kind != "auto" or structure.dataset.periods is not None
    return checks.find_traps(structure) + (checks.copy_notices(structure) if is_named else [])


def unaware_notices(dataset: Dataset, task: str | None) -> list[Notice]:
    """For a method that takes the rows as independent without having been told so."""
    from .._data.traps import checks

    try:
        structure = find_structure(dataset.sample_alone(), task, "auto")
    except UnclearRowsError as refusal:
        return [Notice("groups", [], str(refusal))]
    return checks.find_traps(structure) + checks.ignored_structure(structure)


def shadow_notices(structure: "Structure", task: str | None, *, states_a_rate: bool) -> list[Notice]:
    """For a method that shuffles or rotates the columns."""
    from .._data.traps import checks

    dataset, outputs, shuffle = structure.inspection.dataset, structure.inspection.outputs, structure.shuffle
    unfair_weights = None
    if states_a_rate and outputs and dataset.weights is not None:
        # Weights that follow the target alone, such as class weights, favour no column.
        target = outputs[0].values.factorize(sort=not outputs[0].is_classes)[0]
        unfair_weights = split_weights(dataset.weights, target[np.newaxis].astype(np.float64))[1]
    notices = checks.find_traps(structure, unfair_weights) + checks.copy_notices(structure)
    notices += checks.counter_notices(structure)
    if shuffle.is_one_series:
        notices += checks.swing_notices(structure)
    elif shuffle.kind == "within_groups" and dataset.groups is not None:
        notices += checks.ignored_structure(find_structure(dataset, task, shuffle.kind, completes_groups=True))
    if states_a_rate and shuffle.is_panel:
        message = (
            "In a panel, the shadow test cannot take out seasons and common shocks, so columns that share them get "
            "accepted. Call select without model, n_trials and importance: the default allows for them."
        )
        notices.append(Notice("panel", [], message))
    if states_a_rate and dataset.n_rows < _FEWEST_ROWS_FOR_SHADOWS:
        message = (
            f"On {dataset.n_rows} rows the shadow test accepts noise more often than it states. Call select without "
            "model, n_trials and importance: the default is exact on any number of rows."
        )
        notices.append(Notice("few_rows", [], message))
    return notices


def no_split_notices(dataset: Dataset, *importances: Floats) -> list[Notice]:
    """If a model gave nothing any importance, though the columns vary."""
    if any(np.nan_to_num(values).any() for values in importances) or dataset.features.is_constant().all():
        return []
    message = (
        "The model learned nothing: every importance in every fit was 0, so this result says nothing about the "
        "columns. On few rows, lower its smallest leaf (min_child_samples) or its penalty."
    )
    return [Notice("learned_nothing", [], message)]


def without_given(notices: list[Notice], given: list[Label]) -> list[Notice]:
    """A given column may well give the target away."""
    return [own for own in notices if not (own.kind == "leak" and all(label in given for label in own.columns))]
