"""What is left of a finding after a fit of the column's own, and two checks for detail that no fit sees.

The basis was chosen for the target. A false finding needs an effect of the given columns that is left on both sides, so
taking more of it out of the column removes it too.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._utils.arrays import Booleans, Floats
from ..scan.targets import Residual
from .adjustment import Adjustment
from .statistic import studentised

_SQUARE_AT_ONE_PERCENT, _SQUARE_AT_FIVE_PERCENT_OF_ONE_SIDE = 6.63, 2.71
_LEAST_NOISE = 0.3  # Added to a rough estimate, so that no few rows that look quiet decide
_BEYOND_ROUGHNESS = 64  # What is too fine to fit seldom reaches eight standard errors.


class SecondLook:
    """`some_features` gives features x rows of many tested columns."""

    def __init__(
        self, adjustment: Adjustment, some_features: Callable[[], Floats], *, n_columns: int, is_amount: bool
    ) -> None:
        self._adjustment, self._some_features = adjustment, some_features
        self._n_columns, self._is_amount = n_columns, is_amount
        self._rows_are_free = adjustment.shuffle.kind == "rows"

    def __call__(self, first: Floats, number: int) -> tuple[float, Floats]:
        """Against the residual of this number: the share of a feature's square that survives, and the new feature."""
        residual = self._adjustment.residuals[number]
        # Unless the target is straight, the basis has the terms that it hints at.
        is_shared = self._adjustment.is_straight and self._is_shared
        refined, errors = self._adjustment.refine(first, residual.values[0], is_shared)

        before = self._square(first, residual.values[0], residual)
        after = self._square(refined, errors, residual)
        if not self._adjustment.is_straight and after < _BEYOND_ROUGHNESS:
            noise = self._noise[number]
            smooth = self._adjustment.without_rough_part(refined) / (noise + _LEAST_NOISE)
            after = min(after, self._square(smooth, errors, residual._replace(variance=residual.variance * noise)))
        if self._is_refined_by_chance(first, refined, residual):
            after = before
        if self._rows_are_free and (slack := self._slack_against_neighbours(refined)) is not None:
            after = min(after, slack * self._square(self._adjustment.neighbours.contrast(refined), errors, residual))
        return min(after / max(before, 1e-30), 1), refined

    def _square(self, feature: Floats, errors: Floats, residual: Residual) -> float:
        """Of a rising effect, and 0 for a falling one."""
        z, real, _ = studentised(feature[np.newaxis], errors, residual, self._adjustment.leverage)
        return float(real[0] * (z[0] > 0))

    def _is_refined_by_chance(self, first: Floats, refined: Floats, residual: Residual) -> bool:
        """All looks straight, and the target follows what was taken out no more closely than it follows the rest.

        Terms that chance has chosen cost a real effect their share of the column. The comparison is Hausman's (1978).
        """
        if not self._adjustment.is_straight or self._is_shared.any():
            return False
        removed, mass = first - refined, self._adjustment.mass
        surplus = removed - refined * float(removed**2 @ mass) / max(float(refined**2 @ mass), 1e-30)
        return self._square(surplus, residual.values[0], residual) < _SQUARE_AT_FIVE_PERCENT_OF_ONE_SIDE

    @cached_property
    def _noise(self) -> list[Floats]:
        """For each residual: its variance around each row, over what the fit expects there.

        What a fit misses lies mostly where the target is noisy, so those rows count less. Classes, counts and events
        are exempt: their noise follows their mean, and so does the size of an effect.
        """
        residuals = self._adjustment.residuals
        if not (self._is_amount and self._rows_are_free):
            return [np.ones(1, np.float32)] * len(residuals)
        around = self._adjustment.neighbours.around
        return [around(own.values[0] ** 2) / np.maximum(around(own.variance), 1e-30) for own in residuals]

    @cached_property
    def _is_shared(self) -> Booleans:
        """Per candidate term. A bend that is too faint to see in one column shows in their sum, if many have it."""
        return self._adjustment.shared_bends(list(self._adjustment.remove(self._some_features())))

    def _slack_against_neighbours(self, feature: Floats) -> float | None:
        """By what factor its square may fall short in that comparison; `None` if it needs none."""
        if self._adjustment.neighbours.predict_beyond_chance(feature):
            return 1
        if self._adjustment.is_straight:
            return None
        # It must pass at 1% where the first look passes at about 5% for all columns.
        return float(max((2 * np.log(20 * self._n_columns) - 2) / _SQUARE_AT_ONE_PERCENT, 1))
