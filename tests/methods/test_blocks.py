"""Columns that stand or fall together."""

import numpy as np
import pandas as pd
import pytest

import target_permutation_importances as tpi
from benchmarks.conditional_scenarios import SCENARIOS

from ..helpers import LeastSquaresWithCoefficients

QUIET = {"progress": False}
BLOCKS = {"region": ["north", "south", "east"], "junk": ["j1", "j2"]}


@pytest.fixture
def table():
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.normal(size=(500, 7)), columns=["north", "price", "south", "j1", "east", "j2", "noise"])
    return X.assign(east=0.0), 2 * X["north"] + X["price"] + rng.normal(size=500)


@pytest.mark.parametrize("given", [None, ["noise"]])
def test_a_block_is_accepted_or_rejected_whole(table, given):
    selection = tpi.select(*table, blocks=BLOCKS, given=given, **QUIET)
    assert selection.accepted == ["north", "price", "south", "east"]
    rows = selection.table.set_index("feature")
    assert rows["block"].dropna().to_dict() == {column: name for name, own in BLOCKS.items() for column in own}
    assert (rows.groupby("block")[["score", "p_fwer", "decision"]].nunique() == 1).all(axis=None)
    names = [label.get_text() for label in selection.plot().get_yticklabels()]
    assert sorted(set(names) - {"noise"}) == ["junk (2 columns)", "price", "region (3 columns)"]


def test_a_block_counts_as_one_in_the_error_rate(rng):
    X = rng.normal(size=(500, 201))
    y = 0.11 * X[:, 0] + rng.normal(size=500)
    alone, beside_block, beside_columns = (
        tpi.select(own, y, blocks=blocks, **QUIET).table.set_index("feature")["p_fwer"][0]
        for own, blocks in ((X[:, :2], None), (X, {"rest": range(1, 201)}), (X, None))
    )
    assert beside_block <= 2 * alone + 0.01 < beside_columns


def test_weak_columns_add_up():
    found = []
    for seed in range(5):
        sample = SCENARIOS["50 weak columns as a block"](np.random.default_rng([seed, 5]))
        found.append(tpi.select(sample.X, sample.y, **sample.options, **QUIET).accepted)
    assert found.count(list(range(50))) >= 4


def test_a_pair_brings_its_block(table, rng):
    X = table[0]
    selection = tpi.select(X, np.sign(X["south"] * X["price"]) + rng.normal(size=500), blocks=BLOCKS, **QUIET)
    assert selection.accepted == ["north", "price", "south", "east"]


def test_in_a_shortlist_a_block_counts_as_one(table, tmp_path):
    short = tpi.shortlist(*table, LeastSquaresWithCoefficients(), blocks=BLOCKS, **QUIET)
    assert short.features == ["north", "south", "east", "price"]
    assert short.at(1) == BLOCKS["region"]
    assert list(short.curve["n_features"]) == [0, 1, 2, 3, 4]
    assert list(short.table["block"][:4]) == ["region"] * 3 + [None]
    short.save(tmp_path / "short.json")
    pd.testing.assert_frame_equal(tpi.load(tmp_path / "short.json").table, short.table)
    for keep in ("junk", "j2"):
        limited = tpi.shortlist(
            *table, LeastSquaresWithCoefficients(), blocks=BLOCKS, keep=[keep], max_features=2, **QUIET
        )
        assert set(limited.features) == {*BLOCKS["region"], *BLOCKS["junk"]}


def test_the_selectors_and_stability_keep_blocks_whole(table):
    for selector in (tpi.ShadowSelector(), tpi.ShortlistSelector(LeastSquaresWithCoefficients())):
        names = selector.set_params(blocks=BLOCKS, min_features=6).fit(*table).get_feature_names_out()
        assert {"j1", "j2", *BLOCKS["region"]} <= set(names)
    stable = tpi.stability(*table, blocks=BLOCKS, n_resamples=2, **QUIET).set_index("feature")["frequency"]
    assert list(stable[[*BLOCKS["region"], "j1"]]) == [1, 1, 1, 0]


@pytest.mark.parametrize("method", [tpi.select, tpi.shortlist])
@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"a": ["north", "west"]}, "'a' names 'west'"),
        ({"a": ["north", "j1"], "b": ["j1"]}, "'a' and 'b' overlap in 'j1'"),
        ({"a": []}, "no columns"),
        ([["north"]], "must be a dict"),
    ],
)
def test_bad_blocks_are_named(table, method, blocks, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(*table, blocks=blocks, **QUIET)
