"""Columns of any type as sorted distinct values and codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array


def factorize(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and the position of each value among them."""
    if values.dtype.kind in "US":  # sorting text is slow, and a sample usually shows every label
        likely = np.unique(values[:: len(values) // 2048 + 1])
        codes = np.searchsorted(likely[:-1], values)
        if (likely.take(codes) == values).all():
            return likely, codes
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct + 0 if values.dtype.kind == "f" else distinct, codes  # -0.0 becomes 0.0


def factorize_text(column: Any) -> tuple[Array, Array]:
    """`factorize` of a chunked Arrow column of strings with no nulls. They come back as objects."""
    import pyarrow
    import pyarrow.compute

    encoded = column.dictionary_encode().combine_chunks()
    try:
        texts = encoded.dictionary.cast(pyarrow.large_string())
    except pyarrow.ArrowNotImplementedError:  # views, before PyArrow 18
        texts = pyarrow.array(encoded.dictionary.to_pylist(), pyarrow.large_string())
    order = pyarrow.compute.sort_indices(texts)  # UTF-8 sorts as Python's strings do
    ranks = np.empty(len(order), np.int32)
    ranks[order.to_numpy()] = np.arange(len(order))
    return texts.take(order).to_numpy(zero_copy_only=False), ranks.take(encoded.indices.to_numpy())


def factorize_strings(values: Array) -> tuple[Array, Array] | None:
    """`factorize` of Python's strings. None if any is something else, or a dict is as quick."""
    return None


def _from_zero(values: Array, low: int) -> Array:
    return (
        values
        if low == 0 and values.dtype.kind == "i"
        else np.subtract(values, low, dtype=np.int64, casting="unsafe")
    )


def occurring(values: Array, low: int, size: int) -> Array:
    """Which of the `size` whole numbers from `low` on occur. `values` holds no others."""
    found = np.zeros(size, bool)
    found[_from_zero(values, low)] = True
    return found


def looked_up(table: Array, values: Array, low: int) -> Array:
    """`table[values - low]`, for a table of int32."""
    return table.take(_from_zero(values, low))
