"""Compiled kernels on disk: one file for each, named by all that it depends on.

Numba's own cache runs a damaged file, cannot be read where it cannot be written, and can cross the
entries of processes that compile at once. Only its means of packing machine code are used here.
They are private, so any failure counts as a miss, which costs no more than a compilation.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from fastmetrics import __version__
from fastmetrics.backends.compiled.fingerprint import fingerprint
from fastmetrics.backends.switching import cache_folders

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _context() -> Any:
    return numba.core.registry.cpu_target.target_context


def entry_name(function: Any, signature: Any, options: Any) -> str:
    versions = __version__, numba.__version__, llvmlite.__version__, np.__version__
    settings = numba.config.OPT, numba.config.BOUNDSCHECK, sys.implementation.cache_tag
    machine = _context().codegen().magic_tuple()
    digest = fingerprint(function, repr(signature), options, versions, settings, machine)
    return f"{function.__name__}-{digest}.nbc"


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def load(name: str) -> Any:
    """The compiled kernel, or None."""
    for folder in map(Path, cache_folders()):
        with suppress(Exception):
            stored = (folder / name).read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(name, payload := stored[_CHECKSUM_BYTES:]):
                with numba.core.compiler_lock.global_compiler_lock:
                    # Numba would load its whole compiler here, which doubles the time to start.
                    numba.core.runtime.rtsys.initialize(_context())
                    parts = pickle.loads(payload)
                    return numba.core.compiler.CompileResult._rebuild(_context(), *parts)
    return None


def save(name: str, compiled: Any) -> None:
    for folder in map(Path, cache_folders()):
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            if compiled.library.has_dynamic_globals:  # addresses that only this process has
                return
            with numba.core.compiler_lock.global_compiler_lock:
                payload = numba.core.serialize.dumps(compiled._reduce())
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(_checksum(name, payload) + payload)
            unfinished.replace(folder / name)
        except Exception:
            with suppress(OSError):
                unfinished.unlink()
        else:
            return
