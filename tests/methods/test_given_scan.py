"""With given columns the scan is the same scan: its rounds, its step, its sizes and its containers. And the guard."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import target_permutation_importances as tpi
from benchmarks.conditional_scenarios import SCENARIOS
from target_permutation_importances._data.sharded import examples


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def accepted_in(n_data_sets, make):
    """All that is accepted, over data sets of `make(rng)`, which gives X, y and the options."""
    data_sets = (make(np.random.default_rng([seed, 26])) for seed in range(n_data_sets))
    return [column for X, y, options in data_sets for column in select(X, y, **options).accepted]


@pytest.mark.parametrize("effect", [lambda X: 5 * X[:, 1] + 0.15 * X[:, 0], lambda X: 1.5 * (X[:, 0] > 2.2)])
def test_a_given_column_of_noise_costs_neither_the_rounds_nor_the_step(effect):
    def make(rng):
        X = rng.normal(size=(2000, 20))
        return X, effect(X) + rng.normal(size=2000), {"given": [19]}

    found = accepted_in(6, make)
    assert found.count(0) >= 5
    assert sum(column > 1 for column in found) <= 1


def test_columns_that_set_only_the_spread_are_left_out():
    def make(rng):
        X = rng.normal(size=(1000, 10))
        return X, X[:, 0] + np.abs(X[:, 1] * X[:, 2]) * rng.normal(size=1000), {"given": [0]}

    assert len(accepted_in(25, make)) <= 3


@pytest.mark.parametrize("scenario", ["a fine checkerboard", "the sine of a sum of four"])
def test_where_the_adjustment_has_failed_the_note_says_so(scenario, tmp_path):
    sample = SCENARIOS[scenario](np.random.default_rng(26))
    selection = select(sample.X, sample.y, **sample.options)
    assert set(selection.accepted) <= set(sample.relevant)
    failed = selection.table[selection.table["note"].fillna("").str.contains("adjustment failed")]
    assert len(failed) > 0
    assert "accepted" not in set(failed["decision"])
    selection.report(tmp_path / "report.html")
    assert "Not accepted, since the adjustment failed" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_tall_table_has_the_guard_too_and_keeps_a_column_that_needs_none(rng):
    Z, own = rng.normal(size=(60_000, 4)), rng.normal(size=(60_000, 4))
    pattern = 0.5 * np.sin(Z @ [1, -1, 1, -1])
    X = np.column_stack([own[:, 0], own[:, 1:] + pattern[:, np.newaxis], Z])
    selection = select(X, pattern + 0.04 * own[:, 0] + rng.normal(size=60_000), given=[4, 5, 6, 7])
    assert selection.accepted == [0]


@pytest.mark.parametrize("n_rows", [1500, 60_000])
def test_a_file_that_is_sorted_by_the_target_changes_nothing(rng, n_rows):
    level, X = rng.integers(5, size=n_rows), rng.normal(size=(n_rows, 5))
    y = np.array([0, 2, 1, 4, 0])[level] + 7 / np.sqrt(n_rows) * X[:, 0] + rng.normal(size=n_rows)
    X, in_order = np.column_stack([X, level]), np.argsort(y)
    mixed, sorted_ = (select(X[rows], y[rows], given=[5], alpha=0.01) for rows in (slice(None), in_order))
    assert mixed.accepted == sorted_.accepted == [0]
    assert sorted_.table["score"][0] == pytest.approx(mixed.table["score"][0], rel=0.1)


@pytest.mark.parametrize("container", [lambda frame: frame, lambda frame: pl.from_pandas(frame).lazy()])
@pytest.mark.parametrize("share_alone", [0, 0.3])
def test_a_declared_category_of_numeric_ids_is_a_category(rng, container, share_alone):
    ids = np.r_[np.arange(500).repeat(2), 500 + np.arange(int(1000 * share_alone))]
    level, own = rng.normal(size=ids.max() + 1)[ids], rng.normal(size=(len(ids), 4))
    frame = pd.DataFrame(own + level[:, np.newaxis], columns=["real", "a", "b", "c"])
    frame = frame.assign(id=pd.Categorical(ids.astype(str)), y=2 * level + 0.4 * own[:, 0] + rng.normal(size=len(ids)))
    assert select(container(frame), "y", given=["id"]).accepted == ["real"]


def test_one_far_whole_number_is_named(rng):
    X = pd.DataFrame(rng.normal(size=(3000, 3)))
    with pytest.raises(ValueError, match=r"-32768.* at position 7"):
        select(X, (5 + X[0] + X[1]).mask(X.index == 7, -32768), given=[0])


def test_a_heavy_tail_is_no_such_row(rng):
    X = rng.normal(size=(3000, 3))
    for _ in range(5):
        y = np.exp(X[:, 1] / 2 + 1.5 * rng.normal(size=3000))
        y[y.argmax()] *= 4
        assert 2 not in select(X, y, given=[0]).accepted


@pytest.mark.parametrize("base", ["numbers", "levels"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_small_move_beside_a_large_given_value_is_found(rng, base, is_lazy):
    shop, moves = rng.integers(12, size=2000), rng.normal(size=(2, 2000))
    start = rng.normal(1000, 100, 2000) if base == "numbers" else rng.normal(1000, 100, 12)[shop]
    frame = pd.DataFrame({"open": start if base == "numbers" else shop.astype(str)})
    frame = frame.assign(close=start + moves[0], other=start + moves[1], y=0.3 * moves[0] + rng.normal(size=2000))
    selection = select(pl.from_pandas(frame).lazy() if is_lazy else frame, "y", given=["open"])
    assert selection.accepted == ["close"]
    assert selection.table["note"].isna().all()


@pytest.mark.parametrize("n_rows", [20_000, 120_000])
def test_the_effects_of_a_confounded_column_cover_the_truth(n_rows):
    covered = []
    for seed in range(3):
        z, own, noise = np.random.default_rng([seed, 11]).normal(size=(3, n_rows))
        x = 0.9 * z + 0.44 * own
        effects = select(pd.DataFrame({"x": x, "z": z}), x + z + noise, given=["z"]).effects
        truth = [part.mean() + z.mean() for part in np.split(np.sort(x), effects["rows"].cumsum()[:-1])]
        covered += list((effects["low"] <= truth) & (truth <= effects["high"]))
    assert np.mean(covered) >= 0.8


def test_an_array_beyond_the_sample_and_a_lazy_table_agree(rng, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 20_000)
    z, own = rng.normal(size=60_000), rng.normal(size=(3, 60_000))
    frame = pd.DataFrame({"z": z, "weak": z**2 + own[0], "proxy": z**2 + own[1], "row": np.arange(60_000)})
    frame["y"] = z**2 + 0.03 * own[0] + own[2]
    in_memory, lazy = (select(table, "y", given=["z"]) for table in (frame, pl.from_pandas(frame).lazy()))
    assert in_memory.accepted == lazy.accepted == ["weak"]
    pd.testing.assert_frame_equal(in_memory.effects, lazy.effects, rtol=1e-4)


def test_too_many_terms_are_refused_with_the_limit(rng):
    X = pd.DataFrame(rng.integers(40, size=(9000, 60))).astype("category").assign(x=rng.normal(size=9000))
    with pytest.raises(ValueError, match="take 2,340 terms, and the limit is 2,000"):
        select(X, rng.normal(size=9000), given=range(60))


def test_a_huge_rate_on_a_tiny_weight_is_no_stray_row():
    rng = np.random.default_rng(9)
    X, weights = rng.normal(size=(1000, 4)), rng.uniform(0.5, 1, 1000)
    rates = 5 + X[:, 0] + rng.normal(size=1000)
    rates[0], weights[0] = 1000, 0.001
    assert select(X, rates, sample_weight=weights, given=[3]).accepted == [0]
    weights[0] = 1
    with pytest.raises(ValueError, match="at position 0"):
        select(X, rates, sample_weight=weights, given=[3])
