"""One pass over the rows for the logistic loss and its slopes, shared by several fits."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, exp, log1p, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.records import Array
from fastmetrics.linear.kernels.compiled.registers import (
    BLOCK,
    WIDTH,
    add_multiple,
    add_products,
    aligned_zeros,
    filled,
    load,
    minus,
    store,
)
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows

_TILE = 64  # rows, which stay in the fastest cache while every fit reads them twice
_VALUES_PER_CALL = 1 << 26


@inlined
def _fetch(columns: Array, first: int, count: int, tile: Out) -> None:
    """Copy `count` rows into the tile. Any that it still holds beyond them will get no weight."""
    n_rows = columns.shape[1]
    for j in range(len(columns)):
        if count == _TILE:
            for i in range(0, _TILE, WIDTH):
                prefetch(columns, j * n_rows + first + _TILE + i)
                store(tile, j * _TILE + i, load(columns, j * n_rows + first + i))
        else:
            for i in range(unsigned(count)):
                tile[j, i] = columns[j, unsigned(first) + i]


@inlined
def _predict(tile: Array, centre: Array, coef: Array, out: Out) -> None:
    for i in range(0, _TILE, 4 * WIDTH):
        a = b = c = d = filled(coef[-1])
        for j in range(len(centre)):
            at, mean, factor = j * _TILE + i, filled(centre[j]), coef[j]
            a = add_multiple(a, minus(load(tile, at), mean), factor)
            b = add_multiple(b, minus(load(tile, at + WIDTH), mean), factor)
            c = add_multiple(c, minus(load(tile, at + 2 * WIDTH), mean), factor)
            d = add_multiple(d, minus(load(tile, at + 3 * WIDTH), mean), factor)
        for k, predicted in enumerate((a, b, c, d)):
            store(out, i + k * WIDTH, predicted)


@inlined
def _add_slopes(tile: Array, centre: Array, residual: Array, slopes: Out) -> None:
    """`slopes` has a register's worth of partial sums for each coefficient."""
    for i in range(0, _TILE, 4 * WIDTH):
        a, b = load(residual, i), load(residual, i + WIDTH)
        c, d = load(residual, i + 2 * WIDTH), load(residual, i + 3 * WIDTH)
        for j in range(len(centre)):
            at, mean, total = j * _TILE + i, filled(centre[j]), load(slopes, j * BLOCK)
            total = add_products(total, minus(load(tile, at), mean), a)
            total = add_products(total, minus(load(tile, at + WIDTH), mean), b)
            total = add_products(total, minus(load(tile, at + 2 * WIDTH), mean), c)
            total = add_products(total, minus(load(tile, at + 3 * WIDTH), mean), d)
            store(slopes, j * BLOCK, total)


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
    tile: Out,
    line: Out,
    losses: Out,
    slopes: Out,
) -> None:
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        _fetch(columns, first, count, tile)
        for place in range(len(fits)):
            fit, loss, total = unsigned(fits[place]), 0.0, 0.0
            _predict(tile, centres[fit], coefs[place], line)
            for i in range(unsigned(count)):
                row = unsigned(first) + i
                margin, share = signs[row] * line[i], shares[fit, row]
                odds = exp(-abs(margin))
                residual = choose(margin > 0, odds, 1.0) * signs[row] * share / (1 + odds)
                line[i] = residuals[fit, row] = residual
                loss = add(loss, share * (log1p(odds) - choose(margin > 0, 0.0, margin)))
                total = add(total, residual)
            for i in range(unsigned(count), unsigned(_TILE)):
                line[i] = 0.0
            _add_slopes(tile, centres[fit], line, slopes[place])
            losses[place] += loss
            slopes[place, -1, 0] += total


def logistic_pass(rows: LogisticRows, fits: Array, coefs: Array) -> tuple[Array, Array]:
    (width, n_rows), coefs = rows.columns.shape, doubles(coefs)
    tile, losses = aligned_zeros(width + 1, _TILE), np.zeros(len(fits))
    slopes = aligned_zeros(*coefs.shape, BLOCK)
    step = max(_VALUES_PER_CALL // (_TILE * len(fits) * (width + 40)), 1) * _TILE
    for start in range(0, n_rows, step):
        stop = min(start + step, n_rows)
        _logistic_pass(*rows, fits, coefs, start, stop, tile, tile[-1], losses, slopes)
    return losses, slopes.sum(axis=2)
