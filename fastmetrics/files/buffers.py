"""Arrow arrays as NumPy's, straight from their buffers.

PyArrow's own `to_numpy` imports pandas, which takes longer than reading ten million rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.backends.records import Array


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_moment(kind: Any) -> bool:
    """Whether NumPy has a type for these times. It has none with a time zone."""
    return pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None)


def _bits(buffer: Any, array: Any) -> Array:
    skipped, offset = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=skipped)
    return np.unpackbits(packed, count=offset + len(array), bitorder="little")[offset:].view(bool)


def nulls_of(array: Any) -> Array | None:
    return ~_bits(array.buffers()[0], array) if array.null_count else None


def values_of(array: Any) -> Array:
    """The numbers, booleans or moments of an array. Those at its nulls mean nothing."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return _bits(array.buffers()[1], array) if len(array) else np.zeros(0, bool)
    letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
    dtype = np.dtype(f"{letter}{kind.byte_width}")
    values = np.frombuffer(
        array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize
    )
    if is_moment(kind):
        unit = "D" if kind == pa.date32() else getattr(kind, "unit", "ms")
        return values.astype(f"M8[{unit}]")
    return values
