"""Calls whose results release 3.0.0 stored in `stored/`. With that release, running this file writes them."""

import json
import pickle
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import target_permutation_importances as tpi

STORED = Path(__file__).parent / "stored"


def as_records(frame):
    return json.loads(frame.to_json(orient="records", double_precision=8, date_format="iso"))


def store_results(results, *, readings, path_of, pickled, read):
    """Each result as a pickle and as a file, and what is read from it."""
    pickled.write_bytes(pickle.dumps(results))
    stored = {}
    for name, result in results.items():
        result.save(path_of(name))
        stored[name] = {part: as_records(frame) for part, frame in readings(name, result).items()}
    read.write_text(json.dumps(stored))


def numbers():
    rng = np.random.default_rng(300)
    X = pd.DataFrame(rng.normal(size=(150, 5)), columns=list("abcde"))
    return X, 2 * X["a"] + 0.5 * X["b"] + rng.normal(size=150)


def fitted_objects():
    X, y = numbers()
    calculator = tpi.compute_permutation_importance_by_division
    wrapper = tpi.TargetPermutationImportancesWrapper(tpi.Forest, {}, 1, 2, False, calculator, progress=False)
    boruta_shap = tpi.BorutaShap(RandomForestRegressor(3, max_depth=2), "gini", classification=False)
    return {
        "ShadowSelector": make_pipeline(tpi.ShadowSelector(), Ridge()).fit(X, y),
        "BorutaSelector": make_pipeline(tpi.BorutaSelector(tpi.Forest()), Ridge()).fit(X, y),
        "Forest": tpi.Forest(random_state=1).fit(X, y),
        "wrapper": wrapper.fit(X, y),
        "BorutaShap": boruta_shap.fit(X, y, n_trials=8, verbose=False),
        "functions": {name: getattr(tpi, name) for name in tpi.__all__ if name.islower()},
    }


def readings(objects):
    """What a user would read from each object."""
    X, _ = numbers()
    read = {
        "Forest": objects["Forest"].feature_importances_,
        "wrapper": objects["wrapper"].feature_importances_df.iloc[:, 1:].to_numpy(),
        "BorutaShap": objects["BorutaShap"].history_x.to_numpy(),
        "BorutaShap's subset": objects["BorutaShap"].transform(X).to_numpy(),
    }
    for name in ("ShadowSelector", "BorutaSelector"):
        selection = objects[name][0].selection_
        read[f"{name}'s predictions"] = objects[name].predict(X)
        read[f"{name}'s table"] = selection.table.iloc[:, 2:].to_numpy()
        read[f"{name}'s histories"] = np.stack([selection.history, selection.shadow_history])
    return read


def faulty_jobs():
    """By name, a function from a checkpoint folder and a number of runs to a table that 3.0.0 gets wrong."""
    X, y = numbers()
    outlier = np.r_[-9999, y[1:]]
    text = X.assign(a=X["a"].round(6).map(str).astype(object))

    def boruta(*arguments):
        return lambda folder, n: tpi.boruta(*arguments, max_trials=n, progress=False, checkpoint=folder).table

    def compute(folder, n):
        return tpi.compute(tpi.Forest, {}, {}, text, outlier, 1, n, progress=False, checkpoint=folder)

    return {
        "outlier": boruta(X, outlier),
        "text": boruta(text, y),
        "units": boruta(X.assign(a=X["a"] * 1000), y, Ridge()),
        "split counts": boruta(X, y, lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1)),
        "compute": compute,
    }


def store():
    objects = fitted_objects()
    (STORED / "objects-1.pickle").write_bytes(pickle.dumps(objects))
    np.savez_compressed(STORED / "readings-1.npz", **readings(objects))
    for job in faulty_jobs().values():
        job(STORED / "checkpoint-1-faulty", 1)


if __name__ == "__main__":
    warnings.simplefilter("error")
    store()
