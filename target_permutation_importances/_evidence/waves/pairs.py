"""Pairs of columns in dependent rows. Sums over rows name a few products, and their waves judge those."""

import math

import numpy as np

from ..._data.binned import Binned
from ..._stats import log_p
from ..._utils.arrays import Floats, Integers
from ..scan.factors import Factors
from ..scan.procedure import NO_PARTNER, Products
from ..scan.sums import sheets_of
from .fit import Left, WaveFit, line_in_time, standard_per_weight
from .whitening import Whitened, orthonormalising, without

_MOST_PRODUCTS, _FEWEST_ROWS = 3e8, 5000  # Rows x factors², beyond which the candidates come from some of the rows
_VALUES_OF_CANDIDATES, _FEWEST_CANDIDATES, _MOST_CANDIDATES = 2**18, 2, 20  # Of each kind
_MOST_TARGETS, _MOST_CONFIRMED = 4, 6
_HOPELESS = 0.2  # A product whose p-value, times the number of its kind, is above this could not count.


class WavePairs:
    def __init__(self, fit: WaveFit) -> None:
        self._fit, self._binned, weights = fit, fit.shard.dense, fit.waves.weights
        by_sheet = [(sheet, sheet.sum_by_bin([weights, np.ones(len(weights))])) for sheet in sheets_of(self._binned)]
        sizes = [(sheet, sums[0], sums[1]) for sheet, sums in by_sheet]
        self._factors = Factors(self._binned, sizes)
        self._best: dict[tuple[int, int], Integers] = {}  # By column and partner: the factors of their product

    def __call__(self, columns: Integers, found: Integers) -> list[Products]:
        """`found` has the columns of the fit. Those in neither take no part."""
        factors = self._factors
        tested, known = factors.of(columns), factors.of(found)
        partners, targets = np.r_[known, tested], self._fit.left[:_MOST_TARGETS]
        is_pair = factors.owners[partners, np.newaxis] != factors.owners[tested]
        is_known = (np.arange(len(partners)) < len(known))[:, np.newaxis]
        is_earlier = np.arange(len(partners))[:, np.newaxis] - len(known) < np.arange(len(tested))
        members = {"found": is_pair & is_known, "any": is_pair & ~is_known & is_earlier}
        members = {kind: is_member for kind, is_member in members.items() if is_member.any() and targets}
        scores = {kind: np.zeros(len(columns)) for kind in members}
        best = {kind: np.full(len(columns), NO_PARTNER) for kind in members}
        for left in targets if members else []:
            sums = self._fit.waves.merge((left.whitened.values * left.whitened.gains)[np.newaxis])[0]
            squares = _rough_squares(factors, self._binned, partners, len(known), sums)
            for kind, is_member in members.items():
                pairs = self._candidates(squares * is_member, partners, tested)
                for pair, score in self._judged(pairs, left, sums, is_member.sum() * len(targets)):
                    owners = factors.owners[pair].tolist()
                    for column, partner in (owners, owners[::-1]):
                        if column in columns and score > scores[kind][place := np.searchsorted(columns, column)]:
                            scores[kind][place], best[kind][place], self._best[column, partner] = score, partner, pair
        return [Products(kind, scores[kind], float(members[kind].sum() * len(targets)), best[kind]) for kind in members]

    def products(self, columns: Integers, partners: Integers) -> list[Floats]:
        """A value per row, for each pair that the last search has found."""
        found = [
            self._best[pair] for pair in zip(columns.tolist(), partners.tolist(), strict=True) if pair in self._best
        ]
        return [self._factors.values(self._binned, pair).prod(axis=0) for pair in found]

    def _candidates(self, squares: Floats, partners: Integers, tested: Integers) -> Integers:
        """Pairs x 2 of factors."""
        most = int(np.clip(_VALUES_OF_CANDIDATES // self._fit.shard.n_rows, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
        best = np.argpartition(-squares.ravel(), min(most, squares.size - 1))[:most]
        left, right = np.unravel_index(best[squares.ravel()[best] > 0], squares.shape)
        return np.column_stack([partners[left], tested[right]])

    def _judged(self, pairs: Integers, left: Left, sums: Floats, n_tests: int) -> list[tuple[Integers, float]]:
        if len(pairs) == 0:
            return []
        values = self._factors.values(self._binned, pairs.ravel()).reshape(len(pairs), 2, -1)
        whitened, bar = left.whitened, math.log(n_tests / _HOPELESS)
        products = whitened.columns(self._fit.split(values.prod(axis=1)))
        scores, judged = _score(whitened.deviates(products)), []
        for place in np.argsort(-scores)[: min(np.count_nonzero(scores > bar), _MOST_CONFIRMED)].tolist():
            singles = whitened.columns(self._fit.split(values[place]))
            basis = orthonormalising(singles) @ singles
            target = whitened.values - basis @ whitened.values @ basis
            deviates = [whitened.deviates(without(basis, products[[place]]), target)[0]]
            deviates += [self._follows(one * sums, other) for one, other in (values[place], values[place, ::-1])]
            judged.append((pairs[place], float(_score(np.array(deviates)).min())))
        return judged

    def _follows(self, effect: Floats, column: Floats) -> float:
        """One column's effect may drift, or differ by group. So it is a target, which the other must follow."""
        fit, target = self._fit, standard_per_weight(effect, self._fit.waves.weights)
        whitened = Whitened.fitted(fit.waves, fit.power, fit.as_terms(line_in_time(fit.shuffle)), target)
        return float(whitened.deviates(whitened.columns(fit.split(column[np.newaxis])))[0])


def _score(deviates: Floats) -> Floats:
    return log_p.exactly_of_chi_squared(deviates * deviates, 1)


def _rough_squares(factors: Factors, binned: Binned, partners: Integers, n_known: int, sums: Floats) -> Floats:
    """Partners x tested factors, which are the last of the partners. It only ranks the products."""
    n_rows = min(max(int(_MOST_PRODUCTS / len(partners) ** 2), _FEWEST_ROWS), len(sums))
    totals, variances = np.zeros((2, len(partners), len(partners) - n_known), np.float32)
    # Whole stretches, since a smooth product's sum cancels among neighbours.
    n_stretches = math.ceil(n_rows / 4096)
    for start in np.linspace(0, len(sums), n_stretches, endpoint=False).astype(int).tolist():
        rows = slice(start, start + math.ceil(n_rows / n_stretches))
        values = factors.values(binned, partners, rows)
        weighted = values[n_known:] * sums[rows]
        totals += values @ weighted.T
        variances += np.square(values, out=values) @ np.square(weighted, out=weighted).T
    return np.asarray(totals * totals / np.maximum(variances, 1e-30))
