"""The layout of delimited text, from its first lines: delimiter, header, and any row names."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from fastmetrics.files.sources import EmptyFileError, FileError, Source
from fastmetrics.inputs.names import folded

_DELIMITERS = ",;\t|"  # and a space, where a header has none of these
_LINES_SEARCHED = 200
_LONGEST_CELL = 1 << 24
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)
_NAME_OF_IDS = re.compile(r"|#|(?i:(.*[\W_])?(id|index|idx|row|no|nr|key|name))|.*[a-z]I[dD]")


class Record(NamedTuple):
    line: int  # on which it starts
    last_line: int
    cells: list[str]  # trimmed
    untrimmed: list[str]
    text: str


class TextLayout(NamedTuple):
    delimiter: str
    header: Record
    names: list[str]  # of the columns. Row names make a first one called ""
    width: int  # of the rows, which may end in a delimiter


class _Candidate(NamedTuple):
    """A row that could be the header. The greatest is the likeliest."""

    rank: tuple[int, bool, bool]  # wanted names; several cells; not split at spaces
    earliness: int
    width: int
    delimiter: str
    record: Record


def without_blank_end(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def records(source: Source, lines: Iterable[str], delimiter: str, n_above: int) -> Iterator[Record]:
    """Every record, blank or not, of lines that have `n_above` before them."""
    has_ended, taken = False, list[str]()

    def watched() -> Iterator[str]:
        nonlocal has_ended
        for text in lines:
            taken.append(text)
            yield text
        has_ended = True

    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    line = n_above + 1
    with suppress(csv.Error):  # a cell longer than any real one
        for cells in reader:
            if has_ended:  # only an open quotation makes the reader ask for a line past the last
                break
            trimmed = [x.strip() for x in cells]
            yield Record(line, line + len(taken) - 1, trimmed, cells, "".join(taken))
            line += len(taken)
            taken.clear()
        else:
            return
    raise FileError(f"{source.name}, line {line}: a quotation mark is never closed")


def _filled(source: Source, lines: Sequence[str], delimiter: str, n_above: int) -> Iterator[Record]:
    with suppress(FileError):  # the sample may end inside a quoted cell
        yield from (x for x in records(source, lines, delimiter, n_above) if any(x.cells))


def _header(source: Source, lines: list[str], wanted: set[str]) -> tuple[str, Record]:
    """The first row that holds the most of the `wanted` names, with its delimiter."""
    candidates, sample, last_line = [], "".join(lines), len(lines)
    for delimiter in [x for x in _DELIMITERS + " " if x in sample or x == ","]:
        for record in _filled(source, lines, delimiter, 0):
            if record.line > last_line:
                break
            if delimiter == " " and set(_DELIMITERS) & set(record.text):
                continue
            width = len(without_blank_end(record.cells))
            # Only words can be the wanted names, and folding every number would be slow.
            words = (x for x in record.cells if x in wanted or not x[-2:].isdigit() or x[0] > "9")
            n_found = len(wanted.intersection(map(folded, words))) if width > 1 else 0
            rank = n_found, width > 1, delimiter != " "
            candidates.append(_Candidate(rank, -record.line, width, delimiter, record))
            if n_found == len(wanted):
                last_line = record.line if n_found else last_line  # no later row can be better
                break
    if not candidates:
        is_blank = len(lines) < _LINES_SEARCHED and not sample.replace('""', "").strip()
        raise (EmptyFileError if is_blank else FileError)(f"{source.name} has no header row")
    best = max(candidates)
    if not best.rank[0]:  # with no name to go by, it is a row of the commonest width
        counts = Counter(
            (delimiter, len(without_blank_end(record.cells)))
            for delimiter in {x.delimiter for x in candidates}
            for record in _filled(source, lines, delimiter, 0)
        )
        best = max(candidates, key=lambda x: (x.rank, counts[x.delimiter, x.width], x))
    return best.delimiter, best.record


def _could_name_rows(cells: Sequence[str]) -> bool:
    """Row names differ, or else count up and start again, as in frames that were joined."""
    if any(map(_FRACTION.fullmatch, cells)):
        return False
    n_steps = sum(a.isdecimal() and b == str(int(a[-18:]) + 1) for a, b in pairwise(cells))
    return len(set(cells)) == len(cells) or (len(set(cells)) > 2 and n_steps > 0.7 * len(cells))


def _has_row_names(
    source: Source, layout: TextLayout, rows: list[Record], wanted: set[str]
) -> bool:
    """For rows with one cell more than the header. R writes row names so, and pandas can.

    The extra cell may instead be a delimiter at the end of each row, or a value split in two.
    """
    names, firsts = layout.names, [row.cells[0] for row in rows]
    is_quoted = all(x.text[0] == '"' for x in (layout.header, *rows))
    is_possible = _could_name_rows(firsts) and not _NAME_OF_IDS.fullmatch(names[0])
    if not any(row.cells[-1] for row in rows):
        if is_possible and folded(names[-1]) not in wanted:
            raise FileError(
                f"{source.name}, line {rows[0].line}: the rows have one cell more than the header, "
                "so either they start with row names or they end with a delimiter; add a "
                f"{layout.delimiter!r} to the start of the header or to its end, to show which"
            )
        return False
    if is_quoted:
        return True
    if layout.delimiter == ",":  # in 1,0,5 the extra cell could come from a decimal comma
        are_counted = firsts[:3] in (["0", "1", "2"], ["1", "2", "3"])
        is_possible &= are_counted and any(_FRACTION.fullmatch(x) for x in rows[0].cells)
    return is_possible and len(rows) > 2


def layout_of(source: Source, wanted_names: Sequence[str]) -> TextLayout:
    wanted = set(map(folded, wanted_names))
    with source.text() as text:
        lines = list(islice(text, _LINES_SEARCHED))
        if lines and "\0" in lines[0]:
            raise source.not_text()
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        delimiter, header = _header(source, lines, wanted)
        lines += islice(text, header.last_line)
    names = without_blank_end(header.cells)
    below = _filled(source, lines[header.last_line :], delimiter, header.last_line)
    others = (row for row in below if row.cells != header.cells)
    rows = list(islice(others, 1))
    first = (rows or [header])[0].cells
    if delimiter == " " and names[0] == "#" and len(without_blank_end(first)) < len(names):
        names = names[1:]  # NumPy writes its header as a comment
    layout = TextLayout(delimiter, header, names, len(names))
    if len(first) == len(header.cells) + 1:
        rows += others
        alike = [row for row in rows if len(row.cells) == len(first)]
        if 2 * len(alike) > len(rows) and _has_row_names(source, layout, alike, wanted):
            return layout._replace(names=["", *names], width=len(first))
    # A delimiter may end the header, or every row, or both. The first row shows which.
    if len(without_blank_end(first)) <= len(names) <= len(first):
        return layout._replace(width=len(first))
    return layout
