"""Take the given columns out of the target, and out of anything else."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ..._data.dataset import Dataset
from ..._data.features import column_of
from ..._data.shuffles import Shuffle
from ..._data.strata import Strata
from ..._utils.arrays import Booleans, Floats, Integers, Label
from ..._utils.seeds import GIVEN_STREAM, run_rng
from ..._utils.text import listed
from ..scan.question import Question
from ..scan.targets import Residual, Target
from . import cells, terms
from .neighbours import Neighbours
from .terms import Chooser, GivenColumn, Term
from .trees import N_BINS, boosted, left_by_overfitting

_ROWS_PER_REQUIRED_TERM, _ROWS_PER_OPTIONAL_TERM = 3, 10
_ROWS_PER_EVENT, _ROWS_PER_GROUP = 8, 4
_MOST_OPTIONAL_TERMS, _MOST_TERMS_OF_A_COLUMN = 150, 40
_MOST_VALUES_HELD, _MOST_VALUES_OF_A_COLUMN = 4e7, 2**24
_MOST_VALUES_TO_CHOOSE_ON, _VALUES_PER_CHUNK = 2**23, 2**21
# Terms are chosen at the 5% level, and products at a stricter one if chance would else pick more than one for 100 rows.
_LEVEL_OF_A_TERM, _CHANCE_TERMS_PER_ROW = 0.05, 0.01
_MOST_BOOSTED_DIMENSIONS, _N_FOLDS = 3, 3
_LEVEL_OF_A_BEND, _FEWEST_TERMS_TO_BOOST = 0.01, 10
_MOST_NEWTON_STEPS = 15
_MOST_COORDINATES = 5
_TINY = 1e-30


class Adjustment:
    """A basis of terms, chosen for the target, and the target's residuals from it."""

    def __init__(self, given: dict[Label, GivenColumn], question: Question, seed: int) -> None:
        self.columns, self.shuffle = list(given.values()), question.shuffle
        self.baseline = _with_absorbed(question.baseline(), given)
        self.views = question.views_on(self.baseline)
        self._n_rows = n_rows = question.shuffle.n_rows
        self.mass = self._first_mass = self.views[0].mass.astype(np.float32)
        rng = run_rng(seed, GIVEN_STREAM)

        required = [term for column in self.columns for term in terms.required_terms(column)]
        self._n_telling = n_telling = self._n_telling_rows()
        _check_room(len(required), n_telling, list(given))
        splines, products = terms.spline_terms(self.columns), terms.product_terms(self.columns)
        n_optional = min((n_telling - len(required)) // _ROWS_PER_OPTIONAL_TERM, _MOST_OPTIONAL_TERMS)
        self._n_optional = int(min(n_optional, max(_MOST_VALUES_HELD / n_rows - len(required), 30)))
        level = min(_CHANCE_TERMS_PER_ROW * n_telling / max(len(products), 1), _LEVEL_OF_A_TERM)
        levels = np.repeat([_LEVEL_OF_A_TERM, level], [len(required) + len(splines), len(products)])
        self._least_gains = special.chdtri(1, levels)
        self._candidates = required + splines + products
        n_sampled = _MOST_VALUES_TO_CHOOSE_ON // max(len(self._candidates), 1)
        self._sample = (
            np.sort(rng.choice(n_rows, n_sampled, replace=False)) if n_sampled < n_rows else np.arange(n_rows)
        )
        self._chooser = Chooser(
            self._weighted_sample(terms.evaluate(self._candidates, self._sample, len(self._sample)))
        )
        self._folds = _folds(self.shuffle, rng)
        self._tree_codes = np.array([column.in_steps(N_BINS, column.ranks) for column in self.columns], np.uint8)

        self._chooser.keep(range(len(required)))
        self._fit(required)
        self.is_straight = not any(
            self.shared_bends([self._per_mass(view, self._first_mass)], _LEVEL_OF_A_BEND / len(self.views)).any()
            for view in self.views
        )
        chosen = list(required)
        for view in [] if self.is_straight else self.views:
            places = self._choose(self._per_mass(view, self._first_mass), most=-(-self._n_optional // len(self.views)))
            self._chooser.keep(places)
            chosen += [self._candidates[place] for place in places]
        chosen = self._fit_with_cells(chosen)
        for view in self.views[:_MOST_BOOSTED_DIMENSIONS] if self._n_optional >= _FEWEST_TERMS_TO_BOOST else []:
            rest = boosted(self._tree_codes, self._per_mass(view, self.mass), self.mass, self._folds)
            chosen += [] if rest is None else [rest.__getitem__]
            chosen += terms.bends_of(view.fitted[0].astype(np.float32))  # They stand in for a link function.
        self._fit_with_cells(chosen)

    def _fit_with_cells(self, chosen: list[Term]) -> list[Term]:
        """Returns the terms, with those that a tall table's cells add."""
        self._fit(chosen)
        if self._n_telling < cells.FEWEST_ROWS:
            return chosen
        strongest, extra = [self.columns[place] for place in self._by_strength()], []
        for view in self.views[:_MOST_BOOSTED_DIMENSIONS]:
            prediction = terms.given_column(pd.Series(view.fitted[0]))
            rest = cells.fitted(strongest, prediction, self._per_mass(view, self.mass), self.mass, self._n_telling)
            extra += [] if rest is None else [rest.__getitem__]
        if extra:
            self._fit([*chosen, *extra])
        return [*chosen, *extra]

    def _per_mass(self, view: Target, mass: Floats) -> Floats:
        return np.asarray(view.errors[0] / np.maximum(mass, _TINY))

    def _sampled(self, values: Floats) -> Floats:
        return np.asarray(self._weighted_sample(values[np.newaxis, self._sample])[0])

    def shared_bends(self, series: Sequence[Floats], level: float = _LEVEL_OF_A_BEND) -> Booleans:
        """Per candidate term: it explains more of the series together than chance would give to any term."""
        gains = np.sum([self._chooser.gains(self._sampled(values)) for values in series], axis=0)
        return np.asarray(gains >= special.chdtri(len(series), level / max(len(self._candidates), 1)))

    def _n_telling_rows(self) -> int:
        """As many independent rows would say about as much."""
        n_absorbed = sum(len(np.unique(codes)) for codes in self._absorbed)
        n_rows = self._n_rows - n_absorbed
        errors = self.views[0].errors[0]
        n_events = min(int(np.sum(errors > 0)), int(np.sum(errors < 0)))
        n_rows = min(n_rows, _ROWS_PER_EVENT * n_events)
        if self.shuffle.kind == "between_groups" and self.shuffle.groups is not None:
            return min(n_rows, _ROWS_PER_GROUP * (int(self.shuffle.groups.max()) + 1))
        return n_rows

    @property
    def _absorbed(self) -> list[Integers]:
        return [codes for codes in (self.baseline.blocks, self.baseline.periods) if codes is not None]

    def _weighted_sample(self, values: Floats) -> Floats:
        mass = self._first_mass[self._sample]
        return np.asarray(self.baseline.take(self._sample).remove(values, mass) * np.sqrt(mass))

    def _choose(self, values: Floats, *, most: int, is_favoured: Booleans | bool = False) -> list[int]:
        # What a sample hints at, all rows show.
        least_gains = np.where(is_favoured, 1, self._least_gains) * max(len(self._sample) / self._n_rows, 0.25)
        return self._chooser.choose(self._sampled(values), most=most, least_gains=least_gains)

    def _fit(self, chosen: list[Term]) -> None:
        """Newton's method, which takes one step unless the target's link is a logarithm."""
        self._basis = np.empty((0, 0), np.float32)  # Frees the last one first
        self._basis = terms.evaluate(chosen, slice(None), self._n_rows)
        for step in range(_MOST_NEWTON_STEPS):
            self.mass = self.views[0].mass.astype(np.float32)
            self._basis = self._orthonormal(self._basis)
            if step and self._is_settled():
                break
            mass = self.views[0].mass
            for view in self.views:
                view.shift(view.errors.astype(np.float32) @ self._basis.T @ self._basis)
            if mass is self.views[0].mass:
                break

    def _is_settled(self) -> bool:
        errors = self.views[0].errors[0].astype(np.float32)
        return bool(np.square(self._basis @ errors).sum() < 0.1 * np.square(errors).sum() / self.mass.sum())

    def _orthonormal(self, basis: Floats) -> Floats:
        """Under the rows' mass, and in the memory of `basis`."""
        height, width = (max(_VALUES_PER_CHUNK // max(size, 1), 1) for size in basis.shape[::-1])
        sizes = np.einsum("ij,ij,j->i", basis, basis, self.mass).astype(np.float64)
        for start in range(0, len(basis), height):
            basis[start : start + height] = self.baseline.remove(basis[start : start + height], self.mass)
        chunks = [slice(start, start + width) for start in range(0, self._n_rows, width)]
        gram = np.zeros((len(basis), len(basis)))
        for rows in chunks:
            weighted = basis[:, rows] * np.sqrt(self.mass[rows], dtype=np.float64)
            gram += weighted @ weighted.T
        scales = 1 / np.sqrt(np.maximum(sizes, _TINY))
        variances, directions = np.linalg.eigh(gram * np.outer(scales, scales))
        is_kept = variances > 1e-7
        rotation = (directions[:, is_kept] * scales[:, np.newaxis] / np.sqrt(variances[is_kept])).T.astype(np.float32)
        for rows in chunks:
            basis[: len(rotation), rows] = rotation @ basis[:, rows]
        return basis[: len(rotation)]

    def remove(self, values: Floats) -> Floats:
        """Features x rows, less what the basis explains of them."""
        left = self.baseline.remove(values, self.mass)
        left -= (left * self.mass) @ self._basis.T @ self._basis
        return left

    def share_left(self, errors: Floats) -> float:
        """What the basis leaves of the variance of draws x rows of errors."""
        values = self.baseline.remove(errors / np.maximum(self.mass, _TINY), self.mass)
        left, whole = (float(np.square(own * self.mass).sum()) for own in (self.remove(values), values))
        return min(left / max(whole, _TINY), 1)

    @cached_property
    def leverage(self) -> Floats:
        """Per row: the share of its noise that the fit has taken."""
        leverage = np.einsum("ij,ij,j->j", self._basis, self._basis, self.mass)
        for codes in self._absorbed:
            leverage = leverage + self.mass / np.maximum(np.bincount(codes, self.mass), _TINY)[codes]
        return np.asarray(np.minimum(leverage, 0.9), np.float32)

    @cached_property
    def residuals(self) -> list[Residual]:
        """Of the views of the target that the given columns do not determine."""
        return [residual for view in self.views if (residual := view.residual()) is not None]

    def refine(self, feature: Floats, errors: Floats, is_shared: Booleans | bool) -> tuple[Floats, Floats]:
        """A feature that `remove` has left, and the target's errors, less more terms: those that the feature needs.

        A term that the tested columns share has no need to beat chance again.
        """
        most = min(self._n_optional, _MOST_TERMS_OF_A_COLUMN, max(_MOST_VALUES_OF_A_COLUMN // self._n_rows, 10))
        places = self._choose(feature, most=most, is_favoured=is_shared)
        extra = [self._candidates[place] for place in places]
        for is_last in (False, True):
            if extra:
                basis = terms.evaluate(extra, slice(None), self._n_rows)
                for part in np.array_split(basis, basis.size // _VALUES_PER_CHUNK + 1):
                    part[:] = self.remove(part)
                basis = self._orthonormal(basis)
                feature = feature - basis @ (feature * self.mass) @ basis
                errors = errors - self.mass * (basis @ errors @ basis)
            rest = None if is_last else boosted(self._tree_codes, feature, self.mass, self._folds)
            extra = [] if rest is None else [rest.__getitem__]
        return feature, errors

    def without_rough_part(self, feature: Floats) -> Floats:
        """Less what trees can learn by heart.

        A target with steps and corners has detail that is too fine for any honest fit, and a column may follow that
        detail too. This takes most of it out of the column, and little of a real effect.
        """
        return left_by_overfitting(self._tree_codes[self._leading], feature, self.mass)

    @cached_property
    def _leading(self) -> Integers:
        return self._by_strength()[:_MOST_COORDINATES]

    def _by_strength(self) -> Integers:
        """The given columns, from the one that goes most with the fitted target."""
        fitted = self.views[0].fitted[0]
        strengths = [
            np.sum(np.bincount(codes, fitted - fitted.mean()) ** 2 / np.maximum(np.bincount(codes), 1))
            for codes in self._tree_codes
        ]
        return np.argsort(strengths)[::-1]

    @cached_property
    def neighbours(self) -> Neighbours:
        """By the ranks of the fitted target and of the leading columns."""
        fitted, columns = self.views[0].fitted[0], [self.columns[place] for place in self._leading]
        coordinates = [column.ranks if column.is_ordered else column.codes for column in columns]
        return Neighbours([*coordinates, np.argsort(np.argsort(fitted.round(5))) / len(fitted)], self.mass)


def adjust(dataset: Dataset, given: Sequence[int], question: Question, seed: int) -> Adjustment:
    labels = dataset.features.labels
    if ids := [labels[position] for position in given if position in dataset.text_columns.untested]:
        raise ValueError(
            f"The given column {ids[0]!r} holds text in which most rows have a value of their own, so nothing would "
            "be left to test. Convert it to numbers or dates, or leave it out."
        )
    X = dataset.text_columns.read(dataset.features.values)
    return Adjustment(
        {labels[position]: terms.given_column(column_of(X, position)) for position in given}, question, seed
    )


def _with_absorbed(baseline: Strata, given: dict[Label, GivenColumn]) -> Strata:
    for label, column in given.items():
        if not column.is_absorbed:
            continue
        if not baseline.blocks.any():
            baseline = replace(baseline, blocks=column.codes)
        elif baseline.periods is None:
            baseline = replace(baseline, periods=column.codes)
        else:
            raise ValueError(
                f"The given column {label!r} has {column.n_values:,} levels. At most two categories of more than "
                f"{terms.MOST_FLAGGED_LEVELS} levels can be taken out, and the shuffle's groups and periods count "
                "among them. Merge its rare levels."
            )
    return baseline


def _check_room(n_terms: int, n_telling: int, labels: list[Label]) -> None:
    if _ROWS_PER_REQUIRED_TERM * (n_terms + 2) > n_telling:
        raise ValueError(
            f"There are too many given columns or levels for the rows: {listed(labels)} take {n_terms:,} terms, and "
            f"the data has room for {max(n_telling // _ROWS_PER_REQUIRED_TERM - 2, 0):,}. Give fewer, merge rare "
            "levels, or give a model's out-of-fold prediction from them as one column."
        )


def _folds(shuffle: Shuffle, rng: np.random.Generator) -> Integers:
    """Rows that depend on each other share a fold."""
    if shuffle.kind == "circular":
        return np.asarray(shuffle.times * 4 * _N_FOLDS // (shuffle.times.max() + 1) % _N_FOLDS)
    if shuffle.kind == "between_groups" and shuffle.groups is not None:
        return np.asarray(rng.permutation(shuffle.groups.max() + 1)[shuffle.groups] % _N_FOLDS)
    return rng.permutation(shuffle.n_rows) % _N_FOLDS
