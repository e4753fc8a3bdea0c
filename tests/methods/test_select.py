import dataclasses
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import target_permutation_importances as tpi

from .. import plain_statistics
from ..helpers import QUICK, Correlation, small


@pytest.fixture
def graded(rng):
    """Effects from strong to none, and a constant column."""
    X = np.c_[rng.normal(size=(200, 11)), np.ones(200)]
    return X, X[:, :6] @ [2, 2, 0.6, 0.5, 0.3, 0.2] + rng.normal(size=200)


@pytest.mark.parametrize(
    ("shuffle", "pairing"), [("rows", 0), ("circular", 1.5), ("within_groups", 1), ("between_groups", 1)]
)
def test_one_stage_against_a_plain_calculation(graded, shuffle, pairing):
    groups = np.arange(200) % 20 if "groups" in shuffle else None
    selection = tpi.select(
        *graded, small("lightgbm", regression=True, n_estimators=20), shuffle=shuffle, groups=groups, progress=False
    )
    real, shadow = selection.history.to_numpy(), selection.shadow_history.to_numpy()
    expected, table = plain_statistics.shadow_test(real, shadow, pairing), selection.table.sort_values("feature")
    assert real.shape == (39, 12)
    for column in ("score", "p_fwer", "p_fdr"):
        np.testing.assert_allclose(table[column], expected[column], atol=1e-12)
    np.testing.assert_allclose(table[["importance", "shadow_importance"]].T, [real.mean(axis=0), shadow.mean(axis=0)])
    assert selection.accepted == list(np.flatnonzero(table["p_fwer"] <= 0.05))
    assert selection.tentative == list(np.flatnonzero((table["p_fwer"] > 0.05) & (table["p_fdr"] <= 0.1)))


def test_two_stages_against_a_plain_calculation(graded):
    selection = tpi.select(*graded, tpi.Forest(), progress=False)
    real, shadow = selection.history.to_numpy(), selection.shadow_history.to_numpy()
    first = plain_statistics.shadow_test(real[:39], shadow[:39])
    again = first["p_fwer"] > 0.025
    np.testing.assert_array_equal(np.isnan(real[39:]), np.tile(~again, (39, 1)))
    second = plain_statistics.shadow_test(real[39:, again], shadow[39:, again])
    assert second["p_fwer"].min() == 0.025

    p_fwer, shares = first["p_fwer"], first["shares"] / 0.2
    p_fwer[again], shares[again] = (
        np.minimum(p_fwer[again], second["p_fwer"]),
        np.minimum(shares[again], second["shares"] / 0.8),
    )
    table = selection.table.sort_values("feature")
    np.testing.assert_allclose(table["p_fwer"], np.minimum(2 * p_fwer, 1))
    np.testing.assert_allclose(table["p_fdr"], plain_statistics.benjamini_hochberg(shares))


def test_shadows_share_one_shuffle_and_swap_places(data):
    X, y = data
    calls = Correlation.record()
    tpi.select(X.to_numpy(), y, Correlation(), progress=False)
    swaps = []
    for call in calls:
        left, right = np.split(call["X"], 2, axis=1)
        swapped = (right == X.to_numpy()).all(axis=0)
        np.testing.assert_array_equal(np.where(swapped, right, left), X)
        assert set(map(tuple, np.where(swapped, left, right))) == set(map(tuple, X.to_numpy()))
        swaps.append(swapped)
    assert 0.35 < np.mean(swaps) < 0.65
    assert len({call["seed"] for call in calls}) == 39


def sorted_text(rng):
    y = np.sort(rng.integers(2, size=100))
    return (
        pd.DataFrame({k: rng.integers(k, size=100).astype(str) for k in (2, 5, 30, 80, 10_000)}),
        y,
        tpi.Forest(n_estimators=10),
    )


NOISE = {
    "forest": lambda rng: (rng.normal(size=(100, 8)), rng.normal(size=100), tpi.Forest(n_estimators=10)),
    "sorted text": sorted_text,
    "deep LightGBM": lambda rng: (
        rng.normal(size=(60, 5)),
        rng.normal(size=60),
        lightgbm.LGBMRegressor(n_estimators=3, num_leaves=60, min_child_samples=1, n_jobs=1),
    ),
}


