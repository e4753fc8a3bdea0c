"""The key that holds the time: of a series, of a panel, or inside groups."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label
from ..traps.sample import MOST_ROWS
from .found import Found
from .ids import completing
from .keys import Key, is_function_of, joined
from .likeness import shared_likeness, shared_persistence, within
from .looks import Inspection, Look, rows_near, sortable
from .series import FEWEST_PERIODS, series_along, steps_favour_groups

_MOST_TIMES = 4
_FEWEST_PERIODS_OF_A_PANEL, _GROUPS_OF_A_LOOK = 3, 300
_MOST_GAPS = 0.02  # Of the rows
_UNRELATED = 0.5  # A rank correlation of two times


def times_of(look: Look) -> list[Key]:
    def may_be_time(key: Key) -> bool:
        if key.is_named_as_id or key.is_named_as_row_number or key.n_levels < _FEWEST_PERIODS_OF_A_PANEL:
            return False
        has_many_gaps = key.has_gaps and key.sizes[-1] >= _MOST_GAPS * len(key.codes)
        return (key.is_date or key.is_even) and not has_many_gaps

    return sorted(filter(may_be_time, look.keys.values()), key=_rank_of_time)[:_MOST_TIMES]


def _rank_of_time(key: Key) -> tuple[bool, bool, int]:
    return not key.is_date, not key.is_named_as_time, -key.n_levels


def found_along(inspection: Inspection, time: Key) -> Found:
    """A panel or a series in the order of this key, or nothing."""
    first = inspection.first
    assert first is not None
    affected = series_along(first, time) if time.n_levels >= FEWEST_PERIODS else []
    look = inspection.closer(time) if affected or time.is_torn or time.is_named_as_time else first
    if (own := look.keys.get(time.label)) is None:
        return Found()
    if not affected and look is not first and time.is_torn:
        affected = series_along(look, own)
    series = Found(order=(time.label,), affected=tuple(affected)) if affected else Found()
    units = completing(look, own.codes, [key for key in look.keys.values() if key is not own])
    if not units:
        return replace(series, follows_file=True) if affected and _ties_are_in_order(look, own) else series

    codes, labels = joined(*(key.codes for key in units)), [key.label for key in units]
    order = np.lexsort((codes, own.codes))
    are_groups = steps_favour_groups(look, codes, order, [time.label, *labels])
    if own.is_named_as_time and all(key.is_named_as_time for key in units):  # Such as the month and the day
        keys = [*units, own] if are_groups else [own, *units]
        affected = series_along(look, keys[0], np.argsort(joined(*(key.codes for key in keys)), kind="stable"))
        return Found(order=tuple(key.label for key in keys), affected=tuple(affected)) if affected else series
    if are_groups and len(units) == 1 and (affected_as_one := _series_across(look, units[0], own)):
        return Found(order=(units[0].label, time.label), affected=tuple(affected_as_one))
    if not are_groups and all(key.numbers is not None for key in units):
        columns = look.columns_but(time.label, *labels)[0]
        if shared_persistence(look.targets, columns, order, own.codes).any():
            return replace(series, order=(time.label, *labels)) if affected else series
    affected = _series_in_groups(look, codes, own, tuple(labels)) or affected
    if not affected and own.is_named_as_time:
        columns, names = look.columns_but(time.label, *labels)
        clustered = [names[place] for place in np.flatnonzero(shared_likeness(look.targets, columns, codes))]
        return Found(groups=tuple(labels), affected=tuple(clustered)) if clustered else series
    return Found(groups=tuple(labels), order=(time.label,), affected=tuple(affected)) if affected else series


def find_order_in_groups(inspection: Inspection, groups: Integers, found: Found) -> Found:
    """`groups` has a code for each row of the data."""
    first = inspection.first
    if first is None:
        return found
    n_groups = int(groups.max()) + 1
    some = rows_near(groups, max(MOST_ROWS, len(groups) * _GROUPS_OF_A_LOOK // n_groups))
    named = [key for key in first.keys.values() if key.is_named_as_time and not key.has_gaps]
    times = {key.label: key for key in [*sorted(named, key=_rank_of_time), *times_of(first)]}
    labels = [label for label in times if label not in found.groups][:_MOST_TIMES]
    for label in [*labels, None]:
        look = first
        if inspection.is_sampled:
            values = np.arange(len(groups)) if label is None else sortable(inspection.column(label))
            look = inspection.at(rows_near(values, MOST_ROWS, some))
        codes = np.unique(groups[look.sample.rows], return_inverse=True)[1]
        time = None if label is None else look.keys.get(label)
        if label is not None and (time is None or is_function_of(time.codes, codes)):
            continue
        if affected := _series_in_groups(look, codes, time, found.groups):
            order = () if label is None else (label,)
            return replace(found, order=order, follows_file=not order, affected=(*found.affected, *affected))
    return found


def comes_round(look: Look, time: Key) -> bool:
    """As the hour does, in a file that is a series as it stands."""
    return time.has_ties and not (time.is_date or time.stands_together) and bool(series_along(look, None))


def are_rivals(look: Look, first: Found, second: Found) -> bool:
    """Two dates that have little to do with each other, and each with columns that only it explains."""
    one, other = (look.keys[own.order[0]] for own in (first, second))
    if not (one.is_date and other.is_date) or abs(np.corrcoef(one.codes, other.codes)[0, 1]) > _UNRELATED:
        return False
    ones, others = (set(own.affected) - {one.label, other.label} for own in (first, second))
    return bool(ones - others and others - ones)


def _series_across(look: Look, unit: Key, time: Key) -> list[Label]:
    """If each would-be group goes on where the last has stopped, as months do, and they share no times' levels."""
    order, labels = np.lexsort((time.codes, unit.codes)), [unit.label, time.label]
    if unit.numbers is None or unit.is_named_as_id or steps_favour_groups(look, unit.codes, order, labels):
        return []
    columns = look.columns_but(*labels)[0]
    if shared_likeness(within(look.targets, unit.codes), within(columns, unit.codes), time.codes).any():
        return []
    return series_along(look, unit, order)


