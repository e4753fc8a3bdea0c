"""`select` without a model: the scan and the pairs."""

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import target_permutation_importances as tpi
from benchmarks.scenarios import OF_THE_SCAN, SCENARIOS
from target_permutation_importances._execution.progress import Progress


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def simulate(scenario, repeats):
    for seed in range(repeats):
        sample = (SCENARIOS | OF_THE_SCAN)[scenario](np.random.default_rng([seed, 5]))
        options = {"shuffle": sample.shuffle, "groups": sample.groups, "sample_weight": sample.weights}
        yield sample, set(select(sample.X, sample.y, random_state=seed, **options).accepted)


@pytest.fixture
def shapes(rng):
    X = pd.DataFrame(
        rng.normal(size=(1500, 9)),
        columns=["up", "down", "curve", "step", "missing", "left", "right", "levels", "noise"],
    )
    y = X["up"] - X["down"] + 0.5 * X["curve"] ** 2 + 3 * (X["step"] > 1.8) + 1.5 * (X["missing"] > 1)
    y += np.sign(X["left"] * X["right"]) + (X["levels"] * 9).round() % 2 + rng.normal(size=1500)
    X["missing"] = X["noise"].sample(frac=1, random_state=0).set_axis(X.index).mask(X["missing"] > 1)
    return X.assign(levels=(X["levels"] * 9).round().astype(str), constant=1), y


def test_the_table_says_how_each_column_was_found(shapes):
    selection = select(*shapes)
    table = selection.table.set_index("feature")
    assert selection.rejected == ["noise", "constant"]
    found = table.loc[selection.accepted]
    assert list(found["found_by"]) == ["trend", "trend", "curve", "step", "missing", "pair", "pair", "levels"]
    assert list(found["direction"]) == ["up", "down", "none", "up", "none", "none", "none", "none"]
    assert table["partner"].dropna().to_dict() == {"left": "right", "right": "left"}
    assert table.loc[selection.rejected, "found_by"].isna().all()
    assert table["p_fwer"].min() <= 0.01
    assert "≤0.0" in repr(selection)
    assert "≤0.0" in selection._repr_html_()
    assert selection.history.notna().all(axis=None)


