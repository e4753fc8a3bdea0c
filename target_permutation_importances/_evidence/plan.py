"""The plan of a default `select`: the table's shards, the question, the null, and what is left out.

This is the only place that routes a call, and it is what the printout reads.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._data.binned import Binned
from .._data.dataset import Dataset
from .._data.encoded_target import Output
from .._data.given import MOST_FLAGGED_LEVELS, ColumnReader, reader_of
from .._data.sharded.examples import telling_rows
from .._data.sharded.far_codes import is_far
from .._data.sharded.table import FEWEST_ROWS, ShardedTable, Sharding, code_rows, split_into_shards
from .._data.shuffles import Shuffle
from .._data.sparse_binning import SparseBinned, is_large_sparse
from .._data.strata import Strata
from .._data.stray_rows import refuse_lone_value
from .._data.units import Units
from .._execution.progress import Progress
from .._utils.arrays import Integers
from .._utils.threads import Spread
from .given.setup import absorbed_levels, check_given, determined_columns, with_absorbed
from .scan.fit import AdditiveFit
from .scan.null import Null, SampledNull
from .scan.pairs import MOST_COLUMNS_FOR_ALL_PAIRS
from .scan.procedure import n_lanes_for
from .scan.question import Question, pose_question
from .scan.scanner import Scanner
from .scan.search import TableSearch
from .scan.targets import Means, Target
from .scan.vectors import LANES

if TYPE_CHECKING:
    from .._data.lazy.on_workers import OnWorkers

_FEWEST_ROWS_FOR_PAIRS = 50  # Their test is not exact, and on fewer rows it shows.
# Weights count as following a column if one of them scores better than in all but a few of so many shuffles.
_LANES_FOR_WEIGHTS, _SHUFFLES_AS_GOOD = 2 * LANES, 5


@dataclass(frozen=True, kw_only=True)
class Request:
    """The call, checked. For a table on Dask's workers, the data is that of its example rows."""

    dataset: Dataset
    outputs: list[Output]
    task: str
    shuffle: Shuffle
    units: Units
    given: list[int]
    alpha: float
    fdr: float
    seed: int
    keys: Mapping[int, str] = field(default_factory=dict)  # The columns that hold the "groups" or the "time"
    counters: Collection[int] = ()  # Those that only count the rows of a sorted file
    is_fine: bool = False  # The method needs fine codes too.

    @property
    def is_dependent(self) -> bool:
        return self.shuffle.kind != "rows"


@dataclass(frozen=True, kw_only=True)
class Plan:
    request: Request
    table: ShardedTable
    binned: Binned | SparseBinned  # It says what the codes stand for.
    read_sample: ColumnReader  # The real values in the table's even sample
    question: Question
    outputs: list[Output]  # As the question takes them
    n_lanes: int
    tested: Integers
    left_out: dict[str, str]  # What, and why
    why_one_shard: str | None  # If that is not for its size
    absorbed: Collection[int] = ()  # Given categories whose levels are strata
    determined: dict[int, int | None] = field(default_factory=dict)  # By which given column, or by several

    @property
    def read_all(self) -> ColumnReader | None:
        """The real values in all rows, unless the table is too large for them to be kept."""
        sampled = self.table.sampled
        return self.read_sample if sampled is None or len(sampled) == self.table.n_rows else None


