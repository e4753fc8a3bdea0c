"""The default test of `select`, from checked data to a verdict."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._data.binning import bin_columns
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned, as_large_sparse, bin_sparse
from ..._stats.weights import split_weights
from ..._utils.arrays import Floats
from ..._utils.threads import Spread
from .null import Null
from .pairs import MOST_COLUMNS_FOR_ALL_PAIRS
from .procedure import Verdict, judge, looks_in_rounds, n_lanes_for
from .scanner import Scanner
from .search import BinSearch
from .targets import Target
from .vectors import LANES
from .views import independence_views, mean_views, weigh_groups

_FEWEST_ROWS_FOR_PAIRS = 50  # Their test is not exact, and on fewer rows it shows.
# Weights count as following a column if one of them scores better than in all but a few of so many shuffles.
_LANES_FOR_WEIGHTS, _SHUFFLES_AS_GOOD = 2 * LANES, 5


class Outcome(NamedTuple):
    verdict: Verdict
    shares_explained: Floats  # Lanes x columns, of which lane 0 is the real target
    left_out: dict[str, str]  # What, and why
    is_about_mean: bool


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
    views, shuffle, is_about_mean = _views(dataset, binned, outputs, shuffle, spread, seed)
    null = Null(shuffle, n_lanes_for(alpha), seed)
    search = BinSearch(binned, views, null, spread, has_pairs="pairs" not in left_out)
    shares_explained = search.shares_explained()
    looks = looks_in_rounds(search, np.flatnonzero(binned.n_bins > 1), alpha)
    return Outcome(judge(looks, dataset.n_columns, alpha=alpha, fdr=fdr), shares_explained, left_out, is_about_mean)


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


def _views(
    dataset: Dataset, binned: Binned | SparseBinned, outputs: list[Output], shuffle: Shuffle, spread: Spread, seed: int
) -> tuple[list[Target], Shuffle, bool]:
    """The views of the target, their shuffle, and whether the null is about the mean alone."""
    ones = np.ones(dataset.n_rows, np.float32)
    is_weighted = dataset.weights is not None and bool(np.ptp(dataset.weights))
    if not is_weighted and shuffle.kind != "between_groups":
        return independence_views(outputs, ones, ones, shuffle.blocks), shuffle, False

    tamed = independence_views(outputs, ones, ones, np.zeros(dataset.n_rows, np.uint8))[0].errors
    of_groups, shuffle = weigh_groups(tamed, shuffle)
    moving, staying = (ones, ones) if dataset.weights is None else split_weights(dataset.weights, tamed)
    if is_weighted and _follow_a_column(staying, binned, spread, seed):
        return mean_views(outputs, moving, staying * of_groups, shuffle.blocks), shuffle, True
    # Weights that no column follows are part of the target, and are shuffled with it.
    return independence_views(outputs, (moving * staying).astype(np.float32), of_groups, shuffle.blocks), shuffle, False


def _follow_a_column(weights: Floats, binned: Binned | SparseBinned, spread: Spread, seed: int) -> bool:
    """Scan the weights as if they were the target. A false alarm costs only the taming of outliers."""
    columns, ones = np.flatnonzero(binned.n_bins > 1), np.ones(len(weights), np.float32)
    if np.ptp(weights) < 1e-6 or len(columns) == 0:
        return False
    views = independence_views(
        [Output(pd.Series(weights), is_classes=False)], ones, ones, np.zeros(len(ones), np.uint8)
    )
    residuals = [residual for view in views if (residual := view.residual()) is not None]
    null = Null(Shuffle("rows", len(weights)), _LANES_FOR_WEIGHTS, seed)
    real, *draws = Scanner(binned, null, spread)(columns, residuals).lanes.max(axis=0)
    return bool(np.count_nonzero(draws >= real) <= _SHUFFLES_AS_GOOD)
