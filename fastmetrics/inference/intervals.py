"""From resampled values, or a standard error, to confidence intervals and p-values."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.errors import InputError, arg, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.results.results import Estimate

MAX_RESAMPLES = 10_000_000
# Past the first share of undefined resamples an interval is suspect; past the second there is none.
SUSPECT_SHARE, HOPELESS_SHARE = 0.05, 0.5
_FEWEST_DEGREES = 4  # with fewer, the interval would be the resamples' whole range
_NORMAL = NormalDist()


def tail_of(confidence_level: float) -> float:
    return (1 - options.number("confidence_level", confidence_level, 0, 1, "()")) / 2


def checked_resamples(n_resamples: int, confidence_level: float) -> int:
    n_resamples = options.whole("n_resamples", n_resamples, 1, MAX_RESAMPLES)
    needed = math.ceil(1 / tail_of(confidence_level) - 1e-9)
    if n_resamples < needed:
        raise InputError(
            f"{arg(f'n_resamples={n_resamples}')} is too few for "
            f"{arg(f'confidence_level={confidence_level}')}: it "
            f"takes {needed} to put one in each tail, and {25 * needed} for a steady interval"
        )
    return n_resamples


class Reference(NamedTuple):
    """The distribution of a difference over its standard error: Student's t, or else the normal."""

    degrees: float | None = None

    def quantile(self, share: float) -> float:
        if self.degrees is None:
            return _NORMAL.inv_cdf(share)
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees, share))

    def cdf(self, z: float) -> float:
        if self.degrees is None:
            return math.erfc(-z / math.sqrt(2)) / 2  # keeps its precision far into the tail
        from scipy.special import stdtr

        return float(stdtr(self.degrees, z))


def wald_estimate(
    value: float,
    error: float,
    reference: Reference,
    tail: float,
    bounds: tuple[float, float],
    test: bool = False,
) -> Estimate:
    """A symmetric interval, kept within `bounds`, and on request a two-sided test of zero."""
    reach = -reference.quantile(tail) * error
    low, high = np.clip([value - reach, value + reach], *bounds).tolist()
    pvalue = None
    if test:
        z = abs(value) / error if error else math.inf if abs(value) > 1e-12 else 0.0
        pvalue = 2 * reference.cdf(-z)
    return Estimate(value, low, high, error, pvalue)


class Widening(NamedTuple):
    """Hesterberg's (2015) correction for few independent units.

    Resampling n units gives a spread too small by sqrt((n - 1) / n), with normal tails where
    Student's are due. So quantiles are taken further out.
    """

    n_units: float | None = None

    def allowing_for(self, samples: Array, moves: Array) -> Widening:
        """Also allow for a variance that rests on a few units, each of which `moves` the value.

        Satterthwaite's degrees of freedom are twice the squared variance over its own variance.
        """
        samples, moves = samples[np.isfinite(samples)], moves[np.isfinite(moves)]
        if len(moves) < 2 or len(samples) < 2 or not np.ptp(samples):
            return self
        shares = (moves / samples.std()) ** 2
        unsteadiness = ((shares - shares.mean()) ** 2).sum()
        if unsteadiness < 1e-6:
            return self
        return Widening(min(self.n_units or math.inf, max(2 / unsteadiness, _FEWEST_DEGREES) + 1))

    def tail(self, tail: float) -> float:
        if self.n_units is None:
            return tail
        n = self.n_units
        return Reference().cdf(Reference(n - 1).quantile(tail) * math.sqrt(n / (n - 1)))

    def undone(self, tail: float) -> float:
        if self.n_units is None or tail >= 0.5:
            return tail
        n = self.n_units
        return Reference(n - 1).cdf(_NORMAL.inv_cdf(tail) * math.sqrt((n - 1) / n))


def quantiles(samples: Array, shares: Any, axis: int | None = None) -> Array:
    if np.isfinite(samples).all():
        return np.quantile(samples, shares, axis=axis)
    return np.quantile(samples, shares, axis=axis, method="inverted_cdf")


def acceleration(left_out: Array, strata: Array) -> float:
    """A sixth of the skewness of the jackknife's influence values (Efron 1987, equation 7.3)."""
    defined = np.isfinite(left_out)
    values, strata = left_out[defined], strata[defined]
    if not len(values) or np.ptp(values) <= 1e-13 * np.abs(values).max():
        return 0.0
    means = np.bincount(strata, values) / np.maximum(np.bincount(strata), 1)
    influence = (means[strata] - values) / np.ptp(values)
    spread = (influence**2).sum()
    return float((influence**3).sum() / (6 * spread**1.5)) if spread > 1e-20 else 0.0


def _below_and_above(samples: Array, point: float, scale: float) -> tuple[int, int]:
    """How many samples lie on each side. Those that differ only by rounding are on neither."""
    margin = 1e-12 * scale
    return int((samples < point - margin).sum()), int((samples > point + margin).sum())


def _bca_shares(value: float, samples: Array, tail: float, skew: float) -> list[float]:
    below, above = _below_and_above(samples, value, abs(value))
    n = len(samples)
    bias = _NORMAL.inv_cdf(min(max(below + n - above, 1), 2 * n - 1) / (2 * n))
    far = _NORMAL.inv_cdf(max(tail, 1e-300))
    shifted = (bias + far, bias - far)
    return [Reference().cdf(bias + z / max(1 - skew * z, 1e-9)) for z in shifted]


def interval(
    value: float, samples: Array, method: str, tail: float, skew: float
) -> tuple[float, float]:
    """From samples that are all defined."""
    shares = _bca_shares(value, samples, tail, skew) if method == "bca" else [tail, 1 - tail]
    low, high = quantiles(samples, shares).tolist()
    return (2 * value - high, 2 * value - low) if method == "basic" else (low, high)


def bootstrap_pvalue(differences: Array, scale: float, widening: Widening) -> float:
    """Two-sided: the level at which the percentile interval would just reach zero."""
    n = len(differences)
    beyond_zero = n - max(_below_and_above(differences, 0.0, scale))
    return min(2 * widening.undone((beyond_zero + 1) / (n + 1)), 1.0)


def permutation_pvalue(observed: float, permuted: Array, scale: float) -> float:
    """Two-sided. The observed arrangement counts as one, so it is never 0 (Phipson and Smyth)."""
    smaller, _ = _below_and_above(np.abs(permuted), abs(observed), scale)
    return (len(permuted) - smaller + 1) / (len(permuted) + 1)


def is_hopeless(n_undefined: int, n_resamples: int) -> bool:
    return n_undefined > HOPELESS_SHARE * n_resamples


def warn_of_undefined(counts: dict[str, int], n_resamples: int, also: str = "") -> None:
    """One warning for a call, from the most undefined resamples that each metric had."""
    causes = [f"{name} in {count:,}" for name, count in counts.items() if count]
    if not causes:
        if also:
            warn_undefined(also)
        return
    message = f"undefined resamples, of {n_resamples:,}: {', '.join(causes)} (see n_undefined)"
    worst = max(counts.values())
    if worst / n_resamples > SUSPECT_SHARE:
        hopeless = is_hopeless(worst, n_resamples)
        verdict = "there is no interval" if hopeless else "the interval means little"
        message += (
            f". That is too many: {verdict}. Use more rows, or stratify=True to keep every class "
            "in each resample"
        )
    warn_undefined(f"{also}. There are also {message}" if also else message)
