"""The waves against plain calculations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from target_permutation_importances._data.shuffles import Shuffle
from target_permutation_importances._evidence.waves.cosines import from_waves, to_waves
from target_permutation_importances._evidence.waves.fit import line_in_time
from target_permutation_importances._evidence.waves.layout import Layout
from target_permutation_importances._evidence.waves.power import Power
from target_permutation_importances._evidence.waves.transform import WITHIN, Waves
from target_permutation_importances._evidence.waves.whitening import Terms, Whitened


def waves_of(shuffle, target):
    return Waves(Layout(shuffle), np.ones(shuffle.n_rows), target)


@pytest.mark.parametrize("length", [2, 97, 9 * 1024, 10_007])
def test_the_cosines_keep_every_size_and_can_be_undone(rng, length):
    waves = to_waves(rng.normal(size=(2, length)))
    assert np.square(from_waves(waves)).sum() == pytest.approx(np.square(waves).sum())
    assert to_waves(from_waves(waves)) == pytest.approx(waves)


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(2, 9), st.integers(1, 3), st.booleans())
def test_the_waves_of_an_even_table_keep_its_products(seed, n_groups, n_times, n_copies, is_in_time):
    rng = np.random.default_rng(seed)
    groups, times, _ = rng.permutation(np.indices((n_groups + 1, n_times, n_copies)).reshape(3, -1), axis=1)
    shuffle = (
        Shuffle("circular", len(groups), groups, times)
        if is_in_time
        else Shuffle("between_groups", len(groups), groups)
    )
    x, y = rng.normal(size=(2, len(groups)))
    waves = waves_of(shuffle, y)
    of_x, of_y = waves.split(np.array([x, y]))
    assert of_x @ of_y == pytest.approx((x - x.mean()) @ y, abs=1e-3)
    assert waves.merge(of_y[np.newaxis])[0] == pytest.approx(y - y.mean(), abs=1e-3)


def test_a_ragged_panel_loses_the_levels_that_a_regression_finds(rng):
    groups, times = np.nonzero(rng.random((15, 12)) < 0.7)
    y = rng.normal(size=len(groups))
    waves = waves_of(Shuffle("circular", len(y), groups, times), y)
    flags = pd.get_dummies(pd.DataFrame({"group": groups, "time": times}).astype(str)).astype(float)
    within = waves.split(y[np.newaxis])[0, waves.parts[WITHIN].span]
    assert within @ within == pytest.approx(sm.OLS(y, flags).fit().ssr, rel=1e-4)


def test_a_deviate_is_about_that_of_generalised_least_squares(rng):
    x, noise = signal.lfilter([1], [1, -0.9], rng.normal(size=(2, 5000)))
    y, shuffle = 0.08 * x + noise, Shuffle("circular", 5000)
    waves = waves_of(shuffle, y)
    power = Power(waves, waves.parts, groups_differ=False)
    whitened = Whitened.fitted(waves, power, Terms.of(line_in_time(shuffle), waves), y / y.std())
    (deviate,) = whitened.deviates(whitened.columns(waves.split(x[np.newaxis] / x.std())))
    assert deviate == pytest.approx(sm.GLSAR(y, sm.add_constant(x), rho=0.9).fit().tvalues[1], rel=0.1)
