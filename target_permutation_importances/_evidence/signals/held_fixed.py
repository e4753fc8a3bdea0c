"""The signals' effects, each with the others held fixed."""

from dataclasses import replace

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..effects.dependent import Binning
from ..effects.effect import Effect, Effects
from ..effects.measuring import Cells, measure_plain_effects
from ..effects.scales import as_stored, scales_of
from ..effects.summing import Tally
from ..given.terms import Rows
from ..plan import Plan
from .design import Fitted, inverse_root
from .finding import Found
from .rounds import Round


def effects_of(plan: Plan, found: Found) -> Effects:
    """Of the columns of each set's likeliest carrier. A pair's cells are plain means."""
    request = plan.request
    partners: dict[int, int] = {}
    leaders: dict[int, int] = {}  # By column: its candidate
    for signal in reversed(found.signals):
        positions, is_pair = signal.carriers[0][:2]
        partners |= dict(zip(positions, positions[::-1], strict=True)) if is_pair else {}
        leaders |= {own: signal.slot.leader for own in positions if not (is_pair and own in leaders)}
    columns = np.array(sorted(leaders), np.int64)
    tally = Tally(plan.table, scales_of(request.dataset, plan.outputs), None, plan.read_sample, request.shuffle)
    of_partners = np.array([partners.get(own, -1) for own in columns.tolist()], np.int64)
    singles, pairs = measure_plain_effects(request.dataset, plan.binned, tally, columns=columns, partners=of_partners)

    adjusted = []
    if found.last is not None and singles:
        adjust = _in_dependent_rows if request.is_dependent else _in_independent_rows
        adjusted = adjust(found.last, tally, singles, [leaders[own] for own in columns.tolist()])
    effects = Effects.of(tally.scales, adjusted, [effect for _, effect in pairs], given=request.given)
    return as_stored(replace(effects, holds_others_fixed=True), request.dataset, plan.outputs)


def _in_dependent_rows(
    last: Round, tally: Tally, singles: list[tuple[Cells, Effect]], leaders: list[int]
) -> list[Effect]:
    design, shard, adjusted = last.design, tally.table.examples, []
    curves = {slot.leader: np.empty((design.candidates[slot.leader].n_terms, shard.n_rows)) for slot in last.slots}
    for leader, own in curves.items():
        design.candidates[leader].fill(own, design.codes)
    for (cells, effect), leader in zip(singles, leaders, strict=True):
        others = np.vstack([design.others[: last.n_base], *(own for key, own in curves.items() if key != leader)])
        values = tally.read_sample(cells.positions[0]) if cells.bins[0].kind != "levels" else None
        binning = Binning(cells(shard), values if values is not None and len(values) == shard.n_rows else None)
        measure = replace(tally.in_dependent_rows, given=others)
        adjusted.append(measure(effect, binning, is_within=tally.shuffle.is_within)[0])
    return adjusted


def _in_independent_rows(
    last: Round, tally: Tally, singles: list[tuple[Cells, Effect]], leaders: list[int]
) -> list[Effect]:
    """The last round's pass again, for the readable bins. It draws the same rows."""
    coders = {-1 - number: _ReadableBins(cells) for number, (cells, _) in enumerate(singles)}
    rare = {position: last.reading.coders[position] for position in last.reading.rare}
    reading = replace(last.reading, coders=coders | rare, pairs=[], joints=[])
    summed = reading(tally.table.shards, last.residuals.errors, "Measuring the effects")
    fitted, adjusted = last.search.additive_fit(), []  # Joint terms move with a column, so they are not held fixed.
    for place, ((_, effect), leader) in enumerate(zip(singles, leaders, strict=True)):
        sums = summed.by_code[place, : len(effect.rows)]
        shifts, covariances = _shifts(last, fitted, leader, effect, summed.drawn.codes[place], sums)
        if last.reading.limits is not None:  # The plain mean, from which the shifts count, has the wild errors in it.
            shifts += last.reading.limits.mean
        adjusted.append(_on_its_scale(effect, tally, last, shifts, covariances))
    return adjusted


class _ReadableBins:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def __call__(self, rows: Rows) -> Integers:
        return self._cells(rows.shard)[rows.rows]


def _shifts(
    last: Round, fitted: Fitted, leader: int, effect: Effect, codes: Integers, sums: Floats
) -> tuple[Floats, Floats]:
    """The fit gets a flag for each bin. A bin's shift is the mean, in that bin, of its flag and its column's curves."""
    design, drawn = last.design, last.summed.drawn
    flags = (codes == np.arange(len(effect.rows))[:, np.newaxis]).astype(np.float64)
    members = flags * drawn.weights / drawn.chances
    members /= np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    contrasts = (members - effect.sizes[2] / effect.sizes[2].sum() @ members) * (effect.rows > 0)[:, np.newaxis]

    candidate, span = design.candidates[leader], design.span(leader)
    curves = np.zeros((candidate.n_terms, len(codes)))
    candidate.fill(curves, design.codes)
    is_own = np.concatenate(
        [[positions == tuple(effect.positions)] * len(own[0]) for positions, own in candidate.pieces]
    )
    of_curves = (curves @ contrasts.T) * (is_own | (len(candidate.columns) == 1))[:, np.newaxis]
    is_held = (fitted.terms >= span.start) & (fitted.terms < span.stop)
    of_terms = np.zeros((len(fitted.terms), len(flags)))
    of_terms[is_held] = of_curves[fitted.terms[is_held] - span.start]

    # The model's basis, and then that of what it leaves of the flags
    rows = design.space(flags.copy())
    explained = fitted.whitening @ (fitted.rows @ rows.T)
    own = inverse_root(rows @ rows.T - explained.T @ explained, np.full(len(rows), 1e-7 * np.square(rows).sum()))
    left = sums @ design.whitening.T + rows @ design.fitted.T - explained.T @ fitted.coordinates
    in_model = fitted.whitening @ of_terms
    in_flags = own.T @ own @ (flags @ contrasts.T - explained.T @ in_model)
    influences = (in_model - explained @ in_flags).T @ fitted.whitening @ fitted.rows + in_flags.T @ rows
    shifts = last.in_own_units(in_model.T @ fitted.coordinates + in_flags.T @ left).T

    covariances = []
    for errors in last.in_own_units(fitted.errors.T).T:
        parts = np.array([next(design.space.spreads(row[np.newaxis], errors[np.newaxis])) for row in influences])
        covariances.append(parts @ parts.T * design.n_free / max(design.n_free - len(fitted.terms), 1))
    return shifts, np.array(covariances)


def _on_its_scale(effect: Effect, tally: Tally, last: Round, shifts: Floats, covariances: Floats) -> Effect:
    """All bins share the error of the overall mean. A rate's shifts are shares of the overall rate."""
    of_level = np.diag(last.summed.squares)[:, np.newaxis, np.newaxis] / last.summed.mass**2
    if last.residuals.targets[0].is_additive:
        units = tally.units_of(last.residuals.targets)[:, np.newaxis]
        return replace(effect, shifts=units * shifts, covariances=(covariances + of_level) * units[:, np.newaxis] ** 2)
    shares = effect.sizes[2] / effect.sizes[2].sum()
    ratios = np.exp(shifts[0].clip(-30, 30))
    ratios /= ratios @ shares
    slopes = np.diag(ratios) - np.outer(ratios, ratios * shares)
    covariance = slopes @ covariances[0] @ slopes.T + of_level[0] * np.outer(ratios, ratios) * (
        tally.scales[0].kind == "rate"
    )
    return replace(effect, shifts=ratios[np.newaxis] - 1, covariances=covariance[np.newaxis])
