"""What every statistic does, and the three ways of adding up rows that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.backends.threads import SMALLEST_CHUNK
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.windows import by_doubling

# How a statistic reads the two columns: numbers; a boolean truth and a score; two labels; or the
# true column (or multilabel indicators) and a matrix of scores.
# "label_pairs" is "labels", but left unread where two known labels can be counted as they are.
# "predictions" and "truth" are "values" and "labels" where only that one column matters.
View: TypeAlias = Literal[
    "predictions", "truth", "values", "binary", "labels", "label_pairs", "columns", "as_given"
]
# A named tuple of numbers and arrays. Groups or resamples, if any, run along the first axis.
State: TypeAlias = Any


class Reducer:
    """Adds up rows into one total. Subclasses add a leading axis of groups or of resamples.

    A matrix of values is reduced column by column. No values at all stands for ones.
    """

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def sum(self, values: Array | None) -> Numeric:
        if values is not None and values.ndim > 1:
            return np.stack([self.sum(column) for column in values.T], axis=-1)
        return self.cells(values, None, 1)[..., 0]

    def sums(self, *columns: Array | None) -> Sequence[Numeric]:
        """`sum` of each, which some reducers do in one pass."""
        return [self.sum(values) for values in columns]

    def max(self, values: Array) -> Numeric:
        if values.ndim > 1:
            return np.stack([self.max(column) for column in values.T], axis=-1)
        return self._max(values)

    def cells(self, values: Array | None, cell: Array | None, n_cells: int) -> Array:
        """Sums along a last axis of cells, each row going to its `cell`."""
        if cell is None:
            return np.array([self.n_rows if values is None else values.sum(dtype=float)], float)
        return backend().scatter_add(cell, values, n_cells)

    def _max(self, values: Array) -> Numeric:
        return values.max()

    def per_row(self, totals: Numeric) -> Numeric:
        """Each row's own total."""
        return totals

    def of_entries(self, row: Array) -> Reducer:
        """The same reduction over entries, each of which belongs to a `row`."""
        return Reducer(len(row))


class ByGroup(Reducer):
    def __init__(self, groups: Array, n_groups: int) -> None:
        self.groups, self.n_groups = groups, n_groups

    def cells(self, values: Array | None, cell: Array | None, n_cells: int) -> Array:
        index = self.groups if cell is None else self.groups * np.int64(n_cells) + cell
        sums = backend().scatter_add(index, values, self.n_groups * n_cells)
        return sums.reshape(self.n_groups, n_cells)

    def _max(self, values: Array) -> Array:
        return backend().scatter_max(self.groups, values, self.n_groups)

    def per_row(self, totals: Array) -> Array:
        return totals[self.groups]

    def of_entries(self, row: Array) -> Reducer:
        return ByGroup(self.groups[row], self.n_groups)


class ByResample(Reducer):
    """Row i counts `counts[unit[i], lane]` times in the resample of each lane.

    With `groups`, the leading axis runs over the lanes and, within each, over the groups.
    """

    def __init__(
        self, counts: Array, unit: Array | None, groups: Array | None = None, n_groups: int = 1
    ) -> None:
        self.counts, self.unit, self.groups, self.n_groups = counts, unit, groups, n_groups

    def cells(self, values: Array | None, cell: Array | None, n_cells: int) -> Array:
        if self.groups is not None:
            cell = self.groups if cell is None else self.groups * np.int64(n_cells) + cell
        if cell is None:
            return self.sums(values)[0][:, None]
        sums = backend().lane_cells(self.counts, self.unit, values, cell, self.n_groups * n_cells)
        return sums.reshape(-1, n_cells)

    def sums(self, *columns: Array | None) -> Sequence[Numeric]:
        if self.groups is not None or any(x is not None and x.ndim > 1 for x in columns):
            return super().sums(*columns)
        return list(backend().lane_sums(self.counts, self.unit, columns))

    def _max(self, values: Array) -> Array:
        cell = np.zeros(len(values), np.int32) if self.groups is None else self.groups
        return backend().lane_max(self.counts, self.unit, values, cell, self.n_groups).ravel()

    def of_entries(self, row: Array) -> Reducer:
        groups = None if self.groups is None else self.groups[row]
        unit = row if self.unit is None else self.unit[row]
        return ByResample(self.counts, unit, groups, self.n_groups)


