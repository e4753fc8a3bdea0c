"""Data whose signals are known, among columns that can stand in for them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal, special

from . import common, dependent_tables

TABLES = ("Ailerons", "ames", "cpu_act", "default-of-credit-card-clients", "yprop_4_1", "elevators")
OTHER_TABLES = ("california", "MagicTelescope", "pol", "wine_quality")
_N_ROWS, _N_ADDED, _N_PLANTED = 2000, 40, 5
_STANDARD_ERRORS = 6, 16  # Of a regression on the true curves
_MOST_INFLATION = 10  # A near copy of a planted effect is no further signal.


class Planted(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    straight: list[str]  # The true columns, like the next
    curved: list[str]
    options: dict[str, Any] = {}  # noqa: RUF012
    together: tuple[str, ...] = ()  # Columns that must share a set
    decoy: str | None = None  # A column that must not be a signal of its own


def _standard(values: Any) -> np.ndarray:
    values = np.asarray(values, float)
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank(pct=True).to_numpy()


_CURVES: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda x: (_ranks(x) - 0.5) ** 2,
    lambda x: np.sin(2 * np.pi * _ranks(x)),
    lambda x: x > np.quantile(x, 0.3),
    lambda x: np.abs(np.clip(x, -3, 3)),
    lambda x: np.tanh(2 * x),
)


def widened(rng: Generator, X: pd.DataFrame) -> pd.DataFrame:
    """With sums and differences of two columns, and noisy copies, in turn."""
    numbers, added = [_standard(X[name]) for name in X.select_dtypes("number")], {}
    for turn in range(_N_ADDED):
        first, second = (numbers[own] for own in rng.choice(len(numbers), 2, replace=False))
        noise = rng.uniform(0.1, 0.5) * rng.normal(size=len(X))
        added[f"added {turn}"] = first + (noise if turn % 2 else rng.choice([-1, 1]) * second)
    wide = pd.concat([X, pd.DataFrame(added, X.index)], axis=1)
    return wide.iloc[:, rng.permutation(wide.shape[1])]


def _effects(rng: Generator, X: pd.DataFrame, n_planted: int = _N_PLANTED) -> tuple[np.ndarray, list[str], list[str]]:
    """Their sum, for noise of variance 1. Half are straight."""
    eligible = [
        name
        for name, column in X.select_dtypes("number").items()
        if column.nunique() > 5 and column.value_counts(normalize=True).max() < 0.7
    ]
    effects: dict[str, np.ndarray] = {}
    straight = []
    for name in rng.permutation(eligible).tolist():
        values, is_straight = _standard(X[name]), rng.random() < 0.5
        effect = _standard(values if is_straight else _CURVES[rng.integers(len(_CURVES))](values))
        if len(effects) < n_planted and _inflations([*effects.values(), effect]).max() < _MOST_INFLATION:
            effects[name] = effect
            straight += [name] * is_straight
    sizes = rng.choice([-1, 1], len(effects)) * rng.uniform(*_STANDARD_ERRORS, len(effects))
    total = sizes * np.sqrt(_inflations(list(effects.values())) / len(X)) @ np.array(list(effects.values()))
    return total, straight, [name for name in effects if name not in straight]


def _inflations(effects: list[np.ndarray]) -> np.ndarray:
    """Of each one's variance, by the others."""
    return np.linalg.inv(
        np.array(effects) @ np.transpose(effects) / len(effects[0]) + 1e-9 * np.eye(len(effects))
    ).diagonal()


def _rows_of(rng: Generator, folder: Path, name: str) -> pd.DataFrame:
    X = common.load_once(folder, name)[0].drop(columns=["Order", "PID"], errors="ignore").drop_duplicates()
    return X.iloc[rng.permutation(len(X))[:_N_ROWS]].reset_index(drop=True)


def real_table(rng: Generator, folder: Path, name: str, kind: str = "numbers") -> Planted:
    """Each kind of target scales the effects, so that they keep about their standard errors."""
    X = _rows_of(rng, folder, name)
    total, straight, curved = _effects(rng, X)
    noise, options = rng.normal(size=len(X)), {}
    if kind == "classes":
        y = rng.random(len(X)) < special.expit(2.4 * total - 0.5)
    elif kind == "three classes":
        y = np.argmax(np.outer(total, [-1.4, 0, 1.4]) + rng.gumbel(size=(len(X), 3)), axis=1)
    elif kind == "counts":
        options = {"exposure": rng.uniform(0.5, 1.5, len(X))}
        y = rng.poisson(options["exposure"] * np.exp(np.clip(total, -4, 3)) * rng.gamma(5, 0.2, len(X)))
    elif kind == "survival":
        lifetime, span = rng.exponential(np.exp(-1.2 * np.clip(total, -4, 4))), rng.exponential(2.5, len(X))
        y, options = np.minimum(lifetime, span), {"event": lifetime < span}
    elif kind == "uneven noise":
        sizes = np.exp(2 * _ranks(_standard(X[rng.choice(X.select_dtypes("number").columns)])))
        y = total + noise * sizes / np.sqrt(np.mean(sizes**2))
    else:
        y = total + noise
    return Planted(widened(rng, X), y, straight, curved, options)


