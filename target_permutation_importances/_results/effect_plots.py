"""Small panels of what the target does along each column."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.readable_bins import Bins
from .._evidence.effects.effect import Effect, Effects
from .._utils.arrays import Array, Integers, Label
from .._utils.text import printable
from .effects import name_of_mean
from .plots import PLAIN_TEXT, short_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's
_ROWS_COLOUR, _GUIDE_COLOUR = "#dcdcdc", "#808080"
_PANEL_SIZE, _PANELS_ACROSS = (3.2, 2.6), 3
_HEIGHT_OF_ROWS = 0.2  # Of a panel
_LONGEST_TICK, _LONGEST_TITLE_LINE, _LETTERS_ACROSS = 18, 30, 44


def draw_effects(figure: "Figure", effects: Effects, positions: Sequence[int], labels: Sequence[Label]) -> None:
    """A pair is drawn once, as a heat map."""
    by_columns: dict[frozenset[int], Effect] = {}
    for position in positions:
        effect = effects.of_pairs.get(position, effects.of_columns[position])
        by_columns.setdefault(frozenset(effect.positions), effect)
    panels = list(by_columns.values())
    n_across = min(len(panels), 2 if len(panels) == 4 else _PANELS_ACROSS)
    n_down = math.ceil(len(panels) / n_across)
    figure.set_size_inches(_PANEL_SIZE[0] * n_across + 0.6, _PANEL_SIZE[1] * n_down + 0.5)
    axes = figure.subplots(n_down, n_across, squeeze=False).ravel()
    limits = _limits(effects, [effect for effect in panels if len(effect.bins) == 1])
    for ax, effect in zip(axes, panels, strict=False):
        names = [labels[position] for position in effect.positions]
        if len(effect.bins) == 1:
            _draw_column(ax, effects, effect, _with_every_mean(limits, effects, effect))
        else:
            _draw_pair(figure, ax, effects, effect, names)
        title = textwrap.wrap(" and ".join(map(printable, names)), _LONGEST_TITLE_LINE, max_lines=2, placeholder="…")
        ax.set_title("\n".join(title), fontsize=10, **PLAIN_TEXT)
    for ax in axes[len(panels) :]:
        ax.remove()

    name = printable(name_of_mean(effects))
    figure.supylabel(name[0].upper() + name[1:], fontsize=10, **PLAIN_TEXT)
    figure.supxlabel("Lines: 95% intervals. Grey: rows. Dashed: all rows.", fontsize=8, color=_GUIDE_COLOUR)
    handles: list[Any] = next((ax.containers for ax, own in zip(axes, panels, strict=False) if len(own.bins) == 1), [])
    if len(effects.scales) > 1 and handles:
        names = short_labels(scale.name for scale in effects.scales[: len(_LINES)])
        legend = figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 4), frameon=False)
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)


def _limits(effects: Effects, panels: list[Effect]) -> tuple[float, float]:
    """One scale for all panels, which a nearly empty bin does not stretch."""
    values = [0.0] * (not panels)
    for effect in panels:
        is_large = effect.rows >= 0.02 * effect.rows.sum()
        for dimension, scale in enumerate(effects.scales[: len(_LINES)]):
            own = effect.estimates(dimension, scale)
            values += [*own.mean[is_large], *own.low[is_large], *own.high[is_large]]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    span = high - low or 1
    return low - 0.3 * span, high + 0.05 * span


def _with_every_mean(limits: tuple[float, float], effects: Effects, effect: Effect) -> tuple[float, float]:
    """A panel whose small bin lies beyond the common scale gets a wider one of its own."""
    means = [effect.estimates(dimension, scale).mean for dimension, scale in enumerate(effects.scales[: len(_LINES)])]
    low, high = min(limits[0], float(np.nanmin(means))), max(limits[1], float(np.nanmax(means)))
    margin = 0.05 * (high - low)
    return low - margin * (low < limits[0]), high + margin * (high > limits[1])


def _draw_column(ax: "Axes", effects: Effects, effect: Effect, limits: tuple[float, float]) -> None:
    bins, filled = effect.bins[0], np.flatnonzero(effect.rows)
    is_valued = filled < bins.n_valued
    places = np.arange(len(filled)) + 0.6 * ~is_valued * (bins.kind != "levels")  # Missing values stand apart.
    scales = effects.scales[: len(_LINES)]
    for dimension, (scale, colour) in enumerate(zip(scales, _LINES, strict=False)):
        mean, low, high = (values[filled] for values in effect.estimates(dimension, scale)[:3])
        own = places + 0.4 * (dimension + 0.5) / len(scales) - 0.2
        ax.errorbar(own, mean, np.abs([mean - low, high - mean]), fmt="o", markersize=3.5, linewidth=1, color=colour)
        if bins.kind != "levels":
            ax.plot(own[is_valued], mean[is_valued], linewidth=1, color=colour, alpha=0.5)
        guide = _GUIDE_COLOUR if len(scales) == 1 else colour
        ax.axhline(effect.overall(dimension, scale), linewidth=0.6, linestyle="--", color=guide)
    heights = effect.rows[filled] / effect.rows.max() * _HEIGHT_OF_ROWS
    for place, height in zip(places, heights, strict=True):
        ax.axvspan(place - 0.45, place + 0.45, ymax=height, color=_ROWS_COLOUR, linewidth=0, zorder=0)
    _label_bins(ax, bins, filled, places)
    ax.set(xlim=(-0.7, places[-1] + 0.7), ylim=limits)
    least = -np.inf if any(scale.kind == "mean" for scale in scales) else 0
    lowest = max(limits[0] + 0.1 * (limits[1] - limits[0]), least)
    ax.set_yticks([tick for tick in ax.get_yticks() if lowest <= tick <= limits[1]])
    if len({scale.unit for scale in scales}) == 1 and scales[0].unit != "number":
        ax.set_yticks(ax.get_yticks(), Bins(kind=scales[0].unit, zone=scales[0].zone).texts(ax.get_yticks()))
    elif max(map(abs, limits)) >= 10_000 and limits[1] - limits[0] > 10:
        ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)


def _label_bins(ax: "Axes", bins: Bins, filled: Integers, places: Array) -> None:
    """Where a column has many values, the ticks are the edges between its bins."""
    labels = bins.labels()
    ticks = {place: labels[code] for place, code in zip(places.tolist(), filled, strict=True)}
    if bins.kind != "levels" and bins.ends is None and len(bins.edges):
        edges = {place + 0.5: text for place, text in enumerate(bins.texts_of_edges())}
        ticks = edges | {place: text for place, text in ticks.items() if place > len(edges)}
    texts = short_labels(ticks.values(), _LONGEST_TICK + 2 * (bins.kind == "date"))
    is_crowded = (max(map(len, texts)) + 0.5) * len(places) > _LETTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(list(ticks), texts, **slant, **PLAIN_TEXT)


def _draw_pair(figure: "Figure", ax: "Axes", effects: Effects, effect: Effect, names: list[Label]) -> None:
    """Of several classes or outputs, the one that differs most among the cells."""
    estimates = [effect.estimates(dimension, scale) for dimension, scale in enumerate(effects.scales)]
    dimension = int(
        np.argmax([np.nansum(own.precision * (own.effect - np.nanmean(own.effect)) ** 2) for own in estimates])
    )
    shape = [bins.count for bins in effect.bins]
    rows, overall = effect.rows.reshape(shape), effect.overall(dimension, effects.scales[dimension])
    across, down = (np.flatnonzero(rows.sum(axis=axis)) for axis in (1, 0))
    means = estimates[dimension].mean.reshape(shape)[np.ix_(across, down)].T
    reach = np.nanmax(np.abs(means - overall)) or 1
    mesh = ax.pcolormesh(
        np.arange(len(across) + 1) - 0.5,
        np.arange(len(down) + 1),
        means,
        cmap="RdBu_r",
        vmin=overall - reach,
        vmax=overall + reach,
        edgecolor="white",
        linewidth=0.5,
    )
    bar = figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.tick_params(labelsize=8)
    if len(effects.scales) > 1:
        bar.set_label(short_labels([effects.scales[dimension].name])[0], fontsize=8, **PLAIN_TEXT)
    _label_bins(ax, effect.bins[0], across, np.arange(len(across), dtype=float))
    labels = effect.bins[1].labels()
    ax.set_yticks(
        np.arange(len(down)) + 0.5, short_labels((labels[code] for code in down), _LONGEST_TICK), **PLAIN_TEXT
    )
    first, second = short_labels(names, _LONGEST_TITLE_LINE - 8)
    ax.set_xlabel(first, fontsize=8, **PLAIN_TEXT)
    ax.set_ylabel(second, fontsize=8, **PLAIN_TEXT)
    ax.tick_params(labelsize=8)
