"""Columns that all but give the target away."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers
from ..cuts import BINS
from .sample import Sample, ranks_of

_MOST_OUTPUTS = 5
_FEWEST_ROWS_IN_CLASS = 10
_MOST_CLASSES = 50
# A column alone predicts this share of every class, on average. A measurement must do better than a recoding
# of the classes, since honest ones come close: the best of the breast cancer data gets 0.91.
_NEAR_COPY, _NEAR_COPY_OF_MANY_VALUES = 0.945, 0.975
_NEAR_COPY_OF_RANKS, _NEAR_COPY_IN_MOST_ROWS, _MOST_ROWS = 0.955, 0.985, 0.95
# "Only set when it happened": this pure, in at least this share of the class's rows.
_PURE, _COVERED = 0.995, 0.5
_VALUES_PER_BLOCK = 2**18


def find_leaks(sample: Sample) -> Booleans:
    is_leak = np.zeros(len(sample.labels), bool)
    for values, is_classes in sample.outputs[:_MOST_OUTPUTS]:
        is_leak |= (
            _leak_classes(sample, pd.factorize(values)[0]) if is_classes else _leak_ranks(sample, ranks_of(values))
        )
    return is_leak


def _leak_classes(sample: Sample, classes: Integers) -> Booleans:
    sizes = np.bincount(classes)
    common = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    common = common[sizes[common] >= _FEWEST_ROWS_IN_CLASS]
    is_leak = np.zeros(len(sample.labels), bool)
    if len(common) < 2:
        return is_leak
    rows = np.flatnonzero(np.isin(classes, common))
    classes = np.unique(classes[rows], return_inverse=True)[1]
    width = max(_VALUES_PER_BLOCK // len(rows), 1)
    for start in range(0, len(is_leak), width):
        is_leak[start : start + width] = _gives_classes_away(
            sample.binned.codes[start : start + width, rows], BINS, classes
        )
    for position in np.flatnonzero(sample.binned.level_slot >= 0).tolist():
        levels, n_levels = sample.binned.column(position)
        is_leak[position] = _gives_classes_away(levels[np.newaxis, rows], n_levels, classes)[0]
    return is_leak


def _gives_classes_away(codes: Integers, n_bins: int, classes: Integers) -> Booleans:
    sizes = np.bincount(classes)
    cells = (codes + n_bins * np.arange(len(codes))[:, np.newaxis]) * len(sizes) + classes
    counts = np.bincount(cells.ravel(), minlength=len(codes) * n_bins * len(sizes)).reshape(len(codes), n_bins, -1)
    shares = counts / sizes
    # A row is predicted by the other rows of its bin, so that small bins cannot flatter a column.
    runner_up = np.sort(shares, axis=2)[:, :, -2:-1]
    is_right = (shares == shares.max(axis=2, keepdims=True)) & ((counts - 1) / sizes > runner_up)
    accuracy = (shares * is_right).sum(axis=1).mean(axis=1)
    is_recoding = np.count_nonzero(counts.sum(axis=2), axis=1) <= 2 * len(sizes)
    needed = np.where(is_recoding, _NEAR_COPY, _NEAR_COPY_OF_MANY_VALUES)

    unset = np.take_along_axis(counts, counts.sum(axis=2).argmax(axis=1)[:, np.newaxis, np.newaxis], axis=1)[:, 0]
    is_set = sizes - unset
    is_pure = is_set >= _PURE * is_set.sum(axis=1, keepdims=True)
    # Enough of the class, and far too many rows to be pure by chance
    is_telling = (is_set >= np.maximum(_COVERED * sizes, 20)) & (is_set * np.log(sizes / len(classes)) < -25)
    return np.asarray((accuracy >= needed) | (is_pure & is_telling).any(axis=1))


def _leak_ranks(sample: Sample, ranks: Floats) -> Booleans:
    n_rows, variance = len(ranks), max(ranks.var(), 1e-12)
    centred = ranks - 0.5
    counts, sums = sample.sums_by_bin(centred)
    means = sums / np.maximum(counts, 1)
    explained = (sums * means).sum(axis=1) / n_rows / variance
    unexplained = (1 - explained) * n_rows / np.maximum(n_rows - np.count_nonzero(counts, axis=1), 1)
    is_leak: Booleans = 1 - unexplained >= _NEAR_COPY_OF_RANKS
    for position in np.flatnonzero((explained > 0.75) & ~is_leak):  # A copy with a few rows changed
        codes = sample.binned.codes[position]
        errors = centred - pd.Series(centred).groupby(codes).transform("median").to_numpy()
        is_leak[position] = (
            1 - np.sort(errors**2)[: int(_MOST_ROWS * n_rows)].mean() / variance >= _NEAR_COPY_IN_MOST_ROWS
        )

    # Set only above or below some target: the rows with the column's most common value lie all to one side.
    usual = counts.argmax(axis=1)[:, np.newaxis]
    n_unset = np.take_along_axis(counts, usual, axis=1)[:, 0]
    gap = np.abs(np.take_along_axis(sums, usual, axis=1)[:, 0]) * n_rows / np.maximum(n_unset * (n_rows - n_unset), 1)
    has_both = (n_unset >= max(0.1 * n_rows, 20)) & (n_rows - n_unset >= 20)
    is_set_by_outcome = has_both & (0.5 + gap >= _PURE) & (np.count_nonzero(counts, axis=1) > 2)
    return np.asarray(is_leak | is_set_by_outcome)
