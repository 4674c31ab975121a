import itertools
import warnings

import numpy as np
import pytest
import scipy.stats

import fastmetrics as fm
from tests import naive
from tests.families import FAMILIES, draw

Y, A, W = draw("scores", 400, True)
B = (A + np.random.default_rng(1).random(400)) / 2
CUSTOMER = np.random.default_rng(2).integers(0, 80, 400)
METHODS = ["bootstrap", "permutation", "delong", "auto"]


def test_delong_against_proc(backend, reference):
    data = reference.data("asah.csv")

    def variance(score):
        return fm.delong(data.y, data[score]).standard_error ** 2

    def paired(a, b, **_):
        return fm.compare(data.y, data[a], data[b], ["roc_auc"], method="delong")["roc_auc"]

    for case in reference.starting("asah/delong_var/"):
        assert variance(**case["params"]) == pytest.approx(case["expected"], abs=case["atol"])
    for case in reference.starting("asah/delong_ci/"):
        found = fm.delong(data.y, data[case["params"]["score"]], method="wald")
        assert {"lower": found.low, "auc": found.value, "upper": found.high} == pytest.approx(
            case["expected"], abs=1e-12
        )
    for case in reference.starting("asah/delong_cov/"):
        apart = sum(map(variance, case["params"].values()))
        assert (apart - paired(**case["params"]).standard_error ** 2) / 2 == pytest.approx(
            case["expected"], abs=1e-14
        )
    for case in reference.starting("asah/delong_paired/"):
        found, expected = paired(**case["params"]), case["expected"]
        assert (
            found.value / found.standard_error,
            found.pvalue,
            found.low,
            found.high,
        ) == pytest.approx(
            [expected[name] for name in ("z", "p", "diff_lower", "diff_upper")], abs=1e-12
        )


def test_influence_is_the_derivative_of_the_weighted_auc(backend):
    y, scores, w, cluster = Y[:60], A[:60], W[:60] + 0.25, np.arange(60) // 3

    def moved(rows):
        up, down = (
            fm.roc_auc_score(y, scores, sample_weight=w * (1 + h * rows)) for h in (1e-5, -1e-5)
        )
        return (up - down) / 2e-5

    def expected(units):
        total = 0
        for label in (0, 1):
            parts = np.array([moved((units == unit) & (y == label)) for unit in np.unique(units)])
            count = len(np.unique(units[y == label]))
            total = total + parts * np.sqrt(count / (count - 1))
        return np.sqrt((total**2).sum())

    for given, units in [(None, np.arange(60)), (cluster, cluster)]:
        found = fm.delong(y, scores, sample_weight=w * 1e-3, cluster=given).standard_error
        assert found == pytest.approx(expected(units), rel=1e-6)


def test_copies_within_a_cluster_add_no_certainty(backend):
    once = fm.delong(Y, A)
    copies = fm.delong(Y.repeat(5), A.repeat(5), cluster=np.arange(400).repeat(5))
    assert copies.standard_error == pytest.approx(once.standard_error)


def test_delong_stays_in_range_and_says_when_it_cannot_work(backend):
    assert fm.delong([0, 0, 1, 0, 1, 1], range(6), method="wald").high == 1
    for y in ([0, 0, 1], [0, 0, 0]):
        with pytest.warns(fm.UndefinedMetricWarning, match="two or more positives"):
            assert np.isnan(fm.delong(y, [1, 2, 3]).low)
    with pytest.raises(ValueError, match="single value"):
        fm.delong(Y, A, cluster=Y * 0)
    with pytest.raises(ValueError, match="only roc_auc"):
        fm.compare(Y, A, B, ["brier"], method="delong")


@pytest.mark.parametrize("design", [{}, {"sample_weight": W, "cluster": CUSTOMER}])
def test_the_three_methods_roughly_agree(backend, design):
    found = [
        fm.compare(Y, A, B, ["roc_auc"], method=x, rng=0, **design)["roc_auc"] for x in METHODS
    ]
    aucs = fm.evaluate(Y, {"a": A, "b": B}, ["roc_auc"], sample_weight=design.get("sample_weight"))[
        "roc_auc"
    ]
    for estimate in found:
        assert estimate.value == pytest.approx(aucs["a"] - aucs["b"])
        assert estimate.standard_error == pytest.approx(found[2].standard_error, rel=0.07)
        assert scipy.stats.norm.isf(estimate.pvalue / 2) == pytest.approx(
            scipy.stats.norm.isf(found[2].pvalue / 2), abs=0.5
        )


