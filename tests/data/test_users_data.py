"""The data that users really have, at every entry point."""

import datetime
import decimal
import random
import warnings

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import target_permutation_importances as tpi

from ..helpers import EVERY, FRAMEWORKS, FUNCTIONS, GENERAL, WITH_SHADOWS, Correlation, chosen, each_once, small


def read_only(X):
    values = X.to_numpy().copy()
    values.flags.writeable = False
    return values


CONTAINERS = {
    "array": lambda X: X.to_numpy().copy(order="C"),
    "fortran": lambda X: np.asfortranarray(X),
    "read-only": read_only,
    "view": lambda X: np.repeat(X.to_numpy(), 2, axis=1)[:, ::2],
    "objects": lambda X: X.to_numpy(object),
    "rows": lambda X: X.to_numpy().tolist(),
    "csr_array": lambda X: sparse.csr_array(X.to_numpy()),
    "csc_matrix": lambda X: sparse.csc_matrix(X.to_numpy()),
    "coo_array": lambda X: sparse.coo_array(X.to_numpy()),
    "polars": lambda X: pl.DataFrame(X.to_dict("list")),
    "arrow table": lambda X: pa.table(X.to_dict("list")),
    "pandas sparse": lambda X: X.astype(pd.SparseDtype(float)),
    "pyarrow": lambda X: X.astype("float64[pyarrow]"),
}
TARGETS = {
    "series": pd.Series,
    "list": lambda y: y.tolist(),
    "polars": pl.Series,
    "polars frame": lambda y: pl.DataFrame({"y": y}),
    "frame": pd.DataFrame,
    "column": lambda y: y[:, None],
    "text": lambda y: np.array(["yes", "no"])[y],
    "text series": lambda y: pd.Series(np.array(["yes", "no"])[y]),
    "boolean": lambda y: y.astype(bool),
    "nullable": lambda y: pd.Series(y, dtype="Int64"),
    "categorical": lambda y: pd.Series(y).astype("category"),
    "objects": lambda y: y.astype(object),
}


@pytest.mark.parametrize(("entry", "container"), [*each_once(GENERAL, CONTAINERS), *each_once(["default"], CONTAINERS)])
def test_every_container_gives_the_same_decisions(data, entry, container):
    X, y = data
    given = CONTAINERS[container](X)
    expected = chosen(entry, X, y)
    assert expected == ["b"]
    assert chosen(entry, given, y) == (expected if hasattr(given, "columns") else ["abcd".index(c) for c in expected])


@pytest.mark.parametrize(("entry", "framework"), each_once(FUNCTIONS, FRAMEWORKS))
@pytest.mark.parametrize("container", ["csr_array", "polars", "rows"])
def test_containers_work_with_every_framework(data, entry, framework, container):
    X, y = data
    assert chosen(entry, CONTAINERS[container](X), y, small(framework)) in ([1], ["b"])


@pytest.mark.parametrize("entry", GENERAL)
def test_sparse_stays_sparse(data, entry):
    seen = []
    X, y = data

    def importance(model, X, y):
        seen.append(sparse.issparse(X))
        return model.feature_importances_

    chosen(entry, sparse.csr_array(X), y, small("sklearn"), importance=importance)
    assert set(seen) == {True}


TABLES = {
    "select": lambda X, y: tpi.select(X, y, progress=False).table.drop(columns="direction"),
    "boruta": lambda X, y: tpi.boruta(X, y, max_trials=3, progress=False).table,
    "compute": lambda X, y: tpi.compute(tpi.Forest, {}, {}, X, y, 1, 2, progress=False),
    "BorutaShap": lambda X, y: (
        tpi.BorutaShap(tpi.Forest(), "gini").fit(X, y, n_trials=2, train_or_test="train", verbose=False).history_x
    ),
}


@pytest.mark.parametrize("entry", TABLES)
def test_every_form_of_target_gives_the_same_numbers(data, entry):
    X, y = data
    expected = TABLES[entry](X, y)
    for form, convert in TARGETS.items():
        pd.testing.assert_frame_equal(TABLES[entry](X, convert(y)), expected, obj=form)


def test_a_categorical_target_is_classes_however_many(rng):
    X, y = rng.normal(size=(200, 2)), np.arange(200) % 12
    as_classes = tpi.compute(tpi.Forest, {"task": "classification"}, {}, X, y, progress=False)
    pd.testing.assert_frame_equal(tpi.compute(tpi.Forest, {}, {}, X, pd.Categorical(y), progress=False), as_classes)
    assert "classification" in repr(tpi.select(X, pd.Categorical(y), progress=False))


