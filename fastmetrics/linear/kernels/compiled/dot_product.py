"""The step of a dot product."""

from __future__ import annotations

from typing import Any

from numba.core import types
from numba.extending import intrinsic


@intrinsic
def add_product(typing: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + a * b`, which may be fused into one instruction and, like `add`, reordered."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[1], args[2], flags=("contract",))
        return builder.fadd(args[0], product, flags=("contract", "reassoc", "nsz"))

    return types.float64(types.float64, types.float64, types.float64), generate
