"""The rows and columns that the checks look at, as ranks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.arrays import Booleans, Floats, Integers, Label, Table
from ..binned import BINS, Binned
from ..binning import bin_columns
from ..codes import value_codes
from ..dataset import Dataset
from ..encoded_target import Output, as_floats
from ..features import column_of, stretches, take_columns, take_rows

MOST_ROWS = 10_000
_MOST_OUTPUTS = 5
_FULLEST_SPARSE_COLUMNS, _CLOSEST_SPARSE_COLUMNS = 500, 50
_MOST_RARE_ROWS = 1000
_VALUES_PER_BLOCK = 2**18


@dataclass(frozen=True, kw_only=True)
class Sample:
    table: Table
    labels: list[Label]
    binned: Binned
    rows: Integers  # In the data, rising
    outputs: list[Output]

    @cached_property
    def ranks(self) -> Floats:
        """Columns x rows, with mean 0 and variance 1. A category's levels are in no meaningful order."""
        ranks = self.binned.codes.astype(np.float32)
        # Levels are numbered as they appear, so their own numbers would look like a series.
        mixed = np.random.default_rng(0).permutation(max(self.binned.n_levels.max(initial=0), BINS)) % BINS
        is_many = self.binned.n_levels[:, np.newaxis] > BINS
        ranks[self.binned.level_slot >= 0] = np.where(is_many, mixed[self.binned.levels], self.binned.levels)
        return standard(ranks)

    @cached_property
    def target_ranks(self) -> Floats:
        """Dimensions x rows."""
        return np.concatenate([_as_ranks(output) for output in self.outputs])

    def names(self, is_chosen: Booleans) -> list[Label]:
        return [self.labels[position] for position in np.flatnonzero(is_chosen)]

    def sums_by_bin(self, values: Floats) -> tuple[Floats, Floats]:
        """Columns x BINS, twice: how many rows a bin has, and their sum of `values`."""
        n_columns, n_rows = self.binned.codes.shape
        counts, sums = np.empty((2, n_columns, BINS))
        width = max(_VALUES_PER_BLOCK // n_rows, 1)
        for start in range(0, n_columns, width):
            codes = self.binned.codes[start : start + width]
            cells = (codes + BINS * np.arange(len(codes))[:, np.newaxis]).ravel()
            block, n_cells = slice(start, start + width), len(codes) * BINS
            counts[block] = np.bincount(cells, minlength=n_cells).reshape(-1, BINS)
            sums[block] = np.bincount(cells, np.tile(values, len(codes)), n_cells).reshape(-1, BINS)
        return counts, sums


def standard(values: Floats) -> Floats:
    """Each row of an array with mean 0 and variance 1, or all zeros."""
    centred = values - values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ij,ij->i", centred, centred) / max(values.shape[1], 1))
    centred /= np.where(deviation > 0, deviation, 1)[:, np.newaxis]
    return np.asarray(centred, np.float32)


def ranks_of(values: pd.Series) -> Floats:
    """Between 0 and 1. Equal values share their middle rank."""
    return np.asarray((pd.Series(as_floats(values)[0]).rank().to_numpy() - 0.5) / len(values))


def _as_ranks(output: Output) -> Floats:
    """Dimensions x rows: its ranks, or a flag for each of its largest classes."""
    if not output.is_classes:
        return standard(ranks_of(output.values)[np.newaxis])
    codes = pd.factorize(output.values)[0]
    largest = np.argsort(-np.bincount(codes), kind="stable")[: min(codes.max(), 4)]
    return standard((codes == largest[:, np.newaxis]).astype(np.float32))


def _dense_part(X: Table, target: Floats) -> tuple[Floats, Integers]:
    """Of a sparse matrix: the fullest columns and those whose stored values go most with the target, and which."""
    is_set = (X != 0).astype(np.float32)
    sizes = is_set.getnnz(axis=0)
    links = ((is_set.T @ target.T) ** 2).sum(axis=1) / np.maximum(sizes, 1)
    fullest, closest = np.argsort(-sizes, kind="stable"), np.argsort(-links, kind="stable")
    columns = np.union1d(fullest[:_FULLEST_SPARSE_COLUMNS], closest[:_CLOSEST_SPARSE_COLUMNS])
    return X.tocsc()[:, columns].toarray(), columns


def plain_part(dataset: Dataset, rows: Integers, target: Output | None = None) -> tuple[Table, list[Label]]:
    """Some rows of the columns that can be checked: not lists, and with the rows' `target`, a part of sparse data."""
    X = dataset.table
    X = take_rows(X, rows) if len(rows) < X.shape[0] else X
    columns = np.arange(X.shape[1])
    if sparse.issparse(X) and target is not None:
        X, columns = _dense_part(X, _as_ranks(target))
    elif isinstance(X, pd.DataFrame) or X.dtype.kind not in "biuf":
        dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [X.dtype] * len(columns)
        columns = np.flatnonzero(
            [dtype.kind in "biufmM" or _is_plain(column_of(X, j)) for j, dtype in enumerate(dtypes)]
        )
        X = take_columns(X, columns) if len(columns) < len(dtypes) else X
    return X, [dataset.features.labels[position] for position in columns]


def _is_plain(column: pd.Series) -> bool:
    try:
        value_codes(column)
    except (TypeError, ValueError):  # Lists or complex numbers, which a user's model may take
        return False
    return True


def draw_sample(dataset: Dataset, outputs: list[Output], rows: Integers | None = None) -> Sample | None:
    """By default, of stretches that are spread evenly over the table."""
    if rows is None:
        rows = stretches(dataset.n_rows, MOST_ROWS)
        if len(rows) < dataset.n_rows and outputs[0].is_classes:  # A leak of a rare class shows only in its rows.
            codes = pd.factorize(outputs[0].values)[0]
            rare = np.flatnonzero(np.bincount(codes)[codes] * len(rows) / dataset.n_rows < _MOST_RARE_ROWS / 10)
            rows = np.union1d(rows, rare[:: len(rare) // _MOST_RARE_ROWS + 1])
    outputs = [Output(values.iloc[rows], is_classes) for values, is_classes in outputs[:_MOST_OUTPUTS]]
    table, labels = plain_part(dataset, rows, outputs[0])
    if not labels:
        return None
    return Sample(table=table, labels=labels, binned=bin_columns(table), rows=rows, outputs=outputs)
