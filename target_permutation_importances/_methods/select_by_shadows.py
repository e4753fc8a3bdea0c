"""`select` with a model: the shadow test."""

from collections.abc import Sized

from .._data.encoded_target import TASKS
from .._data.notices import warn
from .._evidence.evidence import combine
from .._evidence.shadows.shadow_test import shadow_test
from .._execution.engine import Folder
from .._models.types import Importance, Model
from .._results.selection import Findings, Selection
from .._stats.significance import benjamini_hochberg, decide, fewest_trials
from .._utils.checks import check_choice, check_count
from .caveats import input_notices, no_split_notices, shadow_notices
from .describing import describe_call
from .intake import study_of
from .select_call import Call

_DEFAULT_TRIALS, _MOST_TRIALS = 39, 1_000_000


def select_by_shadows(
    call: Call, model: Model | None, *, n_trials: int | None, importance: Importance, checkpoint: Folder | None
) -> Selection:
    check_choice("task", call.task, TASKS)
    _refuse_what_only_the_scan_takes(call)
    study, structure = study_of(
        call.arguments,
        model,
        fit_params=call.fit_params,
        importance=importance,
        shuffle=call.shuffle,
        seed=call.seed,
        progress=call.progress,
        task=call.task,
    )
    dataset, n_columns = study.dataset, study.dataset.n_columns
    n_trials = _checked_trials(n_trials, call.alpha)
    identity = ["select"]
    notices = study.checkpoint_notices(identity, checkpoint)
    with study.engine(identity, n_jobs=call.n_jobs, progress=call.progress, checkpoint=checkpoint) as engine:
        trials = study.trials()
        notices += input_notices(dataset, study.model, study.task)
        notices += shadow_notices(structure, study.task, states_a_rate=True)
        warn(notices)
        looks, history = shadow_test(
            engine, trials, n_columns=n_columns, n_trials=n_trials, shuffle=study.shuffle, alpha=call.alpha
        )
    warn(late := no_split_notices(dataset, *history))
    notices += late

    combined = combine(looks, n_columns)
    p_fdr = benjamini_hochberg(combined.p_single)
    findings = Findings(
        decisions=decide(combined.p_fwer, p_fdr, alpha=call.alpha, fdr=call.fdr),
        scores=combined.score,
        thresholds=combined.threshold,
        statistics={"p_fwer": combined.p_fwer, "p_fdr": p_fdr},
        is_at_floor=combined.is_at_floor,
        history=history.real,
        shadow_history=history.shadow,
    )
    own_options = {"test": "shadow", "n_trials": n_trials, "importance": importance, "fit_params": call.fit_params}
    context = describe_call(
        "select",
        dataset,
        model=study.model,
        task=study.task,
        options=call.options() | own_options | {"rows": structure.settings()},
        summary=[
            call.error_rate(study.shuffle.kind, notices),
            *structure.lines(),
            f"Method: shadow test. Model: {study.model_name}, {len(history.real)} trials",
        ],
        notices=notices,
    )
    return Selection(context, findings)


def _refuse_what_only_the_scan_takes(call: Call) -> None:
    cures = {
        "given": (call.given, ""),
        "blocks": (call.blocks, ""),
        "exposure": (
            call.arguments.exposure,
            ", or give a Poisson model its log as init_score or base_margin in fit_params",
        ),
        "event": (
            call.arguments.event,
            ", or give a survival model y in its own form, such as records or signed times",
        ),
    }
    for name, (value, other_cure) in cures.items():
        if value is not None and not (isinstance(value, Sized) and len(value) == 0):
            raise ValueError(
                f"The shadow test cannot take {name}. Call select without model, n_trials and importance{other_cure}."
            )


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
