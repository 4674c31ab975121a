"""Sums by group, straight from the rows.

While rows come in runs of one group, its sums stay in registers. Otherwise they go back to memory
after every row, which spares a branch that could not be predicted. The order of adding is the same.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, double, prefetch, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.compiled.strips import partial_sums
from fastmetrics.backends.compiled.sums import is_within, weight_at
from fastmetrics.backends.datatypes import SUM_WIDTH, Array, Limits, Reduction, Term

_AHEAD = 32  # rows by which fetching a group's sums runs ahead of adding to them
_IN_CACHE = 1 << 16  # sums; more than this are worth fetching ahead
_CLASS_CODES = frozenset(map(np.dtype, (np.bool_, np.int32, np.int64)))


@inlined
def index_at(codes: Array, i: Any, size: int) -> Any:
    return min(unsigned(codes[i]), unsigned(size - 1))


@inlined
def _is_scattered(group: Array, start: int) -> bool:
    """Whether the rows from `start` seem not to come in runs."""
    changes = 0
    for i in range(unsigned(start + 1), unsigned(min(start + 17, len(group)))):
        changes += group[i] != group[i - unsigned(1)]
    return changes > 2


@inlined
def _fetch_ahead(out: Array, group: Array, i: int) -> None:
    if out.size > _IN_CACHE:
        prefetch(out, group[unsigned(min(i + _AHEAD, len(group) - 1))] * out.shape[1])


@lru_cache(maxsize=256)
def _term_kernel(function: Callable[..., Any], reduce: Reduction) -> Any:
    term, combine, is_sum = inlined(function), reducer(reduce), reduce == "sum"
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def by_group(
        y: Array, p: Array, w: Any, group: Array, a: float, limits: Limits, out: Out
    ) -> bool:
        values, inside = partial_sums(), True
        for start in range(0, len(y), SUM_WIDTH):
            size = min(SUM_WIDTH, len(y) - start)
            for j in range(size):  # apart from the adding, this vectorises
                i = unsigned(start + j)
                truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, i)
                value = double(term(truth, prediction, a))
                inside &= is_within(truth, prediction, limits) & (is_sum | (value == value))
                values[j] = choose(w_i > 0, value * w_i if is_sum else value, identity)
            if _is_scattered(group, start):
                for j in range(size):
                    _fetch_ahead(out, group, start + j)
                    k = index_at(group, unsigned(start + j), len(out))
                    out[k, 0] = combine(out[k, 0], values[j])
                    out[k, 1] += weight_at(w, unsigned(start + j))
                continue
            j = 0
            while j < size:
                code = group[unsigned(start + j)]
                k = min(unsigned(code), unsigned(len(out) - 1))
                total, weight = out[k, 0], out[k, 1]
                while True:
                    total = combine(total, values[j])
                    weight += weight_at(w, unsigned(start + j))
                    j += 1
                    if j == size or group[unsigned(start + j)] != code:
                        break
                out[k, 0], out[k, 1] = total, weight
        return inside

    return kernel(by_group, captured)


def reduce_term_by_group(
    term: Term, y: Array, p: Array, w: Array | None, group: Array, n_groups: int, limits: Limits
) -> tuple[Array, Array] | None:
    out = np.zeros((n_groups, 2))
    if term.reduce == "max":
        out[:, 0] = term.identity
    rows = native(y), native(p), doubles(w), indices(group)
    inside = _term_kernel(term.function, term.reduce)(*rows, term.parameter, limits, out)
    return (out[:, 0], out[:, 1]) if inside else None


@kernel
def _centred(y: Array, p: Array, w: Any, group: Array, p_share: float, out: Out) -> None:
    for start in range(0, len(y), SUM_WIDTH):
        i, stop, scattered = start, min(start + SUM_WIDTH, len(y)), _is_scattered(group, start)
        while i < stop:
            _fetch_ahead(out, group, i)
            code = group[unsigned(i)]
            k = min(unsigned(code), unsigned(len(out) - 1))
            n_rows, centre, weight = out[k, 0], out[k, 1], out[k, 2]
            first, second, residual = out[k, 3], out[k, 4], out[k, 5]
            while True:
                truth, prediction = double(y[unsigned(i)]), double(p[unsigned(i)])
                w_i, error = weight_at(w, unsigned(i)), truth - prediction
                value = truth - p_share * prediction
                if centre != centre and w_i > 0:
                    centre = value
                d = choose(w_i > 0, value - centre, 0.0)
                n_rows, weight, first = n_rows + 1, weight + w_i, first + w_i * d
                second, residual = second + w_i * d * d, residual + w_i * error * error
                i += 1
                if scattered or i == stop or group[unsigned(i)] != code:
                    break
            out[k, 0], out[k, 1], out[k, 2] = n_rows, centre, weight
            out[k, 3], out[k, 4], out[k, 5] = first, second, residual


def centred_sums_by_group(
    y: Array, p: Array, w: Array | None, group: Array, centre: Array, p_share: float
) -> Array:
    out = np.zeros((len(centre), 6))
    out[:, 1] = centre
    _centred(native(y), native(p), doubles(w), indices(group), p_share, out)
    sums = out.T.copy()
    sums[1, np.isnan(sums[1])] = 0.0
    return sums


def _class_codes(codes: Array) -> Array:
    return native(codes, _CLASS_CODES, np.int32)


@kernel
def _class_sums(y: Array, p: Array, w: Any, group: Any, out: Out) -> None:
    """The last axis of `out` is FN, TP, FP, and a spare place that spares a branch."""
    for i in range(len(y)):
        if group is None and out.size > _IN_CACHE:
            ahead = unsigned(min(i + _AHEAD, len(y) - 1))
            prefetch(out, 4 * np.int64(y[ahead]))
            prefetch(out, 4 * np.int64(p[ahead]))
        k = unsigned(0) if group is None else index_at(group, i, len(out))
        truth, guess = index_at(y, i, out.shape[1]), index_at(p, i, out.shape[1])
        w_i, correct = 1 if w is None else w[i], unsigned(truth == guess)
        out[k, truth, correct] += w_i
        out[k, guess, correct + unsigned(2)] += w_i


@kernel
def _pair_sums(y: Array, p: Array, w: Any, group: Any, tables: Out) -> None:
    size, last = tables.shape[1], len(y) - 1
    for i in range(len(y)):
        if group is None and tables.size > _IN_CACHE:
            ahead = unsigned(min(i + _AHEAD, last))
            prefetch(tables, np.int64(y[ahead]) * size + np.int64(p[ahead]))
        k = unsigned(0) if group is None else index_at(group, i, len(tables))
        tables[k, index_at(y, i, size), index_at(p, i, size)] += 1 if w is None else w[i]


def _tables(y: Array, p: Array, w: Any, group: Any, n_groups: int, n_classes: int) -> Array:
    tables = np.zeros((n_groups, n_classes, n_classes), np.int64 if w is None else np.float64)
    _pair_sums(_class_codes(y), _class_codes(p), doubles(w), indices(group), tables)
    return tables


def pair_sums(y: Array, p: Array, w: Array | None, n_classes: int) -> Array:
    return _tables(y, p, w, None, 1, n_classes)[0]


def class_sums(
    y: Array, p: Array, w: Array | None, group: Array | None, n_groups: int, n_classes: int
) -> Array:
    if w is None and len(y) > 16 * max(n_groups * n_classes**2, 1024):  # one step a row, not two
        tables = _tables(y, p, None, group, n_groups, n_classes)
        tp = tables.diagonal(axis1=1, axis2=2)
        return np.array([tp, tables.sum(1) - tp, tables.sum(2) - tp], np.float64)
    out = np.zeros((n_groups, n_classes, 4), np.int64 if w is None else np.float64)
    _class_sums(_class_codes(y), _class_codes(p), doubles(w), indices(group), out)
    return np.array([out[..., 1], out[..., 2], out[..., 0]], np.float64)