@pytest.mark.parametrize("entry", [*EVERY, "default"])
def test_several_outputs(data, entry):
    X, y = data
    assert chosen(entry, X, pd.DataFrame({"first": y, "second": X["d"] > 0})) == ["b", "d"]


def test_rows_of_a_two_dimensional_target_move_whole(data):
    calls = Correlation.record()
    tpi.compute(Correlation, {}, {}, data[0], np.arange(240).reshape(120, 2), 1, 1, progress=False)
    np.testing.assert_array_equal(calls[1]["y"], np.random.default_rng(0).permutation(np.arange(240).reshape(120, 2)))


@pytest.mark.parametrize("entry", EVERY)
def test_the_forest_refuses_a_survival_target(data, entry):
    X, y = data
    with pytest.raises(ValueError, match="censoring"):
        chosen(entry, X, np.array(list(zip(y, X["a"], strict=True)), dtype=[("event", bool), ("time", float)]))


def with_gaps(values, dtype=None):
    return pd.Series(values, dtype=dtype).mask(np.arange(len(values)) % 10 == 0)


COLUMNS = {
    "text": lambda x: with_gaps(np.where(x > 0, "high", "low")),
    "objects": lambda x: with_gaps(np.where(x > 0, "high", "low"), object),
    "text and numbers": lambda x: pd.Series(["high" if value > 0 else int(value) for value in x]),
    "category": lambda x: with_gaps(np.round(x * 2), "category"),
    "intervals": lambda x: pd.Series(pd.cut(x, 8)),
    "boolean": lambda x: with_gaps(x > 0, "boolean"),
    "Int64": lambda x: with_gaps(np.round(x * 9).astype(int), "Int64"),
    "datetime": lambda x: with_gaps(pd.Timestamp("2020") + pd.to_timedelta(x, "D")),
    "datetime with zone": lambda x: with_gaps(pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(x, "D")),
    "dates": lambda x: pd.Series([datetime.date(2020, 1, 1) + datetime.timedelta(int(999 * value)) for value in x]),
    "timedelta": lambda x: with_gaps(pd.to_timedelta(x, "s")),
    "decimal": lambda x: pd.Series(map(decimal.Decimal, x)),
    "infinite": lambda x: pd.Series(np.where(abs(x) > 0.5, np.sign(x) * np.inf, x)),
    "only missing matters": lambda x: pd.Series(np.where(x > 0, np.nan, np.arange(len(x)) * 37 % 101)),
    "beyond float32": lambda x: pd.Series(1 + 1e-12 * x),
    "beyond float64": lambda x: pd.Series(2**62 + np.round(x * 20).astype(np.int64)),
}


@pytest.mark.parametrize(("entry", "kind"), [*each_once(EVERY, COLUMNS), *each_once(["default"], COLUMNS)])
def test_the_forest_finds_a_signal_in_any_type_of_column(data, entry, kind):
    X, y = data
    assert chosen(entry, X.assign(b=COLUMNS[kind](X["b"].to_numpy())), y) == ["b"]


def test_raw_polars_columns(data):
    X, y = data
    text = [None if i % 10 == 0 else f"level {round(x)}" for i, x in enumerate(X["b"])]
    frame = pl.DataFrame({"text": text, "flag": [None, *(X["b"][1:] > 0)], "noise": X["a"].to_numpy()})
    frame = frame.with_columns(category=pl.col("text").cast(pl.Categorical))
    assert chosen("select", frame, y) == ["text", "flag", "category"]


@pytest.mark.parametrize("entry", EVERY)
def test_a_users_model_gets_the_users_dtypes(data, entry):
    X, y = data
    X = pd.DataFrame({kind: make(X["b"].to_numpy()) for kind, make in COLUMNS.items()})
    calls = Correlation.record()
    chosen(entry, X, y, Correlation(), **({"shuffle": "rows"} if entry in ("select", "ShadowSelector") else {}))
    copies = 1 if entry in ("compute", "wrapper") else 2
    assert list(calls[0]["X"].dtypes) == list(X.dtypes) * copies


@pytest.mark.parametrize("entry", EVERY)
def test_thirty_levels_in_no_order_are_found(rng, entry):
    levels = rng.integers(30, size=500)
    X = pd.DataFrame({"level": [f"L{level}" for level in levels], "noise": rng.normal(size=500)})
    assert chosen(entry, X, rng.normal(size=30)[levels] + rng.normal(size=500)) == ["level"]


