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
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results


def run(given: Namespace) -> list[str]:
    if len(given.pred) < 2:
        raise InputError("compare needs two models or more", "give --pred for each, the old first")
    requirements, intervals = requirements_in(given.require), interval_options(given)
    with prepared(given, metrics_in(requirements), holds_rows=True) as job:
        baseline, *later = job.models
        metrics: list[Any] = [*job.metrics, *filter(None, [job.costs])]
        each = [
            compare(
                job.truth,
                job.models[model],
                job.models[baseline],
                metrics,
                threshold=job.thresholds_as(a=model, b=baseline),
                **job.options,
                **intervals,
            )
            for model in later
        ]
    cells = {name: Estimates.stack([x.estimates(name)[0] for x in each]) for name in each[0]}
    results = Results(cells, each[0].n, later, each[0].group_keys)
    warn(f"each value is the model's minus that of {baseline!r}")
    failed = failures(requirements, results)
    write_results(results, given, failed, baseline)
    return failed
