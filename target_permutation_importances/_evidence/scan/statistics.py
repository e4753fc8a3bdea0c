"""From a column's sums to one score, about -log p under the null, for any target and any sizes of bins.

`real_squares` states the statistics in NumPy. `lane_squares` is the same arithmetic for LANES null draws at once.
"""

from typing import NamedTuple

import numpy as np

from ..._stats import log_p
from ..._stats.contrasts import N_SMOOTH, damped_square, part_against_rest, shape_of, smooth_contrasts
from ..._utils.arrays import Booleans, Floats, Integers, aligned_zeros
from ..._utils.jit import kernel
from .vectors import LANES, add_scaled, add_square, clear, keep_larger

NAMES = ("trend", "curve", "step", "levels", "missing")
TREND, CURVE, STEP, LEVELS, MISSING = range(len(NAMES))
# A column keeps its best statistic, less the log of these weights. A category's "step" is one level against the rest.
_PRIORS = np.array([0.66, 0.14, 0.14, 0.06, 0.2])
_PRIORS_OF_A_CATEGORY = np.array([0, 0, 0.2, 0.8, 0])
# The cuts of one column overlap, and count as this power of their number in independent tries.
_TRIES_EXPONENT = 0.82
# A level of so many rows counts half, so that many rare levels do not drown the common ones.
_HALF_WEIGHT_ROWS = 3
# A finding is called a trend if the trend has this share of its square, and has a direction from the smaller share.
_MOSTLY_TREND, _PARTLY_TREND = 0.8, 0.4

# What is kept for each bin: the smooth contrasts, then four numbers for the cut after it, and five for the bin itself.
_IS_PRESENT, _CUT_SHARE, _CUT_SCALE, _CUT_SKEW, _CUT_KURTOSIS = range(N_SMOOTH, N_SMOOTH + 5)
_BIN_SHARE, _BIN_SCALE, _BIN_SKEW, _BIN_KURTOSIS, _BIN_WEIGHT = range(N_SMOOTH + 5, N_SMOOTH + 10)
# Where the rows of the kernel's scratch buffer start
_TOTAL, _PRESENT, _RUNNING, _CONTRAST, _CUTS = range(0, 5 * LANES, LANES)


class Contrasts(NamedTuple):
    """An entry for each column."""

    by_bin: Floats  # x bins x the numbers named above
    smooth_shapes: Floats  # x N_SMOOTH x (skew, kurtosis)
    has_order: Booleans  # Else the "cuts" set one bin apart
    n_smooth: Floats  # The smooth contrasts that it has bins for
    log_priors: Floats  # x NAMES; all -inf for a constant

    def take(self, columns: Integers | slice) -> "Contrasts":
        return Contrasts._make(field[columns] for field in self)

    @property
    def smooth(self) -> Floats:
        return self.by_bin[:, :, :N_SMOOTH]


