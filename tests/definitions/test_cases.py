"""Worked examples and awkward inputs, each through every way in."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.exceptions

import fastmetrics as fm

pytestmark = pytest.mark.usefixtures("backend")

FUNCTIONS = {
    "mse": fm.mean_squared_error,
    "mae": fm.mean_absolute_error,
    "msle": fm.mean_squared_log_error,
    "mape": fm.mean_absolute_percentage_error,
    "medae": fm.median_absolute_error,
    "max_error": fm.max_error,
    "r2": fm.r2_score,
    "explained_variance": fm.explained_variance_score,
    "d2_absolute_error": fm.d2_absolute_error_score,
    "accuracy": fm.accuracy_score,
    "precision": fm.precision_score,
    "recall": fm.recall_score,
    "f1": fm.f1_score,
    "mcc": fm.matthews_corrcoef,
    "kappa": fm.cohen_kappa_score,
    "roc_auc": fm.roc_auc_score,
    "average_precision": fm.average_precision_score,
    "brier": fm.brier_score_loss,
    "log_loss": fm.log_loss,
}


def from_counts(tn, fp, fn, tp):
    return np.repeat([0, 0, 1, 1], [tn, fp, fn, tp]), np.repeat([0, 1, 0, 1], [tn, fp, fn, tp])


def typed(dtype, *columns):
    return [np.array(column, dtype) for column in columns]


RARE, EAGER = from_counts(93, 1, 5, 1), from_counts(14, 80, 0, 6)
NARROW = typed(np.uint8, [3, 200], [23, 100])
FAR = 1e9 + np.array([1, 2, 3, 4]), 1e9 + np.array([1.5, 1.5, 3.5, 3.5])
HEAVY_CELL = [1, 1, 0, 0], [1, 0, 1, 0]
BIG = 2**53

# Metric, truths, predictions, weights, answer.
CASES = {
    "mse": ("mse", [3, -0.5, 2, 7], [2.5, 0, 2, 8], None, 0.375),
    "msle squares": ("msle", [3, 5, 2.5, 7], [2.5, 5, 4, 8], None, 0.039730122984594),
    "rare accuracy": ("accuracy", *RARE, None, 0.94),
    "rare recall": ("recall", *RARE, None, 1 / 6),
    "eager recall": ("recall", *EAGER, None, 1),
    "eager precision": ("precision", *EAGER, None, 6 / 86),
    "eager f1": ("f1", *EAGER, None, 12 / 92),
    "eager fpr": ("fpr", *EAGER, None, 80 / 94),
    "eager specificity": ("specificity", *EAGER, None, 14 / 94),
    "sharp brier": ("brier", [0, 1], [0.1, 0.9], None, 0.01),
    "timid brier": ("brier", [0, 1], [0.4, 0.7], None, 0.125),
    "uint8 mse": ("mse", *NARROW, None, 5200),
    "uint8 max": ("max_error", *NARROW, None, 100),
    "uint8 median": ("medae", *NARROW, None, 60),
    "int8 mae": ("mae", *typed(np.int8, [-128, 127], [127, -128]), None, 255),
    "float16": ("mse", *typed(np.float16, [0, 0], [300, 100]), None, 50000),
    "float32 squares": ("mse", *typed(np.float32, [0], [2.0**100]), None, 2.0**200),
    "far mean": ("r2", *FAR, None, 0.8),
    "far mean, variance": ("explained_variance", *FAR, None, 0.8),
    "far mean, median": ("d2_absolute_error", *FAR, None, 0.5),
    "constant": ("r2", [0.1] * 3, [0.2] * 3, None, 0),
    "constant, exact": ("r2", [0.1] * 3, [0.1] * 3, None, 1),
    "constant where weighted": (
        "r2",
        [7e8, 0.1, 0.1, 0.1],
        [0, 0.2, 0.2, 0.2],
        [0, 0.3, 0.7, 1.1],
        0,
    ),
    "light outlier first": (
        "r2",
        [1e12, 1, 2, 3, 4],
        [1e12, 1.5, 1.5, 3.5, 3.5],
        [1e-40, 1, 1, 1, 1],
        0.8,
    ),
    "large counts": ("mcc", *HEAVY_CELL, [90_000, 30_000, 30_000, 90_000], 0.5),
    "heavy cell": ("mcc", *HEAVY_CELL, [1, 1, 1, 1e17], 0.5),
    "heavy cell, kappa": ("kappa", *HEAVY_CELL, [1, 1, 1, 1e17], 0.5),
    "heavy class of three": ("mcc", [1, 1, 0, 0, 2], [1, 0, 1, 0, 2], [1, 1, 1, 1e17, 0], 0.5),
    "float32 weights": (
        "roc_auc",
        [0, 0, 0, 1, 0],
        [0.9, 0.8, 0.7, 0.5, 0.1],
        np.float32([2**24, 1, 1, 1, 2]),
        2 / (2**24 + 4),
    ),
    "small weights": ("medae", np.zeros(20), np.arange(1, 21), np.full(20, 0.1), 10.5),
    "ties": ("roc_auc", [0, 1, 0, 1, 1], [0.7, 0.7, 0.2, 0.2, 0.7], None, 7 / 12),
    "signed zeros tie": ("roc_auc", [0, 1, 0, 1], [0.0, -0.0, -0.0, 0.0], None, 0.5),
    "near ties": ("roc_auc", [0, 1, 0, 1], [1e-300, 2e-300, 1, 1 + 2**-52], None, 0.75),
    "near ties, weighted": (
        "roc_auc",
        [1, 0, 1, 0],
        [1 + 2**-52, 1, -1e300, -2e300],
        [1] * 4,
        0.75,
    ),
    "int64 scores": ("roc_auc", [0, 1, 0, 1], BIG + np.arange(4), None, 0.75),
    "uint64 scores": (
        "roc_auc",
        [0, 1, 0, 1],
        np.uint64(2**63) + np.arange(4, dtype=np.uint64),
        None,
        0.75,
    ),
    "int64 labels": ("accuracy", [BIG, BIG + 1], [BIG + 1, BIG + 1], None, 0.5),
    "int and float labels": (
        "accuracy",
        np.array([BIG, BIG + 1]),
        np.array([BIG, BIG], float),
        None,
        0.5,
    ),
    "signed and unsigned labels": (
        "kappa",
        np.array([BIG, BIG + 1, BIG + 1, BIG], np.uint64),
        np.array([BIG, BIG + 1, BIG, BIG]),
        None,
        0.5,
    ),
    "zero weight": ("average_precision", [0, 1, 0, 1], [0.9, 0.8, 0.3, 0.1], [0, 1, 1, 1], 5 / 6),
    "column against vector": ("mse", [[1], [2], [4]], [1, 2, 4], None, 0),
    "minus one and one": ("f1", [-1, 1, 1], [1, 1, -1], None, 0.5),
    "clipped": ("log_loss", [1, 0], [0.0, 1.0], None, 52 * math.log(2)),
    "clipped float32": ("log_loss", [1, 0], np.float32([0, 1]), None, 23 * math.log(2)),
    "loss near zero": ("log_loss", [0, 1], [1e-14, 1.0], [1, 0], 1e-14),
}


def by_function(name, y, p, w):
    if name not in FUNCTIONS:
        pytest.skip("scikit-learn has no such function")
    return FUNCTIONS[name](y, p, **({} if w is None else {"sample_weight": w}))


def by_evaluate(name, y, p, w):
    return fm.evaluate(y, p, [name], sample_weight=w)[name]


def by_group(name, y, p, w):
    twice = [None if x is None else np.concatenate([x, x]) for x in (y, p, w)]
    groups = np.repeat(["a", "b"], len(y))
    return fm.evaluate(*twice[:2], [name], sample_weight=twice[2], by=groups)[name]["b"]


def by_stream(name, y, p, w):
    total = fm.Accumulator([name])
    for row in range(len(y)):
        part = fm.Accumulator([name])
        rows = slice(row, row + 1)
        total.merge(part.update(y[rows], p[rows], sample_weight=None if w is None else w[rows]))
    return total.result()[name]


def by_resample(name, y, p, w):
    """Two copies of the rows are two clusters, so every resample has the rows' own value."""
    twice = [None if x is None else np.concatenate([x, x]) for x in (y, p, w)]
    options = {"sample_weight": twice[2], "cluster": np.repeat([0, 1], len(y)), "n_resamples": 40}
    return fm.bootstrap(*twice[:2], [name], method="percentile", rng=0, **options)[name].low


