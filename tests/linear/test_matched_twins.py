"""Small data may go to either twin of the linear kernels, so they must agree to the last bit."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import fastmetrics as fm
from fastmetrics.linear import kernels
from fastmetrics.linear.kernels import compiled, vectorised

pytestmark = pytest.mark.filterwarnings("ignore")


class BothTwins:
    def __init__(self):
        self.called = set()

    def __getattr__(self, name):
        def call(*arguments):
            self.called.add(name)
            found, expected = (getattr(x, name)(*arguments, True) for x in (compiled, vectorised))
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_array_equal(ours, theirs, name)
            return found

        return call


@pytest.fixture
def both(monkeypatch):
    twins = BothTwins()
    monkeypatch.setattr(kernels, "_matched", lambda _: twins)
    with fm.config_context(backend="numba"):
        yield twins


def unfriendly(n_rows, width):
    """Correlated columns on many scales, of which one is constant and two are the same."""
    rng = np.random.default_rng(width)
    X = rng.normal(size=(n_rows, width)) + 3 * rng.normal(size=(n_rows, 1))
    y = X @ (rng.normal(size=width) * (rng.random(width) < 0.6)) + 3 * rng.normal(size=n_rows)
    if width > 4:
        X[:, 1], X[:, 3] = 7.0, X[:, 2]
    weights = rng.random(n_rows).astype(np.float32) * (rng.random(n_rows) < 0.9)
    return X * 10.0 ** rng.integers(-3, 4, width) + 100, y, weights


@pytest.mark.parametrize("shape", [(30, 1), (41, 3), (442, 10), (3001, 17), (300, 64)])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_elastic_nets(both, shape, family):
    X, y, w = unfriendly(*shape)
    y = y if family == "gaussian" else y > np.median(y)
    given = {"family": family, "alphas": 12, "alpha_min_ratio": 1e-3}
    fm.elastic_net_cv(X, y, cv=3, l1_ratio=1, **given)
    fm.elastic_net_cv(X, y, cv=fm.MonteCarlo(10), sample_weight=w, standardize=False, **given)
    fm.elastic_net_cv(X, y, cv=2, l1_ratio=0, screen=2, max_iter=1, **given)
    assert len(both.called) == 2 + (family == "binomial")


def test_ridge_with_several_outputs_and_cells_long_enough_to_cut(both):
    X, y, w = unfriendly(60_000, 2)
    fm.cross_validate(Ridge(), X, np.c_[y, -y], ["mse"], cv=2, sample_weight=w)
    assert both.called == {"split_products"}
