"""One scan: every column's score against the residuals, and its scores against their null draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._stats import log_p
from ..._stats.contrasts import Shape
from ..._stats.many_levels import log_p_of_levels
from ..._utils.arrays import Booleans, Floats, Integers, aligned_zeros
from ..._utils.threads import Spread
from ..given.adjustment import AdjustedSums, Adjustment, covariance_of_draws
from ..given.basis import Basis
from ..given.neighbours import Symptoms, surviving_share
from . import statistics
from .null import Draw, LaneSums, Null, SampledNull
from .procedure import Scan
from .residuals import Residuals
from .statistics import LEVELS, NAMES, STEP, TREND, Contrasts, Sums
from .sums import Sheet, sheets_of_shard
from .totals import Totals
from .vectors import LANES

# Limits on a batch of columns, which bound the memory that a scan needs.
_ENTRIES_PER_BATCH = 2**26
_LANE_VALUES_PER_BATCH, _SPARSE_LANE_VALUES_PER_BATCH = 2**19, 2**22
_COLUMNS_PER_PIECE = 48  # Their scores stay in the cache.
_SHUFFLES_IN_HISTORY = 20
_MOST_THIN_TREND = 0.05  # A trend with a larger share of its variance from thin bins stays out of a block's sum.


class _Batch(NamedTuple):
    """Some columns of one sheet against one target."""

    sheet: Sheet  # Of the null's rows
    sums: Sums  # Of all rows, like the next three
    shape: Shape
    contrasts: Contrasts
    adjusted: AdjustedSums | None
    draw: Draw
    basis: Basis | None  # In the null's rows


class _Scored(NamedTuple):
    scores: Floats  # Columns x lanes
    real_squares: Floats  # Statistics x columns
    winners: Integers  # The statistic that gave each real score
    trends: Floats
    summands: Floats | None = None  # As in `Scan`


class Scanner:
    def __init__(self, null: Null, spread: Spread) -> None:
        self._null, self._spread = null, spread
        self._sheets = sheets_of_shard(null.rows)
        self._is_ordered = null.rows.binned.is_ordered
        self._fixed_contrasts: dict[int, tuple[Integers, Contrasts]] = {}  # By sheet: of which columns
        # Per column of X, with given columns: its best score before the guard, whether the guard lowered it, and
        # whether they leave anything of it
        self.unguarded_scores = np.full(len(self._is_ordered), -np.inf)
        self.was_lowered, self.has_variance_left = np.zeros((2, len(self._is_ordered)), bool)

    def __call__(
        self, columns: Integers, residuals: Residuals, totals: dict[int, Totals], adjustment: Adjustment | None = None
    ) -> Scan:
        """Each column keeps its best score over the statistics and the targets."""
        best = _BestScores(columns, self._null.n_lanes, with_summands=self._null.is_sampled)

        def offer(number: int, batch: _Batch) -> None:
            target = residuals.targets[number]
            best.offer(batch.sheet.columns, self._score(batch, np.float32(np.log(target.prior))), target.sign)

        self._for_each_batch(offer, columns, residuals, totals, adjustment, with_variances=True)
        return best.as_scan(self._is_ordered)

    def shares_explained(
        self, residuals: Residuals, totals: dict[int, Totals], adjustment: Adjustment | None
    ) -> Floats:
        """Lanes x all columns: the share of the targets' deviance that the bins explain. Lane 0 is the real one."""
        shares = np.zeros((len(self._is_ordered), min(_SHUFFLES_IN_HISTORY + 1, self._null.n_lanes)))
        mains = {number: totals[number] for number in residuals.main_scalings}
        by_target = {number: shares.copy() for number in mains}

        def add(number: int, batch: _Batch) -> None:
            for piece, lanes in self._null.lane_sums(batch.draw, batch.sheet, batch.sums).of_block(0):
                sums, columns = batch.sums.take(piece), batch.sheet.columns[piece]
                explained = _explained(residuals.targets[number].explained, sums, lanes[..., : shares.shape[1]].copy())
                by_target[number][columns] = np.maximum(by_target[number][columns], explained / mains[number].deviance)

        if mains:
            self._for_each_batch(add, np.arange(len(shares)), residuals, mains, adjustment, with_variances=False)
            shares = np.mean(list(by_target.values()), axis=0)
        return np.asarray(np.clip(shares.T, 0, 1))

    def _for_each_batch(
        self,
        work: Callable[[int, _Batch], None],
        columns: Integers,
        residuals: Residuals,
        totals: dict[int, Totals],
        adjustment: Adjustment | None,
        *,
        with_variances: bool,
    ) -> None:
        """Call `work` with each target's number and each batch of the columns."""
        null, in_null_rows = self._null, residuals.in_sample(self._null.rows)
        basis = None if adjustment is None else adjustment.basis_in(null.rows)
        projections = [] if basis is None else [basis]
        draws = {
            number: null.draw(in_null_rows[number], of_target.shape, projections)
            for number, of_target in totals.items()
        }
        skews = {number: float(of_target.shape.skew[0]) for number, of_target in totals.items()}
        for sheet_number, whole in enumerate(self._sheets):
            summed = whole.only(next(iter(totals.values())).columns)
            places, width = np.flatnonzero(np.isin(summed.columns, columns)), self._batch_width(whole, adjustment)
            for start in range(0, len(places), width):
                batch = places[start : start + width]
                sheet, adjusted = summed.take(batch), {}
                if adjustment is not None and with_variances:
                    adjusted = adjustment.of_columns(sheet_number, sheet.columns, skews)
                for number, of_target in totals.items():
                    all_sums = of_target.by_sheet[sheet_number]
                    sums, contrasts = all_sums.take(batch), self._contrasts(sheet_number, summed, all_sums, batch)
                    work(
                        number,
                        _Batch(sheet, sums, of_target.shape, contrasts, adjusted.get(number), draws[number], basis),
                    )

    def _batch_width(self, sheet: Sheet, adjustment: Adjustment | None) -> int:
        if sheet.implied_bins is not None:  # Sparse columns cost less than laying out the lanes for a batch.
            width = _SPARSE_LANE_VALUES_PER_BATCH // self._null.n_lanes
        else:
            width = min(_ENTRIES_PER_BATCH // len(sheet.rows), _LANE_VALUES_PER_BATCH // self._null.n_lanes)
        return max(width if adjustment is None else min(width, adjustment.most_columns), 1)

    def _contrasts(self, sheet_number: int, sheet: Sheet, sums: Sums, places: Integers) -> Contrasts:
        if sums.floor is not None:
            sheet, sums = sheet.take(places), sums.take(places)
            return statistics.make_contrasts(sums.mass, sums.variance, sheet.has_missing, sheet.is_ordered)
        # Under independence, no fit changes a row's mass or variance. The first scan has all columns.
        if sheet_number not in self._fixed_contrasts:
            contrasts = statistics.make_contrasts(sums.mass, sums.variance, sheet.has_missing, sheet.is_ordered)
            self._fixed_contrasts[sheet_number] = sheet.columns, contrasts
        columns, contrasts = self._fixed_contrasts[sheet_number]
        return contrasts.take(np.searchsorted(columns, sheet.columns[places]))

    def _score(self, batch: _Batch, log_prior: np.float32) -> _Scored:
        contrasts, adjusted, columns = batch.contrasts, batch.adjusted, batch.sheet.columns
        if adjusted is not None and adjusted.expected is not None:
            contrasts = statistics.with_covariance(contrasts, adjusted.expected, batch.sums.variance)
        observed = None if adjusted is None else adjusted.observed
        real, trends = statistics.real_squares(contrasts, batch.sums, batch.shape, observed)
        if isinstance(self._null, SampledNull) and batch.sheet.width > BINS:
            scored = _score_by_formula(batch, real, trends, self._null)
        else:
            scored = self._score_by_lanes(batch, contrasts, real, trends)
        for scores in (scored.scores, scored.summands):
            if scores is not None:
                scores += log_prior
        if adjusted is not None:
            self.has_variance_left[columns] |= ~statistics.has_nothing_left(contrasts)
            unguarded = scored.scores[:, 0].copy()
            _guard(scored, contrasts, batch, adjusted)
            self.unguarded_scores[columns] = np.maximum(self.unguarded_scores[columns], unguarded)
            self.was_lowered[columns] |= scored.scores[:, 0] < unguarded
        return scored

    def _score_by_lanes(self, batch: _Batch, contrasts: Contrasts, real: Floats, trends: Floats) -> _Scored:
        null, draw = self._null, batch.draw
        lanes = null.lane_sums(draw, batch.sheet, batch.sums)
        of_lanes = contrasts if batch.basis is None or lanes.scales is None else _contrasts_of_sample(batch, lanes)
        blocks = self._spread(lambda number: _squares(lanes, of_lanes, draw.shape, number), range(null.n_blocks))
        blocks[0][:, :, 0] = real.T
        scores, of_trends = np.empty((2, len(trends), null.n_lanes), np.float32)
        winners = np.empty(len(scores), np.int64)

        def judge(start: int) -> None:
            piece = slice(start, start + _COLUMNS_PER_PIECE)
            squares = np.concatenate([block[piece].transpose(1, 0, 2) for block in blocks], axis=2)
            each = statistics.log_p_values(squares[:, :, : null.n_lanes], contrasts.take(piece), len(draw.values))
            scores[piece], winners[piece] = each.max(axis=0), each[:, :, 0].argmax(axis=0)
            if lanes.scales is not None:
                of_trends[piece] = each[TREND]

        self._spread(judge, range(0, len(scores), _COLUMNS_PER_PIECE))
        if lanes.scales is None:
            return _Scored(scores, real, winners, trends)
        # Thin bins of several columns may hold the same rows, which their noise does not show.
        thin_variance = batch.sums.variance * (lanes.scales == 0)
        thin_trend = (contrasts.smooth[:, :, 0] ** 2 * thin_variance).sum(axis=1, keepdims=True)
        of_thin = np.where(thin_trend < _MOST_THIN_TREND, of_trends, 0)
        return _Scored(
            scores, real, winners, trends, np.where(thin_variance.any(axis=1, keepdims=True), of_thin, scores)
        )


def _squares(lanes: LaneSums, contrasts: Contrasts, shape: Shape, number: int) -> Floats:
    """Columns x statistics x the lanes of one block."""
    n_columns = len(contrasts.by_bin)
    squares = aligned_zeros(n_columns * len(NAMES) * LANES, np.float32).reshape(n_columns, len(NAMES), LANES)
    for piece, sums in lanes.of_block(number):
        statistics.lane_squares(contrasts.take(piece), sums, shape, squares[piece])
    return squares


def _contrasts_of_sample(batch: _Batch, lanes: LaneSums) -> Contrasts:
    """A fit takes a little more or less of a contrast in a sample than in all rows, and its draws need their own."""
    assert batch.basis is not None
    assert lanes.scales is not None
    covariance = covariance_of_draws(batch.basis, batch.sheet, batch.draw.residual)
    covariance *= lanes.scales[:, :, np.newaxis] * lanes.scales[:, np.newaxis]
    covariance += (batch.sums.variance * (lanes.scales == 0))[:, :, np.newaxis] * np.eye(batch.sheet.width)
    return statistics.with_covariance(batch.contrasts, covariance, batch.sums.variance)


def _score_by_formula(batch: _Batch, real: Floats, trends: Floats, null: SampledNull) -> _Scored:
    """For one column of so many levels that a sample says nothing of them."""
    sums, log_priors = batch.sums, batch.contrasts.log_priors[0]
    assert sums.squares is not None
    of_all = log_p_of_levels(
        sums.residuals[:, 0],
        sums.squares[:, 0],
        sums.variance[0],
        lopsidedness=np.maximum(batch.shape.skew**2, batch.shape.kurtosis),
        fourth_powers=None if sums.fourths is None else sums.fourths[:, 0],
    )
    of_one = log_p.exactly_of_chi_squared(real[STEP], len(sums.residuals))[0]
    scores = null.exponential_scores()
    scores[0, 0] = max(of_all + log_priors[LEVELS], of_one + log_priors[STEP])
    return _Scored(scores, real, np.array([LEVELS]), trends, np.zeros_like(scores))


def _guard(scored: _Scored, contrasts: Contrasts, batch: _Batch, adjusted: AdjustedSums) -> None:
    """Lower each real score to what is left of it beside the neighbours' errors."""
    if adjusted.guard is None or adjusted.missed is None:
        return
    winners, sums = (scored.winners, np.arange(len(scored.winners))), batch.sums.residuals[0]
    near, beyond = (statistics.share_explained_by(contrasts, sums, part)[winners] for part in adjusted.missed)
    is_patterned = np.isin(batch.sheet.columns, adjusted.guard.patterned)
    symptoms = Symptoms(near, beyond, adjusted.missed_deviation, is_patterned, adjusted.guard.is_curved)
    share = surviving_share(np.sqrt(scored.real_squares[winners]), symptoms)
    for scores in (scored.scores, scored.summands):
        if scores is not None:
            scores[:, 0] *= np.where(scores[:, 0] > 0, share * share, 1)


def _explained(explained: Callable[[Floats, Floats], Floats], real: Sums, lanes: Floats) -> Floats:
    """Columns x lanes of the fall in deviance. The real sums take lane 0 of columns x dimensions x bins x lanes."""
    lanes[..., 0] = real.residuals.transpose(1, 0, 2)
    mass = real.mass[:, np.newaxis, :, np.newaxis].astype(np.float32)
    lanes -= mass / mass.sum(axis=2, keepdims=True) * np.einsum("cdbl->cdl", lanes)[:, :, np.newaxis]
    columns, empty_bins = np.nonzero(mass[:, 0, :, 0] == 0)
    lanes[columns, :, empty_bins] = 0
    return np.asarray(np.einsum("cdbl->cl", explained(lanes, mass)))


class _BestScores:
    """Each column's best score in each lane, and what gave the best real one."""

    def __init__(self, columns: Integers, n_lanes: int, *, with_summands: bool) -> None:
        self._columns = columns
        self._lanes = np.full((len(columns), n_lanes), -np.inf, np.float32)
        self._summands = np.zeros_like(self._lanes) if with_summands else None
        self._kinds, self._signs = np.zeros((2, len(columns)), np.int64)

    def offer(self, columns: Integers, scored: _Scored, sign_of_target: int) -> None:
        places = np.searchsorted(self._columns, columns)
        kinds, signs = statistics.describe(scored.real_squares, scored.trends, scored.winners)
        is_better = scored.scores[:, 0] > self._lanes[places, 0]
        self._kinds[places[is_better]] = kinds[is_better]
        self._signs[places[is_better]] = signs[is_better] * sign_of_target
        self._lanes[places] = np.maximum(self._lanes[places], scored.scores, out=scored.scores)
        if self._summands is not None and scored.summands is not None:
            self._summands[places] = np.maximum(self._summands[places], scored.summands)

    def as_scan(self, is_ordered: Booleans) -> Scan:
        """`is_ordered` has an entry for each column of X."""
        is_ordered = is_ordered[self._columns]
        return Scan(
            columns=self._columns,
            lanes=self._lanes,
            found_by=np.array(NAMES, object)[np.where(is_ordered, self._kinds, LEVELS)],
            signs=self._signs * is_ordered,
            summands=self._summands,
        )
