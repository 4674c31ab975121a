"""Published intervals, on arrays. `z` is the normal quantile of the level: 1.96 for 95%."""

from __future__ import annotations

from functools import reduce
from typing import TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.intervals import Reference, tail_of

Limits: TypeAlias = tuple[Array, Array]

_TABLE = 2048


def z_of(confidence_level: float) -> float:
    return -Reference().quantile(tail_of(confidence_level))


def nan_as_zero(values: Numeric) -> Array:
    """`np.nan_to_num` in a fifth of its time on the few values of a small call, with no copy."""
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def tail_at(z: Numeric) -> Numeric:
    """The chance that a standard normal exceeds `z`."""
    if isinstance(z, float):
        return Reference().cdf(-z)
    from scipy.special import ndtr

    return ndtr(-z)


def student(z: float, degrees: Numeric) -> Array:
    """The quantile of Student's t that leaves the same tail as `z`; NaN with no degrees."""
    degrees = np.where(np.asarray(degrees) > 0, degrees, np.nan)
    # Fisher's expansion is good to six digits here, and a hundred times as quick as inversion.
    inverse, square = 1 / degrees, z * z
    terms = (
        (square + 1) / 4,
        ((5 * square + 16) * square + 3) / 96,
        (((3 * square + 19) * square + 17) * square - 15) / 384,
        ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160,
    )
    t = np.array(z * (1 + reduce(lambda total, term: (total + term) * inverse, terms[::-1], 0.0)))
    if (few := degrees < 3 * square + 10).any():
        from scipy.special import stdtrit

        own = degrees[few]
        if len(own) <= 2 * _TABLE:
            t[few] = -stdtrit(own, tail_at(z))
        else:  # its logarithm is nearly straight in 1 / degrees, so a table is as good
            table = np.linspace(1 / own.max(), 1 / own.min(), _TABLE)
            t[few] = np.exp(np.interp(1 / own, table, np.log(-stdtrit(1 / table, tail_at(z)))))
    return t


def wider(*limits: Limits) -> Limits:
    """The outermost ends. One that is NaN gives way to the others."""
    lows, highs = zip(*limits, strict=True)
    return reduce(np.fmin, lows), reduce(np.fmax, highs)


def wilson(share: Numeric, trials: Numeric, z: Numeric) -> Limits:
    """Wilson's (1927) score interval for a share."""
    with np.errstate(all="ignore"):
        pull = np.divide(z * z, trials)
        reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
        low, high = ((share + pull / 2 + x) / (1 + pull) for x in (-reach, reach))
    # At 0 and 1 the limit is the share itself, which rounding would miss.
    return np.minimum(np.maximum(low, 0), share), np.minimum(np.maximum(high, share), 1)


def clopper_pearson(share: Numeric, trials: Numeric, z: Numeric) -> Limits:
    """Clopper and Pearson's (1934) exact interval. The number of trials need not be whole."""
    from scipy.special import betaincinv

    hits, misses, tail = share * trials, (1 - share) * trials, tail_at(z)
    low = np.where(hits == 0, 0.0, betaincinv(hits, misses + 1, tail))
    high = np.where(misses == 0, 1.0, 1 - betaincinv(misses, hits + 1, tail))
    return np.minimum(low, share), np.maximum(high, share)


def fewest(count: Numeric, z: Numeric) -> Numeric:
    """The lower limit of a count of one or two, and infinity for any other.

    There the score limit is too high, and holds as little as 84% of the time. This one is Brown,
    Cai and DasGupta's (2001), from the Poisson law.
    """
    if not np.logical_and(count > 0, count < 2.5).any():
        return np.inf
    from scipy.special import gammaincinv

    count, z = np.broadcast_arrays(count, z)
    lowest, few = np.full(count.shape, np.inf), (count > 0) & (count < 2.5)
    cases, alike = np.unique(count[few] + 1j * z[few], return_inverse=True)  # mostly just two
    lowest[few] = gammaincinv(cases.real, np.minimum(2 * tail_at(cases.imag), 0.5))[alike]
    return lowest


def poisson(count: Numeric, z: Numeric) -> Limits:
    """The score interval for a count, which is Wilson's for a small share of many trials."""
    middle, reach = count + z * z / 2, z * np.sqrt(count + z * z / 4)
    return np.minimum(np.maximum(middle - reach, 0.0), fewest(count, z)), middle + reach


def logit(share: Numeric, error: Numeric, z: Numeric) -> Limits:
    """A symmetric interval for the log odds of a value in [0, 1]."""
    with np.errstate(all="ignore"):
        factor = np.exp(np.where(error > 0, z * error / (share * (1 - share)), error))
        return share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)


def newcombe(auc: Numeric, positives: Numeric, negatives: Numeric, z: Numeric) -> Limits:
    """Newcombe's (2006) score interval for an AUC, his method 5, from the classes' sizes alone."""
    pooled = np.maximum((positives + negatives) / 2 - 1, 0)
    ends, sides, scale = (
        np.array([auc, auc]),
        np.array([[-1.0], [1.0]]),
        z * z / positives / negatives,
    )
    # The variance at t is t (1 - t) times a factor that hardly changes with t. So Wilson's
    # interval, with that factor taken at its own last ends, settles in a few turns.
    spread = auc * (1 - auc)
    for _ in range(4):
        pull = scale * (1 + pooled * (2 - 1 / (2 - ends) - 1 / (1 + ends)))
        ends = (auc + pull / 2 + sides * np.sqrt(pull * (spread + pull / 4))) / (1 + pull)
    return ends[0], ends[1]


def skewed_reach(t: Numeric, skew: Numeric) -> Numeric:
    """Standard errors from a mean to its limit on the side of a long tail (Johnson 1978).

    `skew` is that of the mean, and counts only where it is positive: to shorten the other side
    would trust a skewness that a few rows may have made. The stretch at most trebles the reach.
    """
    return t + np.minimum(np.fmax(skew, 0.0) * (2 * t * t + 1) / 6 * np.minimum(t, 1.0), 2 * t)


def mover(down: Numeric, up: Numeric, correlation: Numeric = 0.0) -> Numeric:
    """How far a - b may fall, if a may fall by `down` and b rise by `up` (Zou and Donner 2008)."""
    if isinstance(correlation, float) and not correlation:
        return np.sqrt(down * down + up * up)
    with np.errstate(invalid="ignore"):
        shared = np.where(correlation == 0, 0.0, 2 * correlation * down * up)
        reach = np.sqrt(np.maximum(down * down + up * up - shared, 0.0))
    return np.where(np.isinf(down + up), np.inf, reach)
