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
from ..._data.shuffles import Shuffle
from ..._data.strata import Strata
from ..._stats.weights import edges_of_like_targets, mixed_target
from ..._utils.arrays import Floats, Integers
from .encoding import OutputReader, independence_targets, mean_targets
from .targets import Counts, Errors, Numbers, PerRow, Survival, Target, ones, weights_of


class Question(NamedTuple):
    targets: list[Target]
    weights_follow_a_column: bool = False
    rates: Collection[int] = ()  # The outputs that look like classes, but are numbers for this question


def pose_question(
    table: ShardedTable,
    *,
    is_panel: bool = False,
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
    # In a panel, taming would bend the sum of a group's level and a shock, and the strata would miss that.
    is_about_mean = follows_a_column is None or is_panel
    if examples.weights is None or np.ptp(examples.weights) == 0:
        make = mean_targets if is_about_mean else independence_targets
        return Question([*make(outputs, examples, _unweighted)])

    # Weights that no column follows are part of the target, and are shuffled with it.
    targets = independence_targets(outputs, examples, weights_of)
    weighing = _Weighing.of(table, targets[0])
    has_free_weights = bool(np.ptp(weighing.staying(examples)) > 1e-5)
    weights_follow = False
    if has_free_weights and follows_a_column is not None and not is_panel:
        weights_follow = follows_a_column([*independence_targets([weighing.as_output], examples, _unweighted)])
    if not (is_about_mean or weights_follow):
        return Question([*targets])
    rates = may_be_rates if has_free_weights else ()
    outputs = [partial(_output, number, number in rates) for number in range(len(outputs))]
    staying = weights_of if is_panel else weighing.staying
    return Question([*mean_targets(outputs, examples, staying)], weights_follow, rates)


def with_dependence(table: ShardedTable, targets: list[Target], shuffle: Shuffle) -> tuple[ShardedTable, Shuffle]:
    """The table with the strata and the group weights that its shuffle needs, and the shuffle that goes with those."""
    if shuffle.groups is None:
        return table, shuffle
    if shuffle.kind == "between_groups":
        weight_factors, shuffle = _weigh_groups(_errors_without_fit(targets[0], table.examples).values, shuffle)
        table = table.with_shard(weight_factors=weight_factors)
    table = table.with_shard(strata=Strata(shuffle.blocks))
    if shuffle.is_panel:
        within, mass = within_strata(targets, table.examples)
        table = table.with_shard(strata=Strata.of_panel(shuffle.blocks, shuffle.times, within, mass))
    return table, shuffle


def within_strata(targets: list[Target], shard: Shard) -> tuple[Floats, Floats]:
    """Dimensions x rows of the targets less their strata's levels, and the rows' mass."""
    errors = [_errors_without_fit(target, shard) for target in targets if not target.is_tail]
    mass = errors[0].weights
    return np.vstack([left.values for left in errors]) / np.maximum(mass, 1e-30), mass


def _errors_without_fit(target: Target, shard: Shard) -> Errors:
    encoded = target.encode(shard)
    return target.errors_alone(encoded, np.zeros_like(encoded.values))


def _weigh_groups(target: Floats, shuffle: Shuffle) -> tuple[Floats, Shuffle]:
    """The more alike a group's targets are, the less each row adds.

    Groups then count about equally, whatever their size, and any of them can stand in for any other.
    """
    assert shuffle.groups is not None
    sizes = np.bincount(shuffle.groups)
    likeness = _share_between_groups(target, shuffle.groups, sizes)
    factors = 1 / (1 + (sizes[shuffle.groups] - 1) * likeness)
    if likeness * sizes.min() >= 1:
        shuffle = replace(shuffle, fewest_donors=len(sizes))
    return (factors / factors.mean()).astype(np.float32), shuffle


def _share_between_groups(target: Floats, groups: Integers, sizes: Integers) -> float:
    means = np.array([np.bincount(groups, dimension) for dimension in target]) / sizes
    within = ((target - means[:, groups]) ** 2).sum() / max(len(groups) - len(sizes), 1)
    return float(np.clip(1 - within / max(target.var(axis=1).sum(), 1e-30), 0, 1))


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
