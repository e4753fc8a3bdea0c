"""Turn any target into centred numbers whose squared error is the forest's impurity."""

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from .._utils.arrays import Array
from .target import Target

_MAX_WHOLE_NUMBER_CLASSES = 10
_MAX_CLASS_DIMENSIONS = 15


def encode_target(target: Target, task: str) -> tuple[Array, str]:
    """The targets as float32 dimensions x rows, and the task that they stand for."""
    if target.values.dtype.names:
        raise ValueError(
            "y is a structured array, as for survival analysis, and Forest knows nothing of censoring. "
            "Pass a survival model instead."
        )
    outputs = [pd.Series(output).infer_objects() for output in target.values.reshape(len(target.values), -1).T]
    if task == "auto":
        declared = np.broadcast_to(target.is_categorical, len(outputs))
        are_classes = [flag or _looks_like_classes(output) for flag, output in zip(declared, outputs, strict=True)]
    else:
        are_classes = [task == "classification"] * len(outputs)
    encoded = [
        _standardise(_class_corners(output) if is_classes else _numbers(output))
        for output, is_classes in zip(outputs, are_classes, strict=True)
    ]
    tasks = sorted({"classification" if is_classes else "regression" for is_classes in are_classes})
    name = ("multi-output " if len(outputs) > 1 else "") + " and ".join(tasks)
    return np.ascontiguousarray(np.concatenate(encoded), np.float32), name


def _looks_like_classes(output: pd.Series) -> bool:
    if output.dtype.kind in "mM":
        return False
    if output.dtype.kind not in "iuf":
        return True
    distinct = output.unique()
    return len(distinct) <= _MAX_WHOLE_NUMBER_CLASSES and bool((distinct == np.round(distinct)).all())


def _numbers(output: pd.Series) -> Array:
    if output.dtype.kind in "mM":
        output = (output - output.min()).dt.total_seconds()
    if output.dtype.kind not in "biuf":
        raise ValueError("task='regression' needs numbers, but y holds labels. Use task='classification'.")
    if output.dtype.kind in "iu":  # Shift while exact; unsigned arithmetic cannot overflow here.
        whole = output.to_numpy()
        output = pd.Series(whole.astype(np.uint64) - whole.min().astype(np.uint64))
    return np.array([output], np.float64)


def _class_corners(output: pd.Series) -> Array:
    """Put the classes at equal distances from one another, where squared error is the Gini impurity."""
    codes, classes = pd.factorize(output)  # By first appearance, so the labels' spelling changes nothing.
    if len(classes) == len(output) > 2 * _MAX_WHOLE_NUMBER_CLASSES:
        raise ValueError(
            "Every row of y is a class of its own, so there is nothing to learn. If y holds quantities, "
            "convert it to numbers and use task='regression'."
        )
    if len(classes) > _MAX_CLASS_DIMENSIONS + 1:  # Random points are nearly equidistant, and far fewer.
        corners = np.random.default_rng(0).standard_normal((_MAX_CLASS_DIMENSIONS, len(classes)))
        corners /= np.linalg.norm(corners, axis=0)
    else:
        corners = helmert(max(len(classes), 2))
    return np.asarray(corners[:, codes])


def _standardise(output: Array) -> Array:
    """Give an output variance 1, so that its units and offset change nothing."""
    if (output == output[:, :1]).all():
        return np.zeros_like(output)
    output = np.ldexp(output, -np.frexp(np.abs(output).max())[1])  # Exact, and keeps the sums finite.
    output -= output.mean(axis=1, keepdims=True)
    return np.asarray(output / np.sqrt(output.var(axis=1).sum()))
