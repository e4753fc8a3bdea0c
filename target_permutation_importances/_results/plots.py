"""The figures. matplotlib is imported on use, and its settings are never changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from .._utils.checks import check_count
from .._utils.imports import require
from .._utils.text import printable
from .calculators import ranked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = {"accepted": "#2e9e5b", "tentative": "#f2c230", "rejected": "#d6453d", "shadow": "#3f7fc4"}
_LONGEST_LABEL = 40
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_importances(table: pd.DataFrame, top: int | None = 30, ax: "Axes | None" = None) -> "Axes":
    """Draw a calculator's table: mean actual against mean random importance, with standard deviations.

    Args:
        table: The result of `compute` or `generic_compute`.
        top: How many features to draw, from the highest `importance`; `None` for all.
        ax: The matplotlib axes to draw on; by default a new figure's.

    Examples:
        >>> from target_permutation_importances import Forest, compute
        >>> X = np.random.default_rng(1).normal(size=(100, 3))
        >>> ax = plot_importances(compute(Forest, {}, {}, X, X[:, 1], progress=False))
        >>> ax.get_yticklabels()[0].get_text()
        '1'
    """
    needed = [
        "feature",
        "importance",
        *(f"{s}_{k}_importance" for k in ("actual", "random") for s in ("mean", "std")),
    ]
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table.columns):
        raise ValueError(f"table must be one calculator's table, with the columns {needed}.")
    shown, ax = _rows(ranked(table), top, ax, "Actual against random importance")
    for kind, offset, colour in (("actual", -0.2, COLOURS["shadow"]), ("random", 0.2, "#b0b0b0")):
        ax.barh(
            np.arange(len(shown)) + offset,
            shown[f"mean_{kind}_importance"],
            height=0.4,
            color=colour,
            xerr=shown[f"std_{kind}_importance"].fillna(0),
            error_kw={"linewidth": 0.8},
            label=f"{kind} target",
        )
    ax.set_xlabel("Mean importance, with one standard deviation")
    _legend(ax)
    return ax


def plot_selection(table: pd.DataFrame, score_name: str, title: str, top: int | None, ax: "Axes | None") -> "Axes":
    shown, ax = _rows(table, top, ax, title)
    rows = np.arange(len(shown))
    for decision in shown["decision"].unique():
        chosen = (shown["decision"] == decision).to_numpy()
        scores, colour = shown["score"][chosen], COLOURS[decision]
        ax.barh(rows[chosen], scores, height=0.7, color=colour, label=decision)
        ax.scatter(scores, rows[chosen], s=14, color=colour, clip_on=False)  # A score of 0 has no bar.
    ax.vlines(shown["threshold"], rows - 0.5, rows + 0.5, color="black", label="threshold to accept")
    ax.set_xlabel(score_name)
    _legend(ax)
    return ax


def _rows(table: pd.DataFrame, top: int | None, ax: "Axes | None", title: str) -> tuple[pd.DataFrame, "Axes"]:
    """The rows to draw, and axes with their names, the first on top."""
    shown = table if top is None else table.head(check_count("top", top))
    labels = short_labels(shown["feature"])
    if ax is None:
        size = (6.5 + 0.07 * max(map(len, labels)), 1.8 + 0.24 * len(shown))
        ax = cast("Axes", require("matplotlib.pyplot", "Plotting").subplots(figsize=size, layout="constrained")[1])
    ax.set_yticks(range(len(shown)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_title(title + (f" (top {len(shown)})" if len(shown) < len(table) else ""))
    return shown, ax


def _legend(ax: "Axes") -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)  # Outside, where it hides no bar.


def short_labels(names: Iterable[Any]) -> list[str]:
    """Long names lose their middle, since they often differ only at one end."""
    half = _LONGEST_LABEL // 2
    texts = map(printable, names)
    return [text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}" for text in texts]
