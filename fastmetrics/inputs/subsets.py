"""Some rows of a column, in the container that it came in."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.arrays import (
    is_sparse,
    library_of,
)


def _kept_rows(values: Any, mask: Array) -> Any:
    """Where most rows are kept, filtering copies long stretches and so is quickest."""
    library = library_of(values)
    if library == "polars":
        import polars

        return values.filter(polars.Series(mask))
    if library == "pyarrow":
        import pyarrow

        return values.filter(pyarrow.array(mask))
    if library == "pandas" and type(values).__name__ == "Series":
        return type(values)(values.array[mask], dtype=values.dtype, name=values.name, copy=False)
    return values[mask] if type(values) is np.ndarray else take_rows(values, np.flatnonzero(mask))


def take_rows(values: Any, rows: slice | Array) -> Any:
    """Some rows by position or by a mask, in the container that they came in."""
    if isinstance(values, dict):
        return type(values)({name: take_rows(column, rows) for name, column in values.items()})
    if not isinstance(rows, slice):
        if type(values) is np.ndarray and values.flags.c_contiguous and rows.dtype.kind != "b":
            return values.take(rows, axis=0)  # much quicker than indexing, for narrow rows
        if rows.dtype.kind == "b":
            return _kept_rows(values, rows)
        if library_of(values) == "pyarrow":
            return values.take(rows)
        if isinstance(values, list | tuple | range):
            return [values[row] for row in rows.tolist()]
    return values.tocsr()[rows] if is_sparse(values) else getattr(values, "iloc", values)[rows]


def rows_in(matrix: Any, cut: slice) -> Any:
    """`matrix[cut]`, but a view even if it is sparse, where SciPy would copy."""
    if isinstance(matrix, np.ndarray):
        return matrix[cut]
    ends = matrix.indptr[cut.start : cut.stop + 1]
    view = type(matrix)((len(ends) - 1, matrix.shape[1]), dtype=matrix.dtype)
    view.indptr, entries = ends - ends[0], slice(ends[0], ends[-1])
    view.indices, view.data = matrix.indices[entries], matrix.data[entries]
    return view
