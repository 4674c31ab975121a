"""Merging the partials of many batches, in total time linear in their size."""

from __future__ import annotations

from typing import Any, NamedTuple

from fastmetrics.engine.partials import Partial, Shape
from fastmetrics.engine.plan import Plan
from fastmetrics.statistics.coarse import coarsened
from fastmetrics.statistics.compaction import compacted
from fastmetrics.statistics.tally import Columns

# Sizes are in stored entries. A partial's own Python objects count as this many.
_PARTIAL_OVERHEAD = 1 << 10
_SMALLEST_MERGE = 1 << 18


def _size(partial: Partial) -> int:
    size = _PARTIAL_OVERHEAD
    for state in partial.states:
        size += state.n_rows if isinstance(state, Columns) else getattr(state[-1], "size", 1)
    return size


class RunningMerge(NamedTuple):
    """Partials wait until they are as large as what is merged. Nothing is changed in place."""

    plan: Plan
    max_bins: int | None = None
    shape: Shape | None = None
    merged: Partial | None = None
    merged_size: int = 0
    waiting: Any = None  # a linked list, newest first: (partial, the rest) or None
    waiting_size: int = 0

    @classmethod
    def of(cls, plan: Plan, max_bins: int | None, merged: Partial | None) -> RunningMerge:
        if merged is None:
            return cls(plan, max_bins)
        return cls(plan, max_bins, merged.shape, merged, _size(merged))

    @property
    def size(self) -> int:
        return self.merged_size + self.waiting_size

    def plus(self, partial: Partial) -> RunningMerge:
        plan, max_bins, shape, merged, merged_size, waiting, waiting_size = self
        if shape is not partial.shape:
            shape = (shape or partial.shape).joined(partial.shape, plan.options.pos_label)
        waiting_size += _size(partial)
        more = RunningMerge(
            plan, max_bins, shape, merged, merged_size, (partial, waiting), waiting_size
        )
        return more if waiting_size < max(_SMALLEST_MERGE, merged_size) else more.settled()

    def settled(self) -> RunningMerge:
        """With every partial merged."""
        partials, waiting, max_bins = [], self.waiting, self.max_bins
        if waiting is None:
            return self
        while waiting is not None:
            partial, waiting = waiting
            partials.append(partial)
        whole = self.plan.merge([x for x in (self.merged, *partials[::-1]) if x is not None])
        shrink = compacted if max_bins is None else lambda state: coarsened(state, max_bins)
        return RunningMerge.of(self.plan, max_bins, whole.with_tallies(shrink))
