"""In a series, an honest lag of the target is nearly as close to it as a leak. Their changes tell them apart."""

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers, Label
from ..codes import value_codes
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import column_of
from ..ordered_values import as_floats
from ..structure.series import is_sorted_by_target
from .sample import Sample

_IN_STEP = 0.8  # A rank correlation of the changes


def is_like_the_last(sample: Sample) -> bool:
    """Whether the target is so like that of the row before that its lag could pass for a leak."""
    ranks = sample.target_ranks[0]
    is_like = np.mean(ranks[1:] * ranks[:-1]) > _IN_STEP
    return bool(is_like) and not is_sorted_by_target(sample, np.arange(len(ranks)))


def follow_changes(dataset: Dataset, outputs: list[Output], in_order: Integers, labels: list[Label]) -> list[Label]:
    """Those of the columns that change when a target does, more than after it has."""

    def follows(label: Label) -> bool:
        column = column_of(dataset.table, dataset.features.labels.index(label))
        for values, is_classes in outputs:
            is_number = not is_classes and value_codes(column)[2]
            own, of_target = (pd.Series(_changes(one, in_order, is_number)).rank() for one in (column, values))
            if own.nunique() < 2 or of_target.nunique() < 2:
                return True
            now, *before = (abs(own.corr(of_target.shift(lag))) for lag in range(3))
            if now > max(_IN_STEP, *before):
                return True
        return False

    return [label for label in labels if follows(label)]


def _changes(values: pd.Series, in_order: Integers, is_number: bool) -> Floats:
    if is_number:
        return np.diff(as_floats(values)[in_order])
    return np.asarray(np.diff(pd.factorize(values)[0][in_order]) != 0, np.float64)
