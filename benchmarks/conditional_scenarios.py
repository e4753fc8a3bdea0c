"""Data whose columns are related to the target through some given ones, and a few that add something."""

from collections.abc import Callable
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

from .scenarios import Sample

SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "straight": lambda Z: Z,
    "curved": lambda Z: np.where(np.arange(Z.shape[1]) % 2, np.sin(2 * Z), 0.5 * Z**2),
    "interacting": lambda Z: 0.5 * Z + Z * np.roll(Z, 1, axis=1),
}
N_PLANTED, STANDARD_ERRORS = 3, 4.5


def confounded(
    rng: Generator,
    shape: str = "straight",
    *,
    n_rows: int = 1000,
    n_given: int = 3,
    n_tested: int = 40,
    standard_errors: float = 4.95,
    kind: str = "numbers",
) -> Sample:
    """The given columns come first. They explain half of each other column, and the first of those adds something."""
    Z = rng.normal(size=(n_rows, n_given))
    causes = SHAPES[shape](Z)
    causes = (causes - causes.mean(axis=0)) / causes.std(axis=0) / np.sqrt(n_given)
    own = rng.normal(size=(n_rows, n_tested))
    X = pd.DataFrame(np.hstack([Z, causes @ (1 + rng.normal(size=(n_given, n_tested))) / np.sqrt(2) + own]))
    effect, level = standard_errors / np.sqrt(n_rows) * own[:, 0], causes.sum(axis=1)
    y, options = 2 * level + effect + rng.normal(size=n_rows), {"given": list(range(n_given))}
    match kind:
        case "classes":
            y = (level + 2.3 * effect + rng.logistic(size=n_rows) > 1).astype(int)
        case "skewed":  # Its spread follows a tested column.
            y = 2 * level + 1.3 * effect + np.exp(0.5 * own[:, 1]) * (rng.exponential(size=n_rows) - 1)
        case "counts":
            options["exposure"] = np.exp(0.5 * own[:, 1])
            y = rng.poisson(
                options["exposure"] * np.exp(0.5 * level + 1.3 * effect - 0.5) * rng.gamma(4, 1 / 4, n_rows)
            )
        case "survival":
            times = rng.exponential(size=n_rows) / np.exp(0.7 * level + 1.45 * effect)
            ends = rng.exponential(size=n_rows) * np.exp(own[:, 1])
            y, options["event"] = np.minimum(times, ends), times <= ends
    return Sample(X, y, (n_given,), options=options)


def faintly_bent(
    rng: Generator, bend: Callable[[np.ndarray], np.ndarray], *, n_rows: int, n_given: int, size: float
) -> Sample:
    """The target and all 20 tested columns share a bend that is hard to see, of this size against their noise."""
    Z, own = rng.normal(size=(n_rows, n_given)), rng.normal(size=(n_rows, 20))
    shared = size * stats.zscore(bend(Z)) + Z.sum(axis=1) / np.sqrt(n_given)
    y = shared + 4.95 / np.sqrt(n_rows) * own[:, 0] + rng.normal(size=n_rows)
    X = pd.DataFrame(np.hstack([Z, own + shared[:, np.newaxis]]))
    return Sample(X, y, (n_given,), options={"given": list(range(n_given))})


def batches(rng: Generator) -> Sample:
    """Twelve batches of unequal size, each with a level of its own in the target and in every column."""
    batch = rng.choice(12, 600, p=rng.dirichlet(np.full(12, 2)))
    own = rng.normal(size=(600, 40))
    X = pd.DataFrame(own + rng.normal(size=(12, 40))[batch], columns=range(1, 41))
    X.insert(0, 0, pd.Categorical(batch))
    y = 2 * rng.normal(size=12)[batch] + 0.205 * own[:, 0] + rng.normal(size=600)
    return Sample(X, y, (1,), options={"given": [0]})


def grouped(rng: Generator, shuffle: str) -> Sample:
    """Eighty groups of ten, each with a level of its own in the target, in the given columns and in the others."""
    groups = np.repeat(np.arange(80), 10)
    values = rng.normal(size=(80, 23))[groups] + rng.normal(size=(800, 23))
    causes = values[:, 0] + 0.4 * values[:, 1] ** 2
    X = np.column_stack([values[:, :2], values[:, 2:22] + 0.7 * causes[:, np.newaxis]])
    y = causes + (0.2 if shuffle == "within_groups" else 0.4) * values[:, 2] + values[:, 22]
    return Sample(pd.DataFrame(X), y, (2,), shuffle=shuffle, groups=groups, options={"given": [0, 1]})


