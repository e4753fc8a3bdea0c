"""What `shortlist` says of its list is true, and it takes the models, scores and folds that scikit-learn takes."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

import target_permutation_importances as tpi

from ..helpers import LeastSquares, LeastSquaresWithCoefficients, shortlist

LINEAR = LeastSquaresWithCoefficients()


def normal(rng, n_rows, names="abc"):
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=list(names))


@pytest.fixture
def plain(rng):
    X = normal(rng, 240)
    return X, (2 * X["a"] + rng.normal(size=240)).to_numpy()


def test_one_column_is_found_where_all_columns_do_worse_than_a_constant(rng):
    X = rng.normal(size=(240, 100))
    result = shortlist(X, 0.6 * X[:, 7] + rng.normal(size=240), LINEAR)
    assert result.curve["score"].iloc[-1] < result.curve["score"].iloc[0]
    assert result.features == [7]


def test_weak_factors_stay_unless_the_caller_gives_a_tolerance(rng):
    X = normal(rng, 15_000, "abcdef")
    y = 0.05 * (X["a"] + X["b"] + X["c"]) + rng.normal(size=15_000)
    assert sorted(shortlist(X, y, LINEAR).features) == ["a", "b", "c"]
    assert shortlist(X, y, LINEAR, tolerance=0.02).features == []


@pytest.mark.parametrize("seed", range(3))
def test_lucky_noise_is_left_out_and_needed_columns_have_a_loss_above_zero(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 40))
    table = shortlist(X, X[:, 0] + X[:, 1] + rng.normal(size=200), LINEAR).table
    kept = table[table["kept"]]
    assert sorted(kept["feature"]) == [0, 1]
    assert set(kept["reason"]) == {"needed"}
    assert (kept["loss_low"] > 0).all()
    assert kept["loss_without"].between(kept["loss_low"], kept["loss_high"]).all()


def test_a_kept_column_whose_loss_is_unclear_is_not_called_needed(rng):
    common = rng.normal(size=400)
    X = common[:, None] + 2 * rng.normal(size=(400, 12))
    table = shortlist(X, common + 0.3 * rng.normal(size=400), LINEAR, tolerance=0).table
    kept = table[table["kept"]]
    assert "helps with the others" in set(kept["reason"])
    assert list(kept["reason"] == "needed") == list(kept["loss_low"] > 0)
    assert list(kept["reason"] == "not needed by itself") == list(kept["loss_without"] <= 0)


def test_the_printed_interval_covers_the_true_difference():
    n_covered, widths = 0, []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20_300, 25))
        y = X[:, 0] + rng.normal(size=len(X))
        result = shortlist(X[:300], y[:300], LINEAR)
        low, high = map(float, re.search(r"all columns: .*interval (\S+)% to (\S+)%", str(result)).groups())
        own, of_all = (
            mean_squared_error(y[300:], LinearRegression().fit(part[:300], y[:300]).predict(part[300:]))
            for part in (X[:, result.features], X)
        )
        n_covered += low <= 100 * (1 - own / of_all) <= high
        widths.append(high - low)
    assert n_covered >= 7
    assert np.median(widths) < 30


def test_with_keep_it_says_what_to_add_or_that_nothing_helps(plain):
    helped, complete = (shortlist(*plain, LINEAR, keep=[name]) for name in "ba")
    assert str(helped).startswith("Add 1 of 2 columns to the 1 kept: a\n")
    assert "Against the kept columns alone" in str(helped)
    assert any("kept" in text.get_text() for text in helped.plot().get_legend().get_texts())
    assert complete.features == ["a"]
    assert "Nothing helps" in str(complete)


def test_the_holdout_takes_no_part_in_the_search_and_scores_each_list_once(plain, tmp_path):
    X, y = plain
    later = np.arange(240) >= 180
    y = np.where(later, y + 30 * X["c"], y)
    result = shortlist(X.assign(later=later), y, LINEAR, keep=["b"], holdout="later")
    pd.testing.assert_frame_equal(result.curve, shortlist(X[~later], y[~later], LINEAR, keep=["b"]).curve)
    assert sorted(result.features) == ["a", "b"]
    expected = [
        -mean_squared_error(y[later], LinearRegression().fit(X[own][~later], y[~later]).predict(X[own][later]))
        for own in (["a", "b"], ["a", "b", "c"], ["b"])
    ]
    np.testing.assert_allclose(result.holdout["score"], expected, rtol=1e-6)
    result.report(tmp_path / "report.html")
    assert "On the holdout of 60 rows" in (tmp_path / "report.html").read_text()
    result.save(tmp_path / "short.json")
    pd.testing.assert_frame_equal(tpi.load(tmp_path / "short.json").holdout, result.holdout)


@pytest.mark.parametrize("flags", [np.zeros(240, bool), np.ones(240, bool), np.arange(240), np.ones(5, bool), 0.2])
def test_a_holdout_that_is_no_split_is_refused(plain, flags):
    with pytest.raises(ValueError, match="holdout"):
        shortlist(*plain, LINEAR, holdout=flags)


def test_a_report_says_whose_stability_it_shows(plain, tmp_path):
    of_select = tpi.stability(*plain, n_resamples=2, progress=False)
    shortlist(*plain, LINEAR).report(tmp_path / "other.html", stability=of_select)
    tpi.select(*plain, progress=False).report(tmp_path / "own.html", stability=of_select)
    assert "Chosen by select in" in (tmp_path / "other.html").read_text()
    assert "Chosen by" not in (tmp_path / "own.html").read_text()


def test_the_units_of_weights_and_target_change_nothing(rng):
    X, weights = normal(rng, 1500), rng.uniform(1, 2, 1500)
    y = X["a"] + 0.3 * rng.normal(size=1500)
    assert shortlist(X, y > 2.2, sample_weight=weights / weights.sum()).features == ["a"]
    assert shortlist(X, y + 1e9).features == ["a"]


def test_a_target_in_large_units_does_not_hide_the_others(rng):
    X = normal(rng, 400, "abcd")
    y = (X[["a", "b", "c"]].to_numpy() + 0.3 * rng.normal(size=(400, 3))) * [1000, 1, 1]
    assert sorted(shortlist(X, y, LinearRegression()).features) == ["a", "b", "c"]


def test_the_default_model_uses_a_category_of_few_rows(rng):
    city, X = rng.integers(5, size=250), normal(rng, 250, "ab")
    y = 3 * (city % 2) + X["a"] + 0.3 * rng.normal(size=250)
    assert shortlist(X.assign(city=pd.Categorical(city)), y).features == ["city", "a"]


def test_the_default_model_has_one_thread(plain):
    threads = set()

    def score(model, X, y):
        threads.add(getattr(model, "n_jobs", 1))
        return -mean_squared_error(y, model.predict(X))

    X, y = plain
    shortlist(X.sample(12_000, replace=True, random_state=0)[["a"]].to_numpy(), np.resize(y, 12_000), scoring=score)
    assert threads == {1}


def test_a_splitter_gets_the_users_own_groups(plain):
    years, seen = np.repeat([2024, 2023, 2022, 2021], 60), set()

    class OnEarlierYears:
        def split(self, X, y, groups):
            seen.update(groups)
            for year in np.unique(groups)[1:]:
                yield np.flatnonzero(groups < year), np.flatnonzero(groups == year)

        def get_n_splits(self, *args):
            return 3

    assert shortlist(*plain, LeastSquares(), groups=years, cv=OnEarlierYears()).features == ["a"]
    assert seen == set(years)


def test_groups_reach_a_model_that_splits_by_them(plain):
    model = GridSearchCV(Ridge(), {"alpha": [1]}, cv=GroupKFold(2))
    X, y = plain
    assert shortlist(X[["a", "b"]], y, model, groups=np.arange(240) % 20).features == ["a"]


def test_a_pipeline_may_pick_its_columns_by_pattern(plain):
    scaler = make_column_transformer((StandardScaler(), make_column_selector(pattern="^[ab]")), remainder="passthrough")
    X, y = plain
    assert shortlist(X[["a", "c"]], y, make_pipeline(scaler, Ridge()), cv=2).features == ["a"]


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
def test_a_score_that_a_constant_lacks(plain):
    spearman = make_scorer(lambda y, predicted: stats.spearmanr(y, predicted).statistic)
    assert shortlist(*plain, LinearRegression(), scoring=spearman).features == ["a"]


def test_poisson_deviance_with_the_default_model(plain, rng):
    X, _ = plain
    assert shortlist(X, rng.poisson(np.exp(X["a"])), scoring="neg_mean_poisson_deviance").features == ["a"]


def test_roc_auc_on_several_labels(plain):
    X, y = plain
    labels = np.column_stack([y > 0, y > 1]).astype(int)
    assert shortlist(X, labels, MultiOutputClassifier(LogisticRegression()), scoring="roc_auc").features == ["a"]


def test_a_plain_callable_scores_with_weights(plain, rng):
    def score(model, X, y):
        return -mean_squared_error(y, model.predict(X))

    result = shortlist(*plain, LinearRegression(), scoring=score, sample_weight=rng.uniform(1, 2, 240))
    assert result.features == ["a"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_log_loss_with_a_class_of_one_row(plain):
    X, y = plain
    assert shortlist(X, np.r_[2, y[1:] > 0], LogisticRegression(), scoring="neg_log_loss").features == ["a"]


@pytest.mark.parametrize("model", [RandomForestClassifier(10), KNeighborsClassifier()])
def test_probabilities_of_zero_do_not_rule_the_default_score(rng, model):
    X = normal(rng, 400, "abcde")
    result = shortlist(X, X["a"] + X["b"] + rng.normal(size=400) > 0, model)
    assert sorted(result.features) == ["a", "b"]
    assert result.curve["score"][2] > result.curve["score"][0]


def test_a_probability_of_zero_counts_as_one_in_all_rows_unless_the_score_is_named(plain):
    X, y, later = plain[0][["a"]], plain[1] > 0, np.arange(240) >= 120
    model = KNeighborsClassifier(1)
    share_wrong = 1 - model.fit(X[~later], y[~later]).score(X[later], y[later])
    for scoring, least in ((None, 1 / 240), ("neg_log_loss", 1e-15)):
        result = tpi.shortlist(X, y, model, keep=["a"], holdout=later, scoring=scoring, progress=False)
        assert result.holdout["score"][0] == pytest.approx(share_wrong * np.log(least))


def test_a_scorer_equals_its_name(plain):
    X, y = plain
    name = "neg_mean_absolute_error"
    by_name, by_scorer = (shortlist(X, np.digitize(y, [-1, 1]), scoring=own) for own in (name, get_scorer(name)))
    pd.testing.assert_frame_equal(by_name.curve, by_scorer.curve)


def test_a_predefined_split_with_weights_of_zero(plain):
    options = {"cv": PredefinedSplit(np.arange(240) % 3), "sample_weight": (np.arange(240) % 7 > 0).astype(float)}
    assert shortlist(*plain, LinearRegression(), **options).features == ["a"]


def test_a_splitter_without_a_seed_repeats_and_spares_the_global_state(plain):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (shortlist(*plain, LINEAR, cv=KFold(3, shuffle=True)).curve for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_a_used_up_generator_of_folds_is_named(plain):
    selector = tpi.ShortlistSelector(LINEAR, cv=KFold(3).split(plain[0])).fit(*plain)
    with pytest.raises(ValueError, match="generator"):
        selector.fit(*plain)


def test_metadata_routing_with_weights_and_several_outputs(plain, rng):
    X, y = plain
    with sklearn.config_context(enable_metadata_routing=True):
        result = shortlist(X, np.column_stack([y, -y]), sample_weight=rng.uniform(1, 2, 240))
    assert result.features == ["a"]


@pytest.mark.filterwarnings("ignore:The model does not beat")
def test_a_constant_must_win_clearly_where_select_finds_signal(rng):
    """The signal is real, but a straight line gets nothing of it, so the constant leads by a hair."""
    x = rng.normal(size=300)
    X, y = pd.DataFrame({"x": np.r_[x, -x]}), np.tile(x * x + rng.normal(size=300), 2)
    result = tpi.shortlist(X, y, LinearRegression(), progress=False)
    assert result.curve["score"].is_monotonic_decreasing
    assert result.features == ["x"]
    assert "no_better_than_constant" in [notice.kind for notice in result.warnings]


def test_a_scorer_may_call_the_models_own_score(plain):
    X, y = plain[0], 100 + 5 * plain[1]
    own, by_name = (shortlist(X, y, scoring=scoring) for scoring in (lambda model, X, y: model.score(X, y), "r2"))
    assert own.features == by_name.features != []
    assert own.curve["score"].tolist() == pytest.approx(by_name.curve["score"].tolist())


def test_an_unfitted_ensemble_inside_a_wrapper(rng):
    X, forest = normal(rng, 200), RandomForestRegressor(5, max_depth=3)
    y = 3 * X["b"] + rng.normal(size=200)
    assert shortlist(X, y, GridSearchCV(forest, {"max_depth": [3]}, cv=2), tolerance=0.2).features == ["b"]
    assert shortlist(X, np.c_[y, -y], MultiOutputRegressor(forest), tolerance=0.2).features == ["b"]


def test_a_search_over_models_that_predict_times(rng):
    X = normal(rng, 300)
    time, event = np.exp(X["b"] + 0.3 * rng.normal(size=300)), rng.random(300) < 0.9
    search = GridSearchCV(Pipeline([("model", CoxPHSurvivalAnalysis())]), {"model": [IPCRidge()]}, cv=2)
    event[time.argmax()] = False
    result = shortlist(X, time, search, event=event)
    assert result.features == ["b"]
    assert result.curve["score"][1] > 0.8


def test_a_tweedie_score_of_power_zero_takes_negative_targets(rng):
    X = normal(rng, 300)
    scoring = make_scorer(mean_tweedie_deviance, power=0, greater_is_better=False)
    assert shortlist(X, 2 * X["b"] + rng.normal(size=300), scoring=scoring).features == ["b"]


def test_text_that_a_model_cannot_take_is_named_with_the_cure(rng):
    X = normal(rng, 100)
    with pytest.raises(ValueError, match=r"not numbers: 'town'.*get_dummies"):
        shortlist(X.assign(town=rng.choice(["Oslo", "Rome"], 100)), X["a"] > 0, LogisticRegression())


def test_a_weak_signal_stays_though_the_model_is_too_rough_to_show_it(rng):
    X, exposure = normal(rng, 12_000, ["x0", "x1", "n0", "n1", "n2"]), rng.uniform(0.1, 1, 12_000)
    rates = np.exp(-2 + 0.4 * X["x0"] + 0.2 * X["x1"]) * rng.gamma(2, 0.5, 12_000)
    assert shortlist(X, rng.poisson(rates * exposure), exposure=exposure).features == ["x0", "x1"]


def test_a_signal_that_the_model_cannot_use_is_left_out(rng):
    X = normal(rng, 3000)
    y = 2 * X["a"] + 0.3 * X["b"] ** 2 + rng.normal(size=3000)
    assert tpi.signals(X, y, progress=False).features == ["a", "b"]
    assert shortlist(X, y, LINEAR).features == ["a"]


@pytest.mark.parametrize("seed", [5, 7, 8])
def test_a_lucky_point_adds_no_noise_to_a_signal_that_the_model_misses(seed):
    X = np.random.default_rng(seed).normal(size=(1000, 12))
    result = tpi.shortlist(X, (X[:, 3] > 0) ^ (X[:, 7] > 0), LogisticRegression(), progress=False)
    assert set(result.features) <= {3, 7}
    assert result.features or "no_better_than_constant" in [notice.kind for notice in result.warnings]


def test_the_answer_agrees_with_its_curve_on_few_rows_of_many_genes(real_data):
    X, y = real_data("golub_leukemia")
    result = shortlist(X[:38], y[:38], shuffle="rows")
    scores = result.curve.set_index("n_features")["score"]
    assert scores[len(result.features)] > scores[0]
    fewest, most = re.search(r"lists of (\S+) to (\S+)", str(result).replace(",", "")).groups()
    assert int(fewest) <= len(result.features) <= int(most)


def test_a_clear_loss_within_the_tolerance_is_not_called_a_tie(rng):
    X = normal(rng, 600, "abcde")
    y = 2 * X["a"] + X["b"] + 0.5 * X["c"] + rng.normal(size=600)
    lenient, strict = shortlist(X, y, LINEAR, tolerance=0.5), shortlist(X, y, LINEAR)
    assert lenient.features == ["a", "b"]
    assert f"Within the tolerance of the best score: {lenient.curve['score'].max():.4g}" in str(lenient)
    assert "cannot tell apart" not in str(lenient)
    assert "cannot tell apart lists of 3 to 5" in str(strict)


@pytest.mark.parametrize("seed", range(3, 7))
def test_a_list_below_a_constant_is_warned_of(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 15))
    result = tpi.shortlist(X, rng.normal(size=300) + 0.3 * X[:, 0] > 0, progress=False)
    scores = result.curve.set_index("n_features")["score"]
    is_warned = "no_better_than_constant" in [notice.kind for notice in result.warnings]
    assert is_warned == (scores[len(result.features)] <= scores[0])


def test_a_column_of_the_same_set_is_covered_whatever_its_rank_correlation(rng):
    X = normal(rng, 1000)
    X["a"] = rng.integers(-1, 2, 1000)
    X["square"] = X["a"] ** 2
    result = shortlist(X, X["square"] + rng.normal(size=1000), LINEAR)
    table = result.table.set_index("feature")
    assert result.features == ["square"]
    assert table["covered_by"].dropna().to_dict() == {"a": "square"}
    assert table["association"]["a"] < 0.2


def test_a_list_has_the_effects_and_the_check_of_a_selection(plain, tmp_path):
    X, y = plain
    result, selection = shortlist(X, y, LINEAR), tpi.select(X, y, progress=False)
    assert result.features == selection.accepted == ["a"]
    result.save(tmp_path / "short.json")
    for own in (result, tpi.load(tmp_path / "short.json")):
        pd.testing.assert_frame_equal(own.effects, selection.effects.query("feature == 'a'"))
        assert own.check(X, -y)["verdict"].tolist() == ["reversed"]
    result.report(tmp_path / "report.html", check=result.check(X, y))
    assert "holds" in (tmp_path / "report.html").read_text()


def test_the_progress_bar_never_outgrows_its_total(rng, capsys):
    X = rng.normal(size=(300, 40))
    tpi.shortlist(X, X[:, :14].sum(axis=1) + rng.normal(size=300), LINEAR)
    steps = [(int(done), int(total)) for done, total in re.findall(r"(\d+)/(\d+) \[", capsys.readouterr().err)]
    assert max(total for _, total in steps) == steps[0][1] >= steps[-1][0] > 40
