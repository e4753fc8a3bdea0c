"""Boruta, as Kursa and Rudnicki (2010) define it."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._evidence.shadows.study import prepare_study
from .._evidence.shadows.trials import Trial, check_both_halves_were_seen
from .._execution.engine import Engine
from .._models.importances import Importance
from .._results.selection import ACCEPTED, REJECTED, TENTATIVE, Selection, spread_out
from .._stats.hits import boruta_hits, hits_to_accept
from .._utils.arrays import Array
from .._utils.checks import check_count, check_level

# Trials that run on the same columns, and so can run at once. Fixed, so that `n_jobs` changes no result.
_BATCH = 4


class Record(NamedTuple):
    """Boruta's decisions, and for each trial its columns and their importances."""

    decisions: Array
    columns: list[Array]
    real: list[Array]
    shadow: list[Array]  # Each column's own shadow first
    hits: Array  # Trials x all columns
    last_model: Any


def boruta(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    alpha: float = 0.05,
    max_trials: int = 100,
    percentile: float = 100,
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
    """Run Boruta: keep the columns that beat the best shadow in significantly more than half of the trials.

    `alpha` is not an error rate. The data never changes, so a column that is lucky in this sample wins
    every trial. For an error rate, use `select`, which also describes the other arguments.

    Args:
        alpha: The level of the binomial tests, before dividing by the number of columns.
        max_trials: The most fits. Columns still undecided then are tentative.
        percentile: The percentile of the shadows that a column must beat for a hit.

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 10))
        >>> boruta(X, X[:, 2] + X[:, 7], progress=False).accepted
        [2, 7]
    """
    alpha, max_trials = check_level("alpha", alpha), check_count("max_trials", max_trials)
    percentile = check_percentile(percentile)
    study = prepare_study(
        X,
        y,
        model,
        method=["boruta", alpha, percentile],
        sample_weight=sample_weight,
        fit_params=fit_params,
        importance=importance,
        shuffle=shuffle,
        groups=groups,
        random_state=random_state,
        checkpoint=checkpoint,
    )
    n_columns = len(study.labels)
    with study.engine(max_trials, n_jobs, progress) as engine:
        record = run_boruta(engine, n_columns, alpha, max_trials, percentile)

    history = spread_out(record.real, record.columns, n_columns)
    hits, trials = record.hits.sum(axis=0), np.isfinite(history).sum(axis=0)
    summary = (
        "Error rate: none. Boruta's alpha is not one; select has one",
        f"Model: {study.model_summary}, {len(history)} trials",
    )
    return Selection(
        tuple(study.labels),
        study.is_named,
        record.decisions,
        hits / trials,
        hits_to_accept(trials, alpha / n_columns) / trials,
        {"hits": hits, "trials": trials},
        history,
        spread_out(record.shadow, record.columns, n_columns),
        "Score: share of trials with a hit",
        summary,
    )


def check_percentile(percentile: Any) -> float:
    if not isinstance(percentile, Real) or not 0 < float(percentile) <= 100:
        raise ValueError(f"percentile must be above 0 and at most 100; got {percentile!r}.")
    return float(percentile)


def run_boruta(
    engine: Engine,
    n_columns: int,
    alpha: float,
    max_trials: int,
    percentile: float,
    keeps_model: bool = False,
) -> Record:
    level = alpha / n_columns
    needed = hits_to_accept(np.arange(1, max_trials + 1), level)
    decisions, totals = np.full(n_columns, TENTATIVE), np.zeros(n_columns, np.int64)
    columns: list[Array] = []
    real: list[Array] = []
    shadow: list[Array] = []
    hits: list[Array] = []
    last_model = None
    batch = math.floor(-math.log2(level)) + 1  # Nothing can be decided in fewer trials.
    while len(columns) < max_trials and (decisions == TENTATIVE).any():
        active = np.flatnonzero(decisions != REJECTED)
        numbers = range(len(columns), min(len(columns) + batch, max_trials))
        trials = (Trial(n, active, is_joint=False, keeps_model=keeps_model and n == numbers[-1]) for n in numbers)
        results = engine.map(trial.as_run() for trial in trials)
        check_both_halves_were_seen(results)
        last_model, batch = results[-1].get("model"), _BATCH
        for number, result in zip(numbers, results, strict=True):
            hit = np.zeros(n_columns, bool)
            hit[active] = boruta_hits(result["real"], result["shadow"], percentile)
            totals += hit
            for log, entry in (
                (columns, active),
                (real, result["real"]),
                (shadow, result["shadow"]),
                (hits, hit),
            ):
                log.append(entry)
            undecided = decisions == TENTATIVE
            decisions[undecided & (totals >= needed[number])] = ACCEPTED
            decisions[undecided & (number + 1 - totals >= needed[number])] = REJECTED
            if not (decisions == TENTATIVE).any():
                break
    return Record(decisions, columns, real, shadow, np.array(hits), last_model)
