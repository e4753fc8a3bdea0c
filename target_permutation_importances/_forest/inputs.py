"""The data as the forest takes it, with the corrections that some data needs."""

from dataclasses import dataclass

import numpy as np

from .._data.dataset import Dataset
from .._data.encoded_target import as_floats, class_corners, split_outputs, standardise
from .._utils.arrays import Booleans, Floats, Integers, Table
from .outliers import without_dominating_outliers

# An event is rare if so few rows have it, in data of at least so many rows.
_RARE_SHARE, _MANY_ROWS = 0.002, 10_000
_FEWEST_ORDINARY_ROWS, _ORDINARY_ROWS_PER_EVENT = 3000, 50


@dataclass(frozen=True, kw_only=True)
class ForestInput:
    table: Table
    targets: Floats  # float32, dimensions x rows
    is_event: Booleans | None  # Per row, if nearly all rows have the same target
    corrections: list[str]  # What release 3.0.0 did not do


def forest_input(dataset: Dataset, task: str) -> ForestInput:
    corrections = []
    encoded = []
    for values, is_classes in split_outputs(dataset.target, task):
        dimensions = class_corners(values) if is_classes else as_floats(values)
        tamed = None if is_classes else without_dominating_outliers(dimensions[0])
        if tamed is not None:
            corrections.append("outliers in y")
        encoded.append(standardise(dimensions if tamed is None else tamed))
    targets = np.ascontiguousarray(np.concatenate(encoded), np.float32)

    is_event = rare_events(targets)
    if is_event is not None:
        corrections.append("a rare class")
    if dataset.text.found.changes_values:
        corrections.append("numbers, dates or labels written as text")
    table = dataset.clear_table()
    return ForestInput(table=table, targets=targets, is_event=is_event, corrections=corrections)


def rare_events(targets: Floats) -> Booleans | None:
    if targets.shape[1] < _MANY_ROWS:
        return None
    is_event: Booleans = (targets != np.median(targets, axis=1, keepdims=True)).any(axis=0)
    return is_event if 0 < is_event.mean() < _RARE_SHARE else None


def around_events(is_event: Booleans, rng: np.random.Generator) -> Integers:
    """All events and a sample of the other rows. Among all rows, a tree would draw too few events to split on."""
    others = np.flatnonzero(~is_event)
    size = max(_FEWEST_ORDINARY_ROWS, _ORDINARY_ROWS_PER_EVENT * int(is_event.sum()))
    return np.sort(np.r_[np.flatnonzero(is_event), rng.choice(others, size, replace=False)])
