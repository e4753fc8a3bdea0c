"""What the forest's parameters mean for a fit of some shape."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol

from .._utils.checks import check_choice, check_count

# Trees on wide data take turns with random pools of columns, small enough for the processor's cache.
_POOL_BYTES = 2**21
_SMALLEST_POOL = 1024
_MOST_TREES = 1_000_000


class ForestParams(Protocol):
    task: str
    n_estimators: int | str
    max_depth: int | str | None
    max_features: float | str | None
    min_samples_leaf: float | str


class Sizes(NamedTuple):
    n_trees: int
    max_depth: int  # -1 for no limit
    n_candidates: int
    min_leaf: int
    pool_size: int  # The most columns that one tree draws its candidates from


def resolve_sizes(forest: ForestParams, n_rows: int, n_columns: int) -> Sizes:
    """Check the forest's parameters, and work out what they mean for a fit of this shape."""
    check_choice("task", forest.task, ("auto", "classification", "regression"))
    if forest.n_estimators == "auto":
        # Trees on many rows vary less, and wide data needs enough of them to try every column.
        n_trees = math.ceil(max(min(100, 1_000_000 / n_rows), 50, 50 * n_columns / min(n_rows, 1000)))
    else:
        n_trees = check_count("n_estimators", forest.n_estimators, most=_MOST_TREES)

    if forest.max_depth is None:
        max_depth = -1
    else:
        max_depth = 7 if forest.max_depth == "auto" else min(check_count("max_depth", forest.max_depth), n_rows)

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
    return Sizes(n_trees, max_depth, max(n_candidates, 1), min(min_leaf, n_rows), pool_size)


def _count_or_share(name: str, value: Any, total: int) -> float:
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not 0 < float(value) <= 1:
            raise ValueError(f"{name} must be a whole number, or a share above 0 and at most 1; got {value}.")
        return float(value) * total
    return check_count(name, value)
