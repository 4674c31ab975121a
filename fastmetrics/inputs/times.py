"""Columns of times, and the zones that NumPy's times cannot carry."""

from __future__ import annotations

import datetime
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError, InputError, arg
from fastmetrics.inputs.arrays import (
    MISSING,
    as_array,
    columns_of,
    first_row,
    library_of,
    python_times,
    refuse_nulls,
    squeezed,
)
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Coded, array_or_encoded, listed

_NOT_A_TIME = np.iinfo(np.int64).min
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def zone_named(name: str) -> datetime.tzinfo:
    """From "Europe/Berlin", "UTC" or "+02:00"."""
    if name == "UTC":
        return datetime.UTC
    if re.fullmatch(r"[+-]\d\d:?\d\d", name):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def name_of_zone(zone: datetime.tzinfo) -> str:
    # zoneinfo has a key, pytz a zone, and dateutil the file that it read.
    file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or file:
        return "UTC" if name.startswith("/") else name
    offset = _EPOCH.astimezone(zone).strftime("%z")
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"


class Zoned:
    """A column of instants, as NumPy times in UTC, and the name of the zone that they are in.

    If they came in several zones, those are `mixed`, and UTC stands in.
    """

    def __init__(self, utc: Array, zone: str, mixed: tuple[str, ...] = ()) -> None:
        self.utc, self.zone, self.mixed = utc, zone, mixed

    def __len__(self) -> int:
        return len(self.utc)

    def __getitem__(self, rows: slice | Array) -> Zoned:
        return Zoned(self.utc[rows], self.zone, self.mixed)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.fromiter(self.tolist(), object, len(self))

    def tolist(self) -> list[Any]:
        zone = zone_named(self.zone)

        def local(utc: Any) -> Any:
            if not isinstance(utc, datetime.datetime):
                # Only pandas has a time with both nanoseconds and a zone.
                pandas = sys.modules.get("pandas")
                return pandas.Timestamp(utc, tz="UTC").tz_convert(zone) if pandas else utc
            moment = utc.replace(tzinfo=datetime.UTC).astimezone(zone)
            # Python holds the two readings of a repeated hour equal, unless they are given offsets.
            if (offset := moment.utcoffset()) != moment.replace(fold=1 - moment.fold).utcoffset():
                return moment.astimezone(datetime.timezone(offset or datetime.timedelta()))
            return moment

        return [local(utc) for utc in python_times(self.utc)]


def zoned_objects(values: Array) -> Zoned | None:
    """From Python times, if all of them know their zone."""
    if not len(values) or not all(isinstance(x, datetime.datetime) and x.tzinfo for x in values):
        return None
    step = datetime.timedelta(microseconds=1)
    utc = np.array([(x - _EPOCH) // step for x in values]).astype("M8[us]")
    zones = set(map(name_of_zone, {id(x.tzinfo): x.tzinfo for x in values}.values()))
    nanoseconds = np.array([getattr(x, "nanosecond", 0) for x in values], "m8[ns]")  # of pandas
    utc = utc + nanoseconds if nanoseconds.any() else utc
    return Zoned(utc, zones.pop()) if len(zones) == 1 else Zoned(utc, "UTC", (*sorted(zones),))


def refuse_several_zones(zones: Collection[str]) -> None:
    """Their days start at different instants, so no one set of periods suits them."""
    if len({"UTC" if x in ("Etc/UTC", "+00:00") else x for x in zones}) > 1:
        raise InputError(
            f"{arg('time')} is in several time zones ({listed(sorted(zones))})",
            "convert it to the one whose calendar counts, such as Europe/Berlin or UTC",
        )


def as_zoned(column: Any, name: str) -> Zoned | None:
    """A pandas, Polars or Arrow column of times with a zone, or None for any other column."""
    library = library_of(column)
    if library == "pandas" and (zone := getattr(getattr(column, "dtype", None), "tz", None)):
        return Zoned(
            np.asarray(getattr(column, "array", column).tz_convert(None)), name_of_zone(zone)
        )
    if library == "polars" and (zone := getattr(getattr(column, "dtype", None), "time_zone", None)):
        refuse_nulls(column, name)
        return Zoned(column.to_numpy(), zone)
    if library == "pandas" and hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        column, library = column.array.__arrow_array__(), "pyarrow"
    if library == "pyarrow" and hasattr(column, "type"):
        plain = column.type.value_type if hasattr(column.type, "index_type") else column.type
        if zone := getattr(plain, "tz", None):
            refuse_nulls(column, name)
            return Zoned(column.cast(plain).to_numpy(zero_copy_only=False), zone)
    if isinstance(column, list | tuple) or getattr(column, "dtype", None) == np.dtype(object):
        first = next(iter(column), None)
        if isinstance(first, datetime.datetime) and first.tzinfo:
            return zoned_objects(np.fromiter(column, object, len(column)))
    return column if isinstance(column, Zoned) else None


def _from_values(values: Array, name: str) -> Array | Zoned:
    """From distinct Python times, pandas periods or ISO 8601 text."""

    def parsed(value: Any) -> Any:
        if isinstance(value, str):
            kind = datetime.date if len(value.strip()) <= len("2026-03-01") else datetime.datetime
            with suppress(ValueError):
                value = kind.fromisoformat(value.strip())
        value = getattr(value, "start_time", value)
        if not isinstance(value, datetime.date):
            raise InputError(f"{arg(name)} must hold dates, times or numbers, not {value!r}")
        return value

    times = np.fromiter(map(parsed, values), object, len(values))
    if any(getattr(x, "tzinfo", None) for x in times):
        if (zoned := zoned_objects(times)) is None:
            raise InputError(f"{arg(name)} has times with a zone and times without one")
        return zoned
    return times.astype(
        "M8[us]" if any(isinstance(x, datetime.datetime) for x in times) else "M8[D]"
    )


def as_times(column: Any, name: str = "time") -> Array | Zoned:
    """A vector of NumPy times or of finite numbers, or else `Zoned`. Nothing is missing."""
    if len(table := columns_of(column) or {}) == 1:
        (column,) = table.values()
    times: Any = as_zoned(column, name)
    if times is None:
        times = column if isinstance(column, Coded) else squeezed(as_array(column, name), name)
    if isinstance(times, Coded) or (isinstance(times, np.ndarray) and times.dtype.kind in "OUT"):
        distinct, codes = array_or_encoded(column, name)
        return as_times(
            (_from_values(distinct, name) if distinct.dtype.kind == "O" else distinct)[codes]
        )
    values = times.utc if isinstance(times, Zoned) else times
    if values.ndim > 1 or values.dtype.kind not in "Mfiu":
        raise InputError(f"{arg(name)} must be one column of dates, times or numbers")
    if values.dtype.kind != "M":
        FINITE.check(values, name)
    elif len(values) and values.view(np.int64).min() == _NOT_A_TIME:
        raise BadValueError(name, first_row(np.isnat(values)), MISSING)
    return times
