"""How often a set of `signals` lacks a true column, and how many true columns are in a set, beside two peers."""

import time
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

from . import peers
from .signal_scenarios import SCENARIOS, TABLES, Planted

OURS = "signals"
REPEATS = {OURS: 100, "susieR": 100, "ipss": 3}


def units(methods: list[str], *, quick: bool) -> list[tuple[str, str, int, int]]:
    """The peers get the six tables."""
    return [
        (method, scenario, first, min(first + 20, repeats))
        for method in methods
        for repeats in [2 if quick else REPEATS[method]]
        for scenario in (SCENARIOS if method == OURS else TABLES)
        for first in range(0, repeats, 20)
    ]


def run_unit(folder: Path, method: str, scenario: str, first: int, stop: int) -> list[dict[str, Any]]:
    rngs = (np.random.default_rng([zlib.crc32(scenario.encode()), repeat]) for repeat in range(first, stop))
    data = [SCENARIOS[scenario](rng, folder) for rng in rngs]
    if method == "susieR":
        answers = peers.susie([(as_numbers(own.X), own.y) for own in data])
    else:
        answers = [(ours if method == OURS else ipss)(own) for own in data]
    return [
        {"method": method, "scenario": scenario, "seconds": seconds, **judged(own, sets)}
        for own, (sets, seconds) in zip(data, answers, strict=True)
    ]


def ours(data: Planted) -> tuple[list[list[str]], float]:
    with warnings.catch_warnings(action="ignore", category=tpi.DataWarning):
        start = time.process_time()
        return tpi.signals(data.X, data.y, **data.options, progress=False).sets, time.process_time() - start


def ipss(data: Planted) -> tuple[list[list[str]], float]:
    """It gives no sets, so each column that it selects counts as one."""
    X = as_numbers(data.X)
    result = peers.call("ipss", "ipss", X=X, y=data.y)
    return [[X.columns[position]] for position in result["found"]], result["seconds"]


def as_numbers(X: pd.DataFrame) -> pd.DataFrame:
    """The peers take neither text nor gaps. No planted column is text."""
    numbers = X.select_dtypes("number").astype(float)
    return numbers.fillna(numbers.mean()).loc[:, numbers.nunique() > 1]


def judged(data: Planted, sets: list[list[str]]) -> dict[str, Any]:
    true, in_a_set = {*data.straight, *data.curved}, {name for own in sets for name in own}
    return {
        "sizes": [len(own) for own in sets],
        "false": sum(true.isdisjoint(own) for own in sets),
        "straight": len(data.straight),
        "curved": len(data.curved),
        "straight_found": len(in_a_set & set(data.straight)),
        "curved_found": len(in_a_set & set(data.curved)),
        "together": any(set(data.together) <= set(own) for own in sets) if data.together else None,
        "decoy": any(data.decoy in own and true.isdisjoint(own) for own in sets) if data.decoy else None,
    }


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    of_tables, ours_alone = results[results["scenario"].isin(TABLES)], results[results["method"] == OURS]
    by_method = of_tables.groupby("method", sort=False)
    return {
        "Signals": pd.DataFrame(
            {"Scenario": name, **_row(rows)} for name, rows in ours_alone.groupby("scenario", sort=False)
        ).drop(columns=["Straight %", "Curved %"]),
        "The six tables, beside peers": pd.DataFrame({"Method": name, **_row(rows)} for name, rows in by_method).drop(
            columns="Also"
        ),
    }


def _row(rows: pd.DataFrame) -> dict[str, Any]:
    sizes, totals = rows["sizes"].explode().dropna(), rows.select_dtypes("number").sum()

    def percent(part: float, whole: float) -> str:
        return f"{100 * part / whole:.1f}" if whole else ""

    n_true, also = totals["straight"] + totals["curved"], ""
    if not n_true:
        also = f"any set in {rows['sizes'].map(bool).mean():.0%}"
    for name, words in (("together", "in one set in"), ("decoy", "the copy is a signal in")):
        also = f"{words} {rows[name].astype(float).mean():.0%}" if rows[name].notna().all() else also
    return {
        "Data sets": len(rows),
        "False sets %": percent(totals["false"], len(sizes) * bool(n_true)),
        "True columns in a set %": percent(totals["straight_found"] + totals["curved_found"], n_true),
        "Straight %": percent(totals["straight_found"], totals["straight"]),
        "Curved %": percent(totals["curved_found"], totals["curved"]),
        "Median size": f"{sizes.median():g}" if len(sizes) else "",
        "Seconds": f"{rows['seconds'].median():.2g}",
        "Also": also,
    }
