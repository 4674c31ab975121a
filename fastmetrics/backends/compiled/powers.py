"""Sums of powers of values and weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.grouped import index_at
from fastmetrics.backends.compiled.intrinsics import add, choose, double
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.records import Array, Term
from fastmetrics.backends.vectorised.powers import VALUE_POWER


@lru_cache(maxsize=256)
def _values_kernel(function: Callable[..., Any]) -> Any:
    term = inlined(function)

    def values(y: Array, p: Array, a: float, out: Out) -> None:
        for i in range(len(out)):
            out[i] = term(double(y[i]), double(p[i]), a)

    return kernel(values, Term(function))


def term_values(term: Term, y: Array, p: Array) -> Array:
    out = np.empty(len(y))
    _values_kernel(term.function)(native(y), native(p), term.parameter, out)
    return out


@kernel
def _unweighted(values: Array, centre: float) -> tuple[float, ...]:
    first = second = third = fourth = 0.0
    for i in range(len(values)):
        d = values[i] - centre
        square = d * d
        first, second = add(first, d), add(second, square)
        third, fourth = add(third, square * d), add(fourth, square * square)
    return float(len(values)), first, second, third, fourth


@kernel
def _weighted(values: Array, w: Array, centre: float) -> tuple[float, ...]:
    n = a0 = a1 = b0 = b1 = b2 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = d4 = 0.0
    for i in range(len(values)):
        u = w[i]
        v = choose(u > 0, u * (values[i] - centre), 0.0)
        uu, uv, vv = u * u, u * v, v * v
        n, a0, a1 = add(n, choose(u > 0, 1.0, 0.0)), add(a0, u), add(a1, v)
        b0, b1, b2 = add(b0, uu), add(b1, uv), add(b2, vv)
        c0, c1, c2, c3 = add(c0, uu * u), add(c1, uu * v), add(c2, vv * u), add(c3, vv * v)
        d0, d1, d2 = add(d0, uu * uu), add(d1, uu * uv), add(d2, uu * vv)
        d3, d4 = add(d3, uv * vv), add(d4, vv * vv)
    return n, a0, a1, b0, b1, b2, c0, c1, c2, c3, d0, d1, d2, d3, d4


@kernel
def _grouped(values: Array, w: Any, group: Array, out: Out) -> None:
    """A group's row of `out` has its sums and then its centre, so that they share cache lines."""
    for i in range(len(values)):
        sums = out[index_at(group, i, len(out))]
        if w is None:
            if sums[0] == 0:
                sums[5] = values[i]
            d = values[i] - sums[5]
            for j, power in enumerate((1.0, d, d * d, d * d * d, (d * d) * (d * d))):
                sums[j] += power
        elif w[i] > 0:
            if sums[0] == 0:
                sums[15] = values[i]
            u, v = w[i], w[i] * (values[i] - sums[15])
            uu, uv, vv = u * u, u * v, v * v
            lower = (1.0, u, v, uu, uv, vv, uu * u, uu * v, vv * u, vv * v)
            for j, power in enumerate((*lower, uu * uu, uu * uv, uu * vv, uv * vv, vv * vv)):
                sums[j] += power


def power_sums(
    values: Array, w: Array | None, group: Array | None, n_groups: int
) -> tuple[Array, Array]:
    values, weights = doubles(values), doubles(w)
    if group is not None:
        out = np.zeros((n_groups, 6 if w is None else 16))
        _grouped(values, weights, indices(group), out)
    elif w is None:
        out = np.array([[*_unweighted(values, values[0]), values[0]]])
    else:
        first = 0 if w[0] else np.argmax(w > 0)
        centre = values[first] if w[first] else 0.0
        out = np.array([[*_weighted(values, weights, centre), centre]])
    return out[:, -1].copy(), out[:, VALUE_POWER] if w is None else out[:, :-1].copy()
