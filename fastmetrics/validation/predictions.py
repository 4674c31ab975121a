"""Asking a fitted estimator for the predictions that metrics need."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from fastmetrics.backends.records import LARGEST, Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.errors import PositiveLabelError
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.labels import positive_class

# "labels" is whatever `predict` gives; "thresholded" is scores that a threshold turns into labels.
Need: TypeAlias = Literal["labels", "scores", "probabilities", "thresholded"]


def need_of(metric: Metric, threshold: float | None = None) -> Need:
    if metric.kind == "scores" or metric.kind == "probabilities":
        return metric.kind
    return "thresholded" if metric.kind == "labels" and threshold is not None else "labels"


def predictions_for(
    estimator: Any,
    X: Any,
    needs: Iterable[Need],
    pos_label: Any = None,
    classes: Array | None = None,
    per_class: bool = False,
) -> dict[Need, Any]:
    """The predictions for each need, calling no method of the estimator twice.

    Scores have a column for each of the sorted `classes`, which default to the estimator's own; one
    that it never saw gets the lowest score. With two classes and a known positive one, only that
    column is given, unless `per_class` is set. Pass `classes` to the plan as its `labels`.
    """
    own = getattr(estimator, "classes_", None)
    own = np.asarray(own) if own is not None and np.ndim(own[0]) == 0 else None
    if classes is None and own is not None:
        classes = np.sort(own)
    by_method: dict[str, Any] = {}
    found = {}
    for need in needs:
        method = _method_for(estimator, need, classes is not None and len(classes) > 2)
        if method not in by_method:
            values = getattr(estimator, method)(X)
            if isinstance(values, list) and np.ndim(values[0]) == 2:  # a classifier per label
                values = np.column_stack([x[:, -1] for x in values])
            elif method != "predict" and classes is not None:
                values = _by_class(np.asarray(values), method, own, classes)
                values = values if per_class else _positive_column(values, classes, pos_label)
            by_method[method] = values
        found[need] = by_method[method]
    return found


def _method_for(estimator: Any, need: Need, is_multiclass: bool) -> str:
    if need == "labels":
        return "predict"
    methods = ["predict_proba", "decision_function"]
    if need == "probabilities":
        methods.pop()
    elif need == "scores" and not is_multiclass:
        methods.reverse()  # margins still rank rows whose probabilities round to 0 or 1
    for method in methods:
        if hasattr(estimator, method):
            return method
    if hasattr(estimator, "classes_"):
        raise ValueError(
            f"{type(estimator).__name__} has no {' or '.join(methods)}, which these metrics need"
        )
    return "predict"  # a regressor's predictions are its scores


def _by_class(scores: Array, method: str, own: Array | None, classes: Array) -> Array:
    is_probability = method == "predict_proba"
    if scores.ndim == 1:
        scores = np.column_stack([1 - scores if is_probability else -scores, scores])
    if own is None or own.tolist() == classes.tolist():
        return scores
    columns = positions_in(classes, own, "classes_")
    if columns.min() < 0 or scores.shape[1] != len(own):
        raise ValueError(f"the columns of {method} do not match the classes of y")
    aligned = np.full((len(scores), len(classes)), 0.0 if is_probability else -LARGEST)
    aligned[:, columns] = scores
    return aligned


def _positive_column(scores: Array, classes: Array, pos_label: Any) -> Array:
    if len(classes) != 2 or scores.shape[1] != 2:
        return scores
    labels = classes.tolist()
    try:
        return scores[:, labels.index(positive_class(labels, pos_label))]
    except PositiveLabelError:
        return scores  # a metric that needs the positive class will ask for it
