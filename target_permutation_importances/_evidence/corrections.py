"""What a job does that release 3.0.0 did not. It is part of a checkpoint's identity, so no old run is mixed in."""

from typing import Any

from .._data.dataset import Dataset
from .._data.notices import Notice
from .._execution.checkpoint import has_runs
from .._execution.engine import Folder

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


def outdated_runs_notices(checkpoint: Folder | None, identity: list[Any], corrections: list[str]) -> list[Notice]:
    """A notice if the folder has runs of this job without its corrections. `identity` leaves those out."""
    faults = dict.fromkeys(correction for correction in corrections if correction != OTHER_FORM)
    if not faults or not has_runs(checkpoint, identity):
        return []
    message = (
        f"The checkpoint holds runs of release 3.0.0, which could give a wrong result with {' and '.join(faults)}. "
        "They stay on disk and are not used: these runs are computed anew."
    )
    return [Notice("old_checkpoint", [], message)]
