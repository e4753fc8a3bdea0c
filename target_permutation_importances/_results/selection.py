"""The result of `select` and `boruta`."""

import html
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.features import pick_columns
from .._utils.arrays import Array
from .._utils.labels import label_index
from .plots import plot_selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCEPTED, TENTATIVE, REJECTED = range(3)
DECISIONS = ("accepted", "tentative", "rejected")
_PICKLE_VERSION = 1
_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Which columns matter, and the evidence. It is frozen, can be pickled, and holds none of the data.

    Examples:
        >>> from target_permutation_importances import select
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> selection = select(X, X["b"] > 0, progress=False)
        >>> selection.accepted
        ['b']
        >>> selection.transform(X).shape
        (200, 1)
    """

    # Plain values and arrays only: these are what a pickle holds, and later releases must open it.
    _labels: tuple[Any, ...]
    _is_named: bool
    _decisions: Array
    _scores: Array
    _thresholds: Array
    _evidence: dict[str, Array]
    _history: Array
    _shadow_history: Array
    _score_name: str
    _summary: tuple[str, ...]

    @property
    def accepted(self) -> list[Any]:
        """The columns shown to matter, in input order."""
        return self._with_decision(ACCEPTED)

    @property
    def tentative(self) -> list[Any]:
        """The columns with weaker evidence, in input order."""
        return self._with_decision(TENTATIVE)

    @property
    def rejected(self) -> list[Any]:
        """The columns not shown to matter, in input order."""
        return self._with_decision(REJECTED)

    @property
    def table(self) -> pd.DataFrame:
        """A row per feature: accepted, tentative, then rejected, each by falling `score`.

        The columns are `feature`, `decision`, `score`, `importance` and `shadow_importance` (means over the
        trials), then `p_fwer` and `p_fdr` from `select`, or `hits` and `trials` from `boruta`.
        """
        table = pd.DataFrame(
            {
                "feature": label_index(self._labels),
                "decision": np.array(DECISIONS)[self._decisions],
                "score": self._scores,
                "importance": np.nanmean(self._history, axis=0),
                "shadow_importance": np.nanmean(self._shadow_history, axis=0),
                **self._evidence,
            }
        )
        return table.iloc[self._ranking()].reset_index(drop=True)

    @property
    def history(self) -> pd.DataFrame:
        """Importances as trials x features, with NaN where a feature was not in the trial."""
        return self._by_trial(self._history)

    @property
    def shadow_history(self) -> pd.DataFrame:
        """The same for each feature's shadow."""
        return self._by_trial(self._shadow_history)

    def transform(self, X: Any, tentative: bool = False) -> Any:
        """The accepted columns of `X`, and the tentative ones if asked, in the container type of `X`.

        Columns are picked by name if the selection was made on a frame and `X` is one, else by position.
        """
        chosen = np.flatnonzero(self._decisions <= (TENTATIVE if tentative else ACCEPTED))
        return pick_columns(X, self._labels, self._is_named, chosen.tolist())

    def plot(self, top: int | None = 30, ax: "Axes | None" = None) -> "Axes":
        """Draw the `top` features' scores against the thresholds that they had to pass. Needs matplotlib."""
        table = self.table.assign(threshold=self._thresholds[self._ranking()])
        return plot_selection(table, self._score_name, self._counts(), top, ax)

    def _with_decision(self, decision: int) -> list[Any]:
        return [self._labels[position] for position in np.flatnonzero(self._decisions == decision)]

    def _ranking(self) -> Array:
        gap = np.nanmean(self._history, axis=0) - np.nanmean(self._shadow_history, axis=0)
        return np.lexsort((-gap, -self._scores, self._decisions))

    def _by_trial(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, columns=label_index(self._labels), copy=True).rename_axis("trial")

    def _counts(self) -> str:
        counts = np.bincount(self._decisions, minlength=len(DECISIONS))
        return ", ".join(f"{count} {decision}" for count, decision in zip(counts, DECISIONS, strict=True))

    def _footer(self) -> list[str]:
        hidden = len(self._labels) - _ROWS_SHOWN
        return [f"... and {hidden} more in .table"] if hidden > 0 else []

    def __repr__(self) -> str:
        top = self.table.head(_ROWS_SHOWN).to_string(index=False, float_format="{:.3f}".format, max_colwidth=40)
        return "\n".join([f"Selection: {self._counts()}", *self._summary, top, *self._footer()])

    def _repr_html_(self) -> str:
        top = self.table.head(_ROWS_SHOWN).to_html(
            index=False,
            float_format="{:.3f}".format,
            escape=True,
            classes=["tex2jax_ignore", "mathjax_ignore"],
        )
        summary, footer = ("<br>".join(map(html.escape, lines)) for lines in (self._summary, self._footer()))
        return f"<div><p><b>Selection: {self._counts()}</b><br>{summary}</p>{top}<p>{footer}</p></div>"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, **vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("This Selection was saved by a later release. Upgrade to open it.")
        vars(self).update({field.name: state[field.name] for field in fields(self)})


def spread_out(values: list[Array], columns: list[Array], n_columns: int) -> Array:
    """Trials x all columns, from each trial's values for the columns that took part in it."""
    history = np.full((len(values), n_columns), np.nan)
    for row, trial_values, trial_columns in zip(history, values, columns, strict=True):
        row[trial_columns] = trial_values[: len(trial_columns)]
    return history
