"""Scalar building blocks that LLVM can vectorise, and the compiled side of `elementwise`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from fastmetrics.backends import elementwise, series
from fastmetrics.backends.compiled.fingerprint import scalar_versions
from fastmetrics.backends.compiled.jit import INLINE_OPTIONS, inlined

# Indexing with an unsigned integer skips Numba's test for negative indices.
unsigned: Any = np.uint64
double: Any = np.float64  # unlike `float`, it widens a float32
FAN = 16  # entries that `count_above` compares at once
_BINARY = types.float64(types.float64, types.float64)


@intrinsic
def add(typing: Any, total: Any, value: Any) -> Any:
    """A sum that may be reordered. Unlike `fastmath`, it leaves all other arithmetic exact.

    Its last bits depend on the CPU, so a sum that NumPy must match uses `strips` instead.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=("reassoc", "nsz"))

    return _BINARY, generate


@intrinsic
def larger(typing: Any, best: Any, value: Any) -> Any:
    """A running maximum that may be reordered. Callers test for NaN apart."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *args, flags=flags), *args, flags=flags)

    return best(best, best) if best == value == types.float32 else _BINARY, generate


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
def ones_in(typing: Any, word: Any) -> Any:
    """How many bits of a uint64 are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), generate


@intrinsic
def top_bit(typing: Any, like: Any) -> Any:
    """The highest bit of the type of `like`, as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(ir.IntType(64), 1 << (like.bitwidth - 1))

    return types.uint64(like), generate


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


def _compiles(original: Callable[..., Any]) -> Callable[[Any], Any]:
    """Make the decorated scalar function what `original` means inside a kernel."""

    def register(scalar: Any) -> Any:
        overload(original, jit_options=INLINE_OPTIONS, strict=False)(lambda *args: scalar)
        scalar_versions[original] = scalar
        return scalar

    return register


@_compiles(series.select)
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


@_compiles(series.to_bits)
def _to_bits(x: float) -> Any:
    return np.int64(bits_of(double(x)))


@_compiles(series.from_bits)
def _from_bits(bits: int) -> float:
    return float_of(unsigned(bits), 0.0)


inlined(series.polynomial)
log = _compiles(elementwise.log)(inlined(series.log))
log1p = _compiles(elementwise.log1p)(inlined(series.log1p))
exp = _compiles(elementwise.exp)(inlined(series.exp))
_compiles(elementwise.power)(series.power)


@inlined
def _plus(total: float, value: float) -> float:
    return total + value


def reducer(reduce: str) -> Any:
    """What takes in a term's values one after another."""
    return _plus if reduce == "sum" else larger
