"""Trials of a user's model."""

import copy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..._data.features import Features, take_columns
from ..._data.shuffles import Shuffle
from ..._execution.engine import Stored
from ..._models.columns import Layout
from ..._models.estimators import configure
from ..._models.importances import Measure
from ..._models.rows import FitParams
from ..._models.types import Estimator
from ..._utils.arrays import Array, Integers
from ..._utils.seeds import run_seed
from . import tables
from .trials import Trial


@dataclass(frozen=True, kw_only=True)
class ModelTrials:
    has_residuals: ClassVar[bool] = False

    model: Estimator
    features: Features
    y: Array
    fit_params: FitParams
    shuffle: Shuffle
    measure: Measure
    random_state: int

    def __call__(self, trial: Trial, *, threads: int | None) -> Stored:
        rng, X, sources = trial.rng(self.random_state), self.features.values, trial.sources
        if trial.is_joint:
            shadows = tables.joint_shadows(X, sources, self.shuffle.draw(rng))
        else:
            shadows = tables.separate_shadows(X, sources, trial.orders(self.shuffle, rng))
        positions = tables.mixed_positions(len(trial.columns), len(sources), rng)
        both = tables.side_by_side(take_columns(X, trial.columns), shadows, positions)
        del shadows

        layout = self._layout(np.concatenate([trial.columns, sources])[positions])
        model, fit_params = self._adapted_to(layout)
        configure(model, run_seed(self.random_state, trial.number), threads)
        with layout.naming_columns(both):
            importances, fitted = self.measure(model, both, self.y, fit_params, self.shuffle, rng)
        result = trial.result(importances[np.argsort(positions)])
        result["used"] = np.count_nonzero(importances[: 2 * len(trial.columns)].reshape(2, -1), axis=1)
        return result | {"model": fitted} if trial.keeps_model else result

    def check_follows(self, sources: Integers) -> None:
        """Raise now, not in a trial, if a per-column parameter cannot follow its columns."""
        self._adapted_to(self._layout(sources))

    def _layout(self, sources: Integers) -> Layout:
        return Layout(self.features.labels, sources, tables.plain_names(len(sources)), has_shadows=True)

    def _adapted_to(self, layout: Layout) -> tuple[Estimator, FitParams]:
        """A copy of the model, and the keywords of `fit`, for a table with these columns of X."""
        model = copy.deepcopy(self.model)
        layout.follow_in_model(model)
        return model, replace(self.fit_params, params=layout.follow_in_fit_params(self.fit_params.params, model))
