"""Telling a cell of several lines from rows that a stray quotation mark has swallowed."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from fastmetrics.files.buffers import strings_of

_NUMERAL = re.compile(r"[\W\d]*\d(e[-+]?\d+)?\W*|true|false", re.IGNORECASE)
_GAP = re.compile(r"\W*(n/?a|nan|null|none)?\W*", re.IGNORECASE)
_LONGEST_NUMERAL = 50


def closes_cleanly(text: bytes, delimiter: str) -> bool:
    """Whether each quoted cell ends at its closing mark. A stray mark seldom finds such a one."""
    cell = rf' *("([^"]|"")*" *|[^" {delimiter}\n][^{delimiter}\n]*)?'
    pattern = rf"^{cell}([{delimiter}\n]{cell})*$"
    return pc.match_substring_regex(strings_of([text]), pattern)[0].as_py()


def _fits(pattern: re.Pattern[str], cell: str) -> bool:
    return len(cell) < _LONGEST_NUMERAL and pattern.fullmatch(cell.strip()) is not None


def swallows_rows(cells: list[str], delimiter: str, places: Sequence[int]) -> bool:
    """Whether a cell of several lines would be whole rows, were its quotation marks just text.

    Its first line must then be the end of this row, and its last the start of another. Prose has
    commas too, so the values at the `places` to be read must also look like this row's.
    """
    for k, cell in enumerate(cells):
        if "\n" not in cell:
            continue
        first = cells[:k] + cell.partition("\n")[0].split(delimiter)
        last = cell.rpartition("\n")[2].split(delimiter) + cells[k + 1 :]
        if not len(first) == len(last) == len(cells):
            continue
        others = {j: (last if j < k else first)[j] for j in places if j != k}
        if numbers := [x for j, x in others.items() if _fits(_NUMERAL, cells[j])]:
            if all(_fits(_NUMERAL, x) or _fits(_GAP, x) for x in numbers):
                return True
        elif not any(x.startswith(" ") for x in others.values()):
            return True
    return False
