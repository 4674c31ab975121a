"""Running a task for every split, here or through joblib, without oversubscribing the cores."""

from __future__ import annotations

import io
import itertools
import math
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from numbers import Integral
from typing import Any, NamedTuple

from fastmetrics.config import thread_count
from fastmetrics.errors import invalid_parameter, warn
from fastmetrics.validation.estimators import sklearn_settings
from fastmetrics.validation.native_threads import blas_threads, openmp_threads

# Starting processes and importing an estimator's library in them takes a second or two.
_WORTH_NEW_WORKERS_SECONDS = 4.0
_WORTH_IDLE_WORKERS_SECONDS = 0.06
_BATCHES_PER_WORKER = 4
_ROWS_PER_BATCH = 1 << 15


class _Batch(NamedTuple):
    """Runs the task for some items as the caller would have, within its share of the threads."""

    task: Callable[..., Any]
    threads: int
    settings: dict[str, Any]
    caller: int

    def run(self, items: list[Any], *data: Any) -> tuple[list[Any], list[Any]]:
        """The outputs, and the warnings that the caller could not see."""
        caught: list[Any] = []
        with ExitStack() as stack:
            if self.settings:
                import sklearn

                stack.enter_context(sklearn.config_context(**self.settings))
            # Catching warnings is safe only where nothing else runs in the process.
            if os.getpid() != self.caller and threading.current_thread() is threading.main_thread():
                caught = stack.enter_context(warnings.catch_warnings(record=True))
            stack.enter_context(blas_threads(self.threads))
            stack.enter_context(openmp_threads(self.threads))
            outputs = [self.task(item, *data) for item in items]
        return outputs, [(str(x.message), x.category) for x in caught]


def _through_joblib(
    task: Callable[..., Any],
    items: Iterator[Any],
    data: tuple[Any, ...],
    n_jobs: int | None,
    total: int | None,
    n_rows: int,
) -> Iterator[Any]:
    import joblib

    try:
        parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
    except ValueError:  # this back end cannot stream its results
        parallel = joblib.Parallel(n_jobs, batch_size=1)
    workers = joblib.effective_n_jobs(parallel.n_jobs)
    batch = _Batch(task, max(thread_count() // workers, 1), sklearn_settings(), os.getpid())
    # Quick fits on small data go many to a message, or sending them would be most of the work.
    size = math.ceil((total or 1) / (_BATCHES_PER_WORKER * workers))
    size = max(min(size, _ROWS_PER_BATCH // n_rows), 1)
    failures = []

    def calls() -> Iterator[Any]:
        # joblib draws on this from its own threads, where not every back end reports an error.
        try:
            while some := list(itertools.islice(items, size)):
                # As arguments of their own, large arrays are memory-mapped or scattered only once.
                yield joblib.delayed(batch.run)(some, *data)
        except Exception as error:
            failures.append(error)

    finished = parallel(calls())
    try:
        for outputs, caught in finished:
            for message, category in caught:
                warn(message, category)
            yield from outputs
    except BaseException:
        # There is an error to report already; joblib would add that it cancelled tasks.
        with warnings.catch_warnings(action="ignore"):
            getattr(finished, "close", lambda: None)()
        raise
    if failures:
        raise failures[0]


def _joblib_is_configured() -> bool:
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import LokyBackend, get_active_backend

    backend, n_jobs = get_active_backend()
    return n_jobs is not None or not isinstance(backend, LokyBackend)


def _workers_are_waiting() -> bool:
    """Whether joblib still has a process per core from an earlier call. It has no public way."""
    module = sys.modules.get("joblib.externals.loky.reusable_executor")
    processes = getattr(getattr(module, "_executor", None), "_processes", None)
    return len(processes or ()) == thread_count()


def _seconds_worth_moving(task: Any) -> float:
    """How much work must remain for workers to take it unasked."""
    import cloudpickle

    modules = set()

    class Inspector(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            modules.add(str(getattr(value, "__module__", "builtins")).partition(".")[0])
            return super().reducer_override(value)

    try:
        Inspector(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(task)
    except Exception:
        return math.inf
    # A user's own code may print or keep notes, so a short run of it is left where they can see.
    own = modules - sys.stdlib_module_names - {"fastmetrics"}
    files = [str(getattr(sys.modules.get(name), "__file__", "")) for name in own]
    if all("-packages" in file for file in files) and _workers_are_waiting():
        return _WORTH_IDLE_WORKERS_SECONDS
    return _WORTH_NEW_WORKERS_SECONDS


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise invalid_parameter("n_jobs", n_jobs, "a number of workers, -1 for all cores, or None")


def run_all(
    task: Callable[..., Any],
    items: Iterable[Any],
    data: tuple[Any, ...],
    n_jobs: int | None,
    total: int | None,
    n_rows: int,
) -> Iterator[Any]:
    """`task(item, *data)` for each item, in order.

    With `n_jobs` None, an enclosing `joblib.parallel_config` decides. Without one, work starts here
    and moves to all cores once enough is seen to remain.
    """
    items = iter(items)
    if n_jobs != 1 and (n_jobs is not None or _joblib_is_configured()):
        yield from _through_joblib(task, items, data, n_jobs, total, n_rows)
        return
    quickest, needed = math.inf, None if n_jobs is None and thread_count() > 1 else math.inf
    for done, item in enumerate(items, 1):
        start = time.perf_counter()
        output = task(item, *data)
        quickest = min(quickest, time.perf_counter() - start)
        yield output
        left = done if total is None else total - done
        # The first task may have paid for imports, so alone it must be slow to count.
        expected = quickest * (left if done > 1 else 1)
        if left > 1 and expected > _WORTH_IDLE_WORKERS_SECONDS:
            needed = needed or _seconds_worth_moving(task)
            if expected > needed:
                yield from _through_joblib(task, items, data, thread_count(), left, n_rows)
                return
