"""Limits on memory."""

from __future__ import annotations

import math
import os
from functools import cache

from fastmetrics.container import memory_limits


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
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *memory_limits()])
