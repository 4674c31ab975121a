"""Sums about a centre, from which variances follow without cancelling."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.compiled import matrices
from fastmetrics.backends.compiled.intrinsics import double, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel, native
from fastmetrics.backends.compiled.matrices import ends_block
from fastmetrics.backends.compiled.strips import drained, partial_sums
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.datatypes import SUM_BLOCK, SUM_WIDTH, Array, Numeric


@inlined
def _centred_terms(y: Array, p: Array, w: Any, i: Any, centre: float, p_share: float) -> Any:
    truth, prediction, w_i = double(y[i]), double(p[i]), weight_at(w, i)
    error, d = truth - prediction, truth - p_share * prediction - centre
    return w_i, w_i * d, w_i * d * d, w_i * error * error


@inlined
def _centred(y: Array, p: Array, w: Any, centre: float, p_share: float) -> tuple[Any, ...]:
    weight = first = second = residual = 0.0
    weights, firsts, seconds = partial_sums(), partial_sums(), partial_sums()
    residuals, n = partial_sums(), len(y)
    for block in range(0, n, SUM_BLOCK):
        for start in range(block, min(block + SUM_BLOCK, n), SUM_WIDTH):
            for j in range(min(SUM_WIDTH, n - start)):
                terms = _centred_terms(y, p, w, unsigned(start + j), centre, p_share)
                firsts[j] += terms[1]
                seconds[j] += terms[2]
                residuals[j] += terms[3]
                if w is not None:
                    weights[j] += terms[0]
        if w is not None:
            weight += drained(weights)
        first, second = first + drained(firsts), second + drained(seconds)
        residual += drained(residuals)
    return weight if w is not None else float(n), first, second, residual


_centred_vector, _drain = kernel(_centred), matrices.drainer("sum")


@kernel
def _centred_by_column(
    y: Array, y_step: int, p: Array, p_step: int, w: Any, centre: Array, p_share: float, out: Out
) -> None:
    n = len(y) - (len(centre) - 1) * y_step
    for k in range(len(centre)):
        sums = _centred(y[k * y_step :][:n], p[k * p_step :][:n], w, centre[k], p_share)
        out[0, k], out[1, k], out[2, k] = sums[1:]


@kernel
def _centred_by_row(
    y: Array, p: Array, w: Any, centres: Array, p_share: float, sums: Out, out: Out
) -> None:
    firsts, seconds, residuals = sums[0], sums[1], sums[2]
    for start in range(0, len(y), len(centres)):
        for j in range(min(len(centres), len(y) - start)):
            terms = _centred_terms(y, p, w, unsigned(start + j), centres[j], p_share)
            firsts[j] += terms[1]
            seconds[j] += terms[2]
            residuals[j] += terms[3]
        for field in range(3 * ends_block(start + len(centres), len(y), out.shape[1])):
            _drain(sums[field], out[field], 0.0)


def centred_sums(
    y: Array, p: Array, w: Array | None, centre: Numeric, p_share: float
) -> tuple[float, Numeric, Numeric, Numeric]:
    w = w if w is None else doubles(w)
    if y.ndim == 1:
        return _centred_vector(native(y), native(p), w, centre, p_share)
    out, centre = np.zeros((3, y.shape[1])), doubles(centre)
    if matrices.lies_by_column(y):
        _centred_by_column(*matrices.by_column(y), *matrices.by_column(p), w, centre, p_share, out)
    else:
        size = matrices.strip_size(y)
        centres = np.tile(centre, size // len(centre))
        _centred_by_row(*matrices.by_row(y, p, w), centres, p_share, np.zeros((3, size)), out)
    return matrices.total_weight(len(y), w), out[0], out[1], out[2]
