"""The moments of many splits from few passes over the rows.

Up to eight splits cut the rows into cells, by which side of each a row is on. Every side is then a
union of cells, so one pass serves them all. Unlike subtracting the test rows from the total, this
cannot cancel, and no test value touches a training sum.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, kernel
from fastmetrics.backends.records import Array
from fastmetrics.linear.kernels.compiled.dot_product import add_product
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts

_TILE = 256
_PRODUCTS_PER_CALL = 1 << 28
_ROWS_PER_CELL = 128
_MOST_CELL_VALUES = 1 << 22


@kernel
def _add_rows(
    X: Array,
    Y: Array,
    w: Array,
    rows: Array,
    ends: Array,
    start: int,
    stop: int,
    cell: int,
    tile: Out,
    roots: Out,
    weight: Out,
    pivot: Out,
    offset: Out,
    products: Out,
) -> None:
    """Add `rows[start:stop]` to their cells, filling the lower triangles. `w` may be empty."""
    n_features, n_outputs = unsigned(X.shape[1]), unsigned(Y.shape[1])
    while start < stop:
        while ends[cell] <= start:
            cell += 1
        count, before, added = min(_TILE - 1, min(ends[cell], stop) - start), weight[cell], 0.0
        if before == 0:
            for j in range(n_features):
                pivot[cell, j] = X[rows[start], j]
            for j in range(n_outputs):
                pivot[cell, n_features + j] = Y[rows[start], j]
        for i in range(unsigned(count)):
            row = unsigned(rows[unsigned(start) + i])
            for j in range(n_features):
                tile[j, i] = X[row, j]
            for j in range(n_outputs):
                tile[n_features + j, i] = Y[row, j]
            w_i = w[row] if len(w) else 1.0
            roots[0, i], roots[1, i], added = w_i, math.sqrt(w_i), added + w_i
        length = unsigned((count + 32) & -32)  # whole vectors, with room for one more entry
        for i in range(unsigned(count), length):
            roots[0, i] = roots[1, i] = 0.0
        weight[cell] = before + added
        share = added / (before + added)
        for j in range(n_features + n_outputs):
            origin, total = pivot[cell, j], 0.0
            for i in range(length):
                total = add(total, roots[0, i] * (tile[j, i] - origin))
            mean = total / added
            for i in range(length):
                tile[j, i] = roots[1, i] * (tile[j, i] - origin - mean)
            # Chan's correction for the gap between the two means rides along as one more row.
            gap = mean - offset[cell, j]
            tile[j, count] = gap * math.sqrt(before * share)
            offset[cell, j] += gap * share
        start += count
        one, two = unsigned(1), unsigned(2)
        for row_block in range(len(tile) // 3):
            for column_block in range(row_block + 1):
                # Nine sums from six loads, which fills sixteen vector registers.
                j, k = unsigned(3 * row_block), unsigned(3 * column_block)
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(length):
                    a, b, c = tile[k, i], tile[k + one, i], tile[k + two, i]
                    x = tile[j, i]
                    s00, s01 = add_product(s00, x, a), add_product(s01, x, b)
                    s02, x = add_product(s02, x, c), tile[j + one, i]
                    s10, s11 = add_product(s10, x, a), add_product(s11, x, b)
                    s12, x = add_product(s12, x, c), tile[j + two, i]
                    s20, s21 = add_product(s20, x, a), add_product(s21, x, b)
                    s22 = add_product(s22, x, c)
                sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for m in range(9):
                    products[cell, j + unsigned(m // 3), k + unsigned(m % 3)] += sums[m]


def _cells(X: Array, Y: Array, w: Any, rows: Array, ends: Array) -> CrossProducts:
    """The moments of consecutive runs of `rows`. The products are padded, and not yet mirrored."""
    width = X.shape[1] + Y.shape[1]
    padded = -(-width // 3) * 3
    out = CrossProducts.zeros(ends.shape, width)._replace(
        products=np.zeros((len(ends), padded, padded))
    )
    # Rows start on cache lines, and are not a power of two apart.
    space = np.zeros((padded + 2) * (_TILE + 8) + 8)
    space = space[-space.ctypes.data % 64 // 8 :][: (padded + 2) * (_TILE + 8)]
    tile, roots = np.split(space.reshape(padded + 2, -1), [padded])
    weights, step = (
        np.empty(0) if w is None else w,
        max(_PRODUCTS_PER_CALL // (padded + 8) ** 2, 32),
    )
    for start in range(0, len(rows), step):
        cell, stop = int(ends.searchsorted(start)), min(start + step, len(rows))
        _add_rows(X, Y, weights, rows, ends, start, stop, cell, tile, roots, *out)
    return out


def _mirrored(products: Array, width: int) -> Array:
    lower = products[..., :width, :width]
    return np.where(np.tri(width, dtype=bool), lower, lower.swapaxes(-1, -2))


def _pooled(cells: CrossProducts, members: Array) -> CrossProducts:
    """The moments of each union of cells. `members` is (union, cell) booleans."""
    weights, first = members * cells.weight, members.argmax(axis=1)
    weight = weights.sum(axis=1)
    pivot = cells.pivot[first] * (weight > 0)[:, None]
    means = cells.pivot - pivot[:, None] + cells.offset
    offset = (weights[:, None] @ means)[:, 0] / np.where(weight > 0, weight, 1.0)[:, None]
    means -= offset[:, None]
    means *= np.sqrt(weights)[..., None]
    within = np.tensordot(members.astype(float), cells.products, 1)
    between = means.swapaxes(1, 2) @ means
    return CrossProducts(weight, pivot, offset, _mirrored(within, pivot.shape[1]) + between)


def _bundle(X: Array, Y: Array, w: Any, masks: Array, counted: Any) -> CrossProducts:
    code = np.zeros(masks.shape[1], np.uint8)
    for bit, mask in enumerate(masks):
        code += mask.view(np.uint8) * np.uint8(1 << bit)
    sizes = np.bincount(code)
    used, order = np.flatnonzero(sizes), np.argsort(code, kind="stable")
    cells = _cells(X, Y, w, order if counted is None else counted[order], np.cumsum(sizes[used]))
    bits = used >> np.arange(len(masks))[:, None, None] & 1
    return _pooled(cells, (bits == np.arange(2)[:, None]).reshape(-1, len(used)))


def _one_by_one(X: Array, Y: Array, w: Any, masks: Array, counted: Any) -> CrossProducts:
    order, n_rows = np.argsort(masks, axis=1, kind="stable").ravel(), masks.shape[1]
    ends = np.repeat(np.arange(1, len(masks) + 1) * n_rows, 2)
    ends[::2] -= masks.sum(axis=1)
    cells = _cells(X, Y, w, order if counted is None else counted[order], ends)
    return cells._replace(products=_mirrored(cells.products, X.shape[1] + Y.shape[1]))


def split_products(X: Array, Y: Array, w: Array | None, masks: Array) -> CrossProducts:
    X, Y, w, counted = doubles(X), doubles(Y), doubles(w), None
    if w is not None and not w.all():
        counted = np.flatnonzero(w)
        masks = masks[:, counted]
    most_cells = min(
        masks.shape[1] // _ROWS_PER_CELL, _MOST_CELL_VALUES // (X.shape[1] + Y.shape[1]) ** 2
    )
    size = min(most_cells.bit_length() - 1, 8)
    if size >= 1 and masks.sum() <= masks.shape[1]:
        # Folds that do not overlap make few cells, however many of them there are.
        size = min(most_cells - 1, 8) if masks.sum(axis=0).max() <= 1 else size
    with np.errstate(over="ignore", invalid="ignore"):
        if size < 3 or len(masks) == 1:
            sides = _one_by_one(X, Y, w, masks, counted)
        else:
            starts = range(0, len(masks), size)
            parts = [_bundle(X, Y, w, masks[k : k + size], counted) for k in starts]
            sides = CrossProducts.joined(parts)
    return CrossProducts(*(field.reshape(len(masks), 2, *field.shape[1:]) for field in sides))
