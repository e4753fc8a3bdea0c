"""Split values per row into waves, which are as good as independent where the rows are not.

There are up to four parts: the rows around their cells' means, the cells around their groups' and periods' levels, the
groups' levels, and the periods' levels. What runs in time is split into cosine waves. Else each value is a wave.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._utils.arrays import Booleans, Floats, Integers
from .cosines import frequencies_of, from_waves, to_waves
from .layout import Layout, Runs

ROWS, WITHIN, BETWEEN, PERIODS = "rows", "within", "between", "periods"
_MOST_SWEEPS, _SETTLED = 200, 1e-6
_FEWEST_PERIODS_FOR_A_COURSE, _SWEEPS_OF_COURSES = 6, 4
_CLEARLY_COMMON = 2
_ROUNDING = 1e-10  # A part with less of a variance of 1 is empty.
_TINY = 1e-30


class Part(NamedTuple):
    span: slice
    series: list[tuple[int, int, int]]  # As `Layout.of_one_length` gives them. None if it does not run in time.
    n_free: int  # The means that were taken out leave fewer free values than it has.

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)


class Waves:
    """The products of a column's waves and a target's add up to about the weighted sum of the rows' products.

    In time, only the target's side carries uneven weights. On both sides they would turn two slow series that match by
    chance into a match of all their fast waves.
    """

    def __init__(self, layout: Layout, weights: Floats, target: Floats) -> None:
        """`target` tells how much more the mean of many rows says than that of few."""
        self.layout, groups, cells = layout, layout.groups, layout.cells
        self.weights = np.maximum(weights / weights.mean(dtype=np.float64), 1e-12).astype(np.float32)
        self._of_rows = self._of_cells = layout.in_order(self.weights)
        target = layout.in_order(target)
        if cells is not None:
            self._cell_masses = cells.sums(self._of_rows)
            self._of_cells = _telling_weights(cells, self._of_rows, target).astype(np.float32)
            target = cells.sums(target * self._of_rows) / self._cell_masses
        self._group_masses = groups.sums(self._of_cells)
        self.group_weights = _telling_weights(groups, self._of_cells, target)
        self._usual_roots = groups.spread(np.sqrt(self._group_masses / groups.sizes).astype(np.float32))
        self._is_even = bool(np.ptp(self._of_cells) == 0)
        if layout.periods is not None:
            self._period_masses = np.bincount(layout.periods, self._of_cells)
            owners = groups.spread(np.arange(groups.count_of_runs))
            self._crossing = sparse.csr_matrix((self._of_cells.astype(np.float64), (owners, layout.periods)))
            self._is_balanced = self._is_even and bool((groups.sizes == len(self._period_masses)).all())
            self._is_balanced &= self._crossing.nnz == layout.n_cells
            self._is_even &= bool(np.ptp(self._period_masses) == 0)
        self.parts = _parts_of(layout)
        self.size = sum(part.size for part in self.parts.values())

    @property
    def sides_are_alike(self) -> bool:
        return self._is_even or not self.layout.is_in_time

    def split(self, values: Floats, *, is_target: bool = False) -> Floats:
        """Series x waves, from series x rows with a variance of about 1 at most."""
        layout, groups, cells = self.layout, self.layout.groups, self.layout.cells
        waves = np.empty((len(values), self.size), np.float32)
        values = layout.in_order(values.astype(np.float32, copy=False))
        if cells is not None:
            means = (cells.sums(values * self._of_rows) / self._cell_masses).astype(np.float32)
            waves[:, self.parts[ROWS].span] = (values - cells.spread(means)) * np.sqrt(self._of_rows)
            values = means

        of_groups, of_periods = self._levels(values)
        left = values - groups.spread(of_groups.astype(np.float32))
        if of_periods is not None:
            left -= np.take(of_periods.astype(np.float32), np.asarray(layout.periods), axis=1)
            usual = self._period_masses.mean()
            centred = of_periods - np.average(of_periods, axis=1, weights=self._period_masses, keepdims=True)
            waves[:, self.parts[PERIODS].span] = (
                centred * (self._period_masses / usual if is_target else 1) * usual**0.5
            )
        waves[:, self.parts[WITHIN].span] = self._weighed(left, is_target=is_target)
        if BETWEEN in self.parts:
            centred = of_groups - np.average(of_groups, axis=1, weights=self.group_weights, keepdims=True)
            waves[:, self.parts[BETWEEN].span] = centred * np.sqrt(self.group_weights)

        self._transform(waves, inverse=False)
        for part in self.parts.values():  # Whitening would blow up what rounding has left.
            own = waves[:, part.span]
            own[np.einsum("ij,ij->i", own, own) < _ROUNDING * layout.n_rows] = 0
        return waves

    def in_time(self, waves: Floats) -> Floats:
        """The same parts, with a value for each time in place of each cosine wave."""
        values = waves.copy()
        self._transform(values, inverse=True)
        return values

    def merge(self, waves: Floats) -> Floats:
        """Series x rows, whose sum with any column is that of these waves with the column's.

        That is exact unless the groups have different periods.
        """
        layout, groups, cells, values = self.layout, self.layout.groups, self.layout.cells, self.in_time(waves)
        merged = values[:, self.parts[WITHIN].span]
        merged *= self._usual_roots if layout.is_in_time else np.sqrt(self._of_cells)
        levels = -groups.sums(merged)
        if BETWEEN in self.parts:
            levels += _summing_to_0(values[:, self.parts[BETWEEN].span], self.group_weights)
        merged += groups.spread((levels / self._group_masses).astype(np.float32)) * self._of_cells
        if layout.periods is not None:
            levels = values[:, self.parts[PERIODS].span] * self._period_masses.mean() ** 0.5 - self._by_period(merged)
            merged += (
                np.take((levels / self._period_masses).astype(np.float32), layout.periods, axis=1) * self._of_cells
            )
        if cells is not None:
            own = values[:, self.parts[ROWS].span] * np.sqrt(self._of_rows)
            levels = (merged - cells.sums(own)) / self._cell_masses
            merged = own + cells.spread(levels.astype(np.float32)) * self._of_rows
        return layout.in_table_order(merged)

    def common_courses(self, waves: Floats) -> Floats:
        """From a panel's series x waves: the waves that each group would have if it followed the periods' levels."""
        groups = self.layout.groups
        if self._is_balanced:
            return np.tile(waves[:, self.parts[PERIODS].span], groups.count_of_runs)
        within = np.zeros_like(waves)
        within[:, self.parts[WITHIN].span] = self._weighed(self._courses_by_cell(waves), is_target=True)
        self._transform(within, inverse=False)
        return within[:, self.parts[WITHIN].span]

    def have_courses(self, waves: Floats) -> Booleans:
        """Per series: whether the periods' levels are clearly more than the groups' own noise would make them."""
        if PERIODS not in self.parts or self.parts[PERIODS].size < _FEWEST_PERIODS_FOR_A_COURSE:
            return np.zeros(len(waves), bool)
        common, own = (
            np.square(waves[:, part.span]).sum(axis=1) / part.n_free
            for part in (self.parts[PERIODS], self.parts[WITHIN])
        )
        return np.asarray(common > _CLEARLY_COMMON * own)

    def evened(self, values: Floats) -> Floats:
        """Series x rows, as if all groups followed the periods' levels in the same measure.

        Where groups come and go, their measures would else leave a trace in those levels, and so in every group.
        """
        layout, groups = self.layout, self.layout.groups
        for _ in range(_SWEEPS_OF_COURSES if PERIODS in self.parts and not self._is_balanced else 0):
            waves = self.split(values)
            if not (has_course := self.have_courses(waves)).any():
                break
            waves *= has_course[:, np.newaxis]
            courses = self.common_courses(waves)
            slopes = groups.sums(waves[:, self.parts[WITHIN].span] * courses)
            slopes /= groups.sums(courses * courses) + _ROUNDING * layout.n_rows
            by_cell = self._courses_by_cell(waves) * groups.spread(slopes.astype(np.float32))
            values = values - layout.in_table_order(by_cell if layout.cells is None else layout.cells.spread(by_cell))
        return values

    def _courses_by_cell(self, waves: Floats) -> Floats:
        """The periods' levels, around their mean in each group."""
        groups, levels = self.layout.groups, from_waves(waves[:, self.parts[PERIODS].span])
        courses = np.take(levels, np.asarray(self.layout.periods), axis=1)
        courses -= groups.spread(groups.sums(courses * self._of_cells) / self._group_masses)
        return np.asarray(courses)

    @cached_property
    def frequencies(self) -> Floats:
        """Per wave: from 0 for a level to nearly 1 for the fastest cosine, and 1 for a value that has no time."""
        frequencies = np.ones(self.size, np.float32)
        for name, part in self.parts.items():
            own = frequencies[part.span]
            own *= name != BETWEEN
            for start, stop, length in part.series:
                own[start:stop].reshape(-1, length)[:] = frequencies_of(length)
        return frequencies

    @cached_property
    def clusterings(self) -> list[Integers]:
        """Where the stretches of waves start that belong to one cell, and those that belong to one group."""
        layout, within = self.layout, self.parts[WITHIN].span
        by_cell, by_group = [], [within.start + layout.groups.starts, np.arange(within.stop, self.size)]
        if layout.cells is not None:
            by_cell = [layout.cells.starts, np.arange(within.start, self.size)]
            by_group.insert(0, layout.cells.starts[layout.groups.starts])
        return [np.concatenate(starts) for starts in (by_cell, by_group * (BETWEEN in self.parts)) if starts]

    @cached_property
    def stretches(self) -> Integers:
        """Of values in time: where stretches start that are about as long as there are many."""
        steps = [(part.span, round(part.series[-1][2] ** 0.5) if part.series else 1) for part in self.parts.values()]
        return np.concatenate([np.arange(span.start, span.stop, step) for span, step in steps])

    def _weighed(self, cells: Floats, *, is_target: bool) -> Floats:
        if not self._is_even or self.layout.cells is not None:
            of_target = self._of_cells / self._usual_roots if is_target else self._usual_roots
            cells *= of_target if self.layout.is_in_time else np.sqrt(self._of_cells)
        return cells

    def _levels(self, cells: Floats) -> tuple[Floats, Floats | None]:
        """Of the groups and of the periods, by least squares. They take turns until neither moves."""
        weighted = cells if self._is_even and self.layout.cells is None else cells * self._of_cells
        group_sums = self.layout.groups.sums(weighted)
        of_groups = group_sums / self._group_masses
        if self.layout.periods is None:
            return of_groups, None
        if self._is_balanced:
            of_periods = self._by_period(weighted) / self._period_masses
            return of_groups, of_periods - of_periods.mean(axis=1, keepdims=True)
        period_sums = self._by_period(weighted)
        for _ in range(_MOST_SWEEPS):
            of_periods = (period_sums - of_groups @ self._crossing) / self._period_masses
            before, of_groups = of_groups, (group_sums - (self._crossing @ of_periods.T).T) / self._group_masses
            if np.abs(of_groups - before).max(initial=0) < _SETTLED:
                break
        return of_groups, of_periods

    def _by_period(self, cells: Floats) -> Floats:
        n_periods = len(self._period_masses)
        if self._is_balanced:
            return np.asarray(
                cells.reshape(len(cells), len(self._group_masses), n_periods).sum(axis=1, dtype=np.float64)
            )
        return np.array([np.bincount(np.asarray(self.layout.periods), own) for own in cells], float).reshape(
            -1, n_periods
        )

    def _transform(self, values: Floats, *, inverse: bool) -> None:
        """In place. A series' first wave is its level, which another part holds."""
        for part in self.parts.values():
            for start, stop, length in part.series:
                own = values[:, part.span][:, start:stop]
                series = own.reshape(len(values), (stop - start) // length, length)
                own[:] = (from_waves if inverse else to_waves)(series).reshape(own.shape)


def _parts_of(layout: Layout) -> dict[str, Part]:
    n_groups = layout.groups.count_of_runs
    n_periods = 0 if layout.periods is None else int(layout.periods.max()) + 1
    n_levels = n_groups + max(n_periods - 1, 0)
    described = {
        ROWS: (0 if layout.cells is None else layout.n_rows, [], layout.n_rows - layout.n_cells),
        WITHIN: (layout.n_cells, layout.of_one_length() if layout.is_in_time else [], layout.n_cells - n_levels),
        BETWEEN: (n_groups if n_groups > 1 else 0, [], n_groups - 1),
        PERIODS: (n_periods, [(0, n_periods, n_periods)], n_periods - 1),
    }
    parts, start = {}, 0
    for name, (size, series, n_free) in described.items():
        if size:
            parts[name], start = Part(slice(start, start + size), series, max(n_free, 1)), start + size
    return parts


def _summing_to_0(waves: Floats, weights: Floats) -> Floats:
    levels = waves * np.sqrt(weights)
    return np.asarray(levels - levels.sum(axis=1, keepdims=True) * weights / weights.sum())


def _telling_weights(runs: Runs, weights: Floats, values: Floats) -> Floats:
    """For each run's mean, its precision in a mixed model. The variance between runs is from pairs of their members."""
    masses = runs.sums(weights)
    if np.ptp(masses) == 0:
        return masses
    errors = (values - np.average(values, weights=weights)) * weights
    sums = runs.sums(errors)
    within = np.sum(errors * errors / weights, dtype=np.float64) - np.sum(sums * sums / masses)
    within /= max(len(values) - len(masses), 1)
    pairs = np.sum((sums * sums - runs.sums(errors * errors)) / masses)
    between = max(pairs, 0) / max(np.sum(masses - runs.sums(weights * weights) / masses), _TINY)
    precisions = masses / (max(within, 1e-9 * between, _TINY) + between * masses)
    return np.asarray(precisions * masses.sum() / precisions.sum())
