"""`select`: the columns that matter, at a stated error rate."""

import numpy as np

from .._data.shuffles import ShuffleKind
from .._evidence.evidence import combine
from .._evidence.shadows.shadow_test import shadow_test
from .._evidence.shadows.study import plan_study
from .._execution.engine import Folder
from .._forest.estimator import Forest
from .._models.estimators import own_copy
from .._models.rows import dataset_for
from .._models.types import Importance, Keywords, Model
from .._results.context import Context, record_settings
from .._results.selection import Findings, Selection
from .._stats.decisions import ACCEPTED, REJECTED, TENTATIVE
from .._stats.levels import at_most, benjamini_hochberg, fewest_trials
from .._utils.arrays import UserData
from .._utils.checks import check_count, check_level
from .._utils.seeds import resolve_random_state

_DEFAULT_TRIALS = 39


def select(
    X: UserData,
    y: UserData,
    model: Model | None = None,
    *,
    alpha: float = 0.05,
    fdr: float = 0.10,
    n_trials: int | None = None,
    sample_weight: UserData = None,
    fit_params: Keywords | None = None,
    importance: Importance = "model",
    shuffle: ShuffleKind = "rows",
    groups: UserData = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> Selection:
    """Find the columns that matter, by testing each against shuffled copies of all columns.

    Args:
        X: A pandas or polars frame, an array, a sparse matrix or a list of rows.
        y: The target, with one column or several.
        model: Model | None unfitted object with `fit(X, y)`; by default `Forest()`, which takes raw data. It is
            copied and reseeded for each trial, and never changed.
        alpha: The chance that any irrelevant column is accepted.
        fdr: The expected share of irrelevant columns among the accepted and tentative ones.
        n_trials: Fits per stage; by default max(39, 2 / alpha - 1). The forest has a second stage, in which
            it looks for weak columns behind the strong ones, if there are at least 2 / alpha - 1.
        sample_weight: A weight per row. A row with weight 0 is left out.
        fit_params: Other keywords of the model's `fit`.
        importance: `"model"`, `"shap"`, `"permutation"`, or a function `(fitted_model, X, y)` that returns
            a number per column. Its `X` holds the columns and their shadows, under plain names.
        shuffle: `"rows"`, `"within_groups"`, `"between_groups"`, or `"circular"` for time series. With the
            last three, the error rates are approximate.
        groups: A label per row, for the two group shuffles.
        random_state: A non-negative integer, or `None` for a fresh one.
        n_jobs: Trials at once, as in joblib. The result does not depend on it.
        progress: Show a progress bar. `False` prints nothing.
        checkpoint: A folder for finished trials, from which the same call resumes.

    Returns:
        A `Selection`: each column's decision, and the evidence for it.

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 10))
        >>> select(X, X[:, 2] + X[:, 7] + rng.normal(size=300), progress=False).accepted
        [2, 7]
    """
    alpha = check_level("alpha", alpha)
    fdr = check_level("fdr", fdr, may_be_zero=True)
    n_trials = _checked_trials(n_trials, alpha)
    seed = resolve_random_state(random_state, checkpoint)
    model = own_copy(Forest() if model is None else model)
    dataset, params = dataset_for(model, X, y, sample_weight=sample_weight, groups=groups, fit_params=fit_params)
    study = plan_study(dataset, model, params, importance=importance, shuffle=shuffle, seed=seed)

    with study.engine(["select"], n_jobs=n_jobs, progress=progress, checkpoint=checkpoint) as engine:
        looks, history = shadow_test(
            engine, study.trials(), n_columns=dataset.n_columns, n_trials=n_trials, shuffle=study.shuffle, alpha=alpha
        )

    combined = combine(looks, dataset.n_columns)
    p_fdr = benjamini_hochberg(combined.p_single)
    findings = Findings(
        decisions=np.select([at_most(combined.p_fwer, alpha), at_most(p_fdr, fdr)], [ACCEPTED, TENTATIVE], REJECTED),
        scores=combined.score,
        score_name="Score: square root of importance, less its shadow's",
        thresholds=combined.threshold,
        statistics={"p_fwer": combined.p_fwer, "p_fdr": p_fdr},
        history=history.real,
        shadow_history=history.shadow,
    )
    options = {
        "alpha": alpha,
        "fdr": fdr,
        "n_trials": n_trials,
        "importance": importance,
        "fit_params": fit_params,
        "shuffle": shuffle,
        "random_state": seed,
    }
    caveat = "" if study.shuffle.kind == "rows" else f" (approximate, with shuffle={study.shuffle.kind!r})"
    context = Context(
        labels=tuple(dataset.features.labels),
        is_named=dataset.features.is_named,
        summary=(
            f"Error rate{caveat}: FWER {alpha * 100:g}% for accepted, FDR {fdr * 100:g}% with tentative",
            f"Model: {study.model_name}, {len(history.real)} trials",
        ),
        settings=record_settings("select", dataset, model, options),
    )
    return Selection(context, findings)


def _checked_trials(n_trials: int | None, alpha: float) -> int:
    if n_trials is None:
        return max(_DEFAULT_TRIALS, fewest_trials(alpha / 2))
    if check_count("n_trials", n_trials) < fewest_trials(alpha):
        raise ValueError(
            f"With n_trials={n_trials} no p-value can reach alpha={alpha}. "
            f"Use at least {fewest_trials(alpha)} trials, or a larger alpha."
        )
    return int(n_trials)
