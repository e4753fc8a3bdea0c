"""From a column's sums to one score, about -log p under the null, for any target and any sizes of bins.

`real_squares` states the statistics in NumPy. `lane_squares` is the same arithmetic for LANES null draws at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._stats import log_p
from ..._stats.contrasts import N_SMOOTH, Shape, damped_square, part_against_rest, shape_of, smooth_contrasts
from ..._utils.arrays import Array, Booleans, Floats, Integers, aligned_zeros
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
_LEAST_SHARE_LEFT = 1e-3  # Of a contrast's variance. With less, the given columns determine it.
_MOST_OF_AN_EFFECT = 0.9  # The share of an observed variance that is put down to the effect itself
_MOSTLY_JUMPS = 3  # From this skewness x z, the skew's term outweighs the normal one in `damped_square`.

# What is kept for each bin: the smooth contrasts, then four numbers for the cut after it, and five for the bin itself.
_IS_PRESENT, _CUT_SHARE, _CUT_SCALE, _CUT_SKEW, _CUT_KURTOSIS = range(N_SMOOTH, N_SMOOTH + 5)
_BIN_SHARE, _BIN_SCALE, _BIN_SKEW, _BIN_KURTOSIS, _BIN_WEIGHT = range(N_SMOOTH + 5, N_SMOOTH + 10)
# Where the rows of the kernel's scratch buffer start
_TOTAL, _PRESENT, _RUNNING, _CONTRAST, _CUTS = range(0, 5 * LANES, LANES)


@dataclass(frozen=True, kw_only=True)
class Sums:
    """All that the statistics need of some rows. Those of two sets of rows add up to those of both."""

    mass: Floats  # Columns x bins, like the next
    variance: Floats  # What the fit expects of the squared residuals
    residuals: Floats  # Dimensions x columns x bins, like the next two
    squares: Floats | None = None
    fourths: Floats | None = None
    floor: Floats | None = None  # Columns x bins, if the question is about the mean

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: sums + vars(other)[name] for name, sums in vars(self).items() if sums is not None})

    def take(self, columns: Integers | slice) -> "Sums":
        return Sums(**{name: sums[..., columns, :] for name, sums in vars(self).items() if sums is not None})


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


def with_covariance(contrasts: Contrasts, covariance: Floats, variance: Floats) -> Contrasts:
    """The contrasts with variance 1 again, where a fit has left the bins' sums this covariance in place of `variance`.

    A contrast that keeps a small share of its variance rests on as few of the rows, and is that much less normal.
    """
    by_bin = contrasts.by_bin.astype(np.float64)
    numbers = np.moveaxis(by_bin, 2, 0)

    def product(first: Floats, second: Floats) -> Floats:
        return np.asarray(np.einsum("cb,cb->c", first, (covariance @ second[:, :, np.newaxis])[:, :, 0])[:, np.newaxis])

    def growth_of(share: Floats) -> Floats:
        return np.asarray((share > _LEAST_SHARE_LEFT) / np.sqrt(np.maximum(share, _LEAST_SHARE_LEFT)))

    for term in range(N_SMOOTH):
        for earlier in numbers[:term]:
            numbers[term] -= earlier * product(earlier, numbers[term])
        numbers[term] *= growth_of(product(numbers[term], numbers[term]))
    raw_variances = np.maximum((numbers[:N_SMOOTH] ** 2 * variance).sum(axis=2, keepdims=True), 1e-30)
    skews, kurtoses = shape_of(numbers[:N_SMOOTH] / np.sqrt(raw_variances), variance)
    shapes = np.array([skews * np.sqrt(raw_variances[..., 0]), kurtoses * raw_variances[..., 0]], np.float32)

    of_cuts, of_bins = _variances_of_parts(contrasts, covariance)
    for share, (scale, skew, kurtosis) in (
        (of_cuts, numbers[_CUT_SCALE : _CUT_KURTOSIS + 1]),
        (of_bins, numbers[_BIN_SCALE : _BIN_KURTOSIS + 1]),
    ):
        growth = growth_of(share)
        scale *= growth
        skew *= growth
        kurtosis *= growth * growth
    return contrasts._replace(by_bin=by_bin.astype(np.float32), smooth_shapes=shapes.transpose(2, 1, 0).copy())


def has_nothing_left(contrasts: Contrasts) -> Booleans:
    """Per column."""
    return np.asarray(~contrasts.by_bin[:, :, _BIN_SCALE].any(axis=1))


def real_squares(
    contrasts: Contrasts, sums: Sums, shape: Shape, observed: Floats | None = None
) -> tuple[Floats, Floats]:
    """Statistics x columns of sums of squares, and each column's signed trend.

    Where the question is about the mean, a contrast is divided by the larger of its observed and its expected
    deviation. `observed` is columns x bins x bins of the covariance, if a fit has tied the bins' sums together.
    """
    z = _contrasts_of(contrasts, sums.residuals)
    skews, kurtoses = (
        of_residual[:, np.newaxis, np.newaxis] * of_contrast
        for of_residual, of_contrast in zip(shape, _shapes(contrasts), strict=True)
    )
    if sums.floor is None:
        return _by_statistic(contrasts, damped_square(z, skews, kurtoses).sum(axis=0)), z[0, :, 0]

    assert sums.squares is not None
    if observed is None:
        # A residual has mean 0, so taking it off its square leaves an unbiased variance. With this slope, what chance
        # put into the square cancels: events that are merely many do not count as overdispersed.
        observed = sums.squares[0] - shape.skew[0] * sums.residuals[0]
    squares = damped_square(_studentised(contrasts, z[0], observed, sums.variance), skews, kurtoses)
    of_jumps = np.minimum(_squares_of_jumps(contrasts, sums, z), damped_square(z, skews, kurtoses))
    squares = np.maximum(squares, of_jumps * (skews * z > _MOSTLY_JUMPS) * (shape.skew[0] > 0))
    return _by_statistic(contrasts, squares[0]), z[0, :, 0]


def share_explained_by(contrasts: Contrasts, sums: Floats, part: Floats) -> Floats:
    """Statistics x columns: how much of each statistic's finding in `sums` is also in `part`, both columns x bins."""
    z, of_part = _contrasts_of(contrasts, np.array([sums, part]))
    products, squares = _by_statistic(contrasts, z * of_part), _by_statistic(contrasts, z * z)
    cuts = _split(z * z)[2].argmax(axis=1, keepdims=True)
    products[STEP] = np.take_along_axis(_split(z * of_part)[2], cuts, axis=1)[:, 0]
    return np.asarray(products / np.maximum(squares, 1e-30))


