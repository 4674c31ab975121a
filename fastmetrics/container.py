"""The cores and memory that Linux's control groups allow this process; see cgroups(7)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/")


def _settings(controller: str, unified: list[str], separate: list[str]) -> Iterator[list[int]]:
    """The numbers in some files, for each group that this process is in or below.

    The files are `unified` in version 2's one tree, and `separate` in version 1's many.
    """
    groups = {Path()}
    with suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                groups |= {own, *own.parents}
    mount = _ROOT / "sys/fs/cgroup"
    for tree, names in ((mount, unified), (mount / controller, separate)):
        for group in groups:
            with suppress(OSError, ValueError):  # no such file, or it says "max"
                yield [int(x) for name in names for x in (tree / group / name).read_text().split()]


def memory_limits() -> list[int]:
    """In bytes."""
    return [
        x for each in _settings("memory", ["memory.max"], ["memory.limit_in_bytes"]) for x in each
    ]


@cache
def core_limits() -> tuple[int, ...]:
    """Each quota of time, as whole cores. joblib knows it too, but takes 45 ms to import."""
    pairs = _settings("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return tuple(math.ceil(x[0] / x[1]) for x in pairs if len(x) == 2 and min(x) > 0)
