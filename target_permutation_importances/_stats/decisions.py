"""The three things that can be said of a column, as the codes that results store."""

import numpy as np

from .._utils.arrays import Floats, Integers
from .levels import at_most

ACCEPTED, TENTATIVE, REJECTED = range(3)
DECISIONS = ("accepted", "tentative", "rejected")


def decide(p_fwer: Floats, p_fdr: Floats, *, alpha: float, fdr: float) -> Integers:
    return np.select([at_most(p_fwer, alpha), at_most(p_fdr, fdr)], [ACCEPTED, TENTATIVE], REJECTED)
