import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import fastmetrics as fm
from fastmetrics.backends import backend as primitives
from fastmetrics.backends.records import Scored
from fastmetrics.inference.analytic import analytic, method_for
from fastmetrics.inference.means import Design
from fastmetrics.inference.study import Study
from fastmetrics.inputs.groups import as_groups

PROFIT = fm.count_metric(lambda tp, fp, fn, tn: 9 * tp - fp, name="profit", greater_is_better=True)
SHORT = fm.row_metric(lambda y, p: np.maximum(y - p, 0), name="short", reduce="sum")
METRICS = {
    "binary": ["roc_auc", "gini", "average_precision", "f1", "mcc", "brier", "log_loss", PROFIT],
    "multiclass": ["f1_macro", "balanced_accuracy", "kappa(weights='linear')", "roc_auc_ovr"],
    "regression": ["mae", "rmse", "r2", "explained_variance", SHORT],
}


def estimates(y, models, metrics, w=None, cluster=None):
    study = Study(y, models, metrics, w, None, cluster, False, (None, None, None))
    observed = [fm.evaluate(y, p, metrics, sample_weight=w) for p in models.values()]
    return analytic(study, observed, 0.025)


def made(task, rng, cluster):
    """Rows of a cluster share much of their truth and of each model's error."""

    def noise(*shape):
        return rng.normal(size=(len(cluster), *shape))[cluster] + rng.normal(
            size=(len(cluster), *shape)
        )

    if task == "regression":
        y = 1e6 + 2 * noise()
        return y, [y + noise(), y + 0.5 + noise()]
    if task == "binary":
        y = noise() > 1
        return y, [stats.norm.cdf(np.round(k * y + noise(), 1) / 2 - 0.5) for k in (1.5, 2)]
    y = noise(3).argmax(axis=1)
    return y, [k * np.eye(3)[y] + noise(3) for k in (1.5, 2)]


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
@pytest.mark.parametrize("task", METRICS)
def test_intervals_and_differences_agree_with_the_bootstrap(task, design):
    rng, cluster = np.random.default_rng(1), np.arange(4000) // 8
    y, (a, b) = made(task, rng, cluster)
    w = None if design == "plain" else rng.gamma(2, size=len(y)) * (rng.random(len(y)) > 0.1)
    cluster = cluster if design == "clusters" else None
    options = {"sample_weight": w, "cluster": cluster, "rng": 0, "n_resamples": 3000}
    alone, paired = (
        fm.bootstrap(y, b, METRICS[task], **options),
        fm.compare(y, b, a, METRICS[task], **options),
    )
    found = estimates(y, {"a": a, "b": b}, METRICS[task], w, cluster)
    for name in alone:
        for ours, theirs in (
            (found.values[name][1], alone[name]),
            (found.differences[name][0], paired[name]),
        ):
            error = theirs.standard_error
            assert ours.standard_error == pytest.approx(error, rel=0.05), name
            assert ours.low == pytest.approx(theirs.low, abs=0.3 * error), name
            assert ours.high == pytest.approx(theirs.high, abs=0.3 * error), name


def test_a_mean_has_the_textbook_error_and_the_auc_has_delongs(backend):
    rng = np.random.default_rng(2)
    y, p = rng.random(70_000) < 0.3, rng.random(70_000)
    found = estimates(y, {"p": p}, ["brier", "roc_auc"]).values
    assert found["brier"][0].standard_error == pytest.approx(stats.sem((y - p) ** 2), rel=1e-6)
    assert found["roc_auc"][0].low == pytest.approx(fm.delong(y, p).low, rel=1e-12)


def test_influence_on_average_precision_is_its_slope_in_each_weight(backend):
    rng = np.random.default_rng(3)
    y, s, w = rng.random(40) < 0.4, rng.integers(0, 12, 40) / 3, rng.random(40)
    w[s == s.max()] = 0

    def nudged(step):
        scales = 1 + step * np.eye(40)
        return np.array([sk.average_precision_score(y, s, sample_weight=w * x) for x in scales])

    slopes = (nudged(1e-5) - nudged(-1e-5)) / 2e-5
    np.testing.assert_allclose(primitives().precision_influence(Scored(s, y, w)), slopes, atol=1e-9)


@pytest.mark.parametrize("name", ["medae", "max_error", "ks"])
def test_metrics_that_are_not_smooth_are_left_to_the_bootstrap(name):
    assert method_for(fm.metric(name), "vector") is None


def share(hits, w=None, groups=None, cluster=None):
    return Design(w, groups, cluster).shares(np.asarray(hits, int), 2, [([1], [0])])[0]


@pytest.mark.parametrize("k", [0, 1, 17, 40])
def test_a_share_gets_wilsons_interval_at_any_scale_of_weights(backend, k):
    expected = stats.binomtest(k, 40).proportion_ci(0.9, "wilson")
    for w in (None, np.full(40, 1e-200), np.full(40, 3e200)):
        low, high = share(np.arange(40) < k, w).interval(0.05)
        assert (low[0], high[0]) == pytest.approx(expected, abs=1e-12)


def test_copying_rows_within_clusters_adds_no_certainty(backend):
    hits, cluster = np.arange(400) % 5 > 0, np.arange(400).repeat(6)
    once, copied = share(hits), share(hits.repeat(6), cluster=cluster)
    np.testing.assert_allclose(copied.interval(0.025), once.interval(0.025), atol=5e-4)
    assert share(np.ones(2400), cluster=cluster).trials == 400


@pytest.mark.parametrize("nested", [True, False])
def test_grouped_intervals_are_those_of_each_groups_rows(backend, nested):
    rng = np.random.default_rng(4)
    cluster, w, values = rng.integers(0, 90, 900), rng.random(900), rng.random(900)
    group = cluster % 3 if nested else rng.integers(0, 3, 900)
    groups = as_groups(group, 900)
    means, shares = Design(w, groups, cluster).mean(values), share(values > 0.7, w, groups, cluster)
    for k in range(3):
        rows = group == k
        alone = Design(w[rows], None, cluster[rows]).mean(values[rows])
        of_hits = share(values[rows] > 0.7, w[rows], None, cluster[rows])
        for whole, part in ((means, alone), (shares, of_hits)):
            np.testing.assert_allclose(
                np.array(whole.interval(0.025))[:, k], np.ravel(part.interval(0.025))
            )


def test_a_mean_gets_students_interval(backend):
    values = np.random.default_rng(5).normal(size=12)
    low, high = Design(None, None, None).mean(values).interval(0.025)
    assert (low[0], high[0]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
