"""Finding and counting labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.vectorised.matching import must_match, sum_in_strips


def first_two(values: Array) -> tuple[Any, Any]:
    """The first value and the last that differs from it, or the first again if none does."""
    first = values[0]
    for part in (values[-64:], values):
        other = part[-1 - (part != first)[::-1].argmax()]
        if other != first:
            break
    return first.item(), other.item()


def mark(values: Array, negative: Any, positive: Any) -> Array | None:
    """`values == positive`, or None if any value is neither of the two given."""
    if values.dtype.kind == "b" and (negative, positive) == (0, 1):
        return values
    if values.dtype.kind == "f" and values.itemsize < 8:
        values = values.astype(np.float64)  # or NumPy would round the two labels to match
    marks = values == positive
    return marks if (marks | (values == negative)).all() else None


def count_binary(y: Array, p: Array, w: Array | None, pair: Any = (False, True)) -> Any:
    """(TP, FP, FN, TN) in rows and again in weight, or None if a label is not in `pair`."""
    actual, flagged = mark(y, *pair), mark(p, *pair)
    if actual is None or flagged is None:
        return None
    tp, ys, ps = (float(np.count_nonzero(x)) for x in (actual & flagged, actual, flagged))
    counts = tp, ps - tp, ys - tp, len(y) - ys - ps + tp
    if w is None:
        return counts, counts
    cell, w = actual * np.uint8(2) + flagged, w.astype(float, copy=False)
    if must_match():
        sums = sum_in_strips(np.where(cell == np.arange(4, dtype=np.uint8)[:, None], w, 0.0))
    else:
        sums = np.bincount(cell, w, 4)
    tn, fp, fn, tp = sums.tolist()
    return counts, (tp, fp, fn, tn)


def bin_of(values: Array, edges: Array) -> Array:
    """How many of the ascending `edges` lie strictly below each value."""
    return np.searchsorted(edges, values)


def sparse_outcomes(y: Any, p: Any) -> tuple[Array, Array, Array]:
    """Row, column and y + 2 p of the entries stored in either of two canonical boolean CSRs."""
    codes = y.astype(np.uint8, copy=False) + p.astype(np.uint8, copy=False) * np.uint8(2)
    return np.repeat(np.arange(y.shape[0]), np.diff(codes.indptr)), codes.indices, codes.data
