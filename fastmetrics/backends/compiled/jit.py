"""The compile decorator: lazy, serial, GIL-free kernels, cached on disk where that is possible.

Annotate a kernel's arrays `Array` if it reads them and `Out` if it writes them. Read arrays compile
as read-only, so one signature serves writable and read-only data. Arrays must be C-contiguous.
Kernels allocate nothing and return only scalars, which keeps Ctrl-C a `KeyboardInterrupt`.

Another thread may refill a user's array at any time. So a kernel tests each index that it reads
from one, and no loop relies on two reads agreeing, or on an earlier check for NaN.
"""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import types
from numba.extending import register_jitable

from fastmetrics.backends.compiled import disk_cache
from fastmetrics.backends.datatypes import Array, Term
from fastmetrics.backends.switching import NotCompiledError, may_compile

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


def _argument_type(value: Any, annotation: str) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    read_only = not annotation.startswith("Out")
    return types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=read_only)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage would add a sixth to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel(function: Function, term: Term | None = None) -> Function:
    """Compile `function` on its first call with each combination of dtypes.

    A closure names the `term` it captures, which gives it a symbol and a cache entry of its own.
    Users' terms are not cached, as their source may be gone or may read changing values.
    """
    owner = function if term is None else term.function
    _name_after(function, term)
    is_ours = owner.__module__.startswith("fastmetrics.") and "<" not in owner.__qualname__
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._can_compile = False

    entry_names: dict[Any, str | None] = {}  # of each signature looked for in the cache
    compilers = []  # each owns machine code, which it would free if it were collected

    def compile_for(arguments: tuple[Any, ...]) -> None:
        signature = tuple(
            _argument_type(value, function.__annotations__[name])
            for name, value in zip(parameters, arguments, strict=True)
        )
        with _compiling:
            if signature in dispatcher.overloads:
                return
            compiled = None
            # Since the last look, another process may have compiled it.
            if is_ours and (signature not in entry_names or may_compile.get()):
                entry_names[signature] = None
                with suppress(Exception):  # see `disk_cache`
                    name = disk_cache.entry_name(function, signature, INLINE_OPTIONS)
                    entry_names[signature], compiled = name, disk_cache.load(name)
            if compiled is None:
                if not may_compile.get():
                    raise NotCompiledError
                compilers.append(numba.njit(nogil=True, **_OPTIONS)(function))
                with _without_collecting():
                    compilers[-1].compile(signature)
                compiled = compilers[-1].overloads[signature]
                if entry := entry_names.get(signature):
                    disk_cache.save(entry, compiled)
            # Another thread that found no match may be going through the old dict.
            dispatcher.overloads = {**dispatcher.overloads, signature: compiled}
            dispatcher.add_overload(compiled)

    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except TypeError:
            pass
        compile_for(arguments)
        return dispatcher(*arguments)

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
