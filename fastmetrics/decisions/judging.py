"""What the calls that rank models or parts of the data share: direction, scale and the test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array, Numeric
from fastmetrics.definitions.costs import cost_metric
from fastmetrics.definitions.counts import at_thresholds
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.metric import Filled, Metric, Recipe
from fastmetrics.definitions.registry import named
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import tail_at
from fastmetrics.inputs import options
from fastmetrics.statistics.counts import Confusion


def one_metric(given: Any) -> dict[str, Metric]:
    """By display name. A list or dict of one is taken too."""
    found = named(given)
    if len(found) > 1:
        raise InputError(f"{arg('metric')} must be one metric, not {len(found)}")
    return found


def sign_of(metric: Metric, greater_is_better: bool | None) -> int:
    """1 if a greater value is better, and -1 if it is worse."""
    if greater_is_better is None:
        greater_is_better = is_greater_better(metric)
    return 1 if options.flag("greater_is_better", greater_is_better) else -1


def per_case(metric: Metric) -> Metric:
    """A total, such as a cost or a count, per unit of weight, so that a part's size is no fault."""
    if metric.rates is not None:
        return replace(cost_metric(metric.rates, True), columns=metric.columns)
    if metric.kind != "labels" or not metric.binary:
        return metric
    scale = np.array([1.0, 2.0])
    once, twice = at_thresholds(metric, 30 * scale, 20 * scale, 41 * scale, 97 * scale).value
    if not (once and abs(twice - 2 * once) < 1e-9 * abs(once)):
        return metric
    recipe = metric.recipe("vector")

    def finish(counts: Confusion) -> Filled:
        value, undefined = recipe.apply(counts)
        return Filled(value / sum(cell[..., 1] for cell in counts.cells), undefined)

    return replace(metric, name=f"{metric.name}_per_case", vector=Recipe(recipe.statistics, finish))


def undefined_in(evidence: Evidence, name: str) -> Array:
    """By (model, group). An average over classes has a value even if it lacks one of them."""
    is_nan = np.isnan(evidence.values(name))
    flags = np.reshape(
        [x.finished.values[name].undefined for x in evidence.statistics], is_nan.shape
    )
    metric = evidence.plan.metrics[name]
    return is_nan | (flags & (metric.binary or metric.kind != "labels"))


def cautious_pvalue(harm: Numeric, own_error: Numeric, pooled_error: Numeric) -> Array:
    """One-sided, for a part that is worse by `harm`, and safe far into the tail.

    Among thousands of parts, some look extreme only because the rows are skewed. If bad rows are
    the rare ones, a part that has a few has a large error of its own. If good rows are, a part that
    lacks them shows no spread, but the other rows do. So the larger of the two errors counts.
    """
    with np.errstate(all="ignore"):
        z = np.asarray(harm / np.where(pooled_error > own_error, pooled_error, own_error))
    return np.where(np.asarray(harm) == 0, 0.5, tail_at(z))
