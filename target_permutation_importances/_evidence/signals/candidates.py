"""What may carry a signal: a column, a block or a pair. Each has a few curves, and priors for the shapes they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._data.fine_codes import FINE_BINS, FineCuts
from ..._data.sharded.shards import Shard
from ..._utils.arrays import Booleans, Floats, Integers
from ..given.terms import Codes, RemainderCodes, Rows, Term

CodesByColumn: TypeAlias = Mapping[int, Integers]

_MOST_LEVELS, _FEWEST_ROWS_OF_A_LEVEL = 128, 3
_CLIPPED_SHARE = 0.01  # At each end
_COSINES = np.arange(2, 8)
# The curves of an ordered column are its value, its clipped value, its rank, the squares of the first two, and cosines
# of its rank.
_VALUE, _CLIPPED, _RANK, _SQUARE, _CLIPPED_SQUARE, _BEND = range(6)
_SMOOTH = np.r_[0, 1, 1, 0, 0.5, 4 / _COSINES**2 * (_COSINES <= 4)]
_WAVY = np.r_[0.5, 1, 1, 0.25, 0.5, 2 / _COSINES]
# Shapes x curves of prior variances, and each shape's probability. A straight effect pays little for the others.
_SHAPES = np.vstack([np.eye(len(_WAVY))[: _BEND + 1], _SMOOTH, _WAVY])
_CHANCES = np.array([0.15, 0.15, 0.15, 0.03, 0.03, 0.04, 0.25, 0.2])
_COST_OF_A_DETAIL = 4  # In log odds, for having chosen its place
_MOST_CURVES_OF_A_BLOCK, _CURVES_OF_A_PARTNER = 160, 3
_LEAST_ROUGHNESS = 1e-4  # Of a curve's variance: what no curve can be trusted to fit
# The most deviation that a code hides, for each unit of a curve's rise from code to code
_OF_A_STEP, _OF_A_SLOPE = 1, 0.5


@dataclass(frozen=True, eq=False)
class FineCodes:
    position: int

    def __call__(self, rows: Rows) -> Integers:
        return np.asarray(rows.shard.dense.fine[self.position, rows.rows])  # type: ignore[index]


@dataclass(frozen=True, eq=False)
class CommonLevels:
    """A code for each common level, and 0 for all others."""

    codes: Codes
    of_level: Integers

    def __call__(self, rows: Rows) -> Integers:
        return np.asarray(self.of_level[self.codes(rows)])


def coder_of(position: int, examples: Shard) -> Term:
    """It gives each row one of FINE_BINS codes. A column that the given ones nearly determine has its remainder's."""
    binned = examples.binned
    if examples.given is not None and position in examples.given.related:
        return RemainderCodes(examples.given.related.tolist().index(position))
    if binned.is_ordered[position]:
        return Codes(position) if getattr(binned, "fine", None) is None else FineCodes(position)
    codes, n_levels = binned.column(position)
    sizes = np.bincount(codes, minlength=n_levels)
    common = np.argsort(-sizes, kind="stable")[: _MOST_LEVELS - 1]
    common = common if n_levels <= 2 else common[sizes[common] >= _FEWEST_ROWS_OF_A_LEVEL]
    of_level = np.zeros(n_levels, np.uint8)
    of_level[common] = np.arange(len(common)) + 1
    return CommonLevels(Codes(position), of_level)


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    """Arrays have an entry for each code."""

    position: int
    shares: Floats  # Of the rows' weight
    ranks: Floats | None  # From 0 to 1, and NaN for the gaps. `None` for a category.
    is_mixed: Booleans
    curves: Floats  # Curves x codes, each with mean 0
    shapes: Floats  # Shapes x curves of prior variances. The last is the freest.
    log_chances: Floats
    n_details: int = 0  # The last curves, which were chosen for this target

    def with_details(self, details: Floats) -> "Column":
        """Two further shapes have all details: one alone, and one beside the smooth curves."""
        n_before = len(self.curves) - self.n_details
        curves = np.vstack([self.curves, standardised(details, self.shares)])
        n_details, n_plain = len(curves) - n_before, len(self.shapes) - 2 * bool(self.n_details)
        plain = np.pad(self.shapes[:n_plain, :n_before], ((0, 0), (0, n_details)))
        alone = np.r_[np.zeros(n_before), np.ones(n_details)]
        return replace(
            self,
            curves=curves,
            shapes=np.vstack([plain, alone, alone + plain[-1]]),
            log_chances=np.r_[self.log_chances[:n_plain], [-_COST_OF_A_DETAIL * n_details] * 2],
            n_details=n_details,
        )

    @cached_property
    def roughness(self) -> Floats:
        """Curves x curves. For any sum of curves, about the variance that its codes hide."""
        codes = np.flatnonzero((self.shares > 0) & (np.arange(FINE_BINS) > 0))
        hidden = _LEAST_ROUGHNESS * (self.curves * self.shares) @ self.curves.T
        if self.ranks is None or len(codes) < 2:
            return np.asarray(hidden)
        is_detail = np.arange(len(self.curves)) >= len(self.curves) - self.n_details
        rises = np.gradient(self.curves[:, codes], axis=1) * np.where(is_detail, _OF_A_STEP, _OF_A_SLOPE)[:, np.newaxis]
        return np.asarray(hidden + (rises * (self.shares * self.is_mixed)[codes]) @ rises.T)

    @property
    def values(self) -> Floats:
        return np.asarray(self.curves[_VALUE])

    @property
    def factors(self) -> Floats:
        """The few curves that a pair multiplies."""
        if self.ranks is None or len(self.curves) < len(_WAVY):
            return standardised(self.curves[:_CURVES_OF_A_PARTNER], self.shares)
        sign = standardised(np.nan_to_num(np.sign(self.ranks - 0.5))[np.newaxis], self.shares)
        return np.vstack([self.curves[_VALUE], self.curves[_CLIPPED], sign, self.curves[_BEND]])


