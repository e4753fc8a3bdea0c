"""The plain call on series, panels, groups and copies. The calibration benchmark measures its rates."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit

import target_permutation_importances as tpi
from benchmarks.dependent_scenarios import SCENARIOS, oversampled


def select(X, y="y", **options):
    return tpi.select(X, y, progress=False, **options)


def column_of(selection, name):
    return selection.table.set_index("feature")[name]


def slow(rng, *shape, memory=0.9):
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape))


@pytest.fixture
def visits(rng):
    """Sixty patients. The dose matters within them and the age between them. The traits only tell them apart."""
    patient = np.repeat(np.arange(60), rng.integers(6, 20, 60))
    age, level, *traits = rng.normal(size=(6, 60))[:, patient]
    frame = pd.DataFrame({f"trait{number}": trait for number, trait in enumerate(traits)})
    frame = frame.assign(patient=patient, age=age, dose=rng.normal(size=len(patient)))
    return frame.assign(y=0.5 * frame["dose"] + 1.5 * age + level + 0.7 * rng.normal(size=len(patient)))


@pytest.fixture
def daily(rng):
    """Three years of random walks, of which the price matters, and a weekday that does."""
    price, level, *others = rng.normal(size=(6, 1100)).cumsum(axis=1)
    dates = pd.date_range("2021", periods=1100)
    frame = pd.DataFrame({f"walk{number}": walk for number, walk in enumerate(others)})
    frame = frame.assign(date=dates, weekday=dates.day_name(), price=price)
    return frame.assign(y=level - 0.3 * price + 4 * (dates.day_of_week > 4))


@pytest.mark.parametrize("scenario", ["walks", "trends", "jumps", "500 groups, effect between", "several rows a day"])
def test_noise_is_left_out_and_the_effect_is_found(scenario):
    errors = found = 0
    for seed in range(20):
        sample = SCENARIOS[scenario](np.random.default_rng([seed, 27]))
        accepted = set(select(sample.X, sample.y).accepted)
        errors, found = errors + bool(accepted - set(sample.relevant)), found + (0 in accepted)
    assert stats.binomtest(errors, 20, 0.05, alternative="greater").pvalue > 0.02
    assert found >= 14


def test_one_call_answers_within_and_between_groups(visits, tmp_path):
    selection = select(visits.sample(frac=1, random_state=0))
    assert selection.accepted == ["patient", "age", "dose"]
    assert "Rows: 60 groups by 'patient' (found)" in repr(selection)
    assert column_of(selection, "found_by")["patient"] == "groups"
    assert column_of(selection, "note")["patient"] == "helps only for groups already seen"
    assert set(select(visits, shuffle="rows").accepted) > {"patient", "age", "dose"}
    assert "only follows the groups" in set(column_of(selection, "note").filter(like="trait"))

    selection.save(tmp_path / "saved.json")
    rows = tpi.load(tmp_path / "saved.json").settings["rows"]
    assert (rows["groups"], rows["n_groups"], rows["was_found"]) == (["patient"], 60, True)
    selection.report(tmp_path / "report.html")
    assert "It only follows the groups" in (tmp_path / "report.html").read_text(encoding="utf-8")


FORMS = {
    "sorted": lambda frame: (frame, {}),
    "shuffled": lambda frame: (frame.sample(frac=1, random_state=1), {}),
    "no date": lambda frame: (frame.drop(columns="date"), {}),
    "text": lambda frame: (frame.assign(date=frame["date"].astype(str))[::-1], {}),
    "index": lambda frame: (frame.set_index("date").sample(frac=1, random_state=1), {}),
    "bare index": lambda frame: (frame.set_index("date").rename_axis(None).sample(frac=1, random_state=1), {}),
    "named level": lambda frame: (frame.set_index("date")[::-1], {"order": "date"}),
    "digits": lambda frame: (frame.assign(date=np.arange(1100).astype(str))[::-1], {"order": "date"}),
    "two names": lambda frame: (
        frame.assign(year=frame["date"].dt.year, date=frame["date"].dt.day_of_year)[::-1],
        {"order": ["year", "date"]},
    ),
    "a number": lambda frame: (
        frame.assign(date=frame["date"].dt.strftime("%Y%m%d").astype(int)).sample(frac=1, random_state=1),
        {},
    ),
    "in parts": lambda frame: (
        frame.assign(**{unit: getattr(frame["date"].dt, unit) for unit in ("year", "month", "day")})
        .drop(columns="date")
        .sample(frac=1, random_state=1),
        {},
    ),
    "lazy": lambda frame: (pl.from_pandas(frame.sample(frac=1, random_state=1)).lazy(), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_order_is_found_in_any_form(daily, form):
    X, options = FORMS[form](daily)
    selection = select(X, **options)
    assert set(selection.accepted) - {"date", "year"} == {"weekday", "price"}
    assert column_of(selection, "direction")["price"] == "down"
    assert not selection.warnings


def test_a_month_is_found_over_its_cycles_and_one_that_is_out_of_step_is_not():
    rng, time = np.random.default_rng(0), np.arange(180)
    X = pd.DataFrame({"month": time % 12, "other": time % 13, "walk": rng.normal(size=180).cumsum()})
    selection = select(X, 3 * np.sin(2 * np.pi * time / 12) + rng.normal(size=180).cumsum())
    assert selection.accepted == ["month"]


@pytest.mark.parametrize("memory", [0.9, 1])
def test_honest_lags_are_found_and_are_no_leak(rng, memory):
    y = pd.Series(signal.lfilter([1], [1, -memory], rng.normal(size=1500)))
    frame = pd.DataFrame({"lag": y.shift(), "mean": y.shift().rolling(10).mean(), "noise": slow(rng, 1500), "y": y})
    selection = select(frame.dropna())
    assert (selection.accepted, selection.warnings) == (["lag", "mean"], [])
    with pytest.warns(tpi.DataWarning, match="leak: 'copy'"):
        select(frame.dropna().assign(copy=2 * y))


def test_lags_of_a_target_without_memory_are_left_out(rng):
    y = pd.Series(rng.normal(size=1500))
    frame = pd.DataFrame({"lag": y.shift(), "mean": y.shift().rolling(10).mean(), "y": y}).dropna()
    assert select(frame, shuffle="circular").accepted == []


def test_a_pair_in_a_series(rng):
    X = pd.DataFrame(slow(rng, 6, 2000, memory=0.8).T)
    selection = select(X, X[0] * X[1] + 2 * slow(rng, 2000))
    assert selection.accepted == [0, 1]
    assert column_of(selection, "partner")[0] == 1


def test_given_and_blocks_in_groups(visits, rng):
    frame = visits.assign(proxy=visits["age"] + 0.3 * rng.normal(size=60)[visits["patient"]])
    blocks = {"traits": [f"trait{number}" for number in range(4)]}
    assert select(frame, groups="patient", given=["age"], blocks=blocks).accepted == ["dose"]


def test_rows_of_one_day_are_one_step(rng):
    errors = 0
    for _ in range(20):
        day = np.repeat(np.arange(50), 20)
        X, y = rng.normal(size=(50, 8))[day], rng.normal(size=50)[day] + rng.normal(size=1000)
        errors += bool(select(X, y, shuffle="circular", order=day).accepted)
    assert errors <= 3


def test_a_marker_that_changes_until_death(rng):
    marker = slow(rng, 300, 12, memory=0.7)
    is_death = rng.random((300, 12)) < 0.1 * 1.8**marker
    is_seen = is_death.cumsum(axis=1) - is_death == 0
    patient, interval = np.nonzero(is_seen)
    X = pd.DataFrame({"marker": marker[is_seen], "noise": slow(rng, 300, 12)[is_seen], "interval": interval})
    options = {"exposure": np.ones(len(X)), "shuffle": "between_groups", "groups": patient}
    assert select(X[["marker", "noise"]], is_death[is_seen] * 1, **options).accepted == ["marker"]


@pytest.mark.parametrize("options", [{}, {"shuffle": "circular", "groups": "machine", "order": "cycle"}])
def test_machines_that_run_until_they_fail(rng, options):
    lives = rng.integers(120, 300, 25)
    machine, cycle = np.repeat(np.arange(25), lives), np.concatenate([np.arange(life) for life in lives])
    left = lives[machine] - cycle
    frame = pd.DataFrame({"machine": machine, "cycle": cycle, "y": left, "noise": slow(rng, len(left))})
    selection = select(frame.assign(sensor=rng.normal(0, 40, len(left)) - left), **options)
    assert set(selection.accepted) - {"machine", "cycle"} == {"sensor"}


@pytest.mark.parametrize("how", ["copies", "SMOTE"])
def test_oversampled_rows_give_the_result_of_the_originals(how):
    sample = oversampled(np.random.default_rng(4), how)
    selection = select(sample.X, sample.y)
    assert set(selection.accepted) <= {0}
    assert "Rows: 400 " in repr(selection)
    assert selection.settings["n_rows"] == 500
    assert len(select(sample.X, sample.y, shuffle="rows").accepted) > 1


def test_rounded_measures_are_not_taken_for_made_up_rows(real_data):
    X, y = real_data("wine_quality")
    assert "made up" not in repr(select(X, y))


@pytest.mark.parametrize("by", ["y", "age", "region"])
def test_a_sorted_file_gives_the_result_of_independent_rows(rng, by):
    age, region = rng.integers(20, 70, 2000), rng.integers(5, size=2000)
    frame = pd.DataFrame({"age": age, "region": region, "senior": age > 60, "noise": rng.normal(size=2000)})
    frame = frame.assign(income=age + 5 * region + rng.normal(0, 9, 2000), y=age / 20 + region + rng.normal(size=2000))
    frame = frame.sort_values(by)
    pd.testing.assert_frame_equal(select(frame).table, select(frame, shuffle="rows").table)
    selection = select(frame.assign(line=np.arange(2000)))
    assert selection.accepted == ["age", "region", "senior", "income"]
    assert column_of(selection, "note")["line"] == "only counts the rows of a sorted file"


def test_many_levels_and_a_rare_class_are_no_series(rng):
    X = pd.DataFrame({name: pd.Categorical(rng.integers(5000, size=60_000)) for name in "abc"})
    for _ in range(6):
        assert select(X, rng.random(60_000) < 0.005).settings["rows"] is None


def test_nested_and_crossed_ids(rng):
    school, room = np.divmod(np.arange(3000) // 10, 10)
    rooms, raters = school * 10 + room, rng.integers(60, size=3000)

    def table(first, second):
        values = rng.normal(size=(first.max() + 1, 4))[first], rng.normal(size=(second.max() + 1, 4))[second]
        frame = pd.DataFrame(np.hstack([own[:, 1:] for own in values])).assign(first_id=first, second_id=second)
        return frame.assign(y=values[0][:, 0] + values[1][:, 0] + rng.normal(size=3000)).sample(frac=1, random_state=0)

    for frame, words in ((table(school, rooms), "with subgroups by"), (table(rooms, raters), "crossed with")):
        selection = select(frame)
        assert words in repr(selection)
        assert selection.accepted == ["first_id", "second_id"]


def test_months_that_go_on_are_one_series(rng):
    frame = pd.DataFrame(slow(rng, 5, 720, memory=0.95).T, columns=[*"abcd", "y"])
    frame["first"], frame["second"] = np.divmod(np.arange(720), 30)
    assert "in the order of 'first' and 'second'" in repr(select(frame.sample(frac=1, random_state=0)))


def test_two_orders_that_the_data_cannot_tell_apart_are_refused(rng):
    other, values = rng.permutation(1000), slow(rng, 6, 1000, memory=0.98)
    frame = pd.DataFrame(np.column_stack([values[1:3].T, values[4:].T[other]])).assign(y=values[0] + values[3, other])
    dates = pd.date_range("2020", periods=1000)
    with pytest.raises(ValueError, match="order='opened' or order='closed'"):
        select(frame.assign(opened=dates, closed=dates[other]))


def test_an_effect_inside_groups_is_shown_and_checked_there(rng):
    def table(slope):
        store, own = np.repeat(np.arange(40), 25), rng.normal(size=1000)
        level = 2 * rng.normal(size=40)[store]
        return pd.DataFrame({"store": store, "x": own + level, "y": slope * own + 2 * level + rng.normal(size=1000)})

    selection = select(table(-1), shuffle="within_groups", groups="store")
    assert selection.effects["mean"].is_monotonic_decreasing
    assert [selection.check(table(slope), "y")["verdict"][0] for slope in (-1, 1)] == ["holds", "reversed"]
    with pytest.raises(ValueError, match="new rows' groups"):
        selection.check(table(1).drop(columns="store"), "y")


def test_one_later_period_cannot_check_an_effect_inside_groups(visits):
    selection = select(visits.assign(visit=visits.groupby("patient").cumcount()), groups="patient", order="visit")
    verdicts = selection.check(visits.drop_duplicates("patient").assign(visit=20), "y").set_index("feature")["verdict"]
    assert verdicts["dose"] == "unclear"


def test_the_callers_folds_are_kept_and_warned_of_only_if_they_break_the_order(daily):
    frame, options = daily.drop(columns=["date", "weekday"]), {"model": LinearRegression(), "progress": False}
    assert tpi.shortlist(frame, "y", cv=TimeSeriesSplit(3), **options).settings["rows"]["is_in_time"]
    with pytest.warns(tpi.DataWarning, match="resembles the one before"):
        tpi.shortlist(frame, "y", cv=KFold(3), **options)


def test_intervals_allow_for_the_groups(rng):
    is_covered = []
    for _ in range(30):
        group = np.repeat(np.arange(60), 20)
        flag = (np.arange(60) % 2)[group]
        y = 2 * flag + rng.normal(size=60)[group] + rng.normal(size=1200)
        effects = select(pd.DataFrame({"flag": flag}), y, groups=group).effects
        is_covered += list((effects["low"] < [0, 2]) & (effects["high"] > [0, 2]))
    assert np.mean(is_covered) > 0.85
    assert (effects["high"] - effects["low"] < 1).all()


def test_the_other_methods_follow_the_groups(visits):
    shuffled = visits.sample(frac=1, random_state=0)
    short = tpi.shortlist(shuffled, "y", progress=False)
    assert set(short.features) == {"age", "dose"}
    assert "60 groups by 'patient'" in repr(short)
    frequency = tpi.stability(shuffled, "y", n_resamples=5, progress=False).set_index("feature")["frequency"]
    assert frequency[["age", "dose"]].eq(1).all()
    assert frequency.filter(like="trait").max() < 0.5
    assert set(tpi.ShadowSelector().fit(shuffled, "y").get_feature_names_out()) == {"patient", "age", "dose"}
    shadows = select(shuffled, model=LinearRegression())
    assert "60 groups by 'patient'" in repr(shadows)
    assert not any(name.startswith("trait") for name in shadows.accepted)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_large_panel_in_no_order(rng, is_lazy):
    store, week = np.divmod(np.arange(120_000), 100)
    values = slow(rng, 11, 1200, 100) + rng.normal(size=(11, 1200, 1))
    frame = pd.DataFrame(values.reshape(11, -1).T).add_prefix("x").rename(columns={"x10": "y"})
    frame = frame.assign(y=frame["y"] + 0.05 * frame["x0"], key=store, week=week).sample(frac=1, random_state=0)
    selection = select(pl.from_pandas(frame).lazy() if is_lazy else frame)
    assert selection.accepted == ["x0", "key"]
    assert "1,200 groups by 'key', in the order of 'week'" in repr(selection)


KNOWN = {
    "bike_hourly": {"hr", "temp", "weathersit"},
    "chicago_ridership": {"weekday", "Clark_Lake"},
    "airquality_daily": {"Temp", "Wind"},
    "cigar_states": {"price"},
    "wages_men": {"school", "union"},
    "hsb_schools": {"ses", "sector"},
}


@pytest.fixture
def dependent(data_folder):
    def load(name):
        restating = json.loads((data_folder / "dependent/index.json").read_text()).get(name, {}).get("restate", [])
        frame = pd.read_csv(data_folder / f"dependent/{name}.csv.gz").dropna(subset="target").drop(columns=restating)
        return frame.assign(weekday=pd.to_datetime(frame["date"]).dt.day_name()) if "date" in frame else frame

    return load


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(dependent, name):
    for frame in (dependent(name), dependent(name).sample(frac=1, random_state=0)):
        selection = select(frame, "target")
        assert KNOWN[name] <= set(selection.accepted)
        assert "(found)" in repr(selection)


def test_no_lag_predicts_the_stock_market(dependent):
    assert not any(name.startswith("Lag") for name in select(dependent("sp500_weekly"), "target").accepted)


@pytest.mark.parametrize("name", ["dependent/lending_club", "ames"])
def test_a_rating_and_a_district_are_no_ids(real_data, name):
    X, y = real_data(name)
    order = np.random.default_rng(0).permutation(len(y))
    plain, by_rows = (select(X.iloc[order], y.iloc[order], shuffle=kind).accepted for kind in ("auto", "rows"))
    assert plain == by_rows
