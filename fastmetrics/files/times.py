"""Reading a column as the time of each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.errors import BadValueError, arg
from fastmetrics.files.buffers import (
    PeriodType,
    is_moment,
    is_text,
    nulls_of,
    plain_type,
    values_of,
)
from fastmetrics.files.cells import as_text, decoded, encoded
from fastmetrics.files.columns import Column, Read, whole_if_possible
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.times import Zoned

_NUMBERS, _LOCAL = "is a number", "has no time zone"


class TimeColumn(Column):
    """Dates and times, or else numbers, such as the steps of a run."""

    needs = "dates, times or numbers"

    def __init__(self, name: str, zone: str | None, has_periods: bool) -> None:
        """With `has_periods`, rows are cut into days or the like, so their zone must be clear."""
        super().__init__(name)
        self._chosen_zone, self._has_periods = zone, has_periods
        self._kind: str | None = None  # _NUMBERS, _LOCAL, or the zone of the first rows
        self._calendar: Any = None

    def accepts(self, kind: Any) -> bool:
        return is_moment(kind) or isinstance(kind, PeriodType) or super().accepts(kind)

    def read(self, array: Any, notation: Any) -> Read:
        kind = plain_type(array.type)
        if isinstance(kind, PeriodType):
            starts = kind.periods(values_of(array.storage)).to_timestamp()
            read, kinds = Read(np.asarray(starts), nulls_of(array)), [_LOCAL]
        elif is_moment(kind):
            read, kinds = self._of_numbers(decoded(array)), [getattr(kind, "tz", None) or _LOCAL]
        elif self._has_periods or (
            (is_text(kind) or kind == pa.null()) and not self._counts(array)
        ):
            read, kinds = self._of_dates(array)
        else:
            read, kinds = super().read(array, notation), [_NUMBERS]
            if is_text(kind):
                read = read._replace(values=whole_if_possible(read.values))
        if read.missing is None or not read.missing.all():
            self._settle(kinds, 0 if read.missing is None else first_row(~read.missing))
        return read

    def _counts(self, array: Any) -> bool:
        """Whether text holds numbers. Its first cell that has a digit shows."""
        from fastmetrics.files.numbers import matching

        if self._kind is not None:
            return self._kind == _NUMBERS
        cells = as_text(array)
        first = cells.slice(first_row(matching(cells, r"\d")), 1)
        return bool(matching(first, r"(?i)^[-+]?\d*([.,]\d{3})*[.,]?\d+(e[-+]?\d+)?$")[0])

    def _of_dates(self, array: Any) -> tuple[Read, list[str]]:
        from fastmetrics.files.dates import Calendar, in_iso

        self._calendar = self._calendar or Calendar(self.name)
        if not pa.types.is_dictionary(array.type) and (times := in_iso(as_text(array))):
            return Read(times.values, None), times.offsets or [_LOCAL]
        texts, codes = encoded(array)  # other spellings are slow, so each is parsed once
        try:
            values, missing, offsets = self._calendar.parsed(texts)
        except BadValueError as error:
            raise error.moved(first_row(codes == error.position)) from None
        return Read(values[codes], None if missing is None else missing[codes]), offsets or [_LOCAL]

    def _settle(self, kinds: Sequence[str], row: int) -> None:
        for kind in kinds:
            self._kind = self._kind or kind
            if kind in (_NUMBERS, _LOCAL) and self._chosen_zone is not None:
                remedy = f"{arg('time_zone')} only converts times that have a zone, so leave it out"
                raise BadValueError(self.name, row, kind, remedy)
            if kind == self._kind:
                continue
            if {kind, self._kind} & {_NUMBERS, _LOCAL}:
                problem = kind if kind in (_NUMBERS, _LOCAL) else "has a time zone"
                raise BadValueError(self.name, row, f"{problem}, unlike earlier rows")
            if self._has_periods and self._chosen_zone is None:
                raise BadValueError(
                    self.name,
                    row,
                    f"is in the time zones {self._kind} and {kind} from here on",
                    f"name the one whose calendar counts with {arg('time_zone=')}, such as "
                    "Europe/Berlin or UTC",
                )

    def finish(self) -> None:
        if self._calendar is not None:
            self._calendar.finish()

    def presented(self, values: Any) -> Any:
        zone = self._chosen_zone or self._kind
        return values if zone is None or zone in (_NUMBERS, _LOCAL) else Zoned(values, zone)
