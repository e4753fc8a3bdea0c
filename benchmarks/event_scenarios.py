"""Simulated counts, survival times and panels, with columns that tempt a test to a false finding."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import signal

from .scenarios import Sample


def _log_rate(X: np.ndarray, effect: float, is_u_shaped: bool) -> np.ndarray:
    return effect * ((X[:, 0] ** 2).clip(max=4) - 1 if is_u_shaped else X[:, 0])


def counts(
    rng: Generator,
    effect: float,
    *,
    rate: float = 0.2,
    dispersion: float = 0,
    is_u_shaped: bool = False,
    as_weights: bool = False,
    n_rows: int = 3000,
    spread_of_exposure: float = 0.8,
) -> Sample:
    """Policies. Columns 1 and 2 set the exposure, and column 3 how strong any overdispersion is."""
    X = rng.normal(size=(n_rows, 20))
    X[:, 2] = rng.random(n_rows) < 0.15
    exposure = np.exp(spread_of_exposure * X[:, 1] - 2 * X[:, 2] + 0.3 * rng.normal(size=n_rows))
    exposure /= exposure.mean()
    spread = dispersion * np.where(X[:, 3] > 0, 1.5, 0.5)
    frailty = rng.gamma(1 / spread, spread) if dispersion else 1
    y = rng.poisson(rate * exposure * frailty * np.exp(_log_rate(X, effect, is_u_shaped)))
    if as_weights:
        return Sample(X, y / exposure, (0,), weights=exposure)
    return Sample(X, y, (0,), options={"exposure": exposure})


def survival(
    rng: Generator, effect: float, *, share_of_events: float = 0.6, n_times: int = 0, is_u_shaped: bool = False
) -> Sample:
    """600 Weibull times. Column 1 is the date of entry into a study, and column 2 sets dropping out."""
    X = rng.normal(size=(600, 20))
    X[:, 1] = rng.random(600)
    times = (rng.exponential(size=600) / np.exp(_log_rate(X, effect, is_u_shaped))) ** (1 / 1.5)
    ends = np.minimum(1.02 - X[:, 1], rng.exponential(2, 600) * np.exp(X[:, 2]))
    ends *= np.quantile(times / ends, share_of_events)
    if n_times:  # Visits: both are known only to the next one.
        step = np.quantile(np.minimum(times, ends), 0.95) / n_times
        times, ends = np.ceil(times / step), np.ceil(ends / step)
    return Sample(X, np.minimum(times, ends), (0,), options={"event": times <= ends})


def panel(
    rng: Generator,
    *,
    n_periods: int = 150,
    memory: float = 0.9,
    shocks: float = 0,
    seasons: float = 0,
    trends: float = 0,
    is_ragged: bool = False,
    has_counts: bool = False,
) -> Sample:
    """Twenty stores of slow series. Ten columns share the target's shocks and seasons, each store in its own measure.

    The last column is the same in all stores, and the rows come in no order.
    """
    shape, time = (20, n_periods, 12), np.arange(n_periods)
    noise = rng.normal(size=(21, n_periods + 100, 12))
    slow = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 100:]
    common = shocks * slow[20, :, 0] + seasons * np.sin(2 * np.pi * time / min(n_periods, 52))
    values = slow[:20] + rng.normal(size=(20, 1, 12)) + rng.uniform(0.3, 1.7, (20, 1, 1)) * common[:, np.newaxis]
    values += trends * rng.normal(size=(20, 1, 12)) * np.linspace(-1, 1, n_periods)[:, np.newaxis]
    values[:, :, 10] = slow[20, :, 1]
    store, period = np.indices(shape[:2]).reshape(2, -1)
    rows = rng.permutation(len(store))
    if is_ragged:
        rows = rows[period[rows] >= rng.integers(n_periods * 0.8, size=20)[store[rows]]]
    X, y = values.reshape(-1, 12)[rows, :11], values.reshape(-1, 12)[rows, 11]
    y, options = y + 0.5 * X[:, 0], {"order": period[rows]}
    if has_counts:
        options["exposure"] = np.exp(0.5 * X[:, 1])
        y = rng.poisson(options["exposure"] * np.exp(0.5 * y))
    return Sample(X, y, (0,), shuffle="circular", groups=store[rows], options=options)


# The straight effects are those that the peer finds in about 95% of data sets.
WITH_A_PEER: dict[str, Callable[[Generator], Sample]] = {
    "counts": partial(counts, effect=0.195),
    "counts, overdispersed": partial(counts, effect=0.18, rate=1, dispersion=1.5),
    "counts, 30 events": partial(counts, effect=0.88, rate=0.0075),
    "counts, U-shaped": partial(counts, effect=0.2, is_u_shaped=True),
    "survival": partial(survival, effect=0.25),
    "survival, tied times": partial(survival, effect=0.28, n_times=5),
    "survival, 90% censored": partial(survival, effect=0.63, share_of_events=0.1),
    "survival, 30 events": partial(survival, effect=0.89, share_of_events=0.05),
    "survival, U-shaped": partial(survival, effect=0.26, is_u_shaped=True),
}
SCENARIOS: dict[str, Callable[[Generator], Sample]] = WITH_A_PEER | {
    "rates, weighed by exposure": partial(counts, effect=0.19, as_weights=True),
    "counts, a few huge exposures": partial(
        counts, effect=0.5, rate=5, dispersion=2, n_rows=500, spread_of_exposure=1.5
    ),
    "rates, a few huge weights": partial(
        counts, effect=0.5, rate=5, dispersion=2, n_rows=500, spread_of_exposure=1.5, as_weights=True
    ),
    "panel": panel,
    "panel, common shocks": partial(panel, shocks=2),
    "panel, seasons": partial(panel, seasons=2),
    "panel, trends and random walks": partial(panel, trends=1, memory=0.995),
    "panel, unequal lengths": partial(panel, shocks=1, seasons=1, is_ragged=True),
    "panel, twelve periods": partial(panel, n_periods=12, seasons=2, memory=0.7),
    "panel of counts": partial(panel, n_periods=50, shocks=1, has_counts=True),
}
