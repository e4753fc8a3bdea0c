"""The forest's public face: its parameters, and `fit`."""

import copy
from typing import Self

import numpy as np

from .._data.dataset import Dataset, make_dataset
from .._data.encoded_target import checked_outputs, task_name
from .._data.notices import warn
from .._data.text.columns import untested_notices
from .._utils.arrays import UserData
from .._utils.estimator_protocol import Parameters
from .._utils.seeds import resolve_random_state
from .inputs import forest_input
from .sizes import resolve_sizes

# Part of every checkpoint's identity: raise it whenever the same seed would give other importances.
ALGORITHM_VERSION = 1


class Forest(Parameters):
    """A compiled random forest that only measures importance. It keeps no trees and cannot predict.

    It takes numbers, NaN, categories, text and dates as they come, and binary, multiclass, regression
    and multi-output targets. Sizes other than `"auto"` mean what they do in scikit-learn. Below, P counts
    the columns of a fit, shadows included.

    Args:
        task: `"classification"`, `"regression"` or `"auto"`. With `"auto"`, text, categorical and boolean
            targets are classes, as are whole numbers with at most 10 distinct values.
        n_estimators: Trees. `"auto"` is 100 up to 10,000 rows, falling to 50 at 20,000, but at least
            50 P / min(rows, 1000).
        max_depth: Levels of splits, or `None` for no limit. `"auto"` is 7.
        max_features: Candidate columns per split. `"auto"` is min(P / 3, 48).
        min_samples_leaf: Fewest rows in a leaf. `"auto"` is min(5, rows / 12).
        random_state: A non-negative integer, or `None` for a fresh one.

    Attributes:
        feature_importances_: Each column's share of the impurity decrease; all zeros if nothing splits.
        n_features_in_: The number of columns.

    Examples:
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(200, 4))
        >>> forest = Forest(random_state=0).fit(X, X[:, 2] > 0)
        >>> int(forest.feature_importances_.argmax())
        2
    """

    _is_in_a_run = False  # The call that the run belongs to has given the warnings.

    def __init__(
        self,
        task: str = "auto",
        n_estimators: int | str = "auto",
        max_depth: int | str | None = "auto",
        max_features: float | str | None = "auto",
        min_samples_leaf: float | str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.task = task
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Measure the importances. A row with weight 0 is left out."""
        from .._data import binning
        from . import fitting
        from .columns import copy_columns

        dataset, _ = make_dataset(X, y, sample_weight=sample_weight).without_weightless_rows()
        settle_task(copy.copy(self), dataset)
        if not self._is_in_a_run:
            warn(untested_notices(dataset.text.found.untested, dataset.features.labels))
        data = forest_input(dataset, self.task)
        rng = np.random.default_rng(resolve_random_state(self.random_state))
        columns = copy_columns(binning.bin_columns(data.table), np.arange(dataset.n_columns))
        self.feature_importances_ = fitting.fit_importances(
            self, columns, data.targets, weights=dataset.weights, is_event=data.is_event, rng=rng
        )
        self.n_features_in_ = dataset.n_columns
        return self


def settle_task(forest: Forest, dataset: Dataset) -> str:
    """Check our copy of a forest against the data, and name the task that it will have."""
    resolve_sizes(forest, dataset.n_rows, dataset.n_columns)
    if forest.task == "auto" and all(dataset.target.is_categorical):
        forest.task = "classification"  # The plain array of labels no longer says so.
    return task_name(checked_outputs(dataset.target, forest.task))


def prepare_for_runs(forest: Forest) -> None:
    """Set up our copy of a forest for the runs of a method."""
    forest._is_in_a_run = True
