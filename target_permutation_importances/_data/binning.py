"""Turn columns into small codes. Only the order of the values matters, and NaN has bin 0 to itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Array, Booleans, Floats, Integers, Table
from .._utils.jit import kernel
from .._utils.threads import Spread, in_turn
from .binned import BINS, Binned, CodedTable
from .codes import value_codes
from .far_values import may_have_far_values, set_apart
from .features import check_can_be_dense, column_of, take_columns, take_rows

_VALUES_PER_BLOCK = 2**17
_ROWS_PER_TASK, _ROWS_TURNED_AT_ONCE = 16_384, 256
_VALUES_PER_PART, _COLUMNS_PER_CACHE_LINE = 2**18, 16
_NEARLY_CONSTANT = 0.99
_EARLY_SHARE, _FEWEST_EARLY_ROWS = 16, 4096  # A sample's first rows are one in so many.
_MOST_DRIFT = 0.7  # Of a bin's share of the rows, from those to the whole sample
_LARGEST_EXACT_INTEGER = 2**53  # In float64
# Cuts lie closer together in the tails, where a few extreme rows can carry the signal.
_EVEN = np.linspace(0, 1, BINS + 1)[1:-1]
_QUANTILES = (_EVEN + (1 - np.cos(np.pi * _EVEN)) / 2) / 2


class OrderedValues(NamedTuple):
    """The rule for what has an order but is no float: dates, decimals, huge or nullable integers."""

    cuts: pd.Index
    has_missing: bool
    lowest: pd.Index  # The least value if every value has a bin of its own, else empty

    @classmethod
    def of(cls, codes: Integers, distinct: pd.Index) -> "OrderedValues":
        ranks = np.where(codes < 0, np.nan, codes)[np.newaxis]
        cuts, has_missing, lowest = find_cuts(ranks)
        own_cuts = distinct[cuts[np.isfinite(cuts)].astype(np.int64)]
        return cls(own_cuts, bool(has_missing[0]), distinct[: int(np.isfinite(lowest[0]))])

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def __call__(self, column: pd.Series) -> Integers:
        codes, distinct, _ = value_codes(column)
        bins = self.cuts.searchsorted(distinct, side="right") if len(self.cuts) and len(distinct) else 0 * codes
        return np.append(bins, 0)[codes]


class Levels(NamedTuple):
    """The rule for text and categories. Levels are numbered in order of appearance."""

    known: pd.Index
    numbers: Integers  # Of each known value, then of all other values, then of missing ones
    has_missing: bool

    @classmethod
    def of(cls, codes: Integers, distinct: pd.Index) -> "Levels":
        # A level with one row is never both in and out of a bag, so all such levels are one.
        is_known = np.bincount(codes[codes >= 0], minlength=len(distinct)) > 1
        n_known = np.count_nonzero(is_known)
        places = np.append(np.where(is_known, np.cumsum(is_known) - 1, n_known), n_known + 1)
        seen = pd.unique(places[codes])
        numbers = np.zeros(n_known + 2, np.int32)
        numbers[seen] = np.arange(len(seen))
        return cls(distinct[is_known].astype(object), numbers, bool((codes < 0).any()))

    @property
    def size(self) -> int:
        return int(self.numbers.max()) + 1

    def __call__(self, column: pd.Series) -> Integers:
        return self.of_codes(*value_codes(column)[:2])

    def of_codes(self, codes: Integers, distinct: pd.Index) -> Integers:
        places = self.known.get_indexer(distinct.astype(object))
        places = np.append(np.where(places < 0, len(self.known), places), len(self.known) + 1)
        return np.asarray(self.numbers[places][codes])


@dataclass(frozen=True)
class Binner:
    """The bins of every column. `fit` finds them on a sample, and `transform` applies them to any batch of rows."""

    cuts: Floats  # Columns x BINS, padded with NaN
    has_missing: Booleans
    lowest: Floats  # Per column: its least value if every value has a bin of its own, else NaN
    rules: dict[int, OrderedValues | Levels]  # By position, for the columns that `cuts` cannot describe
    fine: Any = None  # The `FineCuts`, if a method needs them

    @classmethod
    def fit(cls, X: Table, spread: Spread = in_turn, *, for_scan: bool = False) -> Self:
        X = X.tocsc() if sparse.issparse(X) else X
        dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
        kinds = np.array([dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes])
        is_plain = np.isin(kinds, list("biuf"))
        cuts = np.full((len(kinds), BINS), np.nan)
        has_missing, lowest = np.zeros(len(kinds), bool), np.full(len(kinds), np.nan)

        def fit_block(positions: Integers) -> None:
            block = as_block(X, positions)
            cuts[positions], has_missing[positions], lowest[positions] = find_cuts(block, for_scan=for_scan)
            is_whole = np.isin(kinds[positions], list("iu"))
            if is_whole.any():
                is_plain[positions] = ~is_whole | (np.abs(block).max(axis=1) < _LARGEST_EXACT_INTEGER)

        spread(fit_block, list(in_blocks(np.flatnonzero(is_plain), X.shape[0])))
        rules: dict[int, OrderedValues | Levels] = {}
        for position in np.flatnonzero(~is_plain).tolist():
            codes, distinct, is_ordered = value_codes(column_of(X, position))
            rules[position] = rule = (OrderedValues if is_ordered else Levels).of(codes, distinct)
            has_missing[position] = isinstance(rule, OrderedValues) and rule.has_missing
        return cls(cuts, has_missing, lowest, rules)

    def empty(self, n_rows: int) -> Binned:
        """Room for the codes of so many rows."""
        n_bins = np.count_nonzero(~np.isnan(self.cuts), axis=1) + 1
        is_ordered = np.ones(len(n_bins), bool)
        level_slot = np.full(len(n_bins), -1)
        n_levels: list[int] = []
        for position, rule in sorted(self.rules.items()):
            n_bins[position] = min(rule.size, BINS)
            is_ordered[position] = isinstance(rule, OrderedValues)
            if isinstance(rule, Levels) and rule.size > 2:
                level_slot[position] = len(n_levels)
                n_levels.append(rule.size)
        return Binned(
            codes=np.zeros((len(n_bins), n_rows), np.uint8),
            n_bins=n_bins,
            has_missing=self.has_missing,
            is_ordered=is_ordered,
            level_slot=level_slot,
            levels=np.zeros((len(n_levels), n_rows), np.int32),
            n_levels=np.array(n_levels, np.int64),
            binner=self,
        )

    def transform(self, X: Table, spread: Spread = in_turn) -> Binned:
        X = X.tocsc() if sparse.issparse(X) else X
        binned = self.empty(X.shape[0])

        def code_columns(positions: Integers) -> None:
            binned.codes[positions] = apply_cuts(as_block(X, positions), self.cuts[positions])

        def code_rows(start: int) -> None:
            rows = X[start : start + _ROWS_PER_TASK]
            _code_rows(rows if rows.dtype == cuts.dtype else rows.astype(cuts.dtype), cuts, binned.codes, start)

        if _is_tall_and_by_row(X) and not self.rules:
            cuts = _narrowed(self.cuts, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)
            spread(code_rows, range(0, len(X), _ROWS_PER_TASK))
        else:
            plain = np.setdiff1d(np.arange(len(self.cuts)), list(self.rules))
            spread(code_columns, list(in_blocks(plain, X.shape[0])))
        for position, rule in self.rules.items():
            put_codes(binned, position, rule(column_of(X, position)))
        return binned


def put_codes(binned: Binned, position: int, codes: Integers) -> None:
    own, size = binned.column(position)
    own[:] = codes
    if size <= BINS:
        binned.codes[position] = codes


def bin_columns(X: Table, spread: Spread = in_turn, *, for_scan: bool = False) -> Binned:
    """Fit on all rows, and transform them."""
    if isinstance(X, CodedTable):
        return X.binned
    check_can_be_dense(X, bytes_per_cell=3, purpose="This method")  # One for the codes, and two for each trial
    return Binner.fit(X, spread, for_scan=for_scan).transform(X, spread)


def bin_by_sample(X: Table, rows: Integers, spread: Spread) -> Binned:
    """The cuts of plain numbers come from these rows, and from the bounds of all. Other columns need all rows."""
    check_can_be_dense(X, bytes_per_cell=3, purpose="This method")
    if len(rows) == X.shape[0] or sparse.issparse(X):
        return bin_columns(X, spread, for_scan=True)
    dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    plain = np.flatnonzero([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes])
    cuts = np.full((len(dtypes), BINS), np.nan)
    has_missing, lowest = np.zeros(len(dtypes), bool), np.full(len(dtypes), np.nan)
    is_done = np.zeros(len(dtypes), bool)
    if len(plain):
        bounds = _bounds(X, plain, spread)

        def fit_block(places: Integers) -> None:
            positions = plain[places]
            block = as_block(_cells(X, rows, positions), np.arange(len(positions)))
            cuts[positions], has_missing[positions], lowest[positions] = sampled_cuts(block, bounds[:, places])
            is_huge = (np.abs(bounds[:2, places]) >= _LARGEST_EXACT_INTEGER).any(axis=0)
            is_done[positions] = ~_is_nearly_constant(block) & ~is_huge

        spread(fit_block, np.array_split(np.arange(len(plain)), -(-len(plain) // _COLUMNS_PER_CACHE_LINE)))
    others, rules = np.flatnonzero(~is_done), {}
    if len(others):
        exact = Binner.fit(X if len(others) == len(dtypes) else take_columns(X, others), spread, for_scan=True)
        cuts[others], has_missing[others], lowest[others] = exact.cuts, exact.has_missing, exact.lowest
        rules = {int(others[place]): rule for place, rule in exact.rules.items()}
    return Binner(cuts, has_missing, lowest, rules).transform(X, spread)


def _cells(X: Table, rows: Integers, positions: Integers) -> Table:
    if isinstance(X, pd.DataFrame):
        return take_rows(take_columns(X, positions), rows)
    return X[:, positions[0] : positions[-1] + 1][rows]  # All columns of an array are plain, or none.


def bounds_of(values: Array) -> Floats:
    """Along the rows: the least value, the greatest, and NaN if any is missing (else the least again)."""
    least_or_gap = values.min(axis=0)
    if np.isnan(least_or_gap).any():
        return np.array([np.fmin.reduce(values), np.fmax.reduce(values), least_or_gap], np.float64)
    return np.array([least_or_gap, values.max(axis=0), least_or_gap], np.float64)


def joined_bounds(bounds: list[Floats]) -> Floats:
    least, greatest, gaps = np.array(bounds).transpose(1, 0, 2)
    return np.array([np.fmin.reduce(least), np.fmax.reduce(greatest), gaps.min(axis=0)])


def _bounds(X: Table, positions: Integers, spread: Spread) -> Floats:
    if isinstance(X, pd.DataFrame):
        return np.array(spread(bounds_of, [column_of(X, position).to_numpy() for position in positions.tolist()])).T
    n_parts = min(-(-X.size // _VALUES_PER_PART), len(X))
    return joined_bounds(spread(bounds_of, np.array_split(X, n_parts)))


def _is_nearly_constant(block: Floats) -> Booleans:
    """Per column of a sample, which then says little of its other values."""
    usual = np.median(block[:, :: block.shape[1] // 100], axis=1, keepdims=True)
    n_alike = np.maximum(np.count_nonzero(block == usual, axis=1), np.count_nonzero(np.isnan(block), axis=1))
    return np.asarray(n_alike >= _NEARLY_CONSTANT * block.shape[1])


def n_early_rows(n_sampled: int) -> int:
    return min(max(n_sampled // _EARLY_SHARE, _FEWEST_EARLY_ROWS), n_sampled)


def early_cuts(block: Floats) -> tuple[Floats, Booleans, Floats]:
    """`find_cuts` of a sample's first rows. In a column of many values, no later one can fall among the gaps."""
    cuts, has_missing, lowest = find_cuts(block, for_scan=True)
    cuts[has_missing & np.isnan(lowest), 0] = -np.inf
    return cuts, has_missing, lowest


