"""Truths and each model's predictions, checked and put in one plain form for their task."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import Reading
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.labels import Labels, positive_class
from fastmetrics.inputs.record import models_of
from fastmetrics.inputs.rows import as_weights
from fastmetrics.inputs.task import Task

_READ_AS = {"regression": "mse", "binary": "recall", "multiclass": "accuracy"}


@dataclass
class Model:
    """`scores` are the numbers that it gave, if any. `decisions` are coded as the truths are."""

    name: Any
    scores: Array | None = None
    decisions: Array | None = None


@dataclass
class Cases:
    """`y` holds numbers, booleans for two classes, or else positions in `classes`.

    Two classes are listed negative first. One that never occurs is None.
    """

    task: Task
    y: Array
    w: Array | None
    models: list[Model]
    classes: list[Any] = field(default_factory=list)


def _two_classes(readings: list[Reading], pos_label: Any) -> list[Any]:
    found = frozenset().union(*(reading.binary_classes for reading in readings))
    positive = positive_class(found, pos_label)
    if readings[0].truth.values.dtype.kind == "b":
        return [not positive, bool(positive)]
    return [next(iter(found - {positive}), None), positive]


def _in_one_code(columns: list[Labels]) -> tuple[list[Any], list[Array]]:
    encoded = [column.encoded() for column in columns]
    classes, tables = union([x.distinct for x in encoded], "y_true with y_pred")
    return classes.tolist(), [
        x.codes if len(table) == len(classes) else table.take(x.codes)
        for x, table in zip(encoded, tables, strict=True)
    ]


def read_cases(
    task: Task,
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
) -> Cases:
    """Binary scores are left without decisions, which need a threshold."""
    given, predictions = models_of(y_pred)
    names, w = given or [None], as_weights(sample_weight)
    has_scores = task.predictions in ("scores", "probabilities")
    metrics = [_READ_AS[task.name], *["average_precision"] * has_scores]
    plan = plan_for(metrics, None, pos_label, labels)
    readings = [plan.read(y_true, p, w, name) for name, p in predictions.items()]
    for reading in readings:
        wide = reading.form != "vector"
        if wide != (task.name == "multiclass" and has_scores) and (
            task.name != "binary" or reading.form != "pair"
        ):
            shape = reading.prediction.values.shape
            raise ValueError(
                f"{reading.prediction.name} has shape {shape}, which does not suit {task.name} "
                f"{task.predictions}"
            )

    def blocks(view: Any) -> list[Any]:
        return [reading.view(view).block() for reading in readings]

    if task.name == "regression" or (task.name == "binary" and has_scores):
        rows = blocks("values" if task.name == "regression" else "binary")
        models = [Model(name, x.p) for name, x in zip(names, rows, strict=True)]
    else:
        rows = blocks("labels")
        models = [Model(name, None, x.p) for name, x in zip(names, rows, strict=True)]
    cases = Cases(task, rows[0].y, w, models)
    if task.name == "binary":
        cases.classes = _two_classes(readings, pos_label)
    elif task.name == "multiclass" and has_scores:
        cases.classes = list(readings[0].column_classes or ())
        for model, reading in zip(models, readings, strict=True):
            model.scores = reading.prediction.values
    elif task.name == "multiclass":
        columns = [readings[0].truth, *(reading.prediction for reading in readings)]
        cases.classes, (cases.y, *codes) = _in_one_code(columns)
        for model, decisions in zip(models, codes, strict=True):
            model.decisions = decisions
    return cases


def flagged(scores: Array, threshold: Any) -> Array:
    """The rows at or above a threshold, compared as `evaluate` compares them."""
    with np.errstate(over="ignore"):
        return scores >= threshold
