"""Cutting the score axis into ranges: the unit of work for threads, spill files and clusters."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from fastmetrics.backends.records import Array


@lru_cache(maxsize=32)
def _fractions(size: int) -> Array:
    return np.sort(np.arange(size) * (np.sqrt(5) - 1) / 2 % 1)


def sample_positions(n_rows: int, size: int) -> Array:
    """`size` positions that are the same in every call and, unlike a stride, fit no period."""
    return (_fractions(size) * n_rows).astype(np.intp)


def quantile_cuts(sample: Array, n_ranges: int) -> Array:
    """Up to `n_ranges - 1` descending cuts. Range k holds `cuts[k-1] > score >= cuts[k]`.

    A cut is a score, so it never falls inside a tie. A float that would fill several ranges gets
    one to itself.
    """
    quantiles = np.sort(sample)[np.arange(1, n_ranges) * len(sample) // n_ranges]
    if quantiles.dtype.kind == "f":
        with np.errstate(over="ignore"):
            repeated = np.flatnonzero(quantiles[1:] == quantiles[:-1]) + 1
            quantiles[repeated] = np.nextafter(quantiles[repeated], np.inf)
        quantiles.sort()
    return np.append(quantiles[:-1][quantiles[:-1] != quantiles[1:]], quantiles[-1:])[::-1]
