"""Carry out a plan: the rounds of the scan, the verdict, and the effects of what it finds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._stats.log_p import as_score
from .._stats.significance import ACCEPTED, REJECTED
from .._utils.arrays import Floats
from .._utils.threads import Spread
from .effects.effect import Effects
from .effects.measuring import measure_effects
from .effects.summing import Tally, scales_of
from .given.setup import fit_given
from .plan import Plan
from .scan import panels
from .scan.blocks import BlockSearch
from .scan.fit import AdditiveFit, Fit
from .scan.procedure import Search, Verdict, judge, looks_in_rounds
from .scan.scanner import Scanner
from .scan.search import TableSearch


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    shares_explained: Floats  # Lanes x columns, of which lane 0 is the real target
    effects: Effects
    determined: dict[int, int | None]  # As in the plan, with those that the fit has shown
    unadjusted: list[int]  # The columns that would be accepted, had their adjustment not failed


def carry_out(plan: Plan, spread: Spread) -> Outcome:
    request, scanner = plan.request, Scanner(plan.null, spread)
    scales = scales_of(request.dataset, plan.outputs)  # Before the fit, whose memory would come on top
    fit = _fit_of(plan)
    search = _search_of(plan, fit, scanner, spread)
    shares_explained = search.shares_explained()
    verdict = _verdict(search, plan)

    found = np.flatnonzero(verdict.decisions != REJECTED)
    partners = np.where(pd.isna(request.units.block_of_column), verdict.credited.reasons.partners, -1)[found]
    tally = Tally(plan.table, scales, fit.for_effects, plan.read_sample)
    effects = measure_effects(
        request.dataset, plan.binned, tally, columns=found, partners=partners, given=request.given
    )

    was_scanned = np.isfinite(scanner.unguarded_scores)
    would_pass = as_score(scanner.unguarded_scores) > verdict.credited.threshold
    was_lowered = scanner.was_lowered & (verdict.decisions != ACCEPTED)
    return Outcome(
        verdict=verdict,
        shares_explained=shares_explained,
        effects=effects,
        determined=dict.fromkeys(np.flatnonzero(was_scanned & ~scanner.has_variance_left).tolist()) | plan.determined,
        unadjusted=np.flatnonzero(was_lowered & would_pass).tolist(),
    )


def verdict_of(plan: Plan, spread: Spread) -> Verdict:
    """`carry_out` for a caller that needs only the decisions."""
    return _verdict(_search_of(plan, _fit_of(plan), Scanner(plan.null, spread), spread), plan)


def _search_of(plan: Plan, fit: Fit, scanner: Scanner, spread: Spread) -> Search:
    """In a panel, the columns that are the same in all groups get a search of their own."""
    search = TableSearch(fit, scanner, has_pairs="pairs" not in plan.left_out)
    if len(plan.series) == 0:
        return search
    of_periods = panels.search_of_periods(
        plan.table, plan.question.targets, plan.series, shuffle=plan.shuffle, null=plan.null, spread=spread
    )
    return panels.PanelSearch(search, of_periods, plan.series)


def _fit_of(plan: Plan) -> Fit:
    request = plan.request
    if not request.given:
        return AdditiveFit(plan.table, plan.question.targets)
    return fit_given(
        plan.table,
        plan.question.targets,
        plan.shuffle,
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
