"""Simulated series, groups, panels and copies, of which a call is told nothing. The first column matters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal

from .scenarios import Sample

_N_COLUMNS, _N_TIMES = 10, 600
KEYS = ("date", "code")  # They stay among the columns, and may rightly be accepted.


def as_table(
    rng: Generator, X: np.ndarray, y: np.ndarray, *, groups: np.ndarray | None = None, times: np.ndarray | None = None
) -> Sample:
    """Half of the tables have their rows in random order. Half of the other series have no date."""
    frame, is_shuffled = pd.DataFrame(X), rng.random() < 0.5
    if times is not None and (is_shuffled or groups is not None or rng.random() < 0.5):
        frame["date"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(times, "D")
    if groups is not None:
        codes = rng.permutation(groups.max() + 1)[groups]
        frame["code"] = codes if rng.random() < 0.5 else np.char.add("g", codes.astype(str))
    rows = rng.permutation(len(y)) if is_shuffled else np.arange(len(y))
    truth = {"groups": groups, "times": times}
    return Sample(
        frame.iloc[rows].reset_index(drop=True),
        y[rows],
        relevant=(0, *KEYS),
        counted=(0,),
        shuffle="auto",
        truth={name: values[rows] for name, values in truth.items() if values is not None},
    )


def _slow(rng: Generator, shape: tuple[int, ...], memory: float = 0.9) -> np.ndarray:
    """AR(1) along the first axis, with variance 1."""
    noise = rng.normal(size=(shape[0] + 100, *shape[1:]))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[100:]


def _series_of(rng: Generator, kind: str) -> np.ndarray:
    shape, time = (_N_TIMES, _N_COLUMNS + 1), np.linspace(0, 1, _N_TIMES)[:, np.newaxis]
    noise = rng.normal(size=shape)
    match kind:
        case "AR(1)":
            return _slow(rng, shape)
        case "walks":
            return noise.cumsum(axis=0)
        case "trends":
            return noise + rng.normal(0, 6, shape[1]) * time + rng.normal(0, 4, shape[1]) * time**2
        case "growth":
            return np.exp(rng.uniform(1, 3, shape[1]) * time + 0.02 * noise.cumsum(axis=0))
        case "jumps":
            return 0.5 * noise + (rng.normal(0, 2, shape) * (rng.random(shape) < 3 / _N_TIMES)).cumsum(axis=0)
        case "changing volatility":
            return signal.lfilter([1], [1, -0.7], noise * np.exp(_slow(rng, (_N_TIMES, 1), 0.98)), axis=0)
    raise ValueError(kind)


def series(rng: Generator, kind: str, standard_errors: float = 5) -> Sample:
    values = _series_of(rng, kind)
    X, y = values[:, :-1], values[:, -1]
    error = np.diff(y).std() / np.diff(X[:, 0]).std() / np.sqrt(_N_TIMES)
    return as_table(rng, X, y + standard_errors * error * X[:, 0], times=np.arange(_N_TIMES))


def bursts(rng: Generator) -> Sample:
    """An event in 3% of the rows, beside slow columns and flags that come in bursts too."""
    values = _slow(rng, (3000, _N_COLUMNS + 1), 0.95)
    X, risk = values[:, :-1].copy(), values[:, -1] + 0.8 * values[:, 0]
    X[:, 5:] = X[:, 5:] > 1.9
    return as_table(rng, X, (risk > np.quantile(risk, 0.97)).astype(int), times=np.arange(len(X)))


def several_rows_a_day(rng: Generator) -> Sample:
    days = np.repeat(np.arange(100), rng.integers(2, 20, 100))
    values = _slow(rng, (100, _N_COLUMNS + 1), 0.8)[days]
    values[:, 5:] += rng.normal(size=(len(days), _N_COLUMNS - 4))
    return as_table(rng, values[:, :-1], values[:, -1] + 0.7 * values[:, 0], times=days)


def groups(rng: Generator, n_groups: int, *, is_between: bool) -> Sample:
    """Half of the columns describe the group alone."""
    sizes = np.exp(rng.uniform(np.log(2), np.log(30), n_groups)) * (8 if n_groups < 20 else 1)
    codes = np.repeat(np.arange(n_groups), np.round(sizes).astype(int))
    values, own = rng.normal(size=(n_groups, _N_COLUMNS + 1))[codes], rng.normal(size=(len(codes), _N_COLUMNS + 1))
    own[:, slice(5) if is_between else slice(1, 6)] = 0
    X, y = (values + own)[:, :-1], (values + own)[:, -1]
    effect = 5 * np.sqrt(1.2 / n_groups if is_between else 1 / len(codes))
    return as_table(rng, X, y + effect * X[:, 0], groups=codes)


def panel(rng: Generator, *, shares_shocks: bool) -> Sample:
    """Twenty stores, which follow the common shocks in their own measure. A column's shocks may be the target's."""
    shape = (100, 20, _N_COLUMNS + 1)
    shocks = 2 * _slow(rng, (100, 1, 1 if shares_shocks else shape[2]))
    values = _slow(rng, shape) + rng.normal(size=shape[1:]) + rng.uniform(0.3, 1.7, (20, 1)) * shocks
    times, stores = np.indices(shape[:2]).reshape(2, -1)
    values = values.reshape(-1, shape[2])
    return as_table(rng, values[:, :-1], values[:, -1] + 0.12 * values[:, 0], groups=stores, times=times)


def oversampled(rng: Generator, how: str) -> Sample:
    """Fifty positives among 500, filled up to 450 by copies or by SMOTE (Chawla et al., 2002), or left as they are."""
    X, y = rng.normal(size=(500, _N_COLUMNS)), (np.arange(500) < 50).astype(int)
    X[:50, 0] += 0.55
    firsts = rng.integers(50, size=0 if how == "original" else 400)
    added = X[firsts]
    if how == "SMOTE":
        nearest = np.argsort(np.square(X[:50, np.newaxis] - X[:50]).sum(axis=2), axis=1)[:, 1:6]
        added = added + rng.random((400, 1)) * (X[nearest[firsts, rng.integers(5, size=400)]] - added)
    return as_table(rng, np.vstack([X, added]), np.r_[y, y[firsts]])


def sorted_by(simulate: Callable[[Generator], Sample], rng: Generator, *, by_target: bool) -> Sample:
    """Independent rows, sorted by the target or by the first column."""
    sample = simulate(rng)
    X = pd.DataFrame(sample.X)
    key = pd.DataFrame(sample.y).iloc[:, 0] if by_target else X.iloc[:, 0]
    rows = key.reset_index(drop=True).sort_values(kind="stable").index.to_numpy()
    weights = None if sample.weights is None else sample.weights[rows]
    return replace(sample, X=X.iloc[rows].reset_index(drop=True), y=sample.y[rows], weights=weights)


WITH_A_PEER: dict[str, Callable[[Generator], Sample]] = {
    "AR(1)": partial(series, kind="AR(1)"),
    "8 groups, effect within": partial(groups, n_groups=8, is_between=False),
    "500 groups, effect within": partial(groups, n_groups=500, is_between=False),
    "500 groups, effect between": partial(groups, n_groups=500, is_between=True),
    "40 groups, effect between": partial(groups, n_groups=40, is_between=True),
}
SCENARIOS: dict[str, Callable[[Generator], Sample]] = WITH_A_PEER | {
    **{kind: partial(series, kind=kind) for kind in ("walks", "trends", "growth", "jumps", "changing volatility")},
    "rare events in bursts": bursts,
    "several rows a day": several_rows_a_day,
    "panel, shocks of its own in each column": partial(panel, shares_shocks=False),
    "panel, the same shocks in all columns": partial(panel, shares_shocks=True),
    **{f"50 positives, {how}": partial(oversampled, how=how) for how in ("original", "copies", "SMOTE")},
}
