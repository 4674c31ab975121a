"""Intervals for classifiers whose folds are so near perfect that their spread says too little."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.inference.evidence import Evidence
from fastmetrics.results.estimates import Estimates
from fastmetrics.validation.selection import is_total

# With this many mistakes expected in the rarest class, the splits' own interval holds.
_ENOUGH_MISTAKES = 30


def has_few_mistakes(found: Estimates, metric: Metric, n_rarest: int) -> Array:
    """For each model. A mean's distance from the end of its range stands for a rate of mistakes.

    A cost has no such end, and its mistakes may always be few.
    """
    lowest, highest = metric.range
    with np.errstate(invalid="ignore"):
        rate = np.minimum(found.value - lowest, highest - found.value)
    error = found.field("standard_error")
    are_few = (rate * n_rarest < _ENOUGH_MISTAKES) | np.isinf(rate)
    return (are_few | (error == 0)) & ~np.isnan(error)


def _ends_of(pooled: Estimates, mean: Array) -> tuple[Array, Array]:
    """Moved to the mean if they miss it: pooling measures something else then, as for an AUC
    whose scores shift between folds."""
    low, high = pooled.field("low"), pooled.field("high")
    shift = np.where((low <= mean) & (mean <= high), 0.0, mean - pooled.value)
    return low + shift, high + shift


def widened(
    found: Estimates, where: Array, evidence: Evidence, name: str, share_tested: float
) -> Estimates:
    """The wider ends of each model's interval and of its pooled one.

    `evidence` has each tested row once, of which a split tests `share_tested` on average.
    """
    pooled, bounds = evidence.estimates(name)[:, 0], evidence.plan.metrics[name].range
    if is_total(evidence, name):
        pooled = Estimates(*(share_tested * pooled.field(x) for x in ("value", "low", "high")))
    low, high = np.clip(_ends_of(pooled, found.value), *bounds)
    low = np.where(where, np.fmin(found.field("low"), low), found.field("low"))
    high = np.where(where, np.fmax(found.field("high"), high), found.field("high"))
    is_wider = (low < found.field("low")) | (high > found.field("high"))
    method = np.where(is_wider, f"{found.method} and pooled", found.method)
    return replace(found, low=low, high=high, method=method)


def tested_by_row(
    found: Estimates,
    where: Array,
    by_row: Estimates,
    evidence: Evidence,
    name: str,
    share_tested: float,
) -> Estimates:
    """Differences that are the same in every split get the interval and test of `by_row`."""
    scale = share_tested if is_total(evidence, name) else 1.0
    scaled = Estimates(*(scale * by_row.field(x) for x in ("value", "low", "high")))
    low, high = _ends_of(scaled, found.value)
    own = {"low": low, "high": high, "standard_error": scale * by_row.field("standard_error")}
    own |= {"pvalue": by_row.field("pvalue"), "method": by_row.field("method")}
    where = where & ~np.isnan(low)
    return replace(found, **{k: np.where(where, x, found.field(k)) for k, x in own.items()})
