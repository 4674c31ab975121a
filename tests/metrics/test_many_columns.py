"""Scores for many classes, at sizes where threads take a column each or pairs are built whole."""

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
@pytest.mark.parametrize(("n", "n_classes"), [(40_000, 7), (33_000, 9)])
def test_auc_of_many_classes(n, n_classes, multi_class):
    rng = np.random.default_rng(n)
    y = rng.integers(0, n_classes, n)
    scores = rng.random((n, n_classes)) + np.eye(n_classes)[y] * rng.random(n_classes)
    scores /= scores.sum(axis=1, keepdims=True)
    expected = pytest.approx(sklearn.metrics.roc_auc_score(y, scores, multi_class=multi_class))
    assert fm.roc_auc_score(y, scores, multi_class=multi_class) == expected
    name = f"roc_auc_{multi_class}"
    assert fm.evaluate(y, scores, [name, "log_loss"])[name] == expected
