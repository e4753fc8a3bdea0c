"""Columns that might say which group a row is in, or when it was."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..._utils.arrays import Array, Floats, Integers, Label
from ..codes import value_codes
from ..names import is_name_of_id, is_name_of_row_number, is_name_of_time, words_in
from ..ordered_values import as_floats, kind_of
from ..text.forms import UnclearTextError
from ..text.reading import find_form, read_distinct

_MOSTLY_DISTINCT, _ROWS_PER_VALUE = 0.75, 3
_FIRST_MONTH = 190001
_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
_MOST_UNEVEN = 0.15


@dataclass(frozen=True)
class Calendar:
    """The label of a time that is spread over several columns, such as the year, the month and the day."""

    parts: tuple[Label, ...]

    @classmethod
    def among(cls, labels: list[Label]) -> "Calendar | None":
        by_unit = {words[0]: label for label in labels if isinstance(label, str) and len(words := words_in(label)) == 1}
        parts = tuple(by_unit[unit] for unit in _UNITS if unit in by_unit)
        return cls(parts) if len(parts) > 1 else None


@dataclass(frozen=True)
class Key:
    """A column in some rows."""

    label: Label
    codes: Integers  # In the order of the values. Rows without a value share the last code.
    numbers: Floats | None  # Per code, if the values have an order
    is_date: bool
    has_gaps: bool

    @classmethod
    def of(cls, label: Label, column: pd.Series | Array) -> "Key":
        if (
            isinstance(column.dtype, np.dtype)
            and column.dtype.kind in "iuf"
            and (close := _close_numbers(np.asarray(column)))
        ):
            return cls(label=label, codes=close[0], numbers=close[1], is_date=False, has_gaps=False)
        column = pd.Series(column)
        codes, distinct, is_ordered = value_codes(column)
        values = pd.Series(distinct)
        if not is_ordered:
            values = _converted(distinct.astype(object))
            is_ordered = values.dtype != object
            sortable = values if is_ordered else np.array([repr(value) for value in values], object)
            ranks, values = pd.factorize(sortable, sort=True)
            codes, values = np.append(ranks, -1)[codes], pd.Series(values)
        values = _digits_as_dates(values)
        return cls(
            label=label,
            codes=np.where(codes < 0, len(values), codes),
            numbers=as_floats(values).astype(np.float64) if is_ordered else None,
            is_date=is_ordered and values.dtype.kind not in "iuf" and kind_of(values) == "date",
            has_gaps=bool((codes < 0).any()),
        )

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)

    @property
    def n_levels(self) -> int:
        return len(self.sizes)

    @cached_property
    def order(self) -> Integers:
        """Rows with one value come in no order, so that the file's says nothing for this key."""
        mixed = np.random.default_rng(0).permutation(len(self.codes))
        return np.asarray(mixed[np.argsort(self.codes[mixed], kind="stable")])

    @cached_property
    def is_named_as_time(self) -> bool:
        return self.numbers is not None and (
            self.is_date or isinstance(self.label, Calendar) or is_name_of_time(self.label)
        )

    @cached_property
    def is_named_as_id(self) -> bool:
        return not self.is_named_as_time and is_name_of_id(self.label)

    @property
    def is_named_as_row_number(self) -> bool:
        """It tells of a file that the table may have left behind, and of no time."""
        return not self.is_named_as_time and is_name_of_row_number(self.label)

    @property
    def is_even(self) -> bool:
        """Periods and IDs fill their range evenly, and measures seldom do."""
        return self.unevenness < _MOST_UNEVEN

    @cached_property
    def unevenness(self) -> float:
        """The largest gap between a value's share of the rows below it and its place in the range."""
        if self.numbers is None or len(self.numbers) < 2 or not 0 < np.ptp(self.numbers / 2) < np.inf:
            return 1
        shares = (self.sizes.cumsum() - self.sizes / 2)[: len(self.numbers)] / len(self.codes)
        places = (self.numbers - self.numbers[0]) / (self.numbers[-1] - self.numbers[0])
        places = (places * (len(places) - 1) + 0.5) / len(places)
        return float(np.abs(shares - places).max())

    @property
    def counts_rows(self) -> bool:
        if self.numbers is None or self.n_levels < len(self.codes) or self.is_date:
            return False
        steps = np.diff(self.numbers)
        return bool(np.mean(steps == steps.min()) > 0.9)

    @property
    def has_ties(self) -> bool:
        return self.n_levels < _MOSTLY_DISTINCT * len(self.codes)

    @property
    def is_torn(self) -> bool:
        """In an even sample of a large table, it has too few rows of each value to be judged."""
        return self.n_levels * _ROWS_PER_VALUE > len(self.codes)

    @property
    def stands_together(self) -> bool:
        return bool(np.count_nonzero(np.diff(self.codes)) < 1.1 * self.n_levels)


def columns_in(labels: tuple[Label, ...]) -> tuple[Label, ...]:
    return tuple(part for label in labels for part in (label.parts if isinstance(label, Calendar) else [label]))


def joined(*each: Integers) -> Integers:
    """A code for each combination, in their order."""
    codes = each[0]
    for own in each[1:]:
        codes = np.unique(codes.astype(np.int64) * (int(own.max()) + 1) + own, return_inverse=True)[1]
    return codes


def is_function_of(codes: Integers, others: Integers) -> bool:
    """Whether rows that agree in `others` agree in `codes`."""
    some = np.empty(others.max() + 1, codes.dtype)
    some[others] = codes
    return bool(np.mean(some[others] == codes) > 0.98)


def _close_numbers(values: Array) -> tuple[Integers, Floats] | None:
    """The codes and the distinct values of whole numbers that lie close together, which need no hashing."""
    least, most = float(values.min()), float(values.max())
    if (
        not (abs(least) < _FIRST_MONTH and most - least < 4 * len(values))
        or ((whole := values.astype(np.int64)) != values).any()
    ):
        return None
    whole -= int(least)
    is_taken = np.bincount(whole) > 0
    return (is_taken.cumsum() - 1)[whole], np.flatnonzero(is_taken) + least


def _digits_as_dates(distinct: pd.Series) -> pd.Series:
    """Such as 20240131 or 202401, if all are."""
    if distinct.dtype.kind not in "iuf" or len(distinct) == 0 or distinct.min() < _FIRST_MONTH:
        return distinct
    for digits, pattern in ((6, "%Y%m"), (8, "%Y%m%d")):
        if (
            19 <= distinct.min() / 10 ** (digits - 2) <= distinct.max() / 10 ** (digits - 2) < 21
            and not (distinct % 1).any()
        ):
            dates = pd.to_datetime(distinct.astype(np.int64).astype(str), format=pattern, errors="coerce")
            return distinct if dates.hasnans else dates
    return distinct


def _converted(distinct: pd.Index) -> pd.Series:
    """As numbers or as dates, if all the text is. Codes such as "007" have an order as keys, though not as columns."""
    try:
        form = find_form(distinct)
    except UnclearTextError:
        form = None
    values = None if form is None else read_distinct(distinct, form)
    return pd.Series(distinct, dtype=object) if values is None or values.hasnans else values
