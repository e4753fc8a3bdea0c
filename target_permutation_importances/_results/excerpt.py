"""Which rows of a long table to show: the strongest, and those on both sides of each boundary."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._stats.significance import ACCEPTED, DECISIONS, GIVEN, REJECTED, TENTATIVE
from .._utils.arrays import Integers


def excerpt(decisions: Integers, most: int) -> list[int]:
    """At most so many places in a table that is sorted by decision, rising."""
    accepted, tentative, rejected, given = (
        np.flatnonzero(decisions == kind).tolist() for kind in (ACCEPTED, TENTATIVE, REJECTED, GIVEN)
    )
    # These take turns: the strongest, the best rejected, the weakest accepted, the best tentative, the given.
    queues = [accepted, rejected, accepted[::-1], tentative, given]
    shown: set[int] = set()
    waiting = [iter(queue) for queue in queues]
    while len(shown) < min(most, len(decisions)):
        for queue in waiting:
            place = next((place for place in queue if place not in shown), None)
            if place is not None and len(shown) < most:
                shown.add(place)
    return sorted(shown)


def with_gaps(places: list[int], decisions: Integers) -> Iterator[int | str]:
    """The places, and between them a few words for each run of rows that is skipped."""
    for previous, place in itertools.pairwise([-1, *places, len(decisions)]):
        counts = np.bincount(decisions[previous + 1 : place], minlength=len(DECISIONS))
        if counts.any():
            yield "... " + ", ".join(
                f"{count:,} more {name}" for count, name in zip(counts, DECISIONS, strict=True) if count
            )
        if place < len(decisions):
            yield place
