"""Means and standard errors of scores from splits, which run along the first axis.

A split whose score is NaN is left out.
"""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import UNBOUNDED, Filled
from fastmetrics.inference.intervals import tail_of
from fastmetrics.results.estimates import Estimates


def _mean_and_variance(scores: Array, weights: Numeric) -> tuple[Array, Array, Array]:
    """The weighted mean, its variance if the scores were independent, and how many there are."""
    counted = ~np.isnan(scores)
    count, weights = counted.sum(axis=0), (counted.T * weights).T
    with np.errstate(all="ignore"):
        total = weights.sum(axis=0)
        mean = (np.where(counted, scores, 0.0) * weights).sum(axis=0) / total
        squares = (np.where(counted, scores - mean, 0.0) ** 2 * weights).sum(axis=0)
        return mean, np.where(count > 1, squares / total / (count - 1), np.nan), count


def without_stand_ins(scores: Filled) -> Array:
    """NaN where a convention stands in for an undefined score, so that it enters no mean."""
    return np.where(scores.undefined, np.nan, scores.value)


def across_folds(scores: Array, fold_weights: Array) -> tuple[Array, Array]:
    """The mean and standard error of K folds, each weighted by its test rows, as glmnet's are."""
    mean, variance, _ = _mean_and_variance(scores, fold_weights)
    return mean, np.sqrt(variance)


def corrected(scores: Array, test_to_train: float) -> tuple[Array, Array]:
    """The mean of J splits, with the standard error of Nadeau and Bengio: s √(1/J + test/train)."""
    mean, variance, count = _mean_and_variance(scores, 1.0)
    return mean, np.sqrt(variance * (1 + count * test_to_train))


def estimates(
    scores: Array,
    test_to_train: float,
    confidence_level: float,
    bounds: tuple[float, float] = UNBOUNDED,
    test: bool = False,
) -> Estimates:
    """From (model, split) scores: t intervals within `bounds`, and on request tests of zero."""
    from scipy.special import stdtr, stdtrit

    mean, error = corrected(scores.T, test_to_train)
    n_undefined = np.isnan(scores).sum(axis=1)
    degrees = np.maximum(scores.shape[1] - n_undefined - 1, 1)
    with np.errstate(all="ignore"):
        reach = -stdtrit(degrees, tail_of(confidence_level)) * error
        low, high = np.clip([mean - reach, mean + reach], *bounds)
        t = np.where((error == 0) & (abs(mean) <= 1e-12), 0.0, abs(mean) / error)
    pvalue = 2 * stdtr(degrees, -t) if test else None
    return Estimates(mean, low, high, error, pvalue, scores, n_undefined, "Nadeau-Bengio")


def choose(mean: Array, error: Array, greater_is_better: bool, name: str) -> tuple[int, int]:
    """The best candidate, and the first that is within one standard error of it."""
    loss = -mean if greater_is_better else mean
    if np.isnan(loss).all():
        raise ValueError(f"{name} is undefined on every split, so it cannot choose")
    best = int(np.nanargmin(loss))
    return best, int((loss <= loss[best] + np.nan_to_num(error[best])).argmax())
