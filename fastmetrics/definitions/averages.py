"""The mean of a metric over classes."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric

AVERAGES = ("macro", "micro", "weighted")


def class_mean(
    values: Array, support: Array | None = None, counted: Array | None = None
) -> Numeric:
    """The mean along the last axis, over the classes that are `counted`, or all.

    With `support`, each class weighs that much; where none has any, they weigh alike. A class that
    has no weight is left out even if its value is NaN.
    """
    weights = counted
    if support is not None:
        weights = support if counted is None else support * counted
        total = weights.sum(axis=-1, dtype=float, keepdims=True)
        if not total.all():
            weights = np.where(total > 0, weights, True if counted is None else counted)
    if weights is None:
        return values.sum(axis=-1) / values.shape[-1]
    return (values * weights).sum(axis=-1, where=weights > 0) / weights.sum(axis=-1, dtype=float)
