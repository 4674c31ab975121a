"""How well the best of many candidates does, once the luck of being picked is taken off."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.judging import sign_of
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.intervals import quantiles, tail_of
from fastmetrics.inference.resampling import Batches, with_replacement
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.results.estimates import Estimate
from fastmetrics.typing import Seed
from fastmetrics.validation.scoring import outcomes_of

_METHOD = "bootstrap bias correction"
_RESAMPLES = 1000
_ROWS_PROBED = 10_000


def is_total(evidence: Evidence, name: str) -> bool:
    """Whether a metric, like a cost, doubles when every row counts twice."""
    plan, inputs = evidence.plan, evidence.inputs
    if plan.metrics[name].range[1] < math.inf or inputs.has_row_per_query:
        return False
    # With the truths shuffled, even a perfect model has mistakes to count.
    order = np.random.default_rng(0).permutation(inputs.n_rows)
    shuffled = Inputs(take_rows(inputs.truth, order), inputs.models, extras=inputs.extras)
    some = order[:_ROWS_PROBED]
    once, twice = (outcomes_of(plan, shuffled.take(x))[name].value for x in (some, some.repeat(2)))
    return bool(np.any(once) and np.allclose(twice, 2 * once, atol=0))


def _resampled(evidence: Evidence, name: str, models: Sequence[int], batches: Batches) -> Array:
    """By (model, resample)."""
    data, unit = evidence.data, evidence.designs[0].units.of_row
    value, undefined = data.resampled(models, [name], unit, batches)[name]
    # An average over classes would be lost on nearly every resample for lack of one rare class.
    return np.where(undefined & evidence.plan.metrics[name].binary, np.nan, value)[:, 0]


def _picked(merits: Array, margin: float) -> Array:
    merits = np.where(np.isnan(merits), -np.inf, merits)
    return (merits >= merits.max(axis=0) - margin).argmax(axis=0)


def corrected_best(
    plan: Plan,
    inputs: Inputs,
    confidence_level: float,
    rng: Seed = 0,
    n_splits: int = 1,
    margin: float = 0.0,
) -> Estimate:
    """Bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis 2018).

    Each resample picks the best candidate on the rows drawn, and scores it on those not drawn.
    `plan` has one metric. `inputs` has a row for each out-of-fold prediction, with those of one
    row or group as a cluster. A total is divided by `n_splits`. The first candidate within
    `margin` of the best is the one picked, as by the one-standard-error rule.
    """
    ((name, metric),) = plan.metrics.items()
    sign, tail = sign_of(metric, None), tail_of(confidence_level)
    evidence = Evidence(*per_query(plan, inputs), confidence_level, rng)
    pooled, units = evidence.values(name)[:, 0], evidence.designs[0].units
    if np.isnan(pooled).all():
        raise ValueError(f"{name} is undefined on the pooled predictions, so it cannot choose")
    drawn = with_replacement(units, max(_RESAMPLES, math.ceil(1 / tail)), evidence.entropy)
    not_drawn = drawn._replace(counts=lambda batch: (drawn.counts(batch) == 0).view(np.uint8))

    merits = sign * _resampled(evidence, name, range(len(pooled)), drawn)
    scale, share_not_drawn = 1.0, 1.0
    if is_total(evidence, name):
        scale, share_not_drawn = 1 / n_splits, (1 - 1 / units.size) ** units.size
    winners, best = (_picked(x, margin / scale) for x in (merits, sign * pooled))
    samples = np.full(drawn.size, np.nan)
    picked = np.unique(winners).tolist()
    on_rest = _resampled(evidence, name, picked, not_drawn) / share_not_drawn
    for model, own in zip(picked, on_rest, strict=True):
        # A third of the rows biases metrics such as R² and F1. That is not luck, so it comes off.
        if (is_finite := np.isfinite(own)).any():
            own += pooled[model] - own[is_finite].mean()
            np.copyto(samples, own, where=winners == model)

    defined, own_interval = samples[np.isfinite(samples)], evidence.estimates(name)[best, 0]
    if not len(defined):
        defined = np.array([np.nan])
    luck = sign * np.maximum(sign * (pooled[best] - defined.mean()), 0.0)
    low, high = quantiles(defined, [tail, 1 - tail])
    # Near perfection resamples hardly vary, so the winner's own interval may reach further.
    low = np.fmin(low, own_interval.field("low") - luck)
    high = np.fmax(high, own_interval.field("high") - luck)
    value, low, high = (scale * np.clip([pooled[best] - luck, low, high], *metric.range)).tolist()
    error, n_undefined = scale * float(defined.std()), int(np.isnan(samples).sum())
    return Estimate(value, low, high, error, None, scale * samples, n_undefined, _METHOD)
