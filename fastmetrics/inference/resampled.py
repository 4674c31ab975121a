"""The safe interval of a metric that has no formula, from its resamples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.formulas import (
    Limits,
    nan_as_zero,
    student,
    tail_at,
    wider,
    wilson,
    z_of,
)
from fastmetrics.inference.intervals import HOPELESS_SHARE, Reference
from fastmetrics.inference.moments import Pieces, reaches
from fastmetrics.inference.uncertainty import Uncertainty

BOOTSTRAP = "widened bootstrap"
_STEADY_TAIL = 5  # resamples beyond a quantile for it to be read off them
_USUAL_Z = z_of(0.95)


class Sorted(NamedTuple):
    """Resamples in order along the last axis, and how many are defined. Those come first."""

    values: Array
    n_defined: Array

    @classmethod
    def of(cls, samples: Array) -> Sorted:
        return cls(np.sort(samples, axis=-1), (samples == samples).sum(axis=-1))

    @property
    def are_usable(self) -> Array:
        return self.n_defined >= max((1 - HOPELESS_SHARE) * self.values.shape[-1], 2)

    def quantiles(self, *shares: Numeric) -> Array:
        """Along a new first axis."""
        last = np.maximum(self.n_defined - 1, 0)
        place = np.fmax([share * last for share in shares], 0.0)
        whole, first = np.floor(place), np.arange(0, self.values.size, self.values.shape[-1])
        ends = np.array([whole, np.ceil(place)]).astype(np.intp) + first.reshape(last.shape)
        (below, above), part = self.values.take(ends), place - whole
        with np.errstate(invalid="ignore"):
            between = below + part * (above - below)
        return np.where(np.isfinite(between), between, np.where(part < 0.5, below, above))

    def moments(self) -> tuple[Array, Array, Array]:
        """The mean, the standard deviation (NaN if too many are undefined) and the skewness."""
        with np.errstate(all="ignore"):
            distance = self.values - self.values[..., :1]  # so that equal values give exactly 0
            is_defined = (
                True if (self.n_defined == distance.shape[-1]).all() else distance == distance
            )
            mean = distance.sum(axis=-1, where=is_defined) / self.n_defined
            distance = np.where(is_defined, distance - mean[..., None], 0.0)
            second = np.einsum("...i,...i", distance, distance)
            third = np.einsum("...i,...i,...i", distance, distance, distance)
            deviation = np.where(self.are_usable, np.sqrt(second / (self.n_defined - 1)), np.nan)
            skew = nan_as_zero(third / self.n_defined / deviation**3)
        return self.values[..., 0] + mean, deviation, skew


class Draws(NamedTuple):
    """Resamples by group, and the number of independent units that they rest on."""

    samples: Array
    n_units: Array


class ByResampling(Uncertainty):
    """The percentile interval, stretched as Student's t would for few units (Hesterberg 2015).

    Where the resamples are clearly off centre the value is biased, and the other end also goes as
    far as the bias-corrected normal interval. Resamples cannot show a kind of row that the data
    lacks: `unseen` has how far a few such rows would move the value down and up, and is added in
    quadrature. With `has_tails`, a long tail is stretched as a mean's would be.
    """

    name = BOOTSTRAP

    def __init__(
        self,
        value: Array,
        bounds: tuple[float, float],
        designs: Sequence[Draws],
        has_tails: bool,
        unseen: Limits | None = None,
    ) -> None:
        self.value, self.bounds, self._has_tails, self._unseen = value, bounds, has_tails, unseen
        self._designs = [
            (x := Sorted.of(each.samples), each.n_units, *x.moments()) for each in designs
        ]
        errors = [np.where(n_units > 1, error, np.nan) for _, n_units, _, error, _ in self._designs]
        self.standard_error = np.max(errors, axis=0)

    def _reaches(
        self, z: float, ordered: Sorted, n_units: Array, mean: Array, error: Array, skew: Array
    ) -> Array:
        # Tails are read where there are enough resamples, and no nearer the middle than 90%, so
        # that the interval closes in on the value as the level falls.
        size = ordered.values.shape[-1]
        read = max(min(z, -Reference().quantile(min(_STEADY_TAIL / size, 0.05))), 1.645)
        low, high = ordered.quantiles(tail_at(read), tail_at(-read))
        bias = np.clip(2 * abs(mean - self.value) - error, 0, abs(mean - self.value))
        bias = np.array([mean > self.value, mean < self.value]) * bias
        scale = np.maximum([self.value - low, high - self.value], 0.9 * read * error + bias) / read
        found = scale * np.sqrt(n_units / (n_units - 1)) * student(z, n_units - 1)
        if self._unseen is not None:
            return np.hypot(found, np.multiply(self._unseen, (z / _USUAL_Z) ** 2))
        if not self._has_tails:
            return found
        # Skewness is all that resamples tell of a tail. The fourth moment is a gamma law's.
        skew = np.where(abs(skew) > 2 * math.sqrt(6 / size), skew, 0.0)
        pieces = Pieces(n_units, error**2, skew * error**3, 1.5 * skew**2 * error**4)
        stretched = reaches(z, error, pieces.degrees, pieces.skew * pieces.heaviness(self.value))
        return np.maximum(found, stretched)

    def _limits(self, z: float) -> Limits:
        each = (self._reaches(z, *design) for design in self._designs)
        found = wider(*((self.value - down, self.value + up) for down, up in each))
        if math.isinf(self.bounds[1] - self.bounds[0]):
            return found
        # Where no resample differs, rows at either end of the range may be absent by luck.
        unseen = wilson(0.0, self._designs[0][1], z)[1] * (self.standard_error < 1e-12)
        low, high = (self.value + unseen * (end - self.value) for end in self.bounds)
        return wider(found, (low, high))


class OfLargestGap(Uncertainty):
    """The gap is seen where noise is most in its favour, so its lower end must hold at every
    threshold at once. Smirnov's bound does, scaled to the most that a rate there could vary.
    """

    def __init__(self, resampled: ByResampling, class_sizes: Array) -> None:
        self._resampled, self._trials = resampled, 1 / (1 / class_sizes).sum(axis=1)
        self.value, self.standard_error = resampled.value, resampled.standard_error
        self.bounds, self.name = resampled.bounds, resampled.name
        self.is_undefined = resampled.is_undefined

    def _limits(self, z: float) -> Limits:
        rate = np.maximum(self.value, 0.5)
        trials = np.fmin(
            self._trials, np.where(rate < 1, rate * (1 - rate), np.nan) / self.standard_error**2
        )
        critical = math.sqrt(-2 * math.log(max(tail_at(z), 1e-300))) * min(z, 1.0)
        low = wilson(self.value, trials, critical)[0]
        low = np.where(low >= 0.5, low, self.value - critical / (2 * np.sqrt(trials)))
        return wider(self._resampled.limits(z), (low, self.value))
