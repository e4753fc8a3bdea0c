"""The calls whose checkpoints and results release 3.1.0 stored. Never run this file on a later release."""

import pickle

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import target_permutation_importances as tpi

from .calls import STORED

CHECKPOINTS = STORED / "checkpoint-1-of-3.1.0"
OBJECTS = STORED / "objects-2.pickle"


def data():
    rng = np.random.default_rng(31)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "c"])
    return X, (X["b"] + 0.5 * rng.normal(size=150)).to_numpy()


def jobs(folder):
    options = {"checkpoint": folder, "progress": False}
    return {
        "select": lambda: tpi.select(*data(), **options),
        "stability": lambda: tpi.stability(*data(), n_resamples=2, **options),
        "stability of boruta": lambda: tpi.stability(*data(), tpi.boruta, n_resamples=2, max_trials=9, **options),
        "stability of the shadow test": lambda: tpi.stability(*data(), n_resamples=2, n_trials=19, **options),
    }


if __name__ == "__main__":
    for job in jobs(CHECKPOINTS).values():
        job()
    selectors = [tpi.ShadowSelector().fit(*data()), tpi.ShortlistSelector(LinearRegression()).fit(*data())]
    tables = [selectors[0].selection_.table.to_dict("list"), selectors[1].shortlist_.table.to_dict("list")]
    for table in tables:
        table.pop("covered_by", None)
    selectors[1].model = None  # scikit-learn's own pickles are tied to its release.
    OBJECTS.write_bytes(pickle.dumps({"selectors": selectors, "tables": tables}))