@pytest.mark.parametrize("kind", NOISE)
def test_no_model_gives_noise_a_head_start(kind):
    """A coarse guard on the trials. The rate itself is held in tests/stats, on thousands of draws."""
    samples = (NOISE[kind](np.random.default_rng([seed, 5])) for seed in range(25))
    errors = sum(bool(tpi.select(*sample, **QUICK).accepted) for sample in samples)
    assert stats.binomtest(errors, 25, 0.1, alternative="greater").pvalue > 0.02


def test_a_subclass_of_the_forest_keeps_the_second_stage(graded):
    class Own(tpi.Forest):
        pass

    own, plain = (tpi.select(*graded, kind(n_estimators=20), progress=False) for kind in (Own, tpi.Forest))
    assert len(own.history) == 78
    pd.testing.assert_frame_equal(own.table, plain.table)


@given(
    st.sampled_from([tpi.select, tpi.boruta]),
    st.lists(st.text(max_size=3) | st.integers(-5, 5), min_size=1, max_size=5, unique=True),
    st.integers(0, 99),
)
def test_each_column_gets_one_decision_whatever_its_name(method, names, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, len(names)))
    y, frame = X[:, 0] + rng.normal(size=40), pd.DataFrame(X.copy(), columns=names)
    plain, named = (method(given, y, tpi.Forest(n_estimators=10), alpha=0.2, progress=False) for given in (X, frame))
    assert sorted(plain.accepted + plain.tentative + plain.rejected) == list(range(len(names)))
    assert [names[j] for j in plain.table["feature"]] == list(named.table["feature"])
    pd.testing.assert_frame_equal(plain.table.iloc[:, 1:], named.table.iloc[:, 1:])
    np.testing.assert_array_equal(frame, X)
    if method is tpi.select:
        assert plain.table[["p_fwer", "p_fdr"]].stack().between(0, 1, inclusive="right").all()


def test_the_number_of_trials(data):
    assert len(tpi.select(*data, Correlation(), alpha=0.02, progress=False).history) == 99
    assert "b" in tpi.select(*data, n_trials=19, progress=False).accepted  # Enough for one stage
    with pytest.raises(ValueError, match="at least 19 trials"):
        tpi.select(*data, n_trials=18)


@pytest.mark.parametrize(
    "wrong",
    [{"alpha": 5}, {"fdr": -1}, {"n_trials": 40.5}, {"random_state": -1}, {"importance": "gain"}, {"shuffle": "time"}],
)
def test_a_bad_option_is_named(data, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        tpi.select(*data, **wrong)


def test_the_seed_decides_the_result(data):
    first, same, other, fresh = (tpi.select(*data, random_state=seed, **QUICK).history for seed in (3, 3, 4, None))
    assert first.equals(same)
    assert not first.equals(other)
    assert not first.equals(fresh)


def test_a_selection_is_ordered_frozen_and_small(graded):
    X, y = graded
    selection = tpi.select(X, y, progress=False)
    table = selection.table
    assert list(table) == [
        "feature",
        "decision",
        "score",
        "importance",
        "shadow_importance",
        "p_fwer",
        "p_fdr",
        "found_by",
        "partner",
        "direction",
    ]
    order = table.assign(
        decision=table["decision"].map(["accepted", "tentative", "rejected"].index), score=-table["score"]
    )
    assert order.set_index(["decision", "score"]).index.is_monotonic_increasing
    with pytest.raises(dataclasses.FrozenInstanceError):
        selection.accepted = []
    selection.accepted.clear()
    assert selection.transform(X, tentative=True).shape[1] == len(selection.accepted + selection.tentative) > 1
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(selection)).table, table)
    assert X[:, 0].tobytes() not in pickle.dumps(selection)
    assert len(pickle.dumps(selection)) < X.nbytes


def test_what_a_selection_says_of_itself(data):
    X, y = data
    selection = tpi.select(X.rename(columns={"b": "<b>&"}), y, progress=False)
    for text in (repr(selection), selection._repr_html_()):
        assert all(
            part in text
            for part in (f"{len(selection.accepted)} accepted", "FWER 5%", "FDR 10%", "(classification)", "2 classes")
        )
    assert "<td>&lt;b&gt;&amp;</td>" in selection._repr_html_()
    assert "approximate" in repr(tpi.select(X, y, shuffle="circular", **QUICK))
    assert "Error rate: none" in repr(tpi.boruta(X, y, progress=False))
