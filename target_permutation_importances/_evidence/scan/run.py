"""The default test of `select`, from checked data to a verdict."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._data.binning import bin_columns
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output
from ..._data.notices import Notice
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned, as_large_sparse, bin_sparse
from ..._utils.arrays import Floats, Integers, Label
from ..._utils.text import listed
from ..._utils.threads import Spread
from . import panels
from .baseline import Baseline
from .null import PanelNull, null_for
from .pairs import MOST_COLUMNS_FOR_ALL_PAIRS
from .procedure import Search, Verdict, judge, looks_in_rounds, n_lanes_for
from .question import Question, pose_question
from .search import BinSearch
from .views import mean_views

_FEWEST_ROWS_FOR_PAIRS = 50  # Their test is not exact, and on fewer rows it shows.


class Outcome(NamedTuple):
    verdict: Verdict
    shares_explained: Floats  # Lanes x columns, of which lane 0 is the real target
    left_out: dict[str, str]  # What, and why
    weights_follow_a_column: bool
    series: Integers  # In a panel: the columns that were tested against the periods' means
    notices: list[Notice]


def bin_dataset(dataset: Dataset, spread: Spread) -> Binned | SparseBinned:
    if (by_column := as_large_sparse(dataset.features.values)) is not None:
        return bin_sparse(by_column)
    return bin_columns(dataset.text_columns.read(dataset.features.values), spread)


def run_scan(
    dataset: Dataset,
    binned: Binned | SparseBinned,
    outputs: list[Output],
    shuffle: Shuffle,
    spread: Spread,
    *,
    alpha: float,
    fdr: float,
    seed: int,
) -> Outcome:
    left_out = _left_out(binned, shuffle)
    question = pose_question(dataset, binned, outputs, shuffle, spread, seed)
    baseline = question.baseline()
    null = null_for(question.shuffle, baseline, n_lanes_for(alpha), seed)
    search: Search = BinSearch(binned, question.views_on(baseline), null, spread, has_pairs="pairs" not in left_out)

    series = panels.series_columns(binned, shuffle)
    untested = series if shuffle.times.max() + 1 < panels.FEWEST_PERIODS else series[:0]
    if len(series) > len(untested):
        of_periods = _search_of_periods(binned.take(series), question, spread, n_lanes=null.n_lanes, seed=seed)
        search = panels.PanelSearch(search, of_periods, series)

    shares_explained = search.shares_explained()
    looks = looks_in_rounds(search, np.setdiff1d(np.flatnonzero(binned.n_bins > 1), untested), alpha)
    return Outcome(
        verdict=judge(looks, dataset.n_columns, alpha=alpha, fdr=fdr),
        shares_explained=shares_explained,
        left_out=left_out,
        weights_follow_a_column=question.weights_follow_a_column,
        series=np.setdiff1d(series, untested),
        notices=_panel_notices(shuffle, [dataset.features.labels[position] for position in untested]),
    )


def _search_of_periods(series: Binned, question: Question, spread: Spread, *, n_lanes: int, seed: int) -> Search:
    rows, shuffle = panels.first_rows(question.shuffle), question.shuffle
    courses = Baseline(shuffle.blocks, shuffle.times).courses(*question.within_groups())
    ones, one_group = np.ones(len(rows), np.float32), np.zeros(len(rows), np.int64)
    views = mean_views(
        [Output(pd.Series(course), is_classes=False) for course in courses], ones, ones, Baseline(one_group)
    )
    null = PanelNull(Shuffle("circular", len(rows), one_group), Baseline(one_group), n_lanes, seed + 1)
    return BinSearch(series.take_rows(rows), views, null, spread, has_pairs=False)


def _panel_notices(shuffle: Shuffle, untested: list[Label]) -> list[Notice]:
    if shuffle.is_panel and not panels.shares_periods(shuffle):
        message = (
            "Most times in order occur in one group only, so seasons and common shocks cannot be taken out, and "
            "columns that share them get accepted. Round order to periods that the groups share, such as weeks."
        )
        return [Notice("panel", [], message)]
    message = (
        f"Not tested: {listed(untested)}. Such a column is the same in all groups at each time, so it is one series, "
        f"and {shuffle.times.max() + 1} periods are too few to accept it. It takes at least {panels.FEWEST_PERIODS}."
    )
    return [Notice("few_periods", untested, message)] if untested else []


def _left_out(binned: Binned | SparseBinned, shuffle: Shuffle) -> dict[str, str]:
    if isinstance(binned, SparseBinned):
        return {"pairs": "large sparse data"}
    if shuffle.n_rows < _FEWEST_ROWS_FOR_PAIRS:
        return {"pairs": f"fewer than {_FEWEST_ROWS_FOR_PAIRS} rows"}
    if shuffle.kind != "rows":
        return {"pairs": "dependent rows"}
    if len(binned.n_bins) > MOST_COLUMNS_FOR_ALL_PAIRS:
        return {"pairs without an accepted column": f"more than {MOST_COLUMNS_FOR_ALL_PAIRS:,} columns"}
    return {}
