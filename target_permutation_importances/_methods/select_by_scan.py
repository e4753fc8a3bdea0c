"""`select` without a model: the scan."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._data.encoded_target import checked_outputs, task_name
from .._data.events import refuse_time_and_flag
from .._data.frames import column_names, is_dask_frame, is_lazy
from .._data.lazy.together import with_lazy_arguments
from .._data.named_columns import Arguments
from .._data.notices import warn
from .._data.sharded.far_codes import is_far
from .._data.shuffles import Shuffle
from .._data.stray_rows import may_have_stray_rows
from .._data.units import Units, make_units, positions_of
from .._execution.engine import Engine
from .._execution.progress import Progress
from .._models.rows import dataset_for
from .._results.selection import Findings, Selection
from .._results.wording import ADJUSTMENT_FAILED, COUNTS_ROWS, OF_KEYS
from .._stats.significance import GIVEN, REJECTED
from .._utils.arrays import Array, Label
from .._utils.text import counted, listed, printable
from .caveats import find_structure, input_notices, trap_notices, without_given
from .describing import Size, describe_call
from .intake import observations, read_column, read_if_lazy, with_events
from .select_call import Call

if TYPE_CHECKING:
    from .._data.lazy.on_workers import OnWorkers
    from .._data.structure.rows import Structure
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
    arguments = with_events(with_lazy_arguments(call.arguments), call.task)
    has_events = arguments.exposure is not None or arguments.event is not None
    task_of_outputs = "regression" if has_events else call.task
    structure, on_workers = _read(call, arguments, task_of_outputs)
    dataset = structure.dataset
    given, units = _given_and_units(call, dataset.features.labels)
    given_labels = [dataset.features.labels[position] for position in given]
    request = Request(
        dataset=dataset,
        outputs=checked_outputs(dataset.target, task_of_outputs),
        task=task_of_outputs,
        shuffle=structure.shuffle,
        units=units,
        given=given,
        alpha=call.alpha,
        fdr=call.fdr,
        seed=call.seed,
        keys=structure.keys,
        counters=[dataset.features.labels.index(label) for label in structure.counters],
    )

    task = dataset.kind_of_events or task_name(request.outputs)
    notices = input_notices(dataset, None, task) + trap_notices(structure, call.shuffle)
    notices = without_given(notices, given_labels)
    warn(notices)
    with Engine(n_jobs=call.n_jobs, progress=call.progress, is_compiled=True, unit=" rows") as engine:
        plan = make_plan(request, engine.spread, engine.progress, on_workers)
        outcome = carry_out(plan, engine.spread)

    task = dataset.kind_of_events or task_name(plan.outputs)
    summary = [call.error_rate(request.shuffle.kind, notices, has_given=bool(given)), *structure.lines()]
    summary += _method_lines(plan, task)
    if outcome.effects.is_binary:
        summary.append(f"Direction: up means more of class {outcome.effects.scales[0].level!r}")
    if outcome.within:
        inside = [dataset.features.labels[position] for position in outcome.within]
        summary.append(f"Effects inside the groups: {listed(inside)}")
    if not plan.table.is_one_shard:
        place = ", on Dask's workers" if on_workers else ""
        summary.append(f"Large table: all rows were summed{place}; the null was drawn on a sample")
    elif is_far(plan.binned):
        summary.append(
            "Large table: the columns stayed on Dask's workers; the target and the keys came to this process"
        )
    elif is_dask_frame(call.arguments.X) and plan.why_one_shard:
        summary.append(f"Scanned in this process and not on Dask's workers, since {plan.why_one_shard}")
    rows = structure.settings()
    context = describe_call(
        "select",
        dataset,
        model=None,
        task=task,
        options=call.options()
        | {"test": "scan", "given": given_labels, "rows": rows and rows | {"within": outcome.within}},
        summary=summary,
        notices=notices,
        size=Size(on_workers.n_rows, on_workers.n_events) if on_workers else None,
    )
    return Selection(context, _findings(outcome, request, task), outcome.effects)


def _read(call: Call, arguments: Arguments, task: str) -> "tuple[Structure, OnWorkers | None]":
    """With `OnWorkers`, the rows are independent and stay on Dask's workers, and the data is that of the examples."""
    is_named = arguments.groups is not None or arguments.order is not None or call.shuffle not in ("auto", "rows")
    read = partial(
        read_if_lazy, arguments, shuffle=call.shuffle, progress=call.progress, given=call.given, is_for_scan=True
    )
    may_stay = not call.fit_params and arguments.y is not None and not (is_named and call.given)
    examples, on_workers = read(task_on_workers=task if may_stay else None)
    if on_workers is None:
        dataset, _ = observations(None, examples, call.fit_params, task)
    else:
        dataset, _ = dataset_for(None, examples, None)
        if task == "auto":
            refuse_time_and_flag(dataset.target)
    given, _ = _given_and_units(call, dataset.features.labels)
    _check_level(call.alpha, dataset.n_columns)
    kind_of_target = dataset.kind_of_events or task_name(checked_outputs(dataset.target, task))
    find = partial(find_structure, task=kind_of_target, kind=call.shuffle, completes_groups=True)
    if on_workers is None:
        return find(dataset, read_key=partial(read_column, arguments.X)), None
    needs_all_rows = is_named or may_have_stray_rows(dataset, task)
    if not needs_all_rows and not (of_sample := find(dataset.sample_alone())).was_found:
        return replace(of_sample, dataset=dataset, shuffle=Shuffle("rows", dataset.n_rows)), on_workers
    if given:  # Their fit looks at many columns at once.
        return find(observations(None, read()[0], None, task)[0], read_key=partial(read_column, arguments.X)), None
    with Progress(is_shown=call.progress, unit=" rows") as display:
        dataset, _ = observations(None, on_workers.with_all_rows(display), None, task)
        return find(dataset, read_key=partial(on_workers.read_key, display=display)), None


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
            **({"note": _notes(outcome, request)} if request.given or request.is_dependent or request.counters else {}),
        },
        is_at_floor=credited.is_at_floor,
        history=np.tile(real, (len(shuffled), 1)),
        shadow_history=np.array(shuffled),
    )


def _notes(outcome: "Outcome", request: "Request") -> Array:
    labels, shuffle = request.dataset.features.labels, request.shuffle
    notes = np.full(len(labels), None)
    followed = ["the groups"] * (shuffle.groups is not None) + ["the drift"] * (shuffle.kind == "circular")
    notes[outcome.only_following] = f"only follows {' or '.join(followed)}"
    notes[list(request.counters)] = COUNTS_ROWS
    for position, role in request.keys.items():
        notes[position] = None if outcome.verdict.decisions[position] == REJECTED else OF_KEYS[role]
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
    if plan.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in plan.left_out.items()))
    return lines
