import numpy as np
import pytest
import sklearn.metrics
from scipy.special import ndtr, ndtri

import fastmetrics as fm

RNG = np.random.default_rng(0)
Y = RNG.random(1000) < 0.3
S = RNG.normal(size=1000) + 1.2 * Y


@pytest.mark.parametrize("cluster", [None, np.arange(1000) // 2])
def test_the_plain_band_is_the_quantiles_of_the_resampled_curves(backend, cluster):
    def tpr(y, scores):
        return np.interp(0.21234, *sklearn.metrics.roc_curve(y, scores)[:2])

    options = {"n_resamples": 80, "rng": 0, "cluster": cluster, "method": "percentile"}
    (row,) = fm.roc_band(Y, S, fpr=[0.21234], **options)
    expected = fm.bootstrap(Y, S, [tpr], **options)["tpr"]
    assert row == pytest.approx(
        {"fpr": 0.21234, "tpr": expected.value, "low": expected.low, "high": expected.high},
        abs=2e-3,
    )


@pytest.mark.parametrize("band", [fm.roc_band, fm.pr_band])
def test_on_friendly_data_the_safe_band_is_little_wider(band):
    safe, plain = (band(Y, S, rng=0, n_resamples=500, method=x) for x in ("auto", "percentile"))
    ratios = [(x["high"] - x["low"])[15:75] for x in (safe, plain)]
    assert 1 <= ratios[0].mean() / ratios[1].mean() < 1.1


def test_five_positives_are_covered():
    y, rates, hits = np.arange(300) < 5, np.array([0.01, 0.2, 0.5]), []
    truth = ndtr(1.5 + ndtri(rates))
    for _ in range(60):
        s = RNG.normal(size=300) + 1.5 * y
        band = fm.roc_band(y, s, fpr=rates, n_resamples=64, stratify=True, rng=RNG)
        hits.append((band["low"] <= truth) & (truth <= band["high"]))
    assert np.mean(hits, axis=0).min() >= 0.9


def test_parted_classes_leave_doubt():
    data = {"y": np.repeat([0, 1], 12), "s": np.arange(24)}
    (roc,) = fm.roc_band("y", "s", data=data, fpr=[0.5], stratify=True, n_resamples=64)
    (pr,) = fm.pr_band("y", "s", data=data, recall=[0.5], stratify=True, n_resamples=64)
    assert 0.5 < roc["low"] < 0.8 and 0.4 < pr["low"] < 0.8


def test_time_widens_a_band_of_drifting_scores():
    s = S + 1.5 * np.sin(np.arange(1000) / 50) * Y
    plain, timed = (
        fm.roc_band(Y, s, fpr=[0.2], n_resamples=200, rng=0, time=x)
        for x in (None, np.arange(1000))
    )
    assert timed["high"] - timed["low"] > 1.4 * (plain["high"] - plain["low"])
