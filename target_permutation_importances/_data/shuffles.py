"""Ways to reorder rows that break their link to the target, and keep their link to each other."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from .._utils.arrays import Integers
from .._utils.checks import check_choice
from .dataset import Dataset

_GROUP_SHUFFLES = ("within_groups", "between_groups")
ShuffleKind: TypeAlias = Literal["rows", "within_groups", "between_groups", "circular"]
_TRAIN_SHARE = 0.7


@dataclass(frozen=True)
class Shuffle:
    kind: str
    n_rows: int
    groups: Integers | None = None  # Codes 0..k-1
    periods: Integers | None = None  # With "circular": codes 0..k-1 of the rows' times, unless that is their order
    fewest_donors: int = 5  # Between groups: how many groups of similar size a donor is drawn from

    @property
    def is_one_series(self) -> bool:
        return self.kind == "circular" and self.groups is None

    @property
    def is_panel(self) -> bool:
        return self.kind == "circular" and self.groups is not None

    @property
    def times(self) -> Integers:
        """With "circular", each row's period."""
        return np.arange(self.n_rows) if self.periods is None else self.periods

    @cached_property
    def in_order(self) -> Integers:
        """The rows by group, and in each by time."""
        return np.lexsort((self.times, self.blocks))

    def rotated(self, offsets: Integers) -> Integers:
        """From draws x series of offsets, draws x rows: the row that is so many steps later in its own series."""
        sizes = np.bincount(self.blocks)
        starts, own = np.cumsum(sizes) - sizes, self.blocks[self.in_order]
        places = starts[own] + (np.arange(self.n_rows) - starts[own] + offsets[:, own]) % sizes[own]
        orders = np.empty_like(places)
        orders[:, self.in_order] = self.in_order[places]
        return np.asarray(orders)

    @property
    def n_distinct(self) -> int:
        """At least so many different draws are worth making."""
        return self.n_rows if self.is_one_series else sys.maxsize

    def draw(self, rng: np.random.Generator) -> Integers:
        """For each row, the row that takes its place."""
        if self.kind == "circular":
            steps_back = rng.integers(np.bincount(self.blocks) if self.is_panel else self.n_rows)
            return np.asarray(self.rotated(-np.reshape(steps_back, (1, -1)))[0])
        if self.groups is None:
            return rng.permutation(self.n_rows)
        by_group, order = self._by_group, np.empty(self.n_rows, np.int64)
        if self.kind == "within_groups":
            mixed = rng.permutation(self.n_rows)
            order[by_group] = mixed[np.argsort(self._narrow_groups[mixed], kind="stable")]
            return order
        sizes = np.bincount(self.groups)
        starts, own = np.cumsum(sizes) - sizes, self.groups[by_group]
        donor = self._among_bands.draw(rng)[own]
        order[by_group] = by_group[starts[donor] + (np.arange(self.n_rows) - starts[own]) % sizes[donor]]
        return order

    def draw_many(self, rng: np.random.Generator, count: int) -> Integers:
        """Draws x rows."""
        if self.kind != "rows":
            return np.array([self.draw(rng) for _ in range(count)])
        # Sorting random keys that end in the row's number is faster than shuffling.
        n_bits = self.n_rows.bit_length()
        keys = rng.integers(2 ** (63 - n_bits), size=(count, self.n_rows))
        keys <<= n_bits
        keys |= np.arange(self.n_rows)
        keys.sort()
        keys &= 2**n_bits - 1
        return keys

    @cached_property
    def blocks(self) -> Integers:
        """A code per row. No draw moves a row to another block."""
        if self.groups is None:
            return np.zeros(self.n_rows, np.uint8)
        return self._among_bands.blocks[self.groups] if self.kind == "between_groups" else self.groups

    @cached_property
    def _narrow_groups(self) -> Integers:
        """NumPy sorts small integer types several times faster."""
        return self.blocks.astype(np.min_scalar_type(self.blocks.max()))

    @cached_property
    def _by_group(self) -> Integers:
        return np.argsort(np.asarray(self.groups), kind="stable")

    @cached_property
    def _among_bands(self) -> "Shuffle":
        """A shuffle of the groups themselves, which gives each its donor."""
        bands = _size_bands(np.bincount(np.asarray(self.groups)), self.fewest_donors)
        return Shuffle("within_groups", len(bands), bands)

    def subsample(self, fraction: float, rng: np.random.Generator, strata: Integers | None = None) -> Integers:
        """Some of the rows, in order: one stretch of a series, whole groups, or the same share of every stratum."""
        if self.kind == "circular":
            n_periods = int(self.times.max()) + 1
            size = math.ceil(fraction * n_periods)
            first = rng.integers(n_periods - size + 1)
            return np.flatnonzero((self.times >= first) & (self.times < first + size))
        if self.groups is not None and self.groups.any():
            n_groups = int(self.groups.max()) + 1
            return np.flatnonzero((rng.permutation(n_groups) < max(round(fraction * n_groups), 2))[self.groups])
        places, sizes = places_in_strata(self.n_rows, strata, rng)
        return np.flatnonzero(places < np.maximum(np.round(fraction * sizes), 1))

    def take(self, rows: Integers) -> "Shuffle":
        groups, periods = (None if codes is None else _dense(codes[rows]) for codes in (self.groups, self.periods))
        return Shuffle(self.kind, len(rows), groups, periods)

    def split(self, rng: np.random.Generator, strata: Integers | None = None) -> tuple[Integers, Integers]:
        """Rows to fit on and rows to hold out, 70/30: by time, by group, or evenly over `strata`."""
        if self.kind == "circular":
            is_train = self.times < _train_size(int(self.times.max()) + 1)
        elif self.groups is not None and self.groups.any():
            n_groups = self.groups.max() + 1
            is_train = (rng.permutation(n_groups) < _train_size(n_groups))[self.groups]
        else:
            place, size = places_in_strata(self.n_rows, strata, rng)
            is_train = place < _train_size(size)
        if is_train.all():
            raise ValueError(
                "No rows can be held out: every class or stratum has only one row. If y holds quantities, use a "
                "regressor (in BorutaShap, classification=False)."
            )
        return np.flatnonzero(is_train), np.flatnonzero(~is_train)