def make_contrasts(mass: Floats, variance: Floats, has_missing: Booleans, is_ordered: Booleans) -> Contrasts:
    """From columns x bins of mass, and of variance in units of an average row's."""
    n_filled = np.count_nonzero(mass, axis=1)
    has_order = is_ordered | (n_filled == 2)
    is_present = np.ones(mass.shape, bool)
    is_present[:, 0] = ~has_missing
    is_ranked = is_present & has_order[:, np.newaxis]
    smooth = smooth_contrasts(mass * is_ranked, variance * is_ranked)

    present = mass * is_present, variance * is_present
    before_cuts = [np.where(has_order[:, np.newaxis], size.cumsum(axis=1), size) for size in present]
    cuts = part_against_rest(*before_cuts, *(size.sum(axis=1, keepdims=True) for size in present))
    bins = part_against_rest(mass, variance, mass.sum(axis=1, keepdims=True), variance.sum(axis=1, keepdims=True))
    own_share = present[0] / np.maximum(present[0].sum(axis=1, keepdims=True), 1e-30)
    bin_weight = (1 - bins.share) * variance / (variance + _HALF_WEIGHT_ROWS)
    numbers = [*smooth, is_present, own_share, cuts.scale, *cuts.shape, bins.share, bins.scale, *bins.shape, bin_weight]

    n_ranked = np.count_nonzero(mass * is_ranked, axis=1)
    has_gaps = has_missing & (mass[:, 0] > 0) & (n_filled > 1)
    has_each = np.column_stack([n_ranked > 1, n_ranked > 2, n_ranked > 2, n_ranked > N_SMOOTH + 1, has_gaps])
    priors = np.where(has_order[:, np.newaxis], _PRIORS * has_each, np.outer(n_filled > 2, _PRIORS_OF_A_CATEGORY))
    priors /= np.maximum(priors.sum(axis=1, keepdims=True), 1e-30)
    priors[:, STEP] /= np.where(has_order, np.maximum(n_ranked - 1, 1) ** _TRIES_EXPONENT, np.maximum(n_filled, 1))
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors)
    return Contrasts(
        by_bin=np.stack(numbers, axis=2, dtype=np.float32),
        smooth_shapes=np.array(shape_of(smooth, variance), np.float32).transpose(2, 1, 0).copy(),
        has_order=has_order,
        n_smooth=np.clip(n_ranked - 1, 1, N_SMOOTH).astype(np.float32),
        log_priors=log_priors.astype(np.float32),
    )


def real_squares(
    contrasts: Contrasts, sums: Floats, skews: Floats, kurtoses: Floats, observed: Floats | None = None
) -> tuple[Floats, Floats]:
    """Statistics x columns of sums of squares, and each column's signed trend, from dimensions x columns x bins.

    With `observed` variances by bin, a contrast is divided by the larger of its observed and its expected deviation.
    """
    numbers = np.moveaxis(contrasts.by_bin, 2, 0)
    skews, kurtoses = skews[:, np.newaxis, np.newaxis], kurtoses[:, np.newaxis, np.newaxis]

    def up_to_cuts(values: Floats) -> Floats:
        return np.where(contrasts.has_order[:, np.newaxis], values.cumsum(axis=-1), values)

    smooth = np.einsum("dcb,cbk->dck", sums, contrasts.smooth)
    present = sums * numbers[_IS_PRESENT]
    cut_shares = up_to_cuts(numbers[_CUT_SHARE].astype(np.float64))
    cuts = numbers[_CUT_SCALE] * (up_to_cuts(present) - cut_shares * present.sum(axis=2, keepdims=True))
    bins = numbers[_BIN_SCALE] * (sums - numbers[_BIN_SHARE] * sums.sum(axis=2, keepdims=True))
    trends = smooth[:, :, 0].copy()
    if observed is not None:
        seen = observed * numbers[_IS_PRESENT]
        covariance = (contrasts.smooth.transpose(0, 2, 1) * observed[:, np.newaxis]) @ contrasts.smooth
        trends /= np.sqrt(np.maximum(covariance[:, 0, 0], 1))
        smooth /= np.sqrt(np.maximum(np.linalg.eigvalsh(covariance)[:, -1:], 1))  # They may be correlated too.
        cuts /= _deviation_of_parts(up_to_cuts(seen), seen, cut_shares, numbers[_CUT_SCALE])
        bins /= _deviation_of_parts(observed, observed, numbers[_BIN_SHARE], numbers[_BIN_SCALE])

    smooth_skew, smooth_kurtosis = np.moveaxis(contrasts.smooth_shapes, 2, 0)
    of_trend = damped_square(trends, skews[:, 0] * smooth_skew[:, 0], kurtoses[:, 0] * smooth_kurtosis[:, 0])
    of_smooth = damped_square(smooth, skews * smooth_skew, kurtoses * smooth_kurtosis).sum(axis=0)
    of_cuts = damped_square(cuts, skews * numbers[_CUT_SKEW], kurtoses * numbers[_CUT_KURTOSIS]).sum(axis=0)
    of_bins = damped_square(bins, skews * numbers[_BIN_SKEW], kurtoses * numbers[_BIN_KURTOSIS]).sum(axis=0)
    of_levels = (of_bins * numbers[_BIN_WEIGHT]).sum(axis=1)
    squares = [of_trend.sum(axis=0), of_smooth.sum(axis=1), of_cuts.max(axis=1), of_levels, of_bins[:, 0]]
    return np.array(squares), trends[0]


