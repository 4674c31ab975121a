"""One value for each row of a score matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, double, larger, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.compiled.packed_rows import FLOATS
from fastmetrics.backends.compiled.strips import after_strip, collector, partial_sums
from fastmetrics.backends.datatypes import NARROW_ROW, SUM_WIDTH, Array, Reduction, Term
from fastmetrics.backends.vectorised import rowwise as vectorised

_INFINITY = np.float32(np.inf)  # which does not widen the scores that it is compared with


@inlined
def _truth_at(y: Array, row: int, column: Any) -> float:
    """An entry of a matrix, or the column's distance from the one that a vector names."""
    if y.ndim == 1:
        return double(np.int64(column) - y[row])
    return double(y[row, column])


@inlined
def _reference_at(y: Array, p: Array, reference: Array, row: int) -> float:
    if y.ndim == 1:
        return double(p[row, min(unsigned(y[row]), unsigned(p.shape[1] - 1))])
    return reference[row]


@cache
def _fold_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    """The loops around one term: for narrow matrices, and for wide ones."""
    term, combine, collect = inlined(function), reducer(reduce), collector(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def narrow(y: Array, p: Array, reference: Array, out: Out) -> None:
        values = partial_sums()
        for i in range(len(p)):
            total, own = identity, _reference_at(y, p, reference, i)
            if p.shape[1] < 8:
                for k in range(p.shape[1]):
                    total = combine(total, term(_truth_at(y, i, k), double(p[i, k]), own))
            else:  # apart from the adding, the terms vectorise
                for k in range(p.shape[1]):
                    values[k] = term(_truth_at(y, i, k), double(p[i, k]), own)
                for k in range(p.shape[1]):
                    total = combine(total, values[k])
            out[i] = total + 0.0

    def wide(y: Array, p: Array, reference: Array, out: Out) -> None:
        partial, n = partial_sums(), p.shape[1]
        for i in range(len(p)):
            total, own = identity, _reference_at(y, p, reference, i)
            for start in range(0, n, SUM_WIDTH):
                for j in range(min(SUM_WIDTH, n - start)):
                    k = unsigned(start + j)
                    value = term(_truth_at(y, i, k), double(p[i, k]), own)
                    total = collect(total, partial, j, value)
                total = after_strip(total, partial, start, n)
            out[i] = total

    return kernel(narrow, captured), kernel(wide, captured)


def fold_rows(term: Term, y: Array, p: Array, reference: Array | None = None) -> Array:
    fold = _fold_kernels(term.function, term.reduce)[p.shape[1] > NARROW_ROW]
    out = np.zeros(len(p))
    truths = indices(y) if y.ndim == 1 else native(y)
    fold(truths, native(p), out if reference is None else doubles(reference), out)
    return out


@kernel
def _own_scores(y: Array, p: Array, out: Out) -> None:
    for i in range(len(p)):
        out[i] = _reference_at(y, p, out, i)


def own_scores(y: Array, p: Array) -> Array:
    if not p.flags.c_contiguous:  # a copy would cost more than the picking
        return vectorised.own_scores(y, p)
    out = np.empty(len(p))
    _own_scores(indices(y), native(p), out)
    return out


@kernel
def _gain_by_counting(
    gain: Array, score: Array, discounts: Array, cumulative: Array, out: Out
) -> None:
    for i in range(len(score)):
        total = 0.0
        for j in range(score.shape[1]):
            above = through = unsigned(0)
            own = score[i, j]
            for k in range(score.shape[1]):
                above += unsigned(score[i, k] > own)
                through += unsigned(score[i, k] >= own)
            shared = (cumulative[through] - cumulative[above]) / np.int64(through - above)
            alone = discounts[min(above, unsigned(len(discounts) - 1))]
            total += gain[i, j] * choose(through - above == 1, alone, shared)
        out[i] = total


def discounted_gain(gain: Array, score: Array, discounts: Array) -> Array:
    if score.shape[1] > vectorised.COUNTING_WIDTH:
        return vectorised.discounted_gain(gain, score, discounts)
    out = np.empty(len(score))
    cumulative = np.append(0.0, np.cumsum(discounts))
    _gain_by_counting(native(gain), native(score), discounts, cumulative, out)
    return out


@kernel
def _highest_columns(scores: Array, out: Out) -> bool:
    finite, width = True, scores.shape[1]
    for i in range(len(scores)):
        top, column = scores[i, 0], np.int32(0)
        if width <= 16:
            for j in range(width):
                finite &= abs(scores[i, j]) < _INFINITY
                column = choose(scores[i, j] > top, np.int32(j), column)
                top = larger(top, scores[i, j])
        else:  # two loops, since each vectorises
            for j in range(width):
                finite &= abs(scores[i, j]) < _INFINITY
                top = larger(top, scores[i, j])
            column = np.int32(width - 1)
            for j in range(width):
                column = min(column, choose(scores[i, j] == top, np.int32(j), np.int32(width)))
        out[i] = column
    return finite


def highest_columns(scores: Array) -> Array | None:
    if scores.dtype not in FLOATS:
        return vectorised.highest_columns(scores)
    out = np.empty(len(scores), np.int64)
    return out if _highest_columns(native(scores), out) else None
