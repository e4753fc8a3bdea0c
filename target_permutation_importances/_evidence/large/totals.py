"""One pass over all rows: the real sums of every column, and the shape of the residuals."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard, Shards
from ..._utils.arrays import Floats
from ..._utils.threads import in_turn
from ..scan.scanner import sums_of
from ..scan.sums import Sums, sheets_of
from .residuals import Leftover, Residuals
from .views import Errors


class Totals(NamedTuple):
    """Of one view."""

    by_sheet: list[Sums]
    fourth_powers: list[Floats]  # By sheet of many levels: dimensions x 1 x levels
    skews: Floats  # Per dimension, like the next
    kurtoses: Floats
    deviance: float


def sum_all_rows(shards: Shards[Shard], residuals: Residuals, activity: str) -> dict[int, Totals]:
    """By view."""
    totals = {}
    for number, sums in shards.total(partial(_sums, residuals.leftovers), residuals.errors, activity=activity).items():
        by_sheet, fourth_powers, n_rows, cubes, fourths, deviance = sums
        skews, kurtoses = (cubes / n_rows).astype(np.float32), np.maximum(fourths / n_rows, 0).astype(np.float32)
        totals[number] = Totals(by_sheet, fourth_powers, skews, kurtoses, float(deviance))
    return totals


def _sums(leftovers: dict[int, Leftover], shard: Shard, errors: list[Errors]) -> dict[int, list[Any]]:
    sheets, sums = sheets_of(shard.binned), {}
    for number, leftover in leftovers.items():
        residual = leftover.residual(errors[number])
        values = residual.values.astype(np.float64)
        squares, variance = values * values, residual.variance.astype(np.float64)
        sums[number] = [
            [sums_of(sheet, residual, in_turn) for sheet in sheets],
            [sheet.sum_by_bin(list(squares * squares)) if sheet.width > BINS else 0 for sheet in sheets],
            shard.n_rows,
            np.einsum("ij,ij->i", squares, values),
            np.einsum("ij,ij->i", squares, squares) - 3 * variance @ variance,
            leftover.view.explained(values, residual.mass).sum(),
        ]
    return sums
