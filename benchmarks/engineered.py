"""How short can a list be? The twelve tabular sets, each widened to 120 columns of engineered near-copies and noise."""

import time
import warnings
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.feature_selection import RFE, RFECV
from sklearn.model_selection import KFold, StratifiedKFold

import target_permutation_importances as tpi

from . import common, peers

N_COLUMNS = 120
SIZES = (3, 5, 8)
OURS = "shortlist"
BOOSTER = {"n_estimators": 100, "num_leaves": 15, "max_bin": 63, "n_jobs": 1, "verbose": -1, "importance_type": "gain"}


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    is_classification: bool

    def model(self) -> Any:
        return (lightgbm.LGBMClassifier if self.is_classification else lightgbm.LGBMRegressor)(**BOOSTER)

    @property
    def scoring(self) -> str:
        return "neg_log_loss" if self.is_classification else "neg_mean_squared_error"

    def test_loss(self, columns: list[str]) -> float:
        X, X_test = (frame[sorted(columns)] if columns else 0 * frame.iloc[:, :1] for frame in (self.X, self.X_test))
        return -float(metrics.get_scorer(self.scoring)(self.model().fit(X, self.y), X_test, self.y_test))


class Ranking(NamedTuple):
    at_size: dict[int, list[str]]
    chosen: list[str] | None = None  # By a method that chooses its own size
    claimed: float | None = None  # Its own figure for the chosen list's loss, over that of all columns
    seconds: float | None = None  # If not all of the call counts


def engineer(folder: Path, name: str, seed: int) -> Table:
    X, labels = common.load(folder, name)
    is_classification = name in common.CLASSIFICATION
    y = pd.factorize(labels, sort=True)[0] if is_classification else labels.to_numpy(float)
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    n_train = 3000 if len(X) >= 6000 else len(X) // 2
    rows = rng.permutation(len(X))[: n_train + 6000]
    raw, y = X.to_numpy(float)[rows].T, y[rows]
    deviations = np.maximum(raw.std(axis=1), 1e-12)
    standard = (raw - raw.mean(axis=1, keepdims=True)) / deviations[:, None]
    recipes = (
        lambda a, b: standard[a] + standard[b],
        lambda a, b: standard[a] - standard[b],
        lambda a, b: raw[a] * raw[b],
        lambda a, b: raw[a] / (np.abs(raw[b]) + 0.1 * deviations[b]),
        lambda a, b: standard[a] + 0.3 * rng.normal(size=len(y)),
        lambda a, b: rng.permutation(raw[a]),
    )
    added = [recipes[turn % 6](*rng.choice(len(raw), 2, replace=False)) for turn in range(N_COLUMNS - len(raw))]
    frame = pd.DataFrame(rng.permutation(np.vstack([raw, added])).T).add_prefix("x")
    return Table(frame[:n_train], y[:n_train], frame[n_train:], y[n_train:], is_classification)


def _top(ranked: list[str]) -> dict[int, list[str]]:
    return {size: ranked[:size] for size in SIZES}


def _shortlist(table: Table, seed: int) -> Ranking:
    result = tpi.shortlist(table.X, table.y, table.model(), random_state=seed, progress=False)
    scores = result.curve.set_index("n_features")["score"]
    return Ranking(
        {size: result.at(size) for size in SIZES}, result.features, scores[len(result.features)] / scores[N_COLUMNS]
    )


def _gain(table: Table, seed: int) -> Ranking:
    gains = table.model().fit(table.X, table.y).feature_importances_
    return Ranking(_top(list(table.X.columns[np.argsort(-gains, kind="stable")])))


def _rfecv(table: Table, seed: int) -> Ranking:
    folds = (StratifiedKFold if table.is_classification else KFold)(3, shuffle=True, random_state=seed)
    start = time.process_time()
    search = RFECV(table.model(), step=1, cv=folds, scoring=table.scoring).fit(table.X, table.y)
    seconds = time.process_time() - start
    chosen, scores = list(table.X.columns[search.support_]), search.cv_results_["mean_test_score"]
    # It stops at its own choice. The same elimination goes on from there, off the clock.
    rest = RFE(table.model(), n_features_to_select=1).fit(table.X[chosen], table.y).ranking_ if len(chosen) > 1 else 0
    places = search.ranking_ + N_COLUMNS
    places[search.support_] = rest
    return Ranking(
        _top(list(table.X.columns[np.argsort(places)])), chosen, scores[len(chosen) - 1] / scores[-1], seconds
    )


