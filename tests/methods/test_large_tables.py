"""Tables that are scanned in shards, with a null from a sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import target_permutation_importances as tpi
from target_permutation_importances._evidence import plan
from target_permutation_importances._stats.many_levels import log_p_of_levels

ROWS = 60_000


def select(X, y, **options):
    # So small a level leaves the noise columns out at any seed but a few.
    return tpi.select(X, y, alpha=0.01, progress=False, **options)


@pytest.fixture
def million(rng):
    return rng.standard_normal((4, 1_000_000), np.float32).T


def test_a_tiny_effect_in_a_million_rows(million, rng):
    result = select(million, 0.006 * million[:, 1] + rng.normal(size=len(million)))
    assert result.accepted == [1]
    assert "the null was drawn on a sample" in str(result)


def test_a_level_that_200_of_a_million_rows_have(million, rng):
    rows = rng.choice(len(million), 200, replace=False)
    codes, y = rng.integers(1, 9, len(million)), rng.normal(size=len(million))
    codes[rows] = 0
    y[rows] += 0.5
    X = pd.DataFrame(million).assign(shop=pd.Categorical(codes), other=pd.Categorical(rng.permutation(codes)))
    assert select(X, y).accepted == ["shop"]


def test_an_event_that_200_of_a_million_rows_have(million, rng):
    risks = np.exp(0.5 * million[:, 2], dtype=float)
    y = np.zeros(len(million), bool)
    y[rng.choice(len(million), 200, replace=False, p=risks / risks.sum())] = True
    assert select(million, y).accepted == [2]


def test_a_pair_that_the_sample_alone_would_miss(million, rng):
    result = select(million, 0.008 * million[:, 0] * million[:, 3] + rng.normal(size=len(million)))
    assert sorted(result.accepted) == [0, 3]


@pytest.mark.parametrize("n_rows", [30_000, ROWS])
def test_a_column_that_sets_the_weights_beside_strong_ones(rng, n_rows):
    for _ in range(4):
        X = rng.normal(size=(n_rows, 6))
        weights = np.exp(X[:, 2])
        y = 4 * X[:, 0] + 2 * X[:, 1] + (rng.exponential(size=n_rows) - 1) / np.sqrt(weights)
        assert sorted(select(X, y, sample_weight=weights).accepted) == [0, 1]


def questions(rng, X):
    risks, years = np.exp(0.3 * X[:, 0]), np.exp(X[:, 1])
    lifetimes = rng.exponential(size=len(X)) / risks
    return {
        "numbers": (X[:, 0] + rng.normal(size=len(X)), {}),
        "classes": (np.digitize(X[:, 0] + rng.normal(size=len(X)), [-1, 1]).astype(str), {}),
        "weights": (X[:, 0] + rng.normal(size=len(X)), {"sample_weight": years}),
        "counts": (rng.poisson(risks * years), {"exposure": years}),
        "survival": (np.minimum(lifetimes, years), {"event": lifetimes < years}),
    }


@pytest.mark.parametrize("question", ["numbers", "classes", "weights", "counts", "survival"])
def test_shards_agree_with_a_scan_that_shuffles_all_rows(rng, question, monkeypatch):
    X = rng.normal(size=(ROWS, 4))
    y, options = questions(rng, X)[question]
    in_shards = select(X, y, **options)
    monkeypatch.setattr(plan, "FEWEST_ROWS", np.inf)
    whole = select(X, y, **options)
    assert in_shards.accepted == whole.accepted == [0]
    assert list(in_shards.table["direction"]) == list(whole.table["direction"])
    pd.testing.assert_frame_equal(in_shards.effects, whole.effects, rtol=0.01, atol=1e-3)


def test_threads_change_nothing(rng):
    X = rng.normal(size=(150_000, 4))
    y = X[:, 0] + 0.1 * X[:, 1] * X[:, 2] + rng.normal(size=len(X))
    pd.testing.assert_frame_equal(select(X, y, n_jobs=2).table, select(X, y).table, check_exact=True)


def test_progress_is_shown_by_rows(rng, capsys):
    X = rng.normal(size=(ROWS, 3))
    tpi.select(X, X[:, 0] + rng.normal(size=ROWS))
    shown = capsys.readouterr().err
    assert "Scanning, round 1" in shown
    assert "/60.0k" in shown


@pytest.mark.parametrize("share_of_events", [0.5, 0.01])
def test_the_p_value_of_many_levels_is_no_smaller_than_uniform(rng, share_of_events):
    sizes = np.maximum(rng.poisson(300 / np.sqrt(np.arange(1, 1001))), 1)
    deviation = np.sqrt(share_of_events * (1 - share_of_events))
    high, low = (1 - share_of_events) / deviation, -share_of_events / deviation
    lopsidedness = np.array([(high + low) ** 2])
    p_values = []
    for events in rng.binomial(sizes, share_of_events, (2000, len(sizes))):
        sums, squares = events * high + (sizes - events) * low, events * high**2 + (sizes - events) * low**2
        log_p = log_p_of_levels(
            sums[np.newaxis], squares[np.newaxis], sizes.astype(float), lopsidedness=lopsidedness, fourth_powers=None
        )
        p_values.append(np.exp(-log_p))
    for level in (0.05, 0.005):
        n_below = np.count_nonzero(np.array(p_values) < level)
        assert n_below <= stats.binom.ppf(0.99, len(p_values), level)
    assert np.count_nonzero(np.array(p_values) < 0.05) >= 20  # Nor is it useless.
