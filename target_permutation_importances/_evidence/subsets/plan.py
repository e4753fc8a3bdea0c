"""Set up one search of `shortlist`, with what `select` and `signals` say of the columns on its rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, split_outputs
from ..._data.shuffles import Shuffle
from ..._data.structure.rows import Structure
from ..._execution.engine import Engine
from ..._execution.progress import Progress
from ..._models.linear import is_linear
from ..._utils.arrays import Integers
from ..outcome import verdict_of
from ..plan import Plan, Request, make_plan
from ..scan.procedure import Verdict
from ..signals.finding import rough_signals
from .fits import Subset
from .overlaps import Overlaps
from .problem import Problem
from .search import Search

_ALPHA, _FDR = 0.05, 0.1  # `select`'s defaults
_ROWS_COMPARED = 2000


class Start(NamedTuple):
    search: Search
    verdict: Verdict  # `select`'s, on the search's rows
    sets: list[list[int]]  # For each signal, the columns that can stand for it alone


def plan_all_rows(engine: Engine, problem: Problem, structure: Structure, seed: int) -> Plan:
    """For the effects. The search's sample may favour rare classes."""
    dataset = structure.dataset
    outputs = split_outputs(dataset.target, "classification" if problem.outputs[0].is_classes else "regression")
    return _plan_scan(
        engine, problem, dataset, outputs=outputs, shuffle=structure.shuffle, seed=seed, keys=structure.keys
    )


def _plan_scan(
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


def start_search(engine: Engine, problem: Problem, binned: Binned, *, rows: Integers, keep: Subset, seed: int) -> Start:
    """A search that sees only `rows`."""
    units, outputs = problem.units, [Output(values.iloc[rows], is_classes) for values, is_classes in problem.outputs]
    dataset, shuffle = problem.dataset.take(rows), problem.dependence.take(rows)
    plan = _plan_scan(engine, problem, dataset, outputs=outputs, shuffle=shuffle, seed=seed, is_fine=True)
    verdict = verdict_of(plan, engine.spread)
    signals = rough_signals(plan, None if "pairs" in plan.left_out else verdict)

    kept = set(units.columns_of(keep).tolist())
    carriers = [signal.carriers for signal in signals]
    leading = [own[0].positions for own in carriers if not any(kept.issuperset(each.positions) for each in own)]
    leaders = {int(units.of_column[own]) for positions in leading for own in positions} - set(keep)
    firsts = np.array([members[0] for members in units.members])
    overlaps = Overlaps(
        table=problem.dataset.table,
        binned=binned,
        firsts=firsts,
        rows=rows[:: len(rows) // _ROWS_COMPARED + 1],
        is_linear=is_linear(problem.model),
    )
    search = Search(
        keep=keep,
        leaders=tuple(sorted(leaders)),
        decisions=verdict.decisions[firsts],
        evidence=verdict.credited.score[firsts],
        overlaps=overlaps,
    )
    sets = [[own.positions[0] for own in each if len(own.positions) == 1] for each in carriers]
    return Start(search, verdict, sets)
