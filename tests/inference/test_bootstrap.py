import tracemalloc

import numpy as np
import pytest
import scipy.stats
import sklearn.metrics

import fastmetrics as fm
from fastmetrics.inference.resampling import units_of, with_replacement
from tests import naive
from tests.families import FAMILIES, draw

Y, P, W = draw("scores", 300, True)
CUSTOMER = np.random.default_rng(0).integers(0, 40, 300)
DESIGNS = {
    "plain": {},
    "weighted": {"sample_weight": W},
    "stratified": {"stratify": True},
    "clustered": {"cluster": CUSTOMER},
    "all at once": {"sample_weight": W, "cluster": CUSTOMER, "stratify": CUSTOMER % 3},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_samples_equal_scikit_learn_on_the_same_resamples(backend, design):
    pairs = {
        "roc_auc": sklearn.metrics.roc_auc_score,
        "average_precision": sklearn.metrics.average_precision_score,
        "r2": sklearn.metrics.r2_score,
    }
    results = fm.bootstrap(
        Y,
        P,
        [*pairs, *pairs.values()],
        n_resamples=40,
        method="percentile",
        rng=0,
        **DESIGNS[design],
    )
    for name, function in pairs.items():
        ours, theirs = results[name], results[function.__name__]
        np.testing.assert_allclose(ours.samples, theirs.samples, rtol=1e-10)
        assert (ours.value, ours.low, ours.high) == pytest.approx(
            (theirs.value, theirs.low, theirs.high)
        )


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_metric_has_an_interval_in_its_range(backend, family):
    data, names = draw(family, 120, True), list(naive.FAMILIES[family])
    for method in ("basic", "bca"):
        results = fm.bootstrap(
            data.y, data.p, names, sample_weight=data.w, n_resamples=64, method=method, rng=0
        )
        assert {name: results[name].value for name in names} == dict(data.evaluate(names))
        for name in names:
            lowest, highest = fm.metric(name).range
            assert lowest <= results[name].low <= results[name].high <= highest, name


def test_one_seed_gives_the_same_resamples_everywhere():
    y, p, _ = draw("scores", 5000, False)

    def samples(metrics=("tp",), rng=7, **settings):
        with fm.config_context(**settings):
            return fm.bootstrap(y, p, metrics, threshold=0.5, n_resamples=400, rng=rng)[
                "tp"
            ].samples

    expected = samples(threads=1)
    for other in (
        samples(threads=8),
        samples(backend="numpy"),
        samples(["roc_auc", "tp"]),
        samples(rng=np.random.default_rng(7)),
    ):
        np.testing.assert_array_equal(other, expected)
    neighbour = samples(rng=8)
    lags = [np.corrcoef(expected, np.roll(neighbour, lag))[0, 1] for lag in (0, 1, -1, 32, -32)]
    assert max(map(abs, lags)) < 0.16


@pytest.mark.parametrize("n", [7, 1025, 5000])
def test_draws_are_multinomial(n):
    batches = with_replacement(units_of(n, None, None), 3200, [1])
    counts = np.hstack([batches.counts(k) for k in range(100)]).astype(int)
    assert (counts.sum(axis=0) == n).all()
    assert scipy.stats.chisquare(counts.sum(axis=1)).pvalue > 1e-4
    shares = np.bincount(counts.ravel())[:4] / counts.size
    np.testing.assert_allclose(
        shares, scipy.stats.binom.pmf(range(4), n, 1 / n), atol=4 / counts.size**0.5
    )
    half = n // 2  # the blocks' totals vary as they should
    assert counts[:half].sum(axis=0).var() == pytest.approx(half * (1 - half / n), rel=0.1)


def test_strata_keep_their_sizes_and_clusters_stay_whole():
    def sizes(y, p):
        return y.sum()

    def is_whole(y, p):
        return not (np.bincount(p, minlength=40) % np.bincount(CUSTOMER)).any()

    assert set(fm.bootstrap(Y, P, [sizes], stratify=True, n_resamples=50)["sizes"].samples) == {
        Y.sum()
    }
    assert fm.bootstrap(Y, CUSTOMER, [is_whole], cluster=CUSTOMER, n_resamples=50)[
        "is_whole"
    ].samples.all()


def test_groups_and_models(backend):
    by = np.where(np.arange(300) < 60, "small", "large")
    results = fm.bootstrap(Y, {"a": P, "same": P}, ["brier"], by=by, rng=0)
    assert results["brier"]["a"] == results["brier"]["same"]
    for group, estimate in results["brier"]["a"].items():
        errors = (Y - P)[by == group] ** 2
        assert estimate.standard_error == pytest.approx(errors.std() / len(errors) ** 0.5, rel=0.06)
    assert list(results.to_pandas())[3:] == [
        "value",
        "n",
        "low",
        "high",
        "standard_error",
        "method",
    ]


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_intervals_agree_with_scipy_on_the_same_samples(method, n):
    errors = np.random.default_rng(0).lognormal(size=n)
    ours = fm.bootstrap(errors, errors * 0, ["mse"], method=method, n_resamples=4000, rng=0)["mse"]
    earlier = type("Earlier", (), {"bootstrap_distribution": ours.samples})
    theirs = scipy.stats.bootstrap(
        (errors**2,), np.mean, method=method, n_resamples=0, bootstrap_result=earlier
    )
    tolerance = 5e-3 if method == "bca" and n > 1024 else 1e-10  # blocks stand in for single rows
    assert (ours.low, ours.high) == pytest.approx(
        np.maximum(theirs.confidence_interval, 0), rel=tolerance
    )
    assert ours.standard_error == pytest.approx(theirs.standard_error)


def test_bootstrap_intervals_of_proc(reference):
    data = reference.data("asah.csv")
    for case in reference.starting("asah/bootstrap_ci/"):
        found = fm.bootstrap(
            data.y,
            data[case["params"]["score"]],
            "roc_auc",
            n_resamples=20_000,
            method="percentile",
            stratify=True,
            rng=0,
        )["roc_auc"]
        assert {"lower": found.low, "upper": found.high} == pytest.approx(
            case["expected"], abs=case["atol"]
        )


@pytest.mark.parametrize("name", ["roc_auc", "recall"])
def test_undefined_resamples_are_counted_and_warned_of(backend, name):
    y, scores = np.arange(10) == 9, np.arange(10) / 10
    with pytest.warns(fm.UndefinedMetricWarning, match="too many.*stratify") as caught:
        estimate = fm.bootstrap(y, scores, [name], threshold=0.5, rng=0)[name]
    assert len(caught) == 1
    assert estimate.n_undefined / 2000 == pytest.approx(0.9**10, abs=0.035)
    assert len(estimate.samples) == 2000
    fixed = fm.bootstrap(y, scores, [name], threshold=0.5, stratify=True, method="percentile")
    assert fixed[name].n_undefined == 0


def test_mostly_undefined_resamples_give_no_interval():
    with pytest.warns(fm.UndefinedMetricWarning, match="there is no interval"):
        estimate = fm.bootstrap(range(5), np.eye(5), ["roc_auc_ovr"], rng=0)["roc_auc_ovr"]
    assert estimate.value == 1
    assert np.isnan([estimate.low, estimate.high]).all()


@pytest.mark.parametrize("design", DESIGNS)
def test_the_percentile_interval_is_plain(design):
    found = fm.bootstrap(Y, P, ["roc_auc"], method="percentile", **DESIGNS[design])["roc_auc"]
    assert [found.low, found.high] == pytest.approx(np.quantile(found.samples, [0.025, 0.975]))


def test_a_constant_statistic(backend):
    estimate = fm.bootstrap(P, P, ["mse"], method="bca")["mse"]
    assert (estimate.low, estimate.high, estimate.standard_error) == (0, 0, 0)


def test_a_resample_without_the_outlier_keeps_its_precision(backend):
    y = np.append(P[:50], 1e13)
    results = fm.bootstrap(y, y + 0.1, ["r2", sklearn.metrics.r2_score], n_resamples=40, rng=0)
    np.testing.assert_allclose(results["r2"].samples, results["r2_score"].samples, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 100, "confidence_level": 0.999}, "too few.*takes 2000"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"cluster": np.zeros(300)}, "single value"),
        ({"stratify": np.arange(300)}, "each stratum"),
        ({"stratify": True}, "pass a column of strata"),
        ({"method": "student"}, "method must be one of"),
        ({"rng": -1}, "rng"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fm.bootstrap(Y, P, ["mse"], **options)


def test_memory_does_not_grow_with_resamples():
    y, p, _ = draw("scores", 50_000, False)
    with fm.config_context(threads=2, backend="numba"):
        fm.bootstrap(y, p, ["roc_auc"], n_resamples=40)  # so that compiling is not counted
        tracemalloc.start()
        fm.bootstrap(y, p, ["roc_auc"], n_resamples=2000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50_000 * 2000 / 10


def test_progress_goes_to_standard_error(capsys):
    fm.bootstrap(Y, P, ["mse"], n_resamples=100, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "100/100" in err


def test_the_pr_curve_passes_through_davis_and_goadrichs_points(reference):
    case = reference.cases["davis_goadrich/table1"]
    sizes = [5, 5, 5, 25, 10, 1970]
    y, scores = np.repeat([1, 0] * 3, sizes), np.repeat([3, 3, 2, 2, 1, 1], sizes)
    band = fm.pr_band(
        y, scores, recall=case["expected"]["recall"], stratify=True, n_resamples=100, rng=0
    )
    np.testing.assert_allclose(band["precision"], case["expected"]["precision"], atol=case["atol"])
    assert (band["low"] < band["precision"]).all() and (band["precision"] < band["high"]).all()