def _peer(peer: str) -> Any:
    def rank(table: Table, seed: int) -> Ranking:
        options = {"is_classification": table.is_classification, "booster": BOOSTER, "sizes": SIZES, "seed": seed}
        result = peers.call(peer, peer, X=table.X, y=table.y, **options)
        at_size = {int(size): columns for size, columns in result["at_size"].items()}
        return Ranking(at_size, result.get("chosen"), result.get("claimed"), result["seconds"])

    return rank


# Each method, and how many seeds it runs on.
METHODS = {
    OURS: (_shortlist, 2),
    "top k by gain": (_gain, 1),
    "RFECV": (_rfecv, 1),
    "ShapRFECV": (_peer("probatus"), 1),
    "mrmr": (_peer("mrmr"), 1),
}


def run_unit(folder: Path, method: str, name: str, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    table = engineer(folder, name, seed)
    tpi.select(table.X.iloc[:60, :3], table.y[:60], progress=False)  # Load the kernels outside the timing.
    start = time.process_time()
    ranking = METHODS[method][0](table, seed)
    seconds = ranking.seconds or time.process_time() - start
    of_all = table.test_loss(list(table.X.columns))

    def change(columns: list[str]) -> float:
        return round(100 * (table.test_loss(columns) / of_all - 1), 3)

    row = {"method": method, "data": name, "seed": seed, "seconds": round(seconds, 2)}
    row |= {f"at {size}": change(columns) for size, columns in ranking.at_size.items()}
    if ranking.chosen is not None:
        row |= {
            "kept": len(ranking.chosen),
            "loss": change(ranking.chosen),
            "claimed": round(100 * (ranking.claimed - 1), 3),
        }
    return [row]


def _in_a_row(values: pd.Series) -> str:
    return ", ".join(f"{value:.3g}" for value in values.round(1))


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Methods are compared on the first seed, which all of them ran. Ours is also given over all its seeds."""
    at_sizes = [f"at {size}" for size in SIZES]
    results = results.assign(small=results[at_sizes].mean(axis=1), error=results["claimed"] - results["loss"])
    shared = results[results["seed"] == results["seed"].min()]
    best = shared.groupby("data")["small"].transform("min")
    shared = shared.assign(is_near_best=shared["small"] <= best + 1)
    ours = results[results["method"] == OURS]

    def line(method: str, rows: pd.DataFrame) -> dict[str, Any]:
        chooses, errors = rows["kept"].notna().all(), rows["error"]
        return {
            "Method": method,
            **{f"Loss {size} %": f"{rows[size].mean():+.1f}" for size in at_sizes},
            "Tables best or within a point": rows["is_near_best"].sum() if "is_near_best" in rows else "-",
            "Median kept": f"{rows['kept'].median():g}" if chooses else "-",
            "Loss as chosen %, mean (worst)": f"{rows['loss'].mean():+.1f} ({rows['loss'].max():+.1f})"
            if chooses
            else "-",
            "Own estimate's error, mean (median absolute)": f"{errors.mean():+.1f} ({errors.abs().median():.1f})"
            if chooses
            else "-",
            "Mean CPU seconds": f"{rows['seconds'].mean():.1f}",
        }

    lines = [line(str(method), rows) for method, rows in shared.groupby("method", sort=False)]
    lines.append(line(f"{OURS}, {ours['seed'].nunique()} seeds", ours))
    by_table = ours.groupby("data", sort=False)[["kept", "loss", "claimed"]].agg(_in_a_row)
    by_table = by_table.reset_index().set_axis(["Table", "Kept", "Test loss %", "The curve's estimate %"], axis=1)
    return {
        "Engineered tables: test loss against all 120 columns": pd.DataFrame(lines),
        "shortlist on each table, by seed": by_table,
    }
