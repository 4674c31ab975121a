"""What every format gives: named columns, and pieces of rows that know where they came from."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmetrics.files.buffers import array_of, strings_of
from fastmetrics.files.paths import partitions_of
from fastmetrics.files.sources import FileError, Source
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.names import folded

_MOST_LISTED = 40
_USUAL_CELL_BYTES, _USUAL_COMPRESSION = 10, 3


def paths_in(fields: Iterable[Any]) -> list[tuple[tuple[str, ...], Any]]:
    """Each Arrow field with its path, and after them all, the fields inside structs."""
    found: list[Any] = [((field.name,), field) for field in fields]
    for path, field in found:  # it grows as it is read
        if pa.types.is_struct(field.type):
            found += [((*path, inner.name), inner) for inner in field.type]
    return found


def column_at(batch: Any, path: Sequence[str]) -> Any:
    array = batch[path[0]]
    for name in path[1:]:  # flattening passes a struct's nulls down
        array = array.flatten()[array.type.get_field_index(name)]
    return array


class Piece(NamedTuple):
    columns: list[Any]  # Arrow arrays
    locate: Callable[[int], str]  # from a row here to "line 7" or "row 7"


class Shard:
    """One file. Making it reads only the names and types of its columns."""

    n_rows: int | None = None
    delimiter: str | None = None

    def __init__(self, source: Source, names: list[str], types: list[Any], n_plain: int) -> None:
        """`types` are Arrow's, or None for text that has none.

        After the first `n_plain` columns come any inside those, such as meta.region, and then
        those that partition folders add.
        """
        self.source, self.n_plain = source, n_plain
        self.stored_names, own = names, set(map(folded, names))
        partitions = {x: v for x, v in partitions_of(source.name).items() if folded(x) not in own}
        self.names, self.types = [*names, *partitions], types + [None] * len(partitions)
        self._constants = dict(enumerate(partitions.values(), len(names)))

    @property
    def about_n_rows(self) -> int:
        """Before any are read."""
        if self.n_rows is not None:
            return self.n_rows
        n_bytes = self.source.size * (_USUAL_COMPRESSION if self.source.compression else 1)
        return n_bytes // _USUAL_CELL_BYTES // max(self.n_plain, 1)

    def _pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        """As `pieces`, for columns that are stored in the file."""
        raise NotImplementedError

    def pieces(self, places: Sequence[int], n_rows: int) -> Generator[Piece, None, None]:
        """The columns at `places`, about `n_rows` at a time."""
        stored = [k for k in places if k not in self._constants] or [0]
        for columns, locate in self._pieces(stored, n_rows):
            found = dict(zip(stored, columns, strict=True))
            for k in self._constants.keys() & places:
                zeros = array_of(np.zeros(len(columns[0]), np.int8))
                value = strings_of([self._constants[k].encode()])
                found[k] = pa.DictionaryArray.from_arrays(zeros, value, safe=False)
            yield Piece([found[k] for k in places], locate)

    def places_of(self, name: str) -> list[int]:
        """The columns spelled exactly so or, failing that, nearly so."""
        near = self._places.get(folded(name), [])
        return [k for k in near if self.names[k] == name] or near

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for k, name in enumerate(self.names):
            places.setdefault(folded(name), []).append(k)
        return places

    def place_of(self, name: str) -> int:
        places = self.places_of(name)
        if not places:
            present = listed([x for x in self.names if x], _MOST_LISTED)
            raise FileError(f"{self.source.name} has no column {name!r}; its columns are {present}")
        if len(places) > 1:
            rivals = " and ".join(f"{self.names[k]!r} (column {k + 1})" for k in places)
            raise FileError(
                f"{self.source.name} has {rivals}; {name!r} could be either, so rename one of them"
            )
        return places[0]
