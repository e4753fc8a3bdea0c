"""What every result knows of the call that made it."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from .._data.dataset import Dataset
from .._data.notices import Notice
from .._models.columns import base_name
from .._models.frameworks import FIXED_ROW_PARAMS, QUERY_LABEL_PARAMS, ROW_PARAMS
from .._utils.arrays import Label
from .._utils.estimator_protocol import params_of
from .._utils.version import VERSION

Settings: TypeAlias = dict[str, Any]  # Only text, numbers, booleans, None, lists and dicts
_LONGEST_LIST = 100
_PER_ROW = {*ROW_PARAMS, *FIXED_ROW_PARAMS, *QUERY_LABEL_PARAMS}


@dataclass(frozen=True, kw_only=True)
class Context:
    labels: tuple[Label, ...]
    is_named: bool
    summary: tuple[str, ...]  # The lines above the printed table
    settings: Settings = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    constant: tuple[int, ...] = ()  # Positions of the columns that have one value
    text_ids: tuple[int, ...] = ()  # Of those in which most rows have a text of their own

    def untestable(self) -> list[str | None]:
        """For each column, why it could not be tested, if so."""
        why = dict.fromkeys(self.constant, "constant") | dict.fromkeys(self.text_ids, "text ID")
        return [why.get(position) for position in range(len(self.labels))]

    def lines(self) -> list[str]:
        return [*self.summary, *(f"Warning: {notice.message}" for notice in self.notices)]

    def to_state(self) -> dict[str, Any]:
        """Plain values only, so that no private class has to keep its name."""
        return vars(self) | {"notices": tuple(map(tuple, self.notices))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Context":
        notices = tuple(Notice(*fields) for fields in state.get("notices", ()))
        return replace(cls(**state), notices=notices)


def record_settings(method: str, dataset: Dataset, model: object, options: Mapping[str, object]) -> Settings:
    return {
        "method": method,
        **{name: _plain(value, may_have_rows=name == "fit_params") for name, value in options.items()},
        "model": None if model is None else type(model).__name__,
        "model_params": {} if model is None else _plain(params_of(model)),
        "is_weighted": dataset.weights is not None,
        "events": dataset.kind_of_events,
        "n_groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "n_rows": dataset.n_rows,
        "n_columns": dataset.n_columns,
        "version": VERSION,
    }


def _plain(value: object, *, may_have_rows: bool = False, has_rows: bool = False) -> Any:
    """Objects become their name and `repr`. Arrays are only described, since they may hold a value per row."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):  # NaN would not equal itself after a save.
        return repr(value)
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {
            str(name): _plain(member, has_rows=may_have_rows and base_name(str(name)) in _PER_ROW)
            for name, member in value.items()
        }
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST and not has_rows:
        return [_plain(member) for member in value]
    if isinstance(value, list | tuple):
        return f"{type(value).__name__} of length {len(value)}"
    if shape := getattr(value, "shape", None):
        return f"{type(value).__name__} of shape {shape}"
    if inspect.isroutine(value) or isinstance(value, type):
        return f"{value.__qualname__}: {value!r}"
    return f"{type(value).__name__}: {value!r}"
