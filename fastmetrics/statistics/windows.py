"""Adding up runs of neighbouring groups. Window i holds the groups from `first[i]` to i."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array

# (state, other, targets, sources) to `state` with `other`'s groups at `sources` added at `targets`.
Add = Callable[[Any, Any, Array, Array], Any]


def by_doubling(state: Any, first: Array, add: Add) -> Any:
    """Each window from runs of 1, 2, 4... groups.

    Nothing is subtracted, so maxima work, and a huge value leaves no trace once it has passed.
    """
    every = np.arange(len(first))
    missing, reached = every - first, every - 1
    windows = runs = state
    for bit in range(int(missing.max()).bit_length()):
        if bit:  # each run doubles, by taking in the one that ends where it starts
            later = every[1 << (bit - 1) :]
            runs = add(runs, runs, later, later - (1 << (bit - 1)))
        if len(targets := np.flatnonzero(missing >> bit & 1)):
            windows = add(windows, runs, targets, reached[targets])
            reached[targets] -= 1 << bit
    return windows


def window_sums(values: Array, first: Array) -> Array:
    def add(total: Array, other: Array, targets: Array, sources: Array) -> Array:
        total = total.copy()
        total[targets] += other[sources]
        return total

    return by_doubling(values, first, add)
