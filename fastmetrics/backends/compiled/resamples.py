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
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.datatypes import LANES, Array, Reduction, Step, Term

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
            store(out, at, add_multiples(sums, times, values[i]))


def lane_cells(
    counts: Array, unit: Array | None, values: Array | None, cell: Array, n_cells: int
) -> Array:
    are_small_counts = values is None and len(cell) < 1 << 23
    out = aligned(n_cells, np.int32 if are_small_counts else np.float64)
    _lane_cells(counts, indices(unit), doubles(values), indices(cell), out)
    if values is not None and np.isnan(out).any():  # an infinite value met a count of zero
        return vectorised.lane_cells(counts, unit, values, cell, n_cells)
    return out.T.astype(np.float64, copy=False)


@kernel
def _lane_sums(
    counts: Array, unit: Any, a: Any, b: Any, c: Any, d: Any, n_rows: int, times: Out, out: Out
) -> None:
    total, of_a, of_b, of_c, of_d = (
        load(times, 0),
        load(out, 0),
        load(out, 1),
        load(out, 2),
        load(out, 3),
    )
    for i in range(n_rows):
        row = load(counts, _unit_of(counts, unit, i))
        total = add_counts(total, row)
        if a is not None:
            of_a = add_multiples(of_a, row, a[i])
        if b is not None:
            of_b = add_multiples(of_b, row, b[i])
        if c is not None:
            of_c = add_multiples(of_c, row, c[i])
        if d is not None:
            of_d = add_multiples(of_d, row, d[i])
    store(times, 0, total)
    for k, sums in enumerate((of_a, of_b, of_c, of_d)):
        store(out, k, sums)


def lane_sums(counts: Array, unit: Array | None, columns: Sequence[Array | None]) -> Array:
    given = [doubles(x) for x in columns if x is not None]
    times, out = np.zeros((1, LANES), np.uint32), np.zeros((4, LANES))
    n_rows = len(counts if unit is None else unit)
    a, b, c, d = given + [None] * (4 - len(given))
    _lane_sums(counts, indices(unit), a, b, c, d, n_rows, times, out)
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


# The rows of the sweep's state: weight so far, weight before this tie, totals, and the result.
_TP, _FP, _TP0, _FP0, _POSITIVES, _NEGATIVES, _RESULT = range(0, 7 * LANES, LANES)


@cache
def _sweep_kernel(function: Callable[..., Any], reduce: Reduction) -> Any:
    term, combine = inlined(function), reducer(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def lanes(
        counts: Array,
        unit: Array,
        score: Array,
        signed: Array,
        last: Array,
        ends: Array,
        totals: Array,
        a: float,
        s: Out,
        out: Out,
    ) -> None:
        start = 0
        for group, end in enumerate(ends):
            for k in range(LANES):
                s[_TP + k] = s[_FP + k] = s[_TP0 + k] = s[_FP0 + k] = 0.0
                s[_POSITIVES + k], s[_NEGATIVES + k] = totals[group, 0, k], totals[group, 1, k]
                s[_RESULT + k] = identity
            for i in range(unsigned(start), unsigned(end)):
                prefetch(counts, unit[min(i + unsigned(_AHEAD), unsigned(len(unit) - 1))] * LANES)
                times, value = counts[min(unsigned(unit[i]), unsigned(len(counts) - 1))], score[i]
                up, down = larger(signed[i], 0.0), larger(-signed[i], 0.0)
                if not last[i]:
                    for k in range(LANES):
                        s[_TP + k] += np.int32(times[k]) * up
                        s[_FP + k] += np.int32(times[k]) * down
                    continue
                for k in range(LANES):
                    tp = s[_TP + k] + np.int32(times[k]) * up
                    fp = s[_FP + k] + np.int32(times[k]) * down
                    whole = s[_POSITIVES + k], s[_NEGATIVES + k]
                    step = Step(value, s[_TP0 + k], s[_FP0 + k], tp, fp, whole[0], whole[1])
                    s[_RESULT + k] = combine(s[_RESULT + k], term(step, a))
                    s[_TP + k] = s[_TP0 + k] = tp
                    s[_FP + k] = s[_FP0 + k] = fp
            for k in range(LANES):
                out[group, k] = s[_RESULT + k]
            start = end

    return kernel(lanes, captured)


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
    state, out = aligned(7, np.float64).ravel(), np.empty((len(ends), LANES))
    rows = indices(unit), doubles(score), signed, last, ends
    lanes = _sweep_kernel(term.function, term.reduce)
    lanes(counts, *rows, doubles(totals.transpose(1, 2, 0)), term.parameter, state, out)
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
