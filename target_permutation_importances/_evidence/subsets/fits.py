"""One fit of a model on some of the columns: what it relies on, and its score on held-out rows."""

import copy
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._data.binned import Binned
from ..._data.features import take_columns, take_rows
from ..._data.folds import Split
from ..._execution.engine import Run, Stored
from ..._execution.fingerprint import fingerprint
from ..._forest.columns import copy_columns
from ..._forest.estimator import Forest
from ..._forest.fitting import fit_importances
from ..._models.columns import Layout, has_column_params
from ..._models.importances import fit_model, model_importances
from ..._models.linear import is_unscaled_linear
from ..._models.permutation import sensitivities
from ..._models.recoded import Decoded
from ..._models.types import Estimator
from ..._models.wrappers import passes_no_column
from ..._utils.arrays import Array, Floats, Integers, Table
from ..._utils.seeds import SEARCH_STREAM, run_rng
from .noise import resample_counts
from .problem import Problem

Subset: TypeAlias = tuple[int, ...]  # Units, rising: columns, or blocks of them
_MOST_COLUMNS_SHUFFLED, _ROWS_SHUFFLED = 16, 200
_RESAMPLES_OF_LOSSES, _RESAMPLES_OF_A_SCORER = 60, 12  # For each fold
_STAND_IN = Forest(n_estimators=30)


class FitRequest(NamedTuple):
    split: int
    subset: Subset
    with_importances: bool = False

    def as_run(self) -> Run:
        name = f"the fit of {len(self.subset)} columns on split {self.split}"
        return Run(name, f"fit-{self.split}-{fingerprint([list(self.subset), self.with_importances])[:20]}", (self,))


