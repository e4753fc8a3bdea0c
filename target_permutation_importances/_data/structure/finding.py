"""Find the groups and the order of the rows. A structure counts only if the target and another column both show it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label
from ..traps.sample import MOST_ROWS, standard
from .ids import Grouping, completing, grouping_by
from .keys import Key, is_function_of, joined
from .likeness import means_by_code, shared_likeness, shared_persistence, within
from .looks import Inspection, Look, rows_near, sortable
from .series import FEWEST_PERIODS, is_calendar, marker_of_runs, series_along, steps_favour_groups

_MOST_TIMES, _MOST_CLOSER_LOOKS = 4, 3
_FEWEST_PERIODS_OF_A_PANEL, _GROUPS_OF_A_LOOK = 3, 300
_ROWS_PER_VALUE = 3  # With fewer in an even sample, a key needs a closer look.
_AS_STRONG = 0.9
_UNRELATED = 0.5  # A rank correlation of two times


@dataclass(frozen=True, kw_only=True)
class Found:
    """By the labels of columns, or of levels of the index."""

    groups: tuple[Label, ...] = ()
    subgroups: tuple[Label, ...] = ()  # A finer ID inside the groups
    crossed: tuple[Label, ...] = ()  # Another ID, across the groups
    order: tuple[Label, ...] = ()
    follows_file: bool = False  # Rows of one time, or all rows, are in order as they stand.
    runs: Label | None = None  # In the order of the file: rows are one period while this column stays the same.
    affected: tuple[Label, ...] = ()  # The columns that share the structure with the target
    rival: Label | None = None  # Another order, for which the data speaks as much

    @property
    def is_in_time(self) -> bool:
        return bool(self.order) or self.follows_file


def find_keys(inspection: Inspection) -> Found:
    """All but a series that has only the order of the file."""
    if inspection.first is None or not inspection.first.keys:
        return Found()
    series = Found()
    for time in _times_of(inspection.first):
        found = _along(inspection, time)
        if found.groups:
            return found
        if found.order and not series.order:
            series = found
        elif found.order and _are_rivals(inspection.first, series, found):
            series = replace(series, rival=time.label)
    if len(series.order) == 1 and _comes_round(inspection.first, inspection.first.keys[series.order[0]]):
        series = Found()
    if (
        len(series.order) == 1 and not inspection.first.keys[series.order[0]].is_named_as_time
    ):  # It may only follow the groups.
        found = find_groups(inspection, Found())
        return found if found.groups else series
    return find_groups(inspection, series)


def find_file_order(inspection: Inspection) -> Found:
    if inspection.first is None or not (affected := series_along(inspection.first, None)):
        return Found()
    return Found(follows_file=True, runs=marker_of_runs(inspection.first, affected), affected=tuple(affected))


def find_groups(inspection: Inspection, series: Found, periods: Integers | None = None) -> Found:
    """`series`, or the groups with their own order. `periods` are the rows' times, if the caller has named them."""
    look = inspection.first
    assert look is not None
    order, times = np.arange(len(look.sample.rows)), None
    if periods is not None or series.order:
        each = [look.keys[label].codes for label in series.order] if periods is None else [periods[look.sample.rows]]
        times, order = each[0], np.argsort(joined(*each), kind="stable")
    if periods is not None:
        close = inspection.at(rows_near(periods, MOST_ROWS)) if inspection.is_sampled else look
        own = np.unique(periods[close.sample.rows], return_inverse=True)[1]
        if units := completing(close, own, list(close.keys.values())):
            codes, labels = joined(*(key.codes for key in units)), [key.label for key in units]
            if steps_favour_groups(close, codes, np.lexsort((codes, own)), labels):
                return Found(groups=tuple(labels))

    def is_of_time(key: Key) -> bool:
        if times is not None and (key.is_named_as_time or key.label in series.order):
            return True
        has_ties = times is not None and len(np.unique(times)) < 0.75 * len(times)
        return (has_ties and is_function_of(key.codes, np.asarray(times))) or is_calendar(look, key, order)

    groupings = [own for own in _groupings(inspection) if not is_of_time(look.keys[own.key.label])]
    if not groupings:
        return series
    # A column that describes the groups, and is nearly never the same in two, does as well as their ID. It has fewer.
    strongest = max(own.strength for own in groupings)
    close_ones = [own for own in groupings if own.strength >= _AS_STRONG * strongest]
    main = max(close_ones, key=lambda own: (look.keys[own.key.label].n_levels, own.key.numbers is None))
    found = Found(groups=(main.key.label,), affected=tuple(main.clustered))
    if periods is not None:
        return found
    in_time = find_order_in_groups(inspection, Key.of(None, inspection.column(main.key.label)).codes, found)
    if in_time.is_in_time:
        return in_time
    others = [own.key.label for own in groupings if own is not main]
    return _with_other_ids(inspection.closer(main.key), found, others) if others else found


