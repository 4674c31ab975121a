"""The random draws of a resample, specified once so that both back ends make the same ones.

Drawing n units one at a time costs a scattered write each. Instead every unit first gets an
independent Poisson count with a mean just under 1, which vectorises. Given their total T, such
counts are exactly T draws with replacement, so n - T ordinary draws complete a true resample. In
the rare case that T exceeds n, all n are drawn the ordinary way.

A count takes 16 random bits, compared with Poisson probabilities rounded down. The few values that
rounding leaves over escape to a second draw from what was rounded away, so nothing is approximated.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric

ESCAPE = 8  # the count that stands for "draw again"
STRIDE = np.uint64(0x9E3779B97F4A7C15)  # word k + 1 of a seed is word k of the seed plus this
_LARGEST_COUNT = 24  # larger ones together are rarer than a float64 can express


def word(seed: Numeric, k: Numeric) -> Numeric:
    """Word `k` of a SplitMix64 stream (Steele, Lea and Flood, 2014); it needs no earlier one."""
    z = seed + (k + np.uint64(1)) * STRIDE
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def fraction(bits: Numeric) -> Numeric:
    """A word as a number in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


class Strata(NamedTuple):
    """Stratum s holds the units `edges[s]:edges[s + 1]`, and uses row `law[s]` of the tables."""

    edges: Array
    law: Array
    limits: Array  # a count is the number of these that its 16 bits exceed
    leftovers: Array  # an escaped count is the number of these that a fraction reaches


def _poisson_mean(n_units: Numeric) -> Numeric:
    """Some standard deviations under 1. Each costs √n ordinary draws, and an overshoot n."""
    margin = np.sqrt(np.maximum(np.log(n_units / 4), 2.5**2))
    return np.maximum(1 - margin / np.sqrt(n_units), 0.0)


def strata_of(edges: Array) -> Strata:
    if len(edges) == 2:
        return Strata(edges, np.zeros(1, np.intp), *_tables_of_one(int(edges[1] - edges[0])))
    sizes, law = np.unique(np.diff(edges), return_inverse=True)
    return Strata(edges, law, *_tables(sizes))


@lru_cache(maxsize=16)
def _tables_of_one(size: int) -> tuple[Array, Array]:
    return _tables(np.array([size]))


def _tables(sizes: Array) -> tuple[Array, Array]:
    mean = _poisson_mean(sizes)[:, None]
    factorials = [float(math.factorial(k)) for k in range(_LARGEST_COUNT)]
    shares = 2**16 * np.exp(-mean) * mean ** np.arange(_LARGEST_COUNT) / factorials
    rounded = np.floor(shares[:, :ESCAPE])
    shares[:, :ESCAPE] -= rounded
    leftovers = shares.cumsum(axis=1)
    leftovers /= np.maximum(leftovers[:, -1:], 1.0)  # a whole number, or 0 if nothing escapes
    return (rounded.cumsum(axis=1) - 1).astype(np.uint16), leftovers[:, :-1].copy()
