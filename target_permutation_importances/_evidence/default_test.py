"""The default test of `select`, from checked data to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._data.binned import Binned
from .._data.binning import bin_columns
from .._data.dataset import Dataset
from .._data.encoded_target import Output
from .._data.notices import Notice
from .._data.sharded.table import LargeTable
from .._data.shuffles import Shuffle
from .._data.sparse_binning import SparseBinned, as_large_sparse, bin_sparse
from .._data.units import Units
from .._utils.arrays import Floats, Integers
from .._utils.seeds import SAMPLE_STREAM, run_rng
from .._utils.threads import Spread
from .conditional.adjustment import Adjustment, adjust
from .conditional.features import functions_of
from .conditional.search import GivenSearch
from .large.question import pose_question as pose_large_question
from .large.scanner import NULL_ROWS, LargeScanner
from .large.search import LargeSearch
from .large.views import View
from .scan import panels
from .scan.blocks import BlockSearch
from .scan.null import null_for
from .scan.pairs import MOST_COLUMNS_FOR_ALL_PAIRS
from .scan.procedure import Search, Verdict, judge, looks_in_rounds, n_lanes_for
from .scan.question import LANES_FOR_WEIGHTS, pose_question, weights_follow_a_column, weights_stand_out
from .scan.search import BinSearch

_FEWEST_ROWS_FOR_PAIRS = 50  # Their test is not exact, and on fewer rows it shows.
_ROWS_FOR_A_FIT = 30_000  # Of a large table


@dataclass(frozen=True, kw_only=True)
class Plan:
    dataset: Dataset
    outputs: list[Output]
    shuffle: Shuffle
    units: Units
    given: Sequence[int] = ()
    alpha: float
    fdr: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    shares_explained: Floats  # Lanes x columns, of which lane 0 is the real target
    left_out: dict[str, str]  # What, and why
    weights_follow_a_column: bool
    series: Sequence[int] = ()  # In a panel: the columns that were tested against the periods' means
    notices: Sequence[Notice] = ()
    adjustment: Adjustment | None = None
    determined: dict[int, int | None] = field(default_factory=dict)  # By which given column, or by several


def bin_dataset(dataset: Dataset, spread: Spread, *, may_stay_sparse: bool = True) -> Binned | SparseBinned:
    if may_stay_sparse and (by_column := as_large_sparse(dataset.features.values)) is not None:
        return bin_sparse(by_column)
    return bin_columns(dataset.text_columns.read(dataset.features.values), spread)


def default_test(plan: Plan, binned: Binned | SparseBinned, spread: Spread) -> Outcome:
    dataset, n_lanes = plan.dataset, n_lanes_for(plan.units.count, plan.alpha)
    left_out = _left_out(plan, binned)
    follow = None if plan.given else partial(weights_follow_a_column, binned, spread, plan.seed)
    question = pose_question(dataset, plan.outputs, plan.shuffle, follow)
    baseline = question.baseline()
    null = null_for(question.shuffle, baseline, n_lanes, plan.seed)
    tested = np.setdiff1d(np.flatnonzero(binned.n_bins > 1), np.array(plan.given, np.int64))
    series = np.intersect1d(panels.series_columns(binned, plan.shuffle), tested)
    why_not = panels.why_series_are_untested(plan.shuffle, has_given=bool(plan.given))
    untested, series = (series, series[:0]) if why_not else (series[:0], series)
    tested = np.setdiff1d(tested, untested)

    search: Search
    adjustment = None
    determined: dict[int, int] = {}
    if plan.given:
        assert isinstance(binned, Binned)
        adjustment = adjust(dataset, plan.given, question, plan.seed)
        for position, column in zip(plan.given, adjustment.columns, strict=True):
            determined |= dict.fromkeys(functions_of(column, binned, tested).tolist(), position)
            tested = np.setdiff1d(tested, list(determined)).astype(np.int64)
        X = dataset.text_columns.read(dataset.features.values)
        is_amount = not dataset.kind_of_events and all(map(_is_amount, plan.outputs))
        search = given_search = GivenSearch(
            X, binned, tested, adjustment, null, spread, seed=plan.seed, is_amount=is_amount
        )
    else:
        search = BinSearch(binned, question.views_on(baseline), null, spread, has_pairs="pairs" not in left_out)
    if len(series):
        search = panels.PanelSearch(
            search, panels.search_of_periods(binned.take(series), question, null, spread), series
        )

    shares_explained = search.shares_explained()
    verdict = _verdict(search, tested, plan)
    several = np.flatnonzero(given_search.is_determined).tolist() if plan.given else []
    return Outcome(
        verdict=verdict,
        shares_explained=shares_explained,
        left_out=left_out,
        weights_follow_a_column=question.weights_follow_a_column,
        series=series.tolist(),
        notices=panels.notices(plan.shuffle, [dataset.features.labels[own] for own in untested], why_not),
        adjustment=adjustment,
        determined={**dict.fromkeys(several), **determined},
    )


def _is_amount(output: Output) -> bool:
    """Most rows have a value of their own, unlike classes, counts, and claims that are mostly 0."""
    return bool(2 * output.values.nunique() > len(output.values))


def large_test(plan: Plan, table: LargeTable, spread: Spread) -> Outcome:
    """For independent rows, without given columns."""
    rng, binned = run_rng(plan.seed, SAMPLE_STREAM), table.examples.binned
    sample, null_sample = table.sample(_ROWS_FOR_A_FIT, rng), table.sample(NULL_ROWS, rng)
    tested = np.flatnonzero(binned.n_bins > 1)

    def search_of(views: list[View], n_lanes: int) -> LargeSearch:
        return LargeSearch(table, sample, views, LargeScanner(null_sample, n_lanes, plan.seed, spread))

    def follows_a_column(of_weights: list[View]) -> bool:
        return len(tested) > 0 and weights_stand_out(search_of(of_weights, LANES_FOR_WEIGHTS).scan(tested))

    question = pose_large_question(table, sample, follows_a_column)
    search = search_of(question.views, n_lanes_for(plan.units.count, plan.alpha))
    return Outcome(
        shares_explained=search.shares_explained(),
        verdict=_verdict(search, tested, plan),
        left_out=_left_out(plan, binned),
        weights_follow_a_column=question.weights_follow_a_column,
    )


def _verdict(search: Search, tested: Integers, plan: Plan) -> Verdict:
    units = plan.units
    if units.has_blocks:
        search, tested = BlockSearch(search, units, tested), np.unique(units.of_column[tested])
    looks = looks_in_rounds(search, tested, plan.alpha)
    return judge(looks, units.count, alpha=plan.alpha, fdr=plan.fdr).take(units.of_column)


def _left_out(plan: Plan, binned: Binned | SparseBinned) -> dict[str, str]:
    if plan.given:
        return {"pairs": "given columns"}
    if isinstance(binned, SparseBinned):
        return {"pairs": "large sparse data"}
    if plan.shuffle.n_rows < _FEWEST_ROWS_FOR_PAIRS:
        return {"pairs": f"fewer than {_FEWEST_ROWS_FOR_PAIRS} rows"}
    if plan.shuffle.kind != "rows":
        return {"pairs": "dependent rows"}
    if len(binned.n_bins) > MOST_COLUMNS_FOR_ALL_PAIRS:
        return {"pairs without an accepted column": f"more than {MOST_COLUMNS_FOR_ALL_PAIRS:,} columns"}
    return {}
