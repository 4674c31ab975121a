"""`fastmetrics report`."""

from __future__ import annotations

from argparse import Namespace

from fastmetrics.cli.job import prepared
from fastmetrics.cli.output import show
from fastmetrics.errors import InputError, require
from fastmetrics.inference.intervals import tail_of
from fastmetrics.reporting.report import report
from fastmetrics.results.printing import cell_text


def run(given: Namespace) -> None:
    for package in ("jinja2", "matplotlib"):
        require(package, "the report")
    tail_of(given.confidence_level)  # checked before any file is read
    if given.output in (None, "-"):
        raise InputError("--output must name the page to write, such as review.html")
    with prepared(given, holds_rows=True, needs_task=True) as job:
        costs, data = job.costs, job.options["data"]  # TRANSITION
        if costs is not None:
            cells = {x: getattr(costs, x) for x in ("tp", "fp", "fn", "tn")}
            costs = type(costs)(**{k: data.get(x, x) for k, x in cells.items()})
        report(
            *job.arrays(job.options),
            path=given.output,
            task=given.task,
            threshold=job.threshold,
            costs=costs,
            metrics=job.metrics if given.metrics else None,
            confidence_level=given.confidence_level,
            rng=given.seed,
            title=given.title,
            progress=given.progress,
            **job.options,
        )
    show(f"wrote {cell_text(given.output)}\n")
