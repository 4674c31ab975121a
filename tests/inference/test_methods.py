"""Each method against another package or its definition, and the cases that used to mislead."""

import numpy as np
import pytest
import scipy.stats
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit, logit
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import fastmetrics as fm
from fastmetrics.engine.loading import loaded
from fastmetrics.inference.contrasts import simultaneous
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import newcombe, student

Z = scipy.stats.norm.isf(0.025)
RNG = np.random.default_rng(0)
Y = RNG.random(400) < 0.3
SCORE, W = expit(2 * Y - 1.5 + RNG.normal(size=400)), RNG.lognormal(size=400)


def one(y, p, metric, **options):
    (estimate,) = fm.evaluate(y, p, [metric], ci=True, **options).values()
    return estimate


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high), rel=1e-5)


def caught(hits, positives):
    """Truths and decisions with these positives, and 20 negatives of which 4 are flagged."""
    rows = np.arange(positives + 20)
    return rows < positives, (rows < hits) | (rows >= positives + 16)


@pytest.mark.parametrize(("hits", "positives"), [(12, 12), (0, 9), (7, 20), (450, 600)])
def test_a_share_gets_wilsons_interval(hits, positives):
    y, flagged = caught(hits, positives)
    recall = one(y, flagged, "recall")
    assert proportion_confint(hits, positives, method="wilson") == ends(recall)
    assert recall.method == "Wilson"
    jaccard = np.array(proportion_confint(hits, positives + 4, method="wilson"))
    assert tuple(2 * jaccard / (1 + jaccard)) == ends(one(y, flagged, "f1"))


def test_wilsons_interval_covers_every_share():
    """Unmodified, it holds a share of 0.989 in 15 trials only 85% of the time."""
    by_hits = [one(*caught(hits, 15), "recall") for hits in range(16)]
    for share in np.linspace(0.001, 0.999, 999):
        held = [x.low <= share <= x.high for x in by_hits]
        assert scipy.stats.binom.pmf(range(16), 15, share) @ held > 0.91


def test_users_own_metrics_get_the_same_safety():
    y, flagged = caught(12, 12)
    expected = proportion_confint(12, 12, method="wilson")
    assert expected == ends(one(y, flagged, fm.count_metric(lambda tp, fp, fn, tn: tp / (tp + fn))))
    assert expected == ends(one(y[:12], flagged[:12], fm.row_metric(lambda y, p: y == p)))
    assert 0.7 < one(y, flagged, lambda y, p: p[y].mean()).low < 0.82


def test_uneven_weights_get_the_exact_interval_on_kishs_size():
    size, found = W.sum() ** 2 / (W * W).sum(), one(Y, Y, "accuracy", sample_weight=W)
    assert proportion_confint(size, size, method="beta") == ends(found)
    assert found.method == "Clopper-Pearson"


def test_kappas_standard_error_is_fleisss():
    y = RNG.integers(0, 4, 500)
    p = np.clip(y + RNG.integers(-1, 2, 500), 0, 3)
    expected = cohens_kappa(fm.confusion_matrix(y, p), wt="quadratic").std_kappa
    assert one(y, p, "kappa(weights='quadratic')").standard_error == pytest.approx(
        expected, rel=1e-4
    )


def test_a_symmetric_mean_gets_students_interval():
    errors = np.linspace(-1, 1, 25) + 0.3
    assert tuple(scipy.stats.ttest_1samp(errors, 0).confidence_interval()) == ends(
        one(0 * errors, errors, "bias")
    )
    mse, rmse = (one(0 * errors, errors, name) for name in ("mse", "rmse"))
    assert (mse.low**0.5, mse.high**0.5) == ends(rmse)


@pytest.mark.parametrize("name", ["mse", "r2", "f1", "mcc", "log_loss", "d2_log_loss"])
def test_clusters_get_the_jackknifes_standard_error(name):
    cluster, options = np.arange(400) ** 2 // 9000, {"threshold": 0.5}
    rests = (cluster != k for k in np.unique(cluster))
    left_out = [
        fm.evaluate(Y[x], SCORE[x], [name], sample_weight=W[x], **options)[name] for x in rests
    ]
    found = one(Y, SCORE, name, sample_weight=W, cluster=cluster, **options)
    assert found.standard_error == pytest.approx(np.std(left_out) * (len(left_out) - 1) ** 0.5)


@pytest.mark.parametrize(
    "name", ["r2", "explained_variance", "wape", "d2_brier", "average_precision"]
)
def test_the_delta_method_against_slopes_in_each_weight(backend, name):
    def value(w):
        return fm.evaluate(Y[:80], SCORE[:80], [name], sample_weight=w)[name]

    moves = [(value(W[:80] * (1 + x)) - value(W[:80] * (1 - x))) / 2e-5 for x in 1e-5 * np.eye(80)]
    found = one(Y[:80], SCORE[:80], name, sample_weight=W[:80]).standard_error
    assert found == pytest.approx(np.linalg.norm(moves), rel=0.014)  # and a small-sample factor


@pytest.mark.parametrize(("auc", "m", "n"), [(1.0, 12, 29), (0.95, 10, 990), (0.6, 3, 4)])
def test_newcombes_interval_solves_its_equation(auc, m, n):
    def excess(t):
        factor = 1 + ((m + n) / 2 - 1) * ((1 - t) / (2 - t) + t / (1 + t))
        return (auc - t) ** 2 - Z**2 * t * (1 - t) * factor / (m * n)

    low, _ = newcombe(np.array([auc]), m, n, Z)
    assert low[0] == pytest.approx(brentq(excess, 0, auc - 1e-9), abs=1e-4)


