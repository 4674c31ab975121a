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
from fastmetrics.backends.records import LARGEST, Array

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
    """e^gap for gap <= 0, to 14 digits. The general `exp` takes twice the steps."""
    rounded = _multiply_add(gap, 1 / _LN2, _ROUNDER)
    rest, series = _multiply_add(rounded - _ROUNDER, -_LN2, gap), _SERIES[0]
    for k in range(1, len(_SERIES)):
        series = _multiply_add(series, rest, _SERIES[k])
    return choose(gap > -708, series * float_of(bits_of(rounded) << unsigned(52), 0.0), 0.0)


@inlined
def _of_half(bits: int) -> float:
    """The float16 that `bits` spell. Numba has no such type."""
    size = unsigned(bits) & unsigned(0x7FFF)
    normal = float_of((size << unsigned(42)) + unsigned((1023 - 15) << 52), 0.0)
    value = choose(size < 0x400, 2 * normal - 2.0**-14, normal)
    value = choose(size < 0x7C00, value, choose(size == 0x7C00, np.inf, np.nan))
    return choose(unsigned(bits) > size, -value, value)


@inlined
def _loss(row: Array, column: int) -> float:
    top, valid = -LARGEST, 0 <= column < len(row)
    for j in range(len(row)):
        valid &= row[j] < np.inf
        top = larger(top, double(row[j]))
    odds = n_top = 0.0
    for j in range(len(row)):
        gap = double(row[j]) - top
        # Without the top's own 1, a loss near zero keeps its digits.
        odds = add(odds, choose(gap < 0, _odds(gap), 0.0))
        n_top = add(n_top, choose(gap < 0, 0.0, 1.0))
    if not (valid and n_top):
        return np.nan
    return log1p(odds + (n_top - 1)) + (top - row[unsigned(column)])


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
