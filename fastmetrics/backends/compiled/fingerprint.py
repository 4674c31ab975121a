"""A digest of all that a kernel's machine code follows from, for naming its cache entry.

Numba's own stamp is the time of one source file, so it misses an edit to a callee. This follows the
names that the loaded code reads, so any edit that matters changes it, and no other does.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# What a function means inside a kernel, where that is another function.
scalar_versions: dict[Callable[..., Any], Callable[..., Any]] = {}


def fingerprint(*roots: Any) -> str:
    return hashlib.sha256("\n".join(_describe(roots, {})).encode()).hexdigest()[:24]


def _is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] == "fastmetrics"


def _names_in(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _read_by(function: FunctionType) -> list[Any]:
    """Its globals, captured values and defaults, and what it may take from modules of ours."""
    names, scope = _names_in(function.__code__), function.__globals__
    read = [scope[name] for name in names if name in scope]
    read += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [vars(x) for x in read if isinstance(x, ModuleType) and _is_ours(x.__name__)]
    read += [module[name] for module in modules for name in names if name in module]
    return [*read, function.__defaults__, function.__kwdefaults__]


def _describe(value: Any, seen: dict[Any, int]) -> Iterator[str]:
    value = getattr(value, "_defn", value)  # the function behind one of Numba's intrinsics
    parts: Any = ()
    if isinstance(value, FunctionType | type):
        value = scalar_versions.get(value, value)
        if value in seen:
            yield f"again {seen[value]}"
            return
        seen[value] = len(seen)
        yield f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
        if isinstance(value, FunctionType) and _is_ours(value.__module__):
            parts = value.__code__, *_read_by(value)
        elif _is_ours(value.__module__) and not issubclass(value, tuple):
            # A Numba type, whose methods and data model are defined beside it.
            neighbours = vars(sys.modules[value.__module__]).values()
            parts = [x for x in vars(value).values() if isinstance(x, FunctionType)]
            parts += [x for x in neighbours if isinstance(x, type)]
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
        parts = value.co_consts
    elif isinstance(value, tuple | list | dict):
        yield f"{type(value).__name__} of {len(value)}"
        parts = value.items() if isinstance(value, dict) else value
    elif isinstance(value, set | frozenset):
        yield str(sorted(map(repr, value)))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "__wrapped__"):
        parts = [value.__wrapped__]
    else:
        yield repr(value).partition(" at 0x")[0]
    for part in parts:
        yield from _describe(part, seen)
