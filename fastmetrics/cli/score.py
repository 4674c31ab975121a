"""`fastmetrics score`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.cli.arguments import interval_options
from fastmetrics.cli.formats import Exact
from fastmetrics.cli.job import CommandJob, prepared
from fastmetrics.cli.output import write_results
from fastmetrics.cli.requirements import failures, metrics_in, requirements_in
from fastmetrics.errors import InputError, warn
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results


def _check_interval_options(given: Namespace) -> None:
    used = {
        "--cluster": given.cluster is not None,
        "--resamples": given.resamples is not None,
        "--stratify": given.stratify,
        "--confidence-level": given.confidence_level != 0.95,
        "--time without --every": given.time is not None and given.every is None,
    }
    for option, is_used in used.items():
        if is_used and not given.ci:
            raise InputError(f"{option} only affects intervals", "add --ci")


def _measure(job: CommandJob, given: Namespace, metrics: Any, threshold: Any) -> Results:
    options = job.options | {"threshold": threshold} | interval_options(given)
    if given.resamples or given.stratify:
        from fastmetrics.inference.bootstrap import bootstrap

        return bootstrap(job.truth, job.models, metrics, stratify=given.stratify, **options)
    return evaluate(job.truth, job.models, metrics, ci=given.ci, **options)


def _best_thresholds(job: CommandJob) -> dict[str, Any]:
    from fastmetrics.decisions.thresholds import best_threshold

    options = {
        x: job.options[x] for x in job.options.keys() & {"data", "sample_weight", "pos_label"}
    }
    assert job.costs is not None
    return {
        model: best_threshold(job.truth, {model: names}, job.costs, **options).threshold
        for model, names in job.models.items()
    }


def _scored(job: CommandJob, given: Namespace) -> Results:
    """The metrics and then, with --costs, what the threshold costs and what the best one would."""
    parts, best = [_measure(job, given, job.metrics, job.threshold)], {}
    if job.costs is not None and job.task is not None:
        if not job.task.needs_threshold:
            parts.append(_measure(job, given, {"cost": job.costs}, job.cost_threshold))
        if job.task.predictions != "labels":
            best = _best_thresholds(job)
            parts.append(_measure(job, given, {"best_cost": job.costs}, best))
    first, cells = parts[0], {name: part.estimates(name) for part in parts for name in part}
    if best:
        each = [[Exact(x) if float(x) == x else int(x)] * len(first.n) for x in best.values()]
        cells["best_threshold"] = Estimates(np.array(each, object))
    return Results(cells, first.n, first.models, first.group_keys)


def _announce_methods(results: Results, confidence_level: float) -> None:
    by_method: dict[str, list[str]] = {}
    for name in results:
        cells = results.estimates(name)
        for method in dict.fromkeys(cells.field("method")[~np.isnan(cells.field("low"))]):
            by_method.setdefault(method, []).append(name)
    if methods := "; ".join(f"{x} for {', '.join(names)}" for x, names in by_method.items()):
        warn(f"{100 * confidence_level:g}% intervals: {methods}")


def run(given: Namespace) -> list[str]:
    _check_interval_options(given)
    requirements = requirements_in(given.require)
    interval_options(given)
    resamples = bool(given.resamples or given.stratify)
    with prepared(given, metrics_in(requirements), resamples=resamples) as job:
        results = _scored(job, given)
    _announce_methods(results, given.confidence_level)
    failed = failures(requirements, results)
    write_results(results, given, failed)
    return failed
