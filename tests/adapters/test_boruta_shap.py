import pickle
from xml.etree import ElementTree

import lightgbm
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import target_permutation_importances as tpi
from target_permutation_importances._adapters.boruta_shap.representative_rows import RepresentativeRows

from ..helpers import BOOSTERS, FRAMEWORKS, Correlation, each_once, small

SHADOWS = ["Max_Shadow", "Min_Shadow", "Mean_Shadow", "Median_Shadow"]


def quick(X, y, model=None, **options):
    return tpi.BorutaShap(model or small("sklearn"), "gini").fit(X, y, **{"verbose": False, **options})


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    ("task", "measure"), each_once(["binary", "multiclass", "regression"], ["Shap", "GINI", "perm"])
)
def test_planted_features_are_found(data, framework, task, measure):
    X, binary = data
    y = {"binary": binary, "multiclass": np.digitize(X["b"], [-0.5, 0.5]), "regression": X["b"]}[task]
    model = small(framework, task == "regression")
    selector = tpi.BorutaShap(model, measure, task != "regression").fit(X[["a", "b"]], y, n_trials=6, verbose=False)
    assert selector.accepted == ["b"]


@pytest.mark.parametrize("framework", [None, *BOOSTERS])
def test_sampling_categories_missing_values_and_weights(data, rng, framework):
    X, y = data
    kind = pd.Series(np.where(X["b"] > 0, "up", "down"), dtype="category").mask(rng.random(120) < 0.1)
    X = X.assign(b=kind, c=X["c"].mask(X["c"] > 1))
    if framework in (None, "catboost"):
        X["text"] = pd.Series(rng.choice(["x", "y", None], 120))
    selector = tpi.BorutaShap(small(framework) if framework else None)
    selector.fit(X, y, np.linspace(0, 2, 120), n_trials=8, sample=True, verbose=False, stratify=y)
    assert selector.accepted == ["b"]
    pd.testing.assert_frame_equal(selector.Subset(), X[["b"]])


def test_attributes_and_printed_lines(rng, capsys):
    X = pd.DataFrame(rng.normal(size=(150, 9))).add_prefix("x")
    given = small("lightgbm", regression=True, n_estimators=20)
    selector = tpi.BorutaShap(given, classification=False)
    assert selector.fit(X, X.iloc[:, :5] @ [2, 1, 0.4, 0.3, 0.2] + rng.normal(size=150)) is selector
    accepted, tentative, rejected = selector.accepted, selector.tentative, selector.rejected
    assert all([accepted, tentative, rejected])
    assert capsys.readouterr().out.splitlines() == [
        f"{len(accepted)} attributes confirmed important: {accepted}",
        f"{len(rejected)} attributes confirmed unimportant: {rejected}",
        f"{len(tentative)} tentative attributes remains: {tentative}",
    ]
    history = selector.history_x
    assert list(history) == [*X, *SHADOWS] == [*selector.all_columns, *SHADOWS]
    assert history.shape[0] == len(selector.history_shadow) == len(selector.history_hits) == 21
    assert not history.iloc[0].any()
    assert history[SHADOWS].notna().all(axis=None)
    first = np.r_[history.iloc[1, :9], selector.history_shadow[1]]
    assert (first.mean(), first.std()) == pytest.approx((0, 1))
    np.testing.assert_array_equal(selector.hits, history[X.columns].gt(history["Max_Shadow"], axis=0).sum())
    assert (
        list(selector.X)
        == list(selector.columns)
        == list(selector.Subset(tentative=True))
        == sorted(accepted + tentative)
    )
    assert selector.starting_X.equals(X)
    assert selector.model.n_features_in_ == len(selector.shap_values)
    assert not hasattr(given, "n_features_in_")

    medians = history[1:].median()
    promoted = [name for name in tentative if medians[name] > medians["Max_Shadow"]]
    demoted = [name for name in tentative if name not in promoted]
    selector.TentativeRoughFix()
    assert (selector.accepted, selector.tentative) == (sorted(accepted + promoted), [])
    assert capsys.readouterr().out.splitlines() == [
        f"{len(promoted)} tentative features are now accepted: {promoted}",
        f"{len(demoted)} tentative features are now rejected: {demoted}",
    ]


