"""Read a large Dask frame so that its codes stay on the workers, and the caller gets only example rows."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Integers, Label, UserData
from ..binned import Binned
from ..binning import Binner, Levels, put_codes
from ..dataset import Dataset
from ..encoded_target import Output, split_outputs
from ..fine_codes import FineCuts
from ..frames import UNSTABLE_ROWS, is_foreign, to_pandas
from ..given import MOST_FLAGGED_LEVELS, CodedTableWithGiven, GivenCoder, GivenValues, reader_of
from ..named_columns import Arguments
from ..sharded.far_codes import FarCodes
from ..sharded.on_dask import ShardsOnDask
from ..sharded.shards import Display, Shard
from ..sharded.table import FEWEST_ROWS, ShardedTable, Sharding
from ..text.arguments import needs_reading
from ..text.reading import is_text
from .batches import Coding, hashed_levels
from .opening import Opened, Roles
from .reading import with_names
from .sources import DaskSource
from .summaries import PerRow, digest_of, summarise

_FEWEST_SAMPLED_ROWS = 2000  # With a weight
_MOST_LABELS = 10_000  # Of one partition


@dataclass(frozen=True)
class _Coder:
    binner: Binner
    coding: Coding
    rules: dict[int, Levels]  # They know the levels by their hashes.
    given: GivenCoder | None = None

    def given_values(self, shifted: pd.DataFrame, binned: Binned) -> GivenValues | None:
        read = self.coding.survey.reader(shifted, self.coding.forms)
        return None if self.given is None else self.given(read, binned)

    def __call__(self, shifted: pd.DataFrame) -> Binned:
        binned = replace(self.binner, rules=dict(self.rules)).empty(len(shifted))
        binned.codes[list(self.coding.cuts)] = self.coding.of_shifted(shifted)
        if (fine := self.coding.fine_codes(shifted)) is not None:
            of_all = np.zeros_like(binned.codes)
            of_all[list(self.coding.cuts)] = fine
            binned = binned._replace(fine=of_all)
        for position, rule in self.rules.items():
            codes, hashes = hashed_levels(shifted[self.coding.survey.features[position]])
            put_codes(binned, position, rule.of_codes(codes, pd.Index(hashes)))
        return binned


@dataclass(frozen=True, kw_only=True)
class OnWorkers:
    arguments: Arguments  # Of the examples
    is_sampled: Booleans
    n_rows: int
    n_events: float
    partitions: list[Any]  # Delayed, and not yet read
    sizes: list[int]
    per_row: PerRow
    coder: _Coder

    def table(self, dataset: Dataset, outputs: list[Output], display: Display, seed: int) -> ShardedTable:
        """The second pass, given the checked examples."""
        sharding = Sharding.of(dataset, outputs)
        shards = self._partitions(display).derive(
            partial(_shard, self.coder, self.per_row, sharding, dataset.target.order)
        )
        shards.total(_n_rows, activity="Binning")
        coded = dataset.features.values
        given = coded.given if isinstance(coded, CodedTableWithGiven) else None
        examples = sharding(dataset, outputs, coded.binned, given)
        return ShardedTable(
            shards=shards, n_rows=self.n_rows, examples=examples, sampled=np.flatnonzero(self.is_sampled), seed=seed
        )

    def with_all_rows(self, display: Display) -> Arguments:
        """For dependent rows. The per-row arguments come to the caller, and the codes stay on the workers."""
        # From one reading, since another may order the rows otherwise.
        both = self._partitions(display).derive(partial(_binned_and_per_row, self.coder, self.per_row))
        shards = both.derive(itemgetter(0))
        shards.total(_n_coded, activity="Binning")
        others, are_sampled = zip(*both.collect(itemgetter(1)), strict=True)
        table = self.arguments.X
        codes, levels = (
            FarCodes(shards, field, np.arange(len(getattr(table.binned, field))), self.sizes)
            for field in ("codes", "levels")
        )
        binned = table.binned._replace(codes=codes, levels=levels)
        table = replace(table, binned=binned, sample_rows=np.flatnonzero(np.concatenate(are_sampled)))
        return self.arguments._replace(X=table, **self.per_row.roles.take(pd.concat(others, ignore_index=True)))

    def read_key(self, label: Label, display: Display) -> pd.Series:
        return pd.concat(self._partitions(display).collect(partial(_key, self.per_row, label)), ignore_index=True)

    def _partitions(self, display: Display) -> ShardsOnDask[tuple[pd.DataFrame, int]]:
        return ShardsOnDask(self.partitions, self.sizes, display)


def read_on_workers(arguments: Arguments, opened: Opened, task: str, display: Display) -> OnWorkers | None:
    """`None` if the caller needs all rows.

    That is so if too few have a weight, if a per-row argument is text that must be read, or if a given category has
    many levels.
    """
    source = opened.source
    assert isinstance(source, DaskSource)
    parts, sizes, roles = _with_per_row_values(source, arguments, opened.roles)
    survey, per_row = replace(opened.survey, others=roles.columns), PerRow(roles, task)
    if _has_text_to_read(parts, sizes, roles, display):
        return None
    summary = ShardsOnDask(parts, sizes, display).total(partial(summarise, survey, per_row), activity="Reading")
    if sum(summary.sizes) < FEWEST_ROWS or summary.is_sampled.sum() < _FEWEST_SAMPLED_ROWS:
        return None

    examples, sample_rows = summary.features, np.flatnonzero(summary.is_sampled)
    sample = examples.iloc[sample_rows].reset_index(drop=True)
    sizes_of_levels = {
        position: (sample.iloc[:, position].value_counts() if levels.is_cut else levels.sizes).to_numpy()
        for position, levels in summary.levels.items()
    }
    text, sample = opened.read_text(sample, sizes_of_levels)
    rules = {position: own.rule() for position, own in summary.levels.items() if position not in text.forms}
    if any(len(summary.levels[own].sizes) > MOST_FLAGGED_LEVELS for own in rules.keys() & opened.given):
        return None
    binner = opened.binner(sample, summary.bounds, text)
    coder = _Coder(binner, opened.coding(binner, text), rules)
    if opened.is_fine:
        fine = FineCuts.fit(sample, replace(binner, rules=dict(rules)).empty(0))
        coder = _Coder(replace(binner, fine=fine), replace(coder.coding, fine=fine), rules)
    binned = coder(examples)
    for position, rule in rules.items():
        codes, hashes = hashed_levels(sample.iloc[:, position])
        binned.binner.rules[position] = with_names(rule, hashes[codes[codes >= 0]], sample.iloc[codes >= 0, position])
    table = opened.coded_table(binned, sample, sample_rows, text)
    if opened.given:
        given = GivenCoder.fit(reader_of(sample), binned.take_rows(sample_rows), opened.given)
        coder = replace(coder, given=given)
        table = CodedTableWithGiven.of(table, given(survey.reader(examples, text.forms), binned))

    if len(roles.names) > len(opened.roles.names):  # Values that pair with the rows by position
        parts = [dask.delayed(_unchanged, pure=False)(*both) for both in zip(parts, summary.digests, strict=True)]
    filled = np.flatnonzero(summary.sizes).tolist()
    return OnWorkers(
        arguments=arguments._replace(X=table, **roles.take(summary.others.reset_index(drop=True))),
        is_sampled=summary.is_sampled,
        n_rows=sum(summary.sizes),
        n_events=summary.n_events,
        partitions=[parts[own] for own in filled],
        sizes=[summary.sizes[own] for own in filled],
        per_row=per_row,
        coder=coder,
    )


def _has_text_to_read(parts: list[Any], sizes: list[int], roles: Roles, display: Display) -> bool:
    """No partition can tell by itself how such text is written."""
    head = parts[0][0][roles.columns].head().compute()
    names = [name for name in roles.columns if is_text(head[name])]
    if not names:
        return False
    by_partition = ShardsOnDask(parts, sizes, display).collect(partial(_distinct_rows, names))
    for role, own in roles.names.items():
        for name in set(own) & set(names):
            column = pd.concat([distinct[name] for distinct in by_partition], ignore_index=True)
            if needs_reading(role, column, is_category=name in roles.categories):
                return True
    return False


def _distinct_rows(names: list[Label], partition: tuple[pd.DataFrame, int]) -> dict[Label, pd.Series]:
    return {name: partition[0][name].drop_duplicates().head(_MOST_LABELS).astype(object) for name in names}


def _unchanged(partition: tuple[pd.DataFrame, int], digest: int) -> tuple[pd.DataFrame, int]:
    if digest_of(partition[0]) != digest:
        raise ValueError(UNSTABLE_ROWS)
    return partition


def _shard(
    coder: _Coder, per_row: PerRow, sharding: Sharding, order: tuple[Label, ...], partition: tuple[pd.DataFrame, int]
) -> Shard:
    batch = partition[0]
    dataset, kept = per_row.dataset(batch)
    outputs = split_outputs(replace(dataset.target, order=order), per_row.task)
    shifted = coder.coding.survey.shifted(batch if len(kept) == len(batch) else batch.iloc[kept])
    binned = coder(shifted)
    return sharding(dataset, outputs, binned, coder.given_values(shifted, binned))


def _binned_and_per_row(
    coder: _Coder, per_row: PerRow, partition: tuple[pd.DataFrame, int]
) -> tuple[Binned, tuple[pd.DataFrame, Booleans]]:
    """Of the rows that have a weight: their codes, their per-row values, and which of them are in the sample."""
    batch, start = partition
    kept, survey = per_row.dataset(batch)[1], coder.coding.survey
    binned = coder(survey.shifted(batch.iloc[kept]))._replace(binner=None)
    return binned, (batch[per_row.roles.columns].iloc[kept], np.isin(kept + start, survey.sample_rows))


def _key(per_row: PerRow, label: Label, partition: tuple[pd.DataFrame, int]) -> pd.Series:
    return partition[0][label].iloc[per_row.dataset(partition[0])[1]]


def _n_coded(binned: Binned) -> int:
    return int(binned.codes.shape[1])


def _n_rows(shard: Shard) -> int:
    return shard.n_rows


def _with_per_row_values(source: DaskSource, arguments: Arguments, roles: Roles) -> tuple[list[Any], list[int], Roles]:
    """Each partition that has rows, with its first row's number. Arguments that are no columns become columns."""
    ends = np.cumsum(source.sizes)
    filled = np.flatnonzero(source.sizes)
    spans = np.column_stack([ends - source.sizes, ends])[filled]
    names, categories, pieces = dict(roles.names), list(roles.categories), []
    for role in Arguments._fields[1:]:
        values = getattr(arguments, role)
        if values is None or role in names:
            continue
        values = _as_frame(role, values)
        taken = [*source.schema, *(name for own in names.values() for name in own)]
        names[role] = [f"{name} ({role})" if name in taken else name for name in values.columns]
        categories += [name for name, dtype in zip(names[role], values.dtypes, strict=True) if dtype == "category"]
        pieces.append(_cut(values.rename(columns=dict(zip(values.columns, names[role], strict=True))), spans))
    join = dask.delayed(_joined, pure=False)
    parts = [
        join(source.parts[number], int(span[0]), *own)
        for number, span, *own in zip(filled.tolist(), spans, *pieces, strict=True)
    ]
    return parts, source.sizes[filled].tolist(), Roles(names, categories)


