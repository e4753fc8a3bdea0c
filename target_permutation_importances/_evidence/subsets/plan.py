"""Set up one search of `shortlist`, with what `select` says of the columns on its rows."""

from typing import NamedTuple

import numpy as np

from ..._data.binned import Binned
from ..._data.encoded_target import Output
from ..._data.folds import Split
from ..._execution.engine import Engine
from ..._execution.progress import Progress
from ..._stats.significance import REJECTED
from ..._utils.arrays import Integers
from ..outcome import verdict_of
from ..plan import Request, make_plan
from .association import rank_matrix
from .fits import Subset
from .problem import Problem
from .search import SubsetSearch

_ALPHA, _FDR = 0.05, 0.1  # `select`'s defaults
_ROWS_FOR_RANKS = 2000


class Start(NamedTuple):
    search: SubsetSearch
    decisions: Integers  # `select`'s for each unit, on the search's rows


def start_search(
    engine: Engine,
    problem: Problem,
    binned: Binned,
    *,
    rows: Integers,
    splits: dict[int, Split],
    sizes: list[int],
    keep: Subset,
    seed: int,
) -> Start:
    """A search that sees only `rows`. `splits` has its own, by their numbers in the job."""
    dataset, outputs, shuffle, units = problem.dataset, problem.outputs, problem.dependence, problem.units
    is_whole = len(rows) == dataset.n_rows
    binned = binned.take_rows(rows)
    request = Request(
        dataset=dataset.take(rows),
        outputs=[Output(values.iloc[rows], is_classes) for values, is_classes in outputs],
        shuffle=shuffle.take(rows),
        task="classification" if any(output.is_classes for output in outputs) else "regression",
        units=units,
        given=[],
        binned=binned,
        alpha=_ALPHA,
        fdr=_FDR,
        seed=seed,
        counters=problem.unused,
    )
    firsts = np.array([members[0] for members in units.members])
    plan = make_plan(request, engine.spread, Progress(is_shown=False))
    decisions = verdict_of(plan, engine.spread).decisions[firsts]
    ranks = rank_matrix(binned.take_rows(np.arange(0, len(rows), len(rows) // _ROWS_FOR_RANKS + 1)))[firsts]
    search = SubsetSearch(
        splits=list(splits),
        n_scored_rows=min(len(split.test) for split in splits.values()),
        sizes=sizes,
        keep=keep,
        is_related=decisions != REJECTED,
        ranks=ranks,
        is_thorough=is_whole,
    )
    return Start(search, decisions)
