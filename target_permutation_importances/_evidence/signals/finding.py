"""From a plan to the signals: their sets, their shares, their directions, and the links that they account for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.binned import Binned
from ..._utils.arrays import Floats
from ..given.setup import has_amounts
from ..outcome import fit_of
from ..plan import Plan
from ..scan.procedure import Verdict
from ..scan.question import pose_question
from .pairs import hidden_pairs, pairs_of_scan
from .pool import Pool
from .rounds import ROWS_DRAWN, Round, Rounds
from .search import Slot

_TIED = 0.99  # A candidate this likely, against the last of a set, is in it too.
_MANY, _UNRELATED = 10, 0.5  # A set of more columns, whose effects correlate less with the leader's, is no finding.
_HAS_A_DIRECTION = 0.5  # The share of an effect's variance that a trend in the ranks has
_CLEAR = 30  # The chi-squared of a link in the drawn rows
_LEFT = 0.25  # A column that keeps this share of its gain beside the signals is not accounted for.
_SHARE_OF_A_LINK, _MOST_ACCOUNTING = 0.2, 3


class Carrier(NamedTuple):
    """A column, a block or a pair."""

    positions: list[int]
    is_pair: bool
    probability: float
    sign: int
    beside: int | None = None  # A column of another carrier, without which it cannot stand in


class Signal(NamedTuple):
    carriers: list[Carrier]  # Its set, the likeliest first
    importance: float
    slot: Slot


@dataclass(frozen=True, kw_only=True)
class Found:
    signals: list[Signal]  # The strongest first
    probabilities: Floats  # Per column: that it carries any of them
    accounted_for: dict[int, list[int]]  # For a column that is linked to the target: by which signals
    last: Round | None  # `None` if no column can be tested


def find_signals(plan: Plan, verdict: Verdict | None) -> Found:
    """`verdict` is the scan's, for the pairs that it has found."""
    n_columns, alpha = len(plan.binned.n_bins), plan.request.alpha
    pool = _pool(plan, verdict)
    if pool is None:
        return Found(signals=[], probabilities=np.zeros(n_columns), accounted_for={}, last=None)

    rounds = _rounds(plan, pool)
    last = rounds.run(least_evidence=-np.log(alpha))
    signals = _signals(last, alpha)
    accounted_for = _accounted_for(last, signals)
    explained = {
        *accounted_for,
        *(own for signal in signals for carrier in signal.carriers for own in carrier.positions),
    }
    if verdict is not None and (pairs := hidden_pairs(verdict, plan, pool, last, explained)):
        pool.pairs += pairs
        last = rounds.run(least_evidence=-np.log(alpha))
        signals = _signals(last, alpha)
        accounted_for = _accounted_for(last, signals)

    return Found(
        signals=signals,
        probabilities=_probabilities(last, signals, n_columns),
        accounted_for=accounted_for,
        last=last,
    )


def rough_signals(plan: Plan, verdict: Verdict | None) -> list[Signal]:
    """From one quick round, in which a proxy may pass for a signal."""
    pool, alpha = _pool(plan, verdict), plan.request.alpha
    if pool is None:
        return []
    return _signals(_rounds(plan, pool).rough(least_evidence=-np.log(alpha)), alpha)


def _pool(plan: Plan, verdict: Verdict | None) -> Pool | None:
    """`None` if no column can be tested."""
    request, table = plan.request, plan.table
    tested = np.setdiff1d(plan.tested, list(request.keys)).astype(np.int64)
    if len(tested) == 0:
        return None
    needs_all_rows = request.is_dependent or table.examples.strata is not None or table.n_rows < 2 * ROWS_DRAWN
    return Pool(
        units=request.units,
        tested=tested,
        pairs=[] if verdict is None else pairs_of_scan(verdict, plan, tested),
        fine=plan.binned.binner.fine if isinstance(plan.binned, Binned) else None,
        n_drawn=table.n_rows if needs_all_rows else ROWS_DRAWN,
    )


def _rounds(plan: Plan, pool: Pool) -> Rounds:
    request, table, targets = plan.request, plan.table, plan.question.targets
    if not request.given:
        targets = pose_question(table, may_be_rates=plan.question.rates, follows_a_column=None).targets
    return Rounds(
        table,
        targets,
        pool,
        given=fit_of(plan).for_effects if request.given else None,
        shuffle=request.shuffle,
        has_amounts=len(targets) == 1 and has_amounts(table.fit_sample),
        seed=request.seed,
    )


def _signals(last: Round, alpha: float) -> list[Signal]:
    described = [_signal(last, slot, alpha) for slot in last.slots if slot.evidence > -np.log(alpha)]
    return sorted((own for own in described if own is not None), key=lambda signal: -signal.importance)


