"""Data sets drawn at random, to find the faults that no scenario foresaw."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from .scenarios import Sample

# From a latent number with noise of variance 1
TARGETS: dict[str, Callable[[Generator, np.ndarray], np.ndarray]] = {
    "normal": lambda rng, z: z,
    "skewed": lambda rng, z: np.exp(z),
    "heavy tails": lambda rng, z: z + rng.standard_t(1.5, len(z)),
    "zero-inflated": lambda rng, z: (z > np.quantile(z, rng.uniform(0.6, 0.97))) * rng.lognormal(0, 1.5, len(z)),
    "counts": lambda rng, z: rng.poisson(3 * np.exp(z / z.std())),
    "two classes": lambda rng, z: z > np.quantile(z, rng.uniform(0.5, 0.8)),
    "rare class": lambda rng, z: z > np.quantile(z, rng.uniform(0.95, 0.99)),
    "ordered classes": lambda rng, z: np.digitize(z, np.quantile(z, np.sort(rng.random(rng.integers(2, 20))))).astype(
        str
    ),
    "several outputs": lambda rng, z: np.column_stack([z, np.abs(z) + rng.normal(size=len(z)), z > 1]),
}
NOISE: dict[str, Callable[[Generator, int], object]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.poisson(rng.uniform(0.2, 3), n),
    "rare flags": lambda rng, n: rng.random(n) < 10 ** rng.uniform(-2.7, -1),
    "rare amounts": lambda rng, n: (rng.random(n) < 10 ** rng.uniform(-2.7, -1)) * rng.random(n),
    "gaps": lambda rng, n: np.where(rng.random(n) < rng.choice([0.005, 0.3, 0.97]), np.nan, rng.lognormal(size=n)),
    "few levels": lambda rng, n: pd.Categorical(rng.integers(rng.integers(3, 9), size=n)),
    "many levels": lambda rng, n: pd.Categorical(rng.zipf(rng.uniform(1.2, 2), n)),
}


def random_data_set(rng: Generator) -> Sample:
    """60 to 4,000 rows; no signal, or three columns with a trend, a curve and a product; 5 to 80 noise columns."""
    n_rows, n_noise = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((60, 4000), (5, 80)))
    strength = rng.choice([0, 0.2, 1, 4])
    a, b, c = real = rng.normal(size=(3, n_rows))
    target = str(rng.choice(list(TARGETS)))
    y = TARGETS[target](rng, strength * (a + 0.3 * b**2 + 0.4 * a * c) + rng.normal(size=n_rows))
    kinds = rng.choice(list(NOISE), n_noise, p=rng.dirichlet(np.full(len(NOISE), 0.4)))
    X = pd.DataFrame(dict(enumerate([*real, *(NOISE[kind](rng, n_rows) for kind in kinds)])))
    traits = (f"target: {target}", f"signal: {strength:g}", f"most noise: {pd.Series(kinds).mode()[0]}")
    return Sample(X, y, (0, 1, 2) if strength else (), traits=traits)
