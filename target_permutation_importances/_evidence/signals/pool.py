"""The candidates whose curves a round holds in memory. In a wide table, a scan of the errors chooses them."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..._data.fine_codes import FINE_BINS, FineCuts
from ..._data.sharded.shards import Shard
from ..._data.traps.sample import standard
from ..._data.units import Units
from ..._stats.contrasts import smooth_contrasts
from ..._utils.arrays import Floats, Integers
from ..given.terms import Rows, Term
from ..scan.residuals import Residuals
from ..scan.sums import Sheet, sheets_of
from ..scan.targets import Errors
from .candidates import Candidate, Column, Curve, coder_of, describe_columns
from .passes import LazyCodes, Model, Pass, Summed, masses_of

_MOST_VALUES, _CURVES_OF_A_COLUMN = 2**25, 10
_FEWEST_UNITS, _MOST_UNITS = 16, 400
_A_LINK = 8  # A chi-squared
_TURNS_OF_THE_ERRORS = 3  # For each turn of a signal's rivals


@dataclass(kw_only=True)
class Pool:
    """A candidate's key is its unit's number. The pairs' keys follow those."""

    units: Units
    tested: Integers  # Columns
    pairs: list[tuple[int, int]]
    fine: FineCuts | None
    n_drawn: int
    coders: dict[int, Term] = field(default_factory=dict)
    columns: dict[int, Column] = field(default_factory=dict)
    _candidates: dict[int, Candidate] = field(default_factory=dict)

    @property
    def all_units(self) -> Integers:
        return np.unique(self.units.of_column[self.tested])

    def choose(self, residuals: Residuals, model: Model, needed: Collection[int]) -> dict[int, Candidate]:
        keys, most = (
            self.all_units,
            int(np.clip(_MOST_VALUES / _CURVES_OF_A_COLUMN / self.n_drawn, _FEWEST_UNITS, _MOST_UNITS)),
        )
        if len(keys) > most:
            keys = np.union1d(
                self._likeliest(residuals, model, most), [key for key in needed if key < self.units.count]
            )
        members = {key: self._members(key) for key in keys.astype(np.int64).tolist()}
        members |= {self.units.count + number: list(pair) for number, pair in enumerate(self.pairs)}
        self._describe(residuals, sorted({position for own in members.values() for position in own}))
        for key in members.keys() - self._candidates.keys():
            columns = [self.columns[position] for position in members[key]]
            if key >= self.units.count:
                self._candidates[key] = Candidate.of_pair(*columns)
            else:
                self._candidates[key] = Candidate.of_block(columns) if columns[1:] else Candidate.of_column(columns[0])
        return {key: self._candidates[key] for key in members}

    def log_priors(self, keys: Collection[int]) -> Floats:
        """A pair is as likely as one among all pairs, since it was chosen among those."""
        return np.asarray(-np.log(len(self.all_units)) * np.where(np.array(list(keys)) < self.units.count, 1, 2))

    def add_details(self, key: int, details: Floats) -> None:
        self._candidates[key] = Candidate.of_column(self._candidates[key].columns[0].with_details(details))

    def _members(self, unit: int) -> list[int]:
        members = self.units.members[unit]
        return list((members if len(members) == 1 else np.intersect1d(members, self.tested)).tolist())

    def _describe(self, residuals: Residuals, positions: list[int]) -> None:
        table = residuals.table
        if coders := {own: coder_of(own, table.examples) for own in positions if own not in self.coders}:
            masses = masses_of(table.shards, residuals.errors, coders)
            self.coders |= coders
            self.columns |= zip(coders, describe_columns(coders, masses, table.examples, self.fine), strict=True)

    def _likeliest(self, residuals: Residuals, model: Model, most: int) -> Integers:
        """The units that go most with the errors, and with the errors without each signal, take turns."""
        table, curves = residuals.table, list(model.curves.values())
        sums, squares = table.shards.total(partial(_sums, model.coders, curves), residuals.errors)
        scores = np.full((len(curves) + 1, len(self.units.of_column)), -np.inf)
        for sheet, own in zip(sheets_of(table.examples.binned), sums, strict=True):
            scaled = own[1:] / np.sqrt(np.maximum(squares[1:], 1e-300) / squares[0])[:, np.newaxis, np.newaxis]
            scores[:, sheet.columns] = _scores(sheet, own[0], scaled.reshape(len(scores), -1, *own.shape[1:]))
        order = np.argsort(-scores[:, self.tested], axis=1)[:, :most]
        turns = (
            np.arange(order.shape[1]) / np.r_[max(_TURNS_OF_THE_ERRORS, len(curves) / 2), np.ones(len(curves))][:, None]
        )
        units = self.units.of_column[self.tested[order.ravel()[np.argsort(turns.ravel(), kind="stable")]]]
        return np.asarray(units[np.sort(np.unique(units, return_index=True)[1])[:most]])


