"""Seeded data of each kind that metrics take, with ties, and the naive answers on it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import fastmetrics as fm
from tests import naive

FAMILIES = list(naive.FAMILIES)
# Metrics that are in units of weight, and so grow with it.
IN_WEIGHT_UNITS = {"tp", "fp", "fn", "tn", "precision_at_k(k=10)", "recall(k=10)"}


class Data(NamedTuple):
    y: np.ndarray
    p: np.ndarray
    w: np.ndarray | None

    def take(self, index):
        return Data(self.y[index], self.p[index], None if self.w is None else self.w[index])

    def evaluate(self, metrics, **options):
        return fm.evaluate(self.y, self.p, list(metrics), sample_weight=self.w, **options)


def draw(family, n, weighted, seed=0):
    rng = np.random.default_rng([seed, n])
    tied = rng.random(n) < 0.4

    def with_ties(values):
        values[tied] = (values[tied] * 4).round() / 4
        return values

    def noisy(labels, size):
        return np.where(rng.random(labels.shape) < 0.6, labels, rng.integers(0, size, labels.shape))

    if family in ("regression", "outputs"):
        y = with_ties(rng.gamma(3, size=(n, 3))) + 0.25
        p = with_ties(y * rng.lognormal(0, 0.3, (n, 3))) + 0.25
        if family == "regression":
            y, p = y[:, 0].copy(), p[:, 0].copy()
    elif family in ("two_classes", "classes"):
        size = 2 if family == "two_classes" else 4
        y = rng.integers(0, size, n)
        y, p = (np.array([0, 1, 5, -3])[x] for x in (y, noisy(y, size)))
    elif family == "multilabel":
        y = rng.integers(0, 2, (n, 4))
        p = noisy(y, 2)
    elif family == "scores":
        y = (rng.random(n) < 0.4).astype(int)
        p = with_ties(1 / (1 + np.exp(0.5 - y - 1.5 * rng.normal(size=n))))
    elif family == "class_scores":
        y = rng.integers(0, 3, n)
        p = with_ties(rng.random((n, 3)) + 0.3 * np.eye(3)[y]) + 0.125
        p /= p.sum(axis=1, keepdims=True)
    elif family == "logits":
        y = rng.integers(0, 2, n)
        p = with_ties(3 * rng.normal(size=n) + 2 * y)
    elif family == "class_logits":
        y = rng.integers(0, 3, n)
        p = with_ties(3 * rng.normal(size=(n, 3)) + 2 * np.eye(3)[y])
    else:
        y = (rng.random((n, 5)) < 0.4).astype(int)
        p = with_ties(rng.normal(size=(n, 5)) + y)
    w = rng.integers(0, 12, n) / 4 if weighted else None  # some are zero
    return Data(y, p, w)


def naive_answers(family, data):
    w = np.ones(len(data.y)) if data.w is None else data.w
    columns = [naive.exact(x.tolist()) for x in (data.y, data.p, w)]
    return {name: float(metric(*columns)) for name, metric in naive.FAMILIES[family].items()}


@cache
def small(family, weighted):
    data = draw(family, 60, weighted)
    return data, naive_answers(family, data)


def assert_same(found, expected, rel=1e-9):
    assert {name: found[name] for name in expected} == pytest.approx(
        dict(expected), rel=rel, abs=1e-12, nan_ok=True
    )
