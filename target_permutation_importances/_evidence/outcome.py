"""Carry out a plan: the rounds of the scan, the verdict, and the effects of what it finds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._stats.log_p import as_score
from .._stats.significance import ACCEPTED, REJECTED
from .._utils.arrays import Floats, Integers
from .._utils.threads import Spread
from .effects.effect import Effects, Scale
from .effects.measuring import measure_effects
from .effects.scales import as_stored, scales_of
from .effects.summing import Tally
from .given.adjustment import Adjustment
from .given.setup import fit_given
from .plan import Plan, null_for
from .scan.blocks import BlockSearch
from .scan.fit import AdditiveFit, Fit
from .scan.procedure import Search, Verdict, judge, looks_in_rounds
from .scan.scanner import Scanner
from .scan.search import TableSearch
from .waves.fit import WaveFit
from .waves.search import WaveSearch


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    shares_explained: Floats  # Lanes x columns, of which lane 0 is the real target
    effects: Effects
    determined: dict[int, int | None]  # As in the plan, with those that the fit has shown
    unadjusted: list[int]  # The columns that would be accepted, had their adjustment not failed
    only_following: list[int]  # Those that would be accepted if the rows were independent
    within: list[int]  # Those whose effects are the ones inside the groups


def carry_out(plan: Plan, spread: Spread) -> Outcome:
    request = plan.request
    scales = scales_of(request.dataset, plan.outputs)  # Before the fit, whose memory would come on top
    fit = fit_of(plan)
    search = _search_of(plan, fit, spread)
    shares_explained = search.shares_explained()
    verdict = _verdict(search, plan)

    found = np.flatnonzero(verdict.decisions != REJECTED)
    effects, within = effects_of(plan, verdict, found, scales, fit.for_effects)

    is_held_back = (as_score(search.unguarded_scores) > verdict.credited.threshold) & (verdict.decisions != ACCEPTED)
    held_back = np.flatnonzero(is_held_back).tolist()
    return Outcome(
        verdict=verdict,
        shares_explained=shares_explained,
        effects=effects,
        determined=dict.fromkeys(search.determined().tolist() if request.given else []) | plan.determined,
        unadjusted=[] if request.is_dependent else held_back,
        only_following=[own for own in held_back if request.is_dependent and verdict.decisions[own] == REJECTED],
        within=within,
    )


def effects_of(
    plan: Plan, verdict: Verdict, columns: Integers, scales: list[Scale], given: Adjustment | None = None
) -> tuple[Effects, list[int]]:
    """And the columns whose effects are those inside the groups."""
    request = plan.request
    partners = np.where(pd.isna(request.units.block_of_column), verdict.credited.reasons.partners, -1)[columns]
    tally = Tally(plan.table, scales, given, plan.read_sample, request.shuffle)
    effects, within = measure_effects(
        request.dataset, plan.binned, tally, columns=columns, partners=partners, given=request.given, keys=request.keys
    )
    return as_stored(effects, request.dataset, plan.outputs), within


def verdict_of(plan: Plan, spread: Spread) -> Verdict:
    """`carry_out` for a caller that needs only the decisions."""
    return _verdict(_search_of(plan, fit_of(plan), spread), plan)


def _search_of(plan: Plan, fit: Fit, spread: Spread) -> TableSearch | WaveSearch:
    """The one place where independent and dependent rows part."""
    request, has_pairs = plan.request, "pairs" not in plan.left_out
    if not request.is_dependent:
        return TableSearch(fit, Scanner(null_for(plan.table, plan.n_lanes, request.seed), spread), has_pairs=has_pairs)
    return WaveSearch(
        WaveFit(fit, request.shuffle),
        read=plan.read_all,
        keys=request.keys,
        n_lanes=plan.n_lanes,
        seed=request.seed,
        has_pairs=has_pairs,
        has_blocks=request.units.has_blocks,
    )


def fit_of(plan: Plan) -> Fit:
    request = plan.request
    if not request.given:
        return AdditiveFit(plan.table, plan.question.targets)
    return fit_given(
        plan.table,
        plan.question.targets,
        request.shuffle,
        given={position: request.dataset.features.labels[position] for position in request.given},
        absorbed=plan.absorbed,
        tested=plan.tested,
        seed=request.seed,
    )


def _verdict(search: Search, plan: Plan) -> Verdict:
    request, tested = plan.request, plan.tested
    units = request.units
    if units.has_blocks:
        search, tested = BlockSearch(search, units, tested), np.unique(units.of_column[tested])
    looks = looks_in_rounds(search, tested, request.alpha)
    return judge(looks, units.count, alpha=request.alpha, fdr=request.fdr).take(units.of_column)
