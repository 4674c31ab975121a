"""Pooled values, the leaderboard, the winner's estimate, and intervals near perfection."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import fastmetrics as fm
from fastmetrics.validation import driver, held_out

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 4))
Y = X[:, 0] + 1.2 * RNG.normal(size=100)
LABELS = np.arange(100) % 2


class Column:
    """Takes one of its features for a margin."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        pass

    def decision_function(self, X):
        return X[:, self.column]

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


@pytest.mark.parametrize("cv", [fm.KFold(20, rng=0), fm.MonteCarlo(30, 5, rng=0)])
def test_pooled_values_are_those_of_all_predictions_together(cv, backend):
    w = RNG.uniform(1, 2, 100)
    result = fm.cross_validate(
        {"ridge": Ridge()}, X, Y, ["r2", "medae"], cv=cv, sample_weight=w, weighted_fit=False
    )
    rows = np.concatenate([test for _, test in cv.split(X)])
    p = np.concatenate([Ridge().fit(X[a], Y[a]).predict(X[b]) for a, b in cv.split(X)])
    pooled = result.pooled["r2"]["ridge"]
    assert pooled == pytest.approx(metrics.r2_score(Y[rows], p, sample_weight=w[rows]))
    assert pooled > result["r2"]["ridge"].value + 0.1
    assert f"{pooled:.6g}" in repr(result) and "pooled" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).pooled == result.pooled


def test_a_pooled_value_near_the_mean_is_not_printed():
    assert "pooled" not in repr(fm.cross_validate(Ridge(), X, Y, ["mse", "mae"]))


def test_later_changes_to_the_arrays_do_not_reach_the_result():
    y = Y.copy()
    result = fm.cross_validate(Ridge(), X, y, "mse")
    y[:] = 0
    assert result.pooled["mse"] == pytest.approx(result["mse"].value)


