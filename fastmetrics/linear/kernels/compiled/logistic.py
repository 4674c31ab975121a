"""One pass over the rows for the logistic loss and its slopes, shared by several fits."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, exp, log1p, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.records import Array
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
    offset: int,
    line: Out,
    losses: Out,
    slopes: Out,
) -> None:
    """Add the rows from `start` to `stop`. `columns` begins at the row `offset`."""
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        for place in range(len(fits)):
            fit, loss, total = unsigned(fits[place]), 0.0, 0.0
            _predict(columns, first - offset, centres[fit], coefs[place], line)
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
            _add_slopes(columns, first - offset, centres[fit], line, slopes[place])
            losses[place] += loss
            slopes[place, -1, 0] += total


def logistic_pass(rows: LogisticRows, fits: Array, coefs: Array) -> tuple[Array, Array]:
    width, n_rows, given = len(rows.columns), len(rows.signs), (*rows[1:], fits, doubles(coefs))
    losses, slopes = np.zeros(len(fits)), aligned_zeros(*coefs.shape, BLOCK)
    written, whole = (np.empty(_TILE), losses, slopes), n_rows - n_rows % _TILE
    step = max(_VALUES_PER_CALL // (_TILE * len(fits) * (width + 40)), 1) * _TILE
    for start in range(0, whole, step):
        _logistic_pass(rows.columns, *given, start, min(start + step, whole), 0, *written)
    if whole < n_rows:  # the kernel reads whole tiles, so the last rows get a padded copy
        rest = np.zeros((width, _TILE))
        rest[:, : n_rows - whole] = rows.columns[:, whole:n_rows]
        _logistic_pass(rest, *given, whole, n_rows, whole, *written)
    return losses, slopes.sum(axis=2)