def _deviation_of_parts(part: Floats, whole: Floats, share: Floats, scale: Floats) -> Floats:
    variance = part * (1 - share) ** 2 + (whole.sum(axis=1, keepdims=True) - part) * share**2
    return np.asarray(np.sqrt(np.maximum(variance * scale**2, 1)))


def lane_squares(contrasts: Contrasts, sums: Floats, skews: Floats, kurtoses: Floats, out: Floats) -> None:
    """Fill `out`, columns x statistics x LANES of zeros, from columns x dimensions x bins x LANES, which it spoils."""
    scratch = aligned_zeros(_CUTS + sums.shape[2] * LANES, np.float32)
    _add_squares(out, scratch, sums, contrasts.by_bin, contrasts.smooth_shapes, contrasts.has_order, skews, kurtoses)


@kernel
def _add_squares(
    out: Floats,
    scratch: Floats,
    sums: Floats,
    by_bin: Floats,
    smooth_shapes: Floats,
    has_order: Booleans,
    skews: Floats,
    kurtoses: Floats,
) -> None:
    n_columns, n_dimensions, width, _ = sums.shape
    for column in range(n_columns):
        result = column * len(NAMES) * LANES
        for code in range(width):
            clear(scratch, _CUTS + code * LANES)
        for dimension in range(n_dimensions):
            first = (column * n_dimensions + dimension) * width * LANES
            for term in range(N_SMOOTH):
                clear(scratch, _CONTRAST)
                for code in range(width):
                    add_scaled(scratch, _CONTRAST, sums, first + code * LANES, by_bin[column, code, term])
                skew = skews[dimension] * smooth_shapes[column, term, 0]
                tails = (kurtoses[dimension] * smooth_shapes[column, term, 1] - skew * skew) / 6
                add_square(out, result + CURVE * LANES, scratch, _CONTRAST, 1, skew / 3, tails)
                if term == 0:
                    add_square(out, result + TREND * LANES, scratch, _CONTRAST, 1, skew / 3, tails)

            for row in (_TOTAL, _PRESENT, _RUNNING):
                clear(scratch, row)
            for code in range(width):
                add_scaled(scratch, _TOTAL, sums, first + code * LANES, 1)
            add_scaled(scratch, _PRESENT, scratch, _TOTAL, 1)
            add_scaled(scratch, _PRESENT, sums, first, by_bin[column, 0, _IS_PRESENT] - 1)

            for code in range(width):
                own = first + code * LANES
                if not has_order[column]:
                    clear(scratch, _RUNNING)
                add_scaled(scratch, _RUNNING, sums, own, by_bin[column, code, _IS_PRESENT])
                add_scaled(scratch, _RUNNING, scratch, _PRESENT, -by_bin[column, code, _CUT_SHARE])
                scale, skew = by_bin[column, code, _CUT_SCALE], skews[dimension] * by_bin[column, code, _CUT_SKEW]
                tails = (kurtoses[dimension] * by_bin[column, code, _CUT_KURTOSIS] - skew * skew) * scale * scale / 6
                add_square(scratch, _CUTS + code * LANES, scratch, _RUNNING, scale * scale, scale * skew / 3, tails)

                add_scaled(sums, own, scratch, _TOTAL, -by_bin[column, code, _BIN_SHARE])
                scale, skew = by_bin[column, code, _BIN_SCALE], skews[dimension] * by_bin[column, code, _BIN_SKEW]
                tails = (kurtoses[dimension] * by_bin[column, code, _BIN_KURTOSIS] - skew * skew) * scale * scale / 6
                weight = scale * scale * by_bin[column, code, _BIN_WEIGHT]
                add_square(out, result + LEVELS * LANES, sums, own, weight, scale * skew / 3, tails)
                if code == 0:
                    add_square(out, result + MISSING * LANES, sums, own, scale * scale, scale * skew / 3, tails)
        for code in range(width):
            keep_larger(out, result + STEP * LANES, scratch, _CUTS + code * LANES)


