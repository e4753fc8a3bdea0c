"""Decisions and error rates in plain words, for reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .._data.notices import KINDS_THAT_VOID_THE_RATE
from .._utils.arrays import Array, Label
from .._utils.text import counted, printable
from .context import Context

_FOUND_BY = {
    "trend": "a trend",
    "curve": "a curve",
    "step": "a step",
    "levels": "differences among its values",
    "missing": "whether it is missing",
    "cycle": "a cycle that repeats",
    "groups": "the groups, which differ",
    "time": "the time, with which the target changes",
    "interaction": "an interaction with other columns",
    "forest": "a pattern that only the forest saw",  # In results of 3.1.0
}
_DIRECTIONS = {"up": "higher", "down": "lower"}
_WHAT_CHANGES = {None: "target", "counts": "rate", "survival": "hazard"}
UNTESTABLE = {
    "constant": "Constant: it has one value, so there is nothing to test",
    "text ID": "Text ID or the like: most rows have a value of their own, so it was not tested",
}
_OF_ANY_SELECTION = [
    "Accepted is not necessary, and not a cause. A copy of a useful column is accepted too, and so is a leak.",
    "Rejected is not useless. It means that this data did not show the column to matter.",
]
_OF_GIVEN = (
    "The question was what matters beyond the given columns. A column is irrelevant if it says nothing more of the "
    "target's mean once they are known. The error rates are approximate: they assume that the given columns' effects "
    "were fitted well enough."
)
ADJUSTMENT_FAILED = "the adjustment failed: it and the target still follow the given columns"
OF_KEYS = {"groups": "helps only for groups already seen", "time": "helps only for times already seen"}
HOLDS = {"groups": "holds the groups, which are allowed for", "time": "holds the time, which is allowed for"}
COUNTS_ROWS = "only counts the rows of a sorted file"
CUT_SHORT = "max_features cut this list short: it does not keep the score, and a column left out may add much."
THE_RULE = (
    "A list at or above the dotted line keeps the score. Among those that the data cannot tell from the best, the "
    "choice is the one that the signals support: where the curve levels off beyond them, and not its luckiest point."
)
OF_A_SHORTLIST = [
    "A shortlist has no error rate. It aims at the shortest list whose score is within the tolerance of the "
    "best, for this model.",
    "Each score comes from searches that never saw the rows that scored them, so the search does not flatter it. It "
    "is still an estimate, and a little low: those searches had fewer rows.",
    "A column that is left out may well matter, if a kept one covers it. Among near-copies, chance decides.",
]


def selection_reason(row: Mapping[str, Any], untestable: str | None, events: str | None) -> str:
    if row["decision"] == "given":
        return "Given: it was not tested, and its effect was taken out"
    if row.get("note") == ADJUSTMENT_FAILED:
        return f"Not accepted, since {ADJUSTMENT_FAILED}"
    if row.get("note") is not None and row["decision"] == "rejected":
        return f"It adds nothing: it is {row['note']}" if "determined" in row["note"] else f"It {row['note']}"
    if row["decision"] == "rejected":
        return UNTESTABLE[untestable] if untestable else "Not shown to matter"
    if "hits" in row:
        finding = f"Beat the best shuffled column in {row['hits']} of {row['trials']} trials"
    elif "found_by" not in row:
        finding = "More important to the model than the shuffled columns"
    elif row.get("block") is not None:
        finding = f"Found with its block, {row['block']}"
    elif row["found_by"] == "pair":
        finding = f"Found as a pair with {row['partner']}"
    else:
        finding = f"Found as {_FOUND_BY.get(row['found_by'], 'a link')}"
        if row["direction"] in _DIRECTIONS:
            finding += f"; higher values go with a {_DIRECTIONS[row['direction']]} {_WHAT_CHANGES[events]}"
    if row.get("note") in OF_KEYS.values():
        finding += f". It {row['note']}"
    return finding if row["decision"] == "accepted" else f"{finding}. Too weak to accept"


def shortlist_reason(row: Mapping[str, Any], untestable: str | None) -> str:
    match row["reason"]:
        case "needed" if pd.notna(row["loss_without"]):
            change = "falls" if row["loss_without"] >= 0 else "rises"
            interval = f" (95% interval {row['loss_low']:.3g} to {row['loss_high']:.3g})" if "loss_low" in row else ""
            return f"Needed: without it, the score {change} by {abs(row['loss_without']):.3g}{interval}"
        case "helps with the others":
            return "Helps with the others: the list does better with such columns, but its own part is not clear"
        case "not needed by itself":
            return "Not needed by itself: a list of this size is called for, but the others can make up for this one"
        case "covered by another":
            return f"Covered by {row['covered_by']} (association {row['association']:.2f})"
        case "adds too little":
            return "Related to the target, but adds too little to the kept columns"
        case "not shown to matter" if untestable:
            return UNTESTABLE[untestable]
    return str(row["reason"]).capitalize()


def selection_meaning(context: Context, is_boruta: bool) -> list[str]:
    settings = context.settings
    if is_boruta:
        rate = ["Boruta has no error rate: a column that is lucky in this data wins trial after trial."]
    elif any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in context.notices):
        rate = ["The stated error rate does not hold for this data, for the reason in the warning above."]
    else:
        alpha, fdr = (
            f"{settings[name] * 100:g}%" if name in settings else "the stated rate" for name in ("alpha", "fdr")
        )
        rate = [
            f"The chance that even one irrelevant column was accepted is at most {alpha} (the FWER). That is not the "
            "chance that a given accepted column is irrelevant.",
            f"Of the accepted and tentative columns together, at most {fdr} are expected to be irrelevant (the FDR).",
            "Both rates are for one call, on independent rows; with groups or a series they are approximate. Trying "
            "seeds or models until a column is accepted voids them.",
        ]
    if settings.get("given"):
        rate = [_OF_GIVEN, *(sentence.replace("at most", "about") for sentence in rate)]
    return [*rate, *_OF_ANY_SELECTION]


def signals_meaning(context: Context) -> list[str]:
    rate = (
        f"About {context.settings['alpha'] * 100:g}% of sets lack their signal's carrier. That assumes that the "
        "carrier is in the table, and that the signals' effects mostly add up. Else a set has the best stand-ins."
    )
    if any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in context.notices):
        rate = "The stated error rate does not hold for this data, for the reason in the warning above."
    return [
        "A signal is something that the target depends on, beyond all other signals. Its set has the columns that the "
        "data cannot tell apart as its carrier. One of them is enough.",
        rate,
        "A signal's share is the part of the variance, or deviance, that is lost without it. What several signals "
        "explain together is in no share.",
        "A carrier is not a cause. A column in no set may matter, if a signal accounts for it or its effect is weak.",
    ]


def names_with_blocks(labels: Sequence[Label], blocks: Array) -> list[Label]:
    """Each column's name, or its block's."""
    sizes = Counter(blocks.tolist())
    return [
        label if block is None else f"{printable(block)} ({counted(sizes[block], 'column')})"
        for label, block in zip(labels, blocks, strict=True)
    ]


def names_in_a_sentence(labels: list[Label], most: int = 12) -> str:
    names = ", ".join(map(printable, labels[:most]))
    return (f": {names}" if labels else "") + (f" and {len(labels) - most:,} more" if len(labels) > most else "")
