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
_LINEAR_SIZES, _LINEAR_EVIDENCE = 10, 5  # Beyond these, an axis turns logarithmic.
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
    shown = ranked(table) if top is None else ranked(table).head(check_count("top", top))
    title = "Actual against random importance" + (f" (top {len(shown)})" if len(shown) < len(table) else "")
    ax = _label_rows(list(shown["feature"]), ax, title)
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


def plot_selection(rows: pd.DataFrame, title: str, ax: "Axes | None") -> "Axes":
    """`rows` has "feature", "decision" and "evidence", where 1 is what it took to be accepted.

    A row without a decision stands for columns that are not drawn.
    """
    ax = _label_rows(list(rows["feature"]), ax, title)
    places = np.arange(len(rows))
    for decision in rows["decision"].dropna().unique():
        chosen = (rows["decision"] == decision).to_numpy()
        evidence, colour = rows["evidence"][chosen], COLOURS[decision]
        ax.barh(places[chosen], evidence, height=0.7, color=colour, label=decision)
        ax.scatter(evidence, places[chosen], s=14, color=colour, clip_on=False)  # No evidence has no bar.
    for place in places[rows["decision"].isna()]:
        ax.get_yticklabels()[place].set(color="#707070", style="italic")
    ax.axvline(1, color="black", linewidth=1.2, label="needed to accept")
    largest = max(rows["evidence"].max(), 1.2)
    if largest > _LINEAR_EVIDENCE:  # Else the strongest columns would squeeze the boundary against the axis.
        ax.set_xscale("symlog", linthresh=2)
        _mark_change_of_scale(ax, 2)
        ticks = [tick for tick in (0, 1, 2, 5, 10, 30, 100, 300, 1000, 10_000) if tick <= largest]
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.minorticks_off()
    ax.set_xlim(0, 1.08 * largest)
    ax.set_xlabel("Evidence, as a multiple of what was needed to accept")
    _legend(ax)
    return ax


def plot_sets(rows: pd.DataFrame, title: str, ax: "Axes | None") -> "Axes":
    """`rows` has "feature", "probability", and "signal", a set's caption. NaN stands for columns that are not drawn."""
    ax = _label_rows(list(rows["feature"]) or ["no signal"], ax, title)
    for number, (caption, own) in enumerate(rows.groupby("signal", sort=False)):
        colours = [COLOURS["accepted"], *[COLOURS["shadow"]] * (len(own) - 1)]
        ax.barh(own.index, own["probability"].fillna(0), height=0.7, color=colours)
        ax.axhspan(
            own.index[0] - 0.5, own.index[-1] + 0.5, color="#f2f2f2", alpha=1 - number % 2, zorder=0, linewidth=0
        )
        ax.text(1.02, own.index[0], caption, va="center", transform=ax.get_yaxis_transform(), **PLAIN_TEXT)
    for place in rows.index[rows["probability"].isna()]:
        ax.get_yticklabels()[place].set(color="#707070", style="italic")
    ax.set(xlim=(0, 1), xlabel="Probability that the column carries its signal")
    return ax


def plot_curve(
    curve: pd.DataFrame,
    *,
    chosen: int,
    metric: str,
    score_of_all: float,
    score_to_reach: float,
    score_of_kept: float | None,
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
    if score_of_kept is not None:
        ax.axhline(score_of_kept, color=COLOURS["rejected"], linewidth=1, linestyle="--", label="kept columns alone")
    ax.axhline(score_to_reach, color="black", linewidth=1, linestyle=":", label="score to reach")
    ax.scatter(
        sizes[chosen], scores[chosen], s=90, color=COLOURS["accepted"], zorder=3, label=f"chosen: {sizes[chosen]}"
    )
    if sizes[-1] > 2 * _LINEAR_SIZES:
        ax.set_xscale("symlog", linthresh=_LINEAR_SIZES, linscale=2)
        _mark_change_of_scale(ax, max(_LINEAR_SIZES, sizes[0]))
        ticks = [
            size for size in (0, 2, 4, 6, 8, 10, 20, 50, 100, 300, 1000, 3000, 10_000, 100_000) if size <= sizes[-1]
        ]
        ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
        ax.minorticks_off()
    else:
        ax.locator_params(axis="x", integer=True)
    # The empty list is far below the rest, and would flatten the part that decides.
    low = min(scores[min(chosen, int(sizes[0] == 0)) :].min(), score_of_all, score_to_reach)
    low = low if score_of_kept is None else min(low, score_of_kept)
    margin = 0.15 * (scores.max() - low) or 1
    ax.set(
        xlim=(sizes[0] - 0.3, 1.05 * sizes[-1] + 0.3),
        ylim=(low - margin, scores.max() + margin),
        title=title,
        xlabel="Number of columns",
    )
    ax.set_ylabel(f"{metric}\non unseen rows (higher is better)", **PLAIN_TEXT)
    _legend(ax)
    return ax


def _mark_change_of_scale(ax: "Axes", start: float) -> None:
    style = {"color": "#f2f2f2", "linewidth": 0, "zorder": 0, "label": "logarithmic scale"}
    ax.fill_betweenx([0, 1], start, 1e9, transform=ax.get_xaxis_transform(), **style)  # type: ignore[arg-type]


def _new_axes(size: tuple[float, float]) -> "Axes":
    return cast("Axes", require("matplotlib.pyplot", "Plotting").subplots(figsize=size, layout="constrained")[1])


def _label_rows(names: list[Any], ax: "Axes | None", title: str) -> "Axes":
    """Axes with a row for each name, the first on top."""
    labels = short_labels(names)
    ax = ax or _new_axes((6.5 + 0.07 * max(map(len, labels)), 1.8 + 0.24 * len(labels)))
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_title(title)
    return ax


def _legend(ax: "Axes") -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)  # Outside, where it hides no bar.


def short_labels(names: Iterable[Any], longest: int = _LONGEST_LABEL) -> list[str]:
    """Long names lose their middle, since they often differ only at one end."""
    half = longest // 2
    texts = map(printable, names)
    return [text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}" for text in texts]
