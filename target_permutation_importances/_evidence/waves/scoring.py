"""One batch of columns against what the fit leaves of one target: each column's score, and its null draws."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._stats import log_p
from ..._utils.arrays import Array, Booleans, Floats, Integers
from .fit import Left
from .shapes import PRIOR_OF_ALL_LEVELS, RANKS, VALUES, Shapes
from .whitening import Whitened, squared_norms

_BUCKETS = 512  # Beyond so many waves, several share a draw.
_HAS_A_DIRECTION = 0.4  # The trend has this share of the winning square.
_PLAINLY_POSSIBLE, _BEYOND_DOUBT = 2, 8  # Deviates under a plain shuffle, and on all waves


class Scores(NamedTuple):
    """An entry for each column."""

    real: Floats
    found_by: Array
    signs: Integers

    def better_of(self, other: "Scores") -> "Scores":
        return Scores._make(np.where(other.real > self.real, *both) for both in zip(other, self, strict=True))

    def with_prior(self, prior: float) -> "Scores":
        return self._replace(real=self.real + np.log(prior))


@dataclass(frozen=True)
class Batch:
    shapes: Shapes
    is_split: Booleans  # Columns x shapes
    waves: Floats  # Of those that are split

    def spread(self, values: Floats, others: Floats | float = 0) -> Floats:
        """From an entry for each shape that is split to columns x shapes of them."""
        spread = np.zeros((*self.is_split.shape, *values.shape[1:]), values.dtype)
        spread += others
        spread[self.is_split] = values
        return spread


class NullDraws:
    """Normal noise on the waves. Each deviate is as good as normal, and the draws tell how they go together."""

    def __init__(self, n_waves: int, n_lanes: int, rng: np.random.Generator) -> None:
        self._signs = rng.choice(np.array([-1, 1], np.float32), n_waves)
        self._noise = rng.standard_normal((min(n_waves, _BUCKETS), n_lanes), np.float32)

    def __call__(self, columns: Floats) -> Floats:
        """Columns x lanes, from columns x waves."""
        signed = np.pad(columns * self._signs, ((0, 0), (0, -len(self._signs) % len(self._noise))))
        folded = signed.reshape(len(columns), signed.shape[1] // len(self._noise), len(self._noise)).sum(axis=1)
        return np.asarray(_of_length_1(folded) @ self._noise)


def best_shapes(shapes: Shapes, deviates: Floats, log_priors: Floats | None = None) -> Scores:
    """From columns x shapes."""
    squares = deviates * deviates
    each = log_p.of_chi_squared(squares, 1) + (shapes.log_priors if log_priors is None else log_priors)
    places, winners = np.arange(len(each)), each.argmax(axis=1)
    signs = np.zeros(len(each))
    if shapes.has_order:
        trends = deviates[places, np.abs(deviates[:, [VALUES, RANKS]]).argmax(axis=1)]
        signs = np.sign(trends) * (trends * trends >= _HAS_A_DIRECTION * squares[places, winners])
        signs = np.where(shapes.names[winners] == "step", np.sign(deviates[places, winners]), signs)
    return Scores(each[places, winners], shapes.names[winners], signs.astype(np.int64) * shapes.sheet.is_ordered)


def on_all_waves(
    batch: Batch, whitened: Whitened, rough: Floats | float, draws: NullDraws | None
) -> tuple[Scores, Floats, Floats | None]:
    """The scores, columns x shapes of deviates, and columns x lanes of null scores. `rough` is for the unsplit."""
    shapes, columns = batch.shapes, whitened.columns(batch.waves)
    deviates = batch.spread(whitened.deviates(columns), rough)
    scores, lanes = best_shapes(shapes, deviates), None
    if draws is not None:
        squares = np.square(batch.spread(draws(columns)))
        lanes = (log_p.of_chi_squared(squares, 1) + shapes.log_priors[:, :, np.newaxis].astype(np.float32)).max(axis=1)
    if shapes.has_order:
        return scores, deviates, lanes

    ends = batch.is_split.sum(axis=1).cumsum()
    for place in np.flatnonzero((batch.is_split == shapes.is_used).all(axis=1) & shapes.is_used.any(axis=1)).tolist():
        own = _of_length_1(columns[ends[place] - shapes.is_used[place].sum() : ends[place]])
        sizes = np.maximum(np.linalg.eigvalsh((own @ own.T).astype(np.float64)), 0)
        scores.real[place] = max(
            scores.real[place], _of_all_levels(np.square(deviates[place]).sum(keepdims=True), sizes)[0]
        )
        if lanes is not None:
            lanes[place] = np.maximum(lanes[place], _of_all_levels(squares[place].sum(axis=0), sizes))
    return scores, deviates, lanes


def on_slow_waves(batch: Batch, left: Left, plain: Floats, on_all: Floats) -> tuple[Scores, Floats]:
    """A useless lag shows on the slow waves too, so no deviate counts for more than the `plain` one."""
    shapes = batch.shapes
    is_tried = batch.is_split & shapes.is_straight & (np.abs(plain) > np.maximum(np.abs(on_all), _PLAINLY_POSSIBLE))
    is_tried &= np.abs(on_all).max(axis=1, keepdims=True) < _BEYOND_DOUBT
    deviates: Floats = np.zeros(plain.shape)
    waves = batch.waves[is_tried[batch.is_split]]
    for view in left.slow_views if len(waves) else []:
        own = view.deviates(view.columns(waves))
        deviates[is_tried] = np.where(np.abs(own) > np.abs(deviates[is_tried]), own, deviates[is_tried])
    deviates = at_most_plain(deviates, plain)
    priors = np.exp(shapes.log_priors) * shapes.is_straight
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors / np.maximum(priors.sum(axis=1, keepdims=True), 1e-30) / len(left.slow_gains))
    return best_shapes(shapes, deviates, log_priors), deviates


def at_most_plain(deviates: Floats, plain: Floats) -> Floats:
    return np.asarray(np.sign(plain) * np.clip(deviates * np.sign(plain), 0, np.abs(plain)))


def _of_all_levels(totals: Floats, sizes: Floats) -> Floats:
    """Of sums of squared deviates whose correlations have these eigenvalues, by three cumulants (Pearson, 1959)."""
    second, third = (max(float(np.sum(sizes**power)), 1e-9) for power in (2, 3))
    scale, freedom = third / second, max(second**3 / third**2, 1)
    squares = np.maximum((totals - sizes.sum()) / scale + freedom, 0)
    return np.asarray(log_p.of_chi_squared(squares, freedom) + np.log(PRIOR_OF_ALL_LEVELS))


def _of_length_1(series: Floats) -> Floats:
    return np.asarray(series / np.sqrt(np.maximum(squared_norms(series), 1e-30))[:, np.newaxis])
