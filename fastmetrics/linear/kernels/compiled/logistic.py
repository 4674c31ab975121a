"""One pass over the rows for the logistic loss and its slopes."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, exp, log1p, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, kernel
from fastmetrics.backends.records import Array
from fastmetrics.linear.kernels.compiled.dot_product import add_product

_TILE = 512
_VALUES_PER_CALL = 1 << 24


@kernel
def _logistic_pass(
    columns: Array,
    signs: Array,
    shares: Array,
    coef: Array,
    intercept: float,
    start: int,
    stop: int,
    residual: Out,
    slope: Out,
) -> float:
    loss = 0.0
    for tile in range(start, stop, _TILE):  # a tile is still in cache for its second reading
        first, last = unsigned(tile), unsigned(min(tile + _TILE, stop))
        for i in range(first, last):
            residual[i] = intercept
        for j in range(len(coef)):
            weight = coef[j]
            if weight != 0:
                for i in range(first, last):
                    residual[i] = add_product(residual[i], weight, columns[j, i])
        part = 0.0
        for i in range(first, last):
            margin = signs[i] * residual[i]
            odds = exp(-abs(margin))
            residual[i] = choose(margin > 0, odds, 1.0) * signs[i] * shares[i] / (1 + odds)
            part = add(part, shares[i] * (log1p(odds) - choose(margin > 0, 0.0, margin)))
        loss += part
        for j in range(len(coef)):
            part = 0.0
            for i in range(first, last):
                part = add_product(part, columns[j, i], residual[i])
            slope[j] += part
    return loss


def logistic_pass(
    columns: Array, signs: Array, shares: Array, coef: Array, intercept: float, residual: Array
) -> tuple[float, Array]:
    given = doubles(columns), signs, shares, doubles(coef), intercept
    slope, loss, n_rows = np.zeros(len(coef)), 0.0, len(signs)
    step = max(_VALUES_PER_CALL // (_TILE * (len(coef) + 40)), 1) * _TILE
    for start in range(0, n_rows, step):
        loss += _logistic_pass(*given, start, min(start + step, n_rows), residual, slope)
    return loss, slope
