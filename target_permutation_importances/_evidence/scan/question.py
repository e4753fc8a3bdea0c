"""Which targets answer the call's question, and how the rows are weighed for it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..._data.encoded_target import Output
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._stats.weights import edges_of_like_targets, mixed_target
from ..._utils.arrays import Floats, Integers
from .encoding import OutputReader, independence_targets, mean_targets, with_tamed
from .targets import Counts, Numbers, PerRow, Survival, Target, ones, weights_of


class Question(NamedTuple):
    targets: list[Target]
    weights_follow_a_column: bool = False
    rates: Collection[int] = ()  # The outputs that look like classes, but are numbers for this question


def pose_question(
    table: ShardedTable,
    *,
    is_dependent: bool = False,
    may_be_rates: Collection[int] = (),
    follows_a_column: Callable[[list[Target]], bool] | None,
) -> Question:
    """`follows_a_column` scans some targets that stand for weights. Without it, the question is about the mean.

    `may_be_rates` has the outputs that count as classes only because they are a few whole numbers.
    """
    examples = table.examples
    if examples.exposure is not None:
        return Question([Counts.of(examples, table.fit_sample)])
    if examples.event is not None:
        return Question([Survival.of(examples, is_whole_table=table.is_one_shard)])

    outputs: list[OutputReader] = [partial(_output, number, False) for number in range(len(examples.outputs))]
    is_about_mean = follows_a_column is None or is_dependent
    if examples.weights is None or np.ptp(examples.weights) == 0:
        if is_dependent and follows_a_column is not None:
            return Question([*with_tamed(mean_targets(outputs, examples, _unweighted), outputs, examples)])
        make = mean_targets if is_about_mean else independence_targets
        return Question([*make(outputs, examples, _unweighted)])

    # Weights that no column follows are part of the target, and are shuffled with it.
    targets = independence_targets(outputs, examples, weights_of)
    weighing = _Weighing.of(table, targets[0])
    has_free_weights = bool(np.ptp(weighing.staying(examples)) > 1e-5)
    weights_follow = False
    if has_free_weights and follows_a_column is not None and not is_dependent:
        weights_follow = follows_a_column([*independence_targets([weighing.as_output], examples, _unweighted)])
    if not (is_about_mean or weights_follow):
        return Question([*targets])
    rates = may_be_rates if has_free_weights else ()
    outputs = [partial(_output, number, number in rates) for number in range(len(outputs))]
    staying = weights_of if is_dependent else weighing.staying
    return Question([*mean_targets(outputs, examples, staying)], weights_follow, rates)


@dataclass(frozen=True)
class _Weighing:
    """The weights as two factors: the mean weight of the rows with a like target, and the rest."""

    parts: tuple[PerRow, ...]
    edges: Floats
    means: Floats

    @classmethod
    def of(cls, table: ShardedTable, target: Numbers) -> Self:
        edges = edges_of_like_targets(mixed_target(target.encode(table.examples).values))
        unweighted = cls(target.parts, edges, np.ones(len(edges) + 1))
        weights, rows = table.shards.total(unweighted.sums)
        return replace(unweighted, means=np.maximum(weights / np.maximum(rows, 1), 1e-30))

    def sums(self, shard: Shard) -> Floats:
        codes = self._codes(shard)
        return np.array([np.bincount(codes, values, len(self.means)) for values in (shard.weights, None)])

    def staying(self, shard: Shard) -> Floats:
        return np.asarray(weights_of(shard) / self.means[self._codes(shard)], np.float32)

    def as_output(self, shard: Shard) -> Output:
        return Output(pd.Series(self.staying(shard)), is_classes=False)

    def _codes(self, shard: Shard) -> Integers:
        return np.searchsorted(self.edges, mixed_target(np.concatenate([part(shard) for part in self.parts])))


def _output(number: int, is_rate: bool, shard: Shard) -> Output:
    output = shard.outputs[number]
    return output._replace(is_classes=False) if is_rate else output


def _unweighted(shard: Shard) -> Floats:
    return ones(shard.n_rows)
