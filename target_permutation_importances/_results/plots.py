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
_LINEAR_SIZES = 10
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


def plot_curve(
    curve: pd.DataFrame,
    *,
    chosen: int,
    metric: str,
    score_of_all: float,
    score_to_reach: float,
    title: str,
    ax: "Axes | None",
) -> "Axes":
    ax = ax or _new_axes((7.5, 4.2))
    sizes, scores = curve["n_features"].to_numpy(), curve["score"].to_numpy()
    ax.fill_between(
        sizes,
        curve["score_low"],
        curve["score_high"],
        color=COLOURS["shadow"],
        alpha=0.15,
        linewidth=0,
        label="95% interval",
    )
    ax.plot(sizes, scores, marker="o", markersize=3, color=COLOURS["shadow"], label="best list of this size")
    ax.axhline(score_of_all, color="black", linewidth=1, label="all columns")
    ax.axhline(score_to_reach, color="black", linewidth=1, linestyle=":", label="score to reach")
    ax.scatter(
        sizes[chosen], scores[chosen], s=90, color=COLOURS["accepted"], zorder=3, label=f"chosen: {sizes[chosen]}"
    )
    if sizes[-1] > 2 * _LINEAR_SIZES:
        ax.set_xscale("symlog", linthresh=_LINEAR_SIZES, linscale=2)
        ticks = [
            size for size in (0, 2, 4, 6, 8, 10, 20, 50, 100, 300, 1000, 3000, 10_000, 100_000) if size <= sizes[-1]
        ]
        ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
        ax.minorticks_off()
    else:
        ax.locator_params(axis="x", integer=True)
    # The first sizes are far below the rest, and would flatten the part that decides.
    low = min(scores[max(chosen - 4, 0)], score_of_all, score_to_reach, scores[chosen:].min())
    margin = 0.15 * (scores.max() - low) or 1
    ax.set(
        xlim=(sizes[0] - 0.3, None), ylim=(low - margin, scores.max() + margin), title=title, xlabel="Number of columns"
    )
    ax.set_ylabel(f"{metric}, on unseen rows (higher is better)", **PLAIN_TEXT)
    _legend(ax)
    return ax


def _new_axes(size: tuple[float, float]) -> "Axes":
    return cast("Axes", require("matplotlib.pyplot", "Plotting").subplots(figsize=size, layout="constrained")[1])


def _rows(table: pd.DataFrame, top: int | None, ax: "Axes | None", title: str) -> tuple[pd.DataFrame, "Axes"]:
    """The rows to draw, and axes with their names, the first on top."""
    shown = table if top is None else table.head(check_count("top", top))
    labels = short_labels(shown["feature"])
    if ax is None:
        size = (6.5 + 0.07 * max(map(len, labels)), 1.8 + 0.24 * len(shown))
        ax = _new_axes(size)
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
