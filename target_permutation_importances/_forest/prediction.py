"""Predict with the tree that was grown last."""

import numpy as np

from .._utils.arrays import Floats, Integers
from .._utils.jit import kernel
from .bagging import total_of
from .histograms import target_of, weight_of
from .trees import CHILD, COLUMN, OFFSET, START, STOP


@kernel
def add_predictions(
    offsets: Integers, packed: Integers, nodes: Integers, rows: Integers, scale: float, sums: Floats
) -> None:
    """Add the prediction for each of `rows` to `sums`, which is dimensions x all rows."""
    means = np.empty((len(nodes), len(packed)))
    for node in range(len(nodes)):
        if nodes[node, CHILD] == 0:
            for target in range(len(packed)):
                total = total_of(packed[target][nodes[node, START] : nodes[node, STOP]])
                means[node, target] = target_of(total) / weight_of(total) / scale
    for row in rows:
        node = 0
        while nodes[node, CHILD]:
            offset = offsets[nodes[node, COLUMN], row]
            node = nodes[node, CHILD] + (offset > nodes[node, OFFSET])
        for target in range(len(packed)):
            sums[target, row] += means[node, target]
