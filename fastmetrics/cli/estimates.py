"""What `score` needs all the rows in memory for: intervals and costs."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.cli.costs import costs_of, row_costs, total_cost
from fastmetrics.decisions.thresholds import best_threshold
from fastmetrics.engine.in_memory import evaluate_in_memory
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import warn
from fastmetrics.files.predictions import Predictions
from fastmetrics.files.reader import Batch
from fastmetrics.inference.analytic import analytic, method_for
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inference.study import Study
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.record import Inputs, models_of
from fastmetrics.inputs.task import Task
from fastmetrics.reporting.measures import MOST_RESAMPLED
from fastmetrics.results.tables import Column

_USUAL_RESAMPLES, _FEWEST_RESAMPLES = 2000, 200
_MOST_DRAWS = 2_000_000_000  # past this many rows drawn in all, there are fewer resamples


class _Rows(NamedTuple):
    y: Any
    models: Mapping[str, Any]
    w: Any
    cluster: Any
    group: Any  # numbers from 0, or None

    def take(self, index: Any) -> _Rows:
        y, w, cluster, group = (
            x if x is None else x[index] for x in (self.y, self.w, self.cluster, self.group)
        )
        return _Rows(y, {name: p[index] for name, p in self.models.items()}, w, cluster, group)


def _cube(column: Any, n_models: int, n_metrics: int) -> Array:
    """A column of results, by (model, group, metric)."""
    return np.reshape(column, (n_models, -1, n_metrics))


class _Intervals:
    """By formula for large groups where there is one, as in the report; else by the bootstrap."""

    def __init__(self, given: Namespace) -> None:
        self._given, self._tail = given, tail_of(given.confidence_level)
        self._methods: dict[str, None] = {}

    def of(self, plan: Plan, rows: _Rows, values: Array) -> Array:
        """(low or high, model, group, metric), given the values."""
        ends, names = np.full((2, *values.shape), np.nan), list(plan.metrics)
        sizes = np.array([len(rows.y)]) if rows.group is None else np.bincount(rows.group)
        form = plan.read(rows.y, next(iter(rows.models.values())), None).form
        methods = {name: method_for(metric, form) for name, metric in plan.metrics.items()}
        may_use_formulas = self._given.resamples is None and not self._given.stratify
        is_large = (sizes > MOST_RESAMPLED) & may_use_formulas
        direct = [k for k, name in enumerate(names) if methods[name] and is_large.any()]
        for group in np.flatnonzero(is_large) if direct else ():
            some = rows if rows.group is None else rows.take(rows.group == group)
            observed = [{names[k]: x[k] for k in direct} for x in values[:, group].tolist()]
            ends[:, :, group, direct] = self._by_formula(plan, some, observed)
            self._methods |= dict.fromkeys(str(methods[names[k]]) for k in direct)
        others = [k for k in range(len(names)) if k not in direct]
        for places, groups in ((direct, ~is_large), (others, np.ones(len(sizes), bool))):
            if places and groups.any():
                some = rows if groups.all() else rows.take(groups[rows.group])
                cells = np.s_[:, :, np.flatnonzero(groups)[:, None], places]
                ends[cells] = self._resampled(plan, [names[k] for k in places], some)
        return ends

    def _by_formula(self, plan: Plan, rows: _Rows, observed: list[dict[str, float]]) -> Array:
        metrics = {name: plan.metrics[name] for name in observed[0]}
        models, options = models_of(rows.models)[1], self._options(plan, rows)
        study = Study(rows.y, models, metrics, rows.w, None, rows.cluster, False, options)
        found = analytic(study, observed, self._tail).values
        return np.array([[(x.low, x.high) for x in found[name]] for name in metrics]).T

    def _options(self, plan: Plan, rows: _Rows) -> tuple[Any, ...]:
        """With these, any few of the plan's metrics read scores as the whole plan does."""
        threshold, pos_label, labels = plan.choices[:3]
        is_vector = all(np.ndim(p[:1]) == 1 for p in rows.models.values())
        if threshold is None and plan.choices.scores and is_vector:
            threshold = DEFAULT_THRESHOLD
        return threshold, pos_label, labels

    def _resampled(self, plan: Plan, names: list[str], rows: _Rows) -> Array:
        given, (threshold, pos_label, labels) = self._given, self._options(plan, rows)
        affordable = max(_MOST_DRAWS // len(rows.y) // 100 * 100, _FEWEST_RESAMPLES)
        in_each_tail = math.ceil(5 / self._tail - 1e-6)
        n_resamples = given.resamples or max(min(_USUAL_RESAMPLES, affordable), in_each_tail)
        columns = bootstrap(
            rows.y,
            rows.models,
            {name: plan.metrics[name] for name in names},
            n_resamples=n_resamples,
            confidence_level=given.confidence_level,
            sample_weight=rows.w,
            by=rows.group,
            cluster=rows.cluster,
            stratify=given.stratify,
            rng=given.seed,
            threshold=threshold,
            pos_label=pos_label,
            labels=labels,
            progress=given.progress,
        ).columns()
        self._methods[f"bootstrap of {n_resamples:,} resamples with --seed {given.seed}"] = None
        return np.array([_cube(columns[x], len(rows.models), len(names)) for x in ("low", "high")])

    def announce(self) -> None:
        level = f"{100 * self._given.confidence_level:g}%"
        warn(f"{level} intervals: {'; '.join(self._methods)}")


def scored_in_memory(
    plan: Plan, predictions: Predictions, batch: Batch, task: Task | None, given: Namespace
) -> dict[str, Column]:
    y, models = batch.values[predictions.truth], predictions.y_pred(batch)
    w, by = predictions.sample_weight(batch), predictions.by(batch, is_whole=True)
    intervals = _Intervals(given) if given.ci else None
    blocks: list[Array] = []  # each is (value, low or high; model, group, metric)

    def measure(plan: Plan, rows: _Rows) -> dict[str, Column]:
        columns = evaluate_in_memory(plan, Inputs.of(rows.y, rows.models, w, by)).columns()
        values = _cube(columns["value"], len(models), len(plan.metrics))
        ends: Any = [] if intervals is None else intervals.of(plan, rows, values)
        blocks.append(np.array([values, *ends]))
        return columns

    with predictions.explaining(batch):
        group = None if by is None else as_groups(by, len(y)).codes
        rows = _Rows(y, models, w, predictions.clusters(batch), group)
        first, names = measure(plan, rows), list(plan.metrics)
        if task is not None and (costs := costs_of(given, batch, predictions)):
            pos_label, total = plan.choices.pos_label, plan_for(total_cost())
            has_scores = task.predictions != "labels"

            def measure_cost(name: str, thresholds: list[Any]) -> None:
                each = {
                    model: row_costs(costs, y, p, threshold, pos_label, plan.choices.labels)
                    for (model, p), threshold in zip(models.items(), thresholds, strict=True)
                }
                measure(total, rows._replace(y=np.zeros(len(y)), models=each))
                names.append(name)

            if not task.needs_threshold:
                usual = DEFAULT_THRESHOLD if given.threshold is None else given.threshold
                measure_cost("cost", [usual if has_scores else None] * len(models))
            if has_scores:
                best = [
                    best_threshold(y, p, costs, sample_weight=w, pos_label=pos_label).threshold
                    for p in models.values()
                ]
                measure_cost("best_cost", best)
                blocks.append(np.full_like(blocks[-1], np.nan))
                blocks[-1][0] = np.reshape(best, (-1, 1, 1))
                names.append("best_threshold")
    if intervals is not None:
        intervals.announce()
    value, *ends = (cube.ravel() for cube in np.concatenate(blocks, axis=-1))
    model, group, n = (
        np.repeat(first[x][:: len(plan.metrics)], len(names)) for x in ("model", "group", "n")
    )
    columns: dict[str, Column] = {"model": model, "group": group}
    columns |= {"metric": names * (len(value) // len(names)), "value": value, "n": n}
    return columns | dict(zip(("low", "high"), ends, strict=False))
