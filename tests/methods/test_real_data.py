"""Known answers on published data. These tests skip where the files are absent."""

import pytest

import target_permutation_importances as tpi
from benchmarks.common import MADELON_RELEVANT

OZONE_CONFIRMED = {"V1", "V5", "V7", "V8", "V9", "V10", "V11", "V12", "V13"}


def test_select_on_madelon(real_data):
    X, y = real_data("madelon")
    found = [set(tpi.select(X, y, random_state=seed, progress=False).accepted) for seed in range(5)]
    assert sum(len(accepted) >= 19 and accepted <= set(MADELON_RELEVANT) for accepted in found) >= 4


def test_boruta_on_madelon(real_data):
    accepted = set(tpi.boruta(*real_data("madelon"), progress=False).accepted)
    assert len(accepted & set(MADELON_RELEVANT)) >= 19
    assert len(accepted - set(MADELON_RELEVANT)) <= 2


@pytest.mark.parametrize("method", [tpi.select, tpi.boruta])
def test_ozone(real_data, method):
    selection = method(*real_data("ozone"), shuffle="rows", progress=False)
    assert len(set(selection.accepted) & OZONE_CONFIRMED) >= (9 if method is tpi.select else 8)
    assert set(selection.accepted) <= OZONE_CONFIRMED | {"V6"}  # The scan sees a curve in the wind speed.
    assert OZONE_CONFIRMED.isdisjoint(selection.rejected)


def test_raw_titanic(real_data):
    accepted = set(tpi.select(*real_data("titanic"), progress=False).accepted)
    assert {"Pclass", "Sex", "Age", "Parch", "Ticket", "Fare", "Cabin", "Embarked"} <= accepted
    assert accepted.isdisjoint({"PassengerId", "Name"})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ames", {"Overall Qual", "Neighborhood", "Gr Liv Area"}),
        ("dna", {"V85", "V90", "V93"}),  # Beside the splice junction
        ("golub_leukemia", {"X95735_at", "M27891_at", "M23197_at"}),  # Zyxin, cystatin C and CD33
    ],
)
def test_well_known_columns_come_first(real_data, name, expected):
    selection = tpi.select(*real_data(name), progress=False)
    assert expected <= set(selection.table["feature"][:30]) <= set(selection.accepted)
