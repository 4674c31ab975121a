"""JSON Lines: an object to a line.

Arrow parses each block with the types seen so far. One that it cannot take goes through Python's
parser, which widens the types, reads the NaN that Python writes, and can say what is wrong where.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from fastmetrics.files.blocks import block_size, blocks_of, count_lines
from fastmetrics.files.shard import Piece, Shard, column_at
from fastmetrics.files.sources import FileError, Source
from fastmetrics.inputs.names import folded

_FEWEST_LINES, _MOST_LINES = 100, 10_000  # searched for the names and types of columns
_BYTES_PER_FIELD = 16
_NUMBERS = [pa.int64(), pa.uint64(), pa.float64()]  # each takes the place of those before it
_PLAIN = {type(None): pa.null(), bool: pa.bool_(), float: pa.float64(), str: pa.string()}
_DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))
_OBJECT = pa.struct([])

_Path = tuple[str, ...]


def _type_of(value: Any) -> Any:
    if isinstance(value, list):  # only lists of numbers are read
        return pa.list_(pa.float64())
    if type(value) is int:
        return _NUMBERS[0 if -(2**63) <= value < 2**63 else 1 if 0 < value < 2**64 else 2]
    return _PLAIN.get(type(value), _OBJECT)


def _wider(known: Any, found: Any) -> Any:
    """The type that holds both or, if there is none, the one that came first."""
    if known in _NUMBERS and found in _NUMBERS:
        return max(known, found, key=_NUMBERS.index)
    return found if known == pa.null() else known


def _values_in(row: dict[str, Any], above: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    for name, value in row.items():
        yield (*above, name), value
        if isinstance(value, dict):
            yield from _values_in(value, (*above, name))


def _fields(types: dict[_Path, Any]) -> list[tuple[str, Any]]:
    """From paths, as Arrow nests them."""
    fields = {}
    for (name, *inner), kind in types.items():
        below = {path[1:]: x for path, x in types.items() if path[0] == name and path[1:]}
        fields[name] = pa.struct(_fields(below)) if inner else kind
    return list(fields.items())


class JsonLines(Shard):
    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        """The columns are those of the first lines, or of more while a `wanted` one is unseen."""
        self.source, unseen = source, set(map(folded, wanted))
        self._types: dict[_Path, Any] = {}
        with source.text() as text:
            for line, row in self._rows(islice(text, _MOST_LINES), 0):
                for path, value in _values_in(row):
                    self._types[path] = _wider(self._types.get(path, pa.null()), _type_of(value))
                    if unseen and value is not None:
                        unseen.discard(folded(".".join(path)))
                if line >= _FEWEST_LINES and not unseen:
                    break
        self._paths = sorted(self._types, key=len)
        names = [".".join(path) for path in self._paths]
        # A column that has been null so far may prove to be anything.
        types = [None if x == pa.null() else x for x in map(self._types.get, self._paths)]
        super().__init__(source, names, types, sum(len(path) == 1 for path in self._paths))

    def _rows(self, lines: Iterable[str], n_above: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(lines, n_above + 1):
            if text := text.lstrip("\ufeff").strip():
                try:
                    row = _DECODER.decode(text)
                except (ValueError, RecursionError):
                    row = None
                if not isinstance(row, dict):
                    problem = "is not one whole JSON object, as each line of JSON Lines must be"
                    raise FileError(f"{self.source.name}, line {line} {problem}")
                yield line, row

    def _line(self, n_above: int, row: int) -> str:
        with self.source.text(n_above) as text:
            return f"line {next(islice(self._rows(text, n_above), row, None))[0]}"

    def _parsed_by_arrow(self, block: bytes, paths: Sequence[_Path]) -> list[Any]:
        schema = pa.schema(_fields({path: self._types[path] for path in paths}))
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=self.source.uses_threads),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        rows = {name: table[name].combine_chunks() for name in table.column_names}
        return [column_at(rows, path) for path in paths]

    def _parsed_with_care(self, block: bytes, paths: Sequence[_Path], n_above: int) -> list[Any]:
        columns: dict[_Path, list[Any]] = {path: [] for path in paths}
        for line, row in self._rows(block.decode().split("\n"), n_above):
            values = dict(_values_in(row))
            for path, column in columns.items():
                column.append(self._checked(values.get(path), path, line))
        for path, column in columns.items():
            if self._types[path] == pa.float64():  # Arrow would refuse to round a long integer
                column[:] = [x if x is None else float(str(x)) for x in column]
        return [pa.array(columns[path], self._types[path]) for path in paths]

    def _checked(self, value: Any, path: _Path, line: int) -> Any:
        """The value, once its column's type is wide enough for it."""
        found = _type_of(value)
        kind = self._types[path] = _wider(self._types[path], found)
        items = value if isinstance(value, list) else ()
        if any(x is not None and _type_of(x) not in _NUMBERS for x in items):
            problem = "which is not a list of numbers"
        elif value is None or kind == found or (kind in _NUMBERS and found in _NUMBERS):
            return value
        else:
            problem = f"but {self._first_value(path)}; give the column one type"
        raise FileError(
            f"{self.source.name}, line {line}: column {'.'.join(path)!r} is "
            f"{json.dumps(value):.60}, {problem}"
        )

    def _first_value(self, path: _Path) -> str:
        with self.source.text() as text:
            found = ((line, dict(_values_in(row)).get(path)) for line, row in self._rows(text, 0))
            line, value = next(x for x in found if x[1] is not None)
        return f"line {line} has {json.dumps(value):.60}"

    def _pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        paths, n_above = [self._paths[k] for k in places], 0
        size = block_size(n_rows, len(places), _BYTES_PER_FIELD)
        with blocks_of(self.source, size) as blocks:
            while block := blocks.take():
                try:
                    columns = self._parsed_by_arrow(block, paths)
                except pa.ArrowInvalid:
                    columns = self._parsed_with_care(block, paths, n_above)
                yield Piece(columns, partial(self._line, n_above))
                n_above += count_lines(block)
