"""The columns of a panel that are the same in all groups at each time, such as a holiday. Each is one series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._data.encoded_target import Output
from ..._data.notices import Notice
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned
from ..._data.strata import Strata
from ..._utils.arrays import Array, Floats, Integers, Label
from ..._utils.text import listed
from ..._utils.threads import Spread
from .fit import AdditiveFit
from .null import Null, SignFlippedNull
from .procedure import Products, Scan, Search
from .question import pose_question, within_strata
from .scanner import Scanner
from .search import TableSearch
from .targets import Target

_FEWEST_PERIODS = 20
_SHARED_ROWS = 0.5  # With fewer rows in periods that several groups have, the periods tell nothing.


def shares_periods(shuffle: Shuffle) -> bool:
    return bool((np.bincount(shuffle.times)[shuffle.times] > 1).mean() >= _SHARED_ROWS)


def first_rows(shuffle: Shuffle) -> Integers:
    """Of each period."""
    return np.unique(shuffle.times, return_index=True)[1]


def series_columns(binned: Binned | SparseBinned, shuffle: Shuffle) -> Integers:
    if not shuffle.is_panel or not shares_periods(shuffle):
        return np.empty(0, np.int64)
    is_candidate = binned.n_bins > 1
    if isinstance(binned, SparseBinned):  # A series fills a whole period.
        is_candidate &= np.diff(binned.bounds) >= np.bincount(shuffle.times).min()
    first_of_own = first_rows(shuffle)[shuffle.times]
    codes = ((column, binned.column(column)[0]) for column in np.flatnonzero(is_candidate).tolist())
    return np.array([column for column, values in codes if np.array_equal(values, values[first_of_own])], np.int64)


def why_series_are_untested(shuffle: Shuffle, *, has_given: bool) -> str | None:
    if not shuffle.is_panel:
        return None
    if (n_periods := int(shuffle.times.max()) + 1) < _FEWEST_PERIODS:
        return f"{n_periods} periods are too few to accept it. It takes at least {_FEWEST_PERIODS}."
    if has_given:
        return "the periods' levels are taken out with the given columns. Test it on a table of the periods' means."
    return None


def notices(shuffle: Shuffle, untested: list[Label], why: str | None) -> list[Notice]:
    if shuffle.is_panel and not shares_periods(shuffle):
        message = (
            "Most times in order occur in one group only, so seasons and common shocks cannot be taken out, and "
            "columns that share them get accepted. Round order to periods that the groups share, such as weeks."
        )
        return [Notice("panel", [], message)]
    message = (
        f"Not tested: {listed(untested)}. Such a column is the same in all groups at each time, so it is one series, "
        f"and {why}"
    )
    return [Notice("one_series", untested, message)] if untested else []


def search_of_periods(
    table: ShardedTable, targets: list[Target], series: Integers, *, shuffle: Shuffle, null: Null, spread: Spread
) -> Search:
    """A search of its own, on a table with a row for each period."""
    rows, by_group = first_rows(shuffle), replace(table.examples, strata=Strata(shuffle.blocks))
    courses = Strata(shuffle.blocks, shuffle.times).courses(*within_strata(targets, by_group))
    periods = Shard(
        binned=table.examples.binned.take(series).take_rows(rows),
        outputs=[Output(pd.Series(course), is_classes=False) for course in courses],
        strata=Strata(np.zeros(len(rows), np.int64)),
    )
    of_periods = ShardedTable.of_one_shard(periods, table.shards.display)
    fit = AdditiveFit(of_periods, pose_question(of_periods, follows_a_column=None).targets)
    one_series = Shuffle("circular", len(rows), np.zeros(len(rows), np.int64))
    return TableSearch(fit, Scanner(SignFlippedNull(periods, one_series, null.n_lanes, null.seed + 1), spread))


class PanelSearch:
    """Two searches as one: within the groups, and for the `series` columns against the periods' means."""

    has_pairs = False

    def __init__(self, within: Search, of_periods: Search, series: Integers) -> None:
        self._within, self._of_periods, self._series = within, of_periods, series

    def scan(self, columns: Integers) -> Scan | None:
        is_series = np.isin(columns, self._series)
        parts = [
            (places, scan)
            for search, places, part in self._parts(columns, is_series)
            if (scan := search.scan(part)) is not None
        ]
        if not parts:
            return None
        lanes = np.full((len(columns), parts[0][1].lanes.shape[1]), -np.inf, np.float32)
        found_by: Array = np.full(len(columns), None)
        signs = np.zeros(len(columns), np.int64)
        for places, scan in parts:
            lanes[places], found_by[places], signs[places] = scan.lanes, scan.found_by, scan.signs
        return Scan(columns=columns, lanes=lanes, found_by=found_by, signs=signs)

    def pairs(self, columns: Integers) -> list[Products]:
        return []

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        return min(search.explain(part) for search, _, part in self._parts(columns, np.isin(columns, self._series)))

    def shares_explained(self) -> Floats:
        """A series explains a share of the variance among the periods."""
        shares = self._within.shares_explained()
        shares[:, self._series] = self._of_periods.shares_explained()
        return shares

    def _parts(self, columns: Integers, is_series: Array) -> list[tuple[Search, Integers, Integers]]:
        """Each search that has some of the columns, their places, and what it calls them."""
        parts = [
            (self._within, np.flatnonzero(~is_series), columns[~is_series]),
            (self._of_periods, np.flatnonzero(is_series), np.searchsorted(self._series, columns[is_series])),
        ]
        return [part for part in parts if len(part[1])]