def places_in_strata(n_rows: int, strata: Integers | None, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """For each row, its place in a random order of its stratum, and the size of that stratum."""
    mixed = rng.permutation(n_rows)
    strata = np.zeros(n_rows, np.int64) if strata is None else strata
    sizes = np.bincount(strata)
    place = np.empty(n_rows, np.int64)
    place[mixed[np.argsort(strata[mixed], kind="stable")]] = np.arange(n_rows) - np.repeat(
        np.cumsum(sizes) - sizes, sizes
    )
    return place, sizes[strata]


def _dense(codes: Integers) -> Integers:
    return np.unique(codes, return_inverse=True)[1]


def _train_size(size: Integers | int) -> Integers:
    return np.asarray(np.maximum(np.minimum(np.round(_TRAIN_SHARE * size), size - 1), 1))


def _size_bands(sizes: Integers, fewest: int) -> Integers:
    """Sort the groups into bands by size, with at least `fewest` in each. Groups of one size share a band."""
    _, size_rank, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    bands, band, members = np.empty(len(counts), np.int64), 0, 0
    for rank, (count, larger) in enumerate(zip(counts, len(sizes) - np.cumsum(counts), strict=True)):
        bands[rank], members = band, members + count
        if members >= fewest and larger >= fewest:
            band, members = band + 1, 0
    return bands[size_rank]


def check_shuffle(kind: str, *, has_groups: bool, has_order: bool) -> None:
    check_choice("shuffle", kind, ("rows", *_GROUP_SHUFFLES, "circular"))
    if has_order and kind != "circular":
        raise ValueError(f"order has no effect with shuffle={kind!r}. Pass shuffle='circular' for rows in time order.")
    if has_groups and kind == "rows":
        raise ValueError(
            f"groups has no effect with shuffle={kind!r}. Pass shuffle='within_groups' to ask what matters "
            "inside a group, or shuffle='between_groups' to ask what tells groups apart."
        )


def make_shuffle(kind: str, dataset: Dataset, queries: Integers | None = None) -> Shuffle:
    """Check the choice of shuffle against the data. `queries` are a ranker's groups."""
    groups, target = dataset.groups, dataset.target
    check_shuffle(kind, has_groups=groups is not None, has_order=dataset.periods is not None)
    if queries is not None:
        if kind not in ("rows", "within_groups"):
            raise ValueError(f"A ranker's rows are shuffled within each query. Leave out shuffle={kind!r}.")
        kind, groups = "within_groups", queries if groups is None else queries * (groups.max() + 1) + groups
    if kind == "circular":
        return _circular(dataset)
    if kind == "rows":
        return Shuffle(kind, dataset.n_rows)
    if groups is None:
        raise ValueError(
            f"shuffle={kind!r} needs groups: pass a label for each row. In a pipeline, give them as "
            "pipeline.fit(X, y, stepname__groups=groups). cross_val_score keeps its own groups= for the splitter, so "
            "add params={'stepname__groups': groups}; or, with metadata routing on, call "
            "selector.set_fit_request(groups=True) and pass params={'groups': groups}."
        )
    _, first_rows, groups = np.unique(groups, return_index=True, return_inverse=True)
    if kind == "between_groups" and len(first_rows) < 2:
        raise ValueError("shuffle='between_groups' needs several groups, but all rows are in one.")
    if (
        kind == "within_groups"
        and not dataset.kind_of_events
        and (target.values == target.values[first_rows[groups]]).all()
    ):
        raise ValueError(
            "y is constant in every group, so shuffling within groups changes nothing. Use shuffle='between_groups'."
        )
    return Shuffle(kind, len(groups), groups)


def _circular(dataset: Dataset) -> Shuffle:
    """One series, or a panel. Without `order`, a row's period is its place in its group."""
    periods = None if dataset.periods is None else _dense(dataset.periods)
    groups = None if dataset.groups is None else _dense(dataset.groups)
    if periods is not None and not periods.any():
        raise ValueError("order is the same in every row. Pass each row's time, or leave order out.")
    if groups is None or not groups.any():
        return Shuffle("circular", dataset.n_rows, periods=periods)
    if groups.max() + 1 == dataset.n_rows:
        raise ValueError("Every group has one row, so nothing changes over time in any. Leave groups out.")
    if periods is None:
        periods = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    return Shuffle("circular", dataset.n_rows, groups, periods)
