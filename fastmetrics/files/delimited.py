"""The rows of CSV and its relatives, each of which knows its line.

The text is read in blocks of whole lines. Arrow parses a regular block. One that it cannot take as
it stands goes through the `csv` module, which counts lines and so can say what is wrong where.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, islice
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics.config import thread_count
from fastmetrics.files.buffers import values_of
from fastmetrics.files.header import Record, layout_of, records, without_blank_end
from fastmetrics.files.quotes import closes_cleanly, swallows_rows
from fastmetrics.files.shard import Piece, Shard, folded
from fastmetrics.files.sources import FileError, Source

_CHARACTERS_PER_ROW = 8
_TOTALS = ("total", "totals", "grandtotal", "sum")
_END_MARK = "\x1e"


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
        n_above, size = self._header.last_line, n_rows * _CHARACTERS_PER_ROW * len(places)
        with self.source.text(n_above) as text:
            while block := text.read(size) + text.readline():
                is_last = len(block) < size
                block += "" if block.endswith("\n") else "\n"
                n_lines = block.count("\n")
                last_line = n_above + n_lines
                if is_last:
                    self._refuse_totals(block, n_above)
                columns = self._parsed_by_arrow(block, n_lines, places)
                if columns is None:
                    lines = chain(io.StringIO(block), text)
                    columns, last_line = self._parsed_with_care(lines, places, n_above, last_line)
                yield Piece(columns, partial(self._line, n_above))
                n_above = last_line

    def _refuse_totals(self, block: str, n_above: int) -> None:
        """A spreadsheet's last row may be sums, which would pass for one more prediction."""
        above, _, last = block.rstrip(f'\n\t "{self.delimiter}').rpartition("\n")
        word = last.lstrip(f'\t "{self.delimiter}').partition(self.delimiter)[0].strip('": ')
        if above and folded(word) in _TOTALS and word not in above:
            line = n_above + above.count("\n") + 2
            raise FileError(
                f"{self.source.name}, line {line}: {word!r} looks like a row of totals; delete "
                "it or, if it is a prediction, move it above the last"
            )

    def _table(self, block: str, places: Iterable[int]) -> Any:
        """Columns of text, named by their places, with a last row of marks."""
        names, read = list(map(str, range(self._width))), list(map(str, places))
        return pyarrow.csv.read_csv(
            pa.BufferReader((block + self.delimiter.join([_END_MARK] * self._width)).encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=thread_count() > 1),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values='"' in block),
            pyarrow.csv.ConvertOptions(
                include_columns=read,
                column_types=dict.fromkeys(read, pa.string()),
                check_utf8=False,
            ),
        )

    def _parsed_by_arrow(self, block: str, n_lines: int, places: Sequence[int]) -> list[Any] | None:
        """The columns, or None unless every row is whole, filled and as wide as the others."""
        has_quotes = '"' in block
        if self._header.text.strip() in block or (has_quotes and self._has_padded_quotes(block)):
            return None
        if self.delimiter == " " and ("  " in block or "\n " in block or block[0] == " "):
            return None
        beyond = range(self.n_plain, self._width)
        read = [*{*places}, *beyond]
        try:
            table = self._table(block, read)
        except pa.ArrowInvalid:
            return None
        # The row of marks comes out whole only if the block does not end inside quotes.
        if any(column[-1].as_py() != _END_MARK for column in table.columns):
            return None
        if has_quotes and len(table) <= n_lines and self._may_have_stray_quotes(block, places):
            return None
        cells = {k: pc.utf8_trim_whitespace(table[str(k)].combine_chunks()[:-1]) for k in read}
        lengths = {k: values_of(pc.binary_length(cells[k])) for k in read}
        if any(lengths[k].any() for k in beyond) or not reduce(or_, lengths.values()).all():
            return None
        return [cells[k] for k in places]

    def _has_padded_quotes(self, block: str) -> bool:
        """Arrow takes a quotation mark after a space for part of the value."""
        padded = (self.delimiter + ' "', self.delimiter + "  ", "\n ")
        return block[0] == " " or any(x in block for x in padded)

    def _may_have_stray_quotes(self, block: str, places: Sequence[int]) -> bool:
        if not closes_cleanly(block, self.delimiter):
            return True
        table = self._table(block, range(self._width))
        for column in map(pa.ChunkedArray.combine_chunks, table.columns):
            is_long = values_of(pc.count_substring(column, self.delimiter)) >= self._width - 1
            for row in np.flatnonzero(is_long & values_of(pc.match_substring(column, "\n"))):
                if swallows_rows([x[row].as_py() for x in table.columns], self.delimiter, places):
                    return True
        return False

    def _check_quotes(self, record: Record, places: Sequence[int]) -> None:
        if record.last_line > record.line and (
            swallows_rows(record.untrimmed, self.delimiter, places)
            or not closes_cleanly(record.text, self.delimiter)
        ):
            raise FileError(
                f"{self.source.name}, line {record.line}: a quotation mark here is closed only on "
                f"line {record.last_line}, and may have swallowed rows; put a value that holds "
                'one in quotes and double the marks inside it, as in "a 15"" screen"'
            )

    def _parsed_with_care(
        self, lines: Iterable[str], places: Sequence[int], n_above: int, last_line: int
    ) -> tuple[list[Any], int]:
        """The columns down to `last_line`, or to the end of a record that runs on past it."""
        columns: list[list[str]] = [[] for _ in places]
        for record in records(self.source, lines, self.delimiter, n_above):
            if self._is_row(record):
                self._check_width(record)
                self._check_quotes(record, places)
                for column, place in zip(columns, places, strict=True):
                    column.append(record.cells[place])
            if record.last_line >= last_line:
                last_line = record.last_line
                break
        return [pa.array(column, pa.string()) for column in columns], last_line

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
