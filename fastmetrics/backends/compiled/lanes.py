"""One value per resample, held in vector registers.

LLVM vectorises a loop over lanes only while the sums stay in memory, so these spell it out.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from fastmetrics.backends.compiled.intrinsics import splat
from fastmetrics.backends.datatypes import LANES, Array


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    """A pointer to one row of a (rows, lanes) array."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(LANES))]), vector.as_pointer()
    )


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, array, *args), align=1)

    return _Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _row(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.int64, _Lanes(array.dtype)), generate


@intrinsic
def add_counts(typing: Any, totals: Any, counts: Any) -> Any:
    """Totals plus counts."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(totals.dtype, types.Float):
            return builder.fadd(args[0], builder.uitofp(args[1], args[0].type))
        return builder.add(args[0], builder.zext(args[1], args[0].type))

    return totals(totals, counts), generate


def product_added(builder: Any, totals: Any, a: Any, b: Any, may_fuse: Any) -> Any:
    """LLVM code for `totals + a * b`. One instruction is quicker, but NumPy cannot match its bits.

    `may_fuse` costs nothing only where inlining makes it a constant.
    """
    kind, name = ir.FunctionType(a.type, [a.type] * 3), f"llvm.fmuladd.v{a.type.count}f64"
    fused = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, totals])
    return builder.select(may_fuse, fused, builder.fadd(totals, builder.fmul(a, b)))


@intrinsic
def add_multiples(typing: Any, totals: Any, counts: Any, value: Any, may_fuse: Any) -> Any:
    """Float totals plus counts times one value. `may_fuse` is as for `product_added`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        doubles, integers = args[0].type, ir.VectorType(ir.IntType(64), LANES)
        times = builder.sitofp(builder.zext(args[1], integers), doubles)
        return product_added(builder, args[0], times, splat(builder, args[2], doubles), args[3])

    return totals(totals, counts, types.float64, types.boolean), generate


def aligned(n_rows: int, dtype: Any, fill: float | None = 0) -> Array:
    """A (rows, lanes) array on a cache line's edge. A vector that straddles two costs double."""
    size = n_rows * LANES * np.dtype(dtype).itemsize
    space = np.empty(size + 64, np.uint8)
    start = -space.__array_interface__["data"][0] % 64
    array = space[start : start + size].view(dtype).reshape(n_rows, LANES)
    if fill is not None:
        array.fill(fill)
    return array
