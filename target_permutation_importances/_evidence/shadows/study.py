"""What `select` and `boruta` share: check the input, and set up the trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.encoded_target import encode_target
from ..._data.features import Features, as_features
from ..._data.shuffles import make_shuffle
from ..._data.target import Target, as_groups, as_target, check_varies
from ..._execution.checkpoint import Checkpoint
from ..._execution.engine import Engine
from ..._forest.estimator import ALGORITHM_VERSION, Forest
from ..._forest.sizes import resolve_sizes
from ..._models import estimators
from ..._models.columns import check_no_reserved_names
from ..._models.frameworks import framework_of
from ..._models.importances import Importance, make_measure
from ..._models.rows import VALIDATION_PROBLEM, FitParams, as_fit_params, as_keywords
from ..._models.wrappers import check_sees_shadows, final_estimator, task_of
from ..._utils.arrays import Array
from ..._utils.estimator_protocol import params_of
from ..._utils.seeds import resolve_random_state
from . import tables as _shadows
from .trials import ForestTrials, ModelTrials


@dataclass(frozen=True)
class Study:
    labels: list[Any]
    is_named: bool
    trials: ForestTrials | ModelTrials
    model_summary: str
    checkpoint: Checkpoint | None

    def engine(self, total: int, n_jobs: int | None, progress: bool) -> Engine:
        return Engine(
            self.trials,
            total=total,
            n_jobs=n_jobs,
            progress=progress,
            checkpoint=self.checkpoint,
            releases_gil=isinstance(self.trials, ForestTrials),
        )


def prepare_study(
    X: Any,
    y: Any,
    model: Any,
    *,
    method: list[Any],
    sample_weight: Any,
    fit_params: Mapping[str, Any] | None,
    importance: Importance,
    shuffle: str,
    groups: Any,
    random_state: int | None,
    checkpoint: Any,
    bins_once: bool = True,
) -> Study:
    """`method` is the name of the method and those of its settings that a checkpoint must match."""
    features = as_features(X)
    target = as_target(y, features)
    seed = resolve_random_state(random_state, checkpoint)
    model = Forest() if model is None else model
    estimators.check_instance(model)
    model = estimators.unfitted_copy(model)
    estimators.configure(model, 0, None)
    measure = make_measure(importance, model)
    check_no_reserved_names(model, features.labels)

    params = _checked_fit_params(fit_params, sample_weight, model, features)
    group_codes = None if groups is None else as_groups(groups, features)
    if params.weights is not None and not params.weights.all():
        # Left in, such rows would still lend their values to the shadows.
        kept = np.flatnonzero(params.weights)
        features, target, params = features.take_rows(kept), target.take(kept), params.take(kept)
        group_codes = None if group_codes is None else group_codes[kept]
        check_varies(target, "row with a weight above 0")
    rows = make_shuffle(shuffle, group_codes, params.queries, target)

    is_forest = isinstance(model, Forest)
    task = task_of(model)
    if is_forest:
        resolve_sizes(model, *features.values.shape)
        targets, task = encode_target(target, model.task)
        if model.task == "auto" and all(target.is_categorical):
            model.task = "classification"  # The plain array of labels no longer says so.
    identity = [
        method,
        model,
        [ALGORITHM_VERSION, target.is_categorical] if is_forest else None,
        features.values,
        target.values,
        params.params,
        rows.kind,
        rows.groups,
        importance,
        seed,
    ]
    store = None if checkpoint is None else Checkpoint(checkpoint, identity)

    trials: ForestTrials | ModelTrials
    if bins_once and type(model) is Forest and importance == "model" and set(params.params) <= {"sample_weight"}:
        from ..._data.binning import bin_columns

        trials = ForestTrials(model, bin_columns(features.values), targets, params.weights, rows, seed)
    else:
        trials = ModelTrials(model, features, _labels_for(model, target), params, rows, measure, seed)
        _prepare_for_shadows(trials)
    name = type(model).__name__
    return Study(features.labels, features.is_named, trials, f"{name} ({task})" if task else name, store)


def _checked_fit_params(
    fit_params: Mapping[str, Any] | None, sample_weight: Any, model: Any, features: Features
) -> FitParams:
    given = {} if fit_params is None else as_keywords(fit_params)
    if sample_weight is not None:
        key = f"{final_estimator(model)[1]}sample_weight"
        if given.get(key) is not None:
            raise ValueError(f"The weights are given twice. Leave {key} out of fit_params.")
        given[key] = sample_weight
    params = as_fit_params(given, model, features)
    if params.validation_key:
        raise ValueError(VALIDATION_PROBLEM.format(params.validation_key))
    return params


def _labels_for(model: Any, target: Target) -> Array:
    """The target, as classes 0..k-1 for a classifier that takes no other labels."""
    needs_codes = framework_of(final_estimator(model)[0]).needs_class_codes and task_of(model) == "classification"
    if needs_codes and target.values.ndim == 1:
        return np.unique(target.values, return_inverse=True)[1]
    return target.values


def _prepare_for_shadows(trials: ModelTrials) -> None:
    """Adjust our copy of the model, and refuse one that cannot treat columns and shadows alike."""
    for estimator in estimators.walk(trials.model):
        estimators.set_params(estimator, framework_of(estimator).shadow_params(params_of(estimator)))
    X = trials.features.values
    twice = np.tile(np.arange(X.shape[1]), 2)
    check_sees_shadows(trials.model, X, lambda: _shadows.side_by_side(X, X, np.arange(len(twice))), trials.y)
    trials.adapted_to(twice)
