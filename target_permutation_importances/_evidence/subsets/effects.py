"""What the target does along each column of a short list, as `select` would measure it."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..effects.effect import Effects
from ..effects.scales import scales_of
from ..outcome import effects_of
from ..plan import Plan
from ..scan.procedure import Verdict


class ListEffects(NamedTuple):
    effects: Effects
    within: list[int]  # The columns whose effects are those inside the groups
    evidence: Floats  # The list's columns x (`select`'s score, its threshold, whether there is an effect to check)


def effects_of_list(plan: Plan, verdict: Verdict, columns: Integers) -> ListEffects:
    """The plan has all rows. The verdict may be that of a sample."""
    request, credited = plan.request, verdict.credited
    scales = scales_of(request.dataset, plan.outputs)
    effects, within = effects_of(plan, verdict, np.intersect1d(columns, plan.tested), scales)
    has_effect = (credited.reasons.found_by[columns] != "interaction") & ~np.isin(columns, list(request.keys))
    evidence = np.column_stack([credited.score[columns], credited.threshold[columns], has_effect])
    return ListEffects(effects, within, evidence)
