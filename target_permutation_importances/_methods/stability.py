"""`stability`: how often a method makes the same choice on other rows of the same data."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._data.dataset import Dataset
from .._data.encoded_target import Output
from .._data.folds import is_splitter
from .._data.named_columns import Arguments
from .._data.notices import Notice, silenced, warn
from .._data.shuffles import Shuffle
from .._data.units import listed_once
from .._evidence.shadows.study import checked_task
from .._execution.checkpoint import open_checkpoint
from .._execution.engine import Engine, Folder, Run, Stored
from .._forest.estimator import Forest
from .._models.estimators import own_copy
from .._models.rows import FitParams
from .._models.wrappers import key_for_groups
from .._results.report import name_of_method
from .._results.selection import Selection
from .._results.shortlist import Shortlist
from .._results.signals import Signals
from .._stats.significance import ACCEPTED, GIVEN, REJECTED, TENTATIVE
from .._utils.arrays import Array, Integers, UserData
from .._utils.checks import check_count
from .._utils.labels import label_index
from .._utils.seeds import RESAMPLE_STREAM, resolve_random_state, run_rng, run_seed
from .boruta import boruta
from .caveats import find_structure, input_notices, outputs_for, trap_notices, unaware_notices
from .intake import check_task_agrees, observations, with_events
from .select import asks_for_scan, select
from .shortlist import shortlist
from .signals import signals

_METHODS = (select, signals, boruta, shortlist)
# Parts of a checkpoint's identity: the last release that changed what a seed gives, for each kind of test.
_VERSION_OF_SHADOWS, _VERSION_OF_SCAN = "3.1.0", "4.0.0"
_OF_THE_SHADOW_TEST = ("model", "n_trials", "importance", "fit_params")
_KINDS_OF_A_RUN = ("learned_nothing", "few_rows", "no_better_than_constant")


def stability(
    X: UserData,
    y: UserData,
    method: Callable[..., Selection | Shortlist | Signals] = select,
    *,
    n_resamples: int = 50,
    fraction: float = 0.8,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Repeat a method on subsamples, and count how often each column is chosen.

    Rows are drawn without replacement: evenly from each class, as whole groups, or as one stretch of a series. The
    subsamples overlap, so a frequency is no p-value: a column that is lucky in the data is lucky in most of them.

    Args:
        X: As in `select`.
        y: As in `select`.
        method: `select`, `signals`, `shortlist` or `boruta`.
        n_resamples: The number of subsamples.
        fraction: The share of the rows, or of the groups, in each.
        random_state: A non-negative integer, or `None` for a fresh one.
        n_jobs: Subsamples at once, as in joblib. The result does not depend on it.
        progress: Show a progress bar.
        checkpoint: A folder for finished subsamples, from which the same call resumes.
        **options: The method's other arguments. Those with a value per row follow their rows.

    Returns:
        A row per column, most stable first: `feature`, `frequency` (accepted, or kept), and
        `frequency_with_tentative`. For `signals`, those count `features` and `sets`. Given columns are not tested,
        and come last with NaN.

    Examples:
        >>> rng = np.random.default_rng(1)
        >>> X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["noise", "real"])
        >>> stability(X, X["real"] + rng.normal(size=200), n_resamples=5, progress=False)
          feature  frequency  frequency_with_tentative
        0    real        1.0                       1.0
        1   noise        0.0                       0.0
    """
    _check_method(method, options)
    n_resamples = check_count("n_resamples", n_resamples)
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise ValueError(f"fraction must lie between 0 and 1, such as 0.8; got {fraction!r}.")
    seed = resolve_random_state(random_state, checkpoint)
    options |= {name: listed_once(options[name]) for name in ("keep", "given") if name in options}
    arguments = Arguments(X, y, *(options.pop(name, None) for name in Arguments._fields[2:]))
    is_scan = method is select and asks_for_scan(**{name: options.get(name) for name in _OF_THE_SHADOW_TEST})
    uses_scan = is_scan or method in (signals, shortlist)
    if uses_scan:
        arguments = with_events(arguments, options.get("task", "auto"))
    model = own_copy(Forest() if options.get("model") is None else options["model"])
    check_task_agrees(model, options.get("task", "auto"))
    dataset, fit_params = observations(model, arguments, options.pop("fit_params", None), options.get("task", "auto"))
    kind = options.get("shuffle", "rows" if method is boruta else "auto")
    has_splitter = is_splitter(options.get("cv")) or (method is shortlist and key_for_groups(model))
    is_grouped_by_splitter = kind == "rows" and dataset.groups is not None and has_splitter
    task = dataset.kind_of_events or checked_task(model, dataset)
    structure = find_structure(
        dataset, task, "between_groups" if is_grouped_by_splitter else kind, queries=fit_params.queries
    )
    dataset, fit_params = structure.dataset, fit_params if structure.kept is None else fit_params.take(structure.kept)
    outputs = outputs_for(dataset, task)
    is_unaware = method is boruta and structure.shuffle.kind == "rows"

    job = _Resamples(
        method=method,
        options=options,
        dataset=dataset,
        fit_params=fit_params,
        shuffle=structure.shuffle.for_folds(),
        found=structure.lines() if structure.was_found else [],
        strata=_strata(dataset, outputs),
        version=_VERSION_OF_SCAN if uses_scan else _VERSION_OF_SHADOWS,
        fraction=float(fraction),
        seed=seed,
    )
    is_compiled = options.get("model") is None and method is not shortlist
    with Engine(
        n_jobs=n_jobs,
        progress=progress,
        checkpoint=open_checkpoint(checkpoint, job.identity()),
        is_compiled=is_compiled,
    ) as engine:
        warn(input_notices(dataset, model, task))
        warn(unaware_notices(dataset, task) if is_unaware else trap_notices(structure, kind))
        engine.progress.expect(n_resamples)
        runs = (Run(f"subsample {number}", f"subsample-{number}", (number,)) for number in range(n_resamples))
        results = list(engine.map(job, runs))
    warn(_common_notices(results))

    decisions = np.array([result["decisions"] for result in results])
    frequency, with_tentative = (
        np.where(decisions[0] == GIVEN, np.nan, (decisions <= most).mean(axis=0)) for most in (ACCEPTED, TENTATIVE)
    )
    table = pd.DataFrame(
        {
            "feature": label_index(dataset.features.labels),
            "frequency": frequency,
            "frequency_with_tentative": with_tentative,
        }
    )
    table = table.iloc[np.lexsort((-with_tentative, -frequency))].reset_index(drop=True)
    table.attrs["of"] = name_of_method(method.__name__, "scan" if is_scan else "shadow")
    table.attrs["method"] = f"{method.__name__} was repeated on {n_resamples:,} subsamples, of {fraction:.0%} each."
    table.attrs["method"] += "".join(f" {line}." for line in job.found)
    return table


