"""The importances of a series of trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers


class History(NamedTuple):
    """Trials x all columns, with NaN where a column was not in the trial."""

    real: Floats
    shadow: Floats


def spread_out(values: Sequence[Floats], columns: Sequence[Integers], n_columns: int) -> Floats:
    """Trials x all columns, from each trial's values for the columns that took part in it."""
    history = np.full((len(values), n_columns), np.nan)
    for row, trial_values, trial_columns in zip(history, values, columns, strict=True):
        row[trial_columns] = trial_values[: len(trial_columns)]
    return history
