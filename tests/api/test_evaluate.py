import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics.backends import backend as active_backend

pytestmark = pytest.mark.usefixtures("backend")
Y, OLD, NEW = [0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4], [0.2, 0.8, 0.3, 0.7]
SHOP = ["b", "b", "a", "a"]


def test_models_are_outermost_and_the_table_is_long():
    results = fm.evaluate(Y, {"old": OLD, "new": NEW}, {"AUC": "roc_auc", "hits": "tp"}, by=SHOP)
    assert results["AUC"] == {"old": {"a": 0, "b": 1}, "new": {"a": 1, "b": 1}}
    records = results.to_records()
    assert len(records) == 8
    assert records[1] == {"model": "old", "group": "a", "metric": "hits", "value": 0, "n": 2}
    assert results.to_pandas().to_dict("records") == results.to_polars().to_dicts() == records
    assert repr(results).splitlines()[:2] == [
        "model  group  metric  value  n",
        "old    a      AUC         0  2",
    ]


def test_a_metric_is_found_by_record_alias_or_bare_name():
    f2 = fm.metric("fbeta", beta=2)
    results = fm.evaluate(Y, OLD, [f2, "tpr"], threshold=0.4)
    assert results[f2] == results["fbeta"] == results["fbeta(beta=2)"] == pytest.approx(10 / 11)
    assert results["tpr"] == 1
    assert type(results["tpr"]) is float
    with pytest.raises(KeyError, match="there are fbeta"):
        results["f1"]


def test_users_text_stays_text():
    results = fm.evaluate(Y, {"<b>$x$</b>": OLD}, ["mse"], by=["\x1b[2J\n"] * 4)
    assert "\x1b" not in repr(results)
    assert len(repr(results).splitlines()) == 2
    assert "<b>" not in results._repr_html_()
    assert "$x$" not in results._repr_html_()


def test_all_ranking_metrics_share_one_sort(monkeypatch):
    sweeps, sweep = [], active_backend().sweep
    monkeypatch.setattr(active_backend(), "sweep", lambda *x: sweeps.append(x) or sweep(*x))
    fm.evaluate(Y, OLD, ["roc_auc", "gini", "average_precision", "ks", "lift", "f1", "brier"])
    assert len(sweeps) == 1


def test_two_columns_of_probabilities():
    both = np.c_[1 - np.array(OLD), OLD]
    names = ["roc_auc", "brier", "log_loss", "f1", "ece"]
    assert dict(fm.evaluate(Y, both, names)) == pytest.approx(dict(fm.evaluate(Y, OLD, names)))
    flipped = fm.evaluate(list("abab"), both, ["average_precision"], pos_label="a")
    assert flipped["average_precision"] == sklearn.metrics.average_precision_score(
        [1, 0, 1, 0], both[:, 0]
    )


DAYS = [datetime.date(2024, 1, day) for day in (2, 2, 1, 1)]
TIMES = pd.to_datetime(DAYS)


