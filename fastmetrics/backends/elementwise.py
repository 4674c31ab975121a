"""The functions a term may call, beside arithmetic, comparisons and `abs`.

These are the array versions. `compiled.intrinsics` gives each a scalar version that vectorises.
"""

from __future__ import annotations

import math
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastmetrics.backends import series

# On while NumPy stands in for a kernel, whose logarithms and powers it must then repeat.
as_in_kernels: ContextVar[bool] = ContextVar("fastmetrics_as_in_kernels", default=False)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, if_true, if_false)


def maximum(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


def minimum(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def log(x: Any) -> Any:
    """Natural logarithm of a positive, finite number."""
    return series.log(x) if as_in_kernels.get() else np.log(x)


def log1p(x: Any) -> Any:
    """log(1 + x), accurate near zero, for finite x > -1."""
    return series.log1p(x) if as_in_kernels.get() else np.log1p(x)


def exp(x: Any) -> Any:
    """e ** x for any x but NaN."""
    return series.exp(x) if as_in_kernels.get() else np.exp(x)


def power(x: Any, exponent: Any) -> Any:
    """x ** exponent for positive, finite x."""
    return series.power(x, exponent) if as_in_kernels.get() else np.power(x, exponent)


def unit_of(x: Any) -> Any:
    """The power of two that scales `x` into [0.5, 1): it prevents overflow, and never rounds."""
    if isinstance(x, float):
        return math.ldexp(1.0, -math.frexp(x)[1])
    return np.ldexp(1.0, -np.frexp(x)[1])
