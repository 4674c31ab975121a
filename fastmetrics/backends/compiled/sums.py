"""Sums and maxima over rows, with the input checks inside the same pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, double, larger, reducer, unsigned
from fastmetrics.backends.compiled.jit import (
    Out,
    doubles,
    indices,
    inlined,
    kernel,
    native,
    users_scalar,
)
from fastmetrics.backends.records import Array, Limits, Numeric, Reduction, Term

# Summing block by block bounds the rounding error, and keeps a block of every column in cache.
_BLOCK = 2048
_ADDENDS = frozenset(map(np.dtype, (np.float64, np.bool_)))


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


@lru_cache(maxsize=256)
def term_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    """The loops around one term: for vectors, and for the columns of matrices."""
    term, combine, is_sum = inlined(function), reducer(reduce), reduce == "sum"
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def block(y: Array, p: Array, w: Any, start: int, a: float, limits: Limits) -> tuple[Any, ...]:
        total, weight, inside = identity, 0.0, True
        for i in range(len(y)):
            truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, unsigned(start + i))
            inside &= (truth >= limits[0]) & (truth <= limits[1])
            inside &= (prediction >= limits[2]) & (prediction <= limits[3])
            value = double(term(truth, prediction, a))
            if not is_sum:
                inside &= value == value  # a sum carries NaN along; a maximum would lose it
            value = choose(w_i > 0, value * w_i if is_sum else value, identity)
            total = combine(total, value)
            if w is not None:
                weight = add(weight, w_i)
        return total, weight if w is not None else float(len(y)), inside

    reduce_block = inlined(block, captured)

    def vector(y: Array, p: Array, w: Any, a: float, limits: Limits) -> tuple[Any, ...]:
        total, weight, inside = identity, 0.0, True
        for start in range(0, len(y), _BLOCK):
            stop = start + _BLOCK
            part = reduce_block(y[start:stop], p[start:stop], w, start, a, limits)
            total, weight, inside = combine(total, part[0]), weight + part[1], inside & part[2]
        return total, weight, inside

    def columns(
        y: Array, p: Array, w: Any, a: float, limits: Limits, copies: Out, out: Out
    ) -> tuple[Any, ...]:
        weight, inside = 0.0, True
        for start in range(0, len(y), _BLOCK):
            size = min(_BLOCK, len(y) - start)
            y_copy, p_copy = copies[0, :size], copies[1, :size]
            for k in range(len(out)):
                for i in range(size):  # only a contiguous loop vectorises
                    y_copy[i], p_copy[i] = y[unsigned(start + i), k], p[unsigned(start + i), k]
                part = reduce_block(y_copy, p_copy, w, start, a, limits)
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
    weight, inside = columns(native(y), native(p), w, parameter, limits, np.empty((2, _BLOCK)), out)
    return out, weight, inside


def as_term(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if (scalar := users_scalar(function)) is None:
        return None
    return lambda y, p, parameter: scalar(y, p)


@inlined
def _centred_block(
    y: Array, p: Array, w: Any, start: int, centre: float, p_share: float
) -> tuple[float, float, float, float]:
    weight = first = second = residual = 0.0
    for i in range(unsigned(start), unsigned(min(start + _BLOCK, len(y)))):
        truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, i)
        error, d = truth - prediction, truth - p_share * prediction - centre
        first, second = add(first, w_i * d), add(second, w_i * d * d)
        residual = add(residual, w_i * error * error)
        if w is not None:
            weight = add(weight, w_i)
    return weight if w is not None else float(min(_BLOCK, len(y) - start)), first, second, residual


@kernel
def _centred_vector(y: Array, p: Array, w: Any, centre: float, p_share: float) -> tuple[Any, ...]:
    sums = (0.0, 0.0, 0.0, 0.0)
    for start in range(0, len(y), _BLOCK):
        part = _centred_block(y, p, w, start, centre, p_share)
        sums = (sums[0] + part[0], sums[1] + part[1], sums[2] + part[2], sums[3] + part[3])
    return sums


@kernel
def _centred_columns(y: Array, p: Array, w: Any, centre: Array, p_share: float, out: Out) -> None:
    for start in range(0, len(y), _BLOCK):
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
def _scatter_add(index: Array, values: Any, out: Out) -> None:
    for i in range(len(index)):
        out[unsigned(index[i])] += weight_at(values, i)


def scatter_add(index: Array, values: Array | None, size: int) -> Array:
    out = np.zeros(size)
    _scatter_add(indices(index), None if values is None else native(values, _ADDENDS), out)
    return out


@kernel
def _scatter_max(index: Array, values: Array, out: Out) -> None:
    for i in range(len(index)):
        out[unsigned(index[i])] = larger(out[unsigned(index[i])], values[i])


def scatter_max(index: Array, values: Array, size: int) -> Array:
    out = np.full(size, -np.inf)
    _scatter_max(indices(index), doubles(values), out)
    return out


@kernel
def _trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    area, rises, falls = 0.0, False, False
    for i in range(len(x) - 1):
        width = x[unsigned(i + 1)] - x[i]
        area = add(area, width * (y[unsigned(i + 1)] + y[i]))
        rises, falls = rises | (width > 0), falls | (width < 0)
    return area / 2, rises, falls


def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    return _trapezoids(doubles(x), doubles(y))
