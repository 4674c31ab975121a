"""The safe interval of a metric that has no formula, from its resamples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.records import Array, Numeric
from fastmetrics.inference.formulas import Limits, student, tail_at, wider, wilson, z_of
from fastmetrics.inference.intervals import HOPELESS_SHARE, Reference
from fastmetrics.inference.moments import Pieces, reaches
from fastmetrics.inference.uncertainty import Uncertainty

BOOTSTRAP = "widened bootstrap"
_STEADY_TAIL = 5  # resamples beyond a quantile for it to be read off them
_USUAL_Z = z_of(0.95)


class Sorted(NamedTuple):
    """Resamples in order along the last axis, and how many are defined. Those come first."""

    values: Array
    count: Array

    @classmethod
    def of(cls, samples: Array) -> Sorted:
        return cls(np.sort(samples, axis=-1), np.count_nonzero(samples == samples, axis=-1))

    @property
    def are_usable(self) -> Array:
        return self.count >= max((1 - HOPELESS_SHARE) * self.values.shape[-1], 2)

    def quantile(self, share: Numeric) -> Array:
        place = np.nan_to_num(share) * np.maximum(self.count - 1, 0)
        below, above = (
            np.take_along_axis(self.values, x.astype(np.intp)[..., None], -1)[..., 0]
            for x in (np.floor(place), np.ceil(place))
        )
        with np.errstate(invalid="ignore"):
            between = below + (place - np.floor(place)) * (above - below)
        return np.where(np.isfinite(between), between, np.where(place % 1 < 0.5, below, above))

    def moments(self) -> tuple[Array, Array]:
        """The standard deviation and the skewness; the first is NaN if too many are undefined."""
        with np.errstate(all="ignore"):
            distance = self.values - self.values[..., :1]  # so that equal values give exactly 0
            is_defined = True if (self.count == distance.shape[-1]).all() else distance == distance
            mean = distance.sum(axis=-1, where=is_defined) / self.count
            distance = np.where(is_defined, distance - mean[..., None], 0.0)
            second = np.einsum("...i,...i", distance, distance)
            third = np.einsum("...i,...i,...i", distance, distance, distance)
            deviation = np.where(self.are_usable, np.sqrt(second / (self.count - 1)), np.nan)
            return deviation, np.nan_to_num(third / self.count / deviation**3)


class Draws(NamedTuple):
    """Resamples by group, and the number of independent units that they rest on."""

    samples: Array
    n_units: Array


class ByResampling(Uncertainty):
    """The wider ends of the percentile and basic intervals, which between them allow for a bias
    either way, stretched as Student's t would for few units (Hesterberg 2015).

    Resamples cannot show a kind of row that the data lacks. `unseen` has how far a few such rows
    would move the value down and up, and is added in quadrature. Without it, the tail of the
    resamples is stretched as a mean's would be.
    """

    name = BOOTSTRAP

    def __init__(
        self,
        value: Array,
        bounds: tuple[float, float],
        designs: Sequence[Draws],
        unseen: Limits | None = None,
    ) -> None:
        self.value, self.bounds, self._unseen = value, bounds, unseen
        self._designs = [
            (x := Sorted.of(each.samples), each.n_units, *x.moments()) for each in designs
        ]
        errors = [np.where(n_units > 1, error, np.nan) for _, n_units, error, _ in self._designs]
        self.standard_error = np.max(errors, axis=0)

    def _reaches(
        self, z: float, ordered: Sorted, n_units: Array, error: Array, skew: Array
    ) -> Limits:
        read = min(z, -Reference().quantile(min(_STEADY_TAIL / ordered.values.shape[-1], 0.05)))
        ends = (ordered.quantile(x) for x in (tail_at(read), tail_at(-read)))
        reach = np.maximum(*(abs(end - self.value) for end in ends))
        # A bias must not keep the interval from closing in on the value as the level falls.
        scale = np.maximum(
            error, np.minimum(reach / read, (reach + error) / min(_USUAL_Z, 1 + read))
        )
        scale = scale * np.sqrt(n_units / (n_units - 1))
        plain = scale * student(z, n_units - 1)
        if self._unseen is not None:
            down, up = (np.hypot(plain, x * (z / _USUAL_Z) ** 2) for x in self._unseen)
            return down, up
        # Skewness is all that resamples tell of a tail. The fourth moment is a gamma law's.
        pieces = Pieces(n_units, error**2, skew * error**3, 1.5 * skew**2 * error**4)
        noise = 2 * math.sqrt(6 / ordered.values.shape[-1])
        skew = np.where(abs(skew) > noise, pieces.skew * pieces.heaviness(self.value), 0.0)
        down, up = reaches(z, error, pieces.degrees, skew)
        return np.maximum(down, plain), np.maximum(up, plain)

    def _limits(self, z: float) -> Limits:
        each = (self._reaches(z, *design) for design in self._designs)
        return wider(*((self.value - down, self.value + up) for down, up in each))


class OfLargestGap(Uncertainty):
    """The gap is seen where noise is most in its favour, so its lower end must hold at every
    threshold at once. Smirnov's bound does, scaled to the most that a rate there could vary.
    """

    def __init__(self, resampled: ByResampling, class_sizes: Array) -> None:
        self._resampled, self._trials = resampled, 1 / (1 / class_sizes).sum(axis=1)
        self.value, self.standard_error = resampled.value, resampled.standard_error
        self.bounds, self.name = resampled.bounds, resampled.name

    def _limits(self, z: float) -> Limits:
        rate = np.maximum(self.value, 0.5)
        trials = np.fmin(
            self._trials, np.where(rate < 1, rate * (1 - rate), np.nan) / self.standard_error**2
        )
        critical = math.sqrt(-2 * math.log(max(tail_at(z), 1e-300))) * min(z, 1.0)
        low = wilson(self.value, trials, critical)[0]
        low = np.where(low >= 0.5, low, self.value - critical / (2 * np.sqrt(trials)))
        return wider(self._resampled.limits(z), (low, self.value))
