"""Simulated data that has one of the five traps, and the columns that a warning must name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal


class Trapped(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    kind: str | None  # Of the one warning that is right
    columns: frozenset[str] = frozenset()


def _ordinary(
    rng: Generator, is_classification: bool, extra: np.ndarray | float = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Two real columns, three of noise, a count and a category. The share of positives varies."""
    n_rows = np.size(extra) if np.ndim(extra) else rng.integers(300, 2000)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5))).add_prefix("x")
    X["count"], X["kind"] = rng.poisson(20, n_rows), rng.choice(list("abcdefghijkl"), n_rows)
    y = (X["x0"] + 0.5 * X["x1"] + extra + rng.normal(size=n_rows)).to_numpy()
    return X, (y > np.quantile(y, rng.uniform(0.5, 0.85))).astype(int) if is_classification else y


def leak(rng: Generator, is_classification: bool) -> Trapped:
    """A copy of the target, a 98% copy, or an amount that is set only when the outcome happened."""
    X, y = _ordinary(rng, is_classification)
    form = rng.integers(3)
    if form == 2:
        y = y if is_classification else np.maximum(y, 0)
        X["late"] = np.where(y > 0, rng.lognormal(size=len(y)), rng.choice([0, np.nan]))
    else:
        wrong = 1 - y if is_classification else rng.permutation(y)
        X["late"] = np.where(rng.random(len(y)) < 0.02 * form, wrong, y)
    return Trapped(X, y, "leak", frozenset({"late"}))


def merely_sorted(rng: Generator, is_classification: bool) -> Trapped:
    X, y = _ordinary(rng, is_classification)
    order = np.argsort(y * rng.choice([-1, 1]), kind="stable")
    return Trapped(X.iloc[order].reset_index(drop=True), y[order], None)


def row_order(rng: Generator, is_classification: bool) -> Trapped:
    X, y, _, _ = merely_sorted(rng, is_classification)
    steps = np.cumsum(rng.integers(1, 4, len(y)))
    X["entry"] = steps if rng.random() < 0.5 else pd.Timestamp("2020") + pd.to_timedelta(steps, "h")
    return Trapped(X, y, "row_order", frozenset({"entry"}))


def repeated_rows(rng: Generator, is_classification: bool) -> Trapped:
    """A bootstrap, oversampling of the top fifth, or a join that repeats rows and numbers them anew."""
    X, y = _ordinary(rng, is_classification)
    form, everything = rng.integers(3), np.arange(len(y))
    rows = [
        rng.choice(everything, len(y)),
        np.r_[everything, rng.choice(np.argsort(y)[-len(y) // 5 :], len(y) // 2)],
        np.repeat(everything, rng.integers(1, 4, len(y))),
    ][form]
    X = X.iloc[rows].reset_index(drop=True)
    return Trapped(X.assign(line=np.arange(len(rows))) if form == 2 else X, y[rows], "repeated_rows")


def time_order(rng: Generator, is_classification: bool) -> Trapped:
    """The target and three noise columns are AR(1), or the columns are random walks."""
    memory = rng.uniform(0.8, 0.98)
    shocks = rng.normal(size=(4, rng.integers(400, 2000)))
    series = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)
    X, y = _ordinary(rng, is_classification, 1.5 * series[0])
    X[["a", "b", "c"]] = (shocks[1:].cumsum(axis=1) if rng.random() < 0.5 else series[1:]).T
    return Trapped(X, y, "time_order", frozenset("abc"))


def groups(rng: Generator, is_classification: bool) -> Trapped:
    """Twenty to a hundred groups, together or scattered, with a level of the target and two noise columns each."""
    n_groups = rng.integers(20, 100)
    member = np.repeat(np.arange(n_groups), rng.integers(5, 25, n_groups))
    member = rng.permutation(member) if rng.random() < 0.5 else member
    X, y = _ordinary(rng, is_classification, 1.2 * rng.normal(size=n_groups)[member])
    X[["a", "b"]] = rng.normal(size=(n_groups, 2))[member]
    X["patient"] = member if rng.random() < 0.5 else [f"P{number}" for number in member]
    return Trapped(X, y, "groups", frozenset({"patient", "a", "b"}))


def independent(rng: Generator, is_classification: bool) -> Trapped:
    X, y = _ordinary(rng, is_classification)
    return Trapped(X.assign(line=np.arange(len(y)), band=X["count"] // 5), y, None)


TRAPS: dict[str, Callable[[Generator, bool], Trapped]] = {
    "leak": leak,
    "row number in a sorted file": row_order,
    "repeated rows": repeated_rows,
    "time order": time_order,
    "groups": groups,
    "independent rows": independent,
    "merely sorted by target": merely_sorted,
}
