"""A large Dask frame is scanned where it lies."""

import os
import pickle
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import target_permutation_importances as tpi
from target_permutation_importances._data.sharded import examples, on_dask
from target_permutation_importances._data.sharded.far_codes import FarCodes

from .cluster import local_cluster, wait_until

pytestmark = pytest.mark.xdist_group("dask frames")
ROWS = 60_000
FEATURES = ["x", "noise", "gaps", "shop", "region", "day", "first", "second"]
FOUND = ["x", "shop"]
QUESTIONS = {
    "numbers": {"y": "amount"},
    "classes": {"y": "grade"},
    "several outputs": {"y": ["amount", "claims"]},
    "weights": {"y": "amount", "sample_weight": "years"},
    "counts": {"y": "claims_in_years", "exposure": "years"},
    "survival": {"y": "time", "event": "died"},
    "blocks": {"y": "amount", "blocks": {"both": ["first", "second"]}},
}


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Sorted by the target, so that no partition is like another. `noise` sets the exposure and the censoring."""
    rng = np.random.default_rng(22)
    x, noise, gaps, first, second = rng.normal(size=(5, ROWS))
    shops = rng.integers(80, size=ROWS)
    level, years = 0.4 * x + 0.3 * rng.normal(size=80)[shops], np.exp(0.5 * noise)
    amount, lifetime = level + rng.normal(size=ROWS), rng.exponential(size=ROWS) / np.exp(level)
    columns = {
        "x": x,
        "noise": noise,
        "gaps": np.where(gaps > 2, np.nan, gaps),
        "shop": [f"shop {number}" for number in shops],
        "region": rng.choice(["north", "south", None], ROWS),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), unit="D"),
        "first": first,
        "second": second,
        "amount": amount,
        "grade": np.array(["low", "middle", "high"])[np.digitize(amount, [-1, 1])],
        "claims": rng.poisson(5 * np.exp(level)),
        "claims_in_years": rng.poisson(np.exp(level) * years),
        "years": years,
        "time": np.minimum(lifetime, years),
        "died": lifetime < years,
    }
    return pd.DataFrame(columns).sort_values("amount", ignore_index=True)


def columns_for(question):
    named = [value for role, value in question.items() if role != "blocks"]
    return FEATURES + [name for value in named for name in np.atleast_1d(value).tolist()]


def select(X, y="amount", **options):
    return tpi.select(X, y, alpha=0.01, **{"progress": False} | options)


def in_partitions(table, columns=(*FEATURES, "amount"), n_partitions=5):
    return dd.from_pandas(table[list(columns)], npartitions=n_partitions)


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_result_of_the_same_rows_in_memory(client, table, name):
    question = QUESTIONS[name]
    options = question | {"shuffle": "auto" if question["y"] in ("amount", "grade") else "rows"}  # Else it is a trend.
    expected = select(table[columns_for(question)], **options)
    result = select(in_partitions(table, columns_for(question)), **options)
    assert ", on Dask's workers" in str(result)
    assert f"{ROWS:,} rows" in str(result)
    assert sorted(result.accepted) == sorted(expected.accepted) == sorted(FOUND)
    scores = [own.table.set_index("feature")["score"][FOUND] for own in (result, expected)]
    np.testing.assert_allclose(*scores, rtol=0.01)
    effects = [own.effects.query("feature in @FOUND").reset_index(drop=True) for own in (result, expected)]
    pd.testing.assert_frame_equal(*effects, rtol=1e-4)
    later = table[columns_for(question)].iloc[::7]
    per_row = {role: name for role, name in question.items() if role not in ("y", "blocks")}
    assert set(result.check(later, question["y"], **per_row)["verdict"]) <= {"holds", "unclear"}


@pytest.mark.parametrize("kind", ["numpy", "pandas", "dask"])
def test_a_target_beside_the_frame(client, table, kind):
    y = table["amount"]
    y = {"numpy": y.to_numpy(), "pandas": y, "dask": dd.from_pandas(y, npartitions=3)}[kind]
    result = select(in_partitions(table, FEATURES), y)
    assert ", on Dask's workers" in str(result)
    pd.testing.assert_frame_equal(result.table, select(in_partitions(table)).table)


def test_the_caller_gets_no_more_from_more_rows(client, table, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 5000)
    sizes = []
    for copies in (1, 4):
        frame = in_partitions(pd.concat([table] * copies, ignore_index=True), n_partitions=4 * copies)
        with MeasuredGather(client) as gathered:
            assert set(FOUND) <= set(select(frame).accepted)
        sizes.append(max(gathered))
    assert sizes[1] < 1.2 * sizes[0]


class MeasuredGather(list):
    """The pickled size of each result that the client fetches."""

    def __init__(self, client):
        self._client = client

    def __enter__(self):
        gather = self._client.gather

        def measured(*arguments, **keywords):
            result = gather(*arguments, **keywords)
            self.append(len(pickle.dumps(result)))
            return result

        self._client.gather = measured
        return self

    def __exit__(self, *failure):
        del self._client.gather


def test_rare_rows_in_one_partition_count(client, table, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 5000)
    frame = table[["noise", "gaps", "amount"]].assign(flag=np.arange(ROWS) >= ROWS - 12)
    assert select(dd.from_pandas(frame, npartitions=7)).accepted == ["flag"]


def test_empty_partitions_and_weightless_rows(client, table):
    frame = in_partitions(table, [*FEATURES, "amount", "years"], n_partitions=8)
    frame = frame[frame["amount"] > -1.3]
    frame = frame.assign(years=frame["years"].where(frame["amount"] < 2.5, 0))
    result, expected = (select(own, sample_weight="years") for own in (frame, frame.compute()))
    assert ", on Dask's workers" in str(result)
    assert result.accepted == expected.accepted
    assert result.effects["rows"].sum() == expected.effects["rows"].sum()


def test_a_bad_value_is_named_with_its_partition(client, table):
    frame = table[[*FEATURES, "amount"]].copy()
    frame.loc[30_000, "amount"] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 24,000.*missing"):
        select(in_partitions(frame))


def test_dependent_rows_with_given_columns_come_to_the_caller_and_say_so(client, table):
    frame = table[["x", "noise", "amount", "shop"]]
    result = select(dd.from_pandas(frame, npartitions=3), groups="shop", given=["noise"], shuffle="within_groups")
    assert result.accepted == ["x"]
    assert "not on Dask's workers" in str(result)


def test_progress_is_shown_by_rows(client, table, capsys):
    select(in_partitions(table), progress=True)
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("Reading", "Binning", "Scanning, round 1", "/60.0k"))


def test_neither_the_loss_of_a_worker_nor_their_number_changes_the_result(client, table, monkeypatch):
    """The last test on this cluster, since it takes a worker away for good."""
    frame = in_partitions(table, n_partitions=10)
    expected = select(frame)
    victims, total = [], on_dask.ShardsOnDask.total

    def total_after_a_loss(self, *arguments, activity=None):
        if activity == "Scanning, round 2":  # The workers hold codes and residuals by now.
            victims.append(next(iter(client.run(os.getpid).values())))
            os.kill(victims[0], signal.SIGKILL)
        return total(self, *arguments, activity=activity)

    with monkeypatch.context() as patch:
        patch.setattr(on_dask.ShardsOnDask, "total", total_after_a_loss)
        after_a_loss = select(frame)
    assert len(victims) == 1
    client.wait_for_workers(2)
    client.cluster.scale(1)
    wait_until(lambda: len(client.nthreads()) == 1)
    with dask.config.set(scheduler="threads"):
        without_a_cluster = select(frame)
    for result in (after_a_loss, select(frame), without_a_cluster):
        pd.testing.assert_frame_equal(result.table, expected.table, check_exact=True)
        pd.testing.assert_frame_equal(result.effects, expected.effects, check_exact=True)


def test_given_columns_stay_on_the_workers(client, table):
    rng = np.random.default_rng(23)
    frame = table[["x", "noise", "region", "amount"]].assign(proxy=table["x"] ** 2 + rng.normal(size=ROWS))
    frame["amount"] += 0.3 * frame["x"] ** 2 + 0.05 * frame["noise"]
    frame = frame.sort_values("amount", ignore_index=True)
    expected = select(frame, given=["x", "region"])
    result = select(in_partitions(frame, list(frame)), given=["x", "region"])
    assert ", on Dask's workers" in str(result)
    assert result.accepted == expected.accepted == ["noise"]
    assert "proxy" in select(frame).accepted


@pytest.mark.parametrize("options", [{}, {"groups": "store", "order": "week", "sample_weight": "weight"}])
def test_the_columns_of_a_panel_stay_on_the_workers(client, monkeypatch, options):
    monkeypatch.setattr(examples, "_MOST_SAMPLED_ROWS", 20_000)
    rng, (store, week) = np.random.default_rng(24), np.divmod(np.arange(120_000), 100)
    values = (rng.normal(size=(41, 1200, 100)).cumsum(axis=2) / 5 + rng.normal(size=(41, 1200, 1))).reshape(41, -1)
    frame = pd.DataFrame(values[1:].T).add_prefix("x").assign(store=store, week=week)
    frame = frame.assign(kind=rng.integers(50, size=len(frame)).astype(str), amount=values[0] + 0.1 * values[1])
    frame["amount"] += 0.1 * (frame["kind"] == "7")
    frame = frame.assign(weight=1.0 * (np.arange(len(frame)) % 50 > 0)) if options else frame
    fetch, fetched = FarCodes._fetch, []
    monkeypatch.setattr(FarCodes, "_fetch", lambda own: fetched.append(own.shape) or fetch(own))
    result = select(in_partitions(frame, list(frame)), **options)
    assert "the columns stayed on Dask's workers" in str(result)
    assert "1,200 groups by 'store', in the order of 'week'" in str(result)
    assert result.accepted == select(frame, **options).accepted
    assert set(result.accepted) - {"store"} == {"x0", "kind"}
    assert max(n_columns for n_columns, n_rows in fetched if n_rows > 100_000) <= 8
