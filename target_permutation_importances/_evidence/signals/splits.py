"""Two columns that together do what a signal's leader does, as the parts of a sum do.

The data cannot tell a sum from its parts. Only the prior prefers one signal to two, and that is no evidence.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Integers
from .design import Fitted

_MOST_PARTS = 20
_SHARE_OF_A_PART = 0.15  # Of the leader's gain. A column with less could only help by cancelling.
_MISSED, _MISSED_SHARE = 1, 0.01  # Of the leader's effect, as a chi-squared
_ANOTHER_SIGNAL = 0.3  # Two that miss this share of it are no parts, however well they fit.
_NEEDED, _NEEDED_SHARE = 10, 0.08  # What each must add to the other


class Split(NamedTuple):
    first: int
    second: int
    lead: float  # Over the leader, as a chi-squared


def best_split(others: Fitted, leader: int, eligible: Integers, *, noise: float, clear_lead: float) -> Split | None:
    """Each part has its first curve, and its own likeliest effect."""
    design, gains = others.design, others.factors.gains / noise
    parts = eligible[(gains[eligible] > _SHARE_OF_A_PART * gains[leader]) & (eligible != leader)]
    parts = parts[gains[parts] < gains[leader] - _NEEDED / 2]
    parts = parts[np.argsort(-gains[parts])[:_MOST_PARTS]]
    if len(parts) < 2:
        return None
    rows, explained, sums = (
        np.concatenate(own) for own in zip(*(_curves(others, part) for part in parts), strict=True)
    )
    explained -= explained @ others.freed @ others.freed.T
    gram = rows @ rows.T - explained @ explained.T
    gram += 1e-6 * np.diag(gram.diagonal().clip(1e-12 * design.space.mass))

    def gains_of(terms: Integers, products: Floats) -> Floats:
        own = products[terms]
        return np.asarray(
            (own * np.linalg.solve(gram[terms[:, :, None], terms[:, None]], own)).sum(axis=(1, 2)) / noise
        )

    singles = np.arange(2 * len(parts)).reshape(-1, 2)
    first, second = np.triu_indices(len(parts), 1)
    pairs = np.hstack([singles[first], singles[second]])
    alone, together = gains_of(singles, sums), gains_of(pairs, sums)
    are_needed = together - np.maximum(alone[first], alone[second]) > max(_NEEDED, _NEEDED_SHARE * gains[leader])
    leads = np.where(are_needed, together - gains[leader], -np.inf)
    # Among many pairs, some do as well by luck. Those that add up to the leader's effect would in any sample.
    effect = others.adding(leader).values
    missed = np.square(effect).sum() / noise - gains_of(pairs, rows @ effect.T)
    leads[(missed > max(_MISSED, _MISSED_SHARE * gains[leader])) & (leads < clear_lead)] = -np.inf
    leads[missed > _ANOTHER_SIGNAL * gains[leader]] = -np.inf
    best = int(leads.argmax())
    return Split(int(parts[first[best]]), int(parts[second[best]]), leads[best]) if np.isfinite(leads[best]) else None


def _curves(others: Fitted, candidate: int) -> tuple[Floats, Floats, Floats]:
    span, slopes = others.design.span(candidate), others.slopes_of(candidate)
    own = slopes[:, np.square(slopes).sum(axis=0).argmax()]
    mixing = np.array([np.eye(len(own))[0], own / max(float(np.linalg.norm(own)), 1e-300)])
    return mixing @ others.design.terms[span], mixing @ others.explained[span], mixing @ others.sums[span]
