"""The values an input may take, and the error that names the first one it may not."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LARGEST, Array, Limits
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import first_row


class Interval(NamedTuple):
    low: float
    high: float
    wording: str

    def check(self, values: Array, name: str, start: int = 0) -> None:
        """Raise at the first value outside. `start` is the position of `values` in the input."""
        if values.dtype.kind == "b" and self.low <= 0 and self.high >= 1:
            return
        if not backend().within(values, self.low, self.high):
            wide = values.astype(np.float64)
            outside = ~((wide >= self.low) & (wide <= self.high))
            value = values[outside][0]
            shown = "NaN (missing)" if value != value else str(value)
            needed = self.wording if np.isfinite(value) else "a finite number"
            raise BadValueError(
                name, start + first_row(outside), f"is {shown}, but must be {needed}"
            )


FINITE = Interval(-LARGEST, LARGEST, "within the range of float64")
RANKABLE = FINITE._replace(low=-math.inf)  # -inf rules an item or a class out
NOT_NEGATIVE = Interval(0.0, LARGEST, "zero or more, not negative")
POSITIVE = Interval(math.ulp(0.0), LARGEST, "positive for this metric")
ABOVE_MINUS_ONE = Interval(math.nextafter(-1.0, 0.0), LARGEST, "above -1 to take its logarithm")
PROBABILITY = Interval(0.0, 1.0, "a probability in [0, 1]")


class Domain:
    """The intervals for truths and predictions."""

    __slots__ = ("limits", "p", "y")

    def __init__(self, y: Interval = FINITE, p: Interval = FINITE) -> None:
        self.y, self.p = y, p
        self.limits: Limits = (y.low, y.high, p.low, p.high)


ANY_NUMBERS = Domain()
PROBABILITIES = Domain(p=PROBABILITY)
