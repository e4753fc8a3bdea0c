"""The search for the best list of each size: down by importance, down by trial, and up again by the residuals.

A search is a generator. It yields the fits that it needs and is sent their results, so that several searches can
share one batch of runs, and none knows about workers.
"""

import itertools
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..._execution.engine import Stored
from ..._utils.arrays import Booleans, Floats
from .fits import FitRequest, Subset

Result = TypeVar("Result")
Steps: TypeAlias = Generator[list[FitRequest], list[Stored], Result]

# Sizes, here, count the columns beyond those that must be kept.
_EVERY_SIZE_UP_TO = 16
_GROWTH = 1.6  # From one size to the next above that
_BY_TRIAL_UP_TO = 13  # Above, importance alone decides which column goes.
_CANDIDATES = 3  # Columns whose removal is tried in a step
_ALL_TRIED_UP_TO = 4
_RETURNS_UP_TO, _SUBSETS_OF_A_RETURN = 9, 5
_SWAPS_UP_TO = 4
# A subset that trails by this share of the score on the first split gets no further fits. On fewer rows, by more.
_HOPELESS, _ROWS_TO_JUDGE = 0.015, 600
_DOUBT = 0.2  # The importance of a column that `select` rejects counts this much.


class Tried(NamedTuple):
    """A subset, and the means of its fits."""

    subset: Subset
    score: float
    first_score: float  # On the first split alone
    importances: Floats
    leads: Floats


def sizes_to_try(n_columns: int, n_kept: int, also: int | None) -> list[int]:
    sizes = set(range(n_kept, min(n_kept + _EVERY_SIZE_UP_TO, n_columns) + 1)) | {n_columns}
    size = float(_EVERY_SIZE_UP_TO)
    while (size := size * (_GROWTH if size < 100 else 3)) * 1.4 + n_kept < n_columns:
        sizes.add(n_kept + round(size))
    return sorted(sizes | ({also} if also is not None and also < n_columns else set()))


