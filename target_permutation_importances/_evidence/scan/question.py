"""From the checked data to the views of the target that answer the call's question."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output
from ..._data.shuffles import Shuffle
from ..._data.sparse_binning import SparseBinned
from ..._data.strata import Strata
from ..._stats.weights import split_weights
from ..._utils.arrays import Floats
from ..._utils.threads import Spread
from .events import Counts, Survival
from .null import Null
from .procedure import Scan
from .scanner import Scanner
from .targets import Target
from .vectors import LANES
from .views import independence_views, mean_views, weigh_groups

# Weights count as following a column if one of them scores better than in all but a few of so many shuffles.
LANES_FOR_WEIGHTS, _SHUFFLES_AS_GOOD = 2 * LANES, 5


class Question(NamedTuple):
    views_on: Callable[[Strata], list[Target]]
    shuffle: Shuffle
    weights_follow_a_column: bool = False

    def baseline(self) -> Strata:
        if not self.shuffle.is_panel:
            return Strata(self.shuffle.blocks)
        return Strata.of_panel(self.shuffle.blocks, self.shuffle.times, *self.within_groups())

    def within_groups(self) -> tuple[Floats, Floats]:
        """Dimensions x rows of the target, less its groups' levels, and the rows' mass."""
        views = [view for view in self.views_on(Strata(self.shuffle.blocks)) if not view.is_tail]
        mass = views[0].mass
        return np.vstack([view.errors for view in views]) / np.maximum(mass, 1e-30), mass


def pose_question(
    dataset: Dataset, outputs: list[Output], shuffle: Shuffle, follow_a_column: Callable[[Floats], bool] | None
) -> Question:
    """`follow_a_column` tells of some weights whether they do. Without it, the question is about the mean."""
    ones = np.ones(dataset.n_rows, np.float32)
    weights = dataset.weights if dataset.weights is not None and np.ptp(dataset.weights) else None
    if dataset.kind_of_events:
        own = ones if weights is None else weights / weights.max()
        (unpooled,) = _event_views(dataset, own, Strata(np.zeros(len(ones), np.uint8)))
        of_groups, shuffle = weigh_groups(unpooled.errors, shuffle)
        return Question(partial(_event_views, dataset, own * of_groups), shuffle)
    if shuffle.is_panel:  # Taming would bend the sum of a group's level and a shock, and the baseline would miss that.
        return Question(
            partial(mean_views, outputs, ones, ones if weights is None else weights / weights.mean()), shuffle
        )
    if follow_a_column and weights is None and shuffle.kind != "between_groups":
        return Question(partial(independence_views, outputs, ones, ones), shuffle)

    tamed = _plain_views(outputs)[0].errors
    of_groups, shuffle = weigh_groups(tamed, shuffle)
    moving, staying = (ones, ones) if weights is None else split_weights(weights, tamed)
    if follow_a_column is None or follow_a_column(staying):
        return Question(
            partial(mean_views, outputs, moving, staying * of_groups),
            shuffle,
            weights_follow_a_column=bool(follow_a_column),
        )
    # Weights that no column follows are part of the target, and are shuffled with it.
    return Question(partial(independence_views, outputs, (moving * staying).astype(np.float32), of_groups), shuffle)


def _event_views(dataset: Dataset, weights: Floats, baseline: Strata) -> list[Target]:
    if dataset.exposure is not None:
        return [Counts(dataset.target.values, dataset.exposure, weights, baseline)]
    assert dataset.event is not None
    return [Survival(dataset.target.values, dataset.event, weights, baseline)]


def _plain_views(outputs: list[Output]) -> list[Target]:
    ones = np.ones(len(outputs[0].values), np.float32)
    return independence_views(outputs, ones, ones, Strata(np.zeros(len(ones), np.uint8)))


def weights_follow_a_column(binned: Binned | SparseBinned, spread: Spread, seed: int, weights: Floats) -> bool:
    """Scan the weights as if they were the target. A false alarm costs only the taming of outliers."""
    columns = np.flatnonzero(binned.n_bins > 1)
    if np.ptp(weights) < 1e-6 or len(columns) == 0:
        return False
    views = _plain_views([Output(pd.Series(weights), is_classes=False)])
    residuals = [residual for view in views if (residual := view.residual()) is not None]
    null = Null(Shuffle("rows", len(weights)), LANES_FOR_WEIGHTS, seed)
    return weights_stand_out(Scanner(binned, null, spread)(columns, residuals))


def weights_stand_out(scan: Scan | None) -> bool:
    if scan is None:
        return False
    real, *draws = scan.lanes.max(axis=0)
    return bool(np.count_nonzero(draws >= real) <= _SHUFFLES_AS_GOOD)
