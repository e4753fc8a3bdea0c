import base64
import datetime
import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import target_permutation_importances as tpi

from ..helpers import QUICK, small

STORED = Path(__file__).parents[1] / "released" / "stored"
LABELS = [
    ("a", 1.5, None),
    pd.Timestamp("2020-03-29 12:00", tz="Europe/Oslo"),
    True,
    None,
    "名\udc80",
    -2,
    float("inf"),
]
MEMBERS = [
    "accepted",
    "tentative",
    "rejected",
    "features",
    "table",
    "curve",
    "history",
    "shadow_history",
    "settings",
    "warnings",
]
METHODS = {
    "default": lambda X, y: tpi.select(X, y, progress=False),
    "no forest": lambda X, y: tpi.select(X[:45], y[:45], progress=False),
    "shadow": lambda X, y: tpi.select(X, y, tpi.Forest(), **QUICK),
    "boruta": lambda X, y: tpi.boruta(X, y, max_trials=9, progress=False),
    "shortlist": lambda X, y: tpi.shortlist(X, y, LogisticRegression(), cv=2, progress=False),
}


def assert_same(got, expected):
    assert type(got) is type(expected)
    assert repr(got) == repr(expected)
    for member in filter(lambda name: hasattr(expected, name), MEMBERS):
        ours, theirs = getattr(got, member), getattr(expected, member)
        if isinstance(theirs, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        else:
            assert (ours, repr(ours)) == (theirs, repr(theirs))


@pytest.mark.parametrize("method", METHODS)
def test_every_member_comes_back_equal(data, method, tmp_path):
    X, y = data
    result = METHODS[method](
        X.assign(leak=y, e=1, f=X["a"] ** 2).set_axis(pd.Index(LABELS, tupleize_cols=False), axis=1), y
    )
    assert result.warnings
    result.save(tmp_path / "result.json")
    assert_same(tpi.load(str(tmp_path / "result.json")), result)
    assert_same(pickle.loads(pickle.dumps(result)), result)
    result.report(tmp_path / "report.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "result.json"]


def test_other_labels_are_refused_and_leave_the_old_file(data, tmp_path):
    (tmp_path / "old").write_text("mine")
    selection = METHODS["no forest"](data[0].rename(columns={"a": datetime.date(2020, 1, 1)}), data[1])
    with pytest.raises(TypeError, match=r"datetime\.date.*rename"):
        selection.save(tmp_path / "old")
    assert (tmp_path / "old").read_text() == "mine"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"bmi"', '"bmx"'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99', 1), "later release"),
        (lambda text: '{"cells": []}', "another kind of file"),
        (lambda text: "\x80\x04", "not JSON"),
    ],
)
def test_a_file_that_cannot_be_opened_says_why(tmp_path, spoil, message):
    (tmp_path / "file").write_text(spoil((STORED / "selection-1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        tpi.load(tmp_path / "file")


def test_files_and_pickles_of_release_3_1_0_still_open():
    pickled = pickle.loads((STORED / "results-2.pickle").read_bytes())
    selection, shortlist = tpi.load(STORED / "selection-1.json"), tpi.load(STORED / "shortlist-1.json")
    assert {"bmi", "s5"} <= set(selection.accepted) & set(shortlist.features)
    assert_same(selection, pickled["selection"])
    assert_same(shortlist, pickled["selector"].shortlist_)


def test_a_pickle_of_format_1_has_the_new_members_empty(tmp_path):
    old = pd.read_pickle(STORED / "selection-1.pickle")
    assert (old.settings, old.warnings) == ({}, [])
    old.save(tmp_path / "old.json")
    assert_same(tpi.load(tmp_path / "old.json"), old)
    old.report(tmp_path / "old.html")
    assert "Not recorded" in (tmp_path / "old.html").read_text(encoding="utf-8")


def test_the_settings_repeat_the_call(data):
    first = tpi.select(*data, small("sklearn"), random_state=None, **QUICK)
    settings = json.loads(json.dumps(first.settings))
    expected = {"method": "select", "alpha": 0.1, "model": "RandomForestClassifier", "n_rows": 120, "n_columns": 4}
    assert settings.items() >= (expected | {"version": tpi.__version__}).items()
    again = tpi.select(
        *data, small("sklearn", **settings["model_params"]), random_state=settings["random_state"], **QUICK
    )
    pd.testing.assert_frame_equal(again.table, first.table)
    first.settings.clear()
    assert first.settings == settings


def test_a_report_gives_every_column_its_reason(rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=["<script>x</script>", "left", "right", "noise"])
    y = X.iloc[:, 0] + np.sign(X["left"] * X["right"]) + rng.normal(size=300)
    X = X.assign(same=1, record=[f"R{number}" for number in range(300)])
    frequencies = pd.DataFrame({"feature": X.columns[::-1], "frequency": [0, 0, 0.02, 0.5, 0.74, 1]})
    tpi.select(X, y, progress=False).report(tmp_path / "report.html", frequencies)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    rows = {
        cells[0]: cells[1:]
        for row in re.findall("<tr>(.*?)</tr>", page)
        if (cells := re.findall("<td>(.*?)</td>", row))
    }
    assert rows["&lt;script&gt;x&lt;/script&gt;"][0] == "Found as a trend; higher values go with a higher target"
    assert rows["left"][::2] == ["Found as a pair with right", "74%"]
    assert [rows[name][0][:7] for name in ("noise", "same", "record")] == ["Not sho", "Constan", "Text ID"]
    assert rows["random_state"] == ["0"]
    assert all(words in page for words in ("3 of 6 columns", "Not tested", "at most 5%", "no p-value"))
    assert not re.search("<script|http", page)
    ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]*)', page)[1]))
    with pytest.raises(ValueError, match="lacks the columns 'record'"):
        tpi.select(X, y, progress=False).report(tmp_path / "report.html", frequencies[1:])
