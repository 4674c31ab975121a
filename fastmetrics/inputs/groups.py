"""The keys of `by=` and `cluster=`, as one group number per row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.inputs.arrays import as_array, columns_of
from fastmetrics.inputs.encoding import Encoded, array_or_encoded, encode


class Groups(NamedTuple):
    """`keys` has one array per key column and one entry per group, in sorted order."""

    keys: tuple[Array, ...]
    codes: Array
    names: tuple[Any, ...] = ()  # of the key columns, if a table or dict gave them

    @property
    def size(self) -> int:
        return len(self.keys[0])


def is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes)


def key_columns(by: Any, name: str = "by") -> list[Any]:
    """One column, or several: a list, dict, table or matrix of them, or a list of key tuples."""
    if (table := by if isinstance(by, Mapping) else columns_of(by)) is not None:
        return list(table.values())
    if isinstance(by, list | tuple) and by and is_column(by[0]):
        return list(map(list, zip(*by, strict=True))) if isinstance(by[0], tuple) else list(by)
    if getattr(by, "ndim", 1) == 2:
        return list(as_array(by, name).T)
    return [by]


def from_columns(columns: Sequence[Encoded]) -> Groups:
    keys, codes = (columns[0].distinct,), columns[0].codes
    for distinct, more in columns[1:]:
        pairs, codes = encode(codes.astype(np.int64) * len(distinct) + more, "by")
        earlier, last = np.divmod(pairs, len(distinct))
        keys = (*(key[earlier] for key in keys), distinct[last])  # type: ignore[assignment]
    return Groups(keys, codes)


def members_of(codes: Array, n_groups: int) -> list[Array]:
    """The positions of each group's rows, ascending."""
    ends = np.cumsum(np.bincount(codes, minlength=n_groups))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def as_groups(by: Any, n_rows: int, name: str = "by") -> Groups:
    columns = []
    for values in key_columns(by, name):
        column = array_or_encoded(values, name)
        if not isinstance(column, Encoded):
            if column.ndim > 1:
                raise ValueError(f"each key of {name} must be one column, not {column.shape}")
            column = encode(column, name)
        if len(column.codes) != n_rows:
            raise ValueError(f"{name} has {len(column.codes):,} rows, but the data has {n_rows:,}")
        columns.append(column)
    if not columns:
        raise ValueError(f"{name} has no key columns")
    table = by if isinstance(by, Mapping) else columns_of(by)
    return from_columns(columns)._replace(names=tuple(table or ()))
