"""CSV and its relatives: finding the header and the delimiter, and knowing each row's line.

The text is read in blocks of whole lines. Arrow parses a regular block. One that it cannot take as
it stands goes through the `csv` module, which counts lines and so can say what is wrong where.
"""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import chain, islice
from operator import or_
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics.config import thread_count
from fastmetrics.files.buffers import values_of
from fastmetrics.files.shard import Piece, Shard, folded
from fastmetrics.files.sources import FileError, Source

_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 200
_CHARACTERS_PER_ROW = 8
_LONGEST_CELL = 1 << 24
_TOTALS = ("total", "totals", "grandtotal", "sum")
_END_MARK = "\x1e"


class _Record(NamedTuple):
    line: int  # on which it starts
    last_line: int
    cells: list[str]  # trimmed


class Delimited(Shard):
    delimiter: str

    def __init__(self, source: Source, wanted: Sequence[str], encoding: str) -> None:
        """The header is the first row that holds the most of the `wanted` names."""
        self.source, self._encoding = source, encoding
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with self._text() as text:
            lines = list(islice(text, _LINES_SEARCHED))
        if lines and "\0" in lines[0]:
            raise self._not_text()
        self.delimiter, header = self._header(lines, {folded(name) for name in wanted})
        self.names = _without_blank_end(header.cells)
        self.types = [None] * len(self.names)
        self._header_text, self._n_above = lines[header.line - 1].strip(), header.last_line
        with self._text(self._n_above) as text:
            first = next(self._rows(text, self._n_above), header)
        # A delimiter may end the header, or every row, or both. The first row shows which.
        self._width = len(first.cells)
        if not len(_without_blank_end(first.cells)) <= len(self.names) <= self._width:
            self._width = len(self.names)

    def _not_text(self) -> FileError:
        return FileError(
            f"{self.source.name} is not Parquet, Arrow or {self._encoding} text; "
            "if it is text, name its encoding with encoding=, such as cp1252 or utf-16"
        )

    @contextmanager
    def _text(self, skipped_lines: int = 0) -> Iterator[TextIO]:
        with self.source.blamed(), self.source.open() as file:
            text = io.TextIOWrapper(file, self._encoding)
            try:
                next(islice(text, skipped_lines, skipped_lines), None)
                yield text
            except UnicodeError:
                raise self._not_text() from None

    def _records(self, lines: Iterable[str], delimiter: str, n_above: int) -> Iterator[_Record]:
        """Every record, blank or not, of lines that have `n_above` before them."""
        reader = csv.reader(chain(lines, [_END_MARK]), delimiter=delimiter, skipinitialspace=True)
        line = n_above + 1
        with suppress(csv.Error):  # a cell longer than any real one
            for cells in reader:
                if cells == [_END_MARK]:
                    return
                if cells and cells[-1].endswith(_END_MARK):
                    break
                yield _Record(line, n_above + reader.line_num, [x.strip() for x in cells])
                line = n_above + reader.line_num + 1
        raise FileError(f"{self.source.name}, line {line}: a quotation mark is never closed")

    def _header(self, lines: list[str], wanted: set[str]) -> tuple[str, _Record]:
        if lines:
            lines[0] = lines[0].removeprefix("\ufeff")
        candidates = []
        for delimiter in _DELIMITERS:
            records = []
            with suppress(FileError):  # the sample may end inside a quoted cell
                for record in self._records(lines, delimiter, 0):
                    if any(record.cells):
                        records.append(record)
            widths = Counter(len(_without_blank_end(x.cells)) for x in records)
            for record in records:
                width = len(_without_blank_end(record.cells))
                # Only words can be the wanted names, and folding every number would be slow.
                words = (
                    x for x in record.cells if x in wanted or not x[-2:].isdigit() or x[0] > "9"
                )
                n_found = len(wanted.intersection(map(folded, words))) if width > 1 else 0
                rank = n_found, width > 1, n_found > 0 or widths[width], -record.line, width
                candidates.append((rank, delimiter, record))
                if n_found == len(wanted):
                    break
        if not candidates:
            raise FileError(f"{self.source.name} has no header row")
        return max(candidates)[1:]

    def _is_row(self, record: _Record) -> bool:
        """Not blank, nor the header again, as it comes where files were joined end to end."""
        if not any(record.cells):
            return False
        first, *rest = _without_blank_end(record.cells)
        return rest != self.names[1:] or first.lstrip("\ufeff").strip('"') != self.names[0]

    def _rows(self, lines: Iterable[str], n_above: int) -> Iterator[_Record]:
        return filter(self._is_row, self._records(lines, self.delimiter, n_above))

    def _line(self, n_above: int, row: int) -> str:
        with self._text(n_above) as text:
            return f"line {next(islice(self._rows(text, n_above), row, None)).line}"

    def pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        n_above, size = self._n_above, n_rows * _CHARACTERS_PER_ROW * len(places)
        with self._text(n_above) as text:
            while block := text.read(size) + text.readline():
                is_last = len(block) < size
                block += "" if block.endswith("\n") else "\n"
                last_line = n_above + block.count("\n")
                if is_last:
                    self._refuse_totals(block, n_above)
                columns = self._parsed_by_arrow(block, places)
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

    def _parsed_by_arrow(self, block: str, places: Sequence[int]) -> list[Any] | None:
        """The columns, or None unless every row is whole, filled and as wide as the others."""
        has_quotes = '"' in block
        if self._header_text in block or (has_quotes and self.delimiter + ' "' in block):
            return None
        # A last row of marks comes out whole only if the block does not end inside quotes.
        marks = self.delimiter.join([_END_MARK] * self._width)
        names = [str(k) for k in range(self._width)]
        beyond = names[len(self.names) :]
        read = [*{names[k] for k in places}, *beyond]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader((block + marks).encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=thread_count() > 1),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    include_columns=read,
                    column_types=dict.fromkeys(read, pa.string()),
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if any(column[-1].as_py() != _END_MARK for column in table.columns):
            return None
        cells = {x: pc.utf8_trim_whitespace(table[x].combine_chunks()[:-1]) for x in read}
        lengths = {x: values_of(pc.binary_length(cells[x])) for x in read}
        if any(lengths[x].any() for x in beyond) or not reduce(or_, lengths.values()).all():
            return None
        return [cells[names[k]] for k in places]

    def _parsed_with_care(
        self, lines: Iterable[str], places: Sequence[int], n_above: int, last_line: int
    ) -> tuple[list[Any], int]:
        """The columns down to `last_line`, or to the end of a record that runs on past it."""
        columns: list[list[str]] = [[] for _ in places]
        for record in self._records(lines, self.delimiter, n_above):
            if self._is_row(record):
                self._check_width(record)
                for column, place in zip(columns, places, strict=True):
                    column.append(record.cells[place])
            if record.last_line >= last_line:
                last_line = record.last_line
                break
        return [pa.array(column, pa.string()) for column in columns], last_line

    def _check_width(self, record: _Record) -> None:
        cells, n_names = record.cells, len(self.names)
        if len(cells) in (n_names, self._width) and not any(cells[n_names:]):
            return
        hint = "; quote any value that holds one" if len(cells) > n_names else ""
        raise FileError(
            f"{self.source.name}, line {record.line}: the header has {n_names} cells, but this "
            f"row has {len(cells)} when split at each {self.delimiter!r}{hint}"
        )


def _without_blank_end(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
