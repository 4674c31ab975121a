"""Higher moments of what a metric adds up. They merge, so intervals need no rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import (
    Regrouping,
    State,
    Statistic,
    View,
    combined,
    reducer_of,
)
from fastmetrics.statistics.sums import Sum


def as_given(y: Numeric, p: Numeric, _: float) -> Numeric:
    return p


AS_GIVEN = Term(as_given)  # for values that are already worked out
N_POWERS = 15  # the sums in `PowerSums`


def squared_weights(rows: Rows) -> Rows:
    if rows.w is None:
        return rows
    with np.errstate(over="ignore"):
        return rows.with_weights(np.square(rows.w, dtype=np.float64))


def _centre_if_any(state: State) -> Array:
    first_sum = state.sums[:, :1] if state.sums.ndim == 2 else state.sums[:, 0, :1]
    return np.where(first_sum > 0, state.centre, -np.inf)


def with_one_centre(
    states: Sequence[State], regrouping: Regrouping | None, moved: Callable[[State, Array], Array]
) -> State:
    """Merge states of (centre, sums), whose first sum is 0 where they have no rows.

    `moved(state, centre)` gives a state's sums about another centre, as a new array.
    """
    is_grouped = states[0].centre.ndim > 1
    if is_grouped and regrouping is None:  # the groups line up already
        centre = np.nan_to_num(reduce(np.maximum, map(_centre_if_any, states)), neginf=0.0)
        with np.errstate(all="ignore"):
            sums = reduce(iadd, (moved(x, centre) for x in states))
        return type(states[0])(centre, sums)
    join: Any = np.concatenate if is_grouped else np.array
    parts = type(states[0])(*map(join, zip(*states, strict=True)))
    size = len(parts.centre) // len(states)
    targets, n_groups = regrouping or ([np.arange(size)] * len(states), size)
    together = Regrouping([np.concatenate(targets)], n_groups)
    centre = combined([_centre_if_any(parts)], together, np.maximum)
    centre = np.nan_to_num(centre, neginf=0.0)
    with np.errstate(all="ignore"):
        sums = combined([moved(parts, centre[together.targets[0]])], together)
    return type(parts)(centre, sums) if is_grouped else type(parts)(centre[0], sums[0])


class PowerSums(NamedTuple):
    """Sums of w^k (value - centre)^j for j <= k <= 4, over rows of positive weight.

    Both fields have a last axis: `centre` of one, and `sums` in order of k and then j.
    """

    centre: Array
    sums: Array

    def at(self, k: int, j: int) -> Numeric:
        return self.sums[..., k * (k + 1) // 2 + j]

    def about(self, centre: Numeric, k: int, j: int) -> Numeric:
        """The sum of w^k (value - centre)^j."""
        shift, total = self.centre[..., 0] - centre, self.at(k, 0)
        for i in range(1, j + 1):
            total = total * shift + math.comb(j, i) * self.at(k, i)
        return total


def _moved(state: PowerSums, centre: Array) -> Array:
    """By Horner's rule, on all the powers of a weight at once. Each sum's groups lie together."""
    shift, sums = (state.centre - centre)[:, 0], state.sums.T.copy()
    for k in range(1, 5):
        own = sums[k * (k + 1) // 2 :]
        for low in range(k):
            own[low + 1 : k + 1] += shift * own[low:k]
    return sums.T


@dataclass(frozen=True)
class Powers(Statistic):
    """The first four powers of the value that `of_sum` gives each row."""

    of_sum: Sum
    state_type = PowerSums

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.of_sum.view

    @property
    def key(self) -> str:
        return f"with:powers:{self.of_sum.key}"

    def values(self, rows: Rows) -> Array:
        values = self.of_sum.values(rows)
        return values if values.ndim == 1 else values.mean(axis=1)

    def build(self, rows: Rows) -> PowerSums:
        if type(self.of_sum).values is Sum.values and rows.y.ndim == 1:
            given = self.of_sum.term_for(rows), rows.y, rows.p
        else:
            values = self.values(rows)
            given = AS_GIVEN, values, values
        centre, sums = backend().power_sums(*given, rows.w, rows.groups, rows.n_groups)
        if rows.groups is None:
            return PowerSums(centre, sums[0])
        return PowerSums(centre[:, None], sums)

    def merge(self, states: Sequence[PowerSums], regrouping: Regrouping | None = None) -> PowerSums:
        return with_one_centre(states, regrouping, _moved)


@dataclass(frozen=True)
class Squared(Statistic):
    """A statistic of the same rows with their weights squared, which is its variance."""

    original: Statistic

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.original.view

    @property
    def ungrouped_view(self) -> View:
        return self.original.ungrouped_view

    @property
    def state_type(self) -> type:
        return self.original.state_type

    @property
    def key(self) -> str:
        return f"with:squared_weights:{self.original.key}"

    def build(self, rows: Rows) -> State:
        return self.original.build(squared_weights(rows))

    def merge(self, states: Sequence[State], regrouping: Regrouping | None = None) -> State:
        return self.original.merge(states, regrouping)

    def take(self, state: State, groups: Array) -> State:
        return self.original.take(state, groups)

    def summarise(self, state: State) -> State:
        return self.original.summarise(state)


class WeightSums(NamedTuple):
    """Of rows that were given weights: how many, how many of those count, and sums of w and w²."""

    n_given: Numeric
    n_counted: Numeric
    weight: Numeric
    squares: Numeric

    def with_plain_rows(self, n_plain: Numeric) -> WeightSums:
        return WeightSums(*(total + n_plain for total in self))

    @property
    def effective_rows(self) -> Numeric:
        """Kish's (1965) number of equally weighted rows that would be as precise."""
        with np.errstate(all="ignore"):
            return self.weight * (self.weight / self.squares)

    @property
    def are_enough(self) -> Numeric:
        """Two rows at least, with weights whose squares a float can hold."""
        return (self.n_counted > 1) & (self.squares > 1e-280) & (self.squares < 1e280)

    @property
    def are_uneven(self) -> Numeric:
        return self.effective_rows < self.n_counted * (1 - 1e-9)


@dataclass(frozen=True)
class Weights(Statistic):
    """Rows without weights add nothing, so they cost nothing. `by_class` adds an axis of two."""

    view: View
    quickest_view: View
    by_class: bool = False
    state_type = WeightSums

    @property
    def key(self) -> str:
        return f"with:{'class_' * self.by_class}weights:{getattr(self.view, 'name', '')}"

    @property
    def ungrouped_view(self) -> View:
        return self.quickest_view

    def build(self, rows: Rows) -> WeightSums:
        if rows.w is None:
            shape = (rows.n_groups,) * (rows.groups is not None) + (2,) * self.by_class
            return WeightSums(*[np.zeros(shape)] * 4)
        reducer, columns = reducer_of(rows), (None, rows.w > 0, rows.w, squared_weights(rows).w)
        if self.by_class:
            return WeightSums(*(reducer.cells(values, rows.y, 2) for values in columns))
        return WeightSums(*reducer.sums(*columns))
