"""Running fits, here or through joblib, without oversubscribing the cores."""

from __future__ import annotations

import io
import math
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from fastmetrics.config import thread_count
from fastmetrics.errors import invalid_parameter, warn
from fastmetrics.validation.estimators import sklearn_settings
from fastmetrics.validation.native_threads import blas_threads, openmp_threads

# Starting processes and importing an estimator's library in them takes a second or two.
_WORTH_NEW_WORKERS_SECONDS = 4.0
_WORTH_IDLE_WORKERS_SECONDS = 0.08
# Fits on this many values take longer than sending them, so the first need not be timed.
_VALUES_WORTH_IDLE_WORKERS = 100_000
# Bounds the work between two steps of the progress bar.
_ROWS_PER_MESSAGE = 1 << 18


@contextmanager
def _cores_seen_by_joblib(count: int) -> Iterator[None]:
    """LightGBM and `n_jobs=-1` ask joblib for the cores, and ignore the limit on OpenMP."""
    name = "LOKY_MAX_CPU_COUNT"
    before, os.environ[name] = os.environ.get(name), str(count)
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


class _Errand(NamedTuple):
    """Runs the task for some items as the caller would have, within its share of the threads."""

    task: Callable[..., Any]
    threads: int
    settings: dict[str, Any]
    caller: int

    def run(self, items: Sequence[Any], *data: Any) -> tuple[list[Any], list[Any]]:
        """The outputs, and the warnings that the caller could not see."""
        caught: list[Any] = []
        with ExitStack() as stack:
            if self.settings:
                import sklearn

                stack.enter_context(sklearn.config_context(**self.settings))
            # These settings are safe to change only where nothing else runs in the process.
            if os.getpid() != self.caller and threading.current_thread() is threading.main_thread():
                caught = stack.enter_context(warnings.catch_warnings(record=True))
                stack.enter_context(_cores_seen_by_joblib(self.threads))
            stack.enter_context(blas_threads(self.threads))
            stack.enter_context(openmp_threads(self.threads))
            outputs = [self.task(item, *data) for item in items]
        return outputs, [(str(x.message), x.category) for x in caught]


def _joblib_is_configured() -> bool:
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import LokyBackend, get_active_backend

    backend, n_jobs = get_active_backend()
    return n_jobs is not None or not isinstance(backend, LokyBackend)


def _workers_are_waiting() -> bool:
    """Whether joblib still has a process per core from an earlier call."""
    if "joblib" not in sys.modules:
        return False
    from multiprocessing import active_children

    return sum(child.name.startswith("Loky") for child in active_children()) == thread_count()


def _packages_needed_by(task: Any) -> set[str] | None:
    """Those that a worker would import to run the task, or None if it cannot be sent."""
    import cloudpickle

    found = set()

    class Inspector(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            found.add(str(getattr(value, "__module__", "builtins")).partition(".")[0])
            return super().reducer_override(value)

    try:
        Inspector(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(task)
    except Exception:
        return None
    return found - sys.stdlib_module_names - {"fastmetrics"}


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise invalid_parameter("n_jobs", n_jobs, "a number of workers, -1 for all cores, or None")


class Workers:
    """Runs `task(item, X, *more)` for items, wherever that is quickest.

    With `n_jobs` None, an enclosing `joblib.parallel_config` decides. Without one, work starts here
    and moves to all cores once enough is seen to remain.
    """

    # Of all calls so far, what workers would have shared had they been started.
    _seconds_without_workers = 0.0

    def __init__(self, task: Callable[..., Any], data: tuple[Any, ...], n_jobs: int | None) -> None:
        self._task, self._data, self._n_jobs = task, data, n_jobs
        self._uses_joblib = n_jobs != 1 and (n_jobs is not None or _joblib_is_configured())
        self._may_move = n_jobs is None and thread_count() > 1
        self._n_timed, self._seconds = 0, 0.0
        self._shape = getattr(data[0], "shape", None) or (len(data[0]),)

    @property
    def count(self) -> int:
        """How many tasks may come to run at once."""
        if not self._uses_joblib:
            return thread_count() if self._may_move else 1
        import joblib

        return joblib.effective_n_jobs(self._n_jobs or joblib.Parallel().n_jobs)

    @cached_property
    def _packages(self) -> set[str] | None:
        return _packages_needed_by(self._task)

    @cached_property
    def _is_library_code(self) -> bool:
        """A user's own code may print or keep notes, so short runs stay where they can see."""
        if self._packages is None:
            return False
        files = (getattr(sys.modules.get(name), "__file__", "") for name in self._packages)
        return all("-packages" in str(file) for file in files)

    def _should_move(self, n_left: int) -> bool:
        if not self._may_move or n_left < 2:
            return False
        # The first task may have paid for imports, so alone it must be slow to count.
        is_early = self._n_timed < 2
        expected = self._seconds * (1 if is_early else n_left / (self._n_timed - 1))
        if expected > _WORTH_NEW_WORKERS_SECONDS:
            return self._packages is not None
        is_large = is_early and math.prod(self._shape) >= _VALUES_WORTH_IDLE_WORKERS
        if not is_large and expected <= _WORTH_IDLE_WORKERS_SECONDS:
            return False
        is_overdue = Workers._seconds_without_workers + expected > _WORTH_NEW_WORKERS_SECONDS
        return ((is_overdue and not is_early) or _workers_are_waiting()) and self._is_library_code

    def run(self, items: Sequence[Any], n_later: int = 0) -> Generator[Any, None, None]:
        """The outputs, in order. `n_later` items will follow in other calls."""
        for done, item in enumerate(items):
            if not self._uses_joblib and self._should_move(len(items) - done + n_later):
                self._uses_joblib, self._n_jobs = True, thread_count()
                Workers._seconds_without_workers = 0.0
            if self._uses_joblib:
                yield from self._through_joblib(items[done:])
                return
            start = time.perf_counter()
            output = self._task(item, *self._data)
            seconds = time.perf_counter() - start
            self._n_timed += 1
            self._seconds = seconds + (self._seconds if self._n_timed > 2 else 0.0)
            Workers._seconds_without_workers += seconds * self._may_move
            yield output

    def _messages(self, items: Sequence[Any], n_workers: int) -> Iterator[Sequence[Any]]:
        """Large at first, as sending one has a cost, and small at last, so all finish together."""
        start, most = 0, max(_ROWS_PER_MESSAGE // self._shape[0], 1)
        while start < len(items):
            size = min(math.ceil((len(items) - start) / (2 * n_workers)), most)
            yield items[start : start + size]
            start += size

    def _through_joblib(self, items: Sequence[Any]) -> Iterator[Any]:
        import joblib

        try:
            parallel = joblib.Parallel(self._n_jobs, return_as="generator", batch_size=1)
        except ValueError:  # this back end cannot stream its results
            parallel = joblib.Parallel(self._n_jobs, batch_size=1)
        n_workers = self.count
        threads = max(thread_count() // n_workers, 1)
        errand = joblib.delayed(_Errand(self._task, threads, sklearn_settings(), os.getpid()).run)
        # As arguments of their own, large arrays are memory-mapped or scattered only once.
        finished = parallel(errand(x, *self._data) for x in self._messages(items, n_workers))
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
