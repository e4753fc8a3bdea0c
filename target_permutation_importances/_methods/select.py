"""`select`: the columns that matter, at a stated error rate."""

from collections.abc import Iterable

from .._data.encoded_target import Task
from .._data.named_columns import Arguments
from .._data.shuffles import ShuffleKind
from .._data.units import Blocks, listed_once
from .._execution.engine import Folder
from .._models.rows import as_keywords
from .._models.types import Importance, Keywords, Model
from .._results.selection import Selection
from .._utils.arrays import Label, UserData
from .._utils.checks import check_level
from .._utils.seeds import resolve_random_state
from .select_by_scan import select_by_scan
from .select_by_shadows import select_by_shadows
from .select_call import Call


def select(
    X: UserData,
    y: UserData,
    model: Model | None = None,
    *,
    given: Iterable[Label] | None = None,
    blocks: Blocks | None = None,
    alpha: float = 0.05,
    fdr: float = 0.10,
    n_trials: int | None = None,
    task: Task = "auto",
    exposure: UserData = None,
    event: UserData = None,
    sample_weight: UserData = None,
    fit_params: Keywords | None = None,
    importance: Importance | None = None,
    shuffle: ShuffleKind = "auto",
    groups: UserData = None,
    order: UserData = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Selection:
    """Find the columns that matter, at a stated error rate.

    By default, each column is scanned for any link to the target, and compared with hundreds of shuffles. A call
    that gives `model`, `n_trials` or `importance` runs the shadow test: a model's importance for each column
    against what it gives to shuffled copies of all columns.

    Args:
        X: A pandas, polars or pyarrow frame, an array, a sparse matrix or a list of rows. Without a model,
            also a polars LazyFrame, a pyarrow Dataset or a Dask DataFrame, which is read in batches.
        y: The target, with one column or several. It, and each other argument with a value per row, may be the
            name of a column of `X`, which then leaves the features.
        model: For the shadow test, any unfitted object with `fit(X, y)`; by default `Forest()`, which takes raw
            data. It is copied and reseeded for each trial, and never changed.
        given: Columns of `X` that are not tested. The question becomes what matters beyond them, and its error rate
            is approximate. They stay in `transform`.
        blocks: Names for sets of columns that are accepted or rejected whole, and count as one in the error rate.
        alpha: The chance that any irrelevant column is accepted.
        fdr: The expected share of irrelevant columns among the accepted and tentative ones.
        n_trials: The shadow test's fits per stage; by default max(39, 2 / alpha - 1). `Forest` has a second stage,
            which looks for weak columns behind the strong ones, if there are at least 2 / alpha - 1.
        task: `"classification"`, `"regression"` or `"auto"`, which reads text, categories, booleans and up to ten
            whole numbers as classes.
        exposure: How long each row was observed. `y` is then a count, and the question is what changes its rate.
        event: True where `y`, a duration, ended in the event, and false where it is censored. The question is what
            changes the hazard. scikit-survival's records, as `y`, mean the same.
        sample_weight: A weight per row. A row with weight 0 is left out.
        fit_params: Other keywords of the model's `fit`.
        importance: `"model"` (the shadow test's default), `"shap"`, `"permutation"`, or a function
            `(fitted_model, X, y)` that returns a number per column. Its `X` holds the columns and their shadows,
            under plain names.
        shuffle: `"auto"` finds the rows' groups, their order and any copies, and allows for them. `"rows"` says that
            they are independent. `"within_groups"`, `"between_groups"` and `"circular"`, for series, name a question.
            With dependent rows, the error rates are approximate.
        groups: A label per row, or the names of one or more columns or levels of the index.
        order: Each row's time, or such names. With `"circular"`, the rows of each series are by default in order.
        random_state: A non-negative integer, or `None` for a fresh one.
        n_jobs: Workers, as in joblib. The result does not depend on it.
        progress: Show a progress bar. `False` prints nothing.
        checkpoint: A folder for the shadow test's finished trials, from which the same call resumes.

    Returns:
        A `Selection`: each column's decision, and the evidence for it.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 10))
        >>> select(X, X[:, 2] + X[:, 7] + rng.normal(size=300), progress=False).accepted
        [2, 7]
    """
    alpha = check_level("alpha", alpha)
    fdr = check_level("fdr", fdr, may_be_zero=True)
    seed = resolve_random_state(random_state, checkpoint)
    call = Call(
        arguments=Arguments(X, y, sample_weight, groups, exposure, event, order),
        task=task,
        given=listed_once(given),
        blocks=blocks,
        fit_params=fit_params,
        alpha=alpha,
        fdr=fdr,
        shuffle=shuffle,
        seed=seed,
        n_jobs=n_jobs,
        progress=progress,
    )
    if asks_for_scan(model=model, n_trials=n_trials, importance=importance, fit_params=fit_params):
        return select_by_scan(call)
    return select_by_shadows(
        call, model, n_trials=n_trials, importance="model" if importance is None else importance, checkpoint=checkpoint
    )


def asks_for_scan(*, model: object, n_trials: object, importance: object, fit_params: Keywords | None) -> bool:
    has_model_keywords = fit_params is not None and bool(set(as_keywords(fit_params)) - {"sample_weight"})
    return model is None and n_trials is None and importance is None and not has_model_keywords