def sampled_cuts(block: Floats, bounds: Floats) -> tuple[Floats, Booleans, Floats]:
    """`find_cuts` for columns x rows of an even sample, and the `bounds_of` all rows.

    A column keeps the cuts of the sample's first rows if they suit the others too. That spares most of the sorting, and
    lets a table in a file be coded while it is first read.
    """
    n_early = n_early_rows(block.shape[1])
    cuts, has_missing, lowest = early_cuts(block[:, :n_early])
    codes = apply_cuts(block, cuts)
    early, whole = (
        np.array([np.bincount(column, minlength=BINS) for column in part]) / part.shape[1]
        for part in (codes[:, :n_early], codes)
    )
    is_drifting = (np.abs(early - whole) > _MOST_DRIFT * early + 1e-3).any(axis=1)
    is_redone = is_drifting | ~np.isnan(lowest) | (has_missing != np.isnan(bounds[2]))
    if is_redone.any():
        with_all = with_bounds(block[is_redone].T, bounds[:, is_redone]).T
        cuts[is_redone], has_missing[is_redone], lowest[is_redone] = find_cuts(with_all, for_scan=True)
    return cuts, has_missing, lowest


def with_bounds(sample: Floats, bounds: Floats) -> Floats:
    """Three more rows, so that a rare flag or a rare gap gets its bin though no sampled row has it."""
    with np.errstate(over="ignore"):
        return np.concatenate([sample.T, bounds.T.astype(sample.dtype)], axis=-1).T


