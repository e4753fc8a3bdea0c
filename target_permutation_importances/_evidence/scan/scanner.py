"""One scan: every column's score against the residuals, and its scores against their null draws."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._data.binned import Binned
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Booleans, Floats, Integers, aligned_zeros
from ..._utils.threads import Spread
from . import statistics
from .null import Draw, Null
from .procedure import Scan
from .statistics import LEVELS, NAMES, Contrasts
from .sums import Sheet, Sums, lane_totals, sheets_of
from .targets import Residual, Target
from .vectors import LANES

# Limits on a batch of columns, which bound the memory that a scan needs.
_ENTRIES_PER_BATCH = 2**26
LANE_VALUES_PER_BATCH, _SPARSE_LANE_VALUES_PER_BATCH = 2**19, 2**22
# These many stay in the cache between being summed and being scored.
_BINS_PER_PIECE, _COLUMNS_PER_PIECE = 2**11, 48
SHUFFLES_IN_HISTORY = 20


def sums_of(sheet: Sheet, residual: Residual, spread: Spread) -> Sums:
    sums = sheet.sum_by_bin([residual.mass, residual.variance, *residual.values, *np.square(residual.values)], spread)
    return Sums(sums[0], sums[1], *np.split(sums[2:], 2))


def contrasts_of(sheet: Sheet, sums: Sums) -> Contrasts:
    return statistics.make_contrasts(sums.mass, sums.variance, sheet.has_missing, sheet.is_ordered)


def explained_by_bins(
    explained: Callable[[Floats, Floats], Floats], real: Floats, lanes: Floats, mass: Floats
) -> Floats:
    """Columns x lanes of the fall in deviance. The real sums take lane 0 of columns x dimensions x bins x lanes."""
    lanes[..., 0] = real.transpose(1, 0, 2)
    mass = mass[:, np.newaxis, :, np.newaxis].astype(np.float32)
    lanes -= mass / mass.sum(axis=2, keepdims=True) * np.einsum("cdbl->cdl", lanes)[:, :, np.newaxis]
    columns, empty_bins = np.nonzero(mass[:, 0, :, 0] == 0)
    lanes[columns, :, empty_bins] = 0
    return np.asarray(np.einsum("cdbl->cl", explained(lanes, mass)))


def observed_variances(sums: Sums, residual: Residual) -> Floats | None:
    """By bin, where a column may change the residual's spread.

    A residual has mean 0, so taking it off its square leaves an unbiased variance. With this slope, what chance put
    into the square cancels: events that are merely many do not count as overdispersed.
    """
    return sums.squares[0] - residual.skews[0] * sums.residuals[0] if residual.is_about_mean else None


class BestScores:
    """Each column's best score in each lane, and what gave the best real one."""

    def __init__(self, columns: Integers, n_lanes: int) -> None:
        self._columns = columns
        self._lanes = np.full((len(columns), n_lanes), -np.inf, np.float32)
        self._kinds, self._signs = np.zeros((2, len(columns)), np.int64)

    def offer(self, columns: Integers, scores: Floats, kinds: Integers, signs: Integers, sign_of_view: int) -> None:
        places = np.searchsorted(self._columns, columns)
        is_better = scores[:, 0] > self._lanes[places, 0]
        self._kinds[places[is_better]] = kinds[is_better]
        self._signs[places[is_better]] = signs[is_better] * sign_of_view
        self._lanes[places] = np.maximum(self._lanes[places], scores, out=scores)

    def as_scan(self, is_ordered: Booleans, allowance: float = 0, summands: Floats | None = None) -> Scan:
        """`is_ordered` has an entry for each column of X."""
        is_ordered = is_ordered[self._columns]
        return Scan(
            columns=self._columns,
            lanes=self._lanes,
            found_by=np.array(NAMES, object)[np.where(is_ordered, self._kinds, LEVELS)],
            signs=self._signs * is_ordered,
            allowance=allowance,
            summands=summands,
        )