@pytest.mark.filterwarnings("error", "ignore:Not tested", "ignore:Possible leak")
@pytest.mark.parametrize("entry", EVERY)
def test_ids_and_empty_columns_are_not_accepted(data, rng, entry):
    X, y = data
    order = np.argsort(y)  # Text IDs in order of appearance would now reveal y.
    X = X[["b"]].iloc[order].assign(number=rng.permutation(120), text=[f"id{i}" for i in range(120)], constant=1.0)
    X = X.assign(missing=np.nan, nothing=None, no_time=pd.NaT)
    assert chosen(entry, X, y[order]) == ["b"]


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e200)])
@pytest.mark.parametrize("entry", ["default", *FUNCTIONS])
def test_the_units_of_the_target_change_nothing(data, entry, offset, scale):
    X, _ = data
    y = X["b"] + X["c"]
    assert chosen(entry, X, offset + scale * y) == chosen(entry, X, y) != []


NAMES = {
    "odd characters": ["a b", 'x[1] <{"k": 2}>, $', "a_b", "名前"],
    "empty": ["a\nb", "", "column1", "a b"],
    "integers": [7, 0, 3, 1],
    "tuples": [("a", 1), ("b", 2), ("c", 1), ("a", 2)],
    "mixed": ["1", 1, ("t", 2), 2.5],
    "reserved": ["x", "shadow_x", "Max_Shadow", "feature"],
    "table columns": ["feature", "importance", "decision", "index"],
}


@pytest.mark.parametrize(("entry", "names"), each_once(["compute", "ShadowSelector", "BorutaShap", "wrapper"], NAMES))
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_names_come_back_as_given(data, entry, framework, names):
    X, y = data
    columns = pd.MultiIndex.from_tuples(NAMES[names]) if names == "tuples" else NAMES[names]
    found = chosen(entry, X.set_axis(columns, axis=1), y, small(framework))
    assert found == [NAMES[names][1]]


def test_names_that_cannot_be_sorted_keep_their_order_and_type(data):
    X, y = data
    table = tpi.compute(tpi.Forest, {}, {}, X.set_axis(NAMES["mixed"], axis=1), y, progress=False)
    assert [(type(name), name) for name in table["feature"]] == [(type(name), name) for name in NAMES["mixed"]]


BROKEN = {
    "duplicate names": (lambda X, y: (X.set_axis(list("abab"), axis=1), y), r"duplicate.*\['a', 'b'\]"),
    "another order": (lambda X, y: (X, pd.Series(y)[::-1]), "align them"),
    "lengths": (lambda X, y: (X, y[:-1]), "120 rows, but y has length 119"),
    "no rows": (lambda X, y: (X[:0], y[:0]), "no rows"),
    "no columns": (lambda X, y: (X[[]], y), "no columns"),
    "NaN": (lambda X, y: (X, [np.nan, *y[1:]]), "missing"),
    "NaN beside text": (lambda X, y: (X, [np.nan, *map(str, y[1:])]), "missing"),
    "NA": (lambda X, y: (X, with_gaps(y, "Int64")), "missing"),
    "infinity": (lambda X, y: (X, [np.inf, *y[1:]]), "infinite"),
    "constant": (lambda X, y: (X, y * 0), "constant"),
}


@pytest.mark.parametrize(("entry", "fault"), each_once(EVERY, BROKEN))
def test_broken_input_is_refused_before_any_fit(data, entry, fault):
    spoil, message = BROKEN[fault]
    calls = Correlation.record()
    with pytest.raises(ValueError, match=message):
        chosen(entry, *spoil(*data), Correlation())
    assert calls == []


@pytest.mark.parametrize(("entry", "labels"), each_once(EVERY, ["repeated", "other"]))
def test_rows_otherwise_pair_by_position(data, entry, labels):
    X, y = data
    index = np.arange(120) // 3
    y = pd.Series(y, index=index if labels == "repeated" else np.arange(500, 620))
    assert chosen(entry, X.set_axis(index), y, small("sklearn")) == ["b"]


@pytest.mark.parametrize("entry", EVERY)
def test_awkward_shapes(data, rng, entry):
    X, y = data
    assert chosen(entry, X[["b"]], y, small("lightgbm")) == ["b"]
    assert chosen(entry, X, np.r_[2, y[1:]]) == ["b"]  # A class with one row
    tall = pd.DataFrame({"rare": rng.normal(size=1500), "noise": np.arange(1500) % 2})
    assert chosen(entry, tall, tall["rare"] > tall["rare"].quantile(0.99)) == ["rare"]


@pytest.mark.parametrize("entry", ["compute", "select"])
def test_far_more_columns_than_rows(rng, entry):
    X = rng.normal(size=(72, 1500))
    assert chosen(entry, X, X[:, 5] > 0) == [5]


