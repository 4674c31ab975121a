"""Limits on the threads of BLAS and OpenMP, which would otherwise multiply with ours."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from fastmetrics.config import config_context, thread_count


@lru_cache(maxsize=1)
def _native_pools(n_modules: int) -> tuple[Any, Any]:
    """BLAS and OpenMP. Finding them takes milliseconds, so it is redone only after an import."""
    from threadpoolctl import ThreadpoolController

    controller = ThreadpoolController()
    return controller.select(user_api="blas"), controller.select(user_api="openmp")


class _BlasLimit:
    """BLAS has one setting per process, so the first to enter sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._stack = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._stack.enter_context(_native_pools(len(sys.modules))[0].limit(limits=threads))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._stack.close()


blas_threads = _BlasLimit()


def openmp_threads(threads: int) -> Any:
    """A context manager. OpenMP's setting belongs to the calling thread."""
    return _native_pools(len(sys.modules))[1].limit(limits=threads)


@contextmanager
def on_threads(n_jobs: int | None) -> Iterator[None]:
    """Our threads number `n_jobs`, as joblib counts. BLAS gets one, so its bits never vary."""
    threads = n_jobs if n_jobs is None or n_jobs > 0 else max(thread_count() + 1 + n_jobs, 1)
    with blas_threads(1), config_context(threads=threads):
        yield
