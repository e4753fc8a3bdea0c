"""Column names that a model accepts, and parameters that follow their columns."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._data.features import as_features, take_columns
from .._data.frames import is_frame
from .._utils.arrays import Integers, Label, Table
from .._utils.estimator_protocol import params_of
from .._utils.labels import label_index
from .._utils.text import listed
from .estimators import set_params, walk
from .frameworks import (
    CATEGORICAL_PARAMS,
    COLUMN_LIST_PARAMS,
    COLUMN_TYPE_PARAMS,
    COLUMN_VALUE_PARAMS,
    FIXED_COLUMN_PARAMS,
    VALIDATION_PARAMS,
    comes_from,
    framework_of,
)
from .types import Estimator, Keywords
from .wrappers import final_estimator, listed_columns, may_pick_columns

_COLUMN_PARAMS = {*CATEGORICAL_PARAMS, *COLUMN_TYPE_PARAMS, *COLUMN_VALUE_PARAMS, *COLUMN_LIST_PARAMS}
_NAMES_EXPLAINED = 10
_LONE_SURROGATE = re.compile("[\\ud800-\\udfff]")  # From a file in another encoding. No library can store it.


def accepted_names(model: Estimator, labels: list[Label]) -> list[Any]:
    """The labels, with a plain name in place of each one that the model would refuse."""
    # Behind a step that picks by name, the final estimator sees that step's names and not the user's.
    estimators = [model] if may_pick_columns(model) else list(walk(model))
    frameworks = [known for known in map(framework_of, estimators) if known.refused_name]
    is_mixed = len({type(label) is str for label in labels}) > 1
    needs_text = is_mixed and (bool(frameworks) or any(comes_from(inner, "sklearn") for inner in estimators))
    names, taken = [], set(map(str, labels))
    stored: set[tuple[int, str]] = set()
    for position, label in enumerate(labels):
        name = str(label) if needs_text and isinstance(label, str) else label
        keys = {(i, known.stored_name(name)) for i, known in enumerate(frameworks)}
        if (
            (needs_text and not isinstance(name, str))
            or (frameworks and isinstance(name, tuple))
            or any(known.refused_name and known.refused_name.search(str(name)) for known in frameworks)
            or keys & stored
            or (isinstance(name, str) and _LONE_SURROGATE.search(name))
        ):
            name = f"column{position}"
            while name in taken:
                name += "x"
        stored |= keys
        names.append(name)
    if frameworks and len({type(name) is str for name in names}) > 1:
        return [name if isinstance(name, str) else str(name) for name in names]
    return names


@dataclass(frozen=True)
class Layout:
    """The columns of one fit: where each comes from in the user's `X`, and what the model calls it."""

    labels: Sequence[Label]
    sources: Integers
    names: Sequence[Label]
    has_shadows: bool = False

    @cached_property
    def is_reordered(self) -> bool:
        return not np.array_equal(self.sources, np.arange(len(self.labels)))

    @cached_property
    def is_renamed(self) -> bool:
        return any(name is not self.labels[source] for name, source in zip(self.names, self.sources, strict=True))

    def arrange(self, X: Table) -> Any:
        if self.is_reordered:
            X = take_columns(X, self.sources)
        return X.set_axis(label_index(self.names), axis=1) if self.is_renamed and is_frame(X) else X

    @contextmanager
    def naming_columns(self, X: Table) -> Iterator[None]:
        """Add the user's own names to an error about `X`, which has this layout."""
        try:
            yield
        except Exception as error:
            if isinstance(X, pd.DataFrame):
                for note in self._notes(str(error), X):
                    error.add_note(note)
            raise

    def _notes(self, message: str, X: pd.DataFrame) -> Iterator[str]:
        words = set(re.findall(r"\w+", message))
        own_names = [self.labels[source] for source in self.sources]
        meant = [
            f"{name} is {own!r}"
            for name, own in zip(self.names, own_names, strict=True)
            if name is not own and name in words
        ]
        if meant:
            yield f"In your data, {', '.join(meant[:_NAMES_EXPLAINED])}."
        odd = [own for own, dtype in zip(own_names, X.dtypes, strict=True) if dtype.kind not in "biuf"]
        if odd:
            yield (
                f"These columns are not numbers: {listed(list(dict.fromkeys(odd)))}. If the model cannot take them, "
                "encode them first, as with pandas.get_dummies."
            )

    def follow_in_model(self, model: Estimator) -> None:
        """Point the per-column parameters of a model, which must be our own copy, at these columns."""
        if not (self.is_reordered or self.is_renamed):
            return
        if self.is_reordered and any(not isinstance(column, str) for column in listed_columns(model)):
            raise ValueError(
                "The model has a ColumnTransformer that picks columns by position, and shuffle_feature_order "
                "moves them. Pick by name, or leave the order alone."
            )
        for estimator in walk(model):
            searched = [key for key in searched_params(estimator) if base_name(key) in _COLUMN_PARAMS]
            if searched and self.is_reordered:
                raise ValueError(
                    f"{searched[0]} is set per column, and cannot follow its columns from a search's grid. "
                    "Set it on the estimator."
                )
            fixed = [
                name for name, value in params_of(estimator).items() if name in FIXED_COLUMN_PARAMS and _is_set(value)
            ]
            if fixed and self.is_reordered:
                raise ValueError(
                    f"{fixed[0]} names columns by position, and cannot follow them when they move. Leave it out."
                )
            set_params(estimator, self._followed(params_of(estimator), model))

    def follow_in_fit_params(self, fit_params: Keywords, model: Estimator) -> dict[str, Any]:
        if not (self.is_reordered or self.is_renamed):
            return dict(fit_params)
        validation = {
            key: self._arrange_validation(key, value)
            for key, value in fit_params.items()
            if base_name(key) in VALIDATION_PARAMS and value is not None
        }
        return {**fit_params, **self._followed(fit_params, model), **validation}

    def _followed(self, params: Keywords, model: Estimator) -> dict[str, Any]:
        declared = {key: value for key, value in params.items() if base_name(key) in _COLUMN_PARAMS and _is_set(value)}
        if declared and may_pick_columns(model):  # They speak of the columns after preprocessing.
            is_order_fixed = not self.is_reordered or next(listed_columns(model), None) is not None
            if self.has_shadows or not (is_order_fixed or all(map(_is_by_name, declared.values()))):
                raise ValueError(f"{next(iter(declared))} cannot be followed through a pipeline. Preprocess first.")
            return {}
        return {key: self._follow(key, value) for key, value in declared.items()}

    def _follow(self, key: str, value: Any) -> Any:
        name = base_name(key)
        if self.has_shadows and name not in (*CATEGORICAL_PARAMS, *COLUMN_TYPE_PARAMS):
            raise ValueError(
                f"{key} is set per column, and would treat columns and their shadows differently. "
                "Leave it out while selecting."
            )
        if isinstance(value, str):
            return self._follow_text(key, value) if self.is_reordered else value
        if isinstance(value, Mapping):
            return {new: entry for column, entry in value.items() for new in self._places(key, column)}
        entries = list(value) if pd.api.types.is_list_like(value) else [value]
        is_mask = all(isinstance(entry, bool | np.bool_) for entry in entries)
        if is_mask or name in (*COLUMN_TYPE_PARAMS, *COLUMN_VALUE_PARAMS):
            if len(entries) != len(self.labels):
                raise ValueError(f"{key} needs an entry for each of the {len(self.labels)} columns of X.")
            followed = [entries[source] for source in self.sources]
        else:
            followed = self._follow_list(key, entries)
        if not followed and name == "categorical_features":  # scikit-learn reads [] as floats.
            return None
        return tuple(followed) if isinstance(value, tuple) else followed

    def _follow_text(self, key: str, text: str) -> Any:
        """Each booster has its own brackets for a list written as text, so they are kept."""
        parsed = _parse(key, text)
        followed = self._follow(key, parsed)
        if isinstance(followed, Mapping):
            return followed
        entries = json.dumps(followed, separators=(",", ":"))[1:-1]
        return f"[{entries}]" if isinstance(parsed, list) else f"({entries})" if "(" in text else entries

    def _follow_list(self, key: str, entries: Any) -> list[Any]:
        followed: list[Any] = []
        for entry in entries:
            if pd.api.types.is_list_like(entry) and entry not in list(self.labels):
                followed.append(self._follow_list(key, entry))
            else:
                followed.extend(self._places(key, entry))
        return followed

    def _places(self, key: str, column: Any) -> list[Any]:
        """Where a column and its shadows are now: positions for a position, names for a name."""
        if isinstance(column, Integral) and 0 <= int(column) < len(self.labels):
            return list(np.flatnonzero(self.sources == column).tolist())
        if column not in self._positions:
            raise ValueError(f"{key} names {column!r}, which is not a column of X.")
        return [self.names[place] for place in np.flatnonzero(self.sources == self._positions[column]).tolist()]

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def _arrange_validation(self, key: str, value: Any) -> Any:
        if base_name(key) == "eval_set" and isinstance(value, list | tuple):
            if value and hasattr(value[0], "shape") and hasattr(value[0], "__getitem__"):  # One (X, y) pair
                return (self._arrange_validation("X_val", value[0]), *value[1:])
            return [self._arrange_validation(key, pair) for pair in value]
        if isinstance(value, tuple):
            return tuple(self._arrange_validation(key, X) for X in value)
        if not hasattr(value, "__getitem__"):
            raise ValueError(f"The columns of a {type(value).__name__} cannot follow those of X. Pass (X, y) as {key}.")
        features = as_features(value)
        if features.is_named and set(features.labels) == set(self.labels):
            places = label_index(features.labels).get_indexer(label_index(self.labels))
            return self.arrange(take_columns(features.values, places))
        return self.arrange(features.values)


