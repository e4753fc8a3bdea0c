"""Whether rows in some order are a series, or only sorted."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers, Label
from ..codes import factorize
from ..encoded_target import as_floats
from ..features import column_of
from ..traps.sample import Sample, standard
from .keys import Key
from .likeness import is_persistent, means_by_code, shared_persistence, within
from .looks import Look

FEWEST_PERIODS = 20
_MOST_PIECES, _ROWS_PER_PIECE = 16, 40
# A column wanders if a smooth curve leaves this share of it, it turns so often, and in what is left a step of one row
# is this share of a long one.
_LEAST_LEFT, _FEWEST_TURNS, _WANDERING, _LONG_STEP = 0.02, 8, 0.75, 4
_EVEN_AS_A_CALENDAR = 0.1
_BREAKS_OF_A_SORTING = 0.01
_MOST_MARKERS, _CLEAR_JUMP = 30, 4  # The second is in standard errors.
_CLEARLY_LONGER = np.log(2)


def series_along(look: Look, key: Key | None, order: Integers | None = None) -> list[Label]:
    """The columns that are persistent with the target, along a key or else along the file. `order` breaks its ties."""
    may_be_an_id = order is None and key is not None and not key.is_date and key.n_levels < len(key.codes) / 2
    if order is None:
        order = np.arange(len(look.sample.rows)) if key is None else key.order
    columns, labels = look.columns_but(*([] if key is None else [key.label]))
    targets = look.targets
    is_trusted = key is not None and key.is_named_as_time and key.unevenness < _EVEN_AS_A_CALENDAR
    if not is_persistent(targets, order):
        return []
    is_shared = shared_persistence(targets, columns, order)
    if is_shared.any() and look.sample.outputs[0].is_classes:
        # A column that only follows the classes has their runs, and truly matters.
        flags = look.sample.target_ranks
        is_shared &= shared_persistence(targets, standard(columns - columns @ np.linalg.pinv(flags) @ flags), order)
    if not is_shared.any():
        return []
    is_measure = key is not None and not is_trusted and not key.counts_rows
    if key is not None and is_measure and may_be_an_id:
        of_targets, of_columns = (standard(means_by_code(values, key.codes)) for values in (targets, columns))
        is_shared &= shared_persistence(of_targets, of_columns, np.arange(key.n_levels))
    if not is_shared.any():
        return []
    if is_sorted_by_target(look.sample, order):
        bins = np.unique(look.sample.target_ranks[0].round(1), return_inverse=True)[1]
        columns = columns - means_by_code(columns, bins)[:, bins]
    elif not is_measure and (is_trusted or not _are_sorted(columns[:, order]).any()):
        return [labels[place] for place in np.flatnonzero(is_shared)]
    if not _wander(columns[is_shared][:, order]).any():
        return []
    return [labels[place] for place in np.flatnonzero(is_shared)]


def marker_of_runs(look: Look, labels: list[Label]) -> Label | None:
    """A column that stays the same for some rows, which have no order among them: it tells the days, or the groups.

    Another column must change at just the same rows, or the target must jump there.
    """
    sample, steps = look.sample, np.square(np.diff(look.sample.target_ranks)).mean(axis=0)
    runs = {}
    for label in labels[:_MOST_MARKERS]:
        column = column_of(sample.table, sample.labels.index(label))
        own = runs_in(column)
        if FEWEST_PERIODS <= own[-1] <= min(0.6 * len(steps), 1.5 * column.nunique()):  # A level would come back.
            runs[label] = own
    for label, own in sorted(runs.items(), key=lambda both: -both[1][-1]):
        is_change = np.diff(own) > 0
        excess = steps[is_change].mean() - steps[~is_change].mean()
        has_twin = sum(np.array_equal(own, other) for other in runs.values()) > 1
        if has_twin or excess > _CLEAR_JUMP * steps.std() / np.sqrt(own[-1]):
            is_ordered = shared_persistence(look.targets, sample.ranks, np.arange(len(own)), own).any()
            return None if is_ordered else label
    return None


def runs_in(column: pd.Series) -> Integers:
    return np.asarray(np.r_[0, np.diff(factorize(column)[0]) != 0].cumsum())


def is_sorted_by_target(sample: Sample, order: Integers) -> bool:
    values, is_classes = sample.outputs[0]
    if not is_classes:
        steps = np.diff(as_floats(values)[0][order])
        # Several sorted files, one after another, are as good as one.
        return bool(min(np.mean(steps < 0), np.mean(steps > 0)) <= _BREAKS_OF_A_SORTING * np.mean(steps != 0))
    codes = pd.factorize(values)[0][order]
    n_changes = np.count_nonzero(np.diff(codes))
    n_by_chance = len(codes) * (1 - ((np.bincount(codes) / len(codes)) ** 2).sum())
    return bool(n_changes <= codes.max() + 1 and n_by_chance > 4 * n_changes)


def row_counters(look: Look) -> list[Label]:
    """In a sorted file that is no series: the columns that follow the rows' numbers, and nothing else."""
    sample = look.sample
    keys = [key for key in look.keys.values() if key.numbers is not None and key.label in sample.labels]
    rising = [key for key in keys if key.n_levels == len(key.codes) and np.ptp(np.diff(key.codes)) == 0]
    if not rising:
        return []
    if not is_sorted_by_target(sample, np.arange(len(sample.rows))):
        counters = [key.label for key in rising if key.counts_rows]
        return counters if _are_sorted(look.columns_but(*counters)[0]).any() else []
    values, is_classes = sample.outputs[0]

    def follows_rows(key: Key) -> bool:
        numbers = np.asarray(key.numbers)[key.codes]
        with_rows, with_target = np.abs(np.corrcoef([numbers, sample.rows, as_floats(values)[0]])[0, 1:])
        return bool(with_rows > with_target + 1e-9)

    return [key.label for key in rising if is_classes or follows_rows(key)]