def _signal(last: Round, slot: Slot, alpha: float) -> Signal | None:
    design, probabilities = last.design, slot.probabilities
    order = np.argsort(-np.round(probabilities, 6), kind="stable")
    n_needed = min(int(np.searchsorted(probabilities[order].cumsum(), 1 - alpha)) + 1, len(order))
    members = order[probabilities[order] >= _TIED * probabilities[order[n_needed - 1]]].tolist()
    additions = [slot.own if member == slot.leader else slot.others.adding(member) for member in members]
    if len(members) > _MANY:
        values = np.array([addition.values.ravel() for addition in additions])
        values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
        if np.median(values @ values[0]) < _UNRELATED:
            return None
    beside: dict[int, int] = {}
    if slot.split is not None:
        parts = slot.split.first, slot.split.second
        beside = {
            part: design.candidates[other].positions[0] for part, other in (parts, parts[::-1]) if part not in members
        }
        members, additions = [*members, *beside], [*additions, *map(slot.others.adding, beside)]
    carriers = [
        Carrier(
            positions=design.candidates[member].positions,
            is_pair=design.candidates[member].is_pair,
            probability=float(probabilities[member]),
            sign=_sign(last, member, addition.slopes),
            beside=beside.get(member),
        )
        for member, addition in zip(members, additions, strict=True)
    ]
    return Signal(carriers, min((slot.others.squares - last.search.fitted.squares) / last.of_base.squares, 1), slot)


def _sign(last: Round, candidate: int, slopes: Floats) -> int:
    column, *others = last.design.candidates[candidate].columns
    if others or column.ranks is None or last.design.whitening.shape[1] > 1:
        return 0
    is_valued = ~np.isnan(column.ranks)
    shares, effect = column.shares[is_valued], (slopes.T @ column.curves)[0]
    if shares.sum() == 0:
        return 0
    (_, product), (_, of_ranks) = np.cov(effect[is_valued], column.ranks[is_valued], aweights=shares, ddof=0)
    of_values = np.cov(effect[is_valued], column.values[is_valued], aweights=shares, ddof=0)
    explained = max(product**2 / max(of_ranks, 1e-300), of_values[0, 1] ** 2 / max(of_values[1, 1], 1e-300))
    is_monotone = bool((np.diff(effect[is_valued][shares > 0]) * np.sign(product) >= -0.1 * np.ptp(effect)).all())
    is_trend = explained >= _HAS_A_DIRECTION * of_values[0, 0] or (is_monotone and column.n_details > 0)
    return int(np.sign(product)) if is_trend and of_values[0, 0] * shares.sum() > 0.1 * column.shares @ effect**2 else 0


def _probabilities(last: Round, signals: list[Signal], n_columns: int) -> Floats:
    of_none = np.ones(n_columns)
    positions = np.concatenate([candidate.positions for candidate in last.design.candidates])
    widths = [len(candidate.columns) for candidate in last.design.candidates]
    for signal in signals:
        of_none *= 1 - np.bincount(positions, np.repeat(signal.slot.probabilities, widths), n_columns).clip(max=1)
    return 1 - of_none


def _accounted_for(last: Round, signals: list[Signal]) -> dict[int, list[int]]:
    """A column's own fit to the target is split into its products with the signals' effects."""
    if not signals:
        return {}
    design, fitted, alone = last.design, last.search.fitted, last.of_base
    effects = []
    for signal in signals:
        span = design.span(signal.slot.leader)
        is_own = (fitted.terms >= span.start) & (fitted.terms < span.stop)
        terms = fitted.terms[is_own]
        effects.append((design.crossed(terms).T - alone.explained @ alone.explained[terms].T) @ fitted.slopes[is_own])
    by_signal = np.array(effects)
    accounted: dict[int, list[int]] = {}
    by_chance = _CLEAR * float(np.square(design.fitted).sum()) / len(design.fitted[0]) * (last.reading.rate < 1)
    is_linked = (alone.factors.logs + last.log_priors > 0) & (alone.factors.gains > by_chance)
    is_linked &= (fitted.factors.logs + last.log_priors <= 0) | (fitted.factors.gains < _LEFT * alone.factors.gains)
    for candidate in np.flatnonzero(is_linked).tolist():
        span, slopes = design.span(candidate), alone.slopes_of(candidate)
        shares = (by_signal[:, span] * slopes).sum(axis=(1, 2)) / max(np.sum(alone.sums[span] * slopes), 1e-300)
        order = np.argsort(-shares)[:_MOST_ACCOUNTING]
        if not design.candidates[candidate].is_pair and shares.sum() > _SHARE_OF_A_LINK:
            numbers = order[shares[order] >= min(_SHARE_OF_A_LINK, shares.max())].tolist()
            accounted |= dict.fromkeys(design.candidates[candidate].positions, numbers)
    return accounted
