"""Rows that are copies of one another, as against rows that agree by chance."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Integers, Table
from ..dataset import Dataset
from ..features import column_of, value_codes
from .sample import plain_part

_MOST_ROWS = 50_000
_MOST_COLUMNS, _COLUMNS_OF_A_FIRST_LOOK = 200, 16
_HARMFUL_SHARE = 0.03
_FEWEST_COPIES = 5
_TIMES_CHANCE = 10
_FEWEST_TO_SPARE_ONE = 5  # Columns, with the target
_SPARSE_BLOCKS = 8


def share_of_copies(dataset: Dataset, *, is_strict: bool) -> float:
    """0 unless it is enough to matter. Unless strict, copies may differ in what was added after the copying."""
    rng = np.random.default_rng(0)
    # At random, since evenly spaced rows may never meet their copies.
    rows = np.sort(rng.choice(dataset.n_rows, min(dataset.n_rows, _MOST_ROWS), replace=False))
    sampled = len(rows) / dataset.n_rows  # A copy is seen only if its original is in the sample too.
    fewest = max(_HARMFUL_SHARE * sampled * len(rows), _FEWEST_COPIES)
    columns = _repeating_columns(_comparable(dataset, rows, rng), fewest, is_strict)
    if not columns:
        return 0
    columns.append(dataset.target.take(rows).row_codes())

    hashes = [rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in columns]
    chances = np.array([((np.bincount(codes) / len(rows)) ** 2).sum() for codes in columns])
    n_copies, n_near_misses = _copies_and_near_misses(hashes)
    # Rows that agree by chance have many near misses, which differ in one column. Copies have none.
    most_near_misses = n_copies
    if n_near_misses.max() > n_copies / 2 and len(columns) >= _FEWEST_TO_SPARE_ONE and not is_strict:
        added = int(n_near_misses.argmax())  # As the item is, by a join of orders with their items
        n_copies, n_near_misses = _copies_and_near_misses(hashes[:added] + hashes[added + 1 :])
        chances, most_near_misses = np.delete(chances, added), n_copies // _TIMES_CHANCE
    is_enough = n_copies >= max(fewest, _TIMES_CHANCE * chances.prod() * len(rows) ** 2 / 2)
    return n_copies / len(rows) if is_enough and n_near_misses.sum() < most_near_misses else 0


def _comparable(dataset: Dataset, rows: Integers, rng: np.random.Generator) -> Table:
    """Rows are equal in it if they are in X. A sparse column tells too few rows apart, so blocks of them stand in."""
    X = dataset.features.values
    if not sparse.issparse(X):
        return plain_part(dataset, rows)[0]
    columns = np.arange(X.shape[1])
    by_block = sparse.csr_matrix((1 + rng.random(len(columns)), (columns, columns % _SPARSE_BLOCKS)))
    return (X[rows] @ by_block).toarray()


def _repeating_columns(table: Table, fewest: float, is_strict: bool) -> list[Integers]:
    """Codes of the columns, less a few that may have been added after the copying, such as a row number."""
    positions = range(0, table.shape[1], table.shape[1] // _MOST_COLUMNS + 1)
    n_to_spare = 0 if is_strict else min(max(len(positions) // 4, 1), 5)
    columns = []
    for position in positions:
        codes, distinct, _ = value_codes(column_of(table, position))
        if len(codes) - len(distinct) >= fewest:
            columns.append(codes + 1)
            if len(columns) == _COLUMNS_OF_A_FIRST_LOOK and _tell_rows_apart(columns, fewest):
                return []
        elif (n_to_spare := n_to_spare - 1) < 0:
            return []
    return columns


def _tell_rows_apart(columns: list[Integers], fewest: float) -> bool:
    """Whether both halves of the columns do. Copies agree in one half at least, since only one column is excused."""
    halves = (pd.DataFrame(np.transpose(columns[first::2])) for first in (0, 1))
    return all(half.duplicated().sum() < fewest for half in halves)


def _copies_and_near_misses(hashes: list[Integers]) -> tuple[int, Integers]:
    """The rows that repeat another, and for each column but the last, those that differ from another only there."""
    whole = np.sum(hashes, axis=0)
    n_copies = _n_repeats(whole)
    return n_copies, np.array([_n_repeats(whole - own) - n_copies for own in hashes[:-1]])


def _n_repeats(values: Integers) -> int:
    return len(values) - len(pd.unique(values))
