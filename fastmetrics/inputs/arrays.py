"""Lists, data frames, Arrow columns and tensors as NumPy arrays, copied only where they must be.

Other libraries are recognised by module name, so that they need not be imported.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError, InputError, arg, invalid_parameter
from fastmetrics.inputs.arrow import as_arrow, nearest_floats, unpacked
from fastmetrics.inputs.dask.shuffles import UnpairedRowsError, is_shuffled

MISSING = "is missing"
_FEW_BITS = 1 << 13
# Decimals stay Python's objects; or become floats if that keeps them apart; or in any case.
Decimals: TypeAlias = Literal["kept", "apart", "rounded"]
_SUBCLASSED = ("pandas", "polars", "pyarrow", "torch", "dask")


@lru_cache(maxsize=256)
def _library_of_type(kind: type) -> str:
    libraries = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((x for x in libraries if x in _SUBCLASSED), libraries[0])


def library_of(values: object) -> str:
    """The package that made a container. A subclass, such as a GeoDataFrame, counts as its base."""
    return _library_of_type(type(values))  # type: ignore[arg-type]


# `hasattr` of a type, remembered, since Polars takes microseconds to lack an attribute.
type_has: Callable[[type, str], bool] = lru_cache(maxsize=1024)(hasattr)


class Position(int):
    """Stands for the name of a column that came with none, or with another's."""


class Several(dict[Any, Any]):
    """Named columns that make one input: a column per class, per output or per key."""


def is_dask(values: object) -> bool:
    return type_has(type(values), "__dask_graph__")


def is_sparse(values: object) -> bool:
    return type_has(type(values), "tocsr")


def first_row(flags: Any) -> int:
    """The first row in which any flag is set."""
    flags = np.asarray(flags)
    return int(flags.reshape(len(flags), -1).any(axis=1).argmax())


def refuse_nulls(values: Any, name: str) -> None:
    """Raise if a pandas, Polars or Arrow column has a null."""
    library = library_of(values)
    if library == "pandas":
        if (nulls := np.asarray(values.isna())).any():
            raise BadValueError(name, first_row(nulls), MISSING)
    elif values.null_count() if library == "polars" else values.null_count:
        raise BadValueError(name, first_row(values.is_null()), MISSING)


def columns_of(table: Any) -> dict[Any, Any] | None:
    """The named columns of a pandas, Polars, Arrow or Dask table, or None for anything else."""
    library = library_of(table)
    if library in ("pandas", "dask") and getattr(table, "ndim", 1) == 2 and hasattr(table, "iloc"):
        names = list(table.columns)
        columns = (
            [x for _, x in table.items()] if library == "pandas" else [table[x] for x in names]
        )
    elif library == "polars" and type_has(type(table), "get_columns"):
        names, columns = table.columns, table.get_columns()
    elif library == "pyarrow" and hasattr(table, "column_names"):
        names, columns = table.column_names, table.columns
    else:
        return None
    are_distinct = len(set(names)) == len(names)
    return dict(
        zip(names if are_distinct else map(Position, range(len(names))), columns, strict=True)
    )


def _side_by_side(columns: dict[Any, Any], name: str) -> Array:
    return np.array([as_array(column, name) for column in columns.values()]).T


def holds_lists(column: Any) -> bool:
    """Whether each row of a pandas, Polars or Arrow column is a list, such as of probabilities."""
    library = library_of(column)
    kind = getattr(column, "type" if library == "pyarrow" else "dtype", None)
    if library == "polars":
        return type(kind).__name__ in ("List", "Array")
    if isinstance(kind, np.dtype):
        is_objects = kind.kind == "O" and column.ndim == 1 and len(column)
        return bool(is_objects) and isinstance(column.array[0], list | np.ndarray)
    kind = getattr(kind, "pyarrow_dtype", kind)
    return hasattr(kind, "value_field")


