"""Run the checks, and word what they find."""

import numpy as np
from scipy import special

from ..._utils.arrays import Floats, Label
from ..._utils.text import listed
from ..notices import Notice
from ..structure.copies import share_of_copies
from ..structure.rows import Structure
from .lags import follow_changes, is_like_the_last
from .leaks import find_leaks
from .sample import Sample
from .windows import find_windows

_FEWEST_INDEPENDENT_ROWS = 12


def find_traps(structure: Structure, unfair_weights: Floats | None = None) -> list[Notice]:
    """`unfair_weights` break the method if they depend on a column."""
    dataset, outputs, look = structure.inspection.dataset, structure.inspection.outputs, structure.inspection.first
    if look is None:
        return []
    sample, harmless = look.sample, [*structure.counters, *structure.names("groups"), *structure.names("order")]
    leaks = [label for label in sample.names(find_leaks(sample)) if label not in harmless]
    if leaks and structure.shuffle.kind == "circular":
        leaks = follow_changes(dataset, outputs, structure.in_order_of_inspection(), leaks)
    elif leaks and is_like_the_last(sample):
        leaks = follow_changes(dataset, outputs, np.arange(dataset.n_rows), leaks)
    notices = []
    if leaks:
        message = (
            f"Possible leak: {listed(leaks)} alone all but gives the target away. If it is computed from the target, "
            "or only known afterwards, drop it."
        )
        notices.append(Notice("leak", leaks, message))
    if windows := [
        own for own in sample.names(find_windows(dataset, sample, outputs[0])) if own not in leaks + harmless
    ]:
        message = (
            f"Possible leak: {listed(windows)} is computed from the target in the same row and in the rows before it. "
            "If it is a rolling mean or the like, shift it by one row."
        )
        notices.append(Notice("leak", windows, message))
    if unfair_weights is not None:
        notices += _weighted_columns(sample, unfair_weights[sample.rows])
    return notices


def ignored_structure(structure: Structure) -> list[Notice]:
    """For a method that goes on as if the rows were independent, though this was found."""
    found, cure = structure.found, "Call select, which allows for it by default"
    if structure.left_out or structure.has_near_copies:
        return _copies("Some of the rows repeat other rows")
    if found.is_in_time:
        message = (
            f"Each row resembles the one before, in the target and in {listed(found.affected)}. Such columns get "
            f"accepted whether or not they matter. {cure}, or pass shuffle='circular'."
        )
        return [Notice("time_order", list(found.affected), message)]
    if found.groups:
        message = (
            f"Rows with the same {listed(found.groups)} resemble each other, in the target and in "
            f"{listed(found.affected)}. Such columns get accepted whether or not they matter. {cure}, or pass groups "
            "with shuffle='between_groups'."
        )
        return [Notice("groups", [*found.groups, *found.affected], message)]
    return counter_notices(structure)


def counter_notices(structure: Structure) -> list[Notice]:
    message = (
        f"The rows are sorted, and {listed(structure.counters)} follows their order. If it is a row number or a date "
        "of entry, it only seems to matter: drop it."
    )
    return [Notice("row_order", list(structure.counters), message)] if structure.counters else []


def copy_notices(structure: Structure) -> list[Notice]:
    """Under a named shuffle. Between groups, copies move together. Within them, rows share most columns by design."""
    shuffle = structure.shuffle
    if shuffle.kind in ("rows", "between_groups") or structure.inspection.first is None:
        return []
    share = share_of_copies(structure.inspection.dataset, is_strict=shuffle.groups is not None)
    return _copies(f"At least {share:.0%} of the rows are copies of other rows") if share else []


def _copies(finding: str) -> list[Notice]:
    message = (
        f"{finding}, as after a bootstrap, oversampling or a join. Copies count as new evidence, so noise gets "
        "accepted. Drop them, or pass their counts as sample_weight."
    )
    return [Notice("repeated_rows", [], message)]


def swing_notices(structure: Structure) -> list[Notice]:
    """For a method that rotates one series."""
    columns = swinging_columns(structure, _FEWEST_INDEPENDENT_ROWS)
    message = (
        f"The target and {listed(columns)} are ruled by a few long swings, such as a trend or a season. No rotation "
        "tells a real link from a chance match of those. Call select without a model, which rotates nothing."
    )
    return [Notice("time_order", columns, message)] if columns else []


def swinging_columns(structure: Structure, fewest: int) -> list[Label]:
    """Columns that move with so few of the target's waves that a chance match is as good as a real one.

    This is Bartlett's (1935) number of independent rows behind a correlation, from the two spectra.
    """
    if structure.inspection.first is None:
        return []
    sample = structure.inspection.first.sample
    in_order = np.argsort(np.argsort(structure.in_order_of_inspection())[sample.rows])

    def shares_of_waves(ranks: Floats) -> Floats:
        power = np.abs(np.fft.rfft(ranks[:, in_order])[:, 1:]) ** 2
        return np.asarray(power / np.maximum(power.sum(axis=1, keepdims=True), 1e-30))

    overlap = shares_of_waves(sample.ranks) @ shares_of_waves(sample.target_ranks).T
    return sample.names(overlap.max(axis=1) > 2 / fewest)  # A wave has a size and a phase.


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
