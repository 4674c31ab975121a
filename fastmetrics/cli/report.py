"""`fastmetrics report`."""

from __future__ import annotations

from argparse import Namespace

from fastmetrics.cli.arguments import interval_options
from fastmetrics.cli.job import prepared
from fastmetrics.cli.output import show
from fastmetrics.errors import InputError, require
from fastmetrics.reporting.report import report
from fastmetrics.results.printing import cell_text


def run(given: Namespace) -> None:
    for package in ("jinja2", "matplotlib"):
        require(package, "the report")
    intervals = interval_options(given)
    if given.output in (None, "-"):
        raise InputError("--output must name the page to write, such as review.html")
    with prepared(given, holds_rows=True, needs_task=True) as job:
        report(
            job.truth,
            job.models,
            path=given.output,
            task=given.task,
            threshold=job.threshold,
            costs=job.costs,
            metrics=job.metrics if given.metrics else None,
            title=given.title,
            **job.options,
            **intervals,
        )
    show(f"wrote {cell_text(given.output)}\n")
