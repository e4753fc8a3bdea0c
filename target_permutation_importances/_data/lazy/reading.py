"""Read a lazy table twice: for a sample and the levels, and then for the codes, which the caller keeps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers
from ..binned import CodedTable
from ..binning import Levels, put_codes
from ..named_columns import Arguments
from ..sharded.shards import Display
from ..text_columns import TextColumns
from .batches import Surveyed, joined_bounds
from .opening import Opened

_UNSTABLE = (
    "The table gave other rows, or another order, when it was read a second time. Sort the query, or write its "
    "result to a file and scan that."
)


def read_lazy(arguments: Arguments, opened: Opened, display: Display) -> Arguments:
    """`arguments`, with its table coded and its named columns in memory."""
    display.begin("Reading", opened.source.n_rows)
    parts = []
    for part in opened.source.map(opened.survey):
        parts.append(part)
        display.advance(part.n_rows)
    if sum(part.n_rows for part in parts) != opened.source.n_rows:
        raise ValueError(_UNSTABLE)
    columns = pd.concat([part.others for part in parts], ignore_index=True)
    taken = opened.roles.take(columns if opened.index is None else columns.set_axis(opened.index))
    return arguments._replace(X=replace(_coded(opened, parts, display), index=opened.index), **taken)


def _coded(opened: Opened, parts: list[Surveyed], display: Display) -> CodedTable:
    source, survey = opened.source, opened.survey
    sample = pd.concat([part.sample for part in parts if len(part.sample)], ignore_index=True)
    text, levels = TextColumns({}, []), {}
    for position in sorted(survey.text):
        codes = _joined([part.levels.pop(position) for part in parts])
        text.consider(position, np.bincount(codes[codes >= 0]), sample.iloc[:, position])
        if position not in text.readable:
            levels[position] = codes
    coding = opened.coding(sample, joined_bounds([part.bounds for part in parts]), text)
    parts.clear()

    rules = {position: Levels.of(codes, pd.RangeIndex(codes.max() + 1)) for position, codes in levels.items()}
    binned = replace(coding.binner, rules=dict(rules)).empty(source.n_rows)
    start = 0
    display.begin("Binning", source.n_rows)
    for codes in source.map(coding):
        binned.codes[:, start : start + codes.shape[1]] = codes[:, : source.n_rows - start]
        start += codes.shape[1]
        display.advance(codes.shape[1])
    if start != source.n_rows or not np.array_equal(binned.codes[:, survey.sample_rows], coding.of_shifted(sample)):
        raise ValueError(_UNSTABLE)
    for position, rule in rules.items():
        codes = levels.pop(position)
        binned.binner.rules[position] = with_names(rule, codes[survey.sample_rows], sample.iloc[:, position])
        put_codes(binned, position, rule.of_codes(codes, pd.RangeIndex(codes.max() + 1)))
    return opened.coded_table(binned, sample, survey.sample_rows, text)


def with_names(rule: Levels, keys: Integers, values: pd.Series) -> Levels:
    """For a rule that knows levels by key. Only the sample has names, and a level that it lacks is too rare to show."""
    names = pd.Series(values.array, keys).groupby(level=0).first()
    return rule._replace(
        known=pd.Index(names.reindex(rule.known.astype(np.result_type(keys.dtype, np.uint32))), object)
    )


def _joined(batches: list[tuple[Integers, Integers]]) -> Integers:
    """From each batch's codes and hashes, codes for the whole column, in order of appearance."""
    numbers, distinct = pd.factorize(np.concatenate([hashes for _, hashes in batches]))
    own = np.split(numbers, np.cumsum([len(hashes) for _, hashes in batches])[:-1])
    narrow = np.min_scalar_type(-len(distinct) - 2)
    return np.concatenate(
        [np.append(table, -1).astype(narrow)[codes] for table, (codes, _) in zip(own, batches, strict=True)]
    )
