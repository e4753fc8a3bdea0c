"""Values that are sums of other values, or lie far beyond them."""

import numpy as np

from .._utils.arrays import Floats, Integers

_LARGEST_SHARE = 0.1  # Of the rows, that can be far or a block of totals
_GAP = 3  # Far values lie this many times as far from the middle as any other does.
_GAP_OF_A_BLOCK = 1.5  # The tail of a sorted file adjoins the other rows.
_ROUNDING = 1e-4  # Of a total
_ROWS_OF_A_TAIL = 20
_CHANCE_OF_A_GAP = 1e-4
_FIRST_ROWS, _LINKS_TO_JUDGE = 50, 200
_MOST_ROWS_OF_A_LINK = 25_000  # The sum of more rows is found by being far out.
_NOTHING = np.empty(0, np.int64)


def find_totals(values: Floats) -> Integers:
    """Totals and subtotals: below or above their rows, in a block at one end, or anywhere if they are far out."""
    if len(values) * _LARGEST_SHARE < 1:
        return _NOTHING
    values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])  # Exact, and keeps the sums finite.
    for in_order in (values, values[::-1]):
        sums = in_order.cumsum()
        for found in (_subtotals(in_order, sums), _block_at_the_end(in_order, sums)):
            if _are_like_no_others(in_order, found):
                return found if in_order is values else np.sort(len(values) - 1 - found)
    far = beyond_a_gap(values)
    are_sums = _are_like_no_others(values, far) and _is_once_or_twice(values[far].sum(), np.delete(values, far).sum())
    return far if are_sums else _NOTHING


def _are_like_no_others(values: Floats, rows: Integers) -> bool:
    """Among a few values that repeat, some are the sum of others by chance."""
    return len(rows) > 0 and len(np.setdiff1d(values[rows], np.delete(values, rows))) > len(rows) / 2


def starts_with_subtotals(values: Floats) -> bool:
    head = values[:_FIRST_ROWS]
    with np.errstate(over="ignore", invalid="ignore"):
        found = _chain(head, head.cumsum())
    return len(found) > 1 and _are_like_no_others(head, np.array(found))


def _is_once_or_twice(totals: Floats, of_the_rest: Floats) -> Floats:
    """Subtotals add up to the other rows, and with a grand total to twice that."""
    tolerance = _ROUNDING * np.abs(of_the_rest)
    return np.asarray((np.abs(totals - of_the_rest) < tolerance) | (np.abs(totals - 2 * of_the_rest) < tolerance))


def _chain(values: Floats, sums: Floats) -> list[int]:
    """Each row that is the sum of those since the last such row."""
    found: list[int] = []
    start, width = 0, _FIRST_ROWS
    while start < len(values) - 1:
        rows = slice(start + 1 + (not found), start + width)  # The first has two rows at least.
        since = sums[rows] - values[rows] - (sums[start - 1] if start else 0)
        hits = np.flatnonzero(np.abs(since - values[rows]) < _ROUNDING * np.abs(values[rows]))
        if len(hits):
            found.append(rows.start + int(hits[0]))
            start, width = found[-1] + 1, _FIRST_ROWS
            if len(found) == _LINKS_TO_JUDGE and not _are_like_no_others(values[:start], np.array(found)):
                return []  # Among zeros and ones, every second 1 is such a sum.
        elif width >= min(len(values) - start, _MOST_ROWS_OF_A_LINK):
            break
        else:
            width *= 8
    return found


def _subtotals(values: Floats, sums: Floats) -> Integers:
    """They reach to the end, or to a grand total."""
    found, last = _chain(values, sums), len(values) - 1
    if found and found[-1] == last - 1 and _is_once_or_twice(values[last], values[found].sum()):
        found.append(last)
    if found and found[-1] == last:
        return np.array(found)
    return np.array([last]) if _is_once_or_twice(values[last], sums[last - 1]) else _NOTHING


def _block_at_the_end(values: Floats, sums: Floats) -> Integers:
    """Of so many places to start, one may fit by chance. So it must fit to a small part of a single row."""
    first = len(values) - int(_LARGEST_SHARE * len(values))
    before = sums[first - 1 : -1]
    misses = np.abs(sums[-1] - np.array([[2], [3]]) * before).min(axis=0)
    start = first + int(misses.argmin())
    if misses.min() >= _ROUNDING * np.median(np.abs(values[start:])):
        return _NOTHING
    distances = _distances(values)
    is_apart = np.median(distances[start:]) > _GAP_OF_A_BLOCK * distances[:start].max()
    return np.arange(start, len(values)) if is_apart else _NOTHING


def _distances(values: Floats) -> Floats:
    halves = values / 2  # Their differences stay finite.
    return np.asarray(np.abs(halves - np.median(halves[:: len(halves) // 10_000 + 1])))


def beyond_a_gap(values: Floats) -> Integers:
    distances = _distances(values)
    n_tried = int(_LARGEST_SHARE * len(values)) + 1
    falling = np.sort(np.partition(distances, -n_tried)[-n_tried:])[::-1]
    gaps = np.flatnonzero((falling[:-1] / _GAP > falling[1:]) & (falling[1:] > 0))
    return np.flatnonzero(distances >= falling[gaps[-1]]) if len(gaps) else _NOTHING


def is_beyond_any_tail(values: Floats, rows: Integers) -> bool:
    """Whether the gap below these far rows is too wide for a Pareto tail through the next rows.

    In such a tail, the k-th gap between the logarithms, times k, has one exponential law for all k (Renyi, 1953).
    """
    if len(rows) == 0:
        return False
    falling = np.sort(_distances(values))[::-1][len(rows) - 1 : len(rows) + _ROWS_OF_A_TAIL + 1]
    logs = np.log(falling[falling > 0])
    first, *others = -np.diff(logs) * np.arange(len(rows), len(rows) + len(logs) - 1)
    return len(others) == _ROWS_OF_A_TAIL and (sum(others) / (first + sum(others))) ** len(others) < _CHANCE_OF_A_GAP
