"""What each column of text turned out to be, in memory or in a lazy table."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label
from ..._utils.text import listed
from .forms import Form, UnclearTextError
from .labels import Spellings
from .reading import are_codes, find_form

_FEWEST_ROWS = 20  # On fewer, an ordinary category may have no value twice.
_ROWS_PER_LEVEL = 2.5  # With fewer rows for each, levels say too little.
_FEW_LEVELS = 2  # Their order changes no decision.


@dataclass(frozen=True)
class TextFindings:
    """All by position."""

    forms: dict[int, Form] = field(default_factory=dict)
    with_unread: list[int] = field(default_factory=list)  # Of those with a form: some values lack it.
    merged: list[int] = field(default_factory=list)  # Labels with several spellings
    with_gaps: list[int] = field(default_factory=list)  # Labels with a marker for gaps
    untested: list[int] = field(default_factory=list)
    unclear: dict[int, str] = field(default_factory=dict)  # The error, for a method that needs the column read

    def consider(self, position: int, name: Label, distinct: pd.Index, sizes: Integers, *, is_category: bool) -> None:
        """Judge a column without an order, from some or all of its values and the sizes of all its levels."""
        # The most common value may be a marker such as "?". It must not hide that the rest are all different.
        n_rows = sizes.sum() - sizes.max(initial=0) + 1
        repeats = n_rows < _FEWEST_ROWS or len(sizes) < n_rows / _ROWS_PER_LEVEL
        is_mostly_alone = not repeats and np.count_nonzero(sizes == 1) > n_rows / 2
        if (is_category and not is_mostly_alone) or (repeats and are_codes(name, distinct)):
            return
        try:
            form = find_form(distinct)
        except UnclearTextError as doubt:
            if len(distinct) > _FEW_LEVELS:
                self.unclear[position] = f"The column {name!r} {doubt}"
            return
        if form is not None:
            self.forms[position] = form
        elif is_mostly_alone:
            self.untested.append(position)

    def note_spellings(self, position: int, spellings: Spellings) -> None:
        self.merged.extend([position] * spellings.has_merged)
        self.with_gaps.extend([position] * spellings.has_gaps)

    @property
    def changes_values(self) -> bool:
        return bool(self.forms or self.merged or self.with_gaps)

    def check_is_clear(self) -> None:
        for message in self.unclear.values():
            raise ValueError(message)

    def summary(self, labels: list[Label]) -> list[str]:
        by_heading = {
            **{
                f"Text read as {kind}s": [position for position, form in self.forms.items() if form.kind == kind]
                for kind in ("number", "date", "duration", "flag")
            },
            "With a decimal comma": [own for own, form in self.forms.items() if form.decimal == ","],
            "With the day first": [own for own, form in self.forms.items() if form.is_day_first],
            "With the month first": [own for own, form in self.forms.items() if form.is_day_first is False],
            "Some values could not be read, and count as missing": self.with_unread,
            "Labels merged that differ in case, spaces or Unicode form": self.merged,
            "Blanks and markers such as '?' count as missing": self.with_gaps,
        }
        return [
            f"{heading}: {listed([labels[position] for position in positions])}"
            for heading, positions in by_heading.items()
            if positions
        ]
