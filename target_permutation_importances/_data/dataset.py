"""The checked input of a call. Every entry point makes it here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._utils.arrays import Array, Booleans, Floats, Integers, Label, Table, UserData
from .binned import CodedTable
from .events import as_counts, as_survival
from .features import Features, as_features
from .frames import column_names, is_frame
from .named_columns import Arguments, take_named_columns
from .target import (
    Target,
    as_flags,
    as_groups,
    as_periods,
    as_target,
    as_weights,
    check_varies,
    group_labels,
)
from .text.arguments import ReadArguments, read_arguments
from .text.columns import TextColumns
from .text.forms import Form

_PER_ROW = ("weights", "groups", "exposure", "event", "periods", "group_labels", "is_held_out")


@dataclass(frozen=True, kw_only=True)
class Dataset:
    features: Features
    target: Target
    weights: Floats | None = None
    groups: Integers | None = None  # A code per row
    group_labels: Array | None = None  # As they were given
    is_held_out: Booleans | None = None
    exposure: Floats | None = None  # The target is then a count
    event: Booleans | None = None  # The target is then a duration
    periods: Integers | None = None  # A code per row, in the order of time
    text: TextColumns  # How the built-in models read the features' text. A user's model gets it as it is.
    read_arguments: ReadArguments
    left_out: tuple[str, ...] = ()  # The printout's lines on the rows that are no observations
    is_kept: Booleans | None = None  # Per row of the input, if some were left out
    names: dict[str, list[Label]] = field(default_factory=dict)  # Of the columns that gave "groups" and "order"

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def n_columns(self) -> int:
        return len(self.features.labels)

    @property
    def kind_of_events(self) -> str | None:
        return "counts" if self.exposure is not None else "survival" if self.event is not None else None

    @property
    def has_event(self) -> Booleans:
        """Per row, of counts or survival."""
        return np.asarray(self.target.values > 0) if self.event is None else self.event

    @cached_property
    def table(self) -> Table:
        """The features with their text read, as far as it is clear."""
        return self.text.put_into(self.features.values)

    def clear_table(self) -> Table:
        """For a built-in model."""
        self.text.found.check_is_clear()
        return self.table

    def in_memory(self) -> "Dataset":
        """Of a table that was read in batches, the sample whose values were kept. Else all of the data."""
        table = self.features.values
        if not isinstance(table, CodedTable):
            return self
        part = self.sample_alone()
        return replace(part, features=replace(part.features, values=table.sample))

    def sample_alone(self) -> "Dataset":
        """The same rows as `in_memory`, still coded."""
        table = self.features.values
        return replace(self.take(table.sample_rows), is_kept=None) if isinstance(table, CodedTable) else self

    def take(self, rows: Integers) -> "Dataset":
        taken = {name: values[rows] for name in _PER_ROW if (values := getattr(self, name)) is not None}
        features, target, text = self.features.take_rows(rows), self.target.take(rows), self.text.take(rows)
        return replace(self, features=features, target=target, text=text, **taken)

    def check_has_signal(self, rows: str) -> None:
        """After some rows were left out. `rows` says which remain."""
        if self.kind_of_events is None:
            check_varies(self.target, rows)
        elif not self.has_event.any():
            raise ValueError(f"No {rows} has an event, so no column can matter.")

    def without_weightless_rows(self) -> "tuple[Dataset, Integers | None]":
        """The rows with a weight and an exposure above 0, and their positions unless that is all of them.

        Left in, the others would still lend their values to the shuffles.
        """
        counts = np.all([values > 0 for values in (self.weights, self.exposure) if values is not None], axis=0)
        if counts.all():
            return self, None
        kept = np.flatnonzero(counts)
        return self.only(kept), kept

    def only(self, rows: Integers) -> "Dataset":
        """`take`, and remember where the rows were in the input."""
        before = np.ones(self.n_rows, bool) if self.is_kept is None else self.is_kept
        return replace(self.take(rows), is_kept=np.isin(np.arange(len(before)), np.flatnonzero(before)[rows]))


def make_dataset(
    X: UserData,
    y: UserData,
    *,
    sample_weight: UserData = None,
    groups: UserData = None,
    exposure: UserData = None,
    event: UserData = None,
    order: UserData = None,
    holdout: UserData = None,
    is_part: bool = False,
    earlier_forms: Mapping[str, Form] | None = None,
) -> Dataset:
    """A part of a table cannot tell how its text is written, and reads none. `earlier_forms` are by role."""
    arguments = take_named_columns(Arguments(X, y, sample_weight, groups, exposure, event, order, holdout))
    features, read = replace(as_features(arguments.X), is_part=is_part), ReadArguments()
    if not is_part:
        arguments, read = read_arguments(arguments, features.index, earlier_forms or {})
    _, y, sample_weight, groups, exposure, event, order, holdout = arguments
    target = as_target(y, features, may_be_constant=exposure is not None or event is not None)
    if exposure is not None:
        target, exposure = as_counts(y, target, exposure, features)
    if event is not None:
        target, event = as_survival(y, target, event, features)
    return Dataset(
        features=features,
        target=target,
        weights=as_weights(sample_weight, features),
        groups=None if groups is None else as_groups(groups, features),
        group_labels=None if groups is None else group_labels(groups, features),
        is_held_out=None if holdout is None else as_flags("holdout", holdout, features),
        exposure=exposure,
        event=event,
        periods=None if order is None else as_periods(order, features),
        names={"groups": _names_of(groups), "order": _names_of(order)},
        text=TextColumns.of(features.values),
        read_arguments=read,
    )


def _names_of(values: UserData) -> list[Label]:
    if is_frame(values):
        return column_names(values)
    return [] if getattr(values, "name", None) in (None, "") else [values.name]
