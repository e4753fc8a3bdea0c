"""Columns as small codes, which is all that the built-in methods need of them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.arrays import Booleans, Integers
from .meanings import Meaning
from .text.findings import TextFindings

BINS = 32


class Binned(NamedTuple):
    """A byte per cell for ordered columns and those of two levels. Other categories also have their levels."""

    codes: Integers  # uint8, columns x rows; all 0 for a column of more than BINS levels
    n_bins: Integers  # Per column; 1 means that it is constant
    has_missing: Booleans  # Per column: bin 0 holds the missing values
    is_ordered: Booleans  # Per column
    level_slot: Integers  # Per column: its row of `levels`, or -1
    levels: Integers  # int32, categories x rows
    n_levels: Integers  # Per row of `levels`
    binner: Any = None  # The `Binner` that made all these columns. It says what their codes stand for.
    fine: Integers | None = None  # Like `codes`, in the bins of its `FineCuts`, if a method needs them

    def take(self, columns: Integers) -> "Binned":
        """A copy of some columns."""
        is_category = self.level_slot[columns] >= 0
        slots = self.level_slot[columns][is_category]
        return Binned(
            codes=self.codes[columns],
            n_bins=self.n_bins[columns],
            has_missing=self.has_missing[columns],
            is_ordered=self.is_ordered[columns],
            level_slot=np.where(is_category, np.cumsum(is_category) - 1, -1),
            levels=self.levels[slots],
            n_levels=self.n_levels[slots],
        )

    def take_rows(self, rows: Integers | slice) -> "Binned":
        by_row = {name: own for name in ("codes", "levels", "fine") if (own := getattr(self, name)) is not None}
        if isinstance(rows, slice):
            return self._replace(**{name: own[:, rows] for name, own in by_row.items()})
        return self._replace(**{name: np.take(own, rows, axis=1) for name, own in by_row.items()})

    def column(self, position: int) -> tuple[Integers, int]:
        """A column's bins or levels, and how many there are."""
        slot = self.level_slot[position]
        if slot >= 0:
            return self.levels[slot], int(self.n_levels[slot])
        return self.codes[position], int(self.n_bins[position])


@dataclass(frozen=True, kw_only=True)
class CodedTable:
    """What is kept of a table that was read in batches."""

    binned: Binned
    sample: pd.DataFrame  # Some rows with their text read, for the checks of the data
    sample_rows: Integers
    text: TextFindings
    meanings: list[Meaning]  # Per column
    index: pd.Index | None = None  # The rows' labels, if a pandas input must match them

    @property
    def shape(self) -> tuple[int, int]:
        return self.binned.codes.shape[1], self.binned.codes.shape[0]

    def take_rows(self, rows: Integers) -> "CodedTable":
        """`rows` must be rising."""
        is_kept = np.isin(self.sample_rows, rows)
        sample_rows = np.searchsorted(rows, self.sample_rows[is_kept])
        return replace(
            self, binned=self.binned.take_rows(rows), sample=self.sample[is_kept], sample_rows=sample_rows, index=None
        )
