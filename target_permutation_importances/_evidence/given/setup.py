"""From the given columns of a call to its fit: the limits, the strata, and the columns that need no test."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..._data.binned import Binned
from ..._data.binning import Levels
from ..._data.dataset import Dataset
from ..._data.given import MOST_FLAGGED_LEVELS, ColumnReader
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned
from ..._data.strata import Strata
from ..._utils.arrays import Array, Integers, Label
from ..._utils.text import listed
from ..scan.residuals import Residuals
from ..scan.targets import Errors, Target
from .columns import describe_given
from .fit import GivenFit, RowTraits
from .regression import Regression

_MOST_REQUIRED_TERMS, _ROWS_PER_REQUIRED_TERM = 2000, 3
_ROWS_PER_EVENT, _ROWS_PER_GROUP = 8, 4
_ROWS_TO_TRY, _ROWS_PER_VALUE = 2000, 3


def check_given(dataset: Dataset, given: list[int]) -> None:
    """What can be refused before any row is coded."""
    labels = dataset.features.labels
    if ids := [labels[position] for position in given if position in dataset.text.found.untested]:
        raise ValueError(
            f"The given column {ids[0]!r} holds text in which most rows have a value of their own, so nothing would "
            "be left to test. Convert it to numbers or dates, or leave it out."
        )
    _check_room(len(given), dataset.n_rows, [labels[position] for position in given])


def absorbed_levels(binned: Binned | SparseBinned, given: list[int]) -> dict[int, Integers]:
    """By position, a code per row for each given category that has too many levels for a flag each."""
    absorbed = {}
    for position in (position for position in given if not binned.is_ordered[position]):
        assert isinstance(binned, Binned)
        levels, n_levels = binned.column(position)
        rule: Levels = binned.binner.rules[position]
        # The binner makes one level of all that have a single row. Each has an effect of its own all the same.
        is_pooled = rule.numbers[-2] not in rule.numbers[:-2] and rule.numbers[-2] != rule.numbers[-1]
        alone = np.flatnonzero(levels == rule.numbers[-2]) if is_pooled else np.empty(0, np.int64)
        if n_levels + len(alone) - 1 > MOST_FLAGGED_LEVELS or n_levels > MOST_FLAGGED_LEVELS:
            absorbed[position] = levels.copy()
            absorbed[position][alone] = n_levels + np.arange(len(alone))
    return absorbed


def with_absorbed(table: ShardedTable, absorbed: dict[int, Integers], labels: list[Label]) -> ShardedTable:
    strata = table.examples.strata
    for position, levels in absorbed.items():
        if strata is None or not strata.groups.any():
            strata = Strata(levels)
        elif strata.crossed is None:
            strata = replace(strata, crossed=levels)
        else:
            raise ValueError(
                f"The given column {labels[position]!r} has {len(np.unique(levels)):,} levels. At most two categories "
                f"of more than {MOST_FLAGGED_LEVELS} levels can be taken out, and the groups of a question "
                "inside groups count among them. Merge its rare levels."
            )
    return table.with_shard(strata=strata) if absorbed else table


def fit_given(
    table: ShardedTable,
    targets: list[Target],
    shuffle: Shuffle,
    *,
    given: dict[int, Label],
    absorbed: Collection[int],
    tested: Integers,
    seed: int,
    is_additive: bool = False,
) -> GivenFit:
    """`given` has each given column's label by its position."""
    columns = describe_given(table.fit_sample, list(given), absorbed)
    regression = Regression(table, targets)
    traits = RowTraits(
        n_telling=_n_telling_rows(regression.residuals, shuffle),
        are_exchangeable=shuffle.kind == "rows",
        has_amounts=len(targets) == 1 and has_amounts(table.fit_sample),
    )
    _check_room(sum(len(column.required) for column in columns), traits.n_telling, list(given.values()))
    return GivenFit(regression, columns, tested, traits, seed=seed, is_additive=is_additive)


def has_amounts(sample: Shard) -> bool:
    is_events = sample.exposure is not None or sample.event is not None
    return not is_events and bool(2 * sample.outputs[0].values.nunique() > sample.n_rows)


