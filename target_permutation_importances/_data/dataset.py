"""The checked input of a call. Every entry point makes it here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers, UserData
from .binned import CodedTable
from .features import Features, as_features
from .named_columns import Arguments, take_named_columns
from .notices import Notice
from .target import Target, alignment_notices, as_groups, as_target, as_weights, label_notices
from .text_columns import TextColumns, find_text_columns


@dataclass(frozen=True, kw_only=True)
class Dataset:
    features: Features
    target: Target
    weights: Floats | None = None
    groups: Integers | None = None  # A code per row
    notices: tuple[Notice, ...] = ()  # About how the input was given
    has_weight: Booleans | None = None  # Per row of the input, if those of weight 0 were left out

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def n_columns(self) -> int:
        return len(self.features.labels)

    @cached_property
    def text_columns(self) -> TextColumns:
        """How the built-in models read this data's text. A user's model gets it as it is."""
        return find_text_columns(self.features.values)

    def in_memory(self) -> "Dataset":
        """Of a table that was read in batches, the sample whose values were kept. Else all of the data."""
        table = self.features.values
        if not isinstance(table, CodedTable):
            return self
        part = self.take(table.sample_rows)
        return replace(part, features=replace(part.features, values=table.sample))

    def take(self, rows: Integers) -> "Dataset":
        return replace(
            self,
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
        return replace(self.take(kept), has_weight=self.weights > 0), kept


def make_dataset(X: UserData, y: UserData, *, sample_weight: UserData = None, groups: UserData = None) -> Dataset:
    X, y, sample_weight, groups = take_named_columns(Arguments(X, y, sample_weight, groups))
    features = as_features(X)
    target = as_target(y, features)
    weights = as_weights(sample_weight, features)
    group_codes = None if groups is None else as_groups(groups, features)
    notices = label_notices(target)
    for name, given in (("y", y), ("sample_weight", sample_weight), ("groups", groups)):
        notices += alignment_notices(name, given, features)
    return Dataset(features=features, target=target, weights=weights, groups=group_codes, notices=tuple(notices))
