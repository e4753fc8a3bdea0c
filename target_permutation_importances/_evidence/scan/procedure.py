"""The rounds of the scan, and all of `alpha` and `fdr`. docs/methods.md gives the argument.

There are two kinds of look, and `combine` refuses parts that add up to more than 1.

- The scan is one look, however many rounds it has. A column keeps its best score over the rounds, and is compared with
  each null draw's best over the same rounds and columns (Westfall and Young, 1993).
- Each search for pairs is a look of its own, with Bonferroni's bound. Their parts form a geometric series.

No step before the last depends on `alpha`: columns enter the fit at a fixed gate.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from ..._stats.log_p import as_score
from ..._stats.significance import Scores, at_most, benjamini_hochberg, decide, pooled_shares
from ..._utils.arrays import Array, Booleans, Floats, Integers
from ..evidence import Combined, Evidence, Reasons, combine, evidence_from

PART_OF_SCAN = Fraction(4, 5)  # If there are no pairs, it has all.
_LEFT_FOR_LATER_PAIRS = Fraction(1, 4)
# How one search divides its part among the kinds of partner that it has.
WEIGHTS_OF_PARTNERS = {"any": 6, "levels": 3, "found": 3, "regions": 8, "cells": 2, "triples": 1}
NO_PARTNER = -1

_GATE = 0.01  # A column enters the fit if at most this share of the null draws have a column as good.
_FEWEST_LANES, _LANES_PER_ERROR = 640, 32
# The bar of so many columns lies far out in the tail, where half the draws place it as well, in standard errors.
_WIDE = 250
_MOST_ROUNDS, _MOST_PAIR_SEARCHES = 8, 4
# A round whose findings explain much of the target could see little else, and counts less, but at least this much.
_LEAST_WEIGHT = 0.25
_SAME_AGAIN = 0.98  # If the fit leaves this share of the residual, another round would repeat the last.
_TOLERANCE = 1e-3  # Sums in float32 that differ by less are equal, and a tie counts against the column.
_LARGE_POOL = 2**22


@dataclass(frozen=True, kw_only=True)
class Scan:
    """An entry for each column scanned."""

    columns: Integers  # Rising
    lanes: Floats  # x lanes of about -log p. Lane 0 is the real score, and the others are null draws.
    found_by: Array
    signs: Integers  # Of the trend, or 0 if there is none to speak of
    summands: Floats | None = None  # For a sum over columns, if the draws of `lanes` do not all vary together


class Products(NamedTuple):
    """For each column tested, its best product with one kind of partner."""

    kind: str  # A key of WEIGHTS_OF_PARTNERS
    log_p: Floats  # -log p, of that product alone
    n_tests: float  # Products of this kind, over all columns
    partners: Integers  # A position in X, or NO_PARTNER


class Search(Protocol):
    """What the procedure needs of the data."""

    has_pairs: bool

    def scan(self, columns: Integers) -> Scan | None:
        """Against what the fit leaves; `None` if it leaves nothing."""

    def pairs(self, columns: Integers) -> list[Products]: ...

    def shares_explained(self) -> Floats:
        """Before any fit: lanes x all columns, of which lane 0 is the real target."""

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        """Add columns, strongest first, to the fit. Returns the share of the residual that it still leaves."""


class Verdict(NamedTuple):
    """An entry for each column of X."""

    decisions: Integers
    p_fwer: Floats
    p_fdr: Floats
    credited: Combined  # The look that gets the credit

    def take(self, places: Integers) -> "Verdict":
        return Verdict(self.decisions[places], self.p_fwer[places], self.p_fdr[places], self.credited.take(places))


def n_lanes_for(n_columns: int, alpha: float = 1) -> int:
    """The real target and its null draws. Without `alpha`, those that every level has."""
    return max(_FEWEST_LANES, math.ceil(_LANES_PER_ERROR / alpha)) // (2 if n_columns > _WIDE else 1)


def part_of_pair_search(number: int) -> Fraction:
    return (1 - PART_OF_SCAN) * (1 - _LEFT_FOR_LATER_PAIRS) * _LEFT_FOR_LATER_PAIRS**number


def looks_in_rounds(search: Search, columns: Integers, alpha: float) -> list[Evidence]:
    """The scan's look, and then those of the pairs."""
    rounds = _Rounds(search, columns)
    if not rounds.run():
        return []
    part_of_scan = PART_OF_SCAN if search.has_pairs else Fraction(1)
    floor = float(1 / (rounds.n_lanes * part_of_scan))
    pair_looks = []
    for number in range(_MOST_PAIR_SEARCHES if search.has_pairs else 0):
        kinds = search.pairs(rounds.open) if len(rounds.open) else []
        if not kinds:
            break
        look, partners = _pair_look(kinds, rounds.open, part_of_pair_search(number), alpha=alpha, floor=floor)
        pair_looks.append(look)
        entering = _strongest_first(look.accepts(_GATE), look.score)
        if len(entering) == 0:
            break
        if rounds.admit(entering, partners[entering]) < _SAME_AGAIN:
            rounds.run()
    return [rounds.look(float(part_of_scan), alpha), *pair_looks]


