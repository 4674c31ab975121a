"""Between Arrow's arrays and NumPy's, straight through their buffers.

PyArrow's `to_numpy` and `array` import pandas, which takes longer than reading ten million rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import require
from fastmetrics.inputs.arrow import bits_in


class PeriodType(pa.ExtensionType):
    """pandas' periods, which are stored as counts from 1970."""

    def __init__(self, frequency: str) -> None:
        self.frequency = frequency
        super().__init__(pa.int64(), "fastmetrics.period")

    def __hash__(self) -> int:
        return hash(self.frequency)

    def __str__(self) -> str:
        return f"period[{self.frequency}]"

    def __arrow_ext_serialize__(self) -> bytes:
        return self.frequency.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _: Any, serialized: bytes) -> PeriodType:
        return cls(serialized.decode())

    def periods(self, counts: Array) -> Any:
        pandas = require("pandas", "a column of periods")
        return pandas.arrays.PeriodArray(counts, pandas.PeriodDtype(self.frequency))


def plain_type(kind: Any) -> Any:
    """The type of the values, whether or not they are kept in a dictionary."""
    return kind.value_type if kind is not None and pa.types.is_dictionary(kind) else kind


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_moment(kind: Any) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def array_of(values: Array) -> Any:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def strings_of(texts: Sequence[bytes]) -> Any:
    """From UTF-8."""
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, b"".join(texts))))


def _offsets_of(texts: Any) -> Array:
    dtype = np.dtype(np.int64 if texts.type == pa.large_string() else np.int32)
    if not len(texts):
        return np.zeros(1, dtype)
    return np.frombuffer(texts.buffers()[1], dtype, len(texts) + 1, texts.offset * dtype.itemsize)


def lengths_of(texts: Any) -> Array:
    """In bytes, of strings or large strings."""
    offsets = _offsets_of(texts)
    return offsets[1:] - offsets[:-1]


def bytes_of(texts: Any) -> Array:
    """Those of strings or large strings, end to end."""
    offsets = _offsets_of(texts)
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def with_bytes(texts: Any, letters: bytes) -> Any:
    """Strings of the same lengths, from other bytes end to end."""
    offsets = _offsets_of(texts)
    buffers = [None, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(letters)]
    return pa.Array.from_buffers(texts.type, len(texts), buffers)


def nulls_of(array: Any) -> Array | None:
    return ~bits_in(array.buffers()[0], array) if array.null_count else None


def values_of(array: Any) -> Array:
    """An array's numbers, booleans or times, in UTC if zoned. Those at its nulls mean nothing."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return bits_in(array.buffers()[1], array) if len(array) else np.zeros(0, bool)
    letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
    dtype = np.dtype(f"{letter}{kind.byte_width}")
    values = np.frombuffer(
        array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize
    )
    if is_moment(kind):
        unit = "D" if kind == pa.date32() else getattr(kind, "unit", "ms")
        return values.astype(f"M8[{unit}]")
    return values.view(f"m8[{kind.unit}]") if pa.types.is_duration(kind) else values
