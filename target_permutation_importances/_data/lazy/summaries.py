"""What a partition tells the caller in the first pass. However many are added, the size stays bounded."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Floats, Integers
from ..binning import Levels, joined_bounds
from ..dataset import Dataset, make_dataset
from ..sharded.examples import telling_rows
from .batches import Survey
from .opening import Roles

_MOST_LEVELS = 2**17  # Of one column. The rarest beyond these count as one.
_ROWS_OF_A_DIGEST = 100


@dataclass(frozen=True)
class LevelSizes:
    sizes: pd.Series  # By the hash of the level, in order of appearance
    has_gaps: bool
    is_cut: bool = False

    def __add__(self, other: "LevelSizes") -> "LevelSizes":
        sizes = pd.concat([self.sizes, other.sizes]).groupby(level=0, sort=False).sum()
        return LevelSizes(sizes, self.has_gaps or other.has_gaps, self.is_cut or other.is_cut).bounded()

    def bounded(self) -> "LevelSizes":
        if len(self.sizes) <= _MOST_LEVELS:
            return self
        return replace(self, sizes=self.sizes.nlargest(_MOST_LEVELS), is_cut=True)

    def rule(self) -> Levels:
        """It knows the levels by their hashes."""
        sizes = np.append(np.minimum(self.sizes.to_numpy(), 2), [self.is_cut, self.has_gaps])
        codes = np.repeat(np.r_[np.arange(len(self.sizes) + 1), -1], sizes)
        return Levels.of(codes, pd.Index(np.append(self.sizes.index.to_numpy(np.uint64), np.uint64(0))))


@dataclass(frozen=True)
class PerRow:
    """Checks the per-row arguments of some rows."""

    roles: Roles
    task: str

    def dataset(self, frame: pd.DataFrame) -> tuple[Dataset, Integers]:
        """Without features and without weightless rows, and which rows are left."""
        whole = make_dataset(np.empty((len(frame), 1), np.uint8), **self.roles.take(frame), is_part=True)
        dataset, kept = whole.without_weightless_rows()
        return dataset, np.arange(len(frame)) if kept is None else kept


@dataclass(frozen=True, kw_only=True)
class Summary:
    per_row: PerRow
    sizes: list[int]  # Of each partition, without its weightless rows
    digests: list[int]
    n_events: float
    features: pd.DataFrame  # Of the examples, like the next two
    others: pd.DataFrame
    is_sampled: Booleans
    bounds: Floats
    levels: dict[int, LevelSizes]

    def __add__(self, other: "Summary") -> "Summary":
        with_rows = [own for own in (self, other) if len(own.others)] or [self]
        others = pd.concat([own.others for own in with_rows], ignore_index=True)
        is_sampled = np.r_[self.is_sampled, other.is_sampled]
        is_kept = is_sampled.copy()
        if len(others):
            is_kept[telling_rows(self.per_row.dataset(others)[0], self.per_row.task)] = True
        return Summary(
            per_row=self.per_row,
            sizes=self.sizes + other.sizes,
            digests=self.digests + other.digests,
            n_events=self.n_events + other.n_events,
            features=pd.concat([own.features for own in with_rows], ignore_index=True)[is_kept],
            others=others[is_kept],
            is_sampled=is_sampled[is_kept],
            bounds=joined_bounds([self.bounds, other.bounds]),
            levels={position: own + other.levels[position] for position, own in self.levels.items()},
        )


def digest_of(batch: pd.DataFrame) -> int:
    """It changes with the order of the rows."""
    some = batch.iloc[:: len(batch) // _ROWS_OF_A_DIGEST + 1]
    return zlib.crc32(pd.util.hash_pandas_object(some, index=False).to_numpy().tobytes())


def summarise(survey: Survey, per_row: PerRow, partition: tuple[pd.DataFrame, int]) -> Summary:
    batch, start = partition
    try:
        dataset, kept = per_row.dataset(batch)
    except ValueError as error:
        raise ValueError(f"In the partition that starts at row {start:,}: {error}") from None
    sampled = np.intersect1d(survey.sample_rows - start, kept, assume_unique=True)
    rows = np.union1d(sampled, kept[telling_rows(dataset, per_row.task)]) if len(kept) else kept
    surveyed = replace(survey, sample_rows=rows)(batch, 0)
    events = dataset.event if dataset.exposure is None else dataset.target.values
    return Summary(
        per_row=per_row,
        sizes=[len(kept)],
        digests=[digest_of(batch)],
        n_events=0 if events is None else float(events.sum()),
        features=surveyed.sample,
        others=surveyed.others.iloc[rows],
        is_sampled=np.isin(rows, sampled),
        bounds=surveyed.bounds,
        levels={
            position: LevelSizes(pd.Series(np.bincount(codes[codes >= 0]), hashes), bool((codes < 0).any())).bounded()
            for position, (codes, hashes) in surveyed.levels.items()
        },
    )
