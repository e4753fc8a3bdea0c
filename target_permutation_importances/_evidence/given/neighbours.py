"""The guard against a fit that has missed something: the errors of each row's neighbours in the given columns.

If the fit is right, those say nothing of the row. If a column goes with them, then both it and the target still depend
on the given columns, and its link to the target is no evidence.

Every row belongs to the nearest of some anchors, which in a small table are the rows themselves. An anchor's sums add
up over shards, so the order of the rows changes nothing.
"""

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its `spatial` loads on first use.

from ..._data.sharded.shards import Shard, Shards
from ..._data.sharded.table import ShardedTable
from ..._utils.arrays import Booleans, Floats, Integers
from ..scan.targets import Errors
from .columns import GivenColumn
from .terms import Grid, Rows, Steps, Term

_N_NEIGHBOURS = 10
_MOST_ANCHORS, _FEWEST_ANCHORS_AROUND = 2**14, 3
_MOST_COORDINATES, _MOST_COLUMNS_TRIED = 4, 10
_ROWS_PER_CELL_TRIED = (5, 30)
_VISIBLE = 2  # Standard errors of a column's link to the neighbours' errors, from which its adjustment has failed
_FINDING = 2.5  # Standard errors
_UNSEEN = 3  # Neighbours are some way off. They are taken to show at least a third of what the fit has missed.


class Symptoms(NamedTuple):
    """What the neighbours say of some columns' findings. The first two are shares of each finding."""

    near: Floats  # That the neighbours' errors explain
    beyond: Floats  # That those of the neighbours' neighbours explain
    deviation: float  # Of the neighbours' errors, as a share of that of the rows' own
    is_patterned: Booleans  # Per column: near rows are still alike in it.
    is_curved: bool  # The target is, in the given columns.


def surviving_share(z: Floats, symptoms: Symptoms) -> Floats:
    """How much is left of findings of `z` standard errors.

    Where the target is curved, a finding loses what its neighbours explain, and a standard error more if the fit has
    left a pattern in its column. If they explain more than chance would, its adjustment has failed.

    If a share r of a missed pattern reaches the neighbours, about r² reaches theirs. A failed column is weighed by
    (1 - r)(1 - 3r), which keeps what is the row's own, and nothing of any pattern with r from a third up.
    """
    links = symptoms.near * z / max(symptoms.deviation, 1e-30)  # In their own standard errors
    of_findings = links[z > _FINDING]
    # What is faint in each column may be plain in all of them together.
    together = of_findings.sum() / math.sqrt(max(len(of_findings), 1))
    has_failed = np.maximum(links, together) > (_VISIBLE if symptoms.is_curved else _VISIBLE + 1)
    if_failed = np.maximum((1 + _UNSEEN) * symptoms.near - _UNSEEN * symptoms.beyond, symptoms.near)
    lost = np.maximum(np.where(has_failed, if_failed, symptoms.is_curved * symptoms.near), 0)
    allowance = symptoms.is_curved * symptoms.is_patterned / np.maximum(z, 1e-6)
    return np.asarray(np.clip(1 - lost - allowance, 0, 1))


class Neighbours:
    """Of every row of a table, in some coordinates."""

    def __init__(self, table: ShardedTable, coordinates: list[Term], rng: np.random.Generator) -> None:
        self.coordinates = coordinates
        distinct = np.unique(_points(coordinates, table.fit_sample), axis=0)
        anchors = distinct[np.sort(rng.permutation(len(distinct))[:_MOST_ANCHORS])]
        self._n_anchors, self._rows_per_anchor = len(anchors), table.n_rows / len(anchors)
        # Rows that only lie near their anchor also need the anchors around it, or a second step would go nowhere.
        self._fewest = _FEWEST_ANCHORS_AROUND if len(anchors) < len(distinct) else 1
        tree = scipy.spatial.cKDTree(anchors)
        self._nearest = table.shards.derive(partial(_nearest, tree, coordinates, self._count(2 * _N_NEIGHBOURS)))

    def errors_around(self, errors: Shards[list[Errors]]) -> Shards[Floats]:
        """2 x targets x rows: the neighbours' errors per unit of weight, and those of their neighbours."""
        near = self._ratios(errors.derive(_weights_and_errors), _N_NEIGHBOURS)
        beyond = self._ratios(errors.derive(_weights_and, near), _N_NEIGHBOURS)
        n_neighbours = max(self._count(_N_NEIGHBOURS) * self._rows_per_anchor - 1, 1)
        return errors.derive(partial(_both_steps, 1 / n_neighbours), near, beyond)

    def noise_around(self, errors: Shards[list[Errors]]) -> Shards[Floats]:
        """1 x rows: the first target's squared errors near each row, over what its fit expects of them."""
        return self._ratios(errors.derive(_variances_and_squares), 2 * _N_NEIGHBOURS)

    def _ratios(self, values: Shards[Floats], n_rows: int) -> Shards[Floats]:
        """From arrays x rows: the later arrays' sums over so many neighbours of each row, over that of the first."""
        sums = self._nearest.total(partial(_sums_by_anchor, self._n_anchors), values)
        return self._nearest.derive(partial(_ratios, sums, self._count(n_rows)), values)

    def _count(self, n_rows: int) -> int:
        """So many anchors hold a row and about `n_rows` others."""
        return min(max(math.ceil((n_rows + 1) / self._rows_per_anchor), self._fewest), self._n_anchors)


