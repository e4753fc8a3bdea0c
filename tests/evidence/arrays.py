"""Targets for the scan's parts, straight from arrays."""

import numpy as np

from target_permutation_importances._data.strata import Strata
from target_permutation_importances._evidence.scan.targets import Numbers


def standard(values):
    values = np.asarray(values, float)
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def numbers(*dimensions):
    values = standard(dimensions).astype(np.float32)
    ones = np.ones(values.shape[1], np.float32)
    return Numbers(values, moving=ones, staying=ones, baseline=Strata(np.zeros(len(ones), np.uint8)), prior=1, sign=1)


def residual_of(*dimensions):
    return numbers(*dimensions).residual()
