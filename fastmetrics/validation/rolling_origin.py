"""`RollingOrigin`: splits that train on the past and test what came next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.periods import earlier_by, length_of
from fastmetrics.inputs.times import as_times
from fastmetrics.spellings import pickled_by_public_name, public
from fastmetrics.typing import Column, KeyColumns, Span
from fastmetrics.validation.features import count_rows, time_index
from fastmetrics.validation.splitters import MOST_SPLITS, Splitter


class Timeline(NamedTuple):
    """The distinct times in order, and each row's `step` among them. Dates are in UTC."""

    distinct: Array
    step: Array
    zone: str | None = None

    def take(self, rows: Array) -> Timeline:
        present, step = np.unique(self.step[rows], return_inverse=True)
        return Timeline(self.distinct[present], step, self.zone)

    def before(self, step: int, span: Any, name: str) -> int:
        """The earliest step that is no more than `span` before this one."""
        moment = self.distinct[step : step + 1]
        if moment.dtype.kind != "M":
            options.number(name, span, 0)
            return int(np.searchsorted(self.distinct, moment.item() - span))
        if not isinstance(span, str):
            return max(step - options.whole(name, span, 0), 0)
        return int(
            np.searchsorted(self.distinct, earlier_by(moment, self.zone, length_of(name, span))[0])
        )


def timeline_of(time: Any, n_rows: int) -> Timeline:
    if isinstance(time, Timeline):
        return time
    keys, step = as_groups(as_times(time), n_rows, "time")
    return Timeline(keys[0], step, keys.types[0].zone)


def _apart(
    train: Array, test: Array, groups: Array, split: int, n_splits: int
) -> tuple[Array, Array]:
    """The two sides with no group in common.

    The tested groups leave the training rows. Where groups last long that would leave too few, so
    then each split tests only its own share of the groups.
    """
    if np.isin(groups[train], groups[test]).mean() > 0.5:
        present = np.unique(groups[test])
        n_shares = min(max(n_splits, 2), len(present))
        test = test[np.isin(groups[test], present[split % n_shares :: n_shares])]
    return train[~np.isin(groups[train], groups[test])], test


@pickled_by_public_name
@public
class RollingOrigin(Splitter):
    """Test each of the latest blocks of time in turn, training only on what came before it.

    Rows of one time are never parted. `gap` and `window` are lengths such as "7d" or "3mo", or
    numbers: in the units of a numeric `time`, and otherwise a count of distinct times.

    - `n_splits`: The number of blocks.
    - `gap`: How much to leave out before each block, such as the wait for the truth to be known.
    - `window`: How far back training reaches from the gap. By default, to the start.
    - `test_size`: The distinct times in a block. By default, one part in `n_splits + 1`.

    >>> splits = fm.RollingOrigin(2).split(range(4), time=[3, 1, 2, 2])
    >>> [(train.tolist(), test.tolist()) for train, test in splits]
    [([1], [2, 3]), ([1, 2, 3], [0])]
    """

    _routed = ("groups", "time")

    def __init__(
        self,
        n_splits: int = 5,
        *,
        gap: Span = 0,
        window: Span | None = None,
        test_size: int | None = None,
    ) -> None:
        self.n_splits = options.whole("n_splits", n_splits, 1, MOST_SPLITS)
        if gap != 0:
            length_of("gap", gap)
        if window is not None:
            length_of("window", window)
        self.gap, self.window = gap, window
        self.test_size = None if test_size is None else options.whole("test_size", test_size, 1)

    def split(
        self,
        X: Column,
        y: Column | None = None,
        groups: KeyColumns | None = None,
        time: Column | Timeline | None = None,
    ) -> Iterator[tuple[Array, Array]]:
        """Ascending (train, test) row numbers of `X`, from the earliest block on.

        Without `time`, it is the pandas time index of `X` or `y`, or else the order of the rows.
        Rows that share a key in `groups` are never on both sides.
        """
        n_rows = count_rows(X, "X")
        given = (time, time_index(X), time_index(y), np.arange(n_rows))
        times = timeline_of(next(x for x in given if x is not None), n_rows)
        n_times = len(times.distinct)
        size = self.test_size or n_times // (self.n_splits + 1)
        if not 0 < size * self.n_splits < n_times:
            raise InputError(
                f"cannot test {self.n_splits:,} blocks of {n_times:,} distinct times and train on "
                "earlier ones",
                "use fewer or smaller blocks",
            )
        codes = None if groups is None else as_groups(groups, n_rows, "groups").codes
        return (self._split(times, codes, size, k) for k in range(self.n_splits))

    def _split(
        self, times: Timeline, groups: Array | None, size: int, k: int
    ) -> tuple[Array, Array]:
        origin = len(times.distinct) - (self.n_splits - k) * size
        end = times.before(origin, self.gap, "gap")
        start = 0 if self.window is None else times.before(end, self.window, "window")
        if start >= end:
            raise InputError(
                f"{arg('gap')} or {arg('window')} leaves split {k} no rows to train on"
            )
        train = np.flatnonzero((start <= times.step) & (times.step < end))
        test = np.flatnonzero((origin <= times.step) & (times.step < origin + size))
        if groups is not None:
            train, test = _apart(train, test, groups, k, self.n_splits)
        if not len(train):
            raise InputError(f"split {k} has no earlier rows outside the {arg('groups')} it tests")
        return train, test
