"""Speed and memory beside the peers, as ratios from one run.

Every timing is made in a new process, with the contestants taking turns. All have one thread unless the row says
otherwise. Run nothing else meanwhile. A stopped run resumes; delete the folder speed.parts among the results to
start again.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from sklearn.datasets import load_breast_cancer

from . import common, peers

Contestant = Callable[..., dict[str, Any]]
Row = dict[str, str]
LOADED_FIRST = "pandas, scipy.sparse, beartype"
SHADOW_TEST = "model=Forest()"
RELEASED = "3.1.0"
PLANTED = range(10)
SHORT_WORK_REPEATS = 15  # Short timings swing widely.
ROWS_PER_GROUP = 100_000


def planted(n_rows: int, n_columns: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Normal float32 columns, of which the first ten decide a binary target, with falling weights."""
    rng = np.random.default_rng([n_rows, n_columns, seed])
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    return {"X": X, "y": (X[:, :10] @ np.linspace(1, 0.2, 10) + rng.normal(size=n_rows) > 0).astype(int)}


def twenty_causes(n_rows: int, n_columns: int) -> dict[str, np.ndarray]:
    X = planted(n_rows, n_columns)["X"]
    return {"X": X, "y": X[:, :20].sum(axis=1) + np.random.default_rng(0).normal(size=n_rows)}


