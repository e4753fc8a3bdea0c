import os
from pathlib import Path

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
    """Four columns, of which b decides a binary target."""
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=list("abcd"))
    return X, (X["b"] + 0.2 * rng.normal(size=120) > 0).astype(int).to_numpy()


@pytest.fixture
def data_folder():
    if not DATA.is_dir():
        pytest.skip("the real data sets are absent: set TPI_DATA to their folder (see docs/benchmarks.md)")
    return DATA


@pytest.fixture
def real_data(data_folder):
    return lambda name: common.load(data_folder, name)
