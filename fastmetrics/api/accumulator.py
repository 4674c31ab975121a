"""`Accumulator`: metrics over rows that arrive in batches."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine import saved_format as storage
from fastmetrics.engine.in_memory import results_of
from fastmetrics.engine.merging import Gathered, partial_of, read_batch, with_tallies
from fastmetrics.engine.plan import Partial, Plan, plan_for
from fastmetrics.engine.small_batches import Precedent, Staging
from fastmetrics.inputs import options
from fastmetrics.results.results import Results
from fastmetrics.statistics.coarse import bounded_summary, can_be_bounded
from fastmetrics.statistics.compaction import Arena
from fastmetrics.statistics.tally import Tally

_BOUND_MARGIN = 1e-12  # covers rounding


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
        self._staging, self._arena = Staging.for_plan(plan), Arena()
        self._precedent: Precedent | None = None
        # One assignment replaces both what is gathered and the count of staged rows, so a failure
        # or an interrupt leaves the accumulator as it was.
        self._state = Gathered.of(plan, max_bins, merged), 0
        self._lock = threading.RLock()

    def update(
        self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, by: Any = None
    ) -> Accumulator:
        """Add a batch, and return this accumulator. A batch that is refused changes nothing."""
        partial, staging, precedent = None, self._staging, self._precedent
        if by is None:
            if (
                staging
                and staging.suits(y_true)
                and self._staged(staging, y_true, y_pred, sample_weight)
            ):
                return self
            partial = precedent.partial(y_true, y_pred, sample_weight) if precedent else None
        if partial is None:
            if isinstance(y_pred, Mapping):
                raise ValueError("an Accumulator holds one model; keep one for each")
            if (reading := read_batch(self._plan, y_true, y_pred, sample_weight)) is None:
                return self
            partial = partial_of(self._plan, reading, by)
            precedent = Precedent.set_by(self._plan, reading, partial)
        with self._lock:
            self._add(with_tallies(partial, self._arena.own))
            self._precedent = precedent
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
                self._add(partial)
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
            least = 1.0 if metric.range[1] == 1 else 0.0  # a score near 0 is a difference from 1
            margin = _BOUND_MARGIN * np.maximum(np.maximum(abs(low), abs(high)), least)
            with np.errstate(over="ignore", invalid="ignore"):
                bounds[name] = tuple(np.clip([low - margin, high + margin], *metric.range))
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

    def _add(self, partial: Partial) -> None:
        gathered, n_staged = self._state
        self._state = gathered.plus(partial), n_staged

    def _staged(self, staging: Staging, y_true: Any, y_pred: Any, sample_weight: Any) -> bool:
        with self._lock:
            if self._state[1] > staging.nearly_full:
                self._state = self._unstaged(), 0
            gathered, n_staged = self._state
            shape = gathered.shape  # settled by the first batch, which goes the general way
            if shape is None or shape.form != "vector" or shape.key_kinds:
                return False
            if end := staging.put(y_true, y_pred, sample_weight, n_staged):
                self._state = gathered, end
            return end > 0

    def _unstaged(self) -> Gathered:
        gathered, n_staged = self._state
        if self._staging is None or not n_staged:
            return gathered
        partial = self._plan.build(self._plan.read(*self._staging.rows(n_staged)))
        return gathered.plus(with_tallies(partial, self._arena.own))

    def _whole(self) -> Partial | None:
        with self._lock:
            self._state = self._unstaged().settled(), 0
            return self._state[0].merged
