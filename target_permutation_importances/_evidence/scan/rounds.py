"""Scan, take the clear columns, explain the target by them, and scan the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._data.binned import Binned
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned
from ..._stats.significance import at_most, pooled_shares, smallest_p_value
from ..._stats.surprise import as_score
from ..._utils.arrays import Booleans, Integers
from ..._utils.threads import Spread
from ..evidence import Evidence, Reasons, evidence_from
from .lanes import Lanes
from .pairs import NO_PARTNER, Pairs, PairSearch
from .residuals import Explanation
from .scanner import Scan, Scanner
from .targets import RowWeights, View
from .vectors import LANES

# A round that finds columns at this part of its level takes only those. The whole level is spent once.
_CLEAR = 0.25
# Rounds see much the same pairs, so the earlier ones cost less than their parts. A rotation has a seam that the
# real series lacks, which narrows the null. Both allowances were chosen by simulation.
_FOR_PAIRS_AFTER_CLEAR_ROUNDS, _FOR_SERIES = 0.8, 0.6
_MOST_ROUNDS = 8
_FEWEST_LANES, _LANES_PER_ERROR = 640, 32
_MOST_COLUMNS_FITTED = 200
_MOST_PAIRS_FITTED = 10
_LARGE_POOL = 2**22
# The first scan sees columns that later ones explain away. The sum leaves room for what the other looks accept.
_FIRST_PART_OF_FDR, _LAST_PART_OF_FDR = 0.1, 0.75


def n_lanes_for(alpha: float) -> int:
    """The real target and its shuffles."""
    return LANES * math.ceil(max(_FEWEST_LANES, _LANES_PER_ERROR / alpha) / LANES)


@dataclass(frozen=True, kw_only=True)
class ScanPlan:
    alpha: float
    scan_share: float
    pair_share: float  # 0 to leave the pairs out
    shuffle: Shuffle
    seed: int


def scan_in_rounds(
    binned: Binned | SparseBinned, views: list[View], weights: RowWeights, plan: ScanPlan, spread: Spread
) -> list[Evidence]:
    lanes = Lanes(plan.shuffle, n_lanes_for(plan.alpha), weights.staying, plan.seed)
    scanner = Scanner(binned, lanes, spread, rows_are_free=plan.shuffle.kind == "rows")
    pair_search = PairSearch(binned, scanner.sizes, spread) if plan.pair_share and isinstance(binned, Binned) else None
    explanations = [Explanation(view, weights, plan.shuffle.blocks) for view in views]
    accepted: Integers = np.empty(0, np.int64)  # Strongest first
    scans: list[Evidence] = []
    pair_looks: list[Evidence] = []
    corner: Booleans | None = None
    first_scan: Scan | None = None
    has_spent_level = False
    whole = _FOR_SERIES if plan.shuffle.kind == "circular" else 1.0
    for number in range(_MOST_ROUNDS):
        columns = np.setdiff1d(np.flatnonzero(scanner.varies), accepted)
        residuals = [residual for explanation in explanations if (residual := explanation.residual())]
        if len(columns) == 0 or not residuals:
            break
        scan = scanner(columns, residuals)
        best_p = smallest_p_value(scan.surprises) / plan.scan_share
        pairs = None
        if pair_search is not None:
            main = explanations[0]
            pairs = pair_search(columns, accepted, residuals[0].values * weights.staying, main.fitted, corner)
            best_p = min(best_p, pairs.p_family.min() / plan.pair_share)

        has_clear = best_p <= _CLEAR * plan.alpha and number < _MOST_ROUNDS - 1
        is_final = not (has_clear or has_spent_level)
        has_spent_level |= is_final
        part = pair_part = whole if is_final else _CLEAR
        if is_final and first_scan is not None:
            # The fit also explains away the weak relatives of accepted columns, so the first scan counts again. The
            # less the fit explains, the more alike the two scans' noise is, and the less that costs.
            scan.take_better_of(first_scan, prior=max(explanations[0].share_left, _CLEAR))
            first_scan = None
            pair_part *= _FOR_PAIRS_AFTER_CLEAR_ROUNDS
        scans.append(_scan_evidence(scan, plan, part))
        if number == 0:
            first_scan = scan
            scans[0] = _with_fdr(scans[0], scan, _FIRST_PART_OF_FDR)
        is_found = scans[-1].accepts(plan.alpha)
        if pairs is not None:
            pair_looks.append(_pair_evidence(pairs, scan, plan, pair_part))
            is_found |= pair_looks[-1].accepts(plan.alpha)
        if not is_found.any():
            break

        found = columns[is_found][np.argsort(-scan.surprises.score[is_found], kind="stable")]
        accepted = np.r_[accepted, found]
        corner = pair_search.corner(accepted, explanations[0].target) if pair_search else None
        if corner is not None:
            explanations[0].fit_term(corner.astype(np.float32))
        for explanation in explanations:
            explanation.fit_columns(binned, np.r_[found[:_MOST_COLUMNS_FITTED], accepted[:_MOST_COLUMNS_FITTED]])
        if pair_search is not None and pairs is not None:
            for pair in _strongest_pairs(pairs, columns, pair_part * plan.alpha * plan.pair_share):
                explanations[0].fit_term(pair_search.ranks(pair).prod(axis=0))
    if scans:
        scans[-1] = _with_fdr(scans[-1], scan, _LAST_PART_OF_FDR)
    return scans + pair_looks


def _scan_evidence(scan: Scan, plan: ScanPlan, part: float) -> Evidence:
    columns = scan.columns
    look = evidence_from(scan.surprises, columns, alpha=plan.alpha, fwer_share=part * plan.scan_share, fdr_share=0)
    reasons = Reasons(scan.found_by, np.full(len(columns), NO_PARTNER), scan.signs)
    return replace(look, score=as_score(look.score), threshold=as_score(look.threshold), reasons=reasons)


def _pair_evidence(pairs: Pairs, scan: Scan, plan: ScanPlan, part: float) -> Evidence:
    """The normal tail is not trusted beyond the scan's own floor, and at that floor the scan gets the credit."""
    columns = scan.columns
    floor = 1.001 * plan.pair_share / plan.scan_share / (len(scan.surprises.null) + 1)
    share = part * plan.pair_share
    found_by = np.where(pairs.partners == NO_PARTNER, "interaction", "pair").astype(object)
    return Evidence(
        columns=columns,
        score=as_score(pairs.surprises),
        threshold=as_score(np.full(len(columns), np.log(pairs.n_tested / (plan.alpha * share)))),
        p_family=np.maximum(pairs.p_family, floor),
        p_single=pairs.p_family,
        fwer_share=share,
        fdr_share=0,
        p_floor=floor,
        reasons=Reasons(found_by, pairs.partners, np.zeros(len(columns), np.int64)),
    )


def _strongest_pairs(pairs: Pairs, columns: Integers, level: float) -> Integers:
    found = np.flatnonzero(at_most(pairs.p_family, level) & (pairs.partners != NO_PARTNER))
    found = found[np.argsort(-pairs.surprises[found], kind="stable")][:_MOST_PAIRS_FITTED]
    return np.column_stack([columns[found], pairs.partners[found]])


def _with_fdr(look: Evidence, scan: Scan, share: float) -> Evidence:
    # With many columns, a fifth of the shuffles fill the pool, and sorting all would take as long as the scan.
    most_pooled = max(len(scan.surprises.null) // 5, _LARGE_POOL // len(look.columns))
    p_single = look.p_single if look.fdr_share else pooled_shares(scan.surprises, most_pooled)
    return replace(look, p_single=p_single, fdr_share=look.fdr_share + share)