def test_with_many_mistakes_an_auc_gets_the_logit_interval():
    y = RNG.random(20_000) < 0.5
    auc = fm.delong(y, y + RNG.normal(size=len(y)))
    reach = Z * auc.standard_error / (auc.value * (1 - auc.value))
    assert tuple(expit(logit(auc.value) + np.array([-reach, reach]))) == ends(auc)


@pytest.mark.parametrize("degrees", [[1, 4, 21, 22, 60, 1e4, np.inf], np.linspace(1, 20, 5000)])
def test_students_quantile(degrees):
    np.testing.assert_allclose(student(Z, degrees), scipy.stats.t.isf(0.025, degrees), rtol=1e-6)


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (10, 0), (12, 3), (40, 55), (0, 0)])
def test_accuracies_get_mcnemars_exact_test(wins, losses):
    rows, y = np.arange(200), np.arange(200) % 2 == 0
    a, b = y ^ (rows >= 200 - losses), y ^ (rows < wins)
    found = fm.compare(y, a, b, ["accuracy"])["accuracy"]
    assert found.pvalue == pytest.approx(mcnemar([[0, wins], [losses, 0]]).pvalue)
    assert found.low < found.high and (found.low > 0) == (found.pvalue < 0.05)


def test_a_gap_between_shares_gets_newcombes_hybrid_interval():
    y, by = np.ones(130, bool), np.arange(130) >= 50
    with loaded(y, (np.arange(130) < 50) | (np.arange(130) > 99), ["recall"], by=by) as found:
        gap = Evidence(*found).differences("recall", (0, 0), (0, 1)).estimates()
    expected = confint_proportions_2indep(50, 50, 30, 80, method="newcomb")
    assert (gap.low, gap.high) == pytest.approx(expected)


def test_all_pairs_of_equal_groups_get_tukeys_range():
    values, by = RNG.uniform(size=30_000), np.arange(30_000) % 6
    with loaded(None, values, ["mean"], by=by) as found:
        pairs = Evidence(*found).differences("mean", *((0, x) for x in np.triu_indices(6, 1)))
        (together,) = simultaneous([pairs])
    critical = (together.high - together.value) / together.standard_error
    expected = scipy.stats.studentized_range.isf(0.05, 6, 1e4) / 2**0.5
    np.testing.assert_allclose(critical, expected, atol=0.12)


def test_the_brier_score_of_one_column_stays_under_one():
    assert one([0, 1], [0.9, 0.7], "brier").high == 1


def test_a_maximum_has_no_interval():
    with pytest.warns(fm.UndefinedMetricWarning, match="no interval for max_error"):
        assert np.isnan(one(Y, SCORE, "max_error").high)


def test_one_warning_names_thin_groups_by_key():
    by = np.where(np.arange(400) == 7, "Oslo", "Lima")
    with pytest.warns(
        fm.UndefinedMetricWarning, match="roc_auc in group Oslo.*brier in group Oslo"
    ) as caught:
        found = fm.evaluate(Y, SCORE, ["roc_auc", "brier"], by=by, ci=True)
    assert len(caught) == 1
    assert np.isnan(found["brier"]["Oslo"].low) and found["brier"]["Lima"].low > 0


def test_an_interval_changes_only_with_rng():
    first, again, other = (one(Y, SCORE, "ks", rng=x) for x in (None, None, 1))
    assert first == again != other


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
@pytest.mark.parametrize("name", ["roc_auc", "brier", "ece"])
def test_the_scale_of_weights_does_not_matter(name, scale):
    usual = one(Y, SCORE, name, sample_weight=W)
    assert (usual.low, usual.high) == ends(one(Y, SCORE, name, sample_weight=W * scale))


def test_many_groups_of_many_classes_are_as_on_their_own():
    y, by = RNG.integers(0, 600, 12_000), np.arange(12_000) // 20
    p, cluster = np.where(RNG.random(12_000) < 0.7, y, (y + 1) % 600), np.arange(12_000) // 2
    for name in ("accuracy", "mcc"):
        together = one(y, p, name, by=by, cluster=cluster)[0]
        assert (together.low, together.high) == ends(
            one(y[:20], p[:20], name, cluster=cluster[:20])
        )


def test_binned_scores_widen_the_interval():
    exact = one(Y, SCORE, "roc_auc")
    binned = fm.Accumulator(["roc_auc"], ci=True, max_bins=12).update(Y, SCORE).result()["roc_auc"]
    assert binned.low < exact.low and exact.high < binned.high


def test_a_series_without_its_times_is_noticed():
    y, errors = RNG.normal(size=500), lfilter([1], [1, -0.8], RNG.normal(size=500))
    with pytest.warns(UserWarning, match="autocorrelation.*time="):
        too_narrow = one(y, y + errors, "mse")
    assert one(y, y + errors, "mse", time=np.arange(500)).high > too_narrow.high


@pytest.mark.parametrize("order", [np.argsort(SCORE), np.argsort(Y), np.lexsort([-SCORE, Y])])
def test_sorted_rows_are_not_taken_for_a_series(order):
    assert one(Y[order], SCORE[order], "log_loss").low == pytest.approx(
        one(Y, SCORE, "log_loss").low
    )


def test_data_beyond_the_methods_is_pointed_out():
    rng = np.random.default_rng(1)
    with pytest.warns(UserWarning, match="change slowly"):
        one(np.zeros(200), lfilter([1], [1, -0.95], rng.normal(size=200)), "bias", time=range(200))
    with pytest.warns(UserWarning, match="nearly all of rmse"):
        one(np.isin(range(100), [20, 70]) * 500.0, rng.random(100), "rmse")
    with pytest.warns(UserWarning, match="a few clusters hold most"):
        one(Y, SCORE, "brier", cluster=np.arange(400).clip(250))