def _studentised(contrasts: Contrasts, z: Floats, observed: Floats, variance: Floats) -> Floats:
    """Columns x contrasts over their observed deviations, where those are the larger, as normal deviates.

    An effect adds its own square to the variance of the few rows that it rests on. Taking that out gives Student's t,
    whose normal deviate is by Wallace's (1959) formula.
    """
    variances = np.maximum(_variances(contrasts, observed), 1)
    scaled, smooth = z / np.sqrt(variances), slice(1, 1 + N_SMOOTH)
    sizes, directions = np.linalg.eigh(_covariance_of_smooth(contrasts, observed))  # They may be correlated too.
    along = np.einsum("ck,ckd->cd", z[:, smooth], directions) / np.sqrt(np.maximum(sizes, 1))
    scaled[:, smooth] = np.einsum("cd,ckd->ck", along, directions)

    n_rows = 1 / (_shapes(contrasts).kurtosis + 3 / np.maximum(variance.sum(axis=1, keepdims=True), 1))
    squares = -(n_rows - 1.5) * np.log1p(-np.minimum(scaled * scaled / n_rows, _MOST_OF_AN_EFFECT))
    return np.asarray(np.sign(scaled) * np.sqrt(np.maximum(np.minimum(squares, z * z), scaled * scaled)))


def _squares_of_jumps(contrasts: Contrasts, sums: Sums, z: Floats) -> Floats:
    """For rare, large values: the deviance of a Poisson count of jumps, whose size the contrast's own rows tell.

    A few rows that all lie high widen the observed variance and the skewness by their own effect, and would pay for it
    twice. A row can lie no more than its floor below its mean, so that many cannot be high by chance.
    """
    assert sums.squares is not None
    assert sums.floor is not None
    numbers, is_rising = np.moveaxis(contrasts.by_bin, 2, 0), z[0] > 0
    cuts, bins = _floors_of_parts(contrasts, sums.floor, is_rising)
    trend = np.einsum("cb,cb->c", np.maximum(numbers[0] * np.sign(z[0, :, :1]), 0), sums.floor)[:, np.newaxis]
    floors = np.hstack([trend, np.full((len(trend), N_SMOOTH), np.inf), cuts, bins])
    rise = np.clip(np.abs(z) / np.maximum(floors, 1e-30), 1e-3, 1e6)
    gain = 2 * (1 + rise) * ((1 + rise) * np.log1p(rise) - rise) / rise**2
    return np.asarray(z * z / np.maximum(_variances(contrasts, sums.squares[0]), 1e-30) * gain)