def _strata(dataset: Dataset, outputs: list[Output]) -> Integers | None:
    if dataset.kind_of_events:
        return dataset.has_event.astype(np.int64)
    return dataset.target.row_codes() if outputs and all(output.is_classes for output in outputs) else None


def _common_notices(results: list[Stored]) -> list[Notice]:
    """What the method said of its own fits, in most of the subsamples."""
    messages = np.array([result["messages"] for result in results]).T
    return [
        Notice(kind, [], str(max(own, key=len)))
        for kind, own in zip(_KINDS_OF_A_RUN, messages, strict=True)
        if (own != "").mean() > 0.5
    ]


def _check_method(method: Callable[..., object], options: dict[str, Any]) -> None:
    if not any(method is known for known in _METHODS):
        raise TypeError(
            f"method must be the function select, signals, shortlist or boruta; got {method!r}. Give its arguments as "
            "keywords."
        )
    if unknown := set(options) - set(inspect.signature(method).parameters):
        raise TypeError(f"{method.__name__} has no argument {min(unknown)!r}.")
    if is_splitter(options.get("cv")) and not hasattr(options["cv"], "split"):
        raise TypeError("cv lists rows of all the data, which a subsample lacks. Pass a number or a splitter.")


@dataclass(frozen=True, kw_only=True)
class _Resamples:
    method: Callable[..., Selection | Shortlist | Signals]
    options: dict[str, Any]
    dataset: Dataset
    fit_params: FitParams  # With the weights
    shuffle: Shuffle
    found: list[str]  # What was found of the rows
    strata: Integers | None
    version: str
    fraction: float
    seed: int

    def __call__(self, number: int, *, threads: int | None) -> Stored:
        rows = self.shuffle.subsample(self.fraction, run_rng(self.seed, RESAMPLE_STREAM, number), self.strata)
        part = self.dataset.take(rows)
        part.check_has_signal("row of a subsample (raise fraction)")
        params = self.fit_params.take(rows).params
        with silenced():  # The whole data has had its warnings.
            result = self.method(
                part.clear_table() if self._reads_text else part.features.values,
                part.target.as_given(),
                groups=part.group_labels,
                random_state=run_seed(self.seed, number),
                n_jobs=1,
                progress=False,
                **_further_rows(part),
                **self.options,
                **({"sample_weight": part.weights} if self.method is signals else {"fit_params": params}),
            )
        if isinstance(result, Selection):
            decisions = result._findings.decisions
        elif isinstance(result, Signals):
            decisions = result._decisions()
        else:
            decisions = np.where(np.isin(np.arange(part.n_columns), result._kept), ACCEPTED, REJECTED)
        said = {notice.kind: notice.message for notice in result.warnings}
        return {"decisions": decisions, "messages": np.array([said.get(kind, "") for kind in _KINDS_OF_A_RUN])}

    @property
    def _reads_text(self) -> bool:
        """A subsample may not show how the text is written, so a built-in model gets it as all rows were read."""
        return isinstance(self.options.get("model"), Forest | None)

    def identity(self) -> list[object]:
        dataset = self.dataset
        return [
            ["stability", self.method.__name__, self.version],
            self.options,
            dataset.features.values,
            dataset.target.values,
            dataset.target.is_categorical,
            dataset.groups,
            self.fit_params.params,
            self.fraction,
            self.seed,
            *_further_rows(dataset).items(),
            *self.found,
            *(dataset.text.found.summary(dataset.features.labels) if self._reads_text else []),
        ]


def _further_rows(dataset: Dataset) -> dict[str, Array]:
    arguments = {
        "exposure": dataset.exposure,
        "event": dataset.event,
        "order": dataset.periods,
        "holdout": dataset.is_held_out,
    }
    return {name: values for name, values in arguments.items() if values is not None}
