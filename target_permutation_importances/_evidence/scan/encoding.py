"""From the outputs of `y` to numbers: learnt on the examples, and looked up in any shard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from ..._data.encoded_target import Output, as_floats, class_corners, standardise
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import FEWEST_ROWS
from ..._stats.scores import extremes, tamed
from ..._utils.arrays import Booleans, Floats, Integers, Label
from .targets import Means, Numbers, PerRow

OutputReader: TypeAlias = Callable[[Shard], Output]

_PRIOR_OF_A_TAIL = 0.05
_MOST_CLASS_FLAGS = 20
_MOST_KNOTS, _KNOTS_AT_EACH_END = 500, 100


def independence_targets(outputs: list[OutputReader], examples: Shard, weights: PerRow) -> list[Numbers]:
    """Classes and tamed numbers first. Then each heavy tail, since taming loses what drives a few extreme values."""
    scores = [_scores_of(read(examples)) for read in outputs]

    def lookups(part: str) -> tuple[PerRow, ...]:
        each = ((read, getattr(scored, part)) for read, scored in zip(outputs, scores, strict=True))
        return tuple(_Lookup.of(read, examples, values) for read, values in each if values is not None)

    sign = scores[0].sign if sum(len(scored.main) for scored in scores) == 1 else 0
    target = partial(Numbers, weights=weights, sign=sign)
    tails = [
        target(parts=parts, prior=_PRIOR_OF_A_TAIL, is_tail=True) for parts in map(lookups, ("lower", "upper")) if parts
    ]
    prior = 1 - _PRIOR_OF_A_TAIL * len(tails)
    return [target(parts=lookups("main"), prior=prior, has_heavy_tails=bool(tails) and len(outputs) == 1), *tails]


def mean_targets(outputs: list[OutputReader], examples: Shard, staying: PerRow) -> list[Means]:
    """Each number as it is, and each class as a flag. Taming would turn a change of spread into one of the mean."""
    dimensions = [
        (read, standardise(values[np.newaxis])) for read in outputs for values in _raw_dimensions(read(examples))
    ]
    target = partial(Means, staying=staying, prior=1 / len(dimensions), sign=int(len(dimensions) == 1))
    return [target(parts=(_Lookup.of(read, examples, values),), lowest=values.min()) for read, values in dimensions]


def with_tamed(targets: list[Means], outputs: list[OutputReader], examples: Shard) -> list[Means]:
    """Beside each number with a heavy tail, the same tamed. Neither will do alone: effects add up only in the first."""
    scores = [(read, _scores_of(read(examples))) for read in outputs if not read(examples).is_classes]
    tamed_ones = [
        replace(targets[0], parts=(_Lookup.of(read, examples, own.main),), lowest=own.main.min(), is_tamed=True)
        for read, own in scores
        if own.lower is not None or own.upper is not None
    ]
    return [replace(target, prior=1 / (len(targets) + len(tamed_ones))) for target in [*targets, *tamed_ones]]


def flagged_classes(values: pd.Series) -> tuple[Booleans, list[Label]]:
    """Classes x rows, and those classes. Of two, it is the one that sorts last. Of very many, the commonest."""
    codes, classes = pd.factorize(values, sort=True, size_hint=_MOST_CLASS_FLAGS)
    commonest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASS_FLAGS])
    flagged = commonest[-1:] if len(classes) <= 2 else commonest
    return flagged[:, np.newaxis] == codes, list(classes[flagged])


def _raw_dimensions(output: Output) -> list[Floats]:
    if output.is_classes:
        return [flags.astype(np.float64) for flags in flagged_classes(output.values)[0]]
    return [as_floats(output.values)[0]]


class _Scores(NamedTuple):
    """One output as dimensions x rows of numbers with variance 1."""

    main: Floats
    lower: Floats | None = None  # A heavy tail by itself, like the next
    upper: Floats | None = None
    sign: int = 1  # -1 if its one dimension falls as the output rises


def _scores_of(output: Output) -> _Scores:
    values = output.values
    if output.is_classes:
        corners = standardise(_without_lone_classes(class_corners(values), values))
        is_falling = len(corners) == 1 and corners[0] @ flagged_classes(values)[0][0] < 0
        return _Scores(corners, sign=-1 if is_falling else 1)
    numbers = as_floats(values)[0]
    numbers = np.ldexp(numbers, -np.frexp(np.abs(numbers).max())[1])  # Exact, and keeps differences finite.
    low, high = extremes(numbers)
    main = tamed(numbers, has_lower_tail=low is not None, has_upper_tail=high is not None)
    lower, upper = (None if tail is None else standardise(tail[np.newaxis]) for tail in (low, high))
    return _Scores(standardise(main[np.newaxis]), lower, upper)


def _without_lone_classes(corners: Floats, classes: pd.Series) -> Floats:
    """A class of one row, such as a totals row under a 0/1 target, would outweigh the others. It goes to their mean."""
    codes = pd.factorize(classes)[0]
    sizes = np.bincount(codes)
    if (sizes == 1).any() and np.count_nonzero(sizes > 1) > 1:
        is_alone = sizes[codes] == 1
        corners[:, is_alone] = corners[:, ~is_alone].mean(axis=1, keepdims=True)
    return corners


@dataclass(frozen=True)
class _Lookup:
    """Gives an output's values the scores that they had among the examples, or scores between those."""

    read: OutputReader
    known: pd.Index
    scores: Floats  # Dimensions x known values
    least: Any = None  # Of a number: taken off it first, so that huge whole numbers stay apart
    exponent: int = 0  # Of the power of two that brings the numbers near 1

    @classmethod
    def of(cls, read: OutputReader, examples: Shard, scores: Floats) -> Self:
        values, is_classes = read(examples)
        if is_classes:
            rows = np.flatnonzero(~values.duplicated().to_numpy())
            return cls(read, pd.Index(values.iloc[rows]), scores[:, rows].astype(np.float32))
        least = values.min() if values.dtype.kind in "iu" else 0
        exponent = -int(np.frexp(np.abs(_shifted(values, least, 0)).max())[1])
        known, rows = np.unique(_shifted(values, least, exponent), return_index=True)
        places = np.arange(len(known))
        step = 1 if examples.n_rows < FEWEST_ROWS else len(known) // _MOST_KNOTS + 1
        is_knot = (places % step == 0) | (np.minimum(places, places[::-1]) < _KNOTS_AT_EACH_END)
        return cls(read, pd.Index(known[is_knot]), scores[:, rows[is_knot]], least, exponent)

    def __call__(self, shard: Shard) -> Floats:
        values, is_classes = self.read(shard)
        if is_classes:  # A class that no example has is at the mean.
            places: Integers = self.known.get_indexer(values)
            return np.take(np.pad(self.scores, ((0, 0), (0, 1))), places, axis=1)
        numbers = _shifted(values, self.least, self.exponent)
        return np.array([np.interp(numbers, self.known, scores) for scores in self.scores], np.float32)


def _shifted(values: pd.Series, least: Any, exponent: int) -> Floats:
    if values.dtype.kind in "iu":  # Unsigned arithmetic cannot overflow here.
        numbers = (values.to_numpy().astype(np.uint64) - np.uint64(int(least) % 2**64)).astype(np.float64)
    else:
        numbers = values.to_numpy(np.float64) - least
    return np.asarray(np.ldexp(numbers, exponent))
