"""Sampling rows without randomness, so that results never depend on a seed."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from fastmetrics.backends.datatypes import Array


@lru_cache(maxsize=32)
def _fractions(size: int) -> Array:
    return np.sort(np.arange(size) * (np.sqrt(5) - 1) / 2 % 1)


def sample_positions(n_rows: int, size: int) -> Array:
    """`size` positions that are the same in every call and, unlike a stride, fit no period."""
    return (_fractions(size) * n_rows).astype(np.intp)
