"""A column of IDs whose groups share their level of the target, and of other columns."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..._utils.arrays import Array, Booleans, Floats, Integers, Label
from ..features import column_of, take_rows, value_codes
from .sample import Sample, standard

_FEWEST_GROUPS, _MANY_GROUPS = 8, 60
_FEWEST_REPEATS = 40  # Rows that are not the first of their group
_MOST_CANDIDATES = 300
_ROWS_TO_TELL_WHOLE = 50
_FEWEST_WITH_ID = 0.7  # Of the rows
_LEVEL = 0.002
# The shares of variance that must lie between the groups.
_OF_TARGET, _OF_COLUMN = 0.04, 0.25
_LARGEST_GROUP = 0.3  # Of the rows. A category is often more lopsided; an ID seldom is.


class Grouping(NamedTuple):
    position: int
    codes: Integers
    is_clustered: Booleans  # Per column
    has_constant: bool  # Some other column never varies inside a group

    def within(self, values: Floats) -> Floats:
        means = np.array([np.bincount(self.codes, row) for row in values]) / np.bincount(self.codes)
        return standard(values - means[:, self.codes])


def find_grouping(sample: Sample) -> Grouping | None:
    """The ID that ties the most columns together."""
    found = []
    for position in _candidates(sample):
        if not _may_tie_targets(sample, position):
            continue
        codes, distinct, is_ordered = _codes_of(column_of(sample.table, position))
        has_id = codes >= 0
        sizes = np.bincount(codes[has_id])
        if has_id.mean() < _FEWEST_WITH_ID or len(sizes) < _FEWEST_GROUPS or sizes.max() > _LARGEST_GROUP * len(codes):
            continue
        is_whole_data = sample.rows[-1] < len(sample.rows)
        is_mostly_alone = is_whole_data and np.count_nonzero(sizes == 1) > len(codes) / 2
        if is_mostly_alone or sizes.sum() - len(sizes) < _FEWEST_REPEATS:
            continue
        share, p_value, _ = _between_groups(sample.target_ranks.compress(has_id, axis=1), codes[has_id], is_ordered)
        if share.mean() < _OF_TARGET or p_value.min() * len(p_value) > _LEVEL:
            continue
        share, p_value, is_constant = _between_groups(sample.ranks[:, has_id], codes[has_id], is_ordered)
        is_clustered = (share > _OF_COLUMN) & (p_value * len(share) < _LEVEL)
        is_clustered[position] = False
        has_constant = bool((is_constant & is_clustered).any())
        if has_constant or (is_clustered.any() and _looks_like_ids(sample.labels[position], distinct, is_ordered)):
            found.append(Grouping(position, np.where(has_id, codes, len(distinct)), is_clustered, has_constant))
    return max(found, key=lambda grouping: grouping.is_clustered.sum(), default=None)


def _may_tie_targets(sample: Sample, position: int) -> bool:
    """A quick and lenient first look, which rules out most columns of whole numbers."""
    X = sample.table
    codes = _quick_codes(X[:, position].copy() if isinstance(X, np.ndarray) else column_of(X, position).to_numpy())
    if codes.min() < 0:
        return True
    sizes = np.bincount(codes)
    shares, n_groups = 1 / np.maximum(sizes, 1), np.count_nonzero(sizes)
    explained = sum(np.bincount(codes, ranks) ** 2 @ shares for ranks in sample.target_ranks) / len(sample.target_ranks)
    return bool(explained - n_groups >= _OF_TARGET / 2 * (len(codes) - n_groups))


def _quick_codes(values: Array) -> Integers:
    """Whole numbers that lie close together need no hashing."""
    if values.dtype.kind in "iuf" and abs(least := float(values.min())) < 2**31 and values.max() < least + len(values):
        return np.asarray(values.astype(np.intp) - int(least))
    return np.asarray(pd.factorize(values)[0])


def _codes_of(column: pd.Series) -> tuple[Integers, pd.Index, bool]:
    """Text that is all numbers is judged as numbers, since a rating may be stored either way."""
    codes, distinct, is_ordered = value_codes(column)
    numbers = pd.to_numeric(pd.Series(np.asarray(distinct, object)), errors="coerce") if not is_ordered else None
    if numbers is None or numbers.isna().any():
        return codes, distinct, is_ordered
    return value_codes(numbers.reindex(codes))


def _looks_like_ids(name: Label, distinct: pd.Index, is_ordered: bool) -> bool:
    """Whether values look handed out. Any real category, such as a district, also ties other columns together."""
    if re.search(r"(?i:\bid\b|_id|id_|group)|[a-z]I[dD]", str(name)):
        return True
    if not is_ordered:
        return bool(distinct.astype(str).str.contains(r"\d").all()) or len(distinct) >= _MANY_GROUPS
    steps = np.diff(np.asarray(distinct, np.float64))
    return bool((steps == steps.min()).mean() > 0.9 or distinct[0] >= 1000)


def _candidates(sample: Sample) -> list[int]:
    """Text, categories and whole numbers."""
    head = pd.DataFrame(take_rows(sample.table, np.arange(min(len(sample.rows), _ROWS_TO_TELL_WHOLE))))
    kinds = np.array([dtype.kind for dtype in head.dtypes])
    is_whole = np.isin(kinds, ["i", "u"])
    floats = head.iloc[:, kinds == "f"].to_numpy(np.float64, na_value=np.nan)
    is_whole[kinds == "f"] = ((floats == np.round(floats)) | np.isnan(floats)).all(axis=0)
    is_candidate = (is_whole | ~sample.binned.is_ordered) & (sample.binned.n_bins >= _FEWEST_GROUPS)
    return [int(position) for position in np.flatnonzero(is_candidate)[:_MOST_CANDIDATES]]


def _between_groups(values: Floats, codes: Integers, is_ordered: bool) -> tuple[Floats, Floats, Booleans]:
    """For each row of `values`: the share of its variance between groups, the p-value, and if none is within them.

    Groups that have an order are compared with their neighbours, so that a smooth effect counts for nothing.
    """
    sizes = np.bincount(codes)
    means = np.array([np.bincount(codes, row) for row in values]) / sizes
    n_within, n_between = len(codes) - len(sizes), len(sizes) - 1.0
    within = np.maximum((values.var(axis=1) * len(codes) - means**2 @ sizes) / n_within, 1e-6)
    if is_ordered:
        # A few steps between neighbours are thresholds, and no sign of groups.
        steps = np.diff(means, axis=1) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
        upper_quartile = np.sort(steps)[:, round(0.75 * (steps.shape[1] - 1))]
        between = np.where(upper_quartile > within, steps.mean(axis=1), 0)
        n_between *= 2 / 3  # Neighbouring steps overlap.
    else:
        between = means**2 @ sizes / n_between
    return (between - within) / sizes.mean(), special.fdtrc(n_between, n_within, between / within), within < 1e-4
