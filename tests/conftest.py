import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from benchmarks import common

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

DATA = Path(os.environ.get("TPI_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture
def data(rng):
    """Four columns, of which b decides a binary target. The others are not even lucky, so tests can rule them out."""
    b = rng.normal(size=120)
    y = (b + 0.2 * rng.normal(size=120) > 0).astype(int)
    noise = np.empty((120, 3))
    # Rows that are next to each other in y and b get noise of opposite signs.
    noise[np.lexsort((b, y))] = np.repeat(rng.normal(size=(60, 3)), 2, axis=0) * np.tile([[1], [-1]], (60, 1))
    return pd.DataFrame({"a": noise[:, 0], "b": b, "c": noise[:, 1], "d": noise[:, 2]}), y


@pytest.fixture
def one_pool():
    """joblib keeps its worker processes only while its settings stay the same. Even small arrays are memory-mapped."""
    with joblib.parallel_config(max_nbytes=100):
        yield


@pytest.fixture
def data_folder():
    if not DATA.is_dir():
        pytest.skip("the real data sets are absent: set TPI_DATA to their folder (see docs/benchmarks.md)")
    return DATA


@pytest.fixture
def real_data(data_folder):
    return lambda name: common.load(data_folder, name)


@pytest.fixture
def measured(rng):
    """A measurement x that drives a numeric target, and a noise column."""
    x = rng.normal(50, 10, 600)
    y = x + rng.normal(0, 5, 600)
    noise = np.empty(600)
    noise[np.argsort(y - x)] = np.repeat(rng.normal(size=300), 2) * np.tile([1, -1], 300)
    return pd.DataFrame({"x": x.round(3), "noise": noise}), pd.Series(y)
