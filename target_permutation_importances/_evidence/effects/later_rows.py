"""Later rows, read as the first were: whatever their dtypes, their spellings or the order of their outputs."""

import numpy as np
import pandas as pd

from ..._data.codes import factorize
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, split_outputs
from ..._data.features import as_features, column_of
from ..._data.text.forms import Form, UnclearTextError
from ..._data.text.labels import label_key, level_name, places_among
from ..._data.text.reading import find_form, is_text, read
from ..._utils.arrays import Integers, Label, UserData
from ..._utils.text import listed
from .effect import Effects
from .scales import names_of, unit_of


def read_columns_as_before(X: UserData, effects: Effects, positions: list[int]) -> UserData:
    """`X` has the columns that had these positions."""
    kinds = {
        position: bins.kind
        for effect in [*effects.of_columns.values(), *effects.of_pairs.values()]
        for position, bins in zip(effect.positions, effect.bins, strict=True)
    }
    table, columns = as_features(X).values, {}
    for place, position in enumerate(positions):
        column, kind = column_of(table, place), kinds.get(position, "levels")
        earlier = effects.forms.get(position, None if kind == "levels" else Form(kind))
        if earlier is None or not is_text(column):
            continue
        try:
            form = find_form(factorize(column)[1].astype(object), earlier)
        except UnclearTextError as doubt:
            raise ValueError(f"The column {column.name!r} {doubt}") from None
        if form is not None:
            columns[place] = read(column, form)
    if not columns:
        return X
    frame = pd.DataFrame(table).copy(deep=False)
    for place, column in columns.items():
        frame.isetitem(place, column)
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(object)


def forms_of_arguments(effects: Effects, order: list[int]) -> dict[str, Form]:
    """`order` has the positions of the columns that were found to hold the time."""
    of_order = [effects.forms[position] for position in order if position in effects.forms]
    forms = {"order": of_order[0]} if of_order else {}
    if not effects.classes:
        forms["y"] = Form(effects.scales[0].unit)
    return forms | {role: form for role, form in effects.forms.items() if isinstance(role, str)}


def outputs_as_before(dataset: Dataset, effects: Effects) -> list[Output]:
    """In the first rows' order, and with their names for the classes."""
    outputs, n_outputs = split_outputs(dataset.target), effects.scales[-1].output + 1
    if len(outputs) != n_outputs:
        raise ValueError(f"y_new has {len(outputs)} columns, but the selection's target had {n_outputs}.")
    places = _places_of_outputs(effects.outputs or _names_in_scales(effects), names_of(dataset, outputs))
    return [_output_as_before(outputs[place].values, effects, number, dataset) for number, place in enumerate(places)]


def _names_in_scales(effects: Effects) -> list[Label]:
    """Of a result that did not store them by themselves."""
    by_output = {
        scale.output: scale.name.removesuffix(f": {scale.level}") if isinstance(scale.name, str) else scale.name
        for scale in effects.scales
    }
    return list(by_output.values())


def _places_of_outputs(before: list[Label], now: list[Label]) -> list[int]:
    by_position = list(range(len(now)))
    if len(now) > 1 and set(before) == set(now) and len(set(now)) == len(now):
        return [now.index(name) for name in before]
    if len(now) == 1 or by_position in (before, now) or before == now:
        return by_position
    raise ValueError(
        f"y_new has the columns {listed(now)}, but the selection's target had {listed(before)}. Rename them, or pass "
        "an array in that order."
    )


def _output_as_before(values: pd.Series, effects: Effects, number: int, dataset: Dataset) -> Output:
    scales = [scale for scale in effects.scales if scale.output == number]
    flagged, classes = [scale.level for scale in scales if scale.level is not None], effects.classes.get(number)
    if not flagged and classes is None:
        if values.dtype.kind not in "biufmM" and dataset.target.order and not effects.outputs:
            return split_outputs(dataset.target, "regression")[number]
        if effects.outputs and (values.dtype.kind not in "biufmM" or unit_of(values) != scales[0].unit):
            raise ValueError(f"The selection's target held {scales[0].unit}s, but y_new does not. Convert it first.")
        return Output(values, is_classes=False)

    codes, labels = pd.factorize(values)
    names = classes or flagged
    places = places_among(names, labels)
    if not _are_the_same_classes(places, labels, names, flagged, knows_all=classes is not None):
        raise ValueError(
            f"y_new has the classes {listed(sorted(map(level_name, labels)))}, which are not those of the selection's "
            f"target ({listed(sorted(names))}). Give it the same labels."
        )
    if not flagged:
        return Output(pd.Series(places[codes]), is_classes=False)
    renamed = np.array(
        [names[place] if place >= 0 else label_key(label) for place, label in zip(places, labels, strict=True)]
    )
    return Output(pd.Series(renamed.astype(object)[codes]), is_classes=True)


def _are_the_same_classes(
    places: Integers, labels: pd.Index, names: list[str], flagged: list[str], *, knows_all: bool
) -> bool:
    """A new class beside all the old ones is news. One in place of an old class is another way to label them."""
    unknown = labels[places < 0]
    if len(unknown) == 0:
        return True
    if len(flagged) == 1 and not knows_all:  # Of two classes, earlier releases kept the one that sorts last.
        is_later = labels.dtype.kind in "iuf" and (places >= 0).any() and unknown[0] > labels[places >= 0][0]
        return len(labels) == 2 and len(unknown) == 1 and not is_later
    return len(flagged) > 1 and all(names.index(name) in places for name in flagged)
