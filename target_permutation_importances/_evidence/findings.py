"""Run the default test in the way that suits the table's size and place, and measure the effects of what it finds."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._data.sharded.table import FEWEST_ROWS, in_memory
from .._data.sparse_binning import is_large_sparse
from .._execution.engine import Engine
from .._stats.significance import REJECTED
from .default_test import Outcome, Plan, bin_dataset, default_test, large_test
from .effects.effect import Effects
from .effects.measuring import Tally, TallyInMemory, measure_effects
from .effects.summing import Summer, dimensions_of, scales_of
from .large.tally import TallyOfShards

if TYPE_CHECKING:
    from .._data.lazy.on_workers import OnWorkers


def is_large(plan: Plan) -> bool:
    """Whether a sample can give the null. In a sparse table every value is rare, and needs its own rows."""
    is_plain = plan.shuffle.kind == "rows" and not plan.given
    return is_plain and plan.dataset.n_rows >= FEWEST_ROWS and not is_large_sparse(plan.dataset.features.values)


def find(plan: Plan, task: str, engine: Engine, on_workers: "OnWorkers | None") -> tuple[Outcome, Effects]:
    """With `on_workers`, the plan has only the table's example rows."""
    dataset, outputs, spread = plan.dataset, plan.outputs, engine.spread
    scales = scales_of(dataset, outputs)
    tally: Tally
    if on_workers or is_large(plan):
        if on_workers:
            table, binned = on_workers.table(dataset, outputs, engine.progress), dataset.features.values.binned
        else:
            with engine.progress.doing("Binning"):
                table, binned = in_memory(dataset, outputs, task, spread, engine.progress)
        outcome, tally = large_test(plan, table, spread), TallyOfShards(table, scales)
    else:
        with engine.progress.doing("Binning"):
            binned = bin_dataset(dataset, spread, may_stay_sparse=not plan.given)
        with engine.progress.doing("Scanning"):
            outcome = default_test(plan, binned, spread)
        engine.progress.advance(dataset.n_rows)
        tally = TallyInMemory(Summer(dataset, dimensions_of(outputs, scales), outcome.adjustment), binned, spread)
    found = np.flatnonzero(outcome.verdict.decisions != REJECTED)
    partners = np.where(pd.isna(plan.units.block_of_column), outcome.verdict.credited.reasons.partners, -1)[found]
    return outcome, measure_effects(dataset, binned, scales, tally, columns=found, partners=partners, given=plan.given)