@pytest.mark.parametrize("way", [by_function, by_evaluate, by_group, by_stream, by_resample])
@pytest.mark.parametrize("case", CASES)
def test_known_answer(case, way):
    *inputs, answer = CASES[case]
    assert way(*inputs) == pytest.approx(answer, rel=1e-12, abs=0)


def test_float32_sums_keep_their_precision():
    y = np.tile(np.float32([[999, 999], [1001, 1001]]), (500_000, 1))
    assert fm.r2_score(y, y + 1) == fm.evaluate(y, y + 1, ["r2"])["r2"] == 0


def test_counts_do_not_overflow():
    assert fm.matthews_corrcoef(*from_counts(90_000, 30_000, 30_000, 90_000)) == 0.5
    huge = fm.confusion_matrix([0, 1, 1], [0, 1, 1], sample_weight=np.full(3, 2**63 - 1))
    assert huge[1, 1] == 2.0**64


def test_equal_weights_give_the_plain_median_of_many_rows():
    errors = np.random.default_rng(0).permutation(1_000_000)
    weighted = fm.median_absolute_error(errors, errors * 0, sample_weight=np.full(len(errors), 0.1))
    assert weighted == fm.median_absolute_error(errors, errors * 0) == 499_999.5


def test_the_median_survives_a_weight_that_the_sample_misses():
    errors, w = np.arange(300_000.0), np.ones(300_000)
    w[12_345] = 1e9
    assert fm.median_absolute_error(errors, errors * 0, sample_weight=w) == 12_345


