"""The elastic net's `best_estimate`."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

import fastmetrics as fm


def data(n_rows=90, n_features=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, 0] + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_features", [8, 60])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": fm.MonteCarlo(6, rng=0), "sample_weight": 1 + np.arange(90) % 3},
        {"cv": 3, "groups": np.arange(90) // 3},
        {"cv": 3, "time": np.arange(90)},
    ],
    ids=["repeats", "groups", "time"],
)
def test_it_is_that_of_cross_validate_on_the_same_models(options, n_features):
    (X, y), alphas = data(90, n_features), [3, 0.3, 0.1, 0.03, 1e-3]
    net = fm.elastic_net_cv(X, y, alphas=alphas, standardize=False, tol=1e-10, **options)
    models = {x: ElasticNet(x, tol=1e-12, max_iter=10**6) for x in alphas}
    ours, theirs = (
        net.best_estimate(),
        fm.cross_validate(models, X, y, "mse", **options).best_estimate(),
    )
    for field in ("value", "low", "high"):
        assert getattr(ours, field) == pytest.approx(getattr(theirs, field), 1e-5)


def test_it_removes_the_luck_of_choosing_on_noise():
    naive, honest = [], []
    for seed in range(25):
        X = np.random.default_rng(seed).normal(size=(40, 12))
        net = fm.elastic_net_cv(
            X, np.arange(40) % 2, cv=5, family="binomial", metric="accuracy", alphas=20, l1_ratio=1
        )
        naive.append(net.mean.max())
        honest.append(net.best_estimate().value)
    assert np.mean(naive) > 0.55 and abs(np.mean(honest) - 0.5) < 0.04


def test_the_simpler_model_gets_its_own_score():
    net = fm.elastic_net_cv(*data(), cv=5, alphas=30, rule="1se")
    assert 1 <= net.best_estimate().value / net.mean[net.index_1se] < 1.1
    assert net.best_estimate(rule="min").value < net.best_estimate().value


@pytest.mark.parametrize("metric", [fm.Costs(fp=1, fn=np.arange(90.0) / 30), "roc_auc", "log_loss"])
def test_it_is_on_the_scale_of_the_curve(metric):
    X, y = data()
    text = np.where(y > 0, "ill", "well")
    net = fm.elastic_net_cv(
        X, text, cv=3, alphas=8, family="binomial", pos_label="ill", metric=metric
    )
    found = net.best_estimate()
    assert found.low < net.mean[net.index_min] < found.high
    assert found.value == pytest.approx(net.mean[net.index_min], 0.25)


def test_it_needs_the_rows_as_they_were():
    X, y = data(5000)
    net = fm.elastic_net_cv(X, y, cv=3, alphas=5)
    saved = pickle.dumps(net)
    assert len(saved) < X.nbytes / 20
    with pytest.raises(ValueError, match="pickle"):
        pickle.loads(saved).best_estimate()
    X[7, 2] += 1
    with pytest.raises(ValueError, match="changed"):
        net.best_estimate()