def _floors_of_parts(contrasts: Contrasts, floor: Floats, is_rising: Booleans) -> tuple[Floats, Floats]:
    """For the cuts and the bins: how far the side that lies high could have lowered the contrast."""
    numbers = np.moveaxis(contrasts.by_bin, 2, 0)
    present = floor * numbers[_IS_PRESENT]

    def of(part: Floats, whole: Floats, share: Floats, scale: Floats, is_high: Booleans) -> Floats:
        rest = whole.sum(axis=1, keepdims=True) - part
        return np.asarray(scale * np.where(is_high, part * (1 - share), rest * share))

    _, _, high_cuts, high_bins = _split(is_rising)
    cuts = of(_up_to_cuts(contrasts, present), present, _cut_shares(contrasts), numbers[_CUT_SCALE], high_cuts)
    return cuts, of(floor, floor, numbers[_BIN_SHARE], numbers[_BIN_SCALE], high_bins)


def _contrasts_of(contrasts: Contrasts, sums: Floats) -> Floats:
    """From dimensions x columns x bins, the same x contrasts: the trend, the smooth terms, the cuts and the bins."""
    numbers = np.moveaxis(contrasts.by_bin, 2, 0)
    smooth = np.einsum("dcb,cbk->dck", sums, contrasts.smooth)
    present = sums * numbers[_IS_PRESENT]
    cuts = _up_to_cuts(contrasts, present) - _cut_shares(contrasts) * present.sum(axis=2, keepdims=True)
    bins = sums - numbers[_BIN_SHARE] * sums.sum(axis=2, keepdims=True)
    return np.concatenate([smooth[:, :, :1], smooth, numbers[_CUT_SCALE] * cuts, numbers[_BIN_SCALE] * bins], axis=2)


