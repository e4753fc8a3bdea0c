"""Simulated tables of 200,000 rows, on which the null comes from a sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from .scenarios import Sample

ROWS = 200_000
WEAK = 3.8 / np.sqrt(ROWS)  # In deviations: found about half the time


def _normal(rng: Generator, n_columns: int) -> np.ndarray:
    return rng.standard_normal((n_columns, ROWS), np.float32)


def _rare_amounts(rng: Generator, n_columns: int) -> np.ndarray:
    """Set in 2 to 2,000 rows."""
    shares = 10 ** rng.uniform(-5, -2, (n_columns, 1))
    return (rng.random((n_columns, ROWS), np.float32) < shares) * np.exp(_normal(rng, n_columns))


def _mixed(rng: Generator) -> np.ndarray:
    """Six normal columns, one with a few gaps, one of few values, and four rare flags."""
    columns = np.vstack([_normal(rng, 8), _rare_amounts(rng, 4) > 0])
    columns[6, rng.random(ROWS) < 0.001] = np.nan
    columns[7] = columns[7].round()
    return columns


def _levels(rng: Generator, *, is_even: bool) -> pd.Categorical:
    places = rng.random(ROWS)
    return pd.Categorical.from_codes((5000 * (places if is_even else places**4)).astype(int), range(5000))


def heavy_tails(rng: Generator) -> Sample:
    X = _mixed(rng)
    return Sample(X.T, X[0] + 2 * WEAK * X[1] + rng.standard_t(1.5, ROWS), (0, 1), counted=(1,))


def rare_events(rng: Generator) -> Sample:
    X = _mixed(rng)
    return Sample(X.T, rng.random(ROWS) < 0.001 * np.exp(0.27 * X[0]), (0,), is_classification=True)


def rare_classes(rng: Generator) -> Sample:
    """Two common classes, and three of about twenty rows."""
    X = _mixed(rng)
    y = np.where(rng.random(ROWS) < 3e-4, rng.integers(2, 5, ROWS), 2 * WEAK * X[0] + rng.normal(size=ROWS) > 0)
    return Sample(X.T, y, (0,), is_classification=True)


def many_levels(rng: Generator, share: float | None = None) -> Sample:
    """Five categories, of which the first matters a little. With a `share` of events, the target is a flag."""
    X = pd.DataFrame({column: _levels(rng, is_even=column % 2 == 0) for column in range(5)})
    effects = rng.normal(size=5000)[X[0].cat.codes]
    if share is None:
        return Sample(X, 0.04 * effects + rng.normal(size=ROWS), (0,))
    return Sample(X, rng.random(ROWS) < share * np.exp(0.04 / np.sqrt(share) * effects), (0,), is_classification=True)


def rare_amounts(rng: Generator) -> Sample:
    X = np.vstack([_normal(rng, 1), _rare_amounts(rng, 11)])
    return Sample(X.T, (rng.random(ROWS) < 0.02 * np.exp(0.06 * X[0])) * rng.lognormal(0, 1.5, ROWS), (0,))


def entry_date(rng: Generator) -> Sample:
    """The hazard rises with time, and a late entry only shortens the follow-up."""
    X = _mixed(rng)
    X[2] = rng.random(ROWS)
    lifetime, follow_up = 2 * rng.weibull(3, ROWS) * np.exp(-(0.7 * X[0] + 2 * WEAK * X[1]) / 3), 2 * (1 - X[2])
    return Sample(X.T, np.minimum(lifetime, follow_up), (0, 1), counted=(1,), options={"event": lifetime < follow_up})


def exposure(rng: Generator) -> Sample:
    """Overdispersed counts. One column and one category set the exposure alone."""
    X = pd.DataFrame(_mixed(rng).T)
    X[12] = _levels(rng, is_even=False)
    years = np.exp(X[2].to_numpy() + 0.5 * rng.normal(size=5000)[X[12].cat.codes])
    rates = 0.05 * np.exp(0.5 * X[0] + 6 * WEAK * X[1]) * rng.gamma(1, 1, ROWS)
    return Sample(X, rng.poisson(rates * years), (0, 1), counted=(1,), options={"exposure": years})


def weights(rng: Generator) -> Sample:
    """A column sets the weights, and the target's spread with them."""
    X = _mixed(rng)
    sizes = np.exp(X[2])
    y = X[0] + WEAK * X[1] + (rng.exponential(size=ROWS) - 1) / np.sqrt(sizes)
    return Sample(X.T, y, (0, 1), counted=(1,), weights=sizes)


def shared_gaps(rng: Generator) -> Sample:
    """Two blocks of six columns. Those of a block lack the same few rows."""
    X = _normal(rng, 12)
    y = 0.55 * WEAK * X[:6].sum(axis=0) + rng.normal(size=ROWS)
    X[:6, rng.random(ROWS) < 5e-4] = X[6:, rng.random(ROWS) < 5e-4] = np.nan
    return Sample(X.T, y, tuple(range(6)), options={"blocks": {"first": range(6), "second": range(6, 12)}})


def weak_columns(rng: Generator) -> Sample:
    """One strong column and six weak ones, beside twelve of noise that are correlated 0.8."""
    X = _normal(rng, 20)
    X[8:] = np.sqrt(0.8) * X[7] + np.sqrt(0.2) * X[8:]
    y = X[0] + WEAK * X[1:7].sum(axis=0) + rng.normal(size=ROWS)
    return Sample(X.T, y, tuple(range(7)), counted=tuple(range(1, 7)))


def weak_pairs(rng: Generator) -> Sample:
    X = _normal(rng, 20)
    y = 1.3 * WEAK * (X[0] * X[1] + X[2] * X[3]) + rng.normal(size=ROWS)
    return Sample(X.T, y, tuple(range(4)))


def in_order(rng: Generator, column: int | None) -> Sample:
    """Sorted by a column, or by the target."""
    X = _mixed(rng)
    sample = Sample(X.T, X[0] + WEAK * X[1] + rng.normal(size=ROWS), (0, 1), counted=(1,))
    rows = np.argsort(sample.y if column is None else X[column])
    return replace(sample, X=sample.X[rows], y=sample.y[rows])


SCENARIOS = {
    "weak columns": weak_columns,
    "weak pairs": weak_pairs,
    "a target with heavy tails": heavy_tails,
    "0.1% events": rare_events,
    "5,000 levels": many_levels,
    "5,000 levels, 0.5% events": lambda rng: many_levels(rng, 0.005),
    "rare amounts, and a target that is mostly 0": rare_amounts,
    "survival with an entry date": entry_date,
    "sorted by the target": lambda rng: in_order(rng, None),
    "sorted by a column of noise": lambda rng: in_order(rng, 2),
    "three rare classes": rare_classes,
    "counts, with an exposure that columns set": exposure,
    "weights that a column sets": weights,
    "blocks with shared gaps": shared_gaps,
}
WITH_ALL_ROWS_SHUFFLED = ("weak columns", "weak pairs")
