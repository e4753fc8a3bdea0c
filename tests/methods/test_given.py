"""What matters beyond some given columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import target_permutation_importances as tpi
from benchmarks.conditional_scenarios import SCENARIOS
from target_permutation_importances._data.sharded import examples


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


@pytest.fixture
def study(rng):
    """Age and the batch drive the target, and every other column. Only some add to them."""
    age, batch, own = rng.uniform(20, 80, 1500), rng.integers(5, size=1500), rng.normal(size=(7, 1500))
    shared = np.sin(age / 10) + age / 30 + rng.normal(size=5)[batch]
    X = pd.DataFrame({"age": age, "batch": batch.astype(str), "proxy": shared + own[0], "trend": shared + own[1]})
    X = X.assign(curve=0.2 * shared + own[2], levels=np.digitize(shared + own[3], [0, 1, 2, 3]).astype(str))
    X["missing"] = (shared + own[4]).copy()
    X.loc[own[5] > 1, "missing"] = np.nan
    y = 2 * shared - 0.3 * own[1] + 0.25 * own[2] ** 2 + 0.6 * (X["levels"] == "2") + 0.6 * (own[5] > 1) + own[6]
    return X, y


def test_only_what_adds_to_the_given_columns_is_accepted(study):
    X, y = study
    assert "proxy" in select(X, y).accepted
    selection = select(X, y, given=["age", "batch"])
    table = selection.table.set_index("feature")
    assert selection.accepted == ["trend", "curve", "levels", "missing"] == list(table["found_by"][selection.accepted])
    assert selection.rejected + selection.tentative == ["proxy"]
    assert table["direction"]["trend"] == "down"
    assert list(table["decision"][["age", "batch"]]) == ["given", "given"]
    assert list(selection.transform(X)) == ["age", "batch", *selection.accepted]
    assert "Question: what matters beyond 'age', 'batch'?" in repr(selection)
    assert "Error rate (approximate" in repr(selection)
    assert table["importance"].notna().all()


def test_the_report_the_plot_and_the_file(study, tmp_path):
    selection = select(*study, given=["age", "batch"])
    selection.report(tmp_path / "report.html", tpi.stability(*study, given=["age", "batch"], n_resamples=2))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "4 of 5 columns were shown to matter beyond" in page
    assert "The error rates are approximate" in page
    assert "age" not in [label.get_text() for label in selection.plot().get_yticklabels()]
    selection.save(tmp_path / "saved.json")
    pd.testing.assert_frame_equal(tpi.load(tmp_path / "saved.json").table, selection.table)


def test_with_straight_confounding_the_trend_is_a_partial_correlation(rng):
    z, own, noise = rng.normal(size=(3, 5000))
    flag = 1.0 * (z + own > 0)
    y = z + 0.24 * flag + noise
    left = [values - np.polyval(np.polyfit(z, values, 1), z) for values in (flag, y)]
    expected = stats.pearsonr(*left).statistic * np.sqrt(5000)
    score = select(np.column_stack([z, flag]), y, given=[0]).table["score"][0]
    assert expected > 3.5
    assert stats.norm.isf(10**-score / 2) == pytest.approx(expected, rel=0.08)


def test_what_the_given_columns_determine_is_rejected_and_the_table_says_why(study):
    X, y = study
    X = X.assign(copy=X["age"], log=np.log(X["age"]), old=X["age"] > 60, lab=X["batch"].isin(["1", "3"]))
    X["total"] = X["age"] + 9 * X["proxy"]
    table = select(X, y, given=["age", "batch", "proxy"]).table.set_index("feature").dropna(subset="note")
    assert set(table["decision"]) == {"rejected"}
    assert table["note"].str.removeprefix("determined by ").to_dict() == {
        **dict.fromkeys(["copy", "log", "old"], "age"),
        "lab": "batch",
        "total": "the given columns",
    }


def test_many_levels_gaps_and_dates_can_be_given_and_tested(rng):
    shop, city, days = rng.integers(150, size=3000), rng.integers(60, size=3000), rng.integers(900, size=3000)
    income = np.where(rng.random(3000) < 0.2, np.nan, rng.normal(size=3000))
    shared = rng.normal(size=150)[shop] + np.nan_to_num(income, nan=2) + np.sin(days / 100)
    given = pd.DataFrame({"shop": shop.astype(str), "income": income, "day": pd.to_datetime(days, unit="D")})
    X = given.assign(proxy=shared + rng.normal(size=3000), city=city.astype(str), chain=(shop // 2).astype(str))
    X["visit"] = pd.to_datetime(rng.integers(900, size=3000), unit="D")
    y = shared + 0.3 * rng.normal(size=60)[city] + 0.4 * (X["visit"] > "1971") + rng.normal(size=3000)
    assert select(X, y, given=list(given)).accepted == ["city", "visit"]


@pytest.mark.parametrize(
    "scenario",
    [
        "interacting confounding",
        "ten faint curves",
        "eight faint products",
        "a product of three",
        "skewed noise whose spread follows a column",
        *(name for name in SCENARIOS if "given," in name),
    ],
)
def test_hard_cases(scenario):
    found = errors = 0
    for seed in range(6):
        sample = SCENARIOS[scenario](np.random.default_rng([seed, 5]))
        accepted = set(
            select(sample.X, sample.y, shuffle=sample.shuffle, groups=sample.groups, **sample.options).accepted
        )
        found, errors = found + (set(sample.relevant) <= accepted), errors + bool(accepted - set(sample.relevant))
    assert found >= 3
    assert errors <= 1


def test_many_straight_given_columns_cost_little_against_a_partial_correlation():
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        Z, own, noise = rng.normal(size=(400, 20)), rng.normal(size=400), rng.normal(size=400)
        both = np.column_stack([Z.sum(axis=1) / 5 + own, Z.sum(axis=1) + 0.3 * own + noise])
        left = both - Z @ np.linalg.lstsq(Z, both)[0]
        score = select(np.column_stack([both[:, 0], Z]), both[:, 1], given=list(range(1, 21))).table["score"][0]
        ratios.append(stats.norm.isf(10**-score / 2) / (stats.pearsonr(*left.T).statistic * np.sqrt(380)))
    assert np.median(ratios) == pytest.approx(1, abs=0.08)


def test_columns_that_follow_their_neighbours_must_stand_out_against_them():
    """No term and no tree sees a checkerboard."""
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        Z, own = rng.normal(size=(2000, 2)), rng.normal(size=(2000, 8))
        board = np.sin(6 * Z).prod(axis=1)
        y = Z.sum(axis=1) + 0.35 * board + 0.2 * own[:, 0] + rng.normal(size=2000)
        found += select(np.hstack([own + 1.2 * board[:, np.newaxis], Z]), y, given=[8, 9]).accepted
    assert found.count(0) == 4
    assert len(found) <= 5


def test_detail_that_is_too_fine_in_a_noisy_corner_is_not_an_effect(rng):
    Z, own = rng.normal(size=(2000, 2)), rng.normal(size=(2000, 2))
    is_corner = Z[:, 0] > 1.7
    detail = is_corner * np.sin(3000 * Z[:, 1])
    y = Z[:, 0] ** 2 + 6 * detail + 0.25 * own[:, 0] + (1 + 2 * is_corner) * rng.normal(size=2000)
    assert select(np.column_stack([own[:, 0], own[:, 1] + 3 * detail, Z]), y, given=[2, 3]).accepted == [0]


def test_the_fit_gets_finer_with_the_rows(rng):
    Z, own = rng.normal(size=(60_000, 2)), rng.normal(size=(60_000, 4))
    ripple = 0.5 * np.sin(25 * Z[:, 0])  # Too fine for the splines and the trees
    y = Z[:, 1] + ripple + 0.04 * own[:, 0] + rng.normal(size=60_000)
    assert select(np.hstack([own + ripple[:, np.newaxis], Z]), y, given=[4, 5]).accepted == [0]


@pytest.mark.parametrize("kind", ["classes", "outputs", "weights", "series", "panel"])
def test_every_kind_of_target_and_shuffle(study, kind, rng):
    X, y = study[0][["age", "batch", "proxy", "trend"]], study[1]
    y, options = {
        "classes": (pd.qcut(y, 3, labels=False), {}),
        "outputs": (np.column_stack([X["age"] + rng.normal(size=1500), y]), {}),
        "weights": (y, {"sample_weight": np.exp(0.3 * X["proxy"])}),
        "series": (y, {"shuffle": "circular"}),
        "panel": (y, {"shuffle": "circular", "groups": np.arange(1500) // 100}),
    }[kind]
    assert select(X, y, given=["age", "batch"], **options).accepted == ["trend"]


def test_workers_change_nothing(study):
    one, two = (select(*study, given=["age", "batch"], n_jobs=n_jobs).table for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_a_lazy_table_is_tested_on_all_its_rows(study, monkeypatch):
    X = study[0].assign(y=study[1])
    expected = select(X, "y", given=["age", "batch"])
    lazy = select(pl.from_pandas(X).lazy(), "y", given=["age", "batch"])
    pd.testing.assert_frame_equal(lazy.table, expected.table, rtol=1e-3)
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 200)  # Too few to find any of them
    assert set(select(pl.from_pandas(X).lazy(), "y", given=["age", "batch"]).accepted) == set(expected.accepted)


def test_sparse_columns(study):
    X = study[0][["age", "proxy", "trend"]].assign(**pd.get_dummies(study[0]["batch"], dtype=float))
    assert select(sparse.csr_matrix(X), study[1], given=[0, 3, 4, 5, 6, 7]).accepted == [2]


def test_the_selector_keeps_the_given_columns(study):
    selector = tpi.ShadowSelector(given=["batch", "age"]).fit(*study)
    assert list(selector.get_feature_names_out()) == ["age", "batch", "trend", "curve", "levels", "missing"]


def test_a_prediction_as_the_given_column_is_no_leak(rng):
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["prediction", "missed", "noise"])
    selection = select(X, 30 * X["prediction"] + 0.3 * X["missed"] + rng.normal(size=800), given="prediction")
    assert selection.accepted == ["missed"]
    assert not selection.warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": ["agee"]}, "given names 'agee'"),
        ({"given": ["age"], "model": tpi.Forest()}, "cannot take given.*without model"),
        ({"given": ["name"]}, "'name' holds text"),
        ({"given": ["age", "batch"], "blocks": {"both": ["age", "proxy"]}}, "'both' has 'age', which is given"),
        ({"given": ["age", "batch", "proxy", "trend", "curve", "levels"]}, "too many given columns.*Give fewer"),
    ],
)
def test_refusals(study, options, message):
    X = study[0][:30].assign(name=[f"person {row}" for row in range(30)])
    with pytest.raises(ValueError, match=message):
        select(X, study[1][:30], **options)
