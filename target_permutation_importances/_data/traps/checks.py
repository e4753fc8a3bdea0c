"""Run the checks, and word what they find."""

import numpy as np
from scipy import special

from ..._utils.arrays import Floats, Integers, Label
from ..._utils.text import listed
from ..dataset import Dataset
from ..encoded_target import Output
from ..notices import Notice
from .groups import find_grouping
from .leaks import find_leaks
from .odd_rows import find_odd_rows
from .order import find_row_numbers, find_series, find_shared_swings, is_serial, is_sorted_by_target
from .repeats import share_of_copies
from .sample import Sample, draw_sample
from .windows import find_windows

_FEWEST_ROWS = 40


def find_traps(
    dataset: Dataset, outputs: list[Output], shuffle: str, *, unfair_weights: Floats | None = None
) -> list[Notice]:
    """`unfair_weights` break the method if they depend on a column."""
    is_within = shuffle == "within_groups"
    sample = draw_sample(dataset, outputs, along_groups=is_within) if dataset.n_rows >= _FEWEST_ROWS else None
    if sample is None:
        return []
    is_sorted = is_sorted_by_target(sample)
    series = sample.names(find_series(sample, is_sorted)) if shuffle == "rows" else []
    notices = _giveaways(sample, is_sorted, is_series=bool(series)) + _odd_rows(dataset, outputs[0])
    known = [label for notice in notices for label in notice.columns]
    if windows := [label for label in sample.names(find_windows(dataset, sample, outputs[0])) if label not in known]:
        message = (
            f"Possible leak: {listed(windows)} is computed from the target in the same row and in the rows before it. "
            "If it is a rolling mean or the like, shift it by one row."
        )
        notices.append(Notice("leak", windows, message))
    is_panel = shuffle == "circular" and dataset.groups is not None
    # Between groups, copies move together. Within them, rows share most columns by design.
    if shuffle != "between_groups" and (share := share_of_copies(dataset, is_strict=is_within or is_panel)):
        message = (
            f"At least {share:.0%} of the rows are copies of other rows, as after a bootstrap, oversampling or a join. "
            "Copies count as new evidence, so noise gets accepted. Drop them, or pass their counts as sample_weight."
        )
        notices.append(Notice("repeated_rows", [], message))
    elif shuffle == "rows":  # Copies would also look like groups, or like a series.
        notices += _dependence(sample, series)
    elif is_within and dataset.groups is not None:
        notices += _series_in_groups(sample.by_group(dataset.groups))
    elif shuffle == "circular" and not is_panel:
        notices += _swings(sample, dataset.periods)
    if unfair_weights is not None:
        notices += _weighted_columns(sample, unfair_weights[sample.rows])
    return notices


def _giveaways(sample: Sample, is_sorted: bool, *, is_series: bool) -> list[Notice]:
    notices = []
    is_counter = find_row_numbers(sample) if is_sorted else np.zeros(len(sample.labels), bool)
    if leaks := sample.names(find_leaks(sample) & ~is_counter):
        message = (
            f"Possible leak: {listed(leaks)} alone all but gives the target away. If it is computed from the target, "
            "or only known afterwards, drop it."
        )
        notices.append(Notice("leak", leaks, message))
    if not is_series and (counters := sample.names(is_counter)):
        message = (
            f"The rows are sorted by the target, and {listed(counters)} follows the order of the rows. If it is a row "
            "number or a date of entry, it only seems to matter: drop it."
        )
        notices.append(Notice("row_order", counters, message))
    return notices


def _odd_rows(dataset: Dataset, target: Output) -> list[Notice]:
    rows = find_odd_rows(dataset, target)
    message = (
        f"{len(rows):,} rows lie far from all others in the target and in most columns, as totals or a placeholder do. "
        f"Their targets are {listed(target.values.iloc[rows].unique().tolist())}. Such rows make noise look "
        "important: drop them."
    )
    return [Notice("odd_rows", [], message)] if len(rows) else []


def _dependence(sample: Sample, series: list[Label]) -> list[Notice]:
    grouping = find_grouping(sample)
    if grouping is not None and series:
        # Groups that lie together look like a series, and the months of a series look like groups.
        if not is_serial(sample, grouping.within(sample.target_ranks)):
            series = []
        elif not grouping.has_constant:
            grouping = None
    notices = []
    if series:
        message = (
            f"Each row resembles the one before, in the target and in {listed(series)}. Such columns get accepted "
            "whether or not they matter. For rows in time order pass shuffle='circular'; for rows that lie in groups, "
            "shuffle='between_groups' and groups."
        )
        notices.append(Notice("time_order", series, message))
    if grouping is not None:
        name, clustered = sample.labels[grouping.position], sample.names(grouping.is_clustered)
        message = (
            f"Rows with the same {name!r} resemble each other, in the target and in {listed(clustered)}. Such columns "
            f"get accepted whether or not they matter. Pass groups=X[{name!r}], with shuffle='between_groups' or "
            "'within_groups'."
        )
        notices.append(Notice("groups", [name, *clustered], message))
    return notices


def _series_in_groups(sample: Sample) -> list[Notice]:
    series = sample.names(find_series(sample, is_sorted=False))
    message = (
        f"Inside its group, each row resembles the one before, in the target and in {listed(series)}. Such columns "
        "get accepted whether or not they matter. For a panel, pass shuffle='circular' with groups, and the time as "
        "order."
    )
    return [Notice("time_order", series, message)] if series else []


def _swings(sample: Sample, times: Integers | None) -> list[Notice]:
    in_order = np.argsort(sample.rows if times is None else times[sample.rows], kind="stable")
    columns = sample.names(find_shared_swings(sample, in_order))
    message = (
        f"The target and {listed(columns)} are ruled by a few long swings, such as a trend or a season. No rotation "
        "tells a real link from a chance match of those. Use changes from the last row, or from the last season."
    )
    return [Notice("time_order", columns, message)] if columns else []


def _weighted_columns(sample: Sample, weights: Floats) -> list[Notice]:
    if weights.std() < 0.1 * weights.mean():
        return []
    counts, sums = sample.sums_by_bin((weights - weights.mean()) / weights.std())
    squares = (sums**2 / np.maximum(counts, 1)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    is_tied = (special.chdtrc(freedom, squares) * len(squares) < 1e-4) & (squares - freedom > 0.02 * len(weights))
    columns = sample.names(is_tied)
    message = (
        f"The weights depend on {listed(columns)}, and no shadow shares that, so the shadow test accepts such columns "
        "too often. Call select without model, n_trials and importance: the default allows for it."
    )
    return [Notice("weights", columns, message)] if columns else []
