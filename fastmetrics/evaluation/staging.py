"""A buffer that gathers tiny regression batches, whose cost would otherwise be all Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import LARGEST, Array
from fastmetrics.evaluation.plan import Plan
from fastmetrics.inputs.arrays import as_numbers

_CAPACITY = 1 << 13
_LARGEST_BATCH = 1 << 11


class Staging:
    """Rows are checked as they are put in, so computing their statistics later cannot fail."""

    nearly_full = _CAPACITY - _LARGEST_BATCH

    def __init__(self, limits: Array) -> None:
        self._y_limits = limits[:, 0].max().item(), limits[:, 1].min().item()
        self._p_limits = limits[:, 2].max().item(), limits[:, 3].min().item()
        self._y, self._p, self._w = np.empty((3, _CAPACITY))

    @classmethod
    def for_plan(cls, plan: Plan) -> Staging | None:
        """A buffer, if every metric is a built-in one of regression; a user's could fail late."""
        if any(x.kind != "regression" or x.fingerprint for x in plan.metrics.values()):
            return None
        # Half the largest float, so that no error y - p overflows.
        limits = [(-LARGEST / 2, LARGEST / 2) * 2]
        limits += [
            x.domain.limits for x in plan.layout("vector").statistics if hasattr(x, "domain")
        ]
        return cls(np.array(limits))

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