def _from_lists(column: Any, library: str, name: str) -> Array:
    refuse_nulls(column, name)
    if library == "pandas":
        return _from_sequence(column.tolist(), name)
    if library == "polars":
        lists = column.arr if hasattr(column.dtype, "size") else column.list
        lengths, entries = lists.len().to_numpy(), column.explode().to_numpy()
    else:
        column = column.combine_chunks() if hasattr(column, "chunks") else column
        import pyarrow.compute

        lengths = pyarrow.compute.list_value_length(column).to_numpy()
        entries = column.flatten().to_numpy(zero_copy_only=False)
    if len(lengths) and (odd := (lengths != lengths[0]) | (lengths == 0)).any():
        problem = f"has {lengths[odd][0]} values, where the first row has {lengths[0]}"
        raise BadValueError(name, first_row(odd), problem)
    return entries.reshape(len(lengths), -1) if len(lengths) else np.zeros(0)


def _from_frame_library(values: Any, library: str, name: str, decimals: Decimals) -> Array:
    if library == "pandas":
        dtypes = set(values.dtypes) if values.ndim == 2 else {values.dtype}
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        if isinstance(dtype, np.dtype) and not (dtype.kind == "O" and holds_lists(values)):
            return np.asarray(getattr(values, "values", values))
    if holds_lists(values):
        return _from_lists(values, library, name)
    if columns := columns_of(values):
        return _side_by_side(columns, name)
    refuse_nulls(values, name)
    if library == "pandas":
        if not str(getattr(values.dtype, "pyarrow_dtype", "")).startswith("decimal"):
            return np.asarray(values, getattr(values.dtype, "numpy_dtype", None))
        values, library = values.array.__arrow_array__(), "pyarrow"
    is_arrow = library == "pyarrow"
    kind = values.type if is_arrow else values.dtype
    if decimals != "kept" and type(kind).__name__.startswith("Decimal"):
        text, double = ("large_string", "float64") if is_arrow else (str, float)
        if (nearest := nearest_floats(np.asarray(values.cast(double)), kind.scale)) is not None:
            return nearest
        if decimals == "rounded":  # parsing finds the nearest float, however many the digits
            return np.asarray(values.cast(text).cast(double))
    has_many_bits = len(values) > _FEW_BITS and str(kind) in ("bool", "Boolean")
    if has_many_bits and (bits := values if is_arrow else as_arrow(values)) is not None:
        return unpacked(bits)
    return values.to_numpy(zero_copy_only=False) if is_arrow else values.to_numpy()


def _from_tensor(tensor: Any, name: str) -> Array:
    if tensor.device.type != "cpu":
        raise ValueError(f"{name} is on the device {tensor.device}; pass {name}.cpu()")
    lacks_numpy_type = "bfloat" in str(tensor.dtype) or "float8" in str(tensor.dtype)
    return (tensor.float() if lacks_numpy_type else tensor).detach().numpy()


