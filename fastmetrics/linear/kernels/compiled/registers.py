"""Doubles held in one vector register, for the loops that LLVM would not block by itself.

Positions count entries from the start of a contiguous array, whatever its shape.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic, models, register_model

from fastmetrics.backends.compiled.intrinsics import splat
from fastmetrics.backends.compiled.jit import inlined
from fastmetrics.backends.compiled.lanes import product_added
from fastmetrics.linear.kernels.alignment import BLOCK

WIDTH = BLOCK if binding.get_host_cpu_features().get("avx512f") else BLOCK // 2
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


class _Register(types.Type):
    pass


_REGISTER = _Register("register of doubles")


@register_model(_Register)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Register) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _DOUBLES.as_pointer())


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _REGISTER(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, position: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)

    return types.void(array, types.int64, _REGISTER), generate


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return splat(builder, args[0], _DOUBLES)

    return _REGISTER(types.float64), generate


@intrinsic
def plus(typing: Any, a: Any, b: Any) -> Any:
    return _REGISTER(_REGISTER, _REGISTER), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def minus(typing: Any, a: Any, b: Any) -> Any:
    return _REGISTER(_REGISTER, _REGISTER), lambda _, builder, __, args: builder.fsub(*args)


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Any:
    return _REGISTER(_REGISTER, _REGISTER), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def over(typing: Any, a: Any, b: Any) -> Any:
    return _REGISTER(_REGISTER, _REGISTER), lambda _, builder, __, args: builder.fdiv(*args)


@intrinsic
def largest(typing: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", *args), *args)

    return _REGISTER(_REGISTER, _REGISTER), generate


@intrinsic
def add_products(typing: Any, totals: Any, a: Any, b: Any, may_fuse: Any) -> Any:
    """`totals + a * b`, as in `product_added`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return product_added(builder, *args)

    return _REGISTER(_REGISTER, _REGISTER, _REGISTER, types.boolean), generate


@inlined
def add_multiple(totals: Any, values: Any, factor: float) -> Any:
    return plus(totals, times(values, filled(factor)))
