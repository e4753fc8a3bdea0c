"""What is done to one batch, in each of the two passes. Nothing here depends on where batches begin and end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers, Label
from ..binning import apply_cuts, bounds_of
from ..codes import factorize
from ..fine_codes import FineCuts
from ..given import ColumnReader
from ..meanings import less_origin
from ..ordered_values import as_floats
from ..text.forms import Form
from ..text.labels import key_codes
from ..text.reading import read


class Surveyed(NamedTuple):
    n_rows: int
    sample: pd.DataFrame  # The features in the sampled rows, with ordered columns as floats
    bounds: Floats  # 3 x features: the least value, the greatest, and NaN if any is missing (else the least again)
    levels: dict[int, tuple[Integers, Integers]]  # For each text column: its codes, and the hashes of their values
    others: pd.DataFrame  # The target, the weights and the groups


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What the first pass learns of a batch."""

    features: list[Label]
    text: frozenset[int]
    others: list[Label]
    sample_rows: Integers
    origins: dict[Label, Any]  # Taken off the columns whose values a float cannot tell apart

    def shifted(self, batch: pd.DataFrame) -> pd.DataFrame:
        batch = batch.copy(deep=False) if self.origins else batch
        for name in (name for name in self.origins if name in batch):
            batch[name] = less_origin(batch[name], self.origins[name])
        return batch

    def reader(self, shifted: pd.DataFrame, forms: dict[int, Form]) -> ColumnReader:
        """The batch need have only the columns that are read. Its text may have been read already."""

        def numbers(position: int) -> Floats:
            column = shifted[self.features[position]]
            return as_floats(
                read(column, forms[position]) if position in forms and column.dtype.kind == "O" else column
            )

        return numbers

    def __call__(self, batch: pd.DataFrame, start: int) -> Surveyed:
        batch = self.shifted(batch)
        rows = self.sample_rows[slice(*np.searchsorted(self.sample_rows, [start, start + len(batch)]))] - start
        sample, levels, bounds = {}, {}, np.zeros((3, len(self.features)))
        for position, name in enumerate(self.features):
            if position in self.text:
                codes, hashes = hashed_levels(batch[name])
                levels[position] = codes.astype(np.min_scalar_type(-len(hashes) - 1)), hashes
                bounds[2, position] = np.nan if (codes < 0).any() else 0
                sample[name] = pd.Series(np.asarray(batch[name].iloc[rows], object), dtype=object)
            else:
                values = as_floats(batch[name])
                bounds[:, position] = bounds_of(values)
                sample[name] = values[rows]
        return Surveyed(
            len(batch), pd.DataFrame(sample), bounds, levels, batch[self.others].reset_index(drop=True).copy()
        )


class Coded(NamedTuple):
    codes: Integers  # A coding's columns x rows, like the next
    fine: Integers | None
    values: dict[int, Floats]  # Of the columns that are kept as values


@dataclass(frozen=True, kw_only=True)
class Coding:
    """Codes some of the ordered columns. The text columns' levels are known from the survey."""

    survey: Survey
    forms: dict[int, Form]
    cuts: dict[int, Floats]  # By position
    kept_as_values: Sequence[int] = ()  # Positions
    fine: FineCuts | None = None

    @property
    def names(self) -> list[Label]:
        """The columns that it reads."""
        return [self.survey.features[position] for position in sorted({*self.cuts, *self.kept_as_values})]

    def __call__(self, batch: pd.DataFrame, start: int) -> Coded:
        batch = self.survey.shifted(batch)
        numbers = self.survey.reader(batch, self.forms)
        values = {position: numbers(position) for position in self.kept_as_values}
        return Coded(self.of_shifted(batch), self.fine_codes(batch), values)

    def fine_codes(self, shifted: pd.DataFrame) -> Integers | None:
        if self.fine is None:
            return None
        numbers, codes = self.survey.reader(shifted, self.forms), np.empty((len(self.cuts), len(shifted)), np.uint8)
        for place, position in enumerate(self.cuts):
            codes[place] = self.fine.codes(np.array(numbers(position), ndmin=2), [position])[0]
        return codes

    def of_shifted(self, batch: pd.DataFrame) -> Integers:
        numbers, codes = self.survey.reader(batch, self.forms), np.empty((len(self.cuts), len(batch)), np.uint8)
        for place, (position, cuts) in enumerate(self.cuts.items()):
            codes[place] = apply_cuts(np.array(numbers(position), ndmin=2), cuts[np.newaxis])[0]
        return codes


def hashed_levels(column: pd.Series) -> tuple[Integers, Integers]:
    """A code per row, -1 if missing, and the hash of each code's label, whatever its spelling or dtype."""
    codes, distinct = factorize(column)
    of_spellings, keys = key_codes(distinct.tolist())
    return np.append(of_spellings, -1)[codes], pd.util.hash_array(np.asarray(keys, object), categorize=False)
