"""Does selection help a model on real data? Twelve data sets of Grinsztajn et al. (2022).

Rows are shuffled and split 50/10/40. Importances come from the first part, the number of top features is
chosen on the second, and the score is that on the third. engineered.py has the tables for `shortlist`. A stopped
run resumes; delete the folder tabular.parts among the results to start again.
"""

import functools
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import stats
from sklearn import ensemble, metrics

import target_permutation_importances as tpi

from . import common, engineered, peers
from .common import CLASSIFICATION, REGRESSION

MODELS: dict[str, tuple[type, type, dict[str, Any]]] = {
    "RandomForest": (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        {"n_estimators": 50, "min_samples_leaf": 5, "max_features": 0.3, "max_samples": 0.5},
    ),
    "XGBoost": (
        xgboost.XGBClassifier,
        xgboost.XGBRegressor,
        {"n_estimators": 100, "learning_rate": 0.1, "max_bin": 128, "n_jobs": 1},
    ),
    "LightGBM": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, {"n_estimators": 100, "n_jobs": 1, "verbose": -1}),
    "CatBoost": (
        catboost.CatBoostClassifier,
        catboost.CatBoostRegressor,
        {
            "iterations": 150,
            "learning_rate": 0.15,
            "border_count": 64,
            "thread_count": 1,
            "verbose": False,
            "allow_writing_files": False,
        },
    ),
}
CALCULATORS = ("subtraction", "division", "wasserstein_distance", "boruta_hits", "p_value")
BASELINE, EVERYTHING, SELECTORS = "model's importance", "all features", "selectors"
SHARES = (1, 0.85, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1)
ENGINEERED, PLAIN = "engineered", "plain"
TIE = 0.1  # Percent
NOISE = "shuffled "


@dataclass
class Problem:
    name: str
    with_noise: bool
    parts: dict[str, tuple[pd.DataFrame, Any]]

    @property
    def is_classification(self) -> bool:
        return self.name in CLASSIFICATION

    def model(self, name: str) -> tuple[type, dict[str, Any]]:
        classifier, regressor, params = MODELS[name]
        return classifier if self.is_classification else regressor, params

    def fit(self, model: str, columns: list[str]) -> Any:
        kind, params = self.model(model)
        X, y = self.parts["train"]
        return kind(**params, random_state=0).fit(X[columns], y)

    def score(self, fitted: Any, columns: list[str], part: str) -> float:
        X, y = self.parts[part]
        metric = metrics.f1_score if self.is_classification else metrics.mean_squared_error
        return float(metric(y, fitted.predict(X[columns])))

    def row(self, model: str, method: str, fitted: Any, columns: list[str], seconds: float) -> dict[str, Any]:
        return {
            "data": self.name,
            "with_noise": self.with_noise,
            "model": model,
            "method": method,
            "metric": "f1" if self.is_classification else "mse",
            "score": self.score(fitted, columns, "test"),
            "n_features": self.parts["train"][0].shape[1],
            "n_kept": len(columns),
            "n_noise_kept": sum(column.startswith(NOISE) for column in columns),
            "seconds": round(seconds, 3),
        }


