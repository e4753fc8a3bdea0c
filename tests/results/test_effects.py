"""What each column does, and whether it still does so on later rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from scipy import sparse, stats
from sksurv.nonparametric import nelson_aalen_estimator

import target_permutation_importances as tpi
from target_permutation_importances._stats.persistence import verdict

from ..released.calls import STORED


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def loans(rng, n_rows=4000, *, grade=1.0, income=1.0):
    X = pd.DataFrame(
        {
            "grade": rng.choice(list("ABCD"), n_rows, p=[0.4, 0.3, 0.2, 0.1]),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(20, 200, n_rows)),
            "issued": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1000, size=n_rows), "D"),
            "owner": rng.random(n_rows) < 0.5,
            "noise": np.arange(n_rows) % 2,
        }
    )
    risk = grade * X["grade"].map(dict(zip("ABCD", [-1, 0, 1, 2], strict=True))) - income * X["income"].fillna(90) / 60
    return X, risk + 1.5 * (X["issued"] > "2021-06") + X["owner"]


@pytest.fixture
def defaults(rng):
    X, risk = loans(rng)
    return X, pd.Series(np.where(risk + rng.logistic(size=len(X)) > 0, "yes", "no"))


def of(effects, feature):
    return effects[effects["feature"] == feature].set_index("bin")


def test_shares_and_weights_of_evidence_against_a_plain_calculation(defaults):
    X, y = defaults
    selection = select(X, y)
    effects, counts = of(selection.effects, "grade"), pd.crosstab(X["grade"], y)
    assert list(selection.effects) == ["feature", "bin", "rows", "mean", "low", "high", "woe"]
    assert set(selection.effects["feature"]) == {"grade", "income", "issued", "owner"}
    np.testing.assert_array_equal(effects["rows"], counts.sum(axis=1))
    np.testing.assert_allclose(effects["mean"], counts["yes"] / counts.sum(axis=1))
    wilson = [stats.binomtest(yes, no + yes).proportion_ci(method="wilson") for no, yes in counts.to_numpy()]
    np.testing.assert_allclose(effects[["low", "high"]], wilson, rtol=1e-5)
    shares = counts / counts.sum()
    woe, values = np.log(shares["no"] / shares["yes"]), selection.table.set_index("feature")["information_value"]
    np.testing.assert_allclose(effects["woe"], woe)
    assert values["grade"] == pytest.approx((shares["no"] - shares["yes"]) @ woe)
    assert np.isnan(values["noise"])


def test_labels_are_in_the_columns_units_and_say_which_rows_a_bin_has(rng):
    X, risk = loans(rng)
    y = risk + rng.normal(size=len(X))
    effects = select(X, y).effects
    income = of(effects, "income")
    edges = [float(label.strip("[≥ ").split(",")[0]) for label in income.index[1:-1]]
    groups = y.groupby(pd.cut(X["income"], [0, *edges, 999], right=False), dropna=False, observed=True)
    assert (len(income), income.index[-1]) == (11, "(missing)")
    np.testing.assert_allclose(income["mean"], groups.mean())
    np.testing.assert_allclose(income["high"] - income["mean"], groups.sem() * stats.t.ppf(0.975, groups.size() - 1))
    assert of(effects, "issued").index.str.fullmatch(r"[<≥\[] ?202\d-\d\d-\d\d.*").all()
    assert list(of(effects, "owner").index) == ["False", "True"]


def test_many_levels_and_several_classes(rng):
    level = rng.zipf(1.4, 3000)
    y = (level + (rng.random(3000) < 0.5)) % 3
    effects = select(pd.DataFrame({"level": level.astype(str)}), y).effects
    assert list(effects["bin"][:10]) == [*pd.Series(level).value_counts().index[:9].astype(str), "(other)"]
    assert list(effects["target"].unique()) == ["0", "1", "2"]
    np.testing.assert_allclose(effects.groupby("bin")["mean"].sum(), 1)


def test_rates_ratios_and_weighted_means(rng):
    X, years = pd.DataFrame({"zone": rng.integers(3, size=2000)}), rng.uniform(0.1, 2, 2000)
    claims, by_zone = rng.poisson(years * (1 + X["zone"])), lambda values: np.bincount(X["zone"], values)
    rates = by_zone(claims) / by_zone(years)
    np.testing.assert_allclose(select(X, claims, exposure=years).effects["mean"], rates)
    np.testing.assert_allclose(select(X, claims / years, sample_weight=years).effects["mean"], rates)
    times = rng.exponential(1 / (1 + X["zone"]))
    died, times = times < years, np.minimum(times, years)
    expected = np.interp(times, *nelson_aalen_estimator(died, times))
    np.testing.assert_allclose(select(X, times, event=died).effects["mean"], by_zone(died) / by_zone(expected))


def test_with_given_columns_the_means_are_adjusted(rng):
    age = rng.normal(size=3000)
    X = pd.DataFrame({"age": age, "dose": np.digitize(age + rng.normal(size=3000), [-1, 1])})
    y = 50 + 3 * age - X["dose"] + rng.normal(size=3000)
    selection = select(X, y, given=["age"])
    fit = sm.OLS(y, np.column_stack([np.eye(3)[X["dose"]], age - age.mean()])).fit()
    np.testing.assert_allclose(selection.effects["mean"], fit.params[:3], atol=0.02)
    np.testing.assert_allclose(selection.effects["high"] - selection.effects["mean"], 1.96 * fit.bse[:3], rtol=0.15)
    assert selection.check(X, y + 5 * age**2)["verdict"].tolist() == ["holds"]
    assert selection.check(X, y + X["dose"])["verdict"].tolist() == ["gone"]


def test_lazy_and_sparse_tables_give_the_same_effects(defaults, rng):
    X, y = defaults
    pd.testing.assert_frame_equal(select(pl.from_pandas(X).lazy(), y).effects, select(X, y).effects)
    column = rng.choice([0, 1, 2.5], 4000, p=[0.9, 0.05, 0.05])
    wide, y = sparse.hstack([column[:, None], sparse.eye(4000, 1100)]).tocsr(), column + rng.normal(size=4000)
    selection = select(wide, y)
    pd.testing.assert_frame_equal(of(selection.effects, 0), of(select(column[:, None], y).effects, 0))
    assert selection.check(wide, y)["verdict"].tolist() == ["holds"]


def test_the_index_against_a_plain_calculation_with_new_levels_and_gaps(defaults, rng):
    X, y = defaults
    selection, new = select(X, y), X.assign(grade=rng.choice(list("ABCD"), len(X)))
    before, after = (own["grade"].value_counts(normalize=True).sort_index() for own in (X, new))
    psi = selection.check(new).set_index("feature")["psi"]
    assert psi["grade"] == pytest.approx((after - before) @ np.log(after / before))
    assert psi.drop("grade").tolist() == pytest.approx([0, 0, 0])
    for changed in ("E", None):
        psi = selection.check(X.assign(grade=X["grade"].mask(X.index % 10 == 0, changed))).set_index("feature")["psi"]
        assert psi["grade"] > 0.5


@pytest.mark.parametrize(
    ("kept", "expected"), [(1, "holds"), (1.6, "holds"), (0.45, "weaker"), (0, "gone"), (-1, "reversed")]
)
def test_verdicts(rng, kept, expected):
    (X, risk), (new, new_risk) = loans(rng), loans(rng, grade=kept)
    row = select(X, risk + rng.normal(size=4000)).check(new, new_risk + rng.normal(size=4000)).set_index("feature")
    assert row["verdict"].to_dict() == {"grade": expected, "income": "holds", "issued": "holds", "owner": "holds"}
    assert row["effect_kept"]["grade"] == pytest.approx(kept, abs=0.12)


def test_the_first_verdict_that_fits_applies():
    cases = [(-0.3, -1, -0.1), (-0.2, -0.3, -0.1), (0.6, 0.55, 0.7), (0.9, 0.6, 1.2), (0.9, 0.4, 1.4), (np.nan,) * 3]
    assert [verdict(*case) for case in cases] == ["reversed", "gone", "weaker", "holds", "unclear", "unclear"]


def test_luck_is_not_called_a_loss():
    verdicts = []
    for seed in range(60):
        old, new, noise = np.random.default_rng(seed).normal(size=(3, 500, 10))
        selection = select(old, 0.12 * old[:, 0] + noise[:, 0])
        verdicts += selection.check(new, 0.12 * new[:, 0] + noise[:, 1]).query("feature == 0")["verdict"].tolist()
    assert len(verdicts) > 12
    assert sum(own in ("weaker", "gone", "reversed") for own in verdicts) <= 1


def test_a_pair_is_drawn_once_and_checked_on_its_cells(rng):
    X, noise = pd.DataFrame(rng.normal(size=(2000, 3)), columns=list("abc")), rng.normal(size=2000)
    product = np.sign(X["a"] * X["b"])
    selection = select(X, 2 * X["a"] + product + noise)
    assert selection.check(X, 2 * X["a"] + product + noise[::-1])["verdict"].tolist() == ["holds", "holds"]
    assert selection.check(X, 2 * X["a"] + noise)["verdict"].tolist() == ["holds", "gone"]
    assert [ax.get_title() for ax in select(X, product + noise).plot_effects().axes] in (["a and b"], ["b and a"])
    pyplot.close("all")


def test_an_interaction_without_a_partner_is_unclear(rng):
    X = rng.normal(size=(1500, 3))
    y = (X > 0).sum(axis=1) % 2
    checked = select(X, y).check(X, y)
    assert checked["verdict"].tolist() == ["unclear"] * 3
    assert checked["psi"].tolist() == pytest.approx([0] * 3)


def test_a_loaded_result_checks_any_form_of_the_new_rows(defaults, tmp_path):
    X, y = defaults
    selection = select(X, y)
    selection.save(tmp_path / "saved.json")
    expected = selection.check(X[::2], y[::2])
    for opened in (tpi.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(selection))):
        pd.testing.assert_frame_equal(opened.effects, selection.effects)
        as_text = X.assign(issued=X["issued"].astype(str), label=y)[::2].iloc[:, ::-1].drop(columns="noise")
        for new in (as_text, pl.from_pandas(as_text).lazy()):
            pd.testing.assert_frame_equal(opened.check(new, "label"), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda own, X, y: own.check(X.drop(columns="grade")), "lacks.*grade"),
        (lambda own, X, y: own.check(X, y == "yes"), "same labels"),
        (lambda own, X, y: own.check(X, y, exposure=X["noise"] + 1), "made without exposure"),
        (lambda own, X, y: own.check(X.assign(issued=X["income"])), "'issued' held dates"),
        (lambda own, X, y: select(X.assign(noise=1), y).plot_effects(["noise"]), "Only accepted"),
        (lambda own, X, y: select(X, y, n_trials=19).effects, "without model"),
        (lambda own, X, y: tpi.boruta(X, y, max_trials=1, progress=False).check(X), "without model"),
        (lambda own, X, y: tpi.load(STORED / "selection-1.json").plot_effects(), "3.1.0.*select again"),
    ],
)
def test_mistakes_name_their_cure(defaults, call, message):
    X, y = (part[:800] for part in defaults)
    with pytest.raises(ValueError, match=message):
        call(select(X, y), X, y)


def test_the_report_has_the_effects_and_the_check_as_text(defaults, tmp_path):
    X, y = defaults
    X = X.assign(grade=X["grade"].replace("A", "<script>$A$")).rename(columns={"income": "<b>income"})
    selection = select(X, y)
    selection.report(tmp_path / "report.html", check=selection.check(X, y))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<td>&lt;script&gt;$A$</td>" in page
    assert "<script" not in page
    assert "<b>" not in page
    assert page.count("<img") == 2
    assert "Holds: 4." in page


def test_a_report_on_a_thousand_columns_is_small(rng, tmp_path):
    shared = rng.normal(size=400)
    X = pd.DataFrame(shared[:, None] + rng.normal(size=(400, 1000))).add_prefix("a rather long name of a measurement ")
    y = pd.qcut(shared, 4, labels=False)
    selection = select(X, y)
    selection.report(tmp_path / "report.html", check=selection.check(X, y))
    assert len(selection.accepted) == 1000
    assert (tmp_path / "report.html").stat().st_size < 2e6