def test_curves_depend_only_on_order():
    for curve in (fm.roc_curve, fm.precision_recall_curve):
        np.testing.assert_equal(curve([0, 1], [0.1, 0.9])[:2], curve([0, 1], [0.4, 0.7])[:2])


@pytest.mark.parametrize("threshold", [0.2, -5])
def test_a_threshold_at_or_below_the_lowest_score_flags_all(threshold):
    found = fm.evaluate(
        [0, 1, 0, 0], [0.2, 0.3, 0.4, 0.9], ["recall", "precision"], threshold=threshold
    )
    assert dict(found) == {"recall": 1, "precision": 0.25}


def test_rows_of_zero_weight_give_no_threshold():
    curve = fm.precision_recall_curve(
        [0, 1, 0, 1], [0.9, 0.8, 0.3, 0.1], sample_weight=[0, 1, 1, 1]
    )
    assert curve[2].tolist() == [0.1, 0.3, 0.8]


def test_wide_scores_stay_distinct_everywhere():
    y, scores = [0, 1, 0, 1], BIG + np.arange(4)
    assert fm.precision_recall_curve(y, scores)[2].tolist() == scores.tolist()
    assert fm.delong(y, scores).value == 0.75
    assert fm.best_threshold(y, scores, "f1").threshold == BIG + 1
    assert fm.top_k_accuracy_score([0, 1, 2], BIG + np.eye(3, dtype=int), k=1) == 1
    assert fm.ndcg_score([[1, 0]], [[BIG + 1, BIG]]) == 1
    if np.finfo(np.longdouble).eps < 1e-18:
        assert fm.roc_auc_score(y, 1 + np.arange(4) * np.longdouble(2) ** -60) == 0.75
        assert fm.roc_auc_score(y, [1 + Decimal(k) / 10**17 for k in range(4)]) == 0.75
        assert fm.roc_auc_score(y, [-1, 2**63, 2**63 + 1, 2**63 + 2]) == 0.75


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="sample_weight at position 2 is -1"):
        fm.roc_auc_score([1, 0, 1], [0.9, 0.5, 0.1], sample_weight=[2, 1, -1])


MISSING = {
    "nan": [1, 0, np.nan],
    "infinity": [1, 0, np.inf],
    "none": [1, 0, None],
    "masked": np.ma.array([1, 0, 1], mask=[0, 0, 1]),
    "nullable": pd.Series([1, 0, None], dtype="Int64"),
    "pandas NA": pd.Series([1, 0, pd.NA], dtype=object),
    "categorical": pd.Series([1, 0, None], dtype="category"),
    "polars": pl.Series([1, 0, None]),
    "arrow": pa.chunked_array([[1], [0, None]]),
}


@pytest.mark.parametrize("kind", MISSING)
def test_missing_values_are_named(kind):
    for function in FUNCTIONS.values():
        with pytest.raises(ValueError, match=r"(y_true|y1) at position 2 "):
            function(MISSING[kind], [1, 0, 1])
        with pytest.raises(ValueError, match=r"(y_pred|y_score|y_proba|y2) at position 2 "):
            function([1, 0, 1], MISSING[kind])


