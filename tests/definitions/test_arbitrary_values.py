"""The customary 0 of a constant truth enters no mean over queries or splits."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

import fastmetrics as fm

EXPLAINED = ["r2", "explained_variance", "d2_absolute_error", "d2_tweedie(power=1)"]


@pytest.mark.parametrize("metric", [*EXPLAINED, "mcc"])
def test_queries(backend, metric):
    y, p, query = [1, 2, 3, 3], [1, 2, 3, 4], [0, 0, 1, 1]
    assert fm.evaluate(y, p, metric, by=query)[metric] == {0: 1, 1: 0}
    with pytest.warns(fm.UndefinedMetricWarning, match="leaves out 1 of 2 queries"):
        assert fm.evaluate(y, p, metric, query=query)[metric] == 1


@pytest.mark.parametrize("metric", ["mcc", fm.recall_score])
def test_splits_without_positives(metric):
    y, folds = np.isin(np.arange(30), [0, 10]), fm.KFold(3, shuffle=False)
    with pytest.warns(fm.UndefinedMetricWarning, match="1 of 3 splits"):
        found = fm.cross_validate(KNeighborsClassifier(1), y[:, None], y, metric, cv=folds)
    assert found[metric].value == 1


def test_splits_of_a_constant_target():
    rng, folds = np.random.default_rng(0), fm.KFold(3, shuffle=False)
    y = np.append(rng.normal(size=40), np.zeros(20))
    X = (y + rng.normal(0, 0.01, 60))[:, None]
    for target in (y, np.c_[y, -y]):
        with pytest.warns(fm.UndefinedMetricWarning, match="1 of 3 splits"):
            assert (
                fm.cross_validate(LinearRegression(), X, target, "r2", cv=folds)["r2"].value > 0.99
            )
    with pytest.warns(fm.UndefinedMetricWarning):
        assert fm.elastic_net_cv(X, y, metric="r2", cv=folds).mean.max() > 0.99
