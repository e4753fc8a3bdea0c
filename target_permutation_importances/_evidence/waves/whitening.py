"""A target's waves, fitted and whitened, and any columns' deviates against them."""

from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from ..._utils.arrays import Floats
from .deviates import Model, safe_deviates
from .power import Power
from .transform import PERIODS, WITHIN, Waves

_LITTLE_ELSE = 0.1  # Of the variance of the periods' levels
# A closer look only matters to a deviate that may be accepted. With many waves it costs much, and changes little.
_WORTH_A_CLOSER_LOOK, _MANY_WAVES = (1.5, 2.5), 100_000
_LEAST_SHARE_LEFT = 1e-5  # Of a column or a term. With less, the other terms determine it.
_VALUES_SUMMED_IN_FLOAT32 = 1024
_MOST_LEVERAGE = 0.9
_TINY = 1e-30


class Terms(NamedTuple):
    """What a fit takes out of both sides."""

    rows: Floats  # Terms x rows
    waves: Floats  # Terms x waves, as a column has them
    of_target: Floats  # As a target has them

    @classmethod
    def of(cls, rows: Floats, waves: Waves) -> Self:
        evened = waves.evened(rows)
        of_columns = waves.split(evened)
        return cls(rows, of_columns, of_columns if waves.sides_are_alike else waves.split(evened, is_target=True))

    def joined(self, other: "Terms") -> "Terms":
        rows, waves = np.vstack([self.rows, other.rows]), np.vstack([self.waves, other.waves])
        return Terms(
            rows, waves, waves if self.waves is self.of_target else np.vstack([self.of_target, other.of_target])
        )


