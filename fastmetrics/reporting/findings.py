"""Everything that a report computes about the cases as a whole, before any of it is worded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.decisions.thresholds import best_threshold, threshold_table
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.plan import plan_for
from fastmetrics.inference.means import Design, Mean
from fastmetrics.inputs.groups import Groups
from fastmetrics.reporting.cases import Cases, flagged
from fastmetrics.reporting.measures import Measure, Uncertainty, inputs_for, measures_of, shares_of
from fastmetrics.reporting.names import all_shown
from fastmetrics.reporting.plot.canvas import COLOURS
from fastmetrics.reporting.plot.curves import pr_points, roc_points
from fastmetrics.reporting.plot.estimates import THIN
from fastmetrics.reporting.slider import STOPS_ON_A_PAGE, Scale, Stops, amount_name, stops_at
from fastmetrics.statistics.curves import Curve

MOST_MODELS = len(COLOURS)
FEW_OF_A_CLASS = 10
_CURVE_COLUMNS = 1200  # shared among the models, and still finer than a line is wide


@dataclass
class Findings:
    """Lists run over the models. `threshold_rule` is as `Scale.starting` gives it."""

    cases: Cases
    how: Uncertainty
    costs: Costs | None
    design: Design
    n_models_given: int
    names: list[str] = field(default_factory=list)
    class_weights: Array = field(default_factory=lambda: np.zeros(0))
    shares: list[dict[str, Mean]] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    stops: list[Stops] = field(default_factory=list)
    curves: list[dict[str, tuple[Array, Array]]] = field(default_factory=list)
    threshold_rule: str | None = None
    is_thin: bool = False  # too few cases for any interval to be trusted


def values_of(cases: Cases, metric: Metric, by: Groups | None = None) -> Array:
    """(model, group) values of one metric, which are NaN where a convention would stand in."""
    column, labels = inputs_for(cases, metric)
    plan, found = plan_for(metric, labels=labels), []
    for model in cases.models:
        reading = plan.read(cases.y, getattr(model, column), cases.w)
        value, undefined = plan.finish(plan.build(reading, by))[metric.name]
        # An average over classes still means something when one class is undefined.
        is_average = cases.task.name == "multiclass"
        found.append(np.atleast_1d(value if is_average else np.where(undefined, np.nan, value)))
    return np.array(found)


def _keep_the_best(cases: Cases, metric: Metric, threshold: Any, costs: Costs | None) -> None:
    """The first model stays, since it is the one that the others are compared with."""
    gains = []
    for model in cases.models:
        alone = replace(cases, models=[replace(model)])
        if model.decisions is None and cases.task.name == "binary" and metric.kind == "labels":
            scores = np.asarray(model.scores)
            start = _cut(cases, scores, threshold, costs)[2]
            alone.models[0].decisions = flagged(scores, start)
        gains.append(values_of(alone, metric)[0, 0] * (1 if metric.greater_is_better else -1))
    best = 1 + np.argsort(-np.array(gains[1:]), kind="stable")[: MOST_MODELS - 1]
    cases.models = [cases.models[k] for k in (0, *sorted(best))]


def _cut(cases: Cases, scores: Array, threshold: Any, costs: Costs | None) -> Any:
    by_row = {amount_name(k): Costs(**{k: x}) for k, x in (costs.by_row if costs else {}).items()}
    table = threshold_table(cases.y, scores, by_row, sample_weight=cases.w)
    scale = Scale(table, scores.dtype)
    if threshold is not None:
        return table, scale, float(threshold), "given"
    if costs is not None:
        best = best_threshold(cases.y, scores, costs, sample_weight=cases.w).threshold
        return table, scale, scale.cut(scale.row_of(best)), "cheapest"
    if cases.task.predictions == "probabilities" and scale.balance(0.5) >= 0.5:
        return table, scale, 0.5, "default"
    return table, scale, scale.matched(), "matched"


def _set_thresholds(found: Findings, threshold: Any) -> None:
    cases, n_models = found.cases, len(found.cases.models)
    for model in cases.models:
        if model.scores is None:
            table, scale, *_ = _cut(cases, np.asarray(model.decisions, float), 0.5, found.costs)
            found.stops.append(Stops([""], *stops_at(table.columns(), [scale.row_of(0.5)]), [0], 0))
            continue
        table, scale, start, found.threshold_rule = _cut(
            cases, model.scores, threshold, found.costs
        )
        model.decisions = flagged(model.scores, start)
        also = [k / 20 for k in range(1, 20)] * (cases.task.predictions == "probabilities")
        found.stops.append(scale.stops(start, also, STOPS_ON_A_PAGE // max(n_models, 2)))
        curve = Curve(table["threshold"], table["tp"], table["fp"])
        if curve.tp[-1] and curve.fp[-1]:
            columns = min(_CURVE_COLUMNS // n_models, 400)
            roc, pr = (points(curve, columns) for points in (roc_points, pr_points))
            found.curves.append({"roc": roc, "pr": pr})


def thin_among(sizes: Array, shares: Mapping[str, Mean]) -> Array:
    """From effective sizes. With two classes, it is the rarer one that limits what is known."""
    thin = sizes < THIN - 1e-6
    for name in {"recall", "specificity"} & shares.keys():
        thin |= shares[name].size < FEW_OF_A_CLASS - 1e-6
    return thin


def findings_of(
    cases: Cases,
    metrics: Mapping[str, Metric],
    threshold: Any,
    costs: Costs | None,
    how: Uncertainty,
) -> Findings:
    found = Findings(cases, how, costs, Design(cases.w, None, how.cluster), len(cases.models))
    if len(cases.models) > MOST_MODELS:
        _keep_the_best(cases, next(iter(metrics.values())), threshold, costs)
    found.names = all_shown(x.name for x in cases.models)
    if cases.models[0].name is None and len(cases.models) == 1:
        found.names = ["The model"]
    if cases.task.name == "binary":
        _set_thresholds(found, threshold)
    if cases.classes:
        found.class_weights = backend().scatter_add(cases.y, cases.w, len(cases.classes))
    names = ["accuracy", *(metric.name for metric in metrics.values())]
    found.shares = [shares_of(cases, model, found.design, names) for model in cases.models]
    found.measures = measures_of(cases, metrics, found.shares, how)
    found.is_thin = bool(thin_among(found.design.sizes(len(cases.y)), found.shares[0])[0])
    return found