def _ties_are_in_order(look: Look, time: Key) -> bool:
    if not (time.stands_together and time.has_ties):
        return False
    return bool(_series_in_groups(look, time.codes, None, (time.label,)))


def _series_in_groups(look: Look, groups: Integers, time: Key | None, ids: tuple[Label, ...]) -> list[Label]:
    """The columns that are persistent with the target in each group, or that share the periods' levels with it."""
    columns, labels = look.columns_but(*ids, *([] if time is None else [time.label]))
    order = np.arange(len(groups)) if time is None else time.order
    is_no_order = _is_sorted_in_groups(look, groups) if time is None else _may_be_a_measure(time, groups)
    if is_no_order:
        return []
    is_shared = shared_persistence(look.targets, columns, order, groups)
    if (time is None or time.is_named_as_time) and not is_shared.any():
        targets, columns = within(look.targets, groups), within(columns, groups)
        if time is None:  # The first rows of all groups are one period, and so on.
            is_shared = shared_likeness(targets, columns, pd.Series(groups).groupby(groups).cumcount().to_numpy())
        else:
            is_shared = shared_persistence(targets, columns, order)
    return [labels[place] for place in np.flatnonzero(is_shared)]


def _may_be_a_measure(time: Key, groups: Integers) -> bool:
    """Unless its name tells, a time has one row in each group, and the groups share it."""
    if time.is_named_as_time or time.counts_rows:
        return False
    has_repeats = len(np.unique(joined(groups, time.codes))) < 0.98 * len(groups)
    return has_repeats or bool(time.n_levels * (groups.max() + 1) > 4 * len(groups))


def _is_sorted_in_groups(look: Look, groups: Integers) -> bool:
    """As in a file that is sorted by the target."""
    order = np.argsort(groups, kind="stable")
    steps = np.diff(look.sample.target_ranks[0, order])[np.diff(groups[order]) == 0]
    return bool((steps >= 0).all() or (steps <= 0).all())
