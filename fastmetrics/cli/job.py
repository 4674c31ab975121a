"""What the commands on predictions share: their files, columns, task and metrics."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastmetrics.backends.switching import LARGE_ROWS
from fastmetrics.cli.arguments import ColumnNames, costs_of, files_of, items, threshold_of
from fastmetrics.cli.output import check_writable
from fastmetrics.config import config_context, settings
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.registry import named
from fastmetrics.engine.in_files import Glance, glanced
from fastmetrics.engine.loading import request_for
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import InputError, warn
from fastmetrics.files.description import Files, about_n_values
from fastmetrics.inference.chooser import needing_rows
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.task import Task, guess_task, refuse_stray_class

_SETTINGS = ("pos_label", "labels", "every", "window")  # the options that name no column
# Predictions that NumPy sorts, or only adds up, in about the time that kernels take to load.
_MOST_SORTED_IN_NUMPY, _MOST_SUMMED_IN_NUMPY = 2_000_000, 30_000_000


@dataclass(frozen=True)
class CommandJob:
    """The arguments of a call on the predictions. `options` go by keyword, `data` among them."""

    truth: str
    models: dict[str, list[str]]
    metrics: list[str]
    costs: Costs | None
    threshold: Any
    options: dict[str, Any]
    task: Task | None = None

    @property
    def cost_threshold(self) -> Any:
        """Costs alone would take the predictions for labels, so scores need a threshold."""
        has_scores = self.task is not None and self.task.predictions == "probabilities"
        return DEFAULT_THRESHOLD if has_scores and self.threshold is None else self.threshold

    def with_metrics(self, metrics: Sequence[str], more: Sequence[str]) -> CommandJob:
        present = named(list(metrics))
        return replace(
            self, metrics=[*metrics, *(x for x in dict.fromkeys(more) if x not in present)]
        )


@contextmanager
def opened(given: Namespace) -> Iterator[Files]:
    """The files, once what can be checked without reading them has been."""
    with files_of(given).kept() as files:
        from fastmetrics.files.paths import expanded, refuse_tables

        found = [path for x in (given.files, given.truth_file) if x for path in expanded(x)]
        if len(given.files) > 1:  # a shell may have made these from a pattern
            refuse_tables(given.files)
        if given.output not in (None, "-"):
            check_writable(given.output, [path for path in found if path != "-"])
        yield files


def _job(given: Namespace, files: Files) -> CommandJob:
    names = ColumnNames(given, files)
    options = {
        "sample_weight": given.weight,
        "by": names.listed(given.by),
        "cluster": names.listed(given.cluster),
        "time": given.time,
        "every": given.every,
        "window": given.window,
        "query": names.listed(given.query),
        "features": {name: name for name in names.matched(given.features)},
        "pos_label": given.pos_label,
        "labels": items(given.labels and [given.labels]),
    }
    options = {name: value for name, value in options.items() if value not in (None, [], {})}
    models = names.models([*given.pred, *filter(None, [given.baseline])])
    options |= {"data": files, "drop_missing": given.drop_missing}
    threshold = threshold_of(given)
    if isinstance(threshold, dict) and threshold.keys() != models.keys():
        raise InputError(f"--threshold must be one number, or name each of {listed(list(models))}")
    return CommandJob(
        given.truth, models, items(given.metrics), costs_of(given), threshold, options
    )


def _task(job: CommandJob, glance: Glance, given: Namespace) -> Task:
    """The task, which is announced if it was guessed."""
    if given.query and given.task is None:
        return Task("ranking", "scores")
    y, models = glance.inputs.truth, glance.inputs.models
    task = guess_task(y, models, given.task, None if job.threshold is None else 0)
    if given.task is None and task.name != "binary":
        refuse_stray_class(y, models)
    used = {"--threshold": job.threshold, "--costs": job.costs, "--pos-label": given.pos_label}
    for option, value in used.items():
        if value is not None and task.name != "binary":
            raise InputError(f"{option} is for two classes, but the task is {task.name}")
    if given.task is None:
        kind = "" if task.name == "regression" else f", with {task.predictions} as predictions"
        warn(f"assumed the task is {task.name}{kind}; --task overrides that")
    return task


def _with_task(job: CommandJob, task: Task, more: Sequence[str]) -> CommandJob:
    if job.metrics:
        return replace(job, task=task)
    if task.needs_threshold:
        warn("the scores are not within [0, 1]; give --threshold for precision and recall")
    return replace(job, task=task).with_metrics(task.metrics, more)


def _is_quicker_in_numpy(job: CommandJob, plan: Plan, has_intervals: bool) -> bool:
    """Whether NumPy would finish before the kernels had loaded, let alone compiled.

    The input alone decides, so a command gives the same bits whatever the cache holds.
    """
    if settings().backend != "auto" or (has_intervals and (not job.metrics or needing_rows(plan))):
        return False
    sorts = not job.metrics or plan.has_tallies or job.costs or "query" in job.options
    names = [name for columns in job.models.values() for name in columns]
    n_values = about_n_values(job.options["data"], names)
    return LARGE_ROWS <= n_values <= (_MOST_SORTED_IN_NUMPY if sorts else _MOST_SUMMED_IN_NUMPY)


@contextmanager
def prepared(
    given: Namespace,
    more: Sequence[str] = (),
    *,
    holds_rows: bool = False,
    needs_task: bool = False,
    resamples: bool = True,
) -> Iterator[CommandJob]:
    """The job, with the usual metrics if none were named, and `more` metrics in either case.

    Rows that had to be read for that are not read again: they become the job's `data`.
    A command that never `resamples` may be left to the NumPy back end.
    """
    with opened(given) as files, ExitStack() as stack:
        job = _job(given, files)
        if job.metrics:
            job = job.with_metrics(job.metrics, more)
        # Until the metrics are known, these stand for how the columns are to be read.
        stand_in = "mse" if given.task == "regression" else "ndcg" if given.query else "accuracy"
        chosen = {name: x for name, x in job.options.items() if name in _SETTINGS}
        plan = plan_for(job.metrics or stand_in, job.threshold, **chosen)
        if not resamples and _is_quicker_in_numpy(job, plan, given.ci):
            stack.enter_context(config_context(backend="numpy"))
        holds_rows |= job.costs is not None
        if job.metrics and not (holds_rows or needs_task):
            yield job
            return
        columns = {name: x for name, x in job.options.items() if name not in chosen}
        extras = {} if job.costs is None else dict(job.costs.as_metric().columns)
        request = request_for(plan, job.truth, job.models, extras=extras, **columns)
        with glanced(request, is_whole=holds_rows) as glance:
            if needs_task or not job.metrics or job.costs is not None:
                job = _with_task(job, _task(job, glance, given), more)
            if glance.is_whole:
                options = job.options | glance.options | {"data": glance.frame}
                yield replace(job, models=glance.models, options=options)
                return
        yield job
