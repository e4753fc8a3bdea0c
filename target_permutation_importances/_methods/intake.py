"""From a method's arguments to checked data."""

from .._data.frames import is_lazy
from .._data.named_columns import Arguments
from .._data.shuffles import ShuffleKind, check_shuffle
from .._evidence.shadows.study import Study, plan_study
from .._execution.progress import Progress
from .._forest.estimator import Forest
from .._models.estimators import own_copy
from .._models.rows import dataset_for
from .._models.types import Importance, Keywords, Model


def read_if_lazy(arguments: Arguments, *, shuffle: ShuffleKind, progress: bool) -> Arguments:
    if not is_lazy(arguments.X):
        return arguments
    from .._data.lazy.reading import read_lazy  # It loads numba.

    check_shuffle(shuffle, has_groups=arguments.groups is not None)  # Reading is the long work.
    with Progress(is_shown=progress, watches_compiler=True, unit=" rows read") as display:
        return read_lazy(arguments, display.expect, display.advance)


def study_of(
    arguments: Arguments,
    model: Model | None,
    *,
    fit_params: Keywords | None,
    importance: Importance,
    shuffle: ShuffleKind,
    seed: int,
    progress: bool,
) -> Study:
    model = own_copy(Forest() if model is None else model)
    if getattr(type(model), "fit", None) is Forest.fit and importance == "model":
        arguments = read_if_lazy(arguments, shuffle=shuffle, progress=progress)
    dataset, params = dataset_for(model, arguments, fit_params)
    return plan_study(dataset, model, params, importance=importance, shuffle=shuffle, seed=seed)
