"""The default back end: small work runs on NumPy until compiling it would have paid.

A call goes to its kernels if they are in memory or in the cache. Otherwise large work waits for the
compiler, and small work goes to NumPy, which gives the same bits. The time spent there is counted,
so that a loop of small calls is compiled after all.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from time import thread_time
from typing import Any

import numpy as np

from fastmetrics.backends.protocol import SAME_BITS, Backend

# From either size on, an input is large: kernels share it among threads, and NumPy need not match.
LARGE_ROWS = 1 << 17
_LARGE_BYTES = 1 << 21
# Seconds in NumPy, of all primitives before Numba is imported, and of one before it is compiled.
# Each is somewhat under what it buys, since work that has gone on so long tends to go on.
_BEFORE_IMPORTING = 0.1
_BEFORE_COMPILING = 0.4
_COST_OF_A_MISS = 2e-5  # seconds to learn that a kernel is not ready
_COMPILED = "fastmetrics.backends.compiled"

may_compile: ContextVar[bool] = ContextVar("fastmetrics_may_compile", default=True)


class NotCompiledError(Exception):
    """A kernel is neither in memory nor in the cache, and `may_compile` is off."""


def _extent(values: Iterable[Any], combine: Callable[..., int] = max) -> tuple[int, int]:
    """The rows and bytes of the largest array. A plain list or tuple holds pieces, which add up."""
    rows, size = [0], [0]
    for value in values:
        if isinstance(value, np.ndarray) and value.ndim:
            extent = len(value), value.nbytes
        elif isinstance(value, list | tuple):
            extent = _extent(value, max if hasattr(value, "_fields") else sum)
        else:  # a sparse matrix, an Arrow column, or a single value
            extent = len(value) if hasattr(value, "chunks") else getattr(value, "nnz", 0), 0
        rows.append(extent[0])
        size.append(extent[1])
    return combine(rows), combine(size)


def is_large(arguments: Iterable[Any]) -> bool:
    rows, size = _extent(arguments)
    return rows >= LARGE_ROWS or size >= _LARGE_BYTES


class Switching:
    """Has each primitive of `vectorised`, passing its calls to that or to its compiled twin."""

    def __init__(self, vectorised: Backend, load_compiled: Callable[[], Backend | None]) -> None:
        self._vectorised, self._load_compiled = vectorised, load_compiled
        self._seconds_in_numpy = 0.0
        for name in (name for name in vars(Backend) if not name.startswith("_")):
            setattr(self, name, (self._by_readiness if name in SAME_BITS else self._by_size)(name))

    def _imported(self) -> Backend:
        return self._load_compiled() or self._vectorised

    def _by_size(self, name: str) -> Callable[..., Any]:
        in_numpy = getattr(self._vectorised, name)

        def call(*arguments: Any, **named: Any) -> Any:
            if is_large((*arguments, *named.values())):
                return getattr(self._imported(), name)(*arguments, **named)
            return in_numpy(*arguments, **named)

        return call

    def _by_readiness(self, name: str) -> Callable[..., Any]:
        in_numpy = getattr(self._vectorised, name)
        in_kernels: Any = None
        owed = 0.0  # seconds in NumPy since this primitive was last compiled
        forbid, allow = may_compile.set, may_compile.reset

        def call(*arguments: Any, **named: Any) -> Any:
            nonlocal in_kernels, owed
            if in_kernels is not None:
                token = forbid(False)
                try:
                    return in_kernels(*arguments, **named) if named else in_kernels(*arguments)
                except NotCompiledError:
                    owed += _COST_OF_A_MISS
                finally:
                    allow(token)
            if owed > _BEFORE_COMPILING or is_large((*arguments, *named.values())):
                in_kernels, owed = getattr(self._imported(), name), 0.0
                return in_kernels(*arguments, **named)
            if in_kernels is None and (
                _COMPILED in sys.modules or self._seconds_in_numpy > _BEFORE_IMPORTING
            ):
                in_kernels = getattr(self._imported(), name)
                return call(*arguments, **named)
            start = thread_time()
            result = in_numpy(*arguments, **named)
            seconds = thread_time() - start
            owed += seconds
            self._seconds_in_numpy += seconds
            return result

        return call