@pytest.mark.parametrize("entry", EVERY)
def test_a_weight_of_zero_removes_a_rows_influence(data, entry):
    X, y = data
    ignored = np.arange(120) % 2 == 0
    y = np.where(ignored, 20 * X["d"], y)
    found = chosen(entry, X, y, fit_params={"sample_weight": 1.0 - ignored})
    assert "b" in found
    assert "d" not in found


@pytest.mark.parametrize("method", [tpi.select, tpi.boruta])
def test_a_weight_of_zero_equals_dropping_the_row(data, method):
    X, y = data
    kept = np.arange(120) % 3 > 0
    with_zeros = method(X, y, sample_weight=kept, progress=False)
    without = method(X[kept], y[kept], sample_weight=np.ones(80), progress=False)
    pd.testing.assert_frame_equal(with_zeros.table, without.table)


@pytest.mark.parametrize("entry", EVERY)
@pytest.mark.parametrize("weights", [[-1] + [1] * 119, [np.nan] + [1] * 119, [1] * 119, [0] * 120])
def test_bad_weights(data, entry, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        chosen(entry, *data, fit_params={"sample_weight": weights})


@pytest.mark.parametrize("fit", [tpi.select, tpi.ShadowSelector().fit, tpi.BorutaShap(tpi.Forest(), "gini").fit])
def test_transform_picks_by_name(data, fit):
    X, y = data
    fitted = fit(X[["a", "b"]], y)
    np.testing.assert_array_equal(fitted.transform(X[["d", "c", "b", "a"]]), X[["b"]])
    with pytest.raises(ValueError, match="'b'"):
        fitted.transform(X[["a", "c"]])


@pytest.mark.parametrize("container", CONTAINERS)
def test_transform_keeps_the_container(data, container):
    X, y = data
    given = CONTAINERS[container](X[["a", "b"]])
    picked = tpi.select(given, y, progress=False).transform(given)
    assert type(picked) is type(given)
    values = picked.toarray() if sparse.issparse(picked) else np.asarray(picked, float)
    np.testing.assert_array_equal(values, X[["b"]])


@pytest.mark.parametrize(("entry", "framework"), each_once(EVERY, [None, *FRAMEWORKS]))
def test_nothing_of_the_users_is_changed(data, entry, framework):
    X, y = data
    model, weights = small(framework) if framework else tpi.Forest(), np.linspace(0, 2, 120)
    fit_params = {"sample_weight": weights}
    chosen(entry, X, y, model, {"sample_weight": np.ones(120)})  # Let the libraries load.

    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        settings = [list(warnings.filters), dict(matplotlib.rcParams), random.getstate(), legacy[1].tolist(), legacy[2]]
        return [X.to_dict(), y.tolist(), weights.tolist(), list(fit_params), repr(model.get_params()), settings]

    before = state()
    chosen(entry, X, y, model, fit_params)
    assert state() == before
    assert not hasattr(model, "n_features_in_") or not model.n_features_in_


@pytest.mark.parametrize("entry", WITH_SHADOWS)
def test_a_class_in_place_of_an_instance(data, entry):
    with pytest.raises(TypeError, match="instance, not a class"):
        chosen(entry, *data, tpi.Forest)


@pytest.mark.parametrize("entry", [*FUNCTIONS, "default"])
@pytest.mark.parametrize("constant", [0, 0.1])
@pytest.mark.filterwarnings("error", "ignore:Possible leak")
def test_a_constant_output_beside_others_hides_nothing(data, entry, constant):
    X, y = data
    for n_rows in (97, 110, 120):
        assert chosen(entry, X[:n_rows], np.c_[y, np.full(120, constant)][:n_rows]) == ["b"]


@pytest.mark.filterwarnings("error", "ignore:Possible leak")
def test_targets_and_weights_at_the_limits_of_floats(data):
    X, y = data[0], data[0]["b"].to_numpy() + 5
    for target, weights in ((y * 1e307, None), (y, np.full(120, 1e307)), (y.astype(">f8"), None)):
        assert (
            chosen("select", X, target, sample_weight=weights)
            == chosen("default", X, target, sample_weight=weights)
            == ["b"]
        )


def test_a_target_of_decimals_is_numbers(data):
    X, y = data[0], data[0]["b"].round(2)
    exact, rounded = (tpi.select(X, target, progress=False) for target in (y.map(str).map(decimal.Decimal), y))
    pd.testing.assert_frame_equal(exact.table, rounded.table)


def test_a_masked_label_is_missing(data):
    with pytest.raises(ValueError, match="first at position 3"):
        tpi.select(data[0], np.ma.array(data[1], mask=np.arange(120) == 3))
