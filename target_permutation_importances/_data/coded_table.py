"""What is kept of a table that was read in batches."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._utils.arrays import Integers
from .binned import Binned


@dataclass(frozen=True, kw_only=True)
class CodedTable:
    binned: Binned
    sample: pd.DataFrame  # Some rows as they were, for the checks of the data
    sample_rows: Integers
    readable: dict[int, str]  # As in `TextColumns`
    untested: list[int]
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
