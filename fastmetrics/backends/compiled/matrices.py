"""Reading a matrix in the order in which it lies, to add up each column as `strips` does.

By rows, a strip of every column is one stretch of memory, with a partial sum for each entry. By
columns, as in a data frame, each column is a stretch of one long vector.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from numpy.lib.stride_tricks import as_strided

from fastmetrics.backends.compiled.intrinsics import reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel, native
from fastmetrics.backends.compiled.strips import after_strip, partial_sums
from fastmetrics.backends.datatypes import SUM_BLOCK, SUM_WIDTH, Array, Reduction


def lies_by_column(values: Array) -> bool:
    return values.strides[0] == values.itemsize


def by_column(values: Array) -> tuple[Array, int]:
    """A vector in which column k starts at k times the step, and that step."""
    size, step = values.itemsize, values.strides[1]
    is_ready = lies_by_column(values) and native(first := values[:, 0]) is first
    if not (is_ready and step > 0 and step % size == 0):
        return native(values.T).ravel(), len(values)
    length = (values.shape[1] - 1) * (step // size) + len(values)
    return as_strided(values, (length,), (size,), writeable=False), step // size


def by_row(y: Array, p: Array, w: Array | None) -> tuple[Array, Array, Array | None]:
    """The entries of both matrices, and the weight of each."""
    return native(y).ravel(), native(p).ravel(), None if w is None else w.repeat(y.shape[1])


def strip_size(values: Array) -> int:
    """The entries in a strip. Fewer rows need fewer places, as zeros would change no sum."""
    return min(SUM_WIDTH, 1 << (len(values) - 1).bit_length()) * values.shape[1]


@kernel
def _total(values: Array) -> float:
    total, partial = 0.0, partial_sums()
    for start in range(0, len(values), SUM_WIDTH):
        for j in range(min(SUM_WIDTH, len(values) - start)):
            partial[j] += values[unsigned(start + j)]
        total = after_strip(total, partial, start, len(values))
    return total


def total_weight(n_rows: int, w: Array | None) -> float:
    return float(n_rows) if w is None else _total(w)


@inlined
def ends_block(stop: int, n: int, width: int) -> bool:
    return stop >= n or stop % (SUM_BLOCK * width) == 0


@cache
def drainer(reduce: Reduction) -> Callable[..., Any]:
    """What adds a strip's partial sums into the columns' totals, and clears them."""
    combine = reducer(reduce)

    def drain(partial: Out, totals: Out, identity: float) -> None:
        size = len(partial)
        while size > len(totals):
            size //= 2
            lower, upper = partial[:size], partial[size:]
            for j in range(unsigned(size)):
                lower[j], upper[j] = combine(lower[j], upper[j]), identity
        for k in range(len(totals)):
            totals[k], partial[k] = combine(totals[k], partial[k]), identity

    drain.__qualname__ = f"drain_{reduce}"
    return inlined(drain)