def describe_columns(
    coders: Mapping[int, Term], masses: Floats, examples: Shard, fine: FineCuts | None
) -> list[Column]:
    """`masses` is columns x codes, over all rows."""
    positions, binned = np.array(list(coders), np.int64), examples.binned
    shares = masses / masses.sum(axis=1, keepdims=True)
    is_fine = np.array([isinstance(coder, FineCodes) for coder in coders.values()])
    is_category = np.array([isinstance(coder, CommonLevels) for coder in coders.values()])
    has_gap_code = binned.has_missing[positions] | [not isinstance(coder, Codes) for coder in coders.values()]
    present = shares * ~np.outer(has_gap_code, np.arange(FINE_BINS) == 0)
    ranks = (present.cumsum(axis=1) - present / 2) / np.maximum(present.sum(axis=1, keepdims=True), 1e-300)
    values, is_mixed = ranks.copy(), np.ones(shares.shape, bool)
    if fine is not None:
        values[is_fine], is_mixed[is_fine] = fine.means[positions[is_fine]], fine.is_mixed[positions[is_fine]]
    curves = _curves_of(values, ranks, present)
    ranks[has_gap_code, 0] = np.nan

    columns = []
    for place, position in enumerate(positions.tolist()):
        if is_category[place]:
            own, shapes, chances = _of_levels(shares[place])
        else:
            own, shapes, chances = _of_ordered(curves[place], shares[place], present[place])
        columns.append(
            Column(
                position=position,
                shares=shares[place],
                ranks=None if is_category[place] else ranks[place],
                is_mixed=is_mixed[place],
                curves=own,
                shapes=shapes,
                log_chances=np.log(chances),
            )
        )
    return columns


