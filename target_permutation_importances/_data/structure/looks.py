"""The rows on which the structure is looked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..._utils.arrays import Array, Floats, Integers, Label
from ..binned import CodedTable
from ..dataset import Dataset
from ..encoded_target import Output
from ..features import column_of, take_rows
from ..named_columns import index_level, index_names
from ..names import is_name_of_time
from ..traps.sample import MOST_ROWS, Sample, draw_sample, standard
from .keys import Calendar, Key, columns_in, joined

_FEWEST_ROWS = 40
_MOST_KEYS, _ROWS_TO_TELL_WHOLE = 300, 50
_MOST_COLUMNS_FITTED, _ROWS_PER_COLUMN_FITTED, _WORTH_FITTING = 10, 20, 0.3
_WINDOWS = 3
_SPREAD = 0.1  # The share of pairs of rows that differ


@dataclass(frozen=True)
class Look:
    """Some rows of the table."""

    sample: Sample
    further_keys: dict[Label, pd.Series]

    @cached_property
    def targets(self) -> Floats:
        """The targets' ranks, their sizes and, since strong columns can hide a likeness, what the strongest leave."""
        targets, columns = self.sample.target_ranks, self.sample.ranks
        views = [targets] if self.sample.outputs[0].is_classes else [targets, standard(targets[:1] ** 4)]
        links = np.abs(columns @ targets.T).max(axis=1) / targets.shape[1]
        strongest = np.argsort(-links)[: min(_MOST_COLUMNS_FITTED, targets.shape[1] // _ROWS_PER_COLUMN_FITTED)]
        if np.sum(links[strongest] ** 2) >= _WORTH_FITTING:
            design = columns[strongest]
            slopes = targets @ design.T @ np.linalg.pinv(design @ design.T, rcond=1e-4, hermitian=True)
            views.append(standard(targets - slopes @ design))
        return np.vstack(views)

    @cached_property
    def ranks_by_row(self) -> Floats:
        """Rows x the columns that are not nearly constant."""
        ranks = self.sample.ranks
        is_spread = (ranks[:, 1::2] != ranks[:, : ranks.shape[1] - 1 : 2][:, ::-1]).mean(axis=1) > _SPREAD
        return np.ascontiguousarray(ranks[is_spread].T)

    def columns_but(self, *labels: Label) -> tuple[Floats, list[Label]]:
        """The ranks of the other columns, and their labels."""
        left_out = columns_in(labels)
        places = [place for place, label in enumerate(self.sample.labels) if label not in left_out]
        ranks = self.sample.ranks if len(places) == len(self.sample.labels) else self.sample.ranks[places]
        return ranks, [self.sample.labels[place] for place in places]

    @cached_property
    def keys(self) -> dict[Label, Key]:
        """Text, categories, dates and whole numbers. A flag can only be the ID of a panel of two."""
        sample = self.sample
        head = pd.DataFrame(take_rows(sample.table, np.arange(min(len(sample.rows), _ROWS_TO_TELL_WHOLE))))
        kinds = np.array([dtype.kind for dtype in head.dtypes])
        floats = head.iloc[:, kinds == "f"].to_numpy(np.float64, na_value=np.nan)
        is_key = kinds != "f"
        is_key[kinds == "f"] = ((floats == np.round(floats)) | np.isnan(floats)).all(axis=0)
        is_named = np.array([isinstance(label, str) and is_name_of_time(label) for label in sample.labels])
        n_bins = np.where(sample.binned.is_ordered, sample.binned.n_bins, np.inf)
        has_time = is_named.any() or (kinds == "M").any() or bool(self.further_keys)
        places = np.flatnonzero(is_named | is_key & (n_bins > (1 if has_time else 2)))
        places = places[np.argsort(~is_named[places], kind="stable")[:_MOST_KEYS]].tolist()
        is_array = isinstance(sample.table, np.ndarray)
        columns = {
            sample.labels[place]: sample.table[:, place].copy() if is_array else column_of(sample.table, place)
            for place in places
        }
        columns |= {label: level.iloc[sample.rows] for label, level in self.further_keys.items()}
        return {label: Key.of(label, column) for label, column in columns.items()}


class Inspection:
    """All checks of one call share its first sample."""

    def __init__(self, dataset: Dataset, outputs_of: Callable[[Dataset], list[Output]]) -> None:
        self.dataset = _with_dates(dataset)
        self.outputs = outputs_of(self.dataset)
        self._closer: dict[Label, Look] = {}

    @cached_property
    def first(self) -> Look | None:
        """`None` if there is too little to look at."""
        has_enough = self.outputs and self.dataset.n_rows >= _FEWEST_ROWS
        sample = draw_sample(self.dataset, self.outputs) if has_enough else None
        return None if sample is None else Look(sample, self._further_keys)

    @cached_property
    def _further_keys(self) -> dict[Label, pd.Series]:
        return further_keys(self.dataset)

    @property
    def is_sampled(self) -> bool:
        return self.dataset.n_rows > MOST_ROWS

    def column(self, label: Label) -> pd.Series:
        X, labels = self.dataset.table, self.dataset.features.labels
        return column_of(X, labels.index(label)) if label in labels else self._further_keys[label]

    def closer(self, key: Key) -> Look:
        """All rows of a few stretches of a key's values, which an even sample of a large table tears apart."""
        assert self.first is not None
        if not self.is_sampled:
            return self.first
        if key.label not in self._closer:
            self._closer[key.label] = self.at(rows_near(sortable(self.column(key.label)), MOST_ROWS))
        return self._closer[key.label]

    def at(self, rows: Integers) -> Look:
        assert self.first is not None
        sample = draw_sample(self.dataset, self.outputs, rows=rows) if len(rows) >= _FEWEST_ROWS else None
        return self.first if sample is None else Look(sample, self.first.further_keys)


def _with_dates(dataset: Dataset) -> Dataset:
    """In memory. The sample of a lazy table holds its dates as seconds."""
    table, seen = dataset.features.values, dataset.in_memory()
    if not isinstance(table, CodedTable):
        return seen
    frame = seen.features.values.copy(deep=False)
    for position, meaning in enumerate(table.meanings):
        if meaning.kind == "date" and frame.dtypes.iloc[position].kind == "f":
            frame.isetitem(position, pd.to_datetime(frame.iloc[:, position], unit="s", errors="coerce"))
    return replace(seen, features=replace(seen.features, values=frame))


def sortable(column: pd.Series) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufM":
        return np.asarray(column)
    return Key.of(None, column).codes


def rows_near(values: Array, most: int, among: Integers | None = None) -> Integers:
    """About `most` rows: all those whose values lie in a few narrow windows."""
    rows = np.arange(len(values)) if among is None else among
    if len(rows) <= most:
        return rows
    values = values if among is None else values[among]
    rising = np.sort(values[np.random.default_rng(0).integers(len(values), size=MOST_ROWS)])
    width, is_near = len(rising) * most // (len(values) * _WINDOWS), np.zeros(len(values), bool)
    for start in (np.arange(_WINDOWS) * 2 + 1) * (len(rising) - width) // (2 * _WINDOWS):
        is_near |= (values >= rising[start]) & (values <= rising[start + width])
    return np.asarray(rows[is_near][: 2 * most])


def further_keys(dataset: Dataset) -> dict[Label, pd.Series]:
    """Levels of the index that have a name or dates, and a time that is spread over several columns.

    Bare row numbers in the index tell of a file that the table may have left behind.
    """
    X, labels = dataset.table, dataset.features.labels
    named = [name for names in dataset.names.values() for name in names]
    keys = {name: index_level(X, name) for name in index_names(X) if name not in named}
    if (calendar := Calendar.among(labels)) is not None:
        parts = [Key.of(label, column_of(X, labels.index(label))) for label in calendar.parts]
        if all(part.numbers is not None for part in parts):
            keys[calendar] = pd.Series(joined(*(part.codes for part in parts)))
    return keys
