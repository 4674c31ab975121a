"""Dates and times as text: ISO 8601, which Arrow reads, and spreadsheets' spellings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError
from fastmetrics.files.buffers import array_of, values_of
from fastmetrics.files.cells import encoded
from fastmetrics.files.columns import StartAgain
from fastmetrics.files.numbers import MISSING_WORD, matching
from fastmetrics.inputs.arrays import first_row

_ORDERS = {
    "day first": ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"],
    "month first": ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
}
_BEYOND_DOUBT = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"),
]
_CLOCKS = ["%H:%M:%S", "%H:%M", "", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
_PARTS = r"^(?P<date>.*?)(?:(?:T|,? +)(?P<clock>\d+:.*))?$"
_OFFSET = r"\d:\d\d(?::\d\d)?(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)$"


class Times(NamedTuple):
    values: Array  # in UTC, if there are offsets
    missing: Array | None
    offsets: list[str]  # such as +01:00


def _offsets(cells: Any) -> list[str]:
    """Of ISO times that all have one. It stands in their last six characters."""
    ends = pc.utf8_slice_codeunits(cells, -6).unique().to_pylist()
    found = (re.search(r"(?:([+-]\d\d):?(\d\d)?|Z)$", end) for end in ends)
    offsets = (f"{x[1] or '+00'}:{x[2] or '00'}" for x in found if x)
    return list(dict.fromkeys("UTC" if x[1:] == "00:00" else x for x in offsets))


def in_iso(cells: Any) -> Times | None:
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp(unit, zone))  # a failure is slow in proportion to the rows
            values = values_of(cells.cast(pa.timestamp(unit, zone)))
            return Times(values, None, _offsets(cells) if zone else [])
    return None


@lru_cache(maxsize=1 << 17)  # enough for every second of a day, which each block may repeat
def _parsed(text: str, forms: tuple[str, ...]) -> np.datetime64:
    for form in forms:
        with suppress(ValueError):
            return np.datetime64(datetime.strptime(text, form), "us")
    return np.datetime64("NaT", "us")


def _moments(texts: Any, forms: Sequence[str]) -> Array:
    """NaT where no form fits."""
    return np.array([_parsed(text, tuple(forms)) for text in texts.to_pylist()], "M8[us]")


class Calendar:
    """How one column writes its dates.

    Until a day past the 12th shows the order of day and month, one is assumed. The rows are read
    again if that proves wrong or, to say where the doubt begins, if nothing ever shows it.
    """

    def __init__(self, name: str) -> None:
        self._name, self._orders = name, list(_ORDERS)
        self._assumed: str | None = None
        self._may_assume = True

    def finish(self) -> None:
        if self._assumed is not None:
            self._assumed, self._may_assume = None, False
            raise StartAgain

    def parsed(self, cells: Any) -> Times:
        """From Arrow strings without nulls."""
        if times := in_iso(cells):
            return times
        missing = matching(cells, MISSING_WORD + "|^nat$")
        present = np.flatnonzero(~missing)
        try:
            found = self._of_present(cells.take(array_of(present)))
        except BadValueError as error:
            raise error.moved(int(present[error.position])) from None
        values = np.zeros(len(cells), found.values.dtype)
        values[present] = found.values
        return Times(values, missing, found.offsets)

    def _of_present(self, cells: Any) -> Times:
        cells = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        cells = pc.replace_substring_regex(cells, r" ?(UTC|GMT|z)$", "Z")
        cells = pc.replace_substring_regex(cells, r"(:\d\d(\.\d+)?) ([+-]\d)", r"\1\3")
        if times := in_iso(cells):
            return times
        has_offset = matching(cells, _OFFSET)
        if has_offset.any():
            raise self._odd_one(cells, has_offset)
        return Times(self._by_python(cells), None, [])

    def _odd_one(self, cells: Any, has_offset: Array) -> BadValueError:
        if not has_offset.all():
            row = first_row(~has_offset)
            problem = f"is {cells[row].as_py()!r:.60}, with no time zone, but other rows have one"
            return BadValueError(self._name, row, problem)
        low, high = 0, len(cells)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if in_iso(cells[low:middle]) else (low, middle)
        return self._unreadable(low, cells[low].as_py())

    def _unreadable(self, row: int, text: str) -> BadValueError:
        problem = f"is {text!r:.60}, which is not a date or time such as 2026-03-01 14:30"
        return BadValueError(self._name, row, problem)

    def _by_python(self, cells: Any) -> Array:
        """Dates and clocks are parsed apart, as there are few of each."""
        parts = pc.extract_regex(cells, _PARTS).flatten()
        (dates, of_date), (clocks, of_clock) = map(encoded, parts)
        since_midnight = (_moments(clocks, _CLOCKS) - np.datetime64("1900-01-01"))[of_clock]
        readings = {
            order: _moments(dates, _BEYOND_DOUBT + _ORDERS[order])[of_date] + since_midnight
            for order in self._orders
        }
        self._orders = [order for order, x in readings.items() if not np.isnat(x).any()]
        if not self._orders:
            row = max(first_row(np.isnat(x)) for x in readings.values())
            raise self._unreadable(row, cells[row].as_py())
        first, *others = map(readings.__getitem__, self._orders)
        if not others:
            assumed, self._assumed = self._assumed, None
            if assumed not in (None, *self._orders):
                raise StartAgain
        elif (differs := first != others[0]).any():
            if self._may_assume:
                self._assumed = self._orders[0]
                return first
            row = first_row(differs)
            both = " or ".join(str(x[row].astype("M8[D]")) for x in (first, *others))
            problem = f"is {cells[row].as_py()!r}, which could be {both}"
            raise BadValueError(self._name, row, problem, "write the year first")
        return first
