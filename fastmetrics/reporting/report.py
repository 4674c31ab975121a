"""`report`: one HTML file that tells people how good a model is."""

from __future__ import annotations

import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.definitions.costs import CELLS, Costs
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.plan import plan_for
from fastmetrics.errors import UndefinedMetricWarning, invalid_parameter, require
from fastmetrics.files.atomic import replacing
from fastmetrics.inference.intervals import checked_resamples
from fastmetrics.inference.means import STUDENT
from fastmetrics.inference.resampling import cluster_codes, entropy_of, renumbered_clusters
from fastmetrics.inputs.groups import Groups, as_groups
from fastmetrics.inputs.task import Task, guess_task
from fastmetrics.reporting import figures, slider, summary, tables, wording
from fastmetrics.reporting.cases import read_cases
from fastmetrics.reporting.findings import FEW_OF_A_CLASS, Findings, findings_of
from fastmetrics.reporting.measures import Uncertainty
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.plot.estimates import THIN
from fastmetrics.reporting.segments import segments_of

MOST_METRICS = 50


@cache
def _template() -> Any:
    jinja2 = require("jinja2", "fm.report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastmetrics.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["amount"] = wording.amount
    return environment.get_template("report.html")


def _decision(found: Findings) -> dict[str, Any] | None:
    """The section with the slider, as it first appears."""
    if not found.stops:
        return None
    costs, stops = found.costs or Costs(fp=1, fn=1), found.stops[0]
    return {
        "data": slider.script_data(found.names, found.stops)
        | {
            "hasCosts": found.costs is not None,
            "averages": {k: float(x.mean()) for k, x in costs.by_row.items()},
        },
        "first": 0,
        "has_slider": found.threshold_rule is not None,
        # A cost that varies by row is edited as a multiple of itself.
        "prices": {
            x: "1" if x in stops.amounts else wording.exact(getattr(costs, x)) for x in CELLS
        },
        "counts": stops.at_start(),
        "total": float(stops.total_costs(costs)[stops.start]),
    }


def _page(found: Findings, groups: Groups | None, title: str) -> str:
    segments = None if groups is None else segments_of(found, groups)
    measures, comparisons = tables.measure_rows(found), tables.comparison_rows(found)
    methods = {row.method for row in measures + comparisons}
    methods |= {segments.method} if segments else set()
    methods |= {STUDENT} if found.cases.task.name == "regression" else set()
    return _template().render(
        title=title,
        names=found.names,
        task=found.cases.task.name,
        context=summary.context(found),
        headlines=summary.headlines(found),
        verdicts=tables.comparison_sentences(found),
        cautions=summary.cautions(found),
        level=f"{100 * found.how.confidence_level:.10g}%",
        measures=measures,
        comparisons=comparisons,
        decision=_decision(found),
        segments=segments,
        segment_picture=figures.segment_picture(found, segments) if segments else None,
        pictures=figures.pictures(found),
        methods=methods,
        n_resamples=found.how.n_resamples,
        is_clustered=found.how.cluster is not None,
        is_weighted=found.cases.w is not None,
        thin={"cases": THIN, "of_a_class": FEW_OF_A_CLASS},
    )


def _check_suited(task: Task, threshold: Any, costs: Any) -> None:
    if not isinstance(costs, Costs | None):
        raise invalid_parameter("costs", costs, "an fm.Costs, such as fm.Costs(fp=5, fn=100)")
    if task.name != "binary" and (threshold is not None or costs is not None):
        option = "costs are" if threshold is None else "threshold is"
        raise ValueError(f"{option} for two classes, but the task is {task.name}")
    if threshold is not None and task.predictions == "labels":
        raise ValueError("threshold is for scores, but the predictions are class labels")


def report(
    y_true: Any,
    y_pred: Any,
    *,
    path: str | os.PathLike[str],
    task: str | None = None,
    sample_weight: Any = None,
    by: Any = None,
    cluster: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    threshold: float | None = None,
    costs: Costs | None = None,
    metrics: Metrics | None = None,
    confidence_level: float = 0.95,
    rng: Any = 0,
    title: str | None = None,
    progress: bool | None = None,
) -> Path:
    """Write one self-contained HTML page about one model or a dict of them, and return its path.

    It opens in plain words, then gives intervals, each later model against the first, the segments
    of `by`, and plots. For two classes it has a threshold slider, which starts from `threshold`
    and `costs`. `task` is "binary", "multiclass" or "regression"; by default it is guessed, and
    `metrics` are the usual ones for it. Other options are as in `bootstrap`.

    The same input gives the same file. A failure leaves an existing file as it was.

    >>> folder = getfixture("tmp_path")
    >>> page = fm.report([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9], path=folder / "review.html")
    >>> "catches all the positives; 67 of every 100 alerts are real" in page.read_text("utf-8")
    True
    """
    _template(), require("matplotlib", "fm.report")  # a missing package is named before any work
    if not isinstance(path, str | os.PathLike):
        raise invalid_parameter("path", path, "the name of the file to write")
    threshold = plan_for("recall", threshold).choices.threshold
    guess = guess_task(y_true, y_pred, task, threshold)
    _check_suited(guess, threshold, costs)
    records = named(guess._replace(needs_threshold=False).metrics if metrics is None else metrics)
    if len(records) > MOST_METRICS:
        raise ValueError(f"a report holds up to {MOST_METRICS} metrics, not {len(records):,}")
    cases = read_cases(guess, y_true, y_pred, sample_weight, pos_label, labels)
    if costs is not None:
        costs.check_length(len(cases.y))
    groups = None if by is None else as_groups(by, len(cases.y))
    codes = cluster_codes(cluster, len(cases.y))
    codes = None if codes is None else renumbered_clusters(codes)[0]
    # One seed, so that every interval on the page comes from the same resamples.
    seed = rng if isinstance(rng, int | np.integer) and rng >= 0 else entropy_of(rng)[0]
    how = Uncertainty(codes, confidence_level, seed, progress)
    checked_resamples(how.n_resamples, confidence_level)
    heading = "Model report" if title is None else shown(title, 200)
    with replacing(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)  # the page says what is undefined
        found = findings_of(cases, records, threshold, costs, how)
        file.write(_page(found, groups, heading).encode())
    return Path(path)
