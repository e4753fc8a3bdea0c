"""Put together what a result knows of its call."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._data.dataset import Dataset
from .._data.notices import Notice
from .._forest.estimator import Forest
from .._models.types import Estimator
from .._results.context import Context, record_settings
from .._utils.text import counted
from .caveats import outputs_for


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
) -> Context:
    """`reads_text` says that a model other than the forest was given the text columns as we read them."""
    labels = dataset.features.labels
    is_built_in = reads_text or model is None or isinstance(model, Forest)
    size = [counted(dataset.n_rows, "row"), counted(dataset.n_columns, "column")]
    outputs = outputs_for(dataset, task)
    if dataset.kind_of_events:
        n_events = (dataset.target.values if dataset.event is None else dataset.event).sum()
        size.append(f"{n_events:,.10g} events")
    elif len(outputs) == 1 and outputs[0].is_classes:
        size.append(counted(outputs[0].values.nunique(), "class", "classes"))
    return Context(
        labels=tuple(labels),
        is_named=dataset.features.is_named,
        summary=(*summary, f"Data: {', '.join(size)}", *(dataset.text_columns.summary(labels) if is_built_in else [])),
        settings=record_settings(method, dataset, model, options),
        notices=tuple(notices),
        constant=tuple(np.flatnonzero(dataset.features.is_constant()).tolist()),
        text_ids=tuple(dataset.text_columns.untested) if is_built_in else (),
    )
