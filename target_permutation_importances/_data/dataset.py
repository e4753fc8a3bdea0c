"""The checked input of a call. Every entry point makes it here."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Integers, UserData
from .features import Features, as_features
from .target import Target, as_groups, as_target, as_weights


@dataclass(frozen=True, kw_only=True)
class Dataset:
    features: Features
    target: Target
    weights: Floats | None = None
    groups: Integers | None = None  # A code per row

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def n_columns(self) -> int:
        return len(self.features.labels)

    def take(self, rows: Integers) -> "Dataset":
        return Dataset(
            features=self.features.take_rows(rows),
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def without_weightless_rows(self) -> "tuple[Dataset, Integers | None]":
        """The rows with a weight above 0, and their positions unless that is all of them.

        Left in, the others would still lend their values to the shuffles.
        """
        if self.weights is None or self.weights.all():
            return self, None
        kept = np.flatnonzero(self.weights)
        return self.take(kept), kept


def make_dataset(X: UserData, y: UserData, *, sample_weight: UserData = None, groups: UserData = None) -> Dataset:
    features = as_features(X)
    return Dataset(
        features=features,
        target=as_target(y, features),
        weights=as_weights(sample_weight, features),
        groups=None if groups is None else as_groups(groups, features),
    )