def standardised(curves: Floats, shares: Floats) -> Floats:
    """Along the last axis. A constant becomes 0, and so does a code without a share."""
    centred = curves - np.sum(curves * shares, axis=-1, keepdims=True) / shares.sum(axis=-1, keepdims=True).clip(1e-300)
    centred *= shares > 0
    deviations = np.sqrt(np.sum(centred * centred * shares, axis=-1, keepdims=True))
    return np.asarray(centred * (deviations > 1e-12) / np.maximum(deviations, 1e-12))


def _curves_of(values: Floats, ranks: Floats, shares: Floats) -> Floats:
    """Columns x curves x codes."""
    is_finite = np.isfinite(values) & (shares > 0)
    lowest = np.where(is_finite, values, np.inf).min(axis=1, keepdims=True)
    highest = np.where(is_finite, values, -np.inf).max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # From 0 to 1, so that no square overflows
        values = np.nan_to_num((np.clip(values, lowest, highest) / 2 - lowest / 2) / (highest / 2 - lowest / 2))
    low = np.where((ranks >= _CLIPPED_SHARE) & (shares > 0), values, 1).min(axis=1, keepdims=True)
    high = np.where((ranks <= 1 - _CLIPPED_SHARE) & (shares > 0), values, 0).max(axis=1, keepdims=True)
    clipped = standardised(np.clip(values, low, np.maximum(high, low)), shares)
    cosines = np.cos((np.pi * _COSINES[:, np.newaxis] * ranks[:, np.newaxis]).astype(np.float32))
    curves = np.concatenate(
        [np.stack([values, clipped, ranks, standardised(values, shares) ** 2, clipped**2], axis=1), cosines], axis=1
    )
    return standardised(curves, shares[:, np.newaxis])


