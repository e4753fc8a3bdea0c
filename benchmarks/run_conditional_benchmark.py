"""Error rates and recall with `given` and `blocks`, beside partial correlation and hidimstat's CFICV.

A stopped run resumes; delete the folder conditional.parts among the results to start again.
"""

import warnings
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

from . import classical, common, peers
from .conditional_scenarios import SCENARIOS, TALL, WITH_BLOCKS, WITH_GIVEN, real_test_bed
from .run_calibration_benchmark import summarise, tally
from .scenarios import Sample

# Each has at least 8,000 rows.
TABLES = (
    "california",
    "MagicTelescope",
    "electricity",
    "default-of-credit-card-clients",
    "cpu_act",
    "elevators",
    "Ailerons",
    "pol",
)
BEDS = {
    "2,000 rows": {"n_rows": 2000},
    "10,000 rows": {"n_rows": 10_000},
    "2,000 rows, learnt by heart": {"n_rows": 2000, "fits_sample": True},
}
_LARGE = ("tall", "10,000 rows", "200 x 5,000")  # Parts or scenarios
PARTS = ("simulated", "tall", "blocks", *BEDS, "CFICV")
_FOR_CFICV = ("straight confounding", "curved confounding", "interacting confounding")
_SCENARIOS_OF_PARTS = {"simulated": WITH_GIVEN, "tall": TALL, "blocks": WITH_BLOCKS, "CFICV": _FOR_CFICV}
_REPEATS_PER_UNIT, _REPEATS_OF_CFICV = 10, 10


def _decisions(part: str, sample: Sample, seed: int) -> dict[str, tuple[list[Any], list[Any]]]:
    if part == "CFICV":
        found = peers.call("hidimstat", "cficv", X=sample.X, y=sample.y, seed=seed)["found"]
        return {"hidimstat's CFICV": ([column for column in found if column not in sample.options["given"]], [])}
    options = {"shuffle": sample.shuffle, "groups": sample.groups, "random_state": seed, "progress": False}
    result = tpi.select(sample.X, sample.y, **options, **sample.options)
    decisions = {"select": (result.accepted, result.tentative)}
    if part != "blocks":
        decisions["Partial correlation, with Holm's correction"] = (classical.partial_correlations(sample), [])
    return decisions


def run_unit(data: Path, part: str, scenario: str, first: int, stop: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    rows = []
    for repeat in range(first, stop):
        rng = np.random.default_rng([zlib.crc32(scenario.encode()), repeat])
        sample = (
            real_test_bed(rng, *common.load_once(data, scenario), **BEDS[part])
            if part in BEDS
            else SCENARIOS[scenario](rng)
        )
        for method, decided in _decisions(part, sample, repeat).items():
            rows.append(
                {"part": part, "method": method, "scenario": scenario, "repeat": repeat, **tally(sample, *decided)}
            )
    return rows


def _section(part: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Ours, with the peer's FWER and recall beside it."""
    if part in BEDS:
        rows = pd.concat([rows, rows.assign(scenario="All tables")])
    first, *others = (own for _, own in rows.groupby("method", sort=False))
    table = summarise(first).drop(columns="Recall with tentative %")
    if part == "blocks":
        any_found = (first["found_accepted"] > 0).groupby(first["scenario"], sort=False).mean()
        table["Any found %"] = [f"{100 * share:.1f}" for share in any_found]
    for peer in map(summarise, others):
        table[["Partial correlation: FWER %", "Partial correlation: recall %"]] = peer[["FWER %", "Recall %"]]
    return table


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="the others keep their stored rows")
    parser.add_argument(
        "--repeats", type=int, default=200, help="for each scenario or table; a quarter of that if it is large"
    )
    options = parser.parse_args()
    folder = common.output_folder(options)
    if set(options.parts) & set(BEDS):
        common.check_data(options.data, TABLES)
    if "CFICV" in options.parts:
        peers.python_of("hidimstat")

    units = []
    for part in options.parts:
        repeats = 2 if options.quick else _REPEATS_OF_CFICV if part == "CFICV" else options.repeats
        for name in _SCENARIOS_OF_PARTS.get(part, TABLES):
            count = max(repeats // 4, 2) if part in _LARGE or name in _LARGE else repeats
            firsts = range(0, count, _REPEATS_PER_UNIT)
            units += [(part, name, first, min(first + _REPEATS_PER_UNIT, count)) for first in firsts]
    results = common.run_units(partial(run_unit, options.data), units, folder / "conditional.parts", options.jobs)
    results = common.update_results(folder / "conditional.csv.gz", results, by=["part", "scenario"])
    titles = {part: f"Real tables, {part}" for part in BEDS} | {
        "simulated": "Simulated",
        "tall": "Simulated, 200,000 rows",
        "blocks": "Blocks",
    }
    sections = {
        titles.get(part, "hidimstat's CFICV"): _section(part, results[results["part"] == part])
        for part in PARTS
        if part in set(results["part"])
    }
    common.write_report(folder / "conditional.md", sections, ["lightgbm", "statsmodels"])


if __name__ == "__main__":
    main()