@pytest.mark.parametrize("alpha", [0.01, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_decisions_follow_from_the_p_values(alpha, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 12))
    table = select(X, X @ np.linspace(0, 0.5, 12) + rng.normal(size=200), alpha=alpha).table
    expected = np.select([table["p_fwer"] <= alpha, table["p_fdr"] <= 0.1], ["accepted", "tentative"], "rejected")
    assert list(table["decision"]) == list(expected)
    assert {"accepted", "rejected"} <= set(expected)
    assert (table["p_fdr"] <= table["p_fwer"]).all()
    assert table["p_fwer"].between(0, 1, inclusive="right").all()


@pytest.mark.parametrize(
    ("scenario", "least_recall"),
    [
        ("reference", 0.8),
        ("XOR", 1),
        ("products", 0.9),
        ("three-way XOR", 1),
        ("large claims", 1),
        ("Simpson", 1),
        ("heavy tails", 0.5),
        ("multiclass", 0.9),
        ("AR(1), signal", 0.7),
        ("5 ordered classes", 1),
        ("zero-inflated target, rare amounts", 1),
        ("2% target, rare amounts", 0.75),
        ("flipping category", 1),
        ("high order", 0.75),
    ],
)
def test_signals_are_found_and_noise_is_not(scenario, least_recall):
    results = list(simulate(scenario, 4))
    recalls = [np.mean([j in accepted for j in sample.counted or sample.relevant]) for sample, accepted in results]
    assert np.mean(recalls) >= least_recall
    assert sum(len(accepted - set(sample.relevant)) for sample, accepted in results) <= 1


@pytest.mark.parametrize(
    "scenario", ["weighted noise", "weighted noise, by both", "twelve rows", "between groups, noise", "AR(1), noise"]
)
def test_noise_that_misleads_a_plain_shuffle(scenario):
    errors = sum(bool(accepted) for _, accepted in simulate(scenario, 25))
    assert stats.binomtest(errors, 25, 0.05, alternative="greater").pvalue > 0.02


def test_categories_take_part_in_pairs(rng):
    X = pd.DataFrame({"a": rng.choice(list("pqr"), 600), "b": rng.choice(list("pqr"), 600), "noise": rng.random(600)})
    table = select(X, (X["a"] == X["b"]) ^ (rng.random(600) < 0.1)).table
    assert table.set_index("feature")["partner"].dropna().to_dict() == {"a": "b", "b": "a"}


def test_a_category_that_is_stored_as_numbers_does_too(rng):
    X = np.column_stack([rng.integers(4, size=1000), rng.normal(size=(1000, 30))])
    assert select(X, np.isin(X[:, 0], [0, 3]) * 2 * X[:, 1] - X[:, 1] + rng.normal(size=1000)).accepted == [0, 1]


def test_the_simplest_look_that_accepts_a_column_gets_the_credit(real_data):
    X, y = real_data("ames")
    flags = pd.get_dummies(X.select_dtypes(exclude="number"))
    table = select(flags, y, shuffle="rows").table.set_index("feature")
    p_values = flags.apply(lambda flag: stats.spearmanr(flag, y).pvalue)
    is_plain = (p_values < 1e-7) & (flags.sum() >= 30)
    assert is_plain.sum() > 80
    assert set(table["found_by"][is_plain[is_plain].index]) == {"trend"}


def test_p_fwer_does_not_depend_on_alpha(rng):
    X = rng.normal(size=(400, 25))
    y = X[:, :12] @ np.geomspace(1, 0.08, 12) + rng.normal(size=400)
    strict, usual, loose = (
        select(X, y, alpha=alpha).table.set_index("feature")["p_fwer"] for alpha in (0.01, 0.05, 0.2)
    )
    pd.testing.assert_series_equal(usual.sort_index(), loose.sort_index())
    assert usual.between(0.01, 0.9).any()
    assert ((strict - usual).abs() <= 0.005 + 3 * np.sqrt(strict / 640)).all()


def test_importance_is_the_share_of_variance_that_the_bins_explain(rng):
    X = pd.DataFrame({"a": rng.integers(6, size=900), "b": rng.integers(40, size=900).astype(str), "constant": 1})
    y = pd.Series(X["a"] % 3 + rng.random(900))
    selection = select(X, y)
    table = selection.table.set_index("feature")
    for name, freedom in (("a", 5), ("b", 39), ("constant", 0)):
        assert table["importance"][name] == pytest.approx(
            y.groupby(X[name]).transform("mean").var() / y.var(), abs=1e-4
        )
        assert table["shadow_importance"][name] == pytest.approx(freedom / 899, rel=0.35)
    assert selection.history.shape == selection.shadow_history.shape == (20, 3)
    assert (selection.history.nunique() == 1).all()
    np.testing.assert_allclose(selection.shadow_history.mean()[table.index], table["shadow_importance"])


def test_on_few_rows_the_pairs_are_left_out(data):
    selection = select(data[0][:40], data[1][:40])
    assert selection.accepted == ["b"]
    assert "Left out: pairs (fewer than 50 rows)" in repr(selection)
    assert selection.table["importance"].notna().all()


def test_weights_decide_whose_signal_counts(rng):
    X, is_first = rng.normal(size=(600, 3)), np.arange(600) % 2 == 0
    y = np.where(is_first, X[:, 0], X[:, 1]) + rng.normal(size=600)
    assert select(X, y, sample_weight=np.where(is_first, 1, 1e-4)).accepted == [0]


@pytest.mark.parametrize("given", [{"model": tpi.Forest()}, {"n_trials": 39}, {"importance": "model"}])
def test_these_arguments_ask_for_the_shadow_test(data, given):
    assert "shadow test" in repr(select(*data, **given))
    assert "Method: scan" in repr(select(*data))


def test_all_rows_count_on_any_number_of_workers(rng):
    X = rng.standard_normal((150_000, 3), np.float32)
    y = 0.016 * X[:, 1] + rng.normal(size=len(X))  # Six deviations
    one, two = (select(X, y, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.accepted == [1]
    pd.testing.assert_frame_equal(one.table, two.table, check_exact=True)


def test_the_display_says_when_kernels_compile(capsys):
    with Progress(is_shown=True, watches_compiler=True):
        assert "Compiling" not in capsys.readouterr().err
        numba.njit(lambda: 1)()
    assert "Compiling, once per install..." in capsys.readouterr().err


def test_a_nearly_constant_column_does_not_borrow_the_effect_of_a_partner(rng):
    strong = rng.normal(size=1000)
    flags = np.eye(1000)[np.argsort(np.abs(strong))[:10]]  # Each is set in one row, where `strong` is near its middle.
    result = tpi.select(np.column_stack([strong, *flags]), strong + rng.normal(size=1000), progress=False)
    assert result.accepted == [0]
