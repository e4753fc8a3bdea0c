"""Text as people write it gives the result of the clean column, or an error that names the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import target_permutation_importances as tpi

from ..helpers import chosen, each_once

N = 600
DAY = pd.Timestamp("2019-03-01")


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def whole(x):
    return (18 + 60 * x).round()


def money(x):
    return (x**3 * 90_000).round(2)


def days(x):
    return DAY + pd.to_timedelta((x * 150).round() * 5, "D")


def moments(x):
    return DAY + pd.to_timedelta((x * 1e6).round(), "min")


def spans(x):
    return pd.to_timedelta((x * 1400).round(), "min")


def written(pattern):
    return lambda dates: dates.dt.strftime(pattern)


# From a uniform number: the clean column, and from that the text
FORMS = {
    "plain": (money, lambda x: x.astype(str)),
    "whole numbers": (whole, lambda x: x.map("{:.0f}".format)),
    "percent": (whole, lambda x: x.map("{:.0f}%".format)),
    "unit": (whole, lambda x: x.map("{:.0f} kg".format)),
    "currency": (lambda x: (1000 + x * 8000).round(), lambda x: x.map("${:,.0f}".format)),
    "thousands": (money, lambda x: x.map("{:,.2f}".format)),
    "decimal comma": (money, lambda x: x.map(german) + "\N{NO-BREAK SPACE}€"),
    "spaces": (money, lambda x: x.map("{:,.2f}".format).str.replace(",", "\N{NARROW NO-BREAK SPACE}")),
    "commas in the largest": (lambda x: (x * 1064).round(), lambda x: x.map("{:,.0f}".format)),
    "accounting": (
        lambda x: (money(x) - 5000).round(2),
        lambda x: x.map(lambda v: f"({-v:,.2f})" if v < 0 else f"{v:,.2f}"),
    ),
    "minus sign": (lambda x: whole(x) - 40, lambda x: x.astype(str).str.replace("-", "\N{MINUS SIGN}")),
    "spreadsheet": (whole, lambda x: x.astype(object).mask(x > 70, x.map("{:.0f} ".format))),
    "ISO days": (days, written("%Y-%m-%d")),
    "ISO moments": (moments, written("%Y-%m-%dT%H:%M:%SZ")),
    "day first": (days, written("%d/%m/%Y")),
    "month first": (days, written("%m/%d/%y")),
    "dots and a clock": (moments, written("%d.%m.%Y %H:%M")),
    "noon": (moments, written("%m/%d/%Y %I:%M %p")),
    "named month": (days, written("%d %b %Y")),
    "in full": (days, written("%A, %B %d, %Y")),
    "two ways": (days, lambda x: written("%d-%b-%y")(x).mask(x.index % 2 == 0, written("%Y/%m/%d")(x))),
    "durations": (spans, lambda x: x.astype(str)),
    "clock": (spans, lambda x: written("%H:%M")(DAY + x)),
    "flags": (lambda x: (x > 0.5).astype("boolean"), lambda x: x.astype(str).str.upper()),
}


@pytest.fixture
def uniform(rng):
    x = pd.Series(rng.random(N))
    return x, pd.DataFrame({"noise": rng.random(N)}), x + 0.3 * rng.normal(size=N)


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def assert_alike(got, expected):
    pd.testing.assert_frame_equal(got.table, expected.table, rtol=1e-4)
    pd.testing.assert_frame_equal(got.effects, expected.effects)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("marker", [None, "?", "-"])
def test_a_column_of_text_gives_the_clean_result(uniform, form, marker):
    x, X, y = uniform
    clean = FORMS[form][0](x)
    text = FORMS[form][1](clean)
    if marker:
        clean, text = clean.mask(x.index % 50 == 3), text.mask(x.index % 50 == 3, marker)
    selection = select(X.assign(x=text), y)
    assert_alike(selection, select(X.assign(x=clean), y))
    assert (selection.accepted, selection.table["direction"][0]) == (["x"], "up")
    assert "Text read as" in repr(selection)
    assert "could not be read" not in repr(selection)
    for later in (text, clean):
        assert selection.check(X.assign(x=later))["psi"].tolist() == pytest.approx([0], abs=1e-12)
    if form != "spreadsheet":
        assert_alike(select(pl.from_pandas(X.assign(x=text)).lazy(), y.to_numpy()), selection)


@pytest.mark.parametrize("form", FORMS)
def test_a_target_of_text_gives_the_clean_result(uniform, form):
    x, X, y = uniform
    X, clean = X.assign(x=y), FORMS[form][0](x)
    assert_alike(select(X, FORMS[form][1](clean)), select(X, clean))


@pytest.mark.parametrize(("entry", "form"), each_once(["select", "boruta", "compute"], ["unit", "day first", "plain"]))
def test_the_forest_reads_text_too(measured, entry, form):
    X, y = measured
    assert chosen(entry, X.assign(x=FORMS[form][1](FORMS[form][0](X["x"].rank(pct=True)))), y) == ["x"]


def test_the_order_the_weights_and_given_columns_are_read_alike(rng):
    dates = pd.Series(pd.date_range("2020-01-01", periods=N))
    z, weights = rng.integers(1000, 9000, N), rng.integers(1, 9, N)
    clean = pd.DataFrame({"day": dates, "z": z, "w": weights, "x": rng.normal(size=N)})
    clean["proxy"], clean["y"] = z + 500 * rng.normal(size=N), z / 1000 + clean["x"] + rng.normal(size=N)
    clean = clean.sample(frac=1, random_state=0)
    text = clean.assign(
        day=dates.dt.strftime("%d/%m/%Y"), z=clean["z"].map("${:,}".format), w=clean["w"].map("{}%".format)
    )
    selections = [select(frame, "y", order="day", given=["z"], sample_weight="w") for frame in (text, clean)]
    assert_alike(*selections)
    assert selections[0].accepted == ["x"]


UNCLEAR = {
    "the day from the month": lambda rng: [f"{a:02}/{b:02}/2020" for a, b in rng.integers(1, 13, (N, 2))],
    "the decimal one or": lambda rng: [f"{value:,}" for value in rng.integers(1000, 9999, N)],
    "decimal point.*decimal comma": lambda rng: [f"{value}{rng.choice(['.', ','])}5" for value in range(N)],
    "several units": lambda rng: [f"{value} {rng.choice(['kg', 'lb'])}" for value in rng.integers(40, 140, N)],
    "century": lambda rng: pd.date_range("1925", "2024", N).strftime("%d/%m/%y"),
}


@pytest.mark.parametrize("cause", UNCLEAR)
def test_text_with_two_readings_is_refused(uniform, rng, cause):
    _, X, y = uniform
    text = list(UNCLEAR[cause](rng))
    for table in (X.assign(x=text), pl.from_pandas(X.assign(x=text)).lazy()):
        with pytest.raises(ValueError, match=f"column 'x'.*{cause}"):
            select(table, y.to_numpy())
    with pytest.raises(ValueError, match=f"y .*{cause}"):
        select(X, text)


def test_later_rows_are_read_as_the_first_were(uniform):
    x, X, y = uniform
    dates = pd.Timestamp("2020") + pd.to_timedelta((x * 365).round(), "D")
    selection = select(X.assign(x=dates.dt.strftime("%d/%m/%Y")), y)
    early = dates.dt.day <= 12
    checks = [selection.check(X.assign(x=own)[early], y[early]) for own in (dates.dt.strftime("%d/%m/%Y"), dates)]
    pd.testing.assert_frame_equal(*checks)
    with pytest.raises(ValueError, match="was in 'kg', and is now in 'lb'"):
        select(X.assign(x=whole(x).map("{} kg".format)), y).check(X.assign(x=whole(x).map("{} lb".format)))


@pytest.mark.parametrize(
    "levels",
    [
        [f"{code:03}" for code in range(40)],
        [str(code) for code in range(40)],
        [str(90210 + 7 * code) for code in range(40)],
        [f"{row}{seat}" for row in range(1, 11) for seat in "ACDF"],
        [f"1.{minor}.{patch}" for minor in range(1, 9) for patch in range(10, 15)],
        ["AA", "Aa", "aa"],
        ["<=50K", ">50K"],
        ["+", "-", "none"],
    ],
)
def test_labels_that_look_like_something_else_stay_labels(rng, levels):
    codes = rng.integers(len(levels), size=N)
    selection = select(pd.DataFrame({"x": np.array(levels)[codes]}), codes % 2 + 0.3 * rng.normal(size=N))
    assert "Text read" not in repr(selection)
    assert "merged" not in repr(selection)
    assert set(selection.effects["bin"]) <= {*levels, "(other)"}


@pytest.mark.parametrize("container", [pd.DataFrame, lambda frame: frame.astype({"x": "category"}), pl.LazyFrame])
def test_spellings_of_one_label_are_one_level(rng, container):
    x, is_typed = rng.choice(["Café", "Tea room"], N), rng.random(N) < 0.4
    y = np.where((x == "Café") ^ (rng.random(N) < 0.2), "Yes", "No")
    styles = str.upper, str.lower, "{}.  ".format, lambda label: unicodedata.normalize("NFD", label)

    def typed(labels):
        return np.where(is_typed, [styles[rng.integers(4)](label) for label in labels], labels)

    selection = select(container(pd.DataFrame({"x": typed(x), "y": typed(y)})), "y")
    assert_alike(selection, select(pd.DataFrame({"x": x, "y": y}), "y"))
    assert "2 classes" in repr(selection)
    assert "Labels merged that differ in case, spaces or Unicode form: 'x'" in repr(selection)


@pytest.mark.parametrize(("labels", "stray"), [(["no", "yes"], "?"), (["no", "yes"], " "), (["1.5", "2.5", "7"], "-")])
def test_a_gap_in_a_target_of_text_is_named(uniform, rng, labels, stray):
    y = pd.Series(rng.choice(labels, N)).mask(np.arange(N) == 7, stray)
    with pytest.raises(ValueError, match=rf"y is '\{stray}' at position 7"):
        select(uniform[1], y)


def test_what_cannot_be_read_is_reported(uniform):
    x, X, y = uniform
    text = money(x).astype(str).mask(x.index == 5, "12..5")
    assert "Some values could not be read, and count as missing: 'x'" in repr(select(X.assign(x=text), y))


@pytest.mark.parametrize("entry", ["default", "boruta", "compute", "BorutaShap"])
def test_names_are_not_tested(measured, entry):
    X, y = measured
    with pytest.warns(tpi.DataWarning, match="Not tested: 'name'") as caught:
        assert chosen(entry, X.assign(name=[f"person {row}" for row in X.index]), y) == ["x"]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("a,Outcome\n1,2", "Did you mean 'Outcome'"),
        ("a,outcome \n1,2", "Did you mean 'outcome '"),
        ("age;sex;outcome\n1;2;3", "'age;sex;outcome'.*separator"),
        ("Sales in 2020,,\na,b,outcome\n1,2,3", "'Sales in 2020'.*title"),
    ],
)
def test_a_name_that_is_no_column_gets_a_hint(text, hint):
    with pytest.raises(ValueError, match=hint):
        select(pd.read_csv(io.StringIO(text)), "outcome")


@pytest.mark.parametrize("pattern", ["%b-%y", "%G-W%V"])
def test_months_and_weeks_are_dates(uniform, pattern):
    x, X, y = uniform
    selection = select(X.assign(x=days(x).dt.strftime(pattern)), y)
    assert (selection.accepted, selection.table["direction"][0]) == (["x"], "up")
    assert "Text read as dates" in repr(selection)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda v: (DAY + pd.Timedelta(days=int(200 * v))).strftime("%b-%d"), "a day or a year"),
        (lambda v: f"{30 + int(40 * v)}:15" if v < 0.75 else f"1:{int(40 * v) - 30:02}:15", "minutes or hours"),
        (lambda v: f"{v * 1000:.1f} g" if v < 0.99 else "1.0 kg", "several units"),
        (lambda v: f"{v * 50 % 9:.0f} {'MW' if v > 0.5 else 'mW'}", "several units"),
    ],
)
def test_a_second_reading_or_a_rare_unit_is_refused(rng, write, cause):
    x = pd.Series(rng.random(5000))
    with pytest.raises(ValueError, match=cause):
        select(pd.DataFrame({"x": x.map(write)}), x + rng.normal(size=5000))


def test_two_labels_whose_units_differ_in_case_stay_apart(uniform):
    x, X, y = uniform
    assert select(X.assign(x=np.where(x > 0.5, "100 MB", "100 Mb")), y).accepted == ["x"]
