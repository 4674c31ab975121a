"""Confidence levels, numbers of resamples, and quantiles of those."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError, arg, warn_undefined
from fastmetrics.inputs import options

MAX_RESAMPLES = 10_000_000
# Past the first share of undefined resamples an interval is suspect; past the second there is none.
SUSPECT_SHARE, HOPELESS_SHARE = 0.05, 0.5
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


class Widening(NamedTuple):
    """Hesterberg's (2015) correction for few independent units.

    Resampling n units gives a spread too small by sqrt((n - 1) / n), with normal tails where
    Student's are due. So quantiles are taken further out.
    """

    n_units: float | None = None

    def tail(self, tail: float) -> float:
        if self.n_units is None:
            return tail
        n = self.n_units
        return Reference().cdf(Reference(n - 1).quantile(tail) * math.sqrt(n / (n - 1)))


def quantiles(samples: Array, shares: Any, axis: int | None = None) -> Array:
    if np.isfinite(samples).all():
        return np.quantile(samples, shares, axis=axis)
    return np.quantile(samples, shares, axis=axis, method="inverted_cdf")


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
