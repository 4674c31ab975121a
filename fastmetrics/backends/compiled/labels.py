"""Finding and counting labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, kernel, native
from fastmetrics.backends.compiled.strips import drained, partial_sums
from fastmetrics.backends.datatypes import SUM_BLOCK, SUM_WIDTH, Array
from fastmetrics.backends.vectorised import labels as vectorised

LABEL_TYPES = frozenset(map(np.dtype, ("?", "i1", "u1", "i4", "i8", "f4", "f8")))
_BYTES, _NO_BOOLEAN = {0: np.uint8(0), 1: np.uint8(1)}, np.uint8(2)


@kernel
def _first_two(values: Array) -> tuple[Any, Any]:
    for i in range(len(values) - 1, 0, -1):  # from the far end, for rows in label order
        if values[i] != values[0]:
            return values[0], values[i]
    return values[0], values[0]


def first_two(values: Array) -> tuple[Any, Any]:
    flags = values.flags
    if values.dtype in LABEL_TYPES and flags.c_contiguous and flags.aligned:
        return _first_two(values)
    return vectorised.first_two(values)


@kernel
def _mark(values: Array, negative: Any, positive: Any, out: Out) -> bool:
    known = True
    for i in range(len(values)):
        out[i] = values[i] == positive
        known &= (values[i] == positive) | (values[i] == negative)
    return known


def comparable_with(values: Array, negative: Any, positive: Any) -> tuple[Any, Any]:
    """Two labels in the one type that kernels compare these values with."""
    if values.dtype.kind == "f":
        return float(negative), float(positive)
    if values.dtype.kind == "b":  # as bytes, eight times as many comparisons fit a vector
        return _BYTES.get(negative, _NO_BOOLEAN), _BYTES.get(positive, _NO_BOOLEAN)
    return int(negative), int(positive)


def mark(values: Array, negative: Any, positive: Any) -> Array | None:
    dtype = values.dtype
    if dtype.kind == "b" and positive == 1 and negative == 0:
        return values
    if dtype not in LABEL_TYPES:
        return vectorised.mark(values, negative, positive)
    out = np.empty(len(values), np.bool_)
    known = _mark(native(values, LABEL_TYPES), *comparable_with(values, negative, positive), out)
    return out if known else None


@kernel
def _count(y: Array, p: Array, y_pair: Any, p_pair: Any) -> tuple[Any, ...]:
    tp = actual = flagged = 0
    for start in range(0, len(y), 8192):
        # Narrow counters put four times as many rows in a vector.
        both = ys = ps = np.uint16(0)
        known = True
        for i in range(unsigned(start), unsigned(min(start + 8192, len(y)))):
            a, b = y[i] == y_pair[1], p[i] == p_pair[1]
            known &= (a | (y[i] == y_pair[0])) & (b | (p[i] == p_pair[0]))
            both, ys, ps = np.uint16(both + (a & b)), np.uint16(ys + a), np.uint16(ps + b)
        if not known:
            return -1.0, 0.0, 0.0, 0.0
        tp, actual, flagged = tp + both, actual + ys, flagged + ps  # type: ignore[assignment]
    return float(tp), float(flagged - tp), float(actual - tp), float(len(y) - actual - flagged + tp)


@kernel
def _weigh(y: Array, p: Array, w: Array, y_pair: Any, p_pair: Any) -> tuple[Any, ...]:
    tp = fp = fn = tn = 0.0
    tps, fps, fns, tns = partial_sums(), partial_sums(), partial_sums(), partial_sums()
    for block in range(0, len(y), SUM_BLOCK):
        for start in range(block, min(block + SUM_BLOCK, len(y)), SUM_WIDTH):
            for j in range(min(SUM_WIDTH, len(y) - start)):
                i = unsigned(start + j)
                a, b = y[i] == y_pair[1], p[i] == p_pair[1]
                positive, negative = choose(a, w[i], 0.0), choose(a, 0.0, w[i])
                tps[j] += choose(b, positive, 0.0)
                fns[j] += choose(b, 0.0, positive)
                fps[j] += choose(b, negative, 0.0)
                tns[j] += choose(b, 0.0, negative)
        tp, fp, fn, tn = tp + drained(tps), fp + drained(fps), fn + drained(fns), tn + drained(tns)
    return tp, fp, fn, tn


def count_binary(y: Array, p: Array, w: Array | None, pair: Any = (False, True)) -> Any:
    if not (y.dtype in LABEL_TYPES and p.dtype in LABEL_TYPES):
        return vectorised.count_binary(y, p, w, pair)
    y, p, pairs = (
        native(y, LABEL_TYPES),
        native(p, LABEL_TYPES),
        (comparable_with(y, *pair), comparable_with(p, *pair)),
    )
    counts = _count(y, p, *pairs)
    if counts[0] < 0:
        return None
    return counts, counts if w is None else _weigh(y, p, doubles(w), *pairs)


@kernel
def _count_below(values: Array, edges: Array, out: Out) -> None:
    for start in range(0, len(values), 2048):
        block, counts = values[start : start + 2048], out[start : start + 2048]
        for edge in edges:
            for i in range(len(block)):
                counts[i] += edge < block[i]


def bin_of(values: Array, edges: Array) -> Array:
    if len(edges) > 200:
        return vectorised.bin_of(values, edges)
    out = np.zeros(len(values), np.int32)
    _count_below(native(values), doubles(edges), out)
    return out


@kernel
def _merge_rows(
    y_ends: Array, y_columns: Array, y: Array, p_ends: Array, p_columns: Array, p: Array, out: Out
) -> int:
    i = j = found = unsigned(0)
    last_i, last_j, beyond = unsigned(len(y) - 1), unsigned(len(p) - 1), np.int64(2**62)
    for row in range(len(y_ends) - 1):
        y_end, p_end = unsigned(y_ends[row + 1]), unsigned(p_ends[row + 1])
        while ((i < y_end) | (j < p_end)) & (found < unsigned(out.shape[1])):
            at_y, at_p = min(i, last_i), min(j, last_j)
            a, b = (
                choose(i < y_end, y_columns[at_y], beyond),
                choose(j < p_end, p_columns[at_p], beyond),
            )
            out[0, found], out[1, found] = row, min(a, b)
            out[2, found] = ((a <= b) & y[at_y]) + 2 * ((b <= a) & p[at_p])
            i, j, found = i + unsigned(a <= b), j + unsigned(b <= a), found + unsigned(1)
    return np.int64(found)  # type: ignore[return-value]


def sparse_outcomes(y: Any, p: Any) -> tuple[Array, Array, Array]:
    if not (y.nnz and p.nnz) or max(y.shape) >= 2**29:
        return vectorised.sparse_outcomes(y, p)
    out = np.empty((3, y.nnz + p.nnz), np.int32)
    y_arrays = indices(y.indptr), indices(y.indices), native(y.data)
    found = _merge_rows(*y_arrays, indices(p.indptr), indices(p.indices), native(p.data), out)
    return out[0, :found], out[1, :found], out[2, :found]