@dataclass(frozen=True, kw_only=True)
class SubsetFits:
    """The job of `shortlist`.

    On a fold, a result has a "score", and "replicates": the score on resamples of the held-out rows, which are the same
    for every subset. Its "importances", for the subset's units, come from the training rows alone.
    """

    problem: Problem  # Its model is seeded once, so that two fits differ by their columns alone.
    has_column_params: bool
    has_coefficients_in_units: bool
    splits: list[Split]  # The folds, and then all rows with none held out
    binned: Binned
    targets: Floats  # Dimensions x rows, as the forest takes them
    seed: int
    _resamples: dict[int, Integers] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, binned: Binned, seed: int) -> "SubsetFits":
        rows = np.arange(problem.dataset.n_rows)
        return cls(
            problem=problem,
            has_column_params=has_column_params(problem.model),
            has_coefficients_in_units=is_unscaled_linear(problem.model),
            splits=[*problem.folds, Split(rows, rows[:0])],
            binned=binned,
            targets=problem.targets(),
            seed=seed,
        )

    def folds_train_on_every_row(self) -> bool:
        trained_on = np.concatenate([fold.train for fold in self.problem.folds])
        return len(np.unique(trained_on)) == self.problem.dataset.n_rows

    def __call__(self, request: FitRequest, *, threads: int | None) -> Stored:
        problem, units = self.problem, self.problem.units
        train, test = self.splits[request.split]
        columns = np.setdiff1d(units.columns_of(request.subset), problem.unused).astype(np.int64)
        layout = Layout(problem.dataset.features.labels, columns, [problem.names[column] for column in columns])
        X = layout.arrange(problem.X) if len(columns) else take_columns(problem.X, [0])
        X_train, weights = take_rows(X, train), problem.fit_params.weights

        with layout.naming_columns(X_train if len(columns) else None):
            recoding = problem.recode(problem.y[train]) if problem.recode else None
            y_train = problem.y[train] if recoding is None else recoding.y
            fitted = self._fit(layout, X_train, y_train, train) if len(columns) else None
            importances: Floats = np.zeros(len(columns))
            if fitted is None:
                fitted = problem.scorer.constant()
                fitted.fit(X_train, problem.y[train], sample_weight=None if weights is None else weights[train])
            else:
                if request.with_importances and len(columns) > 1:
                    importances = self._importances(fitted, X_train, y_train, columns, train)
                fitted = fitted if recoding is None else Decoded(fitted, recoding)
            result = self._scores(request.split, fitted, take_rows(X, test)) if len(test) else {}

        by_unit = np.bincount(units.of_column[columns], importances, minlength=units.count)
        return result | {"importances": by_unit[list(request.subset)]}

    def _scores(self, split: int, fitted: Estimator, X: Table) -> Stored:
        problem, rows = self.problem, self.splits[split].test
        weights = problem.fit_params.weights
        held_out = (X, problem.y[rows], None if weights is None else weights[rows])
        losses = problem.scorer.losses(fitted, *held_out)
        return {
            "score": np.float64(problem.scorer(fitted, *held_out, losses)),
            "replicates": self._replicates(split, fitted, *held_out, losses),
        }

    def _replicates(
        self, split: int, fitted: Estimator, X: Table, y: Array, weights: Floats | None, losses: Floats
    ) -> Floats:
        scorer = self.problem.scorer
        if split not in self._resamples:
            n_resamples = _RESAMPLES_OF_LOSSES if scorer.function is None else _RESAMPLES_OF_A_SCORER
            shuffle = self.problem.shuffle.take(self.splits[split].test)
            self._resamples[split] = resample_counts(shuffle, n_resamples, run_rng(self.seed, SEARCH_STREAM, split))
        counts = self._resamples[split]
        if scorer.function is None:
            counted = counts if weights is None else counts * weights
            return np.asarray(-(counted @ losses) / counted.sum(axis=1))
        scores = np.full(len(counts), np.nan)
        for number, own in enumerate(counts):
            rows = np.repeat(np.arange(len(own)), own)
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # A resample may lack a class.
                scores[number] = scorer.of_function(
                    fitted, take_rows(X, rows), y[rows], None if weights is None else weights[rows]
                )
        return scores

    def _fit(self, layout: Layout, X: Table, y: Array, rows: Integers) -> Estimator:
        """`None` if the model has nothing to learn from."""
        model = copy.deepcopy(self.problem.model)
        if self.has_column_params:
            layout.follow_in_model(model)
        params = self.problem.fit_params.take(rows)
        try:
            return fit_model(model, X, y, replace(params, params=layout.follow_in_fit_params(params.params, model)))
        except ValueError:
            if X.shape[1] < self.problem.X.shape[1] and passes_no_column(model, X, y):
                return None
            raise

    def _importances(self, fitted: Estimator, X: Table, y: Array, columns: Integers, rows: Integers) -> Floats:
        """A booster's gains slight a column that helps only beside others. So in a short list, each is shuffled."""
        if len(columns) > _MOST_COLUMNS_SHUFFLED:  # Squared, a coefficient is on the scale of a shuffle's effect.
            return self._own_importances(fitted, X, columns, rows) ** 2
        drawn = run_rng(self.seed, SEARCH_STREAM).permutation(len(rows))[:_ROWS_SHUFFLED]
        values = sensitivities(fitted, take_rows(X, drawn), y)
        if values.all():
            return values
        # A rare value may be missing from the drawn rows.
        return np.where(values > 0, values, self._own_importances(fitted, X, columns, rows) * (values.sum() or 1))

    def _own_importances(self, fitted: Estimator, X: Table, columns: Integers, rows: Integers) -> Floats:
        """As shares. The built-in forest stands in for a model that has none."""
        try:
            values = model_importances(fitted, X, ignores_units=self.has_coefficients_in_units)
        except ValueError:
            own = copy_columns(self.binned.take(columns).take_rows(rows), np.arange(len(columns)))
            rng = run_rng(self.seed, SEARCH_STREAM)
            values = fit_importances(_STAND_IN, own, self.targets[:, rows], weights=None, is_event=None, rng=rng)
        return np.asarray(values / max(values.sum(), 1e-300))
