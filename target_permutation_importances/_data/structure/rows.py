"""From `shuffle`, `groups`, `order` and what is found, to the rows that count and how they depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers, Label
from ..._utils.text import counted
from ..binned import CodedTable
from ..codes import factorize
from ..dataset import Dataset
from ..encoded_target import Output
from ..frames import UNSTABLE_ROWS
from ..notices import UnclearRowsError
from ..shuffles import Shuffle, make_shuffle
from ..text.labels import Spellings
from ..text.reading import is_text, read
from .copies import find_copies
from .finding import find_file_order, find_groups, find_keys
from .found import Found
from .interpolated import interpolated_rows
from .keys import Key, columns_in, is_function_of, joined
from .looks import Inspection
from .series import row_counters, runs_in
from .times import find_order_in_groups

# Gives a column in all rows of the input, where the dataset has only its codes
KeyReader: TypeAlias = Callable[[Label], pd.Series]


@dataclass(frozen=True, kw_only=True)
class Structure:
    shuffle: Shuffle
    dataset: Dataset  # Without the rows that repeat others
    inspection: Inspection
    kept: Integers | None = None  # The rows of that dataset, if some were left out
    found: Found = field(default_factory=Found)
    left_out: tuple[str, ...] = ()
    has_near_copies: bool = False
    counters: tuple[Label, ...] = ()  # Columns that only count the rows of a sorted file

    @property
    def keys(self) -> dict[int, str]:
        """By position: the columns that were found to be the "groups" or the "time"."""
        found, labels = self.found, self.dataset.features.labels
        roles = dict.fromkeys((*self.names("groups"), *found.subgroups, *found.crossed), "groups")
        roles |= dict.fromkeys(self.names("order")[:1], "time")
        roles = {label: role for label, role in roles.items() if role == "time" or self.shuffle.groups is not None}
        return {labels.index(label): role for label, role in roles.items() if label in labels}

    @property
    def was_found(self) -> bool:
        return self.found != Found() or self.has_near_copies or bool(self.left_out)

    def names(self, role: str) -> list[Label]:
        """Of the columns that hold the "groups" or the "order"."""
        return list(getattr(self.found, role) or self.dataset.names.get(role, ()))

    def in_order_of_inspection(self) -> Integers:
        """The inspected rows, by group and by time."""
        X = self.dataset.features.values
        return (self.shuffle.take(X.sample_rows) if isinstance(X, CodedTable) else self.shuffle).in_order

    def settings(self) -> dict[str, object] | None:
        """As a result stores it."""
        if self.shuffle.kind == "rows" and not self.left_out:
            return None
        return {
            "groups": self.names("groups"),
            "order": self.names("order"),
            "n_groups": None if self.shuffle.groups is None else int(self.shuffle.groups.max()) + 1,
            "is_in_time": self.shuffle.kind == "circular" and not self.found.crossed,
            "left_out": list(self.left_out),
            "was_found": self.was_found,
        }

    def lines(self) -> list[str]:
        parts, shuffle, found = [], self.shuffle, self.found
        if shuffle.groups is not None:
            kind = " of rows that repeat each other" if self.has_near_copies else _by(" by ", self.names("groups"))
            parts.append(counted(int(shuffle.groups.max()) + 1, "group") + kind)
            parts += [_by("with subgroups by ", found.subgroups), _by("crossed with ", found.crossed)]
        if shuffle.kind == "circular" and not found.crossed:
            names = self.names("order")
            of_file = "in the order given" if self.dataset.periods is not None else "in the order of the file"
            of_keys = _by("in the order of ", names) + " and then of the file" * found.follows_file
            parts.append(of_keys if names else of_file)
        if found.runs is not None:
            parts.append(f"in {counted(int(shuffle.times.max()) + 1, 'run')} with one value of {found.runs!r}")
        said = ", ".join(part for part in [*self.left_out, *parts] if part)
        return [f"Rows: {said}{' (found)' * self.was_found}"] if said else []


def _by(words: str, labels: tuple[Label, ...] | list[Label]) -> str:
    return words + " and ".join(map(repr, labels)) if labels else ""


def structure_of(
    dataset: Dataset,
    kind: str,
    outputs_of: Callable[[Dataset], list[Output]],
    *,
    queries: Integers | None = None,
    read_key: KeyReader | None = None,
    completes_groups: bool = False,
) -> Structure:
    """With `completes_groups`, an order is also looked for inside the groups of a named shuffle."""

    def inspect(rows: Dataset) -> Inspection:
        return Inspection(rows, outputs_of)

    inspection = inspect(dataset)
    is_open = kind == "auto" or (completes_groups and kind.endswith("_groups"))
    if not is_open or queries is not None or inspection.first is None:
        return Structure(shuffle=make_shuffle(kind, dataset, queries), dataset=dataset, inspection=inspection)
    structure = Structure(shuffle=make_shuffle(kind, dataset), dataset=dataset, inspection=inspection)
    seen = inspection.dataset
    if dataset.groups is not None and dataset.periods is None:
        groups = np.unique(np.asarray(seen.groups), return_inverse=True)[1]
        return _with_found(structure, find_order_in_groups(inspection, groups, Found()), kind, read_key)
    if dataset.periods is not None:
        found = find_groups(inspection, Found(), seen.periods) if dataset.groups is None else Found()
        return _with_found(structure, found, kind, read_key)

    copies = find_copies(dataset, seen)
    if copies is not None and copies.are_exact:
        structure = _without(structure, np.flatnonzero(pd.Series(copies.codes).duplicated()), "copy", "copies", inspect)
    made_up = interpolated_rows(structure.inspection.dataset, structure.inspection.outputs[0])
    if len(made_up):
        if structure.inspection.dataset.n_rows < structure.dataset.n_rows:
            raise UnclearRowsError(
                "Rows lie on lines between other rows, as after SMOTE, and a large lazy table is not read closely "
                "enough to tell them from the real ones. Select on the real rows, and oversample afterwards."
            )
        structure = _without(structure, made_up, "row made up between others", "rows made up between others", inspect)
    found = find_keys(structure.inspection)
    if found == Found() and copies is not None and not copies.are_exact and structure.kept is None:
        return replace(structure, shuffle=Shuffle("between_groups", dataset.n_rows, copies.codes), has_near_copies=True)
    if found == Found():
        found = find_file_order(structure.inspection)
    if found == Found() and structure.inspection.first is not None:
        return replace(structure, counters=tuple(row_counters(structure.inspection.first)))
    return _with_found(structure, found, kind, read_key)


def _without(
    structure: Structure, rows: Integers, one: str, several: str, inspect: Callable[[Dataset], Inspection]
) -> Structure:
    kept = np.setdiff1d(np.arange(structure.dataset.n_rows), rows)
    dataset = structure.dataset.only(kept)
    return Structure(
        shuffle=Shuffle("rows", len(kept)),
        dataset=dataset,
        inspection=inspect(dataset),
        kept=kept if structure.kept is None else structure.kept[kept],
        left_out=(*structure.left_out, f"{counted(len(rows), one, several)} left out"),
    )


def _with_found(structure: Structure, found: Found, kind: str, read_key: KeyReader | None) -> Structure:
    if found == Found():
        return structure
    if found.rival is not None:
        raise UnclearRowsError(
            f"The rows are a series along {found.order[0]!r}, and another along {found.rival!r}, and the data cannot "
            f"tell which is meant. Pass order={found.order[0]!r} or order={found.rival!r}."
        )
    dataset, found = structure.dataset, replace(found, order=columns_in(found.order))

    def column(label: Label) -> pd.Series:
        if structure.inspection.dataset.n_rows == dataset.n_rows:
            return structure.inspection.column(label)
        assert read_key is not None
        return _read_again(read_key(label), label, dataset, structure.inspection)

    def codes(labels: tuple[Label, ...]) -> Integers | None:
        return joined(*(Key.of(label, column(label)).codes for label in labels)) if labels else None

    groups = codes(found.groups) if found.groups else dataset.groups
    periods = codes(found.order or found.crossed) if dataset.periods is None else dataset.periods
    if found.follows_file and periods is not None:
        periods = np.argsort(np.argsort(periods, kind="stable"))
    if found.runs is not None:
        periods = runs_in(column(found.runs))
    is_in_time = periods is not None or found.follows_file
    shuffle = make_shuffle("circular" if is_in_time else "auto", replace(dataset, groups=groups, periods=periods))
    shuffle = replace(shuffle, subgroups=codes(found.subgroups), asks_between=kind != "within_groups")
    return replace(structure, shuffle=shuffle, found=found)


def _read_again(key: pd.Series, label: Label, dataset: Dataset, inspection: Inspection) -> pd.Series:
    """A key of a lazy table in the dataset's rows, read as its sample was."""
    key = key if dataset.is_kept is None else key[dataset.is_kept]
    if (form := dataset.text.found.forms.get(dataset.features.labels.index(label))) is not None:
        key = read(key, form)
    elif is_text(key):
        codes, distinct = factorize(key)
        key = Spellings.of(distinct, np.bincount(codes + 1)[1:]).respelled(key, codes)
    again = pd.factorize(key.iloc[dataset.features.values.sample_rows], use_na_sentinel=False)[0]
    if not is_function_of(pd.factorize(inspection.column(label), use_na_sentinel=False)[0], again):
        raise ValueError(UNSTABLE_ROWS)
    return key
