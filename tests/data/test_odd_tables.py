"""Tables that other tools made in their own ways give the result of a plain one."""

import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from beartype.roar import BeartypeCallHintParamViolation
from pyarrow import parquet
from scipy import sparse
from sklearn.linear_model import LinearRegression

import target_permutation_importances as tpi
from target_permutation_importances._data.lazy.sources import open_source

from ..helpers import small

N_ROWS = 360
LEVELS = np.arange(N_ROWS) * 7 % 11 % 3


def select(X, y, *model, **options):
    return tpi.select(X, y, *model, progress=False, **options)


@pytest.fixture
def table(rng):
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["a", "b", "h"])
    return frame.assign(y=frame["a"] + rng.normal(size=N_ROWS))


@pytest.mark.parametrize(
    "change",
    [lambda own: own.drop(columns="h"), lambda own: own[["a", "y"]], lambda own: own[own["h"] > -1][["a", "b", "y"]]],
)
def test_dask_reads_of_many_files_after_a_change(table, tmp_path, change):
    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    lazy, in_memory = select(change(dd.read_parquet(tmp_path)), "y"), select(change(table), "y")
    assert lazy.accepted == ["a"]
    np.testing.assert_allclose(lazy.table["score"], in_memory.table["score"])


@pytest.mark.parametrize("read", [parquet.read_table, pyarrow.dataset.dataset])
def test_an_index_that_pandas_stored_is_no_feature(table, tmp_path, read):
    table.sample(frac=1, random_state=0).to_parquet(tmp_path / "table.parquet")
    assert sorted(select(read(tmp_path / "table.parquet"), "y").table["feature"]) == ["a", "b", "h"]


@pytest.mark.parametrize("values", [2**62 + LEVELS, np.datetime64("2026-01-01", "ns") + LEVELS])
def test_lazy_values_that_differ_in_their_last_digit(values, rng):
    frame = pl.DataFrame({"fine": values, "noise": rng.normal(size=N_ROWS), "y": LEVELS + rng.normal(size=N_ROWS)})
    assert select(frame.lazy(), "y").accepted == select(frame, "y").accepted == ["fine"]


def test_sparse_input_is_summed_and_never_changed(table):
    plain = sparse.csr_matrix(table[["a", "b"]].to_numpy())
    buffers = [(plain.data / 2).repeat(2), plain.indices.repeat(2), 2 * plain.indptr]
    doubled = sparse.csr_matrix(tuple(own.copy() for own in buffers), shape=plain.shape)
    for own in (doubled.data, doubled.indices, doubled.indptr):
        own.flags.writeable = False
    model = small("lightgbm", regression=True)
    for options in ({}, {"model": model, "n_trials": 19}):
        pd.testing.assert_frame_equal(*(select(X, table["y"], **options).table for X in (doubled, plain)))
    np.testing.assert_equal([doubled.data, doubled.indices, doubled.indptr], buffers)


@pytest.mark.parametrize(
    "change", [lambda y: y.astype("float16"), lambda y: pd.cut(y, [-9, -1, 1, 9]), lambda y: y.to_numpy().astype(">f8")]
)
def test_odd_targets(table, change):
    assert select(table[["a", "b"]], change(table["y"])).accepted == ["a"]


ODD_COLUMNS = {
    "bytes": lambda: [bytes([255, level]) for level in LEVELS],
    "UUIDs": lambda: [uuid.UUID(int=int(level)) for level in LEVELS],
    "big-endian floats": lambda: LEVELS.astype(">f8"),
    "big-endian integers": lambda: LEVELS.astype(">i4"),
    "float16": lambda: LEVELS.astype("float16"),
    "Arrow's times": lambda: pd.arrays.ArrowExtensionArray(pa.array(LEVELS * 10**9 + 1, pa.time64("ns"))),
    "intervals": lambda: pd.arrays.IntervalArray.from_arrays(LEVELS, LEVELS + 1),
    "the last date": lambda: [datetime.date((2020, 2021, 9999)[level], 12, 31) for level in LEVELS],
}


@pytest.mark.parametrize("kind", ODD_COLUMNS)
def test_odd_columns(kind, rng):
    X = pd.DataFrame({"odd": ODD_COLUMNS[kind](), "noise": rng.normal(size=N_ROWS)})
    assert select(X, LEVELS + rng.normal(size=N_ROWS)).accepted == ["odd"]


@pytest.mark.parametrize("is_lazy", [False, True])
def test_arrows_intervals(is_lazy, rng):
    months = pa.array([pa.MonthDayNano([level, 0, 0]) for level in LEVELS])
    X = pa.table({"odd": months, "noise": rng.normal(size=N_ROWS), "y": LEVELS + rng.normal(size=N_ROWS)})
    assert select(pyarrow.dataset.dataset(X) if is_lazy else X, "y").accepted == ["odd"]


def test_dasks_times_of_day(table, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = table.assign(time=[datetime.time(level) for level in LEVELS], y=table["h"] + LEVELS)[["time", "b", "y"]]
    frame.to_parquet(tmp_path / "table.parquet")
    assert select(dd.read_parquet(tmp_path / "table.parquet"), "y").accepted == ["time"]


def test_small_row_groups_are_joined(table, tmp_path):
    table.to_parquet(tmp_path / "table.parquet", row_group_size=3)
    source = open_source(pyarrow.dataset.dataset(tmp_path / "table.parquet"))
    assert [len(batch) for batch in source._batches(10_000, list(source.schema))] == [N_ROWS]


def test_a_path_is_refused_with_the_cure(tmp_path):
    for path in (tmp_path / "table.parquet", "table.csv"):
        with pytest.raises(TypeError, match=r"scan_parquet.*read_csv"):
            select(path, "y")


@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_mean_of_the_target_is_a_leak_unless_it_is_shifted(seed):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.normal(size=500)).ewm(alpha=0.5).mean()
    X = pd.DataFrame({"window": y.rolling(3).mean(), "lagged": y.rolling(3).mean().shift(), "last": y.shift()})
    with pytest.warns(tpi.DataWarning, match="window") as caught:
        select(X, y, shuffle="circular")
    assert not any("'lagged'" in str(own.message) or "'last'" in str(own.message) for own in caught)


@pytest.mark.parametrize("error", [ValueError, BeartypeCallHintParamViolation])
def test_a_y_that_names_no_column_raises_what_each_release_raised(table, error):
    with pytest.raises(error, match="y is 1, which is not a column"):
        tpi.compute(LinearRegression, {}, {}, table, 1)
