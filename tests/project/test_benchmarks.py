"""The benchmarks' own arithmetic and plumbing. Nothing here is timed, and no peer is installed."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import common, run_calibration_benchmark, run_tabular_benchmark


def test_a_missing_folder_says_where_to_get_the_data(tmp_path):
    with pytest.raises(SystemExit, match="inria-soda/tabular-benchmark"):
        common.check_data(tmp_path / "absent", ["pol"])


def test_finished_units_are_not_run_again(tmp_path):
    calls = []

    def work(number):
        calls.append(number)
        return [{"square": number**2}]

    common.run_units(work, [(1,), (2,)], tmp_path, 1)
    assert list(common.run_units(work, [(1,), (2,), (3,)], tmp_path, 1)["square"]) == [1, 4, 9]
    assert calls == [1, 2, 3]


def test_error_rates_and_recall():
    counts = {
        "false_accepted": [0, 2],
        "false_kept": [0, 3],
        "kept": [0, 4],
        "found_accepted": [0, 1],
        "found_kept": [0, 1],
    }
    row = run_calibration_benchmark.summarise(pd.DataFrame({"scenario": "s", "to_find": 2, **counts})).iloc[0]
    assert [cell.split()[0] for cell in row[2:]] == ["50.0", "37.5", "25.0", "25.0"]
    assert run_calibration_benchmark.with_interval(pd.Series([1.0] * 10 + [0.0] * 190)) == "5.0 (2-9)"


def test_a_lower_error_and_a_higher_f1_are_both_gains():
    results = pd.DataFrame(
        {
            "data": list("aabb"),
            "metric": ["f1", "f1", "mse", "mse"],
            "method": ["base", "new"] * 2,
            "score": [0.5, 0.6, 2, 1],
        }
    ).assign(with_noise=False, model="m")
    assert list(run_tabular_benchmark.gain(results, "base")) == pytest.approx([0, 20, 0, 50])


def test_the_test_rows_change_no_choice(data_folder):
    problem = run_tabular_benchmark.load_problem(data_folder, "wine_quality", with_noise=True, max_rows=300)
    assert [len(y) for _, y in problem.parts.values()] == [150, 30, 120]

    def choices():
        rows = run_tabular_benchmark.rank_with_model(problem, "LightGBM")
        return pd.DataFrame(rows)[["method", "n_kept", "n_noise_kept"]], rows[0]["score"]

    before, score = choices()
    problem.parts["test"] = problem.parts["test"][0], np.zeros(120)
    after, other_score = choices()
    pd.testing.assert_frame_equal(before, after)
    assert score != other_score
