"""Cutting times into periods, and periods into rolling windows, in the times' own zone.

Periods longer than an hour follow the clock on the wall, so a day on which it changes has 23 or 25
hours. Shorter ones follow elapsed time, so an hour that the clock repeats is two periods.
"""

from __future__ import annotations

import datetime
import math
import re
from fractions import Fraction
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError, arg, invalid_parameter
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys, KeyType
from fastmetrics.inputs.times import Zoned, refuse_several_zones, zone_named

_HOUR, _DAY = 3600, 86400
_SECONDS = {"m": 60, "h": _HOUR, "d": _DAY, "w": 7 * _DAY}
_MONTHS = {"mo": 1, "y": 12}
_FIRST_MONDAY = 4 * _DAY  # 1970 began on a Thursday
_MOST_UNITS = 100_000
_EARLIEST, _LATEST = np.array(["0001-01-03", "9999-12-29"], "M8[s]").view(np.int64).tolist()
_EXPECTED = 'a length of time such as "15m", "6h", "1d", "2w", "3mo" or "1y", or a positive number'


class Length(NamedTuple):
    """A number of `unit`s: "s" for seconds, "mo" for months, or "" where times are numbers."""

    count: Any
    unit: str
    origin: int = 0  # periods start at this plus multiples of `count`


def length_of(name: str, given: Any) -> Length:
    if isinstance(given, Real) and not isinstance(given, bool) and 0 < float(given) < np.inf:
        return Length(Fraction(str(given)), "")  # as it was typed: 0.1 is a tenth
    # "1M" and "1W" are refused: elsewhere they are a month, and a week that is named by its end.
    text = given.strip().replace("min", "m").replace("D", "d") if isinstance(given, str) else ""
    match = re.fullmatch(r"(\d*) ?(mo|[mhdwy])", text)
    if match is None or not 0 < (count := int(match[1] or 1)) <= _MOST_UNITS:
        raise invalid_parameter(name, given, _EXPECTED)
    if match[2] in _MONTHS:
        return Length(count * _MONTHS[match[2]], "mo", -1970 * 12)  # so "10y" starts in 2020
    return Length(count * _SECONDS[match[2]], "s", _FIRST_MONDAY * (match[2] == "w"))


def checked_lengths(every: Any, window: Any) -> tuple[Any, Any]:
    """Both as plain values, if the window is a whole number of periods."""
    every, window = (x.item() if isinstance(x, np.generic) else x for x in (every, window))
    if every is None:
        raise InputError(f"{arg('window')} is made of periods", f"give {arg('every')} too")
    period = length_of("every", every)
    if window is not None:
        span = length_of("window", window)
        if span.unit == "mo" and period.unit == "s":
            fits = _DAY % period.count == 0
        else:
            fits = span.unit == period.unit and span.count % period.count == 0
        if not fits:
            raise InputError(
                f"{arg(f'window={window!r}')} is not a whole number of periods "
                f"of {arg(f'every={every!r}')}"
            )
    return every, window


def _offset(zone: datetime.tzinfo, second: int) -> int:
    second = min(max(second, _EARLIEST), _LATEST)  # tables use 9999-12-31 for "never"
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(0, second)
    return int((moment.astimezone(zone).utcoffset() or datetime.timedelta()).total_seconds())


class _Clock:
    """A zone's offsets from UTC around some times. All are in seconds from 1970."""

    def __init__(self, zone: str | None, seconds: Array) -> None:
        changes, offsets = [], [0]
        if zone is not None:
            named = zone_named(zone)
            # No zone changes its clock and changes it back within one day.
            used = encode(seconds // _DAY, "time").distinct
            days = (np.unique(used[:, None] + np.arange(-2, 4)) * _DAY).tolist()
            offsets = [_offset(named, days[0])]
            for low, high in pairwise(days):
                if (later := _offset(named, high)) != offsets[-1]:
                    while high - low > 1:
                        middle = (low + high) // 2
                        low, high = (
                            (low, middle) if _offset(named, middle) == later else (middle, high)
                        )
                    changes.append(high)
                    offsets.append(later)
        self._changes, self._offsets = np.array(changes, np.int64), np.array(offsets, np.int64)
        self.grain = math.gcd(*changes, *offsets)

    def wall(self, seconds: Array) -> Array:
        if not len(self._changes):
            return seconds + self._offsets[0]
        return seconds + self._offsets[np.searchsorted(self._changes, seconds, "right")]

    def first_at(self, wall: Array) -> Array:
        """When the clock first shows these times, or jumps past them."""
        era = np.searchsorted(self._changes + self._offsets[:-1], wall, "right")
        return np.maximum(wall - self._offsets[era], np.append(-(2**62), self._changes)[era])


def _seconds(times: Array) -> Array:
    unit, _ = np.datetime_data(times.dtype)
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit)
    # NumPy divides integers several times as fast as it converts times.
    return (
        times.view(np.int64) // per_second if per_second else times.astype("M8[s]").view(np.int64)
    )


def _months(wall: Array) -> Array:
    return wall.astype("M8[s]").astype("M8[M]").view(np.int64)


def _start_of(months: Array) -> Array:
    return months.astype("M8[M]").astype("M8[s]").view(np.int64)


def _floor(values: Array, length: Length) -> Array:
    return (values - length.origin) // length.count * length.count + length.origin


def _instants(wall: Array, zone: str | None) -> Array:
    return _Clock(zone, wall).first_at(wall)


