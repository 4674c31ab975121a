"""The keys of groups, with the names, zones and category orders that their columns came with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.arrays import as_list, library_of
from fastmetrics.inputs.times import Zoned


class Categories(NamedTuple):
    """The values that a column may hold, in their order. `ordered` says that they are ranks."""

    values: tuple[Any, ...]
    ordered: bool = False

    def joined(self, other: Categories) -> Categories:
        return (
            self
            if self == other
            else self._replace(values=(*dict.fromkeys(self.values + other.values),))
        )


class Categorical:
    """A column whose values have an order of their own."""

    def __init__(self, values: Any, categories: Categories) -> None:
        self.values, self.categories = values, categories

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> Categorical:
        return Categorical(self.values[rows], self.categories)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values, dtype)

    def tolist(self) -> list[Any]:
        return as_list(np.asarray(self.values))

    def ranks(self) -> Array:
        """Each value's place among the categories."""
        values, known = self.tolist(), self.categories.values
        if len(values) == len(known) and tuple(values) == known:
            return np.arange(len(known))
        places = dict(zip(known, range(len(known)), strict=True))
        return np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def categories_of(column: Any) -> Categories | None:
    library, dtype = library_of(column), getattr(column, "dtype", None)
    if library == "pandas" and hasattr(dtype, "pyarrow_dtype"):
        column, library = column.array.__arrow_array__(), "pyarrow"
    if library == "pandas" and hasattr(dtype, "categories"):
        return Categories(tuple(as_list(np.asarray(dtype.categories))), bool(dtype.ordered))  # type: ignore[union-attr]
    if library == "polars" and type(dtype).__name__ == "Enum":
        return Categories(tuple(column.dtype.categories), True)
    if library == "pyarrow" and hasattr(getattr(column, "type", None), "ordered"):
        whole = column.combine_chunks() if hasattr(column, "chunks") else column
        values = whole.dictionary.drop_null().to_pylist()
        # Unless they are ranks, Arrow lists values as it happened to meet them.
        return Categories((*dict.fromkeys(values),), True) if column.type.ordered else None
    return column.categories if isinstance(column, Categorical) else None


class KeyType(NamedTuple):
    """What a NumPy array of a key's values does not say."""

    name: Any = None
    zone: str | None = None
    categories: Categories | None = None

    def joined(self, other: KeyType) -> KeyType:
        """For the same key in two batches. The first one's name and zone hold."""
        both = self.categories and other.categories and self.categories.joined(other.categories)
        return self._replace(zone=self.zone or other.zone, categories=both)


class Keys:
    """One array per key, each with an entry per group."""

    def __init__(self, arrays: Sequence[Array], types: Sequence[KeyType] = ()) -> None:
        self.arrays, self.types = tuple(arrays), tuple(types) or (KeyType(),) * len(arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.arrays)

    def __getitem__(self, key: int) -> Array:
        return self.arrays[key]

    @property
    def n_groups(self) -> int:
        return len(self.arrays[0])

    @property
    def names(self) -> list[Any]:
        return [x.name for x in self.types]

    def take(self, groups: slice | Array) -> Keys:
        return Keys([values[groups] for values in self.arrays], self.types)

    def only(self, keys: slice) -> Keys:
        return Keys(self.arrays[keys], self.types[keys])

    def columns(self) -> list[Array | Zoned | Categorical]:
        """Each key in the type that it was given in."""

        def typed(values: Array, kind: KeyType) -> Any:
            if kind.zone is not None:
                return Zoned(values, kind.zone)
            return values if kind.categories is None else Categorical(values, kind.categories)

        return list(map(typed, self.arrays, self.types))

    def tolist(self) -> list[Any]:
        """Each group's key as a Python value, or a tuple of them if there are several keys."""
        columns = [as_list(column) for column in self.columns()]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def category_order(self) -> Array | None:
        """The groups in the order of their categories, or None if no key has any."""
        if not any(x.categories for x in self.types):
            return None
        ranks = [
            x.ranks() if isinstance(x, Categorical) else np.unique(values, return_inverse=True)[1]
            for x, values in zip(self.columns(), self.arrays, strict=True)
        ]
        return np.lexsort(ranks[::-1])
