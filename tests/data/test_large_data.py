"""Named columns, lazy tables and large sparse matrices."""

import datetime
import decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest
from scipy import sparse

import target_permutation_importances as tpi
from target_permutation_importances._data import sparse_binning
from target_permutation_importances._data.frames import column_names
from target_permutation_importances._data.lazy import sources
from target_permutation_importances._data.sharded import examples

from ..helpers import EVERY, chosen, small

LAZY = {
    "polars": pl.scan_parquet,
    "pyarrow": pyarrow.dataset.dataset,
    "dask": lambda path: dd.read_parquet(path, split_row_groups=True),
}


@pytest.mark.parametrize("entry", [*EVERY, "default"])
def test_the_target_may_be_a_columns_name(data, entry):
    X, y = data
    assert chosen(entry, X.assign(label=y), "label") == ["b"]
    with pytest.raises(ValueError, match="y is 'lable', which is not a column"):
        chosen(entry, X.assign(label=y), "lable")


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_named_columns_leave_the_features(data, container):
    X, y = data
    groups, weights = np.arange(120) % 20, 1 + np.arange(120) % 3
    frame = container(X.assign(label=y, patient=groups, weight=weights))
    options = {"shuffle": "between_groups", "progress": False}
    by_name = tpi.select(frame, "label", groups="patient", sample_weight="weight", **options)
    pd.testing.assert_frame_equal(
        by_name.table, tpi.select(X, y, groups=groups, sample_weight=weights, **options).table
    )
    table = tpi.compute(
        tpi.Forest, {}, {"sample_weight": "weight"}, frame, ["label", "d"], 1, 1, groups="patient", **options
    )
    assert list(table["feature"]) == ["a", "b", "c"]


@pytest.fixture
def table(rng):
    """Sorted by target, with a level and gaps that only the last rows have."""
    x = np.sort(rng.normal(size=900))
    columns = {
        "number": x + rng.normal(size=900),
        "count": pa.array(np.round(3 * x + rng.normal(size=900)).astype(int), mask=np.arange(900) > 890),
        "flag": pa.array(x + rng.normal(size=900) > 0, mask=np.arange(900) > 895),
        "text": [None if row % 50 == 0 else "late" if row > 850 else "pq"[row % 2] for row in range(900)],
        "category": pa.array(np.round(x + rng.normal(size=900)).astype(str)).dictionary_encode(),
        "date": [datetime.date(2020, 1, 1) + datetime.timedelta(int(days)) for days in 99 * (x + rng.normal(size=900))],
        "price": [decimal.Decimal(f"{value:.2f}") for value in x + rng.normal(size=900)],
        "read": (x + rng.normal(size=900)).round(5).astype(str),
        "id": [f"row {row}" for row in range(900)],
        "noise": np.arange(900) * 37 % 101 / 7,
        "y": np.where(x > 0, "yes", "no"),
    }
    return pa.table(columns)