def with_any_link(candidates: dict[int, Candidate], reading: Pass, summed: Summed, curves: list[Curve]) -> set[int]:
    """Those with a term that goes with the errors or with the fit. The others need no cross products."""
    drawn, places = summed.drawn, {position: place for place, position in enumerate(reading.coders)}
    series: list[tuple[Floats, Floats]] = [
        (summed.by_code / np.sqrt(summed.squares.diagonal() / summed.mass + 1e-300), summed.masses)
    ]
    if curves:
        codes = dict(zip(reading.coders, drawn.codes, strict=True))
        fitted = np.sum([curve(codes) for curve in curves], axis=0)
        sums = Sheet.of_codes(drawn.codes, FINE_BINS).sum_by_bin([np.ones(drawn.codes.shape[1]), *standard(fitted)])
        series.append((sums[1:].transpose(1, 2, 0), sums[0]))
    linked = {next(iter(candidates))}
    for key, candidate in candidates.items():
        for column, (sums, masses) in itertools.product(candidate.columns, series):
            place = places[column.position]
            squares = np.square(column.curves @ sums[place]).T / (np.square(column.curves) @ masses[place] + 1e-300)
            if squares.max() > _A_LINK or squares.sum() > squares.size + _A_LINK * np.sqrt(squares.size) / 2:
                linked.add(key)
                break
    return linked


def _sums(coders: Mapping[int, Term], curves: list[Curve], shard: Shard, errors: list[Errors]) -> list[Any]:
    weights, left = errors[0].weights, np.vstack([own.values for own in errors])
    codes = LazyCodes(coders, Rows(shard))
    series = np.vstack([left, *(left + weights * curve(codes) for curve in curves)])
    squares = np.r_[weights.sum(dtype=np.float64), np.square(series).sum(axis=1, dtype=np.float64)]
    return [[sheet.sum_by_bin([weights, *series]) for sheet in sheets_of(shard.binned)], squares]


def _scores(sheet: Sheet, masses: Floats, sums: Floats) -> Floats:
    """Series x columns of about -2 log p, from series x dimensions x columns x bins."""
    is_ranked = sheet.is_ordered[:, np.newaxis] & (np.arange(sheet.width) >= sheet.has_missing[:, np.newaxis])
    ranked = masses * is_ranked
    smooth = np.square(np.einsum("kcb,sdcb->ksdc", smooth_contrasts(ranked, ranked), sums, optimize=True)).sum(axis=2)
    n_dimensions = sums.shape[1]
    freedom = np.maximum(np.count_nonzero(masses, axis=1) - 1, 1) * n_dimensions
    of_levels = np.einsum("sdcb,sdcb,cb->sc", sums, sums, (masses > 0) / np.maximum(masses, 1e-300))
    each = [(smooth[0], n_dimensions), (smooth.sum(axis=0), 3 * n_dimensions), (of_levels, freedom)]
    bounds = [squares - n - n * np.log(np.maximum(squares / n, 1)) for squares, n in each]  # Chernoff's
    return np.asarray(np.max(bounds, axis=0))
