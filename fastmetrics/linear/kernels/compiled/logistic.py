"""One pass over the rows for the logistic loss and its slopes, shared by several fits."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, exp, log1p, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros
from fastmetrics.linear.kernels.compiled.registers import (
    WIDTH,
    add_products,
    filled,
    load,
    minus,
    plus,
    store,
)
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows, loss_and_slopes

_TILE = 64  # rows, which stay in the fastest cache while every fit reads them twice
_VALUES_PER_CALL = 1 << 26


@inlined
def _predict(columns: Array, first: int, centre: Array, coef: Array, out: Out, fuse: bool) -> None:
    for i in range(0, _TILE, 4 * WIDTH):
        a = b = c = d = filled(coef[-1])
        for j in range(len(centre)):
            at, mean, factor = j * columns.shape[1] + first + i, filled(centre[j]), filled(coef[j])
            a = add_products(a, minus(load(columns, at), mean), factor, fuse)
            b = add_products(b, minus(load(columns, at + WIDTH), mean), factor, fuse)
            c = add_products(c, minus(load(columns, at + 2 * WIDTH), mean), factor, fuse)
            d = add_products(d, minus(load(columns, at + 3 * WIDTH), mean), factor, fuse)
        for k, predicted in enumerate((a, b, c, d)):
            store(out, i + k * WIDTH, predicted)


@inlined
def _add_slopes(
    columns: Array, first: int, centre: Array, residual: Array, sums: Out, fuse: bool
) -> None:
    """Row i goes to the partial sum i % BLOCK of each column, however wide a register is."""
    for block in range(0, _TILE, 4 * BLOCK):
        for lane in range(0, BLOCK, WIDTH):
            i = block + lane
            a, b = load(residual, i), load(residual, i + BLOCK)
            c, d = load(residual, i + 2 * BLOCK), load(residual, i + 3 * BLOCK)
            for j in range(len(centre)):
                at, mean = j * columns.shape[1] + first + i, filled(centre[j])
                total = load(sums, j * BLOCK + lane)
                total = add_products(total, minus(load(columns, at), mean), a, fuse)
                total = add_products(total, minus(load(columns, at + BLOCK), mean), b, fuse)
                total = add_products(total, minus(load(columns, at + 2 * BLOCK), mean), c, fuse)
                total = add_products(total, minus(load(columns, at + 3 * BLOCK), mean), d, fuse)
                for ahead in range(_TILE, _TILE + 4 * BLOCK, BLOCK):
                    prefetch(columns, at + ahead)
                store(sums, j * BLOCK + lane, total)


@kernel
def _logistic_pass(
    columns: Array,
    signs: Array,
    shares: Array,
    centres: Array,
    residuals: Out,
    fits: Array,
    coefs: Array,
    start: int,
    stop: int,
    matched: bool,
    lines: Out,
    sums: Out,
) -> None:
    """Add the rows from `start` to `stop`. `columns` must hold at least one tile."""
    for first in range(start, stop, _TILE):
        # The last tile steps back over rows that were counted, and gives them no residual or loss.
        count, origin = min(_TILE, stop - first), min(first, columns.shape[1] - _TILE)
        own, loss = lines[0, first - origin :], lines[1, first - origin :]
        for place in range(len(fits)):
            fit, total = unsigned(fits[place]), sums[place]
            if matched:
                _predict(columns, origin, centres[fit], coefs[place], lines, False)
            else:
                _predict(columns, origin, centres[fit], coefs[place], lines, True)
            for i in range(unsigned(count)):
                row = unsigned(first) + i
                margin, share = signs[row] * own[i], shares[fit, row]
                odds = exp(-abs(margin))
                residual = choose(margin > 0, odds, 1.0) * signs[row] * share / (1 + odds)
                own[i] = residuals[fit, row] = residual
                loss[i] = share * (log1p(odds) - choose(margin > 0, 0.0, margin))
            for i in range(_TILE if count < _TILE else 0):
                if not 0 <= origin + i - first < count:
                    lines[0, i] = lines[1, i] = 0.0
            if matched:
                _add_slopes(columns, origin, centres[fit], lines, total, False)
            else:
                _add_slopes(columns, origin, centres[fit], lines, total, True)
            for i in range(0, 2 * _TILE, WIDTH):
                at = (len(columns) + i // _TILE) * BLOCK + i % BLOCK
                store(total, at, plus(load(total, at), load(lines, i)))


def logistic_pass(
    rows: LogisticRows, fits: Array, coefs: Array, matched: bool = False
) -> tuple[Array, Array]:
    columns, (width, length), n_rows = rows.columns, rows.columns.shape, len(rows.signs)
    if length < _TILE:
        columns = np.zeros((width, _TILE))
        columns[:, :length] = rows.columns
    given = columns, *rows[1:], fits, doubles(coefs)
    space = aligned_zeros(2 * _TILE + len(fits) * (width + 2) * BLOCK)
    lines, sums = (
        space[: 2 * _TILE].reshape(2, -1),
        space[2 * _TILE :].reshape(len(fits), -1, BLOCK),
    )
    step = max(_VALUES_PER_CALL // (_TILE * len(fits) * (width + 40)), 1) * _TILE
    for start in range(0, n_rows, step):
        _logistic_pass(*given, start, min(start + step, n_rows), matched, lines, sums)
    return loss_and_slopes(sums)