def make_plan(request: Request, spread: Spread, display: Progress, on_workers: "OnWorkers | None" = None) -> Plan:
    dataset, given, labels = request.dataset, request.given, request.dataset.features.labels
    if given:
        check_given(dataset, given)
    why_one_shard = _why_one_shard(request)
    absorbed: dict[int, Integers] = {}
    in_shards: ShardedTable | None = None  # Its examples are enough to pose the question.
    if on_workers:
        coded = dataset.features.values
        table = on_workers.table(dataset, request.outputs, display, request.seed)
        binned, read_sample = coded.binned, reader_of(coded.sample)
    else:
        is_large = dataset.n_rows >= FEWEST_ROWS and not is_large_sparse(dataset.features.values)
        with display.doing("Binning"):
            rows = code_rows(dataset, given, spread, by_sample=is_large, is_fine=request.is_fine)
        binned, read_sample, absorbed = rows.binned, rows.read_sample, absorbed_levels(rows.binned, given)
        why_one_shard = f"a given category has more than {MOST_FLAGGED_LEVELS} levels" if absorbed else why_one_shard
        whole = Sharding.of(dataset, request.outputs)(dataset, request.outputs, binned, rows.given)
        table = ShardedTable.of_one_shard(whole, display, sampled=rows.sampled)
        if is_large and not (absorbed or (request.is_dependent and (dataset.kind_of_events or is_far(binned)))):
            in_shards = split_into_shards(table, telling_rows(dataset, request.task), spread, request.seed)
            table = table if request.is_dependent else in_shards

    tested = np.setdiff1d(np.flatnonzero(binned.n_bins > 1), np.array([*given, *request.counters], np.int64))
    question = pose_question(
        in_shards or table,
        is_dependent=request.is_dependent,
        may_be_rates=_whole_number_classes(request),
        follows_a_column=None if given else partial(_follows_a_column, table, tested, request.seed, spread),
    )
    if isinstance(question.targets[0], Means):
        refuse_lone_value(dataset, request.outputs, has_all_rows=on_workers is None)
    if request.shuffle.is_within and (given or dataset.kind_of_events):  # Each group has a baseline of its own.
        table = table.with_shard(strata=Strata(request.shuffle.group_codes))
    table = with_absorbed(table, absorbed, labels)
    determined = determined_columns(table.even_sample(), read_sample, given, tested) if given else {}
    return Plan(
        request=request,
        table=table,
        binned=binned,
        read_sample=read_sample,
        question=question,
        outputs=[
            output._replace(is_classes=False) if number in question.rates else output
            for number, output in enumerate(request.outputs)
        ],
        n_lanes=n_lanes_for(request.units.count, request.alpha),
        tested=np.setdiff1d(tested, list(determined)).astype(np.int64),
        left_out=_left_out(request, binned),
        why_one_shard=why_one_shard,
        absorbed=list(absorbed),
        determined=determined,
    )


def null_for(table: ShardedTable, n_lanes: int, seed: int) -> Null:
    """Of independent rows."""
    return Null(table.examples, n_lanes, seed) if table.is_one_shard else SampledNull(table.null_sample, n_lanes, seed)


def _why_one_shard(request: Request) -> str | None:
    """Why a sample cannot give the null, if so."""
    if request.is_dependent:
        return "the rows are dependent"
    return "every value of a sparse table is rare" if is_large_sparse(request.dataset.features.values) else None


def _whole_number_classes(request: Request) -> list[int]:
    """The weighted outputs of more than two values that count as classes only because they are a few whole numbers."""
    if request.task != "auto" or request.dataset.weights is None:
        return []
    is_declared = np.broadcast_to(request.dataset.target.is_categorical, len(request.outputs))
    return [
        number
        for number, (values, is_classes) in enumerate(request.outputs)
        if is_classes and not is_declared[number] and values.dtype.kind in "iuf" and len(pd.unique(values)) > 2
    ]


def _follows_a_column(table: ShardedTable, tested: Integers, seed: int, spread: Spread, weights: list[Target]) -> bool:
    """Scan the weights as if they were the target. A false alarm costs only the taming of outliers."""
    if len(tested) == 0:
        return False
    null = null_for(table, _LANES_FOR_WEIGHTS, seed)
    scan = TableSearch(AdditiveFit(table, weights), Scanner(null, spread)).scan(tested)
    if scan is None:
        return False
    real, *draws = scan.lanes.max(axis=0)
    return bool(np.count_nonzero(draws >= real) <= _SHUFFLES_AS_GOOD)


def _left_out(request: Request, binned: Binned | SparseBinned) -> dict[str, str]:
    if request.given:
        return {"pairs": "given columns"}
    if isinstance(binned, SparseBinned):
        return {"pairs": "large sparse data"}
    if request.shuffle.n_rows < _FEWEST_ROWS_FOR_PAIRS:
        return {"pairs": f"fewer than {_FEWEST_ROWS_FOR_PAIRS} rows"}
    if len(binned.n_bins) > MOST_COLUMNS_FOR_ALL_PAIRS:
        what = "pairs" if request.is_dependent else "pairs without an accepted column"
        return {what: f"more than {MOST_COLUMNS_FOR_ALL_PAIRS:,} columns"}
    return {}
