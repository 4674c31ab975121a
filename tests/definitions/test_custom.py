import math
import pickle
import types

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends import compiled

pytestmark = pytest.mark.usefixtures("backend")
RNG = np.random.default_rng(0)
Y, P, W = RNG.normal(size=(3, 300)) ** 2
TABLE = np.array([1.0, 2.0])
LIMIT = 1.0

SHORTFALLS = {
    "ufunc": lambda y, p: np.maximum(y - p, 0),
    "branch": lambda y, p: y - p if y > p else 0.0,
    "builtin": lambda y, p: max(y - p, 0),
    "math": lambda y, p: (math.fabs(y - p) + y - p) / 2,
    "where": lambda y, p: np.where(y > p, y - p, 0),
    "arrays only": lambda y, p: (y - p).clip(min=0) * TABLE[0],
}


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
@pytest.mark.parametrize("style", SHORTFALLS)
def test_a_row_metric_works_everywhere_however_it_is_written(style, reduce):
    metric = fm.row_metric(SHORTFALLS[style], name="short", reduce=reduce)
    each = np.maximum(Y - P, 0)
    expected = pytest.approx(
        {"mean": np.average(each, weights=W), "sum": each @ W, "max": each.max()}[reduce]
    )
    assert fm.evaluate(Y, P, [metric], sample_weight=W)["short"] == expected
    assert fm.evaluate(Y, P, [metric], sample_weight=W, by=Y * 0)["short"][0] == expected
    resampled = fm.bootstrap(Y, P, [metric], sample_weight=W, method="percentile", n_resamples=40)
    assert resampled["short"].value == expected
    stream = fm.Accumulator([metric]).update(Y[:100], P[:100], sample_weight=W[:100])
    rest = pickle.loads(pickle.dumps(fm.Accumulator([metric]))).update(
        Y[100:], P[100:], sample_weight=W[100:]
    )
    assert stream.merge(rest).result()["short"] == expected


def test_a_plain_function_is_compiled():
    assert compiled.as_term(SHORTFALLS["branch"])(5.0, 3.0, 0.0) == 2
    assert compiled.as_term(SHORTFALLS["arrays only"]) is None


def test_two_lambdas_do_not_share_code():
    metrics = {k: fm.row_metric(lambda y, p, k=k: k * (y - p), name=str(k)) for k in (1, 2)}
    metrics[3] = fm.row_metric(lambda y, p: y + p, name="3")
    assert dict(fm.evaluate([3.0], [1.0], metrics)) == {1: 2, 2: 4, 3: 4}


def test_a_changed_global_is_seen(monkeypatch):
    over = fm.row_metric(lambda y, p: abs(y - p) > LIMIT, name="over")
    assert fm.evaluate([0, 0], [0.5, 2], [over])["over"] == 0.5
    monkeypatch.setitem(globals(), "LIMIT", 0.1)
    assert fm.evaluate([0, 0], [0.5, 2], [over])["over"] == 1


@pytest.mark.parametrize("function", [lambda y, p: np.mean(y - p), lambda y, p: y - y.mean()])
def test_a_function_of_several_rows_is_refused(function):
    with pytest.raises(ValueError, match="from that row alone"):
        fm.row_metric(function)


@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_a_row_that_gives_nan_is_named(reduce):
    root = fm.row_metric(lambda y, p: np.sqrt(y - p), name="root", reduce=reduce)
    with pytest.raises(ValueError, match="root at position 1 is NaN"):
        fm.evaluate([2, 1, 2], [1, 2, 1], [root])


@pytest.mark.parametrize(
    "function",
    [lambda tp, fp, fn, tn: 90 * tp - 5 * fp, lambda tp, fp, fn, tn: max(90 * tp - 5 * fp, -1e9)],
)
def test_a_count_metric_works_everywhere(function):
    profit = fm.count_metric(function, name="profit")
    y, scores = [1, 0, 1, 0], [0.9, 0.8, 0.3, 0.1]
    assert fm.evaluate(y, scores, [profit], threshold=0.5)["profit"] == 85
    assert fm.evaluate(y, scores, [profit], threshold=0.5, by=list("aabb"))["profit"] == {
        "a": 85,
        "b": 0,
    }
    assert fm.threshold_table(y, scores, [profit])["profit"].tolist() == [0, 90, 85, 175, 170]
    assert fm.best_threshold(y, scores, profit).threshold == 0.3


def test_a_count_metric_can_be_averaged():
    mine = fm.count_metric(lambda tp, fp, fn, tn: tp / (tp + fn), name="mine", average="macro")
    assert fm.evaluate([0, 1, 2, 2], [0, 2, 2, 1], [mine])["mine"] == 0.5


def test_a_setting_in_a_module_or_an_inner_function_is_not_frozen(monkeypatch):
    def nested(y, p):
        def scale():
            return LIMIT

        return scale() * y

    settings = types.ModuleType("settings")
    settings.scale = 1.0
    metrics = [fm.row_metric(nested), fm.row_metric(lambda y, p: settings.scale * y)]
    assert list(fm.evaluate([1.0], [0.0], metrics).values()) == [1, 1]
    monkeypatch.setitem(globals(), "LIMIT", 10.0)
    settings.scale = 10.0
    assert list(fm.evaluate([1.0], [0.0], metrics).values()) == [10, 10]


def test_the_direction_follows_the_function_unless_given():
    assert not fm.count_metric(lambda tp, fp, fn, tn: 5 * fp + 50 * fn).greater_is_better
    assert fm.count_metric(lambda tp, fp, fn, tn: 90 * tp - 5 * fp).greater_is_better
    assert fm.count_metric(lambda tp, fp, fn, tn: fp, greater_is_better=True).greater_is_better
    assert fm.row_metric(lambda y, p: abs(y - p) < 1).greater_is_better
    assert not fm.row_metric(SHORTFALLS["branch"]).greater_is_better
    assert not fm.row_metric(lambda y, p: p - y).greater_is_better
