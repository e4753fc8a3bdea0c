"""The data behind the procedure, where rows depend on each other."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from ..._data.given import ColumnReader
from ..._data.structure.likeness import dependence_on
from ..._stats.log_p import of_chi_squared
from ..._utils.arrays import Array, Booleans, Floats, Integers
from ..._utils.seeds import SCAN_STREAM, run_rng
from ..scan.procedure import Products, Scan
from .cycles import Cycle, cycle_of
from .fit import Left, WaveFit
from .pairs import WavePairs
from .scoring import Batch, NullDraws, Scores, at_most_plain, best_shapes, on_all_waves, on_slow_waves
from .screening import Screen, plain_deviates
from .shapes import Shapes, shapes_of

_PRIOR_OF_ALL_WAVES, _PRIOR_OF_SLOW_WAVES, _PRIOR_OF_A_CYCLE = 0.7, 0.2, 0.1
_PRIOR_OF_BINS = 0.06  # As in the scan of independent rows
_MOST_CELLS_UNSCREENED = 10**6
_VALUES_PER_BATCH, _MOST_VALUES_KEPT = 2**20, 2**25
_MOST_ROWS_FOR_KEYS, _FEWEST_GROUPS_FOR_KEYS = 200_000, 100
_WAVES_OF_A_SLOW_SCREEN = 1000
# Cycles, and in a large table the slow waves, are tried from this deviate and correlation under a plain shuffle.
_PLAINLY_POSSIBLE, _LEAST_CORRELATION = 2.5, 0.02
_IN_THE_FIT = 2.5  # A found column's shapes with such a deviate become terms.
_SHUFFLES_IN_HISTORY, _SHUFFLES_IN_A_LARGE_HISTORY = 19, 2
_DRAWS, _EXPONENTIALS, _SCREEN, _HISTORY = range(4)


class WaveSearch:
    def __init__(
        self,
        fit: WaveFit,
        *,
        read: ColumnReader | None,
        keys: Mapping[int, str],
        n_lanes: int,
        seed: int,
        has_pairs: bool,
        has_blocks: bool,
    ) -> None:
        """`read` gives real values in all rows. `keys` has the columns that hold the "groups" or the "time"."""
        self.has_pairs = has_pairs
        self._fit, self._read, self._keys, self._seed = fit, read, keys, seed
        self._n_rows, n_columns = fit.shard.n_rows, len(fit.shard.binned.n_bins)
        self._shapes = list(shapes_of(fit.shard.binned, fit.waves.weights, has_values=read is not None))
        # A block adds up its members, whose draws must then vary together.
        self._is_screened = self._n_rows * n_columns > _MOST_CELLS_UNSCREENED and not has_blocks
        self._draws = None if self._is_screened else NullDraws(fit.waves.size, n_lanes, self._rng(_DRAWS))
        self._exponentials = self._rng(_EXPONENTIALS).standard_exponential((n_columns, n_lanes), np.float32)
        self._first_weights = fit.waves.weights
        self._least_plain = max(_PLAINLY_POSSIBLE, _LEAST_CORRELATION * self._n_rows**0.5)
        self._found: Integers = np.empty(0, np.int64)
        self._deviates: dict[int, Floats] = {}  # By column: each shape's largest in the last scan
        self._cycles: dict[int, Cycle | None] = {}
        self._kept: dict[int, Floats] = {}  # By column: the waves of all its shapes
        # Per column: its score under a plain shuffle, and whether the given columns leave anything of it
        self.unguarded_scores = np.full(n_columns, -np.inf)
        self._has_variance_left = np.ones(n_columns, bool)

    def scan(self, columns: Integers) -> Scan | None:
        if not self._fit.left:
            return None
        self._deviates.clear()
        best = Scores(np.full(len(columns), -np.inf), np.full(len(columns), None), np.zeros(len(columns), np.int64))
        lanes = np.full((len(columns), self._exponentials.shape[1]), -np.inf, np.float32)
        for left in self._fit.left:
            for own, scores, draws in self._scores(left, np.setdiff1d(columns, list(self._keys))):
                places = np.searchsorted(columns, own)
                scores = scores._replace(signs=scores.signs * left.target.sign).with_prior(left.target.prior)
                for whole, part in zip(best, Scores._make(own[places] for own in best).better_of(scores), strict=True):
                    whole[places] = part
                if draws is not None:
                    lanes[places] = np.maximum(lanes[places], draws + np.float32(np.log(left.target.prior)))
        for place in np.flatnonzero(np.isin(columns, list(self._keys))).tolist():
            best.found_by[place] = self._keys[columns[place]]
            best.real[place] = self._dependence[best.found_by[place]]

        # What has no draws of its own gets those of a p-value, which is on the safe side.
        has_draws = np.isfinite(lanes[:, :1])
        summands = np.where(has_draws, lanes, self._exponentials[columns])
        prior_of_the_rest = np.where(has_draws, self._prior_of_other_views, 1)
        lanes = np.maximum(lanes, self._exponentials[columns] + np.log(prior_of_the_rest, dtype=np.float32))
        lanes[:, 0] = summands[:, 0] = best.real
        return Scan(columns=columns, lanes=lanes, found_by=best.found_by, signs=best.signs, summands=summands)

    def pairs(self, columns: Integers) -> list[Products]:
        tested = np.setdiff1d(columns, list(self._keys))
        kinds = self._pairs(tested, np.setdiff1d(self._found, list(self._keys)).astype(np.int64))
        places = np.searchsorted(columns, tested)

        def widened(values: Array, others: float) -> Array:
            wide = np.full(len(columns), others, values.dtype)
            wide[places] = values
            return wide

        return [own._replace(log_p=widened(own.log_p, 0), partners=widened(own.partners, -1)) for own in kinds]

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        self._found = np.r_[self._found, columns]
        room = self._fit.room
        terms = [] if partners is None else self._pairs.products(columns, partners)
        for column in columns.tolist():
            if len(terms) < room and column in self._deviates:
                terms += self._terms_of(column, most=max(room // len(columns), 1))
        if not terms or room <= 0 or not self._fit.left:
            return 1
        waves, share_left = self._fit.waves, self._fit.add(np.array(terms[:room]))
        if self._fit.waves is not waves:
            self._kept.clear()
        return share_left

    def determined(self) -> Integers:
        """The columns of which the given ones leave nothing."""
        return np.flatnonzero(~self._has_variance_left)

    def shares_explained(self) -> Floats:
        """They are only shown, so shifts of the target will do for its shuffles."""
        n_draws = _SHUFFLES_IN_A_LARGE_HISTORY if self._is_screened else _SHUFFLES_IN_HISTORY
        waves, shares = self._fit.waves, np.zeros((1 + n_draws, len(self.unguarded_scores)))
        layout = waves.layout
        for values in self._fit.first_values:
            target = waves.split(values[np.newaxis], is_target=True)[0] * self._fit.power.plain_gains
            real = waves.merge(target[np.newaxis])[0]
            shifts = self._rng(_HISTORY).integers(len(real) // 10 + 1, len(real) - len(real) // 10 + 1, n_draws)
            rows = [real, *(layout.in_table_order(np.roll(layout.in_order(real), shift)) for shift in shifts)]
            for shapes in self._shapes:
                masses, *sums = shapes.sheet.sum_by_bin([waves.weights, *rows])
                explained = (np.square(sums) / np.maximum(masses, 1e-30)).sum(axis=2)
                self._score_plainly(shapes, masses, sums[0] * np.sqrt(self._n_rows / max(float(real @ real), 1e-30)))
                shares[:, shapes.sheet.columns] += explained / max(float(target @ target), 1e-30)
        return np.asarray(np.clip(shares / max(len(self._fit.first_values), 1), 0, 1))

    def _score_plainly(self, shapes: Shapes, masses: Floats, sums: Floats) -> None:
        """About what a plain shuffle would give, from columns x bins of the sums of a target of variance 1."""
        columns, n_free = shapes.sheet.columns, np.maximum(np.count_nonzero(masses, axis=1) - 1.0, 1)
        of_shapes = best_shapes(shapes, np.einsum("cb,csb->cs", sums, shapes.tables) / np.sqrt(self._n_rows)).real
        of_bins = of_chi_squared((sums * sums / np.maximum(masses, 1e-30)).sum(axis=1), n_free) + np.log(_PRIOR_OF_BINS)
        self.unguarded_scores[columns] = np.max([self.unguarded_scores[columns], of_shapes, of_bins], axis=0)

    def _scores(self, left: Left, columns: Integers) -> Iterator[tuple[Integers, Scores, Floats | None]]:
        """For each batch: its columns, their scores, and their null scores on all waves."""
        for whole in self._shapes:
            shapes = whole.only(columns)
            if len(shapes.tables) == 0:
                continue
            plain = plain_deviates(shapes, left.per_row, self._fit.waves.weights)
            rough, is_split = self._screened(left, shapes, plain)
            costs = is_split.sum(axis=1).cumsum() * max(self._fit.waves.size, self._exponentials.shape[1])
            for places in np.split(np.arange(len(costs)), np.flatnonzero(np.diff(costs // _VALUES_PER_BATCH)) + 1):
                batch = self._batch(shapes.take(places), is_split[places])
                yield batch.shapes.sheet.columns, *self._of_batch(left, batch, rough[places], plain[places])

    def _of_batch(self, left: Left, batch: Batch, rough: Floats, plain: Floats) -> tuple[Scores, Floats | None]:
        shapes = batch.shapes
        scores, deviates, draws = on_all_waves(batch, left.whitened, rough, self._draws)
        scores = scores.with_prior(_PRIOR_OF_ALL_WAVES)
        if len(self._found) == 0 and not self._is_screened:
            self._has_variance_left[shapes.sheet.columns] = deviates.any(axis=1)
        if left.slow_gains:
            slow, of_slow = on_slow_waves(batch, left, plain, deviates)
            scores = scores.better_of(slow.with_prior(_PRIOR_OF_SLOW_WAVES))
            deviates = np.where(np.abs(of_slow) > np.abs(deviates), of_slow, deviates)
        if self._fit.shuffle.kind == "circular":
            scores = scores.better_of(self._over_cycles(left, shapes, plain).with_prior(_PRIOR_OF_A_CYCLE))
        for column, own in zip(shapes.sheet.columns.tolist(), np.abs(deviates) * shapes.is_used, strict=True):
            self._deviates[column] = np.maximum(self._deviates.get(column, 0), own)
        return scores, None if draws is None else draws + np.float32(np.log(_PRIOR_OF_ALL_WAVES))

    def _screened(self, left: Left, shapes: Shapes, plain: Floats) -> tuple[Floats, Booleans]:
        """Columns x shapes of rough deviates, and those that are to be split into waves."""
        if not self._is_screened:
            return np.zeros(plain.shape), shapes.is_used
        n_columns = len(self.unguarded_scores)
        rough, is_hopeful = Screen(left.whitened, n_columns, self._rng(_SCREEN))(shapes, self._read)
        is_possible = shapes.is_straight & shapes.is_used & (np.abs(plain) > self._least_plain) & ~is_hopeful
        if len(self._found) == 0 and is_possible.any() and left.slow_gains:
            large = [gains for gains in left.slow_gains if np.count_nonzero(gains) >= _WAVES_OF_A_SLOW_SCREEN]
            slow = Screen(left.whitened.with_gains((large or left.slow_gains[:1])[-1]), n_columns, self._rng(_SCREEN))
            is_hopeful |= is_possible & slow(shapes, self._read)[1]
        return rough, is_hopeful

    def _batch(self, shapes: Shapes, is_split: Booleans) -> Batch:
        columns = shapes.sheet.columns.tolist()
        if all(column in self._kept for column in columns):
            return Batch(shapes, is_split, np.vstack([self._kept[column] for column in columns]))
        waves = self._fit.split(shapes.rows(is_split, self._n_rows, self._read))
        if not self._is_screened and sum(own.size for own in self._kept.values()) < _MOST_VALUES_KEPT:
            self._kept.update(zip(columns, np.split(waves, is_split.sum(axis=1).cumsum()[:-1]), strict=True))
        return Batch(shapes, is_split, waves)

    def _over_cycles(self, left: Left, shapes: Shapes, plain: Floats) -> Scores:
        deviates = np.zeros(plain.shape)
        for place in np.flatnonzero(np.abs(plain).max(axis=1) > self._least_plain).tolist():
            if (cycle := self._cycle_of(shapes, place)) is not None:
                deviates[place] = cycle.deviates(shapes.tables[place], self._course(left))
        scores = best_shapes(shapes, at_most_plain(deviates, plain))
        return scores._replace(found_by=np.full(len(deviates), "cycle", object))

    def _cycle_of(self, shapes: Shapes, place: int) -> Cycle | None:
        column = int(shapes.sheet.columns[place])
        if column not in self._cycles:
            codes = shapes.sheet.dense_codes(place, self._n_rows)
            of_periods = codes[self._row_of_period]
            cycle = cycle_of(of_periods, is_ordered=shapes.has_order)
            is_of_time = cycle is not None and np.array_equal(of_periods[self._fit.shuffle.times], codes)
            self._cycles[column] = cycle if is_of_time else None
        return self._cycles[column]

    def _course(self, left: Left) -> Floats:
        times, weights = self._fit.shuffle.times, self._fit.waves.weights
        return np.asarray(np.bincount(times, left.per_row * weights) / np.bincount(times, weights))

    def _terms_of(self, column: int, most: int) -> list[Floats]:
        shapes = next(whole for whole in self._shapes if column in whole.sheet.columns).only(np.array([column]))
        if (cycle := self._cycles.get(column)) is not None:
            codes = shapes.sheet.dense_codes(0, self._n_rows)
            return [cycle.profile(self._course(left), shapes.sheet.width)[codes] for left in self._fit.left[:most]]
        deviates = self._deviates[column]
        is_chosen = deviates >= max(np.sort(deviates)[-min(most, len(deviates))], min(_IN_THE_FIT, deviates.max()))
        return list(shapes.rows(is_chosen[np.newaxis] & shapes.is_used, self._n_rows, self._read))

    @property
    def _prior_of_other_views(self) -> float:
        return _PRIOR_OF_SLOW_WAVES + _PRIOR_OF_A_CYCLE * any(self._cycles.values())

    @cached_property
    def _row_of_period(self) -> Integers:
        times = self._fit.shuffle.times
        rows = np.empty(times.max() + 1, np.int64)
        rows[times] = np.arange(self._n_rows)
        return rows

    @cached_property
    def _dependence(self) -> dict[str, float]:
        shuffle = self._fit.shuffle
        rows = np.arange(self._n_rows)[self._fit.waves.layout.order][:_MOST_ROWS_FOR_KEYS]
        if shuffle.groups is not None and len(np.unique(shuffle.groups[rows])) < _FEWEST_GROUPS_FOR_KEYS:
            rows = np.arange(self._n_rows)
        return dependence_on(shuffle.take(rows), np.array(self._fit.first_values)[:, rows] * self._first_weights[rows])

    @cached_property
    def _pairs(self) -> WavePairs:
        return WavePairs(self._fit)

    def _rng(self, purpose: int) -> np.random.Generator:
        return run_rng(self._seed, SCAN_STREAM, purpose)
