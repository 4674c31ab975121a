"""A value with its interval, alone or as arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval.

    - `value`: The metric, or the difference, on the rows as given.
    - `low`, `high`: The ends of the interval. They are NaN where there is too little data for one.
    - `standard_error`: How much the value would vary between samples.
    - `pvalue`: For a difference, the two-sided p-value against there being none. Otherwise None.
    - `samples`: The value on each resample or cross-validation split, or None if there were none.
    - `n_undefined`: The number of resamples or splits on which the metric was undefined.
    - `method`: How the interval was made, such as "Wilson".
    """

    value: float
    low: float
    high: float
    standard_error: float
    pvalue: float | None = None
    samples: Array | None = field(default=None, repr=False, compare=False)
    n_undefined: int = 0
    method: str = ""


@dataclass(eq=False, slots=True)
class Estimates:
    """The fields of `Estimate` as arrays of one shape. Bare values have only `value`.

    `samples` has a last axis of resamples. `method` may be one text for all.
    """

    value: Array
    low: Array | None = None
    high: Array | None = None
    standard_error: Array | None = None
    pvalue: Array | None = None
    samples: Array | None = None
    n_undefined: Array | None = None
    method: Array | str = ""

    @classmethod
    def stack(cls, parts: Sequence[Estimates | Estimate]) -> Estimates:
        """Along a new first axis."""

        def stacked(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if name == "method":
                shape = np.shape(parts[0].value)
                return np.stack([np.broadcast_to(np.array(x, object), shape) for x in values])
            return None if any(x is None for x in values) else np.array(values)

        return cls(*(stacked(x.name) for x in fields(cls)))

    def map(self, change: Callable[[Array], Array]) -> Estimates:
        """With `change`, which selects along the leading axes, applied to every array."""
        values = (getattr(self, x.name) for x in fields(self))
        return Estimates(*(change(x) if isinstance(x, np.ndarray) else x for x in values))

    def __getitem__(self, index: Any) -> Estimates:
        return self.map(lambda values: np.asarray(values[index], values.dtype))

    def field(self, name: str) -> Array:
        """One field, in the shape of `value` even if it is absent or the same for all."""
        values = getattr(self, name)
        if values is None:
            values = {"n_undefined": 0}.get(name, np.nan)
        return np.broadcast_to(
            np.asarray(values, object if name == "method" else None), self.value.shape
        )

    def tolist(self) -> list[Any]:
        """Each entry in turn: a float for a bare value, and otherwise an `Estimate`."""
        if self.low is None:
            return self.value.ravel().tolist()
        size = self.value.size

        def entries(name: str) -> Any:
            values = getattr(self, name)
            if values is None and name in ("pvalue", "samples"):
                return [None] * size
            return (
                values.reshape(size, -1) if name == "samples" else self.field(name).ravel().tolist()
            )

        return list(map(Estimate, *(entries(x.name) for x in fields(self))))
