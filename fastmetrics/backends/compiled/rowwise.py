"""One value for each row of a score matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, double, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.records import Array, Reduction, Term
from fastmetrics.backends.vectorised import rowwise as vectorised

# Up to this many columns, counting the higher scores of each is faster than sorting the row.
_COUNTING_WIDTH = 192


@cache
def _fold_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    term, combine = inlined(function), reducer(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def fold_around(y: Array, p: Array, out: Out) -> None:
        for i in range(len(p)):
            total, own = identity, double(p[i, unsigned(y[i])])
            for j in range(p.shape[1]):
                total = combine(total, term(float(j - y[i]), double(p[i, j]), own))
            out[i] = total

    def fold_pairs(y: Array, p: Array, reference: Array, out: Out) -> None:
        for i in range(len(p)):
            total = identity
            for j in range(p.shape[1]):
                total = combine(total, term(double(y[i, j]), double(p[i, j]), reference[i]))
            out[i] = total

    return kernel(fold_around, captured), kernel(fold_pairs, captured)


def fold_rows(term: Term, y: Array, p: Array, reference: Array | None = None) -> Array:
    around, pairs = _fold_kernels(term.function, term.reduce)
    out = np.zeros(len(p))
    if y.ndim == 1:
        around(indices(y), native(p), out)
    else:
        pairs(native(y), native(p), out if reference is None else doubles(reference), out)
    return out


@kernel
def _gain_by_counting(
    gain: Array, score: Array, discounts: Array, cumulative: Array, out: Out
) -> None:
    for i in range(len(score)):
        total = 0.0
        for j in range(score.shape[1]):
            above = through = unsigned(0)
            for k in range(score.shape[1]):
                above += unsigned(score[i, k] > score[i, j])
                through += unsigned(score[i, k] >= score[i, j])
            shared = (cumulative[through] - cumulative[above]) / np.int64(through - above)
            total += gain[i, j] * choose(through - above == 1, discounts[above], shared)
        out[i] = total


def discounted_gain(gain: Array, score: Array, discounts: Array) -> Array:
    if score.shape[1] > _COUNTING_WIDTH:
        return vectorised.discounted_gain(gain, score, discounts)
    out = np.empty(len(score))
    cumulative = np.append(0.0, np.cumsum(discounts))
    _gain_by_counting(native(gain), native(score), discounts, cumulative, out)
    return out
