"""The primitives that touch every row, twice over: `compiled` (Numba) and `vectorised` (NumPy).

Both packages export the same functions with the same signatures. The NumPy ones carry the
docstrings and are the specification.
"""

from __future__ import annotations

import importlib

import numpy as np

from fastmetrics.backends.protocol import Backend
from fastmetrics.config import settings, stand_ins
from fastmetrics.errors import warn

_loaded: dict[str, Backend] = {}


def backend() -> Backend:
    """The package of primitives that the settings choose."""
    try:
        return _loaded[settings().backend]
    except KeyError:
        name = settings().backend
    return _loaded.setdefault(name, _load(name))


def _load(name: str) -> Backend:
    # glibc keeps freed blocks for reuse only up to the largest size it has seen freed. Showing it
    # one untouched block spares every chunk's temporaries their page faults (mallopt(3)).
    np.empty(30 << 20, np.uint8)
    if name == "numba":
        try:
            importlib.import_module("numba")
        except ImportError as error:
            stand_ins["numba"] = "numpy"
            warn(f"Numba cannot be imported ({error}); using the slower NumPy back end")
        else:
            from fastmetrics.backends import compiled

            return compiled
    from fastmetrics.backends import vectorised

    return vectorised
