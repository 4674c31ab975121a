"""Sums of powers of values and weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.grouped import index_at
from fastmetrics.backends.compiled.intrinsics import add, choose, double, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.datatypes import Array, Term
from fastmetrics.backends.vectorised.powers import VALUE_POWER

_BLOCK = 512  # rows at a time, whose values stay in the nearest cache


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


@inlined
def _add_unweighted(values: Array, centre: float, sums: Out) -> None:
    first = second = third = fourth = 0.0
    for i in range(len(values)):
        d = values[i] - centre
        square = d * d
        first, second = add(first, d), add(second, square)
        third, fourth = add(third, square * d), add(fourth, square * square)
    for j, total in enumerate((float(len(values)), first, second, third, fourth)):
        sums[j] += total


@inlined
def _add_weighted(values: Array, w: Array, centre: float, sums: Out) -> None:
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
    for j, total in enumerate((n, a0, a1, b0, b1, b2, c0, c1, c2, c3, d0, d1, d2, d3, d4)):
        sums[j] += total


@inlined
def _add_by_group(values: Array, w: Any, group: Array, start: int, out: Out) -> None:
    for i in range(len(values)):
        g = index_at(group, unsigned(start + i), len(out))
        if w is None:
            if out[g, 0] == 0:
                out[g, 5] = values[i]
            d = values[i] - out[g, 5]
            out[g, 0] += 1.0
            out[g, 1] += d
            out[g, 2] += d * d
            out[g, 3] += d * d * d
            out[g, 4] += (d * d) * (d * d)
        elif w[unsigned(start + i)] > 0:
            if out[g, 0] == 0:
                out[g, 15] = values[i]
            u = w[unsigned(start + i)]
            v = u * (values[i] - out[g, 15])
            uu, uv, vv = u * u, u * v, v * v
            for j, power in enumerate((1.0, u, v, uu, uv, vv, uu * u, uu * v, vv * u, vv * v)):
                out[g, j] += power
            for j, power in enumerate((uu * uu, uu * uv, uu * vv, uv * vv, vv * vv)):
                out[g, 10 + j] += power


@lru_cache(maxsize=256)
def _powers_kernel(function: Callable[..., Any]) -> Any:
    term = inlined(function)

    def powers(y: Array, p: Array, a: float, w: Any, group: Any, space: Out, out: Out) -> None:
        """A group's row of `out` has its sums and then its centre, so they share cache lines."""
        for start in range(0, len(y), _BLOCK):
            values = space[: min(_BLOCK, len(y) - start)]
            for i in range(len(values)):
                values[i] = term(double(y[unsigned(start + i)]), double(p[unsigned(start + i)]), a)
            if group is not None:
                _add_by_group(values, w, group, start, out)
            elif w is None:
                _add_unweighted(values, out[0, -1], out[0])
            else:
                _add_weighted(values, w[start:], out[0, -1], out[0])

    return kernel(powers, Term(function))


def power_sums(
    term: Term, y: Array, p: Array, w: Array | None, group: Array | None, n_groups: int
) -> tuple[Array, Array]:
    out = np.zeros((n_groups, 6 if w is None else 16))
    first = 0 if w is None or w[0] else int(np.argmax(w > 0))
    if group is None and (w is None or w[first]):
        out[0, -1:] = vectorised.term_values(term, y[first : first + 1], p[first : first + 1])
    rows = native(y), native(p), term.parameter, doubles(w), indices(group)
    _powers_kernel(term.function)(*rows, np.empty(_BLOCK), out)
    return out[:, -1].copy(), (out.T[VALUE_POWER] if w is None else out.T[:-1].copy()).T


@kernel
def _products(
    columns: Any, squared: Array, centre: Array, w: Any, group: Any, v: Out, out: Out
) -> None:
    """Row 0 of `v` has the weights, and its last row ones; the rest are features times weights."""
    n_rows, size = len(columns[0]), len(columns) + 1
    for start in range(0, n_rows, _BLOCK):
        n = min(_BLOCK, n_rows - start)
        for k in range(len(columns)):
            values, own, before = columns[k][start : start + n], v[k + 1], v[k]
            for i in range(n):
                g = 0 if group is None else np.int64(index_at(group, start + i, len(out)))
                own[i] = choose(squared[k], before[i] * before[i], values[i] - centre[g, k])
        if w is not None:
            for k in range(size):
                for i in range(n):
                    weight = w[unsigned(start + i)]
                    v[k, i] = choose(weight > 0, weight * (v[k, i] if k else 1.0), 0.0)
        for k in range(size + (w is not None)):
            for j in range(min(k + 1, size)):
                a, b, total = v[k], v[j], 0.0
                for i in range(n):
                    if group is None:
                        total = add(total, a[i] * b[i])
                    else:
                        out[index_at(group, unsigned(start + i), len(out)), k, j] += a[i] * b[i]
                out[0, k, j] += total


def product_sums(
    columns: Sequence[Array],
    squared: Array,
    centre: Array,
    w: Array | None,
    group: Array | None,
) -> Array:
    size, views = len(columns) + 1, tuple(doubles(x).view() for x in columns)
    for view in views:  # one type for all
        view.flags.writeable = False
    out, v = np.zeros((len(centre), size + 1, size)), np.ones((size + 1, _BLOCK))
    _products(views, squared, doubles(centre), doubles(w), indices(group), v, out)
    out[:, :size] += np.tril(out[:, :size], -1).transpose(0, 2, 1)
    if w is None:
        out[:, size] = out[:, 0]
    return out
