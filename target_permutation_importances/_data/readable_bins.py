"""A column's bins as a reader wants them: about ten, in its own units. They can be applied to later rows."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._utils.arrays import Floats, Integers
from .codes import value_codes
from .meanings import less_origin
from .ordered_values import kind_of
from .text.labels import places_among
from .text.reading import is_text

MISSING, OTHER, _PRESENT = "(missing)", "(other)", "(present)"
_CLOSE_IN_FLOAT32 = 1e-5  # Edges so close together, for their size, would be blurred.
_DATE_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f")


@dataclass(frozen=True, kw_only=True)
class Bins:
    """The bins of values come first. Then one for all other levels, and one for missing values. Both may be empty."""

    kind: str  # "levels", or as in `kind_of`
    names: list[str] = field(default_factory=list)  # Of the levels
    edges: Floats = field(default_factory=lambda: np.empty(0))  # Where each bin but the first starts
    ends: Floats | None = None  # Bins x (least, greatest value), if some are worth showing. NaN for the others.
    zone: str | None = None
    origin: int | None = None  # Taken off huge whole numbers, and so off the edges
    hosts: dict[int, int] = field(default_factory=dict)  # For each bin of too few rows, the bin that holds them

    @property
    def n_valued(self) -> int:
        return len(self.names) if self.kind == "levels" else len(self.edges) + 1

    @property
    def count(self) -> int:
        return self.n_valued + 2

    def codes(self, column: pd.Series) -> Integers:
        if self.kind == "levels":
            codes, distinct, _ = value_codes(column)
            places = places_among(self.names, distinct)
            return np.asarray(np.append(np.where(places < 0, self.n_valued, places), self.n_valued + 1)[codes])
        values, edges = self.as_floats(column), self.edges
        with np.errstate(over="ignore", under="ignore"):
            narrow, narrow_edges = values.astype(np.float32), edges.astype(np.float32)
        # If these rows or the first were float32, a value on an edge differs from it by rounding.
        was_narrow = np.array_equal(narrow, values, equal_nan=True) or np.array_equal(narrow_edges, edges)
        if was_narrow and (np.diff(narrow_edges) > _CLOSE_IN_FLOAT32 * np.abs(narrow_edges[1:])).all():
            values, edges = narrow, narrow_edges
        return np.where(np.isnan(values), self.n_valued + 1, np.searchsorted(edges, values, side="right"))

    def as_floats(self, column: pd.Series) -> Floats:
        """Its text has been read."""
        if column.isna().all():
            return np.full(len(column), np.nan)
        if isinstance(column.dtype, pd.SparseDtype | pd.CategoricalDtype):
            column = pd.Series(np.asarray(column), name=column.name).infer_objects()
        kinds = {kind_of(column), self.kind}
        if (len(kinds) > 1 and kinds != {"number", "flag"}) or is_text(column):
            raise ValueError(f"The column {column.name!r} held {self.kind}s, but now does not. Convert it first.")
        return less_origin(column, self.origin).astype(np.float64)

    def labels(self) -> list[str]:
        labels = [*(self.names if self.kind == "levels" else self._ranges()), OTHER, MISSING]
        for guest, host in self.hosts.items():
            labels[host] += f" or {labels[guest]}"
        return labels

    def _ranges(self) -> list[str]:
        edges = self.texts_of_edges()
        ranges = [f"< {edges[0]}", *map("[{}, {})".format, edges, edges[1:]), f"≥ {edges[-1]}"] if edges else [_PRESENT]
        if self.ends is not None:
            known = np.flatnonzero(~np.isnan(self.ends).any(axis=1))
            texts = self.texts(self.ends[known].ravel())
            for place, low, high in zip(known.tolist(), texts[::2], texts[1::2], strict=True):
                ranges[place] = low if low == high else f"{low} to {high}"
        return ranges

    def texts_of_edges(self) -> list[str]:
        return self.texts(self.edges, are_edges=True)

    def texts(self, values: Floats, *, are_edges: bool = False) -> list[str]:
        """With as few digits as tell the values apart. An edge between two days or whole numbers shows the later."""
        for detail in range(15):
            texts = [self._text(value, detail, are_edges and detail == 0) for value in values.tolist()]
            if len(set(texts)) == len(set(values.tolist())):
                break
        return texts

    def _text(self, value: float, detail: int, rounds_up: bool) -> str:
        if self.kind == "flag":
            return str(bool(value))
        if self.kind == "date":
            time = pd.Timestamp(np.datetime64(round(value * 1e6), "us"), tz="UTC").tz_convert(self.zone)
            time = time.tz_localize(None).ceil("D") if rounds_up else time
            return str(time.strftime(_DATE_FORMATS[min(detail, len(_DATE_FORMATS) - 1)]))
        if self.kind == "duration":
            span = pd.Timedelta(seconds=value if detail else round(value))
            return str(span).removeprefix("0 days ").removesuffix(" 00:00:00")
        if self.origin is not None:
            return str(self.origin + math.ceil(value))
        if 100 <= abs(value) < 1e12 and detail == 0:
            value = math.floor(value + 0.5) if rounds_up else value
            return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
        return f"{value:.{3 + detail}g}"
