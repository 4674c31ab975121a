"""`fastmetrics slices`."""

from __future__ import annotations

from argparse import Namespace

from fastmetrics.cli.arguments import interval_options
from fastmetrics.cli.job import prepared
from fastmetrics.cli.output import write
from fastmetrics.decisions.slices import slices
from fastmetrics.errors import InputError, warn


def run(given: Namespace) -> None:
    if len(given.pred) > 1:
        raise InputError("slices looks at one model", "name another to compare with --baseline")
    if not given.features:
        raise InputError("--features must name the columns to search, such as region,age")
    intervals = interval_options(given)
    with prepared(given, holds_rows=True) as job:
        if given.metrics and len(job.metrics) + bool(job.costs) > 1:
            raise InputError(
                "slices judges by one metric", "give one name in --metrics, or --costs"
            )
        roles = dict(zip(("y_pred", "baseline"), job.models, strict=False))
        threshold = job.cost_threshold if job.costs else job.threshold
        if isinstance(threshold, dict):
            threshold = {role: threshold[model] for role, model in roles.items()}
        sizes = {} if given.min_size is None else {"min_size": given.min_size}
        found = slices(
            job.truth,
            job.models[roles["y_pred"]],
            job.costs or job.metrics[0],
            baseline=job.models[roles["baseline"]] if given.baseline else None,
            depth=given.depth,
            threshold=threshold,
            **job.options,
            **intervals,
            **sizes,
        )
    rival = f"that of {roles['baseline']!r}" if given.baseline else "elsewhere"
    count = "1 slice" if len(found) == 1 else f"{len(found) or 'no'} slices"
    warn(f"found {count} where {found.metric} is worse than {rival}")
    write([found.columns()], given)
