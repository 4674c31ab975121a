"""Scalar building blocks that LLVM can vectorise, and the compiled side of `elementwise`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from fastmetrics.backends import elementwise
from fastmetrics.backends.compiled.jit import INLINE_OPTIONS, inlined

# Indexing with an unsigned integer skips Numba's test for negative indices.
unsigned: Any = np.uint64
double: Any = np.float64  # unlike `float`, it widens a float32
FAN = 16  # entries that `count_above` compares at once
_BINARY = types.float64(types.float64, types.float64)


@intrinsic
def add(typing: Any, total: Any, value: Any) -> Any:
    """A sum that may be reordered. Unlike `fastmath`, it leaves all other arithmetic exact."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=("reassoc", "nsz"))

    return _BINARY, generate


@intrinsic
def larger(typing: Any, best: Any, value: Any) -> Any:
    """A running maximum that may be reordered. Callers test for NaN apart."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *args, flags=flags), *args, flags=flags)

    return _BINARY, generate


@intrinsic
def choose(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional that never becomes a branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = typing.unify_types(if_true, if_false)
    return kind(types.boolean, kind, kind), generate


@intrinsic
def bits_of(typing: Any, value: Any) -> Any:
    """The bits of a float32 or float64, as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(value.bitwidth))
        return builder.zext(bits, ir.IntType(64)) if value.bitwidth < 64 else bits

    return types.uint64(value), generate


@intrinsic
def float_of(typing: Any, bits: Any, like: Any) -> Any:
    """The float that `bits` spell, as wide as the value `like`, widened to float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if like.bitwidth == 64:
            return builder.bitcast(args[0], ir.DoubleType())
        single = builder.bitcast(builder.trunc(args[0], ir.IntType(32)), ir.FloatType())
        return builder.fpext(single, ir.DoubleType())

    return types.float64(types.uint64, like), generate


@intrinsic
def top_bit(typing: Any, like: Any) -> Any:
    """The highest bit of the type of `like`, as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(ir.IntType(64), 1 << (like.bitwidth - 1))

    return types.uint64(like), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=("contract",))
        return builder.fadd(product, args[2], flags=("contract",))

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start loading the entry at a flat position, which need not exist, into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [args[1]]), byte)
        builder.call(function, [address, number(0), number(3), number(1)])

    return types.void(array, types.int64), generate


@intrinsic
def count_above(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the `FAN` entries from `start` exceed `value`, in one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        vector = ir.VectorType(args[2].type, FAN)
        entries = builder.load(
            builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer()), align=1
        )
        above = builder.fcmp_ordered(">", entries, splat(builder, args[2], vector))
        return builder.zext(builder.ctpop(builder.bitcast(above, ir.IntType(FAN))), ir.IntType(64))

    return types.int64(array, types.int64, array.dtype), generate


def splat(builder: Any, value: Any, vector: Any) -> Any:
    """LLVM code for a vector with `value` in every place."""
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def reducer(reduce: str) -> Any:
    return add if reduce == "sum" else larger


def _compiles(original: Callable[..., Any]) -> Callable[[Any], Any]:
    """Make the decorated scalar function what `original` means inside a kernel."""

    def register(scalar: Any) -> Any:
        overload(original, jit_options=INLINE_OPTIONS, strict=False)(lambda *args: scalar)
        return inlined(scalar)

    return register


@_compiles(elementwise.where)
def _where(condition: bool, if_true: float, if_false: float) -> float:
    return choose(condition, float(if_true), float(if_false))


@_compiles(elementwise.maximum)
def _maximum(a: float, b: float) -> float:
    return choose(a > b, float(a), float(b))


@_compiles(elementwise.minimum)
def _minimum(a: float, b: float) -> float:
    return choose(a < b, float(a), float(b))


@_compiles(elementwise.unit_of)
def _unit_of(x: float) -> float:
    return float_of((unsigned(2045) - (bits_of(x) >> unsigned(52))) << unsigned(52), 0.0)


_LN2 = math.log(2.0)
_LN2_HIGH = math.floor(_LN2 * 2**32) / 2**32  # its products with an exponent are exact
_LN2_LOW = 1.9082149292705877e-10
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10, 0, -1))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@inlined
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the odd and even powers apart, which halves the chain of dependent steps."""
    odd, even = coefficients[0], coefficients[1]
    for k in range(2, len(coefficients), 2):
        odd = multiply_add(odd, x * x, coefficients[k])
        even = multiply_add(even, x * x, coefficients[k + 1])
    return multiply_add(odd, x, even)


@_compiles(elementwise.log)
def log(x: float) -> float:
    # The C library's log is a call per value. This one is plain arithmetic, good to 2 ulp:
    # x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
    tiny = x < 2.0**-1000
    bits = np.int64(bits_of(choose(tiny, x * 2.0**100, float(x))))
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    m = float_of(unsigned(bits - (exponent << 52)), 0.0)
    e = float_of(unsigned(exponent + _ROUNDER_BITS), 0.0) - choose(tiny, _ROUNDER + 100, _ROUNDER)
    s = (m - 1.0) / (m + 1.0)
    return e * _LN2 + multiply_add(s * s * s, _polynomial(s * s, _ATANH_SERIES), 2.0 * s)


@_compiles(elementwise.log1p)
def log1p(x: float) -> float:
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def exp(x: float) -> float:
    """e^x by its series around the nearest multiple of log 2."""
    x = _minimum(_maximum(x, -750.0), 750.0)
    rounded = multiply_add(x, 1 / _LN2, _ROUNDER)
    k = rounded - _ROUNDER
    exponent = np.int64(bits_of(rounded)) - _ROUNDER_BITS
    series = _polynomial(x - k * _LN2_HIGH - k * _LN2_LOW, _EXP_SERIES)
    half = exponent >> 1  # two factors, so that overflow and underflow come out right
    first = float_of(unsigned((half + 1023) << 52), 0.0)
    return series * first * float_of(unsigned((exponent - half + 1023) << 52), 0.0)


@_compiles(elementwise.power)
def _power(x: float, exponent: float) -> float:
    return exp(exponent * log(x))
