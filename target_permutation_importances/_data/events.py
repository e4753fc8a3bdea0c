"""Counts with an exposure, and durations with a flag for the event: checked, as arrays."""

import numpy as np
import pandas as pd

from .._utils.arrays import Array, Booleans, Floats, UserData
from .features import Features
from .named_columns import title_of
from .notices import Notice
from .target import Target, as_flags, per_row

_FEWEST_DISTINCT_TIMES = 5


def as_amounts(title: str, values: Array, what: str) -> Floats:
    """Numbers from 0 up. Spans of time count in years."""
    if values.ndim != 1:
        raise ValueError(f"{title} must be one column of {what}; its shape is {values.shape}.")
    column = pd.Series(values).infer_objects()
    if column.dtype.kind == "M":
        raise ValueError(f"{title} holds dates, but must hold {what}. Subtract each row's date of entry.")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=365.25)
    numbers = np.array(pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan))
    for is_bad, fault in ((~np.isfinite(numbers), "missing, infinite or text"), (numbers < 0, "negative")):
        if is_bad.any():
            raise ValueError(
                f"{title} must hold {what}, but is {fault} in {is_bad.sum():,} of its rows, first at position "
                f"{is_bad.argmax()}. Correct those rows, or drop them."
            )
    return numbers


def as_counts(y: UserData, target: Target, exposure: UserData, features: Features) -> tuple[Target, Floats]:
    y_title, title = title_of("y", y), title_of("exposure", exposure)
    counts = as_amounts(y_title, target.values, "counts")
    exposures = as_amounts(title, per_row(title, exposure, features), "exposures")
    if (is_impossible := (counts > 0) & (exposures == 0)).any():
        raise ValueError(
            f"{title} is 0 in {is_impossible.sum():,} of the rows in which {y_title} has events, first at position "
            f"{is_impossible.argmax()}. Give those rows their exposure, or drop them."
        )
    if not (counts.any() or features.is_part):
        raise ValueError(f"{y_title} has no events: every count is 0. Check that it is the right column.")
    return Target(counts, (False,)), exposures


def as_survival(y: UserData, target: Target, event: UserData, features: Features) -> tuple[Target, Booleans]:
    times = as_amounts(title_of("y", y), target.values, "durations")
    flags = as_flags("event", event, features)
    if not (flags.any() or features.is_part):
        title = title_of("event", event)
        raise ValueError(f"{title} has no events: every row is censored. Check that it is the right column.")
    return Target(times, (False,)), flags


def is_records(y: UserData) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def split_records(records: Array) -> tuple[Array, Array]:
    """scikit-survival's form: the times, and the flags."""
    fields = [records[name] for name in records.dtype.names or ()]
    if len(fields) != 2 or sum(field.dtype.kind == "b" for field in fields) != 1:
        raise ValueError(
            f"y has the fields {records.dtype.names}, but a survival target has a boolean one for the event and one "
            "for the time. Pass the time as y, and the flag as event."
        )
    time, flag = sorted(fields, key=lambda field: field.dtype.kind == "b")
    return time, flag


def as_records(times: Floats, is_event: Booleans) -> Array:
    records = np.empty(len(times), [("event", bool), ("time", np.float64)])
    records["event"], records["time"] = is_event, times
    return records


def survival_notices(target: Target) -> list[Notice]:
    """For a user's model, which says by itself that two outputs are meant."""
    message = (
        "y looks like a time and a flag for an event, but is tested as two outputs. A column that changes "
        "only the follow-up then gets accepted. For survival, pass the time as y, and the flag as event=."
    )
    return [Notice("survival", [], message)] if _is_time_and_flag(target) else []


def refuse_time_and_flag(target: Target) -> None:
    if _is_time_and_flag(target):
        raise ValueError(
            "y looks like a time and a flag for an event. For survival, pass the time as y, and the flag as event=. To "
            "test them as two outputs, pass task='regression'."
        )


def _is_time_and_flag(target: Target) -> bool:
    if target.values.shape[1:] != (2,):
        return False
    columns = [pd.Series(column).infer_objects() for column in target.values.T]
    for time, flag in (columns, columns[::-1]):
        is_time = time.dtype.kind in "iufm" and (time >= 0 * time).all() and time.nunique() >= _FEWEST_DISTINCT_TIMES
        if is_time and flag.dtype.kind in "biuf" and set(flag) == {0, 1}:
            return True
    return False
