"""scikit-learn's Brier score, log loss and their D² scores."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.probability import (
    BRIER,
    CLASS_BRIER,
    CLASS_LOG_LOSS,
    LOG_LOSS,
    entropy,
    gini_impurity,
    warn_unless_normalised,
)
from fastmetrics.definitions.ranking import ONE_CLASS
from fastmetrics.errors import warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.labels import as_labels, greater_class, positive_class
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import binary_rows, column_rows
from fastmetrics.metrics.outputs import has_two_rows
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.counts import ClassWeights, others
from fastmetrics.statistics.sums import Sum, Total, mean
from fastmetrics.typing import Label


def _rows(y_true: Any, y_proba: Any, sample_weight: Any, labels: Any, choose: Any = None) -> Rows:
    truth, p = as_labels(y_true, "y_true"), as_numbers(y_proba, "y_proba")
    w = as_weights(sample_weight)
    if p.ndim == 1 and truth.values.shape[1:] == (2,) and choose is None:
        p = np.column_stack([1 - p, p])  # one-hot truths for two classes
    if p.ndim > 1:
        return column_rows(truth, p, w, "y_proba", labels)
    return binary_rows(
        truth, p, w, "y_proba", choose or (lambda x: greater_class(x, labels, "y_proba"))
    )


def _brier_rows(y_true: Any, y_proba: Any, sample_weight: Any, pos_label: Any, labels: Any) -> Rows:
    positive = options.label("pos_label", pos_label)

    def choose(found: Collection[Any]) -> Any:
        is_text = any(isinstance(label, str | bytes) for label in found)
        if positive is None and not (is_text or {*found} <= {0, 1} or {*found} <= {-1, 1}):
            return max(found) if labels is None else greater_class(found, labels, "y_proba")
        return positive_class(found, positive)

    return _rows(y_true, y_proba, sample_weight, labels, choose)


def _total(rows: Rows, one: Sum, several: Sum) -> Total:
    total = (one if rows.p.ndim == 1 else several).of(rows)
    warn_unless_normalised(rows)
    return total


def _class_weights(rows: Rows) -> tuple[Array, Array]:
    """The weight in each class or label, and outside it."""
    if rows.y.ndim > 1:
        truths, w = rows.block().y, np.ones(len(rows)) if rows.w is None else rows.w.astype(float)
        return w @ truths, w @ ~truths
    weights = ClassWeights("columns").of(rows).weights
    return weights, others(weights)


def _d2(loss: float, baseline: float) -> float:
    if not baseline > 0:
        warn_undefined(f"D² is undefined, as {ONE_CLASS}; it is NaN")
        return math.nan
    # The two come by different sums, so predicting the class shares can miss 0 by a rounding.
    score = float(1 - loss / baseline)
    return 0.0 if abs(score) < 1e-15 else score


def _renamed(y_proba: Any, y_pred: Any) -> Any:
    """scikit-learn 1.9 still takes the probabilities under their former name, with a warning."""
    if isinstance(y_pred, str) and y_pred == "deprecated":
        return y_proba
    if y_proba is not None:
        raise ValueError("pass the probabilities once, as y_proba; y_pred is another name for it")
    warn("scikit-learn is retiring y_pred= here; write y_proba=", FutureWarning)
    return y_pred


@of_scores
def brier_score_loss(
    y_true: Entries,
    y_proba: Entries,
    *,
    sample_weight: Entries | None = None,
    pos_label: Label = None,
    labels: Entries | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean over rows of the squared errors of all class probabilities, halved for two classes.

    Returns a float.

    - `pos_label`: The class that one column of probabilities speaks for. The default is 1, or the
      greater of two numbers.
    - `scale_by_half`: Whether to halve it, so that it lies in [0, 1]. "auto" does for two classes.

    >>> fm.brier_score_loss([0, 1], [0.5, 0.75])
    0.15625
    """
    rows = _brier_rows(y_true, y_proba, sample_weight, pos_label, labels)
    if isinstance(scale_by_half, str) and scale_by_half == "auto":
        scale_by_half = rows.width < 3
    scale = 0.5 if options.flag("scale_by_half", scale_by_half) else 1.0
    return float(mean(_total(rows, BRIER, CLASS_BRIER)) * (scale if rows.p.ndim > 1 else 2 * scale))


@of_scores
def log_loss(
    y_true: Entries,
    y_proba: Entries | None = None,
    *,
    normalize: bool = True,
    sample_weight: Entries | None = None,
    labels: Entries | None = None,
    y_pred: Entries | str = "deprecated",
) -> float:
    """The mean of -log(the probability given to the true class).

    Of two classes the greater label is positive. Probabilities are clipped to [eps, 1 - eps], where
    eps is the precision of their type; "cross_entropy" in `evaluate` takes logits and clips
    nothing. Returns a float.

    - `normalize`: If False, give the sum in place of the mean.

    >>> fm.log_loss(["ham", "spam"], [0.5, 0.5])
    0.69314...
    """
    rows = _rows(y_true, _renamed(y_proba, y_pred), sample_weight, labels)
    total = _total(rows, LOG_LOSS, CLASS_LOG_LOSS)
    return float(mean(total) if options.flag("normalize", normalize) else total.value)


@of_scores
def d2_brier_score(
    y_true: Entries,
    y_proba: Entries,
    *,
    sample_weight: Entries | None = None,
    pos_label: Label = None,
    labels: Entries | None = None,
) -> float:
    """1 - the Brier score / that of always predicting the class shares.

    Returns a float.

    - `pos_label`: The class that one column of probabilities speaks for. The default is 1, or the
      greater of two numbers.

    >>> fm.d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    rows = _brier_rows(y_true, y_proba, sample_weight, pos_label, labels)
    loss = _total(rows, BRIER, CLASS_BRIER).value * (1 if rows.p.ndim > 1 else 2)
    return _d2(loss, gini_impurity(*_class_weights(rows))) if has_two_rows(rows, "D²") else math.nan


@of_scores
def d2_log_loss_score(
    y_true: Entries,
    y_proba: Entries | None = None,
    *,
    sample_weight: Entries | None = None,
    labels: Entries | None = None,
    y_pred: Entries | str = "deprecated",
) -> float:
    """1 - the log loss / that of always predicting the class shares.

    Returns a float.

    >>> fm.d2_log_loss_score([0, 1], [0.5, 0.5])
    0.0
    """
    y_proba = as_numbers(_renamed(y_proba, y_pred), "y_proba")
    if len(y_proba) == 1:  # one row cannot show its classes, so this comes before they are needed
        has_two_rows(Rows(as_labels(y_true, "y_true").values, y_proba, None), "D²")
        return math.nan
    rows = _rows(y_true, y_proba, sample_weight, labels)
    return _d2(_total(rows, LOG_LOSS, CLASS_LOG_LOSS).value, entropy(*_class_weights(rows)))
