"""What every format gives: named columns, and pieces of rows that know where they came from."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from fastmetrics.files.sources import FileError, Source
from fastmetrics.inputs.encoding import listed

_MOST_LISTED = 40


def folded(name: str) -> str:
    """A name without what typing varies: case, spaces around it, and the marks between words."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").strip()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", plain)


class Piece(NamedTuple):
    columns: list[Any]  # Arrow arrays
    locate: Callable[[int], str]  # from a row here to "line 7" or "row 7"


class Shard:
    """One file. Making it reads only the names and types of its columns."""

    source: Source
    names: list[str]
    types: list[Any]  # Arrow types; None in delimited text, which has none
    n_rows: int | None = None
    delimiter: str | None = None

    def pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        """The columns at `places`, about `n_rows` at a time."""
        raise NotImplementedError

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
            raise FileError(f"{self.source.name} has {rivals}; {name!r} could be either")
        return places[0]
