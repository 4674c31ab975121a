"""Progress bars, on standard error."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2.0


@contextmanager
def progress_bar(
    progress: bool | None, total: int | None, unit: str
) -> Iterator[Callable[[int], None]]:
    """Yields a function that any thread may call with the amount it has just finished.

    With `progress` None, the bar shows only on a terminal or in a notebook, and only on long runs.
    """
    if progress is False or (progress is None and not _is_watched()):
        yield lambda done: None
        return
    from tqdm import tqdm

    lock, delay = threading.Lock(), 0 if progress else _QUIET_SECONDS
    scaled = total is None or total > 99_999
    with tqdm(
        total=total, unit=" " + unit, unit_scale=scaled, delay=delay, leave=bool(progress)
    ) as bar:

        def advance(done: int) -> None:
            with lock:
                bar.update(done)

        yield advance


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
