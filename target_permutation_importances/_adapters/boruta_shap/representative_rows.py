"""`BorutaShap`'s `sample=True`: explain only rows that are as ordinary, or as odd, as all rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy  # Its `stats` is slow to load, and so loads on first use.

from ..._utils.arrays import Array
from ..._utils.imports import require
from .default_model import as_numbers

_STEPS = 20  # Of 5% each
_TRIES_PER_STEP = 20
_LEAST_P_VALUE = 0.95
_FEWEST_ROWS = 10  # The test would pass almost any smaller sample.


@dataclass(frozen=True)
class RepresentativeRows:
    scores: Array

    @classmethod
    def of(cls, X: pd.DataFrame, seed: int) -> Self:
        numbers = as_numbers(X).astype(np.float64).replace([np.inf, -np.inf], np.nan)
        values = numbers.fillna(numbers.median()).fillna(0).to_numpy()
        forest = require("sklearn.ensemble", "sample=True").IsolationForest(random_state=seed)
        return cls(forest.fit(values).score_samples(values))

    def __call__(self, rows: Array, rng: np.random.Generator) -> Array:
        """The smallest sample of `rows` found whose isolation scores match theirs; at worst, all of them."""
        for step in range(1, _STEPS):
            size = round(len(rows) * step / _STEPS)
            for _ in range(_TRIES_PER_STEP if size >= _FEWEST_ROWS else 0):
                sample = np.sort(rng.choice(rows, size, replace=False))
                test = scipy.stats.ks_2samp(self.scores[rows], self.scores[sample], method="asymp")
                if test.pvalue > _LEAST_P_VALUE:
                    return sample
        return rows
