"""The pairs that are candidates: those that the scan has found, and those that it credited to one column."""

import itertools

import numpy as np

from ..._stats.significance import ACCEPTED, REJECTED
from ..._utils.arrays import Booleans, Integers
from ..plan import Plan
from ..scan.procedure import Verdict
from .pool import Pool
from .rounds import Round

_MOST_TRIED = 8  # Of the columns left over, and of the leaders
_CLEAR = 30  # The chi-squared of a product in the drawn rows


def pairs_of_scan(verdict: Verdict, plan: Plan, tested: Integers) -> list[tuple[int, int]]:
    partners = verdict.credited.reasons.partners
    found = np.flatnonzero((verdict.decisions != REJECTED) & np.isin(partners, tested) & _is_alone(plan)).tolist()
    return sorted({(min(own, int(partners[own])), max(own, int(partners[own]))) for own in found if own in tested})


def hidden_pairs(verdict: Verdict, plan: Plan, pool: Pool, last: Round, explained: set[int]) -> list[tuple[int, int]]:
    """A strong product also widens the target along each factor, so the scan accepts those before it tries pairs."""
    codes, errors, is_alone = last.design.codes, last.summed.drawn.errors, _is_alone(plan)
    accepted = [
        own
        for own in np.argsort(verdict.p_fdr, kind="stable").tolist()
        if verdict.decisions[own] == ACCEPTED and is_alone[own] and own in codes
    ]
    left_over = [own for own in accepted if own not in explained][:_MOST_TRIED]
    leading = {own for slot in last.slots for own in last.design.candidates[slot.leader].positions}
    partners = {*left_over, *[own for own in accepted if own in leading][:_MOST_TRIED]} if left_over else set()
    factors = {own: pool.columns[own].factors[:, codes[own]] for own in partners}
    pairs = []
    for first, second in itertools.combinations(sorted(partners), 2):
        if (first in left_over or second in left_over) and (first, second) not in pool.pairs:
            sums = (factors[first] * errors[:, np.newaxis]) @ factors[second].T
            variances = np.square(factors[first] * errors[:, np.newaxis]) @ np.square(factors[second].T)
            if (np.square(sums) > _CLEAR * variances).any():
                pairs.append((first, second))
    return pairs


def _is_alone(plan: Plan) -> Booleans:
    return np.array([name is None for name in plan.request.units.block_of_column])
