"""Error rates and recall on simulated data whose truth is known.

A stopped run resumes; delete the folder calibration.parts among the results to start again.
"""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
from scipy import stats

import target_permutation_importances as tpi
from target_permutation_importances._data.dataset import make_dataset
from target_permutation_importances._data.encoded_target import checked_outputs, task_name
from target_permutation_importances._evidence import plan
from target_permutation_importances._methods.caveats import find_structure

from . import (
    classical,
    common,
    dependent_scenarios,
    dependent_tables,
    effects,
    event_scenarios,
    large_scenarios,
    peers,
    signal_scenarios,
    signals,
)
from .scenarios import BASIC, OF_THE_SCAN, SCENARIOS, Sample, half_shuffled
from .sweep import random_data_set
from .traps import TRAPS

Decisions = dict[str, tuple[list[int], list[int]]]  # By method: the accepted and the tentative columns
_REPEATS, _REPEATS_OF_TALL, _REPEATS_PER_UNIT = 200, 50, 20
_REPEATS_OF_TRAPS, _REPEATS_OF_EFFECTS = 200, 200
_FOR_OTHER_LEVELS = ("pure noise", "reference", "within groups, signal")
_WITH_A_MEAN_AND_NO_PAIR = (
    "pure noise",
    "reference",
    "correlated signal",
    "mixed cardinalities",
    "skewed and missing",
    "5% positives",
    "multiclass",
    "60 x 600",
    "within groups, signal",
    "between groups, signal",
    "AR(1), signal",
    "curves",
    "heavy tails",
    "many weak",
    "rare and sparse",
    "large claims",
    "rare levels",
    "Simpson",
    "3 ordered classes",
    "several outputs",
    *(name for name in OF_THE_SCAN if "target," in name),
)
_WITH_A_NAMED_SHUFFLE = ("groups", "AR(1)", "Simpson")
_SORTED = {
    f"{name}, sorted by {'the target' if by_target else 'a column'}": partial(
        dependent_scenarios.sorted_by, simulate, by_target=by_target
    )
    for name, simulate in (SCENARIOS | OF_THE_SCAN).items()
    if not any(word in name for word in _WITH_A_NAMED_SHUFFLE)
    for by_target in (True, False)
}
_SIMULATIONS = (
    SCENARIOS
    | OF_THE_SCAN
    | event_scenarios.SCENARIOS
    | large_scenarios.SCENARIOS
    | dependent_scenarios.SCENARIOS
    | _SORTED
    | {"all": random_data_set}
)
_DEPENDENT_TABLES = {
    f"{kind}: {name}": partial(make, name=name)
    for kind, make, names in (
        ("real series", dependent_tables.series, dependent_tables.SERIES),
        ("real panels", dependent_tables.panel, dependent_tables.PANELS),
        ("real groups", dependent_tables.groups, dependent_tables.GROUPS),
    )
    for name in names
}
_SWEEP, _STRUCTURE = "select, sweep", "structure found in sorted independent rows"
_REAL_TABLES = ("cpu_act", "default-of-credit-card-clients", "ames")


def _options(sample: Sample, seed: int) -> dict[str, Any]:
    return {"shuffle": sample.shuffle, "groups": sample.groups, "random_state": seed, "progress": False}


def _select(name: str, **options: Any) -> Callable[[Sample, int], Decisions]:
    def decide(sample: Sample, seed: int) -> Decisions:
        keywords = options | sample.options | _options(sample, seed)
        result = tpi.select(sample.X, sample.y, sample_weight=sample.weights, **keywords)
        return {name: (result.accepted, result.tentative)}

    return decide


def _plain_call(name: str) -> Callable[[Sample, int], Decisions]:
    """A scenario of independent rows names no shuffle either."""

    def decide(sample: Sample, seed: int) -> Decisions:
        return _select(name)(replace(sample, shuffle="auto") if sample.shuffle == "rows" else sample, seed)

    return decide


def _is_structure_found(sample: Sample, seed: int) -> Decisions:
    """Where nothing is found, the numbers are those of shuffle="rows". A structure counts as a false finding."""
    dataset = make_dataset(sample.X, sample.y, sample_weight=sample.weights)
    structure = find_structure(dataset, task_name(checked_outputs(dataset.target, "auto")), "auto")
    return {_STRUCTURE: (["structure"] * bool(structure.was_found or structure.counters), [])}


