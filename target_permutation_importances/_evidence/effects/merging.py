"""From a column's codes to its readable bins. The target has no say, so the bins' intervals are honest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._data.binned import Binned, CodedTable
from ..._data.binning import Levels
from ..._data.dataset import Dataset
from ..._data.far_values import far_values
from ..._data.features import column_of
from ..._data.few_rows import FEWEST_ROWS_SHOWN, edge_below, hosts_by_rows
from ..._data.given import ColumnReader
from ..._data.meanings import Meaning
from ..._data.ordered_values import as_floats
from ..._data.readable_bins import Bins
from ..._data.sparse_binning import SparseBinned
from ..._data.text.labels import level_name, places_among
from ..._utils.arrays import Booleans, Floats, Integers

_FEW_VALUES = 10  # So many keep a bin each, if they have the rows to be shown.
_FEWEST_ROWS_OF_A_NAME = 10  # Among many levels, where a rarer one shows nothing


def readable_bins(
    dataset: Dataset, binned: Binned | SparseBinned, read_sample: ColumnReader, position: int, rows: Floats, most: int
) -> tuple[Bins, Integers]:
    """The bins, and which of them each code belongs to. `rows` has each code's count."""
    X = dataset.table
    meaning = X.meanings[position] if isinstance(X, CodedTable) else Meaning.of(column_of(X, position))
    rule = None if isinstance(binned, SparseBinned) else binned.binner.rules.get(position)
    if isinstance(rule, Levels):
        return _of_levels(rule, rows, meaning.declared)
    sample = read_sample(position).astype(np.float64)
    starts, has_few_values = _starts_of(binned, position, len(rows))
    if isinstance(X, np.ndarray) and X.dtype.kind in "iu":  # Such an array is binned as it is.
        meaning = meaning._replace(origin=None)
    elif meaning.kind == "date" and meaning.origin is not None:
        seconds = as_floats(pd.Series([meaning.origin]))[0]
        sample, starts, meaning = sample + seconds, starts + seconds, meaning._replace(origin=None)
    codes = np.flatnonzero((rows > 0) & (np.arange(len(rows)) >= binned.has_missing[position]))
    bins, of_filled = _of_values(
        meaning,
        starts=starts[codes],
        rows=rows[codes],
        rising=np.sort(sample[~np.isnan(sample)]),
        most=max(most, _FEW_VALUES) if has_few_values and len(codes) <= _FEW_VALUES else most,
        has_few_values=has_few_values,
    )
    bin_of_code = np.full(len(rows), bins.count - 1)
    bin_of_code[codes] = of_filled
    return bins, bin_of_code


def without_small_bins(bins: Bins, bin_of_code: Integers, rows: Floats) -> tuple[Bins, Integers]:
    """A few gaps, or a few rows of rare levels, join the nearest bin, whose label says so."""
    sizes = np.bincount(bin_of_code, rows[: len(bin_of_code)], bins.count)
    hosts = hosts_by_rows(sizes)
    guests = np.flatnonzero((sizes > 0) & (hosts != np.arange(bins.count))).tolist()
    return replace(bins, hosts={guest: int(hosts[guest]) for guest in guests}), hosts[bin_of_code]


def _starts_of(binned: Binned | SparseBinned, position: int, n_codes: int) -> tuple[Floats, bool]:
    """Each code's least value, and whether that is its only one. If not, the first code's is unknown."""
    if isinstance(binned, SparseBinned):
        return _starts_of_sparse(binned, position)
    binner = binned.binner
    if (rule := binner.rules.get(position)) is None:
        starts = np.r_[binner.lowest[position], binner.cuts[position, : n_codes - 1]]
    else:
        lowest = as_floats(pd.Series(rule.lowest)) if len(rule.lowest) else np.nan
        starts = np.r_[lowest, as_floats(pd.Series(rule.cuts))]
    return starts.astype(np.float64), not np.isnan(starts[0])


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
    meaning: Meaning, *, starts: Floats, rows: Floats, rising: Floats, most: int, has_few_values: bool
) -> tuple[Bins, Integers]:
    """From the codes that have values, and a sorted sample of those. Neighbours are merged to about equal sizes."""
    only_values = starts.copy() if has_few_values else np.full(len(starts), np.nan)
    is_far = np.zeros(len(starts), bool)
    codes_of_sample = np.searchsorted(starts[1:], rising, side="right")
    for value in far_values(rising).tolist():
        code = np.searchsorted(starts[1:], value, side="right")
        if (rising[codes_of_sample == code] == value).all():
            only_values[code], is_far[code] = value, True
    only_values[rows < FEWEST_ROWS_SHOWN] = np.nan

    is_first = _first_codes(rows, is_far, most)
    firsts, lasts = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
    ends = np.column_stack([only_values[firsts], only_values[lasts]])
    edges = [edge_below(start, rising, is_date=meaning.kind == "date") for start in starts[firsts[1:]].tolist()]
    bins = Bins(
        kind=meaning.kind,
        edges=np.array(edges, np.float64),
        ends=None if np.isnan(ends).all() else ends,
        zone=meaning.zone,
        origin=meaning.origin,
    )
    return bins, is_first.cumsum() - 1


def _first_codes(rows: Floats, is_far: Booleans, most: int) -> Booleans:
    """Which codes start a bin."""
    merged = np.arange(len(rows))
    if len(rows) > most:
        usual = rows * ~is_far
        merged = ((usual.cumsum() - usual / 2) * most / max(usual.sum(), 1)).astype(np.int64).clip(max=most - 1)
    is_first: Booleans = (np.diff(merged, prepend=-1) > 0) | is_far | np.roll(is_far, 1)
    while np.count_nonzero(is_first) > 1:
        firsts = np.flatnonzero(is_first)
        sizes = np.add.reduceat(rows, firsts)
        smallest = int(sizes.argmin())
        if sizes[smallest] >= FEWEST_ROWS_SHOWN:
            break
        before, _, after = np.r_[np.inf, sizes, np.inf][smallest : smallest + 3]
        is_first[firsts[smallest + int(after < before)]] = False
    return is_first


def _of_levels(rule: Levels, rows: Floats, declared: list[object] | None) -> tuple[Bins, Integers]:
    """The commonest levels by name, in their declared order if they have one."""
    codes = rule.numbers[:-2]
    named = np.flatnonzero((rows[codes] >= FEWEST_ROWS_SHOWN) & rule.known.notna())
    shown = named[np.argsort(-rows[codes[named]], kind="stable")]
    if len(shown) > _FEW_VALUES:
        shown = shown[rows[codes[shown]] >= _FEWEST_ROWS_OF_A_NAME][: _FEW_VALUES - 1]
    if declared is not None:
        shown = shown[np.argsort(places_among([level_name(level) for level in declared], rule.known[shown]))]
    names = [level_name(level) for level in rule.known[shown]]
    bins = Bins(kind="levels", names=list(dict.fromkeys(names)))
    bin_of_code = np.full(len(rows), bins.n_valued)
    if rule.has_missing:
        bin_of_code[rule.numbers[-1]] = bins.count - 1
    bin_of_code[codes[shown]] = [bins.names.index(name) for name in names]
    return bins, bin_of_code
