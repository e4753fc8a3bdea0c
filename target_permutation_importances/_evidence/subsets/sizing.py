"""Which size of the curve is the answer."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ..._utils.arrays import Floats
from .noise import FoldScores, difference

_DEFAULT_TOLERANCE = 0.01
_GAIN_GIVEN_UP = 0.03  # At most, if the caller sets no tolerance
_LEVEL = 0.05
# Beyond the signals, what a list still lacks falls with a power of its length: the first, unless the second fits
# better by so many standard errors.
_QUICK_DECAY, _SLOW_DECAY, _CLEARLY_SLOW = 4, 1, 4
_SHARE_OF_THE_MARGIN = 0.5  # That the smooth curve may use. The rest is for what it misses.

Scores = dict[int, FoldScores]  # By rising size


@dataclass(frozen=True, kw_only=True)
class SizeRule:
    scores: Scores
    tolerance: float | None
    n_supported: int  # The units that are kept, or lead a signal
    trusted: list[int]  # The sizes whose lists `select` bears out
    must_be_clear: bool  # `select` has not shown that something can be gained, so the scores must.

    @property
    def n_trusted(self) -> int:
        return max(self.n_supported, *self.trusted)

    def size(self) -> int:
        if self.tolerance is not None or self._nothing_helps():
            shortest = next(filter(self._reaches, self.scores))
            return min(shortest, self.n_trusted) if self.n_trusted in self._uncontradicted() else shortest
        wanted, allowed = self._shortest_as_good(self._supported_size()), self._uncontradicted()
        nearest = min(allowed, key=lambda size: abs(np.log(size / wanted)), default=min(self.scores))
        if nearest <= wanted:
            return nearest
        # The curve calls for more. The first size that it cannot rule out may still be far too short.
        return next((size for size in allowed if size >= nearest and self._reaches(size)), nearest)

    def to_reach(self) -> float:
        return self._best().mean - self._margin()

    def alike(self) -> list[int]:
        """The sizes that are not clearly below all units, nor below the best. The best of many is in part luck."""
        best = max(self.scores.values(), key=lambda own: own.mean)
        level = 2 * _LEVEL / (len(self._longer()) or 1)  # One-sided
        return [
            size
            for size, own in self.scores.items()
            if difference(best, own).interval(level)[0] <= 0 and not _is_clearly_better(self._of_all(), own)
        ]

    def _reaches(self, size: int) -> bool:
        return self.scores[size].mean >= self.to_reach()

    def _base(self) -> FoldScores:
        """Of a constant, or of the units that are kept."""
        return self.scores[min(self.scores)]

    def _of_all(self) -> FoldScores:
        return self.scores[max(self.scores)]

    def _longer(self) -> list[int]:
        return list(self.scores)[1:]

    def _nothing_helps(self) -> bool:
        best = max((self.scores[size] for size in self._longer()), key=lambda own: own.mean, default=self._base())
        is_clear = any(_is_clearly_better(own, self._base()) for own in (best, self._of_all()))
        return not self._longer() or (self.must_be_clear and not is_clear)

    def _best(self) -> FoldScores:
        return self._base() if self._nothing_helps() else max(self.scores.values(), key=lambda own: own.mean)

    def _margin(self) -> float:
        best = self._best().mean
        if self.tolerance is not None:
            return self.tolerance * abs(best)
        return min(_DEFAULT_TOLERANCE * abs(best), _GAIN_GIVEN_UP * (best - self._base().mean))

    def _supported_size(self) -> int:
        """Where the curve levels off beyond the signals. Its single points are too noisy to say, so it is smoothed."""
        sizes = [size for size in self._longer() if size >= self.n_supported]
        most = max(self.n_trusted, sizes[0])
        if len(sizes) == 1 or self.scores[sizes[0]].mean <= self._base().mean:  # The leaders alone may be no use.
            return most
        lengths = np.subtract(sizes, min(self.scores))
        smooth = _smoothed(lengths / lengths[0], [self.scores[size] for size in sizes])
        is_enough = smooth >= smooth.max() - _SHARE_OF_THE_MARGIN * self._margin()
        return min(sizes[int(is_enough.argmax())], most)

    def _shortest_as_good(self, size: int) -> int:
        """A shorter list must be shown, beyond the noise, to come within the margin. One of many may be lucky."""
        level = _LEVEL / (self._longer().index(size) or 1)
        return next(
            shorter
            for shorter in self._longer()
            if difference(self.scores[shorter], self.scores[size]).interval(level)[0] >= -self._margin()
        )

    def _uncontradicted(self) -> list[int]:
        """Those that reach the score or are alike, and that beat the base if any does.

        A list that `select` does not bear out must beat it clearly. For the others, a constant's narrow lead is none:
        the folds have fewer rows than the user, which costs only the lists.
        """
        alike = self.alike()
        close = [size for size in self._longer() if size in alike or self._reaches(size)]
        sound = [size for size in close if size in self.trusted or _is_clearly_better(self.scores[size], self._base())]
        return [size for size in sound if self.scores[size].mean > self._base().mean] or sound


def _smoothed(lengths: Floats, scores: list[FoldScores]) -> Floats:
    """Up to a constant. A longer list lacks less, and overfits more."""
    means = np.array([own.mean for own in scores])

    def fit(decay: float) -> tuple[Floats, float]:
        shapes = -np.column_stack([lengths**-decay, np.log(lengths)])
        shapes -= shapes.mean(axis=0)
        weights, miss = optimize.nnls(shapes, means - means.mean())
        return shapes @ weights, miss**2

    (quick, missed_by_quick), (slow, missed_by_slow) = fit(_QUICK_DECAY), fit(_SLOW_DECAY)
    noise = np.mean([difference(*pair).deviation ** 2 for pair in itertools.pairwise(scores)]) / 2
    return slow if missed_by_quick - missed_by_slow > _CLEARLY_SLOW**2 * noise else quick


def _is_clearly_better(first: FoldScores, second: FoldScores) -> bool:
    return difference(first, second).interval(_LEVEL)[0] > 0
