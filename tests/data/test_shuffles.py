"""Rows that are not independent."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import target_permutation_importances as tpi
from benchmarks.scenarios import SCENARIOS
from target_permutation_importances._data.shuffles import Shuffle

from ..helpers import GENERAL, QUICK, Correlation, chosen, each_once, small

GROUPS = np.arange(120) % 12
group_sizes = st.lists(st.integers(1, 9), min_size=2, max_size=25)


def scattered(sizes, seed):
    rng = np.random.default_rng(seed)
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), rng


@given(group_sizes, st.integers(0, 99))
def test_within_groups_permutes_each_group(sizes, seed):
    groups, rng = scattered(sizes, seed)
    order = Shuffle("within_groups", len(groups), groups).draw(rng)
    assert sorted(order) == list(range(len(groups)))
    np.testing.assert_array_equal(groups[order], groups)


@given(group_sizes, st.integers(0, 99))
def test_between_groups_hands_out_whole_groups_in_order(sizes, seed):
    groups, rng = scattered(sizes, seed)
    order = Shuffle("between_groups", len(groups), groups).draw(rng)
    donors = [groups[order[groups == group][0]] for group in range(len(sizes))]
    assert sorted(donors) == list(range(len(sizes)))
    for group, donor in enumerate(donors):
        np.testing.assert_array_equal(order[groups == group], np.resize(np.flatnonzero(groups == donor), sizes[group]))


def test_donors_are_of_similar_size(rng):
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    shuffle = Shuffle("between_groups", len(groups), groups)
    donors = np.array([groups[shuffle.draw(rng)] for _ in range(80)])
    assert (donors // 5 == groups // 5).all()
    assert set(donors[:, 0]) == {0, 1, 2, 3, 4}


def test_circular_uses_every_offset(rng):
    orders = {tuple(Shuffle("circular", 4).draw(rng)) for _ in range(50)}
    assert orders == {(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2)}


def test_held_out_rows_follow_the_shuffle(rng):
    train, test = Shuffle("circular", 10).split(rng)
    assert (list(train), list(test)) == (list(range(7)), [7, 8, 9])
    train, test = Shuffle("within_groups", 120, GROUPS).split(rng)
    assert (len(set(GROUPS[train])), len(set(GROUPS[test]))) == (8, 4)
    train, test = Shuffle("rows", 41).split(rng, np.repeat([0, 1, 2], [30, 10, 1]))
    assert list(np.histogram(train, [0, 30, 40, 41])[0]) == [21, 7, 1]


@pytest.mark.parametrize(("entry", "shuffle"), each_once(GENERAL, ["within_groups", "between_groups", "circular"]))
@pytest.mark.parametrize("model", [None, small("lightgbm")])
def test_every_entry_point_takes_every_shuffle(data, entry, shuffle, model):
    groups = None if shuffle == "circular" else [f"group {group}" for group in np.arange(120) % 30]
    assert chosen(entry, *data, model, shuffle=shuffle, groups=groups) == ["b"]


@pytest.mark.parametrize("method", [tpi.select, tpi.boruta])
def test_within_groups_cannot_accept_a_column_that_is_constant_in_each(data, method):
    X, y = data
    X = X.assign(level=GROUPS * 1.0, name=GROUPS.astype(str))
    accepted = method(X, GROUPS + 12 * y, shuffle="within_groups", groups=GROUPS, progress=False).accepted
    assert "b" in accepted
    assert {"level", "name"}.isdisjoint(accepted)


@pytest.mark.parametrize("scenario", ["within groups, noise", "between groups, noise", "AR(1), noise"])
def test_the_right_shuffle_stops_false_findings(scenario):
    samples = [SCENARIOS[scenario](np.random.default_rng([seed, 5])) for seed in range(20)]
    options = {"model": tpi.Forest(n_estimators=30), "n_trials": 19, "progress": False}
    free = sum(bool(tpi.select(s.X, s.y, shuffle="rows", **options).accepted) for s in samples)
    right = sum(bool(tpi.select(s.X, s.y, shuffle=s.shuffle, groups=s.groups, **options).accepted) for s in samples)
    assert right <= 3
    assert free >= 12


@pytest.mark.parametrize("entry", GENERAL)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": "rows", "groups": GROUPS}, "within_groups.*between_groups"),
        ({"shuffle": "between_groups"}, "needs groups"),
        ({"shuffle": "between_groups", "groups": [None, *GROUPS[1:]]}, "missing label"),
        ({"shuffle": "between_groups", "groups": GROUPS[1:]}, "length 119"),
        ({"shuffle": "between_groups", "groups": GROUPS * 0}, "several groups"),
        ({"shuffle": "within_groups", "groups": GROUPS}, "constant in every group.*between_groups"),
    ],
)
def test_a_shuffle_that_cannot_work_is_refused(data, entry, options, message):
    with pytest.raises(ValueError, match=message):
        chosen(entry, data[0], GROUPS % 2, **options)


def test_groups_follow_the_rows_that_weights_keep(data):
    X, y = data
    calls = Correlation.record()
    X = X.assign(a=GROUPS * 1.0).to_numpy()
    tpi.select(X, y, Correlation(), sample_weight=GROUPS != 3, shuffle="within_groups", groups=GROUPS, **QUICK)
    np.testing.assert_array_equal(calls[0]["X"][:, [0, 4]].T, [GROUPS[GROUPS != 3]] * 2)