def load_problem(folder: Path, name: str, with_noise: bool, max_rows: int | None) -> Problem:
    X, labels = common.load(folder, name)
    y = pd.factorize(labels, sort=True)[0] if name in CLASSIFICATION else labels.to_numpy(float)
    X.columns = [f"x{position}" for position in range(X.shape[1])]
    # No run uses this seed. With one that did, a random run's target would line up with the noise.
    rng = np.random.default_rng([zlib.crc32(name.encode()), 2022])
    order = rng.permutation(len(X))[:max_rows]
    if with_noise:
        X = X.assign(**{NOISE + column: rng.permutation(X[column]) for column in X})
        X = X.iloc[:, rng.permutation(X.shape[1])]  # So that no tie is broken against the noise.
    rows = np.split(order, [len(order) // 2, len(order) * 6 // 10])
    parts = {part: (X.iloc[index], y[index]) for part, index in zip(("train", "validation", "test"), rows, strict=True)}
    return Problem(name, with_noise, parts)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def rank_with_model(problem: Problem, model: str) -> list[dict[str, Any]]:
    """The methods that only rank. Their time covers the ranking and the fits that choose the count."""
    X, y = problem.parts["train"]
    everything = list(X.columns)

    @functools.cache
    def candidate(chosen: frozenset[str]) -> tuple[float, float, Any, list[str]]:
        columns = [column for column in everything if column in chosen]
        fitted, seconds = timed(lambda: problem.fit(model, columns))
        score = problem.score(fitted, columns, "validation")
        return -score if problem.is_classification else score, seconds, fitted, columns

    _, _, full, _ = candidate(frozenset(everything))
    rankings = {BASELINE: (list(X.columns[np.argsort(-full.feature_importances_, kind="stable")]), 0.0)}
    calculators = [getattr(tpi, f"compute_permutation_importance_by_{name}") for name in CALCULATORS]
    tables, seconds = timed(
        lambda: tpi.compute(*problem.model(model), {}, X, y, 2, 20, False, calculators, progress=False)
    )
    for name, table in zip(CALCULATORS, tables, strict=True):
        table["gap"] = table["mean_actual_importance"] - table["mean_random_importance"]
        rankings[name] = list(table.sort_values(["importance", "gap"], ascending=False)["feature"]), seconds

    rows = [problem.row(model, EVERYTHING, full, everything, 0)]
    counts = sorted({max(round(share * len(everything)), 1) for share in SHARES})
    for method, (ranking, seconds) in rankings.items():
        tried = [candidate(frozenset(ranking[:count])) for count in counts]
        _, _, fitted, columns = min(tried, key=lambda entry: entry[0])
        rows.append(problem.row(model, method, fitted, columns, seconds + sum(entry[1] for entry in tried)))
    return rows


def choose_own_count(problem: Problem) -> list[dict[str, Any]]:
    """The methods that choose their own count, with their defaults. Each model then gets their columns."""
    X, y = problem.parts["train"]
    tpi.boruta(X[:50], np.arange(50), max_trials=1, progress=False)  # Compile outside the timing.
    selection, seconds = timed(lambda: tpi.select(X, y, progress=False))
    boruta, boruta_seconds = timed(lambda: tpi.boruta(X, y, progress=False))
    short, short_seconds = timed(lambda: tpi.shortlist(X, y, progress=False))
    choices = {
        "select": (selection.transform(X), selection, seconds),
        "select with tentative": (selection.transform(X, tentative=True), selection, seconds),
        "boruta": (boruta.transform(X), boruta, boruta_seconds),
        "shortlist": (short.transform(X), short, short_seconds),
    }
    fit = functools.cache(lambda model, columns: problem.fit(model, list(columns)))
    rows = []
    for method, (kept, result, seconds) in choices.items():
        columns = list(kept.columns) or [result.table["feature"][0]]
        rows += [problem.row(model, method, fit(model, tuple(columns)), columns, seconds) for model in MODELS]
    return rows


def run_unit(folder: Path, max_rows: int | None, name: str, with_noise: bool, source: str) -> list[dict[str, Any]]:
    problem = load_problem(folder, name, with_noise, max_rows)
    warnings.simplefilter("ignore", tpi.DataWarning)
    return choose_own_count(problem) if source == SELECTORS else rank_with_model(problem, source)


def gain(results: pd.DataFrame, reference: str) -> pd.Series:
    """Percent better than a reference method, on the same data with the same model."""
    keys = ["data", "with_noise", "model"]
    base = results[keys].merge(results[results["method"] == reference], on=keys, how="left")["score"].to_numpy()
    return 100 * (results["score"] / base - 1) * np.where(results["metric"] == "f1", 1, -1)


def mean_with_interval(rows: pd.DataFrame, column: str) -> str:
    """A 95% t interval over data sets, since the four models on one data set are not independent."""
    means = rows.groupby("data")[column].mean()
    half = stats.t.ppf(0.975, len(means) - 1) * means.sem()
    return f"{means.mean():+.2f}% ({means.mean() - half:+.2f} to {means.mean() + half:+.2f})"


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = results.assign(gain=gain(results, BASELINE), over_all=gain(results, EVERYTHING))
    summary = []
    for method, rows in results.groupby("method", sort=False):
        wins, losses = (rows["gain"] > TIE).sum(), (rows["gain"] < -TIE).sum()
        noise = 2 * rows["n_noise_kept"] / rows["n_features"]
        summary.append(
            {
                "Method": method,
                "Wins / ties / losses": f"{wins} / {len(rows) - wins - losses} / {losses}",
                "Against the model's importance": mean_with_interval(rows, "gain"),
                "Against all features": mean_with_interval(rows, "over_all"),
                "Features kept": f"{(rows['n_kept'] / rows['n_features']).mean():.0%}",
                "Noise kept": f"{noise.mean():.1%}" if rows["with_noise"].any() else "-",
                "Mean seconds": f"{rows['seconds'].mean():.1f}",
            }
        )
    return pd.DataFrame(summary)


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parts = [*MODELS, SELECTORS, ENGINEERED, PLAIN]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="the others keep their stored rows")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=engineered.METHODS,
        default=list(engineered.METHODS),
        help="on the engineered tables",
    )
    options = parser.parse_args()
    names = (CLASSIFICATION[0], REGRESSION[0]) if options.quick else (*CLASSIFICATION, *REGRESSION)
    common.check_data(options.data, names)
    folder = common.output_folder(options)
    waiting = folder / ("tabular-quick.parts" if options.quick else "tabular.parts")

    sources = [part for part in options.parts if part not in (ENGINEERED, PLAIN)]
    if sources:
        units = [(name, noise, source) for source in sources for name in names for noise in (False, True)]
        work = functools.partial(run_unit, options.data, 1000 if options.quick else None)
        results = common.run_units(work, units, waiting, options.jobs)
        results = common.update_results(folder / "tabular.csv", results, by=["method", "model"])
        titles = {False: "The data as it is", True: "With as many shuffled columns added"}
        sections = {titles[noise]: summarise(rows) for noise, rows in results.groupby("with_noise")}
        common.write_report(folder / "tabular.md", sections, ["scikit-learn", "xgboost", "lightgbm", "catboost"])

    if ENGINEERED in options.parts:
        for method, peer in {"ShapRFECV": "probatus", "mrmr": "mrmr"}.items():
            if method in options.methods:
                peers.python_of(peer)
        units = [
            (method, name, seed)
            for method, (_, n_seeds) in engineered.METHODS.items()
            if method in options.methods
            for seed in range(n_seeds)
            for name in names
        ]
        results = common.run_units(functools.partial(engineered.run_unit, options.data), units, waiting, options.jobs)
        results = common.update_results(folder / "engineered.csv", results, by=["method"])
        results.loc[~results["method"].isin(options.methods), "seconds"] = np.nan  # Times compare only within a run.
        sections = engineered.summarise(results)
        if not options.quick:
            sections["Golub's leukaemia data"] = pd.DataFrame(engineered.golub_rows(options.data))
        common.write_report(folder / "engineered.md", sections, ["scikit-learn", "lightgbm"])

    if PLAIN in options.parts:
        work = functools.partial(engineered.run_plain_unit, options.data)
        rows = common.run_units(work, [(name,) for name in names], waiting, options.jobs)
        mean = pd.DataFrame([["Mean", *rows.iloc[:, 1:].mean().round(1)]], columns=rows.columns)
        rows = pd.concat([rows.astype(object), mean.astype(object)])
        title = "shortlist on the tables as they are: test loss against all columns"
        common.write_report(folder / "plain.md", {title: rows}, ["scikit-learn", "lightgbm"])


if __name__ == "__main__":
    main()
