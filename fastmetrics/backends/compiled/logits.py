"""Cross entropy straight from logits of any float type, a row at a time while it is in cache."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from fastmetrics.backends.compiled.intrinsics import (
    add,
    bits_of,
    choose,
    double,
    float_of,
    larger,
    log1p,
    unsigned,
)
from fastmetrics.backends.compiled.jit import Out, indices, inlined, kernel, native
from fastmetrics.backends.datatypes import Array

_WIDEST_GAP = 600  # e to this power still sums without overflow, and e to minus it is nothing
_LN2 = math.log(2.0)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a biased exponent in a float's low bits
_SERIES = tuple(1 / math.factorial(k) for k in range(11, -1, -1))


@intrinsic
def _multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=("contract",))
        return builder.fadd(product, args[2], flags=("contract",))

    return types.float64(types.float64, types.float64, types.float64), generate


@inlined
def _odds(gap: float) -> float:
    """e^gap for gap < 709, to 14 digits. The general `exp` takes twice the steps."""
    rounded = _multiply_add(gap, 1 / _LN2, _ROUNDER)
    rest, series = _multiply_add(rounded - _ROUNDER, -_LN2, gap), _SERIES[0]
    for k in range(1, len(_SERIES)):
        series = _multiply_add(series, rest, _SERIES[k])
    return choose(gap < -708, 0.0, series * float_of(bits_of(rounded) << unsigned(52), 0.0))


@inlined
def _of_half(bits: int) -> float:
    """The float16 that `bits` spell. Numba has no such type."""
    size = unsigned(bits) & unsigned(0x7FFF)
    normal = float_of((size << unsigned(42)) + unsigned((1023 - 15) << 52), 0.0)
    value = choose(size < 0x400, 2 * normal - 2.0**-14, normal)
    value = choose(size < 0x7C00, value, choose(size == 0x7C00, np.inf, np.nan))
    return choose(unsigned(bits) > size, -value, value)


@inlined
def _rival_odds(row: Array, column: int, reference: float) -> tuple[float, float]:
    """The sum of e^(logit - reference) over the other columns, and the highest logit of all."""
    odds, top = 0.0, -np.inf
    for j in range(len(row)):
        top = larger(top, double(row[j]))
        odds = add(odds, choose(j == column, 0.0, _odds(double(row[j]) - reference)))
    return odds, top


@inlined
def _loss(row: Array, column: int) -> float:
    # Measured from the true class, one pass nearly always serves, and a tiny loss keeps its digits.
    column = max(min(column, len(row) - 1), 0)
    reference = own = double(row[unsigned(column)])
    for _ in range(2):
        odds, top = _rival_odds(row, column, reference)
        if top - reference < _WIDEST_GAP and odds == odds:
            return log1p(odds if reference == own else odds - 1) + (reference - own)
        reference = top
    return np.nan


@kernel
def _of_floats(y: Array, logits: Array, out: Out) -> None:
    for i in range(len(y)):
        out[i] = _loss(logits[i], y[i])


@kernel
def _of_halves(y: Array, bits: Array, row: Out, out: Out) -> None:
    for i in range(len(y)):
        for j in range(len(row)):
            row[j] = _of_half(bits[i, j])
        out[i] = _loss(row, y[i])


def cross_entropies(y: Array, logits: Array) -> Array:
    out = np.empty(len(y))
    if logits.dtype == np.float16:
        bits = np.require(logits, requirements=["C", "A"]).view(np.uint16)
        _of_halves(indices(y), bits, np.empty(logits.shape[1]), out)
    else:
        _of_floats(indices(y), native(logits), out)
    return out
