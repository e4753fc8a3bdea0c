import pickle
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import target_permutation_importances as tpi
from target_permutation_importances._evidence.subsets import sampling

from ..helpers import LeastSquares, LeastSquaresWithCoefficients, recording_scorer, shortlist, small


@pytest.fixture
def copies(rng):
    """Five copies of one useful column, a second useful one, a faint one, and noise."""
    x, other, faint, noise, error = rng.normal(size=(5, 600))
    X = pd.DataFrame({f"copy {number}": x + 0.01 * rng.normal(size=600) for number in range(5)})
    return X.assign(other=other, faint=faint, noise=noise), 3 * x + other + 0.25 * faint + error


def test_of_five_copies_one_is_kept_and_covers_the_others(copies):
    result = shortlist(*copies, LeastSquaresWithCoefficients(), tolerance=0.15)
    table = result.table.set_index("feature")
    first = result.features[0]
    assert result.features[1:] == ["other"]
    assert table["covered_by"].dropna().to_dict() == {name: first for name in copies[0].columns[:5] if name != first}
    assert list(table["reason"][[first, "faint", "noise"]]) == ["needed", "adds too little", "not shown to matter"]
    assert table["association"]["faint"] < 0.2 < 0.99 < table["association"].max()
    assert repr(result).startswith(f"2 of 8 columns keep the score: {first}, other")
    assert list(result.transform(copies[0])) == [first, "other"]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).curve, result.curve)


def test_scores_against_scikit_learns_own_cross_validation(copies):
    X, y = copies
    X = X.iloc[:, 3:]
    result = shortlist(X, y, LinearRegression(), cv=KFold(4), scoring="neg_mean_absolute_error", tolerance=0.1)

    def score(columns, model=None):
        return cross_val_score(
            model or LinearRegression(), X[columns], y, cv=KFold(4), scoring="neg_mean_absolute_error"
        ).mean()

    curve = result.curve.set_index("n_features")
    assert curve["score"][5] == pytest.approx(score(list(X)))
    assert curve["score"][0] == pytest.approx(score(["noise"], DummyRegressor()))
    first, *rest = result.features
    assert result.table["loss_without"][0] == pytest.approx(score(result.features) - score(rest))
    assert curve["features"][len(rest) + 1] == [first, *rest] == result.at(len(rest) + 1)
    assert curve["score"][len(rest)] < 1.1 * curve["score"][5]
    assert (curve["score_low"] <= curve["score"]).all()


def test_the_curve_carries_no_optimism_of_the_search(rng):
    """The best few of many noise columns fit any folds that chose them."""
    X, y = rng.normal(size=(60, 150)), rng.normal(size=60)
    result = shortlist(X, y, LeastSquares())
    scores = result.curve.set_index("n_features")["score"]
    chosen_on_all_rows = cross_val_score(
        LinearRegression(), X[:, result.curve["features"][6]], y, scoring="neg_mean_squared_error"
    )
    assert scores[6] < scores[0] < chosen_on_all_rows.mean()
    assert result.features == []
    assert [notice.kind for notice in result.warnings] == ["no_better_than_constant"]


def test_both_columns_of_an_xor_are_kept(rng):
    X = rng.normal(size=(600, 4))
    y = (X[:, 1] > 0) ^ (X[:, 3] > 0)
    assert sorted(shortlist(X, y, small("lightgbm", n_estimators=30, learning_rate=0.4), tolerance=0.3).features) == [
        1,
        3,
    ]
    with pytest.warns(tpi.DataWarning, match="select finds signal that this model misses, in 1, 3"):
        assert set(shortlist(X, y, LogisticRegression()).features) <= {1, 3}


