"""Ways to reorder rows that break their link to the target, and keep their link to each other."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from .._utils.arrays import Integers
from .._utils.checks import check_choice
from .dataset import Dataset

_GROUP_SHUFFLES = ("within_groups", "between_groups")
ShuffleKind: TypeAlias = Literal["auto", "rows", "within_groups", "between_groups", "circular"]
_TRAIN_SHARE = 0.7
_FEWEST_SAMPLED_GROUPS, _STRETCHES = 200, 10
_FEWEST_DONORS = 5  # Between groups: how many groups of similar size a donor is drawn from


@dataclass(frozen=True)
class Shuffle:
    kind: str
    n_rows: int
    groups: Integers | None = None  # Codes 0..k-1
    periods: Integers | None = None  # With "circular": codes 0..k-1 of the rows' times, unless that is their order
    subgroups: Integers | None = None  # Between groups: codes of a finer ID
    asks_between: bool = False  # In a panel: the groups' levels count too.

    @property
    def is_within(self) -> bool:
        """Whether the question is only what goes on inside the groups."""
        return self.kind == "within_groups" or (self.is_panel and not self.asks_between)

    @property
    def group_codes(self) -> Integers:
        return np.zeros(self.n_rows, np.int64) if self.groups is None else self.groups.astype(np.int64, copy=False)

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
        """Draws x rows, of independent rows."""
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
        bands = _size_bands(np.bincount(np.asarray(self.groups)), _FEWEST_DONORS)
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

    def sample_of(self, n_rows: int) -> Integers:
        """About so many rows that keep their dependence: whole groups if there are many, or long stretches of time."""
        groups, share = self.group_codes, n_rows / self.n_rows
        if self.kind == "circular" and share * groups.max() < _FEWEST_SAMPLED_GROUPS:
            return np.flatnonzero(self.times * _STRETCHES / (self.times.max() + 1) % 1 < share)
        units = groups if share * groups.max() >= _FEWEST_SAMPLED_GROUPS else np.arange(len(groups))
        return np.flatnonzero((np.random.default_rng(0).random(units.max() + 1) < share)[units])

    def take(self, rows: Integers) -> "Shuffle":
        each = (self.groups, self.periods, self.subgroups)
        groups, periods, subgroups = (None if codes is None else _dense(codes[rows]) for codes in each)
        return Shuffle(self.kind, len(rows), groups, periods, subgroups, self.asks_between)

    def for_folds(self) -> "Shuffle":
        """A panel of more groups than periods, such as patients with a few visits, is split by whole groups."""
        if not (self.is_panel and self.asks_between):
            return self
        n_groups = int(self.group_codes.max()) + 1
        return Shuffle("between_groups", self.n_rows, self.groups) if n_groups**2 > self.n_rows else self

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
    """Codes 0..k-1 in the same order."""
    return np.asarray((np.bincount(codes) > 0).cumsum() - 1)[codes]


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
    check_choice("shuffle", kind, ("auto", "rows", *_GROUP_SHUFFLES, "circular"))
    if has_order and kind not in ("auto", "circular"):
        raise ValueError(f"order has no effect with shuffle={kind!r}. Leave shuffle out, for rows in time order.")
    if has_groups and kind == "rows":
        raise ValueError(
            f"groups has no effect with shuffle={kind!r}. Pass shuffle='within_groups' to ask what matters "
            "inside a group, or shuffle='between_groups' to ask what tells groups apart."
        )


def refuse_auto(kind: str, method: str) -> None:
    if kind == "auto":
        raise ValueError(f"{method} does not look for groups or an order. Name a shuffle, or call select.")


def make_shuffle(kind: str, dataset: Dataset, queries: Integers | None = None) -> Shuffle:
    """Check the choice of shuffle against the data. `queries` are a ranker's groups.

    "auto" is what `groups` and `order` say. `structure_of` looks for more.
    """
    groups, target = dataset.groups, dataset.target
    check_shuffle(kind, has_groups=groups is not None, has_order=dataset.periods is not None)
    if queries is not None:
        if kind not in ("auto", "rows", "within_groups"):
            raise ValueError(f"A ranker's rows are shuffled within each query. Leave out shuffle={kind!r}.")
        kind, groups = "within_groups", queries if groups is None else queries * (groups.max() + 1) + groups
    if kind == "auto":
        n_groups = 0 if groups is None else np.count_nonzero(np.bincount(groups))
        has_groups = 1 < n_groups < dataset.n_rows
        if dataset.periods is not None:
            return replace(_circular(dataset if has_groups else replace(dataset, groups=None)), asks_between=True)
        kind = "between_groups" if has_groups else "rows"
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
    groups = _dense(groups)
    if kind == "between_groups" and not groups.any():
        raise ValueError("shuffle='between_groups' needs several groups, but all rows are in one.")
    if (
        kind == "within_groups"
        and not dataset.kind_of_events
        and (target.values == target.values[np.unique(groups, return_index=True)[1][groups]]).all()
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
