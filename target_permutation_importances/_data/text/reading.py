"""Find the form of some text, and read it in that form. Only distinct values are parsed."""

import re
from numbers import Real

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label
from ..codes import factorize
from ..names import is_name_of_id
from .forms import Form, UnclearTextError
from .labels import GAPS_AMONG_VALUES, UNIT_WITH_CASE, tidied
from .numbers import as_numbers, form_of_numbers
from .times import as_dates, as_durations, form_of_dates, form_of_durations

_VALUES_TRIED = 300, 100_000  # The second if the first leave the form open
_ENDINGS_TRIED, _OF_A_NUMBER = 6, "0123456789.,-$ "
_WITH_TEXT = "string", "bytes", "mixed", "mixed-integer"
_FLAGS = {"true": True, "false": False}
_INFINITIES = {"inf", "-inf", "+inf"}
_HAS_A_DIGIT = re.compile(r"\d")
_FEW_VALUES, _MOST_VALUES_OF_A_MEASURE, _DIGITS_OF_A_CODE = 10, 100, 5


def is_text(column: pd.Series) -> bool:
    """Whether it may hold text. A category does if its levels do."""
    dtype = column.dtype
    values = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else column
    return values.dtype.kind in "OSUT" and pd.api.types.infer_dtype(values) in _WITH_TEXT


def find_form(distinct: pd.Index, earlier: Form | None = None) -> Form | None:
    """`None` for labels. Raises `UnclearTextError`, unless `earlier`, the form of earlier rows, settles the doubt."""
    some = distinct[:: len(distinct) // _VALUES_TRIED[0] + 1]
    try:
        form = _form_of(some, earlier)
        # Another unit may have few values, as the kilograms among grams do.
        if form is not None and form.unit and len(unseen := _with_other_endings(distinct, some)):
            form = _form_of(some.append(unseen), earlier)
        return form
    except UnclearTextError:
        return _form_of(distinct[:: len(distinct) // _VALUES_TRIED[1] + 1], earlier)


def _with_other_endings(distinct: pd.Index, some: pd.Index) -> pd.Index:
    """A value for each of a few endings that `some` lacks."""
    seen = {str(value).lstrip(_OF_A_NUMBER) for value in some.tolist()}
    by_ending = {str(value).lstrip(_OF_A_NUMBER): value for value in distinct.tolist()}
    return pd.Index([value for ending, value in by_ending.items() if ending not in seen][:_ENDINGS_TRIED], dtype=object)


def _form_of(distinct: pd.Index, earlier: Form | None) -> Form | None:
    texts = [text for text in _texts(distinct) if text not in GAPS_AMONG_VALUES and text not in _INFINITIES]
    if texts and _FLAGS.keys() >= set(texts):
        return Form("flag")
    if 2 * sum(_HAS_A_DIGIT.search(text) is not None for text in texts) <= len(texts):
        return None
    _refuse_units_told_apart_by_case(distinct)
    return form_of_numbers(texts, earlier) or form_of_dates(texts, earlier) or form_of_durations(texts)


def _refuse_units_told_apart_by_case(distinct: pd.Index) -> None:
    units = {parts[1] for value in distinct.tolist() if (parts := UNIT_WITH_CASE.fullmatch(str(value)))}
    for unit in sorted(units):
        other = unit[0] + "b" if unit[1] == "B" else "m" + unit[1]
        if other != unit and other in units:
            raise UnclearTextError(f"has numbers in several units ({unit!r}, {other!r}). Convert them to one.")


def are_codes(name: Label, distinct: pd.Index) -> bool:
    """Whether these digits, which repeat, name things. pandas reads plain numbers, so somebody made these text."""
    texts = _texts(distinct[: _VALUES_TRIED[0]])
    digits = [text for text in texts if text.isdecimal()]
    if not digits or any(text not in GAPS_AMONG_VALUES for text in texts if not text.isdecimal()):
        return False
    if len(distinct) > _FEW_VALUES and any(len(text) > 1 and text[0] == "0" for text in digits):
        return True
    if len(digits) < len(texts):  # A marker for gaps made them text.
        return False
    numbers = set(map(int, digits))
    is_numbering = min(numbers) <= 1 and max(numbers) - min(numbers) < len(numbers)
    are_long = min(map(len, digits)) >= _DIGITS_OF_A_CODE
    is_few_or_many = not _FEW_VALUES < len(distinct) <= _MOST_VALUES_OF_A_MEASURE
    return is_numbering or are_long or is_few_or_many or is_name_of_id(name)


def read_distinct(distinct: pd.Index, form: Form) -> pd.Series:
    """What cannot be read is missing."""
    texts = _texts(distinct)
    if form.kind == "date":
        return as_dates(texts, form).dt.tz_localize(None)
    if form.kind == "duration":
        return as_durations(texts)
    if form.kind == "flag":
        return pd.Series([_FLAGS.get(text) for text in texts], dtype="boolean")
    numbers = as_numbers(texts, form)
    if distinct.dtype == object:  # A spreadsheet gives real numbers beside its text.
        is_number = np.array([isinstance(value, Real) for value in distinct], bool)
        numbers[is_number] = distinct[is_number].to_numpy(np.float64)
    return pd.Series(numbers)


def read(column: pd.Series, form: Form) -> pd.Series:
    codes, distinct = factorize(column)
    return spread_over_rows(read_distinct(distinct, form), codes, column)


def spread_over_rows(values: pd.Series, codes: Integers, like: pd.Series) -> pd.Series:
    source = values.to_numpy() if values.dtype.kind == "f" else values.array
    return pd.Series(pd.api.extensions.take(source, codes, allow_fill=True), like.index, name=like.name, copy=False)


def has_unread(distinct: pd.Index, values: pd.Series) -> bool:
    """Whether something was lost that marks no gap."""
    return not GAPS_AMONG_VALUES.issuperset(_texts(distinct[values.isna().to_numpy()]))


def _texts(distinct: pd.Index) -> list[str]:
    return [tidied(value).lower() for value in distinct.tolist()]
