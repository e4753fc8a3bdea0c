"""Where to cut a column of floats into bins, and which bin each value falls in. NaN has bin 0 to itself."""

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers
from .._utils.jit import kernel

BINS = 32
# Cuts lie closer together in the tails, where a few extreme rows can carry the signal.
_EVEN = np.linspace(0, 1, BINS + 1)[1:-1]
_QUANTILES = (_EVEN + (1 - np.cos(np.pi * _EVEN)) / 2) / 2


def find_cuts(block: Floats) -> tuple[Floats, Booleans]:
    """For columns x rows of values: columns x BINS of cuts, padded with NaN, and which columns have gaps."""
    ordered = np.sort(block, axis=1)
    n_present = block.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)
    places = np.full((len(block), BINS), -1)
    _place_cuts(ordered[:, 1:] != ordered[:, :-1], n_present, _QUANTILES, places)
    cuts = np.where(places < 0, np.nan, np.take_along_axis(ordered, places, axis=1))
    return cuts, (n_present > 0) & (n_present < block.shape[1])


def apply_cuts(block: Floats, cuts: Floats) -> Integers:
    """How many of its column's cuts each value reaches."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = cuts.astype(block.dtype)
    if not np.array_equal(narrow, cuts, equal_nan=True):
        block, narrow = block.astype(np.float64), cuts
    codes = np.zeros(block.shape, np.uint8)
    _count_cuts_reached(block, narrow, codes)
    return codes


@kernel
def _place_cuts(changes: Booleans, n_present: Integers, quantiles: Floats, places: Integers) -> None:
    """Choose positions in each sorted column. The places where a new value starts are the only ones to cut at."""
    n_rows = changes.shape[1] + 1
    starts = np.empty(n_rows + 1, np.int64)
    for column in range(len(places)):
        n_cuts = 0
        if 0 < n_present[column] < n_rows:
            places[column, 0], n_cuts = 0, 1
        n_starts = 0
        for row in range(1, n_present[column]):
            starts[n_starts] = row
            n_starts += changes[column, row - 1]
        if n_cuts + n_starts < BINS:
            for i in range(n_starts):
                places[column, n_cuts + i] = starts[i]
            continue
        nearest = 0
        for i in range(n_cuts, len(quantiles)):
            wanted = quantiles[i] * n_present[column]
            while nearest + 1 < n_starts and starts[nearest + 1] - wanted < wanted - starts[nearest]:
                nearest += 1
            if n_cuts == 0 or starts[nearest] != places[column, n_cuts - 1]:
                places[column, n_cuts] = starts[nearest]
                n_cuts += 1


@kernel
def _count_cuts_reached(block: Floats, cuts: Floats, codes: Integers) -> None:
    for column in range(len(block)):
        values, own, counts = block[column], cuts[column], codes[column]
        for cut in range(0, BINS, 4):  # With the rows innermost, this compiles to vector instructions.
            a, b, c, d = own[cut], own[cut + 1], own[cut + 2], own[cut + 3]
            if np.isnan(a):
                break
            for row in range(len(values)):
                value = values[row]
                counts[row] += (value >= a) + (value >= b) + (value >= c) + (value >= d)
