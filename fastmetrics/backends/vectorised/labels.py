"""Finding, encoding and counting labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.records import Array


def first_two(values: Array) -> tuple[Any, Any]:
    """The first value and one that differs from it, or the first again if none does."""
    first = values[0]
    for part in (values[-64:], values):
        other = part[(part != first).argmax()]
        if other != first:
            break
    return first.item(), other.item()


def mark(values: Array, negative: Any, positive: Any) -> Array | None:
    """`values == positive`, or None if any value is neither of the two given."""
    if values.dtype.kind == "f" and values.itemsize < 8:
        values = values.astype(np.float64)  # or NumPy would round the two labels to match
    marks = values == positive
    return marks if (marks | (values == negative)).all() else None


def count_binary(y: Array, p: Array, w: Array | None) -> tuple[float, float, float, float]:
    """The weight of TP, FP, FN and TN among boolean truths and predictions."""
    if w is None:
        tp, actual, flagged = (float(np.count_nonzero(x)) for x in (y & p, y, p))
        return tp, flagged - tp, actual - tp, len(y) - actual - flagged + tp
    tn, fp, fn, tp = np.bincount(y * 2 + p, w.astype(np.float64, copy=False), 4)
    return tp, fp, fn, tn


def factorize(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and the position of each value among them."""
    return np.unique(values, return_inverse=True)


def bin_of(values: Array, edges: Array) -> Array:
    """How many of the ascending `edges` lie strictly below each value."""
    return np.searchsorted(edges, values)
