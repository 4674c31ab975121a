"""What the calls that rank models or parts of the data share: direction, scale and the test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.costs import cost_metric
from fastmetrics.definitions.counts import at_thresholds
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.metric import Filled, Metric, Recipe
from fastmetrics.definitions.registry import named
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inputs import options
from fastmetrics.statistics.counts import Confusion
from fastmetrics.statistics.sums import Sum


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
    """By (model, group)."""
    return np.reshape([x.is_undefined(name) for x in evidence.statistics], (evidence.n_models, -1))


def effective_sizes(evidence: Evidence, name: str, model: int) -> Array:
    """How many rows each group's value rests on: Kish's size, or fewer if one row moves it further.

    Recall, for one, rests on the positives alone.
    """
    method = getattr(evidence.uncertainty(name, model), "method", None)
    lowest, highest = evidence.plan.metrics[name].range
    with np.errstate(all="ignore"):
        sizes = evidence.statistics[model].weights(name).effective_rows
        return sizes if method is None else np.fmin(sizes, (highest - lowest) / method.step)


def has_only_its_spread(evidence: Evidence, name: str) -> bool:
    """Whether rows are independent amounts. With counts, classes or clusters, a part may hold too
    few of them for its spread to say much, and its safe interval must agree with the test.
    """
    if evidence.inputs.cluster is not None or evidence.inputs.time is not None:
        return False
    statistics = evidence.plan.metrics[name].recipe(evidence.data.readings[0].form).statistics
    if not all(isinstance(x, Sum) or x.view == "values" for x in statistics):
        return False
    method = getattr(evidence.uncertainty(name, 0), "method", None)
    return method is None or not method.is_discrete


def cautious_pvalue(
    harm: Numeric, own_error: Numeric, pooled_error: Numeric, size: Numeric
) -> Array:
    """One-sided, for a part of `size` rows that is worse by `harm`, and safe far into the tail.

    Among thousands of parts, some look extreme only because the rows are skewed. If bad rows are
    the rare ones, a part that has a few has a large error of its own. If good rows are, a part that
    lacks them shows no spread, but the other rows do. So the larger of the two errors counts.
    """
    from scipy.special import stdtr

    with np.errstate(all="ignore"):
        t = np.divide(harm, np.where(pooled_error > own_error, pooled_error, own_error))
        return np.where(harm == 0, 0.5, np.maximum(stdtr(size - 1, -t), 1e-300))
