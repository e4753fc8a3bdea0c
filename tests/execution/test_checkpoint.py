import functools
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import target_permutation_importances as tpi
from target_permutation_importances._evidence.shadows import study as _study
from target_permutation_importances._execution import checkpoint as _checkpoint

from ..helpers import JOBS, QUICK, Correlation, native_lightgbm, small
from .marks import on_shared_processes


def files(folder):
    """Each stored run, with what would change if it were written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.npz")}


def count_fits(run):
    calls = Correlation.record()
    return run(), len(calls)


@on_shared_processes
@pytest.mark.parametrize("job", JOBS)
def test_only_missing_and_damaged_runs_are_fitted_again(data, job, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    expected = JOBS[job](*data)
    pd.testing.assert_frame_equal(JOBS[job](*data, checkpoint=tmp_path), expected, check_exact=True)
    before = files(tmp_path)
    missing, truncated, empty, flipped, *whole = sorted(before)
    missing.unlink()
    truncated.write_bytes(truncated.read_bytes()[:-30])
    empty.write_bytes(b"")
    content = flipped.read_bytes()
    flipped.write_bytes(content[:195] + bytes([content[195] ^ 1]) + content[196:])

    pd.testing.assert_frame_equal(JOBS[job](*data, checkpoint=str(tmp_path), n_jobs=2), expected, check_exact=True)
    after = files(tmp_path)
    assert set(after) == set(before)
    assert [path for path in sorted(after) if after[path] == before[path]] == whole
    assert flipped.read_bytes() != content[:195] + bytes([content[195] ^ 1]) + content[196:]
    assert (tmp_path / "notes.txt").read_text() == "mine"


KILLED_JOB = """
import os, signal, sys
import numpy as np
import target_permutation_importances as tpi

class Fragile:
    def __init__(self):
        self.random_state = None

    def fit(self, X, y):
        if self.random_state == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        print("fit", self.random_state, flush=True)
        self.coef_ = y @ X

X = np.random.default_rng(1).normal(size=(50, 3))
for checkpoint in (sys.argv[1], None):
    selection = tpi.select(X, X[:, 0], Fragile(), alpha=0.1, n_trials=9, progress=False, checkpoint=checkpoint)
    print(selection.table.to_dict())
