import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from target_permutation_importances._data import binning


@given(st.integers(0, 999), st.integers(2, 3000), st.floats(0, 0.99))
def test_bins_keep_the_order_of_values(seed, n_rows, share_of_zeros):
    rng = np.random.default_rng(seed)
    column = np.where(rng.random(n_rows) < share_of_zeros, 0, rng.standard_cauchy(n_rows))
    codes = binning.bin_columns(column[:, None]).codes[0].astype(int)
    assert (np.diff(codes[np.argsort(column)]) >= 0).all()
    assert len(set(codes[column == 0])) <= 1
    assert (len(set(codes)) > 1) == (len(set(column)) > 1)


def test_a_fitted_binner_codes_any_batch_as_it_codes_the_whole(rng):
    x = rng.normal(size=400)
    X = pd.DataFrame(
        {
            "float": np.where(x > 1, np.nan, x),
            "narrow": np.r_[np.round(x[:200]), x[200:]],
            "huge": 2**62 + np.round(20 * x).astype(int),
            "date": pd.Timestamp("2020") + pd.to_timedelta(x, "D"),
            "text": pd.Series(np.round(9 * x).astype(str)).mask(x < -1),
        }
    )
    binner = binning.Binner.fit(X)
    whole, batches = (
        binner.transform(X),
        [binner.transform(X[rows]) for rows in (slice(7), slice(7, 200), slice(200, None))],
    )
    np.testing.assert_array_equal(np.hstack([batch.codes for batch in batches]), whole.codes)
    np.testing.assert_array_equal(np.hstack([batch.levels for batch in batches]), whole.levels)
    assert list(whole.codes.max(axis=1)[:4] + 1) == list(whole.n_bins[:4])
    assert list(whole.has_missing) == [True, False, False, False, False]


def test_values_beyond_the_sample_fall_in_the_outer_bins():
    binner = binning.Binner.fit(np.arange(100.0)[:, None])
    assert list(binner.transform(np.array([[-5.0], [500.0]])).codes[0]) == [0, 31]