def judge(looks: list[Evidence], n_columns: int, *, alpha: float, fdr: float) -> Verdict:
    """All decisions, once."""
    everything = combine(looks, n_columns)
    is_accepted = at_most(everything.p_fwer, alpha)
    p_fwer = np.where(is_accepted, np.minimum(everything.p_fwer, alpha), everything.p_fwer)  # Against rounding
    # What any look accepts is a discovery, which lowers the bar for the next.
    p_single = np.where(is_accepted, np.minimum(everything.p_single, p_fwer / n_columns), everything.p_single)
    p_fdr = np.minimum(benjamini_hochberg(p_single), p_fwer)

    # The simplest look that would accept a column gets the credit.
    scan = combine(looks[:1], n_columns)
    needs_pairs = ~at_most(scan.p_fwer, alpha) & at_most(p_fwer, max(alpha, fdr))
    credited = replace(
        everything,
        score=np.where(needs_pairs, everything.score, scan.score),
        threshold=np.where(needs_pairs, everything.threshold, scan.threshold),
        reasons=Reasons._make(
            np.where(needs_pairs, *both) for both in zip(everything.reasons, scan.reasons, strict=True)
        ),
    )
    return Verdict(decide(p_fwer, p_fdr, alpha=alpha, fdr=fdr), p_fwer, p_fdr, credited)


class _Rounds:
    """Scan, fit the columns that pass the gate, and scan the rest. Every lane keeps its best over the rounds."""

    def __init__(self, search: Search, columns: Integers) -> None:
        self._search = search
        self.open = columns  # Those that are not in the fit
        self._n_lanes_of_gate = n_lanes_for(len(columns))
        self._scans: list[Scan] = []  # Only their real lanes
        self._best: Floats = np.empty((0, 0), np.float32)

    @property
    def n_lanes(self) -> int:
        return int(self._best.shape[1])

    def run(self) -> bool:
        """Until no column passes the gate. Returns whether any round has been scanned."""
        while len(self._scans) < _MOST_ROUNDS and len(self.open) and (scan := self._search.scan(self.open)):
            real, bar = scan.lanes[:, 0].copy(), _gate(scan.lanes[:, : self._n_lanes_of_gate])
            is_clear = real > bar - math.log(_LEAST_WEIGHT)  # It would pass even in a round of the least weight.
            entering = _strongest_first(is_clear if is_clear.any() else real > bar, real)
            left = self.admit(entering) if len(entering) else 1.0
            self._record(scan, weight=max(left, _LEAST_WEIGHT) if is_clear.any() and len(self.open) else 1)
            if left >= _SAME_AGAIN:
                break
        return bool(self._scans)

    def admit(self, places: Integers, partners: Integers | None = None) -> float:
        entering, self.open = self.open[places], np.delete(self.open, places)
        return min(self._search.explain(entering, partners), 1)

    def _record(self, scan: Scan, weight: float) -> None:
        lanes = np.add(scan.lanes, np.float32(math.log(weight)), out=scan.lanes)
        self._scans.append(replace(scan, lanes=lanes[:, :1].copy()))
        if len(self._scans) == 1:
            self._best = lanes
            return
        places = np.searchsorted(self._scans[0].columns, scan.columns)
        self._best[places] = np.maximum(self._best[places], lanes, out=lanes)

    def look(self, part: float, alpha: float) -> Evidence:
        columns = self._scans[0].columns
        real = self._best[:, 0].astype(np.float64)
        scores = Scores(real, self._best[:, 1:].T, _TOLERANCE, np.isneginf(real))
        look = evidence_from(scores, columns, alpha=alpha, fwer_share=part, fdr_share=0)

        # A finding is described by the first round that would accept it, else by its best.
        found_by, signs = np.full(len(columns), None), np.zeros(len(columns), np.int64)
        for scan in reversed(self._scans):
            places = np.searchsorted(columns, scan.columns)
            is_enough = scan.lanes[:, 0] >= np.minimum(look.threshold, real)[places]
            found_by[places[is_enough]], signs[places[is_enough]] = scan.found_by[is_enough], scan.signs[is_enough]
        # With many columns, a fifth of the draws fill the pool, and sorting all would take as long as the scan.
        most_pooled = max(len(scores.null) // 5, _LARGE_POOL // len(columns))
        return replace(
            look,
            score=as_score(look.score),
            threshold=as_score(look.threshold),
            p_single=pooled_shares(scores, most_pooled),
            fdr_share=part,
            reasons=Reasons(found_by, np.full(len(columns), NO_PARTNER), signs),
        )


def _gate(lanes: Floats) -> float:
    """The score to beat."""
    best_of_draws = np.sort(lanes[:, 1:].max(axis=0))
    return float(best_of_draws[-max(int(_GATE * (len(best_of_draws) + 1)), 1)]) + _TOLERANCE


def _strongest_first(is_chosen: Booleans, scores: Floats) -> Integers:
    places = np.flatnonzero(is_chosen)
    return np.asarray(places[np.argsort(-scores[places], kind="stable")])


def _pair_look(
    kinds: list[Products], columns: Integers, part: Fraction, *, alpha: float, floor: float
) -> tuple[Evidence, Integers]:
    """One search's evidence, and each column's partner. Its normal tail is not trusted beyond the scan's `floor`."""
    total = sum(WEIGHTS_OF_PARTNERS[kind.kind] for kind in kinds)
    charged = np.array([kind.log_p - np.log(kind.n_tests * total / WEIGHTS_OF_PARTNERS[kind.kind]) for kind in kinds])
    best = charged.max(axis=0)
    partners = np.array([kind.partners for kind in kinds])[charged.argmax(axis=0), np.arange(len(columns))]
    p_family, p_floor = np.exp(-best.clip(0, 700)), floor * float(part)
    look = Evidence(
        columns=columns,
        score=as_score(best + np.log(len(columns))),
        threshold=as_score(np.full(len(columns), np.log(len(columns) / (alpha * part)))),
        p_family=np.maximum(p_family, p_floor),
        p_single=p_family,
        fwer_share=float(part),
        fdr_share=0,
        p_floor=p_floor,
        reasons=Reasons(
            found_by=np.where(partners == NO_PARTNER, "interaction", "pair").astype(object),
            partners=partners,
            signs=np.zeros(len(columns), np.int64),
        ),
    )
    return look, partners
