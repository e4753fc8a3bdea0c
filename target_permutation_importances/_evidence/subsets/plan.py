"""Set up one search of `shortlist`, with what `select` and `signals` say of the columns on its rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output
from ..._data.folds import Split
from ..._data.shuffles import Shuffle
from ..._execution.engine import Engine
from ..._execution.progress import Progress
from ..._stats.significance import REJECTED
from ..._utils.arrays import Integers
from ..outcome import verdict_of
from ..plan import Plan, Request, make_plan
from ..scan.procedure import Verdict
from ..signals.finding import find_signals
from .association import rank_matrix
from .fits import Subset
from .problem import Problem
from .search import SubsetSearch, sizes_to_try

_ALPHA, _FDR = 0.05, 0.1  # `select`'s defaults
_ROWS_FOR_RANKS = 2000


class Start(NamedTuple):
    search: SubsetSearch
    verdict: Verdict  # `select`'s, on the search's rows
    decisions: Integers  # The same for each unit
    sets: list[list[int]]  # For each signal, the columns that can stand for it alone
    n_supported: int  # The units that are kept, or lead a signal


def plan_scan(
    engine: Engine,
    problem: Problem,
    dataset: Dataset,
    *,
    outputs: list[Output],
    shuffle: Shuffle,
    seed: int,
    keys: Mapping[int, str] | None = None,
    is_fine: bool = False,
) -> Plan:
    """Of some or all of the caller's rows."""
    request = Request(
        dataset=dataset,
        outputs=outputs,
        shuffle=shuffle,
        task="classification" if any(output.is_classes for output in outputs) else "regression",
        units=problem.units,
        given=[],
        alpha=_ALPHA,
        fdr=_FDR,
        seed=seed,
        keys=keys or {},
        counters=problem.unused,
        is_fine=is_fine,
    )
    return make_plan(request, engine.spread, Progress(is_shown=False))


def start_search(
    engine: Engine,
    problem: Problem,
    binned: Binned,
    *,
    rows: Integers,
    splits: dict[int, Split],
    most: int | None,
    keep: Subset,
    seed: int,
) -> Start:
    """A search that sees only `rows`. `splits` has its own, by their numbers in the job."""
    units, outputs = problem.units, [Output(values.iloc[rows], is_classes) for values, is_classes in problem.outputs]
    dataset, shuffle = problem.dataset.take(rows), problem.dependence.take(rows)
    plan = plan_scan(engine, problem, dataset, outputs=outputs, shuffle=shuffle, seed=seed, is_fine=True)
    verdict = verdict_of(plan, engine.spread)
    found = find_signals(plan, None if "pairs" in plan.left_out else verdict, is_rough=True)

    kept = set(units.columns_of(keep).tolist())
    carriers = [[own for own in signal.carriers if own.beside is None] for signal in found.signals]
    leading = [own[0].positions for own in carriers if not any(kept.issuperset(each.positions) for each in own)]
    supported = {int(units.of_column[own]) for positions in leading for own in positions} - set(keep)
    firsts = np.array([members[0] for members in units.members])
    search = SubsetSearch(
        splits=list(splits),
        n_scored_rows=min(len(split.test) for split in splits.values()),
        sizes=sizes_to_try(units.count, len(keep), most),
        is_thorough=len(rows) == problem.dataset.n_rows,
        keep=keep,
        is_related=verdict.decisions[firsts] != REJECTED,
        ranks=rank_matrix(binned.take_rows(rows[:: len(rows) // _ROWS_FOR_RANKS + 1]))[firsts],
    )
    sets = [[own.positions[0] for own in each if len(own.positions) == 1] for each in carriers]
    return Start(search, verdict, verdict.decisions[firsts], sets, len(keep) + len(supported))
