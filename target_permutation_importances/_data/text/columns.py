"""A table's columns of text, as the built-in methods read them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label, Table
from ..._utils.text import listed
from ..binned import CodedTable
from ..codes import factorize, value_codes
from ..features import column_of
from ..notices import Notice
from .findings import TextFindings
from .labels import Spellings
from .reading import has_unread, is_text, read_distinct, spread_over_rows


@dataclass(frozen=True)
class TextColumns:
    """What was found, and by position each column as it was read. Labels become categories, to be hashed only once."""

    found: TextFindings
    columns: Mapping[int, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Table) -> "TextColumns":
        if isinstance(X, CodedTable):
            return cls(X.text)
        found, columns = TextFindings(), {}
        for position in _text_positions(X):
            if (column := _read_column(column_of(X, position), position, found)) is not None:
                columns[position] = column
        return cls(found, columns)

    def put_into(self, X: Table) -> Table:
        if not self.columns:
            return X
        frame = pd.DataFrame(X).copy(deep=False)
        for position, column in self.columns.items():
            frame.isetitem(position, column.array if column.dtype.kind != "f" else column.to_numpy())
        return frame

    def take(self, rows: Integers) -> "TextColumns":
        return replace(self, columns={position: column.iloc[rows] for position, column in self.columns.items()})


def _read_column(column: pd.Series, position: int, found: TextFindings) -> pd.Series | None:
    try:
        codes, distinct, is_ordered = value_codes(column)
    except TypeError:  # Lists, which a user's model may take. The binner refuses them by name.
        return None
    if is_ordered:
        return None
    coded, is_category = _Coded.of(column, codes, distinct), column.dtype == "category"
    found.consider(position, column.name, coded.distinct, coded.sizes, is_category=is_category)
    read = coded.read(position, found)
    return None if is_category and position not in [*found.forms, *found.merged, *found.with_gaps] else read


def read_sampled(
    column: pd.Series, position: int, found: TextFindings, sizes: Integers, *, is_category: bool
) -> pd.Series:
    """Some rows of a column whose levels have these sizes in all rows."""
    coded = _Coded.of(column, *factorize(column))
    found.consider(position, column.name, coded.distinct, sizes, is_category=is_category)
    read = coded.read(position, found)
    return column if read is None else read


class _Coded(NamedTuple):
    column: pd.Series
    codes: Integers
    distinct: pd.Index
    sizes: Integers

    @classmethod
    def of(cls, column: pd.Series, codes: Integers, distinct: pd.Index) -> "_Coded":
        return cls(column, codes, pd.Index(np.asarray(distinct, object), dtype=object), np.bincount(codes + 1)[1:])

    def read(self, position: int, found: TextFindings) -> pd.Series | None:
        if position in found.forms:
            values = read_distinct(self.distinct, found.forms[position])
            found.with_unread.extend([position] * has_unread(self.distinct, values))
            return spread_over_rows(values, self.codes, self.column)
        if position in found.untested or not is_text(pd.Series(self.distinct)):
            return None
        spellings = Spellings.of(self.distinct, self.sizes)
        found.note_spellings(position, spellings)
        return spellings.respelled(self.column, self.codes)


def untested_notices(positions: list[int], labels: list[Label]) -> list[Notice]:
    columns = [labels[position] for position in positions]
    message = (
        f"Not tested: {listed(columns)}. Most rows have a value of their own, and only values that repeat count. "
        "If such a column holds numbers or dates, convert it. If it is an ID or a name, drop it."
    )
    return [Notice("not_tested", columns, message)] if columns else []


def category_notices(X: Table, found: TextFindings, labels: list[Label]) -> list[Notice]:
    """For a user's model, which gets a category as it is. It may have its own way with text."""
    positions = sorted([*found.forms, *found.untested])
    return untested_notices([own for own in positions if column_of(X, own).dtype == "category"], labels)


def _text_positions(X: Table) -> Iterator[int]:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype] * X.shape[1]
    return (position for position, dtype in enumerate(dtypes) if dtype.kind in "OSUT")
