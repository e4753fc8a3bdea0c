"""The shadow test, which selects columns at a stated error rate."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._evidence.shadows.study import prepare_study
from .._evidence.shadows.trials import ForestTrials, Trial, check_both_halves_were_seen
from .._execution.engine import Engine
from .._models.importances import Importance
from .._results.selection import ACCEPTED, REJECTED, TENTATIVE, Selection, spread_out
from .._stats.levels import at_most, benjamini_hochberg, fewest_trials
from .._stats.max_test import Centred, centre, fwer_p_values, fwer_thresholds, pooled_shares
from .._utils.arrays import Array
from .._utils.checks import check_count, check_level

_DEFAULT_TRIALS = 39
# With two stages, the first one's part of the FDR. The second finds most of what is tentative.
_FIRST_PART_OF_FDR = 0.2
# With dependent rows, a lucky column takes importance from the shadows, and the null comes out too narrow.
# These corrections were chosen by simulation. With independent rows, one would only cost power.
_PAIRING = {"rows": 0, "within_groups": 1, "between_groups": 1, "circular": 1.5}


class _Stage(NamedTuple):
    columns: Array
    real: Array
    shadow: Array
    centred: Centred
    p_fwer: Array
    shares: Array


def select(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    alpha: float = 0.05,
    fdr: float = 0.10,
    n_trials: int | None = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    importance: Importance = "model",
    shuffle: str = "rows",
    groups: Any = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Selection:
    """Find the columns that matter, by testing each against shuffled copies of all columns.

    Args:
        X: A pandas or polars frame, an array, a sparse matrix or a list of rows.
        y: The target, with one column or several.
        model: Any unfitted object with `fit(X, y)`; by default `Forest()`, which takes raw data. It is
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

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 10))
        >>> select(X, X[:, 2] + X[:, 7] + rng.normal(size=300), progress=False).accepted
        [2, 7]
    """
    alpha, fdr = check_level("alpha", alpha), check_level("fdr", fdr, may_be_zero=True)
    for_two_stages = fewest_trials(alpha / 2)
    n_trials = max(_DEFAULT_TRIALS, for_two_stages) if n_trials is None else check_count("n_trials", n_trials)
    if n_trials < fewest_trials(alpha):
        raise ValueError(
            f"With n_trials={n_trials} no p-value can reach alpha={alpha}. "
            f"Use at least {fewest_trials(alpha)} trials, or a larger alpha."
        )
    study = prepare_study(
        X,
        y,
        model,
        method=["select"],
        sample_weight=sample_weight,
        fit_params=fit_params,
        importance=importance,
        shuffle=shuffle,
        groups=groups,
        random_state=random_state,
        checkpoint=checkpoint,
    )
    kind, n_columns = study.trials.shuffle.kind, len(study.labels)

    with study.engine(n_trials, n_jobs, progress) as engine:
        stages = [_run_stage(engine, n_trials, np.arange(n_columns), kind, on_residual=False)]
        if isinstance(study.trials, ForestTrials) and n_trials >= for_two_stages:
            others = np.flatnonzero(~at_most(stages[0].p_fwer, alpha / 2))
            if 0 < len(others) < n_columns:
                engine.expect_more(n_trials)
                stages.append(_run_stage(engine, n_trials, others, kind, on_residual=True))

    scores, thresholds, p_fwer, p_fdr = _combine(stages, alpha)
    decisions = np.select([at_most(p_fwer, alpha), at_most(p_fdr, fdr)], [ACCEPTED, TENTATIVE], REJECTED)
    columns = [stage.columns for stage in stages for _ in range(n_trials)]
    real, shadow = ([row for stage in stages for row in getattr(stage, side)] for side in ("real", "shadow"))
    del stages
    history = spread_out(real, columns, n_columns)
    del real
    caveat = "" if kind == "rows" else f" (approximate, with shuffle={kind!r})"
    summary = (
        f"Error rate{caveat}: FWER {alpha * 100:g}% for accepted, FDR {fdr * 100:g}% with tentative",
        f"Model: {study.model_summary}, {len(columns)} trials",
    )
    return Selection(
        tuple(study.labels),
        study.is_named,
        decisions,
        scores,
        thresholds,
        {"p_fwer": p_fwer, "p_fdr": p_fdr},
        history,
        spread_out(shadow, columns, n_columns),
        "Score: square root of importance, less its shadow's",
        summary,
    )


def _run_stage(engine: Engine, n_trials: int, columns: Array, shuffle: str, on_residual: bool) -> _Stage:
    results = engine.map(Trial(number, columns, True, on_residual).as_run() for number in range(n_trials))
    check_both_halves_were_seen(results)
    real, shadow = (np.array([result[side] for result in results]) for side in ("real", "shadow"))
    del results  # On wide data, the copies of the importances are most of the memory.
    centred = centre(real, shadow, _PAIRING[shuffle])
    return _Stage(columns, real, shadow, centred, fwer_p_values(centred), pooled_shares(centred))


def _combine(stages: list[_Stage], alpha: float) -> tuple[Array, Array, Array, Array]:
    """Score, threshold, `p_fwer` and `p_fdr` of every column. With two stages, the error rates are split."""
    first, level = stages[0], alpha / len(stages)
    scores, thresholds = first.centred.score.copy(), fwer_thresholds(first.centred, level)
    if len(stages) == 1:
        return scores, thresholds, first.p_fwer, benjamini_hochberg(first.shares)

    second = stages[1]
    again, p_fwer, shares = second.columns, first.p_fwer.copy(), first.shares / _FIRST_PART_OF_FDR
    second_shares = second.shares / (1 - _FIRST_PART_OF_FDR)
    is_better = np.where(second.p_fwer == p_fwer[again], second_shares < shares[again], second.p_fwer < p_fwer[again])
    scores[again[is_better]] = second.centred.score[is_better]
    thresholds[again[is_better]] = fwer_thresholds(second.centred, level)[is_better]
    p_fwer[again] = np.minimum(p_fwer[again], second.p_fwer)
    shares[again] = np.minimum(shares[again], second_shares)
    return scores, thresholds, np.minimum(2 * p_fwer, 1), benjamini_hochberg(np.minimum(shares, 1))
