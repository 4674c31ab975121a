"""Limits on memory."""

from __future__ import annotations

import math
import os


def refuse_oversized(shape: tuple[int, ...], what: str) -> None:
    """Refuse at once a table of 8-byte cells that, with its working copies, cannot fit."""
    size = 8 * math.prod(shape)
    if size > 1 << 28 and size > _physical_memory() // 3:
        cells = " x ".join(f"{length:,}" for length in shape)
        raise ValueError(
            f"{what} would have {cells} cells and take {size / 1e9:,.1f} GB, "
            "over a third of this machine's memory"
        )


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 16 << 30
