"""Sum LANES shuffles of the residual by bin in one pass over a column, and take the statistics from the sums."""

from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._stats.contrasts import N_SMOOTH
from ..._utils.arrays import Floats, Integers, aligned_zeros
from ..._utils.jit import kernel, uncounted
from .vectors import LANES, add_scaled, add_square, clear, keep_larger

# The statistics. All but the last are sums of squares.
TREND, CURVE, STEP, LEVELS, MISSING, SIGNED_TREND = range(6)
N_STATISTICS = 6
# A recipe's numbers for each bin, after the N_SMOOTH smooth contrasts. Weights and dampings go to `add_square`.
IS_PRESENT, CUT_SHARE, CUT_WEIGHT, CUT_DAMPING, BIN_SHARE, BIN_WEIGHT, BIN_DAMPING = range(N_SMOOTH, N_SMOOTH + 7)
N_INGREDIENTS = N_SMOOTH + 7
# Where the rows of the scratch buffer start.
_SUMS, _CUTS = 0, BINS * LANES
_PRESENT, _RUNNING, _CONTRAST = range(2 * BINS * LANES, (2 * BINS + 3) * LANES, LANES)


class Block(NamedTuple):
    """LANES shuffles of the residual. The row at place i has its lanes from `values[dimension, i * stride]` on."""

    values: Floats
    stride: int
    factors: Floats  # Per place
    totals: Floats  # Dimensions x LANES: the sums over all rows
    skews: Floats  # Per dimension


class Entries(NamedTuple):
    """Some columns' codes, one after the other, and the places of their rows."""

    codes: Integers
    bounds: Integers  # Of each column in `codes`
    places: Integers
    first_place: Integers  # Per column: where it starts in `places`. Dense columns all share one list.
    implied_bin: Integers  # Per column: the bin of the rows without an entry, or -1
    n_bins: Integers


def new_scratch() -> Floats:
    return aligned_zeros(_CONTRAST + LANES, np.float32)


@uncounted
def _add_by_bin(sums: Floats, codes: Integers, places: Integers, values: Floats, stride: int, factors: Floats) -> None:
    for entry in range(len(codes)):
        place = np.uint64(places[entry])
        add_scaled(sums, codes[entry] * LANES, values, place * np.uint64(stride), factors[place])


@kernel
def sum_by_level(
    sums: Floats, levels: Integers, places: Integers, values: Floats, stride: int, factors: Floats
) -> None:
    """Add one dimension of a block to `sums`, which has LANES floats for each level."""
    _add_by_bin(sums, levels, places, values, stride, factors)


@uncounted
def _add_statistics(out: Floats, scratch: Floats, recipe: Floats, dampings: Floats, total: Floats, skew: float) -> None:
    """Add the squares that one dimension's sums give. Those of the cuts stay in the scratch buffer."""
    n_bins = len(recipe)
    for term in range(N_SMOOTH):
        clear(scratch, _CONTRAST)
        for code in range(n_bins):
            add_scaled(scratch, _CONTRAST, scratch, _SUMS + code * LANES, recipe[code, term])
        add_square(out, CURVE * LANES, scratch, _CONTRAST, 1, dampings[term] * skew)
        if term == 0:
            add_square(out, TREND * LANES, scratch, _CONTRAST, 1, dampings[term] * skew)
            add_scaled(out, SIGNED_TREND * LANES, scratch, _CONTRAST, 1)

    clear(scratch, _RUNNING)
    clear(scratch, _PRESENT)
    add_scaled(scratch, _PRESENT, total, 0, 1)
    add_scaled(scratch, _PRESENT, scratch, _SUMS, recipe[0, IS_PRESENT] - 1)
    for code in range(n_bins):
        own, numbers = _SUMS + code * LANES, recipe[code]
        add_scaled(scratch, _RUNNING, scratch, own, numbers[IS_PRESENT])
        add_scaled(scratch, _RUNNING, scratch, _PRESENT, -numbers[CUT_SHARE])
        add_square(scratch, _CUTS + code * LANES, scratch, _RUNNING, numbers[CUT_WEIGHT], numbers[CUT_DAMPING] * skew)
        add_scaled(scratch, own, total, 0, -numbers[BIN_SHARE])
        add_square(out, LEVELS * LANES, scratch, own, numbers[BIN_WEIGHT], numbers[BIN_DAMPING] * skew)
    add_square(out, MISSING * LANES, scratch, _SUMS, dampings[N_SMOOTH], recipe[0, BIN_DAMPING] * skew)


@kernel
def scan_block(out: Floats, scratch: Floats, entries: Entries, recipes: Floats, dampings: Floats, block: Block) -> None:
    """Fill `out`, which has N_STATISTICS x LANES zeros for each column."""
    for column in range(len(out)):
        codes = entries.codes[entries.bounds[column] : entries.bounds[column + 1]]
        places = entries.places[entries.first_place[column] :]
        n_bins, implied = entries.n_bins[column], entries.implied_bin[column]
        for code in range(n_bins):
            clear(scratch, _CUTS + code * LANES)
        for dimension in range(len(block.values)):
            total = block.totals[dimension]
            for code in range(n_bins):
                clear(scratch, _SUMS + code * LANES)
            _add_by_bin(scratch, codes, places, block.values[dimension], block.stride, block.factors)
            if implied >= 0:
                add_scaled(scratch, _SUMS + implied * LANES, total, 0, 1)
                for code in range(n_bins):
                    if code != implied:
                        add_scaled(scratch, _SUMS + implied * LANES, scratch, _SUMS + code * LANES, -1)
            recipe = recipes[column][:n_bins]
            _add_statistics(out[column], scratch, recipe, dampings[column], total, block.skews[dimension])
        for code in range(n_bins):
            keep_larger(out[column], STEP * LANES, scratch, _CUTS + code * LANES)


@kernel
def add_powers_by_bin(sizes: Floats, entries: Entries, factors: Floats) -> None:
    """Add the first three powers of the rows' factors to `sizes`, which is columns x BINS x 3."""
    for column in range(len(sizes)):
        first = entries.first_place[column] - entries.bounds[column]
        for entry in range(entries.bounds[column], entries.bounds[column + 1]):
            factor, code = np.float64(factors[entries.places[first + entry]]), entries.codes[entry]
            sizes[column, code, 0] += factor
            sizes[column, code, 1] += factor * factor
            sizes[column, code, 2] += factor * factor * factor
