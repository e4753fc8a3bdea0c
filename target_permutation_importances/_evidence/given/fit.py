"""The fit of a call with given columns: one regression of every target on the same terms, over all rows.

A false finding needs an effect of the given columns that is left in both the target and a column. So the terms are
chosen for either side (Belloni, Chernozhukov and Hansen, 2014), and taken out of both.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..._utils.seeds import GIVEN_STREAM, run_rng
from ..scan.fit import MOST_COLUMNS_FITTED, Backfitting
from ..scan.residuals import Residuals
from ..scan.targets import Errors
from . import cells, trees
from .adjustment import Adjustment, Guard
from .choice import Chooser, likeliest_trends
from .columns import GivenColumn, bends_of, product_terms, rescaled
from .neighbours import Neighbours, coordinates_for, have_patterns
from .regression import Regression
from .terms import Codes, Combination, Lookup, RemainderCodes, Rows, Steps, Term

_ROWS_PER_OPTIONAL_TERM, _MOST_OPTIONAL_TERMS = 6, 200
_MOST_CURVED_COLUMNS, _MOST_BENT_PREDICTIONS, _MOST_COLUMNS_OF_TREES = 40, 3, 5
_MOST_VALUES_TO_CHOOSE_ON, _MOST_ROWS_TO_CHOOSE_ON = 2**23, 2**14
# For a curved target, terms are chosen at the 5% level, and products at a stricter one if chance would else pick more
# than one for 100 rows. For a straight one, that is the level of all terms together.
_LEVEL_OF_A_TERM, _CHANCE_TERMS_PER_ROW = 0.05, 0.01
_LEVEL_OF_A_BEND = 0.01  # For all terms together. Beyond it, the target is curved in the given columns.
_SUSPECT, _MOST_SUSPECTS = 2.5, 20  # A column whose trend has so many standard errors gets terms of its own.
_MOST_PASSES_OF_CELLS = 3
# A curved target that needed many terms has much detail left. Trees take so many rows' worth for each term.
_ROWS_OVERFITTED_PER_TERM, _MOST_OVERFITTED = 6, 0.22
_LEAST_NOISE = 0.5  # Added to a neighbourhood's share of the usual variance, so that no few quiet rows decide


class RowTraits(NamedTuple):
    n_telling: int  # As many independent rows would say about as much.
    are_exchangeable: bool  # Neighbours are alike only by their given columns, unlike those of a series.
    has_amounts: bool  # Most have a target of their own, unlike classes, whose noise and effects follow their mean.


class GivenFit:
    """It fits the given columns at once. The columns that the scan finds become terms too."""

    def __init__(
        self,
        regression: Regression,
        columns: list[GivenColumn],
        tested: Integers,
        traits: RowTraits,
        *,
        seed: int,
        is_additive: bool,
    ) -> None:
        """With `is_additive`, each column has its curves, and none acts together with another."""
        self._regression, self._columns, self._tested, self._traits = regression, columns, tested, traits
        self._rng = run_rng(seed, GIVEN_STREAM)
        self._sample = regression.residuals.table.fit_sample
        self._is_curved = False
        self._neighbours: Neighbours | None = None
        self._for_the_scan: Adjustment | None = None
        required = [term for column in columns for term in column.required]
        regression.add(required)
        self._most_optional = min((traits.n_telling - len(required)) // _ROWS_PER_OPTIONAL_TERM, _MOST_OPTIONAL_TERMS)
        self._n_optional = 0
        if is_additive:
            curves = [term for column in self._by_strength() for term in column.curves]
            regression.add(curves[: max(self._most_optional, 0)])
        else:
            self._improve()
        self.for_effects = Adjustment(regression.residuals, regression.terms, regression.rotation)

    def residuals(self) -> Residuals:
        return self.adjustment().residuals

    def squared_errors(self) -> list[float]:
        return self._honest.variances

    def spare_terms(self) -> list[Term]:
        columns = self._by_strength()[:_MOST_CURVED_COLUMNS]
        return [*(term for column in columns for term in column.curves), *product_terms(columns)]

    def add_columns(self, entering: Integers, found: Integers) -> None:
        self._tested, targets = np.setdiff1d(self._tested, entering), self._honest.targets
        most = min(self._traits.n_telling // _ROWS_PER_OPTIONAL_TERM, MOST_COLUMNS_FITTED) // len(targets)
        entering = entering[: max(most - (len(found) - len(entering)), 0)]
        if len(entering) == 0 or len(self._tested) == 0:
            return
        terms: list[Term] = []
        for target, fitted in zip(targets, self._honest.fitted_in(self._sample), strict=True):
            backfitting = Backfitting(target, self._sample, offset=fitted)
            backfitting.add_columns(np.tile(entering, 2))
            terms += [Lookup(Codes(column.position), table[0]) for column, table in backfitting.tables_of_columns()]
        self._regression.add(terms + self._remainder_trends(entering))
        self._improve()
        self._for_the_scan = None

    def adjustment(self) -> Adjustment:
        """The fit as the scan takes it: with the guard and, for a curved target in one shard, without rough detail."""
        if self._for_the_scan is None:
            regression, guard = self._regression, None
            has_errors = bool(self._columns and self._honest.scalings)
            if has_errors and self._traits.are_exchangeable:
                guard = self._guard()
            if has_errors and self._is_curved and self._honest.table.is_one_shard:
                regression = self._without_rough_detail()
            self._for_the_scan = Adjustment(regression.residuals, regression.terms, regression.rotation, guard)
        return self._for_the_scan

    @property
    def _honest(self) -> Residuals:
        """The residuals of the terms alone."""
        return self._regression.residuals

    def _guard(self) -> Guard:
        """Its neighbours are near where the errors, with the columns that go with them, show most of a pattern."""
        rows, errors = self._some_rows(_MOST_ROWS_TO_CHOOSE_ON), self._honest.errors_in(self._sample)
        chooser = Chooser(rows, errors[0].weights[rows.rows], self._regression.terms, [])
        left = chooser.beyond_terms(_per_weight(errors, rows))
        columns, trends = likeliest_trends(self._sample, errors, self._tested, rows)
        trends = chooser.beyond_terms(trends)
        left, suspects = _of_length_one(left), _of_length_one(trends[_suspects(trends, left)])
        series = left + _of_length_one(left @ suspects.T @ suspects)
        coordinates = coordinates_for(rows, series[:_MOST_BENT_PREDICTIONS], self._by_strength())
        if self._neighbours is None or set(self._neighbours.coordinates) != set(coordinates):
            self._neighbours = Neighbours(self._honest.table, coordinates, self._rng)
        patterned = columns[have_patterns(rows, trends, coordinates)]
        return Guard(self._neighbours.errors_around(self._honest.errors), patterned, self._is_curved)

    def _without_rough_detail(self) -> Regression:
        """What a fit misses lies mostly where the target is noisy, so those rows count less. Trees take more of it."""
        honest, shard, rows = self._honest, self._sample, Rows(self._sample)
        errors, precisions = honest.errors_in(shard), np.ones(shard.n_rows, np.float32)
        if self._traits.has_amounts and self._neighbours is not None:
            noise = self._neighbours.noise_around(honest.errors).only()[0]
            precisions = 1 / (_LEAST_NOISE + noise / np.average(noise, weights=errors[0].variance))
        leading = self._by_strength()[:_MOST_COLUMNS_OF_TREES]
        codes = np.array([Steps(column.ranks, trees.N_BINS)(rows) for column in leading], np.uint8)
        share = min(_ROWS_OVERFITTED_PER_TERM * self._n_optional / self._traits.n_telling, _MOST_OVERFITTED)
        share *= len(leading) / len(self._columns)  # The trees can reach only that part of the detail.
        mass = np.maximum(errors[0].mass, 1e-30)  # Under weights that follow the target, trees would learn one class.
        offsets, weights = np.vstack(honest.fitted_in(shard)), mass * precisions
        for offset, target, left in zip(offsets, honest.targets, errors, strict=True):
            values, gauge = left.values[0] / mass, weights * mass
            offset += target.as_steps(trees.overfit(codes, values, weights, share=share, gauge=gauge))
        regression = Regression(honest.table.with_shard(weight_factors=precisions), honest.targets, offsets)
        regression.add(self._regression.terms[1:])
        return regression

    def _remainder_trends(self, columns: Integers) -> list[Term]:
        given = self._sample.given
        assert given is not None
        errors, rows = self._honest.errors_in(self._sample)[0], Rows(self._sample)
        terms: list[Term] = []
        for place in np.flatnonzero(np.isin(given.related, columns)).tolist():
            codes = RemainderCodes(place)
            sums, sizes = (np.bincount(rows[codes], values, 256) for values in (errors.values[0], errors.weights))
            terms.append(Lookup(codes, sums / (sizes + errors.weights.mean())))
        return terms

    def _improve(self) -> None:
        if self._most_optional <= 0 or not self._honest.scalings:
            return
        columns = self._by_strength()[:_MOST_CURVED_COLUMNS]
        curves = [term for column in columns for term in column.curves]
        n_terms = len(self._regression.terms)
        self._regression.add(self._choose(curves, product_terms(columns)))
        if len(self._regression.terms) > n_terms:  # The new prediction may have a link function of its own.
            self._regression.add(self._choose([], []))
        for _ in range(_MOST_PASSES_OF_CELLS if self._traits.n_telling >= cells.FEWEST_ROWS else 0):
            rows = Rows(self._sample)
            predictions = [rescaled(term, rows[term].min(), rows[term].max()) for term in self._predictions()]
            grids = cells.grids_of([column.places for column in columns], predictions, self._traits.n_telling)
            if not (terms := cells.terms_of_cells(self._honest, grids)):
                break
            self._regression.add(terms)
            self._is_curved = True

    def _choose(self, curves: list[Term], products: list[Term]) -> list[Term]:
        """Among these terms and the bends of the predictions."""
        bends, room = self._bends_of_predictions(), self._most_optional - self._n_optional
        candidates, errors = bends + curves + products, self._honest.errors_in(self._sample)
        rows = self._some_rows(max(_MOST_VALUES_TO_CHOOSE_ON // len(candidates), 3 * len(self._regression.terms)))
        chooser = Chooser(rows, errors[0].weights[rows.rows], self._regression.terms, candidates)
        series = _per_weight(errors, rows)
        self._is_curved |= bool(
            chooser.is_beyond_chance(series, _LEVEL_OF_A_BEND / len(candidates))[len(bends) :].any()
        )

        of_a_product = min(_CHANCE_TERMS_PER_ROW * self._traits.n_telling / max(len(products), 1), _LEVEL_OF_A_TERM)
        levels = np.repeat([_LEVEL_OF_A_TERM, of_a_product], [len(bends + curves), len(products)])
        level = _LEVEL_OF_A_TERM / len(candidates)
        chooser.choose(series, levels=levels if self._is_curved else level, most=-(-room // 2))
        if curves or products:
            _, trends = likeliest_trends(self._sample, errors, self._tested, rows)
            # A bend that is too faint to see in one column shows in their sum, if many have it.
            chooser.choose(trends, levels=level, most=room // 6)
            suspects = _suspects(chooser.beyond_terms(trends), chooser.beyond_terms(series))
            for number, suspect in enumerate(suspects):
                most = (room - len(chooser.chosen)) // (len(suspects) - number)
                chooser.choose(trends[[suspect]], levels=level * _MOST_SUSPECTS, most=most)
        self._n_optional += len(chooser.chosen)
        return chooser.chosen

    def _predictions(self) -> list[Term]:
        return [
            Combination(self._regression.terms, slopes)
            for slopes in self._regression.coefficients[:_MOST_BENT_PREDICTIONS]
        ]

    def _bends_of_predictions(self) -> list[Term]:
        """They stand in for a link function."""
        rows = Rows(self._sample)
        return [bend for prediction in self._predictions() for bend in bends_of(prediction, rows)]

    def _by_strength(self) -> list[GivenColumn]:
        """The given columns, from the one whose bins explain most of the fit and of the errors."""
        rows, errors = Rows(self._sample), self._honest.errors_in(self._sample)[0]
        fitted = self._honest.fitted_in(self._sample)[0][0]
        per_row = (fitted - np.average(fitted, weights=errors.weights + 1e-30)) * errors.weights, errors.values[0]

        def strength(column: GivenColumn) -> float:
            sizes = np.maximum(np.bincount(rows[column.codes], errors.weights), 1e-30)
            return sum(float(np.sum(np.bincount(rows[column.codes], values) ** 2 / sizes)) for values in per_row)

        return sorted(self._columns, key=strength, reverse=True)

    def _some_rows(self, most: int) -> Rows:
        if most >= self._sample.n_rows:
            return Rows(self._sample)
        return Rows(self._sample, np.sort(self._rng.choice(self._sample.n_rows, most, replace=False)))


def _suspects(trends: Floats, errors: Floats) -> Integers:
    """The places of the trends that go most with any of the errors."""
    norms = np.outer(np.linalg.norm(trends, axis=1), np.linalg.norm(errors, axis=1))
    z = np.abs(trends @ errors.T / np.maximum(norms, 1e-30)).max(axis=1) * np.sqrt(errors.shape[1])
    return np.argsort(-z)[: min(np.count_nonzero(z > _SUSPECT), _MOST_SUSPECTS)]


def _of_length_one(series: Floats) -> Floats:
    return np.asarray(series / np.maximum(np.linalg.norm(series, axis=1, keepdims=True), 1e-30))


def _per_weight(errors: list[Errors], rows: Rows) -> Floats:
    """Targets x rows."""
    values = np.array([left.values[0, rows.rows] for left in errors])
    return np.asarray(values / np.maximum(errors[0].weights[rows.rows], 1e-30))
