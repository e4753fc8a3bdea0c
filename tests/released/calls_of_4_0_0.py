"""The results that release 4.0.0 stored, and what was read from them. Never run this file on a later release."""

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

from .calls import STORED, store_results

RESULTS, READINGS = STORED / "results-4.pickle", STORED / "readings-4.json"
NAMES = ("text", "durations", "signals", "list")


def data():
    rng = np.random.default_rng(40)
    price, day, other = rng.random((3, 300))
    X = pd.DataFrame(
        {
            "price": [f"{100 * value:.2f} €".replace(".", ",") for value in price],
            "day": (pd.Timestamp("2020") + pd.to_timedelta((day * 300).round(), "D")).strftime("%d/%m/%Y"),
            "other": np.r_[np.nan, other[1:]],
        }
    )
    return X, price + day + other + 0.3 * rng.normal(size=300)


def target_of(name):
    y = data()[1]
    return pd.to_timedelta(y, "D") if name == "durations" else np.where(y > 1.5, "yes", "no")


def path_of(name):
    return STORED / f"{name}-3.json"


def readings(name, result):
    return {"table": result.table, "effects": result.effects, "check": result.check(data()[0], target_of(name))}


if __name__ == "__main__":
    methods = dict.fromkeys(NAMES, tpi.select) | {"signals": tpi.signals, "list": tpi.shortlist}
    results = {name: method(data()[0], target_of(name), shuffle="rows") for name, method in methods.items()}
    store_results(results, readings=readings, path_of=path_of, pickled=RESULTS, read=READINGS)
