"""A column that varies only by rounding is constant, in the net, in screening and in scaling."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

import fastmetrics as fm

N = 120
RNG = np.random.default_rng(0)
SIGNAL = RNG.normal(size=N)
Y = SIGNAL + RNG.normal(size=N)
# The rounding follows y, so anything that takes it for real will use it.
ROUNDED = {
    "sum": np.where(Y > 0, 0.1 + 0.2, 0.3),
    "large": np.where(Y > 0, 0.1 + 0.2, 0.3) * -(2.0**70),
    "difference": np.where(Y > 0, 30.1 - 30, 0.1),
    "single": np.where(Y > 0, np.nextafter(np.float32(0.3), np.float32(1)), np.float32(0.3)),
}


class Recorder(BaseEstimator):
    def fit(self, X, y):
        self.seen_ = X
        return self

    def predict(self, X):
        return np.zeros(X.shape[0])


@pytest.mark.parametrize("name", ROUNDED)
@pytest.mark.parametrize(("family", "width"), [("gaussian", 1), ("gaussian", 70), ("binomial", 1)])
def test_its_coefficient_is_zero(backend, family, width, name):
    noise = np.random.default_rng(1).normal(size=(N, width))
    X = np.column_stack([ROUNDED[name], SIGNAL, noise]).astype(ROUNDED[name].dtype)
    y = Y if family == "gaussian" else Y > 0
    options = {"family": family, "cv": 3, "alphas": 8, "return_paths": True}
    for screen in (None, 1):
        net = fm.elastic_net_cv(X, y, screen=screen, **options)
        assert not net.coef_path[:, 0].any() and not net.split_coefs[..., 0].any()
        without = fm.elastic_net_cv(X[:, 1:], y, screen=screen, **options)
        np.testing.assert_allclose(net.scores, without.scores, 1e-5)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_each_column_of_a_frame_has_its_own_precision(frame):
    X = frame({"single": ROUNDED["single"], "fine": 1 + 1e-10 * SIGNAL})
    net = fm.elastic_net_cv(X, Y, cv=3)
    assert net.coef[0] == 0 and net.coef[1] == pytest.approx(1e10, rel=0.3)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("name", ROUNDED)
def test_screening_and_standardising(name, container):
    X = container(np.column_stack([ROUNDED[name], SIGNAL]).astype(ROUNDED[name].dtype))
    assert (fm.cross_validate(Recorder(), X, Y, ["mse"], screen=1).selected == 1).all()
    cv = fm.cross_validate(Recorder(), X, Y, ["mse"], standardize=True, return_estimators=True)
    seen = cv.estimators[0].seen_
    if sparse.issparse(seen):  # neither centred nor magnified
        np.testing.assert_allclose(seen.toarray()[:, 0], ROUNDED[name][0], 1e-6)
    else:
        assert not np.asarray(seen)[:, 0].any()
