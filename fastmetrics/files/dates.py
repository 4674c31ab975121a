"""Dates and times as text: ISO 8601, which Arrow reads, and spreadsheets' spellings."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.backends.records import Array
from fastmetrics.errors import BadValueError
from fastmetrics.files.buffers import array_of, values_of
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
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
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


def _iso(cells: Any) -> Times | None:
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp(unit, zone))  # a failure is slow in proportion to the rows
            values = values_of(cells.cast(pa.timestamp(unit, zone)))
            return Times(values, None, _offsets(cells) if zone else [])
    return None


def _parsed(text: str, form: str) -> datetime | None:
    try:
        return datetime.strptime(text, form)
    except ValueError:
        return None


class Calendar:
    """How one column writes its dates. It keeps the order of day and month that it first shows."""

    def __init__(self, name: str) -> None:
        self._name, self._orders = name, list(_ORDERS)
        self._recent: list[str] = []  # forms that have fitted, which are tried first

    def parsed(self, cells: Any) -> Times:
        """From Arrow strings without nulls."""
        if times := _iso(cells):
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
        if times := _iso(cells):
            return times
        has_offset = matching(cells, _OFFSET)
        if has_offset.any():
            raise self._odd_one(cells, has_offset)
        coded = cells.dictionary_encode()
        try:
            values = self._by_python(coded.dictionary.to_pylist())
        except BadValueError as error:
            raise error.moved(first_row(values_of(coded.indices) == error.position)) from None
        return Times(values[values_of(coded.indices)], None, [])

    def _odd_one(self, cells: Any, has_offset: Array) -> BadValueError:
        if not has_offset.all():
            row = first_row(~has_offset)
            problem = f"is {cells[row].as_py()!r:.60}, with no time zone, but other rows have one"
            return BadValueError(self._name, row, problem)
        low, high = 0, len(cells)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if _iso(cells[low:middle]) else (low, middle)
        return self._unreadable(low, cells[low].as_py())

    def _unreadable(self, row: int, text: str) -> BadValueError:
        problem = f"is {text!r:.60}, which is not a date or time such as 2026-03-01 14:30"
        return BadValueError(self._name, row, problem)

    def _reading(self, text: str, dates: list[str]) -> datetime | None:
        recent = (form for form in self._recent if form.startswith(tuple(dates)))
        others = (date + clock for date in dates for clock in _CLOCKS)
        for forms in (recent, others):
            for form in forms:
                if (found := _parsed(text, form)) is not None:
                    self._recent += [form] * (form not in self._recent)
                    return found
        return None

    def _by_python(self, texts: list[str]) -> Array:
        readings: dict[str, list[Any]] = {order: [] for order in self._orders}
        for row, text in enumerate(texts):
            spaced = re.sub(r"(?<=\d)T(?=\d)|,? +(?=\d+:)", " ", text)
            for order, found in list(readings.items()):
                found.append(self._reading(spaced, _ORDERS[order] + _BEYOND_DOUBT))
                if found[-1] is None:
                    del readings[order]
            if not readings:
                raise self._unreadable(row, text)
        self._orders = list(readings)
        first, *others = (np.array(found, "M8[us]") for found in readings.values())
        if others and (differs := first != others[0]).any():
            row = first_row(differs)
            both = " or ".join(str(x[row].astype("M8[D]")) for x in (first, *others))
            problem = f"is {texts[row]!r}, which could be {both}"
            raise BadValueError(self._name, row, problem, "write the year first")
        return first
