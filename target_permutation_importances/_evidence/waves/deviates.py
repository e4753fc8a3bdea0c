"""From the products of whitened columns and a whitened target to normal deviates, however few waves carry them."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..._utils.jit import kernel

_MOST_LEVERAGE = 0.99
_FOURTH_MOMENT = 3  # Of a normal value
_FEWEST_CLUSTERS = 4
_BY_CHANCE = 1.5  # An excess of so many standard errors in the clusters' variance counts for nothing.
_TINY = 1e-30


class Model(NamedTuple):
    """What the gains expect. An entry for each column."""

    variance: Floats  # Of its sum of products
    n_waves: Floats  # On which that rests


class _Sums(NamedTuple):
    """Of each column's straight line through the target. Its scatter is the column times what the line leaves."""

    products: Floats
    squared_products: Floats
    variance: Floats  # Of the sum of products, by the scatter
    n_by_leverage: Floats  # So many equal values would be as concentrated, like the next.
    n_by_scatter: Floats
    variance_by_cluster: Floats
    n_clusters: Floats


def safe_deviates(
    columns: Floats, target: Floats, *, inflation: Floats, model: Model, clusters: Integers, repeats: float = 1
) -> Floats:
    """Not negative. `clusters` has the places where those start.

    Slow waves, written out in time, say the same in `repeats` neighbouring values.
    """
    sums = np.empty((len(columns), len(_Sums._fields)))
    _sum_lines(sums, np.ascontiguousarray(columns), target, inflation, np.r_[clusters, len(target)], float(repeats))
    by_value, variance = _by_value(_Sums(*sums.T), model, repeats)
    return np.sqrt(np.minimum(by_value, _by_cluster(_Sums(*sums.T), variance)))


def as_normal(t: Floats, freedom: Floats | float) -> Floats:
    return np.asarray(np.sign(t) * np.sqrt(_as_normal_square(t * t, freedom)))


def _by_value(sums: _Sums, model: Model, repeats: float) -> tuple[Floats, Floats]:
    """The larger of two squared deviates that are both safe, and the variance of the second.

    Under random signs, a sum over its own root sum of squares has lighter tails than the normal (Efron, 1969). But a
    true effect widens that root. Student's t does not pay for it. Its own variance has Bell and McCaffrey's (2002)
    freedom, which counts as far as that variance exceeds the model's, or might by its standard error.
    """
    squares = sums.products**2
    of_signs = squares / np.maximum(sums.squared_products, model.variance)

    n_free = np.maximum(model.n_waves - 1, 1)
    expected = np.maximum(model.variance * model.n_waves - squares, 0) / n_free
    variance = np.maximum(np.maximum(sums.variance, expected), _TINY)
    own_freedom = np.maximum(np.minimum(sums.n_by_leverage, _FOURTH_MOMENT * sums.n_by_scatter) / repeats - 1, _TINY)
    doubt = np.minimum(np.maximum((1 - expected / variance) ** 2, 2 / own_freedom), 1)
    of_student = _as_normal_square(squares / variance, np.minimum(own_freedom / doubt, n_free))
    return np.maximum(of_signs, of_student), variance


def _by_cluster(sums: _Sums, variance: Floats) -> Floats:
    """Infinite unless the products of a cluster go together, as where its rows have an order that nobody told."""
    freedom = np.maximum(sums.n_clusters - 1, 1)
    excess = np.maximum(sums.variance_by_cluster - variance, _TINY)
    excess *= np.maximum(1 - (_BY_CHANCE * variance / excess) ** 2 * 2 / freedom, 0)
    # By Satterthwaite's (1946) rule, since only the excess rests on few clusters
    pooled_freedom = freedom / np.maximum(excess / (variance + excess), 1e-3) ** 2
    squares = _as_normal_square(sums.products**2 / (variance + excess), pooled_freedom)
    return np.where((excess > _TINY) & (sums.n_clusters >= _FEWEST_CLUSTERS), squares, np.inf)


def _as_normal_square(squares: Floats, freedom: Floats | float) -> Floats:
    """Of Student's t, by Wallace's (1959) formula."""
    return np.asarray(np.maximum(freedom - 0.5, 0) * np.log1p(squares / np.maximum(freedom, 0.5)))


@kernel
def _sum_lines(
    sums: Floats, columns: Floats, target: Floats, inflation: Floats, bounds: Integers, repeats: float
) -> None:
    """Fill in the fields of `_Sums`, in their order."""
    for place in range(len(columns)):
        column, size, total = columns[place], _TINY, 0.0
        for wave in range(len(target)):
            size += np.float64(column[wave]) ** 2
            total += np.float64(column[wave]) * target[wave]

        per_size = 1 / size
        squared_products = variance = leverages = squares = fourths = by_cluster = cluster_leverages = _TINY
        for cluster in range(len(bounds) - 1):
            cluster_scatter = cluster_leverage = 0.0
            for wave in range(bounds[cluster], bounds[cluster + 1]):
                value = np.float64(column[wave])
                product, leverage = value * target[wave], value * value * per_size
                scatter = product - leverage * total
                square = scatter * scatter / (1 - min(leverage * repeats, _MOST_LEVERAGE))
                squared_products += product * product * inflation[wave]
                variance += square * inflation[wave]
                leverages += leverage * leverage
                squares += square
                fourths += square * square
                cluster_scatter += scatter
                cluster_leverage += leverage
            by_cluster += cluster_scatter * cluster_scatter / (1 - min(cluster_leverage, _MOST_LEVERAGE))
            cluster_leverages += cluster_leverage * cluster_leverage

        sums[place, 0], sums[place, 1], sums[place, 2] = total, squared_products, variance
        sums[place, 3], sums[place, 4] = 1 / leverages, squares * squares / fourths
        sums[place, 5], sums[place, 6] = by_cluster, 1 / cluster_leverages
