"""scikit-learn's hinge loss and top-k accuracy."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array, Term
from fastmetrics.definitions.margins import CLASS_HINGE, HINGE, on_right_side, top_k_sum
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.labels import as_label_list, as_label_vector, greater_class, positive_class
from fastmetrics.inputs.rows import Rows, as_weights, binary_rows, column_rows
from fastmetrics.statistics.sums import Sum, mean


def _class_rows(y_true: Any, scores: Array, w: Any, name: str, labels: Any) -> Rows:
    if scores.shape[1] == 2:
        raise ValueError(f"{name} has two columns; for two classes pass the greater label's alone")
    return column_rows(as_label_vector(y_true, "y_true"), scores, w, name, labels)


def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean of max(0, 1 - margin), where the margin is the true class's lead over the next best.

    With two classes it is the decision value, negated for the lesser label.

    >>> fm.hinge_loss([-1, 1], [-2.0, 0.5])
    0.25
    """
    scores, w = as_numbers(pred_decision, "pred_decision"), as_weights(sample_weight)
    if scores.ndim > 1:
        return float(mean(CLASS_HINGE.of(_class_rows(y_true, scores, w, "pred_decision", labels))))

    def choose(found: Collection[Any]) -> Any:
        if labels is None and len(found) == 1:
            return positive_class(found, None)
        classes = None if labels is None else np.unique(as_label_list(labels))
        return greater_class(found, classes, "pred_decision")

    return float(mean(HINGE.of(binary_rows(y_true, scores, w, "pred_decision", choose))))


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows, or without `normalize` their weight, whose class is among the top `k`.

    One column of scores favours the greater label above 0.5, or above 0 if any is outside [0, 1].

    >>> fm.top_k_accuracy_score([0, 1, 2], [[3, 2, 1], [3, 2, 1], [3, 2, 1]], k=2)
    0.666...
    """
    statistic: Sum = top_k_sum(k)
    scores, w = as_numbers(y_score, "y_score", exact=True), as_weights(sample_weight)
    if scores.ndim > 1:
        rows = _class_rows(y_true, scores, w, "y_score", labels)
    else:
        rows = binary_rows(
            y_true, scores, w, "y_score", lambda x: greater_class(x, labels, "y_score")
        )
        statistic = Sum(Term(on_right_side, 0.5 if backend().within(scores, 0.0, 1.0) else 0.0))
    hits, weight = statistic.of(rows)
    if k >= max(rows.width, 2):
        warn_undefined(f"k={k} covers every class, so the score is perfect whatever the model does")
        hits = weight
    return float(hits / weight if options.flag("normalize", normalize) else hits)