def any_table(rng: Generator, folder: Path, kind: str) -> Planted:
    return real_table(rng, folder, str(rng.choice(TABLES)), kind)


def pure_noise(rng: Generator, folder: Path) -> Planted:
    """Normal, skewed, or a class that is often rare."""
    X = widened(rng, _rows_of(rng, folder, str(rng.choice(TABLES))))
    noise = rng.normal(size=len(X))
    return Planted(X, [noise, np.exp(noise), noise > rng.uniform(0, 2)][rng.integers(3)], [], [])


def dependent(rng: Generator, folder: Path, kind: str) -> Planted:
    """A real target and unrelated real columns, one of which is added to it, with a noisy copy of each."""
    make, names = {
        "series": (dependent_tables.series, dependent_tables.SERIES),
        "groups": (dependent_tables.groups, dependent_tables.GROUPS),
    }[kind]
    sample = make(rng, folder / "dependent", str(rng.choice(names)))
    X = pd.DataFrame(sample.X).rename(columns=str)
    measures = [name for name in X if name not in ("id", "time", "date") and X[name].dtype.kind == "f"]
    copies = {f"copy of {name}": _standard(X[name]) + 0.3 * rng.normal(size=len(X)) for name in measures}
    return Planted(X.assign(**copies), sample.y, [X.columns[0]], [])


def decoy(rng: Generator, folder: Path, shape: str, n_rows: int) -> Planted:
    X = pd.DataFrame(rng.normal(size=(n_rows, 6)), columns=["x", *"abcde"])
    effect = _standard(X["x"] ** 2 if shape == "square" else X["x"] > rng.uniform(-1, 1))
    X["copy"] = effect + rng.uniform(0.1, 1) * rng.normal(size=n_rows)
    return Planted(X, effect + rng.normal(size=n_rows), [], ["x"], decoy="copy")


def copies(rng: Generator, folder: Path) -> Planted:
    X = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("x")
    y = 0.3 * X["x0"] + 0.3 * X["x1"] + rng.normal(size=1000)
    X = X.assign(exact=2.54 * X["x0"] + 1, near=X["x0"] + 0.01 * rng.normal(size=1000))
    X["rough"] = X["x1"] + 0.2 * rng.normal(size=1000)
    return Planted(X.iloc[:, rng.permutation(23)], y, ["x0", "x1"], [], together=("x0", "exact", "near"))


def xor(rng: Generator, folder: Path) -> Planted:
    X = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("x")
    X = X.assign(x0=1 * (X["x0"] > 0), x1=1 * (X["x1"] > 0)) if rng.random() < 0.5 else X
    y = (X["x0"] > 0) ^ (X["x1"] > 0) ^ (rng.random(1000) < 0.2)
    return Planted(X, y.to_numpy(), [], ["x0", "x1"], together=("x0", "x1"))


def genes(rng: Generator, folder: Path) -> Planted:
    """Neighbouring genes correlate at 0.9."""
    X = pd.DataFrame(signal.lfilter([0.44], [1, -0.9], rng.normal(size=(100, 5100)))[:, 100:]).add_prefix("g")
    true = rng.choice(X.columns, 3, replace=False).tolist()
    return Planted(X, X[true].to_numpy() @ [1.2, -1, 0.8] + rng.normal(size=100), true, [])


SCENARIOS: dict[str, Callable[[Generator, Path], Planted]] = {
    **{name: partial(real_table, name=name) for name in (*TABLES, *OTHER_TABLES)},
    **{
        kind: partial(any_table, kind=kind)
        for kind in ("classes", "three classes", "counts", "survival", "uneven noise")
    },
    **{f"real {kind}": partial(dependent, kind=kind) for kind in ("series", "groups")},
    "pure noise": pure_noise,
    **{
        f"copy of a {shape}, {n_rows:,} rows": partial(decoy, shape=shape, n_rows=n_rows)
        for shape in ("square", "step")
        for n_rows in (3000, 300_000)
    },
    "exact and near copies": copies,
    "XOR": xor,
    "100 rows of 5,000 genes": genes,
}
