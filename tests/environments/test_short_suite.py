"""Every public function and selector, once. It stands alone, so that it can run in the old environments too."""

import pickle

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import target_permutation_importances as tpi

matplotlib.use("agg")
QUICK = {"alpha": 0.1, "n_trials": 9, "progress": False}
rng = np.random.default_rng(3)
X = pd.DataFrame({"a": np.tile([0.0, 1, 2], 50), "b": np.sort(rng.normal(size=150)), "c": np.tile([0.0, 1], 75)})
X = X.sample(frac=1, random_state=0, ignore_index=True)
y = np.digitize(X["b"] + rng.normal(0, 0.3, 150), [-0.5, 0.5])
RAW = X.assign(b=X["b"].mask(X.index % 10 == 0), text=np.where(X["c"], "u", "v"), when=pd.to_datetime(X["a"], unit="D"))


@pytest.mark.parametrize("container", [lambda X: X, pl.from_pandas, pa.Table.from_pandas])
def test_raw_frames(container):
    for method in (tpi.select, tpi.boruta):
        selection = method(container(RAW.assign(y=y)), "y", progress=False)
        assert selection.accepted == ["b"]
        assert selection.transform(container(RAW)).shape == (150, 1)


def test_lazy_and_sparse_data():
    table = pa.Table.from_pandas(RAW.assign(y=y))
    for lazy in (pl.from_arrow(table).lazy(), pyarrow.dataset.dataset(table)):
        assert tpi.select(lazy, "y", progress=False).accepted == ["b"]
    assert tpi.select(sparse.csr_array(X.to_numpy()), y, progress=False).accepted == [1]


def test_the_forest_gives_the_same_numbers_everywhere():
    importances = tpi.Forest(random_state=0).fit(RAW, y).feature_importances_
    assert importances[1] == pytest.approx(0.8737937, abs=1e-6)


@pytest.mark.parametrize("importance", ["model", "shap", "permutation"])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, max_depth=2, max_features=None),
        make_pipeline(StandardScaler(), LogisticRegression()),
        lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1),
    ],
)
def test_models_and_importances(model, importance):
    selection = tpi.select(X, y, model, importance=importance, **QUICK)
    assert selection.accepted == ["b"]
    assert selection.table["importance"][0] > 2 * selection.table["importance"][1:].max()


def test_null_importances():
    calculators = [getattr(tpi, name) for name in tpi.__all__ if name.startswith("compute_permutation")]
    tables = tpi.compute(tpi.Forest, {}, {}, X, y, 2, 19, False, calculators, progress=False)
    assert [table["feature"][table["importance"].idxmax()] for table in tables] == ["b"] * 5
    assert tpi.plot_importances(tables[0]).get_yticklabels()[0].get_text() == "b"
    wrapper = tpi.TargetPermutationImportancesWrapper(tpi.Forest, {}, progress=False)
    assert list(SelectFromModel(wrapper, max_features=1).fit(RAW[["a", "b"]], y).get_feature_names_out()) == ["b"]


@pytest.mark.parametrize(
    "selector", [tpi.ShadowSelector(), tpi.BorutaSelector(), tpi.ShortlistSelector(LogisticRegression(), cv=2)]
)
def test_selectors(selector):
    pipeline = make_pipeline(selector, LogisticRegression())
    assert cross_val_score(pipeline, X.to_numpy(), y, cv=2, error_score="raise").min() > 0.7
    fitted = pickle.loads(pickle.dumps(pipeline.set_output(transform="pandas").fit(X, y)))
    assert list(fitted[0].transform(X)) == ["b"]


def test_boruta_shap():
    selector = tpi.BorutaShap().fit(RAW[["b", "text"]], y, n_trials=6, verbose=False)
    assert selector.accepted == ["b"]
    assert selector.plot(display=False).patches


def test_shortlist_stability_and_files(tmp_path):
    short = tpi.shortlist(RAW[["b", "text"]], y, cv=2, tolerance=0.05, progress=False)
    stable = tpi.stability(RAW[["b", "text"]], y, n_resamples=3, n_jobs=2, progress=False)
    assert short.features == list(stable["feature"][stable["frequency"] == 1]) == ["b"]
    for result in (short, tpi.select(RAW[["b", "text"]], y, progress=False)):
        result.save(tmp_path / "result.json")
        tpi.load(tmp_path / "result.json").report(tmp_path / "report.html", stable)
        assert "<img" in (tmp_path / "report.html").read_text(encoding="utf-8")
