"""`metric_at_thresholds`: any metric of labels at every distinct score."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.counts import at_thresholds
from fastmetrics.definitions.registry import metric
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs.arrays import as_array, as_vector, squeezed
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.labels import as_label_vector
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.metrics import agreement, precision_recall
from fastmetrics.metrics.curves import filled_in_parallel
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.curves import curve_of

# Our functions whose value at every threshold can be read off one sweep.
_SWEPT_AS: dict[Any, str] = {
    agreement.accuracy_score: "accuracy",
    agreement.balanced_accuracy_score: "balanced_accuracy",
    agreement.cohen_kappa_score: "kappa",
    agreement.hamming_loss: "hamming_loss",
    agreement.matthews_corrcoef: "mcc",
    agreement.zero_one_loss: "zero_one_loss",
    precision_recall.f1_score: "f1",
    precision_recall.fbeta_score: "fbeta",
    precision_recall.jaccard_score: "jaccard",
    precision_recall.precision_score: "precision",
    precision_recall.recall_score: "recall",
}


def _from_one_sweep(
    name: str, parameters: dict[str, Any], rows: Rows
) -> tuple[Array, Array] | None:
    if (
        set(parameters) != ({"beta"} if name == "fbeta" else set())
        or rows.y.dtype.kind not in "fiub"
    ):
        return None
    positive = rows.y == 1
    if not (positive | (rows.y == 0)).all():
        return None
    curve = curve_of(Rows(positive, rows.p, rows.w, rows.names))
    if not (curve.tp[-1] and curve.fp[-1]):
        return None  # undefined somewhere: the function's own warnings apply
    record, totals = metric(name, **parameters), (curve.tp[-1], curve.fp[-1])

    def fill(part: slice, values: Array) -> None:
        values[:] = at_thresholds(record, curve.tp[1:][part], curve.fp[1:][part], *totals).value

    return filled_in_parallel(len(curve.tp) - 1, 1, fill)[0], curve.thresholds[1:].astype(
        rows.p.dtype
    )


@of_scores
def metric_at_thresholds(
    y_true: Entries,
    y_score: Entries,
    metric_func: Callable[..., float | Entries],
    *,
    sample_weight: Entries | None = None,
    metric_params: dict[str, object] | None = None,
) -> tuple[Array, Array]:
    """A metric of predicted labels at each distinct score.

    This package's count metrics take one sweep in all; any other function is called per threshold.
    Returns two arrays: the values and the thresholds, from the highest down.

    - `metric_func`: Called as `metric_func(y_true, y_score >= threshold)`, with 0 and 1 for the
      flags.
    - `metric_params`: More keyword arguments for it.

    >>> fm.metric_at_thresholds([0, 1], [0.1, 0.9], fm.accuracy_score)
    (array([1. , 0.5]), array([0.9, 0.1]))
    """
    if not callable(metric_func):
        raise invalid_parameter("metric_func", metric_func, "a function")
    if not isinstance(metric_params, dict | None):
        raise invalid_parameter("metric_params", metric_params, "a dict or None")
    as_label_vector(y_true, "y_true")  # refuses nulls and mixed types
    y, parameters = squeezed(as_array(y_true, "y_true"), "y_true"), dict(metric_params or {})
    scores = as_vector(y_score, "y_score", exact=True)
    rows = Rows(y, scores, as_weights(sample_weight), ("y_true", "y_score")).block()
    name = next((name for known, name in _SWEPT_AS.items() if known is metric_func), None)
    if name and (swept := _from_one_sweep(name, parameters, rows)):
        return swept
    if y.dtype.kind == "f":
        FINITE.check(y, "y_true")
    FINITE.check(scores, "y_score")
    if rows.w is not None:
        counted = rows.w > 0
        y, scores, parameters["sample_weight"] = y[counted], scores[counted], rows.w[counted]
    thresholds = np.unique(scores)[::-1]
    values = [metric_func(y, (scores >= at).astype(np.int32), **parameters) for at in thresholds]
    return np.asarray(values), thresholds
