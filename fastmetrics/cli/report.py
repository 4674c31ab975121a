"""`fastmetrics report`."""

from __future__ import annotations

from argparse import Namespace

from fastmetrics.cli import inputs
from fastmetrics.cli.costs import costs_of
from fastmetrics.cli.output import check_writable, show
from fastmetrics.errors import require
from fastmetrics.inference.intervals import tail_of
from fastmetrics.reporting.report import report
from fastmetrics.results.tables import cell_text


def run(given: Namespace) -> None:
    for package in ("jinja2", "matplotlib"):
        require(package, "the report")
    inputs.plan_of(given), tail_of(given.confidence_level)  # checked before any file is read
    if given.output in (None, "-"):
        raise ValueError("--output must name the page to write, such as review.html")
    with inputs.open_reader(given, [*given.pred, *(given.by or ())]) as reader:
        from fastmetrics.files.reader import joined

        check_writable(given.output, inputs.paths_of(reader))
        predictions = inputs.predictions_in(reader, given, None)
        batch = joined(list(predictions.batches()))
        task, models = inputs.task_of(predictions, [batch], given), predictions.y_pred(batch)
        with predictions.explaining(batch):
            report(
                batch.values[predictions.truth],
                models,
                path=given.output,
                task=task.name,
                sample_weight=predictions.sample_weight(batch),
                by=predictions.by(batch, is_whole=True),
                cluster=predictions.clusters(batch),
                pos_label=predictions.truth.label(given.pos_label),
                labels=predictions.labels,
                threshold=given.threshold,
                costs=costs_of(given, batch, predictions),
                metrics=inputs.items(given.metrics) or None,
                confidence_level=given.confidence_level,
                rng=given.seed,
                title=given.title,
                progress=given.progress,
            )
    show(f"wrote {cell_text(given.output)}\n")
