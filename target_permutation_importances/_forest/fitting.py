"""One fit of the forest."""

import math
from collections.abc import Iterator

import numpy as np

from .._data.encoded_target import standardise
from .._utils.arrays import Booleans, Floats, Integers
from .._utils.jit import new_random_state
from .bagging import Rows
from .columns import Columns, take_rows
from .inputs import around_events
from .prediction import add_predictions
from .sizes import ForestParams, Sizes, resolve_sizes
from .trees import Limits, grow_trees, new_workspace

# Also bounds the wait after Ctrl-C, which Python sees only between calls to a kernel.
_TREES_PER_CALL = 50


def as_rows(targets: Floats, weights: Floats | None) -> Rows:
    # Worker processes get read-only arrays, for which numba would compile everything again.
    targets = np.require(targets, np.float32, requirements=["C", "W"])
    if weights is None:
        return Rows(targets, np.ones(targets.shape[1]), is_weighted=False)
    return Rows(targets, weights / (weights / len(weights)).sum(), is_weighted=True)


def importances(columns: Columns, rows: Rows, sizes: Sizes, rng: np.random.Generator) -> Floats:
    """Each column's share of the impurity decrease."""
    limits = _limits(columns, sizes, will_predict=False)
    space = new_workspace(columns, rows, limits, new_random_state(rng))
    for pool, n_trees in _pools(_varying(columns), sizes, rng):
        grow_trees(columns, rows, limits, space._replace(search=space.search._replace(pool=pool)), n_trees)
    total = space.decreases.sum()
    return space.decreases / total if total > 0 else space.decreases


def out_of_bag_predictions(columns: Columns, rows: Rows, sizes: Sizes, rng: np.random.Generator) -> Floats:
    """Dimensions x rows: the mean prediction of the trees that did not see the row."""
    limits = _limits(columns, sizes, will_predict=True)
    space = new_workspace(columns, rows, limits, new_random_state(rng))
    sums, counts = np.zeros(rows.targets.shape), np.zeros(rows.targets.shape[1])
    for pool, n_trees in _pools(_varying(columns), sizes, rng):
        space = space._replace(search=space.search._replace(pool=pool))
        for _ in range(n_trees):
            n_nodes, n_outside, scale = grow_trees(columns, rows, limits, space, 1)
            outside = space.bag.outside[:n_outside]
            add_predictions(columns.offsets, space.bag.packed, space.nodes[:n_nodes], outside, scale, sums)
            counts[outside] += 1
    return np.asarray(sums / np.maximum(counts, 1))


def _varying(columns: Columns) -> Integers:
    """A constant column would only take a candidate's place."""
    return np.flatnonzero(columns.n_bins > 1)


def _limits(columns: Columns, sizes: Sizes, will_predict: bool) -> Limits:
    n_candidates = min(sizes.n_candidates, len(_varying(columns)))
    return Limits(sizes.max_depth, n_candidates, sizes.min_leaf, will_predict)


def _pools(columns: Integers, sizes: Sizes, rng: np.random.Generator) -> Iterator[tuple[Integers, int]]:
    """Columns to draw candidates from, and how many trees to grow on them. All get an equal share."""
    if len(columns) == 0:
        return
    n_pools = min(math.ceil(len(columns) / sizes.pool_size), sizes.n_trees)
    n_rounds = math.ceil(sizes.n_trees / (n_pools * _TREES_PER_CALL))
    shares = np.diff(np.arange(n_rounds * n_pools + 1) * sizes.n_trees // (n_rounds * n_pools))
    for counts in shares.reshape(n_rounds, n_pools):
        yield from zip(np.array_split(rng.permutation(columns), n_pools), counts.tolist(), strict=True)


def fit_importances(
    forest: ForestParams,
    columns: Columns,
    targets: Floats,
    *,
    weights: Floats | None,
    is_event: Booleans | None,
    rng: np.random.Generator,
) -> Floats:
    """`importances` of a forest sized for its data, on a new sample of the ordinary rows if events are rare."""
    if is_event is not None:
        kept = around_events(is_event, rng)
        columns, targets = take_rows(columns, kept), standardise(targets[:, kept].astype(np.float64))
        weights = None if weights is None else weights[kept]
    sizes = resolve_sizes(forest, targets.shape[1], len(columns.offsets))
    return importances(columns, as_rows(targets, weights), sizes, rng)
