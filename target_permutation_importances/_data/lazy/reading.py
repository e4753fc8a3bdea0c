"""Read a lazy table for a sample, the levels and the codes, which the caller keeps. Some columns are read twice."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..._utils.arrays import Integers
from ..binned import CodedTable
from ..binning import Levels, early_cuts, joined_bounds, n_early_rows, put_codes
from ..fine_codes import FineCuts
from ..frames import UNSTABLE_ROWS
from ..given import CodedTableWithGiven, GivenCoder, reader_of
from ..named_columns import Arguments
from ..sharded.shards import Display
from .batches import Coded, Coding, Survey, Surveyed
from .opening import Opened


def read_lazy(arguments: Arguments, opened: Opened, display: Display) -> Arguments:
    """`arguments`, with its table coded and its named columns in memory."""
    source, survey = opened.source, opened.survey
    display.begin("Reading", source.n_rows)
    early, head = _early_coding(opened)
    codes = np.zeros((len(survey.features), source.n_rows), np.uint8)
    parts, start = [], 0
    for part, coded in source.map(partial(_survey_and_code, survey, early)):
        rows = _rows_from(start, part.n_rows, source.n_rows)
        codes[list(early.cuts), rows], start = coded.codes, rows.stop
        parts.append(part)
        display.advance(part.n_rows)
    sample = _joined_samples(parts)
    if start != source.n_rows or not np.array_equal(early.of_shifted(head), early.of_shifted(sample[: len(head)])):
        raise ValueError(UNSTABLE_ROWS)
    columns = pd.concat([part.others for part in parts], ignore_index=True)
    taken = opened.roles.take(columns if opened.index is None else columns.set_axis(opened.index))
    table = _coded(opened, parts, sample, codes, early, display)
    return arguments._replace(X=replace(table, index=opened.index), **taken)


def _early_coding(opened: Opened) -> tuple[Coding, pd.DataFrame]:
    """The cuts of the sample's first rows, and those rows. Columns that keep these cuts need no second pass."""
    survey, n_early = opened.survey, n_early_rows(len(opened.survey.sample_rows))
    if not opened.codes_early:
        return Coding(survey=survey, forms={}, cuts={}), pd.DataFrame()
    parts, n_sampled = [], 0
    for part in opened.source.map(survey):
        parts.append(part)
        if (n_sampled := n_sampled + len(part.sample)) >= n_early:
            break
    head = _joined_samples(parts)[:n_early]
    read = survey.reader(head, {})
    ordered = (position for position in range(len(survey.features)) if position not in survey.text)
    cuts = {position: early_cuts(np.array(read(position), ndmin=2))[0][0] for position in ordered}
    return Coding(survey=survey, forms={}, cuts=cuts), head


def _survey_and_code(survey: Survey, coding: Coding, batch: pd.DataFrame, start: int) -> tuple[Surveyed, Coded]:
    return survey(batch, start), coding(batch, start)


def _joined_samples(parts: list[Surveyed]) -> pd.DataFrame:
    return pd.concat([part.sample for part in parts if len(part.sample)], ignore_index=True)


def _rows_from(start: int, n_rows: int, n_in_table: int) -> slice:
    if start + n_rows > n_in_table:
        raise ValueError(UNSTABLE_ROWS)
    return slice(start, start + n_rows)


def _coded(
    opened: Opened, parts: list[Surveyed], sample: pd.DataFrame, codes: Integers, early: Coding, display: Display
) -> CodedTable:
    """After the first pass, which has filled `codes` with those of the `early` coding."""
    survey = opened.survey
    levels = {position: _joined([part.levels.pop(position) for part in parts]) for position in sorted(survey.text)}
    text, sample = opened.read_text(sample, {own: np.bincount(joined + 1)[1:] for own, joined in levels.items()})
    levels = {position: joined for position, joined in levels.items() if position not in text.forms}
    binner = opened.binner(sample, joined_bounds([part.bounds for part in parts]), text)
    parts.clear()

    rules = {position: Levels.of(joined, pd.RangeIndex(joined.max() + 1)) for position, joined in levels.items()}
    binned = replace(binner, rules=dict(rules)).empty(opened.source.n_rows)._replace(codes=codes)
    for position, rule in rules.items():
        joined = levels.pop(position)
        binned.binner.rules[position] = with_names(rule, joined[survey.sample_rows], sample.iloc[:, position])
        put_codes(binned, position, rule.of_codes(joined, pd.RangeIndex(joined.max() + 1)))
    coding = opened.coding(binner, text)
    if opened.is_fine:
        coding = replace(coding, fine=FineCuts.fit(sample, binned))
        binned = binned._replace(fine=np.zeros_like(codes), binner=replace(binned.binner, fine=coding.fine))
    table = opened.coded_table(binned, sample, survey.sample_rows, text)

    changed = {
        position: cuts
        for position, cuts in coding.cuts.items()
        if not np.array_equal(cuts, early.cuts.get(position, ()), equal_nan=True)
        or opened.is_fine
        or position in opened.given  # Their values are read again, and their codes show that the order is the same.
    }
    return _after_second_pass(opened, table, replace(coding, cuts=changed), display)


def _after_second_pass(opened: Opened, table: CodedTable, coding: Coding, display: Display) -> CodedTable:
    """It reads only the columns that still need their codes, and those whose values a test with given ones needs."""
    binned, n_rows, coded = table.binned, opened.source.n_rows, list(coding.cuts)
    of_sample, coder, given = coding.of_shifted(table.sample), None, None
    if opened.given:
        coder = GivenCoder.fit(reader_of(table.sample), binned.take_rows(table.sample_rows), opened.given)
        coding, given = replace(coding, kept_as_values=coder.positions), coder.empty(n_rows)
    if coding.names:
        start = 0
        display.begin("Binning", n_rows)
        for codes, fine, values in opened.source.map(coding, coding.names):
            rows = _rows_from(start, codes.shape[1], n_rows)
            binned.codes[coded, rows], start = codes, rows.stop
            if binned.fine is not None and fine is not None:
                binned.fine[coded, rows] = fine
            if coder is not None and given is not None:
                given.put(rows, coder(values.__getitem__, binned.take_rows(rows)))
            display.advance(codes.shape[1])
        if start != n_rows or not np.array_equal(binned.codes[:, table.sample_rows][coded], of_sample):
            raise ValueError(UNSTABLE_ROWS)
    return table if given is None else CodedTableWithGiven.of(table, given)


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
