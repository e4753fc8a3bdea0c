"""One fit of a model on some of the columns, scored on held-out rows."""

import copy
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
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
from ..._models.losses import RowLosses
from ..._models.recoded import Decoded
from ..._models.types import Estimator
from ..._models.wrappers import passes_no_column
from ..._utils.arrays import Array, Floats, Integers, Table
from ..._utils.seeds import SEARCH_STREAM, run_rng
from .noise import resample_counts
from .problem import Problem

Subset: TypeAlias = tuple[int, ...]  # Units, rising: columns, or blocks of them
_BINS_MERGED = 3  # Few held-out rows fill only coarse bins.
_MOST_DIMENSIONS = 3
_RESAMPLES_OF_LOSSES, _RESAMPLES_OF_A_SCORER = 60, 12  # For each fold
_STAND_IN = Forest(n_estimators=30)


class FitRequest(NamedTuple):
    split: int
    subset: Subset
    with_replicates: bool = False  # Of a scorer of the user's, for which they take time

    def as_run(self) -> Run:
        name = f"the fit of {len(self.subset)} columns on split {self.split}"
        return Run(name, f"fit-{self.split}-{fingerprint([list(self.subset), self.with_replicates])[:20]}", (self,))


@dataclass(frozen=True, kw_only=True)
class SubsetFits:
    """The job of `shortlist`.

    A result has a "score", the subset's "importances", and "leads" for all units. On a fold it also has "replicates":
    the score on resamples of the held-out rows, which are the same for every subset.
    """

    problem: Problem  # Its model is seeded once, so that two fits differ by their columns alone.
    has_column_params: bool
    is_linear: bool
    splits: list[Split]  # The folds come first.
    binned: Binned
    targets: Floats  # Dimensions x rows, as the forest takes them
    seed: int
    _resamples: dict[int, Integers] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, splits: list[Split], binned: Binned, seed: int) -> "SubsetFits":
        return cls(
            problem=problem,
            has_column_params=has_column_params(problem.model),
            is_linear=is_unscaled_linear(problem.model),
            splits=splits,
            binned=binned,
            targets=problem.targets(),
            seed=seed,
        )

    def __call__(self, request: FitRequest, *, threads: int | None) -> Stored:
        problem, units = self.problem, self.problem.units
        train, test = self.splits[request.split]
        columns = np.setdiff1d(units.columns_of(request.subset), problem.unused).astype(np.int64)
        weights, scorer = problem.fit_params.weights, problem.scorer
        layout = Layout(problem.dataset.features.labels, columns, [problem.names[column] for column in columns])
        X = layout.arrange(problem.X) if len(columns) else take_columns(problem.X, [0])
        X_train, X_test = take_rows(X, train), take_rows(X, test)

        with layout.naming_columns(X_train if len(columns) else None):
            recoding = problem.recode(problem.y[train]) if problem.recode else None
            y_train = problem.y[train] if recoding is None else recoding.y
            fitted = self._fit(layout, X_train, y_train, train) if len(columns) else None
            importances: Floats = np.zeros(len(columns))
            if fitted is None:
                fitted = scorer.constant()
                fitted.fit(X_train, problem.y[train], sample_weight=None if weights is None else weights[train])
            else:
                importances = self._importances(fitted, X_train, columns, train)
                fitted = fitted if recoding is None else Decoded(fitted, recoding)
            held_out = (X_test, problem.y[test], None if weights is None else weights[test])
            errors = scorer.errors(fitted, *held_out)
            result: Stored = {"score": np.float64(scorer(fitted, *held_out, errors))}
            if request.split < len(problem.folds) and (scorer.function is None or request.with_replicates):
                result["replicates"] = self._replicates(request.split, fitted, *held_out, errors)

        by_unit = partial(np.bincount, minlength=units.count)
        result["importances"] = by_unit(units.of_column[columns], importances)[list(request.subset)]
        result["leads"] = by_unit(units.of_column, self._leads(errors, test)).astype(np.float32)
        return result

    def _replicates(
        self, split: int, fitted: Estimator, X: Table, y: Array, weights: Floats | None, errors: RowLosses
    ) -> Floats:
        scorer = self.problem.scorer
        if split not in self._resamples:
            n_resamples = _RESAMPLES_OF_LOSSES if scorer.function is None else _RESAMPLES_OF_A_SCORER
            shuffle = self.problem.shuffle.take(self.splits[split].test)
            self._resamples[split] = resample_counts(shuffle, n_resamples, run_rng(self.seed, SEARCH_STREAM, split))
        counts = self._resamples[split]
        if scorer.function is None:
            counted = counts if weights is None else counts * weights
            return np.asarray(-(counted @ errors.losses) / counted.sum(axis=1))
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

    def _importances(self, fitted: Estimator, X: Table, columns: Integers, rows: Integers) -> Floats:
        """They only suggest what to try, so the built-in forest can stand in for a model that has none."""
        try:
            values = model_importances(fitted, X, ignores_units=self.is_linear)
        except ValueError:
            own = copy_columns(self.binned.take(columns).take_rows(rows), np.arange(len(columns)))
            rng = run_rng(self.seed, SEARCH_STREAM)
            values = fit_importances(_STAND_IN, own, self.targets[:, rows], weights=None, is_event=None, rng=rng)
        return np.asarray(values / max(values.sum(), 1e-300))

    def _leads(self, errors: RowLosses, rows: Integers) -> Floats:
        """For every column, the share of the held-out errors that its bins explain, beyond chance."""
        residuals = errors.residuals
        if residuals is None:  # Towards the true class, by as much as the model doubted it
            residuals = np.sign(self.targets[:, rows]) * -np.expm1(-errors.losses)
        codes = self.binned.codes[:, rows] // _BINS_MERGED
        n_bins = int(codes.max()) + 1
        cells = (codes + n_bins * np.arange(len(codes))[:, np.newaxis]).ravel()
        counts = np.bincount(cells, minlength=n_bins * len(codes)).reshape(-1, n_bins)
        leads = np.zeros(len(codes))
        for residual in residuals[:_MOST_DIMENSIONS]:
            standard = (residual - residual.mean()) / (residual.std() or 1)
            sums = np.bincount(cells, np.tile(standard, len(codes)), counts.size).reshape(counts.shape)
            leads += (sums**2 / np.maximum(counts, 1)).sum(axis=1) - np.count_nonzero(counts, axis=1) + 1
        return np.asarray(leads / len(rows) / len(residuals[:_MOST_DIMENSIONS]), np.float32)
