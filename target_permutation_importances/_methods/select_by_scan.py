"""`select` without a model: the scan."""

from typing import TYPE_CHECKING

import numpy as np

from .._data.encoded_target import checked_outputs, task_name
from .._data.frames import column_names, is_dask_frame, is_lazy
from .._data.notices import warn
from .._data.shuffles import make_shuffle
from .._data.units import Units, make_units, positions_of
from .._execution.engine import Engine
from .._models.rows import dataset_for
from .._results.selection import Findings, Selection
from .._results.wording import ADJUSTMENT_FAILED
from .._stats.significance import GIVEN, REJECTED
from .._utils.arrays import Array, Label
from .._utils.text import counted, listed, printable
from .caveats import input_notices, trap_notices, without_given
from .describing import Size, describe_call
from .intake import read_if_lazy, with_events
from .select_call import Call

if TYPE_CHECKING:
    from .._evidence.outcome import Outcome
    from .._evidence.plan import Plan, Request

_QUESTIONS = {
    "counts": "Question: what changes the rate of events per exposure?",
    "survival": "Question: what changes the hazard? direction is that of the hazard: up means that events come sooner",
}
_SMALLEST_ALPHA, _SMALLEST_ALPHA_PER_COLUMN = 1e-4, 1e-7


def select_by_scan(call: Call) -> Selection:
    from .._evidence.outcome import carry_out  # These load numba.
    from .._evidence.plan import Request, make_plan

    if is_lazy(call.arguments.X):  # Reading is the long work.
        _given_and_units(call, column_names(call.arguments.X))
    arguments = with_events(call.arguments, call.task)
    has_events = arguments.exposure is not None or arguments.event is not None
    task_of_outputs = "regression" if has_events else call.task
    may_stay = call.shuffle == "rows" and not call.fit_params and arguments.y is not None
    arguments, on_workers = read_if_lazy(
        arguments,
        shuffle=call.shuffle,
        progress=call.progress,
        given=call.given,
        is_for_scan=True,
        task_on_workers=task_of_outputs if may_stay else None,
    )
    dataset, _ = dataset_for(None, arguments, call.fit_params)
    given, units = _given_and_units(call, dataset.features.labels)
    given_labels = [dataset.features.labels[position] for position in given]
    _check_level(call.alpha, dataset.n_columns)
    request = Request(
        dataset=dataset,
        outputs=checked_outputs(dataset.target, task_of_outputs),
        task=task_of_outputs,
        shuffle=make_shuffle(call.shuffle, dataset),
        units=units,
        given=given,
        alpha=call.alpha,
        fdr=call.fdr,
        seed=call.seed,
    )

    task = dataset.kind_of_events or task_name(request.outputs)
    notices = input_notices(dataset, None, task) + trap_notices(dataset, task, request.shuffle.kind)
    notices = without_given(notices, given_labels)
    warn(notices)
    with Engine(n_jobs=call.n_jobs, progress=call.progress, is_compiled=True, unit=" rows") as engine:
        plan = make_plan(request, engine.spread, engine.progress, on_workers)
        outcome = carry_out(plan, engine.spread)
    warn(plan.notices)
    notices += plan.notices

    task = dataset.kind_of_events or task_name(plan.outputs)
    summary = [call.error_rate(plan.shuffle.kind, notices, has_given=bool(given)), *_method_lines(plan, task)]
    if not plan.table.is_one_shard:
        place = ", on Dask's workers" if on_workers else ""
        summary.append(f"Large table: all rows were summed{place}; the null was drawn on a sample")
    elif is_dask_frame(call.arguments.X) and plan.why_one_shard:
        summary.append(f"Scanned in this process and not on Dask's workers, since {plan.why_one_shard}")
    context = describe_call(
        "select",
        dataset,
        model=None,
        task=task,
        options=call.options() | {"test": "scan", "given": given_labels},
        summary=summary,
        notices=notices,
        size=Size(on_workers.n_rows, on_workers.n_events) if on_workers else None,
    )
    return Selection(context, _findings(outcome, request, task), outcome.effects)


def _given_and_units(call: Call, labels: list[Label]) -> tuple[list[int], Units]:
    given = [] if call.given is None else positions_of("given", call.given, labels)
    if len(given) == len(labels):
        raise ValueError("Every column of X is given, so none is left to test. Add the candidates to X.")
    return given, make_units(call.blocks, labels, given)


def _check_level(alpha: float, n_columns: int) -> None:
    smallest = max(_SMALLEST_ALPHA, min(n_columns * _SMALLEST_ALPHA_PER_COLUMN, 0.05))
    if alpha < smallest:
        raise ValueError(
            f"alpha must be at least {smallest:.2g} for {counted(n_columns, 'column')}, since the number of "
            f"shuffles grows with 1 / alpha; got {alpha}."
        )


def _findings(outcome: "Outcome", request: "Request", task: str) -> Findings:
    dataset, is_given = request.dataset, np.isin(np.arange(request.dataset.n_columns), request.given)
    decisions, p_fwer, p_fdr, credited = outcome.verdict
    found_by, partners, signs = credited.reasons
    signs = -signs if task == "classification" and dataset.target.is_reversed else signs
    is_found = decisions != REJECTED
    labels = np.fromiter([*dataset.features.labels, None], dtype=object)
    real, *shuffled = outcome.shares_explained * ~is_given
    return Findings(
        decisions=np.where(is_given, GIVEN, decisions),
        scores=np.where(is_given, np.nan, credited.score),
        thresholds=credited.threshold,
        statistics={
            "p_fwer": np.where(is_given, np.nan, p_fwer),
            "p_fdr": np.where(is_given, np.nan, p_fdr),
            "found_by": np.where(is_found, found_by, np.array(None)),
            "partner": labels[np.where(is_found, partners, -1)],
            "direction": np.array(["none", "up", "down"])[signs * is_found],
            **({"block": request.units.block_of_column} if request.units.has_blocks else {}),
            **({"note": _notes(outcome, dataset.features.labels)} if request.given else {}),
        },
        is_at_floor=credited.is_at_floor,
        history=np.tile(real, (len(shuffled), 1)),
        shadow_history=np.array(shuffled),
    )


def _notes(outcome: "Outcome", labels: list[Label]) -> Array:
    notes = np.full(len(labels), None)
    notes[outcome.unadjusted] = ADJUSTMENT_FAILED
    for position, cause in outcome.determined.items():
        notes[position] = f"determined by {'the given columns' if cause is None else printable(labels[cause])}"
    return notes


def _method_lines(plan: "Plan", task: str) -> list[str]:
    labels = plan.request.dataset.features.labels
    lines = [_QUESTIONS[task]] if task in _QUESTIONS else []
    if plan.request.given:
        lines.append(f"Question: what matters beyond {listed([labels[position] for position in plan.request.given])}?")
    if plan.question.weights_follow_a_column:
        lines.append("Question: what changes the weighted mean of the target? The weights follow a column")
    lines.append(f"Method: scan{'' if 'pairs' in plan.left_out else ' and pairs'} ({task})")
    if len(plan.series):
        series = [labels[position] for position in plan.series]
        lines.append(f"The same in all groups, and so tested against the periods' means: {listed(series)}")
    if plan.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in plan.left_out.items()))
    return lines
