"""Sums that vectorise, yet add in one order on every CPU. `vectorised.matching` repeats it.

Values come in strips of `SUM_WIDTH`, and each place in a strip has a partial sum of its own. After
`SUM_BLOCK` values, which bounds the rounding error, these are added by halves into the total:

    total, partial = 0.0, partial_sums()
    for start in range(0, n, SUM_WIDTH):
        for j in range(min(SUM_WIDTH, n - start)):
            partial[j] += value(start + j)
        total = after_strip(total, partial, start, n)
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastmetrics.backends.compiled.intrinsics import larger
from fastmetrics.backends.compiled.jit import inlined
from fastmetrics.backends.datatypes import SUM_BLOCK, SUM_WIDTH, Reduction

_STRIP = ir.VectorType(ir.DoubleType(), SUM_WIDTH)
_POINTER = types.CPointer(types.float64)


@intrinsic
def partial_sums(typing: Any) -> Any:
    """A strip of zeros on the stack."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        space = cgutils.alloca_once(builder, ir.DoubleType(), SUM_WIDTH)
        space.align = 64
        builder.store(_STRIP(None), builder.bitcast(space, _STRIP.as_pointer()), align=64)
        return space

    return _POINTER(), generate


@intrinsic
def drained(typing: Any, partial: Any) -> Any:
    """The total of the partial sums, which become zero again."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strip = builder.bitcast(args[0], _STRIP.as_pointer())
        sums, width = builder.load(strip, align=64), SUM_WIDTH
        builder.store(_STRIP(None), strip, align=64)
        while width := width // 2:
            mask = ir.VectorType(ir.IntType(32), width)
            halves = (mask(list(range(first, first + width))) for first in (0, width))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_POINTER), generate


@inlined
def after_strip(total: float, partial: Any, start: int, n: int) -> float:
    stop = start + SUM_WIDTH
    return total + drained(partial) if stop >= n or stop % SUM_BLOCK == 0 else total


@inlined
def _into_sum(total: float, partial: Any, place: int, value: float) -> float:
    partial[place] += value
    return total


@inlined
def _into_max(total: float, partial: Any, place: int, value: float) -> float:
    return larger(total, value)


def collector(reduce: Reduction) -> Any:
    """What takes in one value of a term: `total = collect(total, partial, j, value)`."""
    return _into_sum if reduce == "sum" else _into_max
