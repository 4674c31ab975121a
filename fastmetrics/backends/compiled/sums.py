"""Sums and maxima over rows, with the input checks inside the same pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled import matrices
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
from fastmetrics.backends.compiled.matrices import ends_block
from fastmetrics.backends.compiled.strips import after_strip, collector, partial_sums
from fastmetrics.backends.datatypes import (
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
def term_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any, Any]:
    """The loops around one term: for vectors, and for matrices that lie by column and by row."""
    term, is_sum = inlined(function), reduce == "sum"
    combine, collect, drain = reducer(reduce), collector(reduce), matrices.drainer(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def entry(y: Array, p: Array, w: Any, i: Any, a: float, limits: Limits) -> tuple[float, bool]:
        truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, i)
        value, inside = double(term(truth, prediction, a)), is_within(truth, prediction, limits)
        if not is_sum:
            inside &= value == value  # a sum carries NaN along; a maximum would lose it
        return choose(w_i > 0, value * w_i if is_sum else value, identity), inside

    addend = inlined(entry, captured)

    def vector(y: Array, p: Array, w: Any, a: float, limits: Limits) -> tuple[Any, ...]:
        total, weight, inside, n = identity, 0.0, True, len(y)
        values, weights = partial_sums(), partial_sums()
        for start in range(0, n, SUM_WIDTH):
            for j in range(min(SUM_WIDTH, n - start)):
                value, is_inside = addend(y, p, w, unsigned(start + j), a, limits)
                total, inside = collect(total, values, j, value), inside & is_inside
                if w is not None:
                    weights[j] += w[unsigned(start + j)]
            total = after_strip(total, values, start, n)
            if w is not None:
                weight = after_strip(weight, weights, start, n)
        return total, weight if w is not None else float(n), inside

    reduce_vector = inlined(vector, captured)

    def by_column(
        y: Array, y_step: int, p: Array, p_step: int, w: Any, a: float, limits: Limits, out: Out
    ) -> bool:
        inside, n = True, len(y) - (len(out) - 1) * y_step
        for k in range(len(out)):
            part = reduce_vector(y[k * y_step :][:n], p[k * p_step :][:n], w, a, limits)
            out[k], inside = part[0], inside & part[2]
        return inside

    def by_row(y: Array, p: Array, w: Any, a: float, limits: Limits, sums: Out, out: Out) -> bool:
        inside = True
        for start in range(0, len(y), len(sums)):
            for j in range(min(len(sums), len(y) - start)):
                value, is_inside = addend(y, p, w, unsigned(start + j), a, limits)
                sums[j], inside = combine(sums[j], value), inside & is_inside
            if ends_block(start + len(sums), len(y), len(out)):
                drain(sums, out, identity)
        return inside

    return kernel(vector, captured), kernel(by_column, captured), kernel(by_row, captured)


def reduce_term(
    term: Term, y: Array, p: Array, w: Array | None, limits: Limits
) -> tuple[Numeric, float, bool]:
    function, parameter, reduce = term
    vector, by_column, by_row = term_kernels(function, reduce)
    w = w if w is None else doubles(w)
    if y.ndim == 1:
        return vector(native(y), native(p), w, parameter, limits)
    out = np.full(y.shape[1], term.identity)
    if matrices.lies_by_column(y):
        columns = *matrices.by_column(y), *matrices.by_column(p), w
        inside = by_column(*columns, parameter, limits, out)
    else:
        sums = np.full(matrices.strip_size(y), term.identity)
        inside = by_row(*matrices.by_row(y, p, w), parameter, limits, sums, out)
    return out, matrices.total_weight(len(y), w), inside


def as_term(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if (scalar := users_scalar(function)) is None:
        return None
    return lambda y, p, parameter: scalar(y, p)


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
