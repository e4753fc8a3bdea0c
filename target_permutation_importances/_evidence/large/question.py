"""The views that answer the call's question, learnt from the examples. `scan/question.py` gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..._data.encoded_target import Output, standardise
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import LargeTable
from ..._stats.weights import edges_of_like_targets, mixed_target
from ..._utils.arrays import Floats, Integers
from ..scan.views import lay_out_views, raw_dimensions
from .views import Counts, Means, Numbers, PerRow, Survival, View, weights_of

_MOST_KNOTS, _KNOTS_AT_EACH_END = 500, 100


@dataclass(frozen=True)
class Lookup:
    """Gives an output's values the scores that they had among the examples, or scores between those."""

    output_of: Callable[[Shard], Output]
    known: pd.Index
    scores: Floats  # Dimensions x known values

    @classmethod
    def of(cls, output_of: Callable[[Shard], Output], examples: Shard, scores: Floats) -> Self:
        values, is_classes = output_of(examples)
        if is_classes:
            rows = np.flatnonzero(~values.duplicated().to_numpy())
            return cls(output_of, pd.Index(values.iloc[rows]), scores[:, rows].astype(np.float32))
        known, rows = np.unique(values.to_numpy(np.float64), return_index=True)
        places = np.arange(len(known))
        is_knot = (places % (len(known) // _MOST_KNOTS + 1) == 0) | (
            np.minimum(places, places[::-1]) < _KNOTS_AT_EACH_END
        )
        return cls(output_of, pd.Index(known[is_knot]), scores[:, rows[is_knot]])

    def __call__(self, shard: Shard) -> Floats:
        values, is_classes = self.output_of(shard)
        if is_classes:  # A class that no example has is at the mean.
            places: Integers = self.known.get_indexer(values)
            return np.take(np.pad(self.scores, ((0, 0), (0, 1))), places, axis=1)
        return np.array([np.interp(values.to_numpy(np.float64), self.known, own) for own in self.scores], np.float32)


@dataclass(frozen=True)
class _Weighing:
    """The weights as two factors: the mean weight of the rows with a like target, and the rest."""

    parts: tuple[PerRow, ...]
    edges: Floats
    means: Floats

    @classmethod
    def of(cls, table: LargeTable, view: Numbers) -> "_Weighing":
        edges = edges_of_like_targets(mixed_target(view.encode(table.examples).values))
        unweighted = cls(view.parts, edges, np.ones(len(edges) + 1))
        weights, rows = table.shards.total(unweighted.sums)
        return replace(unweighted, means=np.maximum(weights / np.maximum(rows, 1), 1e-30))

    def sums(self, shard: Shard) -> Floats:
        codes = self._codes(shard)
        return np.array([np.bincount(codes, own, len(self.means)) for own in (shard.weights, None)])

    def staying(self, shard: Shard) -> Floats:
        return np.asarray(weights_of(shard) / self.means[self._codes(shard)], np.float32)

    def as_output(self, shard: Shard) -> Output:
        return Output(pd.Series(self.staying(shard)), is_classes=False)

    def _codes(self, shard: Shard) -> Integers:
        return np.searchsorted(self.edges, mixed_target(np.concatenate([part(shard) for part in self.parts])))


class Question(NamedTuple):
    views: list[View]
    weights_follow_a_column: bool = False


def pose_question(table: LargeTable, sample: Shard, follows_a_column: Callable[[list[View]], bool]) -> Question:
    examples = table.examples
    if examples.exposure is not None:
        return Question([Counts.of(examples, sample)])
    if examples.event is not None:
        return Question([Survival.of(examples)])
    outputs: list[Callable[[Shard], Output]] = [partial(_output, number) for number in range(len(examples.outputs))]
    views = _independence_views(outputs, examples, weights_of)
    if examples.weights is None or np.ptp(examples.weights) == 0:
        return Question([*views])

    weighing = _Weighing.of(table, views[0])
    if np.ptp(weighing.staying(examples)) < 1e-5:
        return Question([*views])
    if not follows_a_column([*_independence_views([weighing.as_output], examples, _unweighted)]):
        return Question([*views])
    lookups = [
        Lookup.of(output_of, examples, standardise(values[np.newaxis]))
        for output_of in outputs
        for values in raw_dimensions([output_of(examples)])
    ]
    view = partial(Means, staying=weighing.staying, prior=1 / len(lookups), sign=int(len(lookups) == 1))
    return Question([view(parts=(lookup,)) for lookup in lookups], weights_follow_a_column=True)


def _independence_views(outputs: list[Callable[[Shard], Output]], examples: Shard, weights: PerRow) -> list[Numbers]:
    return [
        Numbers(
            parts=tuple(Lookup.of(outputs[number], examples, scores) for number, scores in layout.parts.items()),
            weights=weights,
            prior=layout.prior,
            sign=layout.sign,
            is_tail=layout.is_tail,
            has_heavy_tails=layout.has_heavy_tails,
        )
        for layout in lay_out_views([output_of(examples) for output_of in outputs])
    ]


def _output(number: int, shard: Shard) -> Output:
    return shard.outputs[number]


def _unweighted(shard: Shard) -> Floats:
    return weights_of(replace(shard, weights=None))
