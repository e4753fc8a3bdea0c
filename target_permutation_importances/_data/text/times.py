"""Dates and durations as people write them. The patterns only decide what pandas is asked."""

import re

import pandas as pd

from .forms import NEARLY_ALL, Form, UnclearTextError

_ISO = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[t ][\d:.]+(?:z| ?[-+][\d:]+)?)?)?")
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_WEEKDAY, _ZONE = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", r" ?(?:utc|gmt|z|[-+][\d:]+)"
_WITH_A_CLOCK = re.compile(rf"(?:{_WEEKDAY})?(?P<day>.+?)(?:,? (?P<clock>{_CLOCK}(?:{_ZONE})?))?")
# A version such as 1.2.10 is no date.
_IN_DIGITS = re.compile(r"(?!\d\.\d+\.\d\d$|\d\d\.\d\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_IN_ONE_ORDER = re.compile(
    rf"\d{{4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d\d?|(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH} {_DAY},? )(?:\d{{4}}|\d\d)"
    rf"|(?:{_MONTH},?[- ]|\d\d?/)\d{{4}}|\d{{4}}-?q[1-4]"
)
_DURATION = re.compile(rf"-?\d+ days?,? \+?{_CLOCK}|\d*{_CLOCK}")
_MONTH_AND_TWO_DIGITS, _WEEK = re.compile(rf"{_MONTH}[- ]'?(\d\d)"), re.compile(r"\d{4}-w\d\d")
_MONTHS, _HOURS, _MOST_YEARS_OF_TWO_DIGITS = 12, 24, 90
_DAYS_OF_ANY_MONTH = set(range(1, 29))


def form_of_dates(texts: list[str], earlier: Form | None) -> Form | None:
    """Of distinct texts in lower case, none of which marks a gap. `earlier` settles what they leave open."""
    days = [text if _ISO.fullmatch(text) else _day_and_clock(text)[0] for text in texts]
    if sum(day is not None for day in days) < NEARLY_ALL * len(texts):
        return None
    ends = {int(parts[1]) for day in days if day and (parts := _MONTH_AND_TWO_DIGITS.fullmatch(day))}
    if len(ends & _DAYS_OF_ANY_MONTH) > len(_DAYS_OF_ANY_MONTH) / 2 and 0 < min(ends) <= max(ends) <= 31:
        raise UnclearTextError(
            f"has dates such as {texts[0]!r}, whose number may be a day or a year. Convert it, as with "
            "pandas.to_datetime(column, format='%b-%y')."
        )
    in_digits = [parts for day in days if day and (parts := _IN_DIGITS.fullmatch(day))]
    fields = [(int(parts[1]), int(parts[3])) for parts in in_digits]
    is_day_first = any(first > _MONTHS for first, _ in fields)
    dates = as_dates(texts, Form("date", is_day_first=is_day_first))
    if dates.notna().mean() < NEARLY_ALL:
        return None
    has_short_years = any(day and not re.search(r"\d{4}", day) for day in days)
    if has_short_years and dates.max().year - dates.min().year > _MOST_YEARS_OF_TWO_DIGITS:
        raise UnclearTextError("has years of two digits, whose century cannot be told. Write them with four.")
    return Form("date", is_day_first=_is_day_first(in_digits, earlier) if in_digits else None)


def _is_day_first(dates: list[re.Match[str]], earlier: Form | None) -> bool:
    firsts, seconds, years = ({int(date[field]) for date in dates} for field in (1, 3, 4))
    if (max(firsts) > _MONTHS) != (max(seconds) > _MONTHS):
        return max(firsts) > _MONTHS
    if max(firsts) <= _MONTHS:
        if earlier is not None and earlier.is_day_first is not None:
            return earlier.is_day_first
        if len(years) > 1 and {1} in (firsts, seconds):  # The first of each month
            return firsts == {1}
    raise UnclearTextError(
        f"has dates such as {dates[0][0]!r}, and its values do not tell the day from the month. Convert it, as with "
        "pandas.to_datetime(column, dayfirst=True) or dayfirst=False."
    )


def _day_and_clock(text: str) -> tuple[str | None, str]:
    parts = _WITH_A_CLOCK.fullmatch(text)
    if parts is None or not any(
        form.fullmatch(parts["day"]) for form in (_IN_DIGITS, _IN_ONE_ORDER, _MONTH_AND_TWO_DIGITS, _WEEK)
    ):
        return None, "0:00"
    return parts["day"], parts["clock"] or "0:00"


def as_dates(texts: list[str], form: Form) -> pd.Series:
    """In UTC, if they name a zone."""
    written = pd.Series(texts, dtype=object)
    is_iso = pd.Series([_ISO.fullmatch(text) is not None for text in texts], dtype=bool)
    dates = _parsed(written.where(is_iso, "").str.upper(), format="ISO8601")
    if is_iso.all():
        return dates
    # Days and clock times repeat, and pandas parses each distinct one once.
    parts = pd.DataFrame(map(_day_and_clock, written[~is_iso]), written.index[~is_iso], ["day", "clock"], object)
    in_digits = parts["day"].str.fullmatch(_IN_DIGITS, na=False).astype(bool)
    days = _parsed(parts["day"].where(in_digits), format="mixed", dayfirst=bool(form.is_day_first))
    is_week = parts["day"].str.fullmatch(_WEEK, na=False).astype(bool)
    in_words = (
        parts["day"].mask(in_digits | is_week, "").str.replace(rf"^({_MONTH})[- ]'?(\d\d)$", r"1 \1 \2", regex=True)
    )
    days = days.where(in_digits, _parsed(in_words, format="mixed"))
    days = days.mask(is_week, _parsed(parts["day"].where(is_week, "").str.upper() + "-1", format="%G-W%V-%u"))
    return dates.where(is_iso, days + _since_midnight(parts["clock"]))


def _parsed(texts: pd.Series, **options: object) -> pd.Series:
    codes, distinct = pd.factorize(texts, use_na_sentinel=False)
    dates = pd.to_datetime(distinct, errors="coerce", utc=True, **options).as_unit("us")
    return pd.Series(dates.take(codes), texts.index)


def _since_midnight(clocks: pd.Series) -> pd.Series:
    return _parsed("1970-01-01 " + clocks.str.upper(), format="mixed") - pd.Timestamp(0, tz="UTC").as_unit("us")


def form_of_durations(texts: list[str]) -> Form | None:
    """A time of day is one too."""
    n_alike = sum(_DURATION.fullmatch(text) is not None for text in texts)
    if n_alike < NEARLY_ALL * len(texts):
        return None
    long_and_short = [text for text in texts if re.fullmatch(r"\d\d:\d\d", text) and int(text[:2]) > _HOURS]
    if long_and_short and any(text.count(":") == 2 for text in texts):
        raise UnclearTextError(
            f"has times with three fields, and with two such as {long_and_short[0]!r}, which may be minutes or hours. "
            "Write them all as hours:minutes:seconds."
        )
    return Form("duration")


def as_durations(texts: list[str]) -> pd.Series:
    """Two fields are hours and minutes."""
    written = pd.Series([text if _DURATION.fullmatch(text) else "" for text in texts], dtype=object)
    has_noon = written.str.endswith("m")
    in_full = written.mask(has_noon, "").str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    spans = pd.to_timedelta(in_full, errors="coerce").dt.as_unit("us")
    return spans.mask(has_noon, _since_midnight(written.where(has_noon, "?")))
