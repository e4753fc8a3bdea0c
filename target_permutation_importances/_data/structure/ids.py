"""Columns of IDs, as against factors such as a rating or a region."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers, Label
from .keys import Key, joined
from .likeness import likeness, means_by_code, shared_likeness
from .looks import Look

_FEWEST_GROUPS, _MANY_GROUPS, _FEWEST_REPEATS = 8, 40, 20
_FEWEST_NAMED_GROUPS = 5
_LARGEST_GROUP, _MOSTLY_ALONE = 0.6, 0.6  # Of the rows
_JAGGED = 0.5  # Neighbouring groups differ by this share of what any two do.
_CLUSTERED, _MOST_COLUMNS = 0.15, 0.7  # Such a share of variance between groups, in such a share of the columns
_ROWS_OF_A_FIRST_LOOK, _PAIRS_OF_A_FIRST_LOOK = 200, 64
_BALANCED, _FILLED = 0.95, 0.25  # Of a grid's cells: those with the usual size, and those with any row


class Grouping(NamedTuple):
    key: Key
    clustered: list[Label]
    strength: float  # The sum of their -log p


def grouping_by(look: Look, key: Key) -> Grouping | None:
    """If the key is an ID, and its rows resemble each other in the target and in other columns."""
    n_rows, fewest = len(key.codes), _FEWEST_NAMED_GROUPS if key.is_named_as_id else _FEWEST_GROUPS
    if key.n_levels < fewest or n_rows - key.n_levels < _FEWEST_REPEATS or key.sizes.max() > _LARGEST_GROUP * n_rows:
        return None
    if key.numbers is not None and key.n_levels > _MOSTLY_ALONE * n_rows and not (key.is_named_as_id or key.is_even):
        return None
    is_many = key.n_levels >= _MANY_GROUPS
    is_handed_out = key.numbers is None or (key.is_even and not key.is_named_as_time)
    looks_like_one = key.is_date or (is_many and is_handed_out) or key.stands_together
    if not (key.is_named_as_id or looks_like_one or _may_tie_columns(look, key)):
        return None
    is_shared = shared_likeness(look.targets, look.sample.ranks, key.codes)
    if is_shared.any() and key.label in look.sample.labels:
        is_shared[look.sample.labels.index(key.label)] = False
    if not is_shared.any():
        return None
    columns = look.sample.ranks[is_shared]
    means = means_by_code(columns, key.codes)
    inside = np.square(columns - means[:, key.codes]).sum(axis=1) / (n_rows - key.n_levels)
    is_constant = inside < 1e-9
    for place in np.flatnonzero(is_constant & ~look.sample.binned.is_ordered[is_shared]).tolist():
        means[place] = pd.factorize(means[place].round(4))[0]  # Levels that follow the key's order then rise.
    is_jagged = _are_jagged(means, inside, key.sizes)
    n_constant = np.count_nonzero(is_constant & is_jagged)
    n_clustered = np.count_nonzero(is_jagged & (inside < 1 - _CLUSTERED))
    is_id = (
        key.is_named_as_id
        or n_constant >= (1 if is_many else 2)
        or (is_jagged.any() and looks_like_one)
        or n_clustered >= max(_MOST_COLUMNS * (len(look.sample.labels) - 1), 3)
    )
    if not is_id:
        return None
    strength = likeness(columns, key.codes).log_p.sum() * (2 if key.is_named_as_id else 1)
    return Grouping(key, look.sample.names(is_shared), float(strength))


def _may_tie_columns(look: Look, key: Key) -> bool:
    """A quick and lenient look at a few pairs of rows with one value: is any column constant, or are most alike?"""
    rows, some = np.arange(len(key.codes)), np.empty(key.n_levels, np.int64)
    some[key.codes] = rows
    rows = rows[some[key.codes] != rows]
    rows = rows[:: len(rows) // _PAIRS_OF_A_FIRST_LOOK + 1]
    steps = look.ranks_by_row[rows] - look.ranks_by_row[some[key.codes[rows]]]
    steps = np.einsum("ij,ij->j", steps, steps) / len(rows)
    n_needed = (1 if key.n_levels >= _MANY_GROUPS else 2) + (key.label in look.sample.labels)
    n_alike = np.count_nonzero(steps < 2 * (1 - _CLUSTERED))
    return bool(np.count_nonzero(steps == 0) >= n_needed or n_alike > _MOST_COLUMNS * len(steps))


def completing(look: Look, times: Integers, others: list[Key]) -> list[Key]:
    """The keys, at most two, that have each of their values equally often at each time: a panel's ID, or the hour."""
    found: list[Key] = []
    while len(found) < 2 and times.max() + 1 < 0.75 * len(times):
        first_rows = np.flatnonzero(times <= np.sort(times)[min(_ROWS_OF_A_FIRST_LOOK, len(times) - 1)])
        keys = [key for key in others if key.n_levels * (times.max() + 1) * _FILLED <= len(times) and not key.has_gaps]
        keys = [
            key for key in keys if _is_grid(times[first_rows], key.codes[first_rows]) and _is_grid(times, key.codes)
        ]
        if not keys:
            break
        found.append(max(keys, key=lambda key: key.n_levels))
        times = joined(times, found[-1].codes)
    return found


def _is_grid(times: Integers, codes: Integers) -> bool:
    sizes = np.bincount(times * (codes.max() + 1) + codes)
    sizes = sizes[sizes > 0]
    return bool(len(sizes) >= 1.5 * (times.max() + 1) and np.bincount(sizes).max() >= _BALANCED * len(sizes))


def _are_jagged(means: Floats, inside: Floats, sizes: Integers) -> Booleans:
    """From columns x groups of means. The levels of a rating or an age follow a curve, and those of IDs do not."""
    usual = np.average(means, axis=1, weights=sizes, keepdims=True)
    between = (np.square(means - usual) @ sizes - (len(sizes) - 1) * inside) / (
        sizes.sum() - sizes @ sizes / sizes.sum()
    )
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    between_neighbours = (np.square(np.diff(means)) @ weights - len(weights) * inside) / (2 * weights.sum())
    return np.asarray(between_neighbours > _JAGGED * between)