def test_each_trial_draws_a_new_split_and_explains_the_rest(data):
    X, y = data
    fitted, explained = [], []

    class Watched(lightgbm.LGBMClassifier):
        def fit(self, X, y):
            fitted.append(frozenset(X.index))
            return super().fit(X, y)

        def predict(self, X, **options):
            explained.append(frozenset(X.index))
            return super().predict(X, **options)

    strata = np.arange(120) < 20
    tpi.BorutaShap(Watched(n_estimators=2)).fit(X, y, n_trials=3, verbose=False, stratify=strata)
    assert len(set(fitted)) == 3
    assert [(len(rows), strata[list(rows)].sum()) for rows in fitted] == [(84, 14)] * 3
    assert explained == [frozenset(X.index) - rows for rows in fitted]
    tpi.BorutaShap(Watched(n_estimators=2)).fit(X, y, n_trials=1, verbose=False, train_or_test="train")
    assert fitted[-1] == explained[-1] == frozenset(X.index)


@pytest.mark.parametrize("n_rows", [1, 4, 2000])
def test_sampling_ends(rng, n_rows):
    rows = RepresentativeRows(rng.normal(size=n_rows))(np.arange(n_rows), rng)
    assert 0 < len(set(rows)) == len(rows) <= max(n_rows / 2, 4)


def test_the_argument_order_of_early_releases(data):
    early = tpi.BorutaShap(Correlation(), "gini").fit(*data, 3, 5, False, "train", False, False)
    named = quick(*data, Correlation(), n_trials=3, random_state=5, train_or_test="train", normalize=False)
    pd.testing.assert_frame_equal(early.history_x, named.history_x)


def test_sampling_works_on_few_rows(data):
    selector = tpi.BorutaShap(small("sklearn")).fit(data[0][:12], data[1][:12], n_trials=1, sample=True, verbose=False)
    assert len(selector.tentative) == 4


def test_parameters_refitting_and_pickling(data):
    X, y = data
    X = X.assign(text=np.where(y, "up", "down"))
    model = small("catboost")
    selector = quick(X, y, model, n_trials=2)
    first = selector.history_x
    assert selector.get_params(deep=False)["model"] is model
    for again in (selector, clone(selector), pickle.loads(pickle.dumps(selector))):
        pd.testing.assert_frame_equal(again.fit(X, y, n_trials=2, verbose=False).history_x, first)
    assert selector.set_params(percentile=90).percentile == 90


def test_errors(data):
    X, y = data
    with pytest.raises(AttributeError, match="fit"):
        tpi.BorutaShap(model="forest")
    with pytest.raises(AttributeError, match="not fitted"):
        tpi.BorutaShap().Subset()
    with pytest.raises(ValueError, match="importance_measure"):
        tpi.BorutaShap(importance_measure="gain").fit(X, y)
    with pytest.raises(ValueError, match="train_or_test"):
        quick(X, y, train_or_test="both")
    with pytest.raises(ValueError, match="stratify"):
        tpi.BorutaShap(RandomForestRegressor(), classification=False).fit(X, y, stratify=y)
    with pytest.raises(ValueError, match="which_features"):
        quick(X, y, n_trials=1).plot(which_features="best")
    with pytest.raises(ValueError, match="data_type"):
        tpi.load_data("ranking")


def test_the_csv(data, tmp_path):
    X, y = data
    selector = quick(X.set_axis(["=1+1", "@b", "Max_Shadow", -4], axis=1), y)
    selector.results_to_csv(tmp_path / "result")
    table = pd.read_csv(tmp_path / "result.csv")
    assert list(table) == ["Features", "Average Feature Importance", "Standard Deviation Importance", "Decision"]
    assert sorted(table["Features"]) == sorted(["'=1+1", "'@b", "Max_Shadow", "-4", *SHADOWS])
    assert list(table["Decision"]).count("Shadow") == 4
    trials = selector.history_x["@b"][1:]
    assert list(table.iloc[0]) == ["'@b", pytest.approx(trials.mean()), pytest.approx(trials.std()), "Accepted"]
    assert table["Average Feature Importance"].is_monotonic_decreasing