def _split(values: Array) -> list[Array]:
    """Columns x contrasts, as the four parts of `_contrasts_of`."""
    return np.split(values, [1, 1 + N_SMOOTH, (values.shape[1] + 1 + N_SMOOTH) // 2], axis=1)


def _by_statistic(contrasts: Contrasts, squares: Floats) -> Floats:
    trend, smooth, cuts, bins = _split(squares)
    of_levels = (bins * contrasts.by_bin[:, :, _BIN_WEIGHT]).sum(axis=1)
    return np.array([trend[:, 0], smooth.sum(axis=1), cuts.max(axis=1), of_levels, bins[:, 0]])


def _shapes(contrasts: Contrasts) -> Shape:
    """Columns x contrasts."""
    numbers, smooth = np.moveaxis(contrasts.by_bin, 2, 0), np.moveaxis(contrasts.smooth_shapes, 2, 0)
    skews = np.hstack([smooth[0, :, :1], smooth[0], numbers[_CUT_SKEW], numbers[_BIN_SKEW]])
    return Shape(skews, np.hstack([smooth[1, :, :1], smooth[1], numbers[_CUT_KURTOSIS], numbers[_BIN_KURTOSIS]]))


def _variances(contrasts: Contrasts, covariance: Floats) -> Floats:
    """Columns x contrasts, from each bin's variance or from columns x bins x bins of the covariance."""
    of_smooth = np.einsum("ckk->ck", _covariance_of_smooth(contrasts, covariance))
    return np.hstack([of_smooth[:, :1], of_smooth, *_variances_of_parts(contrasts, covariance)])


def _covariance_of_smooth(contrasts: Contrasts, covariance: Floats) -> Floats:
    smooth = contrasts.smooth
    weighted = covariance @ smooth if covariance.ndim == 3 else covariance[:, :, np.newaxis] * smooth
    return np.asarray(smooth.transpose(0, 2, 1) @ weighted)


def _variances_of_parts(contrasts: Contrasts, covariance: Floats) -> tuple[Floats, Floats]:
    """Columns x bins, for the cuts and for the bins."""
    numbers = np.moveaxis(contrasts.by_bin, 2, 0)
    is_present = numbers[_IS_PRESENT]
    if covariance.ndim == 2:
        of_bin = bin_with_all = covariance
        present_with_all = covariance * is_present
        of_cut = _up_to_cuts(contrasts, present_with_all)
    else:
        of_bin, bin_with_all = np.einsum("cbb->cb", covariance), covariance.sum(axis=2)
        present = covariance * (is_present[:, :, np.newaxis] * is_present[:, np.newaxis])
        present_with_all = present.sum(axis=2)
        with_earlier = np.einsum("cab,ab->ca", present, np.tri(present.shape[1], k=-1)) * contrasts.has_order[:, None]
        of_cut = _up_to_cuts(contrasts, of_bin * is_present + 2 * with_earlier)

    def against_rest(part: Floats, with_all: Floats, whole: Floats, share: Floats) -> Floats:
        return np.asarray(part - 2 * share * with_all + share * share * whole.sum(axis=1, keepdims=True))

    cuts = against_rest(of_cut, _up_to_cuts(contrasts, present_with_all), present_with_all, _cut_shares(contrasts))
    bins = against_rest(of_bin, bin_with_all, bin_with_all, numbers[_BIN_SHARE].astype(np.float64))
    return cuts * numbers[_CUT_SCALE] ** 2, bins * numbers[_BIN_SCALE] ** 2


def _up_to_cuts(contrasts: Contrasts, values: Floats) -> Floats:
    return np.where(contrasts.has_order[:, np.newaxis], values.cumsum(axis=-1), values)


def _cut_shares(contrasts: Contrasts) -> Floats:
    return _up_to_cuts(contrasts, contrasts.by_bin[:, :, _CUT_SHARE].astype(np.float64))


def lane_squares(contrasts: Contrasts, sums: Floats, shape: Shape, out: Floats) -> None:
    """Fill `out`, columns x statistics x LANES of zeros, from columns x dimensions x bins x LANES, which it spoils."""
    scratch = aligned_zeros(_CUTS + sums.shape[2] * LANES, np.float32)
    _add_squares(out, scratch, sums, contrasts.by_bin, contrasts.smooth_shapes, contrasts.has_order, *shape)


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
                of_bin = first + code * LANES
                if not has_order[column]:
                    clear(scratch, _RUNNING)
                add_scaled(scratch, _RUNNING, sums, of_bin, by_bin[column, code, _IS_PRESENT])
                add_scaled(scratch, _RUNNING, scratch, _PRESENT, -by_bin[column, code, _CUT_SHARE])
                scale, skew = by_bin[column, code, _CUT_SCALE], skews[dimension] * by_bin[column, code, _CUT_SKEW]
                tails = (kurtoses[dimension] * by_bin[column, code, _CUT_KURTOSIS] - skew * skew) * scale * scale / 6
                add_square(scratch, _CUTS + code * LANES, scratch, _RUNNING, scale * scale, scale * skew / 3, tails)

                add_scaled(sums, of_bin, scratch, _TOTAL, -by_bin[column, code, _BIN_SHARE])
                scale, skew = by_bin[column, code, _BIN_SCALE], skews[dimension] * by_bin[column, code, _BIN_SKEW]
                tails = (kurtoses[dimension] * by_bin[column, code, _BIN_KURTOSIS] - skew * skew) * scale * scale / 6
                weight = scale * scale * by_bin[column, code, _BIN_WEIGHT]
                add_square(out, result + LEVELS * LANES, sums, of_bin, weight, scale * skew / 3, tails)
                if code == 0:
                    add_square(out, result + MISSING * LANES, sums, of_bin, scale * scale, scale * skew / 3, tails)
        for code in range(width):
            keep_larger(out, result + STEP * LANES, scratch, _CUTS + code * LANES)


def _has(contrasts: Contrasts, statistic: int) -> Booleans:
    return np.asarray(np.isfinite(contrasts.log_priors[:, statistic]))


def log_p_values(squares: Floats, contrasts: Contrasts, n_dimensions: int) -> Floats:
    """From statistics x columns x lanes of squares, the same of -log p, less what their priors charge."""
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
            np.add(log_p.of_chi_squared(squares[statistic], freedom), log_priors[statistic], out=result[statistic])
    if _has(contrasts, LEVELS).any():
        heaviest = contrasts.by_bin[:, :, _BIN_WEIGHT].max(axis=1, keepdims=True)
        np.add(log_p.of_sums_by_others(squares[LEVELS], heaviest), log_priors[LEVELS], out=result[LEVELS])
    return result


def describe(squares: Floats, trends: Floats, winners: Integers) -> tuple[Integers, Integers]:
    """From statistics x columns of real squares: which statistic to credit, and the sign of the trend, or 0."""
    winning = np.take_along_axis(squares, winners[np.newaxis], axis=0)[0]
    kinds = np.where(squares[TREND] >= _MOSTLY_TREND * winning, TREND, winners)
    has_direction = (squares[TREND] >= _PARTLY_TREND * winning) | (winners == STEP)
    return kinds, (np.sign(trends) * has_direction).astype(np.int64)
