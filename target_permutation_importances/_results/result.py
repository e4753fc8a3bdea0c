"""What all results share."""

import copy
import html
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._data.notices import Notice
from .context import Context, Settings
from .files import write_state
from .report import Story, write_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    _context: Context

    @property
    def warnings(self) -> list[Notice]:
        """What in the data may make this result misleading: records with `kind`, `columns` and `message`."""
        return [notice._replace(columns=list(notice.columns)) for notice in self._context.notices]

    @property
    def settings(self) -> Settings:
        """How this was made: the method, its options, the seed really used, the model, and the data's size.

        It is empty in a result that release 3.0.0 pickled.
        """
        return copy.deepcopy(self._context.settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `load` opens, in this and every later release. It is whole or absent."""
        write_state(path, type(self).__name__, self.__getstate__())

    def report(self, path: str | os.PathLike[str], stability: pd.DataFrame | None = None) -> None:
        """Write one HTML file for a reviewer, which needs no network.

        Args:
            path: The file.
            stability: A frame from `stability`, to show beside the decisions.
        """
        write_report(path, self._story(), self._context, self._draw, stability)

    @abstractmethod
    def __getstate__(self) -> dict[str, Any]: ...

    @abstractmethod
    def _story(self) -> Story: ...

    @abstractmethod
    def _draw(self, ax: "Axes") -> None: ...

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _printed_table(self) -> pd.DataFrame:
        """The rows worth printing, as text."""

    def __repr__(self) -> str:
        rows = [row.rstrip() for row in self._printed_table().to_string(index=False, max_colwidth=40).splitlines()]
        return "\n".join([self._headline(), *self._context.lines(), *rows])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._context.lines()))
        table = self._printed_table().to_html(index=False, escape=True)
        body = f"<p><b>{html.escape(self._headline())}</b><br>{lines}</p>{table}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
