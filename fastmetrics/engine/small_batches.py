"""Two short cuts for streams, whose cost per batch would otherwise be mostly Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LARGEST, Array
from fastmetrics.engine.partials import Partial, Shape
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.reading import Reading
from fastmetrics.inputs.arrays import as_numbers, is_dask
from fastmetrics.inputs.rows import Rows, as_weights

_CAPACITY = 1 << 13
_LARGEST_BATCH = 1 << 11
_LARGEST_PRECEDENT = 1 << 18  # larger batches are worth threads
_NAMES = ("y_true", "y_pred")


class Staging:
    """A buffer for tiny regression batches. Rows are checked on entry, so none can fail later."""

    nearly_full = _CAPACITY - _LARGEST_BATCH

    def __init__(self, limits: Array) -> None:
        self._y_limits = limits[:, 0].max().item(), limits[:, 1].min().item()
        self._p_limits = limits[:, 2].max().item(), limits[:, 3].min().item()
        self._y, self._p, self._w = np.empty((3, _CAPACITY))

    @classmethod
    def for_plan(cls, plan: Plan) -> Staging | None:
        """A buffer, if every metric is a built-in one of regression; a user's could fail late."""
        if any(x.kind != "regression" or x.fingerprint or x.of_rows for x in plan.metrics.values()):
            return None
        # Half the largest float, so that no error y - p overflows.
        limits = [(-LARGEST / 2, LARGEST / 2) * 2]
        limits += [
            x.domain.limits for x in plan.layout("vector").statistics if hasattr(x, "domain")
        ]
        return cls(np.array(limits))

    @staticmethod
    def suits(y_true: Any, y_pred: Any) -> bool:
        if type(y_true) is type(y_pred) is np.ndarray:
            return y_true.size <= _LARGEST_BATCH
        is_other = isinstance(y_pred, Mapping | str) or is_dask(y_true) or is_dask(y_pred)
        return not (is_other or y_true is None or isinstance(y_true, str))

    def put(self, y_true: Any, y_pred: Any, sample_weight: Any, start: int) -> int:
        """Write a batch from `start` on and return its end, or 0 if it must go the general way."""
        y, p = as_numbers(y_true, "y_true"), as_numbers(y_pred, "y_pred")
        w = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        if y.ndim > 1 or y.shape != p.shape or not 0 < len(y) <= _LARGEST_BATCH:
            return 0
        within, span = backend().within, slice(start, start + len(y))
        if not (within(y, *self._y_limits) and within(p, *self._p_limits)):
            return 0
        if w is not None and not (w.shape == y.shape and within(w, 0.0, LARGEST)):
            return 0
        self._y[span], self._p[span], self._w[span] = y, p, 1.0 if w is None else w
        return span.stop

    def rows(self, n_rows: int) -> tuple[Array, Array, Array | None]:
        w = self._w[:n_rows]
        return self._y[:n_rows], self._p[:n_rows], None if (w == 1).all() else w


class Precedent:
    """How the last batch was read: its classes, its positive label and its threshold.

    Working those out takes longer than adding up a small batch. So a batch of NumPy vectors with
    the same dtypes is read in the same way, and goes the general way only if that fails.
    """

    def __init__(self, plan: Plan, reading: Reading, shape: Shape) -> None:
        self._shape = shape
        self._builders = [(x.build, x.ungrouped_view) for x in plan.layout(shape.form).statistics]
        self._dtypes = reading.truth.values.dtype, reading.prediction.values.dtype
        views = {view: reading.view(view) for _, view in self._builders}
        self._readers = [
            (view, rows.read_y, rows.read_p, rows.pair) for view, rows in views.items()
        ]

    @classmethod
    def set_by(cls, plan: Plan, reading: Reading, partial: Partial) -> Precedent | None:
        (y, y_text, _), (p, p_text, _) = reading.truth, reading.prediction
        if reading.form != "vector" or y_text is not None or p_text is not None or partial.keys:
            return None
        choices = plan.choices
        if plan.columns:
            return None
        # How labels of two types are compared depends on how large they are.
        if y.dtype != p.dtype and not (choices.only_numbers or choices.scores or choices.binary):
            return None
        is_small = reading.n_rows < _LARGEST_PRECEDENT  # its readers keep it alive
        return cls(plan, reading, partial.shape) if is_small else None

    def partial(self, y: Any, p: Any, w: Any) -> Partial | None:
        """None if the batch is unlike the precedent in any way, or invalid."""
        if not (
            type(y) is type(p) is np.ndarray
            and y.ndim == p.ndim == 1
            and (y.dtype, p.dtype) == self._dtypes
            and len(y) < _LARGEST_PRECEDENT
        ):
            return None
        try:
            w, blocks = as_weights(w), {}
            for view, read_y, read_p, pair in self._readers:
                rows = Rows(y, p, w, _NAMES, read_y, read_p)
                rows.pair = pair
                blocks[view] = rows.whole()
            states = [build(blocks[view]) for build, view in self._builders]
        except ValueError:
            return None
        return Partial(self._shape, None, len(y), True, tuple(states))
