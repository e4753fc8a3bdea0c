"""Tables and residuals for the scan's parts, straight from arrays."""

import numpy as np
import pandas as pd

from target_permutation_importances._data.binning import bin_columns
from target_permutation_importances._data.encoded_target import Output
from target_permutation_importances._data.sharded.shards import Shard
from target_permutation_importances._data.sharded.table import ShardedTable
from target_permutation_importances._evidence.scan.fit import AdditiveFit
from target_permutation_importances._evidence.scan.targets import Means, Numbers, weights_of
from target_permutation_importances._execution.progress import Progress


def standard(values):
    values = np.asarray(values, float)
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def fit_of(X, *dimensions, is_about_mean=False):
    """Of a table of one shard whose target has these dimensions, as they are. `X` may be binned already."""
    values = standard(dimensions).astype(np.float32)
    binned = X if hasattr(X, "n_bins") else bin_columns(X)
    shard = Shard(binned=binned, outputs=[Output(pd.Series(values[0]), is_classes=False)])
    parts = (lambda _: values,)
    target = Means(parts=parts, staying=weights_of, lowest=values.min()) if is_about_mean else Numbers(parts=parts)
    return AdditiveFit(ShardedTable.of_one_shard(shard, Progress(is_shown=False)), [target])


def residual_of(fit):
    residuals = fit.residuals()
    return residuals.in_sample(residuals.table.examples)[0]
