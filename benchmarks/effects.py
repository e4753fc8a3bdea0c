"""Do the effects' intervals cover the truth, and does `check` give the right verdicts?"""

import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import target_permutation_importances as tpi

KINDS = ("numbers", "skewed numbers", "two classes", "three classes", "overdispersed counts", "survival", "given")
N_ROWS = 2000
# The slope that gives about one standard error in each kind
_UNITS = {
    "numbers": 1,
    "skewed numbers": 1,
    "two classes": 2.3,
    "three classes": 2.2,
    "overdispersed counts": 1.5,
    "survival": 1.3,
    "given": 1,
}


class Change(NamedTuple):
    standard_errors: float
    kept: float  # What the later rows keep of the effect
    shift: float = 0  # Of the column


CHANGES = {
    "unchanged": Change(12, 1),
    "only just accepted": Change(2.7, 1),
    "the column has moved": Change(12, 1, shift=1),
    "vanished": Change(20, 0),
    "reversed": Change(12, -1),
}


def _draw(rng: Generator, kind: str, slope: float, shift: float = 0, x: np.ndarray | None = None) -> dict[str, Any]:
    """The arguments of `select` and of `check`. Column "x" has the effect."""
    n_rows = N_ROWS if x is None else len(x)
    z = rng.normal(size=n_rows)
    own = rng.normal(shift, size=n_rows) if x is None else x
    X = pd.DataFrame({"x": own + z * (kind == "given" and x is None), "z": z, "noise": rng.normal(size=n_rows)})
    effect, options = slope * _UNITS[kind] / np.sqrt(N_ROWS) * X["x"].to_numpy(), {}
    match kind:
        case "two classes":
            y = effect + rng.logistic(size=n_rows) > 1
        case "three classes":
            y = np.digitize(effect + rng.logistic(size=n_rows), [-0.7, 0.7])
        case "overdispersed counts":
            options["exposure"] = rng.uniform(0.2, 1.8, n_rows)
            y = rng.poisson(options["exposure"] * np.exp(effect) * rng.gamma(1, size=n_rows))
        case "survival":
            times, ends = rng.exponential(size=n_rows) / np.exp(effect), rng.uniform(0, 2.5, n_rows)
            y, options["event"] = np.minimum(times, ends), times <= ends
        case "skewed numbers":
            y = effect + rng.exponential(size=n_rows)
        case _:
            y = effect + rng.normal(size=n_rows) + (z + 0.3 * z**2) * (kind == "given")
    return {"X": X, "y": y, **options}


def _select(data: dict[str, Any], kind: str, seed: int) -> tpi.Selection:
    return tpi.select(**data, given=["z"] if kind == "given" else None, random_state=seed, progress=False)


def _true_means(kind: str) -> np.ndarray:
    """In eight equal bins of a column of whole numbers, from so many rows that their own noise does not count."""
    x = np.arange(1_000_000) % 8 - 3.5
    data = _draw(np.random.default_rng(0), kind, 4, x=x)
    if kind == "survival":
        events = data["event"][order := np.argsort(data["y"])]
        expected = np.cumsum(events / np.arange(len(x), 0, -1))
        return np.bincount(order % 8, events) / np.bincount(order % 8, expected)
    outputs = [data["y"] == level for level in range(3)] if kind == "three classes" else [data["y"]]
    sizes = np.bincount(np.arange(len(x)) % 8, data.get("exposure"))
    return np.concatenate([np.bincount(np.arange(len(x)) % 8, output) / sizes for output in outputs])


def run_unit(kind: str, change: str, first: int, stop: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    truth = _true_means(kind) if change == "coverage" else None
    rows = []
    for repeat in range(first, stop):
        rng = np.random.default_rng([zlib.crc32(f"{kind} {change}".encode()), repeat])
        if truth is not None:
            data = _draw(rng, kind, 4, x=rng.permutation(np.arange(N_ROWS) % 8 - 3.5))
            effects = _select(data, kind, repeat).effects.query("feature == 'x'")
            # An adjusted mean holds the given column at its values in these rows.
            means = truth + (kind == "given") * ((data["X"]["z"] + 0.3 * data["X"]["z"] ** 2).mean() - 0.3)
            if len(effects):
                rows.append(
                    {
                        "kind": kind,
                        "change": change,
                        "hit": float(((effects["low"] <= means) & (means <= effects["high"])).mean()),
                    }
                )
            continue
        size, kept, shift = CHANGES[change]
        selection, new = _select(_draw(rng, kind, size), kind, repeat), _draw(rng, kind, size * kept, shift)
        if "x" in selection.accepted:
            verdict = selection.check(new.pop("X"), new.pop("y"), **new).set_index("feature")["verdict"]["x"]
            counted = {1: ("weaker", "gone", "reversed"), 0: ("gone",), -1: ("reversed",)}[kept]
            rows.append({"kind": kind, "change": change, "hit": float(verdict in counted)})
    return rows


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    cells = results.groupby(["kind", "change"], sort=False)["hit"].agg(
        lambda own: f"{100 * own.mean():.1f} of {len(own)}"
    )
    table = cells.unstack().loc[list(KINDS), ["coverage", *CHANGES]]
    alarms = [f"False alarms %: {name}" for name in list(CHANGES)[:3]]
    return table.set_axis(["Intervals cover %", *alarms, "Called gone %", "Called reversed %"], axis=1).reset_index(
        names="Target"
    )