def real_test_bed(rng: Generator, X: pd.DataFrame, y: pd.Series, n_rows: int, *, fits_sample: bool = False) -> Sample:
    """Four real columns are given, and the target is a booster's fit to them, with its residuals under random signs.

    The other real columns are then irrelevant, and so is a noisy product of two given ones. Three planted columns are
    confounded with the given ones, and each has an effect of 4.5 standard errors.

    The booster is fitted on the whole table or, with `fits_sample`, on the very rows that are tested. It has then
    learnt some of those rows' other columns by heart.
    """
    rows = rng.permutation(len(X))[:n_rows]
    target = (y if y.dtype.kind in "iuf" else y == y.iloc[0]).to_numpy(float)
    given = rng.choice(np.flatnonzero(X.nunique() > 2), 4, replace=False).tolist()
    Z = X.iloc[:, given].fillna(X.median()).to_numpy(float)
    learnt = rows if fits_sample else slice(None)
    booster = lightgbm.LGBMRegressor(n_estimators=60, num_leaves=15, n_jobs=1, verbose=-1).fit(
        Z[learnt], target[learnt]
    )
    X, Z, target = X.iloc[rows], Z[rows], target[rows]
    fitted = booster.predict(Z)
    noise = (target - fitted) * rng.choice([-1, 1], len(Z))

    standard = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    product = standard[:, 0] * standard[:, 1] + 0.5 * rng.normal(size=len(Z))
    own = rng.normal(size=(len(Z), N_PLANTED))
    planted = stats.norm.ppf(stats.rankdata(Z, axis=0) / (len(Z) + 1)) @ rng.normal(0, 0.5, (4, N_PLANTED)) + own
    drawn = fitted + noise + STANDARD_ERRORS * noise.std() / np.sqrt(len(Z)) * own.sum(axis=1)
    table = pd.DataFrame(np.column_stack([X.to_numpy(float), product, planted]))
    return Sample(table, drawn, tuple(table.columns[-N_PLANTED:]), options={"given": given})


def category(rng: Generator, *, is_one_hot: bool) -> Sample:
    """Twelve levels with weak effects, beside 20 noise columns: as one column, or as a block of flags."""
    levels, noise = rng.integers(12, size=800), pd.DataFrame(rng.normal(size=(800, 20)))
    y = 0.33 * np.linspace(-1, 1, 12)[levels] + rng.normal(size=800)
    if not is_one_hot:
        return Sample(noise.assign(level=pd.Categorical(levels)), y, ("level",))
    flags = pd.get_dummies(levels, prefix="level")
    return Sample(noise.join(flags), y, tuple(flags), options={"blocks": {"level": list(flags)}})


def weak_dimensions(rng: Generator, *, is_block: bool) -> Sample:
    """Fifty columns of 1.25 standard errors each, beside 100 noise columns: in blocks of fifty, or each by itself."""
    X = rng.normal(size=(1000, 150))
    y = X[:, :50] @ rng.choice([-0.041, 0.041], 50) + rng.normal(size=1000)
    blocks = {name: range(start, start + 50) for name, start in (("weak", 0), ("noise", 50))}
    return Sample(X, y, tuple(range(50)), options={"blocks": blocks if is_block else None})


WITH_GIVEN: dict[str, Callable[[Generator], Sample]] = {
    **{f"{shape} confounding": partial(confounded, shape=shape) for shape in SHAPES},
    "a categorical batch": batches,
    "200 x 5,000": partial(confounded, n_rows=200, n_tested=5000, standard_errors=6.45),
    "30 given columns": partial(confounded, n_given=30, standard_errors=5.05),
    "30 given columns, curved": partial(confounded, shape="curved", n_given=30),
    "ten faint curves": partial(faintly_bent, bend=lambda Z: (Z**2).sum(axis=1), n_rows=300, n_given=10, size=0.4),
    "eight faint products": partial(
        faintly_bent, bend=lambda Z: (Z * np.roll(Z, 1, axis=1)).sum(axis=1), n_rows=500, n_given=8, size=0.3
    ),
    "a product of three": partial(faintly_bent, bend=lambda Z: Z.prod(axis=1), n_rows=300, n_given=3, size=0.4),
    "a fine checkerboard": partial(
        faintly_bent, bend=lambda Z: np.sin(4 * Z).prod(axis=1), n_rows=1000, n_given=2, size=0.35
    ),
    "the sign of a product of three": partial(
        faintly_bent, bend=lambda Z: np.sign(Z.prod(axis=1)), n_rows=1000, n_given=3, size=0.35
    ),
    "the sine of a sum of four": partial(
        faintly_bent, bend=lambda Z: np.sin(Z @ [1, -1, 1, -1]), n_rows=2000, n_given=4, size=0.35
    ),
    "skewed noise whose spread follows a column": partial(confounded, shape="curved", kind="skewed"),
    **{f"given, {kind}": partial(confounded, shape="curved", kind=kind) for kind in ("classes", "counts", "survival")},
    **{
        f"given, {kind.replace('_', ' ')}": partial(grouped, shuffle=kind)
        for kind in ("within_groups", "between_groups")
    },
}
TALL: dict[str, Callable[[Generator], Sample]] = {
    "tall, curved confounding": partial(confounded, shape="curved", n_rows=200_000, n_tested=20),
    "tall, the sine of a sum of four": partial(
        faintly_bent, bend=lambda Z: np.sin(Z @ [1, -1, 1, -1]), n_rows=200_000, n_given=4, size=0.35
    ),
}
WITH_BLOCKS: dict[str, Callable[[Generator], Sample]] = {
    "a raw category": partial(category, is_one_hot=False),
    "its flags as a block": partial(category, is_one_hot=True),
    "50 weak columns, each by itself": partial(weak_dimensions, is_block=False),
    "50 weak columns as a block": partial(weak_dimensions, is_block=True),
}
SCENARIOS = WITH_GIVEN | TALL | WITH_BLOCKS
