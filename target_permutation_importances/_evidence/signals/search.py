"""Add single effects one at a time, and refit each in turn with the others free (after Wang et al., 2020).

A Bayes factor assumes noise of one size, and curves that miss nothing. Where a decision rests on one, it is lowered by
as much as the rows contradict either.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from ..._utils.arrays import Floats
from .bayes import log_chance
from .design import Addition, Design, Fitted, Held
from .splits import Split, best_split

_MOST_SIGNALS, _ROWS_PER_SIGNAL = 60, 6
_ROWS_PER_FREE_TERM = 10  # With fewer, the others keep their likeliest shapes.
_WIDER = 3  # The prior of a signal that is held fixed, against its likeliest
_MOST_PASSES, _MOST_SWEEPS, _MOST_DOUBTED = 3, 3, 8
_CLEARLY_BETTER = 0.01
_MOST_RIVALS, _OUT_OF_REACH = 40, 30  # The second is in log odds.
_TIED, _IN_THE_RACE = 1e-3, 0.3  # A lead in log odds, and a share of the leader's gain
_MISSED_OF_JOINT_TERMS = 0.01  # Of their gain. A mixture of the leaders can pick up that much.
_STILL_THERE, _MOSTLY_DOUBTED = 0.7, 0.5
_ERRORS_OF_A_MEAN = 3
_UNMASKED = 2  # A leader's gain must grow by this factor.
_MOST_SPLITS_TRIED, _WORTH_TRYING = 3, 4  # The second is the parts' lead.


class Leader(NamedTuple):
    candidate: int
    shape: int  # Among its own
    size: float


@dataclass(frozen=True, kw_only=True)
class Slot:
    """A signal, with all others held fixed."""

    leader: int
    evidence: float  # The log of the candidates' mean Bayes factor
    probabilities: Floats  # Per candidate
    others: Fitted
    own: Addition
    split: Split | None


class Search:
    def __init__(
        self, design: Design, fixed: list[Held], log_priors: Floats, leaders: list[Leader], *, may_split: bool
    ) -> None:
        """`fixed` has the terms of every model."""
        self._design, self._fixed, self._log_priors = design, fixed, log_priors
        self._doubts = np.zeros(len(log_priors))  # Each candidate's latest
        self._n_base, self._may_split = len(fixed), may_split
        self._most = min(_MOST_SIGNALS, max(int(design.n_free) // _ROWS_PER_SIGNAL, 1))
        self._refit(leaders)

    def _refit(self, leaders: list[Leader]) -> None:
        design = self._design
        n_terms = sum(design.candidates[leader.candidate].n_terms for leader in leaders)
        are_free = n_terms * _ROWS_PER_FREE_TERM <= design.n_free
        first_shapes = design.priors.first_shapes
        self.leaders = leaders
        self._held = [
            design.held(own, first_shapes[own + 1] - 1 if are_free else first_shapes[own] + shape, _WIDER * size)
            for own, shape, size in leaders
        ]
        self.fitted = design.fit([*self._fixed, *self._held])
        places = [held.terms - design.first_terms[own] for (own, _, _), held in zip(leaders, self._held, strict=True)]
        blocks = [
            design.candidates[own].roughness[np.ix_(at, at)] for (own, _, _), at in zip(leaders, places, strict=True)
        ]
        self._roughness = linalg.block_diag(np.empty((0, 0)), *blocks)
        self._owners = np.repeat(np.arange(len(leaders)), [len(own) for own in places])
        joint = [held.terms for held in self._fixed[self._n_base :]]
        self._joint_gain = self.fitted.without(np.concatenate(joint)).squares - self.fitted.squares if joint else 0
        self._others: dict[int, Fitted] = {}
        self._evidences: dict[int, float] = {}
        self._splits: dict[int, Split | None] = {}

    def hold(self, terms: Held) -> None:
        """Joint terms of the leaders."""
        self._fixed = [*self._fixed, terms]
        self._refit(self.leaders)

    def additive_fit(self) -> Fitted:
        """The leaders without their joint terms."""
        has_joint_terms = len(self._fixed) > self._n_base
        return self._design.fit([*self._fixed[: self._n_base], *self._held]) if has_joint_terms else self.fitted

    def run(self) -> None:
        """It keeps what is likelier than not. Such a weak signal is no finding, but it widens the others' sets."""
        self._climb()
        tried: set[frozenset[int]] = set()
        while len(tried) < _MOST_SPLITS_TRIED and (start := self._with_a_split(tried)) is not None:
            before, score = self.leaders, self._score()
            self._refit(start)
            self._climb()
            if self._score() <= score:
                self._refit(before)

    def _with_a_split(self, tried: set[frozenset[int]]) -> list[Leader] | None:
        """No single move leads from a mixture to its parts."""
        for place in range(len(self.leaders)):
            split, others = self._split(place), self._without(place)
            if split is not None and split.lead > _WORTH_TRYING and frozenset(split[:2]) not in tried:
                tried.add(frozenset(split[:2]))
                parts = [self._leader(others, part) for part in split[:2]]
                return [*self.leaders[:place], *self.leaders[place + 1 :], *parts]
        return None

    def _split(self, place: int) -> Split | None:
        if self._may_split and place not in self._splits:
            others = self._without(place)
            eligible = np.flatnonzero(np.isfinite(self._logs(others, place)))
            leader = self.leaders[place].candidate
            clear_lead = _WORTH_TRYING - 2 * self._log_priors[leader]  # It pays for the prior of one more signal.
            self._splits[place] = best_split(others, leader, eligible, noise=self.fitted.noise, clear_lead=clear_lead)
        return self._splits.get(place)

    def _score(self) -> float:
        """The log posterior of the leaders, each in its likeliest shape beside the others."""
        design, held, score = self._design, [], 0.0
        for place, (candidate, _, _) in enumerate(self.leaders):
            factors = self._without(place).factors
            held.append(design.held(candidate, factors.shapes[candidate], factors.sizes[candidate]))
            score += self._log_priors[candidate] + log_chance(design.priors, factors, candidate)
        return score + design.log_likelihood([*self._fixed, *held])

    def _climb(self) -> None:
        self._settle()
        for _ in range(_MOST_PASSES):
            before = {leader.candidate for leader in self.leaders}
            while len(self.leaders) < self._most and (leader := self._best_addition()) is not None:
                self._refit([*self.leaders, leader])
            if len(self.leaders) == len(before):
                break
            self._settle()
            if {leader.candidate for leader in self.leaders} == before:
                break

    def _settle(self) -> None:
        """Swap in better leaders, and drop those that the others have made needless."""
        for _ in range(_MOST_SWEEPS):
            has_moved, place = False, 0
            while place < len(self.leaders):
                leader, before = self._best_in(place), self.leaders[place]
                if leader is None or leader.candidate != before.candidate or leader.size > before.size:
                    has_moved |= leader is None or leader.candidate != before.candidate
                    self._refit(
                        [*self.leaders[:place], *([] if leader is None else [leader]), *self.leaders[place + 1 :]]
                    )
                place += leader is not None
            if not has_moved:
                break

    def _best_addition(self) -> Leader | None:
        logs = self._logs(self.fitted, None)
        doubted: dict[int, float] = {}
        if _log_sum(logs) <= 0:
            return None
        raw, logs = logs, logs - self._doubts
        while (best := int(logs.argmax())) not in doubted and len(doubted) < _MOST_DOUBTED:
            self._doubts[best] = self._doubt(self.fitted, best, self.fitted.adding(best))
            doubted[best] = logs[best] = raw[best] - self._doubts[best]
        best = max(doubted, key=doubted.__getitem__)
        return self._leader(self.fitted, best) if _log_sum(np.minimum(logs, logs[best])) > 0 else None

    def _best_in(self, place: int) -> Leader | None:
        others, present = self._without(place), self.leaders[place].candidate
        logs = self._logs(others, place)
        best = int(logs.argmax())
        best = best if logs[best] > logs[present] + _CLEARLY_BETTER else present
        is_rival = best != present and self.fitted.factors.gains[best] <= _STILL_THERE * others.factors.gains[best]
        if is_rival and self._evidence(others, logs, best, others.adding(best)) > 0:
            return self._leader(others, best)
        return self._leader(others, present) if self._evidence_of(place) > 0 else None

    def _without(self, place: int) -> Fitted:
        if place not in self._others:
            self._others[place] = self.fitted.without(self._held[place].terms)
        return self._others[place]

    def _logs(self, others: Fitted, place: int | None) -> Floats:
        """Posterior odds against no signal. Another signal's leader is not eligible."""
        logs = others.factors.logs + self._log_priors
        logs[[leader.candidate for number, leader in enumerate(self.leaders) if number != place]] = -np.inf
        return np.asarray(logs)

    def _leader(self, others: Fitted, candidate: int) -> Leader:
        shape = others.factors.shapes[candidate] - self._design.priors.first_shapes[candidate]
        return Leader(candidate, int(shape), float(others.factors.sizes[candidate]))

    def _evidence(self, others: Fitted, logs: Floats, candidate: int, own: Addition) -> float:
        return float(_log_sum(np.minimum(logs, logs[candidate]))) - self._doubt(others, candidate, own)

    def _doubt(self, others: Fitted, candidate: int, own: Addition) -> float:
        """What a log Bayes factor loses by the noise where the effect lies, and by what the others' codes hide."""
        design, gain = self._design, min(others.factors.gains[candidate], (1 - 1e-9) * others.squares)
        noise, span = others.noise * (1 - gain / others.squares), design.span(candidate)
        kept = self._share_trusted(others, candidate, own, noise)
        bounded = design.candidates[candidate].bounded_terms
        if kept < _MOSTLY_DOUBTED and len(bounded):  # A few far rows must not bury what all the others show.
            tame = others.adding(candidate, Held(span.start + bounded, np.full(len(bounded), 1e-6 * design.space.mass)))
            trusted = np.sum(tame.slopes * others.sums[span]) * self._share_trusted(others, candidate, tame, noise)
            by_chance = noise * len(bounded) * len(design.errors)
            kept = max(kept, min((trusted - by_chance) / max(gain, 1e-300), _MOSTLY_DOUBTED))
        ratio = gain / (others.squares - gain)
        return float(design.n_free * len(design.errors) / 2 * (np.log1p(ratio) - np.log1p(kept * ratio)))

    def _share_trusted(self, others: Fitted, candidate: int, own: Addition, noise: float) -> float:
        """Of this addition's gain."""
        size = max(float(np.square(own.values).sum()), 1e-30)
        of_fit, of_moves = (self._hidden_by_leader(slopes) for slopes in (others.slopes, own.moves))
        borrowed = float(np.sqrt(of_fit) @ np.sqrt(of_moves))
        borrowed += np.sqrt(size * _MISSED_OF_JOINT_TERMS * self._joint_gain) * (1 - others.share_left(candidate))
        borrowed += np.sqrt(size * self._left_by_pairs(others, candidate))
        return max(1 - borrowed / size, 0) ** 2 / self._inflation(own.values, others.errors - own.values, noise)

    def _left_by_pairs(self, others: Fitted, candidate: int) -> float:
        """A product is centred on its columns' means in these rows. Their errors give each factor a slight slope."""
        design, squares = self._design, 0.0
        for leader in self.leaders:
            pair = design.candidates[leader.candidate]
            if pair.is_pair and {*design.candidates[candidate].positions} < {*pair.positions}:
                slopes = others.of_candidate(leader.candidate, others.slopes)
                squares += float(np.sum(slopes * (design.grams[leader.candidate] @ slopes)))
        return _ERRORS_OF_A_MEAN**2 * squares / design.n_free

    def _hidden(self, candidate: int, slopes: Floats) -> float:
        """The sum of squares that its codes may hide of this effect."""
        return (
            max(float(np.sum(slopes * (self._design.candidates[candidate].roughness @ slopes))), 0)
            * self._design.space.mass
        )

    def _hidden_by_leader(self, slopes: Floats) -> Floats:
        """The same for each leader, from slopes of the model's terms."""
        slopes = slopes[len(slopes) - len(self._owners) :]
        hidden = np.bincount(self._owners, (slopes * (self._roughness @ slopes)).sum(axis=1))
        return np.asarray(np.maximum(hidden, 0) * self._design.space.mass)

    def _inflation(self, direction: Floats, errors: Floats, noise: float) -> float:
        """The variance that the errors show along a direction, over that of the model. It is at least 1."""
        shown = max(float(np.square(parts).sum()) for parts in self._design.space.spreads(direction, errors))
        shown += self._design.space.sampling_variance(direction, errors - self._design.errors)
        return max(shown / max(noise * float(np.square(direction).sum()), 1e-300), 1)

    def unmask(self, least_evidence: float) -> None:
        """Two leaders of one signal hide each other. The weaker goes, if that makes the other a finding."""
        while (needless := self._masking(least_evidence)) is not None:
            self._refit([*self.leaders[:needless], *self.leaders[needless + 1 :]])

    def _masking(self, least_evidence: float) -> int | None:
        weak = [place for place in range(len(self.leaders)) if self._evidence_of(place) <= least_evidence]
        for place in sorted(weak, key=self._evidence_of):
            for other in set(weak) - {place}:
                both = self.fitted.without(np.r_[self._held[place].terms, self._held[other].terms])
                leader = self.leaders[other].candidate
                if both.squares - self._without(place).squares < _UNMASKED * (
                    self._without(other).squares - self.fitted.squares
                ):
                    continue
                if self._evidence(both, self._logs(both, other), leader, both.adding(leader)) > least_evidence:
                    return place
        return None

    def _evidence_of(self, place: int) -> float:
        if place not in self._evidences:
            others, leader = self._without(place), self.leaders[place].candidate
            self._evidences[place] = self._evidence(others, self._logs(others, place), leader, others.adding(leader))
        return self._evidences[place]

    def slots(self) -> list[Slot]:
        return [self._slot(place) for place in range(len(self.leaders))]

    def _slot(self, place: int) -> Slot:
        others, leader = self._without(place), self.leaders[place].candidate
        logs, own = self._logs(others, place), others.adding(leader)
        evidence, errors = self._evidence_of(place), others.errors - own.values
        leads, noise = logs[leader] - logs, self.fitted.noise
        # What the leader leaves nearly all of its gain is another signal, however doubtful, and no rival.
        is_another = self.fitted.factors.gains > _STILL_THERE * others.factors.gains
        leads[is_another & (np.arange(len(leads)) != leader)] = np.inf
        hidden = self._hidden(leader, own.slopes) / noise
        # As in Vuong's (1989) test, a lead over a rival is as uncertain as the errors are where the two fits differ.
        for rival in np.argsort(leads)[:_MOST_RIVALS].tolist():
            if leads[rival] > _OUT_OF_REACH + 1e-2 * logs[leader]:
                break
            if rival == leader or others.factors.gains[rival] < _IN_THE_RACE * others.factors.gains[leader]:
                continue
            if leads[rival] > _TIED:
                its = others.adding(rival)
                allowance = (hidden + self._hidden(rival, its.slopes) / noise) / 2
                inflation = self._inflation(own.values - its.values, errors, noise)
                leads[rival] = max(leads[rival] - allowance, 0) / inflation
        return Slot(
            leader=leader,
            evidence=evidence,
            probabilities=special.softmax(-np.maximum(leads, -_CLEARLY_BETTER)),
            others=others,
            own=own,
            split=self._split(place),
        )


def _log_sum(logs: Floats) -> float:
    """SciPy's takes twenty times as long."""
    return float(np.logaddexp.reduce(logs))
