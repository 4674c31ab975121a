"""From options to open files and their columns."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.definitions.costs import CELLS
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import require, warn
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.task import Task, guess_task

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions
    from fastmetrics.files.reader import Batch, Reader


def items(values: Iterable[str] | None) -> list[str]:
    """Repeated options and lists alike. A comma in brackets, as in "f(a=1, b=2)", parts nothing."""
    parts = (x.strip() for value in values or () for x in re.split(r",(?![^()]*\))", value))
    return [part for part in parts if part]


def columns_in(values: Iterable[str] | None, reader: Reader) -> list[str]:
    """As `items`, but a column may have a comma in its name."""
    has = reader.shards[0].places_of
    return [x for value in values or () for x in ([value] if has(value) else items([value]))]


def costs_in(values: Iterable[str] | None) -> dict[str, float | str]:
    """From outcome to a number, or to the name of a column."""
    costs: dict[str, float | str] = {}
    for item in items(values):
        outcome, _, cost = (part.strip() for part in item.partition("="))
        outcome = outcome.lower()
        if outcome not in CELLS or outcome in costs or not cost:
            raise ValueError(
                f"cannot use {item!r} in --costs; give each of tp, fp, fn and tn once at most, "
                "as in fp=0.5,fn=amount"
            )
        try:
            costs[outcome] = float(cost)
        except ValueError:
            costs[outcome] = cost
    return costs


def open_reader(given: Namespace, names: Sequence[str | None], **more: Any) -> Reader:
    require("pyarrow", "reading files")
    from fastmetrics.files.reader import Reader

    wanted = [x for x in (given.truth, given.weight, given.cluster, *names) if x]
    return Reader(
        given.files,
        [*wanted, *items(wanted)],
        encoding=given.encoding,
        decimal=given.decimal,
        drop_missing=given.drop_missing,
        progress=given.progress,
        **more,
    )


def paths_of(reader: Reader) -> list[str]:
    return [shard.source.path for shard in reader.shards]


def _models(given: Sequence[str], reader: Reader) -> dict[str, list[str]]:
    models: dict[str, list[str]] = {}
    for value in given:
        name, _, columns = value.partition("=")
        if not (name and columns) or reader.shards[0].places_of(value):
            name = columns = value
        if name in models:
            raise ValueError(f"--pred {name!r} is given twice")
        models[name] = columns_in([columns], reader) or [columns]
    return models


def plan_of(given: Namespace) -> Plan | None:
    """From the metrics named, if any, so that a slip in them shows before a file is read."""
    plan = plan_for(items(given.metrics) if given.metrics else "accuracy", given.threshold)
    return plan if given.metrics else None


def predictions_in(reader: Reader, given: Namespace, plan: Plan | None) -> Predictions:
    from fastmetrics.files.predictions import Predictions

    if given.task == "regression":
        plan = plan or plan_for("mse")
    elif given.threshold is not None:
        plan = plan or plan_for("roc_auc")
    return Predictions(
        reader,
        given.truth,
        _models(given.pred, reader),
        choices=None if plan is None else plan.choices,
        sample_weight=given.weight,
        by=columns_in(given.by, reader),
        cluster=given.cluster,
        numbers=[x for x in costs_in(given.costs).values() if isinstance(x, str)],
        labels=None if given.labels is None else items([given.labels]),
        text_labels=given.text_labels,
    )


def _refuse_stray_class(predictions: Predictions, batch: Batch, models: Any) -> None:
    """One mistyped label beside probabilities must not turn two classes into a regression."""
    scores = next(iter(models.values()))
    if not isinstance(scores, np.ndarray) or scores.ndim > 1 or scores.dtype.kind != "f":
        return
    y: Any = batch.values[predictions.truth]
    are_words = not isinstance(y, np.ndarray)
    if not are_words and not (scores.min() >= 0 and scores.max() <= 1 and (y == np.trunc(y)).all()):
        return
    classes = as_labels(y, "y_true").encoded().distinct.tolist()
    if len(classes) > 2:
        remedy = "--pred a column per class" if are_words else "--task regression"
        cause = f"y_true has {listed(classes)}, but one score is for two classes"
        raise ValueError(f"{cause}; if those are all meant, give {remedy}")


def task_of(predictions: Predictions, batches: Sequence[Batch], given: Namespace) -> Task:
    """The task, which is announced if it was guessed."""
    from fastmetrics.files.reader import joined

    name = given.task

    def guess(batch: Batch) -> Task:
        y, models = batch.values[predictions.truth], predictions.y_pred(batch)
        with predictions.explaining(batch):
            task = guess_task(y, models, name, given.threshold)
            if name is None and task.name != "binary":
                _refuse_stray_class(predictions, batch, models)
        return task

    # Joining costs a copy, so it is kept for when the parts disagree, or may each lack a class.
    guesses: set[Task] = set()
    with suppress(ValueError):  # the whole will show whether a fault in a part is one
        guesses = {guess(batch) for batch in batches if len(batches) > 1}
    agreed = [x for x in guesses if len(guesses) == 1 and x.predictions != "labels"]
    task = agreed[0] if agreed else guess(joined(batches))
    options = {"--threshold": given.threshold, "--costs": given.costs}
    for option, value in (options | {"--pos-label": given.pos_label}).items():
        if value is not None and task.name != "binary":
            raise ValueError(f"{option} is for two classes, but the task is {task.name}")
    if name is None:
        kind = "" if task.name == "regression" else f", with {task.predictions} as predictions"
        warn(f"assumed the task is {task.name}{kind}; --task overrides that")
    return task