def least_widths(contrasts: Contrasts, skews: Floats, kurtoses: Floats) -> Floats:
    """Per column: the lanes cannot show that a null is narrow where its tail is made of events that few of them see."""
    smooth_skew, smooth_kurtosis = np.moveaxis(contrasts.smooth_shapes, 2, 0)
    skew = np.maximum(np.abs(smooth_skew).max(axis=1), np.abs(contrasts.by_bin[:, 0, _BIN_SKEW]) * _has(contrasts))
    return np.asarray(np.minimum(skew * np.abs(skews).max() + smooth_kurtosis.max(axis=1) * kurtoses.max(), 1))


def _has(contrasts: Contrasts, statistic: int = MISSING) -> Booleans:
    return np.asarray(np.isfinite(contrasts.log_priors[:, statistic]))


def log_p_values(squares: Floats, contrasts: Contrasts, n_dimensions: int, least_width: Floats | None) -> Floats:
    """From statistics x columns x lanes of squares, the same of -log p, less what their priors charge.

    With dependent rows every column has a null of its own width, which the other lanes tell, down to `least_width`.
    """
    curve_freedom = n_dimensions * contrasts.n_smooth[:, np.newaxis]
    log_priors = contrasts.log_priors.T[:, :, np.newaxis]
    result = np.full(squares.shape, -np.inf, np.float32)
    for statistic, freedom in (
        (TREND, n_dimensions),
        (CURVE, curve_freedom),
        (STEP, n_dimensions),
        (MISSING, n_dimensions),
    ):
        if _has(contrasts, statistic).any():
            own = squares[statistic]
            if least_width is not None:
                own = own / _widths(squares, statistic, contrasts, n_dimensions, least_width[:, np.newaxis])
            np.add(log_p.of_chi_squared(own, freedom), log_priors[statistic], out=result[statistic])
    if _has(contrasts, LEVELS).any():
        heaviest = contrasts.by_bin[:, :, _BIN_WEIGHT].max(axis=1, keepdims=True)
        np.add(log_p.of_sums_by_others(squares[LEVELS], heaviest), log_priors[LEVELS], out=result[LEVELS])
    return result


def _widths(squares: Floats, statistic: int, contrasts: Contrasts, n_dimensions: int, least: Floats) -> Floats:
    """A largest square has no known mean, so a step takes its width from the curve or, in a category, the levels."""
    if statistic in (TREND, MISSING):
        return log_p.width_by_others(squares[statistic], n_dimensions, least)
    of_curve = log_p.width_by_others(squares[CURVE], n_dimensions * contrasts.n_smooth[:, np.newaxis], least)
    if statistic == CURVE or contrasts.has_order.all():
        return of_curve
    weights = np.maximum(contrasts.by_bin[:, :, _BIN_WEIGHT].sum(axis=1, keepdims=True), 1e-6)
    of_levels = log_p.width_by_others(squares[LEVELS], n_dimensions * weights, 1)
    return np.where(contrasts.has_order[:, np.newaxis], of_curve, of_levels)


def describe(squares: Floats, trends: Floats, winners: Integers) -> tuple[Integers, Integers]:
    """From statistics x columns of real squares: which statistic to credit, and the sign of the trend, or 0."""
    winning = np.take_along_axis(squares, winners[np.newaxis], axis=0)[0]
    kinds = np.where(squares[TREND] >= _MOSTLY_TREND * winning, TREND, winners)
    has_direction = (squares[TREND] >= _PARTLY_TREND * winning) | (winners == STEP)
    return kinds, (np.sign(trends) * has_direction).astype(np.int64)