@dataclass(kw_only=True)
class SubsetSearch:
    splits: list[int]  # Every comparison is a mean over these.
    n_scored_rows: int  # In a split
    sizes: list[int]
    keep: Subset
    is_related: Booleans  # Per column: `select` accepts it, or finds it tentative
    ranks: Floats  # Columns x a sample of this search's rows, standardised
    is_thorough: bool  # Swaps cost much and mend only the shortest lists. A fold's search, without them, errs low.
    best: dict[int, Tried] = field(default_factory=dict)

    def run(self) -> Steps[dict[int, Tried]]:
        """The best subset found of each size."""
        n_columns, n_kept = len(self.is_related), len(self.keep)
        yield from self._try([tuple(range(n_columns))])
        for larger, size in itertools.pairwise(reversed(self.sizes)):
            current = self.best[larger]
            if larger > size + 1:
                yield from self._try([self._strongest(current, size)])
                continue
            candidates = self._dispensable(current)[: None if larger - n_kept <= _BY_TRIAL_UP_TO else 1]
            yield from self._try([_without(current.subset, column) for column in candidates])
            if 0 < size - n_kept < _RETURNS_UP_TO:
                yield from self._replace_one(size)
        for size in self.sizes[: min(_RETURNS_UP_TO, len(self.sizes) - 2)]:
            yield from self._try(
                self._with_leads(
                    self.best[size].subset, self.best[size].leads, 2 if size - n_kept < _ALL_TRIED_UP_TO else 1
                )
            )
            if self.is_thorough and 1 < size + 1 - n_kept <= _SWAPS_UP_TO:
                yield from self._swap_each(self.best[size + 1])
        return self.best

    @property
    def most_fits(self) -> int:
        """Of `run`."""
        beyond = [size - len(self.keep) for size in self.sizes]
        n_short = sum(size <= _BY_TRIAL_UP_TO for size in beyond)
        n_subsets = n_short * _CANDIDATES + 1 + min(n_short, _RETURNS_UP_TO) * _SUBSETS_OF_A_RETURN
        n_swaps = self.is_thorough * sum(size for size in beyond if 1 < size <= _SWAPS_UP_TO)
        n_long = len(beyond) - n_short
        return (n_subsets + 2 * n_swaps) * len(self.splits) + n_swaps + n_long + _CANDIDATES

    def fill_in(self, size: int) -> Steps[dict[int, Tried]]:
        """After `run`, add a size that lies between two of the large steps."""
        larger = min(known for known in self.best if known > size)
        yield from self._try([self._strongest(self.best[larger], size)])
        return self.best

    def _swap_each(self, tried: Tried) -> Steps[None]:
        """For each column, try in its place those that the errors without it point to."""
        shorter = [_without(tried.subset, column) for column in tried.subset if column not in self.keep]
        fits = yield [FitRequest(self.splits[0], subset) for subset in shorter]
        pairs = zip(shorter, fits, strict=True)
        yield from self._try(
            [swap for subset, fit in pairs for swap in self._with_leads(subset, fit["leads"], 2, tried.subset)]
        )

    def _replace_one(self, size: int) -> Steps[None]:
        """Add the column that the errors point to. If that beats the longer list, try to drop another for it."""
        shorter, longer = self.best[size], self.best[size + 1]
        yield from self._try(self._with_leads(shorter.subset, shorter.leads, 1, apart_from=longer.subset))
        improved = self.best[size + 1]
        if improved is not longer:
            others = [column for column in self._dispensable(improved) if column in shorter.subset]
            yield from self._try([_without(improved.subset, column) for column in others[:2]])

    def _try(self, subsets: list[Subset]) -> Steps[None]:
        """Fit subsets of one size, and remember the best of that size."""
        if not subsets:
            return
        size = len(subsets[0])
        firsts = yield [FitRequest(self.splits[0], subset) for subset in subsets]
        scores = [float(fit["score"]) for fit in firsts]
        lead = max(*scores, self.best[size].first_score if size in self.best else -np.inf)
        margin = _HOPELESS * max(_ROWS_TO_JUDGE / self.n_scored_rows, 1) * abs(lead)
        hopeful = [subset for subset, score in zip(subsets, scores, strict=True) if score >= lead - margin]
        # A long list has no rival, and is fitted only for its importances.
        splits = self.splits[:1] if size - len(self.keep) > _BY_TRIAL_UP_TO else self.splits
        results = yield [FitRequest(split, subset) for subset in hopeful for split in splits]
        for number, subset in enumerate(hopeful):
            fits = results[number * len(splits) : (number + 1) * len(splits)]
            tried = Tried(
                subset=subset,
                score=float(np.mean([fit["score"] for fit in fits])),
                first_score=float(fits[0]["score"]),
                importances=np.mean([fit["importances"] for fit in fits], axis=0),
                leads=np.mean([fit["leads"] for fit in fits], axis=0),
            )
            if size not in self.best or tried.score > self.best[size].score:
                self.best[size] = tried

    def _worth(self, tried: Tried) -> Floats:
        columns = list(tried.subset)
        worth = (tried.importances + 1e-12) * np.where(self.is_related[columns], 1, _DOUBT)
        return np.where(np.isin(columns, self.keep), np.inf, worth)

    def _strongest(self, tried: Tried, size: int) -> Subset:
        order = np.argsort(-self._worth(tried), kind="stable")
        return tuple(sorted(tried.subset[place] for place in order[:size]))

    def _dispensable(self, tried: Tried) -> list[int]:
        """The column of least importance, and those of least importance that the others cannot stand in for."""
        worth = self._worth(tried)
        n_free = len(tried.subset) - len(self.keep)
        by_unique_worth = np.argsort(worth * _uniqueness(self.ranks[list(tried.subset)]), kind="stable")
        places = dict.fromkeys([by_unique_worth[0], worth.argmin(), *by_unique_worth[1:n_free]])
        return [tried.subset[place] for place in list(places)[: n_free if n_free <= _ALL_TRIED_UP_TO else _CANDIDATES]]

    def _with_leads(self, subset: Subset, leads: Floats, count: int, apart_from: Subset = ()) -> list[Subset]:
        """The subset with each of the columns added that best explain its errors."""
        leads = leads * np.where(self.is_related, 1, _DOUBT)
        leads[[*subset, *apart_from]] = 0
        columns = [int(column) for column in np.argsort(-leads, kind="stable")[:count] if leads[column] > 0]
        return [tuple(sorted((*subset, column))) for column in columns]


def _without(subset: Subset, column: int) -> Subset:
    return tuple(other for other in subset if other != column)


def _uniqueness(ranks: Floats) -> Floats:
    """For each row, 1 - R² on the other rows."""
    correlations = ranks.astype(np.float64) @ ranks.T / ranks.shape[1]
    inverse = np.linalg.inv(correlations + 1e-4 * np.eye(len(ranks)))
    return np.asarray(1 / np.diag(inverse))
