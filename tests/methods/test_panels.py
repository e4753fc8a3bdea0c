"""`order`, and series in groups."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, stats

import target_permutation_importances as tpi
from benchmarks.event_scenarios import SCENARIOS

from ..helpers import LeastSquaresWithCoefficients, recording_scorer

PANEL = {"shuffle": "circular", "groups": "store", "order": "week", "progress": False}


@pytest.fixture
def sales(rng):
    """Slow series in twelve stores. "fashion" only shares the season, and "holiday" is the same in all stores."""
    store, week = np.indices((12, 80)).reshape(2, -1)
    slow = signal.lfilter([0.45], [1, -0.9], rng.normal(size=(4, 12, 80))).reshape(4, -1)
    season, holiday = np.sin(week / 4), 1.0 * (rng.random(80) < 0.2)[week]
    frame = pd.DataFrame({"price": slow[0], "fashion": slow[1] + 2 * season, "noise": slow[2], "holiday": holiday})
    units = rng.normal(size=12)[store] + season - frame["price"] + 2 * holiday + slow[3]
    return frame.assign(store=store, week=pd.Timestamp("2024") + pd.to_timedelta(week, "W"), units=units)


def test_seasons_count_for_no_column_and_a_holiday_is_one_series(sales):
    selection = tpi.select(sales, "units", **PANEL)
    assert selection.accepted == ["price", "holiday"]
    assert selection.table.set_index("feature")["direction"][selection.accepted].tolist() == ["down", "up"]
    assert "Rows: 12 groups by 'store', in the order of 'week'\n" in repr(selection)
    assert not selection.warnings


def test_order_may_come_in_any_form_and_the_rows_in_any_order(sales):
    expected = tpi.select(sales, "units", **PANEL).table
    by_week = sales.sort_values(["week", "store"], ascending=[False, True])
    for X, options in (
        (by_week, {}),
        (pl.from_pandas(by_week).lazy(), {}),
        (sales.assign(week=sales["week"].astype(str)), {}),
        (sales.drop(columns="week"), {"order": None}),
    ):
        pd.testing.assert_frame_equal(tpi.select(X, "units", **PANEL | options).table, expected, rtol=1e-2)


@pytest.mark.parametrize("options", [{}, {"n_trials": 19}])
def test_order_sorts_one_series(sales, options):
    one = sales[sales["store"] == 0].drop(columns="store").assign(units=lambda own: own["units"] + 9 * own["holiday"])
    options = options | PANEL | {"groups": None}
    assert tpi.select(one.sample(frac=1, random_state=0), "units", **options).table["feature"][0] == "holiday"
    if "n_trials" not in options:
        mixed, in_order = (tpi.select(X, "units", **options).table for X in (one.sample(frac=1, random_state=0), one))
        pd.testing.assert_frame_equal(mixed, in_order, rtol=1e-2)


@pytest.mark.parametrize(
    "scenario", ["panel, common shocks", "panel, trends and random walks", "panel, twelve periods"]
)
def test_slow_noise_is_left_out(scenario):
    errors = 0
    for seed in range(20):
        sample = SCENARIOS[scenario](np.random.default_rng([seed, 5]))
        selection = tpi.select(sample.X, sample.y, **PANEL | sample.options | {"groups": sample.groups})
        errors += bool(set(selection.accepted) - {0})
    assert stats.binomtest(errors, 20, 0.05, alternative="greater").pvalue > 0.02


@pytest.mark.parametrize("by", ["store", "week"])
def test_within_groups_finds_the_order_in_them(sales, by):
    X = sales.sort_values(by, kind="stable").drop(columns="week")
    selection = tpi.select(X, "units", shuffle="within_groups", groups="store", progress=False)
    assert selection.accepted == ["price", "holiday"]
    assert "in the order of the file (found)" in repr(selection)


def test_groups_with_times_of_their_own_still_share_the_season(sales):
    own_times = sales.assign(week=sales["week"] + pd.to_timedelta(sales["store"], "s"))
    selection = tpi.select(own_times, "units", **PANEL)
    assert "price" in selection.accepted
    assert {"fashion", "noise"} <= set(selection.rejected)


def test_the_shadow_test_states_no_rate_for_a_panel(sales):
    with pytest.warns(tpi.DataWarning, match="shadow test"):
        assert "Error rate: unknown" in repr(tpi.select(sales, "units", **PANEL, n_trials=19))
    with pytest.raises(ValueError, match=r"would not hold.*12 groups by 'store'.*without model"):
        tpi.select(sales, "units", n_trials=19)


def test_a_shortlist_never_trains_on_later_times(sales):
    score = recording_scorer(log := [])
    mixed = sales.sample(frac=1, random_state=0)
    short = tpi.shortlist(mixed, "units", LeastSquaresWithCoefficients(), scoring=score, **PANEL)
    assert {"price", "holiday"} <= set(short.features)
    assert log
    assert all(sales["week"][train].max() < sales["week"][test].min() for train, test in log)


def test_stability_and_the_selector_pass_the_panel_on(sales):
    stable = tpi.stability(sales, "units", n_resamples=3, **PANEL).set_index("feature")["frequency"]
    assert stable.to_dict() == {"price": 1, "holiday": 1, "fashion": 0, "noise": 0}
    selector = tpi.ShadowSelector(shuffle="circular").fit(sales, "units", groups="store", order="week")
    assert list(selector.get_feature_names_out()) == ["price", "holiday"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"shuffle": "within_groups"}, "order has no effect"),
        ({"week": lambda own: own["week"].mask(own.index == 7)}, {}, "'week'.*missing at position 7"),
        ({"week": lambda own: own["week"].dt.strftime("%b")}, {}, "order is unknown"),
        ({"week": 1}, {}, "same in every row"),
    ],
)
def test_a_bad_order_is_refused(sales, change, options, message):
    with pytest.raises(ValueError, match=message):
        tpi.select(sales.assign(**change), "units", **PANEL | options)
