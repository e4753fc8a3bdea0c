"""Scores from the sums of all rows, against null draws whose cost does not grow with the rows.

The real statistics are damped for the residual's skewness and kurtosis, so their tails are no heavier than those of
normal sums. The null therefore needs only how the columns' sums vary together, and a sample of the rows tells that.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._data.shuffles import Shuffle
from ..._stats import log_p
from ..._stats.many_levels import log_p_of_levels
from ..._utils.arrays import Booleans, Floats, Integers, aligned_zeros
from ..._utils.seeds import SCAN_STREAM, run_rng
from ..._utils.threads import Spread
from ..scan import statistics
from ..scan.null import THIN_STREAM, Draw, Null
from ..scan.procedure import Scan
from ..scan.scanner import (
    LANE_VALUES_PER_BATCH,
    SHUFFLES_IN_HISTORY,
    BestScores,
    contrasts_of,
    explained_by_bins,
    observed_variances,
)
from ..scan.statistics import LEVELS, NAMES, STEP, TREND, Contrasts
from ..scan.sums import Sheet, Sums, sheets_of
from ..scan.targets import Residual
from ..scan.vectors import LANES
from .residuals import Leftover
from .totals import Totals

NULL_ROWS = 4096
_FEWEST_ROWS_OF_A_BIN = 10  # In the sample. A thinner bin gets noise of its own, which can only widen the null.
_COLUMNS_PER_BATCH = 64
_MOST_THIN_TREND = 0.05  # A trend with a larger share of its variance from thin bins stays out of a block's sum.


class _Batch(NamedTuple):
    """Some columns of one sheet."""

    sheet: Sheet  # Of the sample
    sums: Sums  # Of all rows
    scales: Floats  # Columns x bins: from a sum over the sample to one over all rows, or 0 for a thin bin
    stream: tuple[int, ...]  # Of the thin bins' noise

    @property
    def is_thin(self) -> Booleans:
        return np.asarray((self.scales == 0) & (self.sums.variance > 0))


class _Scored(NamedTuple):
    scores: Floats  # Columns x lanes, like the next
    summands: Floats
    kinds: Integers
    signs: Integers


class LargeScanner:
    def __init__(self, sample: Shard, n_lanes: int, seed: int, spread: Spread) -> None:
        self._sample, self._seed, self._spread = sample, seed, spread
        self._null = Null(Shuffle("rows", sample.n_rows), n_lanes, seed)
        self._sheets = sheets_of(sample.binned)
        self._n_draws = 0

    def __call__(self, columns: Integers, views: list[tuple[Leftover, Totals]]) -> Scan:
        best = BestScores(columns, self._null.n_lanes)
        summands = np.zeros((len(columns), self._null.n_lanes), np.float32)
        for leftover, totals in views:
            residual = leftover.of_sample(self._sample)._replace(skews=totals.skews, kurtoses=totals.kurtoses)
            batches = self._batches(columns, residual, totals)
            work = partial(self._score, residual, self._null.normal_draw(residual), totals)
            for batch, scored in zip(batches, self._spread(work, batches), strict=True):
                prior, places = np.float32(np.log(residual.prior)), np.searchsorted(columns, batch.sheet.columns)
                best.offer(batch.sheet.columns, scored.scores + prior, scored.kinds, scored.signs, residual.sign)
                summands[places] = np.maximum(summands[places], scored.summands + prior)
        return best.as_scan(self._sample.binned.is_ordered, summands=summands)

    def shares_explained(self, leftover: Leftover, totals: Totals) -> Floats:
        """As `Scanner`'s."""
        shares = self.nothing_explained().T
        residual = leftover.of_sample(self._sample)
        draw = self._null.normal_draw(residual)
        for batch in self._batches(np.arange(len(shares)), residual, totals):
            lanes = self._lanes(batch, draw, 0)[..., : shares.shape[1]].copy()
            explained = explained_by_bins(leftover.view.explained, batch.sums.residuals, lanes, batch.sums.mass)
            shares[batch.sheet.columns] = explained
        return np.asarray(np.clip(shares.T / totals.deviance, 0, 1))

    def nothing_explained(self) -> Floats:
        return np.zeros((SHUFFLES_IN_HISTORY + 1, len(self._sample.binned.n_bins)))

    def _batches(self, columns: Integers, residual: Residual, totals: Totals) -> list[_Batch]:
        self._n_draws += 1
        width = int(np.clip(LANE_VALUES_PER_BATCH // self._null.n_lanes, 1, _COLUMNS_PER_BATCH))
        batches = []
        for number, whole in enumerate(self._sheets):
            places = np.flatnonzero(np.isin(whole.columns, columns))
            for start in range(0, len(places), width):
                own = places[start : start + width]
                sheet, sums = whole.take(own), totals.by_sheet[number].take(own)
                variance, squares = sheet.sum_by_bin([residual.variance, residual.variance**2])
                is_filled = (variance**2 > _FEWEST_ROWS_OF_A_BIN * squares) & (sheet.width <= BINS)
                scales = is_filled * np.sqrt(sums.variance / np.maximum(variance, 1e-30))
                placed = sheet if self._null.row_at is None else sheet.with_rows(self._null.row_at)
                batches.append(_Batch(placed, sums, scales.astype(np.float32), (self._n_draws, number, start)))
        return batches

    def _lanes(self, batch: _Batch, draw: Draw, number: int) -> Floats:
        """Columns x dimensions x bins x LANES of null sums."""
        memory = aligned_zeros(batch.scales.size * len(draw.values) * LANES, np.float32)
        lanes = batch.sheet.sum_lanes(self._null.block(number, draw), None, memory)
        lanes *= batch.scales[:, np.newaxis, :, np.newaxis]
        columns, bins = np.nonzero(batch.is_thin)
        if len(columns):
            noise = self._rng(batch, number).standard_normal((len(columns), len(draw.values), LANES), np.float32)
            lanes[columns, :, bins] = noise * np.sqrt(batch.sums.variance[columns, bins, np.newaxis, np.newaxis])
        return lanes

    def _rng(self, batch: _Batch, number: int) -> np.random.Generator:
        return run_rng(self._seed, SCAN_STREAM, THIN_STREAM, *batch.stream, number)

    def _score(self, residual: Residual, draw: Draw, totals: Totals, batch: _Batch) -> _Scored:
        contrasts, observed = contrasts_of(batch.sheet, batch.sums), observed_variances(batch.sums, residual)
        real, trends = statistics.real_squares(contrasts, batch.sums.residuals, totals.skews, totals.kurtoses, observed)
        if batch.sheet.width > BINS:
            return self._score_many_levels(residual, totals, batch, contrasts, real)
        blocks = [self._squares(batch, contrasts, draw, number) for number in range(self._null.n_blocks)]
        squares = np.concatenate(blocks, axis=2).transpose(1, 0, 2)[:, :, : self._null.n_lanes]
        squares[:, :, 0] = real
        each = statistics.log_p_values(squares, contrasts, len(residual.values), None)
        scores, is_thin = each.max(axis=0), batch.is_thin
        # Thin bins of several columns may hold the same rows, which their noise does not show.
        thin_trend = (contrasts.smooth[:, :, 0] ** 2 * batch.sums.variance * is_thin).sum(axis=1, keepdims=True)
        summands = np.where(
            is_thin.any(axis=1, keepdims=True), np.where(thin_trend < _MOST_THIN_TREND, each[TREND], 0), scores
        )
        return _Scored(scores, summands, *statistics.describe(real, trends, each[:, :, 0].argmax(axis=0)))

    def _squares(self, batch: _Batch, contrasts: Contrasts, draw: Draw, number: int) -> Floats:
        squares = aligned_zeros(len(batch.scales) * len(NAMES) * LANES, np.float32).reshape(-1, len(NAMES), LANES)
        statistics.lane_squares(contrasts, self._lanes(batch, draw, number), draw.skews, draw.kurtoses, squares)
        return squares

    def _score_many_levels(
        self, residual: Residual, totals: Totals, batch: _Batch, contrasts: Contrasts, real: Floats
    ) -> _Scored:
        """A sample says nothing of so many levels. Their score is -log p by formula, and so its null is exponential."""
        sums = batch.sums
        of_all = log_p_of_levels(
            sums.residuals[:, 0],
            sums.squares[:, 0],
            sums.variance[0],
            lopsidedness=np.maximum(totals.skews**2, totals.kurtoses),
            fourth_powers=totals.fourth_powers[batch.stream[1]][:, 0] if residual.is_about_mean else None,
        )
        of_one = log_p.exactly_of_chi_squared(real[STEP], len(residual.values))[0]
        scores = self._rng(batch, 0).standard_exponential((1, self._null.n_lanes), np.float32)
        scores[0, 0] = max(of_all + contrasts.log_priors[0, LEVELS], of_one + contrasts.log_priors[0, STEP])
        return _Scored(scores, 0 * scores[:, 1:2], np.array([LEVELS]), np.zeros(1, np.int64))
