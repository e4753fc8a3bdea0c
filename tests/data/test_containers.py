"""Every dtype, as a column and as the target, gives one answer in every container and at every size."""

import decimal
import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import target_permutation_importances as tpi

# Below the sizes at which a table is cut into shards and its bins come from a sample, and beyond both
SMALL, LARGE = 900, 101_000
START = pd.Timestamp("2020-01-01")
GRADES = pd.CategoricalDtype(["low", "middle", "high"], ordered=True)


def whole(x, most):
    return (x * most).astype(np.int64)


def days(x):
    return START + pd.to_timedelta(whole(x, 25) * 9, "D")


# From a uniform number
DTYPES = {
    "int8": lambda x: whole(x, 100).astype(np.int8),
    "few integers": lambda x: whole(x, 4),
    "huge int64": lambda x: whole(x, 1000) + 2**62,
    "huge uint64": lambda x: whole(x, 1000).astype(np.uint64) + np.uint64(2**63),
    "float16": lambda x: x.astype(np.float16),
    "float32": lambda x: x.astype(np.float32),
    "float64": lambda x: x,
    "Int64": lambda x: whole(x, 60).astype("Int64"),
    "boolean": lambda x: (x > 0.5).astype("boolean"),
    "decimal": lambda x: whole(x, 60).map(lambda value: decimal.Decimal(value) / 4),
    "text": lambda x: whole(x, 2).map({0: "no", 1: "yes"}),
    "spellings": lambda x: (whole(x, 2) + 2 * (x.index % 7 == 0)).map(dict(enumerate(["no", "yes", "NO", "Yes "]))),
    "numbers as text": lambda x: whole(x, 60).map("{} kg".format),
    "category": lambda x: whole(x, 3).map(dict(enumerate("bca"))).astype("category"),
    "ordered": lambda x: whole(x, 3).map(dict(enumerate(GRADES.categories))).astype(GRADES),
    "two ordered": lambda x: pd.cut(x, [-1, 0.5, 2], labels=["low", "high"]),
    "moments": lambda x: START + pd.to_timedelta(whole(x, 10**7), "s"),
    "zoned": lambda x: days(x).dt.tz_localize("Asia/Tokyo"),
    "dates": lambda x: days(x).dt.date,
    "durations": lambda x: pd.to_timedelta(500 + whole(x, 1000), "h"),
    "times": lambda x: (START + pd.to_timedelta(whole(x, 20), "h")).dt.time,
}


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def as_polars(frame):
    ordered = {name: dtype for name, dtype in frame.dtypes.items() if getattr(dtype, "ordered", False)}
    enums = {name: pl.Enum(list(dtype.categories)) for name, dtype in ordered.items()}
    return pl.from_arrow(as_arrow(frame.astype(dict.fromkeys(ordered, object)))).cast(enums)


def in_files(frame, folder):
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
        frame.iloc[rows].to_parquet(folder / f"{number}.parquet", schema=as_arrow(frame).schema, index=False)
    return folder


CONTAINERS = {
    "pandas on Arrow": lambda frame, _: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda frame, _: as_polars(frame),
    "pyarrow": lambda frame, _: as_arrow(frame),
    "lazy polars": lambda frame, _: as_polars(frame).lazy(),
    "Arrow dataset": lambda frame, folder: pyarrow.dataset.dataset(in_files(frame, folder)),
    "Dask": lambda frame, _: dd.from_pandas(frame, 3),
    "Dask from files": lambda frame, folder: dd.read_parquet(in_files(frame, folder)),
}


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def assert_same_answer(got, expected):
    tables = [own.table.set_index("feature").sort_index()[["decision", "direction"]] for own in (got, expected)]
    pd.testing.assert_frame_equal(*tables)
    effects = [own.effects.sort_values("feature", kind="stable", ignore_index=True) for own in (got, expected)]
    pd.testing.assert_frame_equal(*map(in_numbers, effects), rtol=1e-5)


def in_numbers(effects):
    times = [name for name, dtype in effects.dtypes.items() if dtype.kind in "mM"]
    return effects.assign(
        **{name: effects[name].astype("int64") / 1 for name in times}, dtype=str(effects["mean"].dtype)
    )