def written(table, folder, rows_per_group):
    pyarrow.parquet.write_table(table, folder / f"{rows_per_group}.parquet", row_group_size=rows_per_group)
    return folder / f"{rows_per_group}.parquet"


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("library", LAZY)
def test_a_lazy_table_gives_the_result_of_the_same_rows_in_memory(table, library, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_CELLS_PER_BATCH", 2500)
    lazy = LAZY[library](written(table, tmp_path, 300))
    for method, options in ((tpi.select, {}), (tpi.boruta, {"max_trials": 8})):
        got, expected = (method(X, "y", progress=False, **options) for X in (lazy, table))
        pd.testing.assert_frame_equal(got.table, expected.table)
        assert got.accepted == table.column_names[:8] or method is tpi.boruta
        assert "Text read as numbers: 'read'" in repr(got)
        assert [notice.columns for notice in got.warnings] == [["id"]]
    kept = got.transform(lazy)
    assert type(kept) is type(lazy)
    assert column_names(kept) == got.accepted != []


def test_beyond_the_sample_batches_change_nothing_and_rare_values_are_seen(table, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 200)
    unsampled = (np.arange(900) > 700) & (np.arange(900) < 800)
    table = table.append_column("rare", pa.array(unsampled)).append_column(
        "gap", pa.array(np.ones(900), mask=unsampled)
    )
    few, many = (tpi.select(LAZY["pyarrow"](written(table, tmp_path, size)), "y") for size in (900, 130))
    pd.testing.assert_frame_equal(few.table, many.table, check_exact=True)
    assert few.accepted == tpi.select(table, "y", progress=False).accepted == [*table.column_names[:8], "rare", "gap"]
    assert "Binning: 100%" in capsys.readouterr().err


def test_lazy_tables_with_weights_checkpoints_and_selectors(data, tmp_path):
    X, y = data
    lazy = pl.from_pandas(X.assign(weight=np.arange(120) % 5)).lazy()
    selector = tpi.ShadowSelector(checkpoint=tmp_path).fit(lazy, y, sample_weight="weight")
    assert selector.selection_.settings["n_rows"] == 96
    assert selector.transform(lazy).collect().columns == ["b"]


def test_a_query_whose_order_changes_is_refused(data):
    lazy = (
        pl.from_pandas(data[0].assign(y=data[1]))
        .lazy()
        .map_batches(lambda frame: frame.sample(fraction=1, shuffle=True))
    )
    with pytest.raises(ValueError, match="another order"):
        tpi.select(lazy, "y", progress=False)


@pytest.mark.parametrize("library", LAZY)
def test_a_users_model_needs_the_rows_in_memory(table, library, tmp_path):
    lazy = LAZY[library](written(table, tmp_path, 900))
    for method in (tpi.select, tpi.shortlist):
        with pytest.raises(TypeError, match="Collect it or a sample"):
            method(lazy, "y", small("lightgbm"))
    with pytest.raises(TypeError, match="Collect it or a sample"):
        chosen("compute", lazy, "y")


def test_a_dask_frames_index_must_match_that_of_y(data):
    X, y = data[0], pd.Series(data[1])
    assert tpi.select(dd.from_pandas(X.assign(w=1), 3), y, sample_weight="w", progress=False).accepted == ["b"]
    with pytest.raises(ValueError, match="other positions"):
        tpi.select(dd.from_pandas(X[::-1], 3), y[::-1], progress=False)  # Dask sorts by the index.
    with pytest.raises(ValueError, match="other positions"):
        tpi.select(dd.from_pandas(X[1:], 3), y[:-1], progress=False)


def test_a_lazy_table_cannot_be_set_to_another_output(data):
    with pytest.raises(TypeError, match="comes back lazy"):
        tpi.ShadowSelector().set_output(transform="pandas").fit_transform(pl.from_pandas(data[0]).lazy(), data[1])


def test_mistakes_are_refused_before_a_lazy_table_is_read(data, capsys):
    X, y = data
    for options, message in (
        ({"y": y[:9]}, "y has 9"),
        ({"y": y, "groups": y, "shuffle": "rows"}, "groups has no effect"),
    ):
        with pytest.raises(ValueError, match=message):
            tpi.select(pl.from_pandas(X).lazy(), **options)
    assert "100%" not in capsys.readouterr().err


def test_a_dataset_cannot_lose_the_column_that_it_is_filtered_by(data):
    filtered = pyarrow.dataset.dataset(pa.table(data[0].assign(y=data[1]))).filter(pyarrow.dataset.field("a") < 9)
    selection = tpi.select(filtered, "y", progress=False)
    assert selection.accepted == ["b"]
    with pytest.raises(ValueError, match="filtered by a column"):
        selection.transform(filtered)


def test_sparse_bins_keep_the_order_of_values(rng):
    dense = np.round(rng.normal(size=(500, 4)), 1) * (rng.random((500, 4)) < [0, 0.05, 0.5, 1])
    dense[:9, 2] = np.nan
    binned = sparse_binning.bin_sparse(sparse.csc_matrix(dense))
    for position, values in enumerate(np.nan_to_num(dense, nan=-9).T):
        codes, n_bins = binned.column(position)
        assert (np.diff(codes[np.argsort(values)].astype(int)) >= 0).all()
        assert set(codes[values == 0]).isdisjoint(codes[values != 0])
        assert codes.max() < n_bins <= 32


def test_sparse_values_that_repeat_keep_bins_of_their_own(rng):
    column = rng.permutation(np.repeat([0, 1, 2], [15_700, 300, 4000]))
    X = sparse.hstack([column[:, np.newaxis], sparse.random(20_000, 219, density=0.01, rng=rng)]).tocsr()
    y = 3 * (column == 1) + rng.normal(size=20_000)
    kept_sparse, dense = (tpi.select(own, y, progress=False) for own in (X, X[:, :9].toarray()))
    assert kept_sparse.accepted == [0]
    assert kept_sparse.table["score"][0] == pytest.approx(dense.table["score"][0], rel=0.02)


@pytest.mark.parametrize("n_rows", [2500, 20_000])
def test_a_large_sparse_matrix_stays_sparse(rng, n_rows):
    X = sparse.random(n_rows, 2000, density=10 / n_rows, format="lil", rng=rng)
    X[rng.choice(n_rows, 300, replace=False), 7] = -1
    y = X[:, 7].toarray()[:, 0] + rng.normal(size=n_rows)
    selection = tpi.select(X.tocsr(), y, progress=False)
    assert selection.accepted == [7]
    assert selection.table["direction"][0] == "up"
    assert "pairs (large sparse data)" in repr(selection)


@pytest.mark.parametrize("entry", ["select", "boruta", "compute", "BorutaShap"])
def test_what_must_be_dense_has_a_limit(entry):
    X = sparse.eye(20_000, 50_000, format="csr")
    with pytest.raises(ValueError, match=r"dense, in about [\d.]+ GB.*select\(X, y\)"):
        chosen(entry, X, np.arange(20_000) % 2)


def test_a_file_that_was_read_as_one_column():
    with pytest.raises(ValueError, match=r"no column but 'x;y'.*separator"):
        tpi.select(pd.DataFrame({"x;y": ["1;2", "3;4"]}), "x;y")


def test_a_dataset_keeps_its_own_options(data, tmp_path):
    data[0].assign(y=data[1]).to_parquet(tmp_path / "table.parquet")
    dataset = pyarrow.dataset.dataset(tmp_path / "table.parquet")
    assert tpi.select(dataset, "y", progress=False).accepted == ["b"]
    assert dataset.format.default_fragment_scan_options == pyarrow.dataset.ParquetFragmentScanOptions()


def test_a_filtered_query_is_read_like_its_rows(table, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_CELLS_PER_BATCH", 1000)
    pyarrow.parquet.write_table(table, tmp_path / "table.parquet")
    query = pl.scan_parquet(tmp_path / "table.parquet").filter(pl.col("noise") > 3)
    query.collect().write_parquet(tmp_path / "rows.parquet")
    streamed, sliced = (
        tpi.select(own, "y", progress=False) for own in (query, pl.scan_parquet(tmp_path / "rows.parquet"))
    )
    pd.testing.assert_frame_equal(streamed.table, sliced.table)
