"""`report`: one HTML file that tells people how good a model is, and which one to use."""

from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.loading import read_whole, request_for
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import InputError, UndefinedMetricWarning, arg, invalid_parameter, require
from fastmetrics.files.atomic import replacing
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inference.resampling import entropy_of
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.task import Task, guess_task
from fastmetrics.reporting import page
from fastmetrics.reporting.findings import Findings, complete
from fastmetrics.reporting.glossary import is_higher_better
from fastmetrics.reporting.out_of_fold import out_of_fold
from fastmetrics.reporting.subject import subject_of
from fastmetrics.spellings import public
from fastmetrics.typing import (
    Column,
    Data,
    KeyColumns,
    Label,
    Path,
    Predictions,
    Seed,
    Span,
    Threshold,
)
from fastmetrics.validation.results import CrossValidation

MOST_METRICS = 50


def _thresholds(plan: Plan, inputs: Inputs) -> dict[Any, float | None]:
    """Those that were given, by model."""
    if not isinstance(given := plan.options.threshold, tuple):
        return dict.fromkeys(inputs.models, given)
    if unknown := [model for model, _ in given if model not in inputs.models]:
        raise InputError(f"{arg('threshold')} names {listed(unknown)}, which is not a model here")
    return dict(given)


def _task(inputs: Inputs, name: str | None, has_threshold: bool, has_costs: bool) -> Task:
    if inputs.query is not None:
        task = Task("ranking", "scores")
    else:
        task = guess_task(inputs.truth, inputs.models, name, 0.5 if has_threshold else None)
    if task.name != "binary" and (has_threshold or has_costs):
        option = f"{arg('threshold')} is" if has_threshold else f"{arg('costs')} are"
        raise InputError(f"{option} for two classes, but the task is {task.name}")
    if has_threshold and task.predictions == "labels":
        raise InputError(f"{arg('threshold')} is for scores, but the predictions are class labels")
    return task._replace(needs_threshold=False)  # the report chooses one


def _findings(
    plan: Plan,
    inputs: Inputs,
    task_name: str | None,
    wanted: dict[str, Metric],
    adds_usual: bool,
    options: dict[str, Any],
    validation: CrossValidation | None,
) -> Findings:
    thresholds = _thresholds(plan, inputs)
    has_threshold = any(x is not None for x in thresholds.values())
    has_costs = any(x.rates is not None for x in wanted.values())
    subject = subject_of(plan, inputs, _task(inputs, task_name, has_threshold, has_costs))
    metrics = {name: subject.with_columns(x) for name, x in wanted.items()}
    present = {x.name for x in metrics.values()}
    usual = {k: x for k, x in named(subject.task.metrics).items() if x.name not in present}
    # The first measure by which one model can be better than another leads.
    lead = next(x for x in (*metrics.items(), *usual.items()) if is_higher_better(x[1]) is not None)
    metrics = dict([lead]) | (usual if adds_usual else {}) | metrics
    for metric in metrics.values():
        if metric.needs_scores and subject.task.predictions == "labels":
            raise InputError(f"{metric.name} needs scores, but the predictions are class labels")
    found = Findings(subject, metrics, options, validation)
    complete(found, thresholds)
    return found


@public
def report(
    y_true: Column | CrossValidation,
    y_pred: Predictions | None = None,
    *,
    path: Path,
    data: Data | None = None,
    task: str | None = None,
    sample_weight: Column | None = None,
    by: KeyColumns | None = None,
    cluster: Column | None = None,
    time: Column | None = None,
    every: Span | None = None,
    query: Column | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    threshold: Threshold | None = None,
    costs: Costs | None = None,
    metrics: Metrics | None = None,
    drop_missing: bool = False,
    confidence_level: float = 0.95,
    rng: Seed = 0,
    title: str | None = None,
    progress: bool | None = None,
) -> pathlib.Path:
    """Write one self-contained HTML page about one model or several. Returns its path.

    It opens in plain words with a recommendation, weak segments and any decline over time. Then
    come a threshold slider for two classes, intervals and plots. The same input gives the same
    file, and a failure leaves an existing file as it was.

    - `y_true`: The truths or, alone, what `cross_validate` returned.
    - `y_pred`: One model's predictions, or a dict of several. The first is the one to beat.
    - `path`: The file to write.
    - `task`: "binary", "multiclass" or "regression". By default it is guessed.
    - `by`: One column of keys, or several, that divide the rows into segments.
    - `every`: The length of a period of `time`, such as "1d". By default it suits their span.
    - `threshold`: A number, or a dict by model. A model without one gets the cheapest if there are
      costs, and otherwise 0.5 or, where that flags too few, about as many alerts as positives.
    - `costs`: An `fm.Costs`, for two classes. The recommendation then rests on their total.
    - `metrics`: In place of the usual ones. Without costs, the recommendation rests on the first.
    - `title`: The page's heading.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = fm.report([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9], path=f"{folder}/review.html")
    ...     "catches all the positives; 67 of every 100 alerts are real" in page.read_text("utf-8")
    True
    """
    page.template()  # with the next line, this names a missing package before any work
    require("matplotlib", "fm.report")
    if not isinstance(path, str | os.PathLike):
        raise invalid_parameter("path", path, "the name of the file to write")
    if not isinstance(costs, Costs | None):
        raise invalid_parameter("costs", costs, "an fm.Costs, such as fm.Costs(fp=5, fn=100)")
    validation = y_true if isinstance(y_true, CrossValidation) else None
    wanted = named(metrics) if metrics is not None else validation.metrics if validation else {}
    if len(wanted) > MOST_METRICS:
        raise InputError(f"a report holds up to {MOST_METRICS} metrics, not {len(wanted):,}")
    if costs is not None:
        wanted = named(costs) | {k: x for k, x in wanted.items() if k != "cost"}
    tail_of(confidence_level)
    # One seed, so that every interval on the page comes from the same resamples.
    seed = rng if isinstance(rng, int | np.integer) else entropy_of(rng)[0]
    options = {"confidence_level": confidence_level, "rng": seed, "progress": progress}
    columns: dict[str, Any] = {"sample_weight": sample_weight, "cluster": cluster, "query": query}
    columns |= {"data": data, "by": by, "time": time, "drop_missing": drop_missing}
    reading: dict[str, Any] = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    # Accuracy takes labels and numbers as they come, which suits a task yet to be guessed.
    reader = "mrr" if query is not None else "mse" if task == "regression" else "accuracy"
    read_as: Mapping[str, Any] = {"": reader} | wanted
    source: AbstractContextManager[tuple[Plan, Inputs]]
    if validation is not None:
        source = nullcontext(out_of_fold(validation, read_as, reading, y_pred=y_pred, **columns))
    elif y_pred is None:
        raise InputError(f"{arg('y_pred')} is missing", "only a cross-validation stands alone")
    else:
        source = read_whole(request_for(plan_for(read_as, **reading), y_true, y_pred, **columns))
    with replacing(path) as file, source as (plan, inputs), warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)  # the page says what is undefined
        if every is not None and inputs.time is None:
            raise InputError(f"{arg('every')} cuts times into periods", f"give {arg('time')} too")
        found = _findings(plan, inputs, task, wanted, metrics is None, options, validation)
        file.write(page.written(found, every, title))
    return pathlib.Path(path)
