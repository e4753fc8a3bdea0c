"""Fit the errors too closely on purpose, with small boosted trees.

A target with steps and corners has detail that is too fine for any honest fit, and a column may follow that detail too.
Trees that learn it by heart take most of it out, and little of a real effect.
"""

import numpy as np

from ..._utils.arrays import Floats, Integers
from ..._utils.jit import kernel

N_BINS = 128
_DEPTH, _LEARNING_RATE, _FEWEST_ROWS_OF_A_LEAF = 5, 0.2, 8
_MOST_TREES = 100


def overfit(codes: Integers, values: Floats, weights: Floats, *, share: float, gauge: Floats) -> Floats:
    """A fit to `values` from columns x rows of codes, which costs a real effect about this share of its square.

    That cost is measured with the weights `gauge`.
    """
    left, weights = values.astype(np.float32), (weights / weights.mean()).astype(np.float32)
    nodes, histograms = np.empty(len(left), np.uint8), np.empty((2 ** (_DEPTH - 1), N_BINS, 2), np.float32)
    choices, sizes = np.empty((2**_DEPTH, 2), np.uint32), np.empty((2**_DEPTH, 2))
    whole = float((values * gauge) @ values)
    for _ in range(_MOST_TREES):
        _add_tree(left, codes, weights, nodes, histograms, choices, sizes)
        weighted = left * gauge
        if float(weighted @ values) ** 2 <= (1 - share) * float(weighted @ left) * whole:
            break
    return np.asarray(values - left)


@kernel
def _add_tree(
    left: Floats,
    codes: Integers,
    weights: Floats,
    nodes: Integers,
    histograms: Floats,
    choices: Integers,
    sizes: Floats,
) -> None:
    """Grow one tree, level by level, and take its prediction off `left`."""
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
            for row in range(len(nodes)):
                at, code, weight = nodes[row], codes[column, row], weights[row]
                histograms[at, code, 0] += weight * left[row]
                histograms[at, code, 1] += weight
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
            at = nodes[row]
            nodes[row] = 2 * at + (codes[choices[at, 0], row] > choices[at, 1])

    for node in range(len(sizes)):
        sizes[node, 0], sizes[node, 1] = 0, 1
    for row in range(len(nodes)):
        sizes[nodes[row], 0] += weights[row] * left[row]
        sizes[nodes[row], 1] += weights[row]
    for row in range(len(nodes)):
        left[row] -= _LEARNING_RATE * sizes[nodes[row], 0] / sizes[nodes[row], 1]
