"""The search of `shortlist` is short and steady, and keeps what a model's own importances hide."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import target_permutation_importances as tpi
from target_permutation_importances._evidence.subsets.noise import FoldScores
from target_permutation_importances._evidence.subsets.sizing import SizeRule

from ..helpers import LeastSquares, LeastSquaresWithCoefficients, shortlist, small

LINEAR = LeastSquaresWithCoefficients()


class Misleading(LeastSquares):
    """Its importances only tell the order of the columns. It counts its fits."""

    n_fits = 0

    def fit(self, X, y):
        super().fit(X, y)
        self.feature_importances_ = np.arange(1.0, X.shape[1] + 1)
        Misleading.n_fits += 1


def test_it_starts_from_the_signals_and_takes_under_a_hundred_fits(rng, monkeypatch):
    monkeypatch.setattr(Misleading, "n_fits", 0)
    X = rng.normal(size=(600, 100))
    assert sorted(shortlist(X, X[:, :3].sum(axis=1) + rng.normal(size=600), Misleading()).features) == [0, 1, 2]
    assert Misleading.n_fits < 100


def test_the_model_adds_what_the_signals_lack(rng):
    X = rng.normal(size=(1500, 25))
    y = X[:, 0] + 3 * (X[:, 1:5] > -0.3).all(axis=1) + 0.3 * rng.normal(size=1500)
    model = small("lightgbm", regression=True, n_estimators=40, max_depth=5, learning_rate=0.3)
    assert sorted(shortlist(X, y, model).features) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("noise", [1e-2, 1e-5])
def test_near_copies_stay_together_only_if_their_difference_matters(rng, noise):
    start, other, faint, *errors = rng.normal(size=(8, 800))
    X = pd.DataFrame({f"copy {number}": start + noise * errors[number] for number in range(3)})
    X = X.assign(other=other, faint=faint)
    features = shortlist(X, 3 * start + other + 0.5 * faint + errors[3], LINEAR).features
    assert [name[:5] for name in features] == ["copy ", "other", "faint"]
    X = X.assign(opening=10 * errors[0], closing=10 * errors[0] + 0.1 * errors[4])
    assert sorted(shortlist(X, errors[4] + other + 0.3 * errors[3], LINEAR).features) == ["closing", "opening", "other"]


def test_a_rounded_total_does_not_crowd_out_a_faint_column(rng):
    X = pd.DataFrame(rng.normal(size=(2000, 4)), columns=["a", "b", "c", "faint"])
    X["total"] = (X["a"] + X["b"] + X["c"]).round(4)
    y = X["total"] + 0.25 * X["faint"] + rng.normal(size=2000)
    assert shortlist(X, y, LINEAR).features == ["total", "faint"]


def test_among_many_related_columns_the_tentative_ones_are_doubted():
    """There, a tenth of false discoveries is most of the noise."""
    rng = np.random.default_rng(2)
    causes = rng.normal(size=(800, 6))
    X = np.c_[causes[:, np.arange(90) % 6] + 0.1 * rng.normal(size=(800, 90)), rng.normal(size=(800, 20))]
    y = causes.sum(axis=1) + 2 * rng.normal(size=800)
    assert max(tpi.select(X, y, progress=False).tentative) >= 90
    result = shortlist(X, y, small("lightgbm", True, n_estimators=30, max_depth=-1))
    assert {column % 6 for column in result.features} == set(range(6))
    assert max(result.features + result.at(16)) < 90


def test_a_rare_flag_is_kept(rng):
    X = rng.normal(size=(12_000, 14))
    X[:, 5] = np.arange(12_000) % 1000 == 7
    assert sorted(shortlist(X, X[:, 0] + 15 * X[:, 5] + rng.normal(size=12_000), Ridge(0.1)).features) == [0, 5]


def test_the_size_is_steady_where_the_curve_is_flat():
    sizes = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        causes = rng.normal(size=(500, 4))
        X = np.c_[causes, causes @ rng.normal(size=(4, 20)) + rng.normal(size=(500, 20))]
        result = shortlist(X, causes.sum(axis=1) + 2 * rng.normal(size=500), small("lightgbm", True, learning_rate=0.5))
        sizes.append(len(result.features))
    assert max(sizes) <= 2 * min(sizes) <= 16


def chosen_size(losses, *, noise, n_supported, n_trusted=40):
    rng = np.random.default_rng(0)
    scores = {
        size: FoldScores(np.full(3, -loss), -loss + noise * rng.normal(size=(3, 200))) for size, loss in losses.items()
    }
    trusted = [size for size in losses if size <= n_trusted]
    return SizeRule(scores=scores, tolerance=None, n_supported=n_supported, trusted=trusted, must_be_clear=False).size()


FLAT = {0: 200, 1: 130, 2: 112, 4: 100, 6: 100, 8: 100, 12: 100, 16: 100, 26: 100, 40: 100}


def test_a_lucky_point_does_not_decide_the_size():
    assert chosen_size(FLAT | {26: 97}, noise=3, n_supported=4) in (4, 6)
    assert chosen_size(FLAT | {2: 100}, noise=3, n_supported=4) == 4


def test_a_clear_point_does():
    assert chosen_size(FLAT | {26: 97}, noise=0.1, n_supported=4) == 26
    assert chosen_size(FLAT | {2: 100}, noise=0.1, n_supported=4) == 2


def test_a_size_that_is_clearly_below_all_columns_is_not_the_answer():
    """The noise of the best point would hide that."""
    rng = np.random.default_rng(0)
    losses, noises = {0: 200, 4: 110, 8: 100, 16: 99, 40: 100}, {16: 20}
    scores = {
        size: FoldScores(np.full(3, -loss), -loss + noises.get(size, 1) * rng.normal(size=(3, 200)))
        for size, loss in losses.items()
    }
    rule = SizeRule(scores=scores, tolerance=None, n_supported=4, trusted=[0, 4], must_be_clear=False)
    assert rule.alike() == [8, 16, 40]
    assert rule.size() > 4


def test_many_small_gains_make_a_long_list():
    slow = {0: 300} | {size: 100 + 200 / size for size in (4, 6, 8, 12, 16, 26, 40)}
    assert chosen_size(slow, noise=3, n_supported=4) == 40


def test_where_the_leaders_are_no_use_the_list_is_as_long_as_select_bears_out():
    weak = {0: 102, 1: 103, 2: 103, 4: 101, 8: 100, 16: 100.5, 40: 100}
    assert chosen_size(weak, noise=3, n_supported=2, n_trusted=16) == 16
