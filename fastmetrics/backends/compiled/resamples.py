"""Reductions under multiplicities. The inner loops run across lanes, so each is a vector step."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.compiled.intrinsics import choose, larger, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.draws import DRAWS_PER_WORD, FRACTION_BITS, FRACTION_MASK
from fastmetrics.backends.records import LANES, Array, Reduction, Step, Term

_fraction = inlined(draws.fraction)


@inlined
def _draw(counts: Array, size: Any, fraction: Any, n_draws: int) -> None:
    for _ in range(n_draws):
        scaled = fraction * size
        counts[(scaled >> FRACTION_BITS) * unsigned(LANES)] += 1
        fraction = scaled & FRACTION_MASK


@kernel
def _draw_counts(seeds: Array, n_draws: Array, edges: Array, counts: Out) -> None:
    for block in range(len(seeds)):
        cells = counts[edges[block] * LANES : edges[block + 1] * LANES]
        for i in range(len(cells)):
            cells[i] = 0
        size = unsigned(edges[block + 1] - edges[block])
        for lane in range(LANES):
            seed, column = seeds[block, lane], cells[lane:]
            n_words, rest = divmod(n_draws[block, lane], DRAWS_PER_WORD)
            for k in range(n_words):
                _draw(column, size, _fraction(seed, unsigned(k)), DRAWS_PER_WORD)
            _draw(column, size, _fraction(seed, unsigned(n_words)), rest)


def draw_counts(seeds: Array, n_draws: Array, edges: Array) -> Array:
    counts = np.empty((edges[-1], LANES), np.uint8)
    _draw_counts(seeds, np.ascontiguousarray(n_draws), edges, counts.ravel())
    return counts


@inlined
def _index_at(index: Array | None, i: int, otherwise: int) -> Any:
    return unsigned(otherwise) if index is None else unsigned(index[i])


@kernel
def _lane_sums(counts: Array, unit: Any, values: Any, cell: Any, n_rows: int, out: Out) -> None:
    for i in range(n_rows):
        times, sums, value = (
            counts[_index_at(unit, i, i)],
            out[_index_at(cell, i, 0)],
            weight_at(values, i),
        )
        for lane in range(len(times)):
            sums[lane] += choose(times[lane] > 0, np.int32(times[lane]) * value, 0.0)


def lane_sums(
    counts: Array, unit: Array | None, values: Array | None, cell: Array | None, n_cells: int
) -> Array:
    out = np.zeros((n_cells, LANES))
    n_rows = len(counts if unit is None else unit)
    _lane_sums(counts, indices(unit), doubles(values), indices(cell), n_rows, out)
    return out.T


@kernel
def _lane_max(counts: Array, unit: Any, values: Array, out: Out) -> None:
    for i in range(len(values)):
        times, value = counts[_index_at(unit, i, i)], values[i]
        for lane in range(len(times)):
            out[lane] = choose(times[lane] > 0, larger(out[lane], value), out[lane])


def lane_max(counts: Array, unit: Array | None, values: Array) -> Array:
    out = np.full(LANES, -np.inf)
    _lane_max(counts, indices(unit), doubles(values), out)
    return out


# The rows of the sweep's state: weight so far, weight before this tie, totals, and the result.
_TP, _FP, _TP0, _FP0, _POSITIVES, _NEGATIVES, _RESULT = range(0, 7 * LANES, LANES)


@cache
def _sweep_kernel(function: Callable[..., Any], reduce: Reduction) -> Any:
    term, combine = inlined(function), reducer(reduce)

    def lanes(
        counts: Array, unit: Array, score: Array, signed: Array, last: Array, a: float, s: Out
    ) -> None:
        for i in range(len(unit)):
            times, value = counts[unsigned(unit[i])], score[i]
            up, down = larger(signed[i], 0.0), larger(-signed[i], 0.0)
            if not last[i]:
                for k in range(LANES):
                    s[_TP + k] += np.int32(times[k]) * up
                    s[_FP + k] += np.int32(times[k]) * down
                continue
            for k in range(LANES):
                tp = s[_TP + k] + np.int32(times[k]) * up
                fp = s[_FP + k] + np.int32(times[k]) * down
                totals = s[_POSITIVES + k], s[_NEGATIVES + k]
                step = Step(value, s[_TP0 + k], s[_FP0 + k], tp, fp, totals[0], totals[1])
                s[_RESULT + k] = combine(s[_RESULT + k], term(step, a))
                s[_TP + k] = s[_TP0 + k] = tp
                s[_FP + k] = s[_FP0 + k] = fp

    return kernel(lanes, Term(function, reduce=reduce))


def lane_sweep(
    term: Term, counts: Array, unit: Array, score: Array, signed: Array, last: Array, totals: Array
) -> Array:
    state = np.zeros(7 * LANES)
    state[_POSITIVES:_RESULT], state[_RESULT:] = totals.T.ravel(), term.identity
    lanes = _sweep_kernel(term.function, term.reduce)
    lanes(counts, indices(unit), doubles(score), signed, last, term.parameter, state)
    return state[_RESULT:]
