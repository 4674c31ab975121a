"""The moments of many splits from few passes over the rows.

Up to eight splits cut the rows into cells, by which side of each a row is on. Every side is then a
union of cells, so one pass serves them all. Unlike subtracting the test rows from the total, this
cannot cancel, and no test value touches a training sum.
"""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.compiled.intrinsics import prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros, padded
from fastmetrics.linear.kernels.compiled.registers import (
    WIDTH,
    add_multiple,
    filled,
    load,
    minus,
    store,
)
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts

_TILE_VALUES = 4096  # fill the fastest cache
_FEWEST_TILE_ROWS = 72
_ROWS_AHEAD = 8
_PRODUCTS_PER_CALL = 1 << 28
# The moments of a cell or a side are one matrix, with these rows.
_PIVOT, _OFFSET, _PRODUCTS = range(3)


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
def _add_products(tile: Array, count: int, products: Out) -> None:
    """Add the products of the tile's columns to the blocks on and below the diagonal."""
    size, stride = len(products), tile.shape[1]
    for j in range(0, size, BLOCK):
        for k in range(0, j + BLOCK, WIDTH):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = filled(0.0)
            for i in range(count):
                x, by = load(tile, i * stride + k), tile[unsigned(i), unsigned(j) :]
                s0, s1 = add_multiple(s0, x, by[0]), add_multiple(s1, x, by[1])
                s2, s3 = add_multiple(s2, x, by[2]), add_multiple(s3, x, by[3])
                s4, s5 = add_multiple(s4, x, by[4]), add_multiple(s5, x, by[5])
                s6, s7 = add_multiple(s6, x, by[6]), add_multiple(s7, x, by[7])
            sums = (s0, s1, s2, s3, s4, s5, s6, s7)
            for m in range(BLOCK):
                at = (j + m) * size + k
                store(products, at, add_multiple(load(products, at), sums[m], 1.0))


@inlined
def _add_tile(
    tile: Out, count: int, weights: Array, roots: Array, before: float, added: float, cell: Out
) -> None:
    """Add rows that weigh `added` to a cell that weighed `before`."""
    size, stride, zero = cell.shape[1], tile.shape[1], filled(0.0)
    share = added / (before + added)
    for j in range(0, size, WIDTH):
        if before == 0:
            store(cell, _PIVOT * size + j, load(tile, j))
        pivot, even, odd = load(cell, _PIVOT * size + j), zero, zero
        for i in range(count):  # two sums take turns, so that neither waits for its last addition
            moved = minus(load(tile, i * stride + j), pivot)
            even, odd = odd, add_multiple(even, moved, weights[unsigned(i)])
        mean = add_multiple(add_multiple(zero, even, 1 / added), odd, 1 / added)
        for i in range(count):
            centred = minus(minus(load(tile, i * stride + j), pivot), mean)
            store(tile, i * stride + j, add_multiple(zero, centred, roots[unsigned(i)]))
        # Chan's correction for the gap between the two means rides along as one more row.
        offset = load(cell, _OFFSET * size + j)
        gap = minus(mean, offset)
        store(tile, count * stride + j, add_multiple(zero, gap, math.sqrt(before * share)))
        store(cell, _OFFSET * size + j, add_multiple(offset, gap, share))
    _add_products(tile, count + 1, cell[_PRODUCTS:])


@inlined
def _merge(cell: Array, added: float, side: Out, before: float, gap: Out) -> None:
    """Add a cell that weighs `added` to a side that weighed `before`, by Chan's update."""
    size, share = cell.shape[1], added / (before + added)
    for j in range(size):
        if before == 0:
            side[_PIVOT, j] = cell[_PIVOT, j]
        gap[j] = (cell[_PIVOT, j] - side[_PIVOT, j]) + (cell[_OFFSET, j] - side[_OFFSET, j])
        side[_OFFSET, j] += gap[j] * share
    for j in range(size):
        row, factor = (_PRODUCTS + j) * size, gap[j] * (before * share)
        for k in range(0, j + 1, WIDTH):
            both = add_multiple(load(side, row + k), load(cell, row + k), 1.0)
            store(side, row + k, add_multiple(both, load(gap, k), factor))


