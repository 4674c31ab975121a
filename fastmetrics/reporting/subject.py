"""What a report or a plot is about: a call's record of columns, read once for many more calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.loading import loaded
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.reading import Reading
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.groups import own_name
from fastmetrics.inputs.labels import Labels, positive_class
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.task import Task

_READ_AS = {"regression": "mse", "binary": "recall", "multiclass": "accuracy"}


@dataclass
class Subject:
    """`plain` is `given` with its truths and predictions as NumPy arrays.

    Two classes are booleans there, with one score per row, and more are positions in `classes`.
    Two classes are listed negative first, and one that never occurs is None.
    """

    given: Inputs
    plan: Plan
    task: Task
    plain: Inputs
    classes: list[Any] = field(default_factory=list)
    thresholds: dict[Any, Any] = field(default_factory=dict)

    @property
    def y(self) -> Array:
        return self.plain.truth

    @property
    def w(self) -> Array | None:
        return self.given.w

    @property
    def models(self) -> dict[Any, Array]:
        return self.plain.models

    @property
    def has_scores(self) -> bool:
        return self.task.predictions in ("scores", "probabilities")

    @property
    def key_names(self) -> list[Any]:
        keys = self.given.keys.items()
        return [name if isinstance(name, str) else own_name(column) for name, column in keys]

    def predicted_classes(self, model: Any) -> Array:
        """Coded as the truths are."""
        p = self.models[model]
        if not self.has_scores:
            return p
        with np.errstate(over="ignore"):
            return p.argmax(axis=1) if p.ndim > 1 else p >= self.thresholds[model]

    def arguments(self, metrics: Iterable[Metric], models: Any = None) -> dict[str, Any]:
        """For a public call on some or all of the models, each at its own threshold."""
        # A plain function was written for the labels as they were given.
        as_given = self.plain is self.given or any(x.kind == "function" for x in metrics)
        inputs, chosen = self.given if as_given else self.plain, list(models or self.models)
        is_wide = self.task.name == "multiclass" and self.has_scores
        labels = range(len(self.classes)) if is_wide else None
        found = {
            "y_true": inputs.truth,
            "y_pred": {x: inputs.models[x] for x in chosen},
            "sample_weight": self.w,
            "threshold": {x: self.thresholds[x] for x in chosen} if self.thresholds else None,
            "pos_label": self.plan.options.pos_label if as_given else None,
            "labels": self.plan.options.labels if as_given else labels,
        }
        design = {role: getattr(inputs, role) for role in ("cluster", "time", "query")}
        return found | {role: x for role, x in design.items() if x is not None}

    def ask(
        self, call: Callable[..., Any], metrics: Any, models: Any = None, **options: Any
    ) -> Any:
        """What a public call returns for one metric, or a dict of them."""
        records = metrics.values() if isinstance(metrics, Mapping) else [metrics]
        arguments = self.arguments(records, models) | options
        return call(arguments.pop("y_true"), arguments.pop("y_pred"), metrics, **arguments)

    def with_columns(self, metric: Metric) -> Metric:
        """The metric, holding the values of any columns that it names."""
        columns = {key: self.given.extras[key] for key in metric.columns}
        return replace(metric, columns=columns) if columns else metric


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


def _check_shape(reading: Reading, task: Task, has_scores: bool) -> None:
    forms = {"vector"}
    if has_scores:
        forms = {"pair", "vector" if task.name == "binary" else "matrix"}
    if reading.form not in forms:
        values, _, name = reading.prediction
        raise InputError(
            f"{arg(name)} has shape {values.shape}, which does not suit {task.name} "
            f"{task.predictions}"
        )


def subject_of(plan: Plan, inputs: Inputs, task: Task) -> Subject:
    """From what `loaded` gives."""
    subject, options = Subject(inputs, plan, task, inputs), plan.options
    if task.name not in _READ_AS:
        return subject
    has_scores = subject.has_scores
    metrics = [_READ_AS[task.name], *["average_precision"] * has_scores]
    reader = plan_for(metrics, None, options.pos_label, options.labels)
    readings = [reader.read(inputs, model) for model in inputs.models]
    for reading in readings:
        _check_shape(reading, task, has_scores)
    if task.name == "multiclass" and not has_scores:
        columns = [readings[0].truth, *(reading.prediction for reading in readings)]
        subject.classes, (y, *predictions) = _in_one_code(columns)
    else:
        views: Any = {"regression": "values", "multiclass": "columns"}
        view = views.get(task.name, "binary" if has_scores else "labels")
        rows = [reading.view(view).block() for reading in readings]
        y, predictions = rows[0].y, [x.p for x in rows]
        is_binary = task.name == "binary"
        subject.classes = (
            _two_classes(readings, options.pos_label)
            if is_binary
            else list(readings[0].column_classes or ())
        )
    models = dict(zip(inputs.models, predictions, strict=True))
    subject.plain = inputs.changed(truth=y, models=models)
    return subject


@contextmanager
def subject_for(
    task: Task, y_true: Any, y_pred: Any, metrics: Any, **arguments: Any
) -> Iterator[Subject]:
    """For a call whose task is known. `arguments` are those of `loaded`."""
    with loaded(y_true, y_pred, metrics, **arguments) as (plan, inputs):
        yield subject_of(plan, inputs, task)