"""


def test_a_killed_process_resumes(tmp_path):
    killed, resumed = (
        subprocess.run([sys.executable, "-c", KILLED_JOB, tmp_path, str(fatal)], capture_output=True, text=True)
        for fatal in (6, -1)
    )
    assert killed.returncode == -signal.SIGKILL
    lines = resumed.stdout.splitlines()
    assert lines[:3] == ["fit 6", "fit 7", "fit 8"]
    assert lines[3] == lines[-1]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_job_resumes(data, tmp_path, failure):
    failures = [failure]

    def importance(model, X, y):
        if model.random_state == 5 and failures:
            raise failures.pop()
        return model.feature_importances_

    def run():
        return tpi.compute(Correlation, {}, {}, *data, importance=importance, progress=False, checkpoint=tmp_path)

    with pytest.raises(failure):
        run()
    assert count_fits(run)[1] == 5


def test_more_runs_another_calculator_and_another_alpha_reuse_runs(data, tmp_path):
    options = {"progress": False, "checkpoint": tmp_path}
    division = tpi.compute_permutation_importance_by_division
    tpi.compute(Correlation, {"random_state": 1}, {}, *data, **options)
    assert count_fits(lambda: tpi.compute(Correlation, {}, {}, *data, 3, 12, False, division, **options))[1] == 3
    tpi.select(*data, Correlation(), **options)
    assert count_fits(lambda: tpi.select(*data, Correlation(), alpha=0.04, fdr=0.2, **options))[1] == 10
    tpi.boruta(*data, Correlation(), max_trials=2, **options)
    assert count_fits(lambda: tpi.boruta(*data, Correlation(), max_trials=5, **options))[1] == 3


def test_the_second_stage_is_right_after_another_alpha(rng, tmp_path):
    X = rng.normal(size=(150, 12))
    y = X @ np.linspace(0, 0.6, 12) + rng.normal(size=150)
    for alpha in (0.05, 0.6, 0.05):
        stored, fresh = (
            tpi.select(X, y, tpi.Forest(n_estimators=20), alpha=alpha, progress=False, checkpoint=folder)
            for folder in (tmp_path, None)
        )
        pd.testing.assert_frame_equal(stored.history, fresh.history)
    assert len(files(tmp_path)) == 3 * 39


CHANGES = {
    "one value": lambda X, y: {"X": X.assign(d=np.r_[0, X["d"][1:]])},
    "column order": lambda X, y: {"X": X[list("bacd")]},
    "target": lambda X, y: {"y": y[::-1]},
    "weights": lambda X, y: {"sample_weight": np.arange(1, 121)},
    "parameter": lambda X, y: {"model": tpi.Forest(max_depth=2)},
    "model": lambda X, y: {"model": small("sklearn")},
    "importance": lambda X, y: {"importance": lambda model, X, y: model.feature_importances_**2},
    "shuffle": lambda X, y: {"shuffle": "circular"},
    "seed": lambda X, y: {"random_state": 1},
    "alpha": lambda X, y: {"alpha": 0.1},
    "percentile": lambda X, y: {"percentile": 90},
}


@pytest.mark.parametrize("change", [*CHANGES, "algorithm"])
def test_another_job_neither_reuses_nor_overwrites(data, tmp_path, change, monkeypatch):
    X, y = data
    arguments = {"X": X, "y": y, "max_trials": 2, "progress": False, "checkpoint": tmp_path}
    tpi.boruta(**arguments)
    before = files(tmp_path)
    if change == "algorithm":
        monkeypatch.setattr(_study, "ALGORITHM_VERSION", -1)
    tpi.boruta(**arguments | (CHANGES[change](X, y) if change in CHANGES else {}))
    assert len(files(tmp_path)) == 4
    assert files(tmp_path).items() > before.items()


def test_parameters_count_as_resolved(data, tmp_path):
    for depth, weight, n_files in ((2, 1, 2), (2, 1, 2), (3, 1, 4), (3, 2, 6)):

        def factory(depth=depth):
            return small("lightgbm", max_depth=depth)

        def fit_params(names, weight=weight):
            return {"sample_weight": np.full(120, weight)}

        tpi.compute(factory, {}, fit_params, *data, 1, 1, progress=False, checkpoint=tmp_path)
        assert len(files(tmp_path)) == n_files


def own_class(is_edited):
    class Model:
        if is_edited:

            def fit(self, X, y):
                self.coef_ = y @ np.asarray(X) ** 2
        else:

            def fit(self, X, y):
                self.coef_ = y @ np.asarray(X)

    return {"model": Model()}


class Power:
    def __init__(self, exponent):
        self.exponent = exponent

    def get_params(self):
        return vars(self)

    def importance(self, model, X, y):
        return model.feature_importances_**self.exponent


def decorated(is_edited):
    function = (lambda model: model.coef_**2) if is_edited else (lambda model: model.coef_)
    return {"model": Ridge(), "importance": functools.wraps(function)(lambda model, X, y: function(model))}


EDITS = {
    "a class's code": own_class,
    "a method's object": lambda edit: {"importance": Power(1 + edit).importance},
    "a decorated function": decorated,
    "a value in a closure": lambda edit: {"model": Ridge(), "importance": lambda model, X, y: model.coef_ + edit},
    "a frozen fit": lambda edit: {
        "model": make_pipeline(FrozenEstimator(StandardScaler().fit((1 + edit) * np.eye(10))), Ridge())
    },
    "a distribution": lambda edit: {"model": RandomizedSearchCV(Ridge(), {"alpha": stats.uniform(edit)}, n_iter=1)},
    "the categorical output": lambda edit: {
        "y": pd.DataFrame(np.arange(120).reshape(60, 2) % 30).astype({edit: "category"})
    },
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_makes_another_job_and_nothing_else_does(rng, tmp_path, edit):
    arguments = {"X": rng.normal(size=(60, 5)), "y": np.arange(60), "progress": False, "checkpoint": tmp_path}
    for is_edited, n_files in ((0, 1), (0, 1), (1, 2)):
        np.random.random()  # noqa: NPY002
        tpi.boruta(**arguments | EDITS[edit](is_edited), max_trials=1)
        assert len(files(tmp_path)) == n_files


def test_a_run_with_any_byte_damaged_is_whole_or_absent(tmp_path):
    store, run = _checkpoint.Checkpoint(tmp_path, "job"), {"real": np.arange(3.0), "shadow": np.ones(3)}
    store.save("run", run)
    (path,) = files(tmp_path)
    content = path.read_bytes()
    for position in range(len(content)):
        for bits in (1, 255):
            path.write_bytes(content[:position] + bytes([content[position] ^ bits]) + content[position + 1 :])
            if (loaded := store.load("run")) is not None:
                np.testing.assert_equal(loaded, run)


def test_the_layout_in_memory_is_no_part_of_a_job(data, tmp_path):
    X, y = data
    for given in (np.ascontiguousarray(X), np.asfortranarray(X)):
        tpi.select(given, y, checkpoint=tmp_path, **QUICK)
    assert len(files(tmp_path)) == 9


def test_generic_compute_stores_any_labels(data, tmp_path):
    X, y = data
    X = X.set_axis([("a", 1), 2, "名前", pd.Timestamp("2020")], axis=1)
    pd.testing.assert_frame_equal(native_lightgbm(X, y, checkpoint=tmp_path), native_lightgbm(X, y))


def test_a_checkpoint_that_cannot_work_is_refused_before_any_fit(data, tmp_path):
    (tmp_path / "file").touch()
    calls = Correlation.record()
    with pytest.raises(OSError, match="Cannot write to the checkpoint folder"):
        tpi.select(*data, Correlation(), checkpoint=tmp_path / "file" / "folder")
    with pytest.raises(ValueError, match="never be resumed"):
        tpi.select(*data, Correlation(), checkpoint=tmp_path, random_state=None)
    assert calls == []


STORED = Path(__file__).parents[1] / "released" / "stored"


def stored_jobs(folder):
    X = pd.DataFrame(
        {"x": np.arange(60.0), ("odd", 1): np.arange(60) * 7 % 11, "text": np.array(list("abc") * 20, object)}
    )
    X, y = X.astype({"text": object}), np.arange(60) // 30
    options = {"progress": False, "checkpoint": folder}
    tpi.compute(tpi.Forest, {}, {}, X, y, 1, 1, **options)
    tpi.boruta(X, y, max_trials=2, **options)
    native_lightgbm(X.iloc[:, :2], y, num_actual_runs=1, num_random_runs=1, checkpoint=folder)
    return tpi.select(X, y, alpha=0.7, n_trials=2, **options)


def test_checkpoints_of_format_1_are_still_reused(tmp_path):
    folder = shutil.copytree(STORED / "checkpoint-1", tmp_path / "checkpoint")
    before = files(folder)
    stored_jobs(folder)
    assert len(before) == 10
    assert files(folder) == before


def test_selections_of_format_1_still_open():
    selection = pd.read_pickle(STORED / "selection-1.pickle")
    assert selection.accepted[0] == "x"
    assert list(selection.history) == ["x", ("odd", 1), "text"]
    assert selection.history.shape == selection.shadow_history.shape == (4, 3)
    assert selection.table["p_fwer"][0] == pytest.approx(2 / 3)
    assert "Forest (classification)" in repr(selection)
    assert selection.plot().get_xlabel().startswith("Evidence")


def test_a_failed_write_names_the_folder(data, tmp_path):
    def importance(model, X, y):
        shutil.rmtree(tmp_path / "runs")
        return model.feature_importances_

    with pytest.raises(OSError, match=r"checkpoint folder.*runs'"):
        tpi.select(*data, Correlation(), importance=importance, checkpoint=tmp_path / "runs", **QUICK)
