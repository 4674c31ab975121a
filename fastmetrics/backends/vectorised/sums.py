"""Sums and maxima over rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Limits, Numeric, Term, weighted
from fastmetrics.backends.vectorised.matching import (
    dot,
    evaluated,
    must_match,
    reduced,
    sum_in_strips,
)

_BLOCK = 1 << 18  # values at a time: temporaries stay in cache, yet threads seldom wait for Python


def within(values: Array, low: float, high: float) -> bool:
    """Whether every value lies in [low, high], which NaN does not."""
    return not values.size or (float(values.min()) >= low and float(values.max()) <= high)


def _blocks(y: Array, p: Array, w: Array | None) -> list[tuple[Array, Array, Array | None]]:
    rows = len(y) if must_match() else max(_BLOCK * len(y) // y.size, 1)
    cuts = [slice(start, start + rows) for start in range(0, len(y), rows)]
    return [(y[cut].T, p[cut].T, None if w is None else w[cut]) for cut in cuts]


def _doubles(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float64)


def _weight(y: Array, w: Array | None) -> float:
    return float(len(y) if w is None else sum_in_strips(w))


def _plain(value: Numeric) -> Numeric:
    """A lone number as Python's, which is what kernels return."""
    return value if np.ndim(value) else float(value)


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
        values = evaluated(term, _doubles(y_block), _doubles(p_block), term.parameter)
        with np.errstate(all="ignore"):
            total = term.ufunc(total, _reduced(term, values, w_block))
    return _plain(total), _weight(y, w), True


def _reduced(term: Term, values: Array, w: Array | None) -> Numeric:
    if w is not None and term.reduce == "sum":
        total = dot(values, _doubles(w))
        if np.isfinite(total).all():
            return total
    return reduced(term, weighted(term, values, w if w is None else _doubles(w)))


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
            error = np.subtract(y_block, p_block, dtype=np.float64, casting="unsafe")
            d = (error if p_share else y_block) - np.asarray(centre)[..., None]
            wd, w_error = (x if w_block is None else x * _doubles(w_block) for x in (d, error))
            sums = sums + np.array([sum_in_strips(wd), dot(wd, d), dot(w_error, error)])
    return _weight(y, w), _plain(sums[0]), _plain(sums[1]), _plain(sums[2])


def scatter_add(index: Array, values: Array | None, size: int) -> Array:
    """Sums of `values`, or counts if there are none, at each index in [0, size)."""
    weights = None if values is None else values.astype(np.float64, copy=False)
    return np.bincount(index.astype(np.intp, copy=False), weights, size).astype(float, copy=False)


def crossed_sums(
    first: Array, second: Array, shape: tuple[int, int], values: Array, mass: Array | None
) -> Array:
    """By two columns of codes, then by: the sum of `values`, of their squares, and of `mass`.

    No `mass` stands for ones.
    """
    index, size = first.astype(np.intp) * shape[1] + second, shape[0] * shape[1]
    sums = [scatter_add(index, x, size) for x in (values, values * values, mass)]
    return np.stack(sums, axis=-1).reshape(*shape, 3)


def scatter_max(index: Array, values: Array, size: int) -> Array:
    """The largest value at each index in [0, size), or -inf."""
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, index, values)
    return largest


def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    """The signed area under the points, whether `x` ever rises, and whether it ever falls."""
    with np.errstate(all="ignore"):
        widths, y = np.diff(_doubles(x)), _doubles(y)
        area = dot(widths, y[1:] + y[:-1]) / 2
    return float(area), widths.max(initial=0) > 0, widths.min(initial=0) < 0
