"""One run of `compute`: a seeded model on the real or a shuffled target."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.features import Features
from .._data.notices import Notice
from .._data.shuffles import Shuffle, make_shuffle, refuse_auto
from .._data.target import Target
from .._execution.engine import Folder, Run, Stored
from .._forest.estimator import ALGORITHM_VERSION, Forest, prepare_for_runs
from .._forest.inputs import forest_input
from .._models.columns import Layout, accepted_names, check_no_reserved_names
from .._models.estimators import build, check_instance, configure, unfitted_copy, walk
from .._models.importances import Measure, make_measure
from .._models.refusals import early_stopping_params
from .._models.rows import VALIDATION_PROBLEM, FitParams, as_fit_params
from .._models.types import Estimator, Importance, Keywords
from .._utils.arrays import Integers, Label
from .._utils.seeds import run_rng, run_seed
from .corrections import frame_corrections, outdated_runs_notices, with_corrections


def run_numbers(n_actual: int, n_random: int) -> Iterator[tuple[bool, int]]:
    yield from ((False, number) for number in range(n_actual))
    yield from ((True, number) for number in range(n_random))


def named_run(is_random: bool, number: int, *arguments: Any) -> Run:
    kind = "random" if is_random else "actual"
    return Run(f"{kind} run {number}", f"{kind}-{number}", arguments)


@dataclass(frozen=True, kw_only=True)
class NullRuns:
    """The job of `compute`: what all its runs share."""

    factory: Callable[..., Any]
    params: Keywords
    features: Features
    names: list[Label]  # What the model calls the columns
    target: Target
    fit_params: FitParams  # Those of the first run
    shuffle: Shuffle
    measure: Measure
    random_state: int
    shuffles_columns: bool
    is_model_shared: bool  # The factory hands out an estimator that the user keeps
    corrections: list[str]  # Since release 3.0.0

    def __call__(self, is_random: bool, number: int, own_params: FitParams | None, *, threads: int | None) -> Stored:
        """`own_params` are this run's, if a function gives them. They speak of the run's column order."""
        seed, labels = run_seed(self.random_state, number), self.features.labels
        order = column_order(len(labels), self.shuffles_columns, seed)
        layout = Layout(labels, order, [self.names[position] for position in order])
        model = self.model(seed, threads)
        layout.follow_in_model(model)

        fit_params, y = own_params or self.fit_params, self.target.values
        params_layout = layout
        if own_params is not None and self.features.is_named:
            params_layout = Layout([labels[position] for position in order], np.arange(len(order)), layout.names)
        followed = params_layout.follow_in_fit_params(fit_params.params, model)
        fit_params = replace(fit_params, params=followed)
        if is_random:
            rows = self.shuffle.draw(np.random.default_rng(seed))
            y, fit_params = y[rows], fit_params.move_with_target(rows)

        X, rng = layout.arrange(self.features.values), run_rng(self.random_state, is_random, number)
        with layout.naming_columns(X):
            importances, _ = self.measure(model, X, y, fit_params, self.shuffle, rng)
        return {"importance": importances[np.argsort(order)]}

    def model(self, seed: int, threads: int | None) -> Estimator:
        model = build(self.factory, self.params, seed)
        model = unfitted_copy(model) if self.is_model_shared else model
        configure(model, seed, threads)
        if isinstance(model, Forest):
            prepare_for_runs(model)
        if isinstance(model, Forest) and model.task == "auto" and all(self.target.is_categorical):
            model.task = "classification"  # The plain array of labels no longer says so.
        return model

    def identity(self) -> list[Any]:
        return with_corrections(self._uncorrected_identity(), self.corrections)

    def checkpoint_notices(self, checkpoint: Folder | None) -> list[Notice]:
        return outdated_runs_notices(checkpoint, self._uncorrected_identity(), self.corrections) if checkpoint else []

    def _uncorrected_identity(self) -> list[Any]:
        model = self.model(0, None)
        return [
            "compute",
            model,
            ALGORITHM_VERSION if isinstance(model, Forest) else None,
            self.features.values,
            self.target.values,
            self.fit_params.params,
            self.shuffle.kind,
            self.shuffle.groups,
            self.measure.importance,
            self.random_state,
            self.shuffles_columns,
        ]


def column_order(n_columns: int, is_shuffled: bool, seed: int) -> Integers:
    return np.random.default_rng(seed).permutation(n_columns) if is_shuffled else np.arange(n_columns)


def plan_null_runs(
    factory: Callable[..., Any],
    params: Keywords,
    fit_params: Keywords | Callable[..., Keywords],
    dataset: Dataset,
    *,
    n_actual: int,
    n_random: int,
    shuffles_columns: bool,
    importance: Importance,
    shuffle: str,
    random_state: int,
) -> tuple[NullRuns, Iterator[Run]]:
    """Check everything that can be checked before a fit, and describe the runs."""
    features, labels = dataset.features, dataset.features.labels
    if not callable(factory):
        raise TypeError(f"model_cls must be a class or a function: pass {type(factory).__name__}, not an instance.")
    refuse_auto(shuffle, "compute")
    model = build(factory, params, 0)
    check_instance(model)
    check_no_reserved_names(model, labels)
    another = None if isinstance(factory, type) else build(factory, params, 0)
    is_model_shared = any(first is second for first in walk(model) for second in walk(another))

    def params_of_run(number: int) -> FitParams:
        order = column_order(len(labels), shuffles_columns, run_seed(random_state, number))
        columns = [labels[position] for position in order] if features.is_named else None
        return as_fit_params(fit_params(columns) if callable(fit_params) else fit_params, model, features)

    first = params_of_run(0)
    stopping = first.validation_key or next(early_stopping_params(model, dataset.n_rows), None)
    if stopping:
        warnings.warn(VALIDATION_PROBLEM.format(stopping), stacklevel=4)
    corrections = frame_corrections(dataset)
    if isinstance(model, Forest):
        corrections += forest_input(dataset, model.task).corrections
    job = NullRuns(
        factory=factory,
        params=params,
        features=features,
        names=accepted_names(model, labels) if features.is_named else labels,
        target=dataset.target,
        fit_params=first,
        shuffle=make_shuffle(shuffle, dataset, first.queries),
        measure=make_measure(importance, model),
        random_state=random_state,
        shuffles_columns=shuffles_columns,
        is_model_shared=is_model_shared,
        corrections=corrections,
    )

    def runs() -> Iterator[Run]:
        for position, (is_random, number) in enumerate(run_numbers(n_actual, n_random)):
            own_params = (params_of_run(number) if position else first) if callable(fit_params) else None
            yield named_run(is_random, number, is_random, number, own_params)

    return job, runs()
