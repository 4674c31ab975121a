"""The inner loops of the linear models, twice over: `compiled` (Numba) and `vectorised` (NumPy).

Each takes `matched`. With it, the twins do the same arithmetic in the same order, and agree to the
last bit. Without it, each goes its quickest way.
"""

from __future__ import annotations

from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from fastmetrics.backends import LARGE_ROWS, uses_kernels
from fastmetrics.backends.switching import SwitchingTogether
from fastmetrics.config import settings
from fastmetrics.linear.kernels import vectorised

# Beyond either of these, to match would cost the kernels their speed and NumPy more than compiling.
_MOST_MATCHED_COLUMNS, _MOST_MATCHED_VALUES = 65, 3 << 18
# So NumPy takes the work that it can do in about a tenth of a second.
_VALUES_PER_ROW = 128


def _compiled() -> Any:
    if not uses_kernels(LARGE_ROWS):
        return None
    from fastmetrics.linear.kernels import compiled

    return compiled


@cache
def _matched(backend: str) -> Any:
    either = SwitchingTogether(vectorised, _compiled, vectorised.__all__)
    twin = either if backend == "auto" else _compiled() or vectorised
    return SimpleNamespace(
        **{name: partial(getattr(twin, name), matched=True) for name in vectorised.__all__}
    )


def kernels(shape: tuple[int, int] | None = None, work: int | None = None) -> Any:
    """The loops for data of this `shape`, outputs included, and perhaps this many values to read.

    Small data goes to whichever matched twin is ready. Otherwise the twins differ in their last
    bits, so the choice never depends on what is already compiled.
    """
    if shape is not None and (backend := settings().backend) != "numpy":
        n_rows, width = shape
        if width <= _MOST_MATCHED_COLUMNS and n_rows * width <= _MOST_MATCHED_VALUES:
            return _matched(backend)
    is_worth_compiling = work is None or uses_kernels(work // _VALUES_PER_ROW)
    return (is_worth_compiling and _compiled()) or vectorised
