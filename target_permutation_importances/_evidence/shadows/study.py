"""What every method with shadows needs: checked input, our copy of the model, and the job that runs its trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.dataset import Dataset
from ..._data.encoded_target import encode_target
from ..._data.shuffles import Shuffle, ShuffleKind, make_shuffle
from ..._execution.checkpoint import open_checkpoint
from ..._execution.engine import Engine, Folder
from ..._forest.estimator import ALGORITHM_VERSION, Forest, settle_task
from ..._models import estimators
from ..._models.frameworks import framework_of
from ..._models.importances import Measure, make_measure
from ..._models.rows import FitParams
from ..._models.types import Estimator, Importance
from ..._models.wrappers import check_sees_shadows, labels_for, task_of
from ..._utils.estimator_protocol import params_of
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

    def identity(self, method: list[Any]) -> list[Any]:
        """What a checkpoint must match. `method` is a name, and the options that change a trial."""
        target = self.dataset.target
        return [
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

    def engine(self, method: list[Any], *, n_jobs: int | None, progress: bool, checkpoint: Folder | None) -> Engine:
        store = open_checkpoint(checkpoint, self.identity(method))
        return Engine(n_jobs=n_jobs, progress=progress, checkpoint=store, is_compiled=self.is_compiled)

    def trials(self) -> Trials:
        if not self.is_compiled:
            return self.model_trials()
        from ..._data.binning import bin_columns
        from .forest_trials import ForestTrials

        return ForestTrials(
            forest=self.model,
            binned=bin_columns(self.dataset.features.values),
            targets=encode_target(self.dataset.target, self.model.task)[0],
            weights=self.dataset.weights,
            shuffle=self.shuffle,
            random_state=self.seed,
        )

    def model_trials(self) -> ModelTrials:
        """Refuses a model that cannot treat columns and shadows alike."""
        model = estimators.unfitted_copy(self.model)
        for estimator in estimators.walk(model):
            estimators.set_params(estimator, framework_of(estimator).shadow_params(params_of(estimator)))
        trials = ModelTrials(
            model=model,
            features=self.dataset.features,
            y=labels_for(model, self.dataset.target),
            fit_params=self.fit_params,
            shuffle=self.shuffle,
            measure=self.measure,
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
    shuffle: ShuffleKind,
    seed: int,
) -> Study:
    """Check the choices against the data. `model` is our own copy."""
    return Study(
        dataset=dataset,
        model=model,
        task=settle_task(model, dataset) if isinstance(model, Forest) else task_of(model),
        fit_params=fit_params,
        shuffle=make_shuffle(shuffle, dataset, fit_params.queries),
        measure=make_measure(importance, model),
        seed=seed,
    )
