"""Running a task for every split, here or through joblib, without oversubscribing the cores."""

from __future__ import annotations

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from numbers import Integral
from typing import Any

from fastmetrics.config import thread_count
from fastmetrics.errors import invalid_parameter
from fastmetrics.validation.estimators import sklearn_settings

# Starting processes and importing an estimator's library in them takes a second or two.
_WORTH_WORKERS_SECONDS = 4.0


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


def _on_worker(task: Callable[..., Any], threads: int, settings: Any, *arguments: Any) -> Any:
    with ExitStack() as stack:
        if settings:
            import sklearn

            stack.enter_context(sklearn.config_context(**settings))
        stack.enter_context(blas_threads(threads))
        stack.enter_context(_native_pools(len(sys.modules))[1].limit(limits=threads))
        return task(*arguments)


def _through_joblib(
    task: Callable[..., Any], items: Iterable[Any], data: tuple[Any, ...], n_jobs: int | None
) -> Iterator[Any]:
    import joblib

    try:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
    except ValueError:  # this back end cannot stream its results
        parallel = joblib.Parallel(n_jobs)
    threads = max(thread_count() // joblib.effective_n_jobs(parallel.n_jobs), 1)
    settings, call = sklearn_settings(), joblib.delayed(_on_worker)
    failures = []

    def calls() -> Iterator[Any]:
        # joblib draws on this from its own threads, where not every back end reports an error.
        try:
            # As arguments of their own, large arrays are memory-mapped or scattered only once.
            yield from (call(task, threads, settings, item, *data) for item in items)
        except Exception as error:
            failures.append(error)

    outputs = parallel(calls())
    try:
        for output in outputs:  # noqa: UP028  (`yield from` would close it outside the filter)
            yield output
    except GeneratorExit:
        # The caller has an error of its own to report; joblib would add that it cancelled tasks.
        with warnings.catch_warnings(action="ignore"):
            getattr(outputs, "close", lambda: None)()
        raise
    if failures:
        raise failures[0]


def _joblib_is_configured() -> bool:
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import LokyBackend, get_active_backend

    backend, n_jobs = get_active_backend()
    return n_jobs is not None or not isinstance(backend, LokyBackend)


def _can_be_sent(task: Any) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(task)
    except Exception:
        return False
    return True


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise invalid_parameter("n_jobs", n_jobs, "a number of workers, -1 for all cores, or None")


def run_all(
    task: Callable[..., Any],
    items: Iterable[Any],
    data: tuple[Any, ...],
    n_jobs: int | None,
    total: int | None,
) -> Iterator[Any]:
    """`task(item, *data)` for each item, in order.

    With `n_jobs` None, an enclosing `joblib.parallel_config` decides. Without one, work starts here
    and moves to all cores once enough is seen to remain.
    """
    if n_jobs != 1 and (n_jobs is not None or _joblib_is_configured()):
        yield from _through_joblib(task, items, data, n_jobs)
        return
    items, quickest = iter(items), float("inf")
    may_move = n_jobs is None and thread_count() > 1
    for done, item in enumerate(items, 1):
        start = time.perf_counter()
        output = task(item, *data)
        quickest = min(quickest, time.perf_counter() - start)
        yield output
        left = done if total is None else total - done
        # The first task may have paid for imports, so alone it must be slow to count.
        expected = quickest * (left if done > 1 else 1)
        if may_move and left > 1 and expected > _WORTH_WORKERS_SECONDS:
            if _can_be_sent(task):
                yield from _through_joblib(task, items, data, thread_count())
                return
            may_move = False
