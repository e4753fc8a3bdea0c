"""Speed and memory beside the peers, as ratios from one run.

Every timing is made in a new process, with the contestants taking turns. All have one thread unless the row says
otherwise. Run nothing else meanwhile. A stopped run resumes; delete the folder speed.parts among the results to
start again.
"""

import itertools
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
PLANTED = range(10)
PATIENCE = 60  # Seconds
SHORT_WORK_REPEATS = 15  # Short timings swing widely.
ROWS_PER_GROUP, ROWS_PER_PARTITION = 100_000, 250_000


def planted(n_rows: int, n_columns: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Normal float32 columns, of which the first ten decide a binary target, with falling weights."""
    rng = np.random.default_rng([n_rows, n_columns, seed])
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    return {"X": X, "y": (X[:, :10] @ np.linspace(1, 0.2, 10) + rng.normal(size=n_rows) > 0).astype(int)}


def ten_causes(n_rows: int, n_columns: int) -> dict[str, np.ndarray]:
    X = planted(n_rows, n_columns)["X"]
    return {"X": X, "y": X[:, :10] @ np.linspace(1, 0.2, 10) + np.random.default_rng(0).normal(size=n_rows)}


def twenty_causes(n_rows: int, n_columns: int) -> dict[str, np.ndarray]:
    X = planted(n_rows, n_columns)["X"]
    return {"X": X, "y": X[:, :20].sum(axis=1) + np.random.default_rng(0).normal(size=n_rows)}


def write_parquet(folder: Path, n_rows: int, n_columns: int, *, n_files: int = 1, dtype: type = np.float32) -> str:
    """A planted table, with its target in the column y."""
    folder.mkdir()
    rows_per_file = n_rows // n_files
    rows_per_group = min(rows_per_file, ROWS_PER_GROUP) if n_files == 1 else rows_per_file
    groups = (planted(rows_per_group, n_columns, seed) for seed in itertools.count())
    tables = (pa.table(pd.DataFrame(own["X"].astype(dtype)).add_prefix("x").assign(y=own["y"])) for own in groups)
    for number, first in zip(range(n_files), tables, strict=False):
        with parquet.ParquetWriter(folder / f"{number:03}.parquet", first.schema, use_dictionary=False) as writer:
            for table in itertools.chain([first], itertools.islice(tables, rows_per_file // rows_per_group - 1)):
                writer.write_table(table)
    return str(folder)


def ours(job: str, **arguments: Any) -> Contestant:
    return partial(peers.call, None, job, **arguments)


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
        result = f"{1 / ratio:,.{2 if ratio > 0.3 else 1}f}x as fast" if ratio < 0.9 else f"{ratio:.2f}x the time"
        return self.row(self.describe(mine), self.describe(other), result)

    def memory(self, name: str, input_megabytes: float) -> Row:
        peak = self.runs[name]["peak_megabytes"].max()
        return self.row(
            f"{self.describe(name)}, peak memory {peak:,.0f} MB",
            f"the input: {input_megabytes:,.0f} MB",
            f"{peak / input_megabytes:.2f}x the size",
        )

    def alone(self, name: str) -> Row:
        return self.row(f"{self.describe(name)}, peak memory {self.runs[name]['peak_megabytes'].max():,.0f} MB", "", "")

    def time_and_memory(self, mine: str, other: str) -> Iterator[Row]:
        yield self.compare(mine, other)
        own, others = (self.runs[name]["peak_megabytes"].max() for name in (mine, other))
        yield self.row(f"{mine}: peak {own:,.0f} MB", f"{other}: {others:,.0f} MB", f"{own / others:.2f}x the memory")

    def check_same_result(self, mine: str, other: str) -> None:
        if list(self.runs[mine]["digest"]) != list(self.runs[other]["digest"]):
            raise SystemExit(f"{self.work}: {mine} and {other} gave different results.")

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

    def _madelon_beside_peers(self, method: str, repeats: int) -> Iterator[Row]:
        contestants = {method: ours("ours", method=method, **self.madelon)}
        contestants |= {peer: partial(peers.call, peer, peer, **self.madelon) for peer in ("bankai", "boruta_py")}
        race = self.race("madelon", contestants, self.relevant, repeats)
        yield race.compare(method, "bankai")
        yield race.compare(method, "boruta_py")

    def madelon_selection(self) -> Iterator[Row]:
        return self._madelon_beside_peers("select", repeats=1)

    def madelon_boruta(self) -> Iterator[Row]:
        return self._madelon_beside_peers("boruta", repeats=5)

    def many_files(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as folder:
            path = write_parquet(Path(folder, "table"), 4_000_000 // self.shrink, 80, n_files=16, dtype=np.float64)
            for library in ("polars", "pyarrow"):
                work = f"4,000,000 x 80 float64 in 16 files, by {library}"
                race = self.race(work, {"select": ours("lazy", library=library, path=path)}, PLANTED, repeats=1)
                yield race.memory("select", 2560 / self.shrink)

    def compiling(self) -> Iterator[Row]:
        def first_call(seed: int) -> dict[str, Any]:
            with tempfile.TemporaryDirectory() as cache:
                environment = {"NUMBA_CACHE_DIR": cache}
                return peers.call(None, "first_and_second_select", environment=environment, **planted(300, 20))

        race = self.race("Compiling, once per install", {"select": first_call})
        yield race.row(race.describe("select"), "", "")

    def dependent_rows(self) -> Iterator[Row]:
        for n_rows in (200_000, 2_000_000):
            job = partial(ours, "dependent", n_rows=n_rows // self.shrink)
            contestants = {kind: job(kind=kind) for kind in ("independent", "groups", "series", "panel")}
            contestants['shuffle="rows"'] = job(kind="independent", shuffle="rows")
            race = self.race(f"{n_rows:,} x 50", contestants, range(5), repeats=3 if n_rows < 10**6 else 1)
            yield race.compare("independent", 'shuffle="rows"')
            for kind in ("groups", "series", "panel"):
                yield race.compare(kind, "independent")

    def reading(self) -> Iterator[Row]:
        for target, table in (("numbers", twenty_causes), ("classes", planted)):
            data = table(1_000_000 // self.shrink, 100)
            contestants = {"reading": ours("reading_numbers", **data), "select": ours("repeated", times=2, **data)}
            race = self.race(f"1,000,000 x 100, {target}", contestants)
            reading, whole = (race.runs[name]["seconds"].median() for name in contestants)
            yield race.row(*map(race.describe, contestants), f"it adds {reading / (whole - reading):.0%}")
        job = partial(ours, "text", n_rows=1_000_000 // self.shrink)
        written = "units, dates and spellings"
        contestants = {written: job(is_written=True), "plain labels": job(is_written=False)}
        race = self.race("1,000,000 x 20 texts", contestants, range(4))
        yield race.compare(written, "plain labels")
        reading, whole = (race.runs[written][name].median() for name in ("beyond_hashing", "seconds"))
        mine = f"reading, beyond finding the distinct values: {reading:.3g} s"
        yield race.row(mine, race.describe(written), f"it adds {reading / (whole - reading):.0%}")

    def signals(self) -> Iterator[Row]:
        def susie(seed: int) -> dict[str, Any]:
            ((sets, seconds),) = peers.susie([(pd.DataFrame(small["X"]), small["y"])])
            return {"seconds": seconds, "found": [own[0] for own in sets]}

        small = ten_causes(2000, 100)
        contestants = {"signals": ours("beside_select", method="signals", **small), "susieR": susie}
        yield self.race("2,000 x 100", contestants, PLANTED).compare("signals", "susieR")
        for n_rows, n_columns in ((100_000, 100), (1_000_000, 100), (500, 20_000)):
            shape = (n_rows // self.shrink, n_columns) if n_rows > n_columns else (n_rows, n_columns // self.shrink)
            for target, table in (("numbers", ten_causes), ("classes", planted)):
                job = partial(ours, "beside_select", times=2, **table(*shape))
                contestants = {method: job(method=method) for method in ("signals", "select")}
                race = self.race(f"{n_rows:,} x {n_columns:,}, {target}", contestants, PLANTED, repeats=1)
                yield from race.time_and_memory("signals", "select")

    def million_rows(self) -> Iterator[Row]:
        data = planted(1_000_000 // self.shrink, 100)
        contestants = {
            "select": ours("ours", method="select", **data),
            "f_regression": ours("f_regression", **data),
            "one LightGBM fit": ours("one_booster", **data),
            "ten given": ours("conditional", n_given=10, **data),
        }
        race = self.race("1,000,000 x 100", contestants, repeats=1)
        yield race.compare("select", "f_regression")
        yield race.compare("select", "one LightGBM fit")
        yield race.compare("ten given", "select")
        yield race.memory("select", 400 / self.shrink)

    def sparse(self) -> Iterator[Row]:
        contestants = {"select": ours("sparse", size=100_000 // self.shrink)}
        yield self.race("Sparse, 100,000 x 100,000", contestants, range(3), repeats=1).alone("select")

    def one_file(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as folder:
            path = write_parquet(Path(folder, "table"), 10_000_000 // self.shrink, 100)
            contestants = {"select": ours("lazy", library="polars", path=path)}
            race = self.race("10,000,000 x 100 in Parquet, by polars", contestants, PLANTED, repeats=1)
        yield race.memory("select", 4000 / self.shrink)

    def dask(self) -> Iterator[Row]:
        small, large, on_two = "2,000,000 rows", "20,000,000 rows", "20,000,000 rows, two workers"
        with tempfile.TemporaryDirectory() as folder:
            paths = [
                write_parquet(
                    Path(folder, str(n_rows)), n_rows // self.shrink, 50, n_files=n_rows // ROWS_PER_PARTITION
                )
                for n_rows in (2_000_000, 20_000_000)
            ]
            contestants = {
                small: ours("on_dask", path=paths[0], n_workers=1),
                large: ours("on_dask", path=paths[1], n_workers=1),
                on_two: ours("on_dask", path=paths[1], n_workers=2),
            }
            race = self.race("Dask, 50 columns", contestants, PLANTED, repeats=1)
        race.check_same_result(on_two, large)
        yield from race.time_and_memory(large, small)
        peaks = [race.runs[name]["worker_megabytes"].max() for name in (large, small)]
        per_row = (peaks[0] - peaks[1]) / 18 * self.shrink
        yield race.row(f"its worker: peak {peaks[0]:,.0f} MB", f"{peaks[1]:,.0f} MB", f"{per_row:.0f} bytes more a row")
        yield race.compare(on_two, large)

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

    def cficv(self) -> Iterator[Row]:
        """It runs for over a quarter of an hour, so it is stopped."""
        data = twenty_causes(10_000 // self.shrink, 300)
        contestants = {"ten given": ours("conditional", n_given=10, **data)}
        peers.python_of("hidimstat")
        try:
            other = peers.call("hidimstat", "cficv", timeout=PATIENCE, **data)["seconds"]
        except subprocess.TimeoutExpired:
            other = PATIENCE
        race = self.race("10,000 x 300", contestants, repeats=1)
        ratio, bound = other / race.runs["ten given"]["seconds"].median(), "over " * (other == PATIENCE)
        yield race.row(race.describe("ten given"), f"CFICV: {bound}{other:.3g} s", f"{bound}{ratio:,.0f}x as fast")

    def beside_a_model(self) -> Iterator[Row]:
        data = planted(10_000 // self.shrink, 100)
        contestants = {
            "select": ours("ours", method="select", **data),
            SHADOW_TEST: ours("ours", method="select", with_forest=True, **data),
        }
        yield self.race("10,000 x 100", contestants, PLANTED, repeats=1).compare("select", SHADOW_TEST)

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

    def _on_two_workers(self, work: str, job: Callable[..., Contestant], repeats: int) -> Iterator[Row]:
        race = self.race(work, {f"n_jobs={n_jobs}": job(n_jobs=n_jobs) for n_jobs in (2, 1)}, repeats=repeats)
        race.check_same_result("n_jobs=2", "n_jobs=1")
        yield race.compare("n_jobs=2", "n_jobs=1")

    def threads(self) -> Iterator[Row]:
        job = partial(ours, "repeated", times=2, **planted(1_000_000 // self.shrink, 100))
        return self._on_two_workers("select, 1,000,000 x 100", job, repeats=3)

    def workers(self) -> Iterator[Row]:
        job = partial(ours, "compute", **planted(2000 // self.shrink, 30), n_estimators=50)
        return self._on_two_workers("compute, 12 long fits", job, repeats=7)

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


# Each report is one run, and is written when all its parts are asked for.
REPORTS = {
    "speed-of-dependent-rows": ("dependent_rows",),
    "speed-of-reading": ("reading",),
    "speed-of-signals": ("signals",),
    "speed": (
        "million_rows",
        "threads",
        "many_files",
        "one_file",
        "dask",
        "sparse",
        "madelon_selection",
        "beside_a_model",
        "questions",
        "given",
        "cficv",
        "checks",
        "effects",
        "start_up",
        "compiling",
    ),
    "speed-with-models": (
        "madelon_boruta",
        "tall_boruta",
        "forest",
        "boruta_shap",
        "compute",
        "workers",
        "calculators",
    ),
}
PARTS = [part for parts in REPORTS.values() for part in parts]


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    common.check_data(options.data, ["madelon"])
    benchmark, folder = Benchmark(options.data, options.quick), common.output_folder(options)
    for name, parts in REPORTS.items():
        units = [(part,) for part in parts if part in options.parts]
        rows = common.run_units(benchmark.run, units, folder / "speed.parts", n_jobs=1)
        if len(units) == len(parts):
            title = "Median times; found is relevant + other columns, for each seed"
            common.write_report(folder / f"{name}.md", {title: rows}, ["scikit-learn", "polars", "pyarrow", "dask"])
        elif units:
            print(common.markdown(rows))


if __name__ == "__main__":
    main()