def _gls_or_mixed(sample: Sample, seed: int) -> Decisions:
    return {"GLS or a mixed model that is told the structure, with Holm's correction": (classical.gls(sample), [])}


def _with_all_rows_shuffled(sample: Sample, seed: int) -> Decisions:
    with mock.patch.object(plan, "FEWEST_ROWS", np.inf):
        return _select("select, 200,000 rows, all of them shuffled")(sample, seed)


def _with_noise_given(sample: Sample, seed: int) -> Decisions:
    X = pd.DataFrame(sample.X).assign(noise=np.random.default_rng([seed, 1]).normal(size=len(sample.y)))
    return _select("select, with a column of noise given", given=["noise"])(replace(sample, X=X), seed)


def _boruta(sample: Sample, seed: int) -> Decisions:
    result = tpi.boruta(sample.X, sample.y, **_options(sample, seed))
    return {"boruta, forest": (result.accepted, result.tentative)}


def _calculators(sample: Sample, seed: int) -> Decisions:
    calculators = [tpi.compute_permutation_importance_by_boruta_hits, tpi.compute_permutation_importance_by_p_value]
    hits, p = tpi.compute(tpi.Forest, {}, {}, sample.X, sample.y, 2, 19, False, calculators, **_options(sample, seed))
    accepted = p["p_fwer"] <= 0.05
    return {
        "boruta_hits calculator, forest": (
            list(hits["feature"][hits["decision"] == "accepted"]),
            list(hits["feature"][hits["decision"] == "tentative"]),
        ),
        "p_value calculator, forest": (
            list(p["feature"][accepted]),
            list(p["feature"][~accepted & (p["p_fdr"] <= 0.1)]),
        ),
    }


def _lightgbm(name: str, importance: str) -> Callable[[Sample, int], Decisions]:
    def decide(sample: Sample, seed: int) -> Decisions:
        kind = lightgbm.LGBMClassifier if sample.is_classification else lightgbm.LGBMRegressor
        model = kind(n_estimators=30, num_leaves=8, min_child_samples=10, max_bin=31, n_jobs=1)
        result = tpi.select(sample.X, sample.y, model, importance=importance, **_options(sample, seed))
        return {name: (result.accepted, result.tentative)}

    return decide


def _boruta_py(sample: Sample, seed: int) -> Decisions:
    X = pd.DataFrame(sample.X).astype(float).fillna(-1)  # It takes neither categories nor NaN.
    result = peers.call(
        "boruta_py", "boruta_py", X=X, y=sample.y, seed=seed, is_classification=sample.is_classification
    )
    return {"boruta_py": (result["found"], result["tentative"])}


def _glm_or_cox(sample: Sample, seed: int) -> Decisions:
    return {"Poisson GLM or Cox model, with Holm's correction": (classical.glm_or_cox(sample), [])}


class Method(NamedTuple):
    decide: Callable[[Sample, int], Decisions]
    repeats: dict[str, int]  # By scenario or real table


