"""What task the data is: whether predictions are labels or scores, and the usual metrics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import ExtraClassError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.labels import Labels, as_labels, not_binary
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows

TASKS = ("binary", "multiclass", "regression")
# Whole numbers with more distinct values than this are taken for quantities, not classes.
MOST_NUMBERED_CLASSES = 20
_GLANCE = 1024  # rows that nearly always settle a question without a pass over the rest


class Choices(NamedTuple):
    """The options, and the facts about the metrics, that decide how inputs are read."""

    threshold: float | None
    pos_label: Any
    labels: tuple[Any, ...] | None
    only_numbers: bool  # no metric reads class labels
    scores: bool  # predictions are scores, not labels
    binary: bool  # some count metric singles out the positive class
    ordered: bool = False  # some metric measures distances between classes, which `labels` orders
    numbers_columns: bool = False  # whole numbers as truths are the numbers of columns


class Task(NamedTuple):
    """`needs_threshold` marks binary scores outside [0, 1] for which none was given."""

    name: str
    predictions: Literal["labels", "probabilities", "scores", "values"]
    needs_threshold: bool = False

    @property
    def metrics(self) -> list[str]:
        """The usual metrics, the most telling first. `evaluate` can compute them all."""
        if self.name == "regression":
            return ["mae", "rmse", "r2"]
        if self.name == "ranking":  # of lists, which `query=` marks
            return ["ndcg@10", "map", "mrr", "precision@10", "recall@10"]
        if self.name == "binary":
            ranking, counts = ["roc_auc", "average_precision"], ["f1", "recall", "precision"]
            counts = [] if self.needs_threshold else [*counts, "specificity", "accuracy"]
            return {
                "labels": counts,
                "scores": ranking + counts,
                "probabilities": [*ranking, *counts, "brier", "log_loss"],
            }[self.predictions]
        more = {"labels": [], "scores": ["roc_auc_ovr"]}
        counts = ["accuracy", "balanced_accuracy", "f1_macro"]
        return counts + more.get(self.predictions, ["roc_auc_ovr", "log_loss"])


def _is_whole(values: Array) -> bool:
    parts = (values[:_GLANCE], values)
    return values.dtype.kind != "f" or all((x == np.floor(x)).all() for x in parts)


def _classes(column: Labels, most: int) -> set[Any] | None:
    """The labels in a column, or None if it holds fractions or more than `most` numbers."""
    values = column.values
    if column.categories is not None:
        return set(column.categories.tolist())
    glance = np.unique(values[:_GLANCE])
    if len(glance) > most or not _is_whole(glance):
        return None
    if len(glance) == 2 and backend().mark(values, *glance.tolist()) is not None:
        return set(glance.tolist())
    if not _is_whole(values):
        return None
    found = column.encoded().distinct
    return set(found.tolist()) if len(found) <= most else None


def _kind_of_scores(scores: Array) -> Any:
    if not backend().within(scores, 0.0, 1.0):
        return "scores"
    # Probabilities saved with two decimals do not add up to exactly 1.
    adds_up = scores.ndim == 1 or np.allclose(scores[:_GLANCE].sum(axis=1), 1, atol=0.05)
    return "probabilities" if adds_up else "scores"


def _of_one(classes: set[Any] | None, column: Labels, task: str | None, cut: bool) -> Task:
    values = column.values
    if task == "regression":
        return Task(task, "values")
    if values.ndim > 1:
        name = task or ("binary" if values.shape[1] == 2 else "multiclass")
        return Task(name, _kind_of_scores(values))
    if classes is None:
        return Task(task, "labels") if task else Task("regression", "values")
    predicted = _classes(column, MOST_NUMBERED_CLASSES)
    is_text = column.categories is not None
    if task == "multiclass" or (
        task is None and is_text and len(classes | (predicted or set())) > 2
    ):
        return Task("multiclass", "labels")
    if len(classes) > 2:
        if task == "binary":
            raise not_binary(classes, "y_true")
        are_names = isinstance(next(iter(classes)), str)
        return (
            Task("multiclass", "labels") if predicted or are_names else Task("regression", "values")
        )
    if is_text or (predicted and not cut and len(classes | predicted) <= 2):
        return Task("binary", "labels")
    return Task("binary", _kind_of_scores(values))


def guess_task(
    y_true: Any, y_pred: Any, task: str | None = None, threshold: float | None = None
) -> Task:
    """The task and what the predictions are, for one model or a dict of them.

    Two classes are "binary". Text, a matrix of scores, or up to 20 whole numbers on both sides are
    "multiclass". Other numbers are "regression". `task` overrides the guess, and a `threshold`
    says that the predictions are scores.

    >>> from fastmetrics.inputs.task import guess_task
    >>> guess_task([0, 1, 1], [0.2, 0.7, 0.4])[:2]
    ('binary', 'probabilities')
    >>> guess_task([1.5, 2.0, 4.0], [1.0, 2.0, 3.0]).metrics
    ['mae', 'rmse', 'r2']
    """
    options.one_of("task", task, (*TASKS, None))
    truth = as_labels(y_true, "y_true")
    if truth.values.ndim > 1:
        raise ValueError(f"y_true must have one value per row, but has shape {truth.values.shape}")
    inputs = Inputs.of(y_true, y_pred)
    columns = [as_labels(x, inputs.name_of(model)) for model, x in inputs.models.items()]
    for column in columns:
        Rows(truth.values, column.values, None, ("y_true", column.name))
    for column in (truth, *columns):
        if column.values.dtype.kind == "f":
            FINITE.check(column.values, column.name)
    classes = None if task == "regression" else _classes(truth, MOST_NUMBERED_CLASSES)
    if classes is None and task == "binary":
        raise not_binary(truth.encoded().distinct.tolist(), "y_true")
    guesses = {_of_one(classes, column, task, threshold is not None) for column in columns}
    guess = _agreed(guesses, classes)
    return guess._replace(needs_threshold=guess[:2] == ("binary", "scores") and threshold is None)


def refuse_stray_class(y_true: Any, models: Mapping[Any, Any]) -> None:
    """One mistyped label beside probabilities must not turn two classes into a regression."""
    scores = next(iter(models.values()))
    if not isinstance(scores, np.ndarray) or scores.ndim > 1 or scores.dtype.kind != "f":
        return
    truth = as_labels(y_true, "y_true")
    are_words = truth.categories is not None
    if not are_words and not (backend().within(scores, 0.0, 1.0) and _is_whole(truth.values)):
        return
    if len(classes := truth.encoded().distinct.tolist()) > 2:
        remedy = "the model a column per class" if are_words else arg("task=regression")
        raise ExtraClassError(
            f"{arg('y_true')} has {listed(classes)}, but one score is for two classes",
            f"if those are all meant, give {remedy}",
        )


def _agreed(guesses: set[Task], classes: set[Any] | None) -> Task:
    """The one reading that suits every model."""
    names, kinds = {x.name for x in guesses}, {x.predictions for x in guesses}
    if "regression" in names:
        return Task("regression", "values")
    name = "multiclass" if "multiclass" in names else "binary"
    if "labels" in kinds and len(kinds) > 1:
        if name == "multiclass" or not (classes or set()) <= {0, 1}:
            raise ValueError("some models give labels and others scores; give them all one kind")
        kinds.remove("labels")  # 0 and 1 are probabilities too
    return Task(name, "scores" if "scores" in kinds else kinds.pop())