def steps_favour_groups(look: Look, groups: Integers, order: Integers, labels: list[Label]) -> bool:
    """Whether a row is nearer to the last of its own group than to the one just before it, in another group.

    That tells the stores of a panel from the hours of a day, and patients from months.
    """
    by_group = order[np.argsort(groups[order], kind="stable")]
    is_crossing, is_staying = np.diff(groups[order]) != 0, np.diff(groups[by_group]) == 0
    if not is_crossing.any() or not is_staying.any():
        return True
    values = np.vstack([look.sample.target_ranks, look.columns_but(*labels)[0]])
    across = np.square(np.diff(values[:, order])[:, is_crossing]).mean(axis=1)
    inside = np.square(np.diff(values[:, by_group])[:, is_staying]).mean(axis=1)
    varies = (inside > 0) & (across > 0)
    logs = np.log(across[varies] / inside[varies])
    return bool(logs[np.abs(logs) > _CLEARLY_LONGER].sum() > 0)


def is_calendar(look: Look, key: Key, order: Integers) -> bool:
    """Whether a would-be ID only marks stretches or seasons of one series."""
    codes = key.codes[order]
    moves, counts = np.unique(codes[:-1] * key.n_levels + codes[1:], return_counts=True)
    commonest = pd.Series(counts).groupby(moves // key.n_levels).max().sum()
    if commonest < 0.8 * len(codes):
        return False
    columns = look.columns_but(key.label)[0]
    is_series = shared_persistence(within(look.targets, key.codes), within(columns, key.codes), order).any()
    return bool(is_series) and not steps_favour_groups(look, key.codes, order, [key.label])


def _are_sorted(columns: Floats) -> Booleans:
    """Each of a column's bins is one stretch."""
    n_changes = np.count_nonzero(np.diff(columns), axis=1)
    is_sorted = (n_changes > 0) & (n_changes <= 64)
    for place in np.flatnonzero(is_sorted).tolist():
        is_sorted[place] = n_changes[place] < len(np.unique(columns[place]))
    return np.asarray(is_sorted)


def _wander(columns: Floats) -> Booleans:
    """Sorting makes a column a smooth curve with noise, or a few steps. Only time makes it wander."""
    n_rows = columns.shape[1]
    pieces = np.arange(n_rows) * int(np.clip(n_rows // _ROWS_PER_PIECE, 2, _MOST_PIECES)) // n_rows
    line = within(np.arange(n_rows, dtype=float)[np.newaxis], pieces)[0]
    left = columns - means_by_code(columns, pieces)[:, pieces] - means_by_code(columns * line, pieces)[:, pieces] * line
    is_alike = _steps_add_up(left) & _steps_add_up(columns)
    n_turns = [np.count_nonzero(np.diff(steps[steps != 0])) for steps in np.sign(np.diff(columns))]
    return np.asarray(is_alike & (left.var(axis=1) > _LEAST_LEFT) & (np.array(n_turns) >= _FEWEST_TURNS))


def _steps_add_up(columns: Floats) -> Booleans:
    short, long = (np.abs(columns[:, lag:] - columns[:, :-lag]).mean(axis=1) for lag in (1, _LONG_STEP))
    return np.asarray(short < _WANDERING * long)
