"""The rounds of `signals`. Each reads all rows once, searches in memory, and leaves a closer fit for the next."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._data.fine_codes import FINE_BINS
from ..._data.sharded.table import ShardedTable
from ..._data.shuffles import Shuffle
from ..._utils.arrays import Floats, Integers
from ..given.adjustment import Adjustment
from ..given.terms import Term, constant
from ..scan.residuals import Residuals, encode_all
from ..scan.targets import Target
from .candidates import Candidate, Curve
from .design import Design, Fitted, OfAllRows
from .details import find_details
from .joint import JointTerms
from .passes import Limits, Model, Pass, Summed
from .pool import Pool, with_any_link
from .search import Leader, Search, Slot
from .spaces import Space, WeighedRows, WhitenedWaves
from .steps import best_blend

ROWS_DRAWN = 8000
_ROWS_OF_A_RARE_VALUE = 50  # So many are drawn, if it has them.
_WORTH_A_BOOST = 10
_MOST_ROUNDS, _ROUNDS_OF_DETAILS = 10, 3
_SAFE_STEP = 1.5  # In any row's log rate
_DITHERING_SHARE = 0.025
_SETTLED, _SETTLED_SHARE = 10, 5e-3  # A step's chi-squared, or its share of the whole fit's
_CLEAR_JOINT_TERM, _NEW_SHARE = 15, 0.2  # Its chi-squared, and the share of it that the model leaves
_WORTH_DETAILS, _RIVALS_WITH_DETAILS, _NEARLY_AS_GOOD = 60, 4, 0.5
_MAY_BE_A_COPY = 0.2
_RARE_ERRORS, _MOST_OF_THE_NOISE = 0.01, 0.5


@dataclass(frozen=True, kw_only=True)
class Round:
    keys: list[int]  # Of the design's candidates
    design: Design
    search: Search
    slots: list[Slot]  # With those that are no findings
    log_priors: Floats
    n_base: int
    residuals: Residuals
    reading: Pass
    summed: Summed

    @cached_property
    def of_base(self) -> Fitted:
        """The model without any signal."""
        return self.design.fit([self.design.other_terms(np.arange(self.n_base))])

    def in_own_units(self, slopes: Floats) -> Floats:
        """From terms x whitened dimensions."""
        return np.asarray(slopes @ np.linalg.pinv(self.design.whitening).T)

    def curve(self, candidate: int) -> Curve:
        fitted = self.search.fitted
        return self.design.candidates[candidate].curve(self.in_own_units(fitted.of_candidate(candidate, fitted.slopes)))


class Rounds:
    def __init__(
        self,
        table: ShardedTable,
        targets: list[Target],
        pool: Pool,
        *,
        given: Adjustment | None,
        shuffle: Shuffle,
        has_amounts: bool,
        seed: int,
    ) -> None:
        """With `has_amounts`, most rows have a target of their own."""
        self._table, self._targets, self._pool = table, targets, pool
        self._shuffle, self._has_amounts, self._seed = shuffle, has_amounts, seed
        self._encoded = table.shards.derive(partial(encode_all, targets))
        base: list[Term] = [constant] if given is None else given.terms
        offset = None if given is None else given.residuals.predictor
        self._model = Model(offset=offset, base=base, base_slopes=np.zeros((len(base), len(targets))))
        self._leaders: dict[int, Leader] = {}  # By key
        self._joint: JointTerms | None = None
        self._of_joint: set[int] = set()  # The keys of its leaders
        self._rivals: set[int] = set()
        self._linked: set[int] = set()
        self._is_tamed = False

    def rough(self, least_evidence: float) -> Round:
        """The leaders of plain curves, without details or joint terms. A mixture is not split into its parts."""
        return self._round(1, least_evidence, may_split=False)[0]

    def run(self, least_evidence: float) -> Round:
        """Until the signals, their curves and their slopes stay as they are."""
        found: set[int] = set()
        outcomes: list[tuple[set[int], set[int]]] = []
        for number in range(1, _MOST_ROUNDS + 1):
            latest, kept = self._round(number, least_evidence)
            before, found = found, {latest.keys[own.leader] for own in latest.slots if own.evidence > least_evidence}
            # Joint terms can take over a leader's effect. It then goes, they go with it, and it is back.
            if (found, self._of_joint) in outcomes[:-1] and found != before and self._of_joint <= found:
                break
            outcomes.append((found, self._of_joint))
            is_new = bool(found - set(self._leaders) or before - {latest.keys[own.leader] for own in latest.slots})
            is_new |= bool(len(kept)) and not self._model.joints
            has_details = (is_new or number <= _ROUNDS_OF_DETAILS) and self._add_details(latest)
            is_done = not (is_new or has_details) and self._is_settled(latest)
            is_tamed_anew = (is_done or number >= _ROUNDS_OF_DETAILS) and self._tame(latest)
            is_done &= not is_tamed_anew
            may_stop = number > _ROUNDS_OF_DETAILS and not is_tamed_anew
            if is_done or (may_stop and self._only_dithers(latest, before)):
                break
            self._move_on(latest, kept, found - _mixtures(latest))
        return latest

    def _round(self, number: int, least_evidence: float, *, may_split: bool = True) -> tuple[Round, Integers]:
        """And which of the leaders' joint terms it has kept."""
        table, model = self._table, self._model
        residuals = Residuals.of(table, self._encoded, self._targets, model.predict)
        candidates = self._pool.choose(residuals, model, {*model.curves, *self._rivals})
        reading = self._reading(residuals, candidates)
        summed = reading(table.shards, residuals.errors, f"Fitting, round {number}")
        if self._shuffle.kind == "rows" and len(model.base) == 1 and table.examples.strata is None:
            self._linked |= with_any_link(candidates, reading, summed, list(model.curves.values()))
            needed = {*self._linked, *model.curves}
            candidates = {key: own for key, own in candidates.items() if key in needed or own.is_pair}
        design, keys = self._design(candidates, reading, summed), list(candidates)

        log_priors = self._pool.log_priors(keys)
        leaders = [leader._replace(candidate=keys.index(key)) for key, leader in self._leaders.items()]
        base = design.other_terms(np.arange(len(model.base)))
        search = Search(design, [base], log_priors, leaders, may_split=may_split)
        kept = self._hold_joint_terms(design, search, summed)
        search.run()
        search.unmask(least_evidence)
        latest = Round(
            keys=keys,
            design=design,
            search=search,
            slots=search.slots(),
            log_priors=log_priors,
            n_base=len(model.base),
            residuals=residuals,
            reading=reading,
            summed=summed,
        )
        return latest, kept

    def _reading(self, residuals: Residuals, candidates: dict[int, Candidate]) -> Pass:
        columns = {column.position: column for candidate in candidates.values() for column in candidate.columns}
        rate, rare = self._pool.n_drawn / self._table.n_rows, {}
        for position, column in columns.items() if rate < 1 else ():
            leverage = np.square(column.curves).max(axis=0)
            if column.ranks is None:
                leverage = (column.shares > 0) / np.maximum(column.shares, 1e-300)
            if (boosts := _ROWS_OF_A_RARE_VALUE * leverage / self._pool.n_drawn).max() > _WORTH_A_BOOST:
                rare[position] = boosts.astype(np.float32)
        joints = list(dict.fromkeys([*self._model.joints, *([] if self._joint is None else [self._joint])]))
        positions = dict.fromkeys([*columns, *(position for joint in joints for position in joint.positions)])
        errors = residuals.errors_in(self._table.fit_sample)[0]
        return Pass(
            coders={position: self._pool.coders[position] for position in positions},
            base=self._model.base,
            pairs=[candidate for candidate in candidates.values() if candidate.is_pair],
            joints=joints,
            limits=Limits.of(errors) if self._is_tamed else None,
            rate=rate,
            mean_weight=float(errors.weights.mean()) or 1,
            rare=rare,
            seed=self._seed,
        )

    def _design(self, candidates: dict[int, Candidate], reading: Pass, summed: Summed) -> Design:
        model, drawn, strata = self._model, summed.drawn, self._table.examples.strata
        codes = dict(zip(reading.coders, drawn.codes.astype(np.intp), strict=True))
        others = np.vstack([drawn.base, *(joint(codes) for joint in reading.joints)])
        slopes = [np.zeros((candidate.n_terms, len(self._targets))) for candidate in candidates.values()]
        for key, own in zip(candidates, slopes, strict=True):
            if key in model.curves:  # New details come last, and have no slope yet.
                own[: len(model.curves[key].slopes)] = model.curves[key].slopes
        of_others = np.vstack([model.base_slopes, *[model.joint_slopes] * len(model.joints)])  # type: ignore[list-item]
        slopes.append(np.pad(of_others, ((0, len(others) - len(of_others)), (0, 0))))

        space: Space
        of_all_rows = None
        if self._shuffle.kind != "rows":
            space = WhitenedWaves(drawn, strata, self._shuffle, has_amounts=self._has_amounts)
        else:
            space = WeighedRows(drawn, strata)
            gradient = _gradient(list(candidates.values()), reading, summed)
            of_all_rows = OfAllRows(gradient, summed.squares / summed.mass, self._table.n_rows)
        return Design(
            list(candidates.values()),
            space,
            codes=codes,
            others=others,
            slopes=np.vstack(slopes),
            of_all_rows=of_all_rows,
        )

    def _hold_joint_terms(self, design: Design, search: Search, summed: Summed) -> Integers:
        """Those that the errors clearly call for, the clearest first."""
        kept: list[int] = []
        n_terms = len(summed.of_joints[-1]) if self._joint else 0
        terms = np.arange(len(design.terms) - n_terms, len(design.terms))
        sizes = np.square(design.terms[terms]).sum(axis=1)
        while len(kept) < min(len(terms), design.n_free // 50):
            fitted = search.fitted
            left = np.maximum(sizes - np.square(fitted.explained[terms]).sum(axis=1), 1e-6 * sizes + 1e-30)
            squares = np.square(fitted.sums[terms]).sum(axis=1) / left / fitted.noise
            squares[left < _NEW_SHARE * sizes] = 0  # Such a term could take a leader's place.
            best = int(squares.argmax())
            if squares[best] < _CLEAR_JOINT_TERM + 2 * (len(design.errors) - 1):
                break
            kept.append(best)
            search.hold(design.other_terms(terms[[best]] - design.first_terms[-1]))
        return np.array(kept, np.int64)

    def _add_details(self, latest: Round) -> bool:
        """To each strong signal's leader, and to its closest rivals, so that their contest stays fair."""
        design, summed, has_added = latest.design, latest.summed, False
        places = {position: place for place, position in enumerate(latest.reading.coders)}
        weights, noise = summed.drawn.weights / summed.drawn.chances, latest.search.fitted.noise
        if self._shuffle.kind != "rows":  # The sums by code are those of the rows, and not of the whitened waves.
            noise = float(np.trace(design.whitening @ summed.squares @ design.whitening.T)) / summed.mass
        effects = {slot.leader: design.whitening @ latest.curve(slot.leader)(design.codes) for slot in latest.slots}
        tried: set[int] = set()
        for slot in latest.slots:
            gains = slot.others.factors.gains
            if gains[slot.leader] < _WORTH_DETAILS * latest.search.fitted.noise:
                continue
            rivals = np.argsort(-gains)[:_RIVALS_WITH_DETAILS]
            for candidate in {
                slot.leader,
                *rivals[gains[rivals] > _NEARLY_AS_GOOD * gains[slot.leader]].tolist(),
            } - tried:
                tried.add(candidate)
                if len(columns := design.candidates[candidate].columns) > 1:
                    continue
                place, codes = places[columns[0].position], design.codes[columns[0].position]
                moved = _moved_errors(latest, slot, candidate)
                # A copy of a detail hides it, so what the other signals share with these codes is open again.
                for other, effect in effects.items():
                    if other not in (slot.leader, candidate) and _share_explained(effect, codes) > _MAY_BE_A_COPY:
                        moved += effect
                moved *= weights
                sums = summed.by_code[place] @ design.whitening.T
                sums += np.array([np.bincount(codes, own, FINE_BINS) for own in moved]).T
                details = find_details(columns[0], sums, summed.masses[place], noise=noise, n_rows=self._table.n_rows)
                if len(details):
                    self._pool.add_details(latest.keys[candidate], details)
                    has_added = True
        return has_added

    def _is_settled(self, latest: Round) -> bool:
        """A regression on all rows is exact at once, unless it leaves next to nothing."""
        design, fitted = latest.design, latest.search.fitted
        if not latest.slots:
            return True
        is_exact = self._targets[0].is_additive and self._shuffle.kind == "rows" and latest.reading.rate >= 1
        if is_exact and not self._is_tamed:
            return fitted.squares > design.squares_of_errors / 2
        step = float(np.square(fitted.errors - design.errors).sum())
        return step < max(_SETTLED * fitted.noise, _SETTLED_SHARE * (design.total - fitted.squares))

    def _only_dithers(self, latest: Round, before: set[int]) -> bool:
        """Among many weak signals, some trade places in every round."""
        design, fitted = latest.design, latest.search.fitted
        new = [slot.others.squares - fitted.squares for slot in latest.slots if latest.keys[slot.leader] not in before]
        step = float(np.square(fitted.errors - design.errors).sum())
        return max([step, *new]) < _DITHERING_SHARE * (design.total - fitted.squares)

    def _tame(self, latest: Round) -> bool:
        """Where a few errors hold most of the noise, all are cut off at two quantiles. Returns whether that is new."""
        if self._is_tamed or not self._has_amounts:
            return False
        sample = self._table.fit_sample
        errors = latest.residuals.errors_in(sample)[0]
        squares = np.sort(np.square(errors.values[0], dtype=np.float64))
        is_wild = squares[-int(_RARE_ERRORS * len(squares) + 1) :].sum() > _MOST_OF_THE_NOISE * squares.sum()
        self._is_tamed = bool(is_wild)
        return self._is_tamed

    def _move_on(self, latest: Round, kept: Integers, found: set[int]) -> None:
        design, fitted, model = latest.design, latest.search.fitted, self._model
        slopes = np.zeros(design.slopes.shape)
        slopes[fitted.terms] = fitted.slopes
        others = latest.in_own_units(slopes[design.first_terms[-1] :])
        strongest = sorted(latest.slots, key=lambda slot: -slot.others.factors.gains[slot.leader])
        curves = {latest.keys[slot.leader]: latest.curve(slot.leader) for slot in strongest}
        n_joint = len(latest.summed.of_joints[-1]) if self._joint else 0
        self._model = replace(
            model,
            base_slopes=others[: len(model.base)],
            coders=latest.reading.coders,
            curves=curves,
            joints=[self._joint] if self._joint and len(kept) else [],
            joint_slopes=others[len(others) - n_joint :] if len(kept) else None,
        )
        is_far = False
        if not self._targets[0].is_additive:
            is_far = float(np.ptp(design.in_rows(latest.in_own_units(slopes - design.slopes)))) > 2 * _SAFE_STEP
        if is_far:
            self._model = best_blend(self._table, self._targets, model, self._model)
        if is_far or len(found) < 2:
            self._joint, self._of_joint = None, set()
        elif found != self._of_joint:  # New terms start their fit anew, so they stay while their leaders do.
            self._joint = JointTerms.of([curve for key, curve in curves.items() if key in found], design.codes)
            self._of_joint = found
        self._leaders = {latest.keys[leader.candidate]: leader for leader in latest.search.leaders}
        self._rivals = {latest.keys[own] for slot in latest.slots for own in np.flatnonzero(slot.probabilities > 0.01)}


def _mixtures(latest: Round) -> set[int]:
    """The least leader, if the others mostly explain it. Inside the joint terms, a mixture would keep itself alive."""
    by_gain = sorted(latest.slots, key=lambda slot: slot.others.factors.gains[slot.leader])
    return {
        latest.keys[slot.leader] for slot in by_gain[: len(by_gain) > 2] if slot.others.share_left(slot.leader) < 0.5
    }


def _gradient(candidates: list[Candidate], reading: Pass, summed: Summed) -> Floats:
    by_code, of_pairs = dict(zip(reading.coders, summed.by_code, strict=True)), iter(summed.of_pairs)
    parts = [
        next(of_pairs) if candidate.is_pair else tables[0] @ by_code[positions[0]]
        for candidate in candidates
        for positions, tables in candidate.pieces
    ]
    return np.vstack([*parts, summed.of_base, *summed.of_joints])


def _moved_errors(latest: Round, slot: Slot, candidate: int) -> Floats:
    """Dimensions x drawn rows: what the errors gain if this candidate leads, and the others are refitted."""
    design, others, addition = latest.design, slot.others, slot.others.adding(candidate)
    moves = design.slopes.copy()
    moves[others.terms] -= others.slopes + addition.moves
    moves[design.span(candidate)] -= addition.slopes
    return design.in_rows(moves)


def _share_explained(effect: Floats, codes: Integers) -> float:
    """By the codes' means, beyond chance."""
    centred, sizes = effect - effect.mean(axis=1, keepdims=True), np.bincount(codes)
    between = sum(np.sum(np.bincount(codes, own) ** 2 / np.maximum(sizes, 1)) for own in centred)
    return float(between / max(np.square(centred).sum(), 1e-300) - np.count_nonzero(sizes) / len(codes))