METHODS = {
    "default": Method(_plain_call("select"), dict.fromkeys(SCENARIOS | OF_THE_SCAN, _REPEATS)),
    "given": Method(_with_noise_given, dict.fromkeys(_WITH_A_MEAN_AND_NO_PAIR, _REPEATS)),
    "dependent": Method(
        _select("select, told nothing of dependent rows"),
        dict.fromkeys([*_DEPENDENT_TABLES, *dependent_scenarios.SCENARIOS], _REPEATS),
    ),
    "gls": Method(_gls_or_mixed, dict.fromkeys(dependent_scenarios.WITH_A_PEER, _REPEATS)),
    "sorted": Method(_is_structure_found, dict.fromkeys(_SORTED, _REPEATS)),
    "sweep": Method(_select(_SWEEP), {"all": 500}),
    "events": Method(
        _plain_call("select: counts, survival and panels"), dict.fromkeys(event_scenarios.SCENARIOS, _REPEATS)
    ),
    "regression": Method(_glm_or_cox, dict.fromkeys(event_scenarios.WITH_A_PEER, 100)),
    "large": Method(_plain_call("select, 200,000 rows"), dict.fromkeys(large_scenarios.SCENARIOS, _REPEATS_OF_TALL)),
    "unsampled": Method(
        _with_all_rows_shuffled, dict.fromkeys(large_scenarios.WITH_ALL_ROWS_SHUFFLED, _REPEATS_OF_TALL)
    ),
    "strict": Method(_select("select, alpha 0.01", alpha=0.01, fdr=0.02), dict.fromkeys(_FOR_OTHER_LEVELS, _REPEATS)),
    "loose": Method(_select("select, alpha 0.2", alpha=0.2, fdr=0.3), dict.fromkeys(_FOR_OTHER_LEVELS, _REPEATS)),
    "real": Method(_plain_call("select, real columns"), dict.fromkeys(_REAL_TABLES, _REPEATS)),
    "forest": Method(
        _select("select, forest", model=tpi.Forest()), dict.fromkeys(SCENARIOS, 40) | dict.fromkeys(BASIC, 200)
    ),
    "lightgbm": Method(_lightgbm("select, LightGBM", "model"), dict.fromkeys(BASIC, 40)),
    "shap": Method(_lightgbm("select, LightGBM with SHAP", "shap"), dict.fromkeys(BASIC, 40)),
    "boruta": Method(_boruta, dict.fromkeys(BASIC, 200)),
    "calculators": Method(_calculators, dict.fromkeys(BASIC, 200)),
    "boruta_py": Method(_boruta_py, dict.fromkeys(BASIC, 3)),
}


_PARTS = [*METHODS, "warnings", "effects", *signals.REPEATS]


def run_unit(data: Path, method: str, scenario: str, first: int, stop: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")  # The warnings have a table of their own.
    if scenario in _SIMULATIONS:
        simulate = _SIMULATIONS[scenario]
    elif scenario in _DEPENDENT_TABLES:
        simulate = partial(_DEPENDENT_TABLES[scenario], folder=data / "dependent")
    else:
        X, y = common.load(data, scenario)
        simulate = partial(half_shuffled, X=X, y=y)
    # Oversampled rows are compared with the very rows that they came from.
    rows, family = [], scenario.partition(",")[0] if scenario.startswith("50 positives") else scenario
    for repeat in range(first, stop):
        sample = simulate(np.random.default_rng([zlib.crc32(family.encode()), repeat]))
        for name, (accepted, tentative) in METHODS[method].decide(sample, repeat).items():
            counts = tally(sample, accepted, tentative)
            rows += [
                {"method": name, "scenario": title, "repeat": repeat, **counts} for title in (scenario, *sample.traits)
            ]
    return rows


def tally(sample: Sample, accepted: list[Any], tentative: list[Any]) -> dict[str, int]:
    relevant, counted, kept = set(sample.relevant), set(sample.counted or sample.relevant), {*accepted, *tentative}
    return {
        "false_accepted": len(set(accepted) - relevant),
        "false_kept": len(kept - relevant),
        "kept": len(kept),
        "to_find": len(counted),
        "found_accepted": len(counted & set(accepted)),
        "found_kept": len(counted & kept),
    }


def run_trap_unit(trap: str, task: str, first: int, stop: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    rows = []
    for repeat in range(first, stop):
        data = TRAPS[trap](np.random.default_rng([zlib.crc32(trap.encode()), repeat]), task == "classification")
        notices = tpi.boruta(data.X, data.y, tpi.Forest(n_estimators=1), max_trials=1, progress=False).warnings
        given = {notice.kind: set(notice.columns) for notice in notices}
        is_reported = given.pop(data.kind, None) == data.columns
        rows.append({"trap": trap, "task": task, "reported": is_reported if data.kind else None, "other": bool(given)})
    return rows


def summarise_traps(results: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Data": trap,
            "Task": task,
            "Repeats": len(rows),
            "Reported, with exactly the right columns %": with_interval(rows["reported"].astype(float)),
            "Any other warning %": with_interval(rows["other"].astype(float)),
        }
        for (trap, task), rows in results.groupby(["trap", "task"], sort=False)
    )


def with_interval(shares: pd.Series) -> str:
    """The mean with a 95% interval: exact for yes-or-no outcomes, else Student's."""
    if shares.isna().all():
        return "-"
    if shares.isin([0, 1]).all():
        low, high = stats.binomtest(int(shares.sum()), len(shares)).proportion_ci()
    else:
        half = stats.t.ppf(0.975, len(shares) - 1) * shares.sem()
        low, high = max(shares.mean() - half, 0), min(shares.mean() + half, 1)
    return f"{100 * shares.mean():.1f} ({100 * low:.0f}-{100 * high:.0f})"


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Scenario": scenario,
            "Repeats": len(rows),
            "FWER %": with_interval((rows["false_accepted"] > 0).astype(float)),
            "FDR with tentative %": with_interval(rows["false_kept"] / rows["kept"].clip(lower=1)),
            "Recall %": with_interval(rows["found_accepted"] / rows["to_find"]),
            "Recall with tentative %": with_interval(rows["found_kept"] / rows["to_find"]),
        }
        for scenario, rows in results.groupby("scenario", sort=False)
    )