class Scanner:
    def __init__(self, binned: Binned | SparseBinned, null: Null, spread: Spread) -> None:
        self._null, self._spread = null, spread
        self.n_lanes_in_history = min(SHUFFLES_IN_HISTORY + 1, null.n_lanes)
        self._sheets = sheets_of(binned)
        self._is_ordered = binned.is_ordered
        self._contrasts: dict[int, Contrasts] = {}  # By sheet

    def __call__(self, columns: Integers, residuals: list[Residual]) -> Scan:
        """Each column keeps its best score over the statistics and the residuals."""
        best = BestScores(columns, self._null.n_lanes)
        for residual in residuals:
            draw = self._null.draw(residual)
            for sheet, sums, contrasts in self._batches(columns, residual):
                best.offer(sheet.columns, *self._scores(sheet, sums, contrasts, residual, draw), residual.sign)
        return best.as_scan(self._is_ordered, self._null.allowance)

    def shares_explained(self, target: Target, residual: Residual) -> Floats:
        """Lanes x all columns: the share of the target's deviance that the bins explain. Lane 0 is the real one."""
        n_lanes = self.n_lanes_in_history
        shares = np.zeros((len(self._is_ordered), n_lanes))
        block = self._null.block(0, self._null.draw(residual))
        totals = lane_totals(block)
        for sheet, sums, _ in self._batches(np.arange(len(shares)), residual):
            placed = self._placed(sheet)
            for piece, memory in _pieces(sheet, len(residual.values)):
                lanes = placed.take(piece).sum_lanes(block, totals, memory)[..., :n_lanes].copy()
                real, mass = sums.residuals[:, piece], sums.mass[piece]
                shares[sheet.columns[piece]] = explained_by_bins(target.explained, real, lanes, mass)
        return np.asarray(np.clip(shares.T / target.deviance(residual), 0, 1))

    def _batches(self, columns: Integers, residual: Residual) -> Iterator[tuple[Sheet, Sums, Contrasts]]:
        for number, whole in enumerate(self._sheets):
            places = np.flatnonzero(np.isin(whole.columns, columns))
            width = self._batch_width(whole)
            for start in range(0, len(places), width):
                batch = places[start : start + width]
                sheet = whole.take(batch)
                sums = sums_of(sheet, residual, self._spread)
                if residual.is_about_mean:
                    yield sheet, sums, contrasts_of(sheet, sums)
                else:
                    yield sheet, sums, self._fixed_contrasts(number, residual).take(batch)

    def _fixed_contrasts(self, number: int, residual: Residual) -> Contrasts:
        """Under independence, no fit changes a row's mass or variance."""
        if number not in self._contrasts:
            sheet = self._sheets[number]
            self._contrasts[number] = contrasts_of(sheet, sums_of(sheet, residual, self._spread))
        return self._contrasts[number]

    def _batch_width(self, sheet: Sheet) -> int:
        if sheet.implied_bins is not None:  # Sparse columns cost less than laying out the lanes for a batch.
            return max(_SPARSE_LANE_VALUES_PER_BATCH // self._null.n_lanes, 1)
        return max(min(_ENTRIES_PER_BATCH // len(sheet.rows), LANE_VALUES_PER_BATCH // self._null.n_lanes), 1)

    def _placed(self, sheet: Sheet) -> Sheet:
        return sheet if self._null.row_at is None else sheet.with_rows(self._null.row_at)

    def _scores(
        self, sheet: Sheet, sums: Sums, contrasts: Contrasts, residual: Residual, draw: Draw
    ) -> tuple[Floats, Integers, Integers]:
        """Columns x lanes of scores, and for the real residual the statistic to credit and its sign."""
        observed = observed_variances(sums, residual)
        real, trends = statistics.real_squares(contrasts, sums.residuals, residual.skews, residual.kurtoses, observed)
        work = partial(self._block_squares, self._placed(sheet), contrasts, draw)
        blocks = self._spread(work, range(self._null.n_blocks))
        blocks[0][:, :, 0] = real.T
        least_widths = None
        if not self._null.rows_are_free:
            least_widths = statistics.least_widths(contrasts, residual.skews, residual.kurtoses)
        scores = np.empty((len(sheet.columns), self._null.n_lanes), np.float32)
        winners = np.empty(len(scores), np.int64)

        def judge(start: int) -> None:
            piece = slice(start, start + _COLUMNS_PER_PIECE)
            squares = np.concatenate([block[piece].transpose(1, 0, 2) for block in blocks], axis=2)
            each = statistics.log_p_values(
                squares[:, :, : self._null.n_lanes],
                contrasts.take(piece),
                len(residual.values),
                None if least_widths is None else least_widths[piece],
            )
            scores[piece] = each.max(axis=0) + np.float32(np.log(residual.prior))
            winners[piece] = each[:, :, 0].argmax(axis=0)

        self._spread(judge, range(0, len(scores), _COLUMNS_PER_PIECE))
        return scores, *statistics.describe(real, trends, winners)

    def _block_squares(self, sheet: Sheet, contrasts: Contrasts, draw: Draw, number: int) -> Floats:
        """Columns x statistics x the lanes of one block."""
        block = self._null.block(number, draw)
        totals = None if sheet.implied_bins is None else lane_totals(block)
        squares = aligned_zeros(len(sheet.columns) * len(NAMES) * LANES, np.float32).reshape(-1, len(NAMES), LANES)
        for piece, memory in _pieces(sheet, len(block.values)):
            sums = sheet.take(piece).sum_lanes(block, totals, memory)
            statistics.lane_squares(contrasts.take(piece), sums, draw.skews, draw.kurtoses, squares[piece])
        return squares


def _pieces(sheet: Sheet, n_dimensions: int) -> Iterator[tuple[slice, Floats]]:
    """A few columns at a time, with room for their lanes' sums."""
    n_bins = sheet.width * n_dimensions
    n_columns = min(max(_BINS_PER_PIECE // n_bins, 1), len(sheet.columns))
    memory = aligned_zeros(n_columns * n_bins * LANES, np.float32)
    return ((slice(start, start + n_columns), memory) for start in range(0, len(sheet.columns), n_columns))
