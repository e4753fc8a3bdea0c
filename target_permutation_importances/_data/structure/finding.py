"""Find the groups and the order of the rows. A structure counts only if the target and another column both show it."""

from dataclasses import replace

import numpy as np

from ..._utils.arrays import Integers, Label
from ..features import stretches
from ..traps.sample import MOST_ROWS, standard
from .found import Found
from .ids import Grouping, completing, grouping_by
from .keys import Calendar, Key, is_function_of, joined
from .likeness import means_by_code, shared_likeness, within
from .looks import Inspection, Look, rows_near
from .series import is_calendar, marker_of_runs, series_along, steps_favour_groups
from .times import are_rivals, comes_round, find_order_in_groups, found_along, times_of

_MOST_CLOSER_LOOKS = 3
_AS_STRONG = 0.9  # Of the strongest ID's evidence


def find_keys(inspection: Inspection) -> Found:
    """All but a series that has only the order of the file."""
    if inspection.first is None or not inspection.first.keys:
        return Found()
    series = Found()
    for time in times_of(inspection.first):
        found = found_along(inspection, time)
        if found.groups:
            return found
        if found.order and not series.order:
            series = found
        elif found.order and are_rivals(inspection.first, series, found):
            series = replace(series, rival=time.label)
    if len(series.order) == 1 and comes_round(inspection.first, inspection.first.keys[series.order[0]]):
        series = Found()
    is_unnamed = len(series.order) == 1 and not inspection.first.keys[series.order[0]].is_named_as_time
    if is_unnamed:  # It may only follow the groups.
        found = find_groups(inspection, Found())
        return found if found.groups else series
    return find_groups(inspection, series)


def find_file_order(inspection: Inspection) -> Found:
    look = inspection.first
    if look is not None and len(look.sample.rows) > MOST_ROWS:  # The added rows of a rare class would stand in runs.
        look = inspection.at(stretches(inspection.dataset.n_rows, MOST_ROWS))
    if look is None or not (affected := series_along(look, None)):
        return Found()
    return Found(follows_file=True, runs=marker_of_runs(look, affected), affected=tuple(affected))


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


def _groupings(inspection: Inspection) -> list[Grouping]:
    first = inspection.first
    assert first is not None
    found = {label: grouping_by(first, key) for label, key in first.keys.items() if not isinstance(label, Calendar)}
    torn = [key for key in first.keys.values() if key.is_torn and not found.get(key.label, True)]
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
