"""Boruta's trials and decisions, as Kursa and Rudnicki (2010) define them."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..._execution.engine import Engine
from ..._models.types import Estimator
from ..._stats.hits import boruta_hits, hits_to_accept
from ..._stats.significance import ACCEPTED, REJECTED, TENTATIVE
from ..._utils.arrays import Booleans, Floats, Integers
from .trials import Trial, Trials, check_both_halves_were_seen

# Trials that run on the same columns, and so can run at once. Fixed, so that `n_jobs` changes no result.
_BATCH = 4


@dataclass
class Record:
    """Boruta's decisions. The lists have an entry for each trial."""

    decisions: Integers
    columns: list[Integers] = field(default_factory=list)
    real: list[Floats] = field(default_factory=list)
    shadow: list[Floats] = field(default_factory=list)  # Each column's own shadow first
    hits: list[Booleans] = field(default_factory=list)  # For all columns
    last_model: Estimator = None

    @property
    def is_finished(self) -> bool:
        return not (self.decisions == TENTATIVE).any()


def boruta_test(
    engine: Engine,
    trials: Trials,
    *,
    n_columns: int,
    alpha: float,
    max_trials: int,
    percentile: float,
    keeps_model: bool = False,
) -> Record:
    level = alpha / n_columns
    record = Record(decisions=np.full(n_columns, TENTATIVE))
    totals = np.zeros(n_columns, np.int64)
    batch = math.floor(-math.log2(level)) + 1  # Nothing can be decided in fewer trials.
    engine.progress.expect(max_trials)
    while len(record.hits) < max_trials and not record.is_finished:
        active = np.flatnonzero(record.decisions != REJECTED)
        numbers = range(len(record.hits), min(len(record.hits) + batch, max_trials))
        planned = (
            Trial(number=number, columns=active, is_joint=False, keeps_model=keeps_model and number == numbers[-1])
            for number in numbers
        )
        results = engine.map(trials, (trial.as_run() for trial in planned))
        check_both_halves_were_seen(results)
        record.last_model = results[-1].get("model")
        batch = _BATCH
        hits_needed = hits_to_accept(np.array(numbers) + 1, level)
        for result, needed in zip(results, hits_needed, strict=True):
            hit = np.zeros(n_columns, bool)
            hit[active] = boruta_hits(result["real"], result["shadow"], percentile)
            totals += hit
            record.columns.append(active)
            record.real.append(result["real"])
            record.shadow.append(result["shadow"])
            record.hits.append(hit)
            undecided = record.decisions == TENTATIVE
            record.decisions[undecided & (totals >= needed)] = ACCEPTED
            record.decisions[undecided & (len(record.hits) - totals >= needed)] = REJECTED
            if record.is_finished:
                break
    return record
