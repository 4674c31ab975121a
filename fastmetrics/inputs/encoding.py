"""Columns of any type as sorted distinct values and codes: the ground for labels and groups."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import (
    MISSING,
    as_array,
    first_row,
    is_missing,
    library_of,
    refuse_nulls,
    squeezed,
)

_WORTH_AN_ENUM = 4096  # rows of Polars text; for fewer, waking its threads takes longest


class Encoded(NamedTuple):
    """`distinct[codes]` is the column. `distinct` ascends, and each of its values occurs."""

    distinct: Array
    codes: Array


class Coded:
    """The column `candidates[codes]`, for readers that find text already encoded.

    The candidates may be unordered, repeated or unused.
    """

    def __init__(self, candidates: Array, codes: Array) -> None:
        self.candidates, self.codes = candidates, codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> Coded:
        return Coded(self.candidates, self.codes[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.candidates[self.codes], dtype)


def listed(values: Sequence[Any] | Array, most: int = 6) -> str:
    """A few values, for a message."""
    shown = [repr(x.item() if isinstance(x, np.generic) else x) for x in values[:most]]
    return ", ".join(shown) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def _from_candidates(candidates: Array, codes: Array, name: str) -> Encoded:
    """From a dictionary that may be unordered, or hold repeated or unused values."""
    used = np.flatnonzero(backend().scatter_add(codes, None, len(candidates)))
    distinct, ranks = candidates[used], np.arange(len(used))
    if distinct.dtype.kind not in "iub" or (distinct[1:] <= distinct[:-1]).any():
        try:
            distinct, ranks = encode(distinct, name)
        except BadValueError as error:
            position = first_row(codes == used[error.position])
            raise BadValueError(name, position, error.problem) from None
    if len(used) == len(candidates) and (ranks == used).all():
        return Encoded(distinct, codes)
    table = np.zeros(len(candidates), np.int32)
    table[used] = ranks
    return Encoded(distinct, table.take(codes))


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _encode_objects(array: Array, name: str) -> Encoded:
    values = array.tolist()
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError:
        raise ValueError(f"{name} must hold single values, not lists or arrays") from None
    kinds = set(map(type, distinct))
    if kinds != {str} and any(map(is_missing, distinct)):
        raise BadValueError(name, first_row([is_missing(value) for value in values]), MISSING)
    try:
        distinct.sort()
    except TypeError:
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"{name} mixes {names} values; convert them to one type") from None
    ranks = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(ranks.__getitem__, values), np.int32, len(values))
    if all(issubclass(kind, Number | np.bool_) for kind in kinds):
        numbers = np.array(distinct)
        if numbers.dtype.kind in "fiub" and numbers.tolist() == distinct:
            return Encoded(numbers, codes)
    return Encoded(_objects([str(x) if isinstance(x, str) else x for x in distinct]), codes)


def encode(array: Array, name: str) -> Encoded:
    """Encode a vector. Text and other Python values come back in an array of objects."""
    kind = array.dtype.kind
    if not len(array):
        return Encoded(array, np.zeros(0, np.int32))
    if kind in "OT":
        return _encode_objects(array, name)
    if kind in "iub":
        low, high = int(array.min()), int(array.max())
        if high - low < max(2 * len(array), 1024) and high < 2**63 - 1:
            offsets = (
                array
                if low == 0 and kind == "i"
                else np.subtract(array, low, dtype=np.int64, casting="unsafe")
            )
            return _from_candidates(np.arange(low, high + 1).astype(array.dtype), offsets, name)
    elif kind in "fMm" and (missing := np.isnan(array)).any():
        raise BadValueError(name, first_row(missing), "is NaN (missing)")
    distinct, codes = backend().factorize(array)
    return Encoded(distinct.astype(object) if kind in "US" else distinct, codes)


def _dictionary_of(values: Any, name: str) -> tuple[Any, Array] | None:
    """Candidates and codes of a text or categorical column, made by the library that holds it."""
    if isinstance(values, Coded):
        return values.candidates, values.codes
    library = library_of(values)
    if library == "pandas" and values.ndim == 1 and values.dtype.kind in "OU":
        column = getattr(values, "array", values)
        if hasattr(column, "categories"):
            codes, candidates = column.codes, column.categories
        else:
            codes, candidates = column.factorize()
        if len(codes) and codes.min() < 0:
            raise BadValueError(name, first_row(codes < 0), MISSING)
        return np.asarray(candidates), codes
    if library == "polars" and str(getattr(values, "dtype", "")).startswith(
        ("String", "Categorical", "Enum")
    ):
        import polars

        refuse_nulls(values, name)
        if values.dtype == polars.Categorical:  # its codes are shared with other columns
            used, codes = encode(values.to_physical().to_numpy(), name)
            rows = np.empty(len(used), np.int64)  # one of each, to read its text from
            rows[codes] = np.arange(len(codes))
            return values.gather(rows).cast(polars.String), codes
        if values.dtype == polars.String:
            if len(values) < _WORTH_AN_ENUM:
                return None
            values = values.cast(polars.Enum(values.unique()))
        return values.dtype.categories, values.to_physical().to_numpy()
    if library == "pyarrow" and any(
        word in str(getattr(values, "type", "")) for word in ("string", "dictionary")
    ):
        refuse_nulls(values, name)
        if not hasattr(values.type, "index_type"):
            values = values.dictionary_encode()
        if hasattr(values, "combine_chunks"):
            values = values.combine_chunks()
        return values.dictionary.to_numpy(zero_copy_only=False), values.indices.to_numpy()
    return None


def array_or_encoded(values: Any, name: str) -> Array | Encoded:
    """Numbers as they are, and any other column encoded."""
    if type(values) is not np.ndarray and (dictionary := _dictionary_of(values, name)):
        return _from_candidates(np.asarray(dictionary[0]), dictionary[1], name)
    array = as_array(values, name)
    if array.ndim > 1:
        array = squeezed(array, name)
    return array if array.dtype.kind in "fiub" or array.ndim > 1 else encode(array, name)


def concatenated(arrays: Sequence[Array]) -> Array:
    """The vectors end to end, in a type that keeps unequal values apart."""
    kinds = {array.dtype.kind for array in arrays}
    exact = len(kinds) == 1 or (
        kinds <= set("fiub")
        and all(np.abs(array.astype(float)).max(initial=0) < 2**53 for array in arrays)
    )
    return np.concatenate(arrays if exact else [array.astype(object) for array in arrays])


def union(arrays: Sequence[Array], name: str) -> tuple[Array, list[Array]]:
    """The sorted values found in any vector, and where each vector's values stand among them."""
    distinct, codes = encode(concatenated(arrays), name)
    edges = np.cumsum([0, *map(len, arrays)])
    return distinct, [codes[start:stop] for start, stop in pairwise(edges)]


def positions_in(known: Array, wanted: Array, name: str) -> Array:
    """The position in `known` of each wanted value, or -1."""
    distinct, (of_known, of_wanted) = union([known, wanted], name)
    table = np.full(len(distinct), -1)
    table[of_known] = np.arange(len(known))
    return table[of_wanted]
