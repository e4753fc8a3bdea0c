"""Numbers with a unit, a currency or separators."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats
from ..._utils.text import listed
from .forms import NEARLY_ALL, Form, UnclearTextError

_MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_PARTS = re.compile(
    rf"""'?(?P<bound>[<>≤≥~]=?\ ?)?(?P<bracket>\()?(?P<sign>[{_MINUS}+])?\ ?
    (?P<currency>[a-z]{{0,2}}[$£¥₹€₩₽₺]|usd|eur|gbp|chf|jpy|inr|cad|aud|rs\.?|kr\.?)?\ ?(?P<inner_sign>[{_MINUS}])?
    (?P<digits>[.,]?\d(?:[\d.,{_SPACERS}]*\d)?\.?)(?P<exponent>e[-+]?\d+)?(?P<plus>\+)?\ ?
    (?P<unit>(?!(?:st|nd|rd|th|am|pm)$)(?:[^\W\d_]|[%‰°$£¥₹€₩₽₺])[^\d()]{{0,15}}[23]?)?(?(bracket)\)|(?P<late_sign>-)?)""",
    re.VERBOSE,
)
# By decimal mark. Groups of two are Indian.
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{between}]\d{{2,3}})*[{between}]\d{{3}})(?:[{mark}]\d*)?")
    for mark, between in ((".", f",{_SPACERS}"), (",", f".{_SPACERS}"))
}
_WITH_A_DECIMAL_POINT = "$£¥₹"
_MAGNITUDES = {"k", "m", "b", "mn", "bn"}
_MOST_UNITS = 4  # With more, the words are names of streets or the like.
_FEW_LEVELS = 32  # So many can be tested as they are.
_FEWEST_TO_TELL = 5


class _Written(NamedTuple):
    digits: str
    exponent: str
    unit: str
    is_negative: bool
    is_bound: bool  # Such as "<5" or "90+"

    @classmethod
    def of(cls, text: str) -> "_Written | None":
        if (parts := _PARTS.fullmatch(text)) is None:
            return None
        unit = (parts["currency"] or "") + (parts["unit"] or "").rstrip(".")
        signs = parts["bracket"], parts["inner_sign"], parts["late_sign"], parts["sign"] not in (None, "+")
        return cls(
            digits=parts["digits"],
            exponent=parts["exponent"] or "",
            unit=unit.removesuffix("s") if len(unit) > 2 else unit,
            is_negative=any(signs),
            is_bound=bool(parts["bound"] or parts["plus"]),
        )

    def fits(self, mark: str) -> bool:
        return _DIGITS[mark].fullmatch(self.digits) is not None

    def plain(self, mark: str) -> str:
        digits = re.sub(rf"[^\d{mark}]", "", self.digits).replace(",", ".")
        return "-" * self.is_negative + digits + self.exponent


def form_of_numbers(texts: list[str], earlier: Form | None) -> Form | None:
    """Of distinct texts in lower case, none of which marks a gap. `earlier` settles what they leave open."""
    written = [own for own in map(_Written.of, texts) if own and (own.fits(".") or own.fits(","))]
    if sum(not own.is_bound or earlier is not None for own in written) < NEARLY_ALL * len(texts):
        return None
    units = Counter(own.unit for own in written if own.unit)
    unit = next(iter(units), "")
    is_shortened = unit in _MAGNITUDES and any(not own.unit and own.digits != "0" for own in written)
    if len(units) > 1 or is_shortened:
        are_names = units.keys() - _MAGNITUDES and all(len(own) == 1 and own.isalpha() for own in units)  # Seat 12A
        if len(texts) <= _FEW_LEVELS or len(units) > _MOST_UNITS or are_names:
            return None
        raise UnclearTextError(
            f"has numbers in several units ({listed([*units, *['none'] * (len(units) == 1)])}). Convert them to one."
        )
    if earlier is not None and unit and earlier.unit and unit != earlier.unit:
        raise UnclearTextError(f"was in {earlier.unit!r}, and is now in {unit!r}. Convert it back.")
    return Form("number", decimal=_decimal_mark(written, unit, earlier), unit=unit)


def _decimal_mark(written: list[_Written], unit: str, earlier: Form | None) -> str | None:
    telling = {
        mark: [own.digits for own in written if own.fits(mark) and not own.fits(other)] for mark, other in (".,", ",.")
    }
    if all(telling.values()):
        raise UnclearTextError(
            f"has numbers with a decimal point, such as {telling['.'][0]!r}, and with a decimal comma, such as "
            f"{telling[','][0]!r}. Write them all one way."
        )
    if any(telling.values()):
        return "." if telling["."] else ","
    if earlier is not None and earlier.decimal:
        return earlier.decimal
    # Each mark that is left has three digits after it.
    marked = [own.digits for own in written if "." in own.digits or "," in own.digits]
    if not marked:
        return None
    marks = {digits[-4] for digits in marked}
    if len(marks) == 1:
        (mark,) = marks
        has_hundreds = any(len(own.digits) == 3 for own in written)
        are_round = len(marked) >= _FEWEST_TO_TELL and all(digits.endswith("00") for digits in marked)
        if unit[-1:] and unit[-1] in _WITH_A_DECIMAL_POINT:
            return "."
        if (has_hundreds or are_round) and mark == ",":
            return "."
        if mark == "." and has_hundreds and len(marked) >= _FEWEST_TO_TELL:
            return ","
        if mark == "." and "€" not in unit:  # As pandas reads it
            return "."
    raise UnclearTextError(
        f"has numbers such as {marked[0]!r}, in which the mark may be the decimal one or set off the thousands. Say "
        "which when you read the file, as with pandas.read_csv(path, thousands=',') or decimal=','."
    )


def as_numbers(texts: list[str], form: Form) -> Floats:
    mark = form.decimal or "."

    def plain(text: str) -> str | None:
        own = _Written.of(text)
        return own.plain(mark) if own and own.fits(mark) and own.unit in (form.unit, "") else None

    numbers = _parsed(texts) if mark == "." and not form.unit else np.full(len(texts), np.nan)
    left = np.flatnonzero(np.isnan(numbers))
    numbers[left] = _parsed([plain(texts[place]) for place in left.tolist()])
    return numbers


def _parsed(texts: list[str] | list[str | None]) -> Floats:
    return np.array(pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce"), np.float64)
