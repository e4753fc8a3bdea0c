"""What `Selection` and `Shortlist` share."""

import html
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from .._data.notices import Notice
from .context import Context

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    _context: Context

    @property
    def warnings(self) -> list[Notice]:
        """What in the data may make this result misleading: records with `kind`, `columns` and `message`."""
        return [notice._replace(columns=list(notice.columns)) for notice in self._context.notices]

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _printed_table(self) -> pd.DataFrame:
        """The rows worth printing, as text."""

    def _footer(self, n_shown: int) -> list[str]:
        hidden = len(self._context.labels) - n_shown
        return [f"... and {hidden:,} more in .table"] if hidden > 0 else []

    def __repr__(self) -> str:
        table = self._printed_table()
        rows = [row.rstrip() for row in table.to_string(index=False, max_colwidth=40).splitlines()]
        return "\n".join([self._headline(), *self._context.lines(), *rows, *self._footer(len(table))])

    def _repr_html_(self) -> str:
        table = self._printed_table()
        rows = table.to_html(index=False, escape=True)
        summary, footer = (
            "<br>".join(map(html.escape, lines)) for lines in (self._context.lines(), self._footer(len(table)))
        )
        headline = html.escape(self._headline())
        body = f"<p><b>{headline}</b><br>{summary}</p>{rows}<p>{footer}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
