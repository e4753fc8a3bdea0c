"""The checked input of `shortlist`: the rows to search on, their folds, and our copy of the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, as_floats, split_outputs, standardise
from ..._data.events import as_records
from ..._data.folds import Split, Splitter, check_folds, is_splitter, own_folds, scorable, splitter_folds
from ..._data.hazards import Hazards
from ..._data.shuffles import Shuffle
from ..._data.target import check_classes_repeat
from ..._data.units import Units
from ..._forest.inputs import forest_input
from ..._forest.outliers import clipped_if_dominated
from ..._models import estimators
from ..._models.columns import accepted_names
from ..._models.default_booster import default_booster, for_booster, needs_positive_predictions
from ..._models.events import check_fits_rates, check_fits_records
from ..._models.frameworks import comes_from, framework_of
from ..._models.recoded import Recoding, as_class_codes, in_own_units
from ..._models.refusals import check_predicts_the_target
from ..._models.rows import FitParams
from ..._models.scoring import Scorer, Scoring, by_name, is_for_regression, make_scorer
from ..._models.types import Estimator
from ..._models.wrappers import final_estimator, key_for_groups, listed_columns, needs_codes, takes_keyword, task_of
from ..._utils.arrays import Array, Floats, Label, Table
from ..._utils.estimator_protocol import params_of
from ..._utils.seeds import FOLD_STREAM, run_rng, run_seed
from .sampling import rows_to_search


@dataclass(frozen=True, kw_only=True)
class Problem:
    dataset: Dataset  # The rows that are searched on
    outputs: list[Output]
    shuffle: Shuffle  # As the folds follow it
    dependence: Shuffle  # As the scan does
    units: Units  # What the search keeps or drops
    model: Estimator
    X: Table  # As the model gets it
    names: list[Label]
    y: Array
    recode: Callable[[Array], Recoding] | None  # What the model needs done to y
    fit_params: FitParams
    scorer: Scorer
    folds: list[Split]
    unused: list[int]  # Columns that only count the rows of a sorted file. No model gets them.
    is_clipped: bool  # A few extreme values of y would have ruled the squared error.
    favours_rare_classes: bool  # In a sample
    n_unscored: int  # Held-out rows of a class that their fold does not train on

    def targets(self) -> Floats:
        """Dimensions x rows, as the forest takes them. For events, observed less expected."""
        dataset = self.dataset
        if dataset.kind_of_events is None:
            return forest_input(dataset, "classification" if self.scorer.is_classification else "regression").targets
        weights = np.ones(dataset.n_rows) if self.fit_params.weights is None else self.fit_params.weights
        if dataset.event is None:
            residuals = (self.y - np.average(self.y, weights=weights)) * weights
        else:
            observed = self.y["event"] * weights
            residuals = observed - Hazards(self.y["time"]).expected(observed, weights)
        return standardise(residuals[np.newaxis]).astype(np.float32)


def pose_problem(
    dataset: Dataset,
    model: Estimator | None,
    fit_params: FitParams,
    *,
    scoring: Scoring | None,
    units: Units,
    task: str,
    cv: int | Splitter | None,
    shuffle: Shuffle,
    seed: int,
    counters: Sequence[int] = (),
    may_sample: bool = True,
) -> Problem:
    """`model` is our own copy, or `None` for the default."""
    scoring = by_name(scoring)
    if model is not None:
        _refuse_what_cannot_be_fitted(model, dataset)
    _refuse_what_cannot_be_scored(model, fit_params, scoring)
    outputs = _outputs(dataset, model, scoring, "regression" if dataset.kind_of_events else task)
    is_classification = outputs[0].is_classes
    groups_key = None if dataset.group_labels is None else key_for_groups(model)
    if groups_key:
        fit_params = replace(fit_params, params={groups_key: dataset.group_labels, **fit_params.params})
    rows = shuffle if is_splitter(cv) else shuffle.for_folds()
    strata = dataset.target.row_codes() if is_classification and len(outputs) == 1 else None
    if dataset.kind_of_events:  # Every fold and sample gets its share of the events.
        strata = dataset.has_event.astype(np.int64)
    rng = run_rng(seed, FOLD_STREAM)

    folds = splitter_folds(cv, dataset, run_seed(seed, 0)) if is_splitter(cv) else []
    kept, favours_rare_classes = rows_to_search(rows, strata, rng)
    if may_sample and len(kept) < dataset.n_rows:
        dataset, fit_params, rows = dataset.take(kept), fit_params.take(kept), rows.take(kept)
        shuffle = shuffle.take(kept)
        outputs = [Output(values.iloc[kept], is_classes) for values, is_classes in outputs]
        strata = None if strata is None else strata[kept]
        folds = [Split(*(np.flatnonzero(np.isin(kept, part)) for part in fold)) for fold in folds]
    folds = folds or own_folds(cv, rows, strata, rng)
    check_folds(folds, rows)
    n_held_out = sum(len(fold.test) for fold in folds)
    folds = [scorable(fold, strata if is_classification else None) for fold in folds]

    X, y, labels = dataset.features.values, dataset.target.values, dataset.features.labels
    is_default = model is None
    if model is None:
        model = estimators.own_copy(default_booster(outputs, dataset, scoring))
        if dataset.weights is not None:  # The booster's limits are absolute.
            dataset = replace(dataset, weights=dataset.weights / dataset.weights.mean())
            fit_params = fit_params.with_weights(model, np.asarray(dataset.weights))
        X = for_booster(dataset.clear_table())
        names = [f"column{position}" for position in range(len(labels))]
    else:
        names = accepted_names(model, labels) if dataset.features.is_named else labels
    if not is_classification and (is_default or y.dtype == object):
        numbers = [as_floats(values)[0] if values.dtype.kind in "mM" else values for values, _ in outputs]
        y = np.column_stack(numbers).reshape(y.shape)
    clipped = None
    if is_default and scoring is None and not is_classification and not dataset.kind_of_events:
        clipped = _without_outliers(y)
        y = y if clipped is None else clipped
    if dataset.exposure is not None:  # For a Poisson loss, rates weighed by their exposure are counts with an offset.
        y = y / dataset.exposure
        fit_params = fit_params.with_weights(
            model, dataset.exposure * (1 if dataset.weights is None else dataset.weights)
        )
    elif dataset.event is not None:
        y = as_records(y, dataset.event)
    for estimator in estimators.walk(model):  # Importances must measure the gain, as they must beside shadows.
        framework, params = framework_of(estimator), params_of(estimator)
        estimators.set_params(estimator, {**framework.shadow_params(params), **framework.gain_params(params)})
    estimators.configure(
        model, run_seed(seed, 0), threads=1
    )  # Small fits gain little from more, and `n_jobs` runs them side by side.
    recode: Callable[[Array], Recoding] | None = as_class_codes if needs_codes(model, y) else None
    if is_default and not is_classification and not dataset.kind_of_events:
        recode = partial(in_own_units, may_shift=not needs_positive_predictions(scoring))
    return Problem(
        dataset=dataset,
        outputs=outputs,
        shuffle=rows,
        dependence=shuffle,
        units=units,
        model=model,
        X=X,
        names=names,
        y=y,
        recode=recode,
        fit_params=fit_params,
        scorer=make_scorer(scoring, model, y, is_classification=is_classification, events=dataset.kind_of_events),
        folds=folds,
        unused=list(counters),
        is_clipped=clipped is not None,
        favours_rare_classes=favours_rare_classes,
        n_unscored=n_held_out - sum(len(fold.test) for fold in folds),
    )


def _without_outliers(y: Array) -> Array | None:
    outputs = y.reshape(len(y), -1).T.astype(np.float64)
    clipped = [clipped_if_dominated(values) for values in outputs]
    if all(values is None for values in clipped):
        return None
    kept = [values if own is None else own for values, own in zip(outputs, clipped, strict=True)]
    return np.column_stack(kept).reshape(y.shape)


def _outputs(dataset: Dataset, model: Estimator | None, scoring: Scoring | None, task: str) -> list[Output]:
    if task == "auto" and model is not None:  # One that only has `predict` does not say what it does.
        task = task_of(model) or ("regression" if dataset.target.values.dtype.kind in "iuf" else "classification")
    elif task == "auto" and is_for_regression(scoring):
        task = "regression"
    outputs = split_outputs(dataset.target, task)
    if len({output.is_classes for output in outputs}) > 1:
        raise ValueError(
            "y has both classes and quantities, which share no score. Make a shortlist for each, or pass "
            'task="regression" if all are quantities.'
        )
    for values, is_classes in outputs:
        if is_classes:
            check_classes_repeat(values)
    return outputs


def _refuse_what_cannot_be_fitted(model: Estimator, dataset: Dataset) -> None:
    if dataset.exposure is not None:
        check_fits_rates(model)
    if dataset.event is not None:
        check_fits_records(model)
    if dataset.weights is not None and not takes_keyword(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} takes no sample_weight. Leave out the weights, or the model.")


def _refuse_what_cannot_be_scored(model: Estimator | None, fit_params: FitParams, scoring: Scoring | None) -> None:
    if fit_params.offset_key:
        raise ValueError(f"Predictions leave out {fit_params.offset_key}, so their score would be wrong. Leave it out.")
    if fit_params.queries is not None and scoring is None:
        raise ValueError("A ranker's predictions are not on the scale of y. Pass a function as scoring.")
    if model is None:
        return
    if not hasattr(model, "predict"):
        raise TypeError(f"shortlist needs a model that can predict, and {type(model).__name__} cannot. Leave it out.")
    if next(listed_columns(model, with_patterns=False), None) is not None:
        raise ValueError(
            "The model has a ColumnTransformer that picks columns by name or position, so it cannot be fitted on "
            "fewer. Pick by dtype or pattern, with make_column_selector, or preprocess first."
        )
    if scoring is None and not comes_from(final_estimator(model)[0], "sksurv"):
        check_predicts_the_target(model, "The default score", "Pass the right loss as scoring.")
