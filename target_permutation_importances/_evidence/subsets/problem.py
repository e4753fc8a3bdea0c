"""The checked input of `shortlist`: the rows to search on, their folds, and our copy of the model."""

from dataclasses import dataclass

import numpy as np

from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, as_floats, split_outputs
from ..._data.folds import Split, Splitter, check_folds, inner_splits, is_splitter, own_folds, scorable, splitter_folds
from ..._data.shuffles import Shuffle, make_shuffle
from ..._data.target import check_classes_repeat
from ..._models import estimators
from ..._models.columns import accepted_names
from ..._models.default_booster import default_booster, for_booster
from ..._models.frameworks import framework_of
from ..._models.refusals import check_predicts_the_target
from ..._models.rows import FitParams
from ..._models.scoring import Scorer, Scoring, is_for_regression, make_scorer
from ..._models.types import Estimator
from ..._models.wrappers import listed_columns, task_of
from ..._utils.arrays import Array, Label, Table
from ..._utils.estimator_protocol import params_of
from ..._utils.seeds import FOLD_STREAM, run_rng, run_seed
from .sampling import rows_to_search


@dataclass(frozen=True, kw_only=True)
class Problem:
    dataset: Dataset  # The rows that are searched on
    outputs: list[Output]
    shuffle: Shuffle
    model: Estimator
    X: Table  # As the model gets it
    names: list[Label]
    y: Array
    fit_params: FitParams
    scorer: Scorer
    folds: list[Split]
    inner_splits: list[list[Split]]  # Inside each fold's training rows
    favours_rare_classes: bool  # In a sample
    n_unscored: int  # Held-out rows of a class that their fold does not train on


def pose_problem(
    dataset: Dataset,
    model: Estimator | None,
    fit_params: FitParams,
    *,
    scoring: Scoring | None,
    cv: int | Splitter | None,
    shuffle: str,
    seed: int,
) -> Problem:
    """`model` is our own copy, or `None` for the default."""
    _refuse_what_cannot_be_scored(model, fit_params, scoring)
    outputs = _outputs(dataset, model, scoring)
    is_classification = outputs[0].is_classes
    is_grouped_by_splitter = is_splitter(cv) and shuffle == "rows" and dataset.groups is not None
    rows = make_shuffle("between_groups" if is_grouped_by_splitter else shuffle, dataset, fit_params.queries)
    strata = dataset.target.row_codes() if is_classification and len(outputs) == 1 else None
    rng = run_rng(seed, FOLD_STREAM)

    folds = splitter_folds(cv, dataset) if is_splitter(cv) else []
    kept, favours_rare_classes = rows_to_search(rows, strata, rng)
    if len(kept) < dataset.n_rows:
        dataset, fit_params, rows = dataset.take(kept), fit_params.take(kept), rows.take(kept)
        outputs = [Output(values.iloc[kept], is_classes) for values, is_classes in outputs]
        strata = None if strata is None else strata[kept]
        folds = [Split(*(np.flatnonzero(np.isin(kept, part)) for part in fold)) for fold in folds]
    folds = folds or own_folds(cv, rows, strata, rng)
    check_folds(folds, rows)
    n_held_out = sum(len(fold.test) for fold in folds)
    folds = [scorable(fold, strata) for fold in folds]

    X, y, labels = dataset.features.values, dataset.target.values, dataset.features.labels
    if model is None:
        model = estimators.own_copy(default_booster(outputs))
        X = for_booster(dataset.text_columns.read(X))
        names = [f"column{position}" for position in range(len(labels))]
        if not is_classification:
            numbers = [as_floats(values)[0] if values.dtype.kind in "mM" else values for values, _ in outputs]
            y = np.column_stack(numbers).reshape(y.shape)
    else:
        names = accepted_names(model, labels) if dataset.features.is_named else labels
    for estimator in estimators.walk(model):  # Importances must measure the gain, as they must beside shadows.
        framework, params = framework_of(estimator), params_of(estimator)
        estimators.set_params(estimator, {**framework.shadow_params(params), **framework.gain_params(params)})
    estimators.configure(model, run_seed(seed, 0), threads=None)
    return Problem(
        dataset=dataset,
        outputs=outputs,
        shuffle=rows,
        model=model,
        X=X,
        names=names,
        y=y,
        fit_params=fit_params,
        scorer=make_scorer(scoring, model, is_classification=is_classification),
        folds=folds,
        inner_splits=[inner_splits(fold.train, folds, rows, strata, rng) for fold in folds],
        favours_rare_classes=favours_rare_classes,
        n_unscored=n_held_out - sum(len(fold.test) for fold in folds),
    )


def _outputs(dataset: Dataset, model: Estimator | None, scoring: Scoring | None) -> list[Output]:
    task = None if model is None else task_of(model)
    if model is None and is_for_regression(scoring):
        task = "regression"
    elif model is not None and task is None:  # It only has `predict`.
        task = "regression" if dataset.target.values.dtype.kind in "iuf" else "classification"
    outputs = split_outputs(dataset.target, task or "auto")
    if len({output.is_classes for output in outputs}) > 1:
        raise ValueError("y has both classes and quantities, which share no score. Make a shortlist for each.")
    for values, is_classes in outputs:
        if is_classes:
            check_classes_repeat(values)
    return outputs


def _refuse_what_cannot_be_scored(model: Estimator | None, fit_params: FitParams, scoring: Scoring | None) -> None:
    if fit_params.offset_key:
        raise ValueError(f"Predictions leave out {fit_params.offset_key}, so their score would be wrong. Leave it out.")
    if fit_params.queries is not None and scoring is None:
        raise ValueError("A ranker's predictions are not on the scale of y. Pass a function as scoring.")
    if model is None:
        return
    if not hasattr(model, "predict"):
        raise TypeError(f"shortlist needs a model that can predict, and {type(model).__name__} cannot. Leave it out.")
    if next(listed_columns(model), None) is not None:
        raise ValueError(
            "The model has a ColumnTransformer that picks columns by name or position, so it cannot be fitted on "
            "fewer. Pick by dtype, with make_column_selector, or preprocess first."
        )
    if scoring is None:
        check_predicts_the_target(model, "The default score", "Pass the right loss as scoring.")
