"""`fastmetrics compare`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from fastmetrics.cli.arguments import interval_options
from fastmetrics.cli.job import prepared
from fastmetrics.cli.output import write_results
from fastmetrics.cli.requirements import failures, metrics_in, requirements_in
from fastmetrics.decisions.compare import compare
from fastmetrics.errors import InputError, warn


def run(given: Namespace) -> list[str]:
    if len(given.pred) < 2:
        raise InputError("compare needs two models or more", "give --pred for each, the old first")
    requirements, intervals = requirements_in(given.require), interval_options(given)
    with prepared(given, metrics_in(requirements)) as job:
        later, baseline = dict(job.models), next(iter(job.models))
        first = {baseline: later.pop(baseline)}
        metrics: list[Any] = [*job.metrics, *filter(None, [job.costs])]
        results = compare(
            job.truth,
            later,
            first,
            metrics,
            threshold=job.cost_threshold if job.costs else job.threshold,
            **job.options,
            keep_samples=False,
            **intervals,
        )
    warn(f"each value is the model's minus that of {baseline!r}")
    failed = failures(requirements, results)
    write_results(results, given, failed, baseline)
    return failed