def test_keep_and_max_features(copies):
    result = shortlist(*copies, LeastSquaresWithCoefficients(), keep=["noise"], max_features=2)
    assert [name[:4] for name in result.features] == ["copy", "nois"]
    assert list(result.table["reason"][:2]) == ["needed", "asked for"]
    assert float(repr(result).split("max_features cost ")[1].split(";")[0]) == pytest.approx(1, abs=0.3)
    assert all("noise" in features for features in result.curve["features"])
    with pytest.raises(ValueError, match="keep has 1"):
        result.at(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["a", "b"], "max_features": 1}, "keep has 2 columns"),
        ({"keep": ["z"]}, "keep names 'z'"),
        ({"tolerance": -1}, "tolerance"),
        ({"cv": 1}, "cv must be"),
        ({"scoring": log_loss}, "make_scorer"),
        ({"scoring": lambda truth, predicted: 0}, "make_scorer"),
        ({"model": tpi.Forest()}, "can predict"),
        ({"shuffle": "circular", "cv": KFold(2)}, "later rows"),
        ({"shuffle": "between_groups", "groups": np.arange(120) % 9, "cv": KFold(2)}, "own groups"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_what_cannot_work_is_refused(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        shortlist(*data, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": "circular"},
        {"shuffle": "within_groups", "groups": np.arange(120) % 12},
        {"cv": GroupKFold(2), "groups": np.arange(120) % 12},
    ],
)
def test_no_fit_sees_its_own_groups_or_later_rows(data, options):
    score = recording_scorer(scored := [])
    assert shortlist(*data, LeastSquares(), tolerance=0.1, scoring=score, **options).features == ["b"]
    assert len(scored) > 20
    for train, test in scored:
        assert set(train % 12).isdisjoint(test % 12) if "groups" in options else train.max() < test.min()


@pytest.mark.parametrize(
    "model",
    [
        small("xgboost"),
        small("catboost", cat_features=["kind"]),
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(15),
    ],
)
def test_any_model(data, model):
    X, y = data[0][["a", "b"]].assign(kind=np.arange(120) % 3), np.array(["no", "yes"])[data[1]]
    assert shortlist(X, y, model, tolerance=0.2).features == ["b"]


def test_sparse_data_weights_and_several_outputs(data):
    X, y = data[0].to_numpy(), np.c_[data[0]["b"], data[0]["d"]] + np.sin(np.arange(120))[:, None]
    result = shortlist(sparse.csr_matrix(X), y, LinearRegression(), sample_weight=np.arange(120) % 3, tolerance=0.1)
    assert sorted(result.features) == [1, 3]


def test_many_rows_are_sampled_and_the_result_says_so(copies, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 300)
    result = shortlist(*copies, LeastSquaresWithCoefficients(), cv=KFold(2), tolerance=0.2)
    assert len(result.features) == 2
    assert "sample of 300 rows" in repr(result)


def test_workers_and_checkpoints_change_nothing(data, tmp_path, monkeypatch):
    expected = shortlist(*data, LeastSquares())
    with joblib.parallel_config(backend="threading"):
        stored = shortlist(*data, LeastSquares(), n_jobs=2, checkpoint=tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")}
    resumed = shortlist(*data, LeastSquares(), checkpoint=tmp_path)
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")} != {}
    for result in (stored, resumed):
        pd.testing.assert_frame_equal(result.curve, expected.curve)


def test_the_default_model_takes_raw_titanic(real_data):
    X, y = real_data("titanic")
    features = shortlist(X[["PassengerId", "Name", "Sex", "Pclass", "Cabin"]], y, cv=2).features
    assert features[:2] == ["Sex", "Pclass"]
    assert {"PassengerId", "Name"}.isdisjoint(features)


def test_without_lightgbm(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ImportError, match=r"pip install lightgbm.*or pass a model"):
        shortlist(*data)


def test_the_selector_tops_up_to_min_features(copies):
    selector = tpi.ShortlistSelector(LeastSquaresWithCoefficients(), tolerance=2, min_features=2).fit(*copies)
    assert len(selector.shortlist_.features) == 1
    assert [name[:4] for name in selector.get_feature_names_out()] == ["copy", "othe"]


def test_listed_folds_count_the_rows_of_weight_zero(data):
    X, y = data
    rows, weights = np.arange(120), np.arange(120) % 4 > 0

    def curve(X, y, rows, **options):
        folds = [(rows < 60, rows >= 60), (np.flatnonzero(rows >= 60), np.flatnonzero(rows < 60))]
        return tpi.shortlist(X, y, LogisticRegression(), cv=folds, progress=False, **options).curve

    pd.testing.assert_frame_equal(
        curve(X, y, rows, sample_weight=weights.astype(float)), curve(X[weights], y[weights], rows[weights])
    )


def test_a_long_list_is_not_rounded_up_to_the_next_large_step(rng):
    X = rng.normal(size=(1500, 60))
    short = shortlist(X, X[:, :29].sum(axis=1) + rng.normal(size=1500), LeastSquaresWithCoefficients())
    assert set(short.features) >= set(range(29))
    assert len(short.features) <= 32


def test_a_scorer_sees_the_users_labels_though_xgboost_does_not(data):
    X, y = data[0][["b"]], data[1]
    labels = np.where(y, "event", "none")
    by_label = shortlist(X, labels, small("xgboost"), cv=KFold(2), scoring=make_scorer(recall_score, pos_label="event"))
    expected = cross_val_score(small("xgboost"), X, y, cv=KFold(2), scoring="recall").mean()
    assert by_label.curve["score"][1] == pytest.approx(expected)


def test_a_class_that_a_fold_never_saw_is_not_scored(data):
    X, y = data[0][["a", "b"]], np.r_[2 * data[1][:-8], [1] * 8]
    result = shortlist(X, y, small("xgboost"), shuffle="circular", tolerance=0.05)
    assert result.features == ["b"]
    assert "Not scored: 8 rows" in repr(result)


@pytest.mark.filterwarnings("ignore:The model does not beat")
def test_luck_in_the_auc_keeps_no_noise(rng):
    scoring = make_scorer(roc_auc_score, response_method="decision_function")
    results = (
        shortlist(rng.normal(size=(200, 1)), rng.integers(2, size=200), LinearSVC(), scoring=scoring) for _ in range(9)
    )
    lucky = [result for result in results if result.curve["score"][1] > 0.51]
    assert lucky
    assert not any(result.features for result in lucky)


def test_a_sample_keeps_rare_events_every_group_and_every_period(rng, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1200)
    X, rows = rng.normal(size=(12_000, 2)), np.arange(12_000)
    events = X[:, 0] + 0.5 * rng.normal(size=12_000) > 3.2
    result = shortlist(X, events, LogisticRegression(), tolerance=0.05)
    assert result.features == [0]
    assert "more than their share of the rare classes" in repr(result)
    y = X[:, 1] * (rows > 4000) + 0.3 * rng.normal(size=12_000)
    for options in ({"shuffle": "circular", "cv": TimeSeriesSplit(2)}, {"groups": rows % 4, "cv": GroupKFold(4)}):
        assert shortlist(X, y, LeastSquares(), **options).features == [1]


def test_gaps_neither_make_nor_hide_a_copy(rng):
    x, other, error = rng.normal(size=(3, 600))
    X = pd.DataFrame({"x": x, "other": other, "copy": x}).mask(np.arange(600)[:, None] % 2 == [0, 0, 0])
    X["copy"] = X["copy"].mask(rng.random(600) < 0.3)
    table = shortlist(X, x + error, small("lightgbm", regression=True), keep=["x"], max_features=1).table
    associations = table.set_index("feature")["association"]
    assert associations["other"] == pytest.approx(abs(X["x"].corr(X["other"], method="spearman")), abs=0.02)
    assert associations["copy"] > 0.99


def test_the_default_model_suits_few_events_and_the_scorer(rng):
    X = rng.normal(size=(3000, 2))
    events = rng.random(3000) < 1 / (1 + np.exp(5.5 - 1.5 * X[:, 0]))
    assert shortlist(X, events, cv=2).features == [0]
    assert shortlist(X[:100, :1], np.round(X[:100, 0]), scoring="r2", cv=2).settings["model"] == "LGBMRegressor"
