"""Bayes factors of many candidates at once, each averaged over the shapes and the sizes of its effect."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..._utils.jit import kernel

# The chi-squared that an effect is expected to have, and the probability of each
SIZES = 20 * 6.0 ** np.arange(9)
_LOG_CHANCES = np.log(0.5 ** np.arange(1, 10) / (1 - 0.5**9))


class Priors(NamedTuple):
    """Of all candidates, end to end."""

    first_terms: Integers  # And the number of all terms, last
    first_shapes: Integers  # Likewise
    variances: Floats  # Shapes x the most terms, scaled so that an effect of size 1 has a chi-squared of 1
    log_chances: Floats
    first_cells: Integers  # Of its cross products


class Factors(NamedTuple):
    """An entry for each candidate."""

    logs: Floats
    shapes: Integers  # The likeliest, like the next
    sizes: Floats
    gains: Floats  # The fall in the sum of squares, under those


def log_chance(priors: Priors, factors: Factors, candidate: int) -> float:
    """The prior of its likeliest shape and size."""
    size = np.searchsorted(SIZES, factors.sizes[candidate])
    return float(priors.log_chances[factors.shapes[candidate]] + _LOG_CHANCES[size])


def moved_grams(priors: Priors, grams: Floats, coordinates: Floats, sign: int) -> Floats:
    """The candidates' cross products, with or without those of all terms x coordinates."""
    moved = grams.copy()
    _add_products(moved, priors.first_terms, priors.first_cells, np.ascontiguousarray(coordinates), float(sign))
    return moved


def bayes_factors(priors: Priors, grams: Floats, sums: Floats, squares: float, n_free: float) -> Factors:
    """Beyond some terms that are held fixed.

    The arguments are what those leave: of the candidates' cross products, of their sums with the target, and of its sum
    of squares. The noise is normal, with an unknown variance.
    """
    n_candidates = len(priors.first_terms) - 1
    factors = Factors(np.empty(n_candidates), np.empty(n_candidates, np.int64), *np.empty((2, n_candidates)))
    system = np.empty((priors.variances.shape[1], priors.variances.shape[1] + sums.shape[1]))
    active = np.empty(priors.variances.shape[1], np.int64)
    _average(*priors, grams, sums, squares, float(n_free), SIZES, _LOG_CHANCES, system, active, *factors)
    return factors


@kernel
def _add_products(
    grams: Floats, first_terms: Integers, first_cells: Integers, coordinates: Floats, sign: float
) -> None:
    for candidate in range(len(first_terms) - 1):
        first, n_terms = first_terms[candidate], first_terms[candidate + 1] - first_terms[candidate]
        for row in range(n_terms):
            for column in range(row, n_terms):
                total = 0.0
                for place in range(coordinates.shape[1]):
                    total += coordinates[first + row, place] * coordinates[first + column, place]
                grams[first_cells[candidate] + row * n_terms + column] += sign * total
                grams[first_cells[candidate] + column * n_terms + row] += sign * total * (column > row)


@kernel
def _average(
    first_terms: Integers,
    first_shapes: Integers,
    variances: Floats,
    log_chances: Floats,
    first_cells: Integers,
    grams: Floats,
    sums: Floats,
    squares: float,
    n_free: float,
    sizes: Floats,
    log_chances_of_sizes: Floats,
    system: Floats,
    active: Integers,
    logs: Floats,
    best_shapes: Integers,
    best_sizes: Floats,
    best_gains: Floats,
) -> None:
    n_dimensions = sums.shape[1]
    for candidate in range(len(logs)):
        first, n_terms = first_terms[candidate], first_terms[candidate + 1] - first_terms[candidate]
        best, total = -np.inf, 0.0
        for shape in range(first_shapes[candidate], first_shapes[candidate + 1]):
            n_active = 0
            for term in range(n_terms):
                active[n_active] = term
                n_active += variances[shape, term] > 0
            before = -np.inf
            for number in range(len(sizes)):
                for row in range(n_active):
                    for column in range(row, n_active):
                        system[row, column] = grams[first_cells[candidate] + active[row] * n_terms + active[column]]
                    system[row, row] += 1 / (sizes[number] * variances[shape, active[row]])
                    for dimension in range(n_dimensions):
                        system[row, n_active + dimension] = sums[first + active[row], dimension]

                gain, log_volume = 0.0, 0.0
                for row in range(n_active):  # Gaussian elimination gives the determinant and the fit.
                    variance = sizes[number] * variances[shape, active[row]]
                    pivot = max(system[row, row], 1 / variance)
                    log_volume += np.log(pivot * variance)
                    for dimension in range(n_dimensions):
                        gain += system[row, n_active + dimension] ** 2 / pivot
                    for below in range(row + 1, n_active):
                        factor = system[row, below] / pivot
                        for column in range(below, n_active + n_dimensions):
                            system[below, column] -= factor * system[row, column]

                log = -n_dimensions / 2 * (log_volume + n_free * np.log1p(-min(gain / squares, 1 - 1e-9)))
                log += log_chances[shape] + log_chances_of_sizes[number]
                if log > best:
                    total, best = total * np.exp(best - log) + 1, log
                    best_shapes[candidate], best_sizes[candidate], best_gains[candidate] = shape, sizes[number], gain
                else:
                    total += np.exp(log - best)
                if log < before - 1:  # Larger sizes only get less likely.
                    break
                before = log
        logs[candidate] = best + np.log(total)
