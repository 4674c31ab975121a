"""One lazily made thread pool, and the cutting of rows into chunks for it.

Numba's own `parallel=True` is not used: its threading layers die after a fork or abort under
concurrent callers, and its sums depend on the thread count.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from fastmetrics.config import thread_count

Item = TypeVar("Item")
Output = TypeVar("Output")

# Below the smallest chunk a hand-off between threads costs more than it saves. The largest
# bounds both temporary memory and the wait after Ctrl-C.
SMALLEST_CHUNK = 1 << 17
LARGEST_CHUNK = 1 << 20
CHUNKS_WANTED = 16

_inside_task: ContextVar[bool] = ContextVar("fastmetrics_inside_task", default=False)


def chunks(n_rows: int, width: int = 1, at_least: int = 1) -> list[slice]:
    """Cut `n_rows` rows of `width` values into near-equal chunks of about `at_least` rows or more.

    The cut never depends on the thread count, so results merged in order have the same bits on any.
    """
    if n_rows * width < SMALLEST_CHUNK:
        return [slice(0, n_rows)]
    values = min(max(n_rows * width // CHUNKS_WANTED, SMALLEST_CHUNK), LARGEST_CHUNK)
    count = max(n_rows // max(values // width, at_least, 1), 1)
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


@cache
def _pool(helpers: int) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(helpers, thread_name_prefix="fastmetrics")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def map_chunks(task: Callable[[slice], Output], n_rows: int) -> list[Output]:
    """`task` of each chunk of a vector, on all threads."""
    if n_rows < 2 * SMALLEST_CHUNK:
        return [task(slice(0, n_rows))]
    return parallel_map(task, chunks(n_rows))


def is_worth_a_thread_each(n_rows: int) -> bool:
    """Whether columns of this length are too short to divide, yet long enough to hand over."""
    return SMALLEST_CHUNK // 4 <= n_rows < 2 * SMALLEST_CHUNK


def can_use_threads() -> bool:
    return not _inside_task.get() and thread_count() > 1


def parallel_map(
    task: Callable[[Item], Output], items: Sequence[Item], max_threads: int | None = None
) -> list[Output]:
    """`[task(item) for item in items]` on all threads, raising the earliest item's error.

    The caller works too, so Ctrl-C is seen between tasks. Nested calls run serially.
    """
    if len(items) == 1:
        return [task(items[0])]
    threads = 1 if max_threads == 1 or _inside_task.get() else thread_count()
    helpers = min(threads, len(items), max_threads or threads) - 1
    if helpers < 1:
        return [task(item) for item in items]

    outputs: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    tickets = itertools.count()

    def work() -> None:
        _inside_task.set(True)
        while not failures and (index := next(tickets)) < len(items):
            try:
                outputs[index] = task(items[index])
            except Exception as error:
                failures[index] = error

    started: list[Any] = []
    try:
        with suppress(RuntimeError):  # no new threads at interpreter exit: work alone
            pool = _pool(threads - 1)
            started.extend(pool.submit(copy_context().run, work) for _ in range(helpers))
        copy_context().run(work)
        for helper in started:
            if not helper.cancel():
                helper.result()
    except BaseException as interruption:
        failures[-1] = interruption  # stops the helpers at their next task
        raise
    if failures:
        raise failures[min(failures)]
    return outputs
