"""Counts with exposure, survival times, weights that follow a column, and `task`."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import xgboost
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.util import Surv
from statsmodels.duration.survfunc import survdiff

import target_permutation_importances as tpi
from benchmarks.event_scenarios import SCENARIOS
from target_permutation_importances._models.events import concordance_losses, cox_losses

QUIET = {"progress": False}


@pytest.fixture
def policies(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["risk", "tenure", "noise"])
    years = np.exp(X["tenure"]) / 2
    return X.assign(years=years, claims=rng.poisson(years * np.exp(0.5 * X["risk"])))


@pytest.fixture
def patients():
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"age": rng.normal(size=400), "entry": rng.random(400), "noise": rng.normal(size=400)})
    times, ends = rng.exponential(size=400) / np.exp(X["age"]), 2.05 - 2 * X["entry"]
    return X.assign(months=np.minimum(times, ends), died=times <= ends)


def split(patients):
    return patients.drop(columns=["months", "died"]), Surv.from_dataframe("died", "months", patients)


def test_a_column_that_sets_only_the_exposure_is_left_out(policies):
    selection = tpi.select(policies, "claims", exposure="years", **QUIET)
    assert selection.accepted == ["risk"]
    assert selection.table["direction"][0] == "up"
    assert "rate of events per exposure" in repr(selection)
    assert "tenure" in tpi.select(policies.drop(columns="years"), "claims", **QUIET).accepted


def test_nor_do_weights_get_it_accepted(policies):
    X, rates = policies[["risk", "tenure", "noise"]], policies["claims"] / policies["years"]
    selection = tpi.select(X, rates, sample_weight=policies["years"], **QUIET)
    assert selection.accepted == ["risk"]
    assert "weighted mean" in repr(selection)


def test_weights_that_follow_no_column_leave_outliers_tamed(measured, rng):
    X, y = measured
    selection = tpi.select(X, y.mask(X.index < 3, -1e7), sample_weight=rng.random(600), **QUIET)
    assert selection.accepted == ["x"]


def test_a_column_that_sets_only_the_follow_up_is_left_out(patients, tmp_path):
    selection = tpi.select(patients, "months", event="died", **QUIET)
    assert selection.accepted == ["age"]
    assert selection.table["direction"][0] == "up"  # Though the times fall
    assert "direction is that of the hazard" in repr(selection)
    assert not selection.warnings
    pd.testing.assert_frame_equal(tpi.select(*split(patients), **QUIET).table, selection.table)
    selection.report(tmp_path / "report.html")
    assert "go with a higher hazard" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("columns", [["months", "died"], ["died", "months"]])
def test_a_time_and_a_flag_as_two_outputs_are_refused(patients, columns):
    with pytest.raises(ValueError, match=r"event=.*task='regression'"):
        tpi.select(patients, columns, **QUIET)
    assert "multi-output regression" in repr(tpi.select(patients, columns, task="regression", **QUIET))


def z_of(selection):
    """From the score of a column with two values, which has one statistic."""
    return stats.norm.isf(10.0 ** -selection.table["score"][0] / 2)


def test_the_trend_of_counts_is_the_poisson_score_test(rng):
    flag, exposure = rng.integers(2, size=(20_000, 1)), rng.uniform(0.5, 1.5, 20_000)
    y = rng.poisson(exposure * np.exp(0.07 * flag[:, 0]))
    fit = sm.GLM(y, np.ones(len(y)), sm.families.Poisson(), exposure=exposure).fit()
    expected = np.sqrt(np.ravel(fit.score_test(exog_extra=flag)[0])[0])
    assert expected > 3
    assert z_of(tpi.select(flag, y, exposure=exposure, **QUIET)) == pytest.approx(expected, rel=0.03)


def test_the_trend_of_survival_is_the_log_rank_test(rng):
    flag = rng.integers(2, size=(5000, 1))
    times, ends = np.ceil(20 * rng.exponential(size=5000) / np.exp(0.17 * flag[:, 0])), rng.integers(1, 40, 5000)
    y, event = np.minimum(times, ends), times <= ends
    expected = np.sqrt(survdiff(y, event, flag[:, 0])[0])
    assert expected > 3
    assert z_of(tpi.select(flag, y, event=event, **QUIET)) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("scenario", ["counts, overdispersed", "counts, U-shaped", "survival, 30 events"])
def test_hard_cases(scenario):
    found = []
    for seed in range(10):
        sample = SCENARIOS[scenario](np.random.default_rng([seed, 5]))
        found += tpi.select(sample.X, sample.y, **sample.options, **QUIET).accepted
    assert found.count(0) >= 7
    assert len(found) - found.count(0) <= 1


def test_units_and_rows_without_exposure_change_nothing(policies):
    expected = tpi.select(policies, "claims", exposure="years", **QUIET)
    idle = policies[:50].assign(years=0.0, claims=0)
    other = pd.concat([policies, idle], ignore_index=True).assign(years=lambda own: pd.to_timedelta(own["years"], "D"))
    selection = tpi.select(other, "claims", exposure="years", **QUIET)
    assert selection.settings["n_rows"] == 1500
    pd.testing.assert_frame_equal(selection.table, expected.table, rtol=1e-3)


def test_lazy_and_sparse_tables(patients, policies, rng):
    for frame, y, option in ((patients, "months", {"event": "died"}), (policies, "claims", {"exposure": "years"})):
        lazy, eager = (tpi.select(X, y, **option, **QUIET) for X in (pl.from_pandas(frame).lazy(), frame))
        pd.testing.assert_frame_equal(lazy.table, eager.table)
    flags = (policies[["risk", "tenure"]] > 1).to_numpy(float)
    X = sparse.hstack([flags, sparse.random(1500, 3000, density=0.005, rng=rng)]).tocsr()
    selection = tpi.select(X, policies["claims"], exposure=policies["years"], **QUIET)
    assert selection.accepted == [0]
    assert "large sparse data" in repr(selection)


def test_in_a_pipeline_and_in_stability(patients, policies):
    pipeline = make_pipeline(tpi.ShadowSelector(), CoxPHSurvivalAnalysis()).fit(*split(patients))
    assert list(pipeline[0].get_feature_names_out()) == ["age"]
    selector = tpi.ShortlistSelector(PoissonRegressor(alpha=0)).fit(policies, "claims", exposure="years")
    assert list(selector.get_feature_names_out()) == ["risk"]
    for stable in (
        tpi.stability(*split(patients), n_resamples=3, **QUIET),
        tpi.stability(policies, "claims", exposure="years", n_resamples=3, **QUIET),
    ):
        assert list(stable["frequency"]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (None, "Cox"),
        (CoxPHSurvivalAnalysis(), "Cox"),
        (CoxnetSurvivalAnalysis(n_alphas=10), "Cox"),
        (RandomSurvivalForest(5, min_samples_leaf=40, max_features=None, low_memory=True), "concordance"),
    ],
)
def test_a_shortlist_for_survival(patients, model, metric):
    short = tpi.shortlist(patients, "months", model, event="died", **QUIET)
    assert short.features == ["age"]
    assert metric in short.settings["scoring"]


@pytest.mark.parametrize("model", [None, make_pipeline(PoissonRegressor(alpha=0))])
def test_a_shortlist_for_counts(policies, model):
    short = tpi.shortlist(policies, "claims", model, exposure="years", **QUIET)
    assert short.features == ["risk"]
    assert short.settings["scoring"] == "negative Poisson deviance"


@pytest.mark.parametrize("model", [CoxPHSurvivalAnalysis(), IPCRidge()])
def test_the_survival_scores_against_other_libraries(patients, model):
    X, y = split(patients)[0], Surv.from_arrays(patients["died"], np.ceil(3 * patients["months"]))
    model.fit(X, y)
    assert -concordance_losses(model, X, y, None).mean() == pytest.approx(model.score(X, y))
    likelihood = sm.PHReg(y["time"], model.predict(X)[:, np.newaxis] / 9, status=y["event"]).loglike(np.array([9.0]))
    assert -cox_losses(model, X, y, None).sum() == pytest.approx(likelihood)


def test_signed_times_and_offsets_still_work(patients, policies):
    signed = patients["months"] * np.where(patients["died"], 1, -1)
    model, X = xgboost.XGBRegressor(objective="survival:cox", n_estimators=8, max_depth=2), split(patients)[0]

    def concordance(fitted, X, y):
        return -concordance_losses(fitted, X, Surv.from_arrays(y > 0, np.abs(y)), None).mean()

    assert "age" in tpi.shortlist(X, signed, model, scoring=concordance, **QUIET).features
    booster = lightgbm.LGBMRegressor(objective="poisson", n_estimators=5, n_jobs=1)
    offsets = {"init_score": np.log(policies["years"])}
    assert "risk" in tpi.select(policies, "claims", booster, fit_params=offsets, n_trials=19, **QUIET).accepted


@pytest.mark.parametrize(
    ("change", "option", "message"),
    [
        ({"claims": lambda own: own["claims"] - 1}, "exposure", r"y \(column 'claims'\).*negative"),
        ({"claims": 0}, "exposure", "'claims'.*no events"),
        ({"claims": lambda own: own["claims"].mask(own.index == 3)}, "exposure", "'claims'.*missing"),
        ({"years": lambda own: own["years"].mask(own.index == 3)}, "exposure", "'years'.*missing.*position 3"),
        ({"years": lambda own: own["years"] * (own["claims"] < 2)}, "exposure", "'years'.* is 0 .*'claims'"),
        ({"years": False}, "event", "'years'.*no events"),
        ({"years": lambda own: 1 + own.index % 2}, "event", "'years'.*holds 2"),
        ({"years": lambda own: (own["risk"] > 0).astype("boolean").mask(own.index == 3)}, "event", "'years'.*missing"),
        ({"years": True, "claims": lambda own: own["risk"]}, "event", "'claims'.*durations.*negative"),
    ],
)
def test_bad_values_are_refused_by_name(policies, change, option, message):
    with pytest.raises(ValueError, match=message):
        tpi.select(policies.assign(**change), "claims", **{option: "years"}, **QUIET)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (tpi.select, {"exposure": "entry", "event": "died"}, "not both"),
        (tpi.select, {"event": "died", "task": "classification"}, "Leave task out"),
        (tpi.select, {"event": "died", "model": tpi.Forest()}, "cannot take event.*without model"),
        (tpi.select, {"exposure": "entry", "n_trials": 19}, "init_score"),
        (tpi.select, {"task": "classification", "model": LinearRegression()}, "does regression"),
        (tpi.select, {"task": "counts"}, "task must be one of"),
        (tpi.shortlist, {"event": "died", "model": xgboost.XGBRegressor()}, "not fitted on records.*signed times"),
        (tpi.shortlist, {"event": "died", "model": CoxPHSurvivalAnalysis(), "sample_weight": "entry"}, "no sample_w"),
        (tpi.shortlist, {"exposure": "entry", "model": KNeighborsRegressor()}, "PoissonRegressor"),
        (tpi.shortlist, {"exposure": "entry", "model": LogisticRegression()}, "classifier"),
    ],
)
def test_what_cannot_be_honoured_is_refused(patients, method, options, message):
    with pytest.raises(ValueError, match=message):
        method(patients, "months", **options, **QUIET)


def test_task_gives_small_counts_their_direction(measured):
    X, ratings = measured[0], pd.cut(measured[1], 4, labels=["poor", "fair", "good", "best"])
    assert tpi.select(X, ratings.cat.codes, **QUIET).table["direction"][0] == "none"
    for y in (ratings, ratings.cat.codes):
        assert tpi.select(X, y, task="regression", **QUIET).table["direction"][0] == "up"
        assert "(regression)" in repr(tpi.select(X, y, task="regression", n_trials=19, **QUIET))
        assert "squared error" in repr(tpi.shortlist(X, y, task="regression", **QUIET))


@pytest.mark.parametrize("rate", [0.02, 0.1])
@pytest.mark.parametrize("how", ["ones", "years", "weights"])
def test_a_rare_flag_with_a_far_higher_rate_is_found(rate, how):
    found = []
    for seed in range(5):
        rng = np.random.default_rng([seed, 12])
        X = np.column_stack([np.arange(5000) < 15, rng.normal(size=(5000, 9))])
        years = np.ones(5000) if how == "ones" else np.exp(0.3 * X[:, 1])
        claims = rng.poisson(rate * years * np.where(X[:, 0], 50, 1))
        options = (
            {"y": claims / years, "sample_weight": years} if how == "weights" else {"y": claims, "exposure": years}
        )
        found += tpi.select(X, **options, progress=False).accepted
    assert found.count(0) == 5
    assert len(found) <= 6


def test_rates_that_are_whole_numbers_are_no_classes(rng):
    X = rng.normal(size=(5000, 4))
    years = np.where(X[:, 1] > 0, 0.5, 1)
    rates = rng.poisson(0.3 * years * np.exp(0.2 * X[:, 0])) / years
    selection = tpi.select(X, rates, sample_weight=years, progress=False)
    assert selection.accepted == [0]
    assert "(regression)" in str(selection)
    assert "(classification)" in str(tpi.select(X, rates, sample_weight=years, task="classification", progress=False))
