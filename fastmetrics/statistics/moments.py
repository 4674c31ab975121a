"""Centred moments: variances that do not cancel, however far the mean is from zero."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LANES, Array, Numeric
from fastmetrics.inputs.domains import ANY_NUMBERS
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import ByGroup, Reducer, Regrouping, Statistic, View
from fastmetrics.statistics.tally import grouped_order

# A centre is kept if it costs the variance no more than this factor in rounding error.
_TOLERATED_CANCELLATION = 64.0


class Spread(NamedTuple):
    """Weighted sums of d and d², where d is a value less `centre`, and of the squared error.

    The centre is near the mean but need not equal it, so the mean is never rounded.
    """

    n_rows: Numeric
    weight: Numeric
    centre: Numeric
    first: Numeric
    second: Numeric
    squared_error: Numeric

    @property
    def mean(self) -> Numeric:
        return self.centre + self.first / self.weight

    @property
    def squares(self) -> Numeric:
        """The weighted sum of squares about the mean: exactly 0 for a constant."""
        squares = self.second - self.first * (self.first / self.weight)
        return squares * (squares > self.second * 1e-13)


def _pooled(parts: Spread, reducer: Reducer) -> Spread:
    """Chan's update for many parts at once: move each to the joint mean, then add."""
    weight = reducer.sum(parts.weight)
    # Measured from one of its own values, the mean of a constant is exactly that value.
    pivot = reducer.max(np.where(parts.weight > 0, parts.centre, -np.inf))
    pivot = np.where(weight > 0, pivot, 0.0)
    offset = reducer.sum(parts.first + parts.weight * (parts.centre - reducer.per_row(pivot)))
    centre = pivot + offset / np.where(weight > 0, weight, 1.0)
    shift = parts.centre - reducer.per_row(centre)
    first = parts.first + parts.weight * shift
    second = parts.second + shift * (parts.first + first)
    sums = (reducer.sum(field) for field in (first, second, parts.squared_error))
    return Spread(reducer.sum(parts.n_rows), weight, centre, *sums)


def _middles(values: Array, groups: Array, n_groups: int) -> Array:
    """A middle value of each group, column by column."""
    if values.ndim > 1:
        return np.column_stack([_middles(column, groups, n_groups) for column in values.T])
    order, ends = grouped_order(values, groups, n_groups)
    return values[order[np.minimum((np.append(0, ends[:-1]) + ends) // 2, len(order) - 1)]]


@dataclass(frozen=True)
class Moments(Statistic):
    """The spread of the truths, or of the errors."""

    of_errors: bool = False
    view: View = "values"
    state_type = Spread

    @property
    def key(self) -> str:
        return "moments:errors" if self.of_errors else "moments:truths"

    def _each_row(self, rows: Rows) -> Spread:
        rows.check(ANY_NUMBERS)
        y = np.asarray(rows.y, np.float64)
        error, ones = y - rows.p, np.ones(y.shape)
        weight = ones if rows.w is None else (ones.T * rows.w).T
        return Spread(
            ones, weight, error if self.of_errors else y, 0.0, 0.0, weight * error * error
        )

    def prepare(self, rows: Rows) -> Callable[[Reducer], Spread]:
        ones, weight, values, _, _, squared_error = self._each_row(rows)
        # Resamples share one centre. Unlike the mean, the median is near the mean of each of them
        # even when it lacks an outlier.
        counted = slice(None) if rows.w is None or not rows.w.any() else rows.w > 0
        if rows.groups is None:
            centre = np.median(values[counted][:: len(values) // 1024 + 1], axis=0)
            distance = values - centre
        else:
            centre = _middles(values[counted], rows.groups[counted], rows.n_groups)
            distance, centre = values - centre[rows.groups], np.concatenate([centre] * LANES)
        first = weight * distance
        second = first * distance

        n_rows = ones if ones.ndim > 1 else None
        columns = n_rows, n_rows if rows.w is None else weight, first, second, squared_error

        def reduce(reducer: Reducer) -> Spread:
            count, total, *sums = reducer.sums(*columns)
            return Spread(count, total, centre, *sums)

        return reduce

    def build(self, rows: Rows) -> Spread:
        if rows.groups is not None:
            return self._by_group(rows, rows.groups)
        y, p, share = rows.y, rows.p, float(self.of_errors)
        centre: Numeric
        if y.ndim == 1:
            centre = float(y[0]) - share * float(p[0])
        else:
            with np.errstate(invalid="ignore"):
                centre = y[0].astype(float) - share * p[0].astype(float)
        # The first value nearly always serves, so the rows are read once.
        for passes_left in (3, 2, 1, 0):
            weight, first, second, error = backend().centred_sums(y, p, rows.w, centre, share)
            if not _all(error < np.inf):
                rows.check(ANY_NUMBERS)
            if not (weight and passes_left):
                break
            offset = first / weight
            if _all(second <= _TOLERATED_CANCELLATION * (second - first * offset)):
                break
            centre = centre + offset
        if y.ndim > 1:
            n_rows, weights = np.full(len(first), float(len(y))), np.full(len(first), weight)
            return Spread(n_rows, weights, centre, first, second, error)
        return Spread(float(len(y)), weight, centre, first, second, error)

    def _by_group(self, rows: Rows, groups: Array) -> Spread:
        def of_column(y: Array, p: Array) -> Array:
            centre = np.full(rows.n_groups, np.nan)  # each group's first value
            for _ in range(4):
                sums = backend().centred_sums_by_group(
                    y, p, rows.w, groups, centre, float(self.of_errors)
                )
                _, centre, weight, first, second, error = sums
                if not _all(error < np.inf):
                    rows.check(ANY_NUMBERS)
                with np.errstate(all="ignore"):
                    offset = first / weight
                    is_far = second > _TOLERATED_CANCELLATION * (second - first * offset)
                if not is_far.any():
                    break
                centre = np.where(is_far, centre + offset, centre)
            return sums

        if rows.y.ndim == 1:
            fields = of_column(rows.y, rows.p)
        else:
            fields = np.stack(list(map(of_column, rows.y.T, rows.p.T)), axis=-1)
        n_rows, centre, weight, *rest = fields
        return Spread(n_rows, weight, centre, *rest)

    def merge(self, states: Sequence[Spread], regrouping: Regrouping | None = None) -> Spread:
        fields = list(zip(*states, strict=True))
        if regrouping is not None:
            reducer = ByGroup(np.concatenate(regrouping.targets), regrouping.n_groups)
            return _pooled(Spread(*map(np.concatenate, fields)), reducer)
        return _pooled(Spread(*map(np.array, fields)), _AlongStates(len(states)))


class _AlongStates(Reducer):
    def sum(self, values: Array | None) -> Numeric:
        return np.sum(values, axis=0)  # type: ignore[arg-type]

    def max(self, values: Array) -> Numeric:
        return values.max(axis=0)


def _all(flags: Numeric) -> bool:
    return flags is True or (flags is not False and bool(flags.all()))
