"""The default back end: small work runs on NumPy until compiling it would have paid.

A call goes to its kernels if they are in memory or in the cache. Otherwise large work waits for the
compiler, and small work goes to NumPy, which gives the same bits. The time spent there is counted,
so that a loop of small calls is compiled after all. A `job` knows how much of it is left, so it
compiles early or not at all.
"""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from time import thread_time
from typing import Any

import numpy as np

from fastmetrics.backends.protocol import SAME_BITS, Backend

# From either size on, an input is large: kernels share it among threads, and NumPy need not match.
LARGE_ROWS = 1 << 17
LARGE_BYTES = 1 << 21
# Seconds in NumPy, of all primitives before Numba is imported, and of one before it is compiled.
# Each is somewhat under what it buys, since work that has gone on so long tends to go on.
_BEFORE_IMPORTING = 0.1
_BEFORE_COMPILING = 0.4
# A job compiles a primitive that is set to take this many more seconds, over all threads; or that
# took this many before it began. Those are about what compiling costs, as one job is not a loop.
_AHEAD_IN_JOB, _BEFORE_JOB = 2.0, 1.0
_COST_OF_A_MISS = 2e-5  # seconds to learn that a kernel is not ready
_COMPILED = "fastmetrics.backends.compiled"

may_compile: ContextVar[bool] = ContextVar("fastmetrics_may_compile", default=True)


class NotCompiledError(Exception):
    """A kernel is neither in memory nor in the cache, and `may_compile` is off."""


class _Job:
    def __init__(self, size: float) -> None:
        self.size, self.done = size, 0.0
        self.seconds: dict[str, float] = defaultdict(float)  # in NumPy, by primitive
        self._owed_before: dict[str, float] = {}

    def should_compile(self, name: str, account: str, owed: float) -> bool:
        spent, earlier = self.seconds[name], min(self._owed_before.setdefault(account, owed), owed)
        can_foresee = self.done and spent > _BEFORE_IMPORTING
        ahead = spent * (self.size / self.done - 1) if can_foresee else spent
        return ahead > _AHEAD_IN_JOB or earlier > _BEFORE_JOB


_job: ContextVar[_Job | None] = ContextVar("fastmetrics_job", default=None)


@contextmanager
def job(size: float | None) -> Iterator[None]:
    """Around `size` like steps, which `count_steps` ticks off. If it is None, they are a loop."""
    token = _job.set(None if size is None else _Job(size))
    try:
        yield
    finally:
        _job.reset(token)


def count_steps(done: float) -> None:
    if (current := _job.get()) is not None:
        current.done += done


def cache_folders() -> list[str]:
    """Where compiled kernels are kept. Each is read, and the first that allows it is written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [os.path.join(chosen, "fastmetrics")]
    own = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    beside_code = os.path.join(os.path.dirname(__file__), "compiled", "__pycache__")
    return [beside_code, os.path.join(os.path.expanduser(own), "fastmetrics")]


def has_cached_kernels() -> bool:
    files = (name for top in cache_folders() for _, _, names in os.walk(top) for name in names)
    return any(name.endswith(".nbc") for name in files)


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
    return rows >= LARGE_ROWS or size >= LARGE_BYTES


class Switching:
    """Has each primitive of `vectorised`, passing its calls to that or to its compiled twin."""

    def __init__(self, vectorised: Any, load_compiled: Callable[[], Any]) -> None:
        self._vectorised, self._load_compiled = vectorised, load_compiled
        self._seconds_in_numpy, self._has_cached_kernels = 0.0, cache(has_cached_kernels)
        self._owed: dict[str, float] = defaultdict(float)  # those since each account last compiled
        self._add_primitives()

    def _add_primitives(self) -> None:
        for name in (name for name in vars(Backend) if not name.startswith("_")):
            is_either = name in SAME_BITS
            setattr(
                self, name, self._by_readiness(name, name) if is_either else self._by_size(name)
            )

    def _is_large(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> bool:
        return is_large((*arguments, *named.values()))

    def _imported(self) -> Any:
        return self._load_compiled() or self._vectorised

    def _by_size(self, name: str) -> Callable[..., Any]:
        in_numpy = getattr(self._vectorised, name)

        def call(*arguments: Any, **named: Any) -> Any:
            if self._is_large(arguments, named):
                return getattr(self._imported(), name)(*arguments, **named)
            return in_numpy(*arguments, **named)

        return call

    def _by_readiness(self, name: str, account: str) -> Callable[..., Any]:
        in_numpy, owed = getattr(self._vectorised, name), self._owed
        in_kernels: Any = None
        forbid, allow = may_compile.set, may_compile.reset

        def call(*arguments: Any, **named: Any) -> Any:
            nonlocal in_kernels
            if in_kernels is not None:
                token = forbid(False)
                try:
                    return in_kernels(*arguments, **named) if named else in_kernels(*arguments)
                except NotCompiledError:
                    owed[account] += _COST_OF_A_MISS
                finally:
                    allow(token)
            if current := _job.get():
                is_due = current.should_compile(name, account, owed[account])
            else:
                is_due = owed[account] > _BEFORE_COMPILING
            if is_due or self._is_large(arguments, named):
                in_kernels = getattr(self._imported(), name)
                if account == name:  # a shared debt stands, for the others on its account
                    owed[account] = 0.0
                return in_kernels(*arguments, **named)
            if in_kernels is None and (
                _COMPILED in sys.modules
                or (self._seconds_in_numpy > _BEFORE_IMPORTING and self._has_cached_kernels())
            ):
                in_kernels = getattr(self._imported(), name)
                return call(*arguments, **named)
            start = thread_time()
            result = in_numpy(*arguments, **named)
            seconds = thread_time() - start
            owed[account] += seconds
            self._seconds_in_numpy += seconds
            if current:
                current.seconds[name] += seconds
            return result

        return call


class SwitchingTogether(Switching):
    """For `names` that one kind of call uses together, so that a loop compiles them all at once.

    The caller has found the work to be small, and the twins agree on it.
    """

    def __init__(self, vectorised: Any, load_compiled: Callable[[], Any], names: Iterable[str]):
        self._names = names
        super().__init__(vectorised, load_compiled)

    def _add_primitives(self) -> None:
        for name in self._names:
            setattr(self, name, self._by_readiness(name, "together"))

    def _is_large(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> bool:
        return False