def has_column_params(model: Estimator) -> bool:
    """Whether any parameter in a model speaks of particular columns."""
    for estimator in walk(model):
        names = [name for name, value in params_of(estimator).items() if _is_set(value)] + searched_params(estimator)
        if any(base_name(name) in (*_COLUMN_PARAMS, *FIXED_COLUMN_PARAMS) for name in names):
            return True
    return False


def base_name(key: str) -> str:
    """A parameter's name without the pipeline steps that lead to it."""
    return key.rpartition("__")[2]


def searched_params(estimator: Estimator) -> list[str]:
    grids = getattr(estimator, "param_grid", None) or getattr(estimator, "param_distributions", None) or []
    return [key for grid in ([grids] if isinstance(grids, Mapping) else grids) for key in grid]


def _is_by_name(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and all(isinstance(entry, str) for entry in value)


def _is_set(value: Any) -> bool:
    if isinstance(value, str):
        return value not in ("", "auto", "from_dtype", "pairwise", "no_interactions")
    has_length = hasattr(value, "__len__") and not hasattr(value, "fit")  # An ensemble has one only once it is fitted.
    return value is not None and not (has_length and len(value) == 0)


def _parse(key: str, text: str) -> Any:
    """The boosters also take lists written as text, such as "(1,0,-1)"."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"{key}={text!r} cannot follow its columns when they move. Pass a list.") from error


def check_no_reserved_names(model: Estimator, labels: Sequence[Label]) -> None:
    estimator, _ = final_estimator(model)
    is_ranker = hasattr(estimator, "get_params") and str(params_of(estimator).get("objective")).startswith("rank:")
    for name in framework_of(estimator).reserved_names if is_ranker else ():
        if name in labels:
            raise ValueError(f"The ranker does not treat the column {name!r} as a feature. Pass it to fit as {name}=.")
