"""Rows that are no observations: totals, or a code such as -9999 for a target that is not known.

Where arithmetic or the code leaves no doubt, they are left out. Where they might be real, the call is refused.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import Floats, Integers, Label
from .._utils.text import counted, listed
from .binned import CodedTable
from .dataset import Dataset
from .encoded_target import Output, split_outputs
from .features import stretches, take_rows
from .few_rows import FEWEST_ROWS_SHOWN
from .text.labels import GAPS_AMONG_VALUES, label_key
from .text.reading import is_text
from .totals import beyond_a_gap, find_totals, is_beyond_any_tail, starts_with_subtotals

_FEWEST_ROWS = 20
_NINES = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?")
_MOST_CODES_AT_AN_END = 3
_GAP_OF_NINES = 2  # Times the distance from the other values' middle to their end
_SHARE_OF_COLUMNS, _FEWEST_COLUMNS, _MOST_COLUMNS = 0.6, 2, 200
_ROWS_TO_COMPARE = 500
_GAP_OF_A_CODE = 10  # Times the range of the other values
_LIGHT_TAILS = 12  # That range, in their standard deviations
_ROWS_OF_A_REAL_CLASS = 10
_SHARE_OF_A_CAP = 0.1


def without_stray_rows(dataset: Dataset, task: str = "auto") -> tuple[Dataset, Integers | None]:
    """The other rows, and their positions unless that is all of them."""
    if task == "auto":
        _refuse_stray_labels(dataset)
    is_kept, lines = np.ones(dataset.n_rows, bool), []
    for values in _numeric_outputs(dataset):
        for find in (_nines, find_totals):
            kept = np.flatnonzero(is_kept)
            if len(rows := kept[find(values if len(kept) == len(values) else values[kept])]):
                cause = _cause_of_nines(values, rows) if find is _nines else "the sum of other rows"
                is_kept[rows] = False
                lines.append(f"Left out: {counted(len(rows), 'row')} in which y is {cause}, {_where(dataset, rows)}")
        _refuse_far_rows(dataset, values, np.flatnonzero(is_kept))
    if not lines:
        return dataset, None
    kept = np.flatnonzero(is_kept)
    return replace(dataset.only(kept), left_out=tuple(lines)), kept


def may_have_stray_rows(examples: Dataset, task: str) -> bool:
    """From some rows of a table: its first ones, and the extremes of its target."""
    if task == "auto" and any(_stray_labels(values) for values in _outputs_of_text(examples)):
        return True
    return any(
        len(_nines(values)) or is_beyond_any_tail(values, beyond_a_gap(values)) or starts_with_subtotals(values)
        for values in _numeric_outputs(examples)
    )


def _numeric_outputs(dataset: Dataset) -> list[Floats]:
    """A duration counts by its rank, and 9999 may stand for one that has not ended."""
    if dataset.event is not None or dataset.target.values.dtype.names or dataset.n_rows < _FEWEST_ROWS:
        return []
    outputs = split_outputs(dataset.target, "classification")
    return [values.to_numpy(np.float64) for values, _ in outputs if values.dtype.kind in "iuf"]


def _where(dataset: Dataset, rows: Integers) -> str:
    positions = rows if dataset.is_kept is None else np.flatnonzero(dataset.is_kept)[rows]
    return f"at position{'s' * (len(rows) > 1)} {listed(positions.tolist())}"


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}") is not None


def _nines(values: Floats) -> Integers:
    """The rows whose value is all nines, and far beyond the others or the only one of its sign."""
    codes: list[float] = []
    for sign in (-1, 1):
        rest = values
        at_this_end: list[float] = []
        while len(at_this_end) < _MOST_CODES_AT_AN_END and len(rest) >= _FEWEST_ROWS:
            if not _is_nines(extreme := float(rest.max() if sign > 0 else rest.min())):
                break
            at_this_end.append(extreme)
            rest = rest[rest != extreme]
            if len(rest) >= _FEWEST_ROWS and _stands_apart(sign * extreme, sign * rest, is_lowest=sign < 0):
                codes += at_this_end
    return np.flatnonzero(np.isin(values, codes)) if codes else np.empty(0, np.int64)


def _cause_of_nines(values: Floats, rows: Integers) -> str:
    """A cap or a top price is positive, and can be common."""
    codes = ", ".join(f"{code:.10g}" for code in np.unique(values[rows]))
    if np.count_nonzero(values[rows] > 0) > _SHARE_OF_A_CAP * len(values):
        raise ValueError(
            f"y is {codes} in {len(rows) / len(values):.0%} of the rows, far from all other values. If that is a code "
            "for a gap, drop those rows. If it is real, such as a cap, pass the ranks of y, or add 1 to it."
        )
    return f"a code for a gap ({codes})"


def _stands_apart(extreme: float, rest: Floats, *, is_lowest: bool) -> bool:
    """Both are turned so that the extreme is the largest."""
    nearest, middle = rest.max(), np.median(rest)
    if np.ptp(rest) == 0 or (abs(nearest) % 10 == 9 and abs(middle) % 10 == 9):  # A class, or prices
        return False
    reach = nearest - (middle if nearest > middle else rest.min())
    return bool(extreme - nearest > _GAP_OF_NINES * reach or (is_lowest and nearest <= 0))


def _outputs_of_text(dataset: Dataset) -> list[pd.Series]:
    if dataset.target.values.dtype.kind not in "OU":
        return []
    return [values for values, _ in split_outputs(dataset.target, "classification") if is_text(values)]


def _stray_labels(labels: pd.Series) -> list[Label]:
    """Rare markers, and any label of one row beside two classes."""
    sizes = labels.value_counts()
    rare = sizes[sizes < FEWEST_ROWS_SHOWN]
    n_real = np.count_nonzero(sizes >= _ROWS_OF_A_REAL_CLASS)
    has_two_classes = n_real == len(sizes) - len(rare) == 2
    return [
        label
        for label, size in rare.items()
        if (size == 1 and has_two_classes) or (n_real and label_key(label) in GAPS_AMONG_VALUES)
    ]


def _refuse_stray_labels(dataset: Dataset) -> None:
    for labels in _outputs_of_text(dataset):
        if strays := _stray_labels(labels):
            where = _where(dataset, np.flatnonzero(labels.isin(strays)))
            raise ValueError(
                f"y has the stray label {listed(strays)} {where}. Correct or drop such rows. If it is a class, pass "
                "task='classification' or a classifier."
            )


def _refuse_far_rows(dataset: Dataset, values: Floats, kept: Integers) -> None:
    """Rows far beyond the others in the target and in most columns: totals whose other rows are not all here."""
    values = values if len(kept) == len(values) else values[kept]
    far = beyond_a_gap(values)
    if sparse.issparse(dataset.table) or not is_beyond_any_tail(values, far):
        return
    others = kept[np.setdiff1d(stretches(len(kept), _ROWS_TO_COMPARE), far)]
    is_far = _are_far_columns(dataset, kept[far[:_ROWS_TO_COMPARE]], others)
    if is_far.sum() >= max(_SHARE_OF_COLUMNS * len(is_far), _FEWEST_COLUMNS):
        raise ValueError(
            f"{counted(len(far), 'row')}, {_where(dataset, kept[far])}: far from all others in y, and far or "
            "blank in most columns, as totals or placeholders are. They would make noise look important. Drop "
            "them, or give them a sample_weight of 0. If they are real, pass the ranks or the logarithm of y."
        )


def _are_far_columns(dataset: Dataset, rows: Integers, others: Integers) -> pd.Series:
    X = dataset.table
    if isinstance(X, CodedTable):  # Only its codes are left, whose outermost hold the far values.
        is_number = np.array([meaning.kind == "number" for meaning in X.meanings]) & X.binned.is_ordered
        codes, first, last = X.binned.take_rows(rows).codes.T, X.binned.has_missing, X.binned.n_bins - 1
        return pd.Series(((codes <= first) | (codes == last)).mean(axis=0)[is_number] > 0.5)
    odd, usual = (pd.DataFrame(take_rows(X, part)) for part in (rows, others))
    positions = np.flatnonzero([dtype.kind in "iuf" for dtype in usual.dtypes])[:_MOST_COLUMNS]
    odd, usual = (pd.DataFrame(own.iloc[:, positions].to_numpy(np.float64, na_value=np.nan)) for own in (odd, usual))
    middle = usual.median()
    is_blank = (odd.isna().mean() > 0.5) & usual.notna().all()
    return is_blank | ((odd - middle).abs().median() > (usual - middle).abs().max())


def refuse_lone_value(dataset: Dataset, outputs: list[Output], *, has_all_rows: bool) -> None:
    """For a question about the mean, which one far whole number would decide. A heavy tail is no such value."""
    for output in (output for output in outputs if output.values.dtype.kind in "iuf"):
        values = output.values.to_numpy(np.float64)
        rows = beyond_a_gap(values)
        if dataset.weights is not None:  # A rate is often huge where its weight is tiny, and then decides nothing.
            pulls = (values / 2 - np.median(values / 2)) * (dataset.weights / dataset.weights.max())
            rows = np.intersect1d(rows, beyond_a_gap(pulls))
        if len(rows) == 0 or np.ptp(values[rows]) or values[rows[0]] % 1:
            continue
        rest = np.delete(values, rows)
        is_alone = abs(values[rows[0]] - np.median(rest)) > _GAP_OF_A_CODE * np.ptp(rest)
        if is_alone and np.ptp(rest) < _LIGHT_TAILS * rest.std():
            where = _where(dataset, rows) if has_all_rows else "in some rows"
            raise ValueError(
                f"y is {output.values.iloc[rows[0]]} {where}, which is far from all other values, as a code for a gap "
                "is. The question is about the mean of y, and such a row would decide it. Drop it, or give it a "
                "sample_weight of 0."
            )
