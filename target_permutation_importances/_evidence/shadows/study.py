"""What every method with shadows needs: checked input, our copy of the model, and the job that runs its trials."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..._data.dataset import Dataset
from ..._data.notices import Notice
from ..._data.shuffles import Shuffle
from ..._data.target import check_classes_repeat
from ..._execution.checkpoint import Checkpoint
from ..._execution.engine import Engine, Folder
from ..._forest.estimator import ALGORITHM_VERSION, Forest, prepare_for_runs, settle_task
from ..._forest.inputs import ForestInput, forest_input
from ..._models import estimators
from ..._models.frameworks import framework_of
from ..._models.importances import Measure, make_measure
from ..._models.linear import is_unscaled_linear
from ..._models.rows import FitParams
from ..._models.types import Estimator, Importance, Keywords
from ..._models.wrappers import check_sees_shadows, labels_for, task_of
from ..._utils.estimator_protocol import params_of
from ..corrections import OTHER_FORM, frame_corrections, outdated_runs_notices, with_corrections
from . import tables
from .model_trials import ModelTrials
from .trials import Trials


@dataclass(frozen=True, kw_only=True)
class Study:
    dataset: Dataset
    model: Estimator
    task: str | None
    fit_params: FitParams
    shuffle: Shuffle
    measure: Measure
    seed: int

    @property
    def model_name(self) -> str:
        return type(self.model).__name__ + (f" ({self.task})" if self.task else "")

    @property
    def is_compiled(self) -> bool:
        """Whether the trials are the forest's own, on data that is binned once."""
        fits_as_forest = getattr(type(self.model), "fit", None) is Forest.fit
        is_plain = self.measure.importance == "model" and set(self.fit_params.params) <= {"sample_weight"}
        return fits_as_forest and is_plain

    @cached_property
    def forest_input(self) -> ForestInput:
        return forest_input(self.dataset, self.model.task)

    @cached_property
    def corrections(self) -> list[str]:
        """What makes the trials differ from those that release 3.0.0 ran for the same call."""
        corrections = frame_corrections(self.dataset)
        if isinstance(self.model, Forest):
            corrections += self.forest_input.corrections
        if self.is_compiled and type(self.model) is not Forest:
            corrections.append(OTHER_FORM)
        if self._ignores_units:
            corrections.append("a linear model's coefficients in the columns' own units")
        if any(map(self._gain_params, estimators.walk(self.model))):
            corrections.append("LightGBM's split counts")
        return corrections

    @property
    def _ignores_units(self) -> bool:
        return self.measure.importance == "model" and is_unscaled_linear(self.model)

    def _gain_params(self, estimator: Estimator) -> Keywords:
        is_read = self.measure.importance == "model"
        return framework_of(estimator).gain_params(params_of(estimator)) if is_read else {}

    def checkpoint_notices(self, method: list[Any], checkpoint: Folder | None) -> list[Notice]:
        return outdated_runs_notices(checkpoint, self._identity(method), self.corrections) if checkpoint else []

    def _identity(self, method: list[Any]) -> list[Any]:
        """What a checkpoint must match, less the corrections. `method` is a name, and what changes a trial."""
        target = self.dataset.target
        identity = [
            method,
            self.model,
            [ALGORITHM_VERSION, target.is_categorical] if isinstance(self.model, Forest) else None,
            self.dataset.features.values,
            target.values,
            self.fit_params.params,
            self.shuffle.kind,
            self.shuffle.groups,
            self.measure.importance,
            self.seed,
        ]
        return identity if self.shuffle.periods is None else [*identity, self.shuffle.periods]

    def engine(self, method: list[Any], *, n_jobs: int | None, progress: bool, checkpoint: Folder | None) -> Engine:
        store = None
        if checkpoint is not None:
            store = Checkpoint(checkpoint, with_corrections(self._identity(method), self.corrections))
        return Engine(n_jobs=n_jobs, progress=progress, checkpoint=store, is_compiled=self.is_compiled)

    def trials(self) -> Trials:
        if not self.is_compiled:
            return self.model_trials()
        from ..._data.binning import bin_columns
        from .forest_trials import ForestTrials

        return ForestTrials(
            forest=self.model,
            binned=bin_columns(self.forest_input.table),
            targets=self.forest_input.targets,
            is_event=self.forest_input.is_event,
            weights=self.dataset.weights,
            shuffle=self.shuffle,
            random_state=self.seed,
        )

    def model_trials(self) -> ModelTrials:
        """Refuses a model that cannot treat columns and shadows alike."""
        model = estimators.unfitted_copy(self.model)
        for estimator in estimators.walk(model):
            estimators.set_params(estimator, framework_of(estimator).shadow_params(params_of(estimator)))
            estimators.set_params(estimator, self._gain_params(estimator))
            if isinstance(estimator, Forest):
                prepare_for_runs(estimator)
        trials = ModelTrials(
            model=model,
            features=self.dataset.features,
            y=labels_for(model, self.dataset.target),
            fit_params=self.fit_params,
            shuffle=self.shuffle,
            measure=replace(self.measure, ignores_units=self._ignores_units),
            random_state=self.seed,
        )
        X = self.dataset.features.values
        twice = np.tile(np.arange(X.shape[1]), 2)
        check_sees_shadows(model, X, lambda: tables.side_by_side(X, X, np.arange(len(twice))), trials.y)
        trials.check_follows(twice)
        return trials


def plan_study(
    dataset: Dataset,
    model: Estimator,
    fit_params: FitParams,
    *,
    importance: Importance,
    shuffle: Shuffle,
    seed: int,
) -> Study:
    """Check the choices against the data. `model` is our own copy."""
    return Study(
        dataset=dataset,
        model=model,
        task=checked_task(model, dataset),
        fit_params=fit_params,
        shuffle=shuffle,
        measure=make_measure(importance, model),
        seed=seed,
    )


def checked_task(model: Estimator, dataset: Dataset) -> str | None:
    if isinstance(model, Forest):
        return settle_task(model, dataset)
    task = task_of(model)
    if task == "classification" and dataset.target.values.ndim == 1:
        check_classes_repeat(pd.Series(dataset.target.values))
    return task
