"""The statistics again, as slow loops that follow the text of docs/methods.md."""

import numpy as np
from scipy import stats


def roots(values):
    return np.sign(values) * np.abs(values) ** 0.5


def benjamini_hochberg(p_values):
    ordered = sorted(p_values)
    return [min(1, *(q * len(ordered) / rank for rank, q in enumerate(ordered, 1) if q >= p)) for p in p_values]


def shadow_test(real, shadow, pairing=0):
    n_trials, n_features = shadow.shape
    scores, null = np.zeros(n_features), np.zeros(shadow.shape)
    for j in range(n_features):
        a, s = roots(real[:, j]).mean(), roots(shadow[:, j])
        if pairing:
            s = s - pairing * (roots(real[:, j]) - a)
        middle = (s.sum() + a) / (n_trials + 1)
        scores[j], null[:, j] = a - middle, s - middle
    order, p_fwer, highest = list(np.argsort(-scores)), np.ones(n_features), 0
    for rank, j in enumerate(order):
        reached = sum(trial[order[rank:]].max() >= scores[j] - 1e-12 for trial in null)
        p_fwer[j] = highest = max(highest, (1 + reached) / (n_trials + 1))
    shares = np.array([(1 + (null >= score - 1e-12).sum()) / (1 + null.size) for score in scores])
    unused = (real == 0).sum(axis=0) >= len(real) / 2
    p_fwer[unused] = shares[unused] = 1
    return {"score": scores, "p_fwer": p_fwer, "shares": shares, "p_fdr": benjamini_hochberg(shares)}


def boruta_decision(hits, level):
    for trials, total in enumerate(np.cumsum(hits), 1):
        if stats.binom.sf(total - 1, trials, 0.5) < level:
            return "accepted"
        if stats.binom.cdf(total, trials, 0.5) < level:
            return "rejected"
    return "tentative"
