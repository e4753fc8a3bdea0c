"""The target as the scan sees it, and how the rows are weighed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.encoded_target import Output, as_floats, class_corners, standardise
from ..._data.shuffles import Shuffle
from ..._stats.scores import extremes, tamed
from ..._stats.weights import split_weights
from ..._utils.arrays import Floats, Integers

_PRIOR_OF_A_TAIL = 0.05


class View(NamedTuple):
    """The target on one scale."""

    values: Floats  # Dimensions x rows
    prior: float
    sign: int  # 1 if its one dimension rises with the target, -1 if it falls, 0 if it has several
    has_heavy_tails: bool = False


class RowWeights(NamedTuple):
    """A row's weight is the product of the two."""

    moving: Floats  # What the target explains, such as class weights. It is shuffled with the target.
    staying: Floats  # The rest, which may depend on the columns, and so stays with them


def target_views(outputs: list[Output]) -> list[View]:
    """Classes and tamed numbers first. Then each heavy tail, since taming loses what drives a few extreme values."""
    main, lower, upper = [], [], []
    for values, is_classes in outputs:
        if is_classes:
            main.append(standardise(_without_lone_classes(class_corners(values), values)))
            continue
        numbers = as_floats(values)[0]
        numbers = np.ldexp(numbers, -np.frexp(np.abs(numbers).max())[1])  # Exact, and keeps differences finite.
        low, high = extremes(numbers)
        scores = tamed(numbers, has_lower_tail=low is not None, has_upper_tail=high is not None)
        main.append(standardise(scores[np.newaxis]))
        lower += [] if low is None else [standardise(low[np.newaxis])]
        upper += [] if high is None else [standardise(high[np.newaxis])]
    tails = [np.concatenate(tail, dtype=np.float32) for tail in (lower, upper) if tail]
    dimensions = np.concatenate(main, dtype=np.float32)
    sign = _sign(outputs, dimensions)
    views = [View(tail, _PRIOR_OF_A_TAIL, sign) for tail in tails]
    return [
        View(dimensions, 1 - _PRIOR_OF_A_TAIL * len(tails), sign, has_heavy_tails=bool(tails) and len(outputs) == 1),
        *views,
    ]


def _without_lone_classes(corners: Floats, classes: pd.Series) -> Floats:
    """A class of one row, such as a totals row under a 0/1 target, would outweigh the others. It goes to their mean."""
    is_alone = ~classes.duplicated(keep=False).to_numpy()
    if is_alone.any() and classes[~is_alone].nunique() > 1:
        corners[:, is_alone] = corners[:, ~is_alone].mean(axis=1, keepdims=True)
    return corners


def _sign(outputs: list[Output], dimensions: Floats) -> int:
    """Of two classes, the one that sorts last is "up"."""
    values, is_classes = outputs[0]
    if len(dimensions) > 1:
        return 0
    return int(np.sign(dimensions[0, pd.factorize(values, sort=True)[0].argmax()])) if is_classes else 1


def weigh_rows(weights: Floats | None, target: Floats, shuffle: Shuffle) -> tuple[RowWeights, Shuffle]:
    """The rows' weights, and the shuffle that goes with them."""
    ones = np.ones(shuffle.n_rows, np.float32)
    moving, staying = (ones, ones) if weights is None else split_weights(weights, target)
    if shuffle.kind != "between_groups" or shuffle.groups is None:
        return RowWeights(moving, staying), shuffle

    # The more alike a group's targets are, the less each row adds. Groups then count about equally, whatever
    # their size, and any of them can stand in for any other.
    sizes = np.bincount(shuffle.groups)
    likeness = _likeness(target, shuffle.groups, sizes)
    staying = staying / (1 + (sizes[shuffle.groups] - 1) * likeness)
    if likeness * sizes.min() >= 1:
        shuffle = replace(shuffle, fewest_donors=len(sizes))
    return RowWeights(moving, staying / staying.mean()), shuffle


def _likeness(target: Floats, groups: Integers, sizes: Integers) -> float:
    """The share of the target's variance that lies between groups."""
    means = np.array([np.bincount(groups, dimension) for dimension in target]) / sizes
    within = ((target - means[:, groups]) ** 2).sum() / max(len(groups) - len(sizes), 1)
    return float(np.clip(1 - within / max(target.var(axis=1).sum(), 1e-30), 0, 1))
