"""A model that was fitted on a recoded target, shown with the user's own."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array, Floats, Table
from .types import Estimator


class Recoding(NamedTuple):
    y: Array
    encode: Callable[[Array], Array]
    decode: Callable[[Array], Array]
    classes: Array | None = None


def as_class_codes(y: Array) -> Recoding:
    """For a classifier that takes only the labels 0..k-1."""
    classes, codes = np.unique(y, return_inverse=True)
    return Recoding(codes, classes.searchsorted, classes.__getitem__, classes)


def in_own_units(y: Array, *, may_shift: bool) -> Recoding:
    """For a booster, which holds its target in float32, and has absolute limits."""
    centre = y.mean(axis=0, dtype=np.float64) * may_shift
    unit = np.abs(y - centre).mean(axis=0)
    unit = np.where(unit > 0, unit, 1)
    encode = partial(_in_boosters_units, centre, unit)
    return Recoding(encode(y), encode, partial(_in_users_units, centre, unit))


def _in_boosters_units(centre: Floats, unit: Floats, y: Array) -> Array:
    return np.asarray((y - centre) / unit)


def _in_users_units(centre: Floats, unit: Floats, predicted: Array) -> Array:
    return np.asarray(predicted * unit + centre)


class Decoded:
    """Scorers need the user's labels, to know the positive class."""

    def __init__(self, fitted: Estimator, recoding: Recoding) -> None:
        self._fitted, self._encode, self._decode = fitted, recoding.encode, recoding.decode
        if recoding.classes is not None:
            self.classes_ = recoding.classes

    def predict(self, X: Table) -> Array:
        return self._decode(self._fitted.predict(X))

    def score(self, X: Table, y: Array, **keywords: Any) -> float:
        return float(self._fitted.score(X, self._encode(np.asarray(y)), **keywords))

    def __sklearn_tags__(self) -> Any:  # scikit-learn 1.6 looks for it on the class.
        return self._fitted.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fitted, name)
