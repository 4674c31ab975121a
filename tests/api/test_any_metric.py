"""Costs and plain functions as metrics, thresholds by model, and accumulators of several models."""

import copy
import functools
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from sklearn.linear_model import LogisticRegression

import fastmetrics as fm
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.registry import as_metric

FRAME = pd.DataFrame(
    {
        "y": [1, 1, 0, 0, 1, 0],
        "old": [0.9, 0.15, 0.3, 0.1, 0.05, 0.6],
        "new": [0.8, 0.15, 0.05, 0.12, 0.3, 0.01],
        "amount": [100.0, 20, 1, 1, 7, 1],
        "shop": list("aaabbb"),
    }
)
CUTS = {"old": 0.2, "new": 0.1}
COST = {"old": {"a": 25, "b": 12}, "new": {"a": 0, "b": 5}}


def test_costs_at_each_models_threshold(backend):
    for costs in (fm.Costs(fp=5, fn="amount"), fm.Costs(fp=5, fn=FRAME.amount)):
        found = fm.evaluate(
            "y", ["old", "new"], [costs, costs.per_case], data=FRAME, by="shop", threshold=CUTS
        )
        assert found["cost"] == COST
        assert found["cost_per_case"]["old"]["b"] == 4
    weighted = fm.evaluate(
        "y", "old", fm.Costs(fp=5, tp=-1), data=FRAME, sample_weight="amount", threshold=0.5
    )
    assert weighted["cost"] == 5 - 100


def test_costs_of_many_rows_meet_their_own_rows(backend):
    rng = np.random.default_rng(0)
    y, flag, amount = *(rng.random((2, 400_000)) < 0.5), rng.random(400_000)
    found = fm.evaluate(y, flag, [fm.Costs(fn=amount), lambda y, p: np.mean(y == p)])
    assert list(found.values()) == pytest.approx([amount[y & ~flag].sum(), np.mean(y == flag)])


def test_a_threshold_for_each_model_names_them_all():
    with pytest.raises(ValueError, match="threshold names 'old', but must name each model"):
        fm.evaluate("y", ["old", "new"], "f1", data=FRAME, threshold={"old": 0.2})


def test_a_function_gets_each_groups_rows_and_weights():
    def total(y, p, sample_weight):
        if not y.any():
            raise ValueError("no positives")
        return sample_weight @ p

    with pytest.warns(fm.UndefinedMetricWarning, match="total is undefined in 1 of 2 groups"):
        found = fm.evaluate([1, 1, 0], [2, 3, 4], [total], sample_weight=[1, 10, 1], by=list("aab"))
    assert found[total] == pytest.approx({"a": 32, "b": np.nan}, nan_ok=True)
    with pytest.raises(ValueError, match="no positives"):
        fm.evaluate([0, 0], [2, 3], [total], sample_weight=[1, 1], by=list("ab"))
    with pytest.raises(ValueError, match="must accept sample_weight"):
        fm.evaluate([1], [1], [lambda y, p: 0], sample_weight=[1])


def test_a_function_is_refused_where_the_rows_are_not_at_hand(tmp_path):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    for data in (dd.from_pandas(FRAME, npartitions=2), tmp_path / "rows.parquet"):
        with pytest.raises(ValueError, match="roc_auc_score needs all the rows"):
            fm.evaluate("y", "old", [fm.roc_auc_score], data=data)
    with pytest.raises(ValueError, match="roc_auc_score needs all the rows"):
        fm.Accumulator([fm.roc_auc_score])
    with pytest.raises(ValueError, match="name the cost's column"):
        fm.Accumulator([fm.Costs(fn=[1, 2])])


def test_which_way_a_function_is_better():
    greater = (fm.roc_auc_score, fm.f1_score, fm.r2_score)
    less = (fm.log_loss, fm.mean_gamma_deviance, lambda y, p: np.median(abs(y - p)))
    assert [is_greater_better(as_metric(f)) for f in greater + less] == [True] * 3 + [False] * 3
    with pytest.raises(ValueError, match="cannot tell whether"):
        is_greater_better(as_metric(lambda y, p: 1.0))


def night(rows):
    accumulator = fm.Accumulator(["roc_auc", fm.Costs(fp=5, fn="amount")], threshold=CUTS)
    return accumulator.update("y", ["old", "new"], data=rows, by="shop")


def test_accumulators_of_several_models_add_and_save(tmp_path):
    monday, tuesday = night(FRAME[:3]), night(FRAME[3:])
    monday.save(tmp_path / "monday")
    loaded = fm.Accumulator.load(tmp_path / "monday")
    for week in (
        monday + tuesday,
        sum([tuesday, loaded]),
        pickle.loads(pickle.dumps(loaded + tuesday)),
    ):
        assert week.result()["cost"] == COST
    assert monday.result().groups == ["a"]
    with pytest.raises(ValueError, match="must name each model"):
        monday.update("y", ["old"], data=FRAME, by="shop")
    with pytest.raises(ValueError, match="differ in their models"):
        fm.Accumulator("mse").update([1], [1]).update([1], {"a": [1]})


