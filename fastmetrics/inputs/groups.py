"""Key columns, such as those of `by=` and `cluster=`, as one group number per row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Position, as_array, columns_of, is_dask, library_of
from fastmetrics.inputs.encoding import Encoded, array_or_encoded, encode, union
from fastmetrics.inputs.keys import Categorical, Keys, KeyType, categories_of
from fastmetrics.inputs.times import as_zoned

_FIRST = Position(0)


class Groups(NamedTuple):
    """Groups are numbered in the sorted order of their keys."""

    keys: Keys
    codes: Array

    @property
    def size(self) -> int:
        return len(self.keys[0])

    def count_rows(self) -> Array:
        """Of each group, as floats."""
        codes, size, count = self.codes, self.size, backend().scatter_add
        cuts = chunks(len(codes), at_least=4 * size)
        return reduce(np.add, parallel_map(lambda cut: count(codes[cut], None, size), cuts))


def is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes)


def key_columns(by: Any, name: str = "by") -> dict[Any, Any]:
    """From one column or several: a list, dict, table or matrix of them, or a list of tuples."""
    if type(by) is np.ndarray and by.ndim == 1:
        return {_FIRST: by}
    if isinstance(by, Mapping):
        return dict(by)
    if (table := columns_of(by)) is not None:
        return table
    if isinstance(by, list | tuple) and by and is_column(by[0]):
        columns = list(map(list, zip(*by, strict=True))) if isinstance(by[0], tuple) else by
    elif getattr(by, "ndim", 1) == 2:
        matrix = by if is_dask(by) else as_array(by, name)
        columns = [matrix[:, k] for k in range(matrix.shape[1])]
    else:
        columns = [by]
    return {Position(k): column for k, column in enumerate(columns)}


def from_columns(columns: Sequence[Encoded], types: Sequence[KeyType] = ()) -> Groups:
    keys, codes = [columns[0].distinct], columns[0].codes
    for distinct, more in columns[1:]:
        pairs, codes = encode(codes.astype(np.int64) * len(distinct) + more, "by")
        earlier, last = np.divmod(pairs, len(distinct))
        keys = [*(key[earlier] for key in keys), distinct[last]]
    return Groups(Keys(keys, types), codes)


def crossed(first: Groups | None, second: Groups) -> Groups:
    """The groups of `first`, each divided by those of `second`."""
    if first is None:
        return second
    both = from_columns([Encoded(np.arange(x.size), x.codes) for x in (first, second)])
    outer, inner = first.keys.take(both.keys[0]), second.keys.take(both.keys[1])
    return Groups(Keys(outer.arrays + inner.arrays, outer.types + inner.types), both.codes)


def united(all_keys: Sequence[Keys]) -> tuple[Keys, list[Array]]:
    """The groups found in any set of keys, and where each set's groups stand among them."""
    columns, types = [], all_keys[0].types
    for parts in zip(*all_keys, strict=True):
        distinct, places = union(parts, "by")
        columns.append(Encoded(distinct, np.concatenate(places)))
    for keys in all_keys[1:]:
        types = types if keys.types == types else tuple(map(KeyType.joined, types, keys.types))
    groups = from_columns(columns, types)
    edges = np.cumsum([keys.n_groups for keys in all_keys])[:-1]
    return groups.keys, np.split(groups.codes.astype(np.int32), edges)


def starts_of(codes: Array, n_groups: int) -> Array:
    """Where each group starts once rows are sorted by group, and then where the last ends."""
    return np.append(0, np.cumsum(backend().scatter_add(codes, None, n_groups))).astype(np.int64)


def members_of(codes: Array, n_groups: int) -> list[Array]:
    """The positions of each group's rows, ascending."""
    starts = starts_of(codes, n_groups)
    return np.split(backend().sorted_by_group(np.arange(len(codes)), codes, starts), starts[1:-1])


def own_name(column: Any) -> Any:
    """The name that a pandas or Polars column carries, or None."""
    name = getattr(column, "name", None) if library_of(column) in ("pandas", "polars") else None
    return name if isinstance(name, str) and name else None


def _encoded_key(key: Any, values: Any, name: str) -> tuple[Encoded, KeyType]:
    kind = KeyType(own_name(values) if isinstance(key, Position) else key)
    if type(values) is not np.ndarray or values.dtype.kind == "O":
        if (zoned := as_zoned(values, name)) is not None:
            values, kind = zoned.utc, kind._replace(zone=zoned.zone)
        kind = kind._replace(categories=categories_of(values))
    column = array_or_encoded(values.values if isinstance(values, Categorical) else values, name)
    if isinstance(column, Encoded):
        return column, kind
    if column.ndim > 1:
        raise InputError(f"each key of {arg(name)} must be one column, not {column.shape}")
    return encode(column, name), kind


def as_groups(by: Any, n_rows: int, name: str = "by") -> Groups:
    found = [_encoded_key(key, values, name) for key, values in key_columns(by, name).items()]
    if not found:
        raise InputError(f"{arg(name)} has no key columns")
    for (_, codes), _ in found:
        if len(codes) != n_rows:
            raise InputError(f"{arg(name)} has {len(codes):,} rows, but the data has {n_rows:,}")
    return from_columns(*zip(*found, strict=True))
