"""With many classes, intervals come from sums over them. Those must be the metric's own formula."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score

import fastmetrics as fm
from fastmetrics.definitions.metric import Recipe
from fastmetrics.inference.methods import class_sums

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAMES = ["f1_macro", "precision_weighted", "jaccard_micro", "balanced_accuracy", "mcc", "kappa"]


def labels(n_rows, n_classes):
    """Some classes are common, and some have a row or two or are only predicted."""
    rng = np.random.default_rng(n_classes)
    y, wrong = (n_classes * rng.random((2, n_rows)) ** 3).astype(int)
    return rng, y, np.where(rng.random(n_rows) < 0.6, y, wrong)


@pytest.mark.parametrize("n_clusters", [None, 12, 1200])
@pytest.mark.parametrize("n_groups", [None, 3])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_sums_give_the_intervals_of_the_formula(monkeypatch, n_clusters, n_groups, is_weighted):
    rng, y, p = labels(1500, 60 if n_clusters != 1200 else 400)
    given = {
        "cluster": n_clusters and rng.integers(n_clusters, size=len(y)),
        "by": n_groups and rng.integers(n_groups, size=len(y)),
        "sample_weight": rng.random(len(y)) * (rng.random(len(y)) < 0.9) if is_weighted else None,
    }
    found = fm.evaluate(y, p, NAMES, ci=True, **given)
    monkeypatch.setattr(class_sums, "FEWEST_CLASSES", np.inf)
    expected = fm.evaluate(y, p, NAMES, ci=True, **given)
    for name in NAMES:
        for field in ("low", "high", "standard_error"):
            ours, theirs = (x.estimates(name).field(field) for x in (found, expected))
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, equal_nan=False, err_msg=name)


@pytest.mark.parametrize(
    ("name", "score"),
    [("accuracy", accuracy_score), ("f1_macro", lambda y, p: f1_score(y, p, average="macro"))],
)
def test_the_error_is_that_of_leaving_out_each_cluster(name, score):
    rng, y, p = labels(600, 80)
    cluster = rng.integers(15, size=len(y))
    without = np.array([score(y[cluster != k], p[cluster != k]) for k in range(15)])
    found = fm.evaluate(y, p, [name], cluster=cluster, ci=True)[name]
    assert found.standard_error == pytest.approx(np.sqrt(14 * without.var()), rel=1e-9)


def test_the_work_does_not_grow_with_classes_times_classes_or_clusters(monkeypatch):
    rng, y, p = labels(20_000, 2000)
    cells, apply = [], Recipe.apply

    def counted(self, *summaries):
        cells.append(np.size(getattr(summaries[0], "tp", 0)))
        return apply(self, *summaries)

    monkeypatch.setattr(Recipe, "apply", counted)
    fm.evaluate(y, p, [*NAMES, "accuracy"], cluster=rng.integers(2000, size=len(y)), ci=True)
    assert 2000 < sum(cells) < 200 * 2000


def nearly_one_class(kind):
    rng, y, p = labels(700, 60)
    w, cluster = rng.random(len(y)), rng.integers(9, size=len(y))
    if kind == "one true class in a group":
        return y, p, {"by": np.minimum(y, 3), "cluster": cluster}
    if kind == "small groups":
        return y, p, {"by": np.minimum(rng.zipf(1.6, len(y)), 12), "sample_weight": w}
    if kind == "one cluster has all the other classes":
        return y * (cluster == 0), p * (cluster == 0), {"cluster": cluster, "sample_weight": w}
    return y, p, {"sample_weight": np.where(y + p == 0, 1e12, w)}


@pytest.mark.parametrize(
    "kind",
    [
        "one true class in a group",
        "small groups",
        "one cluster has all the other classes",
        "one class has nearly all the weight",
    ],
)
def test_mcc_and_kappa_keep_their_intervals_where_one_class_is_nearly_all(monkeypatch, kind):
    y, p, given = nearly_one_class(kind)
    found = fm.evaluate(y, p, ["mcc", "kappa"], ci=True, **given)
    monkeypatch.setattr(class_sums, "FEWEST_CLASSES", np.inf)
    expected = fm.evaluate(y, p, ["mcc", "kappa"], ci=True, **given)
    for name in ("mcc", "kappa"):
        for field in ("low", "high", "standard_error"):
            ours, theirs = (x.estimates(name).field(field) for x in (found, expected))
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("metric", "n_classes", "given"),
    [
        ("specificity_macro", 40_000, "sample_weight"),
        ("specificity_macro", 101_000, "cluster"),
        (
            fm.count_metric(lambda tp, fp, fn, tn: tp - fp, name="own", average="macro"),
            40_000,
            "sample_weight",
        ),
        (fm.metric("kappa", weights="linear"), 400, "sample_weight"),
    ],
)
def test_an_interval_that_would_take_too_long_is_refused_without_the_rows(metric, n_classes, given):
    y = np.arange(n_classes)
    accumulator = fm.Accumulator([metric], ci=True)
    accumulator.update(y, np.roll(y, 1), **{given: y + 1})
    with pytest.raises(ValueError, match=f"{n_classes:,} classes are too many for an interval"):
        accumulator.result()


@pytest.mark.parametrize("method", ["auto", "percentile"])
def test_bootstrap_resamples_where_the_formula_is_refused(method):
    y = np.arange(1200) % 400
    p = np.where(np.arange(1200) % 7, y, y[::-1])
    kappa = fm.metric("kappa", weights="linear")
    found = fm.bootstrap(y, p, [kappa], n_resamples=64, method=method, rng=0)[kappa.name]
    assert found.value == pytest.approx(cohen_kappa_score(y, p, weights="linear"))
    assert found.value - 0.06 < found.low < found.value < found.high < found.value + 0.06


@pytest.mark.parametrize("name", ["kappa(weights='quadratic')", "specificity_macro"])
def test_a_plain_bootstrap_does_not_work_out_the_slow_formula(name, monkeypatch):
    tried = []
    monkeypatch.setattr(class_sums, "refuse_too_many", lambda *given: tried.append(given))
    y, p = np.random.default_rng(0).integers(0, 40, (2, 2000))
    fm.bootstrap(y, p, [name], method="percentile", n_resamples=40)
    assert not tried
    fm.bootstrap(y, p, [name], n_resamples=40)
    assert tried
