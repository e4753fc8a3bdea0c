"""Rows that are copies of one another, as against rows that agree by chance."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers
from ..dataset import Dataset
from ..features import column_of, stretches, value_codes
from .sample import plain_part

_MOST_ROWS = 50_000
_MOST_COLUMNS = 200
_HARMFUL_SHARE = 0.03
_FEWEST_COPIES = 5
_TIMES_CHANCE = 10


def share_of_copies(dataset: Dataset) -> float:
    """0 unless it is enough to matter."""
    rows = stretches(dataset.n_rows, _MOST_ROWS)
    sampled = len(rows) / dataset.n_rows  # A copy is seen only if its original is in the sample too.
    fewest = max(_HARMFUL_SHARE * sampled * len(rows), _FEWEST_COPIES)
    columns = _repeating_columns(dataset, rows, fewest)
    if not columns:
        return 0
    columns.append(dataset.target.take(rows).row_codes())

    rng = np.random.default_rng(0)
    hashes = [rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in columns]
    whole = np.sum(hashes, axis=0)
    n_copies = _n_repeats(whole)
    chance = np.prod([((np.bincount(codes) / len(rows)) ** 2).sum() for codes in columns])
    if n_copies < max(fewest, _TIMES_CHANCE * chance * len(rows) ** 2 / 2):
        return 0
    # Rows that agree by chance have many near misses, which differ in one column. Copies have none.
    n_near_misses = sum(_n_repeats(whole - own) - n_copies for own in hashes[:-1])
    return n_copies / len(rows) if n_near_misses < n_copies else 0


def _repeating_columns(dataset: Dataset, rows: Integers, fewest: float) -> list[Integers]:
    """Codes of the columns, less a few that may have been added after the copying, such as a row number."""
    table, labels = plain_part(dataset, rows)
    positions = range(0, len(labels), len(labels) // _MOST_COLUMNS + 1)
    n_to_spare = min(max(len(positions) // 4, 1), 5)
    columns = []
    for position in positions:
        codes, distinct, _ = value_codes(column_of(table, position))
        if len(codes) - len(distinct) >= fewest:
            columns.append(codes + 1)
        elif (n_to_spare := n_to_spare - 1) < 0:
            return []
    return columns


def _n_repeats(values: Integers) -> int:
    return len(values) - len(pd.unique(values))
