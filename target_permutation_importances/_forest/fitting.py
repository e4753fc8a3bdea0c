"""One fit of the forest: put binned columns beside their shadows, and grow the trees."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from .._data.binning import Binned
from .._utils.arrays import Array
from .._utils.jit import kernel, new_random_state, random_below
from .sizes import Sizes
from .trees import grow_trees, new_bag, new_search

# Also bounds the wait after Ctrl-C, which Python sees only between calls to a kernel.
_TREES_PER_CALL = 50


def with_joint_shadows(binned: Binned, columns: Array, order: Array) -> Binned:
    """The columns, then a copy of them with all rows in one `order`."""
    both, codes, levels = _with_copies(binned, columns, columns)
    _reorder_each(codes, order)
    levels[:] = np.take(levels, order, axis=1)
    return both


def with_separate_shadows(binned: Binned, columns: Array, sources: Array, orders: Iterable[Array]) -> Binned:
    """The columns, then a copy of each of `sources` with its own order of rows."""
    both, codes, _ = _with_copies(binned, columns, sources)
    for slot, column, order in zip(both.level_slot[len(columns) :], codes, orders, strict=True):
        values = both.levels[slot] if slot >= 0 else column
        values[:] = values[order]
    return both


def with_free_shadows(binned: Binned, columns: Array, sources: Array, rng: np.random.Generator) -> Binned:
    """`with_separate_shadows` for a free shuffle, which is faster without orders from Python."""
    both, codes, levels = _with_copies(binned, columns, sources)
    _shuffle_each(codes, new_random_state(rng))
    rng.permuted(levels, axis=1, out=levels)
    return both


def _with_copies(binned: Binned, columns: Array, sources: Array) -> tuple[Binned, Array, Array]:
    """Columns and copies together, and views of the copies' codes and levels."""
    both = binned.take(np.concatenate([columns, sources]))
    return both, both.codes[len(columns) :], both.levels[np.count_nonzero(binned.level_slot[columns] >= 0) :]


def importances(binned: Binned, targets: Array, weights: Array | None, sizes: Sizes, rng: np.random.Generator) -> Array:
    """Each column's share of the impurity decrease. Writes to `binned`, so give each fit its own."""
    decreases = _grow(binned, targets, weights, sizes, rng, np.empty((0, 0)))
    total = decreases.sum()
    return decreases / total if total > 0 else decreases


def out_of_bag_predictions(
    binned: Binned, targets: Array, weights: Array | None, sizes: Sizes, rng: np.random.Generator
) -> Array:
    """For each row, the mean prediction of the trees that did not see it."""
    sums = np.zeros((len(targets) + 1, targets.shape[1]))
    _grow(binned, targets, weights, sizes, rng, sums)
    return np.asarray(sums[:-1] / np.maximum(sums[-1], 1))


def _grow(
    binned: Binned,
    targets: Array,
    weights: Array | None,
    sizes: Sizes,
    rng: np.random.Generator,
    predictions: Array,
) -> Array:
    decreases = np.zeros(len(binned.codes))
    varying = np.flatnonzero(binned.n_bins > 1)  # A constant column would only take a candidate's place.
    if len(varying) == 0:
        return decreases
    # Worker processes get read-only arrays, for which numba would compile everything again.
    targets = np.require(targets, requirements=["C", "W"])
    weights = np.empty(0) if weights is None else weights / (weights / len(weights)).sum()
    n_candidates, n_bins = min(sizes.n_candidates, len(varying)), int(binned.n_bins.max())
    bag, search = new_bag(targets.shape[1], len(targets)), new_search(n_candidates, n_bins)
    state = new_random_state(rng)
    for pool, n_trees in _pools(varying, sizes, rng):
        grow_trees(
            binned,
            bag,
            search._replace(pool=pool),
            targets,
            weights,
            n_trees,
            sizes.max_depth,
            n_candidates,
            sizes.min_leaf,
            state,
            decreases,
            predictions,
        )
    return decreases


def _pools(columns: Array, sizes: Sizes, rng: np.random.Generator) -> Iterator[tuple[Array, int]]:
    """Columns to draw candidates from, and how many trees to grow on them. All get an equal share."""
    n_pools = min(math.ceil(len(columns) / sizes.pool_size), sizes.n_trees)
    n_rounds = math.ceil(sizes.n_trees / (n_pools * _TREES_PER_CALL))
    shares = np.diff(np.arange(n_rounds * n_pools + 1) * sizes.n_trees // (n_rounds * n_pools))
    for counts in shares.reshape(n_rounds, n_pools):
        yield from zip(np.array_split(rng.permutation(columns), n_pools), counts.tolist(), strict=True)


@kernel
def _reorder_each(columns: Array, order: Array) -> None:
    before = np.empty(len(order), np.uint8)
    for column in columns:
        for row in range(len(order)):
            before[row] = column[row]
        for row in range(len(order)):
            column[row] = before[np.uint64(order[row])]


@kernel
def _shuffle_each(columns: Array, state: Array) -> None:
    for column in columns:
        for row in range(1, len(column)):
            other = random_below(state, row + 1)
            column[row], column[other] = column[other], column[row]
