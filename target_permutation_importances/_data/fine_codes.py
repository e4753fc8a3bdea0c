"""A second byte for each value of an ordered column: up to 255 bins, which split its 32 further.

Telling a column from its near copy needs them. Their difference is smaller than what 32 bins leave out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._utils.arrays import Booleans, Floats, Integers, Table
from .._utils.jit import kernel
from .._utils.threads import Spread, in_turn
from .binned import BINS, Binned
from .binning import as_block, in_blocks
from .features import take_rows

FINE_BINS = 256
_MOST_ROWS_FITTED, _ROWS_PER_TASK, _ROWS_AT_ONCE = 30_000, 16_000, 1024
# Closer together in the tails, where the values lie far apart
_QUANTILES = (1 - np.cos(np.pi * np.linspace(0, 1, FINE_BINS - BINS + 1)[1:-1])) / 2


@dataclass(frozen=True)
class FineCuts:
    """Each array is columns x FINE_BINS. Code 0 holds the gaps."""

    cuts: Floats  # Where each code starts, padded with NaN
    means: Floats  # Of the sampled values
    is_mixed: Booleans  # The code has several values.

    @classmethod
    def fit(cls, sample: Table, binned: Binned) -> Self:
        """`sample` has floats for the ordered columns."""
        sample = take_rows(sample, slice(None, None, sample.shape[0] // _MOST_ROWS_FITTED + 1))
        shape = len(binned.n_bins), FINE_BINS
        own = cls(np.full(shape, np.nan), np.zeros(shape), np.zeros(shape, bool))
        for positions in in_blocks(np.flatnonzero(binned.is_ordered), sample.shape[0]):
            ordered = np.sort(as_block(sample, positions), axis=1).astype(np.float64)
            own.cuts[positions] = cuts = _cuts_of(ordered, binned.binner.cuts[positions])
            means, is_mixed = cuts.copy(), np.zeros(cuts.shape, bool)
            _describe(ordered, cuts, means, is_mixed)
            own.means[positions], own.is_mixed[positions] = means, is_mixed
        return own

    def codes(self, block: Floats, positions: Integers | list[int]) -> Integers:
        """Of columns x rows of values."""
        codes = np.empty(block.shape, np.uint8)
        _search(np.ascontiguousarray(block), self.cuts[positions], codes)
        return codes

    def codes_of_table(self, X: Table, is_ordered: Booleans, spread: Spread = in_turn) -> Integers:
        codes, ordered = np.zeros(X.shape[::-1], np.uint8), np.flatnonzero(is_ordered)
        X = X.tocsr() if sparse.issparse(X) else X

        def code(start: int) -> None:
            rows = slice(start, start + _ROWS_PER_TASK)
            part = take_rows(X, rows)
            for positions in in_blocks(ordered, part.shape[0] // 16 + 1):
                codes[positions, rows] = self.codes(as_block(part, positions), positions)

        spread(code, range(0, X.shape[0], _ROWS_PER_TASK))
        return codes


def with_fine_codes(binned: Binned, X: Table, sampled: Integers, spread: Spread) -> Binned:
    """`X` has floats for the ordered columns."""
    sampled = sampled[:: len(sampled) // _MOST_ROWS_FITTED + 1]
    cuts = FineCuts.fit(X if len(sampled) == X.shape[0] else take_rows(X, sampled), binned)
    fine = cuts.codes_of_table(X, binned.is_ordered, spread)
    return binned._replace(fine=fine, binner=replace(binned.binner, fine=cuts))


def _cuts_of(ordered: Floats, coarse: Floats) -> Floats:
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
    own = np.take_along_axis(ordered, np.round(_QUANTILES * last).astype(np.int64), axis=1)
    own[own <= ordered[:, :1]] = np.nan
    cuts = np.sort(np.hstack([own, coarse[:, :-1]]), axis=1)
    cuts[:, 1:][cuts[:, 1:] == cuts[:, :-1]] = np.nan
    cuts[cuts == -np.inf] = np.nan
    return np.hstack([np.full((len(cuts), 2), -np.inf), np.sort(cuts, axis=1)])


@kernel
def _describe(ordered: Floats, cuts: Floats, means: Floats, is_mixed: Booleans) -> None:
    for column in range(len(ordered)):
        code, count, first = 1, 0, 0.0
        for value in ordered[column]:
            if np.isnan(value):
                break
            while code + 1 < cuts.shape[1] and value >= cuts[column, code + 1]:
                code, count = code + 1, 0
            if count == 0:
                first = means[column, code] = value
            count += 1
            if value != first:
                is_mixed[column, code] = True
                means[column, code] += value / count - means[column, code] / count


@kernel
def _search(block: Floats, cuts: Floats, codes: Integers) -> None:
    for column in range(len(block)):
        own = cuts[column]
        for start in range(0, block.shape[1], _ROWS_AT_ONCE):
            values, found = block[column, start : start + _ROWS_AT_ONCE], codes[column, start : start + _ROWS_AT_ONCE]
            found[:] = 0
            for shift in range(7, -1, -1):  # With the rows innermost, no step waits for the one before.
                step = np.uint8(1 << shift)
                for row in range(len(values)):
                    found[row] |= step * np.uint8(values[row] >= own[np.uint64(found[row] | step)])
