"""Spending the cores on splits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fastmetrics.config import config_context, thread_count
from fastmetrics.validation.native_threads import blas_threads


@contextmanager
def on_threads(n_jobs: int | None) -> Iterator[None]:
    """Our threads number `n_jobs`, as joblib counts. BLAS gets one, so its bits never vary."""
    threads = n_jobs if n_jobs is None or n_jobs > 0 else max(thread_count() + 1 + n_jobs, 1)
    with blas_threads(1), config_context(threads=threads):
        yield
