"""scikit-learn's hinge loss and top-k accuracy."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Term
from fastmetrics.definitions.margins import CLASS_HINGE, HINGE, on_right_side, top_k_sum
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.labels import as_label_list, as_label_vector, greater_class, positive_class
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import binary_rows, column_rows
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.sums import Sum, mean


def _class_rows(y_true: Any, scores: Array, w: Any, name: str, labels: Any) -> Rows:
    if scores.shape[1] == 2:
        raise ValueError(f"{name} has two columns; for two classes pass the greater label's alone")
    return column_rows(as_label_vector(y_true, "y_true"), scores, w, name, labels)


@of_scores
def hinge_loss(
    y_true: Entries,
    pred_decision: Entries,
    *,
    labels: Entries | None = None,
    sample_weight: Entries | None = None,
) -> float:
    """The mean of max(0, 1 - margin), where the margin is the true class's lead over the next best.

    With two classes it is the decision value, negated for the lesser label. Returns a float.

    - `pred_decision`: The greater label's decision value or, for three classes or more, one column
      per class, in sorted class order.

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


@of_scores
def top_k_accuracy_score(
    y_true: Entries,
    y_score: Entries,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Entries | None = None,
    labels: Entries | None = None,
) -> float:
    """The share of rows whose class is among the `k` highest scores.

    One column of scores favours the greater label above 0.5, or above 0 if any is outside [0, 1].
    Returns a float.

    - `y_score`: The greater label's score or, for three classes or more, one column per class, in
      sorted class order.
    - `k`: How many of the highest scores count as right. Among equal ones, the later column ranks
      first.
    - `normalize`: If False, give the number or weight of those rows.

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
