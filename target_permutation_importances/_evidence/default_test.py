"""The default of `select`: the scan, the pairs and the forest's last look, sharing one error rate."""

from typing import NamedTuple

import numpy as np

from .._data.binned import Binned
from .._data.binning import bin_columns
from .._data.dataset import Dataset
from .._data.encoded_target import Output
from .._data.shuffles import Shuffle
from .._data.sparse_binning import SparseBinned, as_large_sparse, bin_sparse
from .._execution.engine import Engine
from .._stats.significance import at_most, benjamini_hochberg
from .._utils.arrays import Floats
from .evidence import Combined, Evidence, combine
from .scan.pairs import MOST_COLUMNS_FOR_ALL_PAIRS
from .scan.rounds import ScanPlan, scan_in_rounds
from .scan.targets import target_views, weigh_rows
from .shadows.history import History
from .shadows.last_look import last_look, last_look_trials

# Parts of `alpha`. The scan has the rest, and the part of whatever is left out.
_PAIR_SHARE, _FOREST_SHARE = 0.15, 0.2
_FEWEST_ROWS = 50  # Neither the forest's test nor that of the pairs is exact, and on fewer rows it shows.
_MOST_COLUMNS_FOR_FOREST = 3000


class Outcome(NamedTuple):
    looks: list[Evidence]
    history: History
    left_out: dict[str, str]  # What, and why


def bin_dataset(engine: Engine, dataset: Dataset) -> Binned | SparseBinned:
    with engine.progress.doing("Binning"):
        if (by_column := as_large_sparse(dataset.features.values)) is not None:
            return bin_sparse(by_column)
        return bin_columns(dataset.text_columns.read(dataset.features.values), engine.spread)


def default_test(
    engine: Engine,
    dataset: Dataset,
    binned: Binned | SparseBinned,
    outputs: list[Output],
    shuffle: Shuffle,
    *,
    alpha: float,
    seed: int,
    has_forest: bool = True,
) -> Outcome:
    is_weighted = dataset.weights is not None and bool(np.ptp(dataset.weights))
    left_out = _left_out(dataset, shuffle, is_weighted)
    if isinstance(binned, SparseBinned):
        left_out = dict.fromkeys(("pairs", "forest"), "large sparse data")
    forest_share = _FOREST_SHARE if has_forest and "forest" not in left_out else 0
    pair_share = 0 if "pairs" in left_out else _PAIR_SHARE

    with engine.progress.doing("Scanning"):
        views = target_views(outputs)
        weights, scan_shuffle = weigh_rows(dataset.weights if is_weighted else None, views[0].values, shuffle)
        plan = ScanPlan(
            alpha=alpha,
            scan_share=1 - forest_share - pair_share,
            pair_share=pair_share,
            shuffle=scan_shuffle,
            seed=seed,
        )
        looks = scan_in_rounds(binned, views, weights, plan, engine.spread)

    history = History(np.empty((0, dataset.n_columns)), np.empty((0, dataset.n_columns)))
    if forest_share and isinstance(binned, Binned):
        is_open = ~at_most(combine(looks, dataset.n_columns).p_fwer, alpha) & (binned.n_bins > 1)
        trials = last_look_trials(binned, views[0].values, shuffle, seed)
        forest_looks, history = last_look(engine, trials, np.flatnonzero(is_open), alpha=alpha, share=forest_share)
        looks += forest_looks
    return Outcome(looks, history, left_out)


def _left_out(dataset: Dataset, shuffle: Shuffle, is_weighted: bool) -> dict[str, str]:
    if dataset.n_rows < _FEWEST_ROWS:
        return dict.fromkeys(("pairs", "forest"), f"fewer than {_FEWEST_ROWS} rows")
    reasons = {}
    if shuffle.kind != "rows":
        reasons["pairs"] = "dependent rows"
    elif dataset.n_columns > MOST_COLUMNS_FOR_ALL_PAIRS:
        reasons["pairs without an accepted column"] = f"more than {MOST_COLUMNS_FOR_ALL_PAIRS:,} columns"
    if is_weighted:
        reasons["forest"] = "unequal weights"
    elif dataset.n_columns > _MOST_COLUMNS_FOR_FOREST:
        reasons["forest"] = f"more than {_MOST_COLUMNS_FOR_FOREST:,} columns"
    return reasons


def adjusted_p_values(combined: Combined, alpha: float) -> tuple[Floats, Floats]:
    """`p_fwer` and `p_fdr`."""
    is_accepted = at_most(combined.p_fwer, alpha)
    p_fwer = np.where(is_accepted, np.minimum(combined.p_fwer, alpha), combined.p_fwer)  # Against rounding
    # What any look accepts is a discovery, which lowers the bar for the next.
    p_single = np.where(is_accepted, np.minimum(combined.p_single, p_fwer / len(p_fwer)), combined.p_single)
    return p_fwer, np.minimum(benjamini_hochberg(p_single), p_fwer)
