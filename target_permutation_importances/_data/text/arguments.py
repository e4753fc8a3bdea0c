"""The target, the weights, the exposure and the order, read as the columns are."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..._utils.arrays import Booleans, Integers, UserData
from ..codes import factorize
from ..frames import is_foreign, to_pandas
from ..named_columns import Arguments, title_of
from .findings import TextFindings
from .forms import Form, UnclearTextError
from .labels import GAPS, Spellings, label_key
from .reading import are_codes, find_form, is_text, read_distinct, spread_over_rows

_ROLES = ("y", "sample_weight", "exposure", "order")


@dataclass(frozen=True)
class ReadArguments:
    forms: dict[str, Form] = field(default_factory=dict)  # By role
    lines: list[str] = field(default_factory=list)  # For the printout


def read_arguments(
    arguments: Arguments, index: pd.Index | None, earlier: Mapping[str, Form]
) -> tuple[Arguments, ReadArguments]:
    """What needs no change stays the caller's own object. `index` is that of X."""
    done = ReadArguments()
    for role in _ROLES:
        given = getattr(arguments, role)
        frame = _as_frame_of_text(given)
        if frame is None:
            continue
        read = [
            _read(role, column, earlier.get(role), done) if is_text(column) else None for _, column in frame.items()
        ]
        if all(column is None for column in read):
            continue
        for position, column in enumerate(read):
            if column is not None:
                frame.isetitem(position, column)
        if index is not None and len(index) == len(frame) and not isinstance(given, pd.Series | pd.DataFrame):
            frame.index = index
        arguments = arguments._replace(**{role: frame if frame.shape[1] > 1 else frame.iloc[:, 0]})
    return arguments, done


def needs_reading(role: str, labels: pd.Series, *, is_category: bool) -> bool:
    """Whether an argument with these labels may be changed or refused."""
    if role not in _ROLES:
        return False
    distinct = factorize(labels)[1].astype(object)
    spellings = Spellings.of(distinct, np.ones(len(distinct), np.int64))
    if spellings.has_merged or spellings.has_gaps or (role != "y" and not is_category):
        return True
    try:
        return not is_category and not are_codes(labels.name, distinct) and find_form(distinct) is not None
    except UnclearTextError:
        return True


def _as_frame_of_text(given: UserData) -> pd.DataFrame | None:
    values = to_pandas(given) if is_foreign(given) else given
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        values = pd.Series(values, dtype=object)
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values).to_frame(getattr(values, "name", None)) if values.dtype.kind in "OUT" else None
    if type(values) is np.ndarray and values.dtype.kind in "OUT" and values.ndim in (1, 2):
        return pd.Series(values, dtype=object).to_frame(None) if values.ndim == 1 else pd.DataFrame(values)
    return values.copy(deep=False) if isinstance(values, pd.DataFrame) else None


def _read(role: str, column: pd.Series, earlier: Form | None, done: ReadArguments) -> pd.Series | None:
    """`None` if nothing changes."""
    title, found = title_of(role, column), TextFindings()
    codes, distinct = factorize(column)
    distinct, sizes = pd.Index(np.asarray(distinct, object), dtype=object), np.bincount(codes + 1)[1:]
    if getattr(column.dtype, "ordered", False) and role != "y":
        return None
    try:
        if role == "y" and earlier is None:
            found.consider(0, column.name, distinct, sizes, is_category=column.dtype == "category")
        if (role != "y" or earlier is not None or found.unclear) and (form := find_form(distinct, earlier)):
            found.forms[0] = form
    except UnclearTextError as doubt:
        raise ValueError(f"{title} {doubt}") from None

    if form := found.forms.get(0):
        values = read_distinct(distinct, form)
        _refuse_gaps(title, distinct, codes, values.isna().to_numpy(), f"which is no {form.kind}")
        done.forms.setdefault(role, form)
        read = spread_over_rows(_narrowed(values), codes, column)
    elif role == "y":
        is_gap = np.array([label_key(label) in GAPS for label in distinct], bool)
        _refuse_gaps(title, distinct, codes, is_gap, "which marks a gap")
        spellings = Spellings.of(distinct, sizes)
        found.note_spellings(0, spellings)
        if not spellings.has_merged:
            return None
        read = spellings.respelled(column, codes)
        read = read if column.dtype == "category" else read.astype(object)
    else:
        return None
    done.lines.extend(found.summary([role if column.name is None else column.name]))
    return read


def _narrowed(values: pd.Series) -> pd.Series:
    """The dtype that the clean column would have."""
    if values.dtype == "boolean":
        return values.astype(bool)
    is_whole = values.dtype.kind == "f" and ((values.abs() < 2**53) & (values.round() == values)).all()
    return values.astype(np.int64) if is_whole else values


def _refuse_gaps(title: str, distinct: pd.Index, codes: Integers, is_gap: Booleans, why: str) -> None:
    if is_gap.any():
        rows = np.flatnonzero(np.append(is_gap, False)[codes])
        raise ValueError(
            f"{title} is {distinct[codes[rows[0]]]!r} at position {rows[0]}, {why}. Correct or drop "
            f"{'that row' if len(rows) == 1 else f'the {len(rows):,} such rows'}."
        )