def _of_ordered(curves: Floats, shares: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    shapes, chances = _SHAPES, _CHANCES
    if np.count_nonzero(present) <= 2:
        curves, shapes, chances = curves[[_RANK]], np.ones((1, 1)), np.ones(1)
    if shares[0] == present[0]:
        return curves, shapes, chances
    gaps = standardised((np.arange(FINE_BINS) == 0)[np.newaxis], shares)
    with_gaps = np.column_stack([shapes, shapes.sum(axis=1) * min(4 * shares[0], 1)])
    gaps_alone = np.eye(len(curves) + 1)[-1]
    return np.vstack([curves, gaps]), np.vstack([gaps_alone, with_gaps]), np.r_[0.1, 0.9 * chances]


def _of_levels(shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The levels' effects have one prior, however rare they are."""
    filled = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    filled = filled[:1] if len(filled) == 2 else filled
    flags = (filled[:, np.newaxis] == np.arange(FINE_BINS)) - shares[filled, np.newaxis]
    return flags, np.ones((1, len(filled))), np.ones(1)


class Piece(NamedTuple):
    """Terms that are curves of one column, or products of the curves of two."""

    positions: tuple[int, ...]
    tables: tuple[Floats, ...]  # For each column, terms x codes


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    columns: tuple[Column, ...]
    is_pair: bool
    pieces: tuple[Piece, ...]
    shapes: Floats
    log_chances: Floats

    @classmethod
    def of_column(cls, column: Column) -> "Candidate":
        return cls(
            columns=(column,),
            is_pair=False,
            pieces=(Piece((column.position,), (column.curves,)),),
            shapes=column.shapes,
            log_chances=column.log_chances,
        )

    @classmethod
    def of_block(cls, columns: Sequence[Column]) -> "Candidate":
        """Its columns are all straight, or all curved if there is room for that."""
        has_room = sum(len(column.curves) for column in columns) <= _MOST_CURVES_OF_A_BLOCK
        straight = [_straight_shape(column) for column in columns]
        free = [column.shapes[-1] for column in columns] if has_room else straight
        shapes = np.array([np.concatenate([own / own.sum() for own in shape]) for shape in (straight, free)])
        return cls(
            columns=tuple(columns),
            is_pair=False,
            pieces=tuple(
                Piece((column.position,), (column.curves[own + first > 0],))
                for column, own, first in zip(columns, free, straight, strict=True)
            ),
            shapes=shapes[:, shapes.any(axis=0)],
            log_chances=np.log([0.5, 0.5]),
        )

    @classmethod
    def of_pair(cls, first: Column, second: Column) -> "Candidate":
        """One product of their curves, or all."""
        left, right = first.factors, second.factors
        tables = np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))
        n_terms = len(tables[0])
        return cls(
            columns=(first, second),
            is_pair=True,
            pieces=(Piece((first.position, second.position), tables),),
            shapes=np.vstack([np.eye(n_terms), np.ones(n_terms)]),
            log_chances=np.log(np.r_[np.full(n_terms, 0.5 / n_terms), 0.5]),
        )

    @property
    def positions(self) -> list[int]:
        return [column.position for column in self.columns]

    @property
    def n_terms(self) -> int:
        return int(self.shapes.shape[1])

    @property
    def bounded_terms(self) -> Integers:
        """Of one ordered column: its rank and the slowest cosines, on which no row has much leverage."""
        column, *others = self.columns
        is_curved = not others and column.ranks is not None and len(column.curves) - column.n_details >= len(_WAVY)
        return np.array([_RANK, _BEND, _BEND + 1] if is_curved else [], np.int64)

    @property
    def roughness(self) -> Floats:
        """As a column's."""
        if len(self.columns) == 1:
            return self.columns[0].roughness
        of_product = sum(
            column.roughness[_VALUE, _VALUE] for column in self.columns if self.is_pair and len(column.curves)
        )
        return np.asarray(max(of_product, _LEAST_ROUGHNESS) * np.eye(self.n_terms))

    def fill(self, terms: Floats, codes: CodesByColumn) -> None:
        """Write its terms x rows."""
        start = 0
        for positions, tables in self.pieces:
            own, start = terms[start : start + len(tables[0])], start + len(tables[0])
            np.take(tables[0], codes[positions[0]], axis=1, out=own, mode="clip")
            if len(positions) == 2:
                own *= np.take(tables[1], codes[positions[1]], axis=1)

    def curve(self, slopes: Floats) -> "Curve":
        """With terms x dimensions of slopes."""
        parts = np.split(slopes, np.cumsum([len(piece.tables[0]) for piece in self.pieces])[:-1])
        return Curve(tuple(zip(self.pieces, parts, strict=True)))


def _straight_shape(column: Column) -> Floats:
    is_curved = column.ranks is not None and len(column.curves) >= len(_WAVY)
    return np.asarray(np.eye(len(column.curves))[_CLIPPED] if is_curved else column.shapes[-1])


@dataclass(frozen=True, eq=False)
class Curve:
    """A candidate's fitted effect."""

    parts: tuple[tuple[Piece, Floats], ...]

    def __call__(self, codes: CodesByColumn) -> Floats:
        """Dimensions x rows."""
        total: Floats | float = 0
        for (positions, tables), slopes in self.parts:
            if len(positions) == 1:
                total = total + np.take(slopes.T @ tables[0], codes[positions[0]], axis=1)
            else:
                first, second = (np.take(own, codes[at], axis=1) for own, at in zip(tables, positions, strict=True))
                total = total + slopes.T @ (first * second)
        return np.asarray(total)

    @property
    def slopes(self) -> Floats:
        return np.vstack([slopes for _, slopes in self.parts])

    def plus(self, earlier: "Curve") -> "Curve":
        """An earlier curve of the same candidate, which may lack the latest details."""
        both = zip(self.parts, earlier.parts, strict=True)
        return Curve(
            tuple(
                (piece, own + np.pad(other, ((0, len(own) - len(other)), (0, 0)))) for (piece, own), (_, other) in both
            )
        )

    def mixed(self, mixing: Floats) -> "Curve":
        """With dimensions x new dimensions."""
        return Curve(tuple((piece, slopes @ mixing) for piece, slopes in self.parts))
