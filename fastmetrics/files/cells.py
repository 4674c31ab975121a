"""An Arrow column of any type as plain values, as text, or as codes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.backends.datatypes import Array
from fastmetrics.files.buffers import PeriodType, is_text, nulls_of, strings_of, values_of

_STRING = pa.string()


def decoded(array: Any) -> Any:
    if not pa.types.is_dictionary(array.type):
        return array
    # Arrow cannot take from the string views in which Polars saves its categories.
    values = as_text(array.dictionary) if is_text(array.type.value_type) else array.dictionary
    return values.take(array.indices)


def objects_of(array: Any) -> Array:
    """Python values, with None for each null."""
    is_period = isinstance(array.type, PeriodType)
    values = array.type.periods(values_of(array.storage)) if is_period else array.to_pylist()
    objects = np.fromiter(values, object, len(array))
    if array.null_count:
        objects[nulls_of(array)] = None
    return objects


def as_numeric(array: Any) -> Any:
    """Decimals become the nearest float64. Arrow's own cast can miss it; its parser does not."""
    array = decoded(array)
    if not pa.types.is_decimal(array.type):
        return array
    if array.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
    return array.cast(pa.string()).cast(pa.float64())


def as_text(array: Any, kind: Any = _STRING) -> Any:
    """Arrow strings of that `kind`, with "" for each null."""
    array = decoded(array)
    if isinstance(array.type, pa.BaseExtensionType):
        return pa.array(["" if x is None else str(x) for x in objects_of(array)], kind)
    text = array if array.type == kind else array.cast(kind)
    # Given Python's own "", Arrow would import pandas.
    return text.fill_null(strings_of([b""]).cast(kind)[0]) if text.null_count else text


def encoded(array: Any) -> tuple[Any, Array]:
    """Texts, each of which occurs, and each row's place among them."""
    if not pa.types.is_dictionary(array.type) or array.null_count:
        array = as_text(array).dictionary_encode()
        return array.dictionary, values_of(array.indices)
    if len(array.dictionary) == 1:  # as for a partition folder
        return as_text(array.dictionary), values_of(array.indices).astype(np.int32, copy=False)
    used = array.indices.dictionary_encode()
    return as_text(array.dictionary).take(used.dictionary), values_of(used.indices)


def shown(cells: Any, row: int) -> str:
    text = cells[row].as_py()
    return repr(text if len(text) <= 60 else text[:57] + "...")
