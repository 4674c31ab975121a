"""Sums and maxima over rows, with the input checks inside the same pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, double, larger, reducer, unsigned
from fastmetrics.backends.compiled.jit import (
    Out,
    doubles,
    indices,
    inlined,
    kernel,
    native,
    users_scalar,
)
from fastmetrics.backends.compiled.strips import after_strip, collector, drained, partial_sums
from fastmetrics.backends.datatypes import (
    SUM_BLOCK,
    SUM_WIDTH,
    Array,
    Limits,
    Numeric,
    Reduction,
    Term,
)

_ADDENDS = frozenset(map(np.dtype, (np.float64, np.bool_)))
_CROSSED_CODES = frozenset(map(np.dtype, (np.uint8, np.int32, np.int64)))


@kernel
def _within(values: Array, low: float, high: float) -> bool:
    inside = True
    for i in range(len(values)):
        inside &= (values[i] >= low) & (values[i] <= high)
    return inside


def within(values: Array, low: float, high: float) -> bool:
    if values.ndim > 1:
        values = values.ravel(order="K")
    return _within(native(values), low, high)


@inlined
def weight_at(w: Array | None, i: Any) -> float:
    return 1.0 if w is None else double(w[i])


@inlined
def is_within(y: float, p: float, limits: Limits) -> bool:
    return (y >= limits[0]) & (y <= limits[1]) & (p >= limits[2]) & (p <= limits[3])


@lru_cache(maxsize=256)
def term_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    """The loops around one term: for vectors, and for the columns of matrices."""
    term, is_sum = inlined(function), reduce == "sum"
    combine, collect = reducer(reduce), collector(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def rows(y: Array, p: Array, w: Any, first: int, a: float, limits: Limits) -> tuple[Any, ...]:
        total, weight, inside, n = identity, 0.0, True, len(y)
        values, weights = partial_sums(), partial_sums()
        for start in range(0, n, SUM_WIDTH):
            for j in range(min(SUM_WIDTH, n - start)):
                i = unsigned(start + j)
                truth, prediction = double(y[i]), double(p[i])
                w_i = weight_at(w, unsigned(first) + i)
                inside &= is_within(truth, prediction, limits)
                value = double(term(truth, prediction, a))
                if not is_sum:
                    inside &= value == value  # a sum carries NaN along; a maximum would lose it
                value = choose(w_i > 0, value * w_i if is_sum else value, identity)
                total = collect(total, values, j, value)
                if w is not None:
                    weights[j] += w_i
            total = after_strip(total, values, start, n)
            if w is not None:
                weight = after_strip(weight, weights, start, n)
        return total, weight if w is not None else float(n), inside

    reduce_rows = inlined(rows, captured)

    def vector(y: Array, p: Array, w: Any, a: float, limits: Limits) -> tuple[Any, ...]:
        return reduce_rows(y, p, w, 0, a, limits)

    def columns(
        y: Array, p: Array, w: Any, a: float, limits: Limits, copies: Out, out: Out
    ) -> tuple[Any, ...]:
        weight, inside = 0.0, True
        for start in range(0, len(y), SUM_BLOCK):  # a block of every column stays in cache
            size = min(SUM_BLOCK, len(y) - start)
            y_copy, p_copy = copies[0, :size], copies[1, :size]
            for k in range(len(out)):
                for i in range(size):  # only a contiguous loop vectorises
                    y_copy[i], p_copy[i] = y[unsigned(start + i), k], p[unsigned(start + i), k]
                part = reduce_rows(y_copy, p_copy, w, start, a, limits)
                out[k], inside = combine(out[k], part[0]), inside & part[2]
            weight += part[1]
        return weight, inside

    return kernel(vector, captured), kernel(columns, captured)


def reduce_term(
    term: Term, y: Array, p: Array, w: Array | None, limits: Limits
) -> tuple[Numeric, float, bool]:
    function, parameter, reduce = term
    vector, columns = term_kernels(function, reduce)
    w = w if w is None else doubles(w)
    if y.ndim == 1:
        return vector(native(y), native(p), w, parameter, limits)
    if y.flags.f_contiguous or y.strides[0] == y.itemsize:  # a data frame: columns are vectors
        parts = [reduce_term(term, *pair, w, limits) for pair in zip(y.T, p.T, strict=True)]
        return np.array([part[0] for part in parts]), parts[0][1], all(part[2] for part in parts)
    out = np.full(y.shape[1], term.identity)
    copies = np.empty((2, SUM_BLOCK))
    weight, inside = columns(native(y), native(p), w, parameter, limits, copies, out)
    return out, weight, inside


def as_term(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if (scalar := users_scalar(function)) is None:
        return None
    return lambda y, p, parameter: scalar(y, p)


@inlined
def _centred_block(
    y: Array, p: Array, w: Any, block: int, centre: float, p_share: float
) -> tuple[float, float, float, float]:
    weights, firsts, seconds = partial_sums(), partial_sums(), partial_sums()
    residuals, stop = partial_sums(), min(block + SUM_BLOCK, len(y))
    for start in range(block, stop, SUM_WIDTH):
        for j in range(min(SUM_WIDTH, stop - start)):
            i = unsigned(start + j)
            truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, i)
            error, d = truth - prediction, truth - p_share * prediction - centre
            firsts[j] += w_i * d
            seconds[j] += w_i * d * d
            residuals[j] += w_i * error * error
            if w is not None:
                weights[j] += w_i
    weight = drained(weights) if w is not None else float(stop - block)
    return weight, drained(firsts), drained(seconds), drained(residuals)


@kernel
def _centred_vector(y: Array, p: Array, w: Any, centre: float, p_share: float) -> tuple[Any, ...]:
    sums = (0.0, 0.0, 0.0, 0.0)
    for start in range(0, len(y), SUM_BLOCK):
        part = _centred_block(y, p, w, start, centre, p_share)
        sums = (sums[0] + part[0], sums[1] + part[1], sums[2] + part[2], sums[3] + part[3])
    return sums


@kernel
def _centred_columns(y: Array, p: Array, w: Any, centre: Array, p_share: float, out: Out) -> None:
    for start in range(0, len(y), SUM_BLOCK):
        for k in range(len(centre)):
            part = _centred_block(y[:, k], p[:, k], w, start, centre[k], p_share)
            for field in range(4):
                out[field, k] += part[field]


def centred_sums(
    y: Array, p: Array, w: Array | None, centre: Numeric, p_share: float
) -> tuple[float, Numeric, Numeric, Numeric]:
    w = w if w is None else doubles(w)
    if y.ndim == 1:
        return _centred_vector(native(y), native(p), w, centre, p_share)
    out = np.zeros((4, y.shape[1]))
    _centred_columns(native(y), native(p), w, doubles(centre), p_share, out)
    return out[0, 0], out[1], out[2], out[3]


@kernel
def add_at(index: Array, values: Any, out: Out) -> None:
    for i in range(len(index)):
        at = unsigned(index[i])
        if at < unsigned(len(out)):
            out[at] += 1 if values is None else values[i]


def scatter_add(index: Array, values: Array | None, size: int) -> Array:
    # Integers add sooner, which pays for converting them if there are many to each index.
    out = np.zeros(size, np.int64 if values is None and len(index) > 4 * size else np.float64)
    add_at(indices(index), None if values is None else native(values, _ADDENDS), out)
    return out.astype(np.float64, copy=False)


@kernel
def _crossed_sums(
    first: Array, second: Array, width: int, values: Array, mass: Any, out: Out
) -> None:
    for i in range(len(values)):
        at = unsigned(np.int64(first[i]) * width + np.int64(second[i]))
        if at < unsigned(len(out) >> 2):
            at, value = at << unsigned(2), values[i]
            out[at] += value
            out[at + unsigned(1)] += value * value
            out[at + unsigned(2)] += weight_at(mass, i)


def crossed_sums(
    first: Array, second: Array, shape: tuple[int, int], values: Array, mass: Array | None
) -> Array:
    out = np.zeros((*shape, 4))  # a fourth place keeps each cell within one cache line
    first, second = (native(x, _CROSSED_CODES, np.int32) for x in (first, second))
    mass = mass if mass is None else native(mass, _ADDENDS)
    _crossed_sums(first, second, shape[1], doubles(values), mass, out.ravel())
    return out[..., :3]


@kernel
def _scatter_max(index: Array, values: Array, out: Out) -> None:
    for i in range(len(index)):
        at = unsigned(index[i])
        if at < unsigned(len(out)):
            out[at] = larger(out[at], values[i])


def scatter_max(index: Array, values: Array, size: int) -> Array:
    out = np.full(size, -np.inf)
    _scatter_max(indices(index), doubles(values), out)
    return out


@kernel
def _trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    area, rises, falls, partial, n = 0.0, False, False, partial_sums(), len(x) - 1
    for start in range(0, n, SUM_WIDTH):
        for j in range(min(SUM_WIDTH, n - start)):
            left, right = unsigned(start + j), unsigned(start + j + 1)
            width = x[right] - x[left]
            partial[j] += width * (y[right] + y[left])
            rises, falls = rises | (width > 0), falls | (width < 0)
        area = after_strip(area, partial, start, n)
    return area / 2, rises, falls


def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    return _trapezoids(doubles(x), doubles(y))
