"""The inner loops of the linear models, twice over: `compiled` (Numba) and `vectorised` (NumPy)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastmetrics.backends import LARGE_ROWS, uses_kernels

if TYPE_CHECKING:
    from types import ModuleType


# So NumPy takes the work that it can do in about a tenth of a second.
_VALUES_PER_ROW = 128


def kernels(work: int | None = None) -> ModuleType:
    """The twin for the back end in use and, if `work` is given, for that many values to read.

    The twins differ in their last bits, so the choice never depends on what is already compiled.
    """
    if not uses_kernels(LARGE_ROWS if work is None else work // _VALUES_PER_ROW):
        from fastmetrics.linear.kernels import vectorised

        return vectorised
    from fastmetrics.linear.kernels import compiled

    return compiled
