"""Choosing cuts of the score axis from a sample, and finding the range of each score.

Range k holds `cuts[k-1] > score >= cuts[k]`. A cut is a score, so it never falls inside a tie.
Zero is always a cut, since labelled words have no room for a sign.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics.backends.compiled.intrinsics import FAN, count_above, float_of, unsigned
from fastmetrics.backends.compiled.jit import Out, kernel
from fastmetrics.backends.compiled.packed_rows import changed_while_read, descending_key, score_bits
from fastmetrics.backends.compiled.sorting import ascending
from fastmetrics.backends.datatypes import Array

_BLOCK = 1024
_CELLS_PER_RANGE = 128
_CROWDED = 8  # ranges' worth of rows in one cell of the table

Router = tuple[Array, Callable[[Array], Array]]


@kernel
def _fill_table(sample: Array, n_ranges: int, table: Out, cuts: Out) -> tuple[int, int, int, int]:
    """Cut at edges of cells, which are keys less their last bits. `sample` ascends.

    Returns the number of cuts, the bits dropped, the first cell, and the most samples in a cell.
    """
    high, low, shift = descending_key(sample[0]), descending_key(sample[-1]), unsigned(0)
    while (high >> shift) - (low >> shift) >= len(table):
        shift += unsigned(1)
    first = previous = low >> shift
    n_cuts = filled = crowd = most = 0
    for seen in range(len(sample)):
        cell = descending_key(sample[len(sample) - 1 - seen]) >> shift
        crowd = crowd + 1 if cell == previous else 1
        most = max(most, crowd)
        if cell != previous and seen * n_ranges >= (n_cuts + 1) * len(sample):
            table[filled : np.int64(cell - first)], filled = n_cuts, np.int64(cell - first)  # type: ignore[assignment]
            last_key = (cell << shift) - unsigned(1)
            cuts[n_cuts] = float_of(score_bits(last_key, sample[0]), sample[0])
            n_cuts += cuts[n_cuts] != 0
        previous = cell
    table[filled:] = n_cuts
    return n_cuts, np.int64(shift), np.int64(first), most  # type: ignore[return-value]


@kernel
def _look_up(score: Array, shift: int, first: int, table: Array, cells: Out, route: Out) -> None:
    for start in range(0, len(score), _BLOCK):
        block, out = score[start : start + _BLOCK], route[start : start + _BLOCK]
        for i in range(len(block)):
            cell = max(descending_key(block[i]) >> unsigned(shift), unsigned(first))
            cells[i] = min(cell - unsigned(first), unsigned(len(table) - 2)) + unsigned(
                block[i] < 0
            )
        for i in range(len(block)):
            out[i] = table[cells[i]]


@kernel
def _search(score: Array, coarse: Array, fine: Array, route: Out) -> None:
    """Two levels of `FAN` cuts serve 256 ranges."""
    for i in range(len(score)):
        stretch = count_above(coarse, 0, score[i])
        route[i] = stretch * FAN + count_above(fine, stretch * FAN, score[i])


def _quantile_cuts(sample: Array, n_ranges: int) -> Array:
    """A tie that would fill several ranges gets one to itself, which then needs no sort."""
    quantiles = sample[np.arange(1, n_ranges) * len(sample) // n_ranges]
    repeated = np.flatnonzero(quantiles[1:] == quantiles[:-1]) + 1
    with np.errstate(over="ignore"):
        quantiles[repeated] = np.nextafter(quantiles[repeated], np.inf)
    return quantiles


def _with_zero(cuts: Array) -> Array:
    return np.array(sorted({*cuts.tolist(), 0.0}, reverse=True), cuts.dtype)


def router(sample: Array, n_ranges: int) -> Router:
    """At most `n_ranges` descending cuts, and the function from scores to their ranges.

    A table on the scores' leading bits is the fastest way. Where scores crowd into one of its
    cells, as at 0 and 1, a search among exact quantiles keeps the ranges even.
    """
    if not np.isfinite(sample).all():
        raise changed_while_read()
    sample = ascending(sample)
    table, cuts = np.empty(n_ranges * _CELLS_PER_RANGE, np.uint8), np.empty(n_ranges, sample.dtype)
    n_cuts, shift, first, most = _fill_table(sample, n_ranges, table, cuts)
    if most * max(n_ranges, 2 * _CROWDED) <= _CROWDED * len(sample):
        cuts = _with_zero(cuts[:n_cuts])
        # The cut at zero moves negative scores on by one cell and one range.
        sign_bit = 1 << (8 * sample.itemsize - 1)
        zero = min(max((sign_bit >> shift) - first % 2**64, 0), len(table) - 1)
        table = np.append(table[: zero + 1], table[zero:] + np.uint8(1))

        def find(score: Array, route: Array) -> None:
            _look_up(score, shift, first, table, np.empty(_BLOCK, np.uint16), route)
    else:
        cuts = _with_zero(_quantile_cuts(sample, n_ranges))
        fine = np.append(cuts, np.full(FAN * FAN - len(cuts), -np.inf, cuts.dtype))
        coarse = fine[FAN - 1 :: FAN].copy()

        def find(score: Array, route: Array) -> None:
            _search(score, coarse, fine, route)

    def route(score: Array) -> Array:
        ranges = np.empty(len(score), np.uint8)
        find(score, ranges)
        return ranges

    return cuts, route
