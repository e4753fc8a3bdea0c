"""Columns that repeat with a period, such as the weekday. A cycle is few waves, so it is tested over its repeats."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..._utils.arrays import Floats, Integers
from .deviates import as_normal

_FEWEST_ENTRIES = 2
_USUAL_LENGTH, _MOSTLY = 0.25, 0.7  # Most cycles are within the first share of the usual length, and agree.


@dataclass(frozen=True)
class Cycle:
    codes: Integers  # Per period
    starts: Integers
    length: int

    def deviates(self, tables: Floats, course: Floats) -> Floats:
        """For shapes x bins against the target's mean in each period. Cycles that resemble the last count less.

        The noise is also seen a quarter of a cycle later, which doubles the freedom.
        """
        swings = self._swings(course)
        sums = np.array(
            [tables @ self._by_cycle(np.roll(swings, shift), tables.shape[1]).T for shift in (0, self.length // 4)]
        )
        n_cycles, n_views = sums.shape[2], 2 if self.length >= 4 else 1
        centred = sums - sums.mean(axis=2, keepdims=True)
        squares = np.maximum(np.square(centred).sum(axis=2).mean(axis=0), 1e-30)
        memory = np.clip((centred[..., 1:] * centred[..., :-1]).sum(axis=2).mean(axis=0) / squares, 0, 1)
        n_telling = n_cycles * (1 - memory) / (1 + memory)
        t = sums[0].mean(axis=1) * np.sqrt(n_telling * (n_cycles - 1) / squares)
        return as_normal(t, n_views * (n_telling - 1))

    def profile(self, course: Floats, n_bins: int) -> Floats:
        """Per bin: the target's usual swing."""
        counts = np.maximum(np.bincount(self.codes, minlength=n_bins), 1)
        return np.asarray(np.bincount(self.codes, self._swings(course), n_bins) / counts)

    def _by_cycle(self, swings: Floats, n_bins: int) -> Floats:
        """Whole cycles x bins of sums."""
        lengths = np.diff(self.starts, append=len(self.codes))
        cells = np.repeat(np.arange(len(lengths)), lengths) * n_bins + self.codes
        by_bin = np.bincount(cells, swings, len(lengths) * n_bins).reshape(-1, n_bins)
        return np.asarray(by_bin[lengths >= (1 - _USUAL_LENGTH) * self.length], float)

    def _swings(self, course: Floats) -> Floats:
        """Less the moving mean over one cycle, which is continued straight beyond the ends."""
        means = ndimage.uniform_filter1d(course, self.length, mode="nearest")
        times, half = np.arange(len(course)), self.length // 2 + 1
        for end, inner in (
            (slice(half), [half, half + self.length]),
            (slice(-half, None), [-half, -half - self.length]),
        ):
            slope = np.diff(means[inner])[0] / np.diff(inner)[0]
            means[end] = means[inner[0]] + slope * (times[end] - times[inner[0]])
        return np.asarray(course - means)


def cycle_of(codes: Integers, *, is_ordered: bool) -> Cycle | None:
    """From a column's bin in each period. A cycle starts where it enters its lower half, or its commonest level."""
    sizes = np.bincount(codes)
    middle = np.abs(sizes.cumsum() - len(codes) / 2).argmin()
    is_inside = codes <= middle if is_ordered else codes == sizes.argmax()
    entries = np.flatnonzero(is_inside[1:] & ~is_inside[:-1]) + 1
    if len(entries) < _FEWEST_ENTRIES:
        return None
    lengths = np.diff(entries)
    length = int(np.median(lengths))
    if (
        np.mean(np.abs(lengths - length) <= _USUAL_LENGTH * length) < _MOSTLY
        or len(codes) < (3 - _USUAL_LENGTH) * length
    ):
        return None
    if (len(entries) + 1) * length < _MOSTLY * len(codes):
        return None
    periods = np.arange(entries[0], entries[-1])
    a_cycle_later = periods + np.repeat(lengths, lengths)
    is_seen = a_cycle_later < len(codes)
    by_chance = np.square(sizes / len(codes)).sum()
    if np.mean(codes[periods[is_seen]] == codes[a_cycle_later[is_seen]]) - by_chance < _MOSTLY * (1 - by_chance):
        return None
    return Cycle(codes.astype(np.intp), np.r_[0, entries], length)