def summarise_structure(results: pd.DataFrame) -> pd.DataFrame:
    """By the way of sorting."""
    return pd.DataFrame(
        {
            "Sorted by": key,
            "Data sets": len(rows),
            "Structure found %": with_interval(rows["false_accepted"].astype(float)),
            "In the worst scenario %": f"{100 * rows.groupby('scenario')['false_accepted'].mean().max():.1f}",
        }
        for key, rows in results.groupby(results["scenario"].str.rpartition("sorted by ")[2], sort=False)
    )


def main() -> None:
    parser = common.parser(__doc__, reads_data=True)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--methods", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    folder = common.output_folder(options)
    if "boruta_py" in options.methods:
        peers.python_of("boruta_py")

    if "real" in options.methods:
        common.check_data(options.data, _REAL_TABLES)
    if "dependent" in options.methods:
        common.check_data(options.data / "dependent", [name.partition(": ")[2] for name in _DEPENDENT_TABLES])

    units = []
    for method in filter(METHODS.__contains__, options.methods):
        for scenario, repeats in METHODS[method].repeats.items():
            repeats = 2 if options.quick else repeats
            firsts = range(0, repeats, _REPEATS_PER_UNIT)
            units += [(method, scenario, first, min(first + _REPEATS_PER_UNIT, repeats)) for first in firsts]
    if units:
        results = common.run_units(partial(run_unit, options.data), units, folder / "calibration.parts", options.jobs)
        results = common.update_results(folder / "calibration.csv.gz", results, by=["method", "scenario"])
        sections = {str(method): summarise(rows) for method, rows in results.groupby("method", sort=False)}
        if _SWEEP in sections:  # Its traits come in the order in which they were drawn.
            sections[_SWEEP] = sections[_SWEEP].sort_values("Scenario")
        if _STRUCTURE in sections:
            sections[_STRUCTURE] = summarise_structure(results[results["method"] == _STRUCTURE])
        common.write_report(folder / "calibration.md", sections, ["lightgbm", "scikit-learn", "statsmodels"])

    if methods := [method for method in signals.REPEATS if method in options.methods]:
        common.check_data(options.data, [*signal_scenarios.TABLES, *signal_scenarios.OTHER_TABLES])
        if "susieR" in methods:
            peers.rscript()
        if "ipss" in methods:
            peers.python_of("ipss")
        units, work = signals.units(methods, quick=options.quick), partial(signals.run_unit, options.data)
        results = common.run_units(work, units, folder / "calibration.parts", options.jobs)
        common.write_report(folder / "signals.md", signals.summarise(results), [])

    if "warnings" in options.methods:
        repeats = 2 if options.quick else _REPEATS_OF_TRAPS
        units = [(trap, task, 0, repeats) for trap in TRAPS for task in ("classification", "regression")]
        results = common.run_units(run_trap_unit, units, folder / "calibration.parts", options.jobs)
        common.write_report(folder / "warnings.md", {"Warnings": summarise_traps(results)}, [])

    if "effects" in options.methods:
        repeats = 2 if options.quick else _REPEATS_OF_EFFECTS
        units = [(kind, change, 0, repeats) for kind in effects.KINDS for change in ("coverage", *effects.CHANGES)]
        results = common.run_units(effects.run_unit, units, folder / "calibration.parts", options.jobs)
        common.write_report(folder / "effects.md", {"Effects": effects.summarise(results)}, [])


if __name__ == "__main__":
    main()