def find_order_in_groups(inspection: Inspection, groups: Integers, found: Found) -> Found:
    """`groups` has a code for each row of the data."""
    first = inspection.first
    if first is None:
        return found
    n_groups = int(groups.max()) + 1
    some = rows_near(groups, max(MOST_ROWS, len(groups) * _GROUPS_OF_A_LOOK // n_groups))
    named = [key for key in first.keys.values() if key.is_named_as_time and not key.has_gaps]
    times = {key.label: key for key in [*sorted(named, key=_rank_of_time), *_times_of(first)]}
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


def _comes_round(look: Look, time: Key) -> bool:
    """As the hour does, in a file that is a series as it stands."""
    has_ties = time.n_levels < 0.75 * len(time.codes)
    return has_ties and not (time.is_date or time.stands_together) and bool(series_along(look, None))


def _times_of(look: Look) -> list[Key]:
    keys = [key for key in look.keys.values() if key.is_date or key.is_even]
    keys = [
        key
        for key in keys
        if key.n_levels >= _FEWEST_PERIODS_OF_A_PANEL and key.sizes[-1] * key.has_gaps < 0.02 * len(key.codes)
    ]
    return sorted((key for key in keys if not (key.is_named_as_id or key.is_named_as_row_number)), key=_rank_of_time)[
        :_MOST_TIMES
    ]


def _rank_of_time(key: Key) -> tuple[bool, bool, int]:
    return not key.is_date, not key.is_named_as_time, -key.n_levels


def _along(inspection: Inspection, time: Key) -> Found:
    """A panel or a series in the order of this key, or nothing."""
    first = inspection.first
    assert first is not None
    affected = series_along(first, time) if time.n_levels >= FEWEST_PERIODS else []
    is_torn = time.n_levels * _ROWS_PER_VALUE > len(time.codes)
    look = inspection.closer(time) if affected or is_torn or time.is_named_as_time else first
    if (own := look.keys.get(time.label)) is None:
        return Found()
    if not affected and look is not first and is_torn:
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
    if not time.stands_together or time.n_levels > 0.75 * len(time.codes):
        return False
    return bool(_series_in_groups(look, time.codes, None, (time.label,)))


def _series_in_groups(look: Look, groups: Integers, time: Key | None, ids: tuple[Label, ...]) -> list[Label]:
    """The columns that are persistent with the target in each group, or that share the periods' levels with it."""
    columns, labels = look.columns_but(*ids, *([] if time is None else [time.label]))
    order = np.arange(len(groups)) if time is None else time.order
    if _is_sorted_in_groups(look, groups) if time is None else _may_be_a_measure(time, groups):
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


def _groupings(inspection: Inspection) -> list[Grouping]:
    first = inspection.first
    assert first is not None
    found = {label: grouping_by(first, key) for label, key in first.keys.items()}
    torn = [
        key for key in first.keys.values() if key.n_levels * _ROWS_PER_VALUE > len(key.codes) and not found[key.label]
    ]
    torn = [key for key in torn if key.is_named_as_id or key.numbers is None or key.is_even]
    for key in sorted(torn, key=lambda key: not key.is_named_as_id)[: _MOST_CLOSER_LOOKS * inspection.is_sampled]:
        look = inspection.closer(key)
        found[key.label] = grouping_by(look, look.keys[key.label]) if key.label in look.keys else None
    return [own for own in found.values() if own is not None]


def _with_other_ids(look: Look, found: Found, labels: list[Label]) -> Found:
    """A coarser ID counts if the groups' means resemble each other in it, and any other if the rest does."""
    (label,) = found.groups
    fine = look.keys[label].codes
    for other in sorted((look.keys[own] for own in labels if own in look.keys), key=lambda key: key.n_levels):
        columns = look.columns_but(label, other.label)[0]
        if is_function_of(other.codes, fine):
            coarse = np.empty(fine.max() + 1, np.int64)
            coarse[fine] = other.codes
            targets, means = (standard(means_by_code(values, fine)) for values in (look.targets, columns))
            if shared_likeness(targets, means, coarse).any():
                return replace(found, groups=(other.label,), subgroups=(label,))
        elif shared_likeness(within(look.targets, fine), within(columns, fine), other.codes).any():
            is_finer = is_function_of(fine, other.codes)
            return replace(found, subgroups=(other.label,)) if is_finer else replace(found, crossed=(other.label,))
    return found


def _are_rivals(look: Look, first: Found, second: Found) -> bool:
    """Two dates that have little to do with each other, and each with columns that only it explains."""
    one, other = (look.keys[own.order[0]] for own in (first, second))
    if not (one.is_date and other.is_date) or abs(np.corrcoef(one.codes, other.codes)[0, 1]) > _UNRELATED:
        return False
    ones, others = (set(own.affected) - {one.label, other.label} for own in (first, second))
    return bool(ones - others and others - ones)
