"""Workers change the time and nothing else."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import target_permutation_importances as tpi
from target_permutation_importances._execution.engine import Engine, Run

from ..helpers import JOBS, QUICK, Correlation, small
from .cluster import local_cluster, wait_until
from .marks import on_shared_processes


@on_shared_processes
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_two_workers_give_the_same_result(data, job, backend):
    expected = JOBS[job](*data)
    with joblib.parallel_config(backend=backend):
        pd.testing.assert_frame_equal(JOBS[job](*data, n_jobs=2), expected, check_exact=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_back_end_that_cannot_stream(data):
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        pd.testing.assert_frame_equal(JOBS["select"](*data), JOBS["select"](*data, n_jobs=1))


@on_shared_processes
def test_boruta_shap_in_parallel(data):
    alone, together = (tpi.BorutaShap(small("lightgbm")).fit(*data, verbose=False, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.history_x, together.history_x)


def value_in_runs(data, factory, read, **options):
    def importance(model, X, y):
        return np.full(X.shape[1], read(model))

    return tpi.compute(factory, {}, {}, *data, importance=importance, progress=False, **options)[
        "mean_actual_importance"
    ][0]


@on_shared_processes
def test_an_enclosing_configuration_is_honoured(data):
    with joblib.parallel_config(n_jobs=2):
        assert value_in_runs(data, Correlation, lambda _: os.getpid()) != os.getpid()
        assert value_in_runs(data, Correlation, lambda _: os.getpid(), n_jobs=1) == os.getpid()


@pytest.mark.parametrize(
    ("framework", "name", "alias"),
    [
        ("lightgbm", "n_jobs", "num_threads"),
        ("xgboost", "n_jobs", "nthread"),
        ("catboost", "thread_count", "thread_count"),
    ],
)
def test_workers_share_the_cores_unless_the_user_chose(data, framework, name, alias):
    def threads(params, n_jobs):
        factory = partial(type(small(framework)), n_estimators=1, **params)
        with joblib.parallel_config(backend="threading"):
            return value_in_runs(data, factory, lambda model: model.get_params().get(name) or 0, n_jobs=n_jobs)

    assert threads({}, 2) == max(joblib.cpu_count() // 2, 1)
    assert threads({}, 1) == 0
    assert threads({alias: 3}, 2) == (3 if alias == name else 0)


SLOW_JOB = """
import os, pathlib, sys, time
import numpy as np
import target_permutation_importances as tpi

class Slow:
    def fit(self, X, y):
        pathlib.Path(sys.argv[1], str(os.getpid())).touch()
        time.sleep(600)

try:
    tpi.select(np.eye(9), np.arange(9), Slow(), n_jobs=2, progress=False)
except KeyboardInterrupt:
    print("stopped", flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(not Path("/proc").exists(), reason="looks for the workers in /proc")
def test_ctrl_c_stops_the_job_and_its_workers(tmp_path):
    command = [
        sys.executable,
        "-c",
        f"import signal; signal.signal(2, signal.default_int_handler)\n{SLOW_JOB}",
        tmp_path,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: not any(Path("/proc", worker.name).exists() for worker in tmp_path.iterdir()))
        assert process.stdout.readline() == "stopped\n"


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.mark.xdist_group("dask")
class TestOnDask:
    @pytest.mark.parametrize("job", JOBS)
    def test_the_same_result(self, data, client, job, tmp_path):
        expected = JOBS[job](*data)
        with joblib.parallel_config(backend="dask"):
            pd.testing.assert_frame_equal(JOBS[job](*data, checkpoint=tmp_path), expected, check_exact=True)
        left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("tpi")])
        assert not any(left.values())

    @pytest.mark.parametrize(
        "method",
        [tpi.select, tpi.boruta, lambda X, y, model, **options: tpi.compute(lambda: model, {}, {}, X, y, **options)],
    )
    def test_the_data_reaches_each_worker_once(self, data, client, method, tmp_path):
        class Cell(float):
            def __reduce__(self):
                return arrive, (float(self),)

        def arrive(value):
            with open(tmp_path / str(os.getpid()), "a") as log:
                log.write("x")
            return value

        X = np.array(data[0], object)
        X[0, 0] = Cell(X[0, 0])
        with joblib.parallel_config(backend="dask"):
            method(X, data[1], small("sklearn"), progress=False)
        assert [(tmp_path / str(pid)).read_text() for pid in client.run(os.getpid).values()] == ["x", "x"]

    def test_a_model_sends_no_work_of_its_own_to_the_cluster(self, data, client):
        def n_tasks():
            return client.run(lambda dask_worker: dask_worker.state.executed_count).values()

        before = sum(n_tasks())
        with joblib.parallel_config(backend="dask"):
            tpi.compute(RandomForestClassifier, {"n_estimators": 8}, {}, *data, 1, 3, progress=False)
        assert sum(n_tasks()) - before == 4

    def test_a_worker_killed_in_the_middle(self, data, client, tmp_path):
        parent, marker = os.getpid(), tmp_path / "killed"

        def importance(model, X, y):
            if model.random_state == 4 and os.getpid() != parent and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return model.feature_importances_

        expected = JOBS["select with a model"](*data, importance=importance)
        with joblib.parallel_config(backend="dask"):
            pd.testing.assert_frame_equal(JOBS["select with a model"](*data, importance=importance), expected)
        assert marker.exists()


@pytest.mark.xdist_group("dask")
def test_a_cluster_that_shrinks_to_one_worker(data, client):
    """The last test on this cluster, since it takes a worker away for good."""

    def job(number, threads):
        return {"pid": os.getpid()}

    with joblib.parallel_config(backend="dask"), Engine(n_jobs=None, progress=False) as engine:
        engine.map(job, [Run("first", "", (0,))])
        client.cluster.scale(1)
        wait_until(lambda: len(client.nthreads()) == 1)
        later = engine.map(job, [Run("later", "", (number,)) for number in range(3)])
    assert {result["pid"] for result in later} == set(client.run(os.getpid).values())
    expected = JOBS["boruta"](*data)
    with joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(JOBS["boruta"](*data), expected)


@on_shared_processes
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_get_scikit_learns_settings(data, backend):
    with (
        config_context(enable_metadata_routing=True, transform_output="pandas"),
        joblib.parallel_config(backend=backend),
    ):
        scaler, ridge = (
            StandardScaler().set_fit_request(sample_weight=False),
            Ridge().set_fit_request(sample_weight=True),
        )
        model = make_pipeline(scaler, FunctionTransformer(pd.DataFrame.abs), ridge)
        one, two = (tpi.select(*data, model, sample_weight=data[1] + 1, n_jobs=n, **QUICK).table for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


@on_shared_processes
def test_an_error_in_a_worker_keeps_its_type_and_names_the_run(data):
    """The last test on these processes, since an error ends them."""
    with pytest.raises(ZeroDivisionError, match="random run 5"):
        value_in_runs(data, Correlation, lambda model: 1 / (model.random_state - 5), n_jobs=2)
