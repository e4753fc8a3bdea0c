"""What the target does along each column of a short list, as `select` would measure it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers
from ..effects.effect import Effects
from ..effects.measuring import measure_effects
from ..effects.scales import as_stored, scales_of
from ..effects.summing import Tally
from ..plan import Plan
from ..scan.procedure import Verdict


class ListEffects(NamedTuple):
    effects: Effects
    within: list[int]  # The columns whose effects are those inside the groups
    evidence: Floats  # The list's columns x (`select`'s score, its threshold, whether there is an effect to check)


def effects_of_list(plan: Plan, verdict: Verdict, columns: Integers) -> ListEffects:
    """The plan has all rows. The verdict may be that of a sample."""
    request, credited = plan.request, verdict.credited
    measured = np.intersect1d(columns, plan.tested)
    partners = np.where(pd.isna(request.units.block_of_column), credited.reasons.partners, -1)[measured]
    tally = Tally(plan.table, scales_of(request.dataset, plan.outputs), None, plan.read_sample, request.shuffle)
    effects, within = measure_effects(
        request.dataset, plan.binned, tally, columns=measured, partners=partners, given=[], keys=request.keys
    )
    has_effect = (credited.reasons.found_by[columns] != "interaction") & ~np.isin(columns, list(request.keys))
    evidence = np.column_stack([credited.score[columns], credited.threshold[columns], has_effect])
    return ListEffects(as_stored(effects, request.dataset, plan.outputs), within, evidence)
