"""Gathering the partials of many batches, in total time linear in their size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from fastmetrics.engine.plan import Partial, Plan, Shape
from fastmetrics.engine.reading import Reading
from fastmetrics.inputs.arrays import is_empty
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.rows import as_weights
from fastmetrics.statistics.coarse import coarsened
from fastmetrics.statistics.compaction import compacted
from fastmetrics.statistics.tally import Columns

# Sizes are in stored entries. A partial's own Python objects count as this many.
_PARTIAL_OVERHEAD = 1 << 10
_SMALLEST_MERGE = 1 << 18


def read_batch(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, name: str = "y_pred"
) -> Reading | None:
    """None if the batch has no rows."""
    w = as_weights(sample_weight, allow_all_zero=True)
    if is_empty(y_true) and is_empty(y_pred) and (w is None or not len(w)):
        return None
    return plan.read(y_true, y_pred, w, name, is_batch=True)


def partial_of(plan: Plan, reading: Reading, by: Any) -> Partial:
    return plan.build(reading, None if by is None else as_groups(by, reading.n_rows))


def partial_of_batch(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, by: Any, name: str = "y_pred"
) -> Partial | None:
    """The partial of one batch, or None if it has no rows. Its tallies may view the inputs."""
    reading = read_batch(plan, y_true, y_pred, sample_weight, name)
    return None if reading is None else partial_of(plan, reading, by)


def with_tallies(partial: Partial, change: Callable[[Columns], Columns]) -> Partial:
    if Columns not in map(type, partial.states):
        return partial
    states = tuple(change(x) if isinstance(x, Columns) else x for x in partial.states)
    return partial._replace(states=states)


def _size(partial: Partial) -> int:
    size = _PARTIAL_OVERHEAD
    for state in partial.states:
        size += state.n_rows if isinstance(state, Columns) else getattr(state[-1], "size", 1)
    return size


class Gathered(NamedTuple):
    """Partials wait until they are as large as what is merged. Nothing is changed in place."""

    plan: Plan
    max_bins: int | None = None
    shape: Shape | None = None
    merged: Partial | None = None
    merged_size: int = 0
    waiting: Any = None  # a linked list, newest first: (partial, the rest) or None
    waiting_size: int = 0

    @classmethod
    def of(cls, plan: Plan, max_bins: int | None, merged: Partial | None) -> Gathered:
        if merged is None:
            return cls(plan, max_bins)
        return cls(plan, max_bins, merged.shape, merged, _size(merged))

    @property
    def size(self) -> int:
        return self.merged_size + self.waiting_size

    def plus(self, partial: Partial) -> Gathered:
        plan, max_bins, shape, merged, merged_size, waiting, waiting_size = self
        if shape is not partial.shape:
            shape = plan.joint_shape(shape or partial.shape, partial.shape)
        waiting_size += _size(partial)
        more = Gathered(
            plan, max_bins, shape, merged, merged_size, (partial, waiting), waiting_size
        )
        return more if waiting_size < max(_SMALLEST_MERGE, merged_size) else more.settled()

    def settled(self) -> Gathered:
        """With every partial merged."""
        partials, waiting, max_bins = [], self.waiting, self.max_bins
        if waiting is None:
            return self
        while waiting is not None:
            partial, waiting = waiting
            partials.append(partial)
        whole = self.plan.merge([x for x in (self.merged, *partials[::-1]) if x is not None])
        shrink = compacted if max_bins is None else lambda state: coarsened(state, max_bins)
        return Gathered.of(self.plan, max_bins, with_tallies(whole, shrink))
