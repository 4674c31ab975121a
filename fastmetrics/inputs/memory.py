"""Limits on memory."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/")


def refuse_oversized(shape: tuple[int, ...], what: str) -> None:
    """Refuse at once a table of 8-byte cells that, with its working copies, cannot fit."""
    size = 8 * math.prod(shape)
    if size > 1 << 25 and size > usable_memory() // 3:
        cells = " x ".join(f"{length:,}" for length in shape)
        raise ValueError(
            f"{what} would have {cells} cells and take {size / 1e9:,.1f} GB, "
            f"over a third of the {usable_memory() / 1e9:,.1f} GB of memory here"
        )


@cache
def usable_memory() -> int:
    """The machine's bytes of memory, or a container's limit if that is less."""
    if not hasattr(os, "sysconf"):
        return 16 << 30
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files() -> list[Path]:
    """Of this process's control groups and those above them, in both layouts of cgroups(7)."""
    groups = [Path()]
    with suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                own = Path(group.lstrip("/"))
                groups += [own, *own.parents]
    mount = _ROOT / "sys/fs/cgroup"
    return [
        *(mount / group / "memory.max" for group in groups),
        *(mount / "memory" / group / "memory.limit_in_bytes" for group in groups),
    ]
