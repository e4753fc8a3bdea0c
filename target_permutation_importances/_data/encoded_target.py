"""Turn any target into centred numbers whose squared error is the forest's impurity."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from .._utils.arrays import Floats
from .target import Target, check_classes_repeat

Task: TypeAlias = Literal["auto", "classification", "regression"]
TASKS = get_args(Task)
_FIRST_ROWS = 1000
_MAX_WHOLE_NUMBER_CLASSES = 10
_MAX_CLASS_DIMENSIONS = 15


class Output(NamedTuple):
    """One column of the target."""

    values: pd.Series
    is_classes: bool


def split_outputs(target: Target, task: str = "auto") -> list[Output]:
    if target.values.dtype.names:
        raise ValueError(
            "y is a structured array, as for survival analysis, and Forest knows nothing of censoring. "
            "Call select without a model, or pass a survival model."
        )
    columns = [pd.Series(column).infer_objects() for column in target.values.reshape(len(target.values), -1).T]
    if task == "regression" and target.order and columns[0].dtype.kind not in "biufmM":
        return [Output(pd.Series(pd.Categorical(columns[0], target.order).codes), is_classes=False)]
    if task != "auto":
        return [Output(column, task == "classification") for column in columns]
    declared = np.broadcast_to(target.is_categorical, len(columns))
    return [
        Output(column, bool(flag) or _looks_like_classes(column))
        for flag, column in zip(declared, columns, strict=True)
    ]


def checked_outputs(target: Target, task: str = "auto") -> list[Output]:
    outputs = split_outputs(target, task)
    for values, is_classes in outputs:
        if is_classes:
            check_classes_repeat(values)
    return outputs


def task_name(outputs: list[Output]) -> str:
    tasks = sorted({"classification" if output.is_classes else "regression" for output in outputs})
    return ("multi-output " if len(outputs) > 1 else "") + " and ".join(tasks)


def _looks_like_classes(output: pd.Series) -> bool:
    if output.dtype.kind in "mM":
        return False
    if output.dtype.kind not in "iuf":
        return True
    if output.iloc[:_FIRST_ROWS].nunique() > _MAX_WHOLE_NUMBER_CLASSES:
        return False
    distinct = output.unique()
    return len(distinct) <= _MAX_WHOLE_NUMBER_CLASSES and bool((distinct == np.round(distinct)).all())


def as_floats(output: pd.Series) -> Floats:
    if output.dtype.kind in "mM":
        output = (output - output.min()).dt.total_seconds()
    if output.dtype.kind not in "biuf":
        raise ValueError("Regression needs numbers, but y holds labels. Use a classifier, or task='classification'.")
    if output.dtype.kind in "iu":  # Shift while exact; unsigned arithmetic cannot overflow here.
        whole = output.to_numpy()
        output = pd.Series(whole.astype(np.uint64) - whole.min().astype(np.uint64))
    return np.array([output], np.float64)


def class_corners(output: pd.Series) -> Floats:
    """Put the classes at equal distances from one another, where squared error is the Gini impurity."""
    codes, classes = pd.factorize(output)  # By first appearance, so the labels' spelling changes nothing.
    if len(classes) > _MAX_CLASS_DIMENSIONS + 1:  # Random points are nearly equidistant, and far fewer.
        corners = np.random.default_rng(0).standard_normal((_MAX_CLASS_DIMENSIONS, len(classes)))
        corners /= np.linalg.norm(corners, axis=0)
    else:
        corners = helmert(max(len(classes), 2))
    return np.asarray(corners[:, codes])


def standardise(output: Floats) -> Floats:
    """Give an output variance 1, so that its units and offset change nothing."""
    if (output == output[:, :1]).all():
        return np.zeros_like(output)
    output = np.ldexp(output, -np.frexp(np.abs(output).max())[1])  # Exact, and keeps the sums finite.
    output -= output.mean(axis=1, keepdims=True)
    return np.asarray(output / np.sqrt(output.var(axis=1).sum()))