def columns_of_every_dtype(n_rows):
    rng = np.random.default_rng(n_rows)
    y = rng.normal(size=n_rows)
    columns = {}
    for name, make in DTYPES.items():
        column = make(pd.Series(y + rng.normal(size=n_rows)).rank(pct=True) * 0.999)
        has_gaps = not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "iu"
        columns[name] = column.mask(
            has_gaps & (column.index % 40 == 1) & (column.index > n_rows / 2 * (len(columns) % 2))
        )
    return pd.DataFrame(columns | {"noise": rng.normal(size=n_rows), "y": y})


@pytest.fixture(scope="module", params=[SMALL, LARGE])
def every_column(request):
    frame = columns_of_every_dtype(request.param)
    return frame, select(frame, "y")


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_dtype_as_a_column(every_column, container, tmp_path):
    frame, expected = every_column
    assert expected.accepted == list(DTYPES)
    table = CONTAINERS[container](frame, tmp_path)
    assert_same_answer(select(table, "y"), expected)
    assert expected.check(table)["psi"].max() < 1e-6


@pytest.mark.parametrize(("dtype", "n_rows"), list(itertools.product(DTYPES, [SMALL, 50_500])))
def test_every_dtype_as_the_target(dtype, n_rows, tmp_path):
    rng = np.random.default_rng(n_rows)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["x", "noise"])
    frame["y"] = DTYPES[dtype]((frame["x"] + rng.normal(size=n_rows)).rank(pct=True) * 0.999)
    expected = select(frame, "y")
    assert expected.accepted == ["x"]
    for name, container in CONTAINERS.items():
        table = container(frame, tmp_path)
        assert_same_answer(select(table, "y"), expected)
        if name == "Dask from files":
            assert_same_answer(select(table[["x", "noise"]], table["y"]), expected)
        if n_rows == SMALL:
            assert expected.check(table, "y")["verdict"].tolist() == ["holds"]


def test_bins_of_dates_are_labelled_in_their_zone():
    frame = columns_of_every_dtype(SMALL)[["zoned", "y"]]
    for table in (frame, as_polars(frame).lazy()):
        assert select(table, "y").effects["bin"][0].startswith("2020-01-01 to")


@pytest.mark.parametrize("n_rows", [SMALL, 60_000])
def test_integer_categories_with_a_gap_in_one_partition(rng, n_rows):
    y = np.sort(rng.normal(size=n_rows))
    parts = [pd.DataFrame({"x": rng.integers(3, size=len(own)), "y": own}) for own in np.split(y, 2)]
    parts[1]["x"] = parts[1]["x"].mask(parts[1].index == 0)
    frame = dd.from_map(lambda part: part.astype({"x": "category"}), parts)
    assert select(frame, "y", shuffle="rows").accepted == []


def in_another_order_each_time(frame):
    return dd.from_pandas(frame, 3).map_partitions(lambda part: part.sample(frac=1).reset_index(drop=True))


@pytest.fixture
def tall(rng):
    frame = pd.DataFrame(rng.normal(size=(60_000, 2)), columns=["x", "noise"])
    return frame.assign(y=frame["x"] + rng.normal(size=60_000), w=rng.uniform(1, 2, 60_000))


def test_a_dask_target_and_weight_are_computed_with_their_rows(tall):
    frame = in_another_order_each_time(tall)
    selection = select(frame[["x", "noise"]], frame["y"], sample_weight=frame["w"])
    expected = select(tall, "y", sample_weight="w")
    assert selection.accepted == ["x"]
    assert selection.table["importance"][0] == pytest.approx(expected.table["importance"][0], rel=0.01)
    assert selection.check(frame[["x"]], frame["y"])["effect_kept"][0] == pytest.approx(1, abs=0.02)


def test_a_dask_target_meets_its_rows_after_a_merge(tall):
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        left, right = (dd.from_pandas(tall[names].reset_index(), 4) for names in (["x", "noise"], ["y"]))
        merged = left.merge(right, on="index")
        assert select(merged[["x", "noise"]], merged["y"]).table["importance"][0] > 0.45


@pytest.mark.parametrize("n_rows", [SMALL, 60_000])
def test_values_that_cannot_meet_their_rows_are_refused(tall, n_rows):
    with pytest.raises(ValueError, match="another order"):
        select(in_another_order_each_time(tall[["x", "noise"]][:n_rows]), tall["y"].to_numpy()[:n_rows])
    lazy = pl.from_pandas(tall).lazy()
    with pytest.raises(TypeError, match=r"y is a lazy table.*name"):
        select(lazy.drop("y"), lazy.select("y"))
