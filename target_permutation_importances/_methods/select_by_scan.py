"""`select` without a model: the scan."""

from typing import TYPE_CHECKING

import numpy as np

from .._data.dataset import Dataset
from .._data.encoded_target import checked_outputs, task_name
from .._data.notices import warn
from .._data.shuffles import make_shuffle
from .._execution.engine import Engine
from .._models.rows import dataset_for
from .._results.selection import Findings, Selection
from .._stats.significance import REJECTED
from .._utils.text import counted, listed
from .caveats import input_notices, trap_notices
from .describing import describe_call
from .intake import read_if_lazy, with_events
from .select_call import Call

if TYPE_CHECKING:
    from .._evidence.scan.run import Outcome

_QUESTIONS = {
    "counts": "Question: what changes the rate of events per exposure?",
    "survival": "Question: what changes the hazard? direction is that of the hazard: up means that events come sooner",
}
_SMALLEST_ALPHA, _SMALLEST_ALPHA_PER_COLUMN = 1e-4, 1e-7


def select_by_scan(call: Call) -> Selection:
    from .._evidence.scan.run import bin_dataset, run_scan  # It loads numba.

    arguments = read_if_lazy(with_events(call.arguments, call.task), shuffle=call.shuffle, progress=call.progress)
    dataset, _ = dataset_for(None, arguments, call.fit_params)
    outputs = checked_outputs(dataset.target, "regression" if dataset.kind_of_events else call.task)
    task = dataset.kind_of_events or task_name(outputs)
    shuffle = make_shuffle(call.shuffle, dataset)
    _check_level(call.alpha, dataset.n_columns)

    with Engine(n_jobs=call.n_jobs, progress=call.progress, is_compiled=True) as engine:
        notices = input_notices(dataset, None, task) + trap_notices(dataset, task, shuffle.kind)
        warn(notices)
        with engine.progress.doing("Binning"):
            binned = bin_dataset(dataset, engine.spread)
        with engine.progress.doing("Scanning"):
            outcome = run_scan(
                dataset, binned, outputs, shuffle, engine.spread, alpha=call.alpha, fdr=call.fdr, seed=call.seed
            )
    warn(outcome.notices)
    notices += outcome.notices

    context = describe_call(
        "select",
        dataset,
        model=None,
        task=task,
        options=call.options() | {"test": "scan"},
        summary=[call.error_rate(shuffle.kind, notices), *_method_lines(outcome, dataset, task)],
        notices=notices,
    )
    return Selection(context, _findings(outcome, dataset, task))


def _check_level(alpha: float, n_columns: int) -> None:
    smallest = max(_SMALLEST_ALPHA, min(n_columns * _SMALLEST_ALPHA_PER_COLUMN, 0.05))
    if alpha < smallest:
        raise ValueError(
            f"alpha must be at least {smallest:.2g} for {counted(n_columns, 'column')}, since the number of "
            f"shuffles grows with 1 / alpha; got {alpha}."
        )


def _findings(outcome: "Outcome", dataset: Dataset, task: str) -> Findings:
    decisions, p_fwer, p_fdr, credited = outcome.verdict
    found_by, partners, signs = credited.reasons
    signs = -signs if task == "classification" and dataset.target.is_reversed else signs
    is_found = decisions != REJECTED
    labels = np.fromiter([*dataset.features.labels, None], dtype=object)
    real, shuffled = outcome.shares_explained[0], outcome.shares_explained[1:]
    return Findings(
        decisions=decisions,
        scores=credited.score,
        thresholds=credited.threshold,
        statistics={
            "p_fwer": p_fwer,
            "p_fdr": p_fdr,
            "found_by": np.where(is_found, found_by, np.array(None)),
            "partner": labels[np.where(is_found, partners, -1)],
            "direction": np.array(["none", "up", "down"])[signs * is_found],
        },
        is_at_floor=credited.is_at_floor,
        history=np.tile(real, (len(shuffled), 1)),
        shadow_history=shuffled,
    )


def _method_lines(outcome: "Outcome", dataset: Dataset, task: str) -> list[str]:
    lines = [_QUESTIONS[task]] if task in _QUESTIONS else []
    if outcome.weights_follow_a_column:
        lines.append("Question: what changes the weighted mean of the target? The weights follow a column")
    lines.append(f"Method: scan{'' if 'pairs' in outcome.left_out else ' and pairs'} ({task})")
    if len(outcome.series):
        series = [dataset.features.labels[position] for position in outcome.series]
        lines.append(f"The same in all groups, and so tested against the periods' means: {listed(series)}")
    if outcome.left_out:
        lines.append("Left out: " + ", ".join(f"{what} ({why})" for what, why in outcome.left_out.items()))
    return lines
