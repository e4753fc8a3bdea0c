"""Text and category columns in which most rows have a value of their own, so that levels cannot be tested.

Such a column is often numbers or dates that were read as text. pandas' own converters are tried, and no others.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.arrays import Integers, Label, Table
from .._utils.text import listed
from .binned import CodedTable
from .features import column_of, value_codes
from .notices import Notice

_NEARLY_ALL = 0.9
_FEWEST_ROWS = 20  # On fewer, an ordinary category may have no value twice.
_ROWS_PER_LEVEL_TO_READ = 2.5  # With fewer rows for each, levels say too little.
_ROWS_TO_TRY = 1000


def _as_numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(object), errors="coerce").astype(np.float64)


def _as_dates(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column.astype(object), format="ISO8601", errors="coerce", utc=True)


READERS: dict[str, Callable[[pd.Series], pd.Series]] = {"numbers": _as_numbers, "dates": _as_dates}


class TextColumns(NamedTuple):
    readable: dict[int, str]  # By position, the key in READERS
    untested: list[int]

    def read(self, X: Table) -> Table:
        """`X` with the readable columns converted. What cannot be read in them becomes missing."""
        if not self.readable or isinstance(X, CodedTable):
            return X
        frame = pd.DataFrame(X).copy(deep=False)
        for position, kind in self.readable.items():
            frame.isetitem(position, READERS[kind](frame.iloc[:, position]))
        return frame

    def summary(self, labels: list[Label]) -> list[str]:
        names = {kind: [labels[position] for position, own in self.readable.items() if own == kind] for kind in READERS}
        return [f"Text read as {kind}: {listed(columns)}" for kind, columns in names.items() if columns]

    def notices(self, labels: list[Label]) -> list[Notice]:
        columns = [labels[position] for position in self.untested]
        message = (
            f"Not tested: {listed(columns)}. Most rows have a value of their own, and only values that repeat count. "
            "If such a column holds numbers or dates, convert it. If it is an ID or a name, drop it."
        )
        return [Notice("not_tested", columns, message)] if columns else []

    def consider(self, position: int, sizes: Integers, values: pd.Series, *, is_category: bool) -> None:
        """Judge a column without an order, from the sizes of its levels and some or all of its values."""
        # The most common value may be a marker such as "?". It must not hide that the rest are all different.
        n_rows = sizes.sum() - sizes.max(initial=0) + 1
        if n_rows < _FEWEST_ROWS or len(sizes) < n_rows / _ROWS_PER_LEVEL_TO_READ:
            return
        is_mostly_alone = np.count_nonzero(sizes == 1) > n_rows / 2
        if is_category and not is_mostly_alone:  # Its levels were declared, and can be tested.
            return
        kind = _reader_of(values.dropna())
        if kind is not None:
            self.readable[position] = kind
        elif is_mostly_alone:
            self.untested.append(position)


def find_text_columns(X: Table) -> TextColumns:
    if isinstance(X, CodedTable):
        return TextColumns(X.readable, X.untested)
    found = TextColumns({}, [])
    for position in _text_positions(X):
        column = column_of(X, position)
        try:
            codes, _, is_ordered = value_codes(column)
        except TypeError:  # Lists, which a user's model may take. The binner refuses them by name.
            continue
        if not is_ordered:
            found.consider(position, np.bincount(codes[codes >= 0]), column, is_category=column.dtype == "category")
    return found


def category_notices(X: Table, found: TextColumns, labels: list[Label]) -> list[Notice]:
    """For a user's model, which gets a category as it is. It may have its own way with text."""
    positions = sorted([*found.readable, *found.untested])
    categories = [position for position in positions if column_of(X, position).dtype == "category"]
    return TextColumns({}, categories).notices(labels)


def _text_positions(X: Table) -> Iterator[int]:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    return (position for position, dtype in enumerate(dtypes) if dtype.kind in "OSUT")


def _reader_of(present: pd.Series) -> str | None:
    """Judged on the distinct values, so that one marker for "unknown" counts once, however many rows have it."""
    distinct = present.drop_duplicates()
    tried = distinct.iloc[:: max(len(distinct) // _ROWS_TO_TRY, 1)]
    return next((kind for kind, read in READERS.items() if read(tried).notna().mean() >= _NEARLY_ALL), None)
