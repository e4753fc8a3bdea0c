"""From a call of the default `select` or of `signals` to a request for the scan, and to what its result says of it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from .._data.encoded_target import checked_outputs, task_name
from .._data.events import refuse_time_and_flag
from .._data.frames import column_names, is_lazy
from .._data.lazy.together import with_lazy_arguments
from .._data.named_columns import Arguments
from .._data.notices import Notice, warn
from .._data.shuffles import Shuffle
from .._data.stray_rows import may_have_stray_rows
from .._data.units import Units, make_units, positions_of
from .._evidence.effects.effect import Effects
from .._execution.progress import Progress
from .._models.rows import dataset_for
from .._results.context import Context
from .._utils.arrays import Label
from .._utils.text import counted, listed
from .caveats import find_structure, input_notices, trap_notices, without_given
from .describing import Size, describe_call
from .intake import observations, read_column, read_if_lazy, with_events
from .select_call import Call

if TYPE_CHECKING:
    from .._data.lazy.on_workers import OnWorkers
    from .._data.structure.rows import Structure
    from .._evidence.plan import Plan, Request

_QUESTIONS = {
    "counts": "Question: what changes the rate of events per exposure?",
    "survival": "Question: what changes the hazard? direction is that of the hazard: up means that events come sooner",
}
_SMALLEST_ALPHA, _SMALLEST_ALPHA_PER_COLUMN = 1e-4, 1e-7


@dataclass(frozen=True, kw_only=True)
class Prepared:
    structure: "Structure"
    on_workers: "OnWorkers | None"
    request: "Request"
    notices: list[Notice]

    def question_lines(self, plan: "Plan") -> list[str]:
        task = task_of(plan)
        lines = [_QUESTIONS[task]] if task in _QUESTIONS else []
        if self.request.given:
            lines.append(f"Question: what matters beyond {listed(self._given_labels)}?")
        return lines

    def describe(self, method: str, plan: "Plan", summary: list[str], options: dict[str, object]) -> Context:
        size = Size(self.on_workers.n_rows, self.on_workers.n_events) if self.on_workers else None
        return describe_call(
            method,
            self.structure.dataset,
            model=None,
            task=task_of(plan),
            options=options | {"given": self._given_labels},
            summary=summary,
            notices=self.notices,
            size=size,
        )

    @property
    def _given_labels(self) -> list[Label]:
        return [self.request.dataset.features.labels[position] for position in self.request.given]


def task_of(plan: "Plan") -> str:
    return plan.request.dataset.kind_of_events or task_name(plan.outputs)


def direction_lines(effects: Effects) -> list[str]:
    return [f"Direction: up means more of class {effects.scales[0].level!r}"] if effects.is_binary else []


def prepare(call: Call, *, is_fine: bool = False) -> Prepared:
    """Check and read the data, and warn of its traps. `is_fine` asks for the fine codes too."""
    from .._evidence.plan import Request  # It loads numba.

    if is_lazy(call.arguments.X):  # Reading is the long work.
        _given_and_units(call, column_names(call.arguments.X))
    arguments = with_events(with_lazy_arguments(call.arguments), call.task)
    has_events = arguments.exposure is not None or arguments.event is not None
    task_of_outputs = "regression" if has_events else call.task
    structure, on_workers = _read(call, arguments, task_of_outputs, is_fine=is_fine)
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
        is_fine=is_fine,
    )

    task = dataset.kind_of_events or task_name(request.outputs)
    notices = input_notices(dataset, None, task) + trap_notices(structure, call.shuffle)
    notices = without_given(notices, given_labels)
    warn(notices)
    return Prepared(structure=structure, on_workers=on_workers, request=request, notices=notices)


def _read(call: Call, arguments: Arguments, task: str, *, is_fine: bool) -> "tuple[Structure, OnWorkers | None]":
    """With `OnWorkers`, the rows are independent and stay on Dask's workers, and the data is that of the examples."""
    is_named = arguments.groups is not None or arguments.order is not None or call.shuffle not in ("auto", "rows")
    read = partial(
        read_if_lazy,
        arguments,
        shuffle=call.shuffle,
        progress=call.progress,
        given=call.given,
        is_for_scan=True,
        is_fine=is_fine,
    )
    may_stay = not call.fit_params and arguments.y is not None and not (is_named and (call.given or is_fine))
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
    if given or is_fine:  # The fit looks at many columns at once.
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
