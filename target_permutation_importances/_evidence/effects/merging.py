"""From a column's codes to its readable bins. The target has no say, so the bins' intervals are honest."""

import numpy as np
import pandas as pd

from ..._data.binned import Binned, CodedTable
from ..._data.binning import Levels
from ..._data.features import column_of
from ..._data.ordered_values import as_floats, kind_of
from ..._data.readable_bins import Bins
from ..._data.sparse_binning import SparseBinned
from ..._data.text.labels import level_name
from ..._utils.arrays import Floats, Integers, Table

_FEW_VALUES = 10  # So many keep a bin each, however few the rows.
_FEWEST_ROWS_OF_A_NAME = 10  # Among many levels. A rarer one shows nothing, and may name a person.


def readable_bins(
    X: Table, binned: Binned | SparseBinned, position: int, rows: Floats, most: int
) -> tuple[Bins, Integers]:
    """The bins, and which of them each code belongs to. `rows` has each code's count."""
    if isinstance(binned, SparseBinned):
        starts, has_few_values = _starts_of_sparse(binned, position)
        return _of_values("number", starts, rows, most, has_few_values, binned.has_missing[position])
    binner = binned.binner
    rule = binner.rules.get(position)
    if isinstance(rule, Levels):
        dtype = X.dtypes.iloc[position] if isinstance(X, pd.DataFrame) else None
        return _of_levels(rule, rows, list(dtype.categories) if getattr(dtype, "ordered", False) else None)  # type: ignore[union-attr]
    zone = None
    if rule is None:
        is_flag = not isinstance(X, CodedTable) and len(rows) == 2 and column_of(X, position).dtype == bool
        kind = X.kinds[position] if isinstance(X, CodedTable) else "flag" if is_flag else "number"
        starts = np.r_[binner.lowest[position], binner.cuts[position, : len(rows) - 1]]
    else:
        kind, zone = kind_of(pd.Series(rule.cuts)), getattr(rule.cuts, "tz", None)
        starts = np.r_[
            as_floats(pd.Series(rule.lowest)) if len(rule.lowest) else np.nan, as_floats(pd.Series(rule.cuts))
        ]
    return _of_values(kind, starts, rows, most, not np.isnan(starts[0]), binned.has_missing[position], zone)


def _starts_of_sparse(binned: SparseBinned, position: int) -> tuple[Floats, bool]:
    stored = slice(binned.bounds[position], binned.bounds[position + 1])
    values, codes = (
        np.append(binned.stored_values[stored], 0),
        np.append(binned.stored_codes[stored], binned.zero_bin[position]),
    )
    starts = np.full(binned.n_bins[position], np.nan)
    np.fmin.at(starts, codes, values)
    return starts, bool(((values == starts[codes]) | np.isnan(values)).all())


def _of_values(
    kind: str, starts: Floats, rows: Floats, most: int, has_few_values: bool, has_missing: bool, zone: object = None
) -> tuple[Bins, Integers]:
    """`starts` has each code's least value. Neighbours are merged to about equal numbers of rows."""
    codes = np.flatnonzero((rows > 0) & (np.arange(len(rows)) >= has_missing))
    merged = np.arange(len(codes))
    if len(codes) > max(most, _FEW_VALUES * has_few_values):
        middles = rows[codes].cumsum() - rows[codes] / 2
        merged = (middles * most / rows[codes].sum()).astype(np.int64)
    is_first = np.diff(merged, prepend=-1) > 0
    firsts, lasts = codes[is_first], codes[np.roll(is_first, -1)]
    bins = Bins(
        kind=kind,
        edges=starts[firsts[1:]],
        ends=np.column_stack([starts[firsts], starts[lasts]]) if has_few_values and len(codes) else None,
        zone=getattr(zone, "key", None) or getattr(zone, "zone", None),
    )
    bin_of_code = np.full(len(rows), bins.count - 1)
    bin_of_code[codes] = is_first.cumsum() - 1
    return bins, bin_of_code


def _of_levels(rule: Levels, rows: Floats, declared: list[object] | None) -> tuple[Bins, Integers]:
    """The commonest levels by name, in their declared order if they have one."""
    codes = rule.numbers[:-2]
    named = np.flatnonzero((rows[codes] > 0) & rule.known.notna())
    shown = named[np.argsort(-rows[codes[named]], kind="stable")]
    if len(shown) > _FEW_VALUES:
        shown = shown[rows[codes[shown]] >= _FEWEST_ROWS_OF_A_NAME][: _FEW_VALUES - 1]
    if declared is not None:
        shown = shown[np.argsort(pd.Index(declared, dtype=object).get_indexer(rule.known[shown]))]
    names = [level_name(level) for level in rule.known[shown]]
    bins = Bins(kind="levels", names=list(dict.fromkeys(names)))
    bin_of_code = np.full(len(rows), bins.n_valued)
    if rule.has_missing:
        bin_of_code[rule.numbers[-1]] = bins.count - 1
    bin_of_code[codes[shown]] = [bins.names.index(name) for name in names]
    return bins, bin_of_code
