"""Columns of any type as sorted distinct values and codes: the ground for labels and groups."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import SMALLEST_CHUNK, map_chunks
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import (
    MISSING,
    as_array,
    first_row,
    is_missing,
    library_of,
    object_array,
    refuse_nulls,
    squeezed,
)
from fastmetrics.inputs.arrow import as_arrow, is_in_arrow

_CODE_TYPES = np.dtype(np.int32), np.dtype(np.int64)  # narrower codes would overflow in sums
_SAMPLE = 4096  # rows
_FEW_TEXTS = 512  # so few are quickest as Python's strings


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


def _from_candidates(candidates: Any, codes: Array, name: str) -> Encoded:
    """From a dictionary that may be unordered, or hold repeated or unused values.

    It may be a column of a frame library, where many texts sort far sooner than in Python.
    """
    used, values = backend().occurring(codes, 0, len(candidates)).nonzero()[0], candidates
    if len(used) < len(candidates):
        values = candidates.take(used) if hasattr(candidates, "take") else candidates[used]
    try:
        encoded = _by_library(values, name) if len(used) >= _FEW_TEXTS else None
        distinct, ranks = encoded or encode(np.asarray(values), name)
    except BadValueError as error:
        position = first_row(codes == used[error.position])
        raise BadValueError(name, position, error.problem) from None
    if codes.dtype in _CODE_TYPES and (ranks == used).all():
        return Encoded(distinct, codes)
    table = np.zeros(len(candidates), np.int32)
    table[used] = ranks
    return Encoded(distinct, backend().looked_up(table, codes, 0))


def _encode_range(array: Array, low: int, high: int) -> Encoded:
    """Whole numbers that lie close together need no hash table."""
    occurs = backend().occurring(array, low, high - low + 1)
    distinct = (occurs.nonzero()[0] + low).astype(array.dtype, copy=False)
    if low == 0 and len(distinct) == len(occurs) and array.dtype in _CODE_TYPES:
        return Encoded(distinct, array)
    return Encoded(distinct, backend().looked_up(occurs.cumsum(dtype=np.int32) - 1, array, low))


def _one_row_of_each(codes: Array, n_codes: int) -> Array:
    rows = np.full(n_codes, -1)
    for part in (codes[: max(16 * n_codes, _SAMPLE)], codes):  # the first rows usually do
        rows[part] = np.arange(len(part))
        if rows.min(initial=0) >= 0:
            break
    return rows


def _encode_many_objects(array: Array, name: str) -> Encoded | None:
    """By address if many rows hold the very same objects, as labels mostly do; or else as text."""
    if len(array) < _SAMPLE or array.dtype.kind != "O" or array.ndim > 1:
        return None
    array = np.ascontiguousarray(array)
    addresses = np.frombuffer(array, np.intp)
    if len(np.unique(addresses[-_SAMPLE:])) <= _SAMPLE // 2:
        distinct, codes = backend().factorize(addresses)
        return _from_candidates(array[_one_row_of_each(codes, len(distinct))], codes, name)
    found = backend().factorize_strings(array) if type(array[0]) is str else None
    return Encoded(*found) if found and set(map(type, found[0])) == {str} else None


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
    if kinds != {str}:
        distinct = [str(x) if isinstance(x, str) else x for x in distinct]
    return Encoded(object_array(distinct), codes)


def _extremes(array: Array) -> tuple[int, int]:
    pairs = map_chunks(lambda cut: (int(array[cut].min()), int(array[cut].max())), len(array))
    return min(pairs)[0], max([high for _, high in pairs])


def encode(array: Array, name: str) -> Encoded:
    """Encode a vector. Text and other Python values come back in an array of objects."""
    kind = array.dtype.kind
    if not len(array):
        return Encoded(array, np.zeros(0, np.int32))
    if kind in "OT":
        return _encode_many_objects(array, name) or _encode_objects(array, name)
    if kind in "iub":
        low, high = _extremes(array)
        if high - low < max(2 * len(array), 1024) and high < 2**63 - 1:
            return _encode_range(array, low, high)
    elif kind in "fMm" and (missing := np.isnan(array)).any():
        raise BadValueError(name, first_row(missing), "is NaN (missing)")
    distinct, codes = backend().factorize(array)
    return Encoded(distinct.astype(object) if kind in "US" else distinct, codes)


def _of_pandas(values: Any, name: str) -> Encoded | None:
    if values.ndim > 1 or values.dtype.kind not in "OU":
        return None
    column = getattr(values, "array", values)
    if hasattr(column, "categories"):
        codes, candidates = column.codes, column.categories
    else:
        encoded = _of_arrow(column.__arrow_array__(), name) if is_in_arrow(column) else None
        if encoded := encoded or _encode_many_objects(np.asarray(column), name):
            return encoded
        codes, uniques = column.factorize()
        candidates = np.asarray(uniques)
    if len(codes) and codes.min() < 0:
        raise BadValueError(name, first_row(codes < 0), MISSING)
    return _from_candidates(candidates, codes, name)


def _of_polars(values: Any, name: str) -> Encoded | None:
    import polars

    dtype = getattr(values, "dtype", None)
    if not isinstance(dtype, polars.String | polars.Categorical | polars.Enum):
        return None
    refuse_nulls(values, name)
    if dtype == polars.String:
        if len(values) < _FEW_TEXTS:
            return None
        if (column := as_arrow(values, may_import=len(values) >= SMALLEST_CHUNK)) is not None:
            return _of_arrow(column, name)
        distinct = values.unique().sort()
        codes = values.cast(polars.Enum(distinct)).to_physical().to_numpy()
        return Encoded(object_array(distinct.to_list()), codes.astype(np.int32))
    numbers = values.to_physical().to_numpy()
    used, codes = encode(numbers.view(np.int32) if numbers.itemsize == 4 else numbers, name)
    texts = values[_one_row_of_each(codes, len(used))].cast(polars.String)
    return _from_candidates(texts, codes, name)


def _of_arrow(values: Any, name: str) -> Encoded | None:
    import pyarrow

    kind = getattr(values, "type", None)
    if str(kind) in ("string", "large_string", "string_view") and len(values):
        refuse_nulls(values, name)
        column = values if hasattr(values, "chunks") else pyarrow.chunked_array([values])
        return Encoded(*backend().factorize_text(column))
    if isinstance(kind, pyarrow.DictionaryType):
        refuse_nulls(values, name)
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        return _from_candidates(values.dictionary, values.indices.to_numpy(), name)
    return None


def _by_library(values: Any, name: str) -> Encoded | None:
    """A text or categorical column of a frame library, or None for anything else."""
    encoder = {"pandas": _of_pandas, "polars": _of_polars, "pyarrow": _of_arrow}.get(
        library_of(values)
    )
    return encoder(values, name) if encoder else None


def array_or_encoded(values: Any, name: str) -> Array | Encoded:
    """Numbers as they are, and any other column encoded."""
    if isinstance(values, Coded):
        return _from_candidates(np.asarray(values.candidates), values.codes, name)
    if type(values) is not np.ndarray and (encoded := _by_library(values, name)):
        return encoded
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
