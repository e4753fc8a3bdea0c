"""`BorutaShap`'s box plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from ..._results.plots import COLOURS, PLAIN_TEXT, short_labels
from ..._utils.arrays import Array
from ..._utils.imports import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_FIGURE = 200  # Inches; much more cannot be saved.


def plot_boxes(
    names: Sequence[Any],
    samples: Sequence[Array],
    decisions: Sequence[str],
    *,
    y_label: str,
    y_scale: str,
    figsize: tuple[float, float],
    rotation: float,
    font_size: float,
    display: bool,
) -> "Axes":
    """A box per feature. Where not all names fit, the figure is widened."""
    pyplot = require("matplotlib.pyplot", "Plotting")
    inches_per_point = 1.2 / 72 * max(len(names), 1)
    font_size = min(font_size, _WIDEST_FIGURE / inches_per_point)
    width = max(figsize[0], font_size * inches_per_point + 1.5)
    figure, ax = pyplot.subplots(figsize=(width, figsize[1]), layout="constrained")
    in_legend = {}
    if names:
        drawn = ax.boxplot(samples, patch_artist=True, manage_ticks=False, widths=0.7, flierprops={"markersize": 2})
        for box, median, decision in zip(drawn["boxes"], drawn["medians"], decisions, strict=True):
            box.set(facecolor=COLOURS[decision], edgecolor=COLOURS[decision])  # The edge shows on a flat box.
            median.set(color="black", linewidth=0.6)
            in_legend[decision] = box
        ax.legend(in_legend.values(), in_legend.keys(), loc="upper right")
        ax.set_xlim(0.4, len(names) + 0.6)
    alignment = "center" if rotation % 90 == 0 else "right"
    ax.set_xticks(
        range(1, len(names) + 1),
        short_labels(names),
        rotation=rotation,
        size=font_size,
        ha=alignment,
        **PLAIN_TEXT,
    )
    ax.set(yscale=y_scale, ylabel=y_label, xlabel="Features", title="Feature importance")
    if not display:
        pyplot.close(figure)
    elif figure.canvas.required_interactive_framework:  # A notebook shows it by itself.
        pyplot.show()
    return cast("Axes", ax)