def _n_telling_rows(residuals: Residuals, shuffle: Shuffle) -> int:
    n_rows, strata = residuals.table.n_rows, residuals.table.examples.strata
    for codes in [] if strata is None else [strata.groups, strata.crossed]:
        n_rows -= 0 if codes is None else len(np.unique(codes))
    n_events = int(residuals.errors.total(_count_signs).min(axis=1).max())
    n_rows = min(n_rows, _ROWS_PER_EVENT * n_events)
    if shuffle.groups is not None and not shuffle.is_within:
        return min(n_rows, max(_ROWS_PER_GROUP * (int(shuffle.groups.max()) + 1), n_rows // _ROWS_PER_GROUP))
    return n_rows


def _count_signs(errors: list[Errors]) -> Integers:
    return np.array([[np.count_nonzero(left.values > 0), np.count_nonzero(left.values < 0)] for left in errors])


def _check_room(n_terms: int, n_telling: int, labels: list[Label]) -> None:
    room = max(n_telling // _ROWS_PER_REQUIRED_TERM - 2, 0)
    if n_terms > min(room, _MOST_REQUIRED_TERMS):
        limit = (
            f"the data has room for {room:,}"
            if room < _MOST_REQUIRED_TERMS
            else f"the limit is {_MOST_REQUIRED_TERMS:,}"
        )
        raise ValueError(
            f"There are too many given columns or levels: {listed(labels)} take {n_terms:,} terms, and {limit}. Give "
            "fewer, merge rare levels, or give a model's out-of-fold prediction from them as one column."
        )


def determined_columns(sample: Shard, read: ColumnReader, given: list[int], tested: Integers) -> dict[int, int | None]:
    """For each column that the given ones determine, the one that does, or `None` if it takes several."""
    assert sample.given is not None
    determined: dict[int, int | None] = {}
    for position in given if isinstance(sample.binned, Binned) else []:
        is_ordered = bool(sample.binned.is_ordered[position])
        values = read(position) if is_ordered else sample.binned.column(position)[0]
        functions = _functions_of(values, is_ordered, sample.dense, np.setdiff1d(tested, list(determined)).astype(int))
        determined |= dict.fromkeys(functions.tolist(), position)
    return dict.fromkeys(np.intersect1d(sample.given.determined, tested).tolist()) | determined


def _functions_of(values: Array, is_ordered: bool, binned: Binned, columns: Integers) -> Integers:
    """Those of the columns that are recodings of these values, or only rise or fall with them."""
    n_rows = len(values)
    for step in (n_rows // _ROWS_TO_TRY + 1, 1):  # A few rows rule out most columns.
        rows = np.arange(0, n_rows, step)
        ranks = np.unique(values[rows], return_inverse=True)[1]
        order = np.argsort(ranks, kind="stable")
        is_new_value, repeats = np.diff(ranks[order]) != 0, step > 1 or (ranks.max() + 1) * _ROWS_PER_VALUE <= n_rows
        is_kept = np.zeros(len(columns), bool)
        for places in np.array_split(np.arange(len(columns)), len(columns) * len(rows) // 2**22 + 1):
            changes = np.diff(_codes(binned, columns[places], rows[order]), axis=1) != 0
            n_changes = np.count_nonzero(changes, axis=1)
            is_monotone = (n_changes < binned.n_bins[columns[places]]) & is_ordered
            may_recode = repeats and not is_new_value.all()
            is_kept[places] = ~(changes & ~is_new_value).any(axis=1) & (is_monotone | may_recode)
            is_kept[places] &= (n_changes > 0) | (step > 1)
        columns = columns[is_kept]
        if len(columns) == 0:
            break
    return columns


def _codes(binned: Binned, columns: Integers, rows: Integers) -> Integers:
    codes: Integers = binned.codes[np.ix_(columns, rows)]
    is_category = binned.level_slot[columns] >= 0
    if is_category.any():
        codes = codes.astype(np.int32)
        codes[is_category] = binned.levels[np.ix_(binned.level_slot[columns[is_category]], rows)]
    return codes
