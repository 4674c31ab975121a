"""Whether a series of estimates has risen, and from which period on.

A step, and a steady climb, are fitted from every period on, and the best fit is tested: the
maximally selected t statistic, with its variance corrected for AR(1) errors (Shi, Gallagher, Lund
and Killick, 2022, review such tests). The noise is measured between the periods, so good and bad
days that come and go are no change. The statistic's distribution is simulated for each length.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array

FEWEST_PERIODS = 4
# A longer series is tested in blocks, which average out cycles that AR(1) does not describe.
_MOST_BLOCKS = 48
_FEWEST_BEFORE = 2  # one good first period is not a level to fall from
_MOST_CORRELATION = 0.9
_LEAST_SIMULATED = 0.6  # so few blocks cannot rule out this much correlation


class Rise(NamedTuple):
    """`start` is the position of the first period of the rise."""

    start: int
    is_gradual: bool
    pvalue: float


def _from_each(values: Array) -> Array:
    """The sum from each period to the last."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _best_fit(series: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """For each row of `series`: the best rise's start, whether it is gradual, its size in units
    of the noise of a period of weight 1, and the residuals in those units."""
    n, total = len(weights), weights.sum()
    centred = series - (series @ weights / total)[:, None]
    # A climb from k is 1, 2, 3, ... there, which is the sum of the steps from k on.
    step, step_product = _from_each(weights), _from_each(weights * centred)
    climb, climb_product = _from_each(step), _from_each(step_product)
    squares = np.append(step, 2 * _from_each(climb) - climb)
    means = np.append(step, climb) / total
    allowed = np.tile(np.arange(n) >= _FEWEST_BEFORE, 2)
    spread = np.sqrt(np.where(allowed, np.maximum(squares - total * means**2, 1e-300), 1))
    sizes = np.where(allowed, np.hstack([step_product, climb_product]) / spread, -np.inf)
    best, size = sizes.argmax(axis=1), sizes.max(axis=1)
    is_gradual, start = np.divmod(best, n)
    shape = np.clip(np.arange(n) - start[:, None] + 1, 0, np.where(is_gradual, n, 1)[:, None])
    fitted = (size / spread[best])[:, None] * (shape - means[best][:, None])
    return start, is_gradual, size, (centred - fitted) * np.sqrt(weights)


def _statistic(series: Array, weights: Array, least_variance: float) -> tuple[Array, Array]:
    """The t statistic of each row's best rise, and the autocorrelation of what it leaves."""
    n = len(weights)
    _, _, size, residuals = _best_fit(series, weights)
    squares = np.maximum((residuals**2).sum(axis=1), 1e-300)
    correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares
    correlation += (2 + 4 * correlation) / n  # fitting a level and a rise biases it downward
    correlation = correlation.clip(0, _MOST_CORRELATION)
    variance = np.maximum(squares / (n - 2), least_variance)
    return size / np.sqrt(variance * (1 + correlation) / (1 - correlation)), correlation


@lru_cache(maxsize=64)
def _null(n: int, correlation: float, n_draws: int) -> Array:
    """The statistic on AR(1) series that never change, in ascending order."""
    rng, found = np.random.default_rng(0), []
    for _ in range(-(-n_draws // 2000)):
        series = rng.normal(size=(n, 2000))
        series[0] /= math.sqrt(1 - correlation**2)
        for k in range(1, n):
            series[k] += correlation * series[k - 1]
        found.append(_statistic(series.T, np.ones(n), 0.0)[0])
    return np.sort(np.concatenate(found))


def _sampling_variances(errors: Array, sizes: Array) -> Array:
    """No period is taken to be surer than is usual for its size: a lucky one has a small error."""
    known = np.isfinite(errors)
    usual = np.median(errors[known] ** 2 * sizes[known]) if known.any() else 0.0
    return np.maximum(np.where(known, errors, 0) ** 2, usual / sizes)


def rise_in(values: Array, errors: Array, sizes: Array, n_draws: int = 4000) -> Rise:
    """From at least `FEWEST_PERIODS` finite values in time order, their standard errors, which
    may be NaN, and their numbers of rows. The p-value is one-sided."""
    if not (scale := np.ptp(values)) > 1e-12 * np.abs(values).max():
        return Rise(_FEWEST_BEFORE, False, 1.0)
    values, sampling = values / scale, _sampling_variances(errors / scale, sizes)
    # Periods also differ for reasons of their own. Half the squared step between neighbours
    # measures both kinds of noise, and its median is not misled by the rise itself.
    neighbours = np.median(np.diff(values) ** 2) / 2 / 0.455  # the median of chi-squared(1)
    weights = 1 / (sampling + max(neighbours - np.median(sampling), 1e-12))
    (start,), (is_gradual,), _, _ = _best_fit(values[None], weights)
    n_blocks = min(len(values), _MOST_BLOCKS)
    edges = np.arange(n_blocks) * len(values) // n_blocks
    of_blocks = np.add.reduceat(weights, edges)
    blocks = np.add.reduceat(weights * values, edges) / of_blocks
    least = float(np.median(weights * sampling))
    (statistic,), (correlation,) = _statistic(blocks[None], of_blocks, least)
    null = _null(n_blocks, round(max(float(correlation), _LEAST_SIMULATED), 1), n_draws)
    pvalue = (1 + len(null) - np.searchsorted(null, statistic)) / (1 + len(null))
    return Rise(int(start), bool(is_gradual), float(pvalue))
