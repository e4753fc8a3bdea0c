"""`select` without a model: the scan."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .._data.dataset import Dataset
from .._data.encoded_target import checked_outputs, task_name
from .._data.frames import column_names, is_dask_frame, is_lazy
from .._data.notices import warn
from .._data.shuffles import make_shuffle
from .._data.units import Units, make_units, positions_of
from .._execution.engine import Engine
from .._models.rows import dataset_for
from .._results.selection import Findings, Selection
from .._stats.significance import GIVEN, REJECTED
from .._utils.arrays import Array, Label
from .._utils.seeds import SAMPLE_STREAM, run_rng
from .._utils.text import counted, listed, printable
from .caveats import input_notices, trap_notices, without_given
from .describing import Size, describe_call
from .intake import read_if_lazy, with_events
from .select_call import Call

if TYPE_CHECKING:
    from .._evidence.default_test import Outcome, Plan

_MOST_SPARSE_CELLS_WITH_GIVEN, _FEWEST_SAMPLED_ROWS = 100_000_000, 1000
_QUESTIONS = {
    "counts": "Question: what changes the rate of events per exposure?",
    "survival": "Question: what changes the hazard? direction is that of the hazard: up means that events come sooner",
}
_SMALLEST_ALPHA, _SMALLEST_ALPHA_PER_COLUMN = 1e-4, 1e-7


def select_by_scan(call: Call) -> Selection:
    from .._evidence.default_test import Plan  # It loads numba.
    from .._evidence.findings import find, is_large

    if is_lazy(call.arguments.X):  # Reading is the long work.
        _given_and_units(call, column_names(call.arguments.X))
    arguments = with_events(call.arguments, call.task)
    has_events = arguments.exposure is not None or arguments.event is not None
    task_of_outputs = "regression" if has_events else call.task
    may_stay = call.shuffle == "rows" and call.given is None and not call.fit_params and arguments.y is not None
    arguments, on_workers = read_if_lazy(
        arguments, shuffle=call.shuffle, progress=call.progress, task_on_workers=task_of_outputs if may_stay else None
    )
    whole, _ = dataset_for(None, arguments, call.fit_params)
    labels = whole.features.labels
    given, units = _given_and_units(call, labels)
    _check_level(call.alpha, whole.n_columns)
    dataset = _with_real_values(whole, call.seed) if given else whole
    outputs = checked_outputs(dataset.target, task_of_outputs)
    task = dataset.kind_of_events or task_name(outputs)
    plan = Plan(
        dataset=dataset,
        outputs=outputs,
        shuffle=make_shuffle(call.shuffle, dataset),
        units=units,
        given=given,
        alpha=call.alpha,
        fdr=call.fdr,
        seed=call.seed,
    )

    notices = input_notices(dataset, None, task) + trap_notices(dataset, task, plan.shuffle.kind)
    notices = without_given(notices, [labels[position] for position in given])
    warn(notices)
    with Engine(n_jobs=call.n_jobs, progress=call.progress, is_compiled=True, unit=" rows") as engine:
        outcome, effects = find(plan, task_of_outputs, engine, on_workers)
    warn(outcome.notices)
    notices += outcome.notices

    summary = [call.error_rate(plan.shuffle.kind, notices, has_given=bool(given)), *_method_lines(outcome, plan, task)]
    if on_workers or is_large(plan):
        place = ", on Dask's workers" if on_workers else ""
        summary.append(f"Large table: all rows were summed{place}; the null was drawn on a sample")
    elif dataset.n_rows < whole.n_rows:
        summary.append(f"Tested on a sample of {dataset.n_rows:,} rows, since given columns need the table in memory")
    elif is_dask_frame(call.arguments.X) and plan.shuffle.kind != "rows":
        summary.append("Scanned in this process and not on Dask's workers, since the rows are dependent")
    context = describe_call(
        "select",
        whole,
        model=None,
        task=task,
        options=call.options() | {"test": "scan", "given": [labels[position] for position in given]},
        summary=summary,
        notices=notices,
        size=Size(on_workers.n_rows, on_workers.n_events) if on_workers else None,
    )
    return Selection(context, _findings(outcome, plan, task), effects)


def _given_and_units(call: Call, labels: list[Label]) -> tuple[list[int], Units]:
    given = [] if call.given is None else positions_of("given", call.given, labels)
    if len(given) == len(labels):
        raise ValueError("Every column of X is given, so none is left to test. Add the candidates to X.")
    return given, make_units(call.blocks, labels, given)


def _with_real_values(dataset: Dataset, seed: int) -> Dataset:
    """Of a lazy table, the rows that were kept. Of a large sparse one, as many as can be made dense."""
    part = dataset.in_memory()
    n_rows = max(_MOST_SPARSE_CELLS_WITH_GIVEN // dataset.n_columns, _FEWEST_SAMPLED_ROWS)
    if sparse.issparse(dataset.features.values) and n_rows < dataset.n_rows:
        part = dataset.take(np.sort(run_rng(seed, SAMPLE_STREAM).choice(dataset.n_rows, n_rows, replace=False)))
    if part is not dataset:
        part.check_has_signal("row of the sample that given columns need")
    return part


def _check_level(alpha: float, n_columns: int) -> None:
    smallest = max(_SMALLEST_ALPHA, min(n_columns * _SMALLEST_ALPHA_PER_COLUMN, 0.05))
    if alpha < smallest:
        raise ValueError(
            f"alpha must be at least {smallest:.2g} for {counted(n_columns, 'column')}, since the number of "
            f"shuffles grows with 1 / alpha; got {alpha}."
        )


def _findings(outcome: "Outcome", plan: "Plan", task: str) -> Findings:
    dataset, is_given = plan.dataset, np.isin(np.arange(plan.dataset.n_columns), plan.given)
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
            **({"block": plan.units.block_of_column} if plan.units.has_blocks else {}),
            **({"note": _notes(outcome, dataset.features.labels)} if plan.given else {}),
        },
        is_at_floor=credited.is_at_floor,
        history=np.tile(real, (len(shuffled), 1)),
        shadow_history=np.array(shuffled),
    )


def _notes(outcome: "Outcome", labels: list[Label]) -> Array:
    notes = np.full(len(labels), None)
    for position, cause in outcome.determined.items():
        notes[position] = f"determined by {'the given columns' if cause is None else printable(labels[cause])}"
    return notes


def _method_lines(outcome: "Outcome", plan: "Plan", task: str) -> list[str]:
    dataset = plan.dataset
    lines = [_QUESTIONS[task]] if task in _QUESTIONS else []
    if plan.given:
        lines.append(f"Question: what matters beyond {listed([dataset.features.labels[own] for own in plan.given])}?")
    if outcome.weights_follow_a_column:
        lines.append("Question: what changes the weighted mean of the target? The weights follow a column")
    lines.append(f"Method: scan{'' if 'pairs' in outcome.left_out else ' and pairs'} ({task})")
    if len(outcome.series):
        series = [dataset.features.labels[position] for position in outcome.series]
        lines.append(f"The same in all groups, and so tested against the periods' means: {listed(series)}")
    if outcome.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in outcome.left_out.items()))
    return lines