def have_patterns(rows: Rows, series: Floats, coordinates: list[Term]) -> Booleans:
    """For each of series x rows, whether it is more alike in near rows than chance would make it."""
    side = _side(rows, len(coordinates), _ROWS_PER_CELL_TRIED[0])
    cells = Grid([Steps(coordinate, side) for coordinate in coordinates])(rows)
    return np.array([_likeness(cells, values[np.newaxis]) > _FINDING for values in _tamed(series)], bool)


def coordinates_for(rows: Rows, series: Floats, columns: list[GivenColumn]) -> list[Term]:
    """The few columns in whose cells series x rows are most alike, if that is beyond chance. Else the first ones."""
    columns = columns[:_MOST_COLUMNS_TRIED]
    if len(columns) <= 2:
        return [column.places for column in columns]
    series = _tamed(series)
    likeness: dict[tuple[int, ...], float] = {}
    for size, rows_per_cell in itertools.product(range(2, _MOST_COORDINATES + 1), _ROWS_PER_CELL_TRIED):
        side = _side(rows, size, rows_per_cell)
        steps = [np.minimum(rows[column.ranks] * side, side - 1).astype(np.intp) for column in columns]
        for places in itertools.combinations(range(len(columns)), size):
            cells = np.asarray(sum(steps[place] * side**power for power, place in enumerate(places)))
            likeness[places] = max(likeness.get(places, 0), _likeness(cells, series))
    best = max(likeness, key=likeness.__getitem__)
    is_beyond_chance = likeness[best] > math.sqrt(2 * math.log(10 * len(series) * len(likeness)))
    # All of a few columns are as near as some, unless those are fewer by half.
    if not is_beyond_chance or 2 * len(best) > len(columns) <= _MOST_COORDINATES:
        best = tuple(range(min(len(columns), _MOST_COORDINATES)))
    return [columns[place].places for place in best]


def _side(rows: Rows, n_coordinates: int, rows_per_cell: int) -> int:
    return max(round(math.pow(rows.count / rows_per_cell, 1 / n_coordinates)), 2)


def _tamed(series: Floats) -> Floats:
    clipped = np.clip(series / np.maximum(series.std(axis=1, keepdims=True), 1e-30), -2, 2)
    return np.asarray(clipped - clipped.mean(axis=1, keepdims=True))


def _likeness(cells: Integers, series: Floats) -> float:
    """In standard errors: the sum of the products of two rows of a cell, in the series where it is largest."""
    sizes = np.bincount(cells)
    weights = 1 / np.maximum(sizes, 1)
    explained = max(np.bincount(cells, values) ** 2 @ weights / (values @ values + 1e-30) for values in series)
    excess = explained * len(cells) - np.count_nonzero(sizes)
    return float(excess / np.sqrt(2 * np.maximum(sizes - 1, 0) @ weights + 1))


def _points(coordinates: list[Term], shard: Shard) -> Floats:
    return Rows(shard).evaluate(coordinates).T


def _nearest(tree: Any, coordinates: list[Term], count: int, shard: Shard) -> Integers:
    """Anchors x rows, the nearest first."""
    anchors = tree.query(_points(coordinates, shard), k=np.arange(1, count + 1), eps=0.5)[1]
    return np.asarray(anchors.T.astype(np.uint16, order="C"))


def _sums_by_anchor(n_anchors: int, nearest: Integers, values: Floats) -> Floats:
    return np.array([np.bincount(nearest[0], array, n_anchors) for array in values])


def _ratios(sums: Floats, count: int, nearest: Integers, values: Floats) -> Floats:
    others = -values.astype(np.float64)  # A row is no neighbour of its own.
    for anchors in nearest[:count]:
        others += np.take(sums, anchors, axis=1)
    return np.asarray(others[1:] / (others[0] + 1e-6 * sums[0].mean()), np.float32)


def _weights_and_errors(errors: list[Errors]) -> Floats:
    return np.vstack([errors[0].weights, *(left.values for left in errors)])


def _weights_and(errors: list[Errors], per_weight: Floats) -> Floats:
    return np.vstack([errors[0].weights, errors[0].weights * per_weight])


def _variances_and_squares(errors: list[Errors]) -> Floats:
    return np.vstack([errors[0].variance, np.square(errors[0].values)])


def _both_steps(share_returned: float, errors: list[Errors], near: Floats, beyond: Floats) -> Floats:
    """A row is among its neighbours' neighbours, and its own error is taken back out."""
    weights, *values = _weights_and_errors(errors)
    return np.array(
        [near, beyond - share_returned * np.array(values) / np.maximum(weights, weights.mean())], np.float32
    )