def _is_tall_and_by_row(X: Table) -> bool:
    """Whether reading one column would read them all."""
    return isinstance(X, np.ndarray) and X.flags.c_contiguous and X.shape[0] > _ROWS_PER_TASK and X.dtype.kind in "biuf"


def in_blocks(positions: Integers, n_rows: int) -> Iterator[Integers]:
    width = max(_VALUES_PER_BLOCK // n_rows, 1)
    return (positions[start : start + width] for start in range(0, len(positions), width))


def as_block(X: Table, positions: Integers) -> Floats:
    """Columns x rows in float32, which is sorted and compared twice as fast, unless that would round a value."""
    part = X if len(positions) == X.shape[1] else take_columns(X, positions)
    values = (part.to_numpy(np.float64, na_value=np.nan) if isinstance(X, pd.DataFrame) else _dense(part)).T
    narrow = np.empty(values.shape, np.float32)
    step = max(values.shape[1], 1) if values.flags.c_contiguous or len(values) < 8 else _ROWS_TURNED_AT_ONCE
    with np.errstate(over="ignore", under="ignore"):
        for start in range(0, values.shape[1], step):  # So few rows stay in the cache while they are turned.
            narrow[:, start : start + step] = values[:, start : start + step]
    if np.can_cast(values.dtype, np.float32) or ((narrow == values) | np.isnan(narrow)).all():
        return narrow
    return values.astype(np.float64, order="C")


def _dense(values: Table) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def find_cuts(block: Floats, *, for_scan: bool = False) -> tuple[Floats, Booleans, Floats]:
    """For columns x rows of values: the `cuts`, `has_missing` and `lowest` of a `Binner`.

    The scan's far values get bins of their own. The forest's bins cannot change, since checkpoints rest on them.
    """
    ordered = np.sort(block, axis=1)
    n_present = block.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)
    places = np.full((len(block), BINS), -1)
    changes = ordered[:, 1:] != ordered[:, :-1]
    _place_cuts(changes, n_present, _QUANTILES, places)
    n_gaps = block.shape[1] - n_present  # Each counts as a change.
    has_few_values = np.count_nonzero(changes, axis=1) - n_gaps + (n_gaps > 0) < BINS
    for column in np.flatnonzero(for_scan & ~has_few_values & may_have_far_values(ordered, n_present)).tolist():
        set_apart(places[column], ordered[column, : n_present[column]], has_gaps=bool(n_gaps[column]))
    cuts = np.where(places < 0, np.nan, np.take_along_axis(ordered, places, axis=1))
    return cuts, (n_present > 0) & (n_gaps > 0), np.where(has_few_values, ordered[:, 0], np.nan)


