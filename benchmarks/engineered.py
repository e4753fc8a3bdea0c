"""How short can a list be? The twelve tabular sets, each widened to 120 columns of engineered near-copies and noise."""

import re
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
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
    shuffled: frozenset[str] = frozenset()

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
    interval: tuple[float, float] | None = None  # Of that figure, in percent of the loss
    lists: tuple[list[str], ...] = ()  # One of each size that it tried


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
    order = rng.permutation(N_COLUMNS)
    frame = pd.DataFrame(np.vstack([raw, added])[order].T).add_prefix("x")
    shuffled = frozenset(frame.columns[(order >= len(raw)) & ((order - len(raw)) % 6 == 5)])
    return Table(frame[:n_train], y[:n_train], frame[n_train:], y[n_train:], is_classification, shuffled)


def _top(ranked: list[str]) -> dict[int, list[str]]:
    return {size: ranked[:size] for size in SIZES}


def _shortlist(table: Table, seed: int) -> Ranking:
    result = tpi.shortlist(table.X, table.y, table.model(), random_state=seed, progress=False)
    printed = re.search(r"Expected difference.*", repr(result))
    mean, low, high = (-float(own) for own in re.findall(r"([+-][\d.]+)%", printed[0])) if printed else (0, 0, 0)
    at_size = {size: result.at(size) for size in SIZES}
    return Ranking(
        at_size, result.features, 1 + mean / 100, interval=(high, low), lists=tuple(result.curve["features"])
    )


def _signals(table: Table, seed: int) -> Ranking:
    leaders = tpi.signals(table.X, table.y, random_state=seed, progress=False).features
    return Ranking(_top(leaders), leaders, np.nan)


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
    OURS: (_shortlist, 3),
    "the leaders of signals": (_signals, 1),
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
            "has_shuffled": bool(table.shuffled & set(ranking.chosen)),
        }
    if ranking.interval is not None:
        of_constant, best = change([]), min(map(change, ranking.lists))
        row["is_covered"] = bool(ranking.interval[0] <= row["loss"] <= ranking.interval[1])
        row["width"] = round(ranking.interval[1] - ranking.interval[0], 1)
        row["gain_kept"] = (
            round(100 * (of_constant - row["loss"]) / (of_constant - best), 1) if best < of_constant else 100
        )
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
            if errors.notna().all()
            else "-",
            "Mean CPU seconds": f"{rows['seconds'].mean():.1f}" if rows["seconds"].notna().all() else "-",
        }

    lines = [line(str(method), rows) for method, rows in shared.groupby("method", sort=False)]
    lines.append(line(f"{OURS}, {ours['seed'].nunique()} seeds", ours))
    by_table = ours.groupby("data", sort=False)[["kept", "loss", "claimed"]].agg(_in_a_row)
    by_table = by_table.reset_index().set_axis(["Table", "Kept", "Test loss %", "The curve's estimate %"], axis=1)
    gains, sizes = ours["gain_kept"], ours.groupby("data")["kept"]
    promises = {
        "Runs": len(ours),
        "Share of the best list's gain kept %, mean (worst)": f"{gains.mean():.1f} ({gains.min():.1f})",
        "The interval covers the test difference %": f"{100 * ours['is_covered'].mean():.0f}",
        "Its median width, in points": f"{ours['width'].median():.1f}",
        "Tables whose sizes are within a factor of 2": int((sizes.max() <= 2 * sizes.min()).sum()),
        "Lists with a shuffled column": int(ours["has_shuffled"].sum()),
    }
    return {
        "Engineered tables: test loss against all 120 columns": pd.DataFrame(lines),
        "What shortlist promises": pd.DataFrame([promises]),
        "shortlist on each table, by seed": by_table,
    }


def run_plain_unit(folder: Path, name: str) -> list[dict[str, Any]]:
    """A table as it is, with the model and the score that judge the list."""
    warnings.simplefilter("ignore")
    X, labels = common.load(folder, name)
    is_classification = name in common.CLASSIFICATION
    y = pd.factorize(labels, sort=True)[0] if is_classification else labels.to_numpy(float)
    train, test = np.array_split(np.random.default_rng(zlib.crc32(name.encode())).permutation(len(X))[:10_000], 2)
    X = X.set_axis(range(X.shape[1]), axis=1).add_prefix("x")
    table = Table(X.iloc[train], y[train], X.iloc[test], y[test], is_classification)
    kept = tpi.shortlist(table.X, table.y, table.model(), scoring=table.scoring, progress=False).features
    loss = 100 * (table.test_loss(kept) / table.test_loss(list(X)) - 1)
    return [{"Table": name, "Columns": X.shape[1], "Kept": len(kept), "Test loss %": round(loss, 1)}]


def golub_rows(folder: Path) -> list[dict[str, Any]]:
    """The first 38 patients choose the genes, and a logistic model on those is scored on the other 34."""
    warnings.simplefilter("ignore")
    X, labels = common.load(folder, "golub_leukemia")
    y, train, test = pd.factorize(labels, sort=True)[0], slice(38), slice(38, None)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    options = {"shuffle": "rows", "progress": False}
    lists = {
        "shortlist, for the logistic model": tpi.shortlist(X[train], y[train], model, **options).features,
        "shortlist, for its default model": tpi.shortlist(X[train], y[train], **options).features,
        "the leaders of signals": tpi.signals(X[train], y[train], **options).features,
        "select": tpi.select(X[train], y[train], **options).accepted,
        "all genes": list(X),
    }

    def auc(genes: list[str]) -> float:
        if not genes:
            return 0.5
        fitted = model.fit(X[genes][train], y[train])
        return round(metrics.roc_auc_score(y[test], fitted.decision_function(X[genes][test])), 2)

    return [{"List": name, "Genes": len(genes), "Test AUC": auc(genes)} for name, genes in lists.items()]
