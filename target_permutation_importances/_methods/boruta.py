"""`boruta`: the columns that beat the best shadow more often than not."""

import numpy as np

from .._data.named_columns import Arguments
from .._data.notices import warn
from .._data.shuffles import ShuffleKind, refuse_auto
from .._evidence.shadows.boruta_test import boruta_test
from .._evidence.shadows.history import spread_out
from .._execution.engine import Folder
from .._models.types import Importance, Keywords, Model
from .._results.selection import Findings, Selection
from .._stats.hits import decisive_trials, hits_to_accept
from .._utils.arrays import UserData
from .._utils.checks import check_count, check_level, check_percentile
from .._utils.seeds import resolve_random_state
from .caveats import input_notices, no_split_notices, shadow_notices, unaware_notices
from .describing import describe_call
from .intake import study_of


def boruta(
    X: UserData,
    y: UserData,
    model: Model | None = None,
    *,
    alpha: float = 0.05,
    max_trials: int = 100,
    percentile: float = 100,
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
    """Run Boruta: keep the columns that beat the best shadow in significantly more than half of the trials.

    `alpha` is not an error rate. The data never changes, so a column that is lucky in this sample wins
    every trial. For an error rate, use `select`, which also describes the other arguments.

    Args:
        alpha: The level of the binomial tests, before dividing by the number of columns.
        max_trials: The most fits. Columns still undecided then are tentative.
        percentile: The percentile of the shadows that a column must beat for a hit.

    Returns:
        A `Selection`, whose score is the share of trials with a hit.

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(300, 10))
        >>> boruta(X, X[:, 2] + X[:, 7], progress=False).accepted
        [2, 7]
    """
    alpha = check_level("alpha", alpha)
    max_trials = check_count("max_trials", max_trials)
    percentile = check_percentile(percentile)
    seed = resolve_random_state(random_state, checkpoint)
    arguments = Arguments(X, y, sample_weight, groups)
    refuse_auto(shuffle, "boruta")
    study, structure = study_of(
        arguments, model, fit_params=fit_params, importance=importance, shuffle=shuffle, seed=seed, progress=progress
    )
    dataset, model = study.dataset, study.model

    n_columns = dataset.n_columns
    identity = ["boruta", alpha, percentile]
    notices = study.checkpoint_notices(identity, checkpoint)
    with study.engine(identity, n_jobs=n_jobs, progress=progress, checkpoint=checkpoint) as engine:
        job = study.trials()
        notices += input_notices(dataset, model, study.task)
        if study.shuffle.kind == "rows":
            notices += unaware_notices(dataset, study.task)
        else:
            notices += shadow_notices(structure, study.task, states_a_rate=False)
        warn(notices)
        record = boruta_test(
            engine, job, n_columns=n_columns, alpha=alpha, max_trials=max_trials, percentile=percentile
        )
    warn(late := no_split_notices(dataset, *record.real, *record.shadow))

    history = spread_out(record.real, record.columns, n_columns)
    totals = np.cumsum(np.array(record.hits, np.int64), axis=0)
    hits = totals[-1]
    decisive = decisive_trials(totals, alpha / n_columns)
    trials = np.isfinite(history).sum(axis=0)
    findings = Findings(
        decisions=record.decisions,
        scores=hits / trials,
        decisive_scores=totals[decisive - 1, np.arange(n_columns)] / decisive,
        thresholds=hits_to_accept(decisive, alpha / n_columns) / decisive,
        statistics={"hits": hits, "trials": trials},
        history=history,
        shadow_history=spread_out(record.shadow, record.columns, n_columns),
    )
    options = {
        "alpha": alpha,
        "max_trials": max_trials,
        "percentile": percentile,
        "importance": importance,
        "fit_params": fit_params,
        "shuffle": shuffle,
        "random_state": seed,
    }
    summary = [
        "Error rate: none. Boruta's alpha is not one; select has one",
        f"Method: Boruta. Model: {study.model_name}, {len(history)} trials",
    ]
    context = describe_call(
        "boruta", dataset, model=model, task=study.task, options=options, summary=summary, notices=[*notices, *late]
    )
    return Selection(context, findings)
