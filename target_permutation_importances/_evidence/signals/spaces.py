"""Where the drawn rows are as good as independent, and of one size: weighed rows, or whitened waves."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ..._data.shuffles import Shuffle
from ..._data.strata import Strata
from ..._utils.arrays import Floats
from ..waves.fit import line_in_time
from ..waves.layout import Layout
from ..waves.power import Power
from ..waves.transform import BETWEEN, Waves
from ..waves.whitening import Terms, Whitened
from .passes import Drawn

_MOST_LEVERAGE = 0.9


class Space(Protocol):
    errors: Floats  # Dimensions x places
    n_lost: float  # The places that hold nothing
    mass: float  # The sum of squares that white noise of variance 1 gets

    def __call__(self, terms: Floats) -> Floats:
        """From terms x rows, which it may overwrite, to terms x places."""

    def spreads(self, directions: Floats, errors: Floats) -> Iterator[Floats]:
        """For dimensions x places of each: independent parts of their product, in each way that it may be split."""

    def sampling_variance(self, directions: Floats, values: Floats) -> float:
        """Of their product, as the drawn rows estimate it for all rows."""


class WeighedRows:
    def __init__(self, drawn: Drawn, strata: Strata | None) -> None:
        self._strata, self._weights = strata, drawn.weights
        self._roots = np.sqrt(np.maximum(drawn.weights, 1e-30) / drawn.chances)
        self.mass = float(np.square(self._roots).sum())
        self._root_chances = np.sqrt(drawn.chances)
        self.errors: Floats = drawn.errors / (self._roots * drawn.chances)
        levels = [] if strata is None else [own for own in (strata.groups, strata.crossed) if own is not None]
        self.n_lost = float(sum(len(np.unique(own)) for own in levels))

    def __call__(self, terms: Floats) -> Floats:
        if self._strata is not None:
            terms = self._strata.remove(terms, self._weights).astype(np.float64)
        terms *= self._roots
        return terms

    def spreads(self, directions: Floats, errors: Floats) -> Iterator[Floats]:
        leverage = np.square(directions).sum(axis=0)
        leverage *= self._root_chances**2 / max(leverage.sum(), 1e-300)
        yield (directions * errors).sum(axis=0) * self._root_chances / (1 - np.minimum(leverage, _MOST_LEVERAGE))

    def sampling_variance(self, directions: Floats, values: Floats) -> float:
        return float(np.square((directions * values).sum(axis=0)) @ (1 - self._root_chances**2))


class WhitenedWaves:
    """Generalised least squares, with the gains that the errors of the fit so far call for."""

    def __init__(self, drawn: Drawn, strata: Strata | None, shuffle: Shuffle, *, has_amounts: bool) -> None:
        self._strata = strata
        per_weight = drawn.errors / np.maximum(drawn.weights, 1e-12 * drawn.weights.mean())
        size = float(np.sqrt(np.average(np.square(per_weight).mean(axis=0), weights=drawn.weights))) or 1
        standard = (per_weight / size).astype(np.float32)
        self._waves = waves = Waves(Layout(shuffle), drawn.weights, standard[0])
        parts = [name for name in waves.parts if name != BETWEEN or not shuffle.is_within]
        power = Power(waves, parts, groups_differ=has_amounts)
        self._whitened = Whitened.fitted(waves, power, Terms.of(line_in_time(shuffle), waves), standard[0])
        errors = self._whitened.values[np.newaxis]
        if len(standard) > 1:  # The first dimension's gains serve all.
            others = waves.split(waves.evened(standard[1:]), is_target=True)
            errors = np.vstack([errors, self._whitened.columns(others)])
        self.errors: Floats = size * errors.astype(np.float64)
        self.mass = float(np.square(self._whitened.gains).sum())
        n_free = sum(waves.parts[name].n_free for name in parts)
        self.n_lost = float(waves.size - min(n_free, int(np.count_nonzero(self._whitened.gains))))

    def __call__(self, terms: Floats) -> Floats:
        if self._strata is not None:
            terms = self._strata.remove(terms, self._waves.weights)
        return self._whitened.columns(self._waves.split(terms)).astype(np.float64)

    def spreads(self, directions: Floats, errors: Floats) -> Iterator[Floats]:
        """Waves alone are fooled by bursts, and times alone by what the whitening has missed."""
        waves, leverage = self._waves, np.square(directions).sum(axis=0)
        products, leverage = (directions * errors).sum(axis=0), leverage / max(leverage.sum(), 1e-300)
        yield products / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        for starts in waves.clusterings:
            yield np.add.reduceat(products, starts) / np.sqrt(
                1 - np.add.reduceat(leverage, starts).clip(max=_MOST_LEVERAGE)
            )
        if waves.layout.is_in_time:
            in_time = (waves.in_time(directions) * waves.in_time(errors)).sum(axis=0)
            yield in_time
            yield np.add.reduceat(in_time, waves.stretches)

    def sampling_variance(self, directions: Floats, values: Floats) -> float:
        return 0
