"""The default grid reaches the best penalty, and a user's grid that does not is reported."""

import numpy as np
import pytest
from scipy.special import expit

import fastmetrics as fm

TRUTH = np.array([3.0, 2.0, 1.0])


def data(noise=0.5, shape=(300, 3)):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    return X, X[:, :3] @ TRUTH + noise * rng.normal(size=len(X))


@pytest.mark.parametrize("l1_ratio", [0, 1e-5, 0.01, 0.5, 1])
@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1, 1e5, 1e12])
def test_any_unit_of_y(backend, unit, l1_ratio):
    X, y = data()
    net = fm.elastic_net_cv(X, unit * y, l1_ratio=l1_ratio)
    np.testing.assert_allclose(net.coef / unit, TRUTH, atol=0.08)
    assert len(net.alphas) == 100 and np.abs(net.coef_path[0]).max() < 0.01 * unit


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("units", [[1e6, 1, 1e-4], [1e-6] * 3, [1e6] * 3])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_any_units_of_unstandardised_columns(family, units, l1_ratio):
    X, y = data(shape=(2000, 3))
    if family == "binomial":
        y = np.random.default_rng(1).random(len(X)) < expit(X @ TRUTH)
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": False, "alphas": 40}
    net = fm.elastic_net_cv(X * units, y, cv=3, **options)
    np.testing.assert_allclose(net.coef * units, TRUTH, rtol=0.15)


@pytest.mark.parametrize("metric", ["mse", "r2", "mae"])
def test_little_noise_takes_the_grid_further(metric):
    X, y = data(noise=1e-5)
    one_use = fm.KFold(5, rng=0).split(X)
    net = fm.elastic_net_cv(X, y, cv=one_use, metric=metric)
    np.testing.assert_allclose(net.coef, TRUTH, atol=1e-5)
    assert net.scores.shape == (5, 100)


@pytest.mark.parametrize("unit", [1e-5, 1])
def test_wide_data_with_little_noise(unit):
    X, y = data(noise=1e-3, shape=(60, 100))
    net = fm.elastic_net_cv(X, unit * y, cv=3, l1_ratio=1, alphas=30)
    np.testing.assert_allclose(net.coef[:3] / unit, TRUTH, atol=2e-3)


def test_ridge_on_pure_noise_can_shrink_it_away_in_small_units():
    X, _ = data(shape=(60, 25))
    y = 1e-8 * np.random.default_rng(5).normal(size=60)
    assert fm.elastic_net_cv(X, y, l1_ratio=0).mean.min() < 1.1 * y.var()


def test_a_users_grid_that_stops_short_is_reported():
    X, y = data()
    with pytest.warns(UserWarning, match="best penalty, 1, is the smallest.*leave out alphas"):
        assert fm.elastic_net_cv(X, y, alphas=[1, 100, 10]).alphas.tolist() == [100, 10, 1]
    with pytest.warns(UserWarning, match="leave out alpha_min_ratio"):
        fm.elastic_net_cv(X, y, alpha_min_ratio=0.1)
    with pytest.warns(UserWarning, match="is the largest"):
        fm.elastic_net_cv(*data(noise=5, shape=(40, 30)), alphas=[1e-2, 1e-3])
    # One penalty is no search, and nothing lies beyond zero.
    assert fm.elastic_net_cv(X, y, alphas=[1.0]).alpha == 1
    assert fm.elastic_net_cv(X, y, alphas=[1, 0]).alpha == 0


@pytest.mark.parametrize("alphas", [10**9, np.broadcast_to(1.0, 10**9)], ids=["count", "values"])
def test_too_many_penalties_are_refused(alphas):
    with pytest.raises(ValueError, match=r"alphas.*10,000"):
        fm.elastic_net_cv(*data(), alphas=alphas)
