"""Whether rows that lie together resemble each other."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..._stats.log_p import exactly_of_chi_squared
from ..._utils.arrays import Booleans, Floats, Integers
from ..shuffles import Shuffle
from ..traps.sample import standard

# The target's level may be lenient, since a column must pass too. Its level is that of all columns together.
_LEVEL_OF_TARGET, _LEVEL_OF_COLUMNS = 0.02, 1e-3
_USUAL_LEVEL, _HARMFUL = 0.05, 0.02  # The second is what the likeness would add to that error rate.
_GROWTH_OF_BLOCKS, _FEWEST_BLOCKS = 4, 5


class Likeness(NamedTuple):
    """An entry for each series."""

    share: Floats  # The correlation of two rows that lie together
    log_p: Floats  # -log p


def likeness(values: Floats, codes: Integers, centred_in: Integers | None = None) -> Likeness:
    """Of series x rows with variance 1, among rows of one code. The series have mean 0 in each of `centred_in`.

    The sum of products of two different rows is matched to a chi-squared by three cumulants, so that two rare values
    that meet by chance do not pass.
    """
    sizes = np.maximum(np.bincount(codes), 1).astype(np.float64)
    shares, n_pairs = 1 / sizes, max(float((sizes - 1).sum()), 1)
    totals = np.array([np.square(np.bincount(codes, own)) @ shares for own in values])
    totals -= np.square(values) @ shares[codes].astype(np.float32)
    n_centred = len(codes) if centred_in is None else np.bincount(centred_in)[centred_in]
    totals += values.any(axis=1) * np.sum((1 - shares[codes]) / np.maximum(n_centred - 1, 1))
    skews = np.einsum("ij,ij,ij->i", values, values, values) / len(codes)
    second = max(2 * np.sum(1 - shares), 1e-9)
    third = np.sum(8 * (1 - shares) * (1 - 2 * shares)) + 4 * skews**2 * np.sum((1 - shares) * shares)
    scales = np.maximum(third / (4 * second), 0.05)
    freedom = second / (2 * scales * scales)
    return Likeness(totals / n_pairs, exactly_of_chi_squared(np.maximum(totals / scales + freedom, 0), freedom))


def shared_likeness(
    targets: Floats, columns: Floats, codes: Integers, centred_in: Integers | None = None, n_tries: int = 1
) -> Booleans:
    """Per column: it and the target are both alike among rows of one code, and enough to mislead a plain shuffle."""
    of_target = likeness(targets, codes, centred_in)
    is_alike = of_target.log_p > np.log(len(targets) / _LEVEL_OF_TARGET)
    if not is_alike.any() or len(columns) == 0:
        return np.zeros(len(columns), bool)
    of_columns, n_others = likeness(columns, codes, centred_in), np.bincount(codes)[codes].mean() - 1
    is_shared = of_columns.log_p > np.log(n_tries * len(columns) / _LEVEL_OF_COLUMNS)
    widths = np.sqrt(1 + n_others * of_target.share[is_alike].max() * of_columns.share[is_shared])
    level = _USUAL_LEVEL / len(columns)
    harms = 2 * special.ndtr(special.ndtri(level / 2) / widths) - level
    return np.asarray(is_shared & (harms.sum() > _HARMFUL))


def shared_persistence(targets: Floats, columns: Floats, order: Integers, groups: Integers | None = None) -> Booleans:
    """`shared_likeness` in short and long stretches of the rows in this order. With `groups`, inside each of those."""
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
        targets, columns = within(targets, groups), within(columns, groups)
    blockings = _blockings(order, groups)
    found = [shared_likeness(targets, columns, blocks, groups, len(blockings)) for blocks in blockings]
    return np.asarray(np.any([np.zeros(len(columns), bool), *found], axis=0))


def is_persistent(targets: Floats, order: Integers) -> bool:
    """The target's half of `shared_persistence`."""
    bar = np.log(len(targets) / _LEVEL_OF_TARGET)
    return any((likeness(targets, blocks).log_p > bar).any() for blocks in _blockings(order, None))


def within(values: Floats, groups: Integers) -> Floats:
    """Series x rows with mean 0 and variance 1 in each group, or zeros."""
    sizes, result = np.maximum(np.bincount(groups), 1), np.empty(values.shape, np.float32)
    for place, own in enumerate(values):
        left = own - (np.bincount(groups, own) / sizes)[groups]
        variances = np.bincount(groups, left * left) / sizes
        result[place] = left * ((variances > 1e-9) / np.sqrt(np.maximum(variances, 1e-9)))[groups]
    return result


def means_by_code(values: Floats, codes: Integers) -> Floats:
    return np.asarray(np.array([np.bincount(codes, own) for own in values]) / np.maximum(np.bincount(codes), 1))


def dependence_on(shuffle: Shuffle, targets: Floats) -> dict[str, float]:
    """-log p, that the targets x rows depend on the "groups", and on the "time"."""
    targets, found = standard(targets), {}
    if shuffle.groups is not None:
        found["groups"] = float(likeness(targets, shuffle.groups).log_p.max())
    if shuffle.is_panel:
        # The periods' levels may be a few slow waves, so their variance ratio is taken to have two degrees of freedom.
        assert shuffle.groups is not None
        n_periods = min(int(shuffle.times.max()) + 1, max(shuffle.n_rows // 20, 2))
        periods = shuffle.times * n_periods // (shuffle.times.max() + 1)
        share = likeness(within(targets, shuffle.groups), periods).share.max()
        found["time"] = float(1 + share * (shuffle.n_rows / n_periods - 1))
    elif shuffle.kind == "circular":
        blockings = _blockings(shuffle.in_order, None)[:3]
        best = max((likeness(targets, blocks).log_p.max() for blocks in blockings), default=0)
        found["time"] = float(best - np.log(max(len(blockings), 1)))
    return {name: score - np.log(len(targets)) for name, score in found.items()}


def _blockings(order: Integers, groups: Integers | None) -> list[Integers]:
    """Codes of stretches of 2, 8, 32 and so on rows, none of which spans two groups."""
    places, longest = np.arange(len(order)), len(order) / _FEWEST_BLOCKS
    if groups is not None:
        is_first = np.r_[True, np.diff(groups[order]) != 0]
        places, longest = places - np.maximum.accumulate(places * is_first), np.bincount(groups)[groups].mean() * 0.7
    blockings: list[Integers] = []
    size = 2
    while size <= longest:
        codes = np.empty(len(order), np.int64)
        codes[order] = np.cumsum(places % size == 0) - 1
        blockings.append(codes)
        size *= _GROWTH_OF_BLOCKS
    return blockings
