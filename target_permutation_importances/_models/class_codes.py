"""A classifier that takes only the labels 0..k-1, shown with the user's own."""

from typing import Any

from .._utils.arrays import Array, Table
from .types import Estimator


class WithLabels:
    """A model that was fitted on positions in `classes`. Scorers need the labels, to know the positive class."""

    def __init__(self, fitted: Estimator, classes: Array) -> None:
        self._fitted, self.classes_ = fitted, classes

    def predict(self, X: Table) -> Array:
        labels: Array = self.classes_[self._fitted.predict(X)]
        return labels

    def __sklearn_tags__(self) -> Any:  # scikit-learn 1.6 looks for it on the class.
        return self._fitted.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fitted, name)
