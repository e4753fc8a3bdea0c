"""`select`: the columns that matter, at a stated error rate."""

import numpy as np

from .._data.encoded_target import split_outputs
from .._data.named_columns import Arguments
from .._data.notices import KINDS_THAT_VOID_THE_RATE, Notice, warn
from .._data.shuffles import ShuffleKind
from .._evidence.evidence import combine
from .._evidence.shadows.shadow_test import shadow_test
from .._evidence.shadows.study import Study
from .._evidence.shadows.trials import Trials
from .._execution.engine import Engine, Folder
from .._models.rows import as_keywords
from .._models.types import Importance, Keywords, Model
from .._results.selection import Findings, Selection
from .._stats.significance import REJECTED, benjamini_hochberg, decide, fewest_trials
from .._utils.arrays import UserData
from .._utils.checks import check_count, check_level
from .._utils.seeds import resolve_random_state
from .._utils.text import counted
from .caveats import input_notices, no_split_notices, trap_notices
from .describing import describe_call
from .intake import study_of

_DEFAULT_TRIALS, _MOST_TRIALS = 39, 1_000_000
_SMALLEST_ALPHA, _SMALLEST_ALPHA_PER_COLUMN = 1e-4, 1e-7
# Part of a checkpoint's identity: raise it whenever the same seed would give the default other forest trials.
SCAN_VERSION = 1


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
    importance: Importance | None = None,
    shuffle: ShuffleKind = "rows",
    groups: UserData = None,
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
        y: The target, with one column or several. It, `sample_weight` and `groups` may be names of columns of
            `X`, which then leave the features.
        model: For the shadow test, any unfitted object with `fit(X, y)`; by default `Forest()`, which takes raw
            data. It is copied and reseeded for each trial, and never changed.
        alpha: The chance that any irrelevant column is accepted.
        fdr: The expected share of irrelevant columns among the accepted and tentative ones.
        n_trials: The shadow test's fits per stage; by default max(39, 2 / alpha - 1). `Forest` has a second stage,
            which looks for weak columns behind the strong ones, if there are at least 2 / alpha - 1.
        sample_weight: A weight per row. A row with weight 0 is left out.
        fit_params: Other keywords of the model's `fit`.
        importance: `"model"` (the shadow test's default), `"shap"`, `"permutation"`, or a function
            `(fitted_model, X, y)` that returns a number per column. Its `X` holds the columns and their shadows,
            under plain names.
        shuffle: `"rows"`, `"within_groups"`, `"between_groups"`, or `"circular"` for time series. With the
            last three, the error rates are approximate.
        groups: A label per row, for the two group shuffles.
        random_state: A non-negative integer, or `None` for a fresh one.
        n_jobs: Workers, as in joblib. The result does not depend on it.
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
    is_default = model is None and n_trials is None and importance is None and not _has_model_keywords(fit_params)
    importance = "model" if importance is None else importance
    seed = resolve_random_state(random_state, checkpoint)
    arguments = Arguments(X, y, sample_weight, groups)
    study = study_of(
        arguments, model, fit_params=fit_params, importance=importance, shuffle=shuffle, seed=seed, progress=progress
    )
    dataset, model = study.dataset, study.model
    options: dict[str, object] = {"alpha": alpha, "fdr": fdr, "shuffle": shuffle, "random_state": seed}

    if is_default:
        _check_scan_level(alpha, dataset.n_columns)
        identity: list[object] = ["scan", SCAN_VERSION]
        notices: list[Notice] = []
    else:
        n_trials = _checked_trials(n_trials, alpha)
        identity = ["select"]
        study, notices = study.resuming(identity, checkpoint)

    with study.engine(identity, n_jobs=n_jobs, progress=progress, checkpoint=checkpoint) as engine:
        trials = None if is_default else study.trials()
        notices += input_notices(dataset, model, study.task)
        notices += trap_notices(dataset, study.task, study.shuffle.kind, is_shadow_test=not is_default)
        warn(notices)
        if trials is None or n_trials is None:
            findings, method = _scan(engine, study, alpha=alpha, fdr=fdr)
            options["test"] = "scan"
        else:
            findings, method = _shadows(engine, study, trials, alpha=alpha, fdr=fdr, n_trials=n_trials)
            options |= {"test": "shadow", "n_trials": n_trials, "importance": importance, "fit_params": fit_params}
            warn(late := no_split_notices(dataset, findings.history, findings.shadow_history))
            notices += late

    context = describe_call(
        "select",
        dataset,
        model=None if is_default else model,
        task=study.task,
        options=options,
        summary=[_error_rate(alpha, fdr, study.shuffle.kind, notices), *method],
        notices=notices,
    )
    return Selection(context, findings)


def _error_rate(alpha: float, fdr: float, shuffle: str, notices: list[Notice]) -> str:
    if any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in notices):
        return "Error rate: unknown. The stated one does not hold for this data; see the warning"
    caveat = "" if shuffle == "rows" else f" (approximate, with shuffle={shuffle!r})"
    return f"Error rate{caveat}: FWER {alpha * 100:g}% for accepted, FDR {fdr * 100:g}% with tentative"


