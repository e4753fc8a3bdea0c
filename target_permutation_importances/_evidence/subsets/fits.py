"""One fit of a model on some of the columns, scored on held-out rows."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._data.binned import Binned
from ..._data.features import take_columns, take_rows
from ..._data.folds import Split
from ..._data.units import Units
from ..._execution.engine import Run, Stored
from ..._execution.fingerprint import fingerprint
from ..._forest.columns import copy_columns
from ..._forest.estimator import Forest
from ..._forest.fitting import fit_importances
from ..._models.class_codes import WithLabels
from ..._models.columns import Layout
from ..._models.estimators import configure
from ..._models.importances import fit_model, model_importances
from ..._models.losses import Errors
from ..._models.rows import FitParams
from ..._models.scoring import Scorer
from ..._models.types import Estimator
from ..._utils.arrays import Array, Floats, Integers, Label, Table
from ..._utils.seeds import SEARCH_STREAM, run_rng, run_seed

Subset: TypeAlias = tuple[int, ...]  # Units, rising: columns, or blocks of them
_BINS_MERGED = 3  # Few held-out rows fill only coarse bins.
_MOST_DIMENSIONS = 3
_STAND_IN = Forest(n_estimators=30)


class Request(NamedTuple):
    split: int
    subset: Subset

    def as_run(self) -> Run:
        name = f"the fit of {len(self.subset)} columns on split {self.split}"
        return Run(name, f"fit-{self.split}-{fingerprint(list(self.subset))[:20]}", (self,))


@dataclass(frozen=True, kw_only=True)
class SubsetFits:
    """The job of `shortlist`. A result has a "score", the subset's "importances", and "leads" for all units."""

    model: Estimator  # Seeded once, so that two fits differ by their columns alone
    has_column_params: bool
    is_linear: bool
    needs_codes: bool  # For its classes
    units: Units
    X: Table
    labels: list[Label]
    names: list[Label]  # What the model calls the columns
    y: Array
    fit_params: FitParams
    scorer: Scorer
    splits: list[Split]
    binned: Binned
    targets: Floats  # Dimensions x rows, as the forest takes them
    seed: int

    def __call__(self, request: Request, *, threads: int | None) -> Stored:
        train, test = self.splits[request.split]
        columns = np.sort(self.units.columns_of(request.subset))
        weights = self.fit_params.weights
        layout = Layout(self.labels, columns, [self.names[column] for column in columns])
        X = layout.arrange(self.X) if len(columns) else take_columns(self.X, [0])
        X_train, X_test = take_rows(X, train), take_rows(X, test)

        with layout.naming_columns(X_train if len(columns) else None):
            classes, y_train = None, self.y[train]
            if self.needs_codes:
                classes, y_train = np.unique(y_train, return_inverse=True)
            fitted = self._fit(layout, X_train, y_train, train, threads) if len(columns) else None
            importances: Floats = np.zeros(len(columns))
            if fitted is None:
                fitted = self.scorer.constant()
                fitted.fit(X_train, self.y[train], sample_weight=None if weights is None else weights[train])
            else:
                importances = self._importances(fitted, X_train, columns, train)
                fitted = fitted if classes is None else WithLabels(fitted, classes)
            held_out = (X_test, self.y[test], None if weights is None else weights[test])
            errors = self.scorer.errors(fitted, *held_out)
            score = self.scorer(fitted, *held_out, errors)
        by_unit = partial(np.bincount, minlength=self.units.count)
        return {
            "score": np.float64(score),
            "importances": by_unit(self.units.of_column[columns], importances)[list(request.subset)],
            "leads": by_unit(self.units.of_column, self._leads(errors, test)).astype(np.float32),
        }

    def _fit(self, layout: Layout, X: Table, y: Array, rows: Integers, threads: int | None) -> Estimator:
        model = copy.deepcopy(self.model)
        if self.has_column_params:
            layout.follow_in_model(model)
        if threads is not None:
            configure(model, run_seed(self.seed, 0), threads)
        params = self.fit_params.take(rows)
        return fit_model(model, X, y, replace(params, params=layout.follow_in_fit_params(params.params, model)))

    def _importances(self, fitted: Estimator, X: Table, columns: Integers, rows: Integers) -> Floats:
        """They only suggest what to try, so the built-in forest can stand in for a model that has none."""
        try:
            values = model_importances(fitted, X, ignores_units=self.is_linear)
        except ValueError:
            own = copy_columns(self.binned.take(columns).take_rows(rows), np.arange(len(columns)))
            rng = run_rng(self.seed, SEARCH_STREAM)
            values = fit_importances(_STAND_IN, own, self.targets[:, rows], weights=None, is_event=None, rng=rng)
        return np.asarray(values / max(values.sum(), 1e-300))

    def _leads(self, errors: Errors, rows: Integers) -> Floats:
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
