"""The dimensions of the target that have effects, and what a result keeps of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._data import ordered_values
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, as_floats
from ..._data.few_rows import FEWEST_ROWS_SHOWN
from ..._data.text.forms import Form
from ..._data.text.labels import level_name
from ..._utils.arrays import Floats, Label
from ..scan.encoding import flagged_classes
from .effect import Effect, Effects, Scale

_ROWS_FOR_A_CENTRE = 1000
_MOST_CLASSES_STORED = 100
_LARGEST_EXACT_INTEGER = 2**53


def scales_of(dataset: Dataset, outputs: list[Output]) -> list[Scale]:
    """In the order of the scan's views of the mean."""
    if dataset.kind_of_events:
        is_whole = dataset.event is not None or bool((dataset.target.values % 1 == 0).all())
        return [Scale("rate" if dataset.event is None else "ratio", 0, None, None, 0.0, is_whole)]
    scales = []
    for number, ((values, is_classes), output) in enumerate(zip(outputs, names_of(dataset, outputs), strict=True)):
        if not is_classes:
            scale = Scale("mean", number, None, output, 0.0, unit=unit_of(values), zone=dataset.target.zone)
            scales.append(centred(scale, outputs))
            continue
        classes = flagged_classes(values)[1]
        if len(classes) == 1 and dataset.target.is_reversed:
            classes = [level for level in pd.unique(values) if level != classes[0]]
        for level in map(level_name, classes):
            name = level if len(outputs) == 1 else output if len(classes) == 1 else f"{output}: {level}"
            scales.append(Scale("share", number, level, name, 0.0))
    return scales


def names_of(dataset: Dataset, outputs: list[Output]) -> list[Label]:
    """As they fit in a saved file. Outputs without names have their numbers."""
    names = dataset.target.names if len(dataset.target.names) == len(outputs) else range(len(outputs))
    return [name if isinstance(name, str | int | None) else str(name) for name in names]


def unit_of(values: pd.Series) -> str:
    return {"M": "date", "m": "duration"}.get(values.dtype.kind, "number")


def centred(scale: Scale, outputs: list[Output]) -> Scale:
    """On the mean of the middle values, which is the value of no single row."""
    if scale.kind != "mean":
        return scale
    numbers = _numbers(outputs[scale.output].values)
    rising = np.sort(numbers[:: len(numbers) // _ROWS_FOR_A_CENTRE + 1])
    trimmed = max(min(len(rising) // 4, (len(rising) - FEWEST_ROWS_SHOWN) // 2), 0)
    middle = rising[trimmed : len(rising) - trimmed]
    return scale._replace(centre=float(np.sum(middle / len(middle))))


def dimensions_of(outputs: list[Output], scales: list[Scale]) -> list[Floats]:
    """The target's values on each scale, less its centre."""
    dimensions = []
    for scale in scales:
        values = outputs[scale.output].values
        if scale.level is None:
            dimensions.append(_less(values, scale.centre))
            continue
        codes, classes = pd.factorize(values)
        dimensions.append(np.array([level_name(level) == scale.level for level in classes], np.float64)[codes])
    return dimensions


def _less(values: pd.Series, centre: float) -> Floats:
    if values.dtype.kind in "iu" and abs(centre) > _LARGEST_EXACT_INTEGER:  # Unsigned arithmetic wraps around.
        differences = values.to_numpy().astype(np.uint64) - np.uint64(int(centre) % 2**64)
        return np.asarray(differences.view(np.int64), np.float64)
    return _numbers(values) - centre


def _numbers(values: pd.Series) -> Floats:
    """Dates and durations count from the least, as they do in the shards."""
    return np.asarray(values.to_numpy(np.float64)) if values.dtype.kind in "biuf" else as_floats(values)[0]


def as_stored(effects: Effects, dataset: Dataset, outputs: list[Output]) -> Effects:
    """In the target's own units, without the classes of a few rows, and with what `check` needs."""
    classes = {number: _classes_of(dataset, output) for number, output in enumerate(outputs)}
    kept = [
        dimension
        for dimension, scale in enumerate(effects.scales)
        if scale.level is None or scale.level in classes[scale.output]
    ]

    def of_kept(by_position: dict[int, Effect]) -> dict[int, Effect]:
        return {position: _with_dimensions(effect, kept) for position, effect in by_position.items()}

    forms: dict[Any, Form] = dict(dataset.text.found.forms)
    return replace(
        effects,
        scales=[_from_zero(effects.scales[dimension], outputs) for dimension in kept],
        of_columns=of_kept(effects.of_columns),
        of_pairs=of_kept(effects.of_pairs),
        outputs=names_of(dataset, outputs),
        classes={number: names for number, names in classes.items() if names},
        forms=forms | dataset.read_arguments.forms,
    )


def _classes_of(dataset: Dataset, output: Output) -> list[str]:
    if not output.is_classes:  # Ordered classes may count as numbers.
        is_ranked = dataset.target.values.dtype.kind in "OU"
        return [level_name(level) for level in dataset.target.order] if is_ranked else []
    sizes = output.values.value_counts().iloc[:_MOST_CLASSES_STORED]
    n_common = max(np.count_nonzero(sizes >= FEWEST_ROWS_SHOWN), 2)
    return [level_name(level) for level in sizes.index[:n_common]]


def _from_zero(scale: Scale, outputs: list[Output]) -> Scale:
    if scale.unit == "number":
        return scale
    least = ordered_values.as_floats(pd.Series([outputs[scale.output].values.min()]))
    return scale._replace(centre=scale.centre + float(least[0]))


def _with_dimensions(effect: Effect, kept: list[int]) -> Effect:
    return replace(
        effect,
        sums=effect.sums[kept],
        shifts=None if effect.shifts is None else effect.shifts[kept],
        covariances=None if effect.covariances is None else effect.covariances[kept],
    )
