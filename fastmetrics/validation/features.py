"""Taking rows and columns of whatever holds the features, keeping its type."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs.arrays import as_numbers, columns_of, is_sparse, library_of


def count_rows(data: Any, name: str) -> int:
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    if not hasattr(data, "__len__") or isinstance(data, str | dict):
        raise invalid_parameter(name, type(data).__name__, "an array, a data frame or a list")
    return len(data)


def check_rows(n_rows: int, **others: Any) -> None:
    for name, data in others.items():
        if data is not None and (found := count_rows(data, name)) != n_rows:
            raise ValueError(f"X and {name} differ in length: {n_rows:,} and {found:,} rows")


def indexable(data: Any) -> Any:
    """`data` in a form whose rows can be taken quickly."""
    return data.tocsr() if is_sparse(data) else data


def take_columns(data: Any, columns: Array) -> Any:
    library = library_of(data)
    if library == "pandas":
        return data.iloc[:, columns]
    if library == "pyarrow":
        return data.select(columns.tolist())
    return (np.asarray(data) if isinstance(data, list) else data)[:, columns]


def time_index(data: Any) -> Any:
    """The dates or times in a pandas object's index, or in one level of it; or None."""
    if library_of(data) != "pandas" or not hasattr(data, "index"):
        return None
    for level in map(data.index.get_level_values, range(data.index.nlevels)):
        if hasattr(level, "to_timestamp"):  # periods
            return level.to_timestamp()
        if level.dtype.kind == "m":
            return level.total_seconds()
        if level.dtype.kind == "M" or level.inferred_type in ("date", "datetime"):
            return level
    return None


def column_names(data: Any) -> list[Any] | None:
    columns = columns_of(data)
    return None if columns is None else list(columns)


def as_matrix(data: Any, name: str = "X") -> Array:
    """Dense float64 features. A vector is one feature."""
    values = as_numbers(data, name).astype(np.float64, copy=False)
    return values[:, None] if values.ndim == 1 else values


def with_values(data: Any, values: Array) -> Any:
    """`values` under the column names of `data`, if that is a frame."""
    library = library_of(data)
    if library == "pandas" and data.ndim == 2:
        return type(data)(values, index=data.index, columns=data.columns)
    if (names := column_names(data)) is None:
        return values
    columns = dict(zip(names, values.T, strict=True))
    return type(data).from_pydict(columns) if library == "pyarrow" else type(data)(columns)
