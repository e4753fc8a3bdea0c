"""The scan with given columns. It has one round: fitting a column that it found would change the question."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._data.binned import Binned
from ..._stats import log_p
from ..._stats.significance import benjamini_hochberg
from ..._utils.arrays import Booleans, Floats, Integers, Table
from ..._utils.seeds import GIVEN_STREAM, run_rng
from ..._utils.threads import Spread
from ..scan.null import Null
from ..scan.procedure import Products, Scan
from ..scan.scanner import Scanner
from ..scan.targets import Residual
from .adjustment import Adjustment
from .features import BEND, GAP, LEVEL, RANK, VALUE, Features
from .second_look import SecondLook
from .statistic import studentised

# A statistic's name, the kinds of feature whose squares it adds up, and its weight among a column's statistics
_STATISTICS = (
    ("trend", [VALUE], 0.7),
    ("trend", [RANK], 0.7),
    ("curve", [RANK, BEND], 0.25),
    ("levels", [LEVEL], 1.0),
    ("missing", [GAP], 0.2),
)
_VALUES_PER_CHUNK = 2**22
_ROWS_OF_A_SKETCH = 1024
_MOST_FEATURES_POOLED = 200
_NOTHING_LEFT = 2e-4  # Of a feature's variance: with less, the given columns determine it.
# A column gets the costly second look if it would be a discovery at this FDR.
_WORTH_A_SECOND_LOOK = 0.3


class _Measured(NamedTuple):
    """For each feature, against one residual."""

    squares: Floats  # x lanes
    z: Floats


class GivenSearch:
    has_pairs = False

    def __init__(
        self,
        X: Table,
        binned: Binned,
        columns: Integers,
        adjustment: Adjustment,
        null: Null,
        spread: Spread,
        *,
        seed: int,
        is_amount: bool,
    ) -> None:
        self._binned, self._adjustment, self._null, self._spread = binned, adjustment, null, spread
        self._features = Features(X, binned, columns)
        self._seed = seed
        self._scanner = Scanner(binned, null, spread)
        self._spreads = np.zeros(len(self._features.owners))  # Each feature's variance before the adjustment
        self._is_left: Booleans = np.ones(len(self._spreads), bool)
        self._measured = self._measure()
        pooled = partial(self._features.values, self._features_to_pool())
        self._second_look = SecondLook(adjustment, pooled, n_columns=len(columns), is_amount=is_amount)
        self.is_determined = self._find_determined()  # Per column of X

    def pairs(self, columns: Integers) -> list[Products]:
        return []

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        return 1

    def shares_explained(self) -> Floats:
        """Of what the given columns leave."""
        n_lanes, n_columns = self._scanner.n_lanes_in_history, len(self.is_determined)
        adder = self._adder([RANK, BEND, LEVEL, GAP])
        squares = sum((adder @ own.squares[:, :n_lanes] for own in self._measured), np.zeros((n_columns, n_lanes)))
        return np.asarray(np.minimum(squares.T / (max(len(self._measured), 1) * len(self._adjustment.mass)), 1))

    def scan(self, columns: Integers) -> Scan | None:
        residuals = self._adjustment.residuals
        if not residuals:
            return None
        scores, winners = self._scores(slice(None))
        is_doubtful = benjamini_hochberg(np.exp(-scores[columns, 0].clip(0, 700))) <= _WORTH_A_SECOND_LOOK
        doubtful = columns[is_doubtful & np.isfinite(scores[columns, 0])]
        self._spread(lambda column: self._look_again(column, *winners[:, column]), doubtful.tolist())
        scores[doubtful] = self._scores(doubtful)[0]
        scores[self.is_determined] = -np.inf

        found_by = np.array([name for name, _, _ in _STATISTICS], object)[winners[1]]
        signs = np.zeros(len(scores), np.int64)
        is_rank = self._features.kinds == RANK
        signs[self._features.owners[is_rank]] = np.sign(self._measured[0].z[is_rank]) * residuals[0].sign
        signs *= (found_by == "trend") & self._binned.is_ordered
        found_by[~self._binned.is_ordered] = "levels"

        # Many levels are scanned by their sums alone. That leaves their variance too large, which is safe.
        wide = np.setdiff1d(columns, self._features.owners)
        if len(wide):
            scores[wide] = self._scanner(wide, [self._widened(residual) for residual in residuals]).lanes
        return Scan(
            columns=columns,
            lanes=scores[columns],
            found_by=found_by[columns],
            signs=signs[columns],
            allowance=self._null.allowance,
        )

    def _widened(self, residual: Residual) -> Residual:
        return residual._replace(variance=residual.variance / (1 - self._adjustment.leverage.mean()))

    def _measure(self) -> list[_Measured]:
        adjustment, n_features = self._adjustment, len(self._spreads)
        measured = [
            _Measured(np.zeros((n_features, self._null.n_lanes), np.float32), np.zeros(n_features))
            for _ in adjustment.residuals
        ]

        def measure(features: Integers) -> None:
            values = self._features.values(features)
            means = values @ adjustment.mass / adjustment.mass.sum()
            self._spreads[features] = (values * values) @ adjustment.mass - means * means * adjustment.mass.sum()
            left = adjustment.remove(values)
            self._is_left[features] = (left * left) @ adjustment.mass > _NOTHING_LEFT * self._spreads[features]
            for own, residual in zip(measured, adjustment.residuals, strict=True):
                own.z[features], real, deviations = studentised(left, residual.values[0], residual, adjustment.leverage)
                own.squares[features] = (
                    self._lanes(left, residual, real, deviations) * self._is_left[features, np.newaxis]
                )

        n_chunks = min(n_features * len(adjustment.mass) // _VALUES_PER_CHUNK + 1, n_features)
        self._spread(measure, np.array_split(np.arange(n_features), n_chunks) if n_features else [])
        return measured

    def _lanes(self, features: Floats, residual: Residual, real: Floats, deviations: Floats) -> Floats:
        """Features x lanes of squares, with the real ones in lane 0."""
        if self._null.rows_are_free:
            squares = self._normal_draws(features * np.sqrt((residual.variance + residual.values[0] ** 2) / 2)) ** 2
            squares[:, 0] = real
            return squares
        draw = self._null.draw(residual)
        blocks = (self._null.block(number, draw).by_row() for number in range(self._null.n_blocks))
        first = next(blocks)
        sums = np.hstack([features @ first, *(features @ block for block in blocks)])
        squares = (sums[:, : self._null.n_lanes] / deviations[:, np.newaxis]) ** 2
        # The fit has taken more of dependent noise than its leverage says, and has done so on both sides.
        squares[:, 0] = real * self._adjustment.share_left(first.T[1:]) ** 2
        return np.asarray(squares / log_p.width_by_others(squares, 1, least=0.5))

    def _normal_draws(self, scaled: Floats) -> Floats:
        """Features x lanes of standard normal draws that are correlated as the features are.

        Adding up rows under random signs keeps those correlations, so the draws' cost does not grow with the rows.
        """
        signs, noise = self._randomness
        scaled *= signs
        n_whole = len(signs) // len(noise) * len(noise)
        sketch = scaled[:, :n_whole].reshape(len(scaled), -1, len(noise)).sum(axis=1)
        sketch[:, : len(signs) - n_whole] += scaled[:, n_whole:]
        return np.asarray(sketch / np.maximum(np.linalg.norm(sketch, axis=1, keepdims=True), 1e-30) @ noise)

    @cached_property
    def _randomness(self) -> tuple[Floats, Floats]:
        rng, n_rows = run_rng(self._seed, GIVEN_STREAM, 1), len(self._adjustment.mass)
        signs = rng.choice(np.array([-1, 1], np.float32), n_rows)
        return signs, rng.standard_normal((self._null.n_lanes, min(n_rows, _ROWS_OF_A_SKETCH)), np.float32).T

    def _features_to_pool(self) -> Integers:
        features = np.flatnonzero(np.isin(self._features.kinds, [RANK, LEVEL, GAP]) & self._is_left)
        most = min(_VALUES_PER_CHUNK // len(self._adjustment.mass) + 1, _MOST_FEATURES_POOLED)
        return features[:: len(features) // most + 1]

    def _adder(self, kinds: list[int]) -> sparse.csr_matrix:
        """Columns x features, which adds up each column's features of these kinds."""
        places = np.flatnonzero(np.isin(self._features.kinds, kinds) & self._is_left)
        shape = (len(self._binned.n_bins), len(self._is_left))
        return sparse.csr_matrix((np.ones(len(places), np.float32), (self._features.owners[places], places)), shape)

    def _find_determined(self) -> Booleans:
        """Nothing is left of any feature or, which settles it too, of the values."""
        owners, n_columns = self._features.owners, len(self._binned.n_bins)
        is_determined: Booleans = np.isin(np.arange(n_columns), owners) & (
            np.bincount(owners, self._is_left, n_columns) == 0
        )
        is_determined[owners[(self._features.kinds == VALUE) & ~self._is_left]] = True
        return is_determined

    def _scores(self, columns: Integers | slice) -> tuple[Floats, Integers]:
        """Columns x lanes of scores, and for the real lane the residual and the statistic that gave it."""
        adders = [self._adder(kinds)[columns] for _, kinds, _ in _STATISTICS]
        counts = np.array([adder.getnnz(axis=1) for adder in adders])
        weights = np.array([weight for _, _, weight in _STATISTICS])[:, np.newaxis] * (counts > 0)
        weights[2] *= counts[2] > 1
        # The two trends are nearly one test, and are charged as one.
        totals = np.maximum(weights[:2].max(axis=0) + weights[2:].sum(axis=0), 1e-30)
        best = np.full((counts.shape[1], self._null.n_lanes), -np.inf, np.float32)
        winners = np.zeros((2, len(best)), np.int64)
        for number, (own, residual) in enumerate(zip(self._measured, self._adjustment.residuals, strict=True)):
            for statistic, adder in enumerate(adders):
                has = np.flatnonzero(weights[statistic])
                squares = adder[has] @ own.squares
                is_single = counts[statistic].max(initial=0) <= 1
                scores = log_p.of_chi_squared(squares, 1) if is_single else log_p.of_sums_by_others(squares, 1)
                scores += np.log(residual.prior * weights[statistic, has] / totals[has])[:, np.newaxis]
                winners[:, has[scores[:, 0] > best[has, 0]]] = [[number], [statistic]]
                best[has] = np.maximum(best[has], scores)
        return best, winners

    def _look_again(self, column: int, number: int, statistic: int) -> None:
        """Shrink a column's real squares to what survives the second look at its best statistic."""
        residual, is_own = self._adjustment.residuals[number], self._features.owners == column
        features = np.flatnonzero(is_own & np.isin(self._features.kinds, _STATISTICS[statistic][1]) & self._is_left)
        left = self._adjustment.remove(self._features.values(features))
        loadings = self._measured[number].z[features] / np.sqrt((left * left) @ residual.variance)
        share, refined = self._second_look(loadings.astype(np.float32) @ left, number)
        for own in self._measured:
            own.squares[is_own, 0] *= share

        is_single_value = self._features.kinds[features[0]] == VALUE
        least_left = _NOTHING_LEFT * self._spreads[features[0]] * loadings[0] ** 2
        if is_single_value and refined**2 @ self._adjustment.mass < least_left:
            self.is_determined[column] = True
