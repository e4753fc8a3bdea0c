"""`select` without a model: the scan."""

from typing import TYPE_CHECKING

import numpy as np

from .._data.frames import is_dask_frame
from .._data.sharded.far_codes import is_far
from .._execution.engine import Engine
from .._results.selection import Findings, Selection
from .._results.wording import ADJUSTMENT_FAILED, COUNTS_ROWS, OF_KEYS
from .._stats.significance import GIVEN, REJECTED
from .._utils.arrays import Array
from .._utils.text import listed, printable
from .scan_call import direction_lines, prepare, task_of
from .select_call import Call

if TYPE_CHECKING:
    from .._evidence.outcome import Outcome
    from .._evidence.plan import Plan, Request


def select_by_scan(call: Call) -> Selection:
    from .._evidence.outcome import carry_out  # These load numba.
    from .._evidence.plan import make_plan

    prepared = prepare(call)
    structure, on_workers, request = prepared.structure, prepared.on_workers, prepared.request
    with Engine(n_jobs=call.n_jobs, progress=call.progress, is_compiled=True, unit=" rows") as engine:
        plan = make_plan(request, engine.spread, engine.progress, on_workers)
        outcome = carry_out(plan, engine.spread)

    summary = [call.error_rate(request.shuffle.kind, prepared.notices, has_given=bool(request.given))]
    summary += [*structure.lines(), *prepared.question_lines(plan), *_method_lines(plan)]
    summary += direction_lines(outcome.effects)
    if outcome.within:
        inside = [request.dataset.features.labels[position] for position in outcome.within]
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
    options = call.options() | {"test": "scan", "rows": rows and rows | {"within": outcome.within}}
    context = prepared.describe("select", plan, summary, options)
    return Selection(context, _findings(outcome, request, task_of(plan)), outcome.effects)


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


def _method_lines(plan: "Plan") -> list[str]:
    lines = []
    if plan.question.weights_follow_a_column:
        lines.append("Question: what changes the weighted mean of the target? The weights follow a column")
    lines.append(f"Method: scan{'' if 'pairs' in plan.left_out else ' and pairs'} ({task_of(plan)})")
    if plan.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in plan.left_out.items()))
    return lines