EDGES = {
    "everything accepted": lambda X, y: (X[["b"]].assign(twin=X["b"]), y, 20, (2, 0, 0)),
    "nothing accepted": lambda X, y: (X * 0, y, 20, (0, 0, 4)),
    "nothing tentative": lambda X, y: (X[["b"]].assign(constant=0), y, 20, (1, 0, 1)),
    "one trial": lambda X, y: (X, y, 1, (0, 4, 0)),
    "one feature": lambda X, y: (X[["b"]], y, 20, (1, 0, 0)),
    "twelve rows": lambda X, y: (X[:12], y[:12], 5, (0, 4, 0)),
}


@pytest.mark.filterwarnings("error", "ignore:Possible leak", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("edge", EDGES)
def test_outcomes_at_the_edges(data, edge, tmp_path):
    X, y, n_trials, counts = EDGES[edge](*data)
    selector = tpi.BorutaShap(small("sklearn")).fit(X, y, n_trials=n_trials, verbose=False)
    boruta = tpi.boruta(X, y, max_trials=n_trials, progress=False)
    for result in (selector, boruta):
        assert tuple(map(len, (result.accepted, result.tentative, result.rejected))) == counts
    for selection in (boruta, tpi.select(X, y, progress=False)):
        assert list(selection.transform(X)) == selection.accepted
        assert "accepted" in repr(selection)
        assert "<table" in selection._repr_html_()
        selection.plot().figure.savefig(tmp_path / "selection.png", dpi=20)
    for which in ("all", "accepted", "tentative", "rejected"):
        figure = selector.plot(which_features=which, display=False).figure
    figure.savefig(tmp_path / "boxes.png", dpi=20)
    pyplot.close("all")
    assert list(selector.Subset(tentative=True)) == sorted(selector.accepted + selector.tentative)
    selector.TentativeRoughFix()
    assert list(selector.transform(X)) == list(selector.Subset()) == selector.accepted
    selector.results_to_csv(tmp_path / "result")
    assert len(pd.read_csv(tmp_path / "result.csv")) == X.shape[1] + 4


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X.astype(object), y),
        lambda X, y: (X + 1e9, y + 1e9),
        lambda X, y: (X * 1e-9, y * 1e-9),
    ],
    ids=["objects", "offset", "tiny"],
)
def test_the_default_forest_sees_through_types_and_units(data, change):
    X, y = change(data[0], data[0]["b"])
    selector = tpi.BorutaShap(importance_measure="gini", classification=False)
    importances = selector.fit(X, y, n_trials=1, normalize=False, verbose=False).history_x
    assert importances["b"][1] > 0.9


def test_an_array(data):
    X, y = data[0].to_numpy(), data[1]
    selector = quick(X, y)
    assert selector.accepted == [1]
    np.testing.assert_array_equal(selector.transform(X), selector.Subset())


def test_control_characters_in_names_stay_text(data, tmp_path):
    X, y = data
    names = ["a\rb", "bell\x07", "c\n", "d"]
    selector = quick(X.set_axis(names, axis=1), y, n_trials=2)
    selector.results_to_csv(tmp_path / "result")
    assert set(pd.read_csv(tmp_path / "result.csv")["Features"]) == {*names, *SHADOWS}
    selector.plot(display=False).figure.savefig(tmp_path / "plot.svg")
    assert "bell\\x07" in (tmp_path / "plot.svg").read_text()
    ElementTree.parse(tmp_path / "plot.svg")


@pytest.mark.parametrize("seed", range(3))
def test_the_boxes_show_what_decided(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(150, 12))).add_prefix("x")
    selector = tpi.BorutaShap(tpi.Forest(n_estimators=20), "gini", classification=False)
    selector.fit(X, X.iloc[:, :4] @ [2, 1, 0.4, 0.3] + rng.normal(size=150), n_trials=30, verbose=False)
    order = [label.get_text() for label in selector.plot(display=False).get_xticklabels()]
    above = set(order[: order.index("Max_Shadow")])
    assert set(selector.accepted) <= above
    assert selector.rejected
    assert above.isdisjoint(selector.rejected)
