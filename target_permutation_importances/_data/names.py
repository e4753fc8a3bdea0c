"""What a column's name hints at."""

import re

from .._utils.arrays import Label

_WORDS_OF_TIME = {
    *("t", "time", "timestamp", "date", "datetime", "period", "step", "cycle", "visit", "wave"),
    *("year", "yr", "quarter", "month", "week", "day", "hour", "hr", "minute"),
}
_WORDS_OF_A_COUNT = {"id", "idx", "index", "no", "nr", "num", "number"}
_WORDS_OF_IDS = {"id", "group", "patient", "subject", "customer", "user", "store", "site", "school", "machine", "unit"}
_WORDS_OF_ROW_NUMBERS = {"id", "order", "row", "index", "line", "number", "unnamed"}


def words_in(label: Label) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", str(label))]


def is_name_of_time(label: Label) -> bool:
    """Such as "week" or "visit_date", but not "year_built" or "hours_per_week"."""
    words = [word for word in words_in(label) if word not in _WORDS_OF_A_COUNT]
    return bool(words) and words[-1] in _WORDS_OF_TIME and "per" not in words


def is_name_of_id(label: Label) -> bool:
    words = words_in(label)
    return bool(words) and (words[-1] in _WORDS_OF_IDS or words[0] == "id")


def is_name_of_row_number(label: Label) -> bool:
    return not _WORDS_OF_ROW_NUMBERS.isdisjoint(words_in(label))
