"""Each metric of each model with an interval, and each later model against the first."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.decisions.compare import compare
from fastmetrics.definitions.metric import Metric
from fastmetrics.inference.analytic import analytic, method_for
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inference.means import WILSON, Design, Mean
from fastmetrics.inference.study import Study
from fastmetrics.reporting.cases import Cases, Model
from fastmetrics.reporting.glossary import built_in_name
from fastmetrics.results.results import Estimate

BOOTSTRAP = "bootstrap"
MOST_RESAMPLED = 50_000  # predictions per model; past this, formulas agree and are far quicker

TN, FN, FP, TP = range(4)
_OF_TWO_CLASSES = {
    "recall": ([TP], [FN]),
    "precision": ([TP], [FP]),
    "specificity": ([TN], [FP]),
    "accuracy": ([TP, TN], [FP, FN]),
    "fpr": ([FP], [TN]),
    "fnr": ([FN], [TP]),
    "npv": ([TN], [FN]),
    "flagged": ([TP, FP], [TN, FN]),
}


class Uncertainty(NamedTuple):
    """The options that intervals depend on. `cluster` holds codes."""

    cluster: Array | None
    confidence_level: float
    rng: Any
    progress: bool | None

    @property
    def tail(self) -> float:
        return tail_of(self.confidence_level)

    @property
    def n_resamples(self) -> int:
        return max(2000, math.ceil(10 / self.tail - 1e-6))

    def options(self) -> dict[str, Any]:
        return self._asdict() | {"n_resamples": self.n_resamples}


@dataclass
class Measure:
    """`undefined` marks the models for which a convention stands in for all or part of a value."""

    name: str
    metric: Metric
    undefined: list[bool]
    values: list[Estimate] = field(default_factory=list)
    method: str = BOOTSTRAP
    differences: list[Estimate] = field(default_factory=list)
    paired_method: str = BOOTSTRAP


def outcome_of(y: Array, decisions: Array) -> Array:
    """TN, FN, FP or TP for each row."""
    return y.view(np.uint8) + 2 * decisions.view(np.uint8)


def shares_of(cases: Cases, model: Model, design: Design, names: Any) -> dict[str, Mean]:
    """The metrics that are plain shares of rows: the three that judge segments, and `names`."""
    if model.decisions is None:
        return {}
    if cases.task.name == "multiclass":
        right = (cases.y == model.decisions).view(np.uint8)
        return {"accuracy": design.shares(right, 2, [([1], [0])])[0]}
    names = {*names, "recall", "precision", "specificity"}
    wanted = {k: x for k, x in _OF_TWO_CLASSES.items() if k in names}
    found = design.shares(outcome_of(cases.y, model.decisions), 4, list(wanted.values()))
    return dict(zip(wanted, found, strict=True))


def inputs_for(cases: Cases, metric: Metric) -> tuple[str, Any]:
    """Which of a model's columns a metric reads, and the `labels` that go with it."""
    if metric.kind == "labels" and cases.task.name != "regression":
        return "decisions", None
    if cases.task.predictions == "labels" and metric.needs_scores:
        raise ValueError(f"{metric.name} needs scores, but the predictions are class labels")
    if cases.task.predictions == "labels":
        return "decisions", None
    return "scores", range(len(cases.classes)) if cases.task.name == "multiclass" else None


def _as_estimate(share: Mean, tail: float) -> Estimate:
    columns = share.value, *share.interval(tail), share.standard_error
    return Estimate(*(float(x[0]) for x in columns))  # type: ignore[arg-type]


def _measured(
    cases: Cases,
    metrics: Mapping[str, Metric],
    shares: list[dict[str, Mean]],
    how: Uncertainty,
) -> dict[str, Measure]:
    """For metrics that all read the same column."""
    column, labels = inputs_for(cases, next(iter(metrics.values())))
    y, columns = cases.y, [getattr(model, column) for model in cases.models]
    given = {
        "y_pred" if model.name is None else f"y_pred[{model.name!r}]": x
        for model, x in zip(cases.models, columns, strict=True)
    }

    def study_of(names: Any, cluster: Array | None = None) -> Study:
        chosen = {name: metrics[name] for name in names}
        return Study(y, given, chosen, cases.w, None, cluster, False, (None, None, labels))

    study = study_of(metrics)
    observed = [study.observed(k) for k in range(len(columns))]
    values = [{name: float(x.value[0]) for name, x in each.items()} for each in observed]
    found = {
        name: Measure(name, metric, [bool(each[name].undefined[0]) for each in observed])
        for name, metric in metrics.items()
    }
    plain = {name for name, metric in metrics.items() if built_in_name(metric) in shares[0]}
    pending = [name for name in metrics if len(columns) > 1 or name not in plain]
    if columns[0].size > MOST_RESAMPLED:
        methods = {name: method_for(metrics[name], study.readings[0].form) for name in pending}
        pending = [name for name in pending if not methods[name]]
        if direct := {name: method for name, method in methods.items() if method}:
            estimates = analytic(study_of(direct, how.cluster), values, how.tail)
            for name, method in direct.items():
                found[name].values, found[name].differences = (x[name] for x in estimates)
                found[name].method = found[name].paired_method = method
    options = {"sample_weight": cases.w, "labels": labels, **how.options()}
    if resampled := {name: metrics[name] for name in pending if name not in plain}:
        for name, by_model in bootstrap(y, given, resampled, **options).items():
            found[name].values = list(by_model.values())
    for later in columns[1:] if pending else ():
        paired = compare(y, later, columns[0], {name: metrics[name] for name in pending}, **options)
        for name, estimate in paired.items():
            found[name].differences.append(estimate)
    for name in plain:
        estimates = [_as_estimate(each[metrics[name].name], how.tail) for each in shares]  # type: ignore[assignment]
        found[name] = replace(found[name], values=estimates, method=WILSON)  # type: ignore[arg-type]
    return found


def measures_of(
    cases: Cases, metrics: Mapping[str, Metric], shares: list[dict[str, Mean]], how: Uncertainty
) -> list[Measure]:
    """Shares get Wilson's interval, which unlike the others stays honest at 0% and 100%."""
    by_column: dict[str, dict[str, Metric]] = {}
    for name, metric in metrics.items():
        by_column.setdefault(inputs_for(cases, metric)[0], {})[name] = metric
    found: dict[str, Measure] = {}
    for chosen in by_column.values():
        found |= _measured(cases, chosen, shares, how)
    return [found[name] for name in metrics]