def test_a_bootstrap_difference_pairs_the_resamples(backend):
    each = fm.bootstrap(Y, {"a": A, "b": B}, ["brier"], rng=3, n_resamples=200)["brier"]
    paired = fm.compare(Y, A, B, ["brier"], rng=3, n_resamples=200)["brier"]
    np.testing.assert_array_equal(paired.samples, each["a"].samples - each["b"].samples)


@pytest.mark.parametrize("name", ["brier", "roc_auc", "f1"])
def test_the_permutation_pvalue_equals_full_enumeration(backend, name):
    y, cluster = Y[:24], np.arange(24) // 3
    a, b = ((scipy.stats.rankdata(x[:24]) - 0.5) / 24 for x in (A, B[::-1]))

    def gap(flips):
        swap = np.array(flips)[cluster]
        values = fm.evaluate(
            y, {0: np.where(swap, b, a), 1: np.where(swap, a, b)}, [name], threshold=0.5
        )
        return abs(values[name][0] - values[name][1])

    gaps = np.array([gap(flips) for flips in itertools.product([False, True], repeat=8)])
    options = {"cluster": cluster, "threshold": 0.5, "n_resamples": 6000, "rng": 0}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
        found = fm.compare(y, a, b, [name], method="permutation", **options)[name]
    assert found.pvalue == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.02)


def test_permutation_ignores_the_scale_of_scores():
    on_scales = [
        fm.compare(Y, A, b, ["roc_auc"], method="permutation", rng=0)["roc_auc"]
        for b in (B, 50 * B - 9)
    ]
    assert on_scales[0] == on_scales[1]


@pytest.mark.parametrize("method", METHODS)
def test_pvalues_at_the_extremes(backend, method):
    def pvalue(b):
        return fm.compare(Y, A, b, ["roc_auc"], method=method, n_resamples=99, rng=0)[
            "roc_auc"
        ].pvalue

    assert pvalue(A) == 1
    assert 0 < pvalue(-A) <= 0.02


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_metric_can_be_permuted(family):
    (y, a, w), names = draw(family, 90, True), list(naive.FAMILIES[family])
    results = fm.compare(
        y, a, a, names, sample_weight=w, method="permutation", n_resamples=40, rng=0
    )
    assert {(results[name].value, results[name].pvalue) for name in names} == {(0, 1)}


def test_text_labels_and_plain_functions_permute_alike():
    def share_right(y, p):
        return np.mean(y == p)

    y, a, b = (
        np.array(["x", "y"])[Y],
        np.where(A > 0.5, "y", "x"),
        np.where(B > 0.5, "y", np.where(B < 0.1, "a", "x")),
    )
    results = fm.compare(
        y, a, b, ["accuracy", share_right], method="permutation", n_resamples=200, rng=0
    )
    assert results["accuracy"].pvalue == results["share_right"].pvalue


@pytest.mark.parametrize("method", METHODS)
def test_clusters_keep_a_test_honest(method):
    """Each model has its own error for each customer, but neither is better."""
    rng, customer = np.random.default_rng(0), np.arange(600) // 15
    alarms = np.zeros(2)
    for _ in range(100):
        y = (rng.random(40) < 0.5)[customer]
        a, b = y + rng.normal(size=(2, 40))[:, customer] + 0.3 * rng.normal(size=(2, 600))
        for k, cluster in enumerate([None, customer]):
            options = {"method": method, "cluster": cluster, "n_resamples": 199, "rng": rng}
            alarms[k] += fm.compare(y, a, b, ["roc_auc"], **options)["roc_auc"].pvalue <= 0.05
    assert alarms[0] > 40
    assert alarms[1] < 12


def test_by_group():
    by = np.arange(400) % 2
    found = fm.compare(Y, A, B, ["gini"], method="delong", by=by)["gini"][1]
    alone = fm.compare(Y[1::2], A[1::2], B[1::2], ["roc_auc"], method="delong")["roc_auc"]
    assert (found.value, found.pvalue) == pytest.approx((2 * alone.value, alone.pvalue))


def test_the_thinnest_groups_are_not_the_surest():
    by = [1, 2, 2]
    with pytest.warns(fm.UndefinedMetricWarning, match="there is no interval"):
        found = fm.compare([1, 1, 1], [1, 1, 1], [2, 2, 3], ["mse"], by=by, rng=0)["mse"]
    assert np.isnan([found[1].pvalue, found[1].low]).all()
    assert found[2].pvalue > 0.2
