"""Logarithms and powers in plain arithmetic, good to 2 ulp, for arrays and for kernels alike.

The C library's are a call for each value, and differ between machines. These vectorise, and use no
fused multiply-add, which NumPy lacks, so they give the same bits everywhere.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_LN2 = math.log(2.0)
_LN2_HIGH = math.floor(_LN2 * 2**32) / 2**32  # its products with an exponent are exact
_LN2_LOW = 1.9082149292705877e-10
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
# Taylor series shortened by Chebyshev economisation, highest power first. The first is of
# (2 atanh(s) - 2 s) / s³ in s², up to 0.02944; the second is of e^r for |r| up to 0.3466.
_ATANH_CONSTANT = 0.666666666666667
_ATANH_SERIES = (
    *(0.1461722010170369, 0.15331654528864483, 0.18182891314269),
    *(0.22222211101879027, 0.28571428626199113, 0.3999999999989895),
)
_EXP_SERIES = (
    *(2.5114879796112005e-08, 2.7632652169579545e-07, 2.7557224927351573e-06),
    *(2.480148544815057e-05, 0.00019841269909250933, 0.001388888895234707),
    *(0.00833333333330951, 0.041666666666487974, 0.16666666666666702),
    *(0.5000000000000019, 1.0, 1.0),
)


def to_bits(x: Any) -> Any:
    return np.asarray(x, np.float64).view(np.int64)


def from_bits(bits: Any) -> Any:
    return np.asarray(bits, np.int64).view(np.float64)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, if_true, if_false)


def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """Horner's rule on the odd and even powers apart, which halves the chain of dependent steps."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for k in range(2, len(coefficients), 2):
        odd = odd * square + coefficients[k]
        even = even * square + coefficients[k + 1]
    return odd * x + even


def log(x: Any) -> Any:
    """With x = m 2^e and m near 1, log m = 2 atanh((m - 1) / (m + 1))."""
    tiny = x < 2.0**-1000
    bits = to_bits(select(tiny, x * 2.0**100, x))
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    m = from_bits(bits - (exponent << 52))
    e = from_bits(exponent + _ROUNDER_BITS) - select(tiny, _ROUNDER + 100, _ROUNDER)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    rest = polynomial(square, _ATANH_SERIES) * square + _ATANH_CONSTANT
    return e * _LN2 + (square * s * rest + 2.0 * s)


def log1p(x: Any) -> Any:
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


def exp(x: Any) -> Any:
    """The series around the nearest multiple of log 2."""
    x = select(x > -750.0, x, -750.0)
    x = select(x < 750.0, x, 750.0)
    rounded = x * (1 / _LN2) + _ROUNDER
    k, exponent = rounded - _ROUNDER, to_bits(rounded) - _ROUNDER_BITS
    near_one = polynomial(x - k * _LN2_HIGH - k * _LN2_LOW, _EXP_SERIES)
    half = exponent >> 1  # two factors, so that overflow and underflow come out right
    return near_one * from_bits((half + 1023) << 52) * from_bits((exponent - half + 1023) << 52)


def power(x: Any, exponent: Any) -> Any:
    return exp(exponent * log(x))
