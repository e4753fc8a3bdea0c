"""Read a lazy table twice: for a sample and the levels, and then for the codes."""

from collections.abc import Callable
from dataclasses import replace

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers, Label, UserData
from ..binned import CodedTable
from ..binning import Binner, Levels, put_codes
from ..features import stretches, value_codes
from ..frames import stored_index
from ..named_columns import Arguments, names_in
from ..ordered_values import as_floats
from ..target import check_aligned
from ..text_columns import TextColumns
from .batches import Coding, Survey, Surveyed, as_numbers
from .sources import Source, open_source

_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS, _FEWEST_SAMPLED_ROWS = 100_000, 10_000_000, 5000
_UNSTABLE = (
    "The table gave other rows, or another order, when it was read a second time. Sort the query, or write its "
    "result to a file and scan that."
)


def read_lazy(arguments: Arguments, expect: Callable[[int], None], advance: Callable[[int], None]) -> Arguments:
    """`arguments`, with its table coded and its named columns in memory. The functions count rows, for the display."""
    source = open_source(arguments.X)
    named = {role: names_in(role, getattr(arguments, role), list(source.schema)) for role in Arguments._fields[1:]}
    others = list(dict.fromkeys(name for names in named.values() for name in names))
    features = [name for name in source.schema if name not in [*others, *stored_index(arguments.X)]]
    if not source.n_rows or not features:
        raise ValueError(f"X has no {'columns' if source.n_rows else 'rows'}.")
    index = _checked_index(source, {role: getattr(arguments, role) for role, names in named.items() if not names})
    n_sampled = int(np.clip(_MOST_SAMPLED_CELLS // len(features), _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS))
    head = source.head()
    survey = Survey(
        features=features,
        text=frozenset(
            position for position, name in enumerate(features) if _is_text(name, source.schema[name], head[name])
        ),
        origins={name: origin for name in features if (origin := _origin(head[name])) is not None},
        others=others,
        sample_rows=stretches(source.n_rows, n_sampled),
    )

    expect(2 * source.n_rows)
    parts = []
    for part in source.map(survey):
        parts.append(part)
        advance(part.n_rows)
    if sum(part.n_rows for part in parts) != source.n_rows:
        raise ValueError(_UNSTABLE)
    columns = pd.concat([part.others for part in parts], ignore_index=True)
    columns = columns.astype({name: "category" for name in others if source.schema[name] in (nw.Categorical, nw.Enum)})
    columns = columns if index is None else columns.set_axis(index)
    taken = {role: columns[names if len(names) > 1 else names[0]] for role, names in named.items() if names}
    return arguments._replace(X=replace(_coded(source, survey, parts, advance), index=index), **taken)


def _checked_index(source: Source, per_row: dict[str, UserData]) -> pd.Index | None:
    """Refuse values that cannot pair with the rows. The table's index is read only if one of them has its own."""
    for role, values in per_row.items():
        if hasattr(values, "__len__") and len(values) != source.n_rows:
            raise ValueError(f"X has {source.n_rows} rows, but {role} has {len(values)}. Give one entry per row.")
    labelled = {role: values for role, values in per_row.items() if isinstance(values, pd.Series | pd.DataFrame)}
    index = source.index() if labelled else None
    if index is not None:
        for role, values in labelled.items():
            check_aligned(role, index, values.index)
    return index


def _origin(head: pd.Series) -> object:
    """A value of the column, if it has huge whole numbers or times that are nanoseconds apart."""
    if head.dtype.kind not in "iuM" or len(present := head.dropna()) == 0:
        return None
    if head.dtype.kind == "M":
        is_fine = any(getattr(time, "nanosecond", 0) for time in present)  # Dates have none.
    else:
        is_fine = abs(int(present.iloc[0])) > 2**52
    return present.iloc[0] if is_fine else None


def _is_text(name: Label, dtype: nw.dtypes.DType, head: pd.Series) -> bool:
    if dtype == nw.Unknown or dtype == nw.Object:
        return not value_codes(head)[2]
    if dtype.is_nested():
        raise TypeError(f"Column {name!r} holds lists, dicts or the like. Expand the column, or drop it.")
    return not (dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean)


def _kind_of(dtype: nw.dtypes.DType, read_as: str | None) -> str:
    if dtype in (nw.Date, nw.Datetime) or read_as == "dates":
        return "date"
    return "duration" if dtype.is_temporal() else "flag" if dtype == nw.Boolean else "number"


def _coded(source: Source, survey: Survey, parts: list[Surveyed], advance: Callable[[int], None]) -> CodedTable:
    sample = pd.concat([part.sample for part in parts if len(part.sample)], ignore_index=True)
    text, levels = TextColumns({}, []), {}
    for position in sorted(survey.text):
        codes = _joined([part.levels.pop(position) for part in parts])
        text.consider(position, codes, sample.iloc[:, position])
        if position not in text.readable:
            levels[position] = codes

    sampled = as_numbers(sample, survey, text.readable)
    is_complete = len(sample) == source.n_rows
    binner = Binner.fit(sampled if is_complete else _with_bounds(sampled, parts, list(text.readable)))
    parts.clear()

    rules = {position: Levels.of(codes, pd.RangeIndex(codes.max() + 1)) for position, codes in levels.items()}
    binned = replace(binner, rules=dict(rules)).empty(source.n_rows)
    start = 0
    for codes in source.map(Coding(survey=survey, readable=text.readable, binner=binner)):
        binned.codes[:, start : start + codes.shape[1]] = codes[:, : source.n_rows - start]
        start += codes.shape[1]
        advance(codes.shape[1])
    if start != source.n_rows or not np.array_equal(
        binned.codes[:, survey.sample_rows], binner.transform(sampled).codes
    ):
        raise ValueError(_UNSTABLE)
    for position, rule in rules.items():
        codes = levels.pop(position)
        # Only the sample has the levels' names, and a level that it lacks is too rare to be shown by name.
        names = pd.Series(sample.iloc[:, position].array, codes[survey.sample_rows]).groupby(level=0).first()
        binned.binner.rules[position] = rule._replace(
            known=pd.Index(names.reindex(rule.known.astype(np.int64)), object)
        )
        put_codes(binned, position, rule(pd.Series(pd.Categorical.from_codes(codes, pd.RangeIndex(codes.max() + 1)))))
    for name, origin in survey.origins.items():  # The effects are labelled in the column's own units.
        position, shift = survey.features.index(name), as_floats(pd.Series([origin]))[0]
        binner.cuts[position] += shift
        binner.lowest[position] += shift
    return CodedTable(
        binned=binned,
        sample=sample,
        sample_rows=survey.sample_rows,
        readable=text.readable,
        untested=text.untested,
        kinds={
            position: _kind_of(source.schema[name], text.readable.get(position))
            for position, name in enumerate(survey.features)
        },
    )


def _joined(batches: list[tuple[Integers, Integers]]) -> Integers:
    """From each batch's codes and hashes, codes for the whole column, in order of appearance."""
    numbers, distinct = pd.factorize(np.concatenate([hashes for _, hashes in batches]))
    own = np.split(numbers, np.cumsum([len(hashes) for _, hashes in batches])[:-1])
    narrow = np.min_scalar_type(-len(distinct) - 2)
    return np.concatenate(
        [np.append(table, -1).astype(narrow)[codes] for table, (codes, _) in zip(own, batches, strict=True)]
    )


def _with_bounds(sampled: Floats, parts: list[Surveyed], unsurveyed: list[int]) -> Floats:
    """The sample and three more rows, so that a rare flag or a rare gap gets its bin though no sampled row has it."""
    least, greatest, gaps = np.array([part.bounds for part in parts]).transpose(1, 0, 2)
    bounds = np.array([np.fmin.reduce(least), np.fmax.reduce(greatest), gaps.min(axis=0)])
    bounds[:, unsurveyed] = np.nan
    return np.vstack([sampled, bounds.astype(sampled.dtype)])
