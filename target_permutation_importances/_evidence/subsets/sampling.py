"""The rows on which `shortlist` searches, if there are too many."""

import numpy as np

from ..._data.shuffles import Shuffle, places_in_strata
from ..._utils.arrays import Integers

MOST_ROWS = 20_000  # A search takes about a hundred fits.
_FEWEST_WHOLE_GROUPS = 100
# A rare class gets this share of the sample if it has the rows, and all such classes at most the larger share.
_OF_A_RARE_CLASS, _OF_ALL_RARE_CLASSES = 0.025, 0.25


def rows_to_search(shuffle: Shuffle, strata: Integers | None, rng: np.random.Generator) -> tuple[Integers, bool]:
    """The rows, in order, and whether a rare class has more than its share of them.

    A series and large groups are thinned out, so that every period and every fold is still there.
    """
    fraction = MOST_ROWS / shuffle.n_rows
    if fraction >= 1:
        return np.arange(shuffle.n_rows), False
    if (
        shuffle.kind != "circular"
        and shuffle.groups is not None
        and fraction * shuffle.groups.max() >= _FEWEST_WHOLE_GROUPS
    ):
        return shuffle.subsample(fraction, rng), False
    places, sizes = places_in_strata(shuffle.n_rows, strata, rng)
    n_classes = 1 if strata is None else int(strata.max()) + 1
    fewest = max(MOST_ROWS * min(_OF_A_RARE_CLASS, _OF_ALL_RARE_CLASSES / n_classes), 1)
    shares = np.round(fraction * sizes)
    return np.flatnonzero(places < np.maximum(shares, fewest)), bool((shares < fewest).any())