@pytest.mark.parametrize("duplicate", [fm.Accumulator.copy, copy.copy, copy.deepcopy])
def test_a_copy_goes_its_own_way_and_reset_starts_anew(duplicate):
    first = fm.Accumulator("mae").update([0], [1]).update([0], [3])
    second = duplicate(first).update([0], [8])
    assert (first.update([0], [2]).result()["mae"], second.result()["mae"]) == (2, 4)
    assert first.reset().update([0], {"a": [5]}).result()["mae"] == {"a": 5}


def test_a_stream_may_lack_a_numbered_class():
    assert fm.Accumulator(["accuracy"]).update([0, 2], np.eye(3)[[0, 2]]).result()["accuracy"] == 1


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("neg_log_loss", "log_loss"),
        ("iou", "jaccard"),
        ("dice", "f1"),
        ("macro_f1", "f1_macro"),
        ("neg_root_mean_squared_error", "rmse"),
        ("AUROC", "roc_auc"),
    ],
)
def test_a_familiar_name_gets_our_spelling(theirs, ours):
    with pytest.raises(ValueError, match=f"did you mean '{ours}'"):
        fm.evaluate([1], [1], theirs)


def test_no_metric_is_guessed_from_a_few_shared_letters():
    with pytest.raises(ValueError, match=r"unknown metric 'bleu'; list_metrics\(\)"):
        fm.evaluate([1], [1], "bleu")
    with pytest.raises(TypeError, match="evaluate spells scoring= as metrics="):
        fm.evaluate([1], [1], scoring="mse")


def test_a_function_follows_the_calls_positive_class_and_threshold():
    y, p = np.where(FRAME.y, "fraud", "ok"), FRAME.old

    def caught(y, p, pos_label="ok"):
        return p[y == pos_label].sum()

    functions = [fm.roc_auc_score, sklearn.metrics.recall_score, caught]
    for call in (fm.evaluate, fm.bootstrap):
        found = call(y, p, functions, pos_label="fraud", threshold=0.1).to_pandas()
        assert found.metric.tolist() == ["roc_auc_score", "recall_score", "caught"]
        assert found.value.tolist() == pytest.approx([4 / 9, 2 / 3, 1.1])
    own = functools.partial(caught, pos_label="ok")
    assert fm.evaluate(y, p, {"own": own}, pos_label="fraud")["own"] == pytest.approx(1)


def test_scikit_learns_functions_follow_them_in_cross_validation():
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = np.where(X.sum(axis=1) > 0, "fraud", "ok")
    metrics = ["roc_auc", fm.roc_auc_score, "recall", fm.recall_score]
    for cut in (None, 0.9):
        found = fm.cross_validate(
            LogisticRegression(), X, y, metrics, cv=2, pos_label="fraud", threshold=cut, n_jobs=1
        )
        assert found["roc_auc_score"].value == found["roc_auc"].value > 0.9
        assert found["recall_score"].value == found["recall"].value


def test_a_function_cannot_spoil_the_rows():
    def middle(y, p):
        p.sort()
        return p[len(p) // 2]

    p = FRAME.old.to_numpy(copy=True)
    assert fm.evaluate(FRAME.y, p, [middle, "roc_auc"])["roc_auc"] == pytest.approx(4 / 9)
    assert (p == FRAME.old).all()


@pytest.mark.parametrize("recall", [fm.recall_score, sklearn.metrics.recall_score])
def test_a_functions_stand_in_is_warned_of_and_enters_no_mean(recall):
    y = np.arange(40) < 2
    with pytest.warns(fm.UndefinedMetricWarning, match="in 1 of 2 groups"):
        assert fm.evaluate(y, y, recall, by=y)["recall_score"] == {False: 0, True: 1}
    with pytest.warns(fm.UndefinedMetricWarning):
        assert fm.evaluate(y, y, recall, query=y)["recall_score"] == 1


def test_metrics_pickle_by_public_names():
    assert b"fastmetrics.metrics." not in pickle.dumps(fm.scorer(fm.f1_score))
    saved = pickle.dumps(fm.Costs(fp=4).per_case)
    assert b"fastmetrics." not in saved
    assert fm.evaluate([0, 0], [1, 0], pickle.loads(saved))["cost_per_case"] == 2


def test_a_partial_of_scikit_learns_function_follows_them_too():
    rng = np.random.default_rng(0)
    y, p = rng.choice(["fraud", "ok"], 60), rng.random(60)
    metrics = {
        "area": functools.partial(sklearn.metrics.roc_auc_score, max_fpr=0.5),
        "f2": functools.partial(fm.fbeta_score, beta=2),
    }
    ours = {"area": "partial_auc(max_fpr=0.5)", "f2": "fbeta(beta=2)"}
    options = {"pos_label": "fraud", "threshold": 0.1, "n_resamples": 50, "method": "percentile"}
    found, expected = (fm.bootstrap(y, p, x, rng=0, **options) for x in (metrics, ours))
    for name in ours:
        assert found[name].value == pytest.approx(expected[name].value)
        assert found[name].samples == pytest.approx(expected[name].samples)


def test_scikit_learns_functions_choose_thresholds():
    best = fm.best_threshold(FRAME.y, FRAME.new, sklearn.metrics.f1_score)
    assert (best.threshold, best.value) == (0.15, 1)
    assert fm.threshold_table(FRAME.y, FRAME.new, [fm.recall_score])["recall_score"].max() == 1
