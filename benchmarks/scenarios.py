"""Simulated data whose relevant columns are known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal
from sklearn.datasets import make_classification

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
    weights: np.ndarray | None = None
    options: dict[str, Any] = field(default_factory=dict)  # Further keywords of `select`
    traits: tuple[str, ...] = ()  # It also counts under each of these
    truth: dict[str, np.ndarray] = field(default_factory=dict)  # The rows' "groups" and "times", for a peer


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


def products(rng: Generator) -> Sample:
    X = rng.normal(size=(500, 100))
    y = X[:, 0] + 0.5 * X[:, 1] * X[:, 2] + 0.4 * X[:, 0] * X[:, 3] + rng.normal(size=500)
    return Sample(X, y, (0, 1, 2, 3), counted=(1, 2, 3))


def curves(rng: Generator) -> Sample:
    X = rng.normal(size=(400, 40))
    y = X[:, 0] + 0.2 * X[:, 1] ** 2 + 0.45 * np.sin(3 * X[:, 2]) + 1.3 * (X[:, 3] > 1.7) + rng.normal(size=400)
    return Sample(X, y, (0, 1, 2, 3), counted=(1, 2, 3))


def local_effects(rng: Generator) -> Sample:
    X = rng.normal(size=(1000, 30))
    wide_corner = (X[:, 0] > 0) & (X[:, 1] > 0.3)
    small_corner = (X[:, 3] > 0.8) & (X[:, 4] > 0.8) & (X[:, 0] < 0)
    y = 2 * wide_corner * (1 + 0.2 * X[:, 2]) + 1.5 * small_corner + rng.normal(size=1000)
    return Sample(X, y, (0, 1, 2, 3, 4), counted=(2, 3, 4))


def three_way_xor(rng: Generator) -> Sample:
    X = rng.normal(size=(2000, 10))
    return Sample(X, (X[:, :3] > 0).sum(axis=1) % 2, (0, 1, 2), is_classification=True)


def checkerboard(rng: Generator) -> Sample:
    X = rng.random((2000, 15))
    return Sample(X, np.floor(3 * X[:, :2]).sum(axis=1) % 2 + 0.5 * rng.normal(size=2000), (0, 1))


def heavy_tails(rng: Generator) -> Sample:
    X = rng.standard_t(2, (ROWS, 25))
    return Sample(X, np.tanh(X[:, :3]) @ [2, 0.7, 0.7] + rng.standard_t(1.5, ROWS), (0, 1, 2), counted=(1, 2))


def many_weak(rng: Generator) -> Sample:
    X = rng.normal(size=(1000, 100))
    return Sample(X, X[:, :30] @ np.geomspace(1, 0.08, 30) + rng.normal(size=1000), tuple(range(30)))


def rare_and_sparse(rng: Generator) -> Sample:
    rates = np.r_[[0.05] * 4, np.geomspace(0.002, 0.1, 196)]
    X = (rng.random((2000, 200)) < rates).astype(float)
    X[:, 3] = rng.normal(size=2000)
    return Sample(X, _coin(rng, -3.5 + X[:, :4] @ [1.5, 1.5, 1.5, 0.5]), (0, 1, 2, 3), is_classification=True)


def large_claims(rng: Generator) -> Sample:
    X = rng.normal(size=(2000, 20))
    return Sample(X, rng.normal(size=2000) + 50 * ((X[:, 0] > 1) & (rng.random(2000) < 0.06)), (0,))


def rare_levels(rng: Generator) -> Sample:
    """About 2% positives and a weak trend, beside ten categories whose levels follow Zipf's law."""
    X = pd.DataFrame(rng.normal(size=(2000, 10)))
    for position in range(10, 20):
        X[position] = pd.Categorical(rng.zipf(1.5, 2000))
    return Sample(X, _coin(rng, -4 + 0.55 * X[0].to_numpy()), (0,), is_classification=True)


def simpson(rng: Generator) -> Sample:
    """Thirty groups of 15. The first column raises the target inside a group, and lowers it between groups."""
    groups = np.repeat(np.arange(30), 15)
    own, level = rng.normal(size=(450, 20)), rng.normal(size=30)[groups]
    y = 0.5 * own[:, 0] - level + rng.normal(size=450)
    own[:, 0] += level
    return Sample(own, y, (0,), shuffle="within_groups", groups=groups)


def weighted_noise(rng: Generator, follows: str) -> Sample:
    """The first column is a flag in a tenth of the rows. The weights follow it, the class, both, or neither."""
    X = rng.normal(size=(500, 20))
    X[:, 0] = rng.random(500) < 0.1
    is_classification = "class" in follows
    y = (rng.random(500) < 0.15).astype(int) if is_classification else rng.normal(size=500)
    weights = 1.0 + rng.poisson(rng.exponential(3, 500)) if follows == "counts" else np.ones(500)
    if "column" in follows:
        weights *= np.where(X[:, 0], 10, 1)
    if is_classification:
        weights /= np.bincount(y)[y]
    return Sample(X, y, is_classification=is_classification, weights=weights)


