"""The results that release 3.2.0 stored, and what was read from them. Never run this file on a later release."""

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

from ..helpers import LeastSquaresWithCoefficients
from .calls import STORED, store_results

RESULTS, READINGS = STORED / "results-3.pickle", STORED / "readings-3.json"
NAMES = ("classes", "given", "survival", "shortlist")


def data():
    rng = np.random.default_rng(32)
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    X["city"] = rng.choice(["Oslo", "Rome"], 200)
    return X, (X["a"] + X["b"] + (X["city"] == "Oslo") + 0.5 * rng.normal(size=200)).to_numpy()


def path_of(name):
    return STORED / f"{name}-2.json"


def readings(name, result):
    X, y = data()
    if name == "shortlist":
        return {"table": result.table, "holdout": result.holdout, "curve": result.curve.drop(columns="features")}
    checked = result.check(X, y > 0) if name == "classes" else result.check(X)
    return {"table": result.table, "effects": result.effects, "check": checked}


if __name__ == "__main__":
    X, y = data()
    blocks, later = {"both": ["a", "c"]}, np.arange(200) >= 150
    results = {
        "classes": tpi.select(X, y > 0, blocks=blocks),
        "given": tpi.select(X, y, given=["a"]),
        "survival": tpi.select(X, np.exp(y), event=np.arange(200) % 4 > 0),
        "shortlist": tpi.shortlist(X.drop(columns="city"), y, LeastSquaresWithCoefficients(), holdout=later),
    }
    store_results(results, readings=readings, path_of=path_of, pickled=RESULTS, read=READINGS)
