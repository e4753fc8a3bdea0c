"""A column's bins as a reader wants them: about ten, in its own units. They can be applied to later rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._utils.arrays import Floats, Integers
from .codes import value_codes
from .ordered_values import as_floats, kind_of
from .text.forms import Form
from .text.labels import places_among
from .text.reading import find_form, read

MISSING, OTHER = "(missing)", "(other)"
_DATE_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f")


@dataclass(frozen=True, kw_only=True)
class Bins:
    """The bins of values come first. Then one for all other levels, and one for missing values. Both may be empty."""

    kind: str  # "levels", or as in `kind_of`
    names: list[str] = field(default_factory=list)  # Of the levels
    edges: Floats = field(default_factory=lambda: np.empty(0))  # Where each bin but the first starts
    ends: Floats | None = None  # Bins x (least, greatest value), if the column has few values
    zone: str | None = None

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
        values = self.as_floats(column)
        return np.where(np.isnan(values), self.n_valued + 1, np.searchsorted(self.edges, values, side="right"))

    def as_floats(self, column: pd.Series) -> Floats:
        if column.isna().all():
            return np.full(len(column), np.nan)
        column = column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column
        present = column.notna().sum()
        if column.dtype.kind not in "biufmM" and not value_codes(column)[2]:
            column = read(column, find_form(value_codes(column)[1]) or Form("number"))
        kinds = {kind_of(column), self.kind}
        if (len(kinds) > 1 and kinds != {"number", "flag"}) or column.notna().sum() < present / 2:
            raise ValueError(f"The column {column.name!r} held {self.kind}s, but now does not. Convert it first.")
        return as_floats(column).astype(np.float64)

    def labels(self) -> list[str]:
        if self.kind == "levels":
            return [*self.names, OTHER, MISSING]
        if self.ends is not None:
            texts = self.texts(self.ends.ravel())
            own = [
                low if low == high else f"{low} to {high}" for low, high in zip(texts[::2], texts[1::2], strict=True)
            ]
        elif edges := self.texts(self.edges):
            own = [f"< {edges[0]}", *map("[{}, {})".format, edges, edges[1:]), f"≥ {edges[-1]}"]
        else:
            own = ["(present)"]
        return [*own, OTHER, MISSING]

    def texts(self, values: Floats) -> list[str]:
        """With as few digits as tell the values apart."""
        for detail in range(15):
            texts = [self._text(value, detail) for value in values.tolist()]
            if len(set(texts)) == len(set(values.tolist())):
                break
        return texts

    def _text(self, value: float, detail: int) -> str:
        if self.kind == "flag":
            return str(bool(value))
        if self.kind == "date":
            time = pd.Timestamp(np.datetime64(round(value * 1e6), "us"), tz="UTC").tz_convert(self.zone)
            return str(time.strftime(_DATE_FORMATS[min(detail, len(_DATE_FORMATS) - 1)]))
        if self.kind == "duration":
            span = pd.Timedelta(seconds=value if detail else round(value))
            return str(span).removeprefix("0 days ").removesuffix(" 00:00:00")
        if 100 <= abs(value) < 1e12 and detail == 0:
            return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
        return f"{value:.{3 + detail}g}"