def twelve_rows(rng: Generator) -> Sample:
    columns = rng.permuted(np.tile(np.arange(12) % 2, (4, 1)), axis=1)
    return Sample(columns[:3].T, columns[3], is_classification=True)


def ordered_classes(rng: Generator, n_classes: int) -> Sample:
    """One strong column, cut into classes. Inside any region, the classes' residuals are correlated."""
    X = rng.normal(size=(1500, 101))
    classes = pd.qcut(X[:, 0] + 0.3 * rng.normal(size=1500), n_classes, labels=False)
    return Sample(X, classes.astype(str), (0,), is_classification=True)


def several_outputs(rng: Generator) -> Sample:
    """Two numbers whose noise is shared where the first column is high, and a flag."""
    X, noise = rng.normal(size=(600, 40)), rng.normal(size=(3, 600))
    second = 0.25 * X[:, 1] + np.where(X[:, 0] > 0, noise[0], noise[1])
    return Sample(X, np.column_stack([2 * X[:, 0] + noise[0], second, X[:, 0] + noise[2] > 1]), (0, 1), counted=(1,))


def rare_amounts(rng: Generator, target: str, *, is_rare: bool) -> Sample:
    """A weak column beside 60 amounts that are set in 0.5% of the rows or, to compare, beside normal noise."""
    a, shape = rng.normal(size=2000), (2000, 60)
    if target == "zero-inflated":
        y = (0.25 * a + rng.normal(size=2000) > 1.6) * rng.lognormal(0, 1.5, 2000)
    else:
        y = (0.3 * a + rng.normal(size=2000) > 2.15).astype(int)
    noise = (rng.random(shape) < 0.005) * rng.random(shape) if is_rare else rng.normal(size=shape)
    return Sample(np.column_stack([a, noise]), y, (0,))


def flipping_category(rng: Generator) -> Sample:
    """A category of four levels flips the sign of an effect that explains half the variance."""
    X, levels = pd.DataFrame(rng.normal(size=(1000, 99))), rng.integers(4, size=1000)
    X[99] = pd.Categorical(levels)
    return Sample(X, rng.permutation([1, 1, -1, -1])[levels] * X[0].to_numpy() + rng.normal(size=1000), (0, 99))


def high_order(rng: Generator) -> Sample:
    """Classes of 16 clusters each, on the corners of a cube of five dimensions, and 15 mixtures of those five."""
    X, y = make_classification(
        n_samples=1000,
        n_features=100,
        n_informative=5,
        n_redundant=15,
        n_clusters_per_class=16,
        class_sep=2,
        shuffle=False,
        random_state=rng.integers(2**31),
    )
    rows = rng.permutation(1000)
    return Sample(X[rows], y[rows], tuple(range(20)), is_classification=True)


def half_shuffled(rng: Generator, X: pd.DataFrame, y: pd.Series) -> Sample:
    """A thousand real rows. Half of the columns are shuffled together; the others all count as relevant."""
    rows = rng.permutation(len(X))[:1000]
    real, noise = np.array_split(rng.permutation(X.shape[1]), 2)
    halves = (X.iloc[rows, real], X.iloc[rng.permutation(rows), noise])
    table = pd.concat([half.reset_index(drop=True) for half in halves], axis=1, ignore_index=True)
    return Sample(table, y.to_numpy()[rows], tuple(range(len(real))))


def _coin(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(int)


# Every method runs on these.
BASIC: dict[str, Callable[[Generator], Sample]] = {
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


SCENARIOS: dict[str, Callable[[Generator], Sample]] = BASIC | {
    "products": products,
    "curves": curves,
    "local effects": local_effects,
    "three-way XOR": three_way_xor,
    "checkerboard": checkerboard,
    "heavy tails": heavy_tails,
    "many weak": many_weak,
    "rare and sparse": rare_and_sparse,
    "large claims": large_claims,
    "rare levels": rare_levels,
    "Simpson": simpson,
    "weighted noise": partial(weighted_noise, follows="column"),
    "weighted noise, by class": partial(weighted_noise, follows="class"),
    "weighted noise, by both": partial(weighted_noise, follows="column and class"),
    "weighted noise, counts": partial(weighted_noise, follows="counts"),
    "twelve rows": twelve_rows,
}

# Only the scan runs on these.
OF_THE_SCAN: dict[str, Callable[[Generator], Sample]] = {
    **{f"{count} ordered classes": partial(ordered_classes, n_classes=count) for count in (3, 5, 20)},
    "several outputs": several_outputs,
    **{
        f"{target} target, {'rare amounts' if is_rare else 'normal noise'}": partial(
            rare_amounts, target=target, is_rare=is_rare
        )
        for target in ("zero-inflated", "2%")
        for is_rare in (True, False)
    },
    "flipping category": flipping_category,
    "high order": high_order,
}