def apply_cuts(block: Floats, cuts: Floats) -> Integers:
    """How many of its column's cuts each value reaches."""
    cuts, codes = _narrowed(cuts, block.dtype.type), np.zeros(block.shape, np.uint8)
    _count_cuts_reached(block.astype(cuts.dtype, copy=False), cuts, codes)
    return codes


def _narrowed(cuts: Floats, dtype: type) -> Floats:
    """The cuts in the values' own type, unless that would round one."""
    with np.errstate(over="ignore", under="ignore"):
        narrow: Floats = cuts.astype(dtype)
    return narrow if np.array_equal(narrow, cuts, equal_nan=True) else cuts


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


@kernel
def _code_rows(values: Floats, cuts: Floats, codes: Integers, first_row: int) -> None:
    """From rows x columns of values into columns x rows of codes. A few rows are turned at a time, in the cache."""
    n_rows, n_columns = values.shape
    turned, counts = np.empty((1, _ROWS_TURNED_AT_ONCE), values.dtype), np.empty((1, _ROWS_TURNED_AT_ONCE), np.uint8)
    for start in range(0, n_rows, _ROWS_TURNED_AT_ONCE):
        count = min(_ROWS_TURNED_AT_ONCE, n_rows - start)
        for column in range(n_columns):
            for row in range(count):
                turned[0, row], counts[0, row] = values[np.uint64(start + row), column], 0
            _count_cuts_reached(turned, cuts[column : column + 1], counts)
            for row in range(count):
                codes[column, np.uint64(first_row + start + row)] = counts[0, row]
