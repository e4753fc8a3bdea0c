"""The forest's public face: its parameters, and the sizes that they stand for."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from .._data import as_features
from .._options import check_choice, check_count, resolve_random_state
from .._parameters import Parameters
from .._target import as_target, as_weights
from .targets import encode_target

# Part of every checkpoint's identity: raise it whenever the same seed would give other importances.
ALGORITHM_VERSION = 1
# Trees on wide data take turns with random pools of columns, small enough for the processor's cache.
_POOL_BYTES = 2**21
_SMALLEST_POOL = 1024


class Sizes(NamedTuple):
    n_trees: int
    max_depth: int  # -1 for no limit
    n_candidates: int
    min_leaf: int
    pool_size: int  # The most columns that one tree draws its candidates from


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Measure the importances. A row with weight 0 is left out."""
        from . import binning, fitting

        features = as_features(X)
        target = as_target(y, features)
        weights = as_weights(sample_weight, features)
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            features, target, weights = features.take_rows(kept), target.take(kept), weights[kept]
        sizes = resolve_sizes(self, *features.values.shape)
        targets, _ = encode_target(target, self.task)
        rng = np.random.default_rng(resolve_random_state(self.random_state))
        binned = binning.bin_columns(features.values)
        self.feature_importances_ = fitting.importances(binned, targets, weights, sizes, rng)
        self.n_features_in_ = len(features.labels)
        return self


def resolve_sizes(forest: Forest, n_rows: int, n_columns: int) -> Sizes:
    """Check the forest's parameters, and work out what they mean for a fit of this shape."""
    check_choice("task", forest.task, ("auto", "classification", "regression"))
    if forest.n_estimators == "auto":
        # Trees on many rows vary less, and wide data needs enough of them to try every column.
        n_trees = math.ceil(max(min(100, 1_000_000 / n_rows), 50, 50 * n_columns / min(n_rows, 1000)))
    else:
        n_trees = check_count("n_estimators", forest.n_estimators)

    if forest.max_depth is None:
        max_depth = -1
    else:
        max_depth = 7 if forest.max_depth == "auto" else check_count("max_depth", forest.max_depth)

    rules = {
        "auto": min(math.ceil(n_columns / 3), 48),
        "sqrt": math.isqrt(n_columns),
        "log2": int(math.log2(n_columns)),
        None: n_columns,
    }
    if forest.max_features is None or isinstance(forest.max_features, str):
        check_choice("max_features", forest.max_features, tuple(rules))
        n_candidates = rules[forest.max_features]
    else:
        n_candidates = math.floor(_count_or_share("max_features", forest.max_features, n_columns))

    if forest.min_samples_leaf == "auto":
        min_leaf = min(5, math.ceil(n_rows / 12))
    else:
        min_leaf = math.ceil(_count_or_share("min_samples_leaf", forest.min_samples_leaf, n_rows))
    pool_size = max(_POOL_BYTES // n_rows, _SMALLEST_POOL) if forest.max_features == "auto" else n_columns
    return Sizes(n_trees, max_depth, max(n_candidates, 1), min_leaf, pool_size)


def _count_or_share(name: str, value: Any, total: int) -> float:
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not 0 < float(value) <= 1:
            raise ValueError(f"{name} must be a whole number, or a share above 0 and at most 1; got {value}.")
        return float(value) * total
    return check_count(name, value)
