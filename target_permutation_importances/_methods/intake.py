"""From a method's arguments to checked data."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from .._data.dataset import Dataset
from .._data.encoded_target import TASKS
from .._data.events import is_records, refuse_time_and_flag, split_records
from .._data.features import pick_columns
from .._data.frames import collected, is_dask_frame, is_lazy, to_pandas
from .._data.lazy.together import with_lazy_arguments
from .._data.named_columns import Arguments
from .._data.notices import is_silenced
from .._data.shuffles import ShuffleKind, check_shuffle
from .._data.stray_rows import without_stray_rows
from .._evidence.shadows.study import Study, checked_task, plan_study
from .._execution.progress import Progress
from .._forest.estimator import Forest
from .._models.estimators import own_copy
from .._models.rows import FitParams, dataset_for
from .._models.types import Estimator, Importance, Keywords, Model
from .._models.wrappers import task_of
from .._utils.arrays import Label, UserData
from .._utils.checks import check_choice
from .caveats import find_structure

if TYPE_CHECKING:
    from .._data.lazy.on_workers import OnWorkers
    from .._data.structure.rows import Structure

_FEWEST_TELLING_ROWS_TO_ROTATE = 40


def with_events(arguments: Arguments, task: str) -> Arguments:
    """Check what says which kind of target this is, and turn scikit-survival's records into `y` and `event`."""
    check_choice("task", task, TASKS)
    if is_records(arguments.y):
        if arguments.event is not None:
            raise ValueError("y holds records, which have their own flag for the event. Leave event out.")
        time, flag = split_records(arguments.y)
        arguments = arguments._replace(y=time, event=flag)
    if arguments.exposure is not None and arguments.event is not None:
        raise ValueError("Pass exposure for a count or event for a duration, not both. A duration is its own exposure.")
    if task == "classification" and (arguments.exposure is not None or arguments.event is not None):
        raise ValueError("With exposure or event, y is a count or a duration, and no class. Leave task out.")
    return arguments


def check_task_agrees(model: Estimator, task: str) -> None:
    """Give our copy of a forest the task. Any other model must have it already."""
    if isinstance(model, Forest) and model.task == "auto":
        model.task = task
    own = model.task if isinstance(model, Forest) else task_of(model)
    if task != "auto" and own not in (task, None):
        raise ValueError(
            f"task is {task!r}, but {type(model).__name__} does {own}. Pass another model, or leave task out."
        )


def read_if_lazy(
    arguments: Arguments,
    *,
    shuffle: ShuffleKind,
    progress: bool,
    given: Label | Iterable[Label] | None = None,
    is_for_scan: bool = False,
    is_fine: bool = False,
    task_on_workers: str | None = None,
) -> "tuple[Arguments, OnWorkers | None]":
    """With `task_on_workers`, a large Dask frame stays there, and the arguments are those of its example rows."""
    if not is_lazy(arguments.X):
        return arguments, None
    from .._data.lazy.opening import open_lazy
    from .._data.lazy.reading import read_lazy
    from .._data.sharded.table import FEWEST_ROWS  # It loads numba.

    # Reading is the long work.
    check_shuffle(shuffle, has_groups=arguments.groups is not None, has_order=arguments.order is not None)
    opened = open_lazy(arguments, given, is_for_scan=is_for_scan, is_fine=is_fine)
    with Progress(is_shown=progress, watches_compiler=True, unit=" rows") as display:
        if task_on_workers and is_dask_frame(arguments.X) and opened.source.n_rows >= FEWEST_ROWS:
            from .._data.lazy.on_workers import read_on_workers

            if (on_workers := read_on_workers(arguments, opened, task_on_workers, display)) is not None:
                return on_workers.arguments, on_workers
        return read_lazy(arguments, opened, display), None


def observations(
    model: Estimator | None, arguments: Arguments, fit_params: Keywords | None, task: str
) -> tuple[Dataset, FitParams]:
    """The rows that a method judges the columns on, and the keywords of the model's `fit` for them."""
    dataset, params = dataset_for(model, arguments, fit_params)
    if is_silenced():
        return dataset, params
    if model is not None:
        task = model.task if isinstance(model, Forest) else task_of(model) or task
    if task == "auto" and isinstance(model, Forest | None):
        refuse_time_and_flag(dataset.target)
    dataset, kept = without_stray_rows(dataset, task)
    if kept is None:
        return dataset, params
    dataset.check_has_signal("other row")
    return dataset, params.take(kept)


def read_column(X: UserData, label: Label) -> pd.Series:
    """Of a lazy table."""
    column = collected(pick_columns(X, [label], is_named=True, chosen=[0]))
    return (column if isinstance(column, pd.DataFrame) else to_pandas(column)).iloc[:, 0]


def study_of(
    arguments: Arguments,
    model: Model | None,
    *,
    fit_params: Keywords | None,
    importance: Importance,
    shuffle: ShuffleKind,
    seed: int,
    progress: bool,
    task: str = "auto",
) -> "tuple[Study, Structure]":
    arguments = with_lazy_arguments(arguments)
    source = arguments.X
    model = own_copy(Forest() if model is None else model)
    check_task_agrees(model, task)
    if getattr(type(model), "fit", None) is Forest.fit and importance == "model":
        arguments, _ = read_if_lazy(arguments, shuffle=shuffle, progress=progress)
    dataset, params = observations(model, arguments, fit_params, task)
    structure = find_structure(
        dataset, checked_task(model, dataset), shuffle, queries=params.queries, read_key=partial(read_column, source)
    )
    if shuffle == "auto" and structure.shuffle.kind == "circular" and not _can_be_rotated(structure):
        raise ValueError(
            f"The shadow test's error rate would not hold here. {structure.lines()[0]}. Call select without model, "
            "n_trials and importance, which allows for that. If the rows are independent, pass "
            "shuffle='rows'."
        )
    params = params if structure.kept is None else params.take(structure.kept)
    study = plan_study(structure.dataset, model, params, importance=importance, shuffle=structure.shuffle, seed=seed)
    return study, structure


def _can_be_rotated(structure: "Structure") -> bool:
    """One series with a row for each time, which no trend, season or jump rules."""
    from .._data.traps.checks import swinging_columns  # It loads numba.

    shuffle = structure.shuffle
    has_ties = shuffle.times.max() + 1 < shuffle.n_rows
    return shuffle.is_one_series and not has_ties and not swinging_columns(structure, _FEWEST_TELLING_ROWS_TO_ROTATE)
