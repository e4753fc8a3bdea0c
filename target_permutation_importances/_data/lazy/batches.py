"""What is done to one batch, in each of the two passes. Nothing here depends on where batches begin and end."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers, Label
from ..binning import Binner, apply_cuts, bounds_of
from ..features import factorize
from ..ordered_values import as_floats
from ..text_columns import READERS


class Surveyed(NamedTuple):
    n_rows: int
    sample: pd.DataFrame  # The features in the sampled rows, with ordered columns as floats
    bounds: Floats  # 3 x features: the least value, the greatest, and NaN if any is missing (else the least again)
    levels: dict[int, tuple[Integers, Integers]]  # For each text column: its codes, and the hashes of their values
    others: pd.DataFrame  # The target, the weights and the groups


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The first pass."""

    features: list[Label]
    text: frozenset[int]
    others: list[Label]
    sample_rows: Integers
    origins: dict[Label, Any]  # Taken off the columns whose values a float cannot tell apart

    def shifted(self, batch: pd.DataFrame) -> pd.DataFrame:
        batch = batch.copy(deep=False) if self.origins else batch
        for name, origin in self.origins.items():
            column = batch[name]
            is_after = (column >= origin).fillna(True)  # Unsigned numbers have no negative differences.
            after, before = column.where(is_after, origin) - origin, origin - column.mask(is_after, origin)
            batch[name] = as_floats(after) - as_floats(before)
        return batch

    def __call__(self, batch: pd.DataFrame, start: int) -> Surveyed:
        batch = self.shifted(batch)
        rows = self.sample_rows[slice(*np.searchsorted(self.sample_rows, [start, start + len(batch)]))] - start
        sample, levels, bounds = {}, {}, np.zeros((3, len(self.features)))
        for position, name in enumerate(self.features):
            if position in self.text:
                codes, hashes = hashed_levels(batch[name])
                levels[position] = codes.astype(np.min_scalar_type(-len(hashes) - 1)), hashes
                sample[name] = pd.Series(np.asarray(batch[name].iloc[rows], object), dtype=object)
            else:
                values = as_floats(batch[name])
                bounds[:, position] = bounds_of(values)
                sample[name] = values[rows]
        return Surveyed(
            len(batch), pd.DataFrame(sample), bounds, levels, batch[self.others].reset_index(drop=True).copy()
        )


@dataclass(frozen=True, kw_only=True)
class Coding:
    """The second pass. It codes the ordered columns; the text columns' levels are known from the first."""

    survey: Survey
    readable: dict[int, str]
    binner: Binner

    def __call__(self, batch: pd.DataFrame, start: int) -> Integers:
        return self.of_shifted(self.survey.shifted(batch))

    def of_shifted(self, batch: pd.DataFrame) -> Integers:
        """Features x rows."""
        codes = np.empty((len(self.survey.features), len(batch)), np.uint8)
        for position, values in enumerate(as_numbers(batch, self.survey, self.readable)):
            codes[position] = apply_cuts(np.array(values, ndmin=2), self.binner.cuts[[position]])[0]
        return codes


def as_numbers(batch: pd.DataFrame, survey: Survey, readable: dict[int, str]) -> Iterator[Floats]:
    """Each feature, with zeros in place of levels."""
    for position, name in enumerate(survey.features):
        if position in readable:
            yield as_floats(READERS[readable[position]](batch[name]))
        else:
            yield np.zeros(len(batch), np.float32) if position in survey.text else as_floats(batch[name])


def hashed_levels(column: pd.Series) -> tuple[Integers, Integers]:
    """A code per row, -1 if missing, and the hash of each code's value."""
    codes, distinct = factorize(column)
    return codes, pd.util.hash_array(np.asarray(distinct, object), categorize=False)


def joined_bounds(bounds: list[Floats]) -> Floats:
    least, greatest, gaps = np.array(bounds).transpose(1, 0, 2)
    return np.array([np.fmin.reduce(least), np.fmax.reduce(greatest), gaps.min(axis=0)])
