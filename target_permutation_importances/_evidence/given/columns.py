"""Each given column's terms: those that every fit has, and the curves and products that a fit may choose."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._data.sharded.shards import Shard
from ..._utils.arrays import Floats
from .terms import (
    Clipped,
    Codes,
    Combination,
    Flag,
    Hinge,
    Lookup,
    Product,
    Ranks,
    Rows,
    Sign,
    Term,
    Values,
    Wave,
    constant,
)

_FEW_VALUES = 8
_KNOTS_OF_RANKS, _KNOTS_OF_VALUES = np.arange(16) / 16, np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
_N_WAVES = 6
_WIDEST = 3  # Standard deviations. Values beyond them differ only by their ranks.
_COARSE_LEVELS = 6
_MOST_PRODUCTS, _MOST_COLUMNS_FOR_TRIPLES, _KINDS_OF_TRIPLES = 1800, 10, 2


@dataclass(frozen=True, kw_only=True, eq=False)
class GivenColumn:
    codes: Term
    n_codes: int
    ranks: Term  # From 0 to 1. A category's levels are spread over that range, the commonest first.
    places: Term  # The same, but even in ranks and in values at once, so that thin tails get room too
    required: list[Term]  # A straight line and a flag for the gaps, or a flag for each level but the commonest
    curves: list[Term]
    coarse: list[Term]  # The factors of its products, the most useful first


def describe_given(sample: Shard, positions: list[int], absorbed: Collection[int]) -> list[GivenColumn]:
    """Those at `absorbed` have no terms, since the strata take out their levels."""
    rows, binned = Rows(sample), sample.binned
    ordered = [position for position in positions if binned.is_ordered[position]]
    return [
        _ordered(rows, position, Values(ordered.index(position))) if position in ordered else _category(rows, position)
        for position in positions
        if position not in absorbed
    ]


def product_terms(columns: list[GivenColumn]) -> list[Term]:
    """Of pairs, with fewer factors the more columns there are, and of triples of a few columns."""
    products: list[Term] = []
    for n_factors in (_COARSE_LEVELS, 3, 2, 1):
        pairs = itertools.combinations([column.coarse[:n_factors] for column in columns], 2)
        products = [Product(left, right) for first, second in pairs for left in first for right in second]
        if len(products) <= _MOST_PRODUCTS:
            break
    for kind in range(_KINDS_OF_TRIPLES if len(columns) <= _MOST_COLUMNS_FOR_TRIPLES else 0):
        factors = [column.coarse[min(kind, len(column.coarse) - 1)] for column in columns if column.coarse]
        triples = itertools.combinations(factors, 3)
        products += [Product(first, Product(second, third)) for first, second, third in triples]
    return products[:_MOST_PRODUCTS]


def bends_of(term: Term, rows: Rows) -> list[Term]:
    return [Hinge(term, knot) for knot in np.unique(np.quantile(rows[term], _KNOTS_OF_VALUES)).tolist()]


def rescaled(term: Term, low: float, high: float) -> Term:
    """It runs from 0 to 1 where the term runs from `low` to `high`."""
    return Combination([constant, term], np.array([-low, 1]) / ((high - low) or 1))


def _category(rows: Rows, position: int) -> GivenColumn:
    codes, n_codes = Codes(position), rows.shard.binned.column(position)[1]
    commonest = np.argsort(-np.bincount(rows[codes], minlength=n_codes), kind="stable")
    flags: list[Term] = [Flag(codes, code) for code in commonest.tolist()]
    ranks = Lookup(codes, ((np.argsort(commonest) + 0.5) / n_codes).astype(np.float32))
    return GivenColumn(
        codes=codes,
        n_codes=n_codes,
        ranks=ranks,
        places=ranks,
        required=flags[1:],
        curves=[],
        coarse=flags[: _COARSE_LEVELS if n_codes > 2 else n_codes - 1],
    )


def _ordered(rows: Rows, position: int, values: Term) -> GivenColumn:
    binned, codes = rows.shard.binned, Codes(position)
    n_codes, has_gaps = int(binned.n_bins[position]), bool(binned.has_missing[position])
    ranks = Ranks(codes, values, *_lines_of_ranks(rows[codes], rows[values], n_codes, has_gaps))
    waves: list[Term] = [Wave(ranks, number) for number in range(1, _N_WAVES + 1)]
    coarse: list[Term] = [values, Sign(ranks), *waves[:2]]
    curves: list[Term]
    if n_codes <= _FEW_VALUES:
        curves = [Flag(codes, code) for code in range(n_codes if n_codes > 2 else 0)]
    else:
        hinges = [Hinge(ranks, knot) for knot in _KNOTS_OF_RANKS.tolist()]
        curves = [Product(values, values), *waves, *hinges, *bends_of(values, rows)]
    low, high = np.clip([rows[values].min(), rows[values].max()], -_WIDEST, _WIDEST)
    from_0_to_1 = Clipped(rescaled(values, low, high))
    return GivenColumn(
        codes=codes,
        n_codes=n_codes,
        ranks=ranks,
        places=Combination([ranks, from_0_to_1], np.array([0.35, 0.65])),
        required=[values, *[Flag(codes, 0)] * has_gaps],
        curves=curves,
        coarse=coarse[: n_codes - 1],
    )


def _lines_of_ranks(codes: Floats, values: Floats, n_codes: int, has_gaps: bool) -> tuple[Floats, Floats]:
    """For each bin, the intercept and the slope of the line through the ranks of its least and its greatest value."""
    is_present = codes >= has_gaps
    distinct, firsts, counts = np.unique(values[is_present], return_index=True, return_counts=True)
    intercepts, slopes = np.full(n_codes, 0.5, np.float32), np.zeros(n_codes, np.float32)
    if len(distinct) == 0:
        return intercepts, slopes
    ranks, bins = (counts.cumsum() - counts / 2) / counts.sum(), codes[is_present][firsts]
    wanted = np.arange(has_gaps, n_codes)
    lows = np.minimum(np.searchsorted(bins, wanted), len(bins) - 1)
    highs = np.maximum(np.searchsorted(bins, wanted, side="right") - 1, lows)
    widths = distinct[highs] - distinct[lows]
    slopes[wanted] = (ranks[highs] - ranks[lows]) / np.where(widths > 0, widths, 1)
    intercepts[wanted] = ranks[lows] - slopes[wanted] * distinct[lows]
    return intercepts, slopes
