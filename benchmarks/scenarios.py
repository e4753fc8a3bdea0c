"""Simulated data whose relevant columns are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal

ROWS = 300


@dataclass
class Sample:
    X: Any
    y: np.ndarray
    relevant: tuple[int, ...] = ()
    counted: tuple[int, ...] | None = None  # The columns that recall is about; by default, all relevant ones
    is_classification: bool = False
    shuffle: str = "rows"
    groups: np.ndarray | None = None


def pure_noise(rng: Generator) -> Sample:
    return Sample(rng.normal(size=(ROWS, 20)), rng.normal(size=ROWS))


def reference(rng: Generator) -> Sample:
    """Two strong and four weak columns among 40. Recall counts the weak ones."""
    X = rng.normal(size=(ROWS, 40))
    y = X[:, :2].sum(axis=1) + 0.3 * X[:, 2:6].sum(axis=1) + rng.normal(size=ROWS)
    return Sample(X, y, tuple(range(6)), counted=(2, 3, 4, 5))


def xor(rng: Generator) -> Sample:
    X = rng.normal(size=(ROWS, 20))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0) ^ (rng.random(ROWS) < 0.05)
    return Sample(X, y.astype(int), (0, 1), is_classification=True)


def correlated(rng: Generator, effect: float) -> Sample:
    """Four blocks of five columns, correlated 0.8. With an effect, the whole first block is relevant."""
    X = np.sqrt(0.8) * rng.normal(size=(ROWS, 4)).repeat(5, axis=1) + np.sqrt(0.2) * rng.normal(size=(ROWS, 20))
    return Sample(X, effect * X[:, 0] + rng.normal(size=ROWS), tuple(range(5)) if effect else ())


def mixed_cardinalities(rng: Generator) -> Sample:
    """After Strobl et al. (2007): only the binary column matters, and the others offer more splits."""
    X = pd.DataFrame({k: pd.Categorical(rng.integers(levels, size=120)) for k, levels in enumerate((2, 4, 10, 20), 1)})
    X.insert(0, 0, rng.normal(size=120))
    y = rng.random(120) < np.where(X[1] == 1, 0.7, 0.3)
    return Sample(X, y.astype(int), (1,), is_classification=True)


def skewed_and_missing(rng: Generator) -> Sample:
    """Log-normal columns, of which half are 80% missing. One of each kind matters."""
    normal = rng.normal(size=(ROWS, 20))
    X = np.exp(2 * normal)
    X[:, 10:][rng.random((ROWS, 10)) < 0.8] = np.nan
    return Sample(X, 0.4 * normal[:, 0] + np.isfinite(X[:, 10]) * normal[:, 10] + rng.normal(size=ROWS), (0, 10))


def rare_positives(rng: Generator) -> Sample:
    X = rng.normal(size=(2 * ROWS, 20))
    risk = 0.6 * X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    return Sample(X, (risk > np.quantile(risk, 0.95)).astype(int), (0, 1, 2), is_classification=True)


def multiclass(rng: Generator) -> Sample:
    X = rng.normal(size=(ROWS, 20))
    return Sample(X, (0.8 * X[:, :3] + rng.gumbel(size=(ROWS, 3))).argmax(axis=1), (0, 1, 2), is_classification=True)


def wide(rng: Generator) -> Sample:
    X = rng.normal(size=(60, 600))
    return Sample(X, X[:, :2].sum(axis=1) + rng.normal(size=60), (0, 1))


def grouped(rng: Generator, shuffle: str, effect: float) -> Sample:
    """Thirty groups of 3 to 30 rows. Every column, and the target, has a level of its own in each group."""
    groups = np.repeat(np.arange(30), np.round(np.exp(rng.uniform(np.log(3), np.log(30), 30))).astype(int))
    levels, own = rng.normal(size=(30, 21))[groups], rng.normal(size=(len(groups), 21))
    if shuffle == "between_groups":
        own[:, :10] = 0  # Half the columns describe the group alone.
    return _with_effect(levels + own, effect, shuffle, groups)


def series(rng: Generator, effect: float) -> Sample:
    """Independent AR(1) series with coefficient 0.9 and variance 1."""
    values = signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(ROWS + 100, 21)), axis=0)
    return _with_effect(values[100:], effect, "circular", None)


def _with_effect(values: np.ndarray, effect: float, shuffle: str, groups: np.ndarray | None) -> Sample:
    X = values[:, :-1]
    y = effect * X[:, :2].sum(axis=1) + values[:, -1]
    return Sample(X, y, (0, 1) if effect else (), shuffle=shuffle, groups=groups)


SCENARIOS: dict[str, Callable[[Generator], Sample]] = {
    "pure noise": pure_noise,
    "reference": reference,
    "XOR": xor,
    "correlated signal": partial(correlated, effect=0.4),
    "correlated noise": partial(correlated, effect=0),
    "mixed cardinalities": mixed_cardinalities,
    "skewed and missing": skewed_and_missing,
    "5% positives": rare_positives,
    "multiclass": multiclass,
    "60 x 600": wide,
    "within groups, noise": partial(grouped, shuffle="within_groups", effect=0),
    "within groups, signal": partial(grouped, shuffle="within_groups", effect=0.4),
    "between groups, noise": partial(grouped, shuffle="between_groups", effect=0),
    "between groups, signal": partial(grouped, shuffle="between_groups", effect=1),
    "AR(1), noise": partial(series, effect=0),
    "AR(1), signal": partial(series, effect=1),
}