def _periods_of_times(times: Array, zone: str | None, period: Length) -> tuple[Array, Array]:
    """The start of each period that has rows, and each row's period."""
    seconds = _seconds(times)
    # Rows are first put in ticks, within which no period starts and no clock changes.
    step = math.gcd(_DAY if period.unit == "mo" else period.count, 900 if zone else _DAY)
    while True:
        ticks, codes = encode(seconds // step, "time")
        clock = _Clock(zone, ticks * step)
        if step == (step := math.gcd(step, clock.grain)):  # finer only for some old offsets
            break
    seconds = ticks * step
    wall = clock.wall(seconds)
    if period.unit == "mo":
        starts = _instants(_start_of(_floor(_months(wall), period)), zone)
    elif period.count <= _HOUR:
        starts = seconds - (wall - _floor(wall, period))
    else:
        starts = _instants(_floor(wall, period), zone)
    starts, of_tick = np.unique(starts, return_inverse=True)
    is_same = np.array_equal(of_tick, np.arange(len(ticks)))
    return starts, codes if is_same else of_tick.astype(np.int32).take(codes)


def _multiples(indices: Array, length: Fraction) -> Array:
    """Each rounded once, so that three tenths is 0.3."""
    return indices * float(length.numerator) / length.denominator


def _periods_of_numbers(times: Array, length: Fraction) -> tuple[Array, Array]:
    if times.dtype.kind in "iub" and length.denominator == 1:
        whole = times if times.dtype == np.uint64 else times.astype(np.int64, copy=False)
        indices, codes = encode(whole // length.numerator, "time")
        if indices.dtype == np.uint64 and int(indices[-1]) * length.numerator >= 2**63:
            raise InputError(f"{arg('time')} holds {times.max()}, but must be below 2**63")
        indices = indices.astype(np.int64, copy=False)
        return indices * length.numerator, codes
    indices = np.floor(times / np.float64(length))
    if np.abs(indices).max() >= 2**52:
        raise InputError(
            f"{arg('every')} is too short for times as large as {np.abs(times).max():g}"
        )
    # Dividing may round across an edge. An edge is compared at the precision of the times.
    precision = times.dtype if times.dtype.kind == "f" else np.float64
    indices += times >= _multiples(indices + 1, length).astype(precision)
    indices -= times < _multiples(indices, length).astype(precision)
    indices, codes = encode(indices.astype(np.int64), "time")
    return _multiples(indices, length), codes


def periods_of(times: Array | Zoned, every: Any, name: Any) -> Groups:
    """From what `as_times` gave. Keys are the periods' starts: dates, if the times are."""
    period = length_of("every", every)
    values, zone = (times.utc, times.zone) if isinstance(times, Zoned) else (times, None)
    refuse_several_zones(getattr(times, "mixed", ()))
    if (values.dtype.kind == "M") != bool(period.unit):
        held, needed = ("numbers", "a number") if period.unit else ("times", 'text such as "1d"')
        raise InputError(
            f"{arg('time')} holds {held}, so {arg('every')} must be {needed}, not {every!r}"
        )
    if not period.unit:
        starts, codes = _periods_of_numbers(values, period.count)
    else:
        starts, codes = _periods_of_times(values, zone, period)
        are_dates = np.datetime_data(values.dtype)[0] in "YMWD" and not (starts % _DAY).any()
        starts = starts.astype("M8[s]").astype("M8[D]" if are_dates else "M8[us]")
    return Groups(Keys([starts], [KeyType(name, zone)]), codes)


def _months_before(wall: Array, count: int) -> Array:
    """The same day and time so many months earlier, or else that month's end."""
    month = _months(wall) - count
    return np.minimum(_start_of(month) + (wall - _start_of(_months(wall))), _start_of(month + 1))


def earlier_by(times: Array, zone: str | None, span: Length) -> Array:
    """Times less a length. Whole days and months follow the clock on the wall."""
    seconds = _seconds(times)
    wall = _Clock(zone, seconds).wall(seconds)
    if span.unit == "mo":
        moved = _instants(_months_before(wall, span.count), zone)
    else:
        moved = seconds - span.count if span.count % _DAY else _instants(wall - span.count, zone)
    return times - (seconds - moved).astype("m8[s]")


def window_starts(starts: Array, zone: str | None, every: Any, window: Any) -> Array:
    """For each period, a time such that its window holds the periods that start then or later."""
    period, span = length_of("every", every), length_of("window", window)
    if not period.unit:
        if starts.dtype.kind == "i":
            return starts - int(span.count - period.count)
        return starts - float(span.count - period.count / 2)  # half a period clear of rounding
    seconds = _seconds(starts)
    wall = _Clock(zone, seconds).wall(seconds)
    if span.unit == "s" and period.count <= _HOUR:
        earliest = seconds + period.count - span.count
    elif span.unit == "s":
        earliest = _instants(_floor(wall, period) + period.count - span.count, zone)
    elif period.unit == "mo":
        earliest = _instants(_start_of(_months(wall) + period.count - span.count), zone)
    else:
        earliest = _instants(_months_before(_floor(wall, period) + period.count, span.count), zone)
    return earliest.astype("M8[s]")


def first_of_windows(keys: Keys, every: Any, window: Any) -> Array:
    """For sorted groups whose last key is the period: the first group of each one's window."""
    *others, starts = keys.arrays
    distinct, rank = encode(starts, "time")
    earliest = np.searchsorted(
        distinct, window_starts(distinct, keys.types[-1].zone, every, window)
    )
    series = np.zeros(len(starts), np.int64)
    for values in others:
        series[1:] |= values[1:] != values[:-1]
    series = np.cumsum(series) * len(distinct)
    return np.searchsorted(series + rank, series + earliest[rank])
