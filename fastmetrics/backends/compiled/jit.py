"""The compile decorator: lazy, serial, GIL-free kernels, cached on disk where that is possible.

Annotate a kernel's arrays `Array` if it reads them and `Out` if it writes them. Read arrays compile
as read-only, so one signature serves writable and read-only data. Arrays must be C-contiguous.
Kernels allocate nothing and return only scalars, which keeps Ctrl-C a `KeyboardInterrupt`.
"""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import caching, types
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from fastmetrics.backends.records import Array, Term

Out: TypeAlias = Array
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
INLINE_OPTIONS = _OPTIONS | {"forceinline": True}
# Declared scalars get one type, or an overload made for 1 would later truncate 1.5.
_SCALARS = {"float": types.float64, "int": types.int64, "bool": types.boolean}
_compiling = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compile would inherit Numba's locks with nobody to release them.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def _name_after(function: Callable[..., Any], term: Term | None) -> None:
    if term is not None:
        name = term.function.__name__.strip("<>")
        function.__qualname__ = f"{function.__name__}_{term.reduce}_{name}"


@cache
def inlined(function: Function, term: Term | None = None) -> Function:
    """Let kernels call `function`. It stays a plain function, so capturing it keeps the cache."""
    _name_after(function, term)
    return register_jitable(**INLINE_OPTIONS)(function)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _source_digest(file: str) -> str:
    """Covers `file` and the whole back end, as Numba's own stamp misses edits to a callee."""
    here = Path(__file__).parent
    sources = [Path(file), *sorted(here.parent.glob("*.py")), *sorted(here.glob("*.py"))]
    if (folder := Path(file).parent).name == "compiled":  # kernels call their neighbours
        sources += sorted(folder.glob("*.py"))
    return _digest([hashlib.sha256(source.read_bytes()).digest() for source in sources])


class _DiskCache(caching.FunctionCache):
    """One file per kernel and signature, so processes compiling at once cannot cross entries."""

    def __init__(self, function: Callable[..., Any], signature: Any, source: str) -> None:
        super().__init__(function)
        machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
        name = f"{self._impl.filename_base}-{_digest(signature, machine)}"
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path, name, _source_digest(source)
        )

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return "kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler, which doubles start-up and is not needed here.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # a damaged entry is a miss
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk costs only the cache
            super().save_overload(signature, result)


def _argument_type(value: Any, annotation: str) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    read_only = not annotation.startswith("Out")
    return types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=read_only)


def kernel(function: Function, term: Term | None = None) -> Function:
    """Compile `function` on its first call with each combination of dtypes.

    A closure names the `term` it captures, which gives it a symbol and a cache entry of its own.
    Users' terms are not cached, as their source may be gone or may read changing values.
    """
    if numba.config.DISABLE_JIT:
        return function
    owner = function if term is None else term.function
    _name_after(function, term)
    is_ours = owner.__module__.startswith("fastmetrics.") and "<" not in owner.__qualname__
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._can_compile = False

    def compile_for(arguments: tuple[Any, ...]) -> None:
        signature = tuple(
            _argument_type(value, function.__annotations__[name])
            for name, value in zip(parameters, arguments, strict=True)
        )
        with _compiling:
            if signature in dispatcher.overloads:
                return
            single = numba.njit(nogil=True, **_OPTIONS)(function)
            if is_ours:
                with suppress(RuntimeError, OSError):  # nowhere to write: compile in memory
                    single._cache = _DiskCache(function, signature, owner.__code__.co_filename)
            single.compile(signature)
            # `single` owns the machine code, and would free it if it were collected.
            call.owners.append(single)  # type: ignore[attr-defined]
            dispatcher.add_overload(single.overloads[signature])

    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except TypeError:
            pass
        compile_for(arguments)
        return dispatcher(*arguments)

    call.owners = []  # type: ignore[attr-defined]
    return call  # type: ignore[return-value]


def users_scalar(function: Callable[..., Any]) -> Any:
    """A user's function compiled from two numbers to one, or None if Numba cannot do that."""
    with _compiling, suppress(Exception):
        return numba.njit("float64(float64, float64)", **INLINE_OPTIONS)(function)
    return None


_FLOAT64 = np.dtype(np.float64)
_NATIVE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.bool_)))
_DOUBLES = frozenset([_FLOAT64])
_INDICES = frozenset(map(np.dtype, (np.int32, np.int64)))


def native(values: Array, dtypes: frozenset[Any] = _NATIVE, otherwise: Any = _FLOAT64) -> Array:
    """`values` as kernels take them: contiguous, aligned, and of one of a few dtypes."""
    if values.dtype not in dtypes:
        return values.astype(otherwise, order="C")
    flags = values.flags
    return values if flags.c_contiguous and flags.aligned else values.copy()


def doubles(values: Array | None) -> Any:
    """Contiguous float64, or None."""
    return None if values is None else native(values, _DOUBLES)


def indices(values: Array | None) -> Any:
    """Contiguous int32 or int64, or None."""
    return None if values is None else native(values, _INDICES, np.int32)