def reducer_of(rows: Rows) -> Reducer:
    return Reducer(len(rows)) if rows.groups is None else ByGroup(rows.groups, rows.n_groups)


class Regrouping(NamedTuple):
    """For states with different groups: where each state's groups go among `n_groups`."""

    targets: Sequence[Array]
    n_groups: int


def combined(parts: Sequence[Numeric], regrouping: Regrouping | None, ufunc: Any = np.add) -> Any:
    """One field of several states, reduced in order with their groups lined up."""
    if regrouping is None:
        if np.size(parts[0]) < 1024:
            return ufunc.reduce(parts)
        total = np.array(parts[0])  # with many groups, stacking the parts would cost the most
        for part in parts[1:]:
            ufunc(total, part, out=total)
        return total
    if len(parts) == 1:  # then several of its groups may have one target
        (part,), width = parts, parts[0][0].size
        index = (regrouping.targets[0][:, None] * np.int64(width) + np.arange(width)).ravel()
        scatter = backend().scatter_add if ufunc is np.add else backend().scatter_max
        sums = scatter(index, part.ravel(), regrouping.n_groups * width)
        return sums.reshape(regrouping.n_groups, *part.shape[1:])
    identity = 0.0 if ufunc is np.add else -np.inf
    total = np.full((regrouping.n_groups, *parts[0].shape[1:]), identity)
    for part, target in zip(parts, regrouping.targets, strict=True):
        total[target] = ufunc(total[target], part)
    return total


class Statistic:
    """A recipe for a state. Subclasses are frozen dataclasses, so equal ones are computed once."""

    view: View
    state_type: Any
    needs_rows = False  # its states do not merge, so it must be built from all the rows at once

    @property
    def key(self) -> str:
        """Names the state in saved files, so changing one needs a migration."""
        raise NotImplementedError

    @property
    def ungrouped_view(self) -> View:
        """The view in which `build` is fastest on rows without groups."""
        return self.view

    def is_built_whole(self, rows: Rows) -> bool:
        """Whether to build it from all these rows at once, and not from each block of them."""
        return self.needs_rows

    def prepare(self, rows: Rows) -> Callable[[Reducer], State]:
        """Check a block and do its per-row work. The result adds it up, as often as asked."""
        raise NotImplementedError

    def build(self, rows: Rows) -> State:
        return self.prepare(rows)(reducer_of(rows))

    def merge(self, states: Sequence[State], regrouping: Regrouping | None = None) -> State:
        """The state of all the rows behind `states`, which are left as they were."""
        return self.state_type(
            *(combined(parts, regrouping) for parts in zip(*states, strict=True))
        )

    def take(self, state: State, groups: Array) -> State:
        """The state of some groups, which may repeat."""
        return self.state_type(*(field[groups] for field in state))

    def over_windows(self, state: State, first: Array) -> State:
        """For each group i, the state of the groups from `first[i]` to i together."""
        every = np.arange(len(first))

        def add(total: State, other: State, targets: Array, sources: Array) -> State:
            regrouping = Regrouping([every, targets], len(first))
            return self.merge([total, self.take(other, sources)], regrouping)

        return by_doubling(state, first, add)

    def summarise(self, state: State) -> Any:
        """What finishers are given. NumPy's floats, unlike Python's, may be divided by zero."""
        return state._make([np.float64(x) if type(x) is float else x for x in state])

    def resampler(self, rows: Rows, unit: Array | None) -> Callable[[Array], Any]:
        """A function from (unit, lane) multiplicities to a summary, as `ByResample` lays it out."""
        reduce = self.prepare(rows)
        return lambda counts: reduce(ByResample(counts, unit, rows.groups, rows.n_groups))

    def of(self, rows: Rows) -> State:
        """The state of any number of rows, built on all threads."""
        if rows.p.size < 2 * SMALLEST_CHUNK or self.is_built_whole(rows):
            return self.build(rows.whole())
        states = rows.map(self.build)
        return states[0] if len(states) == 1 else self.merge(states)