def write_parquet(path: Path, n_rows: int) -> None:
    groups = (planted(ROWS_PER_GROUP, 100, seed) for seed in range(n_rows // ROWS_PER_GROUP))
    tables = (pa.table(pd.DataFrame(group["X"]).add_prefix("x").assign(y=group["y"])) for group in groups)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def ours(job: str, **arguments: Any) -> Contestant:
    return partial(peers.call, None, job, **arguments)


def released(job: str, **arguments: Any) -> Contestant:
    return partial(peers.call, "release_3_1_0", job, **arguments)


def import_time(modules: str, seed: int) -> dict[str, Any]:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
    return {"seconds": time.perf_counter() - start}


class Race:
    """The runs of some contestants on one piece of work."""

    def __init__(self, work: str, runs: pd.DataFrame) -> None:
        self.work = work
        self.runs = {str(name): rows for name, rows in runs.groupby("contestant")}

    def compare(self, mine: str, other: str) -> Row:
        ratio = self.runs[mine]["seconds"].median() / self.runs[other]["seconds"].median()
        result = f"{1 / ratio:,.1f}x as fast" if ratio < 0.8 else f"{ratio:.2f}x the time"
        return self.row(self.describe(mine), self.describe(other), result)

    def memory(self, name: str, input_megabytes: float) -> Row:
        peak = self.runs[name]["peak_megabytes"].max()
        return self.row(
            f"{self.describe(name)}, peak memory {peak:,.0f} MB",
            f"the input: {input_megabytes:,.0f} MB",
            f"{peak / input_megabytes:.2f}x the size",
        )

    def time_and_memory(self, mine: str, other: str) -> Iterator[Row]:
        yield self.compare(mine, other)
        own, others = (self.runs[name]["peak_megabytes"].max() for name in (mine, other))
        yield self.row(f"{mine}: peak {own:,.0f} MB", f"{other}: {others:,.0f} MB", f"{own / others:.2f}x the memory")

    def describe(self, name: str) -> str:
        runs = self.runs[name]
        found = f" (found {', '.join(runs['found'])})" if "found" in runs else ""
        return f"{name}: {runs['seconds'].median():.3g} s{found}"

    def row(self, mine: str, other: str, result: str) -> Row:
        return {"Work": self.work, "Ours": mine, "Against": other, "Result": result}


class Benchmark:
    def __init__(self, data: Path, quick: bool) -> None:
        X, y = common.load(data, "madelon")
        self.quick, self.shrink = quick, 10 if quick else 1
        self.madelon = {"X": X.to_numpy(np.float32)[:: self.shrink], "y": y.to_numpy()[:: self.shrink]}
        self.relevant = set(X.columns.get_indexer(common.MADELON_RELEVANT))
        self.tall = planted(20_000 // self.shrink, 100)

    def run(self, part: str) -> list[Row]:
        return list(getattr(self, part)())

    def race(
        self, work: str, contestants: dict[str, Contestant], truth: Collection[int] | None = None, repeats: int = 3
    ) -> Race:
        runs = []
        for seed in range(1 if self.quick else repeats):
            for name, contestant in contestants.items():
                result = contestant(seed=seed)
                found = set(result.pop("found", ()))
                if truth is not None:
                    result["found"] = f"{len(found & set(truth))}+{len(found - set(truth))}"
                runs.append({"contestant": name, **result})
                print(f"{work}: {name} {result['seconds']:.3f} s {result.get('found', '')}", flush=True)
        return Race(work, pd.DataFrame(runs))

    def madelon_selection(self) -> Iterator[Row]:
        contestants = {method: ours("ours", method=method, **self.madelon) for method in ("select", "boruta")}
        contestants |= {peer: partial(peers.call, peer, peer, **self.madelon) for peer in ("bankai", "boruta_py")}
        race = self.race("madelon", contestants, self.relevant, repeats=5)
        for method in ("select", "boruta"):
            yield race.compare(method, "bankai")
            yield race.compare(method, "boruta_py")

    def shadow_test(self) -> Iterator[Row]:
        arguments = {"method": "select", "with_forest": True, **self.madelon}
        contestants = {
            SHADOW_TEST: ours("ours", **arguments),
            RELEASED: released("ours", **arguments),
        }
        yield self.race("madelon", contestants, self.relevant, repeats=7).compare(SHADOW_TEST, RELEASED)

    def last_release(self) -> Iterator[Row]:
        tables = {"madelon": (self.madelon, self.relevant)}
        for n_rows, n_columns in ((10_000, 100), (100_000, 100), (500, 20_000), (1_000_000, 100)):
            tables[f"{n_rows:,} x {n_columns:,}"] = planted(n_rows // self.shrink, n_columns), PLANTED
        for work, (data, truth) in tables.items():
            arguments = {"method": "select", **data}
            contestants = {"select": ours("ours", **arguments), RELEASED: released("ours", **arguments)}
            race = self.race(
                work, contestants, truth, repeats=5 if work == "madelon" else 1 if data["X"].size > 10**7 else 3
            )
            yield race.compare("select", RELEASED)

    def last_release_elsewhere(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.parquet")
            write_parquet(path, 1_000_000 // self.shrink)
            jobs = {
                "Sparse, 100,000 x 100,000": ("sparse", {"size": 100_000 // self.shrink}, range(3)),
                "1,000,000 x 100 in Parquet": ("lazy", {"library": "polars", "path": str(path)}, PLANTED),
            }
            for work, (job, arguments, truth) in jobs.items():
                contestants = {"select": ours(job, **arguments), RELEASED: released(job, **arguments)}
                yield from self.race(work, contestants, truth, repeats=1).time_and_memory("select", RELEASED)

    def questions(self) -> Iterator[Row]:
        X = planted(100_000 // self.shrink, 100)["X"]
        contestants = {kind: ours("question", kind=kind, X=X) for kind in ("numbers", "exposure", "event")}
        race = self.race("100,000 x 100", contestants, PLANTED, repeats=1)
        yield race.compare("exposure", "numbers")
        yield race.compare("event", "numbers")

    def given(self) -> Iterator[Row]:
        data = twenty_causes(10_000 // self.shrink, 300)
        contestants = {
            "ten given": ours("conditional", n_given=10, **data),
            "select": ours("conditional", n_given=0, **data),
        }
        yield self.race("10,000 x 300", contestants).compare("ten given", "select")
        contestant = ours("conditional", n_given=10, **planted(1_000_000 // self.shrink, 100))
        yield self.race("1,000,000 x 100", {"ten given": contestant}, repeats=1).memory("ten given", 400 / self.shrink)

    def cficv(self) -> Iterator[Row]:
        data = twenty_causes(10_000 // self.shrink, 300)
        contestants = {
            "ten given": ours("conditional", n_given=10, **data),
            "CFICV": partial(peers.call, "hidimstat", "cficv", **data),
        }
        yield self.race("10,000 x 300", contestants, repeats=1).compare("ten given", "CFICV")

    def _against_shadow_test(self, n_rows: int, n_columns: int, repeats: int) -> Race:
        data = planted(n_rows // self.shrink, n_columns)
        contestants = {
            "select": ours("ours", method="select", **data),
            SHADOW_TEST: ours("ours", method="select", with_forest=True, **data),
        }
        return self.race(f"{n_rows:,} x {n_columns:,}", contestants, PLANTED, repeats)

    def sizes(self) -> Iterator[Row]:
        for shape in ((10_000, 100), (100_000, 100), (500, 20_000)):
            yield self._against_shadow_test(*shape, repeats=3).compare("select", SHADOW_TEST)

    def million_rows(self) -> Iterator[Row]:
        race = self._against_shadow_test(1_000_000, 100, repeats=1)
        yield race.compare("select", SHADOW_TEST)
        yield race.memory("select", 400 / self.shrink)

    def checks(self) -> Iterator[Row]:
        data = planted(100_000 // self.shrink, 100)
        contestants = {
            "the checks of the data": ours("checks", **data),
            "select": ours("ours", method="select", **data),
        }
        race = self.race("100,000 x 100", contestants)
        checks, whole = (race.runs[name]["seconds"].median() for name in contestants)
        yield race.row(*map(race.describe, contestants), f"they add {checks / (whole - checks):.0%}")

    def effects(self) -> Iterator[Row]:
        for work, data in (("madelon", self.madelon), ("20,000 x 100", self.tall)):
            runs = self.race(work, {"select": ours("effects", **data)}, repeats=1)
            share = runs.runs["select"]["share_of_effects"].median()
            yield runs.row("its effects", runs.describe("select"), f"they add {share / (1 - share):.0%}")

    def sparse(self) -> Iterator[Row]:
        size = 100_000 // self.shrink
        race = self.race(f"Sparse, {size:,} x {size:,}", {"select": ours("sparse", size=size)}, range(3))
        yield race.memory("select", race.runs["select"]["input_megabytes"].max())

    def files(self) -> Iterator[Row]:
        sizes = {"10,000,000 rows": 10_000_000 // self.shrink, "1,000,000 rows": 1_000_000 // self.shrink}
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: Path(folder, f"{n_rows}.parquet") for name, n_rows in sizes.items()}
            for name, path in paths.items():
                write_parquet(path, sizes[name])
            for library in ("polars", "pyarrow"):
                contestants = {name: ours("lazy", library=library, path=str(path)) for name, path in paths.items()}
                race = self.race(f"100 columns in Parquet, read by {library}", contestants, PLANTED, repeats=1)
                yield race.compare(*sizes)
                yield race.memory("10,000,000 rows", paths["10,000,000 rows"].stat().st_size / 1e6)

    def workers(self) -> Iterator[Row]:
        jobs = {
            "select, 100,000 x 100": partial(ours, "ours", method="select", **planted(100_000 // self.shrink, 100)),
            "compute, 12 long fits": partial(ours, "compute", **planted(2000 // self.shrink, 30), n_estimators=50),
        }
        for work, job in jobs.items():
            race = self.race(work, {f"n_jobs={n_jobs}": job(n_jobs=n_jobs) for n_jobs in (2, 1)}, repeats=7)
            if list(race.runs["n_jobs=1"]["digest"]) != list(race.runs["n_jobs=2"]["digest"]):
                raise SystemExit(f"{work}: n_jobs changed the result.")
            yield race.compare("n_jobs=2", "n_jobs=1")

    def forest(self) -> Iterator[Row]:
        for name, data, truth in (("madelon", self.madelon, self.relevant), ("20,000 x 100", self.tall, None)):
            candidates = min(-(-data["X"].shape[1] // 3), 48)
            sizes = {"n_estimators": 100, "max_depth": 7, "max_features": candidates, "min_samples_leaf": 5}
            forests = {
                library: ours("one_forest", library=library, **data, **sizes) for library in ("ours", "scikit-learn")
            }
            yield self.race(f"One forest, {name}", forests, truth).compare("ours", "scikit-learn")

    def tall_boruta(self) -> Iterator[Row]:
        contestants = {
            "boruta": ours("ours", method="boruta", **self.tall),
            "bankai": partial(peers.call, "bankai", "bankai", **self.tall),
        }
        yield self.race("20,000 x 100", contestants, PLANTED).compare("boruta", "bankai")

    def boruta_shap(self) -> Iterator[Row]:
        cancer = dict(zip("Xy", load_breast_cancer(return_X_y=True), strict=True))
        cases = {"1,000 x 20": (planted(1000 // self.shrink, 20), PLANTED), "breast cancer": (cancer, None)}
        for name, (data, truth) in cases.items():
            contestants = {
                "ours": ours("boruta_shap", library="ours", **data),
                "1.0.17": partial(peers.call, "borutashap", "boruta_shap", library="theirs", **data),
            }
            yield self.race(f"BorutaShap's defaults, {name}", contestants, truth).compare("ours", "1.0.17")

    def compute(self) -> Iterator[Row]:
        arguments = {**planted(1000, 30), "n_estimators": 10}
        contestants = {
            "ours": ours("compute", **arguments),
            "bare fits": ours("compute", bare=True, **arguments),
            "2.1.0": partial(peers.call, "release_2_1_0", "compute", **arguments),
        }
        race = self.race("compute, 12 short fits", contestants, repeats=SHORT_WORK_REPEATS)
        yield race.compare("ours", "bare fits")
        yield race.compare("ours", "2.1.0")

    def calculators(self) -> Iterator[Row]:
        names = ("subtraction", "division", "boruta_hits", "p_value", "wasserstein_distance")
        contestants = {name: ours("calculator", name=name) for name in names}
        for name in (names[0], names[-1]):
            contestants[f"2.1.0's {name}"] = partial(peers.call, "release_2_1_0", "calculator", name=name)
        race = self.race("5,000 features x 60 runs", contestants)
        for name in names[:-1]:
            yield race.compare(name, "2.1.0's subtraction")
        yield race.compare(names[-1], f"2.1.0's {names[-1]}")

    def start_up(self) -> Iterator[Row]:
        imports = {
            "ours": partial(import_time, "target_permutation_importances"),
            LOADED_FIRST: partial(import_time, LOADED_FIRST),
        }
        yield self.race("Import", imports, repeats=SHORT_WORK_REPEATS).compare("ours", LOADED_FIRST)

        def first_call(peer: str | None, seed: int, *, is_cached: bool) -> dict[str, Any]:
            with tempfile.TemporaryDirectory() as cache:
                environment = {} if is_cached else {"NUMBA_CACHE_DIR": cache}
                return peers.call(peer, "first_and_second_select", environment=environment, **planted(300, 20))

        for work, is_cached in (
            ("Compiling, once per install", False),
            ("Loading the kernels, once per process", True),
        ):
            contestants = {
                "ours": partial(first_call, None, is_cached=is_cached),
                RELEASED: partial(first_call, "release_3_1_0", is_cached=is_cached),
            }
            yield self.race(work, contestants).compare("ours", RELEASED)


PARTS = (
    "madelon_selection",
    "last_release",
    "last_release_elsewhere",
    "questions",
    "given",
    "cficv",
    "sizes",
    "million_rows",
    "checks",
    "effects",
    "sparse",
    "files",
    "workers",
    "shadow_test",
    "forest",
    "tall_boruta",
    "boruta_shap",
    "compute",
    "calculators",
    "start_up",
)


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    common.check_data(options.data, ["madelon"])
    benchmark, folder = Benchmark(options.data, options.quick), common.output_folder(options)
    rows = common.run_units(benchmark.run, [(part,) for part in options.parts], folder / "speed.parts", n_jobs=1)
    title = "Median times; found is relevant + other columns, for each seed"
    common.write_report(folder / "speed.md", {title: rows}, ["scikit-learn", "shap", "polars", "pyarrow"])


if __name__ == "__main__":
    main()
