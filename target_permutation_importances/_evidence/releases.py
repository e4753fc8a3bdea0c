"""Checkpoints that release 3.0.0 began on input that it got wrong. Their runs are never mixed with corrected ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._data.dataset import Dataset
from .._data.notices import Notice

# It changes a job's identity, but 3.0.0's result was not wrong for it.
OTHER_FORM = "another form of the same job"


def with_corrections(identity: list[Any], corrections: list[str]) -> list[Any]:
    """A job that needs no correction keeps the identity, and so the runs, that it had in 3.0.0."""
    return [*identity, corrections] if corrections else identity


def frame_corrections(dataset: Dataset) -> list[str]:
    features = dataset.features
    has_enums = features.library == "polars" and any(
        getattr(dtype, "ordered", False) for dtype in features.values.dtypes
    )
    return [OTHER_FORM] if has_enums or features.library == "pyarrow" else []


def as_released(dataset: Dataset) -> Dataset:
    """3.0.0 read a pyarrow table as an array, and sorted the levels of a polars Enum."""
    if not frame_corrections(dataset):
        return dataset
    frame = dataset.features.values
    if dataset.features.library == "pyarrow":
        return replace(dataset, features=replace(dataset.features, values=np.asarray(frame), library=None))
    enums = [name for name, dtype in frame.dtypes.items() if getattr(dtype, "ordered", False)]
    frame = frame.assign(**{name: pd.Series(frame[name].to_numpy()).astype("category") for name in enums})
    return replace(dataset, features=replace(dataset.features, values=frame, library=None))


def old_checkpoint_notices(corrections: list[str]) -> list[Notice]:
    faults = [correction for correction in corrections if correction != OTHER_FORM]
    message = (
        f"Release 3.0.0 began this checkpoint, and it is finished as it began. That release could give a wrong result "
        f"with {' and '.join(dict.fromkeys(faults))}. Use a new folder for the corrected one."
    )
    return [Notice("old_checkpoint", [], message)] if faults else []
