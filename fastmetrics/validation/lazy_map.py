"""Working on splits with threads, while the next splits are still being drawn."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from fastmetrics.backends.threads import parallel_map

Item = TypeVar("Item")
Output = TypeVar("Output")


def lazy_map(
    task: Callable[[list[Item]], Output], items: Iterator[Item], size: int, at_once: int
) -> Iterator[list[Output]]:
    """`task` of each run of `size` items, in order. The outputs come `at_once` at a time.

    Each thread draws its next run when it is free, so few items exist at any time.
    """
    lock, numbers, is_spent = threading.Lock(), itertools.count(), False

    def work(_: int) -> tuple[int, Output] | None:
        nonlocal is_spent
        if is_spent:
            return None
        with lock:
            number, run = next(numbers), list(itertools.islice(items, size))
            is_spent = len(run) < size
        return (number, task(run)) if run else None

    while not is_spent:
        done = dict(filter(None, parallel_map(work, range(at_once))))
        yield [done[number] for number in sorted(done)]