@kernel
def _add_rows(
    X: Array,
    Y: Array,
    w: Array,
    rows: Array,
    ends: Array,
    sides_of: Array,
    start: int,
    stop: int,
    number: int,
    tile: Out,
    weights: Out,
    roots: Out,
    cell: Out,
    side_weights: Out,
    sides: Out,
) -> None:
    """Add `rows[start:stop]`, from cell `number` on, to their cells' sides. `w` may be empty."""
    while start < stop:
        while ends[number] <= start:
            number += 1
        end, weight = min(ends[number], stop), 0.0
        for at in range(0, cell.size, WIDTH):
            store(cell, at, filled(0.0))
        while start < end:
            count = min(len(tile) - 1, end - start)
            _gather(X, Y, rows, start, count, tile)
            added = 0.0 if len(w) else float(count)
            for i in range(count if len(w) else 0):
                weights[i] = w[rows[start + i]]
                roots[i], added = math.sqrt(weights[i]), added + weights[i]
            _add_tile(tile, count, weights, roots, weight, added, cell)
            start, weight = start + count, weight + added
        for side in sides_of[number]:
            _merge(cell, weight, sides[side], side_weights[side], tile[0])
            side_weights[side] += weight


def _bundle_size(masks: Array, width: int) -> int:
    """How many splits should share a pass, when every cell is merged into a side of each."""
    n_splits, n_rows = masks.shape
    are_folds = np.count_nonzero(masks) <= n_rows and masks.sum(axis=0).max(initial=0) <= 1
    rows_per_merge = min(max(width // 8, 3), 16)  # as measured

    def cost(size: int) -> int:
        n_cells = size + 1 if are_folds else 1 << size
        return -(-n_splits // size) * (n_rows + n_cells * size * rows_per_merge)

    return min(range(1, 9), key=cost)


def _cells(masks: Array, size: int) -> tuple[Array, Array, Array]:
    """For bundles of `size` splits: the rows in order of cell, each cell's end, and its sides."""
    n_bundles = -(-len(masks) // size)
    codes = np.zeros((n_bundles, masks.shape[1]), np.uint8)
    for bit in range(size):
        tested = masks[bit::size].view(np.uint8)
        codes[: len(tested)] += tested * np.uint8(1 << bit)
    counts = np.concatenate([np.bincount(code, minlength=1 << size) for code in codes])
    (used,), bits = counts.nonzero(), np.arange(size)
    sides_of = 2 * ((used[:, None] >> size) * size + bits) + (used[:, None] >> bits & 1)
    return np.argsort(codes, axis=1, kind="stable").ravel(), counts[used].cumsum(), sides_of


def split_products(X: Array, Y: Array, w: Array | None, masks: Array) -> CrossProducts:
    counted = None if w is None or w.all() else np.flatnonzero(w)
    masks = masks if counted is None else masks[:, counted]
    width = X.shape[1] + Y.shape[1]
    bundle = _bundle_size(masks, width)
    rows, ends, sides_of = _cells(masks, bundle)
    rows = rows if counted is None else counted[rows]
    given = doubles(X), doubles(Y), np.empty(0) if w is None else doubles(w), rows, ends, sides_of

    size, n_sides = padded(width), 2 * bundle * -(-len(masks) // bundle)
    height = max(_TILE_VALUES // size, _FEWEST_TILE_ROWS)
    stride = size if size < 64 else size | BLOCK  # rows a power of two apart evict each other
    tile, cell = aligned_zeros(height, stride), aligned_zeros(_PRODUCTS + size, size)
    weight, sides = np.zeros(n_sides), aligned_zeros(n_sides, *cell.shape)
    written = tile, np.ones(height), np.ones(height), cell, weight, sides
    step = max(_PRODUCTS_PER_CALL // size**2, 8 * height)
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        _add_rows(*given, start, stop, int(ends.searchsorted(start)), *written)

    sides = sides.reshape(-1, 2, *cell.shape)[: len(masks), ..., :width]
    lower = sides[..., _PRODUCTS : _PRODUCTS + width, :]
    return CrossProducts(
        weight.reshape(-1, 2)[: len(masks)],
        sides[..., _PIVOT, :].copy(),
        sides[..., _OFFSET, :].copy(),
        np.where(np.tri(width, dtype=bool), lower, lower.swapaxes(-1, -2)),
    )
