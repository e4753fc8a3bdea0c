"""Bins for a sparse matrix, at a cost in proportion to its stored values. The zeros of a column are one bin."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Booleans, Floats, Integers, Table
from .binned import BINS, Binned
from .features import MOST_DENSE_CELLS

# A matrix stays sparse if it is large and mostly zeros. Else it gains the pairs by being made dense.
_FEWEST_CELLS, _MOST_DENSITY = 2**22, 0.1
_MOST_BINS_OF_A_SIGN, _ROWS_PER_BIN = 12, 25


class SparseBinned(NamedTuple):
    """Like `Binned`, with a code for each stored value only."""

    stored_codes: Integers  # uint8, column after column
    rows: Integers
    bounds: Integers  # Of each column in those two
    zero_bin: Integers  # Per column
    n_bins: Integers
    has_missing: Booleans
    is_ordered: Booleans
    level_slot: Integers
    n_rows: int
    stored_values: Floats

    def column(self, position: int) -> tuple[Integers, int]:
        codes = np.full(self.n_rows, self.zero_bin[position], np.uint8)
        stored = slice(self.bounds[position], self.bounds[position + 1])
        codes[self.rows[stored]] = self.stored_codes[stored]
        return codes, int(self.n_bins[position])

    def take(self, columns: Integers) -> Binned:
        """A dense copy of some columns."""
        return Binned(
            codes=np.array([self.column(column)[0] for column in columns.tolist()]).reshape(-1, self.n_rows),
            n_bins=self.n_bins[columns],
            has_missing=self.has_missing[columns],
            is_ordered=self.is_ordered[columns],
            level_slot=self.level_slot[columns],
            levels=np.empty((0, self.n_rows), np.int32),
            n_levels=np.empty(0, np.int64),
        )


def is_large_sparse(X: Table) -> bool:
    """Whether it should stay sparse, be it a matrix or a frame of pandas' sparse columns."""
    n_cells = X.shape[0] * X.shape[1]
    if n_cells < _FEWEST_CELLS:
        return False
    if isinstance(X, pd.DataFrame) and all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes
    ):
        return bool(X.sparse.density <= _MOST_DENSITY or n_cells > MOST_DENSE_CELLS)
    return bool(sparse.issparse(X) and (X.nnz <= _MOST_DENSITY * n_cells or n_cells > MOST_DENSE_CELLS))


def as_large_sparse(X: Table) -> sparse.csc_matrix | None:
    """`X` by column, if it should stay sparse."""
    if not is_large_sparse(X):
        return None
    by_column = sparse.csc_matrix(X if sparse.issparse(X) else X.sparse.to_coo(), dtype=np.float64, copy=True)
    by_column.sum_duplicates()
    by_column.eliminate_zeros()
    return by_column


def bin_sparse(X: sparse.csc_matrix) -> SparseBinned:
    """In order: missing values, the negative ones by rank, the zeros, and the positive ones by rank."""
    n_columns = X.shape[1]
    columns = np.repeat(np.arange(n_columns), np.diff(X.indptr))
    kinds = 3 * columns + np.where(np.isnan(X.data), 0, np.where(X.data < 0, 1, 2))
    counts = np.bincount(kinds, minlength=3 * n_columns)
    values = pd.Series(np.nan_to_num(X.data)).groupby(kinds)
    middle_ranks = values.rank(method="average").to_numpy() - 0.5
    places = values.rank(method="dense").to_numpy(np.int64) - 1  # Among the distinct values
    n_distinct = np.zeros(3 * n_columns, np.int64)
    np.maximum.at(n_distinct, kinds, places + 1)

    # Values that repeat get a bin each where the column has room, as they do in a dense one.
    has_room = n_distinct.reshape(n_columns, 3).sum(axis=1).repeat(3) < BINS
    has_own_bins = has_room & (2 * n_distinct <= counts + 1)
    by_rank = np.minimum(-(-counts // _ROWS_PER_BIN), np.minimum(n_distinct, _MOST_BINS_OF_A_SIGN))
    widths = np.where(has_own_bins, n_distinct, by_rank)
    bins = np.where(has_own_bins[kinds], places, middle_ranks * widths[kinds] // counts[kinds])
    missing, negative, positive = widths.reshape(n_columns, 3).T
    first_bins = np.column_stack([0 * missing, missing, missing + negative + 1]).ravel()
    return SparseBinned(
        stored_codes=(first_bins[kinds] + bins).astype(np.uint8),
        rows=X.indices,
        bounds=X.indptr.astype(np.int64),
        zero_bin=missing + negative,
        n_bins=missing + negative + 1 + positive,
        has_missing=missing > 0,
        is_ordered=np.ones(n_columns, bool),
        level_slot=np.full(n_columns, -1),
        n_rows=X.shape[0],
        stored_values=X.data,
    )
