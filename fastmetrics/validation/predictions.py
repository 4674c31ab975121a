"""Asking a fitted estimator for the predictions that metrics need."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.functions import function_of, with_class_options
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import InputError, PositiveLabelError
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.labels import positive_class
from fastmetrics.typing import Threshold

# "labels" is whatever `predict` gives; "thresholded" is scores that a threshold turns into labels.
Need: TypeAlias = Literal["labels", "scores", "probabilities", "thresholded"]
_RICHEST_FIRST: tuple[Need, ...] = ("probabilities", "scores", "thresholded", "labels")


# What scikit-learn calls the second argument of a function that is not for predicted labels.
_NEEDS_BY_ARGUMENT: dict[str, Need] = {
    "y_score": "scores",
    "pred_decision": "scores",
    "y_prob": "probabilities",
    "y_proba": "probabilities",
}


def need_of(metric: Metric, threshold: object = None) -> Need:
    if metric.kind == "scores" or metric.kind == "probabilities":
        return metric.kind
    if metric.kind == "function":
        if threshold is not None and metric.recipe("vector").statistics[0].view == "labels":
            return "thresholded"
        with suppress(TypeError, ValueError, IndexError, KeyError):
            return _NEEDS_BY_ARGUMENT[list(inspect.signature(function_of(metric)).parameters)[1]]
    return "thresholded" if metric.kind == "labels" and threshold is not None else "labels"


class Predicting(NamedTuple):
    """What to ask of fitted estimators, and the plan that scores each answer.

    Scores have a column for each of the sorted `classes`; one that an estimator never saw gets the
    lowest score. With two classes and a known positive one, only that column is given, unless
    `per_class` is set.
    """

    needs: tuple[Need, ...]  # the richest first
    pos_label: Any
    classes: Array | None
    per_class: bool

    def ask(self, estimator: Any, X: Any) -> dict[Need, Any]:
        """The predictions for each need, calling no method of the estimator twice."""
        is_multiclass = self.classes is not None and len(self.classes) > 2
        methods = {need: _method_for(estimator, need, is_multiclass) for need in self.needs}
        answers = {x: self._answer(estimator, x, X) for x in dict.fromkeys(methods.values())}
        return {need: answers[method] for need, method in methods.items()}

    def _answer(self, estimator: Any, method: str, X: Any) -> Any:
        values = getattr(estimator, method)(X)
        if method != "predict" and isinstance(values, list) and np.ndim(values[0]) == 2:
            return np.column_stack(list(map(_of_presence, values, estimator.classes_)))
        if method == "predict" or self.classes is None:
            return values
        values = _by_class(np.asarray(values), method, classes_seen_by(estimator), self.classes)
        return values if self.per_class else _positive_column(values, self.classes, self.pos_label)


def classes_seen_by(estimator: Any) -> Array | None:
    """In the order of its columns of scores, if it is a classifier of one label per row."""
    own = getattr(estimator, "classes_", None)
    return np.asarray(own) if own is not None and np.ndim(own[0]) == 0 else None


def predicting_for(
    metrics: Mapping[str, Metric],
    threshold: Threshold | None,
    pos_label: Any,
    classes: Array | None,
    by_query: bool = False,
) -> tuple[Predicting, dict[Need, Plan]]:
    """The one rule of scorers and cross-validation. Plans know all classes; rows may lack some."""
    if threshold is not None:
        metrics = {name: with_class_options(x, pos_label, True) for name, x in metrics.items()}
    records, named_positive = metrics.values(), pos_label
    is_binary = classes is not None and len(classes) == 2
    if (
        pos_label is None
        and is_binary
        and all(x.symmetric or x.kind == "function" for x in records)
    ):
        pos_label = classes.tolist()[1]  # type: ignore[union-attr]
    plans = {}
    for need in _RICHEST_FIRST:
        if chosen := {k: x for k, x in metrics.items() if need_of(x, threshold) == need}:
            cut = threshold if need == "thresholded" else None
            has_columns = need != "labels" and any(x.kind != "function" for x in chosen.values())
            positive = named_positive if need == "labels" else pos_label  # no column was chosen
            plans[need] = plan_for(chosen, cut, positive, classes if has_columns else None)
    rank_lists = [x for x in records if by_query and x.lists]
    if rank_lists and classes is not None:
        if not is_binary:
            raise InputError(
                f"{rank_lists[0].name} ranks rows by one score, but a classifier of "
                f"{len(classes):,} classes gives one for each",
                "use a ranker or a regressor",
            )
        positive_class(classes.tolist(), pos_label, "y")  # it must be known
    per_class = classes is None or any(
        x.needs_scores and x.vector is None and x not in rank_lists for x in records
    )
    return Predicting(tuple(plans), pos_label, classes, per_class), plans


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


def _of_presence(probabilities: Array, seen: Array) -> Array:
    """One label's probability. If no training row had the label, its only column is absence."""
    return probabilities[:, -1] if seen[-1] == 1 else np.zeros(len(probabilities))


def _by_class(scores: Array, method: str, own: Array | None, classes: Array) -> Array:
    is_probability = method == "predict_proba"
    if scores.ndim == 1:
        scores = np.column_stack([1 - scores if is_probability else -scores, scores])
    if own is None or own.tolist() == classes.tolist():
        return scores
    columns = positions_in(classes, own, "classes_")
    if columns.min() < 0 or scores.shape[1] != len(own):
        raise ValueError(f"the columns of {method} do not match the classes of y")
    # A margin below all the others, yet on their scale, so that means and losses stay finite.
    lowest = 0.0 if is_probability else scores.min() - np.abs(scores).max() - 1
    aligned = np.full((len(scores), len(classes)), lowest, np.float64)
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
