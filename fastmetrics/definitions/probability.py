"""Proper scoring rules for probabilities: Brier score, log loss and their D² scores."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends import backend
from fastmetrics.backends.elementwise import log, maximum, minimum, where
from fastmetrics.backends.records import Array, Numeric, Term
from fastmetrics.definitions.metric import FROM_ZERO, UP_TO_ONE, Metric, Recipe
from fastmetrics.definitions.outputs import explained, has_two_rows
from fastmetrics.definitions.registry import register
from fastmetrics.definitions.regression import squared_error
from fastmetrics.errors import warn
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.domains import FINITE, PROBABILITIES
from fastmetrics.inputs.labels import as_labels, greater_class, positive_class
from fastmetrics.inputs.rows import Rows, as_weights, binary_rows, column_rows
from fastmetrics.statistics.counts import ClassWeights, Shares, others
from fastmetrics.statistics.sums import RowScore, Sum, Total, mean

_EPSILONS = {size: float(np.finfo(f"f{size}").eps) for size in (2, 4, 8)}


def _epsilon(probabilities: Array) -> float:
    dtype = probabilities.dtype
    return _EPSILONS[min(dtype.itemsize, 8) if dtype.kind == "f" else 8]


def surprise(y: Numeric, p: Numeric, epsilon: float) -> Numeric:
    p = minimum(maximum(p, epsilon), 1 - epsilon)
    chance = where(y > 0, p, 1 - p)
    # Where p is tiny, 1 - p rounds away most of the loss. This puts back what was lost.
    lost = where(y > 0, 0.0, ((1 - chance) - p) * (1 + p))
    return -log(chance) - lost


def own_score(distance: Numeric, p: Numeric, _: Numeric) -> Numeric:
    return where(distance == 0, p, 0.0)


def any_score(distance: Numeric, p: Numeric, _: Numeric) -> Numeric:
    return p


def one_hot_error(distance: Numeric, p: Numeric, _: Numeric) -> Numeric:
    error = p - where(distance == 0, 1.0, 0.0)
    return error * error


def _fold(function: Any, rows: Rows) -> Array:
    """Sum a term along each row. A multilabel row has distance 0 at each of its labels."""
    return backend().fold_rows(Term(function), rows.y if rows.y.ndim == 1 else ~rows.y, rows.p)


def class_surprise(rows: Rows, _: float) -> Array:
    epsilon = _epsilon(rows.p)
    if rows.y.ndim > 1:
        return -(np.log(rows.p.astype(float).clip(epsilon, 1 - epsilon)) * rows.y).sum(axis=1)
    return -np.log(_fold(own_score, rows).clip(epsilon, 1 - epsilon))


def class_squared_error(rows: Rows, _: float) -> Array:
    return _fold(one_hot_error, rows)


class _ClippedAtEpsilon(Sum):
    def term_for(self, rows: Rows) -> Term:
        return Term(surprise, _epsilon(rows.p))


BRIER = Sum(Term(squared_error), PROBABILITIES, "binary")
LOG_LOSS = _ClippedAtEpsilon(Term(surprise), PROBABILITIES, "binary")
CLASS_BRIER = RowScore(Term(class_squared_error), PROBABILITIES)
CLASS_LOG_LOSS = RowScore(Term(class_surprise), PROBABILITIES)


def _gini_impurity(weights: Array, rest: Array) -> Numeric:
    """The Brier total of always predicting the class shares; `rest` is the weight outside each."""
    return (weights * (rest / (weights + rest))).sum(axis=-1)


def _entropy(weights: Array, rest: Array) -> Numeric:
    return -(weights * np.log(np.where(weights > 0, weights / (weights + rest), 1.0))).sum(axis=-1)


def _register(
    name: str, bounds: tuple[float, float], one: Sum, several: Sum, baseline: Any
) -> None:
    # One column's squared error is half that of two, and scikit-learn reports the half.
    half = 0.5 if one is BRIER else 1.0
    matrix, pair = Recipe((several,), mean), Recipe((several,), lambda total: half * mean(total))
    register(
        Metric(
            name,
            "probabilities",
            False,
            bounds,
            Recipe((one,), mean),
            matrix,
            pair=pair,
            symmetric=True,
        )
    )

    def d2(loss: Sum, scale: float) -> Recipe:
        def finish(total: Total, shares: Shares) -> Numeric:
            constant = scale * baseline(shares.weights, others(shares.weights))
            return np.where(constant > 0, 1 - total.value / constant, np.nan)

        return Recipe((loss, ClassWeights(loss.view)), finish)

    vector, matrix, reason = d2(one, half), d2(several, 1.0), "y_true holds only one class"
    register(
        Metric(
            f"d2_{name}",
            "probabilities",
            True,
            UP_TO_ONE,
            vector,
            matrix,
            None,
            matrix,
            undefined_when=reason,
            symmetric=True,
        )
    )


_register("brier", (0.0, 2.0), BRIER, CLASS_BRIER, _gini_impurity)
_register("log_loss", FROM_ZERO, LOG_LOSS, CLASS_LOG_LOSS, _entropy)


def rows_sum_to_one(rows: Rows, tolerance: float | None = None) -> bool:
    """Whether each row of scores does, to the square root of their type's precision by default."""
    margin = tolerance or math.sqrt(_epsilon(rows.p)) + 1e-8

    def holds(block: Rows) -> bool:
        if backend().within(_fold(any_score, block), 1 - margin, 1 + margin):
            return True
        FINITE.check(block.p, block.names[1], block.start)
        return False

    return all(rows.map(holds))