@pytest.mark.parametrize(
    ("by", "first", "second"),
    [
        ([2**62 + 1, 2**62 + 1, 2**62, 2**62], 2**62, 2**62 + 1),
        (np.int8([127, 127, -128, -128]), -128, 127),
        ([0.5, 0.5, 0.0, -0.0], 0, 0.5),
        ([True, True, False, False], False, True),
        (DAYS, DAYS[2], DAYS[0]),
        (pl.Series(DAYS), DAYS[2], DAYS[0]),
        (pd.Series(TIMES.as_unit("ns")), TIMES[2], TIMES[0]),
        (
            pd.Series(TIMES.tz_localize("UTC")),
            TIMES[2].tz_localize("UTC"),
            TIMES[0].tz_localize("UTC"),
        ),
        (pd.cut([5, 5, 1, 1], [0, 2, 9]), pd.Interval(0, 2), pd.Interval(2, 9)),
        ([SHOP, [1, 1, 7, 7]], ("a", 7), ("b", 1)),
        ((SHOP, np.array([1, 1, 7, 7])), ("a", 7), ("b", 1)),
        (list(zip(SHOP, [1, 1, 7, 7], strict=True)), ("a", 7), ("b", 1)),
        ({"shop": SHOP, "day": DAYS}, ("a", DAYS[2]), ("b", DAYS[0])),
        (pd.DataFrame({"shop": SHOP, "till": [1, 1, 7, 7]}), ("a", 7), ("b", 1)),
        (pl.DataFrame({"shop": SHOP, "till": [1, 1, 7, 7]}), ("a", 7), ("b", 1)),
    ],
)
def test_keys_of_any_type(by, first, second):
    results = fm.evaluate(Y, OLD, ["roc_auc"], by=by)
    assert results["roc_auc"] == {first: 0, second: 1}
    assert len(results.to_pandas()) == len(results.to_polars()) == 2


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (["a", None, "b", "b"], "by at position 1 is missing"),
        ([1, 2, np.nan, 1], "by at position 2"),
        ([1, 2], "by has 2 rows"),
    ],
)
def test_bad_keys(by, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(Y, OLD, ["roc_auc"], by=by)


def test_a_million_groups_warn_once():
    rng = np.random.default_rng(0)
    by, (y, p) = rng.permutation(2_000_000) // 2 * 1009, rng.integers(0, 2, (2, 2_000_000))
    with pytest.warns(
        fm.UndefinedMetricWarning, match="roc_auc is undefined in 499,... of 1,000,000|in 500,"
    ) as caught:
        results = fm.evaluate(y, p, ["roc_auc", "mae", "f1"], by=by)
    assert len(caught) == 1
    table, order = results.columns(), np.argsort(by, kind="stable")
    y, p = y[order].reshape(-1, 2), p[order].reshape(-1, 2)
    expected = np.where(y[:, 0] == y[:, 1], np.nan, 0.5 + (np.diff(y) * np.diff(p)).ravel() / 2)
    np.testing.assert_array_equal(table["value"][::3], expected)
    np.testing.assert_array_equal(table["value"][1::3], abs(y - p).mean(axis=1))
    assert (table["n"] == 2).all()
    assert repr(results).endswith("3,000,000 rows")


@pytest.mark.parametrize("weighted", [False, True])
def test_large_groups_among_small_ones(weighted):
    rng = np.random.default_rng(0)
    by = rng.permutation(np.repeat(np.arange(6), [50, 140_000, 150_000, 70, 90, 135_000]))
    y, scores = rng.random(len(by)) < 0.5, rng.normal(size=len(by)).round(3)
    w = rng.integers(0, 3, len(by)) if weighted else None
    names = ["roc_auc", "ks", "medae"]
    stream = fm.Accumulator(names).update(y, scores, sample_weight=w, by=by)
    for found in (fm.evaluate(y, scores, names, sample_weight=w, by=by), stream.result()):
        for group in range(6):
            rows = by == group
            alone = fm.evaluate(
                y[rows], scores[rows], names, sample_weight=w[rows] if weighted else None
            )
            assert {name: found[name][group] for name in names} == pytest.approx(dict(alone))


def test_a_group_of_no_weight_is_undefined():
    names = [
        "mse",
        "r2",
        "medae",
        "max_error",
        "roc_auc",
        "accuracy",
        "log_loss",
        "explained_variance",
    ]
    with pytest.warns(fm.UndefinedMetricWarning):
        results = fm.evaluate(Y, OLD, names, by=SHOP, sample_weight=[0, 0, 1, 1])
    assert [name for name in names if not np.isnan(results[name]["b"])] == []


def test_groups_of_very_different_weight_do_not_disturb_each_other():
    results = fm.evaluate(
        Y * 2, OLD * 2, ["roc_auc"], by=[0] * 4 + [1] * 4, sample_weight=[1e30] * 4 + [0.1] * 4
    )
    assert results["roc_auc"] == pytest.approx({0: 0.75, 1: 0.75})


def test_two_models_in_a_frame_are_not_taken_for_two_classes():
    with pytest.raises(ValueError, match="a dict for several models"):
        fm.evaluate(Y, pd.DataFrame({"old": OLD, "new": NEW}), ["roc_auc"])


def test_a_tie_between_two_columns_is_decided_alike_for_any_metrics():
    for names in (["accuracy"], ["accuracy", "f1"]):
        assert fm.evaluate([0, 1, 1], np.full((3, 2), 0.5), names)["accuracy"] == 2 / 3


def test_labels_is_never_ignored():
    with pytest.raises(ValueError, match="f1_score"):
        fm.evaluate([0, 1, 2], [0, 1, 1], ["f1_macro"], labels=[0, 1])
    with pytest.raises(ValueError, match="labels lacks: 0, 1"):
        fm.evaluate(Y, OLD, ["roc_auc"], labels=[5, 6])


def test_models_that_share_the_threads_keep_their_own_values_and_errors():
    rng = np.random.default_rng(0)
    y, by = rng.integers(0, 2, (2, 40_000))
    models, metrics = {f"m{k}": rng.random(len(y)) for k in range(6)}, ["roc_auc", "brier", "f1"]
    together = fm.evaluate(y, models, metrics, by=by)
    for name, scores in models.items():
        alone = fm.evaluate(y, scores, metrics, by=by)
        assert {metric: together[metric][name] for metric in metrics} == dict(alone)
    models["m2"][7] = models["m4"][3] = np.nan
    with pytest.raises(ValueError, match=r"y_pred\['m2'\] at position 7"):
        fm.evaluate(y, models, metrics, by=by)