class Whitened:
    """Under some gains: the target less its fit on the terms and, in a panel, each group's measure of their course."""

    def __init__(
        self, waves: Waves, power: Power, terms: Terms, *, target: Floats, gains: Floats, course: Floats | None
    ) -> None:
        self.waves, self.gains = waves, gains
        self._power, self._terms, self._target, self._raw_course = power, terms, target, course
        self._course = None if course is None else self._of_length_1(course)

        design = self._without_course(terms.waves * gains)
        rotation = orthonormalising(design)
        self._basis = rotation @ design
        self.values = self._without_course(target[np.newaxis] * gains)[0]
        if terms.waves is terms.of_target:
            moves, steps = self._basis, self._basis @ self.values
        else:
            moves = rotation @ self._without_course(terms.of_target * gains)
            steps = np.linalg.pinv(self._basis @ moves.T, rcond=1e-3) @ (self._basis @ self.values)
        self.values -= steps @ moves
        self.slopes = steps @ rotation

    @classmethod
    def fitted(cls, waves: Waves, power: Power, terms: Terms, target: Floats) -> "Whitened":
        """From a value per row. The fit and the gains take turns."""
        target = waves.split(waves.evened(target[np.newaxis]), is_target=True)[0]
        course = waves.common_courses(target[np.newaxis])[0] if waves.have_courses(target[np.newaxis])[0] else None
        whitened = cls(waves, power, terms, target=target, gains=power.plain_gains, course=course)
        for _ in range(2 if len(terms.rows) > 1 or course is not None else 1):
            whitened = whitened.with_gains(power.gains(whitened.left))
        return whitened

    def with_gains(self, gains: Floats) -> "Whitened":
        return Whitened(self.waves, self._power, self._terms, target=self._target, gains=gains, course=self._raw_course)

    @property
    def left(self) -> Floats:
        """The waves of what the fit leaves, in their own sizes."""
        return np.asarray(self.values / np.maximum(self.gains, _TINY))

    @property
    def is_empty(self) -> bool:
        return not self.gains.any()

    def columns(self, waves: Floats) -> Floats:
        """Whitened, and less what the fit explains of them. Zeros where that is all."""
        columns = waves * self.gains
        if PERIODS in self.waves.parts:
            # Shocks that all groups share would link any two columns. They count for one that has little else.
            common, own = (columns[:, self.waves.parts[name].span] for name in (PERIODS, WITHIN))
            of_periods, of_groups = squared_norms(common), squared_norms(own)
            sizes = [squared_norms(waves[:, self.waves.parts[name].span]) for name in (PERIODS, WITHIN)]
            common[(of_groups > of_periods) | (sizes[1] > _LITTLE_ELSE * sizes[0])] = 0
            if self._course is not None and (has_course := self.waves.have_courses(waves)).any():
                courses = self._of_length_1(self.waves.common_courses(waves[has_course]))
                own[has_course] -= self._along(courses, own[has_course])
        return without(self._basis, self._without_course(columns))

    def deviates(self, columns: Floats, target: Floats | None = None) -> Floats:
        """By the largest of the variances that the model, the waves, the rows and the clusters give.

        Waves alone are fooled by bursts and by smooth curves, and rows alone by what the whitening has missed.
        """
        squares, values = np.square(columns), self.values if target is None else target
        variances = np.maximum(squares @ self._expected, _TINY).astype(np.float64)
        rough = columns @ values / np.sqrt(variances)
        sizes = np.abs(rough)
        if (is_large := sizes > _WORTH_A_CLOSER_LOOK[len(values) > _MANY_WAVES]).any():
            columns, model = columns[is_large], Model(variances[is_large], self._n_waves(squares[is_large]))
            safe = partial(safe_deviates, model=model)
            clusterings = self.waves.clusterings or [np.zeros(1, np.int64)]
            each = [safe(columns, values, inflation=self._inflation, clusters=starts) for starts in clusterings]
            if self.waves.layout.is_in_time:
                in_time = self._in_time if target is None else self.waves.in_time(target[np.newaxis])[0]
                columns, stretches = self.waves.in_time(columns), self.waves.stretches
                each.append(
                    safe(columns, in_time, inflation=self._inflation_in_time, clusters=stretches, repeats=self._repeats)
                )
            sizes[is_large] = np.min(each, axis=0)
        return np.asarray(np.sign(rough) * sizes)

    def _n_waves(self, squares: Floats) -> Floats:
        """Per column: the free waves of the parts in which it lies."""
        sizes = np.array([squares[:, part.span].sum(axis=1) for part in self.waves.parts.values()], np.float64)
        return np.asarray(sizes.sum(axis=0) ** 2 / np.maximum(1 / self._n_free @ sizes**2, _TINY))

    @cached_property
    def _n_free(self) -> Floats:
        """Per part."""
        shares = (self.gains > 0) / np.maximum(self._inflation, 1)
        return np.array([max(shares[part.span].sum(), 1) for part in self.waves.parts.values()], np.float64)

    @cached_property
    def _expected(self) -> Floats:
        """Per wave: the variance of a product, for each unit of the column's square."""
        return self._power.expected(np.square(self.values) * self._inflation, self.gains > 0)

    @cached_property
    def _inflation(self) -> Floats:
        leverage = np.einsum("ij,ij->j", self._basis, self._basis)
        if self._course is not None:
            leverage[self.waves.parts[WITHIN].span] += np.square(self._course)
        return np.asarray(self._power.inflation / (1 - np.minimum(leverage, _MOST_LEVERAGE)))

    @cached_property
    def _inflation_in_time(self) -> Floats:
        inflation = self._inflation.copy()
        for part, n_free in zip(self.waves.parts.values(), self._n_free, strict=True):
            if part.series:
                inflation[part.span] = part.size / n_free
        return inflation

    @cached_property
    def _repeats(self) -> float:
        span = self.waves.parts[WITHIN].span
        n_used = np.count_nonzero(self.gains[span])
        return np.count_nonzero(self._power.plain_gains[span]) / n_used if n_used else 1

    @cached_property
    def _in_time(self) -> Floats:
        return np.asarray(self.waves.in_time(self.values[np.newaxis])[0])

    def _without_course(self, values: Floats) -> Floats:
        if self._course is not None:
            own = values[:, self.waves.parts[WITHIN].span]
            own -= self._along(self._course, own)
        return values

    def _of_length_1(self, courses: Floats) -> Floats:
        """Whitened, and of length 1 in each group."""
        groups, courses = self.waves.layout.groups, courses * self.gains[self.waves.parts[WITHIN].span]
        return np.asarray(courses / groups.spread(np.sqrt(groups.sums(courses * courses) + _TINY).astype(np.float32)))

    def _along(self, courses: Floats, values: Floats) -> Floats:
        groups = self.waves.layout.groups
        return np.asarray(groups.spread(groups.sums(values * courses).astype(np.float32)) * courses)


def squared_norms(values: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", values, values))


def orthonormalising(series: Floats) -> Floats:
    """The matrix that makes them orthonormal, without the directions that hold nothing."""
    gram = np.zeros((len(series), len(series)))
    for start in range(0, series.shape[1], _VALUES_SUMMED_IN_FLOAT32):
        stretch = series[:, start : start + _VALUES_SUMMED_IN_FLOAT32]
        gram += stretch @ stretch.T
    scales = (np.diag(gram) > _TINY) / np.sqrt(np.maximum(np.diag(gram), _TINY))
    sizes, directions = np.linalg.eigh(gram * np.outer(scales, scales))
    is_kept = sizes > _LEAST_SHARE_LEFT
    return np.asarray((directions[:, is_kept] / np.sqrt(sizes[is_kept])).T * scales, np.float32)


def without(basis: Floats, series: Floats) -> Floats:
    """In place."""
    if len(basis):
        before = squared_norms(series)
        series -= series @ basis.T @ basis
        series[squared_norms(series) < _LEAST_SHARE_LEFT * before] = 0
    return series
