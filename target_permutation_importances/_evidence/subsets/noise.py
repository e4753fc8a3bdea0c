"""How far a difference between two lists' scores can be trusted."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..._data.shuffles import Shuffle
from ..._utils.arrays import Floats, Integers

_STRETCHES_OF_A_SERIES = 20
_Z = 1.96


class FoldScores(NamedTuple):
    """Of one list, or of each fold's own list."""

    scores: Floats  # Per fold
    replicates: Floats  # Folds x resamples of the held-out rows

    @property
    def mean(self) -> float:
        return float(self.scores.mean())


class Difference(NamedTuple):
    """Between two lists' scores. The variances are those of one fold's."""

    mean: float
    of_rows: float
    of_refitting: float  # What the folds differ by, beyond their rows' noise
    n_folds: int

    @property
    def deviation(self) -> float:
        """Of the mean over the folds."""
        return float(np.sqrt((self.of_rows + self.of_refitting) / self.n_folds))

    def interval(self, level: float = 0.05) -> tuple[float, float]:
        half = -special.ndtri(level / 2) * self.deviation
        return self.mean - half, self.mean + half

    def for_a_new_fit(self, share_trained_on: float, least_refitting: float) -> tuple[float, float, float]:
        """What a shorter list gains over a longer one in one more fit, on all rows; and its 95% interval.

        What a longer list loses by overfitting falls as 1 / rows, so a gain shrinks by the share that the folds train
        on. The interval keeps the unshrunk end, since that is a rule of thumb.
        """
        refitting = max(self.of_refitting, least_refitting)
        half = _Z * np.sqrt((self.of_rows + refitting) / self.n_folds + refitting)
        expected = min(self.mean, self.mean * share_trained_on)
        return expected, expected - half, self.mean + half


def difference(first: FoldScores, second: FoldScores) -> Difference:
    by_fold, resampled = first.scores - second.scores, first.replicates - second.replicates
    variances = [own[np.isfinite(own)].var(ddof=1) for own in resampled if np.isfinite(own).sum() > 1]
    of_rows = float(np.mean(variances)) if variances else 0.0
    between = float(by_fold.var(ddof=1)) if len(by_fold) > 1 else 0.0
    return Difference(float(by_fold.mean()), of_rows, max(between - of_rows, 0), len(by_fold))


def resample_counts(shuffle: Shuffle, n_resamples: int, rng: np.random.Generator) -> Integers:
    """Resamples x rows of how often the bootstrap draws each. It draws whole groups, or stretches of time."""
    units: Integers = np.arange(shuffle.n_rows)
    if shuffle.kind == "circular":
        units = np.unique(shuffle.times * _STRETCHES_OF_A_SERIES // (shuffle.times.max() + 1), return_inverse=True)[1]
    elif shuffle.groups is not None and shuffle.groups.any():
        units = shuffle.groups
    n_units = int(units.max()) + 1
    drawn = (np.bincount(rng.integers(n_units, size=n_units), minlength=n_units) for _ in range(n_resamples))
    return np.array([counts.astype(np.uint8)[units] for counts in drawn])
