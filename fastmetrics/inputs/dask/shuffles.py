"""Finding the steps of a Dask graph whose rows come out in another order on every run.

Dask's optimiser gives each column of a shuffled frame a shuffle of its own, after which their rows
no longer match. Columns match only if they come out of the very same tasks.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fastmetrics.errors import InputError, arg

# How the tasks begin that shuffle through disk, or from worker to worker.
_SHUFFLES = ("zpartd", "shuffle-transfer", "hash-join-transfer")


class UnpairedRowsError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"cannot tell which rows of the other inputs go with those of {arg(name)}: it comes "
            "from a Dask shuffle, such as set_index or merge, whose order changes from run to run",
            "make every input a column of that one frame, without .values, or persist() it first",
        )


def shuffles_in(keys: Iterable[Any]) -> frozenset[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    return frozenset(x for x in names if isinstance(x, str) and any(y in x for y in _SHUFFLES))


def is_frame(column: Any) -> bool:
    return hasattr(column, "expr") and hasattr(column, "divisions")


def is_shuffled(column: Any) -> bool:
    lowered = column.expr.lower_completely() if is_frame(column) else column
    return bool(shuffles_in(lowered.__dask_graph__()))
