"""Counts by group and class where most groups lack most classes: only what occurs is kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, spans
from fastmetrics.inputs.encoding import encode, union
from fastmetrics.statistics.base import Regrouping, State, Statistic, combined
from fastmetrics.statistics.ragged import InBlocks, of_similar_size

# Full arrays are faster, and are kept while a group has few cells or all groups have not many.
_FEW_CELLS, _NOT_MANY_CELLS = 16, 1 << 18


class ClassEntries(NamedTuple):
    """Entry i holds `sums[:, i]` for `group[i]`, at the class or pair of classes `places[:, i]`.

    Entries are distinct and in order. Each class of a group has one with that class on every axis.
    """

    classes: Array
    n_groups: int
    totals: Array | None  # each group's weight, if classes are labels that every row has or lacks
    group: Array
    places: Array
    sums: Array

    def cells(self) -> Array:
        """Where each entry would stand in the full array. One outside it is an error."""
        shape = (self.n_groups, *[len(self.classes)] * len(self.places))
        return np.ravel_multi_index((self.group, *self.places), shape)

    def checked(self) -> ClassEntries:
        """For entries from a file, whose positions kernels would trust."""
        cells = self.cells()
        amounts = self.sums if self.totals is None else np.append(self.sums, self.totals)
        is_ordered = self.sums.shape[1:] == cells.shape and (np.diff(cells) > 0).all()
        if not (is_ordered and (amounts >= 0).all()):
            raise ValueError("the counts by class are malformed")
        return self


def summed(entries: ClassEntries) -> ClassEntries:
    """From entries that may repeat, in any order."""
    cells, codes = encode(entries.cells(), "by")
    sums = np.empty((len(entries.sums), len(cells)))
    for total, values in zip(sums, entries.sums, strict=True):
        total[:] = backend().scatter_add(codes, values, len(cells))
    places = np.empty(entries.places.shape[:1] + cells.shape, np.int32)
    for place in places[::-1]:
        cells, place[:] = np.divmod(cells, len(entries.classes))
    return entries._replace(group=cells.astype(np.int32), places=places, sums=sums)


class ByClass(Statistic):
    """A statistic whose state has axes of classes, or else is the `ClassEntries` of those."""

    n_axes: ClassVar[int]

    def entries_of(self, state: State) -> ClassEntries:
        """From the full arrays of some groups."""
        raise NotImplementedError

    def state_of(self, classes: Array, sums: Array, totals: Array | None) -> State:
        """From the sums of entries, laid out by (sum, group, class...)."""
        raise NotImplementedError

    def widened(self, state: State, classes: Array, places: Array) -> State:
        """The same state over more classes, among which its own have these places."""
        raise NotImplementedError

    def is_sparse(self, n_groups: int, n_classes: int, n_entries: int) -> bool:
        cells = n_classes**self.n_axes
        return (
            n_groups > 1 and cells > _FEW_CELLS and n_groups * cells > _NOT_MANY_CELLS + n_entries
        )

    def merge(self, states: Sequence[State], regrouping: Regrouping | None = None) -> State:
        classes, places = _aligned(states)
        if all(type(x) is self.state_type for x in states) and not self._outgrow(
            states, len(classes), regrouping
        ):
            if places is not None:
                states = [
                    self.widened(x, classes, at) for x, at in zip(states, places, strict=True)
                ]
            _, *fields = zip(*states, strict=True)
            return self.state_type(classes, *(combined(parts, regrouping) for parts in fields))
        parts = [x if isinstance(x, ClassEntries) else self.entries_of(x) for x in states]
        entries = summed(_joined(parts, classes, places, regrouping))
        if self.is_sparse(entries.n_groups, len(classes), len(entries.group)):
            return entries
        return self.in_full(entries)

    def in_full(self, state: State) -> State:
        """With a cell for every group and class."""
        if not isinstance(state, ClassEntries):
            return state
        sums = np.zeros((len(state.sums), state.n_groups, *[len(state.classes)] * self.n_axes))
        sums.reshape(len(sums), -1)[:, state.cells()] = state.sums
        return self.state_of(state.classes, sums, state.totals)

    def take(self, state: State, groups: Array) -> State:
        if not isinstance(state, ClassEntries):
            return self.state_type(state.classes, *(field[groups] for field in state[1:]))
        classes, n_groups, totals, group, places, sums = state
        sizes = np.bincount(group, minlength=n_groups)
        at = spans((np.cumsum(sizes) - sizes)[groups], sizes[groups])
        group = np.repeat(np.arange(len(groups), dtype=np.int32), sizes[groups])
        totals = None if totals is None else totals[groups]
        return ClassEntries(classes, len(groups), totals, group, places[:, at], sums[:, at])

    def _outgrow(self, states: Sequence[State], size: int, regrouping: Regrouping | None) -> bool:
        if states[0].seen.ndim == 1:
            return False
        n_groups = len(states[0].seen) if regrouping is None else regrouping.n_groups
        return self.is_sparse(n_groups, size, 0) and self.is_sparse(
            n_groups, size, sum(int(np.count_nonzero(x[1])) for x in states)
        )

    def summarise(self, state: State) -> Any:
        if not isinstance(state, ClassEntries):
            return state
        return InBlocks(state.n_groups, lambda: self._blocks(state))

    def _blocks(self, entries: ClassEntries) -> Iterator[tuple[Array, State]]:
        """Full states of a few groups at a time. Each group has its own classes, then padding."""
        classes, n_groups, totals, group, places, sums = entries
        sizes = np.bincount(group, minlength=n_groups)
        starts = np.cumsum(sizes) - sizes
        if totals is None:
            slots, widths = _slots(entries)
        else:  # a label that a group lacks still counts in its averages
            slots, widths = places, np.full(n_groups, len(classes))
        for groups, width in of_similar_size(widths, self.n_axes):
            at = spans(starts[groups], sizes[groups])
            lane = np.repeat(np.arange(len(groups)), sizes[groups])
            block = np.zeros((len(sums), len(groups), *[width] * self.n_axes))
            cells = np.ravel_multi_index((lane, *slots[:, at]), block.shape[1:])
            block.reshape(len(sums), -1)[:, cells] = sums[:, at]
            if totals is None:
                own = np.full((len(groups), width), len(classes) - 1)
                own[lane, slots[0, at]] = places[0, at]
                yield groups, self.state_of(classes[own], block, None)
            else:
                yield groups, self.state_of(classes, block, totals[groups])


def _slots(entries: ClassEntries) -> tuple[Array, Array]:
    """Each entry's places among the classes of its own group, and how many each group has."""
    is_class = entries.places[0] == entries.places[-1]
    widths = np.bincount(entries.group[is_class], minlength=entries.n_groups)
    cells = entries.group * np.int64(len(entries.classes)) + entries.places
    among_all = (
        np.arange(len(is_class))[None]
        if len(cells) == 1
        else np.searchsorted(cells[0, is_class], cells)
    )
    return among_all - (np.cumsum(widths) - widths)[entries.group], widths


def _aligned(states: Sequence[State]) -> tuple[Array, list[Array] | None]:
    """All classes, and each state's places among them unless they already agree."""
    first = states[0].classes
    if all(x.classes.dtype == first.dtype and np.array_equal(x.classes, first) for x in states):
        return first, None
    return union([state.classes for state in states], "the labels of different batches")


def _joined(
    parts: Sequence[ClassEntries],
    classes: Array,
    places: Sequence[Array] | None,
    regrouping: Regrouping | None,
) -> ClassEntries:
    _, sizes, totals, groups, own, sums = zip(*parts, strict=True)
    if regrouping is not None:
        groups = tuple(target[x] for target, x in zip(regrouping.targets, groups, strict=True))
    if places is not None:
        own = tuple(at[x] for at, x in zip(places, own, strict=True))
    return ClassEntries(
        classes,
        sizes[0] if regrouping is None else regrouping.n_groups,
        None if totals[0] is None else combined(totals, regrouping),
        *(np.concatenate(field, axis=-1) for field in (groups, own, sums)),
    )
