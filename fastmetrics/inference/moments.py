"""The interval of a sum of independent pieces, from their second, third and fourth moments."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.formulas import skewed_reach, student
from fastmetrics.statistics.powers import AS_GIVEN, PowerSums

_FEWEST_DEGREES = 4.0  # where one piece outweighs the rest, its skewness does the widening
_MOST_UNSEEN_SKEW = 5.0


def powers_of(values: Array, group: Array | None, n_groups: int) -> tuple[Array, Array]:
    """The centre and sums of each group, as `Pieces.of_powers` takes them."""
    return backend().power_sums(AS_GIVEN, values, values, None, group, n_groups)


class Pieces(NamedTuple):
    """For each group: how many pieces there are, and the sums of their powers about their mean."""

    count: Array  # type: ignore[assignment]
    second: Array
    third: Array
    fourth: Array

    @classmethod
    def of(cls, values: Array, group: Array | None, n_groups: int, centred: bool = True) -> Pieces:
        return cls.of_powers(*powers_of(values, group, n_groups), centred)

    @classmethod
    def of_powers(cls, centre: Array, sums: Array, centred: bool = True) -> Pieces:
        powers = PowerSums(centre[:, None], sums)
        mean = centre + powers.at(1, 1) / powers.at(1, 0) if centred else 0.0
        return cls(powers.at(0, 0), *(powers.about(mean, k, k) for k in (2, 3, 4)))

    @property
    def error(self) -> Array:
        """The standard error of their sum; NaN with fewer than two."""
        factor = np.where(self.count > 1, self.count / (self.count - 1), np.nan)
        return np.sqrt(np.maximum(self.second, 0.0) * factor)

    @property
    def skew(self) -> Array:
        """Of their sum."""
        return _finite(self.third / self.second**1.5).clip(-1, 1)

    @property
    def degrees(self) -> Array:
        """Satterthwaite's (1946): twice the squared variance over its own variance."""
        unsteadiness = _finite(self.fourth / self.second / self.second) - 1 / self.count
        steady = np.maximum(2 / np.maximum(unsteadiness, 1e-300), _FEWEST_DEGREES)
        return np.minimum(self.count - 1, steady)

    def heaviness(self, value: Numeric) -> Array:
        """The factor by which the true skewness may exceed the one seen.

        A sample from a heavy tail usually lacks its largest values, and so looks too even. The
        factor is 1 up to the spread of squared normal errors, whose variance is twice their squared
        mean, and was set by simulation beyond (see bench/coverage.py).
        """
        spread = self.count * np.fmin(self.second / (value * value), self.skew**2 / 2)
        return np.minimum(np.maximum(2 * spread - 3, 1), _MOST_UNSEEN_SKEW)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


def reaches(z: float, error: Array, degrees: Array, *skews: Numeric) -> tuple[Array, Array]:
    """How far below and above the value its limits lie: Student's t, stretched along any tail."""
    t, least, most = student(z, degrees), reduce(np.minimum, skews), reduce(np.maximum, skews)
    return error * skewed_reach(t, -least), error * skewed_reach(t, most)
