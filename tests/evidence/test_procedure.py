"""The budget of `alpha`, exactly, and the rounds' error rate on plain arrays."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from target_permutation_importances._evidence.scan import procedure
from target_permutation_importances._evidence.scan.procedure import NO_PARTNER, Products, Scan


class Scripted:
    """Independent scores in every round, which is the worst case. Some columns are strong in turn."""

    def __init__(self, rng, *, n_by_scan, n_by_pairs, has_pairs=True):
        self.has_pairs, self._rng = has_pairs, rng
        self._by_scan, self._by_pairs = n_by_scan, n_by_pairs

    def scan(self, columns):
        lanes = self._rng.standard_exponential((len(columns), 640), np.float32)
        if self._by_scan:
            lanes[0, 0], self._by_scan = 50, self._by_scan - 1
        return Scan(columns=columns, lanes=lanes, found_by=np.full(len(columns), "trend"), signs=0 * columns)

    def pairs(self, columns):
        kinds = []
        for kind in procedure.WEIGHTS_OF_PARTNERS:
            log_p = self._rng.standard_exponential(len(columns))
            log_p[0] += 50 * (self._by_pairs > 0)
            kinds.append(Products(kind, log_p, len(columns), np.full(len(columns), NO_PARTNER)))
        self._by_pairs -= 1
        return kinds

    def explain(self, columns, partners=None):
        return 0.9


def test_the_parts_add_up_to_less_than_one_for_any_number_of_searches():
    for count in (1, 2, 5, 200):
        total = procedure.PART_OF_SCAN + sum(map(procedure.part_of_pair_search, range(count)))
        assert total == 1 - Fraction(1, 5) / 4**count


@pytest.mark.parametrize("has_pairs", [True, False])
@pytest.mark.parametrize("n_by_scan", [0, 1, 3, 20])
@pytest.mark.parametrize("n_by_pairs", [0, 1, 20])
def test_the_looks_of_any_run_spend_at_most_the_whole(rng, has_pairs, n_by_scan, n_by_pairs):
    search = Scripted(rng, n_by_scan=n_by_scan, n_by_pairs=n_by_pairs, has_pairs=has_pairs)
    looks = procedure.looks_in_rounds(search, np.arange(50), 0.05)
    for shares in ([look.fwer_share for look in looks], [look.fdr_share for look in looks]):
        assert 0.8 <= sum(map(Fraction, shares)) <= 1
    assert (len(looks) > 1) == has_pairs


def test_rounds_do_not_add_to_the_error_rate(rng):
    errors = 0
    for _ in range(1500):
        looks = procedure.looks_in_rounds(Scripted(rng, n_by_scan=3, n_by_pairs=1), np.arange(12), 0.1)
        is_accepted = procedure.judge(looks, 12, alpha=0.1, fdr=0.1).decisions == 0
        assert is_accepted[:3].all()
        errors += is_accepted.sum() > 4
    assert stats.binomtest(errors, 1500, 0.1, alternative="greater").pvalue > 0.01
    assert errors > 0.07 * 1500
