"""The rows of CSV and its relatives, each of which knows its line.

The text is read in blocks of whole lines. Arrow parses a regular block. One that it cannot take as
it stands goes through the `csv` module, which counts lines and so can say what is wrong where.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial, reduce
from itertools import islice
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics.files.blocks import Blocks, block_size, blocks_of, count_lines
from fastmetrics.files.buffers import bytes_of, lengths_of, strings_of, values_of
from fastmetrics.files.header import Record, layout_of, records, without_blank_end
from fastmetrics.files.quotes import closes_cleanly, swallows_rows
from fastmetrics.files.shard import Piece, Shard
from fastmetrics.files.sources import FileError, Source
from fastmetrics.inputs.names import folded

_BYTES_PER_CELL = 8
_FEW_LINES = 256
_TOTALS = ("total", "totals", "grandtotal", "sum")
_SPACE = ord(" ")
_END_MARK = "\x1e"


def _trimmed(column: Any) -> Any:
    # As signed numbers, the bytes of every kind of white space are at most that of a plain one.
    letters = bytes_of(column).view(np.int8)
    if letters.min(initial=127) > _SPACE:
        return column
    ends = lengths_of(column).cumsum()
    edges = (letters.take(x, mode="wrap").min() for x in (ends, ends - 1))
    return pc.utf8_trim_whitespace(column) if min(edges) <= _SPACE else column


class Delimited(Shard):
    delimiter: str

    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        """The header is the first row that holds the most of the `wanted` names."""
        layout = layout_of(source, wanted)
        super().__init__(source, layout.names, [None] * len(layout.names), len(layout.names))
        self.delimiter, self._header, _, self._width = layout
        self._check_quotes(self._header, ())

    def _is_row(self, record: Record) -> bool:
        """Not blank, nor the header again, as it comes where files were joined end to end."""
        if not any(record.cells):
            return False
        first, *rest = without_blank_end(record.cells)
        name, *others = without_blank_end(self._header.cells)
        return rest != others or first.lstrip("\ufeff").strip('"') != name

    def _line(self, n_above: int, row: int) -> str:
        with self.source.text(n_above) as text:
            rows = filter(self._is_row, records(self.source, text, self.delimiter, n_above))
            return f"line {next(islice(rows, row, None)).line}"

    def _pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        n_above = self._header.last_line
        size = block_size(n_rows, len(places), _BYTES_PER_CELL)
        with blocks_of(self.source, size) as blocks:
            with closing(blocks.lines()) as lines:
                next(islice(lines, n_above - 1, None))
            parts: list[list[Any]] = []
            start, n_bytes, last = n_above, 0, (b"", 0)
            while block := blocks.take():
                n_lines = count_lines(block)
                columns = self._parsed_by_arrow(block, n_lines, places)
                if columns is None and n_lines > _FEW_LINES:
                    # Halving finds the irregular lines, so that only they take the slow way.
                    middle = block.rfind(b"\n", 0, len(block) // 2) + 1 or block.find(b"\n") + 1
                    blocks.put_back(block[middle:])
                    blocks.put_back(block[:middle])
                    continue
                if columns is None:
                    blocks.put_back(block)
                    columns, n_lines = self._parsed_with_care(blocks, places, n_above, n_lines)
                if len(columns[0]):
                    last = block, n_above
                if n_bytes > size // 2:
                    yield self._piece(parts, start)
                    parts, start, n_bytes = [], n_above, 0
                parts.append(columns)
                n_above, n_bytes = n_above + n_lines, n_bytes + len(block)
            if parts:
                self._refuse_totals(*last)
                yield self._piece(parts, start)

    def _piece(self, parts: list[list[Any]], n_above: int) -> Piece:
        columns = [x[0] if len(x) == 1 else pa.concat_arrays(x) for x in zip(*parts, strict=True)]
        return Piece(columns, partial(self._line, n_above))

    def _refuse_totals(self, block: bytes, n_above: int) -> None:
        """A spreadsheet's last row may be sums, which would pass for one more prediction."""
        blank = f'\n\t "{self.delimiter}'
        above, _, last = block.rstrip(blank.encode()).rpartition(b"\n")
        word = last.decode().lstrip(blank).partition(self.delimiter)[0].strip('": ')
        line = n_above + count_lines(above) + bool(above) + 1
        is_only_row = line == self._header.last_line + 1
        if folded(word) in _TOTALS and word.encode() not in above and not is_only_row:
            raise FileError(
                f"{self.source.name}, line {line}: {word!r} looks like a row of totals; delete "
                "it or, if it is a prediction, move it above the last"
            )

    def _columns(self, block: bytes, places: Iterable[int]) -> dict[int, Any]:
        """Columns of text, as Arrow parses them. It raises unless the rows are equally wide."""
        names, read = list(map(str, range(self._width))), list(map(str, places))
        # A last row of marks comes out whole only if the block does not end inside quotes.
        marks = self.delimiter.join([_END_MARK] * self._width).encode() if b'"' in block else b""
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block + marks),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=self.source.uses_threads),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=bool(marks)),
            pyarrow.csv.ConvertOptions(
                include_columns=read,
                column_types=dict.fromkeys(read, pa.string()),
                check_utf8=False,
            ),
        )
        if marks and any(column[-1].as_py() != _END_MARK for column in table.columns):
            raise pa.ArrowInvalid("the block ends inside quotes")
        return {int(x): table[x].combine_chunks()[: len(table) - bool(marks)] for x in read}

    def _parsed_by_arrow(self, block: bytes, n_lines: int, places: Sequence[int]) -> Any:
        """The columns, or None unless every row is whole, filled and as wide as the others."""
        has_quotes, has_spaces = b'"' in block, b" " in block
        if has_spaces and (has_quotes or self.delimiter == " ") and self._is_padded(block):
            return None
        beyond = range(self.n_plain, self._width)
        try:
            cells = self._columns(block, {*places, *beyond})
            is_fewer = len(cells[places[0]]) < n_lines
            if has_quotes and is_fewer and self._may_have_stray_quotes(block, places):
                return None
        except pa.ArrowInvalid:
            return None
        cells = {k: _trimmed(column) for k, column in cells.items()}
        lengths = {k: lengths_of(column) for k, column in cells.items()}
        if any(lengths[k].any() for k in beyond) or not reduce(or_, lengths.values()).all():
            return None
        return None if self._may_repeat_header(cells, max(places)) else [cells[k] for k in places]

    def _is_padded(self, block: bytes) -> bool:
        """Arrow takes each space for a delimiter, or a mark after one for part of the value."""
        letters = np.frombuffer(block, np.uint8)  # it ends in a line feed
        spaces = np.flatnonzero(letters == _SPACE)
        before, after = letters[spaces - 1], letters[spaces + 1]
        is_padding = after == _SPACE
        if self.delimiter != " ":
            is_padding = (before == ord(self.delimiter)) & (is_padding | (after == ord('"')))
        return bool((is_padding | (before == ord("\n"))).any())

    def _may_repeat_header(self, cells: dict[int, Any], place: int) -> bool:
        name = self.names[place]
        marked = [f"\ufeff{name}", f'\ufeff"{name}"'] if place == 0 else []
        if bytes_of(cells[place]).max(initial=0) < max(name.encode(), default=0):
            return False  # as in any column of numbers
        spellings = strings_of([x.encode() for x in (name, *marked)])
        return any(pc.equal(cells[place], spelling).true_count for spelling in spellings)

    def _may_have_stray_quotes(self, block: bytes, places: Sequence[int]) -> bool:
        if not closes_cleanly(block, self.delimiter):
            return True
        columns = self._columns(block, range(self._width)).values()
        for column in columns:
            is_long = values_of(pc.count_substring(column, self.delimiter)) >= self._width - 1
            for row in np.flatnonzero(is_long & values_of(pc.match_substring(column, "\n"))):
                if swallows_rows([x[row].as_py() for x in columns], self.delimiter, places):
                    return True
        return False

    def _check_quotes(self, record: Record, places: Sequence[int]) -> None:
        if record.last_line > record.line and (
            swallows_rows(record.untrimmed, self.delimiter, places)
            or not closes_cleanly(record.text.encode(), self.delimiter)
        ):
            raise FileError(
                f"{self.source.name}, line {record.line}: a quotation mark here is closed only on "
                f"line {record.last_line}, and may have swallowed rows; put a value that holds "
                'one in quotes and double the marks inside it, as in "a 15"" screen"'
            )

    def _parsed_with_care(
        self, blocks: Blocks, places: Sequence[int], n_above: int, n_lines: int
    ) -> tuple[list[Any], int]:
        """The columns of `n_lines`, or of more if a record runs on, and how many lines that was."""
        columns: list[list[bytes]] = [[] for _ in places]
        with closing(blocks.lines()) as lines:
            for record in records(self.source, lines, self.delimiter, n_above):
                if self._is_row(record):
                    self._check_width(record)
                    self._check_quotes(record, places)
                    for column, place in zip(columns, places, strict=True):
                        column.append(record.cells[place].encode())
                if record.last_line >= n_above + n_lines:
                    break
        return list(map(strings_of, columns)), record.last_line - n_above

    def _check_width(self, record: Record) -> None:
        cells, n_named = record.cells, self.n_plain
        if len(cells) in (n_named, self._width) and not any(cells[n_named:]):
            return
        hint = ""
        if record.last_line > record.line:
            hint = f"; a quotation mark here is closed only on line {record.last_line}"
        elif len(cells) > n_named:
            hint = "; quote any value that holds one, and name every column in the header"
        raise FileError(
            f"{self.source.name}, line {record.line}: the header has {n_named} cells, but this "
            f"row has {len(cells)} when split at each {self.delimiter!r}{hint}"
        )
