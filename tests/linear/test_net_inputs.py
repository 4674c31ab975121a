"""The elastic net takes named columns, any metric, groups and times, as `cross_validate` does."""

import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

import fastmetrics as fm

FOLDS = fm.KFold(3, rng=0)
FEATURES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 3)), columns=FEATURES)
    frame["y"] = 2 * frame.a - frame.b + rng.normal(size=150)
    frame["kind"] = np.where(frame.y > 0.5, "fraud", "ok")
    return frame.assign(
        amount=rng.lognormal(size=150), w=np.arange(150) % 4, shop=np.arange(150) % 9
    )


@pytest.mark.parametrize("source", ["pandas", "polars", "dict", "csv"])
@pytest.mark.parametrize("y", ["y", "kind"])
def test_columns_by_name(frame, source, y, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    lists = frame.to_dict("list")
    sources = {"pandas": frame, "polars": pl.DataFrame(lists).lazy(), "dict": lists}
    data = sources.get(source, tmp_path / "rows.csv")
    options = {"cv": 3, "alphas": 10}
    if y == "kind":
        options |= {"family": "binomial", "pos_label": "fraud"}
    net = fm.elastic_net_cv(FEATURES, y, data=data, sample_weight="w", groups="shop", **options)
    X = frame[FEATURES].to_numpy()
    plain = fm.elastic_net_cv(X, frame[y], sample_weight=frame.w, groups=frame.shop, **options)
    np.testing.assert_allclose(net.scores, plain.scores, 1e-9)
    assert net.feature_names == FEATURES
    np.testing.assert_allclose(net.predict(frame.iloc[:, ::-1]), plain.predict(X), 1e-9)


def held_out_predictions(net, X):
    for coefs, intercepts, (_, test) in zip(
        net.split_coefs, net.split_intercepts, FOLDS.split(X), strict=True
    ):
        yield test, coefs @ X[test].T + intercepts[:, None]


@pytest.mark.parametrize("copies", [1, 25])  # many test rows are scored an alpha at a time
@pytest.mark.parametrize("by_name", [False, True])
def test_costs_choose_the_penalty(frame, by_name, copies):
    frame = pd.concat([frame] * copies, ignore_index=True)
    costs = fm.Costs(fp=0.5, fn="amount" if by_name else frame.amount.to_numpy())
    options = {"family": "binomial", "pos_label": "fraud", "threshold": 0.3, "return_paths": True}
    net = fm.elastic_net_cv(
        FEATURES, "kind", data=frame, metric=costs, cv=FOLDS, alphas=6, **options
    )
    for scores, (test, margins) in zip(
        net.scores, held_out_predictions(net, frame[FEATURES].to_numpy()), strict=True
    ):
        fraud, flagged = frame.kind.to_numpy()[test] == "fraud", expit(margins) >= 0.3
        missed = (~flagged & fraud) @ frame.amount.to_numpy()[test]
        np.testing.assert_allclose(scores, 0.5 * (flagged & ~fraud).sum(axis=1) + missed)
    assert net.metric == "cost" and net.index_min == net.mean.argmin() > 0


@pytest.mark.parametrize(
    ("function", "name", "options"),
    [
        (metrics.r2_score, "r2", {}),
        (metrics.mean_absolute_error, "mae", {}),
        (metrics.roc_auc_score, "roc_auc", {"family": "binomial"}),
        (metrics.f1_score, "f1", {"family": "binomial", "threshold": 0.4}),
    ],
)
def test_a_function_chooses_as_our_metric_does(frame, function, name, options):
    threads = set()

    def own(y, p, sample_weight=None):
        threads.add(threading.get_ident())
        return function(y, p, sample_weight=sample_weight)

    X, y = frame[FEATURES], frame.y > 0 if options else frame.y
    options = options | {"cv": 9, "alphas": 4, "sample_weight": frame.w + 1}
    net, ours = (fm.elastic_net_cv(X, y, metric=x, **options) for x in (own, name))
    np.testing.assert_allclose(net.scores, ours.scores, 1e-9, 1e-12)
    assert net.greater_is_better == ours.greater_is_better
    assert threads == {threading.get_ident()}


def test_a_stand_in_never_enters_the_mean():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] > 1.6
    with pytest.warns(fm.UndefinedMetricWarning, match="left out of the mean"):
        net = fm.elastic_net_cv(X, y, cv=fm.KFold(20, rng=0), family="binomial", metric="recall")
    assert np.isnan(net.scores).any() and net.mean.max() > 0.8


@pytest.mark.parametrize("given", ["index", "argument", "column"])
def test_timed_rows_train_only_on_the_past(frame, given):
    days = pd.date_range("2026-01-01", periods=len(frame))
    order = np.random.default_rng(0).permutation(len(frame))
    shuffled = frame.assign(day=days).iloc[order]
    X, y, options = {
        "index": (shuffled.set_index("day")[FEATURES], shuffled.y.to_numpy(), {}),
        "argument": (shuffled[FEATURES], shuffled.y, {"time": shuffled.day}),
        "column": (FEATURES, "y", {"time": "day", "data": shuffled}),
    }[given]
    net = fm.elastic_net_cv(X, y, cv=4, alphas=10, **options)
    past_only = [(np.arange(end), np.arange(end, end + 30)) for end in (30, 60, 90, 120)]
    in_order = fm.elastic_net_cv(frame[FEATURES], frame.y, cv=past_only, alphas=10)
    np.testing.assert_allclose(net.scores, in_order.scores, 1e-6)
    assert "only on rows before" in repr(net) and "only on rows before" in net._repr_html_()


def test_groups_stay_whole():
    rng = np.random.default_rng(0)
    group = np.arange(30).repeat(6)  # near copies, with noise for y
    X, y = rng.normal(size=(30, 40))[group], rng.normal(size=30)[group]
    X += 0.01 * rng.normal(size=X.shape)
    assert fm.elastic_net_cv(X, y, cv=5, alphas=10).mean.min() < 0.1 * y.var()
    assert fm.elastic_net_cv(X, y, cv=5, alphas=10, groups=group).mean.min() > 0.6 * y.var()
    with pytest.raises(ValueError, match="both sides"):
        fm.elastic_net_cv(X, y, cv=list(FOLDS.split(X)), groups=group)
