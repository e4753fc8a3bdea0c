"""Each row's nearest rows. What a fit leaves of the given columns' effects changes little from a row to them."""

from functools import cached_property

import numpy as np
import scipy  # Its `spatial` loads on first use.

from ..._utils.arrays import Array, Floats, Integers

_N_NEIGHBOURS, _ROWS_PER_QUERY = 6, 50_000
_DEVIATIONS_BEYOND_CHANCE = 2


class Neighbours:
    def __init__(self, coordinates: list[Array], mass: Floats) -> None:
        self._mass = mass
        points = np.random.default_rng(0).random((len(mass), len(coordinates)))
        points *= 1e-5  # Equal rows meet at random.
        for own, coordinate in zip(points.T, coordinates, strict=True):
            own += coordinate
        tree = scipy.spatial.cKDTree(points, balanced_tree=False)
        self._nearest = np.empty((_N_NEIGHBOURS, len(mass)), np.int32)
        # In the tree's own order, one query finds in the cache what the last has read.
        for rows in np.array_split(tree.indices, len(mass) // _ROWS_PER_QUERY + 1):
            self._nearest[:, rows] = tree.query(points[rows], k=_N_NEIGHBOURS + 1, eps=0.5)[1][:, 1:].T

    def predict_beyond_chance(self, feature: Floats) -> bool:
        """If they do, the feature's fit has missed something."""
        products = self._mass * feature * self._mean(feature)
        variance = 2 * products @ products  # Most pairs of neighbours are met twice.
        return bool(products.sum() > _DEVIATIONS_BEYOND_CHANCE * np.sqrt(variance))

    def contrast(self, feature: Floats) -> Floats:
        """Its sum with the errors is that of the products of each row's differences from its neighbours' mean."""
        differences = feature - self._mean(feature)
        shares = differences * self._mass / _N_NEIGHBOURS
        returned = sum(np.bincount(rows, shares, len(shares)) for rows in self._nearest)
        return np.asarray(differences - returned / np.maximum(self._mass, self._mass.mean()), np.float32)

    def around(self, values: Floats) -> Floats:
        """Each row's mean of positive values over its neighbours and theirs, without its own."""
        near, n_returns = self._mean(values), self._n_returns
        total = _N_NEIGHBOURS * near + _N_NEIGHBOURS * self._mean(near) - n_returns * values / _N_NEIGHBOURS
        return np.asarray(np.maximum(total, 0) / (2 * _N_NEIGHBOURS - n_returns / _N_NEIGHBOURS), np.float32)

    @cached_property
    def _n_returns(self) -> Integers:
        """Per row: how many of its neighbours have it as a neighbour."""
        rows = np.arange(len(self._mass))
        return np.asarray(sum(second[first] == rows for first in self._nearest for second in self._nearest))

    def _mean(self, feature: Floats) -> Floats:
        return np.asarray(sum(feature[rows] for rows in self._nearest) / _N_NEIGHBOURS)
