"""`Accumulator`: metrics over rows that arrive in batches."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.evaluation import storage
from fastmetrics.evaluation.evaluate import results_of
from fastmetrics.evaluation.plan import Partial, Plan, Shape, plan_for
from fastmetrics.evaluation.results import Results
from fastmetrics.evaluation.staging import Staging
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_array, is_sparse
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.rows import as_weights
from fastmetrics.metrics.registry import Metrics
from fastmetrics.statistics.coarse import bounded_summary, can_be_bounded, coarsened
from fastmetrics.statistics.compaction import Arena, compacted
from fastmetrics.statistics.tally import Columns, Tally

# Waiting partials are merged once they are as large as what is merged already, which keeps the
# total work linear. Sizes are in stored entries, and a partial's own objects count as this many.
_PARTIAL_OVERHEAD = 1 << 12
_SMALLEST_MERGE = 1 << 18
_BOUND_MARGIN = 1e-12  # covers rounding


def _size(partial: Partial) -> int:
    sizes = (
        x.n_rows if isinstance(x, Columns) else getattr(x[1], "size", 1) for x in partial.states
    )
    return sum(sizes) + _PARTIAL_OVERHEAD


def with_tallies(partial: Partial, change: Callable[[Columns], Columns]) -> Partial:
    states = tuple(change(x) if isinstance(x, Columns) else x for x in partial.states)
    return partial._replace(states=states)


def partial_of_batch(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, by: Any, name: str = "y_pred"
) -> Partial | None:
    """The partial of one batch, or None if it has no rows."""
    w = as_weights(sample_weight, allow_all_zero=True)
    if _is_empty(y_true, "y_true") and _is_empty(y_pred, name) and (w is None or not len(w)):
        return None
    reading = plan.read(y_true, y_pred, w, name, is_batch=True)
    return plan.build(reading, None if by is None else as_groups(by, reading.n_rows))


def _is_empty(values: Any, name: str) -> bool:
    if is_sparse(values):
        return not values.shape[0]
    return not len(
        values
        if getattr(values, "ndim", 1) and hasattr(values, "__len__")
        else as_array(values, name)
    )


class _Held(NamedTuple):
    """Everything an accumulator knows. It is replaced whole, so a failure changes nothing."""

    shape: Shape | None = None
    merged: Partial | None = None
    waiting: Any = None  # a linked list: (partial, the rest) or None
    waiting_size: int = 0
    n_staged: int = 0


class Accumulator:
    """Metrics over batches, equal to `evaluate` on all their rows in any batching or merge order.

    Sums and counts keep a fixed-size state. Ranking metrics and medians are exact, with state in
    proportion to the distinct values, unless `max_bins` caps it; `result().bounds` then holds
    limits on the exact value. Other options are as in `evaluate`.

    >>> acc = fm.Accumulator(["mse", "max_error"])
    >>> acc.update([1, 2], [1, 4]).update([3, 4], [3, 4]).result()["mse"]
    1.0
    """

    def __init__(
        self,
        metrics: Metrics,
        *,
        threshold: float | None = None,
        pos_label: Any = None,
        labels: Any = None,
        max_bins: int | None = None,
    ) -> None:
        self._start(plan_for(metrics, threshold, pos_label, labels), max_bins, None)

    def _start(self, plan: Plan, max_bins: int | None, merged: Partial | None) -> None:
        if max_bins is not None:
            max_bins = options.whole("max_bins", max_bins, 2)
            for name, metric in plan.metrics.items():
                statistics = metric.vector.statistics if metric.vector else ()
                if not all(can_be_bounded(x) for x in statistics if isinstance(x, Tally)):
                    raise ValueError(f"{name} cannot be bounded from bins; leave out max_bins")
        self._plan, self._max_bins = plan, max_bins
        self._held = _Held(None if merged is None else merged.shape, merged)
        self._staging, self._arena = Staging.for_plan(plan), Arena()
        self._lock = threading.RLock()

    def update(
        self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, by: Any = None
    ) -> Accumulator:
        """Add a batch, and return this accumulator. A batch that is refused changes nothing."""
        if self._staging is not None and by is None:
            with self._lock:
                shape, merged, waiting, waiting_size, n_staged = self._held
                # The first batch takes the general way, which settles the shape.
                if shape is not None and shape.form == "vector" and not shape.key_kinds:
                    if n_staged > self._staging.nearly_full:
                        self._held = self._unstaged(self._held)
                        return self.update(y_true, y_pred, sample_weight=sample_weight)
                    if end := self._staging.put(y_true, y_pred, sample_weight, n_staged):
                        self._held = _Held(shape, merged, waiting, waiting_size, end)
                        return self
        if partial := partial_of_batch(self._plan, y_true, y_pred, sample_weight, by):
            with self._lock:
                self._held = self._with(self._held, with_tallies(partial, self._arena.own))
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of `other`, which is left as it was, and return this accumulator."""
        if not isinstance(other, Accumulator):
            raise ValueError(f"only another Accumulator can be merged, not {type(other).__name__}")
        ours, theirs = self._settings(), other._settings()
        for name, value in ours.items():
            if theirs[name] != value:
                shown = [sorted(x) if name == "metrics" else x for x in (value, theirs[name])]
                detail = (
                    f"{shown[0]} and {shown[1]}"
                    if shown[0] != shown[1]
                    else "same names, other definitions"
                )
                raise ValueError(f"cannot merge accumulators that differ in {name}: {detail}")
        if partial := other._whole():
            with self._lock:
                self._held = self._with(self._held, partial)
        return self

    def result(self) -> Results:
        """The metrics of all rows so far. More can be added afterwards."""
        plan, partial = self._plan, self._whole()
        if partial is None:
            raise ValueError("the accumulator is empty; call update first")
        if self._max_bins is None:
            return results_of(plan, partial, [plan.finish(partial)])
        summaries = {
            k: bounded_summary(x, partial.states[k]) for k, x in plan.tallies(partial).items()
        }
        values, lows, highs = (
            plan.finish(partial, {k: three[side] for k, three in summaries.items()})
            for side in range(3)
        )
        bounds = {}
        for name, metric in plan.metrics.items():
            low, high = np.atleast_1d(lows[name].value, highs[name].value)
            margin = np.where(low < high, _BOUND_MARGIN * np.maximum(abs(low), abs(high)), 0.0)
            bounds[name] = (low - margin).clip(*metric.range), (high + margin).clip(*metric.range)
        return results_of(plan, partial, [values], bounds=bounds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to `path`. An existing file is replaced only by a complete new one."""
        storage.save(path, self._plan, self._max_bins, self._whole())

    @classmethod
    def load(cls, path: str | os.PathLike[str], metrics: Metrics | None = None) -> Accumulator:
        """Read what `save` wrote. A file holds no code, so pass any of your own in `metrics`."""
        accumulator = cls.__new__(cls)
        accumulator._start(*storage.load(path, metrics))
        return accumulator

    def __getstate__(self) -> tuple[Any, ...]:
        return self._plan, self._max_bins, self._whole()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._start(*state)

    def __repr__(self) -> str:
        return f"Accumulator({list(self._plan.metrics)})"

    def _settings(self) -> dict[str, Any]:
        threshold, pos_label, labels, *_ = self._plan.choices
        metrics = {name: (x.name, x.fingerprint) for name, x in self._plan.metrics.items()}
        return {
            "metrics": metrics,
            "threshold": threshold,
            "pos_label": pos_label,
            "labels": labels,
            "max_bins": self._max_bins,
        }

    def _with(self, held: _Held, partial: Partial) -> _Held:
        shape = self._plan.joint_shape(held.shape or partial.shape, partial.shape)
        size = held.waiting_size + _size(partial)
        held = _Held(shape, held.merged, (partial, held.waiting), size, held.n_staged)
        if size < _SMALLEST_MERGE or (held.merged is not None and size < _size(held.merged)):
            return held
        return self._merged(held)

    def _unstaged(self, held: _Held) -> _Held:
        if self._staging is None or not held.n_staged:
            return held
        partial = partial_of_batch(self._plan, *self._staging.rows(held.n_staged), None)
        assert partial is not None
        return self._with(held._replace(n_staged=0), with_tallies(partial, self._arena.own))

    def _merged(self, held: _Held) -> _Held:
        partials, waiting = [], held.waiting
        while waiting is not None:
            partial, waiting = waiting
            partials.append(partial)
        if not partials:
            return held
        whole = self._plan.merge([x for x in (held.merged, *partials[::-1]) if x is not None])
        max_bins = self._max_bins
        shrink = compacted if max_bins is None else lambda state: coarsened(state, max_bins)
        return _Held(held.shape, with_tallies(whole, shrink), n_staged=held.n_staged)

    def _whole(self) -> Partial | None:
        with self._lock:
            self._held = self._merged(self._unstaged(self._held))
            return self._held.merged
