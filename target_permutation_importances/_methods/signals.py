"""`signals`: which columns carry the signal, and which can stand in for each other."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._data.encoded_target import Task, checked_outputs
from .._data.named_columns import Arguments
from .._data.notices import KINDS_THAT_VOID_THE_RATE
from .._data.shuffles import ShuffleKind
from .._data.units import Blocks, listed_once
from .._execution.engine import Engine
from .._results.signals import Member, Sets, Signals
from .._results.wording import COUNTS_ROWS, HOLDS
from .._utils.arrays import Label, UserData
from .._utils.checks import check_level
from .._utils.seeds import resolve_random_state
from .._utils.text import printable
from .scan_call import Prepared, direction_lines, prepare, task_of
from .select_call import Call

if TYPE_CHECKING:
    from .._evidence.plan import Plan, Request
    from .._evidence.signals.finding import Found

_FDR_OF_PAIRS = 0.1  # `select`'s default
_MOST_DEPENDENT_ROWS = 100_000


def signals(
    X: UserData,
    y: UserData,
    *,
    given: Iterable[Label] | None = None,
    blocks: Blocks | None = None,
    alpha: float = 0.05,
    task: Task = "auto",
    exposure: UserData = None,
    event: UserData = None,
    sample_weight: UserData = None,
    shuffle: ShuffleKind = "auto",
    groups: UserData = None,
    order: UserData = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Signals:
    """Find how many different things the target depends on, and which columns can stand for each.

    A signal is something that the target's mean, rate or hazard depends on, beyond all other signals. Its set has the
    columns that the data cannot tell apart as its carrier. `select` describes the arguments that are not listed here.

    Args:
        given: Columns that are always held fixed. They stay in `transform`.
        blocks: Names for sets of columns that carry a signal together.
        alpha: The chance that a set lacks its signal's carrier. It also bounds the chance of any set in pure noise.

    Returns:
        The `Signals`: each one's set, share and direction, and its effect with the others held fixed.

    Examples:
        >>> import pandas as pd
        >>> rng = np.random.default_rng(1)
        >>> X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["height", "dose", "noise"])
        >>> y = 2 * X["height"] + X["dose"] ** 2 + rng.normal(size=500)
        >>> signals(X.assign(inches=X["height"] / 2.54), y, progress=False).sets
        [['height', 'inches'], ['dose']]
    """
    call = Call(
        arguments=Arguments(X, y, sample_weight, groups, exposure, event, order),
        task=task,
        given=listed_once(given),
        blocks=blocks,
        fit_params=None,
        alpha=check_level("alpha", alpha),
        fdr=_FDR_OF_PAIRS,
        shuffle=shuffle,
        seed=resolve_random_state(random_state, None),
        n_jobs=n_jobs,
        progress=progress,
    )
    prepared = prepare(call, is_fine=True)
    from .._evidence.outcome import verdict_of  # These load numba.
    from .._evidence.plan import make_plan
    from .._evidence.signals.finding import find_signals
    from .._evidence.signals.held_fixed import effects_of

    with Engine(n_jobs=n_jobs, progress=progress, is_compiled=True, unit=" rows") as engine:
        plan = make_plan(_within_reach(prepared.request), engine.spread, engine.progress, prepared.on_workers)
        found = find_signals(plan, None if "pairs" in plan.left_out else verdict_of(plan, engine.spread))
        effects = effects_of(plan, found)

    summary = [_error_rate(call, prepared), *prepared.structure.lines(), *prepared.question_lines(plan)]
    summary += [*_method_lines(prepared, plan, found), *direction_lines(effects)]
    options = {name: value for name, value in call.options().items() if name != "fdr"}
    context = prepared.describe("signals", plan, summary, options | {"rows": prepared.structure.settings()})
    return Signals(context, _as_sets(plan, found), effects)


def _within_reach(request: "Request") -> "Request":
    """The curves of dependent rows are held for all rows at once, so a large table gives whole groups or a stretch."""
    if not request.is_dependent or request.dataset.n_rows <= _MOST_DEPENDENT_ROWS:
        return request
    rows = request.shuffle.sample_of(_MOST_DEPENDENT_ROWS)
    dataset = request.dataset.only(rows)
    outputs = checked_outputs(dataset.target, request.task)
    return replace(request, dataset=dataset, outputs=outputs, shuffle=request.shuffle.take(rows))


def _error_rate(call: Call, prepared: Prepared) -> str:
    if any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in prepared.notices):
        return call.error_rate(prepared.request.shuffle.kind, prepared.notices)
    return f"Error rate (approximate): {call.alpha * 100:g}% of sets lack their signal's carrier"


def _method_lines(prepared: Prepared, plan: "Plan", found: "Found") -> list[str]:
    lines = [f"Method: single effects{'' if 'pairs' in plan.left_out else ' and pairs'} ({task_of(plan)})"]
    if plan.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in plan.left_out.items()))
    if found.last is not None and found.last.reading.limits is not None:
        where = "" if plan.request.is_dependent else ", in the effects too"
        lines.append(f"A few errors hold most of the noise, so the outer 5% on each side were clipped{where}")
    if plan.request.dataset.n_rows < prepared.request.dataset.n_rows:
        lines.append(f"Large table of dependent rows: {plan.request.dataset.n_rows:,} of them were used")
    elif not plan.table.is_one_shard:
        place = ", on Dask's workers" if prepared.on_workers else ""
        lines.append(f"Large table: all rows were summed{place}; a sample showed how alike the columns are")
    return lines


def _as_sets(plan: "Plan", found: "Found") -> Sets:
    request, labels = plan.request, plan.request.dataset.features.labels
    sign = -1 if task_of(plan) == "classification" and request.dataset.target.is_reversed else 1
    notes = dict.fromkeys(request.counters, COUNTS_ROWS) | {own: HOLDS[role] for own, role in request.keys.items()}
    for position, cause in plan.determined.items():
        notes[position] = f"determined by {'the given columns' if cause is None else printable(labels[cause])}"
    return Sets(
        members=[
            [
                Member(own.positions, own.is_pair, own.probability, sign * own.sign, own.beside)
                for own in signal.carriers
            ]
            for signal in found.signals
        ],
        importances=np.array([signal.importance for signal in found.signals]),
        evidence=np.array([signal.slot.evidence for signal in found.signals]),
        probabilities=found.probabilities,
        accounted_for=found.accounted_for,
        notes=notes,
        given=list(request.given),
        blocks=request.units.block_of_column,
    )
