"""A result as one HTML page, with its plot inside it."""

import base64
import html
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from .._utils.atomic import replacing
from .._utils.imports import require
from .._utils.labels import label_index
from .._utils.text import listed, printable
from .context import Context
from .plots import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROWS_LEFT_OPEN = 60
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: .3rem } h2 { font-size: 1.15rem; margin-top: 2rem }
h3, summary { font-size: 1rem; font-weight: 600; margin: 1rem 0 .3rem }
table { border-collapse: collapse; width: 100% } img { max-width: 100% } .facts { color: #555 }
th, td { text-align: left; padding: .2rem .6rem; border-bottom: 1px solid #e3e3e3; vertical-align: top }
th { position: sticky; top: 0; background: #f4f4f4; white-space: nowrap }
td:first-child { overflow-wrap: anywhere; width: 24% } summary { cursor: pointer }
.warning { background: #fff4d6; border-left: 4px solid #e0a800; padding: .5rem .8rem }
.mark { display: inline-block; width: .7em; height: .7em; margin-right: .4em }
"""
_STABILITY = (
    "“Chosen in” is the share of subsamples in which the column was chosen again. The subsamples overlap, so it is "
    "no p-value: a column that is lucky in this data is lucky in most of them."
)


class Story(NamedTuple):
    """What a report says of one result."""

    answer: str
    rows: pd.DataFrame  # "feature", "Decision", then any columns of text; in the order to show
    meaning: list[str]
    plot_caption: str


def write_report(
    path: str | os.PathLike[str],
    story: Story,
    context: Context,
    draw: Callable[["Axes"], None],
    stability: pd.DataFrame | None,
    sections: Sequence[str] = (),
) -> None:
    other = None if stability is None else _other_method(stability, context)
    rows = story.rows if stability is None else _with_stability(story.rows, stability, other)
    settings = pd.DataFrame({"Setting": list(context.settings), "Value": map(repr, context.settings.values())})
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f"<title>Feature selection report</title><style>{_STYLE}</style></head><body>",
        tag("h1", "Feature selection report"),
        tag("p", story.answer),
        f'<p class="facts">{"<br>".join(map(html.escape, context.summary))}</p>',
        tag("h2", "Warnings"),
        *([tag("p", notice.message, "warning") for notice in context.notices] or [tag("p", "None.")]),
        tag("h2", "The evidence"),
        picture(partial(_draw_one, draw), story.plot_caption),
        *sections,
        tag("h2", "What this does and does not mean"),
        f"<ul>{''.join(tag('li', sentence) for sentence in story.meaning)}</ul>",
        tag("h2", "Every column"),
        *([] if stability is None else [tag("h3", "Stability"), tag("p", _about(stability, other))]),
        *(_section(str(decision), group) for decision, group in rows.groupby("Decision", sort=False)),
        tag("h2", "Settings"),
        html_table(settings) if len(settings) else tag("p", "Not recorded: an earlier release made this result."),
        "</body></html>",
    ]
    with replacing(Path(path).expanduser()) as file:
        file.write("\n".join(parts).encode(errors="backslashreplace"))


def name_of_method(method: str, test: str | None) -> str:
    return "the shadow test" if (method, test) == ("select", "shadow") else method


def _other_method(stability: pd.DataFrame, context: Context) -> str | None:
    """What was repeated, if that is known, and is not what made this result."""
    if not isinstance(stability, pd.DataFrame) or not {"feature", "frequency"} <= set(stability.columns):
        raise TypeError("stability must be the frame that the function stability returns.")
    repeated: str | None = stability.attrs.get("of") or str(stability.attrs.get("method", "")).partition(" ")[0] or None
    own = name_of_method(context.settings["method"], context.settings.get("test")) if context.settings else repeated
    return None if repeated == own else repeated


def _with_stability(rows: pd.DataFrame, stability: pd.DataFrame, other: str | None) -> pd.DataFrame:
    places = label_index(list(stability["feature"])).get_indexer(label_index(list(rows["feature"])))
    if missing := list(rows["feature"][places < 0]):
        raise ValueError(f"stability lacks the columns {listed(missing)}. Run it on the same columns as this result.")
    shares = [f"{share:.0%}" if pd.notna(share) else "" for share in stability["frequency"].to_numpy()[places]]
    heading = "Chosen in" if other is None else f"Chosen by {other} in"
    return rows.assign(**{heading: shares})


def _about(stability: pd.DataFrame, other: str | None) -> str:
    caveat = other and f"This is the stability of {other}, which is another method, and not that of this result."
    return " ".join(filter(None, [caveat, stability.attrs.get("method"), _STABILITY]))


def _section(decision: str, rows: pd.DataFrame) -> str:
    """A long list starts folded, so that the settings below it can be reached."""
    table = rows.drop(columns="Decision").rename(columns={"feature": "Column"})
    colour = COLOURS[
        {
            "kept": "accepted",
            "in a set": "accepted",
            "left out": "rejected",
            "in no set": "rejected",
            "given": "shadow",
        }.get(decision, decision)
    ]
    title = f'<span class="mark" style="background: {colour}"></span>{decision.capitalize()} ({len(rows):,})'
    return f"<details{' open' * (len(rows) <= _ROWS_LEFT_OPEN)}><summary>{title}</summary>{html_table(table)}</details>"


def html_table(table: pd.DataFrame) -> str:
    def row(name: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(tag(name, printable(cell)) for cell in cells)}</tr>\n"

    return f"<table>{row('th', table.columns)}{''.join(row('td', cells) for cells in table.to_numpy(object))}</table>"


def tag(name: str, text: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{html.escape(text)}</{name}>"


def _draw_one(draw: Callable[["Axes"], None], figure: "Figure") -> None:
    ax = figure.subplots()
    draw(ax)
    figure.set_figheight(max(1.8 + 0.24 * len(ax.get_yticks()), 3.5))


def picture(draw: Callable[["Figure"], None], caption: str) -> str:
    try:
        matplotlib = require("matplotlib", "The plot")
        figure = require("matplotlib.figure", "The plot").Figure(figsize=(9, 4.5), layout="constrained")
    except ImportError as error:
        return tag("p", f"{error}.")
    draw(figure)
    image = io.BytesIO()
    # As text, so that the browser's fonts draw names that matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<img alt="{html.escape(caption)}" src="{source}">{tag("p", caption, "facts")}'
