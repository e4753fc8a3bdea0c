"""What earlier releases stored still opens."""

import json
import pickle
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import target_permutation_importances as tpi

from . import calls, calls_of_3_1_0, calls_of_3_2_0, calls_of_4_0_0

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def objects():
    return pickle.loads((calls.STORED / "objects-1.pickle").read_bytes())


def test_pickled_objects_open_whole(objects):
    with np.load(calls.STORED / "readings-1.npz") as stored:
        for opened in (objects, pickle.loads(pickle.dumps(objects))):
            for name, values in calls.readings(opened).items():
                np.testing.assert_allclose(values, stored[name], rtol=1e-12, err_msg=name)
    assert all(function is getattr(tpi, name) for name, function in objects["functions"].items())


@pytest.mark.parametrize("name", ["ShadowSelector", "BorutaSelector", "Forest", "wrapper", "BorutaShap"])
def test_pickled_objects_can_be_fitted_again(objects, name):
    assert type(clone(objects[name]).fit(*calls.numbers())) is type(objects[name])


@pytest.mark.parametrize("fault", calls.faulty_jobs())
def test_runs_that_3_0_0_got_wrong_are_left_on_disk_and_computed_anew(fault, tmp_path):
    job = calls.faulty_jobs()[fault]
    folder = shutil.copytree(calls.STORED / "checkpoint-1-faulty", tmp_path / "old")
    before = {path: path.read_bytes() for path in folder.rglob("*.npz")}
    with warnings.catch_warnings(record=True, action="always") as caught:
        beside_old_runs = job(folder, 3)
    is_another_job = fault == "outlier"  # Its row of -9999 is now left out.
    assert any("runs of release 3.0.0" in str(warning.message) for warning in caught) != is_another_job
    assert all(path.read_bytes() == content for path, content in before.items())
    pd.testing.assert_frame_equal(beside_old_runs, job(None, 3))


@pytest.mark.parametrize(
    ("name", "n_new_runs"),
    [("select", 0), ("stability", 2), ("stability of boruta", 0), ("stability of the shadow test", 0)],
)
def test_checkpoints_of_3_1_0_are_used_where_they_still_apply_and_else_left_alone(name, n_new_runs, tmp_path):
    folder = shutil.copytree(calls_of_3_1_0.CHECKPOINTS, tmp_path / "old")
    before = {path: path.read_bytes() for path in folder.rglob("*.npz")}
    resumed, fresh = (calls_of_3_1_0.jobs(own)[name]() for own in (folder, tmp_path / "new"))
    pd.testing.assert_frame_equal(getattr(resumed, "table", resumed), getattr(fresh, "table", fresh))
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(list(folder.rglob("*.npz"))) == len(before) + n_new_runs


def test_selectors_of_3_1_0_open_whole_and_can_be_fitted_again():
    stored = pickle.loads(calls_of_3_1_0.OBJECTS.read_bytes())
    X, y = calls_of_3_1_0.data()
    for selector, name, table in zip(stored["selectors"], ["selection_", "shortlist_"], stored["tables"], strict=True):
        result = getattr(selector, name)
        np.testing.assert_equal(result.table[list(table)].to_dict("list"), table)
        assert selector.transform(X).shape == (150, 1)
        assert list(clone(selector).fit(X, y).get_feature_names_out()) == ["b"]


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in (calls_of_3_2_0, calls_of_4_0_0) for name in release.NAMES]
)
def test_results_with_effects_open_whole(release, name):
    stored = json.loads(release.READINGS.read_text())[name]
    for result in (pickle.loads(release.RESULTS.read_bytes())[name], tpi.load(release.path_of(name))):
        for part, frame in release.readings(name, result).items():
            expected = pd.DataFrame(stored[part])
            pd.testing.assert_frame_equal(pd.DataFrame(calls.as_records(frame))[list(expected)], expected)


def test_a_result_of_3_2_0_refuses_other_labels():
    X, y = calls_of_3_2_0.data()
    selection = tpi.load(calls_of_3_2_0.path_of("classes"))
    assert set(selection.check(X, 1 * (y > 0))["verdict"]) <= {"holds", "unclear"}
    with pytest.raises(ValueError, match="same labels"):
        selection.check(X, 1 + (y > 0))
