"""Settings: which back end computes, and on how many threads."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, NamedTuple

from fastmetrics.container import core_limits

BACKENDS = ("auto", "numba", "numpy")
MAX_THREADS = 1024


class Settings(NamedTuple):
    backend: str
    threads: int | None  # None: every core this process may use


def _changed(settings: Settings, backend: object, threads: object) -> Settings:
    if backend is not None:
        if backend not in BACKENDS:
            raise ValueError(f"backend must be 'auto', 'numba' or 'numpy', not {backend!r}")
        settings = settings._replace(backend=str(backend))
    if threads is not None:
        if not isinstance(threads, Integral) or not 1 <= int(threads) <= MAX_THREADS:
            raise ValueError(
                f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}"
            )
        settings = settings._replace(threads=int(threads))
    return settings


def _from_environment() -> Settings:
    backend = os.environ.get("FASTMETRICS_BACKEND", "").strip().lower() or None
    threads = os.environ.get("FASTMETRICS_THREADS", "").strip() or None
    try:
        count = int(threads) if threads and threads.isdigit() else threads
        return _changed(Settings("auto", None), backend, count)
    except ValueError as error:
        raise ValueError(f"check FASTMETRICS_BACKEND and FASTMETRICS_THREADS: {error}") from None


_process_wide = _from_environment()
_in_context: ContextVar[Settings | None] = ContextVar("fastmetrics_settings", default=None)
# The back end that does the large work of a setting, where that has another name.
stand_ins: dict[str, str] = {"auto": "numba"}
if os.environ.get("NUMBA_DISABLE_JIT", "").strip() not in ("", "0"):
    stand_ins.update(auto="numpy", numba="numpy")


def settings() -> Settings:
    return _in_context.get() or _process_wide


def thread_count() -> int:
    """The setting, or else the cores that affinity, OMP_NUM_THREADS and a container allow."""
    chosen = settings().threads
    if chosen is not None:
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    most = int(limit) if limit.isdigit() and int(limit) else MAX_THREADS
    return min(cores or 1, most, *core_limits())


def get_config() -> dict[str, Any]:
    """Returns the current settings, as a dict.

    `backend` is the one that does large work, "numba" or "numpy", and `threads` is the most threads
    that a call uses.
    """
    name = settings().backend
    return {"backend": stand_ins.get(name, name), "threads": thread_count()}


def set_config(*, backend: str | None = None, threads: int | None = None) -> None:
    """Change settings for the process or, inside `config_context`, until that block ends.

    - `backend`: "numba" always runs compiled kernels, "numpy" never does, and "auto", the default,
      compiles only where that pays.
    - `threads`: The most threads that a call may use.
    """
    global _process_wide
    changed = _changed(settings(), backend, threads)
    if _in_context.get() is None:
        _process_wide = changed
    else:
        _in_context.set(changed)


@contextmanager
def config_context(*, backend: str | None = None, threads: int | None = None) -> Iterator[None]:
    """Change settings for one `with` block, in the calling thread only.

    - `backend`, `threads`: As in `set_config`.

    >>> with fm.config_context(backend="numpy", threads=1):
    ...     fm.get_config()
    {'backend': 'numpy', 'threads': 1}
    """
    token = _in_context.set(_changed(settings(), backend, threads))
    try:
        yield
    finally:
        _in_context.reset(token)