def _check_scan_level(alpha: float, n_columns: int) -> None:
    smallest = max(_SMALLEST_ALPHA, min(n_columns * _SMALLEST_ALPHA_PER_COLUMN, 0.05))
    if alpha < smallest:
        raise ValueError(
            f"alpha must be at least {smallest:.2g} for {counted(n_columns, 'column')}, since the number of "
            f"shuffles grows with 1 / alpha; got {alpha}."
        )


def _scan(engine: Engine, study: Study, *, alpha: float, fdr: float) -> tuple[Findings, list[str]]:
    """The default's findings, and the lines that describe it."""
    from .._evidence.default_test import adjusted_p_values, bin_dataset, default_test  # It loads numba.

    dataset = study.dataset
    outputs = split_outputs(dataset.target, study.model.task)
    outcome = default_test(
        engine, dataset, bin_dataset(engine, dataset), outputs, study.shuffle, alpha=alpha, seed=study.seed
    )

    combined = combine(outcome.looks, dataset.n_columns)
    p_fwer, p_fdr = adjusted_p_values(combined, alpha)
    decisions = decide(p_fwer, p_fdr, alpha=alpha, fdr=fdr)

    found_by, partners, signs = combined.reasons
    signs = -signs if dataset.target.is_reversed else signs
    is_found = decisions != REJECTED
    labels = np.fromiter([*dataset.features.labels, None], dtype=object)
    findings = Findings(
        decisions=decisions,
        scores=combined.score,
        thresholds=combined.threshold,
        statistics={
            "p_fwer": p_fwer,
            "p_fdr": p_fdr,
            "found_by": np.where(is_found, found_by, np.array(None)),
            "partner": labels[np.where(is_found, partners, -1)],
            "direction": np.array(["none", "up", "down"])[signs * is_found],
        },
        is_at_floor=combined.is_at_floor,
        history=outcome.history.real,
        shadow_history=outcome.history.shadow,
    )
    parts = ["scan", *([] if "pairs" in outcome.left_out else ["pairs"])]
    parts += [] if "forest" in outcome.left_out else [f"{len(outcome.history.real)} forest trials"]
    lines = [f"Method: {', '.join(parts)} ({study.task})"]
    if outcome.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in outcome.left_out.items()))
    return findings, lines


def _shadows(
    engine: Engine, study: Study, trials: Trials, *, alpha: float, fdr: float, n_trials: int
) -> tuple[Findings, list[str]]:
    """The shadow test's findings, and the lines that describe it."""
    n_columns = study.dataset.n_columns
    looks, history = shadow_test(
        engine, trials, n_columns=n_columns, n_trials=n_trials, shuffle=study.shuffle, alpha=alpha
    )
    combined = combine(looks, n_columns)
    p_fdr = benjamini_hochberg(combined.p_single)
    findings = Findings(
        decisions=decide(combined.p_fwer, p_fdr, alpha=alpha, fdr=fdr),
        scores=combined.score,
        thresholds=combined.threshold,
        statistics={"p_fwer": combined.p_fwer, "p_fdr": p_fdr},
        is_at_floor=combined.is_at_floor,
        history=history.real,
        shadow_history=history.shadow,
    )
    return findings, [f"Method: shadow test. Model: {study.model_name}, {len(history.real)} trials"]


def _has_model_keywords(fit_params: Keywords | None) -> bool:
    return fit_params is not None and bool(set(as_keywords(fit_params)) - {"sample_weight"})


def _checked_trials(n_trials: int | None, alpha: float) -> int:
    if fewest_trials(alpha / 2) > _MOST_TRIALS:
        raise ValueError(
            f"alpha must be at least {2 / _MOST_TRIALS:g}, since the trials grow with 1 / alpha; got {alpha}."
        )
    if n_trials is None:
        return max(_DEFAULT_TRIALS, fewest_trials(alpha / 2))
    if check_count("n_trials", n_trials, most=_MOST_TRIALS) < fewest_trials(alpha):
        raise ValueError(
            f"With n_trials={n_trials} no p-value can reach alpha={alpha}. "
            f"Use at least {fewest_trials(alpha)} trials, or a larger alpha."
        )
    return int(n_trials)
