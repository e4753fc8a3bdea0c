"""What is settled about a lazy table before it is read, and between its two passes."""

from collections.abc import Iterable
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Integers, Label, UserData
from ..binned import Binned, CodedTable
from ..binning import Binner, bounds_of, find_cuts, sampled_cuts, with_bounds
from ..codes import value_codes
from ..frames import stored_index
from ..meanings import Meaning
from ..named_columns import Arguments, names_in
from ..ordered_values import as_floats
from ..sharded.examples import sampled_rows
from ..target import check_aligned
from ..text.columns import read_sampled
from ..text.findings import TextFindings
from ..units import positions_of
from .batches import Coding, Survey
from .sources import Source, open_source


@dataclass(frozen=True)
class Roles:
    """The columns that the per-row arguments name."""

    names: dict[str, list[Label]]  # By argument
    categories: list[Label]  # Batches with other levels lose that type when they are joined.

    @property
    def columns(self) -> list[Label]:
        return list(dict.fromkeys(name for names in self.names.values() for name in names))

    def take(self, frame: pd.DataFrame) -> dict[str, UserData]:
        frame = frame[self.columns].astype(dict.fromkeys(self.categories, "category"))
        return {role: frame[names if len(names) > 1 else names[0]] for role, names in self.names.items()}


@dataclass(frozen=True, kw_only=True)
class Opened:
    source: Source
    meanings: list[Meaning]  # Per feature
    survey: Survey
    roles: Roles
    index: pd.Index | None  # The rows' labels, if a pandas input must match them
    given: list[int]  # Positions among the features
    is_for_scan: bool  # The forest's bins are part of its checkpoints, and come from the whole sample.
    is_fine: bool  # The method needs fine codes too.

    def read_text(self, sample: pd.DataFrame, sizes: dict[int, Integers]) -> tuple[TextFindings, pd.DataFrame]:
        """What the text columns are, given the sizes of their levels in all rows. And the sample, read."""
        text, sample = TextFindings(), sample.copy(deep=False)
        for position, of_levels in sorted(sizes.items()):
            is_category = self.source.schema[self.survey.features[position]] in (nw.Categorical, nw.Enum)
            column = read_sampled(sample.iloc[:, position], position, text, of_levels, is_category=is_category)
            sample.isetitem(position, as_floats(column) if position in text.forms else column.astype(object))
        text.check_is_clear()
        return text, sample

    @property
    def codes_early(self) -> bool:
        """Whether the sample's first rows may give the cuts."""
        return self.is_for_scan and len(self.survey.sample_rows) < self.source.n_rows

    def binner(self, sample: pd.DataFrame, bounds: Floats, text: TextFindings) -> Binner:
        """For the ordered columns, from what the first pass has found."""
        read, rules = self.survey.reader(sample, text.forms), []
        # A column at a time, since copies of the whole sample would raise the peak of memory.
        for position in range(len(self.survey.features)):
            if position in self.survey.text and position not in text.forms:
                rules.append(find_cuts(np.zeros((1, 1), np.float32)))
                continue
            values, of_all = read(position), bounds[:, position]
            if position in text.forms:  # The first pass knows only whether it has gaps.
                of_all = bounds_of(np.append(values, of_all[2:][np.isnan(of_all[2:])]))
            if self.codes_early:
                rules.append(sampled_cuts(np.array(values, ndmin=2), of_all[:, np.newaxis]))
                continue
            values = with_bounds(values, of_all) if len(sample) < self.source.n_rows else values
            rules.append(find_cuts(values[np.newaxis], for_scan=self.is_for_scan))
        cuts, has_missing, lowest = map(np.concatenate, zip(*rules, strict=True))
        return Binner(cuts, has_missing, lowest, {})

    def coding(self, binner: Binner, text: TextFindings) -> Coding:
        """Of all ordered columns."""
        ordered = set(range(len(self.survey.features))) - (self.survey.text - text.forms.keys())
        cuts = {position: binner.cuts[position] for position in sorted(ordered)}
        return Coding(survey=self.survey, forms=text.forms, cuts=cuts)

    def coded_table(
        self, binned: Binned, sample: pd.DataFrame, sample_rows: Integers, text: TextFindings
    ) -> CodedTable:
        meanings = [
            meaning._replace(kind=text.forms[position].kind) if position in text.forms else meaning
            for position, meaning in enumerate(self.meanings)
        ]
        return CodedTable(binned=binned, sample=sample, sample_rows=sample_rows, text=text, meanings=meanings)


def open_lazy(
    arguments: Arguments, given: Label | Iterable[Label] | None, *, is_for_scan: bool, is_fine: bool
) -> Opened:
    source = open_source(arguments.X)
    named = {role: names_in(role, getattr(arguments, role), list(source.schema)) for role in Arguments._fields[1:]}
    roles = Roles({role: names for role, names in named.items() if names}, [])
    roles.categories.extend(name for name in roles.columns if source.schema[name] in (nw.Categorical, nw.Enum))
    features = [name for name in source.schema if name not in [*roles.columns, *stored_index(arguments.X)]]
    if not source.n_rows or not features:
        raise ValueError(f"X has no {'columns' if source.n_rows else 'rows'}.")
    index = _checked_index(source, {role: getattr(arguments, role) for role, names in named.items() if not names})
    unsettled = [name for name in features if not source.schema[name].is_float()]
    head = source.head(unsettled) if unsettled else pd.DataFrame()
    meanings = [_meaning_of(source.schema[name], head[name]) if name in head else Meaning() for name in features]
    survey = Survey(
        features=features,
        text=frozenset(
            position
            for position, name in enumerate(features)
            if name in head and _is_text(name, source.schema[name], head[name])
        ),
        origins={
            name: origin
            for name, meaning in zip(features, meanings, strict=True)
            if (origin := meaning.origin) is not None
        },
        others=roles.columns,
        sample_rows=sampled_rows(source.n_rows, len(features)),
    )
    positions = [] if given is None else positions_of("given", given, features)
    return Opened(
        source=source,
        meanings=meanings,
        survey=survey,
        roles=roles,
        index=index,
        given=positions,
        is_for_scan=is_for_scan,
        is_fine=is_fine,
    )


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


def _is_text(name: Label, dtype: nw.dtypes.DType, head: pd.Series) -> bool:
    if dtype == nw.Unknown or dtype == nw.Object:
        return not value_codes(head)[2]
    if dtype.is_nested():
        raise TypeError(f"Column {name!r} holds lists, dicts or the like. Expand the column, or drop it.")
    return not (dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean)


def _meaning_of(dtype: nw.dtypes.DType, head: pd.Series) -> Meaning:
    """The first rows may all be gaps."""
    meaning = Meaning.of(head)
    if dtype in (nw.Date, nw.Datetime):
        return meaning._replace(kind="date")
    return meaning._replace(kind="duration" if dtype.is_temporal() else "flag" if dtype == nw.Boolean else meaning.kind)
