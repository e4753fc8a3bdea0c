"""Trials of the built-in forest, on data that is binned once."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ..._data.binned import Binned
from ..._data.shuffles import Shuffle
from ..._execution.engine import Stored
from ..._forest import fitting, shadows
from ..._forest.columns import copy_columns
from ..._forest.estimator import Forest
from ..._forest.sizes import resolve_sizes
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.seeds import RESIDUAL_STREAM, run_rng
from .trials import Trial


@dataclass(frozen=True, kw_only=True)
class ForestTrials:
    """The forest's ties fall at random, so no column swaps places with its shadow."""

    has_residuals: ClassVar[bool] = True

    forest: Forest
    binned: Binned
    targets: Floats
    weights: Floats | None
    is_event: Booleans | None
    shuffle: Shuffle
    random_state: int
    # Each worker finds the residual itself, once, so that no data travels with a run.
    _residuals: dict[bytes, tuple[Floats, float]] = field(default_factory=dict)

    def __call__(self, trial: Trial, *, threads: int | None) -> Stored:

        targets, share = self._residual(trial.columns) if trial.on_residual else (self.targets, 1.0)
        rng = trial.rng(self.random_state)
        if trial.is_joint:
            both = shadows.with_joint_shadows(self.binned, trial.columns, self.shuffle.draw(rng))
        elif self.shuffle.kind == "rows":
            both = shadows.with_free_shadows(self.binned, trial.columns, trial.sources, rng)
        else:
            orders = trial.orders(self.shuffle, rng)
            both = shadows.with_separate_shadows(self.binned, trial.columns, trial.sources, orders)
        importances = fitting.fit_importances(
            self.forest, both, targets, weights=self.weights, is_event=self.is_event, rng=rng
        )
        return trial.result(share * importances)

    def _residual(self, tested: Integers) -> tuple[Floats, float]:
        """What the other columns leave unexplained out of bag, and its share of the target's variance."""

        key = tested.tobytes()
        if key not in self._residuals:
            others = copy_columns(self.binned, np.setdiff1d(np.arange(len(self.binned.codes)), tested))
            # Sized as if they had shadows: twice the candidates predict better.
            sizes = resolve_sizes(self.forest, self.shuffle.n_rows, 2 * len(others.offsets))
            rng = run_rng(self.random_state, RESIDUAL_STREAM)
            residual = self.targets - fitting.out_of_bag_predictions(
                others, fitting.as_rows(self.targets, self.weights), sizes, rng
            )
            share = residual.var(axis=1).sum() / self.targets.var(axis=1).sum()
            self._residuals[key] = residual.astype(np.float32), float(share)
        return self._residuals[key]
