"""One trial of `select` or `boruta`: fit columns beside their shadows, and get the importances of both."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._data.features import Features, take_columns
from ..._data.shuffles import Shuffle
from ..._execution.engine import Result, Run
from ..._execution.fingerprint import fingerprint
from ..._forest.estimator import Forest
from ..._forest.sizes import resolve_sizes
from ..._models.columns import Layout
from ..._models.estimators import configure
from ..._models.importances import Measure
from ..._models.rows import FitParams
from ..._models.wrappers import PREPROCESS_FIRST
from ..._utils.arrays import Array
from ..._utils.seeds import run_rng, run_seed
from . import tables as _shadows

if TYPE_CHECKING:
    from ..._data.binning import Binned

_FEWEST_SEPARATE_SHADOWS = 5
_USES_THAT_RULE_OUT_CHANCE = 30
# Streams of random numbers. `compute` has 0 and 1.
_FIRST_STAGE, _SECOND_STAGE, _RESIDUAL = 2, 3, 4


class Trial(NamedTuple):
    number: int
    columns: Array  # The positions in X of the columns that take part
    is_joint: bool  # One shuffle for all shadows, or one for each
    on_residual: bool = False  # Take the effect of all other columns out of y first
    keeps_model: bool = False

    def as_run(self) -> Run:
        name = f"trial {self.number}" + (" of the second stage" if self.on_residual else "")
        content = fingerprint([self.columns.astype(np.int64), self.on_residual])
        return Run(name, f"trial-{self.number}-{content[:16]}", (self,))

    @property
    def sources(self) -> Array:
        """The column that each shadow copies."""
        copies = 1 if self.is_joint else -(-_FEWEST_SEPARATE_SHADOWS // len(self.columns))
        return np.tile(self.columns, copies)

    def rng(self, random_state: int) -> np.random.Generator:
        return run_rng(random_state, _SECOND_STAGE if self.on_residual else _FIRST_STAGE, self.number)

    def orders(self, shuffle: Shuffle, rng: np.random.Generator) -> Iterator[Array]:
        return (shuffle.draw(rng) for _ in self.sources)

    def result(self, importances: Array) -> Result:
        return {"real": importances[: len(self.columns)], "shadow": importances[len(self.columns) :]}


def check_both_halves_were_seen(results: list[Result]) -> None:
    """Columns and shadows swap places at random, so a fair model cannot keep using one half alone."""
    used = sum((result["used"] for result in results if "used" in result), np.zeros(2))
    if used.min() == 0 and used.max() >= _USES_THAT_RULE_OUT_CHANCE:
        raise ValueError(
            "The model never used half of the columns that it was given, as if it picked them by position. "
            + PREPROCESS_FIRST
        )


@dataclass(frozen=True)
class ModelTrials:
    """Trials of a user's model."""

    model: Any
    features: Features
    y: Array
    fit_params: FitParams
    shuffle: Shuffle
    measure: Measure
    random_state: int

    def __call__(self, trial: Trial, *, threads: int | None) -> Result:
        rng, X, sources = trial.rng(self.random_state), self.features.values, trial.sources
        if trial.is_joint:
            shadows = _shadows.joint_shadows(X, sources, self.shuffle.draw(rng))
        else:
            shadows = _shadows.separate_shadows(X, sources, trial.orders(self.shuffle, rng))
        positions = _shadows.mixed_positions(len(trial.columns), len(sources), rng)
        both = _shadows.side_by_side(take_columns(X, trial.columns), shadows, positions)
        del shadows

        model, fit_params = self.adapted_to(np.concatenate([trial.columns, sources])[positions])
        configure(model, run_seed(self.random_state, trial.number), threads)
        importances, fitted = self.measure(model, both, self.y, fit_params, self.shuffle, rng)
        result = trial.result(importances[np.argsort(positions)])
        result["used"] = np.count_nonzero(importances[: 2 * len(trial.columns)].reshape(2, -1), axis=1)
        return result | {"model": fitted} if trial.keeps_model else result

    def adapted_to(self, sources: Array) -> tuple[Any, FitParams]:
        """A copy of the model, and the keywords of `fit`, for a table with these columns of X."""
        layout = Layout(self.features.labels, sources, _shadows.plain_names(len(sources)), has_shadows=True)
        model = copy.deepcopy(self.model)
        layout.follow_in_model(model)
        return model, replace(self.fit_params, params=layout.follow_in_fit_params(self.fit_params.params, model))


@dataclass(frozen=True)
class ForestTrials:
    """Trials of the built-in forest, on data that is binned once. Its ties fall at random, so none is swapped."""

    forest: Forest
    binned: "Binned"
    targets: Array
    weights: Array | None
    shuffle: Shuffle
    random_state: int
    # Each worker finds the residual itself, once, so that no data travels with a run.
    _residuals: dict[bytes, tuple[Array, float]] = field(default_factory=dict)

    def __call__(self, trial: Trial, *, threads: int | None) -> Result:
        from ..._forest import fitting, shadows

        targets, share = self._residual(trial.columns) if trial.on_residual else (self.targets, 1.0)
        rng = trial.rng(self.random_state)
        if trial.is_joint:
            both = shadows.with_joint_shadows(self.binned, trial.columns, self.shuffle.draw(rng))
        elif self.shuffle.kind == "rows":
            both = shadows.with_free_shadows(self.binned, trial.columns, trial.sources, rng)
        else:
            orders = trial.orders(self.shuffle, rng)
            both = shadows.with_separate_shadows(self.binned, trial.columns, trial.sources, orders)
        sizes = resolve_sizes(self.forest, self.shuffle.n_rows, len(both.offsets))
        return trial.result(share * fitting.importances(both, fitting.as_rows(targets, self.weights), sizes, rng))

    def _residual(self, tested: Array) -> tuple[Array, float]:
        """What the other columns leave unexplained out of bag, and its share of the target's variance."""
        from ..._forest import fitting
        from ..._forest.columns import copy_columns

        key = tested.tobytes()
        if key not in self._residuals:
            others = copy_columns(self.binned, np.setdiff1d(np.arange(len(self.binned.codes)), tested))
            # Sized as if they had shadows: twice the candidates predict better.
            sizes = resolve_sizes(self.forest, self.shuffle.n_rows, 2 * len(others.offsets))
            rng = run_rng(self.random_state, _RESIDUAL)
            residual = self.targets - fitting.out_of_bag_predictions(
                others, fitting.as_rows(self.targets, self.weights), sizes, rng
            )
            share = residual.var(axis=1).sum() / self.targets.var(axis=1).sum()
            self._residuals[key] = residual.astype(np.float32), float(share)
        return self._residuals[key]
