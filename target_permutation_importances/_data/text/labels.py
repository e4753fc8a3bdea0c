"""Which spellings are one label, and which mark a gap."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers
from ..codes import declared_order

GAPS = frozenset(
    {"", "?", "??", "???", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "#value!", "#div/0!", "#ref!", "#num!"}
)
TOTALS = frozenset({"total", "totals", "subtotal", "grand total", "sum"})
# Among numbers or dates these are gaps too. Among labels they may be a level, such as "none" or "-".
GAPS_AMONG_VALUES = (
    GAPS
    | TOTALS
    | {
        *(
            "-",
            "--",
            "---",
            "\N{EN DASH}",
            "\N{EM DASH}",
            ".",
            "..",
            "...",
            "*",
            "x",
            "na",
            "n.a.",
            "nat",
            "nil",
            "none",
        ),
        *("missing", "unknown", "not available", "not applicable", "tbd"),
    }
)
# Case tells genotypes apart (AA, Aa, aa), and long codes of letters and digits.
_CASE_MATTERS = re.compile(r"(?:([a-z])\1)+|(?=.*\d)[\w-]{8,}", re.IGNORECASE | re.ASCII)
UNIT_WITH_CASE = re.compile(r"[\d.,]+ ?([mM][WVAJ]|[kKMGT][bB])")  # Milli or mega, and bits or bytes
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")


def level_name(level: Any) -> str:
    """The same for 1 and 1.0, since a gap turns whole numbers into floats."""
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return str(level).strip()


def tidied(label: Any) -> str:
    """In one Unicode form, with single spaces."""
    text = label if isinstance(label, str) else level_name(label)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def label_key(label: Any) -> str:
    """Equal for all spellings of one label."""
    text = tidied(label)
    text = text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text
    folded = text.casefold()
    return text if folded != text and (_CASE_MATTERS.fullmatch(text) or UNIT_WITH_CASE.fullmatch(text)) else folded


def key_codes(distinct: Iterable[Any]) -> tuple[Integers, pd.Index]:
    """For each spelling the number of its label, or -1 if it marks a gap. And each label's key."""
    keys = [None if key in GAPS else key for key in map(label_key, distinct)]
    return pd.factorize(pd.Index(keys, dtype=object))  # type: ignore[no-any-return]


class Spellings(NamedTuple):
    codes: Integers  # As from `key_codes`
    names: pd.Index  # Each label's commonest spelling

    @classmethod
    def of(cls, distinct: pd.Index, sizes: Integers) -> "Spellings":
        codes, keys = key_codes(distinct.tolist())
        commonest_first = np.argsort(-sizes, kind="stable")
        firsts = np.unique(codes[commonest_first], return_index=True)[1]
        return cls(codes, distinct[commonest_first[firsts[len(firsts) - len(keys) :]]].astype(object))

    @property
    def has_merged(self) -> bool:
        return len(self.names) < int(np.count_nonzero(self.codes >= 0))

    @property
    def has_gaps(self) -> bool:
        return bool((self.codes < 0).any())

    def respelled(self, column: pd.Series, codes: Integers) -> pd.Series:
        """As a category, from each row's spelling or -1. A declared order stays."""
        narrow = np.append(self.codes, -1).astype(np.min_scalar_type(-len(self.names) - 1))
        labels = pd.Categorical.from_codes(narrow[codes], self.names, validate=False)
        if (declared := declared_order(column)) is not None:
            labels = labels.reorder_categories([level for level in declared if level in self.names], ordered=True)
        return pd.Series(labels, column.index, name=column.name)


def places_among(names: list[str], labels: pd.Index) -> Integers:
    """Each label's place among stored names, or -1. A label keeps its place when a file changes its dtype."""
    places = _first_places([label_key(name) for name in names], [label_key(label) for label in labels])
    as_written = _first_places(names, [level_name(label) for label in labels])
    places = np.where(as_written < 0, places, as_written)
    numbers = [_as_numbers(own) for own in (names, labels)]
    if labels.dtype == np.float32:
        numbers = [own.astype(np.float32) for own in numbers]
    by_value = np.where(np.isnan(numbers[1]), -1, _first_places(*numbers))
    return np.asarray(np.where(places < 0, by_value, places))


def _first_places(known: Iterable[Any], wanted: Iterable[Any]) -> Integers:
    places = {value: place for place, value in reversed(list(enumerate(known)))}
    return np.array([places.get(value, -1) for value in wanted], np.int64)


def _as_numbers(labels: Iterable[Any]) -> Any:
    texts = [{"true": "1", "false": "0"}.get(key, key) for key in map(label_key, labels)]
    return pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(np.float64)
