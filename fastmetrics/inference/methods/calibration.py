"""The interval of a sum of absolute gaps, such as the expected calibration error."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.definitions.metric import Recipe
from fastmetrics.inference.formulas import Limits, skewed_reach
from fastmetrics.inference.methods.base import Dependence, Method, Summaries
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.powers import Squared

FOLDED_NORMAL = "folded normal"
_CLEAR = 3.0  # standard errors past which a gap's sign is taken as known
# The mean, variance and third central moment of a standard normal's absolute value.
_MEAN = math.sqrt(2 / math.pi)
_VARIANCE, _THIRD = 1 - _MEAN**2, _MEAN * (2 * _MEAN**2 - 1)


class OfGaps(Method):
    """A bin whose gap could be zero adds the absolute value of its noise, which never cancels, so
    the lower end allows for that (Fang and Santos 2019). It reaches 0 for a calibrated model.
    """

    name = FOLDED_NORMAL
    is_biased = True
    has_influence = False

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        return (Squared(recipe.statistics[0]),)

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        bins, squares, total = given.own[0], given.extra[0], given.weights.weight[:, None]
        seen, said = (
            np.nan_to_num(x / squares.weight) for x in (squares.outcome, squares.probability)
        )
        # The squared error of a row in each bin: as seen, or as it would be if the bin were right.
        per_row = np.maximum(seen * (1 - said) ** 2 + (1 - seen) * said**2, said * (1 - said))
        self._noise = np.sqrt(squares.weight * per_row) / total
        self._gaps = abs(bins.outcome - bins.probability) / total
        self.step = 1 / given.weights.effective_rows
        variance = (self._noise**2).sum(axis=1) - self.value**2 * self.step
        self.error = np.sqrt(np.maximum(variance, 0.0))

    def limits(self, z: float, dependence: Dependence) -> Limits:
        t, inflation = dependence.critical(z), dependence.inflation
        noise = self._noise * np.sqrt(np.reshape(inflation, (-1, 1)))
        unclear = np.where(self._gaps < _CLEAR * noise, noise, 0.0)
        variance = self.error**2 * inflation
        folded = np.maximum(variance - (1 - _VARIANCE) * (unclear**2).sum(axis=1), 0.0)
        skew = _THIRD * (unclear**3).sum(axis=1) / folded**1.5
        down = _MEAN * unclear.sum(axis=1) + np.sqrt(folded) * skewed_reach(t, np.fmin(skew, 1))
        unseen = t * t * self.step * inflation / 2  # as in Wilson's interval
        return self.value - down, self.value + unseen + np.sqrt(t * t * variance + unseen**2)
