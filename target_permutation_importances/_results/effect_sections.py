"""The report's sections on the effects, and on later rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._evidence.effects.effect import Effects
from .._utils.arrays import Label
from .._utils.text import counted, listed, printable
from .effect_plots import draw_effects
from .effects import effects_frame, name_of_mean
from .report import html_table, picture, tag

_PANELS = 12
_MOST_BYTES_OF_TABLES = 700_000  # With them, a report on a thousand columns stays under 2 MB.
_PSI = (
    "PSI is the population stability index: how far a column's distribution has moved. Below 0.1 is usually called "
    "stable, and above 0.25 a large shift."
)
_KEPT = (
    " “Effect kept” is 1 if the effect is the same, 0 if it is gone, and below 0 if it is reversed. Its interval "
    "allows for the noise of both sets of rows, and for the luck that got the column accepted."
)


def effects_section(effects: Effects, positions: Sequence[int], labels: Sequence[Label]) -> str:
    held = (
        "The given columns are held fixed, but the others are not."
        if effects.given
        else "No other column is held fixed."
    )
    held = "The other signals are held fixed." if effects.holds_others_fixed else held
    caption = f"The {name_of_mean(effects)}, along the strongest columns. {held}"
    tables: list[str] = []
    size = 0
    for position in positions:
        table = _effect_table(effects_frame(effects, [position], labels))
        table = f"<details>{tag('summary', printable(labels[position]))}{table}</details>"
        if (size := size + len(table.encode(errors="backslashreplace"))) > _MOST_BYTES_OF_TABLES:
            tables.append(
                tag(
                    "p", f"The result's effects has the bins of {counted(len(positions) - len(tables), 'more column')}."
                )
            )
            break
        tables.append(table)
    return "\n".join(
        [
            tag("h2", "What each column does"),
            picture(lambda figure: draw_effects(figure, effects, positions[:_PANELS], labels), caption),
            f"<details>{tag('summary', 'The numbers, bin by bin')}{''.join(tables)}</details>",
        ]
    )


def _effect_table(frame: pd.DataFrame) -> str:
    shown = pd.DataFrame(
        {"Bin": frame["bin"], "Rows": frame["rows"].map("{:,}".format), "Mean": frame["mean"].map(_number)}
    )
    shown["95% interval"] = _intervals(frame)
    if "woe" in frame:
        shown["Weight of evidence"] = frame["woe"].map("{:.2f}".format)
    if "target" in frame:
        shown.insert(1, "Target", frame["target"])
    return html_table(shown)


def check_section(check: pd.DataFrame, accepted: list[Label]) -> str:
    if not isinstance(check, pd.DataFrame) or not {"feature", "psi"} <= set(check.columns):
        raise TypeError("check must be the frame that this result's check returns.")
    known = set(accepted)
    if others := [label for label in check["feature"] if label not in known]:
        raise ValueError(f"check has {listed(others)}, which this result did not accept. Pass this result's own check.")
    shown, summary = pd.DataFrame({"Column": check["feature"], "PSI": check["psi"].map("{:.3f}".format)}), []
    if "verdict" in check:
        shown["Effect kept"] = ["" if np.isnan(kept) else f"{kept:.2f}" for kept in check["effect_kept"]]
        shown["95% interval"] = _intervals(check.round({"low": 2, "high": 2}))
        shown["Verdict"] = check["verdict"]
        counts = ", ".join(f"{verdict}: {count:,}" for verdict, count in check["verdict"].value_counts().items())
        summary = [tag("p", f"{counts.capitalize()}.")] if counts else []
    meaning = tag("p", _PSI + _KEPT * ("verdict" in check), "facts")
    return "\n".join([tag("h2", "Does it hold on later data?"), *summary, html_table(shown), meaning])


def _intervals(frame: pd.DataFrame) -> list[str]:
    return [
        "" if pd.isna(low) else f"{_number(low)} to {_number(high)}"
        for low, high in zip(frame["low"], frame["high"], strict=True)
    ]


def _number(value: float | pd.Timestamp | pd.Timedelta) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value.strftime("%Y-%m-%d %H:%M:%S"))
    if isinstance(value, pd.Timedelta):
        return str(value.round("s") if abs(value) > pd.Timedelta(minutes=1) else value)
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}").replace("inf", "∞")
