"""Put together what a result knows of its call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.notices import Notice
from .._forest.estimator import Forest
from .._models.types import Estimator
from .._results.context import Context, record_settings
from .._utils.text import counted
from .caveats import outputs_for


class Size(NamedTuple):
    n_rows: int
    n_events: float


def describe_call(
    method: str,
    dataset: Dataset,
    *,
    model: Estimator,
    task: str | None,
    options: Mapping[str, object],
    summary: Sequence[str],
    notices: Sequence[Notice],
    reads_text: bool = False,
    size: Size | None = None,
) -> Context:
    """`reads_text` says that a model other than the forest was given the text columns as we read them.

    `size` is that of the table, where `dataset` holds only examples of it.
    """
    if size is None:
        events = dataset.event if dataset.exposure is None else dataset.target.values
        size = Size(dataset.n_rows, 0 if events is None else events.sum())
    labels = dataset.features.labels
    is_built_in = reads_text or model is None or isinstance(model, Forest)
    counts = [counted(size.n_rows, "row"), counted(dataset.n_columns, "column")]
    outputs = outputs_for(dataset, task)
    if dataset.kind_of_events:
        counts.append(f"{size.n_events:,.10g} events")
    elif len(outputs) == 1 and outputs[0].is_classes:
        counts.append(counted(outputs[0].values.nunique(), "class", "classes"))
    return Context(
        labels=tuple(labels),
        is_named=dataset.features.is_named,
        summary=(
            *summary,
            f"Data: {', '.join(counts)}",
            *dataset.left_out,
            *dataset.read_arguments.lines,
            *(dataset.text.found.summary(labels) if is_built_in else []),
        ),
        settings=record_settings(method, dataset, model, options) | {"n_rows": size.n_rows},
        notices=tuple(notices),
        constant=tuple(np.flatnonzero(dataset.features.is_constant()).tolist()),
        text_ids=tuple(dataset.text.found.untested) if is_built_in else (),
    )