def test_kept_predictions_are_bounded(monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_VALUES", 100)
    monkeypatch.setattr(driver, "_ROWS_PER_BATCH", 1)
    options = {"cv": fm.MonteCarlo(40, rng=0), "n_jobs": 1}
    with pytest.warns(UserWarning, match="first 16 of 40 splits"):
        result = fm.cross_validate(DummyRegressor(), X, Y, "mse", **options)
        assert result.pooled["mse"] == pytest.approx(result["mse"].samples[:16].mean())
    result = fm.cross_validate(DummyRegressor(), X, Y, "mse", return_predictions=True, **options)
    assert result.pooled["mse"] == pytest.approx(result["mse"].value)


def test_a_stand_in_never_enters_a_mean(backend):
    y = np.arange(200) % 100 < 5
    margins = np.where(y & (np.arange(200) != 3), 1.0, -1.0)[:, None]
    cv, names = fm.KFold(10, shuffle=False), ["recall", "precision", "f1", "average_precision"]
    with pytest.warns(fm.UndefinedMetricWarning, match="recall is undefined in 8 of 10") as caught:
        result = fm.cross_validate(Column(0), margins, y.astype(int), names, cv=cv)
    assert len(caught) == 1 and [result[x].n_undefined for x in names] == [8] * 4
    assert result["recall"].value == result.pooled["recall"] == pytest.approx(0.9)
    assert result["precision"].value == 1


def test_the_winner_of_equal_models_loses_its_luck():
    rng, models, found = np.random.default_rng(1), {k: Column(k) for k in range(30)}, []
    for _ in range(25):
        result = fm.cross_validate(models, rng.normal(size=(100, 30)), LABELS, "accuracy")
        honest = result.best_estimate()
        tied = result.leaderboard()["tied"].all()
        found.append(
            (
                result["accuracy"][result.best()].value,
                honest.value,
                honest.low < 0.5 < honest.high,
                tied,
            )
        )
    naive, corrected, covered, all_tied = np.mean(found, axis=0)
    assert naive > 0.58 and corrected == pytest.approx(0.5, abs=0.025)
    assert covered >= 0.9 and all_tied >= 0.9


def test_best_estimate_matches_a_plain_bootstrap():
    rng, margins = (
        np.random.default_rng(2),
        RNG.normal(size=(100, 8)) + 0.5 * (2 * LABELS[:, None] - 1),
    )
    right, found = (margins > 0) == LABELS[:, None], []
    for rows in rng.integers(100, size=(4000, 100)):
        found.append(np.delete(right, rows, axis=0)[:, right[rows].mean(axis=0).argmax()].mean())
    result = fm.cross_validate({k: Column(k) for k in range(8)}, margins, LABELS, "accuracy")
    assert result.best_estimate().value == pytest.approx(np.mean(found), abs=0.006)
    assert result.best_estimate() == result.best_estimate() != result.best_estimate(rng=1)


@pytest.mark.parametrize("copies", ["splits", "groups"])
def test_repeated_rows_do_not_hide_the_luck(copies):
    margins, models = (
        np.random.default_rng(3).normal(size=(100, 20)),
        {k: Column(k) for k in range(20)},
    )
    once = fm.cross_validate(models, margins, LABELS, "accuracy").best_estimate()
    rows = np.arange(100).repeat(6 if copies == "groups" else 1)
    options = {"groups": rows} if copies == "groups" else {"cv": fm.KFold(5, repeats=6, rng=0)}
    again = fm.cross_validate(models, margins[rows], LABELS[rows], "accuracy", **options)
    assert again.best_estimate().value == pytest.approx(once.value, abs=0.01)


def misses(y, p):
    return np.mean(y != p)


@pytest.mark.parametrize("metric", ["roc_auc", "f1", fm.Costs(fp=1, fn=Y**2), misses])
def test_a_clear_winner_had_no_luck(metric):
    margins = np.c_[X[:, 0], X[:, 1] + 3 * LABELS - 1.5]
    result = fm.cross_validate({"noise": Column(0), "good": Column(1)}, margins, LABELS, [metric])
    (name,), found = result, result.best_estimate()
    expected = result.pooled[name]["good"] / (5 if name == "cost" else 1)
    assert result.best() == "good" and found.value == pytest.approx(expected, rel=0.02)
    assert found.low < found.value < found.high


def test_the_leaderboard_marks_ties_allowing_for_every_pair():
    models = {"mean": DummyRegressor(), "firm": Ridge(3), "loose": Ridge(0.1)}
    result = fm.cross_validate(models, X, Y + X[:, 1], ["mse", "r2"], cv=fm.MonteCarlo(30, rng=0))
    for name in result:
        board, best = result.leaderboard(name), result.best(name)
        assert list(board.columns()) == [
            "model",
            "value",
            "low",
            "high",
            "difference",
            "pvalue",
            "tied",
        ]
        assert board["model"][[0, 2]].tolist() == [best, "mean"]
        assert board["tied"].tolist() == [True, True, False]
        for row in board:
            gap = result.compare(row["model"], best)[name]
            assert row["difference"] == pytest.approx(gap.value)
            assert row["pvalue"] == pytest.approx(1 - (1 - gap.pvalue) ** 3)
            interval = board.differences[row["model"]]
            assert (interval.low <= 0 <= interval.high) == row["tied"]


def test_perfect_folds_get_the_interval_of_their_rows():
    margins = (2 * LABELS - 1 + 0.1 * X[:, 0])[:, None]
    names = ["accuracy", "roc_auc", "f1_macro", "average_precision", fm.Costs(fp=1, fn=1)]
    result = fm.cross_validate(LogisticRegression(), margins, LABELS, names)
    wilson = stats.binomtest(100, 100).proportion_ci(method="wilson")
    assert result["accuracy"].low == pytest.approx(wilson.low, abs=0.005)
    for name in names[:-1]:
        assert 0.8 < result[name].low < result[name].value == result[name].high == 1
        assert "pooled" in result[name].method
    assert result["cost"].value == 0 < result["cost"].high < 2


def test_a_difference_that_is_the_same_in_every_fold_is_not_certain():
    margins = np.c_[2.0 * LABELS - 1, 2.0 * LABELS - 1]
    margins[::25, 1] *= -1
    models, cv = {"a": Column(0), "b": Column(1)}, fm.KFold(4, shuffle=False)
    result = fm.cross_validate(models, margins, LABELS, "accuracy", cv=cv)
    gap = result.compare("a", "b")["accuracy"]
    assert gap.value == pytest.approx(0.04) and gap.pvalue == pytest.approx(0.125)  # four coins
    assert result.leaderboard()["tied"].all()


def test_intervals_cover_when_folds_are_near_perfect():
    rng, y, covered = np.random.default_rng(0), np.arange(60) % 2, []
    truth = {"roc_auc": stats.norm.cdf(4.2 / np.sqrt(2)), "accuracy": stats.norm.cdf(2.1)}
    for _ in range(60):
        margins = rng.normal(size=(60, 1)) + 4.2 * (y[:, None] - 0.5)
        result = fm.cross_validate(Column(0), margins, y, list(truth))
        covered.append([result[k].low <= x <= result[k].high for k, x in truth.items()])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_cost_allows_for_dear_mistakes_that_no_fold_shows():
    labels = np.arange(100) < 10
    feature = np.where(np.arange(100) < 13, 5.0, -5.0)[:, None]  # three false alarms, no misses
    cv = fm.cross_validate(LogisticRegression(), feature, labels, [fm.Costs(fp=1, fn=100)], cv=5)
    assert cv["cost"].value == pytest.approx(0.6) and cv["cost"].high > 50
    assert cv.pooled["cost"] == 3 and "pooled" not in repr(cv).splitlines()[0]
