"""Arrow's booleans and decimals, which its own conversions to NumPy handle slowly."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array


def is_in_arrow(column: Any) -> bool:
    """Whether pandas keeps this column's values in Arrow."""
    return str(getattr(column.dtype, "storage", "")).startswith("pyarrow")


def as_arrow(series: Any, may_import: bool = False) -> Any:
    """A Polars column as Arrow's, with no copy; or None without PyArrow."""
    if (may_import or "pyarrow" in sys.modules) and hasattr(series, "__arrow_c_stream__"):
        with suppress(ImportError):
            import pyarrow

            return pyarrow.chunked_array(series)
    return None


def bits_in(buffer: Any, array: Any) -> Array:
    """One of an Arrow array's bitmaps, as booleans."""
    skipped, offset = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=skipped)
    return np.unpackbits(packed, count=offset + len(array), bitorder="little")[offset:].view(bool)


def unpacked(booleans: Any) -> Array:
    chunks = filter(len, getattr(booleans, "chunks", [booleans]))
    parts = [bits_in(chunk.buffers()[1], chunk) for chunk in chunks]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def nearest_floats(floats: Array, scale: int) -> Array | None:
    """From decimals cast to floats, which may be off in the last bit. None past 15 digits.

    Up to there the whole number of units is certain, and unequal decimals stay unequal.
    """
    if not 0 <= scale <= 22:  # the powers of ten that a float holds
        return None
    units = np.rint(floats * 10.0**scale)
    is_certain = max(units.max(initial=0), -units.min(initial=0)) < 1e15
    return np.divide(units, 10.0**scale, out=units) if is_certain else None
