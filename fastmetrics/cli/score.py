"""`fastmetrics score`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from fastmetrics.cli import inputs
from fastmetrics.cli.output import Destination
from fastmetrics.engine.in_files import evaluate_batches
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import warn
from fastmetrics.files.description import bytes_in, check_folder
from fastmetrics.inference.intervals import checked_resamples, tail_of
from fastmetrics.inputs.task import Task
from fastmetrics.results.tables import Column, Table

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions
    from fastmetrics.files.reader import Batch


def _check_interval_options(given: Namespace) -> None:
    used = {
        "--cluster": given.cluster is not None,
        "--resamples": given.resamples is not None,
        "--stratify": given.stratify,
        "--confidence-level": given.confidence_level != 0.95,
    }
    for option, is_used in used.items():
        if is_used and not given.ci:
            raise ValueError(f"{option} only affects intervals; add --ci")
    tail_of(given.confidence_level)
    if given.resamples is not None:
        checked_resamples(given.resamples, given.confidence_level)


def _head(batches: Iterator[Batch], most_bytes: float) -> list[Batch]:
    """As many rows as fit: nearly always all of them, so the task is not guessed from a part."""
    taken = []
    for batch in batches:
        taken.append(batch)
        most_bytes -= 8 * batch.n_rows * len(batch.values)
        if most_bytes <= 0:
            break
    return taken


def _plan(predictions: Predictions, task: Task | None, given: Namespace) -> Plan:
    metrics = inputs.items(given.metrics)
    if task is not None and not metrics:
        metrics = task.metrics
        if task.needs_threshold:
            warn("the scores are not within [0, 1]; give a threshold for precision and recall")
    pos_label = predictions.truth.label(given.pos_label)
    return plan_for(metrics, given.threshold, pos_label, predictions.labels)


def _columns(predictions: Predictions, plan: Plan | None, given: Namespace) -> dict[str, Column]:
    batches, in_memory = predictions.batches(), given.ci or given.costs
    room = predictions.reader.memory_limit / 4 if plan is None else 0
    head = _head(batches, float("inf") if in_memory else room)
    if in_memory:
        from fastmetrics.files.reader import joined

        head = [joined(head)]
    task = inputs.task_of(predictions, head, given) if plan is None or given.costs else None
    plan = _plan(predictions, task, given)
    if in_memory:
        from fastmetrics.cli.estimates import scored_in_memory

        return scored_in_memory(plan, predictions, head[0], task, given)
    batches = chain(iter(head), batches)
    del head  # so that its memory goes once it has been sorted to disk
    return evaluate_batches(plan, predictions, batches).columns()


def run(given: Namespace) -> None:
    plan, limit = inputs.plan_of(given), bytes_in(given.memory_limit)
    _check_interval_options(given)
    check_folder(given.temp_dir)
    names = [*given.pred, *(given.by or ())]
    with inputs.open_reader(given, names, memory_limit=limit, temp_dir=given.temp_dir) as reader:
        destination = Destination(given.output, given.format, inputs.paths_of(reader))
        columns = _columns(inputs.predictions_in(reader, given, plan), plan, given)
    if destination.is_for_people:
        columns["n"] = columns.pop("n")  # after the interval
        if len(given.pred) == 1:
            del columns["model"]
    destination.write(Table(columns))
