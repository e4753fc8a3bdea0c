"""What a test with given columns needs of each row beyond its codes.

Those are the given columns' real values and, for a column that they nearly determine, the codes of what they leave
of it. Its own 32 bins would hide that remainder, as those of a closing price hide the day's move.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers, Table
from .binned import Binned, CodedTable
from .binning import apply_cuts, find_cuts
from .features import column_of
from .ordered_values import as_floats

# From a column's position to its values in some rows, as floats
ColumnReader: TypeAlias = Callable[[int], Floats]

MOST_FLAGGED_LEVELS = 40  # A given category with more is absorbed: each level's mean is taken out.
_LARGEST_SCORE = 1e4  # In standard deviations. Products of three such values stay finite in float32.
_MOSTLY_EXPLAINED = 0.1  # The share of a column's variance that is left, below which its remainder is coded
_ROUNDING_OF_A_FIT = 1e-11  # Of the largest value, in float64
_MOST_ROWS_FITTED = 20_000
_VALUES_PER_BLOCK = 2**20
_N_SWEEPS = 8


class GivenValues(NamedTuple):
    values: Floats  # The ordered given columns x rows, standardised, and 0 in a gap
    remainders: Integers  # The `related` columns x rows of codes. Bin 0 holds the gaps.
    related: Integers  # Positions of the columns that the given ones nearly determine
    determined: Integers  # Positions of those of which only rounding is left

    def take_rows(self, rows: Integers | slice) -> "GivenValues":
        return self._replace(values=self.values[:, rows], remainders=self.remainders[:, rows])

    def put(self, rows: slice, batch: "GivenValues") -> None:
        self.values[:, rows], self.remainders[:, rows] = batch.values, batch.remainders


@dataclass(frozen=True, kw_only=True)
class CodedTableWithGiven(CodedTable):
    given: GivenValues

    @classmethod
    def of(cls, table: CodedTable, given: GivenValues) -> "CodedTableWithGiven":
        fields: dict[str, Any] = vars(table) | {"given": given}
        return cls(**fields)

    def take_rows(self, rows: Integers) -> "CodedTableWithGiven":
        return CodedTableWithGiven.of(super().take_rows(rows), self.given.take_rows(rows))


def reader_of(X: Table) -> ColumnReader:
    return lambda position: as_floats(column_of(X, position))


class _Scale(NamedTuple):
    """How a column is standardised. Dividing by its size first keeps every square finite."""

    size: float
    mean: float
    deviation: float
    lowest: float  # What an infinite value counts as, like the next
    highest: float

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        finite = values[np.isfinite(values)].astype(np.float64)
        if len(finite) == 0:
            return cls(1, 0, 1, 0, 0)
        size = float(np.abs(finite).max()) or 1
        finite /= size
        return cls(size, finite.mean(), finite.std() or 1, finite.min(), finite.max())

    def __call__(self, values: Floats) -> Floats:
        """Gaps stay NaN."""
        scaled = np.nan_to_num(
            np.divide(values, self.size, dtype=np.float64), nan=np.nan, neginf=self.lowest, posinf=self.highest
        )
        return np.asarray(np.clip((scaled - self.mean) / self.deviation, -_LARGEST_SCORE, _LARGEST_SCORE))


class _StraightFit(NamedTuple):
    """Of some columns on the given ones: an intercept, slopes, and a mean for each level of a category."""

    slopes: Floats  # Columns x (1 + the ordered given columns)
    means: dict[int, Floats]  # By the category's position: columns x its levels

    def take(self, places: Booleans) -> "_StraightFit":
        return _StraightFit(self.slopes[places], {position: means[places] for position, means in self.means.items()})

    def predict(self, place: int, values: Floats, binned: Binned) -> Floats:
        fitted = self.slopes[place, 0] + self.slopes[place, 1:] @ values
        for position, means in self.means.items():
            fitted += means[place, binned.column(position)[0]]
        return np.asarray(fitted)


@dataclass(frozen=True, kw_only=True)
class GivenCoder:
    """`fit` learns from a sample, and a call codes any batch of rows."""

    scales: dict[int, _Scale]  # By position: the ordered given columns, like the next for the related ones
    related: dict[int, _Scale]
    straight_fit: _StraightFit
    cuts: Floats  # Of the remainders
    determined: Integers

    @classmethod
    def of_given_alone(cls, read: ColumnReader, ordered: Sequence[int]) -> Self:
        return cls(
            scales={position: _Scale.of(read(position)) for position in ordered},
            related={},
            straight_fit=_StraightFit(np.empty((0, len(ordered) + 1)), {}),
            cuts=np.empty((0, 0)),
            determined=np.empty(0, np.int64),
        )

    @classmethod
    def fit(cls, read: ColumnReader, binned: Binned, given: Sequence[int]) -> Self:
        """`read` and `binned` are of the same sampled rows."""
        coder = cls.of_given_alone(read, [position for position in given if binned.is_ordered[position]])
        n_rows = binned.codes.shape[1]
        values = coder._given_values(read, n_rows)
        candidates = np.setdiff1d(np.flatnonzero(binned.is_ordered & (binned.n_bins > 2)), given)
        categories = [position for position in given if not binned.is_ordered[position]]
        related, straight_fit = _fit_related(read, binned, candidates, values, categories)

        cuts, determined, is_coded = [], [], np.zeros(len(related), bool)
        for place, (position, scale) in enumerate(related.items()):
            column = read(position)
            remainder = scale(column) - straight_fit.predict(place, values, binned)
            present = remainder[~np.isnan(remainder)]
            is_coded[place] = present.std() * scale.deviation > max(np.finfo(column.dtype).eps, _ROUNDING_OF_A_FIT)
            if is_coded[place]:
                cuts.append(np.r_[-np.inf, find_cuts(np.r_[np.nan, present][np.newaxis])[0][0, 1:]])
            elif not binned.has_missing[position]:
                determined.append(position)
        return replace(
            coder,
            related={position: related[position] for position in np.array(list(related))[is_coded].tolist()},
            straight_fit=straight_fit.take(is_coded),
            cuts=np.array(cuts),
            determined=np.array(determined, np.int64),
        )

    @property
    def positions(self) -> list[int]:
        """The columns that a call reads."""
        return [*self.scales, *self.related]

    def empty(self, n_rows: int) -> GivenValues:
        """Room for so many rows."""
        return GivenValues(
            values=np.empty((len(self.scales), n_rows), np.float32),
            remainders=np.empty((len(self.related), n_rows), np.uint8),
            related=np.array(list(self.related), np.int64),
            determined=self.determined,
        )

    def __call__(self, read: ColumnReader, binned: Binned) -> GivenValues:
        coded = self.empty(binned.codes.shape[1])
        coded.values[:] = values = self._given_values(read, binned.codes.shape[1])
        for place, (position, scale) in enumerate(self.related.items()):
            remainder = scale(read(position)) - self.straight_fit.predict(place, values, binned)
            coded.remainders[place] = apply_cuts(remainder[np.newaxis], self.cuts[[place]])[0]
        return coded

    def _given_values(self, read: ColumnReader, n_rows: int) -> Floats:
        values = np.empty((len(self.scales), n_rows))
        for place, (position, scale) in enumerate(self.scales.items()):
            values[place] = scale(read(position))
        values[np.isnan(values)] = 0
        return values


def _fit_related(
    read: ColumnReader, binned: Binned, candidates: Integers, values: Floats, categories: list[int]
) -> tuple[dict[int, _Scale], _StraightFit]:
    """The candidates that a straight fit mostly explains, and that fit."""
    rows = slice(None, None, values.shape[1] // _MOST_ROWS_FITTED + 1)
    design = np.vstack([np.ones(values.shape[1]), values])[:, rows]
    solver, sample = np.linalg.pinv(design), binned.take_rows(rows)
    n_terms = len(design) + sum(len(np.unique(sample.column(position)[0])) - 1 for position in categories)
    related: dict[int, _Scale] = {}
    fits = []
    for block in np.array_split(candidates, len(candidates) * design.shape[1] // _VALUES_PER_BLOCK + 1):
        raw = [read(position)[rows] for position in block.tolist()]
        scales = [_Scale.of(column) for column in raw]
        columns = np.array([scale(column) for scale, column in zip(scales, raw, strict=True)])
        columns = columns.reshape(len(block), design.shape[1])
        fit, squares_left = _backfit(
            columns, design, solver, {category: sample.column(category) for category in categories}
        )
        n_free = np.count_nonzero(~np.isnan(columns), axis=1) - n_terms
        is_related = (squares_left < _MOSTLY_EXPLAINED * n_free) & (np.nansum(columns**2, axis=1) > 0)
        related |= {int(block[place]): scales[place] for place in np.flatnonzero(is_related)}
        fits.append(fit.take(is_related))
    means = {position: np.vstack([fit.means[position] for fit in fits]) for position in categories}
    return related, _StraightFit(np.vstack([fit.slopes for fit in fits]), means)


def _backfit(
    columns: Floats, design: Floats, solver: Floats, categories: dict[int, tuple[Integers, int]]
) -> tuple[_StraightFit, Floats]:
    """The fit to columns x rows with gaps, and each column's sum of squared remainders."""
    is_present = ~np.isnan(columns)
    left = np.nan_to_num(columns)
    slopes = np.zeros((len(columns), len(design)))
    means: dict[int, Floats] = {
        position: np.zeros((len(columns), n_levels)) for position, (_, n_levels) in categories.items()
    }
    for _ in range(1 if is_present.all() and not categories else _N_SWEEPS):
        steps = left @ solver
        slopes += steps
        left -= steps @ design * is_present
        for position, (levels, n_levels) in categories.items():
            sizes = np.maximum(np.bincount(levels, minlength=n_levels), 1)
            steps = np.array([np.bincount(levels, column, n_levels) / sizes for column in left]).reshape(-1, n_levels)
            means[position] += steps
            left -= steps[:, levels] * is_present
    return _StraightFit(slopes, means), np.square(left).sum(axis=1)
