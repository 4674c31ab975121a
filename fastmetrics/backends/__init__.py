"""The primitives that touch every row, twice over: `compiled` (Numba) and `vectorised` (NumPy).

Both packages have the type `protocol.Backend`. The NumPy primitives carry the docstrings and are
the specification. By default, `switching` picks between the two for each call.
"""

from __future__ import annotations

import importlib.util
from functools import cache
from typing import cast

import numpy as np

from fastmetrics.backends.protocol import Backend
from fastmetrics.backends.switching import LARGE_ROWS, Switching
from fastmetrics.config import settings, stand_ins
from fastmetrics.errors import warn

_loaded: dict[str, Backend] = {}


def backend() -> Backend:
    """The primitives that the settings choose."""
    try:
        return _loaded[settings().backend]
    except KeyError:
        name = settings().backend
    return _loaded.setdefault(name, _load(name))


def uses_kernels(n_values: int) -> bool:
    """Whether to compile work of this size. The answer never depends on what ran before.

    It is for code whose two versions may differ in the last bit.
    """
    name = settings().backend
    is_wanted = name == "numba" or (name == "auto" and n_values >= LARGE_ROWS)
    return is_wanted and _compiled() is not None


def backend_for(n_values: int) -> Backend:
    """One of the two packages, chosen by `uses_kernels`."""
    name = "numba" if uses_kernels(n_values) else "numpy"
    return _loaded.get(name) or _loaded.setdefault(name, _load(name))


def _load(name: str) -> Backend:
    from fastmetrics.backends import vectorised

    _keep_freed_memory()
    if name == "auto" and importlib.util.find_spec("numba") is not None:
        return cast(Backend, Switching(vectorised, _compiled))
    return vectorised if name == "numpy" else _compiled() or vectorised


@cache
def _keep_freed_memory() -> None:
    # glibc keeps freed blocks for reuse only up to the largest size it has seen freed. Showing it
    # one untouched block spares every chunk's temporaries their page faults (mallopt(3)).
    np.empty(30 << 20, np.uint8)


@cache
def _compiled() -> Backend | None:
    """Import Numba and the kernels, or give None and let NumPy take their place."""
    try:
        if not importlib.import_module("numba").config.DISABLE_JIT:
            from fastmetrics.backends import compiled

            return compiled
    except Exception as error:  # a Numba that does not fit NumPy, or us, can fail in any way
        warn(f"Numba cannot be imported ({error}); using the slower NumPy back end")
    stand_ins.update(auto="numpy", numba="numpy")
    return None
