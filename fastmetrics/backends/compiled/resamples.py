"""Reductions under multiplicities. The inner loops run across lanes, so each is a vector step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import (
    choose,
    larger,
    prefetch,
    reducer,
    unsigned,
)
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel
from fastmetrics.backends.compiled.lanes import add_counts, add_multiples, aligned, load, store
from fastmetrics.backends.compiled.strips import partial_sums
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.datatypes import LANES, Array, Reduction, Step, Term
from fastmetrics.backends.switching import LARGE_BYTES

_AHEAD = 24  # rows by which fetching a unit's counts runs ahead of using them


@inlined
def _unit_of(counts: Array, unit: Array | None, row: int) -> Any:
    if unit is None:
        return row
    return np.int64(min(unsigned(unit[row]), unsigned(len(counts) - 1)))


@kernel
def _lane_cells(counts: Array, unit: Any, values: Any, cell: Array, out: Out) -> None:
    for i in range(len(cell)):
        at = np.int64(min(unsigned(cell[i]), unsigned(len(out) - 1)))
        times, sums = load(counts, _unit_of(counts, unit, i)), load(out, at)
        if values is None:
            store(out, at, add_counts(sums, times))
        else:
            store(out, at, add_multiples(sums, times, values[i], False))


def lane_cells(
    counts: Array, unit: Array | None, values: Array | None, cell: Array, n_cells: int
) -> Array:
    are_small_counts = values is None and len(cell) < 1 << 23
    out = aligned(n_cells, np.int32 if are_small_counts else np.float64)
    _lane_cells(counts, indices(unit), doubles(values), indices(cell), out)
    if values is not None and np.isnan(out).any():  # an infinite value met a count of zero
        return vectorised.lane_cells(counts, unit, values, cell, n_cells)
    return out.T.astype(np.float64, copy=False)


@inlined
def _add_rows(
    counts: Array, unit: Any, a: Any, b: Any, c: Any, d: Any, fuse: bool, times: Out, out: Out
) -> None:
    total, of_a, of_b, of_c, of_d = (
        load(times, 0),
        load(out, 0),
        load(out, 1),
        load(out, 2),
        load(out, 3),
    )
    for i in range(len(counts) if unit is None else len(unit)):
        row = load(counts, _unit_of(counts, unit, i))
        total = add_counts(total, row)
        if a is not None:
            of_a = add_multiples(of_a, row, a[i], fuse)
        if b is not None:
            of_b = add_multiples(of_b, row, b[i], fuse)
        if c is not None:
            of_c = add_multiples(of_c, row, c[i], fuse)
        if d is not None:
            of_d = add_multiples(of_d, row, d[i], fuse)
    store(times, 0, total)
    for k, sums in enumerate((of_a, of_b, of_c, of_d)):
        store(out, k, sums)


@kernel
def _lane_sums(
    counts: Array, unit: Any, a: Any, b: Any, c: Any, d: Any, fuse: bool, times: Out, out: Out
) -> None:
    if fuse:
        _add_rows(counts, unit, a, b, c, d, True, times, out)
    else:
        _add_rows(counts, unit, a, b, c, d, False, times, out)


def lane_sums(counts: Array, unit: Array | None, columns: Sequence[Array | None]) -> Array:
    given = [doubles(x) for x in columns if x is not None]
    times, out = np.zeros((1, LANES), np.uint32), np.zeros((4, LANES))
    a, b, c, d = given + [None] * (4 - len(given))
    fuse = counts.nbytes >= LARGE_BYTES  # NumPy never serves these, so it need not match
    _lane_sums(counts, indices(unit), a, b, c, d, fuse, times, out)
    if np.isnan(out).any():
        return vectorised.lane_sums(counts, unit, columns)
    sums = iter(out)
    return np.array([times[0] if x is None else next(sums) for x in columns], float)


@kernel
def _lane_max(counts: Array, unit: Any, values: Array, cell: Array, out: Out) -> None:
    for i in range(len(values)):
        times, value = counts[_unit_of(counts, unit, i)], values[i]
        best = out[min(unsigned(cell[i]), unsigned(len(out) - 1))]
        for lane in range(len(times)):
            best[lane] = choose(times[lane] > 0, larger(best[lane], value), best[lane])


def lane_max(counts: Array, unit: Array | None, values: Array, cell: Array, n_cells: int) -> Array:
    out = np.full((n_cells, LANES), -np.inf)
    _lane_max(counts, indices(unit), doubles(values), indices(cell), out)
    return out.T


_TILE = 32  # rows whose steps are kept at once, in the nearest cache
# Where the totals and the result stand on the stack, so that LLVM can keep them in registers.
_POSITIVES, _NEGATIVES, _RESULT = range(0, 3 * LANES, LANES)


@cache
def _sweep_kernel(function: Callable[..., Any], reduce: Reduction) -> Any:
    term, combine = inlined(function), reducer(reduce)

    identity = Term(function, reduce=reduce).identity

    def lanes(
        counts: Array,
        unit: Array,
        score: Array,
        signed: Array,
        last: Array,
        ends: Array,
        totals: Array,
        a: float,
        scores: Out,
        s: Out,
        out: Out,
    ) -> None:
        """A tile's steps are first written out with no branch, since `last` is unpredictable.

        `s` has the running weights of positives and then of negatives, step by step.
        """
        start, held = 0, partial_sums()
        for group in range(len(ends)):
            for k in range(LANES):
                held[_POSITIVES + k], held[_NEGATIVES + k] = (
                    totals[group, 0, k],
                    totals[group, 1, k],
                )
                held[_RESULT + k], s[0, k], s[1, k] = identity, 0.0, 0.0
            tp = fp = load(s, 0)
            while start < ends[group]:
                stop, n_steps = min(start + _TILE, ends[group]), 0
                for i in range(unsigned(start), unsigned(stop)):
                    later = unit[min(i + unsigned(_AHEAD), unsigned(len(unit) - 1))]
                    prefetch(counts, later * LANES)
                    times = load(
                        counts, np.int64(min(unsigned(unit[i]), unsigned(len(counts) - 1)))
                    )
                    tp = add_multiples(tp, times, larger(signed[i], 0.0), False)
                    fp = add_multiples(fp, times, larger(-signed[i], 0.0), False)
                    store(s, 2 * n_steps + 2, tp)
                    store(s, 2 * n_steps + 3, fp)
                    scores[unsigned(n_steps)], n_steps = score[i], n_steps + last[i]
                for j in range(unsigned(n_steps)):
                    w, value = s[j + j :], scores[j]
                    for k in range(LANES):
                        whole = held[_POSITIVES + k], held[_NEGATIVES + k]
                        step = Step(value, w[0, k], w[1, k], w[2, k], w[3, k], whole[0], whole[1])
                        held[_RESULT + k] = combine(held[_RESULT + k], term(step, a))
                store(s, 0, load(s, 2 * n_steps))
                store(s, 1, load(s, 2 * n_steps + 1))
                start = stop
            for k in range(LANES):
                out[group, k] = held[_RESULT + k]

    return kernel(lanes, Term(function, reduce=reduce))


def lane_sweep(
    term: Term,
    counts: Array,
    unit: Array,
    score: Array,
    signed: Array,
    last: Array,
    ends: Array,
    totals: Array,
) -> Array:
    out = np.empty((len(ends), LANES))
    space = np.empty(_TILE), aligned(2 * _TILE + 2, np.float64, None)
    rows = indices(unit), doubles(score), signed, last, ends
    lanes = _sweep_kernel(term.function, term.reduce)
    lanes(counts, *rows, doubles(totals.transpose(1, 2, 0)), term.parameter, *space, out)
    return out.T


@kernel
def _running_weights(times: Any, signed: Array, last: Array, out: Out) -> int:
    tp = fp = out[0, 0] = out[1, 0] = 0.0
    step = unsigned(1)
    for i in range(len(signed)):
        weight = signed[i] * weight_at(times, i)
        tp, fp = tp + larger(weight, 0.0), fp + larger(-weight, 0.0)
        out[0, step], out[1, step] = tp, fp
        step += unsigned(last[i])
    return np.int64(step)  # type: ignore[return-value]


def running_weights(times: Array | None, signed: Array, last: Array) -> tuple[Array, Array]:
    out = np.empty((2, len(signed) + 1))
    steps = _running_weights(times, signed, last, out)
    return out[0, :steps], out[1, :steps]
