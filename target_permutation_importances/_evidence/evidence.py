"""What any test says about columns, and how several tests share one error rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._stats.significance import TOLERANCE, Scores, StepDown, at_most, pooled_shares
from .._utils.arrays import Array, Booleans, Floats, Integers


class Reasons(NamedTuple):
    """How a look would find each of its columns."""

    found_by: Array  # Words, such as "trend"
    partners: Integers  # A position in X, or -1
    signs: Integers  # 1 for up, -1 for down, 0 for neither


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One look at some columns. Every array has an entry for each of `columns`."""

    columns: Integers  # Positions in X
    score: Floats
    threshold: Floats  # The score that was needed, at this look's share of alpha
    p_family: Floats  # Allows for all columns of the look
    p_single: Floats  # For one column alone
    fwer_share: float  # This look's part of `alpha`
    fdr_share: float  # Its part of `fdr`; 0 for none
    p_floor: float = 0  # The smallest `p_family` that this look can give
    reasons: Reasons | None = None

    def accepts(self, alpha: float) -> Booleans:
        return at_most(self.p_family / self.fwer_share, alpha)


@dataclass(frozen=True, kw_only=True)
class Combined:
    """For every column of X, the best that any look says, each look being charged for its share."""

    score: Floats
    threshold: Floats
    p_fwer: Floats
    p_single: Floats
    is_at_floor: Booleans  # No evidence could have given this look a smaller `p_fwer`
    reasons: Reasons

    def take(self, places: Integers) -> "Combined":
        arrays = {name: values[places] for name, values in vars(self).items() if name != "reasons"}
        return Combined(**arrays, reasons=Reasons._make(values[places] for values in self.reasons))


def combine(looks: Sequence[Evidence], n_columns: int) -> Combined:
    """A weighted Bonferroni combination. Where looks tie, the smaller `p_single` decides, then the earlier look."""
    for level, shares in (("alpha", [look.fwer_share for look in looks]), ("fdr", [look.fdr_share for look in looks])):
        if math.fsum(shares) > 1 + TOLERANCE:
            raise ValueError(f"The looks' parts of {level} add up to {math.fsum(shares):g}, and no rate would hold.")
    score, threshold = np.zeros(n_columns), np.zeros(n_columns)
    p_fwer, p_single = np.full(n_columns, np.inf), np.full(n_columns, np.inf)
    is_at_floor = np.zeros(n_columns, bool)
    reasons = Reasons(np.full(n_columns, None), np.full(n_columns, -1), np.zeros(n_columns, np.int64))
    for look in looks:
        columns = look.columns
        family = look.p_family / look.fwer_share
        single = look.p_single / look.fdr_share if look.fdr_share else np.full(len(columns), np.inf)
        is_better = np.where(family == p_fwer[columns], single < p_single[columns], family < p_fwer[columns])
        improved = columns[is_better]
        score[improved] = look.score[is_better]
        threshold[improved] = look.threshold[is_better]
        p_fwer[improved] = family[is_better]
        is_at_floor[improved] = at_most(look.p_family[is_better], look.p_floor)
        for combined, own in zip(reasons, look.reasons or (), strict=False):
            combined[improved] = own[is_better]
        p_single[columns] = np.minimum(p_single[columns], single)
    return Combined(
        score=score,
        threshold=threshold,
        p_fwer=np.minimum(p_fwer, 1),
        p_single=np.minimum(p_single, 1),
        is_at_floor=is_at_floor,
        reasons=reasons,
    )


def evidence_from(scores: Scores, columns: Integers, *, alpha: float, fwer_share: float, fdr_share: float) -> Evidence:
    """The step-down test of scores against their null draws."""
    test = StepDown(scores)
    return Evidence(
        columns=columns,
        score=scores.score,
        threshold=test.thresholds(alpha * fwer_share),
        p_family=test.p_values(),
        p_single=pooled_shares(scores) if fdr_share else np.ones(len(columns)),
        fwer_share=fwer_share,
        fdr_share=fdr_share,
        p_floor=1 / (len(scores.null) + 1),
    )
