"""Leaving out the rows that have a missing value."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import warn
from fastmetrics.inputs.arrays import (
    as_array,
    columns_of,
    holds_lists,
    is_missing,
    is_sparse,
    library_of,
    n_rows_of,
)
from fastmetrics.inputs.encoding import Coded
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import unequal_lengths


def _in_plain(values: Any) -> Array:
    if library_of(values) == "torch":
        values = values.isnan().cpu().numpy()
        return values.reshape(len(values), -1).any(axis=1)
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.dtype.kind in "OT":
        flags = np.frompyfunc(_lacks_any, 1, 1)(array.astype(object)).astype(bool)
    else:
        flags = np.isnan(array) if array.dtype.kind in "fMm" else np.zeros(array.shape, bool)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        flags |= values.mask
    return flags if flags.ndim == 1 else np.asarray(flags.reshape(len(flags), -1).any(axis=1))


def _lacks_any(value: Any) -> bool:
    return (
        any(map(is_missing, value)) if isinstance(value, list | np.ndarray) else is_missing(value)
    )


def missing_in(column: Any) -> Array:
    """Which rows hold a null, None, NaN, NaT or masked entry."""
    if table := column if isinstance(column, dict) else columns_of(column):
        return reduce(np.logical_or, map(missing_in, table.values()))
    if isinstance(column, Coded):
        return _in_plain(column.candidates).take(column.codes)
    library = library_of(column)
    if is_sparse(column):
        return np.zeros(column.shape[0], bool)
    if library not in ("pandas", "polars", "pyarrow"):
        return _in_plain(column)
    if holds_lists(column):
        rows = column.to_pylist() if library == "pyarrow" else column.to_list()
        return _in_plain(np.fromiter(rows, object, len(rows)))
    if library == "pandas":
        return np.asarray(column.isna())
    if library == "pyarrow":
        flags = column.is_null(nan_is_null=True)
    else:
        flags = column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()
    return as_array(flags, "drop_missing")


def without_missing(inputs: Inputs) -> tuple[Inputs, int]:
    """The complete rows, and how many rows there were."""
    n_rows, (model, *_) = inputs.n_rows, inputs.models
    gaps = np.zeros(n_rows, bool)
    for place, column in inputs.columns().items():
        name = inputs.argument_of(place)
        flags = missing_in(column) if n_rows_of(column, name) else np.zeros(0, bool)
        if len(flags) != n_rows:
            raise unequal_lengths(name, len(flags), inputs.name_of(model), n_rows)
        if place.role != "features":
            gaps |= flags
    if gaps.any():
        inputs = inputs.take(kept := ~gaps)
        inputs.reductions += (kept,)
    return inputs, n_rows


def warn_of_dropped(n_kept: int, n_rows: int) -> None:
    if n_kept < n_rows:
        warn(f"dropped {n_rows - n_kept:,} of {n_rows:,} rows for a missing value")
