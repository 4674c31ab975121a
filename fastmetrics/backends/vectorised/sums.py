"""Sums and maxima over rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array, Limits, Numeric, Term, weighted

_BLOCK = 1 << 18  # values at a time: temporaries stay in cache, yet threads seldom wait for Python


def within(values: Array, low: float, high: float) -> bool:
    """Whether every value lies in [low, high], which NaN does not."""
    return not values.size or (float(values.min()) >= low and float(values.max()) <= high)


def _blocks(y: Array, p: Array, w: Array | None) -> list[tuple[Array, Array, Array | None]]:
    rows = max(_BLOCK * len(y) // y.size, 1)
    cuts = [slice(start, start + rows) for start in range(0, len(y), rows)]
    return [(y[cut].T, p[cut].T, None if w is None else w[cut]) for cut in cuts]


def _doubles(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float64)


def _weight(y: Array, w: Array | None) -> float:
    return float(len(y) if w is None else w.sum(dtype=np.float64))


def reduce_term(
    term: Term, y: Array, p: Array, w: Array | None, limits: Limits
) -> tuple[Numeric, float, bool]:
    """The weighted sum or the maximum of a term, the total weight, and whether `limits` held.

    With two dimensions there is one value per column. Rows of zero weight never count.
    """
    total: Numeric = term.identity
    for y_block, p_block, w_block in _blocks(y, p, w):
        if not (within(y_block, *limits[:2]) and within(p_block, *limits[2:])):
            return total, 0.0, False
        with np.errstate(all="ignore"):
            values = term.of(_doubles(y_block), _doubles(p_block))
            total = term.ufunc(total, _reduced(term, values, w_block))
    return total, _weight(y, w), True


def _reduced(term: Term, values: Array, w: Array | None) -> Numeric:
    if (
        w is not None
        and term.reduce == "sum"
        and np.isfinite(total := _dot(values, _doubles(w))).all()
    ):
        return total
    return term.ufunc.reduce(weighted(term, values, w), axis=-1, dtype=np.float64)


def _dot(a: Array, b: Array) -> Numeric:
    """With no temporary, and without BLAS, whose sums depend on its own thread count."""
    return np.einsum("...i,...i", a, b)


def as_term(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """A user's `function(y, p)` compiled for `reduce_term`, or None if it must run on arrays."""
    return None


def centred_sums(
    y: Array, p: Array, w: Array | None, centre: Numeric, p_share: float
) -> tuple[float, Numeric, Numeric, Numeric]:
    """Weighted sums of 1, d, d² and (y - p)², where d = y - p_share * p - centre, per column."""
    sums: Numeric = 0.0
    for y_block, p_block, w_block in _blocks(y, p, w):
        with np.errstate(all="ignore"):
            y_block = _doubles(y_block)
            error = y_block - p_block
            d = (error if p_share else y_block) - np.asarray(centre)[..., None]
            wd, w_error = (d, error) if w_block is None else (d * w_block, error * w_block)
            sums = sums + np.array([wd.sum(-1), _dot(wd, d), _dot(w_error, error)])
    return _weight(y, w), sums[0], sums[1], sums[2]


def scatter_add(index: Array, values: Array | None, size: int) -> Array:
    """Sums of `values`, or counts if there are none, at each index in [0, size)."""
    weights = None if values is None else values.astype(np.float64, copy=False)
    return np.bincount(index.astype(np.intp, copy=False), weights, size).astype(float, copy=False)


def scatter_max(index: Array, values: Array, size: int) -> Array:
    """The largest value at each index in [0, size), or -inf."""
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, index, values)
    return largest


def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    """The signed area under the points, whether `x` ever rises, and whether it ever falls."""
    with np.errstate(all="ignore"):
        widths, y = np.diff(_doubles(x)), _doubles(y)
        area = (_dot(widths, y[1:]) + _dot(widths, y[:-1])) / 2
    return float(area), widths.max(initial=0) > 0, widths.min(initial=0) < 0
