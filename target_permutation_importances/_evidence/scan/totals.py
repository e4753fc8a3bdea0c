"""One pass over all rows: the real sums of some columns, and the shape of the residuals."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._stats.contrasts import Shape
from ..._utils.arrays import Integers
from .residuals import Residual, Residuals, Scaling
from .statistics import Sums
from .sums import Sheet, sheets_of_shard
from .targets import Errors


class Totals(NamedTuple):
    """Of one target."""

    columns: Integers  # Those that were summed
    by_sheet: list[Sums]  # Each has the sheet's share of those columns.
    shape: Shape
    deviance: float


def sum_all_rows(residuals: Residuals, columns: Integers, activity: str | None) -> dict[int, Totals]:
    """By the target's number."""
    table, totals = residuals.table, {}
    work = partial(_sums, residuals.scalings, columns)
    for number, sums in table.shards.total(work, residuals.errors, activity=activity).items():
        by_sheet, cubes, fourths, deviance = sums
        skews, kurtoses = cubes / table.n_rows, np.maximum(fourths / table.n_rows, 0)
        totals[number] = Totals(
            columns, by_sheet, Shape(skews.astype(np.float32), kurtoses.astype(np.float32)), deviance
        )
    return totals


def sums_of(sheet: Sheet, residual: Residual) -> Sums:
    """Only what the statistics will read is summed."""
    per_row = {"mass": [residual.mass], "variance": [residual.variance], "residuals": list(residual.values)}
    if residual.floor is not None or sheet.width > BINS:
        per_row["squares"] = list(np.square(residual.values))
    if residual.floor is not None:
        per_row["floor"] = [residual.floor]
        per_row["fourths"] = [per_row["squares"][0] ** 2] * (sheet.width > BINS)
    sums = sheet.sum_by_bin([values for arrays in per_row.values() for values in arrays])
    parts = np.split(sums, np.cumsum([len(arrays) for arrays in per_row.values()])[:-1])
    named = {name: part for name, part in zip(per_row, parts, strict=True) if len(part)}
    return Sums(
        **{name: part if name in ("residuals", "squares", "fourths") else part[0] for name, part in named.items()}
    )


def _sums(scalings: dict[int, Scaling], columns: Integers, shard: Shard, errors: list[Errors]) -> dict[int, list[Any]]:
    sheets, sums = [sheet.only(columns) for sheet in sheets_of_shard(shard)], {}
    for number, scaling in scalings.items():
        residual = scaling(errors[number])
        values, variance = residual.values.astype(np.float64), residual.variance.astype(np.float64)
        squares = values * values
        sums[number] = [
            [sums_of(sheet, residual) for sheet in sheets],
            np.einsum("ij,ij->i", squares, values),
            np.einsum("ij,ij->i", squares, squares) - 3 * variance @ variance,
            float(scaling.target.explained(values, residual.mass).sum()),
        ]
    return sums