def _as_frame(role: str, values: UserData) -> UserData:
    """Of pandas or of Dask."""
    values = to_pandas(values) if is_foreign(values) and not dask.is_dask_collection(values) else values
    if not hasattr(values, "iloc") and not hasattr(values, "npartitions"):
        values = pd.DataFrame(values) if np.ndim(values) > 1 else pd.Series(values)
    elif not hasattr(values, "index"):  # A Dask array
        values = values.to_dask_dataframe()
    return values if values.ndim == 2 else values.to_frame(role if values.name is None else values.name)


def _cut(frame: UserData, spans: Integers) -> list[list[Any]]:
    """For each span of rows, its pieces. Another Dask frame may have its rows in other partitions."""
    if isinstance(frame, pd.DataFrame):
        return [[dask.delayed(frame.iloc[start:end], pure=False)] for start, end in spans]
    source = DaskSource(frame)
    ends = np.cumsum(source.sizes)
    starts = ends - source.sizes
    return [
        [
            source.parts[number].iloc[int(max(start - starts[number], 0)) : int(end - starts[number])]
            for number in np.flatnonzero((starts < end) & (ends > start)).tolist()
        ]
        for start, end in spans
    ]


def _joined(batch: pd.DataFrame, start: int, *pieces: list[pd.DataFrame]) -> tuple[pd.DataFrame, int]:
    beside = [pd.concat(own, ignore_index=True) for own in pieces]
    return pd.concat([batch.reset_index(drop=True), *beside], axis=1), start
