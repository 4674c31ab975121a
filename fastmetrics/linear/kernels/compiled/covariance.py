"""The moments of many splits, added up cell by cell as `cells` lays them out."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.compiled.intrinsics import prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros, padded
from fastmetrics.linear.kernels.cells import OFFSET, PIVOT, PRODUCTS, passes_for
from fastmetrics.linear.kernels.compiled.registers import (
    WIDTH,
    add_multiple,
    add_products,
    filled,
    load,
    minus,
    plus,
    store,
    times,
)
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts

_ROWS_AHEAD = 8
_WORK_PER_CALL = 1 << 28  # in products


@inlined
def _gather(X: Array, Y: Array, rows: Array, start: int, count: int, tile: Out) -> None:
    """Copy `count` of the `rows` into the tile, each with its outputs after its features."""
    k, stride = X.shape[1], tile.shape[1]
    for i in range(count):
        row = rows[unsigned(start + i)]
        later = rows[unsigned(min(start + i + _ROWS_AHEAD, len(rows) - 1))]
        for j in range(0, k if k >= WIDTH else 0, WIDTH):
            at = min(j, k - WIDTH)  # the last register overlaps the one before
            prefetch(X, later * k + at)
            store(tile, i * stride + at, load(X, row * k + at))
        for j in range(unsigned(k if k < WIDTH else 0)):
            tile[unsigned(i), j] = X[unsigned(row), j]
        prefetch(X, later * k + k - 1)
        prefetch(Y, later * Y.shape[1])
        tile[unsigned(i), unsigned(k)] = Y[unsigned(row), 0]
    for j in range(1, Y.shape[1]):
        for i in range(count):
            tile[i, k + j] = Y[rows[start + i], j]


@inlined
def _add_products(tile: Array, count: int, products: Out, fuse: bool) -> None:
    """Add the products of the tile's columns to the blocks on and below the diagonal."""
    size, stride = len(products), tile.shape[1]
    for j in range(0, size, BLOCK):
        for k in range(0, j + BLOCK, WIDTH):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = filled(0.0)
            for i in range(count):
                x, by = load(tile, i * stride + k), tile[unsigned(i), unsigned(j) :]
                s0 = add_products(s0, x, filled(by[0]), fuse)
                s1 = add_products(s1, x, filled(by[1]), fuse)
                s2 = add_products(s2, x, filled(by[2]), fuse)
                s3 = add_products(s3, x, filled(by[3]), fuse)
                s4 = add_products(s4, x, filled(by[4]), fuse)
                s5 = add_products(s5, x, filled(by[5]), fuse)
                s6 = add_products(s6, x, filled(by[6]), fuse)
                s7 = add_products(s7, x, filled(by[7]), fuse)
            sums = (s0, s1, s2, s3, s4, s5, s6, s7)
            for m in range(BLOCK):
                at = (j + m) * size + k
                store(products, at, plus(load(products, at), sums[m]))


@inlined
def _centre_tile(
    tile: Out, count: int, weights: Array, roots: Array, before: float, added: float, cell: Out
) -> None:
    """Centre rows that weigh `added`, and move the mean of a cell that weighed `before`."""
    size, stride, zero = cell.shape[1], tile.shape[1], filled(0.0)
    share = added / (before + added)
    for j in range(0, size, WIDTH):
        if before == 0:
            store(cell, PIVOT * size + j, load(tile, j))
        pivot, even, odd = load(cell, PIVOT * size + j), zero, zero
        for i in range(count):  # two sums take turns, so that neither waits for its last addition
            moved = minus(load(tile, i * stride + j), pivot)
            even, odd = odd, add_multiple(even, moved, weights[unsigned(i)])
        mean = add_multiple(times(even, filled(1 / added)), odd, 1 / added)
        for i in range(count):
            centred = minus(minus(load(tile, i * stride + j), pivot), mean)
            store(tile, i * stride + j, times(centred, filled(roots[unsigned(i)])))
        # Chan's correction for the gap between the two means rides along as one more row.
        offset = load(cell, OFFSET * size + j)
        gap = minus(mean, offset)
        store(tile, count * stride + j, times(gap, filled(math.sqrt(before * share))))
        store(cell, OFFSET * size + j, add_multiple(offset, gap, share))


@inlined
def _merge(cell: Array, added: float, side: Out, before: float, gap: Out) -> None:
    """Add a cell that weighs `added` to a side that weighed `before`, by Chan's update."""
    size, share = cell.shape[1], added / (before + added)
    for j in range(size):
        if before == 0:
            side[PIVOT, j] = cell[PIVOT, j]
        gap[j] = (cell[PIVOT, j] - side[PIVOT, j]) + (cell[OFFSET, j] - side[OFFSET, j])
        side[OFFSET, j] += gap[j] * share
    for j in range(size):
        row, factor = (PRODUCTS + j) * size, gap[j] * (before * share)
        for k in range(0, j + 1, WIDTH):
            both = plus(load(side, row + k), load(cell, row + k))
            store(side, row + k, add_multiple(both, load(gap, k), factor))


@kernel
def _add_rows(
    X: Array,
    Y: Array,
    w: Array,
    rows: Array,
    ends: Array,
    sides_of: Array,
    number: int,
    matched: bool,
    tile: Out,
    weights: Out,
    roots: Out,
    cell: Out,
    side_weights: Out,
    sides: Out,
) -> int:
    """Add some cells from `number` on to their sides, and give the next. `w` may be empty."""
    start, work = ends[number - 1] if number else 0, 0
    while number < len(ends) and work < _WORK_PER_CALL:
        end, weight = ends[number], 0.0
        work += (end - start) * cell.size
        for at in range(0, cell.size, WIDTH):
            store(cell, at, filled(0.0))
        while start < end:
            count = min(len(tile) - 1, end - start)
            _gather(X, Y, rows, start, count, tile)
            added = 0.0 if len(w) else float(count)
            for i in range(count if len(w) else 0):
                weights[i] = w[rows[start + i]]
                roots[i], added = math.sqrt(weights[i]), added + weights[i]
            _centre_tile(tile, count, weights, roots, weight, added, cell)
            if matched:
                _add_products(tile, count + 1, cell[PRODUCTS:], False)
            else:
                _add_products(tile, count + 1, cell[PRODUCTS:], True)
            start, weight = start + count, weight + added
        for side in sides_of[number]:
            _merge(cell, weight, sides[side], side_weights[side], tile[0])
            side_weights[side] += weight
        number += 1
    return number


def split_products(
    X: Array, Y: Array, w: Array | None, masks: Array, matched: bool = False
) -> CrossProducts:
    width = X.shape[1] + Y.shape[1]
    rows, ends, sides_of, n_sides, tile_rows = passes_for(masks, w, width)
    given = doubles(X), doubles(Y), np.empty(0) if w is None else doubles(w), rows, ends, sides_of
    size = padded(width)
    stride = size if size < 64 else size | BLOCK  # rows a power of two apart evict each other
    tile, cell = aligned_zeros(tile_rows + 1, stride), aligned_zeros(PRODUCTS + size, size)
    weights, sides = np.zeros(n_sides), aligned_zeros(n_sides, *cell.shape)
    written, number = (tile, np.ones(tile_rows), np.ones(tile_rows), cell, weights, sides), 0
    while number < len(ends):
        number = _add_rows(*given, number, matched, *written)
    return CrossProducts.of_sides(weights, sides, len(masks), width)
