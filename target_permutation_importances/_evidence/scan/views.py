"""Which views of the target a call scans, and how it weighs the rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.encoded_target import Output, as_floats, class_corners, standardise
from ..._data.shuffles import Shuffle
from ..._data.strata import Strata
from ..._stats.scores import extremes, tamed
from ..._utils.arrays import Booleans, Floats, Integers, Label
from .targets import Means, Numbers, Target

_PRIOR_OF_A_TAIL = 0.05
_MOST_CLASS_FLAGS = 20


class Scores(NamedTuple):
    """One output as dimensions x rows of numbers with variance 1."""

    main: Floats
    lower: Floats | None = None  # A heavy tail by itself, like the next
    upper: Floats | None = None
    sign: int = 1  # -1 if its one dimension falls as the output rises


def scores_of(output: Output) -> Scores:
    values = output.values
    if output.is_classes:
        corners = standardise(_without_lone_classes(class_corners(values), values))
        is_falling = len(corners) == 1 and corners[0] @ flagged_classes(values)[0][0] < 0
        return Scores(corners, sign=-1 if is_falling else 1)
    numbers = as_floats(values)[0]
    numbers = np.ldexp(numbers, -np.frexp(np.abs(numbers).max())[1])  # Exact, and keeps differences finite.
    low, high = extremes(numbers)
    main = tamed(numbers, has_lower_tail=low is not None, has_upper_tail=high is not None)
    lower, upper = (None if tail is None else standardise(tail[np.newaxis]) for tail in (low, high))
    return Scores(standardise(main[np.newaxis]), lower, upper)


class Layout(NamedTuple):
    """What one view of independence is made of."""

    parts: dict[int, Floats]  # By output: its dimensions x rows
    prior: float
    sign: int
    is_tail: bool
    has_heavy_tails: bool


def lay_out_views(outputs: list[Output]) -> list[Layout]:
    """Classes and tamed numbers first. Then each heavy tail, since taming loses what drives a few extreme values."""
    scores = dict(enumerate(map(scores_of, outputs)))
    main = {number: own.main for number, own in scores.items()}
    lower = {number: own.lower for number, own in scores.items() if own.lower is not None}
    upper = {number: own.upper for number, own in scores.items() if own.upper is not None}
    sign = scores[0].sign if sum(map(len, main.values())) == 1 else 0
    tails = [Layout(own, _PRIOR_OF_A_TAIL, sign, is_tail=True, has_heavy_tails=False) for own in (lower, upper) if own]
    prior = 1 - _PRIOR_OF_A_TAIL * len(tails)
    return [Layout(main, prior, sign, is_tail=False, has_heavy_tails=bool(tails) and len(outputs) == 1), *tails]


def independence_views(outputs: list[Output], moving: Floats, staying: Floats, baseline: Strata) -> list[Target]:
    return [
        Numbers(
            np.concatenate(list(layout.parts.values()), dtype=np.float32),
            moving=moving,
            staying=staying,
            baseline=baseline,
            prior=layout.prior,
            sign=layout.sign,
            is_tail=layout.is_tail,
            has_heavy_tails=layout.has_heavy_tails,
        )
        for layout in lay_out_views(outputs)
    ]


def mean_views(outputs: list[Output], moving: Floats, staying: Floats, baseline: Strata) -> list[Target]:
    """Each number as it is, and each class as a flag. Taming would turn a change of spread into one of the mean."""
    dimensions = raw_dimensions(outputs)
    view = partial(Means, moving=moving, staying=staying, baseline=baseline, sign=int(len(dimensions) == 1))
    return [view(standardise(values[np.newaxis]), prior=1 / len(dimensions)) for values in dimensions]


def raw_dimensions(outputs: list[Output]) -> list[Floats]:
    dimensions = []
    for values, is_classes in outputs:
        if not is_classes:
            dimensions.append(as_floats(values)[0])
            continue
        dimensions += [flags.astype(np.float64) for flags in flagged_classes(values)[0]]
    return dimensions


def flagged_classes(values: pd.Series) -> tuple[Booleans, list[Label]]:
    """Classes x rows, and those classes. Of two, it is the one that sorts last. Of very many, the commonest."""
    codes, classes = pd.factorize(values, sort=True)
    commonest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASS_FLAGS])
    flagged = commonest[-1:] if len(classes) <= 2 else commonest
    return flagged[:, np.newaxis] == codes, list(classes[flagged])


def _without_lone_classes(corners: Floats, classes: pd.Series) -> Floats:
    """A class of one row, such as a totals row under a 0/1 target, would outweigh the others. It goes to their mean."""
    codes = pd.factorize(classes)[0]
    sizes = np.bincount(codes)
    if (sizes == 1).any() and np.count_nonzero(sizes > 1) > 1:
        is_alone = sizes[codes] == 1
        corners[:, is_alone] = corners[:, ~is_alone].mean(axis=1, keepdims=True)
    return corners


def weigh_groups(target: Floats, shuffle: Shuffle) -> tuple[Floats, Shuffle]:
    """A factor for each row's weight, and the shuffle that goes with it.

    Between groups, the more alike a group's targets are, the less each row adds. Groups then count about equally,
    whatever their size, and any of them can stand in for any other.
    """
    if shuffle.kind != "between_groups" or shuffle.groups is None:
        return np.ones(shuffle.n_rows, np.float32), shuffle
    sizes = np.bincount(shuffle.groups)
    likeness = _likeness(target, shuffle.groups, sizes)
    factors = 1 / (1 + (sizes[shuffle.groups] - 1) * likeness)
    if likeness * sizes.min() >= 1:
        shuffle = replace(shuffle, fewest_donors=len(sizes))
    return (factors / factors.mean()).astype(np.float32), shuffle


def _likeness(target: Floats, groups: Integers, sizes: Integers) -> float:
    """The share of the target's variance that lies between groups."""
    means = np.array([np.bincount(groups, dimension) for dimension in target]) / sizes
    within = ((target - means[:, groups]) ** 2).sum() / max(len(groups) - len(sizes), 1)
    return float(np.clip(1 - within / max(target.var(axis=1).sum(), 1e-30), 0, 1))
