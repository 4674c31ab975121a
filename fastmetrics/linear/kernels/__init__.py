"""The inner loops of the linear models, twice over: `compiled` (Numba) and `vectorised` (NumPy)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastmetrics.backends import LARGE_ROWS, uses_kernels

if TYPE_CHECKING:
    from types import ModuleType


def kernels() -> ModuleType:
    """The twin that goes with the back end in use."""
    if not uses_kernels(LARGE_ROWS):
        from fastmetrics.linear.kernels import vectorised

        return vectorised
    from fastmetrics.linear.kernels import compiled

    return compiled
