"""What any test says about columns, and how several tests share one error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._stats.max_test import Centred, fwer_p_values, fwer_thresholds, pooled_shares
from .._utils.arrays import Floats, Integers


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


@dataclass(frozen=True, kw_only=True)
class Combined:
    """For every column of X, the best that any look says, each look being charged for its share."""

    score: Floats
    threshold: Floats
    p_fwer: Floats
    p_single: Floats
    look: Integers  # Which look gave `score`, `threshold` and `p_fwer`


def combine(looks: Sequence[Evidence], n_columns: int) -> Combined:
    """A weighted Bonferroni combination. Where looks tie, the smaller `p_single` decides, then the earlier look."""
    score, threshold = np.zeros(n_columns), np.zeros(n_columns)
    p_fwer, p_single = np.full(n_columns, np.inf), np.full(n_columns, np.inf)
    source = np.zeros(n_columns, np.int64)
    for number, look in enumerate(looks):
        columns = look.columns
        family = look.p_family / look.fwer_share
        single = look.p_single / look.fdr_share if look.fdr_share else np.full(len(columns), np.inf)
        is_better = np.where(family == p_fwer[columns], single < p_single[columns], family < p_fwer[columns])
        improved = columns[is_better]
        score[improved] = look.score[is_better]
        threshold[improved] = look.threshold[is_better]
        p_fwer[improved] = family[is_better]
        source[improved] = number
        p_single[columns] = np.minimum(p_single[columns], single)
    return Combined(
        score=score, threshold=threshold, p_fwer=np.minimum(p_fwer, 1), p_single=np.minimum(p_single, 1), look=source
    )


def evidence_from(
    centred: Centred, columns: Integers, *, alpha: float, fwer_share: float, fdr_share: float
) -> Evidence:
    """The step-down test of scores against their null draws."""
    return Evidence(
        columns=columns,
        score=centred.score,
        threshold=fwer_thresholds(centred, alpha * fwer_share),
        p_family=fwer_p_values(centred),
        p_single=pooled_shares(centred),
        fwer_share=fwer_share,
        fdr_share=fdr_share,
    )
