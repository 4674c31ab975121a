"""The calls that reach across layers."""

from __future__ import annotations

from typing import Any

from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.dask.evaluate import evaluate_on_dask, holds_dask
from fastmetrics.engine.in_memory import evaluate_in_memory
from fastmetrics.engine.plan import plan_for
from fastmetrics.results.results import Results


def evaluate(
    y_true: Any,
    y_pred: Any,
    metrics: Metrics,
    *,
    sample_weight: Any = None,
    by: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    labels: Any = None,
) -> Results:
    """Many metrics from one sort and one read of the data, which may be Dask arrays or series.

    `y_pred` is one model's predictions, or a dict of several. For classification they are scores
    if `threshold` is given or any metric needs scores, and otherwise labels. A row is predicted
    positive when `score >= threshold`; the default, 0.5, applies only to scores within [0, 1].

    `metrics` is a list of names and metrics, or a dict from display name to either. `by` is one
    key column or several. `pos_label` may be left out for 0/1, -1/1 and booleans. A matrix of
    scores has its columns in sorted class order; `labels` lists the classes if `y_true` lacks some.

    >>> fm.evaluate([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4], ["roc_auc", "f1"])
    metric   value  n
    roc_auc   0.75  4
    f1         0.5  4
    """
    plan = plan_for(metrics, threshold, pos_label, labels)
    run = evaluate_on_dask if holds_dask(y_true, y_pred, sample_weight, by) else evaluate_in_memory
    return run(plan, y_true, y_pred, sample_weight, by)
