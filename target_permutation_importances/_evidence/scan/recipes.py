"""Which statistics a column gets, with what prior weight, and the numbers that the kernel needs for them."""

from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._stats.contrasts import N_SMOOTH, BinSizes, part_against_rest, smooth_contrasts
from ..._stats.surprise import surprise, surprise_by_others, width_by_others
from ..._utils.arrays import Booleans, Floats, Integers
from . import kernels
from .kernels import CURVE, LEVELS, MISSING, STEP, TREND

NAMES = ("trend", "curve", "step", "levels", "missing")
# How a column's chance of a false finding is divided among the statistics that it has.
_PRIORS = np.array([0.66, 0.14, 0.14, 0.06, 0.2])
# The cuts of one column overlap, and count as this power of their number in independent tries.
_TRIES_EXPONENT = 0.82
# A level of so many rows counts half, so that many rare levels do not drown the common ones.
_HALF_WEIGHT_ROWS = 3


class Recipes(NamedTuple):
    """An entry for each column."""

    numbers: Floats  # x BINS x N_INGREDIENTS
    dampings: Floats  # Of the smooth contrasts, then the weight of the missing values' square
    n_ordered: Integers  # Bins that hold values in an order
    n_filled: Integers  # Bins or levels that hold any rows
    log_priors: Floats  # x NAMES

    def take(self, columns: Integers | slice) -> "Recipes":
        return Recipes._make(field[columns] for field in self)


def level_numbers(sizes: BinSizes) -> tuple[Floats, Floats, Floats]:
    """For each bin against all others: its share of the rows, and the weight and damping of its square."""
    share, scale, skew = part_against_rest(sizes, sizes.total())
    rows = sizes.mass**2 / np.maximum(sizes.variance, 1e-30)
    return share, scale**2 * (1 - share) * rows / (rows + _HALF_WEIGHT_ROWS), scale * skew / 3


def make_recipes(sizes: BinSizes, has_missing: Booleans, is_ordered: Booleans, n_filled: Integers) -> Recipes:
    is_present = np.ones(sizes.mass.shape, bool)
    is_present[:, 0] = ~has_missing
    ordered = sizes.where(is_present & (is_ordered | (n_filled == 2))[:, np.newaxis])
    smooth = smooth_contrasts(ordered)
    cuts = part_against_rest(ordered.running(), ordered.total())

    numbers = np.zeros((len(is_present), BINS, kernels.N_INGREDIENTS), np.float32)
    numbers[:, :, :N_SMOOTH] = smooth.transpose(1, 2, 0)
    numbers[:, :, kernels.IS_PRESENT] = is_present
    numbers[:, :, kernels.CUT_SHARE] = np.diff(cuts.share, axis=1, prepend=0)
    numbers[:, :, kernels.CUT_WEIGHT] = cuts.scale**2
    numbers[:, :, kernels.CUT_DAMPING] = cuts.scale * cuts.skew / 3
    numbers[:, :, kernels.BIN_SHARE :] = np.stack(level_numbers(sizes), axis=2)
    missing_weight = part_against_rest(sizes, sizes.total()).scale[:, 0] ** 2
    dampings = np.column_stack([*(smooth**3 * ordered.third).sum(axis=2) / 3, missing_weight])

    n_ordered = np.count_nonzero(ordered.mass, axis=1)
    has_levels = (n_filled > 2) & ((n_ordered > N_SMOOTH + 1) | ~is_ordered)
    priors = _PRIORS * np.column_stack([n_ordered > 1, n_ordered > 2, n_ordered > 2, has_levels, has_missing])
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors / np.maximum(priors.sum(axis=1, keepdims=True), 1e-30))
    return Recipes(numbers, dampings.astype(np.float32, order="C"), n_ordered, n_filled, log_priors.astype(np.float32))


def surprises(squares: Floats, recipes: Recipes, n_dimensions: int, rows_are_free: bool) -> Floats:
    """From statistics x columns x lanes of squares, the same of surprises, less what their priors charge.

    With dependent rows every column has a null of its own width, which the other lanes tell.
    """
    n_ordered = recipes.n_ordered[:, np.newaxis].astype(np.float32)
    curve_freedom = n_dimensions * np.clip(n_ordered - 1, 1, N_SMOOTH)
    log_priors = recipes.log_priors.T[:, :, np.newaxis].copy()
    log_priors[STEP] -= _TRIES_EXPONENT * np.log(np.maximum(n_ordered - 1, 1))
    result = np.empty((len(NAMES), *squares.shape[1:]), np.float32)
    has = np.asarray(np.isfinite(recipes.log_priors).any(axis=0))
    result[~has] = -np.inf
    # A statistic, its degrees of freedom, and the statistic whose width it shares
    for statistic, freedom, like, like_freedom in (
        (TREND, n_dimensions, TREND, n_dimensions),
        (CURVE, curve_freedom, CURVE, curve_freedom),
        (STEP, n_dimensions, CURVE, curve_freedom),
        (MISSING, n_dimensions, MISSING, n_dimensions),
    ):
        if has[statistic]:
            own = squares[statistic]
            own = own if rows_are_free else own / width_by_others(squares[like], like_freedom)
            np.add(surprise(own, freedom), log_priors[statistic], out=result[statistic])
    if has[LEVELS]:
        most_freedom = n_dimensions * np.maximum(recipes.n_filled[:, np.newaxis] - 1.0, 1)
        np.add(surprise_by_others(squares[LEVELS], most_freedom), log_priors[LEVELS], out=result[LEVELS])
    return result