def _from_sequence(values: Any, name: str) -> Array:
    if isinstance(values, list | tuple) and values and isinstance(values[0], str):
        return object_array(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {arg(name)} differ in length") from None
    # NumPy would turn [1, "1"] into text and [-1, 2**63 + 1] into floats, merging what differs.
    if isinstance(values, Sequence) and array.ndim and array.size:
        kind = array.dtype.kind
        if kind in "US" or (kind == "f" and np.abs(array).max() >= np.float64(2.0**53)):
            return np.array(values, dtype=object)
    return array


def as_array(values: Any, name: str, decimals: Decimals = "kept") -> Array:
    """An array of at least one dimension, with no masked entries or nulls. NaN may remain."""
    array = values
    if type(values) is not np.ndarray:
        library = library_of(values)
        if isinstance(values, np.ndarray):
            if hasattr(values, "mask") and values.ndim and np.any(values.mask):
                raise BadValueError(name, first_row(values.mask), "is masked")
            array = np.asarray(values)
        elif library in ("pandas", "polars", "pyarrow") and hasattr(values, "__len__"):
            array = _from_frame_library(values, library, name, decimals)
        elif isinstance(values, Several):
            array = _side_by_side(values, name)
        elif is_dask(values):
            if is_shuffled(values):
                raise UnpairedRowsError(name)
            array = as_array(values.compute(), name)
        elif library == "torch":
            array = _from_tensor(values, name)
        elif is_sparse(values):
            raise invalid_parameter(name, type(values).__name__, "dense here; call .toarray()")
        else:
            array = _from_sequence(values, name)
    if not array.ndim:
        shown = values if np.isscalar(values) or values is None else type(values).__name__
        raise invalid_parameter(name, shown, "an array or a list")
    return array


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def object_array(values: Sequence[Any]) -> Array:
    """One item per value: `np.array` would turn tuples into a second axis."""
    return np.fromiter(values, object, len(values))


def _from_objects(array: Array, name: str, exact: bool) -> Array:
    values = array.ravel().tolist()
    if not all(issubclass(kind, Number | np.bool_) for kind in set(map(type, values))):
        position, value = next(
            (i, x) for i, x in enumerate(values) if not isinstance(x, Number | np.bool_)
        )
        problem = MISSING if is_missing(value) else f"is {value!r}, which is not a number"
        raise BadValueError(name, position * len(array) // array.size, problem)
    try:
        floats = array.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise InputError(f"{arg(name)} must hold real numbers: {error}") from None
    if exact and np.isfinite(floats).all() and len(np.unique(floats)) < len(set(values)):
        wide = np.array([np.longdouble(str(value)) for value in values])
        if len(np.unique(wide)) < len(set(values)):
            raise ValueError(f"{name} has values that differ by less than any float type can hold")
        return wide.reshape(array.shape)
    return floats


def as_numbers(values: Any, name: str, exact: bool = False) -> Array:
    """A vector or matrix of real numbers; a single column becomes a vector.

    Python objects become float64 or, if that would merge two and `exact` is set, long doubles.
    """
    is_ready = type(values) is np.ndarray and values.ndim
    array = values if is_ready else as_array(values, name, "apart" if exact else "rounded")
    if array.dtype.kind not in "fiub":
        if array.dtype.kind not in "OUST":
            raise InputError(f"{arg(name)} must hold real numbers, not {array.dtype}")
        array = _from_objects(array.astype(object, copy=False), name, exact)
    return array if array.ndim == 1 else squeezed(array, name)


def squeezed(array: Array, name: str) -> Array:
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise InputError(f"{arg(name)} must be a vector or a matrix, but has shape {array.shape}")
    return array[:, 0] if array.shape[1:] == (1,) else array


def as_vector(values: Any, name: str, exact: bool = False) -> Array:
    array = as_numbers(values, name, exact)
    if array.ndim != 1:
        raise InputError(f"{arg(name)} must have one value per row, but has shape {array.shape}")
    return array


def is_empty(values: Any) -> bool:
    """Whether this is a column or matrix of no rows."""
    if isinstance(values, Several):
        return all(map(is_empty, values.values()))
    shape = getattr(values, "shape", None)
    return (
        shape[:1] == (0,) if shape is not None else hasattr(values, "__len__") and not len(values)
    )


def n_rows_of(values: Any, name: str) -> int:
    if not is_dask(values) and (shape := getattr(values, "shape", None)):
        return shape[0]
    if isinstance(values, Several):
        return n_rows_of(next(iter(values.values())), name)
    is_sized = (
        hasattr(values, "__len__")
        and getattr(values, "ndim", 1) > 0
        and not isinstance(values, str)
    )
    return len(values if is_sized else as_array(values, name))


def python_times(values: Array) -> list[Any]:
    """Times finer than a microsecond stay NumPy's, as Python has none such."""
    if np.datetime_data(values.dtype)[0] not in ("ns", "ps", "fs", "as"):
        return values.tolist()
    coarse = values.astype(f"{values.dtype.kind}8[us]")
    return coarse.tolist() if (coarse == values).all() else list(values)


def as_list(column: Any) -> list[Any]:
    """Python values."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "Mm":
        return python_times(column)
    return column.tolist() if hasattr(column, "tolist") else list(column)


def as_csr(matrix: Any) -> Any:
    """A sparse matrix by rows, with its columns in order and none repeated."""
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
