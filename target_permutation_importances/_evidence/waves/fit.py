"""The targets of dependent rows, and their fit on the given columns and on those that were found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.shuffles import Shuffle
from ..._utils.arrays import Floats
from ..given.terms import Rows, Term
from ..scan.fit import Fit
from ..scan.targets import Target
from .layout import Layout
from .power import Power
from .transform import BETWEEN, PERIODS, ROWS, WITHIN, Waves
from .whitening import Terms, Whitened

# Whitening removes just what a lag knows. So the waves up to these frequencies are also scored by themselves: all but
# the rows of one time, three slow shares, and the groups' levels.
_SLOW_FREQUENCIES = (0.999, 1 / 3, 1 / 12, 1 / 48, 0)
_MOST_TERMS, _MOST_VALUES_OF_TERMS, _WAVES_PER_TERM = 300, 2**26, 6
_MOST_VALUES_OF_SPARE_TERMS, _MOST_PASSES, _TERMS_PER_PASS, _NEEDED = 2**24, 5, 4, 2  # The last is a deviate.
_NEWTON_STEPS, _LARGEST_STEP = 3, 1.5  # The second is in any row's log rate.
_FEWEST_SLOW_WAVES, _LARGEST_SLOW_SHARE = 12, 0.7


@dataclass(frozen=True)
class Left:
    """What the fit leaves of one target."""

    target: Target
    whitened: Whitened
    per_row: Floats  # For each unit of weight

    @cached_property
    def slow_gains(self) -> list[Floats]:
        """From the fastest view to the slowest."""
        gains, views = self.whitened.gains, []
        n_before = np.count_nonzero(gains)
        for most in _SLOW_FREQUENCIES:
            slow = gains * (self.whitened.waves.frequencies <= most)
            if _FEWEST_SLOW_WAVES <= np.count_nonzero(slow) <= _LARGEST_SLOW_SHARE * n_before:
                views.append(slow)
                n_before = np.count_nonzero(slow)
        return views

    @cached_property
    def slow_views(self) -> list[Whitened]:
        return [self.whitened.with_gains(slow) for slow in self.slow_gains]


class WaveFit:
    """It is by generalised least squares, since an ordinary fit would take two drifts for an effect."""

    def __init__(self, first: Fit, shuffle: Shuffle) -> None:
        """`first` has fitted the given columns, if there are any."""
        residuals, adjustment = first.residuals(), first.adjustment()
        self.shard, self.shuffle = residuals.table.examples, shuffle
        left = residuals.in_sample(self.shard)
        self._targets = [residuals.targets[number] for number in left]
        self._offset = residuals.fitted_in(self.shard)[0]
        self.first_values = [standard_per_weight(own.values[0], own.weights) for own in left.values()]
        self._values, weights = self.first_values, residuals.errors_in(self.shard)[0].weights
        self.waves = Waves(Layout(shuffle), weights, self.first_values[0] if left else np.zeros(shuffle.n_rows))
        if any(target.is_tamed for target in self._targets) and self._has_common_shocks():
            # Taming bends the sum of a group's level and a shock, and the periods' levels would miss that.
            kept = [place for place, target in enumerate(self._targets) if not target.is_tamed]
            self._targets = [self._targets[place] for place in kept]
            self.first_values = self._values = [self._values[place] for place in kept]

        has_amounts = all(len(np.unique(values[:1000].round(5))) > 20 for values in self.first_values)
        self.power = Power(self.waves, self._asked_parts(), groups_differ=has_amounts and self._is_additive)
        given = [] if adjustment is None else [of_variance_1(adjustment.basis_in(self.shard).values)]
        self.terms = self.as_terms(np.vstack([line_in_time(shuffle), *given]))
        self.left = self._fitted()
        self._add_needed(first.spare_terms()[: _MOST_VALUES_OF_SPARE_TERMS // shuffle.n_rows])

    @property
    def room(self) -> int:
        """For further terms."""
        most = min(_MOST_TERMS, _MOST_VALUES_OF_TERMS // self.shuffle.n_rows, self.waves.size // _WAVES_PER_TERM)
        return most - len(self.terms.rows)

    def split(self, rows: Floats) -> Floats:
        """The waves of columns x rows."""
        strata = self.shard.strata
        return self.waves.split(rows if strata is None else strata.remove(rows, self.waves.weights))

    def as_terms(self, rows: Floats) -> Terms:
        strata = self.shard.strata
        return Terms.of(rows if strata is None else strata.remove(rows, self.waves.weights), self.waves)

    def add(self, rows: Floats) -> float:
        """Fit these terms too. Returns the share of the whitened target that is still left."""
        self.terms, before = self.terms.joined(self.as_terms(rows)), self.left
        self.left = self._fitted()
        after = {id(own.target): own.whitened.left for own in self.left}
        shares = [1.0]
        for own in before:
            old = own.whitened
            shares.append(
                float(np.square(after.get(id(own.target), 0) * old.gains).sum() / np.square(old.values).sum())
            )
        if not self._is_additive and self.left:
            self._move_rates()
        return min(shares)

    def _add_needed(self, spare: list[Term]) -> None:
        """A bend that the drift hid from the ordinary fit may be plain to the whitened one."""
        if not spare or not self.left:
            return
        rows = of_variance_1(Rows(self.shard).evaluate(spare))
        waves = self.split(rows)
        for _ in range(_MOST_PASSES):
            each = [np.abs(own.whitened.deviates(own.whitened.columns(waves))) for own in self.left]
            sizes = np.max([np.zeros(len(rows)), *each], axis=0)
            needed = np.argsort(-sizes)[: min(np.count_nonzero(sizes > _NEEDED), _TERMS_PER_PASS, max(self.room, 0))]
            if len(needed) == 0:
                break
            self.add(rows[needed])

    def _move_rates(self) -> None:
        """Expected events move with the fit, and they are the rows' weights. So this takes Newton's steps."""
        (target,) = self._targets
        encoded = target.encode(self.shard)
        errors = target.errors_alone(encoded, self._offset)
        for _ in range(_NEWTON_STEPS):
            steps = self.left[0].whitened.slopes @ self.terms.rows * _size_per_weight(errors.values[0], errors.weights)
            self._offset = self._offset + np.clip(steps, -_LARGEST_STEP, _LARGEST_STEP)
            errors = target.errors_alone(encoded, self._offset)
            self._values = [standard_per_weight(errors.values[0], errors.weights)]
            self.waves = Waves(self.waves.layout, errors.weights, self._values[0])
            self.power = Power(self.waves, self.power.asked, groups_differ=False)
            self.terms = Terms.of(self.terms.rows, self.waves)
            self.left = self._fitted()
            if not self.left:
                break

    @property
    def _is_additive(self) -> bool:
        return all(target.is_additive for target in self._targets)

    def _has_common_shocks(self) -> bool:
        return bool(self.waves.have_courses(self.waves.split(np.array(self.first_values), is_target=True)).any())

    def _asked_parts(self) -> list[str]:
        """A question about what goes on inside groups has an answer between them, if nothing else is left."""
        parts = list(self.waves.parts)
        if not self.shuffle.is_within or not self.first_values:
            return parts
        target = self.waves.split(np.array(self.first_values), is_target=True)
        inside = [name for name in parts if name in (ROWS, WITHIN)]
        if PERIODS in parts and not any(target[:, self.waves.parts[name].span].any() for name in inside):
            return parts
        return [name for name in parts if name != BETWEEN]

    def _fitted(self) -> list[Left]:
        left = []
        for target, values in zip(self._targets, self._values, strict=True):
            whitened = Whitened.fitted(self.waves, self.power, self.terms, values)
            if not whitened.is_empty:
                left.append(Left(target, whitened, values - whitened.slopes @ self.terms.rows))
        return left


def standard_per_weight(errors: Floats, weights: Floats) -> Floats:
    """With a weighted mean square of 1."""
    return np.asarray(_per_weight(errors, weights) / (_size_per_weight(errors, weights) or 1), np.float32)


def _per_weight(errors: Floats, weights: Floats) -> Floats:
    return np.asarray(errors / np.maximum(weights, 1e-12 * weights.mean(dtype=np.float64)))


def _size_per_weight(errors: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.average(np.square(_per_weight(errors, weights), dtype=np.float64), weights=weights)))


def line_in_time(shuffle: Shuffle) -> Floats:
    """One term, or none if the rows have no time. A drift that two series share is no link."""
    return of_variance_1(np.tile(shuffle.times, (int(shuffle.kind == "circular"), 1)))


def of_variance_1(rows: Floats) -> Floats:
    """A constant becomes 0."""
    centred, sizes = rows - rows.mean(axis=1, keepdims=True), np.abs(rows).max(axis=1, keepdims=True)
    deviations = centred.std(axis=1, keepdims=True)
    return np.asarray(centred * (deviations > 1e-5 * sizes) / np.maximum(deviations, 1e-30), np.float32)
