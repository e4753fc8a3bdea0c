"""Rows that are copies of one another, as against rows that agree by chance."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Floats, Integers, Table
from ..binned import CodedTable
from ..codes import value_codes
from ..dataset import Dataset
from ..features import column_of
from ..traps.sample import plain_part

_MOST_ROWS = 50_000
_MOST_COLUMNS, _COLUMNS_OF_A_FIRST_LOOK = 200, 16
_HARMFUL_SHARE = 0.03
_FEWEST_COPIES = 5
_TIMES_CHANCE = 10
_FEWEST_TO_SPARE_ONE = 5  # Columns, with the target
_MOST_SPARED = 5  # Columns that may have been added after the copying
_SPARSE_BLOCKS = 8


class Copies(NamedTuple):
    codes: Integers  # Per row: equal among copies
    are_exact: bool  # They differ in no more than a row number or an ID.


class _Seen(NamedTuple):
    share: float  # 0 unless it is enough to matter
    added: list[int]  # The columns in which copies differ


def find_copies(dataset: Dataset, in_memory: Dataset) -> Copies | None:
    share, added = _seen_copies(in_memory, is_strict=False)
    if not share:
        return None
    X, rng = dataset.features.values, np.random.default_rng(0)
    if isinstance(X, CodedTable) and in_memory.n_rows < dataset.n_rows:
        columns = (X.binned.column(position)[0] for position in range(X.shape[1]) if position not in added)
    else:
        table = _comparable(in_memory, np.arange(dataset.n_rows), rng)
        columns = (value_codes(column_of(table, own))[0] + 1 for own in range(table.shape[1]) if own not in added)
    others = (pd.factorize(own)[0] for own in (dataset.exposure, dataset.event) if own is not None)
    hashes = np.zeros(dataset.n_rows, np.uint64)
    for codes in chain(columns, [dataset.target.row_codes()], others):
        hashes += rng.integers(2**64, size=int(codes.max()) + 1, dtype=np.uint64)[codes]
    codes, distinct = pd.factorize(hashes)
    if len(distinct) == len(codes):
        return None
    some = _comparable(in_memory, np.arange(min(in_memory.n_rows, _MOST_ROWS)), rng)
    return Copies(codes, are_exact=all(_names_rows(column_of(some, position)) for position in added))


def _names_rows(column: pd.Series) -> bool:
    return column.dtype.kind not in "fmM" and column.is_unique


def share_of_copies(dataset: Dataset, *, is_strict: bool) -> float:
    return _seen_copies(dataset, is_strict=is_strict).share


def _seen_copies(dataset: Dataset, *, is_strict: bool) -> _Seen:
    """Unless strict, copies may differ in what was added after the copying."""
    rng = np.random.default_rng(0)
    # At random, since evenly spaced rows may never meet their copies.
    rows = np.sort(rng.choice(dataset.n_rows, min(dataset.n_rows, _MOST_ROWS), replace=False))
    sampled = len(rows) / dataset.n_rows  # A copy is seen only if its original is in the sample too.
    fewest = max(_HARMFUL_SHARE * sampled * len(rows), _FEWEST_COPIES)
    if _has_fine_numbers(dataset.table, rows, fewest):
        return _Seen(0, [])
    repeating, added = _repeating_columns(_comparable(dataset, rows, rng), fewest, is_strict)
    if not repeating:
        return _Seen(0, [])
    columns = [*repeating.values(), dataset.target.take(rows).row_codes()]

    hashes = [rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in columns]
    chances = np.array([((np.bincount(codes) / len(rows)) ** 2).sum() for codes in columns])
    n_copies, n_near_misses = _copies_and_near_misses(hashes)
    # Rows that agree by chance have many near misses, which differ in one column. Copies have none.
    most_near_misses = n_copies
    if n_near_misses.max() > n_copies / 2 and len(columns) >= _FEWEST_TO_SPARE_ONE and not is_strict:
        place = int(n_near_misses.argmax())  # As the item is, by a join of orders with their items
        added.append(list(repeating)[place])
        n_copies, n_near_misses = _copies_and_near_misses(hashes[:place] + hashes[place + 1 :])
        chances, most_near_misses = np.delete(chances, place), n_copies // _TIMES_CHANCE
    is_enough = n_copies >= max(fewest, _TIMES_CHANCE * chances.prod() * len(rows) ** 2 / 2)
    return _Seen(n_copies / len(rows) if is_enough and n_near_misses.sum() < most_near_misses else 0, added)


def _has_fine_numbers(X: Table, rows: Integers, fewest: float) -> bool:
    """Whether the first columns already tell the rows apart, so that no other need be looked at."""
    if sparse.issparse(X) or X.shape[1] <= _MOST_SPARED:
        return False
    for position in range(_MOST_SPARED + 1):
        column = column_of(X, position)
        if column.dtype not in (np.float32, np.float64):
            return False
        if _n_rises(np.sort(column.to_numpy()[rows])) < len(rows) - fewest:
            return False
    return True


def _n_rises(values: Floats) -> int:
    return int(np.count_nonzero(values[1:] > values[:-1]))


def _comparable(dataset: Dataset, rows: Integers, rng: np.random.Generator) -> Table:
    """Rows are equal in it if they are in X. A sparse column tells too few rows apart, so blocks of them stand in."""
    X = dataset.table
    if not sparse.issparse(X):
        return plain_part(dataset, rows)[0]
    columns = np.arange(X.shape[1])
    by_block = sparse.csr_matrix((1 + rng.random(len(columns)), (columns, columns % _SPARSE_BLOCKS)))
    return (X[rows] @ by_block).toarray()


def _repeating_columns(table: Table, fewest: float, is_strict: bool) -> tuple[dict[int, Integers], list[int]]:
    """Codes of the columns by position, and a few that may have been added after the copying, such as a row number."""
    positions = range(0, table.shape[1], table.shape[1] // _MOST_COLUMNS + 1)
    n_to_spare = 0 if is_strict else min(max(len(positions) // 4, 1), _MOST_SPARED)
    columns: dict[int, Integers] = {}
    added: list[int] = []
    for position in positions:
        codes, distinct, _ = value_codes(column_of(table, position))
        if len(codes) - len(distinct) >= fewest:
            columns[position] = codes + 1
            if len(columns) == _COLUMNS_OF_A_FIRST_LOOK and _tell_rows_apart(list(columns.values()), fewest):
                return {}, []
        elif len(added) == n_to_spare:
            return {}, []
        else:
            added.append(position)
    return columns, added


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
