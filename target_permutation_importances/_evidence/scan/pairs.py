"""Columns that matter only together: products of centred ranks, scored by matrix multiplication.

A product's sum with the residual is divided by the largest of its own deviation and those under shuffles of the
residual or of either factor, which makes the normal tail safe for rare values. Bonferroni's bound then pays for the
number of products.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._data.binned import Binned
from ..._stats.contrasts import BinSizes, mid_ranks, standardised
from ..._stats.surprise import surprise
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread
from .corners import best_corner

MOST_COLUMNS_FOR_ALL_PAIRS = 3000
_MOST_COLUMNS_FOR_TRIPLES = 20
_MOST_ROWS_FOR_TRIPLES = 10_000
_MOST_PRODUCTS = 2e10  # Rows x columns². Beyond it, the pairs see every second row, or third, and so on.
_FEWEST_ROWS_KEPT = 5000
_VALUES_PER_CHUNK = 2**20
_MOST_DIMENSIONS = 4
_MOST_ACCEPTED_PARTNERS = 30
# How the level is divided among the kinds of partner that there are.
_PART_OF_ANY_PAIR, _PART_OF_ACCEPTED, _PART_OF_FIT, _PART_OF_TRIPLES = 0.3, 0.15, 0.5, 0.05
NO_PARTNER = -1


class Pairs(NamedTuple):
    """For each column tested, its best product."""

    p_family: Floats
    surprises: Floats  # For this column alone
    partners: Integers  # A position in X, or NO_PARTNER for the fitted values or two other columns
    n_tested: int


class _Candidates(NamedTuple):
    squares: Floats  # Partners x columns tested
    partners: Integers
    n_tests: float
    part: float


class PairSearch:
    def __init__(self, binned: Binned, sizes: BinSizes, spread: Spread) -> None:
        self._binned, self._spread = binned, spread
        is_present = np.ones(sizes.mass.shape, bool)
        is_present[:, 0] = ~binned.has_missing
        present = sizes.where(is_present)
        n_rows = binned.codes.shape[1]
        self._ranks = (standardised(mid_ranks(present.mass), present) * np.sqrt(n_rows)).astype(np.float32)
        self._has_ranks: Booleans = (binned.level_slot < 0) & self._ranks.any(axis=1)
        self.tries_all = len(self._has_ranks) <= MOST_COLUMNS_FOR_ALL_PAIRS

    def ranks(self, columns: Integers, rows: slice = slice(None)) -> Floats:
        """Columns x rows of centred ranks, with 0 for a missing value."""
        places = self._binned.codes[:, rows][columns] + (columns * self._ranks.shape[1])[:, np.newaxis]
        return np.asarray(np.take(self._ranks, places))

    def corner(self, accepted: Integers, target: Floats) -> Booleans | None:
        return best_corner(self._binned, accepted[self._has_ranks[accepted]], target[0])

    def __call__(
        self, columns: Integers, accepted: Integers, residual: Floats, fitted: Floats, corner: Booleans | None
    ) -> Pairs:
        """`accepted` has the strongest columns first. `residual` is times the rows' weights."""
        places = np.flatnonzero(self._has_ranks[columns])
        result = Pairs(
            np.ones(len(columns)), np.zeros(len(columns)), np.full(len(columns), NO_PARTNER), max(len(places), 1)
        )
        if len(places) == 0:
            return result
        residual = residual[:_MOST_DIMENSIONS].astype(np.float32, copy=False)
        regions = _regions(fitted[:_MOST_DIMENSIONS], corner) if len(accepted) else fitted[:0].astype(bool)
        kinds = self._candidates(columns[places], accepted, residual, regions)
        total_part = sum(kind.part for kind in kinds)
        for kind in kinds:
            best = kind.squares.max(axis=0).astype(np.float64)
            tail = special.chdtrc(len(residual), best)
            own = np.where(tail > 0, -np.log(np.maximum(tail, 1e-320)), surprise(best, len(residual)))
            p_family = tail * kind.n_tests * total_part / kind.part
            is_better = p_family < result.p_family[places]
            improved = places[is_better]
            charge = np.log(kind.n_tests / len(places) * total_part / kind.part)
            result.p_family[improved] = p_family[is_better]
            result.surprises[improved] = own[is_better] - charge
            result.partners[improved] = kind.partners[kind.squares.argmax(axis=0)][is_better]
        return result

    def _candidates(
        self, tested: Integers, accepted: Integers, residual: Floats, regions: Booleans
    ) -> list[_Candidates]:
        known = accepted[self._has_ranks[accepted]]
        strongest = known[:_MOST_ACCEPTED_PARTNERS]
        others = np.r_[known[len(strongest) :], tested] if self.tries_all else tested[:0]
        if len(regions) + len(others) == 0:
            return []
        squares = self._product_squares(tested, np.r_[strongest, others], regions, residual)
        of_regions, of_strongest, of_others = np.split(squares, np.cumsum([len(regions), len(strongest)]))
        of_others[others[:, np.newaxis] == tested] = 0
        n_pairs = (len(others) - len(tested)) * len(tested) + math.comb(len(tested), 2)
        kinds = [
            _Candidates(of_regions, np.full(len(regions), NO_PARTNER), of_regions.size, _PART_OF_FIT),
            _Candidates(of_strongest, strongest, of_strongest.size, _PART_OF_ACCEPTED),
            _Candidates(of_others, others, n_pairs, _PART_OF_ANY_PAIR),
        ]
        if 3 <= len(tested) <= _MOST_COLUMNS_FOR_TRIPLES:
            rows = slice(None, None, math.ceil(residual.shape[1] / _MOST_ROWS_FOR_TRIPLES))
            of_triples = _triple_squares(self.ranks(tested, rows), residual[:, rows])
            partners = np.full(len(of_triples), NO_PARTNER)
            kinds.append(_Candidates(of_triples, partners, math.comb(len(tested), 3), _PART_OF_TRIPLES))
        return [kind for kind in kinds if kind.squares.size and kind.n_tests > 0]

    def _product_squares(self, tested: Integers, partners: Integers, regions: Booleans, residual: Floats) -> Floats:
        """Regions, then partners, x tested columns."""
        n_rows, n_partners = residual.shape[1], len(regions) + len(partners)
        step = math.ceil(n_rows / max(_MOST_PRODUCTS / (n_partners * len(tested)), _FEWEST_ROWS_KEPT))
        residual = residual - residual[:, ::step].mean(axis=1, keepdims=True)
        span = step * max(_VALUES_PER_CHUNK // max(n_partners, len(tested)), 256)
        n_tasks = 1 if n_partners * len(tested) > _VALUES_PER_CHUNK else 8  # Each task holds sums of its own.

        def add_up(starts: Integers) -> Floats:
            sums = np.zeros((1 + 2 * len(residual), n_partners + 1, len(tested) + 1), np.float32)
            for start in starts:
                rows = slice(start, start + span, step)
                left = _with_ones(regions[:, rows], self.ranks(partners, rows))
                right = left[-len(tested) - 1 :] if self.tries_all else _with_ones(self.ranks(tested, rows))
                sums += _product_sums(left, right, residual[:, rows])
            return sums

        starts = np.arange(0, n_rows, span)
        sums = sum(self._spread(add_up, np.array_split(starts, min(n_tasks, len(starts)))))
        return _studentised(np.asarray(sums), residual[:, ::step])


def _regions(fitted: Floats, corner: Booleans | None) -> Booleans:
    """Flags for the rows where the fitted values are lowest and highest, and for those of the corner."""
    centred = fitted - fitted.mean(axis=1, keepdims=True)
    low, high = np.quantile(centred[:, :: max(centred.shape[1] // 10_000, 1)], [0.2, 0.8], axis=1, keepdims=True)
    corners = [] if corner is None else [corner]
    return np.vstack([centred <= low, centred >= high, *corners])


def _with_ones(*factors: Floats | Booleans) -> Floats:
    """A last factor of ones, whose products give the sums of each other factor by itself."""
    return np.concatenate([*factors, np.ones((1, factors[0].shape[1]), np.float32)])


def _product_sums(left: Floats, right: Floats, residual: Floats) -> Floats:
    """Sums over rows: of squared products, then for each dimension of products x residual, and of their squares."""
    left_squares, right_squares = left * left, (right * right).T
    sums = [left_squares @ right_squares]
    for dimension in residual:
        sums += [(left * dimension) @ right.T, (left_squares * dimension**2) @ right_squares]
    return np.array(sums)


def _studentised(sums: Floats, residual: Floats) -> Floats:
    """The squares of the products' sums over their variances, less the factors of ones."""
    sizes, totals, own = sums[0], sums[1::2], sums[2::2]
    n_rows = sizes[-1, -1]
    variances = np.maximum(own, sizes * (residual**2).mean(axis=1)[:, np.newaxis, np.newaxis])
    # A nearly constant factor makes the product a small copy of the other, whose effect it would else borrow.
    np.maximum(variances, own[:, :, -1:] * (sizes[-1:] / n_rows), out=variances)
    np.maximum(variances, own[:, -1:] * (sizes[:, -1:] / n_rows), out=variances)
    return np.asarray((totals**2 / np.maximum(variances, 1e-12)).sum(axis=0)[:-1, :-1])


def _triple_squares(ranks: Floats, residual: Floats) -> Floats:
    """Pairs of columns x a third column."""
    first, second = np.array(list(itertools.combinations(range(len(ranks)), 2))).T
    # Without its straight-line part. Else two correlated noise columns would borrow the effect of a third.
    design = np.vstack([np.ones(ranks.shape[1], np.float32), ranks])
    residual = residual - residual @ design.T @ np.linalg.pinv(design @ design.T, rcond=1e-5) @ design
    sums = _product_sums(_with_ones(ranks[first] * ranks[second]), _with_ones(ranks), residual)
    squares = _studentised(sums, residual)
    squares[np.arange(len(first)), first] = squares[np.arange(len(first)), second] = 0
    return squares
