"""One pass over the rows for the logistic loss and its slopes, shared by several fits."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, exp, log1p, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros
from fastmetrics.linear.kernels.compiled.registers import (
    WIDTH,
    add_multiple,
    add_products,
    filled,
    load,
    minus,
    store,
)
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows

_TILE = 64  # rows, which stay in the fastest cache while every fit reads them twice
_VALUES_PER_CALL = 1 << 26


@inlined
def _predict(columns: Array, first: int, centre: Array, coef: Array, out: Out) -> None:
    for i in range(0, _TILE, 4 * WIDTH):
        a = b = c = d = filled(coef[-1])
        for j in range(len(centre)):
            at, mean, factor = j * columns.shape[1] + first + i, filled(centre[j]), coef[j]
            a = add_multiple(a, minus(load(columns, at), mean), factor)
            b = add_multiple(b, minus(load(columns, at + WIDTH), mean), factor)
            c = add_multiple(c, minus(load(columns, at + 2 * WIDTH), mean), factor)
            d = add_multiple(d, minus(load(columns, at + 3 * WIDTH), mean), factor)
        for k, predicted in enumerate((a, b, c, d)):
            store(out, i + k * WIDTH, predicted)


@inlined
def _add_slopes(columns: Array, first: int, centre: Array, residual: Array, slopes: Out) -> None:
    """`slopes` has a register's worth of partial sums for each coefficient."""
    for i in range(0, _TILE, 4 * WIDTH):
        a, b = load(residual, i), load(residual, i + WIDTH)
        c, d = load(residual, i + 2 * WIDTH), load(residual, i + 3 * WIDTH)
        for j in range(len(centre)):
            at, mean, total = (
                j * columns.shape[1] + first + i,
                filled(centre[j]),
                load(slopes, j * BLOCK),
            )
            total = add_products(total, minus(load(columns, at), mean), a)
            total = add_products(total, minus(load(columns, at + WIDTH), mean), b)
            total = add_products(total, minus(load(columns, at + 2 * WIDTH), mean), c)
            total = add_products(total, minus(load(columns, at + 3 * WIDTH), mean), d)
            for ahead in range(_TILE, _TILE + 4 * WIDTH, BLOCK):
                prefetch(columns, at + ahead)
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
    line: Out,
    partial: Out,
    losses: Out,
    slopes: Out,
) -> None:
    """Add the rows from `start` to `stop`. `columns` must hold at least one tile."""
    partial[:] = 0.0
    for first in range(start, stop, _TILE):
        # The last tile steps back over rows that were counted, and gives them no residual.
        count, origin = min(_TILE, stop - first), min(first, columns.shape[1] - _TILE)
        own = line[first - origin :]
        for place in range(len(fits)):
            fit, loss, total = unsigned(fits[place]), 0.0, 0.0
            _predict(columns, origin, centres[fit], coefs[place], line)
            for i in range(unsigned(count)):
                row = unsigned(first) + i
                margin, share = signs[row] * own[i], shares[fit, row]
                odds = exp(-abs(margin))
                residual = choose(margin > 0, odds, 1.0) * signs[row] * share / (1 + odds)
                own[i] = residuals[fit, row] = residual
                loss = add(loss, share * (log1p(odds) - choose(margin > 0, 0.0, margin)))
                total = add(total, residual)
            if count < _TILE:
                line[: first - origin] = 0.0
                own[count:] = 0.0
            _add_slopes(columns, origin, centres[fit], line, partial[place])
            losses[place] += loss
            slopes[place, -1] += total
    for place in range(len(fits)):
        for j in range(len(columns)):
            for lane in range(WIDTH):
                slopes[place, j] += partial[place, j, lane]


def logistic_pass(rows: LogisticRows, fits: Array, coefs: Array) -> tuple[Array, Array]:
    columns, (width, length), n_rows = rows.columns, rows.columns.shape, len(rows.signs)
    if length < _TILE:
        columns = np.zeros((width, _TILE))
        columns[:, :length] = rows.columns
    given = columns, *rows[1:], fits, doubles(coefs)
    space = aligned_zeros(_TILE + len(fits) * width * BLOCK)
    scratch = space[:_TILE], space[_TILE:].reshape(len(fits), width, BLOCK)
    losses, slopes = np.zeros(len(fits)), np.zeros(coefs.shape)
    step = max(_VALUES_PER_CALL // (_TILE * len(fits) * (width + 40)), 1) * _TILE
    for start in range(0, n_rows, step):
        _logistic_pass(*given, start, min(start + step, n_rows), *scratch, losses, slopes)
    return losses, slopes
