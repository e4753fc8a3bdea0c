"""A real target of dependent rows beside real columns that cannot be related to it. One of them is then added to it."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from .dependent_scenarios import as_table
from .scenarios import Sample

SERIES = (
    "bike_hourly",
    "nyse_daily",
    "la_mortality_weekly",
    "chicago_ridership",
    "airquality_daily",
    "us_macro_levels",
    "sp500_weekly",
)
PANELS = ("guns_states", "cigar_states", "empl_firms", "gapminder_countries", "wages_men")
GROUPS = ("hsb_schools", "contraception_districts", "pbc_visits")
_N_COLUMNS, _LONGEST_SERIES, _STANDARD_ERRORS, _FEWEST_PERIODS = 10, 2000, 7, 7


@cache
def _load(folder: Path, name: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """With text as codes, and without the rows that lack a target."""
    roles = json.loads((folder / "index.json").read_text())[name]
    frame = pd.read_csv(folder / f"{name}.csv.gz").dropna(subset="target").drop(columns=roles["restate"])
    text = frame.select_dtypes(exclude="number").columns
    return frame.assign(**{column: pd.factorize(frame[column], sort=True)[0] for column in text}), roles


def _measures(frame: pd.DataFrame, roles: dict[str, str]) -> list[str]:
    return [column for column in frame if column not in (roles["id"], roles["time"])]


def series(rng: Generator, folder: Path, name: str) -> Sample:
    """Windows of other tables' columns, half of them reversed, each stretched so that seasons fall out of step."""
    y = _load(folder, name)[0]["target"].to_numpy(float)
    start = rng.integers(max(len(y) - _LONGEST_SERIES, 0) + 1)
    y, columns = y[start : start + _LONGEST_SERIES], []
    while len(columns) < _N_COLUMNS:
        frame, roles = _load(folder, str(rng.choice([other for other in SERIES if other != name])))
        source = frame[rng.choice(_measures(frame, roles))].dropna().to_numpy(float)
        times = np.arange(len(y)) / rng.uniform(1.05, 1.4)
        if len(source) > times[-1] + 1:
            column = np.interp(times + rng.uniform(0, len(source) - 1 - times[-1]), np.arange(len(source)), source)
            columns += [column[:: rng.choice([1, -1])]] * (len(np.unique(column)) > 1)
    X = np.column_stack(columns)
    sample = as_table(rng, *_with_effect(rng, X, y, np.zeros(len(y))), times=np.arange(len(y)))
    return replace(sample, traits=("real series",))


def panel(rng: Generator, folder: Path, name: str) -> Sample:
    """Another panel's columns, cut to the same grid, with its units in random order."""
    targets = _grid(folder, name)[:, :, -1]
    others = _grid(folder, str(rng.choice([other for other in PANELS if other != name])))
    n_units, n_periods = np.minimum(targets.shape, others.shape[:2])

    def cut(grid: np.ndarray) -> np.ndarray:
        start = rng.integers(grid.shape[1] - n_periods + 1)
        return grid[rng.permutation(len(grid))[:n_units], start : start + n_periods]

    units, times = np.indices((n_units, n_periods)).reshape(2, -1)
    X, y = _with_effect(rng, cut(others).reshape(len(units), -1), cut(targets).ravel(), units)
    return replace(as_table(rng, X, y, groups=units, times=times), traits=("real panels",))


@cache
def _grid(folder: Path, name: str) -> np.ndarray:
    """Units x periods x columns, of the first periods that all units have."""
    frame, roles = _load(folder, name)
    by_unit = frame.sort_values([roles["id"], roles["time"]]).groupby(roles["id"])
    n_periods = max(by_unit.size().min(), _FEWEST_PERIODS)
    return np.array([rows[_measures(frame, roles)].to_numpy(float)[:n_periods] for _, rows in by_unit])


def groups(rng: Generator, folder: Path, name: str) -> Sample:
    """Each group has the columns of another group, in their order, over and over if it is longer."""
    frame, roles = _load(folder, name)
    codes = pd.factorize(frame[roles["id"]])[0]
    sizes = np.bincount(codes)
    starts, ring = sizes.cumsum() - sizes, rng.permutation(len(sizes))
    donors = np.roll(ring, 1)[np.argsort(ring)][codes]
    rows = starts[donors] + (np.arange(len(codes)) - starts[codes]) % sizes[donors]
    columns = [column for column in _measures(frame, roles) if column not in ("target", "woman")]
    X, y = _with_effect(rng, frame[columns].to_numpy(float)[rows], frame["target"].to_numpy(float), codes)
    times = None if roles["time"] is None else frame[roles["time"]].to_numpy()
    return replace(as_table(rng, X, y, groups=codes, times=times), traits=("real groups",))


def _with_effect(rng: Generator, X: np.ndarray, y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column that changes from row to row comes first, and is added at seven standard errors of a fit to the changes.

    Its real relatives would be relevant too, so it is taken from other units than the rest. In a series it has none.
    """
    is_step = np.diff(units) == 0
    steps = np.diff(X, axis=0)[is_step]
    chosen = rng.choice(np.flatnonzero((np.abs(steps - np.nanmedian(steps, axis=0)) > 1e-9).mean(axis=0) > 0.1))
    column = pd.Series(X[:, chosen]).ffill().bfill().to_numpy()
    others = np.delete(X, chosen, axis=1)
    others = others if is_step.all() else others[_rows_of_other_units(rng, units)]
    error = np.diff(y)[is_step].std() / (np.diff(column)[is_step].std() * np.sqrt(is_step.sum()))
    return np.column_stack([column, others]), y + _STANDARD_ERRORS * error * column


def _rows_of_other_units(rng: Generator, units: np.ndarray) -> np.ndarray:
    sizes = np.bincount(units)
    starts, donors = sizes.cumsum() - sizes, rng.permutation(len(sizes))[units]
    return starts[donors] + (np.arange(len(units)) - starts[units]) % sizes[donors]