def warn_unless_normalised(rows: Rows) -> None:
    if rows.p.ndim > 1 and not rows_sum_to_one(rows):
        warn(f"some rows of {rows.names[1]} do not sum to 1, so they are not class probabilities")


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
    # The two come by different sums, so predicting the class shares can miss 0 by a rounding.
    score = float(explained(loss, baseline, force_finite=False))
    return 0.0 if abs(score) < 1e-15 else score


def _renamed(y_proba: Any, y_pred: Any) -> Any:
    """scikit-learn 1.9 still takes the probabilities under their former name, with a warning."""
    if isinstance(y_pred, str) and y_pred == "deprecated":
        return y_proba
    if y_proba is not None:
        raise ValueError("pass the probabilities once, as y_proba; y_pred is another name for it")
    warn("scikit-learn is retiring y_pred= here; write y_proba=", FutureWarning)
    return y_pred


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean over rows of the squared errors of all class probabilities, halved for two classes.

    `y_proba` is the positive class's probability, or one column per class in sorted order.

    >>> fm.brier_score_loss([0, 1], [0.5, 0.75])
    0.15625
    """
    rows = _brier_rows(y_true, y_proba, sample_weight, pos_label, labels)
    if isinstance(scale_by_half, str) and scale_by_half == "auto":
        scale_by_half = rows.width < 3
    scale = 0.5 if options.flag("scale_by_half", scale_by_half) else 1.0
    return float(mean(_total(rows, BRIER, CLASS_BRIER)) * (scale if rows.p.ndim > 1 else 2 * scale))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean, or without `normalize` the sum, of -log(the probability given to the true class).

    `y_proba` is the greater label's probability, or one column per class in sorted order.
    Probabilities are clipped to [eps, 1 - eps], where eps is the precision of their type.

    >>> fm.log_loss(["ham", "spam"], [0.5, 0.5])
    0.69314...
    """
    rows = _rows(y_true, _renamed(y_proba, y_pred), sample_weight, labels)
    total = _total(rows, LOG_LOSS, CLASS_LOG_LOSS)
    return float(mean(total) if options.flag("normalize", normalize) else total.value)


def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
) -> float:
    """1 - the Brier score / that of always predicting the class shares.

    >>> fm.d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    rows = _brier_rows(y_true, y_proba, sample_weight, pos_label, labels)
    loss = _total(rows, BRIER, CLASS_BRIER).value * (1 if rows.p.ndim > 1 else 2)
    score = _d2(loss, _gini_impurity(*_class_weights(rows)))
    return score if has_two_rows(rows, "D²") else math.nan


def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: Any = "deprecated",
) -> float:
    """1 - the log loss / that of always predicting the class shares.

    >>> fm.d2_log_loss_score([0, 1], [0.5, 0.5])
    0.0
    """
    y_proba = as_numbers(_renamed(y_proba, y_pred), "y_proba")
    if len(y_proba) == 1:  # one row cannot show its classes, so this comes before they are needed
        has_two_rows(Rows(as_labels(y_true, "y_true").values, y_proba, None), "D²")
        return math.nan
    rows = _rows(y_true, y_proba, sample_weight, labels)
    total = _total(rows, LOG_LOSS, CLASS_LOG_LOSS)
    # A single class is predicted with certainty, which is clipped like any other probability.
    baseline = _entropy(*_class_weights(rows)) or total.weight * _epsilon(rows.p)
    return _d2(total.value, baseline)
