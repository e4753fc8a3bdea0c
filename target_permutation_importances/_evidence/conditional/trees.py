"""A small booster, for what the terms miss. It is our own, so that no optional library changes an answer."""

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..._utils.jit import kernel

N_BINS = 128
_DEPTH, _LEARNING_RATE, _FEWEST_ROWS_OF_A_LEAF = 5, 0.2, 8
_MOST_TREES, _PATIENCE = 100, 4
_LEAST_CORRELATION = 0.9  # With what overfitting leaves, so that it costs a real effect at most a tenth
_MOST_ROWS_FITTED = 40_000
_LEAST_GAIN = 1e-3  # Of the squared error
_CHANCE_GAIN = 3.84  # In rows' worth: what a single term must gain at the 5% level


def boosted(codes: Integers, values: Floats, weights: Floats, folds: Integers) -> Floats | None:
    """Predictions of `values` from columns x rows of codes; `None` if they beat 0 on held-out rows only by chance.

    Each fold's booster is fitted on the other folds. All stop together, and their predictions are averaged.
    """
    fitted = _rows_to_fit(len(values))
    splits = [(fitted[folds[fitted] != fold], fitted[folds[fitted] == fold]) for fold in range(folds.max() + 1)]
    values, weights = values.astype(np.float32), (weights / weights.mean()).astype(np.float32)
    left = np.tile(values, (len(splits), 1))
    buffers = _buffers(len(values))

    def error() -> float:
        return sum(float(own[held] ** 2 @ weights[held]) for own, (_, held) in zip(left, splits, strict=True))

    first_error = least_error = error()
    best, n_worse = None, 0
    for _ in range(_MOST_TREES):
        for own, (train, _) in zip(left, splits, strict=True):
            _add_tree(own, codes, weights, train, *buffers)
        n_worse += 1
        if (now := error()) < least_error - _LEAST_GAIN * first_error:
            best, least_error, n_worse = values - left.mean(axis=0), now, 0
        if n_worse >= _PATIENCE:
            break
    is_beyond_chance = (first_error - least_error) * len(fitted) > _CHANCE_GAIN * first_error
    return best if is_beyond_chance else None


def left_by_overfitting(codes: Integers, values: Floats, weights: Floats) -> Floats:
    """What a booster leaves of the very rows that it is fitted on."""
    left, weights = values.astype(np.float32), (weights / weights.mean()).astype(np.float32)
    rows, buffers = _rows_to_fit(len(values)), _buffers(len(values))
    whole = float((values * weights) @ values)
    for _ in range(_MOST_TREES):
        _add_tree(left, codes, weights, rows, *buffers)
        weighted = left * weights
        if weighted @ values < _LEAST_CORRELATION * np.sqrt((weighted @ left) * whole):
            break
    return left


def _rows_to_fit(n_rows: int) -> Integers:
    """Unsigned, which spares the kernel a check for negative indices."""
    return np.arange(0, n_rows, n_rows // _MOST_ROWS_FITTED + 1, dtype=np.uint32)


def _buffers(n_rows: int) -> tuple[Integers, Floats, Integers, Floats]:
    histograms = np.empty((2 ** (_DEPTH - 1), N_BINS, 2), np.float32)
    return np.empty(n_rows, np.uint8), histograms, np.empty((2**_DEPTH, 2), np.uint32), np.empty((2**_DEPTH, 2))


@kernel
def _add_tree(
    left: Floats,
    codes: Integers,
    weights: Floats,
    train: Integers,
    nodes: Integers,
    histograms: Floats,
    choices: Integers,
    sizes: Floats,
) -> None:
    """Grow one tree on the rows of `train`, level by level, and take its prediction off `left` in all rows."""
    for row in range(len(nodes)):
        nodes[row] = 0
    for level in range(_DEPTH):
        n_nodes = 1 << level
        for node in range(n_nodes):
            choices[node, 0], choices[node, 1], sizes[node, 0] = 0, N_BINS, 0  # No split; `sizes` has the gain.
        for column in range(len(codes)):
            for node in range(n_nodes):
                for code in range(N_BINS):
                    histograms[node, code, 0] = histograms[node, code, 1] = 0
            for row in train:
                own, code, weight = nodes[row], codes[column, row], weights[row]
                histograms[own, code, 0] += weight * left[row]
                histograms[own, code, 1] += weight
            for node in range(n_nodes):
                total = whole = below = size = 0.0
                for code in range(N_BINS):
                    total, whole = total + histograms[node, code, 0], whole + histograms[node, code, 1]
                for code in range(N_BINS):
                    below, size = below + histograms[node, code, 0], size + histograms[node, code, 1]
                    if (
                        histograms[node, code, 1] > 0
                        and _FEWEST_ROWS_OF_A_LEAF <= size <= whole - _FEWEST_ROWS_OF_A_LEAF
                    ):
                        gain = (below * whole - total * size) ** 2 / (size * (whole - size))
                        if gain > sizes[node, 0]:
                            choices[node, 0], choices[node, 1], sizes[node, 0] = column, code, gain
        for row in range(len(nodes)):
            own = nodes[row]
            nodes[row] = 2 * own + (codes[choices[own, 0], row] > choices[own, 1])

    for node in range(len(sizes)):
        sizes[node, 0], sizes[node, 1] = 0, 1
    for row in train:
        sizes[nodes[row], 0] += weights[row] * left[row]
        sizes[nodes[row], 1] += weights[row]
    for row in range(len(nodes)):
        left[row] -= _LEARNING_RATE * sizes[nodes[row], 0] / sizes[nodes[row], 1]
