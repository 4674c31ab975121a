"""Intervals and paired comparisons from each row's influence, for rows too many to resample."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.definitions.metric import Form, Metric
from fastmetrics.inference import row_delong as delong
from fastmetrics.inference.delta import RowInfluence, Sums, blocks, delta_influence, is_of_sums
from fastmetrics.inference.intervals import Reference, wald_estimate
from fastmetrics.inference.resampling import renumbered_clusters
from fastmetrics.inference.study import Study
from fastmetrics.inputs.rows import Rows
from fastmetrics.results.results import Estimate
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.tally import EACH_CLASS, SCORES

DELONG, DELTA = "DeLong", "delta method"


def _of_class_aucs(rows: Rows) -> Array:
    return sum(backend().auc_influence(x)[1] for x in EACH_CLASS.columns(rows)) / rows.p.shape[1]


_OF_RANKS: dict[tuple[str, Form], tuple[str, Callable[[Rows], Array]]] = {
    ("roc_auc", "vector"): (DELONG, lambda rows: delong.influence_of(rows).values),
    ("gini", "vector"): (DELONG, lambda rows: 2 * delong.influence_of(rows).values),
    ("average_precision", "vector"): (
        DELTA,
        lambda rows: backend().precision_influence(SCORES.single(rows)),
    ),
    ("roc_auc_ovr", "matrix"): (DELTA, _of_class_aucs),
}


def method_for(metric: Metric, form: Form) -> str | None:
    """The name of the analytic method for a metric, or None if it has to be resampled."""
    if form != "table" and all(map(is_of_sums, metric.recipe(form).statistics)):
        return DELTA
    return _OF_RANKS.get((metric.name, form), (None,))[0]


class Estimates(NamedTuple):
    """By metric, one `Estimate` per model, and one per later model of it minus the first."""

    values: dict[str, list[Estimate]]
    differences: dict[str, list[Estimate]]


def _minus(first: RowInfluence, second: RowInfluence) -> RowInfluence:
    return lambda cut: first(cut) - second(cut)


class _Analysis:
    def __init__(self, study: Study, metrics: Mapping[str, Metric]) -> None:
        self._study, self._metrics, self._everything = study, metrics, next(study.parts())
        self._clusters = None if study.cluster is None else renumbered_clusters(study.cluster)

    def influences(self, model: int) -> dict[str, RowInfluence]:
        study, form = self._study, self._study.readings[model].form
        recipes = {name: metric.recipe(form) for name, metric in self._metrics.items()}
        ranked = [name for name, x in recipes.items() if not all(map(is_of_sums, x.statistics))]
        summed = dict.fromkeys(x for k in recipes if k not in ranked for x in recipes[k].statistics)
        views = {x.view for recipe in recipes.values() for x in recipe.statistics}
        rows = {view: study.rows(model, view, self._everything) for view in views}

        def work(item: str | Statistic) -> Any:
            if isinstance(item, Statistic):
                return Sums(item, rows[item.view])
            of_ranks = _OF_RANKS[self._metrics[item].name, form][1]
            return of_ranks(rows[recipes[item].statistics[0].view]).__getitem__

        # Side by side, as each has stretches that use one thread.
        items: list[Any] = [*ranked, *summed]
        done = dict(zip(items, parallel_map(work, items), strict=True))
        return {
            name: done[name]
            if name in ranked
            else delta_influence(x, [done[k] for k in x.statistics])
            for name, x in recipes.items()
        }

    def error(self, name: str, influence: RowInfluence) -> tuple[float, Reference]:
        """The standard error, and the distribution that goes with it."""
        study, n_units, reference = self._study, self._study.n_rows, Reference()
        if method_for(self._metrics[name], study.readings[0].form) == DELONG:
            rows = study.rows(0, "binary", self._everything)
            return delong.standard_error(influence(slice(0, n_units)), rows, study.cluster)
        if self._clusters is not None:
            values = np.empty(n_units)
            parallel_map(lambda cut: np.copyto(values[cut], influence(cut)), blocks(n_units))
            codes, n_units = self._clusters
            influence = backend().scatter_add(codes, values, n_units).__getitem__
            reference = Reference(n_units - 1)

        def moments(cut: slice) -> tuple[float, float]:
            values = influence(cut)
            return values.sum(), np.einsum("i,i", values, values)

        total, squares = np.sum(parallel_map(moments, blocks(n_units)), axis=0)
        # A ratio's influences add up to zero, but those of a count or a total do not.
        spread = np.maximum(squares - total * (total / n_units), 0.0)
        return math.sqrt(spread * n_units / (n_units - 1)) if n_units > 1 else math.nan, reference


def analytic(study: Study, observed: Any, tail: float) -> Estimates:
    """Wald intervals for a study without groups, all of whose metrics have a `method_for`.

    `observed[model][metric]` is the value on all the rows.
    """
    assert study.plan is not None
    metrics = study.plan.metrics
    analysis, first = _Analysis(study, metrics), None
    found = Estimates({name: [] for name in metrics}, {name: [] for name in metrics})
    for model, values in enumerate(observed):
        with np.errstate(all="ignore"):
            influences = analysis.influences(model)
            for name, influence in influences.items():
                value, (low, high) = values[name], metrics[name].range
                error = analysis.error(name, influence)
                found.values[name].append(wald_estimate(value, *error, tail, (low, high)))
                if first is not None:
                    error = analysis.error(name, _minus(influence, first[name]))
                    gap, bounds = value - observed[0][name], (low - high, high - low)
                    estimate = wald_estimate(gap, *error, tail, bounds, test=True)
                    found.differences[name].append(estimate)
        first = first or influences
    return found
