"""Columns that all but give the target away."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers
from ..binned import BINS
from .sample import Sample, ranks_of

_FEWEST_ROWS_IN_CLASS = 10
_MOST_CLASSES = 50
# A column alone predicts this share of every class, on average. A measurement must do better than a recoding
# of the classes, since honest ones come close: the best of the breast cancer data gets 0.91.
_NEAR_COPY, _NEAR_COPY_OF_MANY_VALUES = 0.945, 0.975
_NEAR_COPY_OF_RANKS, _NEAR_COPY_IN_MOST_ROWS, _MOST_ROWS = 0.955, 0.985, 0.95
# "Only set when it happened": this pure, in at least this share of the class's rows.
_PURE, _COVERED, _RATE_OF_OTHERS = 0.995, 0.5, 0.05
_FEWEST_PRESENT = 0.4  # A column with gaps is judged on its other rows, if they are this share.
_VALUES_PER_BLOCK = 2**18


def find_leaks(sample: Sample) -> Booleans:
    is_leak = np.zeros(len(sample.labels), bool)
    for values, is_classes in sample.outputs:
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
        block = slice(start, start + width)
        counts = _counts(sample.binned.codes[block, rows], BINS, classes)
        is_leak[block] = _gives_classes_away(counts, sample.binned.has_missing[block])
    for position in np.flatnonzero(sample.binned.level_slot >= 0).tolist():
        levels, n_levels = sample.binned.column(position)
        counts = _counts(levels[np.newaxis, rows], n_levels, classes)
        is_leak[position] = _gives_classes_away(counts, sample.binned.has_missing[[position]])[0]
    return is_leak


def _counts(codes: Integers, n_bins: int, classes: Integers) -> Integers:
    """Columns x bins x classes."""
    n_classes = classes.max() + 1
    cells = (codes + n_bins * np.arange(len(codes))[:, np.newaxis]) * n_classes + classes
    return np.bincount(cells.ravel(), minlength=len(codes) * n_bins * n_classes).reshape(len(codes), n_bins, -1)


def _gives_classes_away(counts: Integers, has_missing: Booleans) -> Booleans:
    counts = np.moveaxis(np.moveaxis(counts, 2, 0).copy(), 0, 2)  # Sums over a short innermost axis are slow.
    is_leak = _predicts_classes(counts) | _is_set_by_a_class(counts)
    fewest = np.maximum(_FEWEST_PRESENT * counts[0].sum(axis=0), _FEWEST_ROWS_IN_CLASS)
    has_gaps = has_missing & (counts[:, 1:].sum(axis=1) >= fewest).all(axis=1)
    if has_gaps.any():
        is_leak[has_gaps] |= _predicts_classes(counts[has_gaps, 1:])
    return is_leak


def _predicts_classes(counts: Integers) -> Booleans:
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / sizes
    # A row is predicted by the other rows of its bin, so that small bins cannot flatter a column.
    is_best = shares == shares.max(axis=2, keepdims=True)
    runner_up = (shares * ~is_best).max(axis=2, keepdims=True)
    is_right = is_best & (is_best.sum(axis=2, keepdims=True) == 1) & ((counts - 1) / sizes > runner_up)
    accuracy = (shares * is_right).sum(axis=1).mean(axis=1)
    is_recoding = np.count_nonzero(counts.sum(axis=2), axis=1) <= 2 * counts.shape[2]
    return np.asarray(accuracy >= np.where(is_recoding, _NEAR_COPY, _NEAR_COPY_OF_MANY_VALUES))


def _is_set_by_a_class(counts: Integers) -> Booleans:
    sizes = counts[0].sum(axis=0)
    unset = np.take_along_axis(counts, counts.sum(axis=2).argmax(axis=1)[:, np.newaxis, np.newaxis], axis=1)[:, 0]
    n_set = sizes - unset
    n_set_by_others = n_set.sum(axis=1, keepdims=True) - n_set
    # By rates too: beside a rare class, the common one has nearly all rows of any column.
    is_rare_in_others = n_set_by_others / (sizes.sum() - sizes) <= _RATE_OF_OTHERS * n_set / sizes
    is_pure = (n_set >= _PURE * (n_set + n_set_by_others)) & is_rare_in_others
    # Enough of the class, and far too many rows to be pure by chance
    is_telling = (n_set >= np.maximum(_COVERED * sizes, 20)) & (n_set * np.log(sizes / sizes.sum()) < -25)
    return np.asarray((is_pure & is_telling).any(axis=1))


def _leak_ranks(sample: Sample, ranks: Floats) -> Booleans:
    n_rows, variance = len(ranks), max(ranks.var(), 1e-12)
    centred = ranks - 0.5
    counts, sums = sample.sums_by_bin(centred)
    explained = _share_explained(counts, sums, n_rows * variance)
    is_leak: Booleans = explained >= _NEAR_COPY_OF_RANKS
    has_gaps = sample.binned.has_missing & (counts[:, 0] <= (1 - _FEWEST_PRESENT) * n_rows)
    if has_gaps.any():
        squares = (sample.binned.codes[has_gaps] > 0).astype(np.float64) @ centred**2
        is_leak[has_gaps] |= _share_explained(counts[has_gaps, 1:], sums[has_gaps, 1:], squares) >= _NEAR_COPY_OF_RANKS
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


def _share_explained(counts: Floats, sums: Floats, squares: Floats | float) -> Floats:
    """Of the variance, by each column's bins, corrected for their number. `squares` is the sum over the same rows."""
    n_rows = counts.sum(axis=1)
    within = squares - (sums**2 / np.maximum(counts, 1)).sum(axis=1)
    whole = squares - sums.sum(axis=1) ** 2 / n_rows
    unexplained = np.divide(within, whole, out=np.ones(len(counts)), where=whole > 1e-9 * n_rows)
    return np.asarray(1 - unexplained * n_rows / np.maximum(n_rows - np.count_nonzero(counts, axis=1), 1))
