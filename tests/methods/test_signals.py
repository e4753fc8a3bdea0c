"""`signals` finds each signal once, puts its stand-ins in its set, and leaves out the rest."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import signal, sparse, special
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import target_permutation_importances as tpi
from benchmarks import signal_scenarios
from benchmarks.signals import judged

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def signals(X, y, **options):
    return tpi.signals(X, y, progress=False, **options)


def sets_of(X, y, **options):
    return sorted(sorted(own) for own in signals(X, y, **options).sets)


def normal(rng, n_rows, names):
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=list(names))


def with_stand_ins(rng, n_rows):
    """And the sum of the effects."""
    X = normal(rng, n_rows, ["height", "dose", "noise", "other"])
    X["inches"], X["rough"] = X["height"] / 2.54, X["dose"] + 0.7 * rng.normal(size=n_rows)
    X["mix"] = X["height"] + X["dose"] + 0.5 * rng.normal(size=n_rows)
    X["city"] = rng.choice(["Oslo", "Rome", "Lima"], n_rows)
    X["other"] = X["other"].mask(X.index % 7 == 0)
    return X, (0.6 * X["height"] - 0.6 * np.abs(X["dose"]) + 0.5 * (X["city"] == "Oslo")).to_numpy()


SETS = [["city"], ["dose"], ["height", "inches"]]


def survival(rng, effect):
    lifetime, span = rng.exponential(np.exp(-effect)), rng.exponential(3, len(effect))
    return {"y": np.minimum(lifetime, span), "event": lifetime < span}


def counts(rng, effect):
    exposure = rng.uniform(0.2, 3, len(effect))
    return {"y": rng.poisson(exposure * np.exp(effect) * rng.gamma(4, 0.25, len(effect))), "exposure": exposure}


QUESTIONS = {
    "numbers": lambda rng, effect: {"y": effect + rng.normal(size=len(effect))},
    "no noise": lambda rng, effect: {"y": effect},
    "Cauchy": lambda rng, effect: {"y": effect + 0.3 * rng.standard_cauchy(len(effect))},
    "a log link": lambda rng, effect: {"y": np.exp(effect + 0.5 * rng.normal(size=len(effect)))},
    "two classes": lambda rng, effect: {"y": rng.random(len(effect)) < special.expit(4 * effect)},
    "three classes": lambda rng, effect: {"y": np.digitize(effect + 0.5 * rng.normal(size=len(effect)), [-1, 0])},
    "two outputs": lambda rng, effect: {"y": np.outer(effect, [1, -2]) + rng.normal(size=(len(effect), 2))},
    "weights": lambda rng, effect: {"y": rng.normal(effect), "sample_weight": rng.lognormal(0, 0.5, len(effect))},
    "counts": counts,
    "survival": survival,
}


@pytest.mark.parametrize("n_rows", [3000, 60_000])
@pytest.mark.parametrize("question", QUESTIONS)
def test_each_signal_once_with_its_stand_ins(rng, question, n_rows):
    X, effect = with_stand_ins(rng, n_rows)
    arguments = QUESTIONS[question](rng, effect)
    found = signals(X, **arguments)
    assert sorted(map(sorted, found.sets)) == SETS
    assert found.features[0] == "height"
    table = found.table.set_index("feature")
    assert table.loc["height", "direction"] == ("none" if question in ("three classes", "two outputs") else "up")
    assert table.loc["rough", "note"] == "accounted for by dose"
    assert table.loc["noise", "note"] is None
    if n_rows == 3000 and question != "Cauchy":
        later, its_effect = with_stand_ins(rng, n_rows)
        arguments = QUESTIONS[question](rng, its_effect)
        assert set(found.check(later, arguments.pop("y"), **arguments)["verdict"]) == {"holds"}


@pytest.mark.parametrize("n_rows", [2000, 60_000])
def test_lazy_tables_give_the_answer_of_a_frame(rng, n_rows):
    X, effect = with_stand_ins(rng, n_rows)
    frame = X.assign(y=effect + rng.normal(size=n_rows), dose=X["dose"].map("{:.3f} mg".format))
    expected = signals(frame, "y")
    for table in (pl.from_pandas(frame).lazy(), dd.from_pandas(frame, 3)):
        found = signals(table, "y")
        assert found.sets == expected.sets
        np.testing.assert_allclose(found.effects["mean"], expected.effects["mean"], atol=0.02)
    assert ("on Dask's workers" in repr(found)) == (n_rows > 50_000)
    assert sets_of(dd.from_pandas(frame, 3), "y", given=["inches"]) == SETS[:2]


def test_shares_and_effects_agree_with_least_squares(rng):
    X = normal(rng, 4000, "ab")
    X["b"] = np.digitize(X["a"] + X["b"], [-1, 0, 1])
    y = 2 * X["a"] - 0.7 * X["b"] + rng.normal(size=4000)
    found = signals(X, y)
    design = sm.add_constant(pd.get_dummies(X, columns=["b"], drop_first=True, dtype=float))
    whole, without = sm.OLS(y, design).fit(), sm.OLS(y, design[["const", "a"]]).fit()
    table, effects = found.table.set_index("feature"), found.effects.query("feature == 'b'")
    assert table.loc["b", "importance"] == pytest.approx((without.ssr - whole.ssr) / whole.centered_tss, rel=0.1)
    assert (table.loc["b", "direction"], np.corrcoef(X["b"], y)[0, 1] > 0) == ("down", True)
    np.testing.assert_allclose(effects["mean"].iloc[1:] - effects["mean"].iloc[0], whole.params.iloc[2:], atol=0.03)


@pytest.mark.parametrize("question", ["numbers", "counts"])
def test_the_intervals_of_effects_cover(rng, question):
    covered = []
    for _ in range(25):
        X = normal(rng, 1500, "ab")
        X["b"] = np.digitize(X["a"] + X["b"], [-1, 0, 1])
        arguments = QUESTIONS[question](rng, (0.5 * X["a"] - 0.4 * X["b"]).to_numpy())
        effects = signals(X, **arguments).effects.query("feature == 'b'")
        truth = -0.4 * (np.arange(4) - X["b"].mean()) + (0.5 * X["a"] - 0.4 * X["b"]).mean()
        if question == "counts":
            exposure, ratios = arguments["exposure"], np.exp(-0.4 * np.arange(4))
            rate = np.average(np.exp(0.5 * X["a"] - 0.4 * X["b"]), weights=exposure)
            truth = rate * ratios / np.average(ratios[X["b"]], weights=exposure)
        covered += list((effects["low"] < truth) & (truth < effects["high"]))
    assert 0.88 <= np.mean(covered) < 1


@pytest.mark.parametrize(
    "scenario", ["copy of a square, 3,000 rows", "copy of a step, 300,000 rows", "exact and near copies", "XOR"]
)
def test_copies_and_pairs(rng, scenario):
    for _ in range(3):
        data = signal_scenarios.SCENARIOS[scenario](rng, None)
        verdict = judged(data, signals(data.X, data.y).sets)
        assert verdict["false"] == 0
        assert verdict["straight_found"] + verdict["curved_found"] == len(data.straight + data.curved)
        assert verdict["together"] is not False


def test_a_sum_shares_its_set_with_its_parts(rng):
    X = normal(rng, 2000, "abcd").assign(total=lambda own: own["a"] + own["b"])
    found = signals(X, X["total"] + rng.normal(size=2000))
    assert (found.features, sorted(found.sets[0])) == (["total"], ["a", "b", "total"])
    assert found.table.set_index("feature").loc["a", "note"] == "can stand in only together with b"
    assert len(signals(X, X["a"] + 2 * X["b"] + rng.normal(size=2000)).sets) == 2


def test_a_mixture_is_not_taken_for_what_the_signals_do_together(rng):
    X = normal(rng, 20_000, "abc")
    X["mix"], X["product"] = X["a"] + X["b"] + X["c"], X["a"] * X["b"] + rng.normal(size=20_000)
    assert sets_of(X, X["a"] + 2 * X["b"] + X["a"] * X["b"] + rng.normal(size=20_000)) == [["a"], ["b"]]


def test_noise_whose_size_follows_a_column_is_no_signal(rng):
    X = normal(rng, 1000, "abcde").assign(skewed=rng.lognormal(0, 1, 1000))
    assert sum(len(signals(X, X["skewed"] * rng.normal(size=1000)).sets) for _ in range(20)) <= 1


def test_given_columns_and_blocks(rng):
    X, effect = with_stand_ins(rng, 3000)
    y = effect + rng.normal(size=3000)
    found = signals(X, y, given=["inches"])
    assert sorted(found.sets) == SETS[:2]
    assert found.table.set_index("feature").loc["height", "note"] == "determined by inches"
    assert list(found.transform(X)) == ["dose", "inches", "city"]
    flags = pd.get_dummies(X, columns=["city"])
    block = ["city_Lima", "city_Oslo", "city_Rome"]
    found = signals(flags, y, blocks={"city": block})
    assert sorted(map(sorted, found.sets)) == [block, *SETS[1:]]
    assert "city (3 columns)" in repr(found)


def test_a_given_id_and_a_category_of_many_levels(rng):
    shop, zone = rng.integers(300, size=3000), rng.integers(60, size=3000)
    level, X = rng.normal(size=300)[shop], normal(rng, 3000, "ab")
    X = X.assign(proxy=level + X["b"], shop=pd.Categorical(shop), zone=pd.Categorical(zone))
    y = level + 0.3 * X["a"] + 0.4 * rng.normal(size=60)[zone] + rng.normal(size=3000)
    assert sets_of(X, y, given=["shop"], shuffle="rows") == [["a"], ["zone"]]


@pytest.mark.parametrize("kind", ["series", "groups", "panel"])
@pytest.mark.parametrize("question", ["numbers", "three classes", "counts"])
def test_dependent_rows(rng, kind, question):
    unit, time = np.divmod(np.arange(2400), 2400 if kind == "series" else 40)
    values = rng.normal(size=(7, unit.max() + 1, time.max() + 1))
    values = signal.lfilter([0.3], [1, -0.95], values) if kind != "groups" else values
    values = (values + rng.normal(size=(7, unit.max() + 1, 1)) * (kind != "series")).reshape(7, -1)
    X = pd.DataFrame(values[:6].T, columns=list("abcdef")).assign(twice=2 * values[0])
    X = X.assign(**{"series": {"day": time}, "groups": {"id": unit}, "panel": {"id": unit, "day": time}}[kind])
    arguments = QUESTIONS[question](rng, 0.6 * values[0] + 0.6 * values[6])
    found = signals(X, **arguments)
    assert found.sets == [["a", "twice"]]
    assert "(found)" in repr(found)
    assert (
        found.check(X, arguments.pop("y"), **arguments)["verdict"][0]
        in ["holds", "unclear"][: 1 + (question != "numbers")]
    )


def test_a_long_series_is_sampled(rng):
    values = signal.lfilter([0.3], [1, -0.95], rng.normal(size=(4, 130_000)))
    found = signals(values[:3].T, 0.2 * values[0] + values[3])
    assert found.sets == [[0]]
    assert "of them were used" in repr(found)


def test_a_rare_flag_in_a_tall_table(rng):
    X = normal(rng, 120_000, "ab").assign(flag=np.arange(120_000) % 4000 == 77)
    y = rng.poisson(0.2 * np.exp(0.3 * X["a"] + 3 * X["flag"]))
    assert sets_of(X.assign(same=X["flag"]), y, exposure=np.ones(len(y))) == [["a"], ["flag", "same"]]


def test_wide_and_sparse_tables(rng):
    X = rng.normal(size=(150, 3000))
    X[:, 2900] = X[:, 7]
    assert sets_of(X, X[:, 7] + X[:, 1500] + 0.7 * rng.normal(size=150)) == [[7, 2900], [1500]]
    for shape in ((1000, 30), (6000, 1000)):
        ones = sparse.csr_matrix(rng.random(shape) < 0.05, dtype=float)
        assert sets_of(ones, 2 * ones[:, [3, 20]].sum(axis=1).A1 + rng.normal(size=shape[0])) == [[3], [20]]


@given(seed=st.integers(0, 1000), n_rows=st.sampled_from([4, 12, 60, 300]), n_classes=st.sampled_from([0, 2, 4]))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_odd_columns_break_nothing(seed, n_rows, n_classes):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    columns = {
        "x": x,
        "huge": x * 1e300,
        "infinite": np.where(x > 1, np.inf, x),
        "constant": 1.0,
        "empty": np.nan,
        "gaps": np.where(x > 0, np.nan, 1),
        "one": np.arange(n_rows) == 1,
        "name": [f"name {row}" for row in range(n_rows)],
        "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(99, size=n_rows), "D"),
    }
    X = pd.DataFrame(columns, index=range(n_rows)).sample(rng.integers(1, 10), axis=1, random_state=seed)
    y = (
        (np.argsort(np.argsort(x)) * n_classes // n_rows)
        if n_classes
        else x + rng.choice([0, 1]) * rng.normal(size=n_rows)
    )
    found = signals(X, y, shuffle="rows")
    assert sorted(found.table["feature"]) == sorted(X)
    assert found.table["probability"].between(0, 1).all()
    assert {"constant", "empty", "name", "one"}.isdisjoint(found.features)
    assert found.effects["rows"].ge(5).all()


def test_no_signal_is_an_answer(rng, tmp_path):
    X = normal(rng, 300, "abc")
    found = signals(X, rng.normal(size=300))
    assert (found.sets, found.features, found.transform(X).shape) == ([], [], (300, 0))
    assert repr(found).startswith("No signal in 3 columns")
    assert found.effects.empty
    assert found.check(X, X["a"]).empty
    found.report(tmp_path / "report.html")


def test_bad_input_gets_the_errors_of_select(rng):
    X = normal(rng, 50, "ab")
    for y, options in [(np.ones(50), {}), ("B", {}), (X["a"], {"given": ["a", "b"]}), (X["a"], {"alpha": 2})]:
        with pytest.raises(ValueError, match=r".") as of_select:
            tpi.select(X, y, **options)
        with pytest.raises(ValueError, match=r".") as of_signals:
            signals(X, y, **options)
        assert str(of_signals.value) == str(of_select.value)


def test_it_is_saved_plotted_and_reported(rng, tmp_path):
    X, effect = with_stand_ins(rng, 1500)
    X, y = X.rename(columns={"height": "$<b>height$"}), effect + rng.normal(size=1500)
    found = signals(X, y)
    found.save(tmp_path / "signals.json")
    for opened in (tpi.load(tmp_path / "signals.json"), pickle.loads(pickle.dumps(found))):
        assert repr(opened) == repr(found)
        for frame in (lambda own: own.table, lambda own: own.effects, lambda own: own.check(X, y)):
            pd.testing.assert_frame_equal(frame(opened), frame(found))
    assert [label.get_text() for label in found.plot().get_yticklabels()][:2] == ["$<b>height$", "inches"]
    assert len(found.plot_effects().axes) == 3
    pyplot.close("all")

    stable = tpi.stability(X, y, tpi.signals, n_resamples=3, progress=False)
    assert stable.set_index("feature").loc["inches"].tolist() == [0, 1]
    found.report(tmp_path / "report.html", stability=stable, check=found.check(X, y))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "other signals are held fixed" in page
    assert "<b>height" not in page + found._repr_html_()


def test_the_selector_in_a_pipeline(rng):
    X, effect = with_stand_ins(rng, 1500)
    X = X.drop(columns=["city", "other"])
    pipeline = clone(make_pipeline(tpi.SignalSelector(), LinearRegression())).fit(X, effect + rng.normal(size=1500))
    assert pipeline[0].get_feature_names_out().tolist() == ["height", "dose"]


def test_threads_change_nothing(rng):
    X, effect = with_stand_ins(rng, 70_000)
    y = effect + rng.normal(size=len(X))
    pd.testing.assert_frame_equal(signals(X, y, n_jobs=1).table, signals(X, y, n_jobs=2).table)


def test_real_tables_with_planted_effects(rng, data_folder):
    data = [signal_scenarios.real_table(rng, data_folder, name) for name in signal_scenarios.TABLES * 2]
    totals = pd.DataFrame(judged(own, signals(own.X, own.y).sets) for own in data).sum(numeric_only=True)
    assert totals["false"] <= 4
    assert totals["straight_found"] + totals["curved_found"] >= 47


@pytest.mark.parametrize("noise", [0, 0.3, 3])
def test_a_product_is_one_signal_however_strong(rng, noise):
    X = normal(rng, 3000, "abcde")
    y = X["a"] * X["b"] + noise * rng.normal(size=3000)
    assert sets_of(X, y) == [["a", "b"]]
    assert sets_of(X, y + X["c"]) == [["a", "b"], ["c"]]


def test_shares_of_a_class_are_averaged_over_the_other_signals(rng):
    X, later = normal(rng, 3000, "abc"), normal(rng, 3000, "abc")
    y, y_later = (3 * (own["a"] + own["b"]) + rng.normal(size=3000) > 0 for own in (X, later))
    found = signals(X, y)
    effects = found.effects.query("feature == 'b'")
    in_bins = np.split(np.sort(X["b"]), effects["rows"].cumsum()[:-1])
    expected = [special.ndtr(3 * own / np.sqrt(10)).mean() for own in in_bins]
    assert effects["mean"].tolist() == pytest.approx(expected, abs=0.06)
    assert found.check(later, y_later)["effect_kept"].tolist() == pytest.approx([1, 1], abs=0.15)


def test_one_wild_target_moves_neither_effects_nor_shares(rng):
    X = normal(rng, 3000, "abc")
    y = X["a"] + rng.normal(size=3000)
    clean, spoiled = signals(X, y), signals(X, y.mask(X.index == 3, 12345.6))
    assert spoiled.sets == [["a"]]
    assert spoiled.effects["mean"].tolist() == pytest.approx(clean.effects["mean"].tolist(), abs=0.06)
    assert spoiled.table["importance"][0] == pytest.approx(clean.table["importance"][0], abs=0.08)


def test_a_far_row_in_a_rare_class_hides_no_signal(rng):
    X = normal(rng, 4000, "abc")
    y = np.where(X["a"] + rng.normal(size=4000) > 0, "high", "low").astype(object)
    y[:8], X.loc[0, "a"] = "rare", 25
    assert sets_of(X, y) == [["a"]]


def test_real_tables_keep_their_weaker_signals_and_pass_their_own_check(data_folder):
    titanic = pd.read_csv(next(data_folder.rglob("titanic.csv*")))
    with pytest.warns(UserWarning, match="Not tested"):
        found = signals(titanic, "target")
    assert {"Sex", "Pclass", "Age"} <= set(found.features)
    assert not {"PassengerId", "Name"} & set(found.features)
    verdicts = found.check(titanic, "target").set_index("feature")["verdict"]
    assert verdicts[["Sex", "Pclass"]].tolist() == ["holds", "holds"]

    wine = pd.read_csv(next(data_folder.rglob("wine_quality.csv*")))
    checked = signals(wine, "target").check(wine, "target").set_index("feature")
    for row in checked.loc[["alcohol", "volatile.acidity"]].itertuples():
        assert 0 < row.low < 1 < row.high < np.inf
