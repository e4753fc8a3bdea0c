"""Speed and memory beside the peers, as ratios from one run.

Every timing is the median of three or more, each in a new process, with the contestants taking turns. All have
one thread unless the row says otherwise. Run nothing else meanwhile.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from . import common, peers

Contestant = Callable[..., dict[str, Any]]
LOADED_FIRST = "pandas, scipy.stats, beartype"
# Short timings swing by more than their targets' margins.
SHORT_WORK_REPEATS = 15


def planted(n_rows: int, n_columns: int) -> dict[str, np.ndarray]:
    """Normal float32 columns, of which the first ten decide a binary target, with falling weights."""
    rng = np.random.default_rng([n_rows, n_columns])
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    return {"X": X, "y": (X[:, :10] @ np.linspace(1, 0.2, 10) + rng.normal(size=n_rows) > 0).astype(int)}


def ours(job: str, **arguments: Any) -> Contestant:
    return partial(peers.call, None, job, **arguments)


def import_time(modules: str, seed: int) -> dict[str, Any]:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
    return {"seconds": time.perf_counter() - start}


class Benchmark:
    def __init__(self, data: Path, quick: bool) -> None:
        X, y = common.load(data, "madelon")
        self.quick, self.shrink = quick, 10 if quick else 1
        self.madelon = {"X": X.to_numpy(np.float32)[:: self.shrink], "y": y.to_numpy()[:: self.shrink]}
        self.relevant = set(X.columns.get_indexer(common.MADELON_RELEVANT))
        self.tall = planted(20_000 // self.shrink, 100)
        self.raw: list[dict[str, Any]] = []
        self.rows: list[dict[str, str]] = []

    def race(
        self, work: str, contestants: dict[str, Contestant], truth: Any = None, repeats: int = 3
    ) -> dict[str, pd.DataFrame]:
        runs = []
        for seed in range(1 if self.quick else repeats):
            for name, contestant in contestants.items():
                result = contestant(seed=seed)
                found = set(result.pop("found", ()))
                result.pop("tentative", None)
                if truth is not None:
                    result["found"] = f"{len(found & set(truth))}+{len(found - set(truth))}"
                runs.append({"work": work, "contestant": name, "seed": seed, **result})
                print(f"{work}: {name} {result['seconds']:.3f} s {result.get('found', '')}", flush=True)
        self.raw += [{key: value for key, value in run.items() if key != "digest"} for run in runs]
        return {str(name): rows for name, rows in pd.DataFrame(runs).groupby("contestant")}

    def compare(
        self, results: dict[str, pd.DataFrame], mine: str, other: str, *, faster: float = 0, at_most: float = 0
    ) -> None:
        """Add a row whose target is to be `faster` times as fast, or to take `at_most` times as long."""
        ratio = results[mine]["seconds"].median() / results[other]["seconds"].median()
        sides = (f"{name}: {describe(results[name])}" for name in (mine, other))
        if faster:
            outcome = f"{1 / ratio:.2f}x faster", f"{faster:g}x", 1 / ratio >= faster
        else:
            outcome = f"{ratio:.2f}x the time", f"at most {at_most:g}x", ratio <= at_most
        self.report(results[mine]["work"].iloc[0], *sides, *outcome)

    def report(self, *cells: Any) -> None:
        *texts, is_met = cells
        names = ("Work", "Ours", "Against", "Result", "Target", "Met")
        self.rows.append(
            dict(zip(names, (*texts, "-" if is_met is None else "yes" if is_met else "**no**"), strict=True))
        )

    def forest(self) -> None:
        for name, data, truth in (("madelon", self.madelon, self.relevant), ("20,000 x 100", self.tall, None)):
            candidates = min(-(-data["X"].shape[1] // 3), 48)
            sizes = {"n_estimators": 100, "max_depth": 7, "max_features": candidates, "min_samples_leaf": 5}
            forests = {
                library: ours("one_forest", library=library, **data, **sizes) for library in ("ours", "scikit-learn")
            }
            self.compare(self.race(f"One forest, {name}", forests, truth), "ours", "scikit-learn", faster=40)

    def madelon_selection(self) -> None:
        X, y = self.madelon.values()
        doubled = np.hstack([X, np.random.default_rng(1).permutation(X)])
        one_fit = ours("one_forest", library="scikit-learn", X=doubled, y=y, n_estimators=100, max_depth=7)
        contestants = {method: ours("ours", method=method, **self.madelon) for method in ("select", "boruta")}
        contestants |= {peer: partial(peers.call, peer, peer, **self.madelon) for peer in ("bankai", "boruta_py")}
        results = self.race("madelon", contestants | {"one scikit-learn fit with shadows": one_fit}, self.relevant)
        for method in ("select", "boruta"):
            self.compare(results, method, "bankai", faster=3)
            self.compare(results, method, "boruta_py", faster=30)
        self.compare(results, "select", "one scikit-learn fit with shadows", at_most=3)

    def tall_selection(self) -> None:
        contestants = {
            "boruta": ours("ours", method="boruta", **self.tall),
            "bankai": partial(peers.call, "bankai", "bankai", **self.tall),
        }
        self.compare(self.race("20,000 x 100", contestants, range(10)), "boruta", "bankai", faster=3)

    def boruta_shap(self) -> None:
        cancer = dict(zip("Xy", load_breast_cancer(return_X_y=True), strict=True))
        cases = {"1,000 x 20": (planted(1000 // self.shrink, 20), range(10)), "breast cancer": (cancer, None)}
        for name, (data, truth) in cases.items():
            contestants = {
                "ours": ours("boruta_shap", library="ours", **data),
                "1.0.17": partial(peers.call, "borutashap", "boruta_shap", library="theirs", **data),
            }
            self.compare(self.race(f"BorutaShap's defaults, {name}", contestants, truth), "ours", "1.0.17", faster=2)

    def compute(self) -> None:
        arguments = {**planted(1000, 30), "n_estimators": 10}
        contestants = {
            "ours": ours("compute", **arguments),
            "bare fits": ours("compute", bare=True, **arguments),
            "2.1.0": partial(peers.call, "release_2_1_0", "compute", **arguments),
        }
        results = self.race("compute, 12 short fits", contestants, repeats=SHORT_WORK_REPEATS)
        self.compare(results, "ours", "bare fits", at_most=1.05)
        self.compare(results, "ours", "2.1.0", at_most=1)

    def calculators(self) -> None:
        names = ("subtraction", "division", "boruta_hits", "p_value", "wasserstein_distance")
        contestants = {name: ours("calculator", name=name) for name in names}
        for name in (names[0], names[-1]):
            contestants[f"2.1.0's {name}"] = partial(peers.call, "release_2_1_0", "calculator", name=name)
        results = self.race("5,000 features x 60 runs", contestants)
        for name in names[:-1]:
            self.compare(results, name, "2.1.0's subtraction", at_most=1)
        self.compare(results, names[-1], f"2.1.0's {names[-1]}", faster=100)

    def workers(self) -> None:
        jobs = {
            "select, madelon": partial(ours, "ours", method="select", **self.madelon),
            "compute, 12 long fits": partial(ours, "compute", **planted(2000 // self.shrink, 30), n_estimators=50),
        }
        for work, job in jobs.items():
            contestants = {f"n_jobs={n_jobs}": job(n_jobs=n_jobs) for n_jobs in (2, 1)}
            results = self.race(work, contestants, repeats=SHORT_WORK_REPEATS)
            if list(results["n_jobs=1"]["digest"]) != list(results["n_jobs=2"]["digest"]):
                raise SystemExit(f"{work}: n_jobs changed the result.")
            self.compare(results, "n_jobs=2", "n_jobs=1", faster=1.7)

    def growth(self) -> None:
        for shapes in ([(10_000, 100), (100_000, 100), (1_000_000, 100)], [(500, 200), (500, 2000), (500, 20_000)]):
            data = {f"{rows:,} x {columns:,}": planted(rows // self.shrink, columns) for rows, columns in shapes}
            contestants = {name: ours("ours", method="select", **arrays) for name, arrays in data.items()}
            results, names = self.race("select at ten times the size", contestants, range(10)), list(data)
            self.compare(results, names[1], names[0], at_most=15)
            self.compare(results, names[2], names[1], at_most=15)
            size, extra = data[names[2]]["X"].nbytes / 1e6, results[names[2]]["extra_megabytes"].max()
            limit = 1.5 * size + 300
            self.report(
                "Peak memory beyond the input, libraries included",
                names[2],
                f"input: {size:.0f} MB",
                f"{extra:.0f} MB",
                f"at most {limit:.0f} MB",
                extra <= limit,
            )

    def start_up(self) -> None:
        imports = {
            "ours": partial(import_time, "target_permutation_importances"),
            LOADED_FIRST: partial(import_time, LOADED_FIRST),
        }
        self.compare(self.race("Import", imports, repeats=SHORT_WORK_REPEATS), "ours", LOADED_FIRST, at_most=1.3)
        call = ours("first_and_second_select", **planted(300, 20))

        def cold(seed: int) -> dict[str, Any]:
            with tempfile.TemporaryDirectory() as cache:
                return call(environment={"NUMBA_CACHE_DIR": cache})

        work = "First select, less the second"
        results = self.race(work, {"warm": call, "cold": cold})
        warm, compiling = (statistics.median(results[name]["seconds"]) for name in ("warm", "cold"))
        self.report(work, "numba's cache warm", "-", f"{warm:.2f} s", "at most 1.5 s", warm <= 1.5)
        self.report(work, "compiling, once per install", "-", f"{compiling:.1f} s", "-", None)


def describe(runs: pd.DataFrame) -> str:
    found = f" (found {', '.join(runs['found'])})" if "found" in runs and runs["found"].notna().all() else ""
    return f"{runs['seconds'].median():.3g} s{found}"


PARTS = (
    "forest",
    "madelon_selection",
    "tall_selection",
    "boruta_shap",
    "compute",
    "calculators",
    "workers",
    "growth",
    "start_up",
)


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    common.check_data(options.data, ["madelon"])
    benchmark, folder = Benchmark(options.data, options.quick), common.output_folder(options)
    title = "Median times; found is relevant + other columns, for each seed"
    for part in options.parts:
        getattr(benchmark, part)()
        # After every part, so that a stopped run keeps what it measured.
        pd.DataFrame(benchmark.raw).round(4).to_csv(folder / "speed.csv", index=False)
        common.write_report(folder / "speed.md", {title: pd.DataFrame(benchmark.rows)}, ["scikit-learn", "shap"])


if __name__ == "__main__":
    main()