def test_other_codings_need_pos_label_in_evaluate():
    y, scores = [1, 2, 1, 2], [0.1, 0.9, 0.5, 0.4]
    assert (
        fm.roc_auc_score(y, scores)
        == fm.evaluate(y, scores, "roc_auc", pos_label=2)["roc_auc"]
        == 0.75
    )
    with pytest.raises(ValueError, match="1, 2; name the positive one with pos_label"):
        fm.evaluate(y, scores, ["roc_auc"])
    with pytest.raises(ValueError, match="pos_label='2' is not among them"):
        fm.evaluate(y, scores, ["roc_auc"], pos_label="2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fm.log_loss(["a", "z"], [[0.9, 0.1], [0.2, 0.8]], labels=["z", "a"]),
            "sorted class order",
        ),
        (lambda: fm.accuracy_score([1, "a"], ["1", "a"]), "y_true mixes int and str"),
        (lambda: fm.f1_score([1, 0], ["1", "0"]), "y_true with y_pred mixes int and str"),
        (lambda: fm.mean_squared_error(["1", "2"], [1, 2]), "y_true at position 0 is '1'"),
        (
            lambda: fm.brier_score_loss([0, 1], [0.1, 1.9]),
            r"y_proba at position 1 is 1.9.*\[0, 1\]",
        ),
        (lambda: fm.brier_score_loss(["a", "b"], [0.1, 0.9], pos_label="B"), "not among them"),
        (lambda: fm.mean_squared_error([], []), "empty"),
        (lambda: fm.mean_squared_error([1, 2], [1]), "differ in length"),
        (
            lambda: fm.mean_squared_log_error([1, -1], [1, 1]),
            "y_true at position 1 is -1.*above -1",
        ),
        (
            lambda: fm.f1_score([0, 1], [0.0, 0.7]),
            "y_pred at position 1 is 0.7, a continuous score",
        ),
        (lambda: fm.evaluate([0, 1], [0.0, 0.7], ["f1"]), "give a threshold"),
        (lambda: fm.evaluate([0, 1], [-2, 3], ["f1", "roc_auc"]), "default threshold"),
        (lambda: fm.evaluate([0, 1, 2], [0, 1, 1], ["f1"]), "3 classes.*f1_macro"),
        (lambda: fm.roc_auc_score([0, 1, 2, 1], [1, 2, 3, 4]), "3 classes"),
        (lambda: fm.evaluate([0], [0], ["roc_acu"]), "did you mean 'roc_auc'"),
        (lambda: fm.evaluate([0], [0], ["mean_squared_error"]), "did you mean 'mse'"),
        (lambda: fm.evaluate([0], [0], ["fbeta"]), r"takes beta.*fbeta\(beta=2\)"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "value"),
    [
        (lambda: fm.roc_auc_score([1, 1], [0.2, 0.3]), np.nan),
        (lambda: fm.average_precision_score([0, 0], [0.2, 0.3]), 0),
        (lambda: fm.precision_recall_fscore_support([0, 0], [0, 0], average="binary")[0], 0),
        (lambda: fm.r2_score([1], [2]), np.nan),
        (lambda: fm.evaluate([0, 0], [0.1, 0.2], ["roc_auc", "f1", "ks"])["f1"], 0),
    ],
)
def test_an_undefined_value_warns_once_at_the_callers_line(call, value):
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning) as caught:
        np.testing.assert_equal(call(), value)
    assert [warning.filename for warning in caught] == [__file__]
    assert issubclass(caught[0].category, fm.UndefinedMetricWarning)


def test_hinge_loss_of_one_class_keeps_its_sign():
    assert fm.hinge_loss([1, 1], [2.0, 0.5]) == 0.25
    assert fm.hinge_loss(["b", "b"], [2.0, 0.5], labels=["a", "b"]) == 0.25


def test_minus_one_is_absence_in_a_multilabel_matrix():
    assert fm.recall_score([[1, -1], [1, 1]], [[1, -1], [-1, 1]], average="micro") == 2 / 3


def test_inverse_gaussian_deviance_keeps_its_digits_near_a_perfect_fit(backend):
    found = fm.mean_tweedie_deviance([1 + 2.0**-30], [1.0], power=3)
    assert found == pytest.approx(2.0**-60 / (1 + 2.0**-30), rel=1e-14, abs=0)
    assert fm.d2_tweedie_score([1, 2, 4], [2, 2, 2], power=3) == pytest.approx(1 - 0.5 / (13 / 28))
