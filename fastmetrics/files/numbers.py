"""Numbers as people write them: decimal commas, grouped thousands, percent and currency signs.

Cells are only respelled here. Arrow then converts them, to the nearest float64.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError, arg
from fastmetrics.files.buffers import array_of, bytes_of, lengths_of, values_of, with_bytes
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.names import NUMBER

# What programs write for a missing value; among numbers, also what people do.
MISSING_WORD = r"(?i)^(|na|n/a|nan|null|<na>|\\N|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|#null!)$"
_MISSING_NUMBER = MISSING_WORD + r"|^(none|missing|n\.a\.|[-+]nan|[-?.\x{2013}\x{2014}]|--)$"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_CURRENCY = r"[$€£¥]"
_FULL_WIDTH = r"^[ -~]*[\x{ff01}-\x{ff5e}][ -~\x{ff01}-\x{ff5e}]*$"  # as East Asian keyboards type
_RESPELLINGS = (
    (r"\x{2212}", "-"),
    (r"^\(([^-+]*)\)$|^([^-+]*\d)-$", r"-\1\2"),  # as accountants write it
    (rf"^([+-]?){_CURRENCY}{_SPACE}?|{_SPACE}?{_CURRENCY}$", r"\1"),
    (rf"{_SPACE}?%$", "e-2"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)
_MOST_NEIGHBOURS = 16
_FIRST_CELLS = 500
_OTHER_MARK = {".": ",", ",": "."}
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}(e-2)?$"


def matching(cells: Any, pattern: str) -> Array:
    return values_of(pc.match_substring_regex(cells, pattern))


def _respelled(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    if matching(cells, r"[^0-9.,+\-eE]|-$").any():
        is_wide = pc.match_substring_regex(cells, _FULL_WIDTH)
        cells = pc.if_else(is_wide, pc.utf8_normalize(cells, "NFKC"), cells)
        for pattern, replacement in _RESPELLINGS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _grouping(mark: str) -> str:
    return rf"(?:[{_OTHER_MARK[mark]}'\x{{2019}}]|{_SPACE})"


def _proven_mark(cells: Any) -> str | None:
    """The decimal mark that most cells show beyond doubt, as 0,5 and 1.234,5 and 1.234.567 do."""
    clear, votes = ~matching(cells, _EITHER_WAY), {}
    for mark, other in _OTHER_MARK.items():
        whole = rf"(\d*|\d{{1,3}}({_grouping(mark)}\d{{3}})+)"
        pattern = rf"^[+-]?({whole}[{mark}]\d+([eE][+-]?\d+)?|\d{{1,3}}([{other}]\d{{3}}){{2,}})$"
        votes[mark] = np.count_nonzero(matching(cells, pattern) & clear)
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


class Parsed(NamedTuple):
    values: Array
    missing: Array
    unreadable: Array


class Notation:
    """How one file writes its numbers. A column keeps the decimal mark that it first shows."""

    def __init__(self, decimal: str | None, delimiter: str | None) -> None:
        self._decimal, self._marks = decimal, dict[str, str]()
        # Semicolons come from the places where 1.234 is over a thousand.
        self._trusts_points = delimiter != ";"
        self.neighbours: Sequence[Any] = ()  # the cells read beside these, which can settle a doubt

    def parsed(self, cells: Any, name: str) -> Parsed:
        """From Arrow strings without nulls."""
        mark = self._decimal or self._marks.get(name)
        if mark is not None or self._trusts_points or ord(".") not in bytes_of(cells):
            with suppress(pa.ArrowInvalid):
                parsed = _plainly(cells, mark)
                if (
                    mark is None
                    and self._trusts_points
                    and (parsed.values != np.trunc(parsed.values))[~parsed.missing].any()
                ):
                    self._marks[name] = "."
                return parsed
        cells = _respelled(cells)
        mark = mark or self._settled_mark(cells, name)
        with suppress(pa.ArrowInvalid):
            return _plainly(cells, mark)
        grouped = rf"^[+-]?[1-9]\d{{0,2}}({_grouping(mark)}\d{{3}})+([{mark}]\d*)?(e-2)?$"
        is_grouped = pc.match_substring_regex(cells, grouped)
        if values_of(is_grouped).any():
            bare = pc.replace_substring_regex(cells, _grouping(mark), "")
            cells = pc.if_else(is_grouped, bare, cells)
        plain = _with_points(cells) if mark == "," else cells
        is_number = pc.match_substring_regex(plain, NUMBER)
        found, readable = _converted(plain.filter(is_number)).values, values_of(is_number)
        values, missing = np.zeros(len(cells), found.dtype), ~readable
        values[readable] = found
        missing[missing] = matching(cells.filter(pc.invert(is_number)), _MISSING_NUMBER)
        return Parsed(values, missing, ~readable & ~missing)

    def _settled_mark(self, cells: Any, name: str) -> str:
        mark = _proven_mark(cells)
        if mark is None:
            doubtful = matching(cells, _EITHER_WAY)
            if not doubtful.any():
                return "."
            beside = self.neighbours[:_MOST_NEIGHBOURS]
            proven = {_proven_mark(_respelled(x)) for x in beside} - {None}
            if self._trusts_points and not matching(cells, ",")[doubtful].any():
                proven = proven or {"."}
            if len(proven) != 1:
                text = cells[first_row(doubtful)].as_py().replace("e-2", "%")
                readings = f"{text.replace(',', '.')} or {re.sub('[.,]', '', text)}"
                problem = f"is {text!r}, which could be {readings}"
                remedy = f"name the mark with {arg('decimal=')}"
                raise BadValueError(name, first_row(doubtful), problem, remedy)
            mark = proven.pop()
        assert mark is not None
        return self._marks.setdefault(name, mark)


def _with_points(cells: Any) -> Any:
    """Points and commas change places, so 1.5 is never read beside 2,5."""
    return with_bytes(cells, bytes_of(cells).tobytes().translate(_SWAPPED_MARKS))


def _plainly(cells: Any, mark: str | None) -> Parsed:
    """Raises unless each cell is a plain number or a missing value, as programs write them."""
    plain = _with_points(cells) if mark == "," else cells
    with suppress(pa.ArrowInvalid):
        return _converted(plain)
    lengths = lengths_of(cells)
    ends = np.append(bytes_of(cells), np.uint8(0))[np.where(lengths, lengths.cumsum(), 0) - 1]
    missing = (ends < ord("0")) | (ends > ord("9"))
    if not matching(cells.take(array_of(np.flatnonzero(missing))), _MISSING_NUMBER).all():
        raise pa.ArrowInvalid("a cell is neither")
    found = _converted(plain.take(array_of(np.flatnonzero(~missing)))).values
    values = np.zeros(len(cells), found.dtype)
    values[~missing] = found
    return Parsed(values, missing, np.zeros(len(cells), bool))


def _converted(cells: Any) -> Parsed:
    if len(cells) > 20 * _FIRST_CELLS:
        cells[:_FIRST_CELLS].cast(pa.float64())  # a failure is slow in proportion to the rows
    values = values_of(cells.cast(pa.float64()))
    missing = np.isnan(values)
    if (np.abs(values) >= 2**53).any():  # as floats, distinct integers this large would merge
        for integers in (pa.uint64(), pa.int64()):
            with suppress(pa.ArrowInvalid):
                values = values_of(cells.cast(integers))
    return Parsed(values, missing, np.zeros(len(values), bool))
