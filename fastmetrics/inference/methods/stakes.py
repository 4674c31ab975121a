"""Intervals for costs that vary by row."""

from __future__ import annotations

import numpy as np

from fastmetrics.definitions.metric import Recipe
from fastmetrics.definitions.natures import Stakes
from fastmetrics.inference.formulas import Limits, wilson
from fastmetrics.inference.methods.base import Dependence, Summaries
from fastmetrics.inference.methods.means import SKEWED_T, OfMean
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.powers import Powers


class OfStakes(OfMean):
    """A few dear mistakes make most of a cost, and the rows may hold none of them by luck.

    So the upper end also allows for as many unseen ones as Wilson's interval does, joined with the
    doubt about those seen as in Zou and Donner's MOVER (2008).
    """

    counts_mistakes = True

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        assert isinstance(recipe.nature, Stakes)
        return (*super().statistics(recipe), Powers(recipe.nature.of_rows))

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        # Costs of 0 and 1 are no share, as the next mistake may cost more.
        self._is_share, self.is_discrete, self.name = np.zeros_like(self._is_share), False, SKEWED_T
        # The mean weighted stake, where each row counts as much as it would add to the variance.
        squares, cubes = (given.extra[1].about(0.0, k, k) for k in (2, 3))
        stake = np.where(squares > 0, cubes / squares, 0.0)
        self.step = abs(self._slope) * stake / given.weights.weight

    def limits(self, z: float, dependence: Dependence) -> Limits:
        low, high = super().limits(z, dependence)
        n_rows = self.given.weights.effective_rows
        share = wilson(0.0, n_rows / dependence.inflation, dependence.critical(z))[1]
        return low, self.value + np.hypot(high - self.value, share * n_rows * self.step)
