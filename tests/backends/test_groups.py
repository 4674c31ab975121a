"""The kernels for groups, on inputs large enough to reach them, against pandas."""

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics.backends import compiled
from fastmetrics.backends.datatypes import Scored

N = 300_000


def errors_of(shape, group, rng):
    normal = rng.normal(size=N)
    return {
        "normal": normal,
        "ties": normal.round(),
        "mostly zero": normal * (rng.random(N) < 0.5),
        "constant": np.full(N, 2.5),
        "scales apart": normal * 10.0 ** (group % 40 - 20),
        "crowded": 1e6 + normal * 1e-6,
        "two far values": np.where(np.arange(N) % 2, 1e-300, 1e300),
    }[shape]


@pytest.mark.parametrize("n_groups", [1, 7, 3000])
@pytest.mark.parametrize(
    "shape",
    ["normal", "ties", "mostly zero", "constant", "scales apart", "crowded", "two far values"],
)
def test_medians_by_group_are_exact(n_groups, shape):
    rng = np.random.default_rng(n_groups)
    group = np.arange(N) // 2 % n_groups
    group[:3] = n_groups  # one tiny group
    errors, w = errors_of(shape, group, rng), rng.integers(0, 3, N)
    w[:3] = 1
    for weights, times in ((None, 1), (w * 0.1, w)):
        found = fm.evaluate(errors, np.zeros(N), ["medae"], by=group, sample_weight=weights)
        expected = pd.Series(abs(errors).repeat(times)).groupby(group.repeat(times)).median()
        np.testing.assert_allclose(list(found["medae"].values()), expected, rtol=1e-15)


def test_few_rows_are_near_a_quantile():
    rng = np.random.default_rng(0)
    rows = Scored(abs(rng.normal(size=N)), np.ones(N, bool), None, rng.integers(0, 50, N))
    (near,), _ = compiled.near_quantile([rows], 50, 0.5)
    assert len(near.score) < N / 20


@pytest.mark.parametrize("order", ["runs", "scattered"])
@pytest.mark.parametrize("n_groups", [5, 40_000])
def test_sums_and_moments_by_group(backend, order, n_groups):
    rng = np.random.default_rng(1)
    group = np.arange(N) * n_groups // N if order == "runs" else rng.permutation(N) % n_groups
    y, w = 1e9 + rng.normal(size=N), rng.random(N)
    y[0], w[0] = 1e12, 1e-30  # a first value far from its group's mean
    p = y + rng.normal(size=N)
    found = fm.evaluate(y, p, ["mse", "max_error", "r2"], by=group, sample_weight=w)

    def mean(values):
        return np.bincount(group, w * values) / np.bincount(group, w)

    mse, near = mean((y - p) ** 2), y - 1e9
    r2 = 1 - mse / mean((near - mean(near)[group]) ** 2)
    largest = pd.Series(abs(y - p)).groupby(group).max()
    for name, expected in {"mse": mse, "max_error": largest, "r2": r2}.items():
        np.testing.assert_allclose(list(found[name].values()), expected, rtol=1e-9, atol=1e-11)
