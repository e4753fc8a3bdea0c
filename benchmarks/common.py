"""What the benchmarks share: the data folder, resumable results, and reports."""

import argparse
import json
import os
import platform
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

RESULTS = Path(__file__).parent / "results"
DATA_ADVICE = """\
The benchmarks read gzip CSV files, <name>.csv.gz, with the label in a last column called "target".
The twelve tabular sets are at https://huggingface.co/datasets/inria-soda/tabular-benchmark, and madelon is
Datasets/Madelon.csv at https://github.com/Ekeany/Boruta-Shap. docs/benchmarks.md lists the files.
Name their folder with --data FOLDER, or with make ... DATA=FOLDER."""
MADELON_RELEVANT = [
    f"V{number}"
    for number in (29, 49, 65, 106, 129, 154, 242, 282, 319, 337, 339, 379, 434, 443, 452, 454, 456, 473, 476, 494)
]
CLASSIFICATION = (
    "compas-two-years",
    "eye_movements",
    "MagicTelescope",
    "california",
    "default-of-credit-card-clients",
    "electricity",
)
REGRESSION = ("wine_quality", "cpu_act", "yprop_4_1", "pol", "elevators", "Ailerons")


def parser(description: str | None, *, reads_data: bool) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if reads_data:
        options.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of data sets")
    options.add_argument("--quick", action="store_true", help="a small trial, kept apart from the full results")
    options.add_argument("--output", type=Path, help="the folder for results")
    return options


def output_folder(options: argparse.Namespace) -> Path:
    folder: Path = options.output or (RESULTS / "quick" if options.quick else RESULTS)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def check_data(folder: Path, names: Iterable[str]) -> None:
    missing = [f"{name}.csv.gz" for name in names if not (folder / f"{name}.csv.gz").is_file()]
    if missing:
        raise SystemExit(f"Not found in {folder}: {', '.join(missing)}\n{DATA_ADVICE}")


def load(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    return frame.drop(columns="target"), frame["target"]


@cache
def load_once(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """For callers that do not change the data."""
    return load(folder, name)


def run_units(
    work: Callable[..., list[dict[str, Any]]], units: list[tuple[Any, ...]], folder: Path, n_jobs: int
) -> pd.DataFrame:
    """The rows of `work(*unit)` for all units. Finished units wait in `folder`, so that a run can resume."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {unit: folder / f"{'-'.join(map(str, unit)).replace(':', '')}.json" for unit in units}
    missing = [unit for unit in units if not paths[unit].exists()]
    tasks = (joblib.delayed(_store)(work, unit, paths[unit]) for unit in missing)
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        finished = joblib.Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(tasks)
        list(tqdm(finished, total=len(units), initial=len(units) - len(missing), unit="unit"))
    return pd.DataFrame([row for path in paths.values() for row in json.loads(path.read_text())])


def _store(work: Callable[..., list[dict[str, Any]]], unit: tuple[Any, ...], path: Path) -> None:
    partial = path.with_suffix(".tmp")
    partial.write_text(json.dumps(work(*unit)))
    partial.replace(path)


def update_results(path: Path, results: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Store the results of a run, and keep the stored rows of the parts that it left out."""
    if path.exists():
        stored = pd.read_csv(path)
        is_new = (
            stored.set_index(by).index.isin(results.set_index(by).index)
            if len(results)
            else np.zeros(len(stored), bool)
        )
        results = pd.concat([results, stored[~is_new]], ignore_index=True)
    results.to_csv(path, index=False, compression={"method": "gzip", "mtime": 0} if path.suffix == ".gz" else None)
    return results


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy(object).tolist()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def write_report(path: Path, sections: dict[str, pd.DataFrame], libraries: Iterable[str]) -> None:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "pandas", "numba", *libraries))
    text = f"Measured on {os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, {versions}.\n"
    text += "".join(f"\n### {title}\n\n{markdown(table)}" for title, table in sections.items())
    path.write_text(text, encoding="utf-8")
    print(text)
