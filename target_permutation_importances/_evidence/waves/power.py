"""How large a target's waves usually are. Dividing both sides by that is generalised least squares.

The gains depend only on the waves' sizes, and so leave a null of random signs intact.
"""

from collections.abc import Collection

import numpy as np

from ..._utils.arrays import Booleans, Floats, Integers
from .transform import BETWEEN, WITHIN, Part, Waves

_GROWTH_OF_BANDS, _FEWEST_WAVES_OF_A_BAND = 1.5, 10
_LARGEST_SQUARE = 2.5**2  # Of one cosine wave, in units of its band's power. A larger one counts less.
_WAVES_OF_THE_USUAL_GROUP = 2  # So many are added to each group's own, when its size is judged.
_NOTHING_LEFT = 1e-9  # Of the variance before any fit


class Power:
    """It knows which waves are alike."""

    def __init__(self, waves: Waves, asked: Collection[str], *, groups_differ: bool) -> None:
        """Parts that are not `asked` get no gain. With `groups_differ`, each group's series has a size of its own."""
        self._waves, self.asked = waves, {name: waves.parts[name] for name in asked}
        self._bands = {name: _bands(waves.frequencies[part.span]) for name, part in self.asked.items() if part.series}
        self._groups_differ = groups_differ and WITHIN in self._bands and BETWEEN in waves.parts
        # Levels that were taken out tie the other waves together, so their products vary more than they show.
        self.inflation, self.plain_gains = np.zeros((2, waves.size), np.float32)
        for name, part in self.asked.items():
            is_used = waves.frequencies[part.span] > 0 if part.series else np.ones(part.size, bool)
            if not part.series and name != BETWEEN:
                is_used = _has_neighbours(waves, name)
            self.plain_gains[part.span] = is_used
            self.inflation[part.span] = is_used * max(is_used.sum() / part.n_free, 1)

    def gains(self, target: Floats) -> Floats:
        """Per wave, from the waves of a target that had variance 1 before any fit."""
        gains = np.zeros(len(target), np.float32)
        for name, part in self.asked.items():
            squares = np.square(target[part.span])
            if squares.sum() > _NOTHING_LEFT * self._waves.layout.n_rows:
                gains[part.span] = self.plain_gains[part.span] / np.sqrt(self._power(name, part, squares))
        return gains

    def expected(self, squares: Floats, is_used: Booleans) -> Floats:
        """Per wave: the mean of the used squares that are like its own."""
        expected = np.zeros(len(squares), np.float32)
        for name, part in self.asked.items():
            own, used = squares[part.span], is_used[part.span].astype(np.float32)
            if name == WITHIN and self._groups_differ:
                groups = self._waves.layout.groups
                expected[part.span] = groups.spread(groups.sums(own) / np.maximum(groups.sums(used), 1))
            else:
                expected[part.span] = own.sum() / max(used.sum(), 1)
        return expected

    def _power(self, name: str, part: Part, squares: Floats) -> Floats | float:
        if name == BETWEEN:
            return float(np.average(squares, weights=self._waves.group_weights)) * part.size / part.n_free
        if not part.series:
            return float(squares.sum()) / part.n_free
        power = _band_power(squares, self._bands[name])
        sizes: Floats | float = 1
        if name == WITHIN and self._groups_differ:
            groups = self._waves.layout.groups
            for _ in range(2):
                shares = groups.sums(squares / power) / (groups.sizes - 1 + 1e-9)
                usual = max(float(np.median(shares)), 0.01) * _WAVES_OF_THE_USUAL_GROUP
                by_group = (shares * (groups.sizes - 1) + usual) / (groups.sizes - 1 + _WAVES_OF_THE_USUAL_GROUP)
                sizes = groups.spread(by_group.astype(np.float32))
                power = _band_power(squares / sizes, self._bands[name])
        return np.asarray(np.maximum(power * sizes, squares / _LARGEST_SQUARE))


def _has_neighbours(waves: Waves, name: str) -> Booleans:
    """A row that is alone in its cell or group says nothing of what goes on inside."""
    runs = waves.layout.groups if name == WITHIN else waves.layout.cells
    assert runs is not None
    return runs.spread(runs.sizes > 1)


def _bands(frequencies: Floats) -> Integers:
    """A code per wave. Band 0 has the levels, which are empty."""
    rising = np.sort(frequencies[frequencies > 0])
    edges, start = [], 0
    while start < len(rising) and (start == 0 or len(rising) - start >= _FEWEST_WAVES_OF_A_BAND):
        edges.append(rising[start])
        last = max(rising[min(start + _FEWEST_WAVES_OF_A_BAND, len(rising)) - 1], _GROWTH_OF_BANDS * rising[start])
        start = int(np.searchsorted(rising, np.float32(last), side="right"))
    return np.searchsorted(np.array(edges, np.float32), frequencies, side="right")


def _band_power(squares: Floats, bands: Integers) -> Floats:
    """Per wave. A few large ones, such as those of a cycle, do not set the power of their band."""
    counts = np.maximum(np.bincount(bands), 1)
    power = np.bincount(bands, squares) / counts
    least = _NOTHING_LEFT * power.max()
    for _ in range(2):
        limits = (_LARGEST_SQUARE * power).astype(np.float32)
        power = np.bincount(bands, np.minimum(squares, limits[bands])) / counts
    return np.asarray(np.maximum(power, max(least, 1e-30)).astype(np.float32)[bands])
