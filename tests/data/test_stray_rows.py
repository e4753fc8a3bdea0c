"""Totals and codes for an unknown target are left out and named. Heavy tails and sorted files are not."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import target_permutation_importances as tpi
from target_permutation_importances._data.dataset import make_dataset
from target_permutation_importances._data.stray_rows import without_stray_rows


def sales(rng, n_rows=600):
    table = pd.DataFrame(rng.gamma(4, 10, size=(n_rows, 3)), columns=["x", "a", "b"]).round(2)
    return table.assign(y=(100 * table["x"] * rng.lognormal(0, 0.4, n_rows)).round(2))


def total(table):
    return table.sum().to_frame().T


def with_subtotals(table, size):
    parts = [part for _, rows in table.groupby(table.index // size) for part in (rows, total(rows))]
    return pd.concat(parts)


SPOILED = {
    "total": lambda table: pd.concat([table, total(table)]),
    "total on top": lambda table: pd.concat([total(table), table]),
    "total of y alone": lambda table: pd.concat([table, total(table[["y"]])]),
    "subtotals": lambda table: with_subtotals(table, 100),
    "small subtotals and a total": lambda table: pd.concat([with_subtotals(table, 4), total(table)]),
    "subtotals at the end": lambda table: pd.concat([table, table.groupby(table.index % 7).sum()]),
    "total in the middle": lambda table: pd.concat([table[:200], total(table), table[200:]]),
    "-9999 in y": lambda table: pd.concat([table, table[:40].assign(y=-9999.0, x=table["a"])]),
    "999999 in y": lambda table: pd.concat([table, table[:1].assign(y=999_999.0)]),
    "-9999 in every cell": lambda table: pd.concat([table[:9], 0 * table[:3] - 9999, table[9:]]),
}


def select(X, **options):
    return tpi.select(X, "y", progress=False, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fault", SPOILED)
@pytest.mark.parametrize("options", [{}, {"given": ["a"]}])
def test_the_clean_result_with_the_rows_named(rng, fault, options):
    table = sales(rng)
    spoiled = SPOILED[fault](table).reset_index(drop=True)
    selection, clean = select(spoiled, **options), select(table, **options)
    pd.testing.assert_frame_equal(selection.table, clean.table)
    pd.testing.assert_frame_equal(selection.effects, clean.effects)
    assert f"Left out: {len(spoiled) - len(table)} row" in repr(selection)
    pd.testing.assert_frame_equal(selection.check(spoiled, "y"), clean.check(table, "y"))


def test_a_total_under_two_classes(rng):
    table = sales(rng).assign(y=lambda own: 1 * (own["y"] > 4000))
    selection = select(SPOILED["total"](table))
    assert "2 classes\nLeft out: 1 row in which y is the sum of other rows, at position 600" in repr(selection)


@pytest.mark.parametrize("fault", ["total", "-9999 in y", "subtotals"])
def test_in_lazy_tables(rng, fault):
    spoiled = SPOILED[fault](sales(rng, 60_000)).reset_index(drop=True)
    for table in (pl.from_pandas(spoiled).lazy(), dd.from_pandas(spoiled, 3)):
        selection = select(table)
        assert selection.accepted == ["x"]
        assert selection.settings["n_rows"] == 60_000


def test_in_a_shortlist_and_its_stability(rng):
    spoiled = SPOILED["subtotals"](sales(rng)).reset_index(drop=True)
    assert tpi.shortlist(spoiled, "y", progress=False).features == ["x"]
    assert tpi.stability(spoiled, "y", n_resamples=3, progress=False)["frequency"].tolist() == [1, 0, 0]


def test_totals_without_all_their_rows_are_refused(rng):
    part = with_subtotals(sales(rng), 100).reset_index(drop=True).sample(frac=0.8, random_state=0)
    for table in (part, pl.from_pandas(part).lazy()):
        with pytest.raises(ValueError, match=r"rows, at positions \d+, .*as totals"):
            select(table)


@pytest.mark.parametrize("label", ["Total", "yse"])
def test_a_lone_label_beside_two_classes_is_named(rng, label):
    table = sales(rng).assign(y=lambda own: np.where(own["y"] > 4000, "yes", "no"))
    table.loc[599, "y"] = label
    with pytest.raises(ValueError, match=f"stray label '{label}' at position 599"):
        select(table)
    assert label not in repr(select(table, task="classification").effects)


def test_tails_and_sorted_files_keep_every_row(rng):
    laws = [
        lambda size: rng.normal(size=size),
        lambda size: rng.lognormal(0, 2, size),
        lambda size: rng.pareto(0.8, size),
        lambda size: rng.standard_cauchy(size).round(),
        lambda size: rng.poisson(rng.gamma(0.3, 10, size)),
        lambda size: rng.random(size) < 0.03,
        lambda size: rng.integers(-5, 6, size),
        lambda size: rng.choice([99, 199, 299, 999], size, p=[0.5, 0.3, 0.15, 0.05]),
    ]
    for number in range(400):
        y = 1 * laws[number % len(laws)](rng.choice([200, 3000]))
        y = np.sort(y) if number % 3 == 0 else y
        X = y[:, np.newaxis] * rng.lognormal(size=(len(y), 3))
        assert without_stray_rows(make_dataset(X, y))[1] is None


def test_a_shortlist_is_not_ruled_by_outliers_or_a_row_number(rng):
    table = sales(rng).sort_values("y", ignore_index=True)
    table.loc[[598, 599], "y"] *= [400.3, 700.7]
    short = tpi.shortlist(table.assign(row=table.index), "y", progress=False)
    assert (short.features, short.warnings) == (["x"], [])
    assert "clipped" in repr(short)


def test_a_total_with_blank_columns_is_refused_though_it_does_not_add_up(rng):
    table = sales(rng)
    spoiled = pd.concat([table, pd.DataFrame({"y": [1.07 * table["y"].sum()]})], ignore_index=True)
    with pytest.raises(ValueError, match=r"position 600.*blank in most columns"):
        tpi.select(spoiled, "y", progress=False)


def test_common_nines_may_be_a_cap(rng):
    x = rng.normal(size=(1000, 2))
    with pytest.raises(ValueError, match=r"y is 999 in \d+% of the rows"):
        tpi.select(x, np.where(x[:, 0] > 0.8, 999, rng.poisson(20, 1000)), progress=False)
