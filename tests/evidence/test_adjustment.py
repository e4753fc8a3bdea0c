"""The covariance of the bins' sums after given columns, against a plain regression of each bin's flag."""

import numpy as np
import pandas as pd
import pytest

from target_permutation_importances._data.binning import bin_columns
from target_permutation_importances._data.encoded_target import Output
from target_permutation_importances._data.given import GivenCoder, reader_of
from target_permutation_importances._data.sharded.shards import Shard
from target_permutation_importances._data.strata import Strata
from target_permutation_importances._evidence.given.basis import Basis
from target_permutation_importances._evidence.given.terms import Values, constant
from target_permutation_importances._evidence.scan import statistics
from target_permutation_importances._evidence.scan.sums import sheets_of
from target_permutation_importances._stats.contrasts import Shape


def plain_remainders(series, design, weights):
    roots = np.sqrt(weights)[:, np.newaxis]
    return series - design @ np.linalg.lstsq(design * roots, series * roots, rcond=None)[0]


@pytest.mark.parametrize("n_groups", [1, 30])
def test_covariances_and_statistics_are_those_of_the_flags_remainders(rng, n_groups):
    z, own, errors = rng.normal(size=(3, 5000))
    groups, weights, variance = rng.integers(n_groups, size=5000), *rng.uniform(0.5, 1.5, (2, 5000)).astype("float32")
    X = np.column_stack([z, np.where(own > 2, np.nan, z + own + groups / 20)])
    binned, read = bin_columns(X), reader_of(X)
    shard = Shard(
        binned=binned,
        outputs=[Output(pd.Series(errors), is_classes=False)],
        given=GivenCoder.of_given_alone(read, [0])(read, binned),
        strata=Strata(groups) if n_groups > 1 else None,
    )
    terms = [Values(0)] if n_groups > 1 else [constant, Values(0)]
    sheet = sheets_of(binned)[0].only(np.array([1]))
    basis = Basis(terms, np.eye(len(terms)), shard, weights, alone=True)
    covariance = basis.sums(sheet, [variance], np.empty((0, 5000), np.float32)).covariance(1)

    design = np.column_stack([z, np.eye(n_groups)[groups]])
    flags = plain_remainders(np.eye(32)[binned.codes[1]], design, weights)
    np.testing.assert_allclose(covariance[0], (flags.T * variance) @ flags, atol=0.02)

    errors = plain_remainders(errors[:, np.newaxis], design, weights)[:, 0] * weights
    mass, variances, sums = sheet.sum_by_bin([weights, variance, errors])
    contrasts = statistics.make_contrasts(mass, variances, sheet.has_missing, sheet.is_ordered)
    adjusted = statistics.with_covariance(contrasts, covariance, variances)
    totals = statistics.Sums(mass=mass, variance=variances, residuals=sums[np.newaxis])
    squares = statistics.real_squares(adjusted, totals, Shape(np.zeros(1), np.zeros(1)))[0][:, 0]

    def square(table):
        return (flags @ table @ errors) ** 2 / ((flags @ table) ** 2 @ variance)

    is_present = np.arange(32) > 0
    cuts = [is_present * (np.arange(32) <= cut) for cut in range(1, 31)]
    steps = [square(cut - is_present * (cut @ mass[0]) / mass[0, 1:].sum()) for cut in cuts]
    assert squares[statistics.TREND] == pytest.approx(square(contrasts.smooth[0, :, 0]), rel=2e-3, abs=1e-4)
    assert squares[statistics.STEP] == pytest.approx(max(steps), rel=2e-3)
    assert squares[statistics.MISSING] == pytest.approx(square(np.eye(32)[0]), rel=2e-3, abs=1e-4)
